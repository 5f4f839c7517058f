"""The gate and the audits as stages. Each takes the job, then what the stages before it returned."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from auditloop.audits import About, Audit, Findings, Inputs, Needs
from auditloop.audits.base import Advice, HoldoutRequest
from auditloop.core.errors import InputError
from auditloop.core.result import FINDINGS, AuditResult
from auditloop.core.wording import common
from auditloop.data.engine.grouping import Grouper
from auditloop.data.engine.origins import Origins
from auditloop.data.join.unknown_groups import require_groups_known
from auditloop.data.quality import gate
from auditloop.data.quality.outcomes import require_known_outcomes
from auditloop.tasks.job import Job
from auditloop.tasks.model import AuditedModel
from auditloop.tasks.open_settings import settled_audit
from auditloop.tasks.period_inputs import PeriodInputs
from auditloop.tasks.users_trainer import users_trainer


def validate(job: Job, inputs: PeriodInputs) -> list[dict[str, Any]]:
    """The rows of the validation table. A broken rule raises GateError, which has them too."""
    if job.config.data is None:
        return []
    probabilities: list[str] = []
    filled: list[str] = []
    payments = None
    for needs in job.config.needs.values():
        probabilities += needs.chances
        filled += needs.filled
        payments = payments or needs.payments
    ingested = inputs.ingested
    if ingested and ingested.unmatched:
        require_groups_known(inputs.period_rows, inputs.roles, ingested.unmatched, ingested.joined_columns)
    rules = gate.validate(inputs.rows, job.config.data, probabilities, filled, payments)
    require_known_outcomes(inputs.rows, inputs.roles)
    return rules


def run_audit(name: str, job: Job, inputs: PeriodInputs, model: AuditedModel | None = None) -> AuditResult:
    audit = settled_audit(name, job, inputs)
    if model and model.is_too_early:
        return _without_a_model(audit)
    with _audit_inputs(name, job, inputs, model) as audit_inputs:
        result = audit.run(audit_inputs)
    _require_declared_tables(audit, result)
    if job.config.needs[name].weights:
        return result
    return _with_note_on_weights(name, result, inputs.roles.weight)


def _require_declared_tables(audit: Audit, result: Any) -> None:
    class_name = type(audit).__name__
    if not isinstance(result, AuditResult):
        raise TypeError(f"{class_name}.run must return an AuditResult, not {type(result).__name__}")
    declared = {table.name for table in audit.tables}
    undeclared = set(result.tables) - declared - {FINDINGS.name}
    if undeclared:
        raise TypeError(f"{class_name}.tables does not list {', '.join(sorted(undeclared))}")


def _with_note_on_weights(name: str, result: AuditResult, weight: str | None) -> AuditResult:
    findings = result.tables[FINDINGS.name]
    if "weights" in findings["check"].to_pylist():
        return result
    notes = Findings(name, {})
    notes.note_unused_weight(weight)
    rows = [note.as_row() for note in notes]
    tables = dict(result.tables)
    tables[FINDINGS.name] = pa.concat_tables([findings, FINDINGS.build(rows)])
    return replace(result, tables=tables)


def _without_a_model(audit: Audit) -> AuditResult:
    findings = Findings(audit.name, {})
    findings.add("model", About("the model"), common.no_model_yet(), None)
    return AuditResult.of(findings, dict.fromkeys(audit.tables, ()))


def check_audit(name: str, job: Job, inputs: PeriodInputs, model: AuditedModel | None) -> str:
    """Raise what the audit knows will go wrong, and describe its work."""
    with _audit_inputs(name, job, inputs, model) as audit_inputs:
        return settled_audit(name, job, inputs).check(audit_inputs)


def plan_holdout(
    name: str, job: Job, inputs: PeriodInputs, model: AuditedModel | None, request: HoldoutRequest
) -> Advice:
    with _audit_inputs(name, job, inputs, model) as audit_inputs:
        return settled_audit(name, job, inputs).plan_holdout(audit_inputs, request)


def check_roles(job: Job, inputs: PeriodInputs) -> None:
    """Raise if there are no groups to compare, or the favourable label is one that no row has."""
    if any(needs.groups for needs in job.config.needs.values()):
        for attribute in inputs.roles.protected:
            _require_two_groups(inputs, attribute)
    _require_favourable_label(job, inputs)


def _require_two_groups(inputs: PeriodInputs, attribute: str) -> None:
    grouper = Grouper.of(inputs.rows, inputs.roles, [attribute])
    groups = grouper.groups(attribute).rows.categories
    if len(groups) >= 2:
        return
    message = f"The protected column {attribute!r} has fewer than two groups, so there is nothing to compare."
    cells = f"It has only the group {groups[0]!r}." if len(groups) else ""
    raise InputError(message, cells=cells)


def _require_favourable_label(job: Job, inputs: PeriodInputs) -> None:
    roles = inputs.roles
    if not roles.label or roles.favourable is None:
        return
    distinct = inputs.rows.counts(roles.label).index
    labels = pd.DataFrame({roles.label: distinct})
    is_favourable = roles.is_favourable(labels, "label")
    if job.period is None and 0 in is_favourable and 1 not in is_favourable:
        wanted = roles.wanted("label")
        raise InputError(f"data.favourable is {wanted!r}, which the label {roles.label!r} never has.")


def _origins(inputs: PeriodInputs) -> Origins | None:
    if inputs.ingested is None:
        return None
    origins = inputs.ingested.origins
    if inputs.in_period.all():
        return origins
    return origins.take(inputs.in_period)


def _periods(job: Job) -> list[str] | None:
    if job.period is None or job.config.data is None:
        return None
    first = job.period + -job.config.data.lookback
    return [str(period) for period in first.through(job.period)]


def _model_for(needs: Needs, model: AuditedModel | None) -> AuditedModel | None:
    """An audit that needs the model fails if it is in doubt. One that can do without then does."""
    if model is None:
        return None
    if needs.model:
        model.require_no_doubt()
        return model
    if needs.model_if_any and not model.is_in_doubt:
        return model
    return None


@contextmanager
def _audit_inputs(name: str, job: Job, inputs: PeriodInputs, model: AuditedModel | None) -> Iterator[Inputs]:
    config = job.config
    needs = config.needs[name]
    model = _model_for(needs, model)
    bound: Any = nullcontext((None, None))
    training_rows = None
    model_origins = None
    if model:
        if inputs.ingested and inputs.rows.is_in_memory:
            model_origins = inputs.ingested.origins.take(model.rows)
        bound = model.bound(job, inputs)
        if config.project.model == "train":
            is_training_row = inputs.in_period & ~model.rows
            training_rows = inputs.history[is_training_row]
    with bound as (model_rows, decider), users_trainer(name, job) as trainer:
        if decider and not decider.has_decisions and not needs.model_amount:
            if needs.model:
                decider.require_decisions(f"[{name}]")
            model_rows = decider = None
        partitioned = None
        if not inputs.rows.is_in_memory:
            frame = inputs.rows.head
            partitioned = inputs.rows if needs.history else inputs.period_rows
        elif needs.history:
            frame = inputs.history
        elif model and needs.model:
            frame = model_rows
        else:
            frame = inputs.frame
        yield Inputs(
            frame=frame,
            partitioned=partitioned,
            roles=inputs.roles,
            project=config.project,
            limits=config.settings.limits,
            seed=config.settings.seed,
            model=decider,
            baseline=inputs.baseline if needs.baseline else None,
            side_tables={key: inputs.side_tables[key] for key in needs.side_tables},
            model_rows=model_rows,
            training_rows=training_rows,
            origins=_origins(inputs) if needs.origins else None,
            periods=_periods(job),
            trainer=trainer,
            model_origins=model_origins,
            score_baseline=inputs.score_baseline if needs.score_baseline else None,
        )
