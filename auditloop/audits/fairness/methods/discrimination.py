"""A score's discriminatory power: how well it tells the favourable label from the other, by AUC and KS."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from auditloop.stats.auc import auc, ks_statistic, placement_residuals, placements
from auditloop.stats.estimate import ALPHA, Estimate, Z
from auditloop.stats.sampling import Sampling

MIN_OF_EACH_LABEL = 10  # people, at their effective number
_KOLMOGOROV = np.sqrt(-np.log(ALPHA / 2) / 2)  # the critical value of a one-sided KS test at ALPHA / 2
_N_BANDS = 50
_ROWS_A_BAND = 40


@dataclass(frozen=True)
class Discrimination:
    auc: float
    standard_error: float
    dof: float
    ks: Estimate

    def auc_interval(self, alpha: float = ALPHA) -> Estimate:
        """Wald's on the logit scale, so that it stays within 0 and 1 and is longer towards 0.5."""
        least = self.standard_error / 2
        centre = np.clip(self.auc, least, 1 - least)
        slope = 1 / (centre * (1 - centre))
        ends = Estimate.wald(logit(centre), self.standard_error * slope, alpha, self.dof)
        return Estimate(self.auc, min(self.auc, expit(ends.low)), max(self.auc, expit(ends.high)))


def discrimination(goodness: np.ndarray, is_good: np.ndarray, sampling: Sampling) -> Discrimination | None:
    """None with too few of either label. A high `goodness` is the favourable end of the score."""
    m = sampling.take(is_good).n_people
    n = sampling.take(~is_good).n_people
    fewest = min(m, n)
    if fewest < MIN_OF_EACH_LABEL - 1e-9:
        return None
    weight = sampling.weight
    by_person = sampling.totals(placement_residuals(goodness, is_good, weight))
    variance = np.sum(by_person**2) * fewest / (fewest - 1)
    variance += 0.25 / fewest**2  # as in `delong_auc`
    return Discrimination(
        auc=auc(goodness, is_good, weight),
        standard_error=float(np.sqrt(variance)),
        dof=fewest - 1,
        ks=_ks_interval(ks_statistic(goodness, is_good, weight), m, n),
    )


def _ks_interval(ks: float, m: float, n: float) -> Estimate:
    """A maximum is biased upward, so the lower end allows for every cutoff (Smirnov), and the upper for one."""
    scale = np.sqrt(1 / m + 1 / n)
    low = ks - _KOLMOGOROV * scale
    high = ks + Z * scale / 2
    return Estimate(ks, max(low, 0), min(high, 1))


def auc_difference(first: Discrimination, second: Discrimination, alpha: float) -> Estimate:
    """The first AUC less the second, by the method of variance estimates recovery (Zou and Donner, 2008)."""
    a = first.auc_interval(alpha)
    b = second.auc_interval(alpha)
    difference = a.value - b.value
    below = np.hypot(a.value - a.low, b.high - b.value)
    above = np.hypot(a.high - a.value, b.value - b.low)
    return Estimate(difference, difference - below, difference + above)


def common_rates(goodness: np.ndarray, is_good: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """For each row, the rate of the favourable label among all rows in its narrow band of the score."""
    n_bands = np.clip(len(goodness) // _ROWS_A_BAND, 5, _N_BANDS)
    rank = placements(goodness, np.ones(len(goodness)), weight)
    _, band = np.unique(np.floor(rank * n_bands), return_inverse=True)
    rates = np.bincount(band, weight * is_good) / np.bincount(band, weight)
    return rates[band]


def case_mix_auc(goodness: np.ndarray, rate: np.ndarray, weight: np.ndarray) -> float:
    """The AUC that these rows would have if each had the favourable label at its `rate`.

    It differs between groups by the spread of their scores alone. Van Klaveren et al. (2016) call it the model-based
    concordance.
    """
    placement = placements(goodness, 1 - rate, weight)
    return float(np.average(placement, weights=weight * rate))
