"""The interval for a difference of two proportions that agrees with Fisher's exact test."""

import numpy as np
from scipy.special import betainc, betaincinv, ndtr

_NODES = np.linspace(-8, 8, 129)[:, None]  # normal scores, for the trapezoidal rule
_BISECTIONS = 24
_POINT_MASS = 1e-9  # in place of a beta distribution's shape of 0


def melded_interval(
    count: np.ndarray, n: np.ndarray, other: np.ndarray, other_n: np.ndarray, alpha: float
) -> tuple[np.ndarray, np.ndarray]:
    """For count / n - other / other_n (Fay, Proschan and Brittain, 2015).

    It lies above 0 just when the one-sided p-value of Fisher's exact test is under alpha / 2.
    """
    low = _lower_limit(count, n, other, other_n, alpha / 2)
    high = -_lower_limit(other, other_n, count, n, alpha / 2)
    return low, high


def _lower_limit(count: np.ndarray, n: np.ndarray, other: np.ndarray, other_n: np.ndarray, tail: float) -> np.ndarray:
    """That quantile of Beta(count, n - count + 1) - Beta(other + 1, other_n - other), which is first + second - 1."""
    first = np.array([count, n - count + 1]).clip(min=_POINT_MASS)
    second = np.array([other_n - other, other + 1]).clip(min=_POINT_MASS)
    # Over the narrower of the two, the other's distribution function is smooth.
    is_first_narrower = _variance(*first) < _variance(*second)
    narrow = np.where(is_first_narrower, first, second)
    wide = np.where(is_first_narrower, second, first)
    points = betaincinv(*narrow, ndtr(_NODES))
    weights = np.exp(-(_NODES**2) / 2)
    weights /= weights.sum()

    low = np.full(len(count), -1.0)
    high = np.ones(len(count))
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        rest = (middle + 1 - points).clip(0, 1)
        probability = (weights * betainc(*wide, rest)).sum(axis=0)
        low = np.where(probability < tail, middle, low)
        high = np.where(probability < tail, high, middle)
    return low


def _variance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a * b / ((a + b) ** 2 * (a + b + 1))
