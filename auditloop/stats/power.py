"""Power: how large a sample must be for a confidence interval to clear a limit."""

import math

from auditloop.stats.distributions import norm
from auditloop.stats.estimate import ALPHA, Estimate

POWER = 0.8
# The minimum detectable effect, in half-widths of a 95% interval: (z(1 - alpha / 2) + z(power)) / z(1 - alpha / 2).
MDE_IN_HALF_WIDTHS = 1 + norm.ppf(POWER) / norm.isf(ALPHA / 2)


def required_sample_multiple(value: float, end: float, bound: float) -> float:
    """The factor by which n must grow for an interval that ends at `end` to clear `bound` with 80% power.

    A half-width shrinks as 1 / sqrt(n), so the factor is (minimum detectable effect / distance to the bound)².
    """
    if bound == value:
        return math.inf
    detectable = MDE_IN_HALF_WIDTHS * (end - value)
    distance = bound - value
    return float(detectable / distance) ** 2


def sample_multiple_to_settle(estimate: Estimate, bound: float) -> float:
    """The same for an interval that contains the bound. Among positive numbers it works on the log scale."""
    value, low, high = estimate
    end = high if value <= bound else low
    is_positive = min(value, low, bound) > 0
    if is_positive and math.isfinite(end):
        value = math.log(value)
        end = math.log(end)
        bound = math.log(bound)
    return required_sample_multiple(value, end, bound)
