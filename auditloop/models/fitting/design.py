"""The design matrix of an additive model: indicators for a category, and a linear spline for a number.

The spline is in the truncated power basis: z, and the hinges max(z - knot, 0), where z is the standardised covariate
(Hastie, Tibshirani and Friedman, 2009, The Elements of Statistical Learning, chapter 5).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError
from auditloop.models.fitting.encoding import Encoder

MAX_LEVELS = 50  # of a category; rarer ones are pooled, except for the trees
MAX_TERMS = 1000
KNOT_QUANTILES = [0.1, 0.3, 0.5, 0.7, 0.9]
MAX_Z = 6  # covariates are winsorised here, so that one outlier cannot decide a coefficient
BLOCK_ROWS = 16_384  # worked on at a time, so that no second matrix of all rows is needed


@dataclass(frozen=True)
class Design:
    """The covariates: as they are, for trees, and as centred terms, for linear models and distances."""

    names: list[str]
    raw: np.ndarray
    categorical: list[int]
    terms: np.ndarray
    source: np.ndarray  # each term's covariate
    bent: np.ndarray  # whether a term is a hinge

    @classmethod
    def of(cls, frame: pd.DataFrame, names: list[str], key: str) -> "Design":
        """`key` is the one of the config that names them."""
        basis = Basis.fit(frame, names, key)
        return basis.design(frame)

    @cached_property
    def straight(self) -> np.ndarray:
        """The linear terms."""
        return self.terms.compress(~self.bent, axis=1)

    def take(self, rows: np.ndarray) -> "Design":
        return replace(
            self,
            raw=self.raw.take(rows, axis=0),
            terms=self.terms.take(rows, axis=0),
        )

    def without(self, covariate: int) -> "Design":
        raw = self.raw.copy()
        raw[:, covariate] = 0
        kept = self.source != covariate
        return replace(
            self,
            raw=raw,
            terms=self.terms.compress(kept, axis=1),  # which keeps each row's terms together, for `take`
            source=self.source[kept],
            bent=self.bent[kept],
        )


@dataclass(frozen=True)
class Basis:
    """How covariates become terms, so that other rows than those it was fitted on get the same.

    The first term is all zeros and of no covariate, so that a design is never empty.
    """

    encoder: Encoder
    expansions: list["_Indicators | _LinearSpline"]  # by covariate
    centres: np.ndarray
    source: np.ndarray
    bent: np.ndarray

    @classmethod
    def fit(cls, frame: pd.DataFrame, names: list[str], key: str) -> "Basis":
        encoder = Encoder.fit(frame, names) if names else Encoder([], {})
        raw = _finite_matrix(encoder, frame)
        expansions = []
        centres = [0.0]
        source = [-1]
        is_hinge = [False]
        for covariate, column in enumerate(raw.T):
            expansion = _fit_expansion(column, covariate in encoder.categorical)
            expansions.append(expansion)
            linear, hinges = expansion.terms(column)
            for position, term in enumerate(linear + hinges):
                centres.append(term.mean())
                source.append(covariate)
                is_hinge.append(position >= len(linear))
            if len(source) > MAX_TERMS:
                raise InputError(f"{key} make more than the limit of {MAX_TERMS:,} terms. Name fewer.")
        return cls(
            encoder=encoder,
            expansions=expansions,
            centres=np.array(centres),
            source=np.array(source),
            bent=np.array(is_hinge),
        )

    def design(self, frame: pd.DataFrame) -> Design:
        raw = _finite_matrix(self.encoder, frame)
        shape = len(frame), len(self.centres)
        terms = np.empty(shape, dtype=np.float32)
        for block in row_blocks(len(frame)):
            terms[block] = self._terms(raw[block])
        return Design(
            names=self.encoder.features,
            raw=raw,
            categorical=self.encoder.categorical,
            terms=terms,
            source=self.source,
            bent=self.bent,
        )

    def _terms(self, raw: np.ndarray) -> np.ndarray:
        shape = len(self.centres), len(raw)
        by_term = np.zeros(shape, dtype=np.float32)
        position = 1
        for covariate, expansion in enumerate(self.expansions):
            for term in expansion.terms(raw[:, covariate]).all:
                by_term[position] = term - self.centres[position]
                position += 1
        return by_term.T


def row_blocks(n_rows: int) -> Iterator[slice]:
    for start in range(0, n_rows, BLOCK_ROWS):
        yield slice(start, start + BLOCK_ROWS)


def linear_predictor(terms: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """`terms @ slopes`, which would first copy all the terms in double precision."""
    return np.einsum("rt,t->r", terms, slopes)


def _finite_matrix(encoder: Encoder, frame: pd.DataFrame) -> np.ndarray:
    raw = encoder.transform(frame)
    raw[np.isinf(raw)] = np.nan
    return raw


def _fit_expansion(column: np.ndarray, is_categorical: bool) -> "_Indicators | _LinearSpline":
    if is_categorical:
        return _Indicators.fit(column)
    return _LinearSpline.fit(column)


class _CovariateTerms(NamedTuple):
    linear: list[np.ndarray]
    hinges: list[np.ndarray]

    @property
    def all(self) -> list[np.ndarray]:
        return self.linear + self.hinges


@dataclass(frozen=True)
class _Indicators:
    """One for each common level, of which missing is one. Of two levels, the commoner is the reference."""

    levels: np.ndarray

    @classmethod
    def fit(cls, codes: np.ndarray) -> "_Indicators":
        codes = np.nan_to_num(codes, nan=-1)
        levels, counts = np.unique(codes, return_counts=True)
        commonest_first = np.argsort(-counts, kind="stable")
        levels = levels[commonest_first]
        if len(levels) <= 2:
            return cls(levels[1:])
        return cls(levels[:MAX_LEVELS])

    def terms(self, codes: np.ndarray) -> _CovariateTerms:
        codes = np.nan_to_num(codes, nan=-1)
        indicators = [codes == level for level in self.levels]
        return _CovariateTerms(indicators, hinges=[])


@dataclass(frozen=True)
class _LinearSpline:
    """A missing value is imputed with the median, and gets an indicator."""

    has_missing: bool
    median: float = 0.0
    mean: float = 0.0
    standard_deviation: float = 0.0  # 0 for a column that does not vary
    knots: tuple[float, ...] = ()

    @classmethod
    def fit(cls, column: np.ndarray) -> "_LinearSpline":
        known = column[~np.isnan(column)]
        has_missing = len(known) < len(column)
        if not len(known) or not np.ptp(known):
            return cls(has_missing)
        without_knots = cls(
            has_missing,
            median=np.median(known),
            mean=known.mean(),
            standard_deviation=known.std(),
        )
        if not without_knots.standard_deviation:
            return without_knots
        z = without_knots._standardised(column)
        quantiles = np.quantile(z, KNOT_QUANTILES, method="lower")
        knots = np.unique(quantiles)
        is_interior = (knots > z.min()) & (knots < z.max())
        return replace(without_knots, knots=tuple(knots[is_interior]))

    def terms(self, column: np.ndarray) -> _CovariateTerms:
        linear = []
        hinges = []
        if self.standard_deviation:
            z = self._standardised(column)
            linear.append(z)
            for knot in self.knots:
                hinges.append(np.maximum(z - knot, 0))
        if self.has_missing:
            linear.append(np.isnan(column))
        return _CovariateTerms(linear, hinges)

    def _standardised(self, column: np.ndarray) -> np.ndarray:
        z = np.where(np.isnan(column), self.median, column)
        z -= self.mean
        z /= self.standard_deviation
        return z.clip(-MAX_Z, MAX_Z)
