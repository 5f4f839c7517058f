"""Sequential change-point detection, by a mixture of Bayes factors over the possible dates.

For each date k, a score test compares the periods before k with those from k on. With z² = score² / variance, and r
the information on the change divided by rho, the normal mixture of Robbins (1970) has the Bayes factor

    log B(k) = (z² r / (1 + r) - log(1 + r)) / 2

A date with m periods before it has the prior weight H / ((m + H - 1) (m + H)); these add up to 1. A change is declared
when the weighted sum of B(k) reaches c / alpha. With c = 1, Ville's inequality would bound false alarms over all
periods. That bound is loose, since the sum overshoots it and the periods before a date limit what can be learnt. So c
is calibrated by simulation, for normal errors: at alpha = 5%, a steady figure shows a change in about 1% of first
years, 3% in 36 periods and 4% in 120. Lower levels are more conservative.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, rel_entr

from auditloop.monitor.methods.pooling import Panel, PooledComparison, PooledMean, RunningTotals
from auditloop.stats.proportions import share

HORIZON = 6  # H: half the prior weight is on this many first dates
RHO = 0.3  # in units of one period's information
CALIBRATION = 0.3  # c


@dataclass(frozen=True)
class ChangePoint:
    """By series, the likeliest date of a change, whether or not there was one.

    Args:
        log_bayes_factor: For a change at any date, against none.
        date: The first period after the change.
        before: The figure before that date.
        after: The figure from that date on.
        max_bias: How much of their difference could be bias.
    """

    log_bayes_factor: np.ndarray
    date: np.ndarray
    before: np.ndarray
    after: np.ndarray
    max_bias: np.ndarray


@dataclass(frozen=True)
class Segments:
    """By series and period, as known in that period."""

    start: np.ndarray  # the date of the latest change, or 0
    previous_start: np.ndarray  # of the change before that, or 0
    before: np.ndarray  # the figure between the two, or NaN


def segment(
    totals: RunningTotals,
    alpha: np.ndarray,
    is_tested: Sequence[bool],
    is_material: Callable[[ChangePoint, int], np.ndarray],
) -> Segments:
    """Test period by period. A new change restarts the pool; otherwise the last one's date is estimated again.

    Args:
        totals: Of the series.
        alpha: By period, the level of one series' test.
        is_tested: By period, whether it has any readings.
        is_material: Given the change points as of a period, whether each is large enough to count.
    """
    shape = totals.panel.weight.shape
    segments = Segments(
        start=np.zeros(shape, dtype=int),
        previous_start=np.zeros(shape, dtype=int),
        before=np.zeros(shape),
    )
    n_series, n_periods = shape
    start = np.zeros(n_series, dtype=int)
    previous_start = np.zeros(n_series, dtype=int)
    before = np.full(n_series, np.nan)
    for period in range(n_periods):
        if is_tested[period]:
            end = period + 1
            change = likeliest_change(totals, start, end)
            threshold = np.log(CALIBRATION / alpha[period])
            is_significant = change.log_bayes_factor >= threshold
            is_new = is_significant & is_material(change, period)
            changed = np.flatnonzero((start > 0) & ~is_new)
            if len(changed):
                last = likeliest_change(totals.take(changed), previous_start[changed], end)
                has_date = np.isfinite(last.log_bayes_factor)
                start[changed[has_date]] = last.date[has_date]
                before[changed[has_date]] = last.before[has_date]
            previous_start = np.where(is_new, start, previous_start)
            start = np.where(is_new, change.date, start)
            before = np.where(is_new, change.before, before)
        segments.start[:, period] = start
        segments.previous_start[:, period] = previous_start
        segments.before[:, period] = before
    return segments


@dataclass(frozen=True)
class _CutStretch:
    """A stretch, cut at each possible date. Arrays are by series and date."""

    whole: PooledComparison
    before: PooledComparison
    after: PooledComparison
    weight_before: np.ndarray
    weight_after: np.ndarray

    @property
    def weight(self) -> np.ndarray:
        return self.weight_before + self.weight_after


@dataclass(frozen=True)
class DateScan:
    """The score test of a change at each date. Arrays are by series and date.

    Args:
        before: The periods before the date.
        after: Those from it on.
        z2: The score statistic.
        information: On the change, in units of one period's.
        n_periods_before: Those that add anything.
        is_possible: Whether a change could be dated there.
    """

    before: PooledComparison
    after: PooledComparison
    z2: np.ndarray
    information: np.ndarray
    n_periods_before: np.ndarray
    is_possible: np.ndarray


def scan_dates(totals: RunningTotals, start: np.ndarray, end: int) -> DateScan:
    """Among the periods from each series' `start` to `end`."""
    start = start[:, None]
    dates = np.maximum(np.arange(end), start)
    split = _CutStretch(
        whole=totals.pool(start, end),
        before=totals.pool(start, dates),
        after=totals.pool(dates, end),
        weight_before=totals.weight(start, dates),
        weight_after=totals.weight(dates, end),
    )
    z2 = _score_statistic(split, totals.panel)
    period_weight = share(split.weight, totals.n_periods(start, end))
    has_earlier_periods = split.weight_before > 0
    return DateScan(
        before=split.before,
        after=split.after,
        z2=z2,
        information=share(split.weight_before * split.weight_after, split.weight * period_weight),
        n_periods_before=totals.n_periods(start, dates),
        is_possible=has_earlier_periods & totals.is_counted[:, :end] & np.isfinite(z2),
    )


