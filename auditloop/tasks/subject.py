"""The model stage: which model is audited, and on which rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError
from auditloop.core.findings import Finding, Findings, Limit
from auditloop.core.result import AuditResult
from auditloop.core.stats import wilson
from auditloop.models.adapter import Decider, Model
from auditloop.models.loading import load_model
from auditloop.models.training import train_model
from auditloop.models.trees import from_text
from auditloop.tasks.inputs import Inputs
from auditloop.tasks.job import Job

AGREEMENT = {"agreement": Limit(min=0.95)}


@dataclass(frozen=True)
class Subject:
    # Each audit loads the model for itself: the user's object need be neither picklable nor thread-safe.
    load: Callable[[], Model]
    rows: np.ndarray  # a mask over the history
    description: str
    findings: list[Finding] = field(default_factory=list)

    def bind(self, job: Job, inputs: Inputs) -> tuple[pd.DataFrame, Decider]:
        frame = (
            inputs.frame
            if np.array_equal(self.rows, inputs.in_period)
            else inputs.history[self.rows].reset_index(drop=True)
        )
        return frame, Decider(self.load(), frame, job.config.roles)


def choose_subject(job: Job, inputs: Inputs, feedback: AuditResult | None = None) -> Subject:
    config = job.config
    if source := job.model_source:
        subject = Subject(
            partial(load_model, source, config.folder), inputs.in_period, str(source.python or source.file)
        )
        frame, model = subject.bind(job, inputs)
        decided = model.decide(frame)
        if config.roles.decision:
            subject.findings.extend(_agreement(decided, config.roles.is_favourable(frame, "decision")))
        return subject
    if config.model:
        trained, unseen = train_model(inputs.frame, config.model, config.roles, config.seed)
        rows = inputs.in_period.copy()
        rows[rows] = unseen
        description = f"a {config.model.train} model trained here on {(~unseen).sum():,} other rows"
        return Subject(partial(Model, trained.estimator, trained.threshold, trained.features), rows, description)
    assert feedback
    audited = [row for row in feedback.tables["feedback_models"].to_pylist() if row["audited"]]
    if not audited:
        raise InputError("The replay trained no model, so there is none to audit. Its findings say why.")
    rows = np.asarray(config.roles.periods(inputs.history) == audited[0]["period"])
    description = f"the replay's last one ({audited[0]['name']}), on period {audited[0]['period']}, which it decided"
    return Subject(partial(_stored, feedback.models[audited[0]["name"]]), rows, description)


def _stored(text: str) -> Model:
    return Model(from_text(text))


def _agreement(decided: np.ndarray, logged: np.ndarray) -> Findings:
    findings = Findings("model", AGREEMENT, percentages=AGREEMENT)
    if n := int((~np.isnan(logged)).sum()):
        same = int((decided == logged).sum())
        message = f"The model agrees with {same / n:.1%} of the {n:,} logged decisions."
        findings.judge("agreement", "logged decisions", message, same / n, *wilson(same, n))
        if findings[-1].status == "warn":
            findings.append_to_last(
                "It is plainly not the one that decided, so what is said of it may not hold for them."
            )
    return findings
