"""Each period ranked on its own, standardised to the whole run's population, and tested for a change."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import norm

from auditloop.audits.gaming.config import GamingConfig
from auditloop.audits.gaming.methods.common_population.median_test import excess_over_median
from auditloop.audits.gaming.methods.common_population.ranking import ranks, shrink
from auditloop.audits.gaming.methods.common_population.weights import WeightedCases
from auditloop.audits.gaming.methods.comparison import ScopeComparison
from auditloop.audits.gaming.methods.robustness.refit import refit_rates
from auditloop.core.progress import counted

MAX_PERIODS = 12  # the latest


@dataclass(frozen=True)
class PeriodRanking:
    """Arrays are by the agents that are ranked in it."""

    period: int
    agents: np.ndarray
    n: np.ndarray
    adjusted_rate: np.ndarray
    excess: np.ndarray  # over the period's median agent
    rank: np.ndarray
    p_value: np.ndarray  # of a z-test against the agent's excess in its period before; NaN in its first


def rank_by_period(weighted: WeightedCases, n_periods: int, config: GamingConfig) -> list[PeriodRanking]:
    if n_periods < 2:
        return []
    population = weighted.as_baseline()
    all_cases = weighted.cases
    last_excess = np.full(all_cases.n_agents, np.nan)
    last_variance = np.full(all_cases.n_agents, np.nan)
    rankings = []
    for period in counted(range(n_periods)[-MAX_PERIODS:], "periods"):
        cases = all_cases.where(all_cases.period == period)
        rates = refit_rates(cases, config, weighted.seed, population)
        if rates is None:
            continue
        agents = rates.agents
        adjusted = rates.adjusted.value
        excess, variance = excess_over_median(adjusted, rates.conservative_variance)
        change = excess - last_excess[agents]
        standard_error = np.sqrt(variance + last_variance[agents])
        z = np.abs(change) / standard_error
        last_excess[agents] = excess
        last_variance[agents] = variance
        ranking = PeriodRanking(
            period=period,
            agents=agents,
            n=cases.total()[agents],
            adjusted_rate=adjusted,
            excess=excess,
            rank=ranks(shrink(rates).mean),
            p_value=2 * norm.sf(z),
        )
        rankings.append(ranking)
    return rankings


def change_p_values(comparison: ScopeComparison, rankings: Sequence[PeriodRanking]) -> np.ndarray:
    """For each period's agents in turn: against the period before or, at an agent's change point, against all before.

    Bonferroni's correction allows for the two tests.
    """
    p_values = [np.zeros(0)]
    for ranking in rankings:
        if comparison.change_points:
            at_change_point = _p_value_at_change_point(comparison, ranking)
            p_values.append(2 * np.fmin(ranking.p_value, at_change_point))
        else:
            p_values.append(ranking.p_value)
    return np.concatenate(p_values)


def _p_value_at_change_point(comparison: ScopeComparison, ranking: PeriodRanking) -> np.ndarray:
    """NaN for an agent whose change point is in another period."""
    scope = comparison.scope
    (changes,) = comparison.change_points
    first_period = changes.step * scope.timeline.width
    is_now = first_period == ranking.period
    by_agent = np.full(scope.n_agents, np.nan)
    by_agent[changes.agents] = np.where(is_now, changes.p_value, np.nan)
    return by_agent[ranking.agents]
