"""Cross-fitted AIPW: each agent's rate on the common population, with its variance."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import t as student

from auditloop.audits.gaming.risk import cross_fitted_risk, smooth_risk
from auditloop.audits.gaming.study import Study
from auditloop.core.stats import ALPHA, share, wilson

PRIOR_CASES = 10  # an agent's own variance is blended with this many cases of everyone's
CLEARLY = 2.5  # standard errors; more than usual, since each agent is one of many


@dataclass(frozen=True)
class Rates:
    """Every array is by ranked agent."""

    agents: np.ndarray
    adjusted: np.ndarray
    variance: np.ndarray
    # Never less than an ordinary agent of that size would have, so that a lucky streak does not pass for precision.
    cautious_variance: np.ndarray
    low: np.ndarray
    high: np.ndarray
    expected: np.ndarray  # what the median agent would report on this agent's own cases
    effective_n: np.ndarray
    patients: np.ndarray
    steady: np.ndarray  # the same rate with less noise, for ranking
    steady_variance: np.ndarray


@dataclass(frozen=True)
class _Outcomes:
    """The outcome model: a line in the shared risk for each agent, so its average needs no rows-by-agents matrix."""

    study: Study
    risk: np.ndarray
    slope: np.ndarray
    slope_variance: np.ndarray

    @property
    def common_risk(self) -> float:
        return float(np.average(self.risk, weights=self.study.target))

    def standardise(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By ranked agent: the model's rate plus its weighted residuals, the variance, and the cautious variance."""
        cases, agent, ranked = self.study.cases, self.study.cases.agent, self.study.ranked
        own_risk, own_rate = cases.mean(self.risk, weights), cases.mean(cases.outcome, weights)
        rate = (own_rate + self.slope * (self.common_risk - own_risk)).clip(0, 1 if cases.binary else None)

        residual = cases.outcome - own_rate[agent] - self.slope[agent] * (self.risk - own_risk[agent])
        shares = weights / cases.total(weights)[agent]
        size = 1 / cases.cluster_squares(shares)[ranked]
        own = cases.cluster_squares(shares * residual)[ranked] * size / (size - 1)
        ordinary = max(np.average(own * size, weights=size), 1e-12) / size
        extrapolation = ((self.common_risk - own_risk) ** 2 * self.slope_variance)[ranked]
        variance = (size * own + PRIOR_CASES * ordinary) / (size + PRIOR_CASES)
        if not cases.binary:
            variance = at_least_typical(variance, own_rate[ranked], size)
        return rate[ranked], variance + extrapolation, np.maximum(own, ordinary) + extrapolation


def estimate_rates(study: Study) -> Rates:
    cases, ranked = study.cases, np.flatnonzero(study.ranked)
    risk = cross_fitted_risk(cases, study.fold, study.seed)
    model = _Outcomes(study, risk, *_slopes(study, risk))
    adjusted, variance, cautious = model.standardise(study.weights)

    size = study.effective_n[ranked]
    if cases.binary:
        rate = (adjusted * size + 1) / (size + 2)
        n = np.where((adjusted > 0) & (adjusted < 1), rate * (1 - rate) / variance, size)
        low, high = wilson(adjusted * n, n)
    else:
        low, high = amount_interval(adjusted, variance, size)

    expected = np.median(adjusted) + np.median(model.slope[ranked]) * (
        cases.mean(risk, cases.weight)[ranked] - model.common_risk
    )
    expected = expected.clip(0, 1 if cases.binary else None)
    steady = _steady(study, adjusted, cautious)
    return Rates(ranked, adjusted, variance, cautious, low, high, expected, size, cases.patients[ranked], *steady)


def at_least_typical(variance: np.ndarray, mean: np.ndarray, size: np.ndarray) -> np.ndarray:
    """An agent that happens to lack the rare large amounts shows a low mean and a small variance at once.

    So none is given less than its mean would have if its amounts were as skewed as everyone's.
    """
    known = (mean > 0) & (variance > 0)
    if not known.any():
        return variance
    relative = (variance * size**2)[known].sum() / (mean**2 * size)[known].sum()
    return np.maximum(variance, relative * share(mean**2, size))


def amount_interval(mean: np.ndarray, variance: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Student's on the logarithm, since a mean of amounts errs further up than down."""
    reach = student.isf(ALPHA / 2, size - 1) * np.sqrt(variance)
    factor = np.exp(np.minimum(share(reach, mean), np.log(4)))
    return np.where(reach < mean * np.log(4), mean / factor, 0), np.fmax(mean * factor, mean + reach)


def _steady(study: Study, adjusted: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A smooth outcome model's own rate, plus as much of AIPW's correction as is not noise.

    The correction is what makes AIPW doubly robust, and also most of its variance. Its noise is the difference of
    the two variances (Hausman), so what the corrections scatter beyond that is the model's real error.
    """
    cases = study.cases
    risk = smooth_risk(cases, study.seed)
    model = _Outcomes(study, risk, *_slopes(study, risk))
    chance = (cases.outcome.mean() + risk).clip(0.05, 0.95)
    precision = 1 / (chance * (1 - chance)) if cases.binary else 1
    plain, _, plain_variance = model.standardise(cases.weight * precision)
    correction, noise = adjusted - plain, np.maximum(variance - plain_variance, 0.1 * variance)
    error = max((np.sum(correction**2 / noise) - len(noise)) / np.sum(1 / noise), 0)
    # An agent that the model alone gets wrong must not be hidden among many that it gets right.
    error = np.maximum(error, correction**2 - CLEARLY**2 * noise)
    trust = error / (error + noise)
    return plain + trust * correction, plain_variance + trust * noise


def _slopes(study: Study, risk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each agent's slope on the risk, shrunk towards everyone's, and its variance."""
    cases = study.cases
    scale = np.sqrt(cases.weight / cases.weight.mean())
    x, y = (scale * (each - cases.mean(each, cases.weight)[cases.agent]) for each in (risk, cases.outcome))
    xx, xy = cases.total(x * x), cases.total(x * y)
    if xx.sum() <= 1e-9 * max(y @ y, 1e-9):
        return np.zeros(cases.n_agents), np.zeros(cases.n_agents)
    pooled = float(np.clip(xy.sum() / xx.sum(), 0, 2))
    noise = max(np.mean((y - pooled * x) ** 2), 1e-12)
    scatter = np.nansum(share((xy - pooled * xx) ** 2, xx))
    spread = max((scatter - np.count_nonzero(xx) * noise) / xx.sum(), 0.01)
    precision = xx / noise + 1 / spread
    return (xy / noise + pooled / spread) / precision, 1 / precision
