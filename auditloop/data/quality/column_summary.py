"""A line on each column, from sketches of bounded size. It gives no single row's cell: a range is of percentiles."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_bool_dtype

from auditloop.core import values
from auditloop.core.unknowns import outermost, special_codes
from auditloop.data.engine.partitions import Rows
from auditloop.data.engine.queries import Query, aliases
from auditloop.data.engine.sums import added
from auditloop.stats.quantiles import weighted_quantile

MAX_EXACT = 100_000  # rows whose percentiles, and distinct values whose number, are given exactly
_QUANTILES = np.array([0.01, 0.5, 0.99])


@dataclass(frozen=True)
class ColumnSummary:
    column_type: str
    description: str
    n_known: int


@dataclass(frozen=True)
class _AmountSketch:
    n_known: int
    counts: pd.Series  # by finite amount; in a large table, rounded
    outermost: np.ndarray  # exact, since they show the missing-value codes

    @classmethod
    def of(cls, known: pd.Series, is_large: bool) -> "_AmountSketch":
        distinct, counts = np.unique(values.numbers(known), return_counts=True)
        is_finite = np.isfinite(distinct)
        amounts = distinct[is_finite]
        if is_large:
            amounts = _to_four_digits(amounts)
        by_amount = pd.Series(counts[is_finite]).groupby(amounts).sum()
        return cls(len(known), by_amount, outermost(distinct))

    def __add__(self, other: "_AmountSketch") -> "_AmountSketch":
        n_known = self.n_known + other.n_known
        counts = added(self.counts, other.counts)
        extremes = np.union1d(self.outermost, other.outermost)
        return _AmountSketch(n_known, counts, outermost(extremes))

    def quantiles(self) -> np.ndarray:
        if self.counts.empty:
            return np.full(len(_QUANTILES), np.inf)
        counts = self.counts.sort_index()
        amounts = counts.index.to_numpy()
        return weighted_quantile(amounts, _QUANTILES, counts.to_numpy(), "linear")


@dataclass(frozen=True)
class _DistinctSketch:
    """The k minimum values (KMV) sketch, with k = MAX_EXACT."""

    n_known: int
    smallest_hashes: np.ndarray

    @classmethod
    def of(cls, hashes: pa.ChunkedArray) -> "_DistinctSketch":
        known = hashes.drop_null().to_numpy()
        return cls(len(known), _smallest_distinct(known))

    def __add__(self, other: "_DistinctSketch") -> "_DistinctSketch":
        n_known = self.n_known + other.n_known
        both = np.concatenate([self.smallest_hashes, other.smallest_hashes])
        return _DistinctSketch(n_known, _smallest_distinct(both))

    def estimate(self) -> float:
        """The number of distinct values, k 2^64 / h_k, for the kth smallest hash h_k (Bar-Yossef et al., 2002)."""
        kth_hash = float(self.smallest_hashes[-1])
        estimate = MAX_EXACT * 2.0**64 / kth_hash
        return min(self.n_known, estimate)


def summarize_columns(table: Rows, columns: list[str], identifiers: Collection[object]) -> dict[str, ColumnSummary]:
    amounts = set()
    for name in columns:
        is_numeric = values.is_numeric(table.head[name])
        if is_numeric and name not in identifiers:
            amounts.add(name)
    sketches = _sketches(table, columns, amounts)
    summaries = {}
    for name in columns:
        sketch = sketches[name]
        column_type = _column_type(table.head[name], is_amount=name in amounts, is_identifier=name in identifiers)
        description = column_type
        if sketch.n_known and name in amounts:
            description += f", {_describe_amounts(sketch)}"
        elif sketch.n_known and column_type != "dates":
            description += f", {_describe_distinct(sketch)}"
        summaries[name] = ColumnSummary(column_type, description, sketch.n_known)
    return summaries


def _sketches(table: Rows, columns: list[str], amounts: set[str]) -> dict[str, Any]:
    sketches: dict[str, Any] = {}
    if amounts:
        sketch_amounts = partial(_amount_sketches, len(table) > MAX_EXACT)
        sketches |= table.select(amounts).add_up(sketch_amounts)
    others = [name for name in columns if name not in amounts]
    if others:
        hashes = [f"CASE WHEN {alias} IS NOT NULL THEN hash({alias}) END" for alias in aliases(others)]
        query = Query(f"SELECT {', '.join(hashes)} FROM rows", others)
        distinct = reduce(added, table.answers(query, _distinct_sketches))
        sketches |= dict(zip(others, distinct, strict=True))
    return sketches


def _amount_sketches(is_large: bool, frame: pd.DataFrame) -> dict[str, _AmountSketch]:
    return {name: _AmountSketch.of(column.dropna(), is_large) for name, column in frame.items()}


def _distinct_sketches(hashes: pa.Table) -> list[_DistinctSketch]:
    return [_DistinctSketch.of(column) for column in hashes.columns]


def _smallest_distinct(hashes: np.ndarray) -> np.ndarray:
    in_order = np.sort(hashes)
    is_new = np.ones(len(in_order), dtype=bool)
    is_new[1:] = in_order[1:] != in_order[:-1]
    return in_order[is_new][:MAX_EXACT]


def _to_four_digits(numbers: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        magnitudes = np.abs(numbers)
        exponent = np.floor(np.log10(magnitudes))
        unit = 10.0 ** (exponent - 3)
        rounded = np.round(numbers / unit) * unit
    return np.nan_to_num(rounded)


def _describe_amounts(sketch: _AmountSketch) -> str:
    low, median, high = sketch.quantiles()
    description = f"mostly {low:,.6g} to {high:,.6g}, median {median:,.6g}"
    codes = special_codes(sketch.outermost)
    if len(codes):
        listed = ", ".join(map(values.show, codes))
        description += f"; {listed} may be a code for missing"
    return description


def _column_type(column: pd.Series, is_amount: bool, is_identifier: bool) -> str:
    if is_amount:
        return "numbers"
    if column.dtype.kind == "M":
        return "dates"
    if is_bool_dtype(column):
        return "yes or no"
    return "names" if is_identifier else "categories"


def _describe_distinct(sketch: _DistinctSketch) -> str:
    n_distinct = len(sketch.smallest_hashes)
    if n_distinct < MAX_EXACT:
        return f"{n_distinct:,} different"
    to_two_digits = float(f"{sketch.estimate():.2g}")
    return f"about {to_two_digits:,.0f} different"
