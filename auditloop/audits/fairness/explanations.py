"""Why is there a gap? Controls, amounts, the score, proxies and the model's features, from rows held in memory."""

from typing import Any

import numpy as np
import pandas as pd

from auditloop.audits.fairness import readings, rows, tables
from auditloop.audits.fairness.config import MODEL_OUTPUT
from auditloop.audits.fairness.findings import notes
from auditloop.audits.fairness.findings.adjusted import judge_adjusted_gap
from auditloop.audits.fairness.findings.calibration import judge_calibration
from auditloop.audits.fairness.findings.proxies import judge_proxied
from auditloop.audits.fairness.inputs.controls import encode_controls
from auditloop.audits.fairness.inputs.favourable import FavourableRule
from auditloop.audits.fairness.inputs.model_amount import against_best_off
from auditloop.audits.fairness.inputs.proxies import fixed_reference, group_probabilities
from auditloop.audits.fairness.inputs.reasons import DenialReasons, denial_reasons
from auditloop.audits.fairness.inputs.request import FairnessRequest
from auditloop.audits.fairness.inputs.scored_rows import predicted_risk
from auditloop.audits.fairness.inputs.scores import logged_scores
from auditloop.audits.fairness.methods.adjusted_gap import AuditedOutcome, GapAdjuster, adjusted_q_values
from auditloop.audits.fairness.methods.calibration import (
    calibration_bands,
    calibration_gaps,
    only_reference_is_misjudged,
)
from auditloop.audits.fairness.methods.contrast import GroupContrast
from auditloop.audits.fairness.methods.cutoff_sweep import OrientedScores, sweep_cutoffs
from auditloop.audits.fairness.methods.predictability import group_auc
from auditloop.audits.fairness.methods.proxy_estimators import compare_proxied
from auditloop.audits.fairness.methods.shapley import GapDecomposer, groups_to_explain
from auditloop.audits.fairness.review.pairs import PairFinder
from auditloop.audits.fairness.review.rows import reason_rows, regression_rows
from auditloop.audits.fairness.review.tables import REASONS, REGRESSION
from auditloop.audits.fairness.rows import RowsByTable, extend
from auditloop.audits.fairness.score_quality import AuditedScore, audit_score_quality
from auditloop.core import selective_labels, values
from auditloop.core.errors import InputError, ModelFailedError
from auditloop.core.findings import Findings
from auditloop.data.quality import special_values
from auditloop.models.decider import Decider, decider
from auditloop.models.fitting.threads import one_thread_each
from auditloop.stats.seeds import generator


def needs_rows(request: FairnessRequest, rule: FavourableRule | None, contrasts: list[GroupContrast]) -> bool:
    """Whether `explain_from_rows` has anything to do."""
    if request.roles.score or (rule and request.roles.proxies):
        return True
    config = request.config
    return bool(contrasts and (config.controls or config.amounts or config.reasons))


def explain_from_rows(
    frame: pd.DataFrame,
    request: FairnessRequest,
    rule: FavourableRule | None,
    contrasts: list[GroupContrast],
    findings: Findings,
) -> RowsByTable:
    """All that needs no model."""
    roles = request.roles
    contrasts = _on_rows(contrasts, frame, request)
    if rule is None:
        contrasts = _for_model_amount(contrasts, frame, request)
    favoured = rule.of(frame) if rule else None
    by_table: RowsByTable = {}
    if favoured is not None:
        extend(by_table, _audit_proxies(frame, request, favoured, findings))
    reasons = None
    if contrasts and request.config.reasons:
        reasons = denial_reasons(frame, request.config.reasons, roles)
        by_table[REASONS] = reason_rows(reasons, contrasts, roles.sampling(frame))
    if contrasts and (request.config.controls or request.config.amounts):
        of_audited = reasons if request.basis == "decision" else None
        extend(by_table, _adjust_for_controls(frame, request, favoured, contrasts, findings, of_audited))
    scores = logged_scores(frame, roles)
    if scores and roles.score:  # even with no groups to compare, as when a broken score refuses everyone
        is_a_decision = roles.score.cutoff is not None or request.basis == "model"
        decided = favoured if is_a_decision else None
        extend(by_table, _audit_score(frame, request, scores, decided, contrasts, findings))
    return by_table


