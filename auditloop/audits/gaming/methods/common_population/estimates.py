"""All that the common population says of a scope's agents: adjusted rates, ranks, and the test against the median."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from auditloop.audits.gaming.inputs.scopes import Scope
from auditloop.audits.gaming.methods.common_population.aipw import StandardisedRates
from auditloop.audits.gaming.methods.common_population.median_test import MEDIAN_INEFFICIENCY, MedianTest, median_test
from auditloop.audits.gaming.methods.common_population.ranking import rank_agents, ranks
from auditloop.audits.gaming.methods.intervals import Z, max_rate
from auditloop.stats.estimate import Estimate

CODE_DRAWS = 200  # of each code's ranks


@dataclass(frozen=True)
class CommonPopulationEstimates:
    """Arrays are agents by outcomes, with NaN for an unranked agent. The lists are empty if none is ranked."""

    rates: Sequence[StandardisedRates]  # by outcome
    tests: Sequence[MedianTest]
    adjusted: Estimate
    expected: Estimate  # what the median agent would report on the agent's own cases
    shrunk_rate: np.ndarray
    rank: Estimate
    p_top: np.ndarray
    raw_rank: np.ndarray
    excess: np.ndarray  # over the median agent
    standard_error: np.ndarray
    p_value: np.ndarray  # NaN for codes, which are flagged on own cases alone

    @property
    def is_ranked(self) -> np.ndarray:
        """By agent."""
        return ~np.isnan(self.raw_rank[:, 0])

    def case_sd(self, outcome: int) -> float:
        """The standard deviation of one case, in the median agent."""
        variance = self.tests[outcome].standard_error ** 2
        of_one_case = variance * self.rates[outcome].effective_n
        return np.sqrt(np.median(of_one_case))


def common_population_estimates(
    scope: Scope,
    by_outcome: Sequence[StandardisedRates],
    observed: np.ndarray,
    seed: int,
) -> CommonPopulationEstimates:
    config = scope.config
    n_draws = CODE_DRAWS if config.codes else None
    tests = []
    adjusted = _unknown(scope)
    expected = _unknown(scope)
    rank = _unknown(scope)
    shrunk_rate = scope.full()
    p_top = scope.full()
    raw_rank = scope.full()
    excess = scope.full()
    standard_error = scope.full()
    p_value = scope.full()
    for outcome, rates in enumerate(by_outcome):
        cells = rates.agents, outcome
        test = median_test(rates.adjusted.value, rates.conservative_variance, rates.effective_n)
        tests.append(test)
        ranking = rank_agents(rates, config.top, seed, n_draws)
        _put(adjusted, cells, rates.adjusted)
        _put(expected, cells, _expected_interval(rates, test, scope.binary))
        _put(rank, cells, ranking.rank)
        shrunk_rate[cells] = ranking.shrunk_rate
        p_top[cells] = ranking.p_top
        raw_rank[cells] = ranks(observed[cells])
        excess[cells] = test.excess
        standard_error[cells] = test.standard_error
        if not config.codes:
            p_value[cells] = test.p_value
    return CommonPopulationEstimates(
        rates=by_outcome,
        tests=tests,
        adjusted=adjusted,
        expected=expected,
        shrunk_rate=shrunk_rate,
        rank=rank,
        p_top=p_top,
        raw_rank=raw_rank,
        excess=excess,
        standard_error=standard_error,
        p_value=p_value,
    )


def _unknown(scope: Scope) -> Estimate:
    return Estimate(scope.full(), scope.full(), scope.full())


def _put(whole: Estimate, cells: tuple, part: Estimate) -> None:
    for array, values in zip(whole, part, strict=True):
        array[cells] = values


def _expected_interval(rates: StandardisedRates, test: MedianTest, binary: bool) -> Estimate:
    """From the standard error of the median agent."""
    agent_variance = np.median(rates.conservative_variance) + test.tau**2
    variance = MEDIAN_INEFFICIENCY * agent_variance / len(rates.agents)
    margin = Z * np.sqrt(variance)
    low = rates.expected - margin
    high = rates.expected + margin
    return Estimate(
        value=rates.expected,
        low=low.clip(min=0),
        high=high.clip(max=max_rate(binary)),
    )
