"""The model stage: which model is audited, and on which rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from auditloop.core.findings import Finding
from auditloop.core.result import AuditResult
from auditloop.models import proof
from auditloop.models.decider import Decider, Model
from auditloop.tasks.inputs import Loaded, users_model
from auditloop.tasks.job import Job


@dataclass(frozen=True)
class AuditedModel:
    # Each audit loads the model for itself: the user's object need be neither picklable nor thread-safe.
    load: Callable[[], Model | None]
    rows: np.ndarray  # a mask over the history
    description: str
    findings: list[Finding] = field(default_factory=list)

    def bind(self, loaded: Loaded) -> tuple[pd.DataFrame, Decider]:
        """The rows that it is audited on, and the model ready for them."""
        if np.array_equal(self.rows, loaded.in_period):
            frame = loaded.frame
        else:
            frame = loaded.history[self.rows].reset_index(drop=True)
        return frame, Decider(self.load(), frame, loaded.roles)


def choose_model(job: Job, loaded: Loaded, trainers_result: AuditResult | None = None) -> AuditedModel:
    if job.model_source:
        return _users_own(job, loaded)
    if job.config.model:
        return _trained_here(job, loaded)
    assert job.config.trainer and trainers_result
    trained = job.config.trainer.trained_model(trainers_result, loaded.history, loaded.roles)
    return AuditedModel(partial(_from_text, trained.text), trained.rows, trained.description)


def _users_own(job: Job, loaded: Loaded) -> AuditedModel:
    source = job.model_source
    assert source
    kind = type(getattr(job.model, "estimator", None) if isinstance(job.model, Model) else job.model).__name__
    description = source.python or source.file or f"a {kind} given in Python"
    audited = AuditedModel(partial(users_model, job), loaded.in_period, description)
    frame, model = audited.bind(loaded)
    decided = model.decide(frame)
    if loaded.roles.decision:
        audited.findings.extend(proof.agreement(decided, loaded.roles.is_favourable(frame, "decision")))
    return audited


def _trained_here(job: Job, loaded: Loaded) -> AuditedModel:
    from auditloop.models.training import train_model

    config = job.config.model
    assert config
    trained, unseen = train_model(loaded.frame, config, loaded.roles, job.config.settings.seed)
    rows = loaded.in_period.copy()
    rows[rows] = unseen
    description = f"a {config.train} model trained here on {(~unseen).sum():,} other rows"
    return AuditedModel(partial(Model, trained.estimator, trained.threshold, trained.features), rows, description)


def _from_text(text: str) -> Model:
    from auditloop.models.stored import from_text

    return Model(from_text(text))
