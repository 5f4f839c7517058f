"""The null distribution of an agent's total: a Poisson-lognormal.

    total / phi ~ Poisson(expected * weight / phi * F),   log F ~ Normal(-s² / 2, s²),   s² = log(1 + cv²)

phi is the dispersion. The factor F has the mean 1, and stands for the variation between agents and for the error of the
expected rate: cv² is the sum of the two.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammainc, ndtri, stdtr, wrightomega

MAX_LOG_RATIO = 25  # of a critical rate to the expected one
BISECTIONS = 30


@dataclass(frozen=True)
class PoissonLognormal:
    """The arrays broadcast together."""

    weight: np.ndarray  # of the agent's cases
    expected: np.ndarray  # rate
    dispersion: np.ndarray  # the total's sampling variance, over its mean
    model_cv2: np.ndarray  # the expected rate's variance, over its square
    between_cv2: np.ndarray  # the same, between agents
    dof: np.ndarray  # of `between_cv2`
    max_rate: np.ndarray  # 1 for a yes or no, else infinite

    def at(self, agent: np.ndarray, outcome: np.ndarray | int) -> "PoissonLognormal":
        """Some elements of one that is tested agents by outcomes."""
        shape = self.expected.shape
        picked = {}
        for name, array in vars(self).items():
            whole = np.broadcast_to(array, shape)
            picked[name] = whole[agent, outcome]
        return PoissonLognormal(**picked)

    @property
    def cv2(self) -> np.ndarray:
        return self.model_cv2 + self.between_cv2

    def p_value(self, rate: np.ndarray) -> np.ndarray:
        """The probability of at least this rate.

        At the posterior mode of log F, the count's exact Poisson tail gives one z-score, and log F another. They are
        added in quadrature, and referred to Student's t since the variance between agents is estimated.
        """
        s2 = self._log_variance(rate)
        count = self._effective_count(rate)
        mean_count = self._effective_count(self.expected)
        median_factor = np.exp(-s2 / 2)
        median_count = mean_count * median_factor
        u = _posterior_mode(count, median_count, s2)
        poisson_mean = median_count * np.exp(u)
        z_poisson = _poisson_z(count, poisson_mean)
        z_factor = u / np.sqrt(s2)
        z_positive = z_poisson.clip(min=0)
        z_above = np.hypot(z_positive, z_factor)
        z_below = np.minimum(z_poisson, 0)
        is_above = count > median_count
        z = np.where(is_above, z_above, z_below)
        return stdtr(self.dof, -z)

    def critical_rate(self, alpha: float | np.ndarray) -> np.ndarray:
        """The least rate whose p-value is at most `alpha`, by bisection on its logarithm."""
        low = np.log(self.expected)
        high = low + MAX_LOG_RATIO
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            rate = np.exp(middle)
            is_significant = self.p_value(rate) <= alpha
            low = np.where(is_significant, low, middle)
            high = np.where(is_significant, middle, high)
        return np.exp(high)

    def standard_error(self, rate: np.ndarray) -> np.ndarray:
        """Of the observed less the expected rate, without the variation between agents."""
        larger_rate = np.maximum(rate, self.expected)
        sampling_variance = self.dispersion * larger_rate / self.weight
        model_variance = self.model_cv2 * self.expected**2
        variance = sampling_variance + model_variance
        return np.sqrt(variance)

    def _effective_count(self, rate: np.ndarray) -> np.ndarray:
        total = rate * self.weight
        return total / self.dispersion

    def _log_variance(self, rate: np.ndarray) -> np.ndarray:
        """s². Agents differ in their odds, so near the highest rate the same variation moves a rate less."""
        half_a_case = 0.5 / self.weight
        highest_start = self.max_rate - 2 * half_a_case
        start = np.minimum(self.expected, highest_start)
        start = start.clip(min=1e-12)
        highest_end = self.max_rate - half_a_case
        lowest_end = start * (1 + 1e-6)
        end = self._shrunk(rate, start)
        end = np.minimum(end, highest_end)
        end = np.maximum(end, lowest_end)
        factor = _ceiling_factor(start, end, self.max_rate)
        between_cv2 = self.between_cv2 * factor**2
        cv2 = self.model_cv2 + between_cv2
        s2 = np.log1p(cv2)
        return s2.clip(min=1e-12)

    def _shrunk(self, rate: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """The rate without the part of its excess that is likely to be sampling error."""
        expected_total = self.weight * expected
        sampling_cv2 = self.dispersion / expected_total
        total_cv2 = self.between_cv2 + sampling_cv2
        excess = rate - expected
        reliability = self.between_cv2 / total_cv2
        return expected + reliability * excess


def _ceiling_factor(start: np.ndarray, end: np.ndarray, max_rate: np.ndarray) -> np.ndarray:
    """The slope of the log rate on the log odds from `start` to `end`, over that slope at `start`."""
    complement_start = 1 - start / max_rate
    complement_end = 1 - end / max_rate
    complement_end = complement_end.clip(min=1e-12)
    log_rate_ratio = np.log(end / start)
    log_complement_ratio = np.log(complement_start / complement_end)
    log_odds_ratio = log_rate_ratio + log_complement_ratio
    slope = log_rate_ratio / log_odds_ratio
    return slope / complement_start


def _posterior_mode(count: np.ndarray, median_count: np.ndarray, s2: np.ndarray) -> np.ndarray:
    """The u that solves count - median_count * exp(u) = u / s², by Wright's omega function."""
    scaled_count = s2 * count
    log_scaled_median = np.log(s2 * median_count)
    omega = wrightomega(log_scaled_median + scaled_count)
    return scaled_count - omega


def _poisson_z(count: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """The normal score of the probability of at least this count, which need not be whole."""
    count = count.clip(min=1e-9)
    tail = gammainc(count, mean)
    tail = tail.clip(1e-300, 1 - 1e-16)
    return -ndtri(tail)
