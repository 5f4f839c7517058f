"""Cross-fitted AIPW: each agent's rate on the common population, with its variance."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import t as student

from auditloop.audits.gaming.risk import cross_fitted_risk
from auditloop.audits.gaming.study import Study
from auditloop.core.stats import ALPHA, share, wilson

PRIOR_CASES = 10  # an agent's own variance is blended with this many cases of everyone's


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


def estimate_rates(study: Study) -> Rates:
    """The outcome model is a line in the shared risk for each agent, so its average needs no rows-by-agents matrix."""
    cases, weights, agent = study.cases, study.weights, study.cases.agent
    risk = cross_fitted_risk(cases, study.fold, study.seed)
    slope, slope_variance = _slopes(study, risk)
    own_risk, own_rate = cases.mean(risk, weights), cases.mean(cases.outcome, weights)
    common_risk = np.average(risk, weights=study.target)
    top = 1 if cases.binary else np.inf
    adjusted = (own_rate + slope * (common_risk - own_risk)).clip(0, top)

    residual = cases.outcome - own_rate[agent] - slope[agent] * (risk - own_risk[agent])
    cluster, owner = cases.clusters()
    influence = np.bincount(cluster, weights * residual / cases.total(weights)[agent])
    ranked = np.flatnonzero(study.ranked)
    size = study.effective_n[ranked]
    own = np.bincount(owner, influence**2, minlength=cases.n_agents)[ranked] * size / (size - 1)
    ordinary = max(np.average(own * size, weights=size), 1e-12) / size
    extrapolation = ((common_risk - own_risk) ** 2 * slope_variance)[ranked]
    variance = (size * own + PRIOR_CASES * ordinary) / (size + PRIOR_CASES) + extrapolation

    adjusted = adjusted[ranked]
    if cases.binary:
        rate = (adjusted * size + 1) / (size + 2)
        n = np.where((adjusted > 0) & (adjusted < 1), rate * (1 - rate) / variance, size)
        low, high = wilson(adjusted * n, n)
    else:
        reach = student.isf(ALPHA / 2, size - 1) * np.sqrt(variance)
        low, high = (adjusted - reach).clip(min=0), adjusted + reach
    expected = np.median(adjusted) + np.median(slope[ranked]) * (cases.mean(risk)[ranked] - common_risk)
    cautious = np.maximum(own, ordinary) + extrapolation
    return Rates(ranked, adjusted, variance, cautious, low, high, expected.clip(0, top), size)


def _slopes(study: Study, risk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each agent's slope on the risk, shrunk towards everyone's, and its variance."""
    cases = study.cases
    x, y = (each - cases.mean(each)[cases.agent] for each in (risk, cases.outcome))
    xx, xy = cases.total(x * x), cases.total(x * y)
    if xx.sum() <= 1e-9 * max(y @ y, 1e-9):
        return np.zeros(cases.n_agents), np.zeros(cases.n_agents)
    pooled = float(np.clip(xy.sum() / xx.sum(), 0, 2))
    noise = max(np.mean((y - pooled * x) ** 2), 1e-12)
    scatter = np.nansum(share((xy - pooled * xx) ** 2, xx))
    spread = max((scatter - np.count_nonzero(xx) * noise) / xx.sum(), 0.01)
    precision = xx / noise + 1 / spread
    return (xy / noise + pooled / spread) / precision, 1 / precision
