"""Covariates as the terms of a model that may bend."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError
from auditloop.models.encoding import Encoder

MAX_LEVELS = 50  # of a category; rarer ones are pooled, except for the trees
MAX_TERMS = 1000


@dataclass(frozen=True)
class Design:
    """The covariates: as they are, for trees, and as centred terms, for linear models and distances."""

    names: list[str]
    raw: np.ndarray
    categorical: list[int]
    terms: np.ndarray
    source: np.ndarray  # each term's covariate
    bent: np.ndarray  # whether a term is a hinge, which lets a linear model bend

    @classmethod
    def of(cls, frame: pd.DataFrame, names: list[str], key: str) -> "Design":
        """`key` is the one of the config that names them."""
        encoder = Encoder.fit(frame, names)
        raw = encoder.transform(frame)
        raw[np.isinf(raw)] = np.nan
        terms, source, bent = [np.zeros(len(frame), dtype=np.float32)], [-1], [False]
        for index, column in enumerate(raw.T):
            straight, hinges = (_indicators(column), []) if index in encoder.categorical else _numeric(column)
            terms += [(term - term.mean()).astype(np.float32) for term in (*straight, *hinges)]
            source += [index] * (len(straight) + len(hinges))
            bent += [False] * len(straight) + [True] * len(hinges)
            if len(terms) > MAX_TERMS:
                raise InputError(f"{key} make more than the limit of {MAX_TERMS:,} terms. Name fewer.")
        return cls(names, raw, encoder.categorical, np.column_stack(terms), np.array(source), np.array(bent))

    @property
    def straight(self) -> np.ndarray:
        return self.terms[:, ~self.bent]

    def take(self, rows: np.ndarray) -> "Design":
        return replace(self, raw=self.raw[rows], terms=self.terms[rows])

    def without(self, covariate: int) -> "Design":
        raw, kept = self.raw.copy(), self.source != covariate
        raw[:, covariate] = 0
        return replace(self, raw=raw, terms=self.terms[:, kept], source=self.source[kept], bent=self.bent[kept])


def _indicators(codes: np.ndarray) -> list[np.ndarray]:
    codes = np.nan_to_num(codes, nan=-1)
    levels, counts = np.unique(codes, return_counts=True)
    common = levels[np.argsort(-counts, kind="stable")][:MAX_LEVELS]
    return [codes == level for level in (common[1:] if len(levels) <= 2 else common)]


def _numeric(column: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
    missing = np.isnan(column)
    gaps = [missing] if missing.any() else []
    known = column[~missing]
    if not len(known) or not np.ptp(known):
        return gaps, []
    # Clipped far out, so that one wild value cannot decide a weight.
    scaled = ((np.where(missing, np.median(known), column) - known.mean()) / known.std()).clip(-6, 6)
    knots = np.unique(np.quantile(scaled, [0.1, 0.3, 0.5, 0.7, 0.9], method="lower"))
    return [scaled, *gaps], [np.maximum(scaled - knot, 0) for knot in knots if scaled.min() < knot < scaled.max()]
