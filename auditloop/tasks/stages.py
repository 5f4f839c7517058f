"""The stages of a run as plain functions, and the checks that need no Prefect."""

from dataclasses import asdict, replace
from typing import Any

import pyarrow as pa

from auditloop.core.errors import InputError
from auditloop.core.findings import Finding
from auditloop.core.result import FINDINGS, AuditResult
from auditloop.data import gate
from auditloop.tasks.inputs import Inputs, load_inputs
from auditloop.tasks.job import Job, Stage
from auditloop.tasks.registry import AUDITS, Call, audits_with_model
from auditloop.tasks.subject import Subject, choose_subject


def ingest(job: Job) -> Stage:
    return job.done.get("ingest") or Stage.attempt("ingest", lambda: load_inputs(job))


def validate(job: Job, ingested: Stage) -> Stage:
    def checks() -> list[dict[str, Any]]:
        config = job.config
        if config.data is None:
            return []
        chances = [config.feedback.propensity] if config.feedback and config.feedback.propensity else []
        filled = [config.gaming.agent, *config.gaming.outcomes] if config.gaming else []
        return gate.validate(ingested.value.history, config.data, chances, filled)

    stage = job.done.get("validate") or _blocked("validate", ingested) or Stage.attempt("validate", checks)
    if stage.ok and (message := gate.failure(stage.value)):
        return Stage("validate", stage.value, InputError(message), stage.seconds)
    return stage


def model(job: Job, ingested: Stage, validated: Stage, feedback: Stage | None = None) -> Stage:
    return (
        job.done.get("model")
        or _blocked("model", ingested, validated, feedback)
        or Stage.attempt("model", lambda: choose_subject(job, ingested.value, feedback.value if feedback else None))
    )


def audit(name: str, job: Job, ingested: Stage, validated: Stage, subject: Stage | None = None) -> Stage:
    def work() -> AuditResult:
        result = AUDITS[name].run(_call(job, ingested.value, subject.value if subject else None))
        if not job.config.roles.weight or AUDITS[name].weighs:
            return result
        message = f"The {name} audit counts every row once. Its figures describe the rows, not the weighted population."
        note = FINDINGS.build([asdict(Finding(name, "weights", job.config.roles.weight, "undetermined", message))])
        return replace(result, tables=result.tables | {"findings": pa.concat_tables([result.tables["findings"], note])})

    return _blocked(name, ingested, validated, subject) or Stage.attempt(name, work)


def _blocked(name: str, ingested: Stage, *others: Stage | None) -> Stage | None:
    if ingested.ok and ingested.value.current_run:
        return Stage(name, skipped="up to date")
    stopped = next((stage for stage in (ingested, *others) if stage and not stage.ok), None)
    return stopped and Stage(name, skipped=f"the {stopped.name} stage did not succeed")


def _call(job: Job, inputs: Inputs, subject: Subject | None) -> Call:
    return Call(job.config, inputs, *(subject.bind(job, inputs) if subject else (inputs.frame, None)))


def preflight(job: Job) -> dict[str, str]:
    """Raise every mistake that needs no audit to find, and describe each stage's work. The job keeps what was done.

    A failed gate is not raised, since a run stores its report; it is left in `job.done`.
    """
    config = job.config
    ingested = job.done["ingest"] = ingest(job)
    inputs: Inputs = ingested.require()
    validated = job.done["validate"] = validate(job, ingested)
    if validated.value is None:
        validated.require()
    if not validated.ok:
        return {}
    work = {}
    if inputs.ingested:
        _require_groups_and_outcomes(job, inputs)
        work["data"] = f"{len(inputs.frame):,} of {inputs.ingested.read:,} rows; {len(validated.value)} checks passed"
    subject = None
    if config.model:
        job.done["model"] = model(job, ingested, validated)
        subject = job.done["model"].require()
        work["model"] = subject.description
    for name in config.audits:
        work[name] = AUDITS[name].check(_call(job, inputs, subject if name in audits_with_model(config) else None))
    return work


def _require_groups_and_outcomes(job: Job, inputs: Inputs) -> None:
    config, roles = job.config, job.config.roles
    compares = config.fairness or config.recourse or config.feedback
    for attribute in roles.protected if compares else ():
        if len(groups := roles.groups(inputs.history, attribute).categories) < 2:
            has = f"only the group {groups[0]!r}" if len(groups) else "no group"
            raise InputError(f"The protected column {attribute!r} has {has}, so there is nothing to compare.")
    if roles.label and roles.favourable is not None:
        label = roles.is_favourable(inputs.history, "label")
        if job.period is None and (label == 0).any() and not (label == 1).any():
            raise InputError(
                f"data.favourable is {roles.wanted('label')!r}, which the label {roles.label!r} never has."
            )
