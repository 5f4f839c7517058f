"""Which agents stand out, and since when, with the false discovery rate controlled over everything that was tested.

An agent on one outcome is one hypothesis. Its p-value is the smaller of the two tests', with Bonferroni's correction.
Benjamini and Hochberg (1995) then run over all agents, outcomes and peer groups together.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from auditloop.audits.gaming.methods.comparison import ScopeComparison
from auditloop.stats.estimate import ALPHA
from auditloop.stats.multiplicity import q_values

ONSET_P = 0.01  # the scan's p-value at which an agent that is flagged anyway gets an onset
ROUNDING = 1 + 1e-9


class AgentOutcome(NamedTuple):
    """An index into a scope's arrays of agents by outcomes."""

    agent: int
    outcome: int


def cells_where(is_wanted: np.ndarray) -> list[AgentOutcome]:
    """By outcome, and in that by agent."""
    cells = []
    for outcome, agent in np.argwhere(is_wanted.T).tolist():
        cells.append(AgentOutcome(agent, outcome))
    return cells


@dataclass(frozen=True)
class Flags:
    """Agents by outcomes."""

    q_value: np.ndarray
    on_common_population: np.ndarray
    on_own_cases: np.ndarray
    alpha: float  # the p-value that a flag takes on one test

    @property
    def is_flagged(self) -> np.ndarray:
        return self.on_common_population | self.on_own_cases

    def without(self, is_cleared: np.ndarray) -> "Flags":
        return replace(
            self,
            on_common_population=self.on_common_population & ~is_cleared,
            on_own_cases=self.on_own_cases & ~is_cleared,
        )


def pooled_q_values(p_values: Sequence[np.ndarray]) -> list[np.ndarray]:
    """One correction over all the arrays. Each gets its q-values in its own shape."""
    if not p_values:
        return []
    flat = np.concatenate([p.ravel() for p in p_values])
    pooled = q_values(flat)
    parts = []
    start = 0
    for p in p_values:
        stop = start + p.size
        parts.append(pooled[start:stop].reshape(p.shape))
        start = stop
    return parts


def raise_flags(comparisons: Sequence[ScopeComparison], false_discovery_rate: float) -> list[Flags]:
    p_values = []
    for comparison in comparisons:
        smaller = np.fmin(comparison.common.p_value, comparison.own.p_value)
        p_values.append(smaller * count_tests(comparison))
    by_scope = pooled_q_values(p_values)
    n_discoveries = 0
    n_hypotheses = 0
    for q in by_scope:
        n_discoveries += int(np.sum(q <= false_discovery_rate))
        n_hypotheses += np.sum(~np.isnan(q))
    threshold = false_discovery_rate * max(1, n_discoveries) / max(1, n_hypotheses)
    flags = []
    for comparison, q in zip(comparisons, by_scope, strict=True):
        flags.append(_flags(comparison, q, threshold))
    return flags


def count_tests(comparison: ScopeComparison) -> np.ndarray:
    on_common = ~np.isnan(comparison.common.p_value)
    on_own = ~np.isnan(comparison.own.p_value)
    return on_common.astype(int) + on_own


def _flags(comparison: ScopeComparison, q_value: np.ndarray, threshold: float) -> Flags:
    n_tests = count_tests(comparison)
    min_excess = comparison.scope.config.min_excess or 0.0

    def stands_out(p_value: np.ndarray, excess: np.ndarray) -> np.ndarray:
        is_significant = p_value * n_tests <= threshold * ROUNDING
        is_large = (excess > 0) & (excess >= min_excess)
        return is_significant & is_large

    common = comparison.common
    own = comparison.own
    return Flags(
        q_value=q_value,
        on_common_population=stands_out(common.p_value, common.excess),
        on_own_cases=stands_out(own.p_value, own.excess),
        alpha=threshold / n_tests.max(initial=1),
    )


def date_onsets(comparisons: Sequence[ScopeComparison], flags: Sequence[Flags]) -> list[np.ndarray]:
    """For each scope, agents by outcomes: the step in which the agent rose from a normal rate, or NaN."""
    p_values = [_scan_p_values(comparison) for comparison in comparisons]
    by_scope = pooled_q_values(p_values)
    onsets = []
    for comparison, flags_of_scope, p, q in zip(comparisons, flags, p_values, by_scope, strict=True):
        is_significant = q <= ALPHA
        is_significant |= flags_of_scope.is_flagged & (p <= ONSET_P)
        is_above_peers = comparison.own.excess > 0
        is_dated = is_significant & is_above_peers
        onsets.append(np.where(is_dated, _rise_steps(comparison), np.nan))
    return onsets


def _scan_p_values(comparison: ScopeComparison) -> np.ndarray:
    p_values = comparison.scope.full()
    for outcome, changes in enumerate(comparison.change_points):
        p_values[changes.agents, outcome] = changes.scan_p_value
    return p_values


def _rise_steps(comparison: ScopeComparison) -> np.ndarray:
    steps = comparison.scope.full()
    for outcome, changes in enumerate(comparison.change_points):
        rises = np.where(changes.is_rise_from_normal, changes.step, np.nan)
        steps[changes.agents, outcome] = rises
    return steps
