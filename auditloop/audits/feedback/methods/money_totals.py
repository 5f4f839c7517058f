"""Totals of skewed amounts, with the gamma interval of Fay and Feuer (1997).

A total y with variance v has the lower limit of a gamma distribution with that mean and variance. For the upper limit,
one more case of amount m is added: mean y + m, and variance v + m². A normal interval is too short at the top, since a
sample that misses the few large amounts has both a small total and a small variance.
"""

from dataclasses import dataclass

import numpy as np

from auditloop.stats.estimate import ALPHA, Estimate
from auditloop.stats.sampling import Sampling


def gamma_interval(total: float, variance: float, increment: float) -> Estimate:
    low = _gamma_quantile(ALPHA / 2, total, variance)
    high = _gamma_quantile(1 - ALPHA / 2, total + increment, variance + increment**2)
    return Estimate(total, low, high)


def expected_total(sampling: Sampling, amounts: np.ndarray, could_be: np.ndarray) -> Estimate:
    """Of as many cases like these. `could_be` is what each row would add at worst, and the greatest is the m above."""
    by_person = sampling.totals(sampling.weight * amounts)
    greatest = sampling.totals(sampling.weight * could_be).max(initial=0)
    return gamma_interval(float(by_person.sum()), float(by_person @ by_person), float(greatest))


@dataclass(frozen=True)
class MoneySum:
    """A total of the log's own cases. It is exact, unless the rows are a weighted sample of them."""

    total: float = 0.0
    variance: float = 0.0  # Σ w (w - 1) a², that of Horvitz and Thompson's total

    @classmethod
    def of(cls, amounts: np.ndarray, weight: np.ndarray, among: np.ndarray) -> "MoneySum":
        a = amounts[among]
        w = weight[among]
        return cls(float(w @ a), float((w * (w - 1)).clip(min=0) @ a**2))

    def __add__(self, other: "MoneySum") -> "MoneySum":
        return MoneySum(self.total + other.total, self.variance + other.variance)

    @property
    def estimate(self) -> Estimate:
        if not self.variance:
            return Estimate(self.total, self.total, self.total)
        return gamma_interval(self.total, self.variance, self.variance / self.total)


def _gamma_quantile(level: float, mean: float, variance: float) -> float:
    from scipy.special import gammaincinv

    if not variance:
        return mean
    return float(gammaincinv(mean**2 / variance, level) * variance / mean)
