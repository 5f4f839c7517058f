"""The control limits of the funnel plot: the excess at which each agent would be flagged, on each test.

They invert the tests of `flags` at the level that the false discovery rate leaves, and are at least `min_excess`. Each
agent has its own, since its case mix and its dispersion count as well as its size.
"""

from dataclasses import dataclass

import numpy as np

from auditloop.audits.gaming.methods.comparison import ScopeComparison
from auditloop.audits.gaming.methods.flags import Flags, count_tests

MAX_CODES = 6  # of a peer group; the inversion is too slow for thousands


@dataclass(frozen=True)
class FlagLimits:
    """Agents by outcomes, with NaN where a test does not apply, and for a code that is not plotted."""

    on_common_population: np.ndarray
    on_own_cases: np.ndarray


def flag_limits(comparison: ScopeComparison, flags: Flags, is_cleared: np.ndarray) -> FlagLimits:
    scope = comparison.scope
    min_excess = scope.config.min_excess or 0.0
    n_tests = count_tests(comparison).clip(min=1)
    alpha = flags.alpha * n_tests.max(initial=1) / n_tests
    common = scope.full()
    own = scope.full()
    for outcome in _plotted_outcomes(comparison, flags.is_flagged, is_cleared):
        if comparison.has_ranking:
            cells = comparison.common.rates[outcome].agents, outcome
            common[cells] = comparison.common.tests[outcome].critical_excess(alpha[cells], min_excess)
        if comparison.own_test:
            agents = comparison.own_test.agents
            null = comparison.own_test.null.at(np.arange(len(agents)), outcome)
            critical_excess = null.critical_rate(alpha[agents, outcome]) - null.expected
            own[agents, outcome] = np.maximum(critical_excess, min_excess)
    common[np.isnan(comparison.common.p_value)] = np.nan
    return FlagLimits(common, own)


def _plotted_outcomes(comparison: ScopeComparison, is_flagged: np.ndarray, is_cleared: np.ndarray) -> list[int]:
    """Of codes, those on which most agents are past the limit; or else the one on which an agent comes closest."""
    if not comparison.scope.config.codes:
        return list(range(comparison.scope.n_outcomes))
    least_p = np.nan_to_num(comparison.own.p_value, nan=1).min(axis=0, initial=1)
    in_order = np.lexsort([least_p, -is_cleared.sum(axis=0), -is_flagged.sum(axis=0)])
    n_past = (is_flagged | is_cleared).any(axis=0).sum()
    return in_order[: np.clip(n_past, 1, MAX_CODES)].tolist()
