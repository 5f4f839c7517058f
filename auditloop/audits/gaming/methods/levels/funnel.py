"""A one-sided test of each agent's shift, against sampling error and the spread between agents (Spiegelhalter, 2005).

    shift = (observed - expected) / slope

is the excess in logits, a scale on which agents differ alike whatever their families' steps are worth. For an ordinary
agent it has a mean of 0 and a variance of v + tau². tau is not known, least of all among few agents, so the p-value is
averaged over its posterior, which comes from the other agents that are no outliers and a flat prior (Higgins,
Thompson and Spiegelhalter, 2009). The skewness of a sum of few, dear cases is taken out as Wilson and Hilferty (1931)
do.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, softmax

from auditloop.audits.gaming.methods.levels.censoring import hidden_variance
from auditloop.stats.random_effects import between_agent_variance, is_ordinary

N_TAUS = 96
MIN_INLIERS = 4
LEAST_SKEWNESS = 1e-4
BISECTIONS = 30


@dataclass(frozen=True)
class Shifts:
    """By agent."""

    value: np.ndarray
    variance: np.ndarray
    third_moment: np.ndarray
    overstated: np.ndarray  # at most, by suppressed counts
    understated: np.ndarray

    @property
    def least(self) -> np.ndarray:
        return self.value - self.overstated

    def take(self, agents: np.ndarray) -> "Shifts":
        return Shifts(*(by_agent[agents] for by_agent in vars(self).values()))


@dataclass(frozen=True)
class Funnel:
    """Of one peer group. Its methods take shifts of the agents that it was fitted on, in the same order."""

    tau2: np.ndarray  # a grid, for a new agent: with the error of the ordinary agents' mean
    posterior: np.ndarray  # by agent, from the others, so that an agent cannot hide behind the spread that it makes

    @classmethod
    def fit(cls, shifts: Shifts) -> "Funnel":
        variance = shifts.variance + hidden_variance(shifts.overstated + shifts.understated)
        robust_tau2 = between_agent_variance(shifts.value, variance)
        is_inlier = is_ordinary(shifts.value, variance, robust_tau2)
        if is_inlier.sum() < MIN_INLIERS:
            is_inlier[:] = True
        k = is_inlier.sum()
        # Evenly spaced near 0, and geometrically beyond, as far as a t-distribution's tail matters.
        scale = np.sqrt(robust_tau2 + np.median(variance))
        reach = 1 + 6 / np.sqrt(k) + 1000 / k**2
        position = np.linspace(0, np.arcsinh(10 * reach), N_TAUS)
        tau2 = (scale * np.sinh(position) / 10) ** 2
        w = 1 / (variance[:, None] + tau2)
        log_likelihood = is_inlier[:, None] * (np.log(w) - w * shifts.value[:, None] ** 2) / 2
        w *= is_inlier[:, None]
        of_others = log_likelihood.sum(axis=0) - log_likelihood
        restricted = of_others - np.log(w.sum(axis=0) - w) / 2
        posterior = softmax(restricted + np.log(np.cosh(position)), axis=1)
        return cls(tau2 * (1 + 1 / k), posterior)

    @property
    def typical_tau2(self) -> np.ndarray:
        """By agent, the posterior median."""
        median = (self.posterior.cumsum(axis=1) < 0.5).sum(axis=1)
        return self.tau2[median.clip(min=1)]

    def p_value(self, shifts: Shifts) -> np.ndarray:
        """Of the least shift that the suppressed counts allow."""
        sd = np.sqrt(shifts.variance[:, None] + self.tau2)
        t = shifts.least[:, None] / sd
        skewness = (shifts.third_moment[:, None] / sd**3).clip(LEAST_SKEWNESS, 4)
        z = 6 / skewness * (np.cbrt(1 + skewness * t / 2) - 1) + skewness / 6
        return (ndtr(-z) * self.posterior).sum(axis=1)

    def critical_shift(self, shifts: Shifts, alpha: np.ndarray | float) -> np.ndarray:
        """The least shift at which the p-value is `alpha`, by bisection of its logarithm."""
        low = np.sqrt(shifts.variance) / 10
        high = low * 1e6
        for _ in range(BISECTIONS):
            middle = np.sqrt(low * high)
            is_past = self.p_value(replace(shifts, value=middle + shifts.overstated)) <= alpha
            high = np.where(is_past, middle, high)
            low = np.where(is_past, low, middle)
        return high
