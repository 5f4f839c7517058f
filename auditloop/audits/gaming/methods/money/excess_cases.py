"""Excess cases: an agent's observed total less its expected one, counted from its onset if it has one."""

from dataclasses import dataclass

import numpy as np

from auditloop.audits.gaming.inputs.scopes import Scope
from auditloop.audits.gaming.methods.comparison import ScopeComparison
from auditloop.audits.gaming.methods.intervals import Z
from auditloop.audits.gaming.methods.sufficient_statistics import PaymentSums
from auditloop.stats.estimate import Estimate


@dataclass(frozen=True)
class ScopeExcess:
    """What money is put on. Arrays are agents by outcomes."""

    comparison: ScopeComparison
    is_flagged: np.ndarray
    onset_step: np.ndarray
    cases: Estimate

    @property
    def scope(self) -> Scope:
        return self.comparison.scope

    @property
    def payments(self) -> PaymentSums:
        """With `gaming.paid` or `gaming.prices`."""
        payments = self.comparison.sums.payments
        assert payments
        return payments


def count_excess(comparison: ScopeComparison, is_flagged: np.ndarray, onset_step: np.ndarray) -> ScopeExcess:
    """The interval includes the variation between agents, since the agent's honest rate is not known."""
    weight = comparison.sums.reports.weight
    observed = weight * comparison.observed.rate.value
    expected = weight * comparison.expected.value
    test = comparison.own_test
    if test is None:
        standard_error = weight * comparison.common.standard_error
    else:
        between_cv2 = comparison.scope.expand(test.null.between_cv2, test.agents)
        sampling_error = weight * comparison.own.standard_error
        standard_error = np.hypot(sampling_error, expected * np.sqrt(between_cv2))
        is_dated = ~np.isnan(onset_step)
        for outcome in np.flatnonzero(is_dated.any(axis=0)).tolist():
            agents = np.flatnonzero(is_dated[:, outcome])
            cells = agents, outcome
            positions = test.position(agents)
            totals = comparison.step_totals(outcome)
            observed[cells], expected[cells] = totals.since(positions, onset_step[cells])
            null = test.null.at(positions, outcome)
            variance = null.dispersion * observed[cells]
            variance += null.cv2 * expected[cells] ** 2
            standard_error[cells] = np.sqrt(variance)
    excess = observed - expected
    margin = Z * standard_error
    cases = Estimate(
        value=excess,
        low=np.maximum(excess - margin, -expected),
        high=np.minimum(excess + margin, observed),
    )
    return ScopeExcess(comparison, is_flagged, onset_step, cases)
