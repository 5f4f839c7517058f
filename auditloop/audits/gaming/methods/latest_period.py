"""Each agent's cases in the last period of the audited rows.

With `data.lookback`, runs share their earlier periods. These are the figures that add up over runs.
"""

from dataclasses import dataclass

import numpy as np

from auditloop.audits.gaming.methods.comparison import ScopeComparison
from auditloop.stats.proportions import share

_LAST = -2  # among the steps, which end with the rows that have no time


@dataclass(frozen=True)
class LatestPeriod:
    """Agents by outcomes. With one period or none, it is all the rows."""

    weight: np.ndarray
    observed_rate: np.ndarray
    expected_rate: np.ndarray


def latest_period(comparison: ScopeComparison) -> LatestPeriod:
    """An agent that was not tested on its own cases is taken to have the same rates in every period."""
    scope = comparison.scope
    timeline = scope.timeline
    weight = scope.full(0.0) + comparison.sums.reports.weight
    observed_rate = comparison.observed.rate.value.copy()
    expected_rate = comparison.expected.value.copy()
    if len(timeline.steps) < 2:
        return LatestPeriod(weight, observed_rate, expected_rate)

    n_by_step = comparison.sums.n_by_step
    share_of_rows = share(n_by_step[:, _LAST], n_by_step.sum(axis=1))
    weight *= share_of_rows[:, None]
    test = comparison.own_test
    if test:
        for outcome in range(scope.n_outcomes):
            totals = comparison.step_totals(outcome)
            cells = test.agents, outcome
            weight[cells] = totals.weight[:, _LAST]
            observed_rate[cells] = share(totals.observed[:, _LAST], weight[cells])
            expected_rate[cells] = share(totals.expected[:, _LAST], weight[cells])
    n_periods = len(timeline.periods) - timeline.periods.index(timeline.steps[-1])
    return LatestPeriod(weight / n_periods, observed_rate, expected_rate)
