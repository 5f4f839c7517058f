"""What is looked into once the flags are known. It takes one more pass over the rows, for the few agents concerned."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import pandas as pd

from auditloop.audits.gaming.inputs.columns import AGENT, PAID, PERIOD, WEIGHT
from auditloop.audits.gaming.inputs.scope_rows import ScopeRows
from auditloop.audits.gaming.inputs.scopes import Scope
from auditloop.audits.gaming.inputs.table import EncodedTable
from auditloop.audits.gaming.methods.comparison import ScopeComparison
from auditloop.audits.gaming.methods.flags import AgentOutcome, cells_where
from auditloop.audits.gaming.methods.misreporting import (
    DownstreamEffect,
    MisreportedShares,
    MisreportingSums,
    NoShare,
    fit_downstream_effect,
)
from auditloop.audits.gaming.methods.own_cases.niche import Niche, find_niche
from auditloop.data.engine.draws import DRAW
from auditloop.data.engine.sums import added
from auditloop.models.fitting.design import Basis

NICHE_ROWS = 50_000  # of one flag
NICHE_ROWS_IN_ALL = 1_000_000
MAX_NICHES = 200  # of a scope, with the most excess
HIGH_P = 0.1  # on own cases: short of a flag, but over several periods it may add up to one
_REVIEW_COLUMNS = (WEIGHT, PAID, PERIOD, DRAW)


@dataclass(frozen=True)
class DrilldownTargets:
    """What the earlier steps found in one scope. Arrays are agents by outcomes."""

    comparison: ScopeComparison
    is_flagged: np.ndarray
    onset_step: np.ndarray
    excess_cases: np.ndarray
    to_review: Sequence[AgentOutcome]  # which has every flag


@dataclass(frozen=True)
class Drilldown:
    reports: dict[AgentOutcome, pd.DataFrame]  # to review: encoded rows since the onset, with what was `reported`
    niches: dict[AgentOutcome, Niche]
    misreported: dict[int, MisreportedShares | NoShare]  # by outcome


@dataclass(frozen=True)
class _RowRequest:
    """What is sent to each partition."""

    scope: Scope
    basis: Basis
    onsets: dict[AgentOutcome, float]  # of those whose reports are wanted: the first step that counts, or NaN
    sampling_rates: dict[AgentOutcome, float]  # of those whose cases are wanted, reported or not
    effects: dict[int, DownstreamEffect | NoShare]  # by outcome


@dataclass(frozen=True)
class _RequestedRows:
    reports: dict[AgentOutcome, pd.DataFrame]
    cases: dict[AgentOutcome, pd.DataFrame]
    sums: dict[int, MisreportingSums]


def drill_down(table: EncodedTable, targets: Sequence[DrilldownTargets], seed: int) -> list[Drilldown]:
    n_flags = sum(target.is_flagged.sum() for target in targets)
    niche_rows = min(NICHE_ROWS, NICHE_ROWS_IN_ALL / max(1, n_flags))
    requests = []
    for target in targets:
        request = _RowRequest(
            scope=target.comparison.scope,
            basis=table.basis,
            onsets={cell: target.onset_step[cell] for cell in target.to_review},
            sampling_rates=_niche_sampling_rates(target, niche_rows),
            effects=_downstream_effects(table, target, seed),
        )
        requests.append(request)
    drilldowns = []
    for target, request, rows in zip(targets, requests, _fetch(table, requests), strict=True):
        drilldown = Drilldown(
            reports=rows.reports,
            niches=_niches(target.comparison, table.basis, rows.cases),
            misreported=_misreported(request, rows, target.is_flagged),
        )
        drilldowns.append(drilldown)
    return drilldowns


def _niche_sampling_rates(target: DrilldownTargets, n_rows: float) -> dict[AgentOutcome, float]:
    comparison = target.comparison
    if comparison.own_test is None:
        return {}
    flags = cells_where(target.is_flagged)
    flags.sort(key=lambda cell: -target.excess_cases[cell])
    rates = {}
    for cell in flags[:MAX_NICHES]:
        rates[cell] = n_rows / comparison.scope.n[cell.agent]
    return rates


def _downstream_effects(
    table: EncodedTable,
    target: DrilldownTargets,
    seed: int,
) -> dict[int, DownstreamEffect | NoShare]:
    """Of every outcome; of codes, those on which some agent is flagged or high."""
    scope = target.comparison.scope
    if not (scope.config.downstream and scope.has_peers):
        return {}
    is_high = target.comparison.own.p_value < HIGH_P
    is_of_interest = (target.is_flagged | is_high).any(axis=0)
    sample = table.sample_of(scope)
    effects = {}
    for outcome in range(scope.n_outcomes):
        if scope.codes is None or is_of_interest[outcome]:
            is_unflagged = ~target.is_flagged[:, outcome]
            effects[outcome] = fit_downstream_effect(sample, outcome, is_unflagged, seed)
    return effects


def _fetch(table: EncodedTable, requests: list[_RowRequest]) -> list[_RequestedRows]:
    if not any(request.onsets or request.effects for request in requests):
        return [_RequestedRows({}, {}, {})] * len(requests)
    by_partition = table.rows.each(partial(_from_partition, requests))
    fetched = []
    for parts in zip(*by_partition, strict=True):
        rows = _RequestedRows(
            reports=_concatenated([part.reports for part in parts]),
            cases=_concatenated([part.cases for part in parts]),
            sums=reduce(added, [part.sums for part in parts]),
        )
        fetched.append(rows)
    return fetched


def _concatenated(parts: list[dict[AgentOutcome, pd.DataFrame]]) -> dict[AgentOutcome, pd.DataFrame]:
    whole = {}
    for cell in parts[0]:
        whole[cell] = pd.concat([part[cell] for part in parts])
    return whole


def _from_partition(requests: list[_RowRequest], encoded: pd.DataFrame) -> list[_RequestedRows]:
    return [_requested_rows(request, encoded) for request in requests]


def _requested_rows(request: _RowRequest, encoded: pd.DataFrame) -> _RequestedRows:
    if not request.effects:
        agents = request.scope.agents[[cell.agent for cell in request.onsets]]
        encoded = encoded[encoded[AGENT].isin(agents)]
    rows = ScopeRows.cases_of(request.scope, request.basis, encoded)
    timeline = request.scope.timeline
    for_review = rows.frame.filter(_REVIEW_COLUMNS)
    reports = {}
    cases = {}
    for cell, onset in request.onsets.items():
        reporting, amounts = rows.reported(cell.outcome)
        is_wanted = rows.agent[reporting] == cell.agent
        is_wanted &= timeline.is_since(rows.period[reporting], onset)
        wanted = for_review.iloc[reporting[is_wanted]]
        reports[cell] = wanted.assign(reported=amounts[is_wanted])
        if cell in request.sampling_rates:
            is_drawn = rows.draw < request.sampling_rates[cell]
            drawn = np.flatnonzero(is_drawn & (rows.agent == cell.agent))
            is_since = timeline.is_since(rows.period[drawn], onset)
            cases[cell] = rows.frame.iloc[drawn[is_since]]
    sums = {}
    for outcome, effect in request.effects.items():
        if isinstance(effect, DownstreamEffect):
            sums[outcome] = effect.sums(rows, outcome)
    return _RequestedRows(reports, cases, sums)


def _niches(
    comparison: ScopeComparison,
    basis: Basis,
    cases: dict[AgentOutcome, pd.DataFrame],
) -> dict[AgentOutcome, Niche]:
    scope = comparison.scope
    test = comparison.own_test
    niches = {}
    for cell, frame in cases.items():
        assert test
        agent, outcome = cell
        position = test.position(agent)
        rows = ScopeRows(scope, basis, frame)
        shift = test.case_mix.shift_by_case(rows.cases, agent, outcome)
        niche = find_niche(
            covariates=frame[scope.config.covariates],
            weight=rows.weight,
            observed=rows.outcome(outcome),
            expected=test.expected_rate(shift, position, outcome),
            dispersion=test.null.dispersion[position, outcome],
        )
        if niche:
            niches[cell] = niche
    return niches


def _misreported(
    request: _RowRequest,
    rows: _RequestedRows,
    is_flagged: np.ndarray,
) -> dict[int, MisreportedShares | NoShare]:
    shares: dict[int, MisreportedShares | NoShare] = {}
    for outcome, effect in request.effects.items():
        if isinstance(effect, NoShare):
            shares[outcome] = effect
        else:
            is_unflagged = ~is_flagged[:, outcome]
            shares[outcome] = effect.shares(rows.sums[outcome], is_unflagged)
    return shares
