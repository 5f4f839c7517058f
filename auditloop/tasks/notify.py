"""Telling the user's webhook of crossed limits and failed runs."""

import os

import httpx

from auditloop.core.errors import InputError, UnreachableError
from auditloop.reports.kit.view import shown_message
from auditloop.tasks.job import Job
from auditloop.tasks.outcome import Outcome

MAX_LISTED = 100  # findings in an artifact or a webhook call


def listed_findings(job: Job, findings: list[dict]) -> list[dict]:
    """The findings that leave the store, with small cells hidden as in the report."""
    listed = []
    for row in findings[:MAX_LISTED]:
        message = shown_message(row, job.config.settings.report.min_cell)
        listed.append({key: row[key] for key in ("status", "audit", "check", "subject", "key")} | {"message": message})
    return listed


def webhook_url(variable: str) -> str:
    if not os.environ.get(variable, "").startswith(("http://", "https://")):
        raise InputError(f"schedule.webhook_env names the environment variable {variable}, which holds no http(s) URL.")
    return os.environ[variable]


def is_news(job: Job, outcome: Outcome) -> bool:
    return bool(job.config.settings.schedule.webhook_env and (outcome.exit_code or _crossed(outcome)))


def notify(job: Job, outcome: Outcome) -> None:
    crossed = _crossed(outcome)
    body = {key: getattr(outcome, key) for key in ("name", "period", "status", "exit_code", "location", "errors")}
    body["text"] = (
        f"auditloop {outcome.name}, period {outcome.period}: {outcome.status}, {len(crossed)} limit(s) crossed."
    )
    body["findings"] = listed_findings(job, crossed)
    url = webhook_url(str(job.config.settings.schedule.webhook_env))
    # The URL is a secret, and httpx quotes it in its errors.
    try:
        response = httpx.post(url, json=body, timeout=20)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise UnreachableError(f"The webhook could not be reached ({type(error).__name__}).") from None
    if not response.is_success:
        raise UnreachableError(f"The webhook answered {response.status_code}.")


def _crossed(outcome: Outcome) -> list[dict]:
    return [row for row in outcome.attention if row["status"] != "undetermined"]
