"""The population stability index, with a correction for its small-sample bias and a confidence interval.

With p and q the shares of the current rows and of the baseline's in each of k bins,

    PSI = Σ (p - q) ln(p / q)

Two samples of one population, of n and m rows, give about (k - 1)(1 / n + 1 / m), and not 0. PSI / (1 / n + 1 / m) is
about noncentral chi-squared, whose distribution function is inverted for the interval. With weights or repeated people,
the bias and that scale come from the shares' cluster-robust covariance, as in Rao and Scott's corrections.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from auditloop.stats.estimate import ALPHA, Estimate
from auditloop.stats.sampling import Sampling

MAX_BINS = 10
PEOPLE_A_BIN = 20  # in the smaller sample
MIN_PEOPLE = 2 * PEOPLE_A_BIN
_NEARLY_NORMAL = 1e4  # a statistic past which the special functions are slow, and not needed


@dataclass(frozen=True)
class Stability:
    psi: float
    n_bins: int
    bias: float
    scale: float  # c, such that psi / c is noncentral chi-squared with bias / c degrees of freedom
    baseline_share: float  # of the sampling variance

    @property
    def unbiased(self) -> float:
        """It can be under 0."""
        return self.psi - self.bias

    def interval(self, alpha: float = ALPHA) -> Estimate:
        """A PSI under its bias is luck, so it gets the upper end of one that equals its bias."""
        value = max(self.unbiased, 0)
        dof = self.bias / self.scale
        statistic = self.psi / self.scale
        if statistic > _NEARLY_NORMAL:
            return Estimate.wald(value, self.standard_error(value), alpha)
        low = _noncentrality(statistic, dof, 1 - alpha / 2)
        high = _noncentrality(max(statistic, dof), dof, alpha / 2)
        return Estimate(value, min(low * self.scale, value), high * self.scale)

    def standard_error(self, true_psi: float) -> float:
        return float(np.sqrt(self.scale * (2 * self.bias + 4 * true_psi)))


def population_stability(
    scores: np.ndarray, sampling: Sampling, baseline: np.ndarray, baseline_sampling: Sampling
) -> Stability | None:
    """The bins are the baseline's deciles, or fewer in small samples. None with too few people in either."""
    fewest = min(sampling.n_people, baseline_sampling.n_people) + 1e-9
    if fewest < MIN_PEOPLE:
        return None
    edges = _edges(baseline, baseline_sampling.weight, min(MAX_BINS, int(fewest // PEOPLE_A_BIN)))
    bins = np.searchsorted(edges, np.concatenate([scores, baseline]))
    occupied, bins = np.unique(bins, return_inverse=True)
    n_bins = max(len(occupied), 2)
    p, of_current = _shares(bins[: len(scores)], n_bins, sampling)
    q, of_baseline = _shares(bins[len(scores) :], n_bins, baseline_sampling)
    if len(occupied) == 1:  # every row has the same score
        q = p
    log_ratio = np.log(p / q)
    psi = float((p - q) @ log_ratio)

    inverse_mean = 2 / (p + q)
    baseline_bias = inverse_mean @ np.diag(of_baseline)
    design = inverse_mean[:, None] * (of_current + of_baseline)
    bias = max(np.trace(design), 1 / len(scores) + 1 / len(baseline))
    scale = max(bias / (n_bins - 1), np.trace(design @ design) / bias)
    if psi > 0:
        # A shift may run along the direction in which a person's rows are most alike.
        by_p = log_ratio + 1 - q / p
        by_q = 1 - log_ratio - p / q
        delta_variance = by_p @ of_current @ by_p + by_q @ of_baseline @ by_q
        scale = max(scale, delta_variance / (4 * psi))
    return Stability(psi, len(occupied), float(bias), float(scale), float(baseline_bias / bias))


def _edges(baseline: np.ndarray, weight: np.ndarray, n_bins: int) -> np.ndarray:
    """Each bin holds its upper edge. Where a tie is at an end of the baseline, what lies beyond it has its own bin."""
    order = np.argsort(baseline)
    ordered = baseline[order]
    share_so_far = weight[order].cumsum() / weight.sum()
    levels = np.arange(1, n_bins) / n_bins
    edges = ordered[np.searchsorted(share_so_far, levels - 1e-12)]
    highest = ordered[-1]
    if edges[-1] == highest:
        edges = np.append(edges, np.nextafter(highest, -np.inf))
    lowest = ordered[0]
    if edges[0] == lowest:
        edges = np.append(edges, np.nextafter(lowest, -np.inf))
    return np.unique(edges)


def _shares(bins: np.ndarray, n_bins: int, sampling: Sampling) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's, and their cluster-robust covariance. An empty bin is given half a person."""
    weight = sampling.weight / sampling.weight.sum()
    shares = np.bincount(bins, weight, n_bins)
    if sampling.person is None:
        squares = np.bincount(bins, weight**2, n_bins)
        residuals = np.eye(n_bins) - shares
        covariance = residuals.T @ (squares[:, None] * residuals)
    else:
        people, person = np.unique(sampling.person, return_inverse=True)
        totals = np.bincount(person * n_bins + bins, weight, len(people) * n_bins).reshape(-1, n_bins)
        residuals = totals - totals.sum(axis=1, keepdims=True) * shares
        covariance = residuals.T @ residuals
    n_people = sampling.n_people
    half_a_person = np.where(shares > 0, 0, 0.5 / n_people)
    covariance += np.diag(half_a_person / n_people)
    return shares + half_a_person, covariance


def _noncentrality(statistic: float, dof: float, probability: float) -> float:
    """That at which a lower statistic has this probability; 0 if it is less probable even then."""
    if special.chdtr(dof, statistic) <= probability:
        return 0.0
    return float(special.chndtrinc(statistic, dof, probability))
