"""Random effects: how much the true figures of agents differ, beyond sampling error."""

import numpy as np

from auditloop.imports import ONE_AT_A_TIME
from auditloop.stats.distributions import norm

MAD_EFFICIENCY = 0.37  # of the median absolute deviation, relative to the standard deviation, under normality
OUTLIER = 3.5  # standard deviations, on either side
MAX_ROUNDS = 8


def between_agent_variance(excess: np.ndarray, variance: np.ndarray) -> float:
    """A reweighted estimate of tau², which a few outliers cannot inflate.

    `median_variance` finds the outliers, and `paule_mandel` is solved on the rest, until they stop changing. The median
    alone is often 0 where the spread is as large as the sampling error, and often large where there is none.

    Args:
        excess: Each agent's estimate, less the median of all.
        variance: The sampling variance of each.
    """
    tau2 = median_variance(excess, variance)
    is_inlier = np.zeros(len(excess), dtype=bool)
    for _ in range(MAX_ROUNDS):
        is_within = is_ordinary(excess, variance, tau2)
        if np.array_equal(is_within, is_inlier):
            break
        is_inlier = is_within
        tau2 = paule_mandel(excess[is_inlier], variance[is_inlier])
    return tau2


def is_ordinary(excess: np.ndarray, variance: np.ndarray, tau2: float) -> np.ndarray:
    """Whether each agent is no outlier, on either side."""
    return excess**2 < OUTLIER**2 * (variance + tau2)


def robust_mean(estimates: np.ndarray, variance: np.ndarray) -> float:
    """The random-effects mean of the agents that are no outliers from the median."""
    median = np.median(estimates)
    excess = estimates - median
    tau2 = between_agent_variance(excess, variance)
    weights = is_ordinary(excess, variance, tau2) / (variance + tau2)
    if not weights.any():
        return float(median)
    return float(np.average(estimates, weights=weights))


def paule_mandel(excess: np.ndarray, variance: np.ndarray) -> float:
    """The tau² that solves sum(excess² / (variance + tau²)) = k - 1 (Paule and Mandel, 1982), or else 0."""
    dof = len(excess) - 1
    squares = excess**2

    def surplus(tau2: float) -> float:
        q = np.sum(squares / (variance + tau2))
        return float(q - dof)

    if dof < 1 or surplus(0) <= 0:
        return 0.0
    with ONE_AT_A_TIME:
        from scipy.optimize import brentq

    ceiling = 2 * squares.sum() / dof
    return brentq(surplus, 0, ceiling)


def median_variance(excess: np.ndarray, variance: np.ndarray) -> float:
    """The tau² that solves median(|excess| / sqrt(variance + tau²)) = z(0.75), or else 0."""
    with ONE_AT_A_TIME:
        from scipy.optimize import brentq

    deviation = np.abs(excess)
    normal_mad = norm.ppf(0.75)

    def overdispersion(tau2: float) -> float:
        z = deviation / np.sqrt(variance + tau2)
        return float(np.median(z) - normal_mad)

    if overdispersion(0) > 0:
        ceiling = 4 * deviation.max() ** 2
        return brentq(overdispersion, 0, ceiling)
    return 0.0
