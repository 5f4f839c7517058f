"""The model stage: which model is audited, and on which rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError, ModelFailedError
from auditloop.core.findings import About, Finding
from auditloop.core.result import AuditResult
from auditloop.models.decider import Decider, Model
from auditloop.models.validation import messages
from auditloop.models.validation.checks import ModelValidation, ValidationRow, validate_model
from auditloop.models.worker.client import end_idle_workers
from auditloop.tasks.job import Job
from auditloop.tasks.open_settings import settled_audit
from auditloop.tasks.period_inputs import PeriodInputs
from auditloop.tasks.users_model import amount_end, users_model


class ModelInDoubtError(InputError, ModelFailedError):
    """The model may be another than the one that decided, or fed wrongly. It fails only the audits that need it."""


@dataclass(frozen=True)
class AuditedModel:
    rows: np.ndarray  # a mask over the history
    description: str
    trained: Model | None = None  # the user's own is not carried, but opened by each stage that needs it
    proof: ModelValidation | None = None
    is_too_early: bool = False  # whether the audit that trains it has too little history to have done so

    @property
    def findings(self) -> list[Finding]:
        return self.proof.findings if self.proof else []

    @property
    def is_in_doubt(self) -> bool:
        return bool(self.proof and self.proof.objections)

    def require_no_doubt(self) -> None:
        if self.proof and self.is_in_doubt:
            raise ModelInDoubtError(self.proof.refusal)

    @contextmanager
    def bound(self, job: Job, inputs: PeriodInputs) -> Iterator[tuple[pd.DataFrame, Decider]]:
        """The rows that it is audited on, and the model ready for them."""
        if np.array_equal(self.rows, inputs.in_period):
            frame = inputs.for_model
        else:
            frame = inputs.history[self.rows].reset_index(drop=True)
        config = job.config
        with users_model(job) as brought:
            if brought is None or config.data is None:
                model = Decider(self.trained, frame, inputs.roles)
            else:
                brought = _with_its_purpose(brought, job)
                model = Decider(brought, frame, inputs.roles, config.data.missing_in, amount_end(job))
            # A stand-in, or a candidate that an audit stored, does not claim to have decided, unless it is called live.
            is_live = config.model and config.model.live
            is_stand_in = model.scorer.trained_here and not is_live
            if is_stand_in and model.differs_from_log(frame, inputs.roles):
                model.challenger = True
            yield frame, model


@contextmanager
def ending_model_processes() -> Iterator[None]:
    """For a whole command, so that it leaves none behind."""
    try:
        yield
    finally:
        end_idle_workers()


def choose_model(job: Job, inputs: PeriodInputs, trainers_result: AuditResult | None = None) -> AuditedModel:
    if job.model_source:
        return _users_own(job, inputs)
    if job.config.model:
        return _trained_here(job, inputs)
    trainer = job.config.trainer
    assert trainer and trainers_result
    trainer = settled_audit(trainer.name, job, inputs)
    trained = trainer.trained_model(trainers_result, inputs.history, inputs.roles)
    if trained is None:
        no_rows = np.zeros(len(inputs.in_period), dtype=bool)
        description = f"none yet, as the period is too early for the {trainer.name} audit to train one"
        return AuditedModel(no_rows, description, is_too_early=True)
    return AuditedModel(trained.rows, trained.description, _from_text(trained.text))


def _describe_users_own(job: Job) -> str:
    source = job.model_source
    assert source
    estimator = job.model
    if isinstance(estimator, Model):
        estimator = estimator.estimator
    return source.python or source.file or f"a {type(estimator).__name__} given in Python"


def _users_own(job: Job, inputs: PeriodInputs) -> AuditedModel:
    if inputs.model_failure:
        raise ModelFailedError(inputs.model_failure)
    audited = AuditedModel(inputs.in_period, _describe_users_own(job))
    with audited.bound(job, inputs) as (frame, model):
        proof = validate_model(model, frame, inputs.roles, job.config.settings.seed)
    if len(frame) < inputs.n_in_period:
        message = f"These checks rest on a sample of {len(frame):,} rows."
        proof.answers.append(ValidationRow("sample", "ok", message, len(frame)))
    if proof.objections:
        if all(needs.model for needs in job.config.needs.values()):
            raise InputError(proof.refusal)
        proof.findings.add("withheld", About("the model"), messages.withheld(), None)
    return replace(audited, proof=proof)


def _with_its_purpose(model: Model, job: Job) -> Model:
    """With `challenger` and `overrides`, which an object that was given in Python may set in place of the config."""
    source = job.model_source
    assert source and job.config.model
    challenger = source.challenger
    overrides = job.config.model.overrides
    if "overrides" in source.model_fields_set:
        overrides = source.overrides
    if isinstance(job.model, Model):
        challenger = challenger or job.model.challenger
        overrides = max(overrides, job.model.overrides)
    return replace(model, challenger=challenger, overrides=overrides)


def _trained_here(job: Job, inputs: PeriodInputs) -> AuditedModel:
    from auditloop.models.fitting.training import train_model

    config = job.config.model
    assert config
    trained, is_held_out = train_model(inputs.frame, config, inputs.roles, job.config.settings.seed)
    rows = inputs.in_period.copy()
    rows[rows] = is_held_out
    n_training_rows = np.count_nonzero(~is_held_out)
    description = f"a {config.train} model trained here on {n_training_rows:,} other rows"
    return AuditedModel(rows, description, trained)


def _from_text(text: str) -> Model:
    from auditloop.models.fitting.stored import from_text

    return Model(from_text(text))
