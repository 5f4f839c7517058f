"""The onset of a harm: a maximum-likelihood change point (Hinkley, 1970), from within the limit to past it.

A date is admissible if the periods from it on are past the limit, and those before it were not clearly so. Of those
dates, the likeliest has the greatest score statistic z² of `change_point`. It must reach `MIN_SCORE` to be preferred
to a harm that was there all along, since some date always fits a little better than none.

It is an estimate, and no test: it says when a harm began, given that there is one.
"""

from dataclasses import dataclass

import numpy as np

from auditloop.monitor.methods.change_point import Segments, scan_dates
from auditloop.monitor.methods.pooling import Panel, PooledComparison, RunningTotals

MIN_SCORE = 6  # of z², which a steady harm's best date passes in about one year of twenty
SUSPECT_Z = 1.5  # past the limit, of a period or its pool, for the onset to be estimated again
CLEAR_Z = 1  # past the limit, for earlier periods to be part of the harm


@dataclass(frozen=True)
class HarmLimit:
    """
    Args:
        bound: By period, the limit on the scale of the pool; NaN in a period with no readings.
        side: Whether it is a `min` or a `max`.
        is_of_distance: Whether it holds for a difference of either sign.
        ordinary_share: An earlier excess of up to this share of the later one is no part of the harm.
    """

    bound: np.ndarray
    side: str
    is_of_distance: bool = False
    ordinary_share: float = 0.0


@dataclass(frozen=True)
class _Excess:
    """How far a stretch lies past the limit, on the scale of its focal side."""

    value: np.ndarray
    standard_error: np.ndarray
    max_bias: np.ndarray

    @classmethod
    def of(cls, pooled: PooledComparison, panel: Panel, bound: np.ndarray | float, limit: HarmLimit) -> "_Excess":
        focal = pooled.focal
        reference = pooled.reference
        slope = bound if panel.is_ratio else 1
        shift = 0 if panel.is_ratio else bound
        at_limit = slope * reference.value + shift
        focal_variance = focal.variance
        reference_variance = reference.variance
        if panel.scale != "mean":
            p = focal.value
            focal_variance = focal_variance * np.maximum(p * (1 - p), at_limit * (1 - at_limit))
            reference_variance = reference_variance * reference.value * (1 - reference.value)
        sign = 1 if limit.side == "max" else -1
        beyond = focal.value - at_limit
        if limit.is_of_distance:
            beyond = np.abs(pooled.figure) - bound
        return cls(
            value=sign * beyond,
            standard_error=np.sqrt(focal_variance + slope**2 * reference_variance),
            max_bias=focal.max_bias + slope * reference.max_bias,
        )

    @property
    def is_suspect(self) -> np.ndarray:
        return self.value > SUSPECT_Z * self.standard_error

    def is_harmless_before(self, later: "_Excess", ordinary_share: float) -> np.ndarray:
        """Whether a harm begins between this stretch and the `later`."""
        by_sampling = CLEAR_Z * self.standard_error + self.max_bias
        allowed = np.maximum(by_sampling, ordinary_share * later.value)
        return (self.value <= allowed) & (self.value < later.value)


def estimate_onset(totals: RunningTotals, segments: Segments, limit: HarmLimit, is_crossed: np.ndarray) -> np.ndarray:
    """By series and period, the first period of the latest harm, from that period and those before it.

    A period that shows no sign of a harm leaves it as it was, so a fix does not move it. Nor does a change of size.

    Args:
        totals: Of the series.
        segments: Their change points.
        limit: What a harm lies past.
        is_crossed: By series and period, whether the period's own run found a harm.
    """

    def excess(start: np.ndarray, end: np.ndarray) -> _Excess:
        return _Excess.of(totals.pool(start, end), totals.panel, limit.bound, limit)

    start = segments.start
    own_period = np.broadcast_to(totals.ends - 1, start.shape)
    own = excess(own_period, totals.ends)
    pooled = excess(start, totals.ends)
    before = excess(segments.previous_start, start)
    is_suspect = is_crossed | own.is_suspect | pooled.is_suspect
    began_earlier = (start > 0) & ~before.is_harmless_before(pooled, limit.ordinary_share)

    onset = totals.first_period(start)
    for period in range(1, len(totals.ends)):
        first = onset[:, period].copy()
        onset[:, period] = onset[:, period - 1]
        suspects = np.flatnonzero(is_suspect[:, period])
        if not len(suspects):
            continue
        cell = (suspects, period)
        date, score = _likeliest_date(totals.take(suspects), start[cell], period, limit)
        before_pool = onset[suspects, start[cell] - 1]
        all_along = np.where(began_earlier[cell], before_pool, first[suspects])
        fits_all_along = (pooled.value[cell] > 0) & (score < MIN_SCORE)
        onset[cell] = np.where(fits_all_along, all_along, date)
    return onset


def _likeliest_date(
    totals: RunningTotals, start: np.ndarray, period: int, limit: HarmLimit
) -> tuple[np.ndarray, np.ndarray]:
    """By series, the likeliest admissible date after `start`, and its z². With none, they are `period` and 0."""
    scan = scan_dates(totals, start, period + 1)
    bound = limit.bound[period]
    before = _Excess.of(scan.before, totals.panel, bound, limit)
    after = _Excess.of(scan.after, totals.panel, bound, limit)
    is_admissible = scan.is_possible & (after.value > 0) & before.is_harmless_before(after, limit.ordinary_share)
    score = np.where(is_admissible, scan.z2, 0)
    date = np.where(is_admissible.any(axis=1), score.argmax(axis=1), period)
    return date, score.max(axis=1)
