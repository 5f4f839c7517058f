"""Confidence intervals for a proportion, and for the difference or the ratio of two, such as an impact ratio."""

import math

import numpy as np

from auditloop.stats.distributions import beta, norm
from auditloop.stats.estimate import ALPHA, Estimate, Numbers
from auditloop.stats.mover import mover_difference_interval, mover_ratio_interval


def share(count: Numbers, n: Numbers) -> Numbers:
    """count / n, and NaN where n is 0."""
    numerator = np.asarray(count, dtype=float)
    return numerator / _positive_or_nan(n)


def wilson(count: Numbers, n: Numbers, alpha: Numbers = ALPHA) -> tuple[Numbers, Numbers]:
    """Wilson's (1927) score interval: every p with (count / n - p)² <= z² p (1 - p) / n.

    It is NaN where n is 0. Rounding never leaves the proportion outside it.
    """
    proportion = share(count, n)
    size = _positive_or_nan(n)
    z = norm.isf(alpha / 2)
    z2 = z**2
    denominator = 1 + z2 / size
    centre = (proportion + z2 / (2 * size)) / denominator
    variance = proportion * (1 - proportion) / size + z2 / (4 * size**2)
    margin = z * np.sqrt(variance) / denominator
    low = np.clip(centre - margin, 0, 1)
    high = np.clip(centre + margin, 0, 1)
    low = np.minimum(low, proportion)
    high = np.maximum(high, proportion)
    return low, high


def wilson_estimate(count: Numbers, n: Numbers, alpha: Numbers = ALPHA) -> Estimate:
    low, high = wilson(count, n, alpha)
    proportion = share(count, n)
    return Estimate(proportion, low, high)


def wilson_columns(name: str, count: float, n: float) -> dict[str, float]:
    """A proportion and its Wilson interval, as the columns `name`, `name_low` and `name_high`."""
    estimate = wilson_estimate(count, n)
    return {
        name: float(estimate.value),
        f"{name}_low": float(estimate.low),
        f"{name}_high": float(estimate.high),
    }


def clopper_pearson(count: Numbers, n: Numbers, alpha: float = ALPHA) -> Estimate:
    """The exact interval of Clopper and Pearson (1934), which keeps its coverage at any n.

    For k successes, its ends are quantiles of Beta(k, n - k + 1) and Beta(k + 1, n - k).
    """
    failures = n - count
    tail = alpha / 2
    low = beta.ppf(tail, count, failures + 1)
    high = beta.isf(tail, count + 1, failures)
    return Estimate(
        value=share(count, n),
        low=np.nan_to_num(low, nan=0),
        high=np.nan_to_num(high, nan=1),
    )


def newcombe_interval(
    count: Numbers, n: Numbers, other: Numbers, other_n: Numbers, alpha: float = ALPHA
) -> tuple[Numbers, Numbers]:
    """Newcombe's (1998) hybrid score interval for count / n - other / other_n: MOVER on Wilson intervals."""
    first = wilson_estimate(count, n, alpha)
    second = wilson_estimate(other, other_n, alpha)
    return mover_difference_interval(first, second)


def mover_wilson_interval(
    count: Numbers, n: Numbers, other: Numbers, other_n: Numbers, alpha: float = ALPHA
) -> tuple[Numbers, Numbers]:
    """The interval for (count / n) / (other / other_n): MOVER on Wilson intervals. It holds at counts of zero."""
    numerator = wilson_estimate(count, n, alpha)
    denominator = wilson_estimate(other, other_n, alpha)
    return mover_ratio_interval(numerator, denominator)


def ratios_to_highest(count: np.ndarray, n: np.ndarray, alpha: float = ALPHA) -> tuple[np.ndarray, np.ndarray]:
    """Simultaneous intervals for each proportion over the highest true proportion of the others.

    Every pair gets a MOVER-Wilson interval at a Bonferroni level, so they hold whichever group is truly the highest.
    """
    n_groups = len(n)
    n_pairs = max(1, math.comb(n_groups, 2))
    low, high = mover_wilson_interval(
        count=count[:, None],
        n=n[:, None],
        other=count,
        other_n=n,
        alpha=alpha / n_pairs,
    )
    is_itself = np.eye(n_groups, dtype=bool)
    low = lowest_of_others(low, is_itself)
    high = lowest_of_others(high, is_itself)
    return low, high


def lowest_of_others(ratios: np.ndarray, is_itself: np.ndarray) -> np.ndarray:
    """The least along the last axis, without a group's ratio to itself, which would clip it at 1. With no other, 1."""
    to_others = np.where(is_itself, np.nan, ratios)
    lowest = np.fmin.reduce(to_others, axis=-1)
    has_no_other = np.isnan(lowest)
    return np.where(has_no_other, 1, lowest)


def _positive_or_nan(n: Numbers) -> Numbers:
    is_positive = np.asarray(n) > 0
    return np.where(is_positive, n, np.nan)
