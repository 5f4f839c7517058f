"""The method of variance estimates recovery (MOVER): a confidence interval for a contrast, from those of its terms.

Donner and Zou (2012), "Closed-form confidence intervals for functions of the normal mean and standard deviation",
Statistical Methods in Medical Research 21(4). The two terms must be independent.
"""

import numpy as np

from auditloop.stats.estimate import Estimate, Numbers


def mover_difference_interval(first: Estimate, second: Estimate) -> tuple[Numbers, Numbers]:
    """For d = t1 - t2, where term i has the interval (li, ui).

    low  = d - sqrt((t1 - l1)² + (u2 - t2)²)
    high = d + sqrt((u1 - t1)² + (t2 - l2)²)
    """
    difference = first.value - second.value
    lower_margin = np.hypot(
        first.value - first.low,
        second.high - second.value,
    )
    upper_margin = np.hypot(
        first.high - first.value,
        second.value - second.low,
    )
    return difference - lower_margin, difference + upper_margin


def mover_ratio_interval(numerator: Estimate, denominator: Estimate) -> tuple[Numbers, Numbers]:
    """For t1 / t2. The upper limit is the reciprocal of the lower limit of t2 / t1."""
    with np.errstate(divide="ignore", invalid="ignore"):
        low = _lower_ratio_limit(numerator, denominator)
        high = 1 / _lower_ratio_limit(denominator, numerator)
    return low, high


def _lower_ratio_limit(numerator: Estimate, denominator: Estimate) -> Numbers:
    """The smaller root R of a R² - 2 b R + c = 0, with a = u2 (2 t2 - u2), b = t1 t2 and c = l1 (2 t1 - l1).

    It is written as c / (b + sqrt(b² - a c)), which also holds where a is 0.
    """
    t1, l1, _ = numerator
    t2, _, u2 = denominator
    a = u2 * (2 * t2 - u2)
    b = t1 * t2
    c = l1 * (2 * t1 - l1)
    discriminant = b**2 - a * c
    root = c / (b + np.sqrt(discriminant))
    return np.where(t1 == 0, 0.0, root)[()]


def mover_product(first: Estimate, second: Estimate) -> Estimate:
    """Of two independent estimates, by the delta method. On each side, their margins are added in quadrature."""
    product = first.value * second.value
    first_below, first_above = _margins(first, second.value)
    second_below, second_above = _margins(second, first.value)
    return Estimate(
        value=product,
        low=product - np.hypot(first_below, second_below),
        high=product + np.hypot(first_above, second_above),
    )


def _margins(estimate: Estimate, factor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the estimate times a factor, which may be negative."""
    value, low, high = (end * factor for end in estimate)
    lower_end = np.fmin(low, high)
    upper_end = np.fmax(low, high)
    return value - lower_end, upper_end - value
