"""Pooling a figure over periods, as a weighted mean.

Over the periods t of a stretch, with weights w, each side of a comparison is pooled as

    mean     = sum(w y) / sum(w)
    variance = D sum(w² v) / sum(w)²

D is the variance inflation for periods that share rows or people: the sum of the correlation matrix of the stretch,
divided by its number of periods, and at least 1. The figure is the ratio or the difference of the two sides' means.
With `mantel_haenszel_weight`, that is the estimator of Mantel and Haenszel (1959) with periods as strata.

Arrays are by series and period. A stretch runs from `start` up to, and not including, `end`.
"""

from copy import copy
from dataclasses import dataclass
from typing import Literal

import numpy as np

from auditloop.stats.proportions import share

NEGLIGIBLE_BIAS = 0.25  # of an excess

# A `count` is a proportion that may rest on a handful of reports, as a code's observed and expected rates do.
FigureScale = Literal["mean", "proportion", "count"]
End = np.ndarray | int


@dataclass(frozen=True)
class Observations:
    """One side of a comparison, period by period.

    Args:
        value: A mean or a proportion.
        variance: Its sampling variance. A proportion's lacks the factor p (1 - p): it is 1 / effective sample size.
        max_bias: How far from `value` the truth could be at any sample size, as with missing labels.
        n: Its rows.
    """

    value: np.ndarray
    variance: np.ndarray
    max_bias: np.ndarray
    n: np.ndarray

    @classmethod
    def zero(cls, n: np.ndarray) -> "Observations":
        """What a level is compared with."""
        zeros = np.zeros(n.shape)
        return cls(zeros, zeros, zeros, n)

    def take(self, series: np.ndarray) -> "Observations":
        return Observations(
            value=self.value[series],
            variance=self.variance[series],
            max_bias=self.max_bias[series],
            n=self.n[series],
        )


@dataclass(frozen=True)
class Panel:
    """Series of comparisons between a focal group or agent and its reference."""

    focal: Observations
    reference: Observations
    weight: np.ndarray  # 0 in a period that adds nothing
    scale: FigureScale
    is_ratio: bool = False  # or else the figure is a difference
    is_identified: bool = False  # whether it has a point estimate whatever its `max_bias`


@dataclass(frozen=True)
class PooledMean:
    """One side over a stretch. The fields are those of `Observations`."""

    value: np.ndarray
    variance: np.ndarray
    max_bias: np.ndarray

    @property
    def standard_error(self) -> np.ndarray:
        """Of a mean."""
        return np.sqrt(self.variance)


@dataclass(frozen=True)
class PooledComparison:
    """Both sides over a stretch."""

    focal: PooledMean
    reference: PooledMean
    is_ratio: bool

    @property
    def figure(self) -> np.ndarray:
        if self.is_ratio:
            return share(self.focal.value, self.reference.value)
        return self.focal.value - self.reference.value


def mantel_haenszel_weight(n1: np.ndarray, n2: np.ndarray) -> np.ndarray:
    """n1 n2 / (n1 + n2), and 0 for an empty stratum."""
    total = np.maximum(n1 + n2, 1)
    return n1 * n2 / total


@dataclass(frozen=True)
class _SideTotals:
    """Cumulative sums of w y, w² v, w max_bias and n."""

    value: np.ndarray
    variance: np.ndarray
    max_bias: np.ndarray
    n: np.ndarray

    @classmethod
    def of(cls, side: Observations, weight: np.ndarray) -> "_SideTotals":
        is_counted = weight > 0
        return cls(
            value=_cumulative(weight * side.value),
            variance=_cumulative(weight**2 * side.variance),
            max_bias=_cumulative(weight * side.max_bias),
            n=_cumulative(side.n * is_counted),
        )


