"""Confidence intervals for a partially identified FPR, and for the ratio of the groups' lowest FPR to their highest.

An interval covers the whole identified set: it runs from the low confidence limit of the lower bound to the high
confidence limit of the upper bound (Horowitz and Manski, 2000).
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import permutations
from typing import Literal

import numpy as np

from auditloop.audits.feedback.inputs.history import EVERYONE, GOOD, LogSegment
from auditloop.audits.feedback.methods.fpr_ratio import MIN_GOOD
from auditloop.audits.feedback.methods.inverse_probability import HoldoutShare
from auditloop.audits.feedback.methods.log_summary import PooledPeriods
from auditloop.audits.feedback.methods.manski_bounds import ClassCounts, Precision
from auditloop.audits.feedback.methods.sampling_error import add_sampling_error
from auditloop.audits.feedback.methods.sufficient_statistics import LogSums
from auditloop.stats.estimate import ALPHA, Estimate
from auditloop.stats.mover import mover_ratio_interval

Identification = Literal["labels", "worst_case", "holdout", "precision"]


@dataclass(frozen=True)
class FprInterval:
    lower_bound: Estimate
    upper_bound: Estimate
    basis: Identification
    is_narrowed: bool = False  # by an assumption on confounding

    @property
    def estimate(self) -> Estimate:
        """Its value is NaN unless the bounds meet."""
        value = self.lower_bound.value
        if not np.isclose(value, self.upper_bound.value):
            value = np.nan
        return Estimate(value, self.lower_bound.low, self.upper_bound.high)


Narrow = Callable[[LogSegment, FprInterval, float], FprInterval]  # the last argument is alpha


@dataclass(frozen=True)
class FprRatioInterval:
    estimate: Estimate
    is_only_bounded: bool  # no group is seen to be the lowest, so the interval is of whichever is
    assumes_precision: bool
    groups: list[LogSums]
    intervals: dict[LogSegment, FprInterval]
    pair: tuple[LogSegment, LogSegment]  # the lowest group and the highest; under bounds, the two most clearly apart


@dataclass(frozen=True)
class ObservedFpr:
    precision: Precision | None  # the stated one, unless it is refuted
    precision_is_refuted: bool
    everyone: FprInterval | None  # None if no row is or could be good
    ratios: dict[str, FprRatioInterval | None]  # by attribute; None if it has no two groups to compare


def observed_fpr(
    pooled: PooledPeriods, attributes: list[str], precision: Precision | None, narrow: Narrow | None = None
) -> ObservedFpr:
    """A stated precision is not used if the known labels refute it."""
    counts = pooled.everyone.class_counts(GOOD)
    is_refuted = False
    if precision and counts.all_declined:
        is_refuted = counts.declined_under(precision) is None
    if is_refuted:
        precision = None
    everyone = fpr_interval(pooled.everyone, precision, ALPHA)
    if everyone and narrow:
        everyone = narrow(EVERYONE, everyone, ALPHA)
    ratios = {}
    for attribute in attributes:
        groups = comparable_groups(pooled, attribute)
        ratios[attribute] = fpr_ratio_interval(groups, precision, narrow)
    return ObservedFpr(precision, is_refuted, everyone, ratios)


def fpr_interval(sums: LogSums, precision: Precision | None, alpha: float) -> FprInterval | None:
    """The worst-case bounds, narrowed by a holdout, and then by the stated precision if that agrees with it."""
    counts = sums.class_counts(GOOD)
    if np.isnan(counts.worst_case_bounds.low):
        return None

    # `fewest` and `most` are the bounds on how many of the declined are good.
    low, high = counts.possible_declined
    fewest = Estimate(low, low, low)
    most = Estimate(high, high, high)
    basis: Identification = "worst_case" if counts.has_unlabelled else "labels"

    share = sums.holdout_share(GOOD, alpha)
    if counts.unlabelled_declined and isinstance(share, HoldoutShare):
        fewest = Estimate(*map(counts.declined_at, share.least))
        most = Estimate(*map(counts.declined_at, share.most))
        basis = "holdout"

    assumed = counts.declined_under(precision)
    if assumed and assumed.low <= most.high and fewest.low <= assumed.high:
        if assumed.low > fewest.low or assumed.high < most.high:
            basis = "precision"
        fewest = Estimate(*np.clip(fewest, *assumed))
        most = Estimate(*np.clip(most, *assumed))

    return FprInterval(
        lower_bound=_bound(counts, fewest, 0, alpha),
        upper_bound=_bound(counts, most, 1, alpha),
        basis=basis,
    )


def fpr_ratio_interval(
    groups: dict[LogSegment, LogSums], precision: Precision | None, narrow: Narrow | None = None
) -> FprRatioInterval | None:
    alpha = alpha_of_pairs(len(groups))
    by_group = {}
    for segment, sums in groups.items():
        interval = fpr_interval(sums, precision, alpha)
        if interval:
            by_group[segment] = narrow(segment, interval, alpha) if narrow else interval
    return lowest_over_highest(by_group, list(groups.values()))


def alpha_of_pairs(n_groups: int) -> float:
    """Bonferroni's level over the pairs, so that an interval holds whichever groups are truly lowest and highest."""
    n_pairs = n_groups * (n_groups - 1) / 2
    return ALPHA / max(1, n_pairs)


