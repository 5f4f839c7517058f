"""All that can be estimated of one scope alone. Flags wait for the others, since false discoveries are pooled."""

from dataclasses import dataclass

import numpy as np

from auditloop.audits.gaming.inputs.scopes import Scope
from auditloop.audits.gaming.methods.common_population.aipw import StandardisedRates, aipw_rates
from auditloop.audits.gaming.methods.common_population.aipw_codes import CodeSums, aipw_rates_by_code
from auditloop.audits.gaming.methods.common_population.estimates import (
    CommonPopulationEstimates,
    common_population_estimates,
)
from auditloop.audits.gaming.methods.common_population.overlap import OverlapDiagnostics, Unranked, diagnose_overlap
from auditloop.audits.gaming.methods.observed_rates import ObservedRates, observed_rates
from auditloop.audits.gaming.methods.own_cases.case_mix import CaseMixModel
from auditloop.audits.gaming.methods.own_cases.coding_depth import CodingDepth, allow_for_depth
from auditloop.audits.gaming.methods.own_cases.observed_expected import (
    MIN_AGENTS,
    ObservedExpected,
    OwnCaseEstimates,
    fit_observed_expected,
)
from auditloop.audits.gaming.methods.own_cases.onset import ChangePoints, StepTotals, scan_for_change
from auditloop.audits.gaming.methods.sufficient_statistics import FittedScope, ModelSums, ScopeSums
from auditloop.stats.estimate import Estimate
from auditloop.stats.random_effects import MAD_EFFICIENCY


@dataclass(frozen=True)
class ScopeComparison:
    scope: Scope
    sums: ScopeSums
    observed: ObservedRates
    diagnostics: OverlapDiagnostics | None  # None where fewer than two agents have enough rows
    common: CommonPopulationEstimates
    own_test: ObservedExpected | None  # None where too few agents have
    own: OwnCaseEstimates
    coding_depth: CodingDepth | None
    change_points: list[ChangePoints]  # by outcome, if there are periods to scan

    @property
    def has_ranking(self) -> bool:
        return bool(self.common.rates)

    @property
    def has_expected(self) -> bool:
        return self.has_ranking or self.own_test is not None

    @property
    def expected(self) -> Estimate:
        """What each agent's peers would report for its own cases."""
        if self.own_test:
            return self.own.expected
        return self.common.expected

    @property
    def unranked(self) -> list[Unranked | None]:
        """By agent, why it has no rank."""
        scope = self.scope
        if self.diagnostics:
            return self.diagnostics.unranked
        reasons: list[Unranked | None] = []
        for n_patients in scope.patients:
            if not scope.has_peers:
                reasons.append(Unranked.NO_PEER_GROUP)
            elif n_patients < scope.config.min_rows:
                reasons.append(Unranked.TOO_FEW_CASES)
            else:
                reasons.append(Unranked.NO_OTHER_AGENT)
        return reasons

    def step_totals(self, outcome: int) -> StepTotals:
        assert self.own_test
        return StepTotals.of(self.sums.reports_by_step, self.own_test, outcome)


def compare(fitted: FittedScope, sums: ScopeSums, seed: int) -> ScopeComparison:
    scope = fitted.scope
    raw_rate = sums.reports.mean
    diagnostics = None
    rates: list[StandardisedRates] = []
    own_test = None
    if fitted.models and sums.modelled:
        diagnostics = diagnose_overlap(fitted.models.weights, sums.modelled.balance)
        case_mix = CaseMixModel.solve(
            features=fitted.models.case_mix,
            sums=sums.modelled.case_mix,
            rates=raw_rate,
            n_rows=scope.n.sum(),
        )
        rates = _standardised_rates(sums.modelled, diagnostics, case_mix, scope.binary)
        own_test = _test_own_cases(scope, sums, case_mix)
    coding_depth = None
    if own_test and scope.config.has_several_code_columns:
        own_test, coding_depth = allow_for_depth(own_test)
    return ScopeComparison(
        scope=scope,
        sums=sums,
        observed=observed_rates(sums, scope.config),
        diagnostics=diagnostics,
        common=common_population_estimates(scope, rates, raw_rate, seed),
        own_test=own_test,
        own=OwnCaseEstimates.of(scope, own_test),
        coding_depth=coding_depth,
        change_points=_change_points(scope, sums, own_test),
    )


def _standardised_rates(
    sums: ModelSums,
    diagnostics: OverlapDiagnostics,
    case_mix: CaseMixModel,
    binary: bool,
) -> list[StandardisedRates]:
    if not len(diagnostics.ranked):
        return []
    if isinstance(sums.aipw, CodeSums):
        return aipw_rates_by_code(sums.aipw, diagnostics, case_mix)
    return [aipw_rates(sums.aipw, diagnostics, binary)]


def _test_own_cases(scope: Scope, sums: ScopeSums, case_mix: CaseMixModel) -> ObservedExpected | None:
    tested = np.flatnonzero(scope.patients >= scope.config.min_rows)
    if len(tested) < MIN_AGENTS:
        return None
    # Beside the test on the common population, it must not flag what that one takes for variation between agents.
    efficiency = 1 if scope.config.codes else MAD_EFFICIENCY
    return fit_observed_expected(case_mix, sums.reports, tested, efficiency)


def _change_points(scope: Scope, sums: ScopeSums, test: ObservedExpected | None) -> list[ChangePoints]:
    if test is None or len(scope.timeline.steps) < 2:
        return []
    by_outcome = []
    for outcome in range(scope.n_outcomes):
        totals = StepTotals.of(sums.reports_by_step, test, outcome)
        by_outcome.append(scan_for_change(totals, test, outcome))
    return by_outcome
