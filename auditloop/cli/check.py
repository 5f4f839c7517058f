"""What `auditloop check` says of a config that is ready."""

from typing import Any

from auditloop.config import load_config
from auditloop.data.quality.gate import warnings_of
from auditloop.flows.preflight import check_job
from auditloop.flows.schedule import known_cron
from auditloop.reports import reading
from auditloop.tasks.job import Job, one_job
from auditloop.tasks.model import ending_model_processes
from auditloop.tasks.period_inputs import PeriodInputs

MAX_COLUMNS = 60


def check(config: str, period: str | None) -> tuple[dict[str, Any], list[str]]:
    """The summary for --json, and the lines for a person."""
    job = one_job(load_config(config), period, None)
    if cron := job.config.settings.schedule.cron:
        known_cron(cron, "schedule.cron")
    with ending_model_processes():
        work = check_job(job)
    for stage in job.checked.values():
        if stage.error:
            raise stage.error
    inputs = job.checked["ingest"].value
    notes = _notes(inputs)
    warnings = _warnings(job)

    lines = [f"{job.config.path.name} is ready to run."]
    for stage_name, description in work.items():
        lines.append(f"  {stage_name}: {description}")
    if inputs.reading:
        lines += ["", "How the table was understood:"]
        lines += _reading(inputs.reading)
    lines += _model_validation(job)
    if notes or warnings:
        lines += ["", *notes]
        lines += [f"Warning: {message}" for message in warnings]
    summary = {
        "exit_code": 0,
        "work": work,
        "notes": notes,
        "warnings": warnings,
        "reading": inputs.reading,
    }
    return summary, lines


def _notes(inputs: PeriodInputs) -> list[str]:
    if inputs.ingested is None:
        return []
    notes = []
    for reason, count in inputs.ingested.dropped.items():
        notes.append(f"Dropped {count:,} rows: {reason}.")
    for table, count in inputs.ingested.unmatched.items():
        notes.append(f"{count:,} of {inputs.n_in_period:,} rows have no match in {table}.")
    return notes + inputs.ingested.notes


def _warnings(job: Job) -> list[str]:
    rules = job.checked["validate"].value
    findings = list(warnings_of(rules))
    if "model" in job.checked:
        model = job.checked["model"].value
        findings += [finding for finding in model.findings if finding.status == "warn"]
    return [finding.message for finding in findings]


def _model_validation(job: Job) -> list[str]:
    stage = job.checked.get("model")
    if stage is None or stage.value.proof is None:
        return []
    lines = ["", "Is this the model that decided?"]
    for answer in stage.value.proof.answers:
        if answer.status != "warn":
            lines.append(f"  {answer.status}: {answer.message}")
    return lines


def _reading(rows: list[dict[str, Any]]) -> list[str]:
    described = reading.lines(rows)
    lines = []
    for line in described[:MAX_COLUMNS]:
        if line.role == "other":
            lines.append(f"  {line.column}: {'; '.join(line.sentences)}")
        else:
            lines.append(f"  {line.column} ({line.role})")
            lines += [f"    {sentence}" for sentence in line.sentences]
    n_more = len(described) - MAX_COLUMNS
    if n_more > 0:
        lines.append(f"  and {n_more:,} more columns")
    return lines