def lowest_over_highest(by_group: dict[LogSegment, FprInterval], groups: list[LogSums]) -> FprRatioInterval | None:
    """The least, over ordered pairs of groups, of each end of the MOVER interval of their ratio."""
    intervals = list(by_group.values())
    if len(intervals) < 2:
        return None

    lows = []
    highs = []
    for numerator, denominator in permutations(intervals, 2):
        low, _ = mover_ratio_interval(numerator.lower_bound, denominator.upper_bound)
        _, high = mover_ratio_interval(numerator.upper_bound, denominator.lower_bound)
        lows.append(np.nan_to_num(low, nan=0))
        highs.append(high)
    high = np.fmin.reduce(highs)

    rates = np.array([interval.estimate.value for interval in intervals])
    ratio = np.nan
    if rates.max() > 0:
        ratio = rates.min() / rates.max()
    is_only_bounded = np.isnan(ratio) or not np.isfinite(high)
    if is_only_bounded:
        high = np.fmin(high, 1)
    if np.isnan(ratio):
        pairs = list(permutations(by_group, 2))
        pair = pairs[np.nan_to_num(highs, nan=np.inf).argmin()]
    else:
        segments = list(by_group)
        pair = segments[rates.argmin()], segments[rates.argmax()]
    bases = {interval.basis for interval in intervals}
    return FprRatioInterval(
        estimate=Estimate(ratio, min(lows), float(high)),
        is_only_bounded=bool(is_only_bounded),
        assumes_precision="precision" in bases,
        groups=groups,
        intervals=by_group,
        pair=pair,
    )


def comparable_groups(pooled: PooledPeriods, attribute: str) -> dict[LogSegment, LogSums]:
    groups = {}
    for segment, sums in pooled.sums.items():
        is_named = segment.attribute == attribute and segment.group
        n_possibly_good = sums.n.all - sums.n.bad
        if is_named and n_possibly_good >= MIN_GOOD:
            groups[segment] = sums
    return groups


def _bound(counts: ClassCounts, n_declined: Estimate, end: int, alpha: float) -> Estimate:
    """The lower (0) or upper (1) bound on the FPR, if this many of the declined are good."""
    rates = []
    for count in n_declined:
        rate = counts.rate_bounds(count, count)[end]
        rates.append(np.nan_to_num(rate, nan=end))
    size = counts.effective_size(n_declined.value)
    return add_sampling_error(Estimate(*rates), size, alpha)
