"""The stages as Prefect tasks, with logging, progress and, for network steps only, retries."""

import os
import re
from collections.abc import Callable
from functools import partial

import httpx
from prefect import get_run_logger, task
from prefect.artifacts import create_table_artifact
from prefect.cache_policies import NO_CACHE
from prefect.runtime import task_run

from auditloop.core import progress
from auditloop.core.errors import InputError, UnreachableError
from auditloop.core.locations import is_url
from auditloop.reports.history import render_history
from auditloop.reports.manifest import FAILED
from auditloop.reports.store import find_runs
from auditloop.reports.view import shown_message
from auditloop.reports.writing import replace_file
from auditloop.tasks import stages
from auditloop.tasks.job import Job, Outcome, Stage
from auditloop.tasks.publish import publish

RETRY_DELAYS = [1.0, 5.0, 20.0]
MAX_LISTED = 100  # findings in an artifact or a webhook call
step = partial(task, cache_policy=NO_CACHE, persist_result=False)
network_step = partial(step, retries=len(RETRY_DELAYS), retry_delay_seconds=RETRY_DELAYS)


def _watched(name: str, job: Job, work: Callable[[], Stage]) -> Stage:
    with progress.watching(job.label, name):
        stage = work()
    if stage.status == FAILED:
        get_run_logger().error("%s failed: %s", name, stage.trace or stage.message)
    return stage


def _may_retry() -> bool:
    return task_run.get_run_count() <= len(RETRY_DELAYS)


@network_step(task_run_name="ingest {job.label}")
def ingest(job: Job) -> Stage:
    stage = _watched("ingest", job, lambda: stages.ingest(job))
    if stage.failed_with(UnreachableError) and _may_retry():
        stage.require()
    return stage


@step(task_run_name="validate {job.label}")
def validate(job: Job, ingested: Stage) -> Stage:
    return _watched("validate", job, lambda: stages.validate(job, ingested))


@step(task_run_name="model {job.label}")
def choose_model(job: Job, ingested: Stage, validated: Stage, feedback: Stage | None = None) -> Stage:
    return _watched("model", job, lambda: stages.model(job, ingested, validated, feedback))


@step(task_run_name="{name} {job.label}")
def run_audit(name: str, job: Job, ingested: Stage, validated: Stage, subject: Stage | None = None) -> Stage:
    return _watched(name, job, lambda: stages.audit(name, job, ingested, validated, subject))


@network_step(task_run_name="store {job.label}")
def store(job: Job, finished: list[Stage]) -> Stage:
    stage = _watched("report", job, lambda: Stage.attempt("store", lambda: publish(job, finished)))
    if not stage.ok and is_url(job.out) and not stage.failed_with(InputError) and _may_retry():
        stage.require()
    return stage


@step
def draw_history(job: Job) -> Stage:
    return Stage.attempt(
        "history", lambda: replace_file(f"{job.home}/index.html", render_history(find_runs(job.home)).encode())
    )


def _listed(job: Job, outcome: Outcome) -> list[dict]:
    """The findings that leave the store, with small cells hidden as in the report."""
    least = job.config.report.min_cell
    return [
        {key: row[key] for key in ("status", "audit", "check", "subject")} | {"message": shown_message(row, least)}
        for row in outcome.attention[:MAX_LISTED]
    ]


def show_findings(job: Job, outcome: Outcome) -> None:
    key = re.sub(r"[^a-z0-9]+", "-", f"findings-{outcome.name}-{outcome.period}".lower()).strip("-")
    errors = [
        {"status": "error", "audit": "", "check": "", "subject": "", "message": error} for error in outcome.errors
    ]
    summary = f"{len(outcome.attention)} finding(s) need attention in period {outcome.period}."
    create_table_artifact([*errors, *_listed(job, outcome)], key, summary)


def webhook_url(variable: str) -> str:
    if not os.environ.get(variable, "").startswith(("http://", "https://")):
        raise InputError(f"schedule.webhook_env names the environment variable {variable}, which holds no http(s) URL.")
    return os.environ[variable]


@network_step(task_run_name="notify {job.label}")
def notify(job: Job, outcome: Outcome) -> None:
    crossed = [row for row in _listed(job, outcome) if row["status"] != "undetermined"]
    text = f"auditloop {outcome.name}, period {outcome.period}: {outcome.status}, {len(crossed)} limit(s) crossed."
    body = {key: getattr(outcome, key) for key in ("name", "period", "status", "exit_code", "location", "errors")}
    # The URL is a secret, and httpx quotes it in its errors.
    try:
        response = httpx.post(
            webhook_url(str(job.config.schedule.webhook_env)),
            json=body | {"text": text, "findings": crossed},
            timeout=20,
        )
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise UnreachableError(f"The webhook could not be reached ({type(error).__name__}).") from None
    if not response.is_success:
        raise UnreachableError(f"The webhook answered {response.status_code}.")
