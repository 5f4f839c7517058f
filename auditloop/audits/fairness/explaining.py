"""The parts of the fairness audit that ask why there is a gap: controls, amounts, the score, and the model."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from auditloop.audits.fairness import adjusted_findings, calibration, tables
from auditloop.audits.fairness.adjusted import Adjuster, Outcome
from auditloop.audits.fairness.calibration import Scores
from auditloop.audits.fairness.config import FairnessConfig
from auditloop.audits.fairness.drivers import Explainer
from auditloop.audits.fairness.pairs import pair_rows
from auditloop.audits.fairness.rates import Contrast
from auditloop.core import values
from auditloop.core.findings import Findings
from auditloop.core.result import Table
from auditloop.core.roles import Roles
from auditloop.models.decider import Decider
from auditloop.models.threads import one_thread_each

Tables = dict[Table, list[dict[str, Any]]]


@dataclass(frozen=True)
class Asked:
    """What every part works on."""

    config: FairnessConfig
    roles: Roles
    contrasts: list[Contrast]
    findings: Findings
    seed: int


@one_thread_each()
def after_controls(asked: Asked, frame: pd.DataFrame, decision: Outcome | None) -> Tables:
    config, roles = asked.config, asked.roles
    outcomes = [decision] if decision and config.controls else []
    outcomes += [Outcome(name, values.numbers(frame[name]), good_end) for name, good_end in config.amounts.items()]
    adjuster = Adjuster(frame, config.controls, roles.sampling(frame), asked.seed)
    gaps = [gap for outcome in outcomes for contrast in asked.contrasts for gap in adjuster.gaps(contrast, outcome)]
    pairs = []
    if decision and config.controls:
        for contrast in asked.contrasts:
            pairs += pair_rows(frame, config.controls, contrast, decision.values, roles.id, asked.seed)
    return {tables.ADJUSTED: adjusted_findings.report(asked.findings, gaps), tables.PAIRS: pairs}


@one_thread_each()
def of_score(asked: Asked, frame: pd.DataFrame, scores: Scores, refused_labels_are_true: bool) -> Tables:
    roles = asked.roles
    sampling, label = roles.sampling(frame), None
    if roles.label and roles.states_favourable("label"):
        label = roles.true_labels(frame, refused_labels_are_true)
    out: Tables = {tables.CUTOFFS: [], tables.CALIBRATION: []}
    for each in asked.contrasts:
        contrast = each.on(roles.named_groups(frame, each.attribute).rows)
        out[tables.CUTOFFS] += calibration.cutoff_rows(contrast, scores, sampling)
        if label is not None:
            out[tables.CALIBRATION] += calibration.band_rows(contrast, scores, label, sampling)
            calibration.report(asked.findings, contrast, scores, label, sampling, asked.seed)
    return out


@one_thread_each()
def of_model(asked: Asked, frame: pd.DataFrame, model: Decider) -> Tables:
    roles = asked.roles
    explainer = Explainer(frame, model, roles.sampling(frame), asked.seed)
    out: Tables = {tables.DRIVERS: [], tables.PREDICTABILITY: []}
    for each in asked.contrasts:
        drivers, predictability = explainer.rows(
            each.on(roles.named_groups(frame, each.attribute).rows), roles.protected
        )
        out[tables.DRIVERS] += drivers
        out[tables.PREDICTABILITY] += predictability
    return out
