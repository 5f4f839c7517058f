"""Is the score as good for each group, and has it drifted? From scores and labels to findings and rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditloop.audits.fairness.findings import scores as score_findings
from auditloop.audits.fairness.inputs import scored_rows
from auditloop.audits.fairness.inputs.request import FairnessRequest
from auditloop.audits.fairness.inputs.scored_rows import BaselineScores, Labelled
from auditloop.audits.fairness.methods.best_reference import alpha_of_each_gap, least
from auditloop.audits.fairness.methods.calibration import CalibrationGap, observed_against_predicted
from auditloop.audits.fairness.methods.contrast import GroupContrast
from auditloop.audits.fairness.methods.cutoff_sweep import OrientedScores
from auditloop.audits.fairness.methods.discrimination import auc_difference, case_mix_auc, common_rates, discrimination
from auditloop.audits.fairness.methods.group_score import GroupScore
from auditloop.audits.fairness.methods.population_stability import population_stability
from auditloop.audits.fairness.rows import RowsByTable
from auditloop.audits.fairness.score_rows import auc_readings, drift_readings, score_row
from auditloop.audits.fairness.score_tables import SCORE_READINGS, SCORES
from auditloop.core.findings import Findings
from auditloop.models.decider import Decider
from auditloop.stats.sampling import Sampling


@dataclass(frozen=True)
class AuditedScore:
    """By row. `label` and `decided` are 1.0 where favourable, 0.0 where not, and NaN where not known."""

    frame: pd.DataFrame
    scores: OrientedScores
    label: np.ndarray | None  # the true ones
    decided: np.ndarray | None  # stands in for the logged decisions where there are none
    model: Decider | None  # whose score it is; None for a logged one


def audit_score_quality(
    audited: AuditedScore,
    request: FairnessRequest,
    contrasts: list[GroupContrast],
    calibration: dict[str, list[CalibrationGap]],
    findings: Findings,
) -> RowsByTable:
    """`calibration` is by attribute."""
    attributes = [contrast.attribute for contrast in contrasts]
    baseline = scored_rows.baseline_scores(request.baseline, request.roles, attributes, audited.model)
    measurer = _Measurer(audited, request, baseline)
    labelled = measurer.whose_labels()
    everyone = measurer.measure(None, None, measurer.rows)
    groups = [everyone]
    readings = []
    for contrast in contrasts:
        of_attribute = measurer.measure_groups(contrast)
        groups += of_attribute
        compared = _compare(contrast, of_attribute, calibration.get(contrast.attribute, []))
        if labelled != "none" and compared:
            reference = str(compared[0].reference)
            score_findings.judge_auc_gaps(findings, reference, compared, labelled)
            readings += auc_readings(reference, compared)
    score_findings.judge_drift(findings, groups, baseline.source, is_logged=audited.model is None)
    readings += drift_readings(groups, findings.limits["score_drift"].bound)
    rows = [score_row(group, labelled, baseline.source, request.in_sample.score) for group in groups]
    return {SCORES: rows, SCORE_READINGS: readings}


def _compare(contrast: GroupContrast, groups: list[GroupScore], calibration: list[CalibrationGap]) -> list[GroupScore]:
    """Gives the groups that are judged their gaps from each reference, at a Bonferroni level, and returns them."""
    names = set(contrast.names[contrast.compared])
    compared = [group for group in groups if group.group in names]
    calibration_gaps = {gap.group: gap.difference for gap in calibration}
    measured = {str(group.group): group.discrimination for group in compared if group.discrimination}
    reference = contrast.reference_name
    if measured and not contrast.is_fixed:
        reference = max(measured, key=lambda name: measured[name].auc)
    rivals = {reference} if contrast.is_fixed else set(measured)
    alpha = alpha_of_each_gap(len(contrast.compared), contrast.is_fixed)
    for group in compared:
        group.n_judged = len(compared)
        group.reference = reference
        group.calibration_reference = calibration[0].reference if calibration else None
        group.calibration_gap = calibration_gaps.get(str(group.group))
        if group.discrimination and group.group != reference and reference in measured:
            others = rivals - {group.group}
            group.auc_gap = least([auc_difference(group.discrimination, measured[other], alpha) for other in others])
    return compared


class _Measurer:
    def __init__(self, audited: AuditedScore, request: FairnessRequest, baseline: BaselineScores) -> None:
        self.audited = audited
        self.roles = request.roles
        self.baseline = baseline
        self.sampling: Sampling = request.roles.sampling(audited.frame)
        self.goodness = audited.scores.goodness.astype(float)
        self.rows = scored_rows.scored_rows(audited.scores, self.sampling)
        self.risk = scored_rows.predicted_risk(audited.scores, audited.model)
        self.label = np.full(len(self.goodness), np.nan)
        if audited.label is not None:
            self.label = audited.label
        self.common_rate = np.full(len(self.goodness), np.nan)
        rows = self._labelled(self.rows)
        if len(rows):
            is_good = self.label[rows] == 1
            self.common_rate[rows] = common_rates(self.goodness[rows], is_good, self.sampling.weight[rows])

    def whose_labels(self) -> Labelled:
        roles = self.roles
        decision = self.audited.decided
        if roles.decision and roles.states_favourable("decision"):
            decision = roles.verdicts(self.audited.frame, "decision")
        if decision is not None:
            decision = decision[self.rows]
        return scored_rows.whose_labels(self.label[self.rows], decision)

    def measure_groups(self, contrast: GroupContrast) -> list[GroupScore]:
        by_group = scored_rows.members_by_group(contrast.groups, self.rows)
        return [self.measure(contrast.attribute, group, rows) for group, rows in by_group.items()]

    def measure(self, attribute: str | None, group: str | None, rows: np.ndarray) -> GroupScore:
        labelled = self._labelled(rows)
        score = GroupScore(attribute, group, n_scored=len(rows), n_labelled=len(labelled))
        if attribute is None:
            score.n_judged = 1
        self._add_accuracy(score, labelled)
        before = self.baseline.of(attribute, group)
        if before:
            now = self.sampling.take(rows)
            score.stability = population_stability(self.goodness[rows], now, before.goodness, before.sampling)
        return score

    def _add_accuracy(self, score: GroupScore, rows: np.ndarray) -> None:
        goodness = self.goodness[rows]
        is_good = self.label[rows] == 1
        sampling = self.sampling.take(rows)
        score.discrimination = discrimination(goodness, is_good, sampling)
        if score.discrimination is None:
            return
        score.case_mix_auc = case_mix_auc(goodness, self.common_rate[rows], sampling.weight)
        risk = None if self.risk is None else self.risk[rows]
        score.outcomes = observed_against_predicted(~is_good, risk, sampling)

    def _labelled(self, rows: np.ndarray) -> np.ndarray:
        return rows[~np.isnan(self.label[rows])]
