"""The model stage: which model is audited, and on which rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from auditloop.core.errors import ModelFailedError
from auditloop.core.findings import Finding
from auditloop.core.result import AuditResult
from auditloop.models.decider import Decider, Model
from auditloop.models.proof import Answer, Proof, prove
from auditloop.models.worker import end_idle_workers
from auditloop.tasks.inputs import Loaded, users_model
from auditloop.tasks.job import Job


@dataclass(frozen=True)
class AuditedModel:
    rows: np.ndarray  # a mask over the history
    description: str
    trained: Model | None = None  # the user's own is not carried, but opened by each stage that needs it
    proof: Proof | None = None

    @property
    def findings(self) -> list[Finding]:
        return self.proof.findings if self.proof else []

    @contextmanager
    def bound(self, job: Job, loaded: Loaded) -> Iterator[tuple[pd.DataFrame, Decider]]:
        """The rows that it is audited on, and the model ready for them."""
        if np.array_equal(self.rows, loaded.in_period):
            frame = loaded.for_model
        else:
            frame = loaded.history[self.rows].reset_index(drop=True)
        with users_model(job) as own:
            yield frame, Decider(self.trained or own, frame, loaded.roles)


@contextmanager
def ending_model_processes() -> Iterator[None]:
    """For a whole command, so that it leaves none behind."""
    try:
        yield
    finally:
        end_idle_workers()


def choose_model(job: Job, loaded: Loaded, trainers_result: AuditResult | None = None) -> AuditedModel:
    if job.model_source:
        return _users_own(job, loaded)
    if job.config.model:
        return _trained_here(job, loaded)
    assert job.config.trainer and trainers_result
    trained = job.config.trainer.trained_model(trainers_result, loaded.history, loaded.roles)
    return AuditedModel(trained.rows, trained.description, _from_text(trained.text))


def _users_own(job: Job, loaded: Loaded) -> AuditedModel:
    source = job.model_source
    assert source
    kind = type(getattr(job.model, "estimator", None) if isinstance(job.model, Model) else job.model).__name__
    description = source.python or source.file or f"a {kind} given in Python"
    if loaded.model_failure:
        raise ModelFailedError(loaded.model_failure)
    audited = AuditedModel(loaded.in_period, description)
    with audited.bound(job, loaded) as (frame, model):
        proof = prove(model, frame, loaded.roles, job.config.settings.seed)
    if len(frame) < loaded.n_in_period:
        message = f"These answers rest on a sample of {len(frame):,} of the {loaded.n_in_period:,} rows."
        proof.answers.append(Answer("sample", "ok", message, len(frame)))
    return replace(audited, proof=proof)


def _trained_here(job: Job, loaded: Loaded) -> AuditedModel:
    from auditloop.models.training import train_model

    config = job.config.model
    assert config
    trained, unseen = train_model(loaded.frame, config, loaded.roles, job.config.settings.seed)
    rows = loaded.in_period.copy()
    rows[rows] = unseen
    description = f"a {config.train} model trained here on {(~unseen).sum():,} other rows"
    return AuditedModel(rows, description, trained)


def _from_text(text: str) -> Model:
    from auditloop.models.stored import from_text

    return Model(from_text(text))
