"""The test on the common population: each agent against the median agent, allowing for overdispersion.

    t = (rate - median) / sqrt(sampling variance + tau²)

where tau² is a robust estimate of the variance between agents, as in Spiegelhalter's (2005) funnel plots. The median
of k agents has pi / 2 times the variance of their mean, and that is added to both parts.
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import t as student

from auditloop.stats.random_effects import MAD_EFFICIENCY, between_agent_variance

MEDIAN_INEFFICIENCY = np.pi / 2


@dataclass(frozen=True)
class MedianTest:
    """Arrays are by ranked agent."""

    median: float
    tau: float  # the standard deviation between agents, beyond sampling error
    excess: np.ndarray
    standard_error: np.ndarray  # of the excess, from sampling alone
    null_sd: np.ndarray  # the same with tau
    dof: np.ndarray

    @property
    def p_value(self) -> np.ndarray:
        t = self.excess / self.null_sd
        return student.sf(t, self.dof)

    def critical_excess(self, alpha: float | np.ndarray, min_excess: float) -> np.ndarray:
        """The excess that each agent would need for a flag."""
        significant = student.isf(alpha, self.dof) * self.null_sd
        return np.maximum(significant, min_excess)


def excess_over_median(rate: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The excess and its sampling variance, which includes the median's own."""
    excess = rate - np.median(rate)
    of_median = MEDIAN_INEFFICIENCY * np.median(variance) / len(variance)
    return excess, variance + of_median


def median_test(rate: np.ndarray, variance: np.ndarray, effective_n: np.ndarray) -> MedianTest:
    k = len(rate)
    excess, sampling_variance = excess_over_median(rate, variance)
    tau2 = between_agent_variance(excess, variance)
    between_variance = tau2 * (1 + MEDIAN_INEFFICIENCY / k)
    total_variance = sampling_variance + between_variance
    # Satterthwaite (1946): tau² is estimated from few agents, and the sampling variance from an agent's cases.
    between_dof = MAD_EFFICIENCY * (k - 1)
    sampling_dof = effective_n - 1
    denominator = between_variance**2 / between_dof
    denominator += sampling_variance**2 / sampling_dof
    return MedianTest(
        median=float(np.median(rate)),
        tau=float(np.sqrt(tau2)),
        excess=excess,
        standard_error=np.sqrt(sampling_variance),
        null_sd=np.sqrt(total_variance),
        dof=total_variance**2 / denominator,
    )
