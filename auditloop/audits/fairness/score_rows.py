"""From the figures of a group's scores to the rows of their tables."""

from typing import Any

import numpy as np

from auditloop.audits.fairness.inputs.scored_rows import Labelled
from auditloop.audits.fairness.methods.group_score import GroupScore
from auditloop.audits.fairness.report import score_messages
from auditloop.core.score_baseline import ScoreBaseline
from auditloop.stats.estimate import Estimate

Row = dict[str, Any]


def score_row(score: GroupScore, labelled: Labelled, baseline: ScoreBaseline, is_in_sample: bool) -> Row:
    row: Row = {
        "attribute": score.attribute,
        "group": score.group,
        "n": score.n_scored if labelled == "none" else score.n_labelled,
        "n_scored": score.n_scored,
        "labelled": labelled,
        "case_mix_auc": score.case_mix_auc,
        "reference_group": score.reference,
        "calibration_reference_group": score.calibration_reference,
        "baseline": baseline.period,
    }
    row |= _columns("auc_gap", score.auc_gap)
    row |= _columns("calibration_gap", score.calibration_gap)
    if score.discrimination:
        row["auc"], row["ci_low"], row["ci_high"] = score.discrimination.auc_interval()
        row |= _columns("ks", score.discrimination.ks)
    else:
        row["reason"] = score_messages.why_no_auc(labelled, is_in_sample)
    if score.outcomes:
        row["predicted"] = score.outcomes.predicted
        row |= _columns("observed", score.outcomes.observed)
        row |= _columns("excess", score.outcomes.excess)
    if score.stability:
        row["psi"] = score.stability.psi
        row["psi_bins"] = score.stability.n_bins
        row |= _columns("psi_corrected", score.drift)
    elif score.attribute is None or score.group is not None:
        row["psi_reason"] = score_messages.why_no_psi(baseline.reason, baseline.period)
    return row


def auc_readings(reference: str, compared: list[GroupScore]) -> list[Row]:
    """None unless some group has a gap."""
    if not any(score.auc_gap for score in compared):
        return []
    rows = []
    for score in compared:
        if score.discrimination:
            row = _reading("auc_gap", score, score.n_labelled, score.discrimination.auc)
            row["standard_error"] = score.discrimination.standard_error
            row["is_reference"] = score.group == reference
            rows.append(row)
    return rows


def drift_readings(groups: list[GroupScore], limit: float) -> list[Row]:
    """The error grows with the PSI. It is taken at the limit or above, since a PSI can be low by luck."""
    rows = []
    for score in groups:
        stability = score.stability
        if stability is None or not score.n_judged:
            continue
        error = stability.standard_error(max(stability.unbiased, limit, 0))
        row = _reading("score_drift", score, score.n_scored, stability.unbiased)
        row["standard_error"] = error * np.sqrt(1 - stability.baseline_share)
        row["baseline_error"] = error * np.sqrt(stability.baseline_share)
        rows.append(row)
    return rows


def _reading(check: str, score: GroupScore, n: int, value: float) -> Row:
    return {"check": check, "attribute": score.attribute, "group": score.group, "n": n, "value": value}


def _columns(name: str, estimate: Estimate | None) -> Row:
    if estimate is None:
        return {}
    return {
        name: float(estimate.value),
        f"{name}_low": float(estimate.low),
        f"{name}_high": float(estimate.high),
    }
