"""The models that are fitted to a scope's sample, and the sums that each partition then gives.

All that is estimated from every row is a function of these sums, so a table need never be held whole.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from auditloop.audits.gaming.inputs.cases import summing_matrix
from auditloop.audits.gaming.inputs.scope_rows import ScopeRows
from auditloop.audits.gaming.inputs.scopes import Scope
from auditloop.audits.gaming.methods.cluster_sums import ReportSums
from auditloop.audits.gaming.methods.common_population.aipw import AipwSums, OutcomeModels
from auditloop.audits.gaming.methods.common_population.aipw_codes import CodeSums
from auditloop.audits.gaming.methods.common_population.overlap import BalanceSums
from auditloop.audits.gaming.methods.common_population.weights import BaselinePopulation, PopulationWeights
from auditloop.audits.gaming.methods.own_cases.case_mix import CaseMixFeatures, CaseMixSums
from auditloop.models.fitting.design import Basis
from auditloop.models.fitting.threads import one_thread_each
from auditloop.stats.proportions import share
from auditloop.stats.sampling import ProportionSums, Sampling


@dataclass(frozen=True)
class NuisanceModels:
    weights: PopulationWeights
    case_mix: CaseMixFeatures
    outcome_models: OutcomeModels | None  # not for codes


@dataclass(frozen=True)
class FittedScope:
    scope: Scope
    basis: Basis
    models: NuisanceModels | None  # None where fewer than two agents have enough rows


@dataclass(frozen=True)
class ModelSums:
    """Those that need the nuisance models."""

    case_mix: CaseMixSums
    balance: BalanceSums
    aipw: AipwSums | CodeSums


@dataclass(frozen=True)
class PaymentSums:
    """Agents by outcomes, over the cases whose payment is known."""

    paid: np.ndarray  # for those that report the outcome
    units: np.ndarray  # how much of it they report
    refunded: np.ndarray  # negative
    net_paid: np.ndarray  # by agent: for all of its cases, less refunds
    n_paid: np.ndarray  # by agent: the weight of those cases

    @property
    def unit_price(self) -> np.ndarray:
        return share(self.paid, self.units)


@dataclass(frozen=True)
class ScopeSums:
    reports: ReportSums
    n_by_step: np.ndarray  # agents by steps
    reports_by_step: sparse.csc_array  # agents and steps, by outcomes
    proportions: ProportionSums | None  # for one yes/no outcome
    payments: PaymentSums | None
    modelled: ModelSums | None


def fit_scope(sample: ScopeRows, seed: int, baseline: BaselinePopulation | None) -> FittedScope:
    models = None
    if sample.scope.has_peers:
        models = _fit_models(sample, seed, baseline)
    return FittedScope(sample.scope, sample.basis, models)


def _fit_models(sample: ScopeRows, seed: int, baseline: BaselinePopulation | None) -> NuisanceModels | None:
    scope = sample.scope
    cases = sample.cases
    weights = PopulationWeights.fit(
        cases,
        n=scope.n,
        patients=scope.patients,
        config=scope.config,
        seed=seed,
        baseline=baseline,
    )
    if weights is None:
        return None
    case_mix = CaseMixFeatures.fit(cases, sample.reports, scope.timeline, seed)
    outcome_models = None
    if not scope.config.codes:
        eligible = cases.of_agents(weights.is_eligible)
        outcome_models = OutcomeModels.fit(eligible, seed)
    return NuisanceModels(weights, case_mix, outcome_models)


@one_thread_each()
def sum_partition(fitted_scopes: list[FittedScope], encoded: pd.DataFrame) -> list[ScopeSums]:
    return [_scope_sums(fitted, encoded) for fitted in fitted_scopes]


def _scope_sums(fitted: FittedScope, encoded: pd.DataFrame) -> ScopeSums:
    scope = fitted.scope
    rows = ScopeRows.cases_of(scope, fitted.basis, encoded)
    cases = rows.cases
    n_steps = scope.timeline.n_steps
    step = scope.timeline.step_of(cases.period)
    cell = cases.agent * n_steps + step
    n_cells = cases.n_agents * n_steps
    n_by_cell = np.bincount(cell, minlength=n_cells)
    reports_by_cell = summing_matrix(cell, n_cells, cases.weight) @ rows.reports
    payments = None
    if scope.config.has_payments:
        refunds = ScopeRows.refunds_of(scope, fitted.basis, encoded)
        payments = _payment_sums(rows, refunds)
    modelled = None
    if fitted.models:
        modelled = _model_sums(fitted.models, rows)
    return ScopeSums(
        reports=ReportSums.of(cases, rows.reports, cases.weight),
        n_by_step=n_by_cell.reshape(-1, n_steps),
        reports_by_step=reports_by_cell.tocsc(),
        proportions=_proportion_sums(rows),
        payments=payments,
        modelled=modelled,
    )


def _proportion_sums(rows: ScopeRows) -> ProportionSums | None:
    scope = rows.scope
    if scope.config.codes or not scope.binary:
        return None
    cases = rows.cases
    person = None
    if scope.encoder.counts_people:
        person = cases.patient
    sampling = Sampling(cases.weight, person)
    return sampling.sums(cases.agent, cases.n_agents, cases.outcome)


def _model_sums(models: NuisanceModels, rows: ScopeRows) -> ModelSums:
    weighted = models.weights.apply(rows.cases)
    aipw: AipwSums | CodeSums
    if models.outcome_models:
        aipw = models.outcome_models.sums(weighted)
    else:
        reports = rows.reports[weighted.cases.rows]
        aipw = CodeSums.of(weighted, reports, models.case_mix)
    return ModelSums(
        case_mix=models.case_mix.sums(rows.cases, rows.reports),
        balance=BalanceSums.of(weighted),
        aipw=aipw,
    )


def _payment_sums(cases: ScopeRows, refunds: ScopeRows) -> PaymentSums:
    paid = cases.weight * np.nan_to_num(cases.paid)
    refunded = refunds.weight * refunds.paid
    is_known = ~np.isnan(cases.paid)
    known_weight = cases.weight * is_known
    return PaymentSums(
        paid=_by_outcome(cases, paid, cases.reports.sign()),
        units=_by_outcome(cases, known_weight, cases.reports),
        refunded=_by_outcome(refunds, refunded, refunds.reports.sign()),
        net_paid=_by_agent(cases, paid) + _by_agent(refunds, refunded),
        n_paid=_by_agent(cases, known_weight),
    )


def _by_agent(rows: ScopeRows, values: np.ndarray) -> np.ndarray:
    return np.bincount(rows.agent, values, rows.scope.n_agents)


def _by_outcome(rows: ScopeRows, values: np.ndarray, reports: sparse.csc_array) -> np.ndarray:
    by_agent = summing_matrix(rows.agent, rows.scope.n_agents, values)
    return (by_agent @ reports).toarray()
