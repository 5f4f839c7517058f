"""From the stages' results to a run that is ready to be stored."""

import platform
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version

import pyarrow as pa

from auditloop import __version__
from auditloop.core.errors import GateError, InputError
from auditloop.core.findings import Finding, severity_rank
from auditloop.core.privacy import CENSUS
from auditloop.core.result import FINDINGS, AuditResult
from auditloop.data.quality.gate import VALIDATION, warnings_of
from auditloop.data.quality.reading import READING, period_counts
from auditloop.models.validation.checks import MODEL_VALIDATION
from auditloop.store.manifest import Manifest, ModelRecord, RowCounts
from auditloop.store.writer import new_run_id
from auditloop.tasks.census import census
from auditloop.tasks.job import Job
from auditloop.tasks.model import AuditedModel
from auditloop.tasks.outcome import StageResult
from auditloop.tasks.period_inputs import PeriodInputs
from auditloop.tasks.spellings import without_few_people

_PACKAGES = "numpy pandas pyarrow duckdb scipy scikit-learn lightgbm econml optuna prefect great-expectations"
Stages = Mapping[str, StageResult]


@dataclass(frozen=True)
class Draft:
    """A run that is not stored yet."""

    manifest: Manifest
    tables: dict[str, pa.Table]
    models: dict[str, str]
    details: list[str] = field(default_factory=list)  # of what failed as it was stored; for the terminal alone


def assemble(job: Job, stages: Stages) -> Draft:
    results: list[AuditResult] = []
    tables: dict[str, pa.Table] = {}
    models: dict[str, str] = {}
    for name in job.config.audits:
        if stages[name].succeeded:
            result = stages[name].value
            results.append(result)
            tables |= result.tables
            models |= result.models
    tables[FINDINGS.name] = _findings(stages, results)

    gate = stages["validate"]
    tables[VALIDATION.name] = _validation(gate)
    if gate.succeeded:
        inputs = stages["ingest"].value
        tables[READING.name] = READING.build(inputs.reading)
        tables[CENSUS.name] = census(job, inputs, tables)
    model = _audited_model(stages)
    if model and model.proof:
        answers = [asdict(answer) for answer in model.proof.answers]
        tables[MODEL_VALIDATION.name] = MODEL_VALIDATION.build(answers)

    manifest = _manifest(job, stages, tables[FINDINGS.name])
    if job.config.settings.report.min_cell:
        if gate.succeeded:
            manifest.spellings = without_few_people(manifest.spellings, tables[CENSUS.name])
        else:  # nobody was counted
            manifest.spellings = {}
    return Draft(manifest, tables, models)


def _audited_model(stages: Stages) -> AuditedModel | None:
    stage = stages.get("model")
    if stage is None or not stage.succeeded:
        return None
    return stage.value


def _validation(gate: StageResult) -> pa.Table:
    if isinstance(gate.error, GateError):
        return VALIDATION.build(gate.error.rows)
    return VALIDATION.build(gate.value or ())


def _findings(stages: Stages, results: list[AuditResult]) -> pa.Table:
    """Worst first; among equals, the data's, the model's, and then each audit's."""
    about_inputs: list[Finding] = []
    gate = stages["validate"]
    if gate.succeeded:
        about_inputs += warnings_of(gate.value)
    model = _audited_model(stages)
    if model:
        about_inputs += model.findings
    rows = [finding.as_row() for finding in about_inputs]
    for result in results:
        rows += result.tables[FINDINGS.name].to_pylist()
    rows.sort(key=severity_rank)
    return FINDINGS.build(rows)


def _exit_code(stages: Stages, findings: pa.Table) -> int:
    errors = [stage.error for stage in stages.values() if stage.record.status == "failed"]
    if errors:
        is_bad_input = all(isinstance(error, InputError) for error in errors)
        return 2 if is_bad_input else 1
    fails_run = findings["fails_run"].to_pylist()
    return 3 if any(fails_run) else 0


def _manifest(job: Job, stages: Stages, findings: pa.Table) -> Manifest:
    config = job.config
    inputs: PeriodInputs | None = stages["ingest"].value
    as_of = job.local_now
    if inputs and inputs.as_of:
        as_of = inputs.as_of
    records = {}
    for name in ("ingest", "validate", "model", *config.audits):
        if name in stages:
            records[name] = stages[name].record
    manifest = Manifest(
        name=config.name,
        period=job.label,
        run_id=new_run_id(),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        as_of=as_of.isoformat(timespec="seconds"),
        seed=config.settings.seed,
        exit_code=_exit_code(stages, findings),
        stages=records,
        findings=Counter(findings["status"].to_pylist()),
        config=config.as_json(),
        versions=_versions(),
    )
    if inputs:
        _record_inputs(manifest, inputs)
        for name, keys in inputs.settled.items():
            manifest.config[name] |= keys
    model = _audited_model(stages)
    if model:
        n_rows = int(model.rows.sum())
        manifest.model = ModelRecord(description=model.description, rows=n_rows)
    return manifest


@cache
def _versions() -> dict[str, str]:
    versions = {"auditloop": __version__, "python": platform.python_version()}
    for package in _PACKAGES.split():
        versions[package] = version(package)
    return versions


def _record_inputs(manifest: Manifest, inputs: PeriodInputs) -> None:
    manifest.fingerprint = inputs.fingerprint
    manifest.hashes = inputs.hashes
    manifest.checksum = inputs.checksum
    manifest.spellings = inputs.spellings
    ingested = inputs.ingested
    if ingested is None:
        return
    manifest.inputs = ingested.inputs
    manifest.notes = ingested.notes
    manifest.people = inputs.people
    first_and_last = None
    if inputs.roles.time:
        periods = period_counts(ingested.rows, inputs.roles).index
        if len(periods):
            first_and_last = [periods[0], periods[-1]]
    manifest.rows = RowCounts(
        read=ingested.read,
        dropped=ingested.dropped,
        added=ingested.added,
        unmatched=ingested.unmatched,
        used=len(ingested.rows),
        in_period=inputs.n_in_period,
        labels_unknown=ingested.labels_unknown,
        periods=first_and_last,
    )
