"""Storing a run: its tables, models, report and, last, its manifest."""

import platform
from collections import Counter
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import pyarrow as pa

from auditloop import __version__
from auditloop.core.errors import InputError, NoRowsError
from auditloop.core.findings import WORST_FIRST
from auditloop.core.result import FINDINGS, AuditResult
from auditloop.data.gate import VALIDATION
from auditloop.reports.manifest import FAILED, FORMAT_VERSION, Manifest
from auditloop.reports.page import render_run
from auditloop.reports.store import Run, read_table
from auditloop.reports.writing import new_run_id, writing
from auditloop.tasks.job import Job, Outcome, Stage

_PACKAGES = (
    "numpy",
    "pandas",
    "pyarrow",
    "scipy",
    "scikit-learn",
    "lightgbm",
    "econml",
    "optuna",
    "prefect",
    "great-expectations",
)


def publish(job: Job, finished: list[Stage]) -> Outcome:
    stages = {stage.name: stage for stage in finished}
    ingested = stages["ingest"]
    if ingested.failed_with(NoRowsError):
        return Outcome(job.config.name, job.label, "empty", 2, None, [str(ingested.message)], [])
    if ingested.ok and ingested.value.current_run:
        return _outcome(ingested.value.current_run, "up_to_date")

    results = [stage.value for stage in finished if isinstance(stage.value, AuditResult)]
    tables = {name: table for result in results for name, table in result.tables.items()}
    own = stages["model"].value.findings if "model" in stages and stages["model"].ok else []
    findings = FINDINGS.stack([[asdict(each) for each in own], *(result.tables["findings"] for result in results)])
    severity = [WORST_FIRST.index(status) for status in findings["status"].to_pylist()]
    tables["findings"] = findings = findings.take(
        pa.array(sorted(range(len(severity)), key=severity.__getitem__), pa.int64())
    )
    tables[VALIDATION.name] = VALIDATION.build(stages["validate"].value or ())

    manifest = _manifest(job, stages, findings)
    with writing(f"{job.home}/{job.label}/{manifest['run_id']}") as writer:
        for name, table in tables.items():
            writer.add(f"{name}.parquet", table)
        for result in results:
            for name, text in result.models.items():
                writer.add(f"models/{name}.txt", text)
        stages["report"] = Stage.attempt(
            "report", lambda: render_run(manifest | {"outputs": writer.outputs}, tables.__getitem__)
        )
        if stages["report"].ok:
            writer.add("report.html", stages["report"].value)
        run = writer.finish(manifest | _ending(stages, findings))
    return _outcome(run, "partial" if run.partial else "succeeded")


def _ending(stages: dict[str, Stage], findings: pa.Table) -> Manifest:
    failed = [stage for stage in stages.values() if stage.status == FAILED]
    code = 3 if any(findings["fails_run"].to_pylist()) else 0
    if failed:
        code = 2 if all(stage.failed_with(InputError) for stage in failed) else 1
    return {
        "exit_code": code,
        "stages": {
            name: {"status": stage.status, "seconds": round(stage.seconds, 3)}
            | ({"error": stage.message} if stage.message else {})
            | ({"traceback": stage.trace} if stage.trace else {})
            for name, stage in stages.items()
        },
    }


def _manifest(job: Job, stages: dict[str, Stage], findings: pa.Table) -> Manifest:
    inputs = stages["ingest"].value
    manifest: Manifest = {
        "format_version": FORMAT_VERSION,
        "name": job.config.name,
        "period": job.label,
        "run_id": new_run_id(),
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "as_of": job.as_of.isoformat(timespec="seconds"),
        "seed": job.config.seed,
        **_ending(stages, findings),
        "findings": dict(Counter(findings["status"].to_pylist())),
        "config": job.config.model_dump(mode="json", exclude_none=True),
        "versions": {"auditloop": __version__, "python": platform.python_version()}
        | {name: version(name) for name in _PACKAGES},
        "fingerprint": inputs.fingerprint if inputs else None,
        "hashes": inputs.hashes if inputs else {},
        "inputs": {},
        "rows": None,
        "notes": [],
        "model": None,
    }
    if inputs and (data := inputs.ingested):
        rows: dict[str, Any] = {
            "read": data.read,
            "dropped": data.dropped,
            "added": data.added,
            "used": len(data.frame),
        }
        rows |= {"in_period": len(inputs.frame), "labels_unknown": data.labels_unknown, "periods": None}
        if job.config.roles.time and len(periods := job.config.roles.periods(data.frame).categories):
            rows["periods"] = [periods[0], periods[-1]]
        manifest |= {"inputs": data.inputs, "rows": rows, "notes": data.notes}
    if "model" in stages and (subject := stages["model"].value):
        manifest["model"] = {"description": subject.description, "rows": int(subject.rows.sum())}
    return manifest


def _outcome(run: Run, status: str) -> Outcome:
    errors = [
        f"{name}: {stage['error']}" for name, stage in run.manifest["stages"].items() if stage["status"] == FAILED
    ]
    keys = ["audit", "check", "subject", "status", "value", "limit", "message", "n"]
    attention = [row for row in read_table(run, "findings").select(keys).to_pylist() if row["status"] != "ok"]
    return Outcome(run.name, run.period, status, run.exit_code, run.location, errors, attention)