def explain_from_model(
    frame: pd.DataFrame,
    request: FairnessRequest,
    model: Any,
    contrasts: list[GroupContrast],
    findings: Findings,
) -> RowsByTable:
    """Its drivers and, unless one is logged, its score. If it is not what is audited, it may fail on its own."""
    is_audited = request.basis == "model" or request.has_model_amount
    try:
        bound = decider(model, frame, request.roles)
        if bound.challenger and not is_audited:
            return {}  # it made none of the audited decisions, so it explains no gap in them
        contrasts = _on_rows(contrasts, frame, request)
        if request.has_model_amount:
            frame = frame.assign(**{MODEL_OUTPUT: bound.amounts(frame)})
        by_table = _find_drivers(frame, request, bound, _for_model_amount(contrasts, frame, request))
        if request.roles.score or not bound.has_decisions:
            return by_table
        decided, score = bound.decide_and_score(frame)
    except (InputError, ModelFailedError) as error:
        if is_audited:
            raise
        cause = error.without_cells if isinstance(error, InputError) else error
        notes.note_failed_drivers(findings, cause)
        return {}
    if score is not None:
        scores = OrientedScores(score, bound.high_is_favourable)
        by_table |= _audit_score(frame, request, scores, decided, contrasts, findings, bound)
    return by_table


def _on_rows(contrasts: list[GroupContrast], frame: pd.DataFrame, request: FairnessRequest) -> list[GroupContrast]:
    on_rows = []
    for contrast in contrasts:
        groups = request.roles.named_groups(frame, contrast.attribute)
        on_rows.append(contrast.on(groups.rows))
    return on_rows


def _for_model_amount(
    contrasts: list[GroupContrast], frame: pd.DataFrame, request: FairnessRequest
) -> list[GroupContrast]:
    if not request.has_model_amount:
        return contrasts
    amounts = frame[MODEL_OUTPUT].to_numpy()
    weight = request.roles.weights(frame)
    end = request.config.amounts[MODEL_OUTPUT]
    return [against_best_off(contrast, amounts, weight, end) for contrast in contrasts]


def _audit_proxies(
    frame: pd.DataFrame, request: FairnessRequest, favoured: np.ndarray, findings: Findings
) -> RowsByTable:
    roles = request.roles
    proxied = []
    poolable = []
    for attribute, columns in roles.proxies.items():
        probabilities = group_probabilities(frame, attribute, columns)
        reference = fixed_reference(attribute, probabilities, request.config)
        comparison = compare_proxied(probabilities, favoured, roles.sampling(frame), reference)
        judge_proxied(findings, attribute, comparison)
        if comparison:
            proxied += rows.proxied_rows(attribute, comparison)
            poolable += readings.proxied_readings(attribute, comparison)
    return {tables.PROXIED: proxied, tables.READINGS: poolable}


@one_thread_each()
def _adjust_for_controls(
    frame: pd.DataFrame,
    request: FairnessRequest,
    favoured: np.ndarray | None,
    contrasts: list[GroupContrast],
    findings: Findings,
    reasons: DenialReasons | None,
) -> RowsByTable:
    config = request.config
    outcomes = []
    if favoured is not None and config.controls:
        outcomes.append(AuditedOutcome(decision_column(request), favoured))
    for name, good_end in config.amounts.items():
        if name == MODEL_OUTPUT and request.has_model_amount:
            amounts = frame[name].to_numpy()  # every row has one, and a cap such as 9999 is no code
        else:
            amounts = _without_codes(frame, name, findings)
            amounts = np.where(_is_left_undecided(frame, request), np.nan, amounts)
        outcomes.append(AuditedOutcome(name, amounts, good_end))
    controls = encode_controls(frame, config.controls, [outcome.values for outcome in outcomes])
    adjuster = GapAdjuster(controls, request.roles.sampling(frame), request.seed)

    gaps = []
    poolable = []
    for outcome in outcomes:
        for contrast in contrasts:
            of_contrast = adjuster.gaps(contrast, outcome)
            gaps += of_contrast
            poolable += readings.adjusted_readings(of_contrast)
    adjusted = []
    for gap, q_value in zip(gaps, adjusted_q_values(gaps), strict=True):
        adjusted += rows.adjusted_rows(gap, q_value)
        judge_adjusted_gap(findings, gap, q_value)

    by_table: RowsByTable = {tables.ADJUSTED: adjusted, tables.READINGS: poolable, REGRESSION: []}
    for regression in adjuster.regressions:
        by_table[REGRESSION] += regression_rows(regression)
    if config.controls:
        by_table |= PairFinder(frame, request, reasons).rows(controls, outcomes, contrasts)
    return by_table