class RunningTotals:
    """Cumulative sums over periods, from which any stretch is pooled in constant time.

    Args:
        panel: The series.
        correlation: By period and period, the most that their figures could be correlated.

    Attributes:
        ends: By period, the `end` of a stretch whose last period it is.
    """

    def __init__(self, panel: Panel, correlation: np.ndarray) -> None:
        n_series, n_periods = panel.weight.shape
        self.panel = panel
        self.ends = np.arange(n_periods) + 1
        self._series = np.arange(n_series)[:, None]
        self._weight = _cumulative(panel.weight)
        self._n_periods = _cumulative(panel.weight > 0)
        self._focal = _SideTotals.of(panel.focal, panel.weight)
        self._reference = _SideTotals.of(panel.reference, panel.weight)
        block_sums = correlation.cumsum(axis=0).cumsum(axis=1)
        self._correlation = np.pad(block_sums, (1, 0))

    def take(self, series: np.ndarray) -> "RunningTotals":
        """Of some series. It shares the sums, and `panel` stays whole."""
        taken = copy(self)
        taken._series = self._series[series]
        return taken

    @property
    def is_counted(self) -> np.ndarray:
        """By series and period, whether it adds anything."""
        return self.panel.weight[self._series[:, 0]] > 0

    @property
    def latest_weight(self) -> np.ndarray:
        """By series and period, that of the latest period that added anything."""
        latest = np.maximum.accumulate(self.is_counted * (self.ends - 1), axis=1)
        return self.panel.weight[self._series, latest]

    def weight(self, start: np.ndarray, end: End) -> np.ndarray:
        return self._between(self._weight, start, end)

    def n_periods(self, start: np.ndarray, end: End) -> np.ndarray:
        """Those that add anything."""
        return self._between(self._n_periods, start, end)

    def variance_inflation(self, start: np.ndarray, end: End) -> np.ndarray:
        """D: how many times the variance may exceed that of independent periods."""
        up_to_end = self._correlation[end, end]
        across = self._correlation[start, end]
        up_to_start = self._correlation[start, start]
        block_sum = up_to_end - 2 * across + up_to_start
        length = np.maximum(end - start, 1)
        return np.maximum(block_sum / length, 1)

    def pool(self, start: np.ndarray, end: End) -> PooledComparison:
        weight = self.weight(start, end)
        inflation = self.variance_inflation(start, end)

        def pool_side(side: _SideTotals) -> PooledMean:
            value_sum = self._between(side.value, start, end)
            variance_sum = self._between(side.variance, start, end)
            bias_sum = self._between(side.max_bias, start, end)
            mean = share(value_sum, weight)
            if self.panel.scale != "mean":
                mean = mean.clip(0, 1)
            # A difference of cumulative sums can fall under 0 by rounding.
            variance = share(variance_sum.clip(min=0), weight**2)
            max_bias = share(bias_sum.clip(min=0), weight)
            return PooledMean(mean, variance * inflation, max_bias)

        return PooledComparison(
            focal=pool_side(self._focal),
            reference=pool_side(self._reference),
            is_ratio=self.panel.is_ratio,
        )

    # These take, by series and period, the start of the stretch that ends with that period.

    def point_estimate(self, start: np.ndarray) -> np.ndarray:
        """NaN where missing labels leave it unidentified or, for a count, where case mix could explain much of it."""
        pooled = self.pool(start, self.ends)
        figure = pooled.figure
        if self.panel.is_identified:
            return figure
        negligible: np.ndarray | float = 0.0
        if self.panel.scale == "count":
            null_error = np.sqrt(pooled.focal.variance * pooled.reference.value)
            negligible = np.maximum(np.abs(figure) * NEGLIGIBLE_BIAS, null_error)
        max_bias = pooled.focal.max_bias + pooled.reference.max_bias
        return np.where(max_bias > negligible, np.nan, figure)

    def n_rows(self, start: np.ndarray) -> np.ndarray:
        """Of the smaller side."""
        n_focal = self._between(self._focal.n, start, self.ends)
        n_reference = self._between(self._reference.n, start, self.ends)
        return np.minimum(n_focal, n_reference)

    def first_period(self, start: np.ndarray) -> np.ndarray:
        """The first that adds anything. A change point is always dated to one that does."""
        first_of_all = self.is_counted.argmax(axis=1, keepdims=True)
        return np.maximum(start, first_of_all)

    def total(self, by_period: np.ndarray, start: np.ndarray) -> np.ndarray:
        """The sum of any other array, without its NaN."""
        cumulative = _cumulative(np.nan_to_num(by_period))
        return self._between(cumulative, start, self.ends)

    def _between(self, cumulative: np.ndarray, start: np.ndarray, end: End) -> np.ndarray:
        at_end = cumulative[self._series, end]
        at_start = cumulative[self._series, start]
        return at_end - at_start


def _cumulative(by_period: np.ndarray) -> np.ndarray:
    """Column t is the sum of the periods before t."""
    sums = np.cumsum(by_period, axis=1)
    return np.pad(sums, ((0, 0), (1, 0)))
