"""Gaps that the impact ratio can hide: the ratio of denial rates, and differences in error rates.

Each group is set against the lowest true rate of the others. It gets an interval against every group that could be the
reference, at a Bonferroni level, and each end is the greatest of those ends.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from auditloop.audits.fairness.methods.error_rates import GroupErrorRates
from auditloop.audits.fairness.methods.impact_ratio import RateComparison, n_comparisons
from auditloop.stats.estimate import ALPHA, Estimate
from auditloop.stats.proportions import mover_wilson_interval, newcombe_interval

PairInterval = Callable[[float, float, float, float, float], tuple[float, float]]


@dataclass(frozen=True)
class AdverseRate:
    """How often a group suffers something."""

    group: str
    n: int
    rate: float
    effective_n: float

    @property
    def effective_count(self) -> float:
        return self.rate * self.effective_n


@dataclass(frozen=True)
class AdverseRateGap:
    rate: AdverseRate
    reference: AdverseRate
    estimate: Estimate  # of the ratio, or of the difference


def denial_ratios(comparison: RateComparison) -> list[AdverseRateGap]:
    """(1 - p_g) / (1 - p_r), with a MOVER interval on Wilson limits. It is NaN where the reference is never refused.

    Approvals of 85% and 95% pass four fifths, though the one group is refused three times as often.
    """
    rates = []
    for selected in comparison.compared:
        assert selected.group is not None
        denial_rate = 1 - selected.rate.value
        rates.append(AdverseRate(selected.group, selected.n, denial_rate, selected.effective_n))
    gaps = []
    for group, reference, low, high in _against_lowest(rates, comparison, mover_wilson_interval):
        if reference.rate:
            ratio = group.rate / reference.rate
        elif group.rate:
            ratio = np.nan
        else:
            continue  # neither is ever refused
        gaps.append(AdverseRateGap(group, reference, Estimate(ratio, low, high)))
    return gaps


def error_rate_gaps(comparison: RateComparison, groups: list[GroupErrorRates], error: str) -> list[AdverseRateGap]:
    """e_g - e_r for one kind of `error`, with Newcombe's (1998) hybrid score interval."""
    compared = {rate.group for rate in comparison.compared}
    rates = []
    for errors in groups:
        measured = errors.by_error[error]
        if errors.group in compared and np.isfinite(measured.rate.value):
            assert errors.group is not None
            rates.append(AdverseRate(errors.group, measured.n, measured.rate.value, measured.effective_n))
    gaps = []
    for group, reference, low, high in _against_lowest(rates, comparison, newcombe_interval):
        difference = group.rate - reference.rate
        gaps.append(AdverseRateGap(group, reference, Estimate(difference, low, high)))
    return gaps


def _against_lowest(
    rates: list[AdverseRate], comparison: RateComparison, interval: PairInterval
) -> Iterator[tuple[AdverseRate, AdverseRate, float, float]]:
    """Each other group, the highest rate first, with the reference and the ends of its interval."""
    eligible = [rate for rate in rates if rate.group in comparison.eligible]
    if not eligible or len(rates) < 2:
        return
    reference = min(eligible, key=_rate_then_larger)
    alpha = ALPHA / comparison.n_steps / n_comparisons(len(rates), comparison.is_fixed)
    for group in sorted(rates, key=lambda rate: -rate.rate):
        if group is reference:
            continue
        intervals = []
        for other in eligible:
            if other is group:
                continue
            ends = interval(
                group.effective_count,
                group.effective_n,
                other.effective_count,
                other.effective_n,
                alpha,
            )
            intervals.append(ends)
        low, high = np.fmax.reduce(intervals)
        yield group, reference, float(low), float(high)


def _rate_then_larger(rate: AdverseRate) -> tuple[float, int]:
    return rate.rate, -rate.n
