"""E-values (VanderWeele and Ding, 2017): how strong an unmeasured confounder would have to be to explain a flag.

For a risk ratio RR, the E-value is RR + sqrt(RR (RR - 1)). It is the least risk ratio that the confounder must have
with both the agent and the outcome.
"""

from dataclasses import dataclass

import numpy as np

from auditloop.audits.gaming.methods.comparison import ScopeComparison
from auditloop.audits.gaming.methods.flags import Flags
from auditloop.stats.proportions import share


@dataclass(frozen=True)
class EValues:
    """Agents by outcomes; NaN where there is no flag."""

    of_excess: np.ndarray  # to explain all of it
    of_flag: np.ndarray  # to clear the flag


def e_value(risk_ratio: np.ndarray) -> np.ndarray:
    rr = risk_ratio.clip(min=1)
    return rr + np.sqrt(rr * (rr - 1))


def e_values(comparison: ScopeComparison, flags: Flags) -> EValues:
    """An agent that is flagged on both tests gets those of the common population."""
    scope = comparison.scope
    to_peers = scope.full()
    to_critical = scope.full()
    own_test = comparison.own_test
    if own_test and flags.on_own_cases.any():
        cells = np.nonzero(flags.on_own_cases)
        agent, outcome = cells
        null = own_test.null.at(own_test.position(agent), outcome)
        rate = comparison.observed.rate.value[cells]
        to_peers[cells] = rate / null.expected
        to_critical[cells] = rate / null.critical_rate(flags.alpha[outcome])
    if flags.on_common_population.any():
        common = comparison.common
        (test,) = common.tests  # codes are not flagged on it
        critical_excess = test.critical_excess(flags.alpha[0], scope.config.min_excess or 0.0)
        critical_rate = scope.full()
        critical_rate[common.is_ranked, 0] = test.median + critical_excess
        cells = np.nonzero(flags.on_common_population)
        rate = common.adjusted.value[cells]
        to_peers[cells] = share(rate, test.median)
        to_critical[cells] = share(rate, critical_rate[cells])
    return EValues(
        of_excess=e_value(to_peers),
        of_flag=e_value(to_critical),
    )