def likeliest_change(totals: RunningTotals, start: np.ndarray, end: int) -> ChangePoint:
    """Among the periods from each series' `start` to `end`."""
    scan = scan_dates(totals, start, end)
    r = scan.information / RHO
    fit = scan.z2 * r / (1 + r)
    log_factor = (fit - np.log1p(r)) / 2
    log_factor = np.where(scan.is_possible, log_factor, -np.inf)
    log_prior = _log_prior(scan.n_periods_before)

    date = log_factor.argmax(axis=1)
    at_date = (np.arange(len(date)), date)
    max_bias = (
        scan.before.focal.max_bias
        + scan.before.reference.max_bias
        + scan.after.focal.max_bias
        + scan.after.reference.max_bias
    )
    return ChangePoint(
        log_bayes_factor=logsumexp(log_factor + log_prior, axis=1),
        date=date,
        before=scan.before.figure[at_date],
        after=scan.after.figure[at_date],
        max_bias=max_bias[at_date],
    )


def _log_prior(n_periods_before: np.ndarray) -> np.ndarray:
    m = n_periods_before.clip(min=1)
    denominator = (m + HORIZON - 1) * (m + HORIZON)
    return np.log(HORIZON / denominator)


def _score_statistic(split: _CutStretch, panel: Panel) -> np.ndarray:
    """z², for how far the later periods lie from the figure of the whole stretch.

    With no change, focal = slope * reference + shift throughout. The score is the later periods' weighted residual.
    The whole figure is estimated too, and `leverage` is the later periods' share in it.
    """
    whole = split.whole
    after = split.after
    slope: np.ndarray | int = 1
    shift: np.ndarray | int = 0
    if panel.is_ratio:
        slope = whole.figure
        leverage = share(
            split.weight_after * after.reference.value,
            split.weight * whole.reference.value,
        )
    else:
        shift = whole.figure
        leverage = share(split.weight_after, split.weight)
    residual = after.focal.value - slope * after.reference.value - shift
    score = split.weight_after * residual

    def residual_variance(part: PooledComparison) -> np.ndarray:
        if panel.scale == "count":
            rate = _null_rate(part, whole)
            focal = part.focal.variance * rate * (1 - rate)
        else:
            focal = _null_variance(part.focal, whole.focal, panel)
        reference = _null_variance(part.reference, whole.reference, panel)
        return focal + slope**2 * reference

    coefficient_before = split.weight_before * leverage
    coefficient_after = split.weight_after * (1 - leverage)
    variance_before = coefficient_before**2 * residual_variance(split.before)
    variance_after = coefficient_after**2 * residual_variance(after)
    z2 = share(score**2, variance_before + variance_after)
    if panel.scale == "count":
        return z2 * _deviance_per_pearson(split)
    return z2


def _null_variance(part: PooledMean, whole: PooledMean, panel: Panel) -> np.ndarray:
    """A proportion's p (1 - p) is at least that of the whole stretch, since a few rows can make it 0."""
    if panel.scale == "mean":
        return part.variance
    binomial_variance = np.maximum(
        part.value * (1 - part.value),
        whole.value * (1 - whole.value),
    )
    return part.variance * binomial_variance


def _null_rate(part: PooledComparison, whole: PooledComparison) -> np.ndarray:
    """Of a count, with no change: the whole stretch's, and more where the peers' rate was higher."""
    rise_of_reference = part.reference.value - whole.reference.value
    rate = whole.focal.value + rise_of_reference.clip(min=0)
    return rate.clip(max=1)


def _deviance_per_pearson(split: _CutStretch) -> np.ndarray:
    """What turns a count's z² into a likelihood ratio: the binomial deviance of the two parts, over Pearson's X².

    The score test alone takes a few reports for a change, and makes too little of many periods with none.
    """
    deviance = np.zeros(split.weight.shape)
    pearson = np.zeros(split.weight.shape)
    for part in (split.before, split.after):
        expected = _null_rate(part, split.whole)
        observed = expected + part.figure - split.whole.figure
        observed = observed.clip(0, 1)
        divergence = rel_entr(observed, expected) + rel_entr(1 - observed, 1 - expected)
        squares = share((observed - expected) ** 2, expected * (1 - expected))
        deviance += share(2 * divergence, part.focal.variance)
        pearson += share(squares, part.focal.variance)
    ratio = share(deviance, pearson)
    return np.nan_to_num(ratio, nan=1).clip(min=0)