def _is_left_undecided(frame: pd.DataFrame, request: FairnessRequest) -> np.ndarray:
    """Rows whose decision the config lists on neither side. A purchased loan has a price that another lender set."""
    roles = request.roles
    if not roles.decision or roles.tiers or not roles.states_unfavourable("decision"):
        return np.zeros(len(frame), dtype=bool)
    has_value = frame[roles.decision].notna().to_numpy()
    return has_value & np.isnan(roles.verdicts(frame, "decision"))


def decision_column(request: FairnessRequest) -> str:
    roles = request.roles
    if request.basis == "decision" and roles.decision:
        return roles.decision
    if request.basis == "score" and roles.score:
        return roles.score.column
    return "model"


def _without_codes(frame: pd.DataFrame, amount: str, findings: Findings) -> np.ndarray:
    numbers = values.numbers(frame[amount])
    codes = special_values.amount_codes(numbers)
    n_coded = int(np.isin(numbers, codes).sum())
    notes.note_special_codes(findings, amount, codes, n_coded, "amount")
    return special_values.without(numbers, codes)


@one_thread_each()
def _audit_score(
    frame: pd.DataFrame,
    request: FairnessRequest,
    scores: OrientedScores,
    decided: np.ndarray | None,
    contrasts: list[GroupContrast],
    findings: Findings,
    model: Decider | None = None,
) -> RowsByTable:
    sampling = request.roles.sampling(frame)
    label = _true_labels(frame, request, decided)
    risk = predicted_risk(scores, model)
    cutoffs = []
    calibration = []
    gaps_by_attribute = {}
    poolable = []
    for contrast in contrasts:
        rates = sweep_cutoffs(contrast, scores, sampling)
        cutoffs += rows.cutoff_rows(contrast.attribute, rates)
        if label is None:
            continue
        bands = calibration_bands(contrast, scores.values, label, sampling)
        calibration += rows.calibration_rows(contrast.attribute, bands)
        lacks_labels = np.isnan(label).mean() > selective_labels.MAX_UNLABELLED
        gaps = calibration_gaps(contrast, scores.values, label, sampling, request.seed)
        gaps_by_attribute[contrast.attribute] = gaps
        poolable += readings.calibration_readings(contrast, gaps)
        for gap in gaps:
            is_reference_misjudged = only_reference_is_misjudged(gap, contrast, label, risk, sampling)
            judge_calibration(findings, contrast, gap, lacks_labels, is_reference_misjudged)
    audited = AuditedScore(frame, scores, label, decided, model)
    quality = audit_score_quality(audited, request, contrasts, gaps_by_attribute, findings)
    return {tables.CUTOFFS: cutoffs, tables.CALIBRATION: calibration, tables.READINGS: poolable, **quality}


def _true_labels(frame: pd.DataFrame, request: FairnessRequest, decided: np.ndarray | None) -> np.ndarray | None:
    """`decided` stands in for the logged decisions where there are none, to show which labels were filled in."""
    roles = request.roles
    has_labels = roles.label and roles.states_favourable("label")
    if not has_labels or request.in_sample.score:
        return None
    label = roles.true_labels(frame, not request.selective_labels)
    if decided is None or roles.decision:
        return label
    return selective_labels.true_labels(label, decided)


@one_thread_each()
def _find_drivers(
    frame: pd.DataFrame, request: FairnessRequest, model: Decider, contrasts: list[GroupContrast]
) -> RowsByTable:
    roles = request.roles
    sampling = roles.sampling(frame)
    decomposer = GapDecomposer(frame, model, sampling, request.seed)
    unprotected = [name for name in model.features if name not in roles.protected]
    drivers = []
    predictability = []
    for contrast in contrasts:
        for group in groups_to_explain(contrast, sampling):
            rng = generator(request.seed, "drivers", contrast.attribute, group.code)
            decomposition = decomposer.decompose(group, rng)
            drivers += rows.driver_rows(contrast, group, decomposition)
            if unprotected:
                auc = group_auc(frame, unprotected, group, sampling, rng)
                predictability.append(rows.predictability_row(contrast, group, auc))
    return {tables.DRIVERS: drivers, tables.PREDICTABILITY: predictability}
