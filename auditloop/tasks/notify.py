"""Telling the user's webhook of crossed limits and failed runs."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath
from typing import Any

import httpx

from auditloop.core.errors import InputError, UnreachableError
from auditloop.core.locations import filesystem
from auditloop.reports.kit.view import shown_message
from auditloop.store.reader import find_runs
from auditloop.store.writer import replace_file
from auditloop.tasks.job import Job
from auditloop.tasks.outcome import JobOutcome
from auditloop.tasks.publish import outcome_of
from auditloop.tasks.sharing import shareable

MAX_LISTED = 100  # findings in an artifact or a webhook call
MAX_REDIRECTS = 5
_LISTED_COLUMNS = ("status", "audit", "check", "subject", "key", "onset", "amount")
OWED = "webhook"  # the folder of the notes
_NEWS = {"new": "New", "ongoing": "Going on from earlier periods", "cleared": "Cleared"}
# Teams's Workflows take an Adaptive Card, and nothing else.
_TEAMS = (".logic.azure.com", ".powerplatform.com", ".powerautomate.com", ".flow.microsoft.com")


def listed_findings(job: Job, findings: list[dict]) -> list[dict]:
    """Those of a `shareable` outcome, as a webhook or an artifact lists them."""
    min_cell = job.config.settings.report.min_cell
    listed = []
    for finding in findings[:MAX_LISTED]:
        item = {column: finding[column] for column in _LISTED_COLUMNS}
        item["message"] = shown_message(finding, min_cell)
        listed.append(item)
    return listed


def webhook_url(variable: str) -> str:
    url = os.environ.get(variable, "")
    if not url.startswith(("http://", "https://")):
        raise InputError(f"schedule.webhook_env names the environment variable {variable}, which holds no http(s) URL.")
    return url


def is_news(job: Job, outcome: JobOutcome) -> bool:
    if not job.config.settings.schedule.webhook_env:
        return False
    with suppress(Exception):  # a store that cannot be read is reported by the call itself
        outcome = shareable(outcome)
    return bool(outcome.exit_code or _crossed(outcome) or outcome.n_news.get("cleared"))


def notify(job: Job, outcome: JobOutcome) -> None:
    """A note in the store says that the call is owed, until it has been made."""
    owed = None
    if outcome.location:
        run_id = outcome.location.rpartition("/")[2]
        owed = f"{job.home}/{OWED}/{outcome.period}_{run_id}"
        with suppress(Exception):  # the call matters more than the note
            replace_file(owed, b"")
    variable = job.config.settings.schedule.webhook_env
    url = webhook_url(str(variable))
    body = _body(job, shareable(outcome))
    # The URL is a secret, and httpx quotes it in its errors.
    try:
        with _unlogged():
            _post(httpx.URL(url), body)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise UnreachableError(f"The webhook could not be reached ({type(error).__name__}).") from None
    if owed:
        _strike_off(owed)


@contextmanager
def _unlogged() -> Iterator[None]:
    """httpx logs the URL of each request at INFO. Other threads' requests are logged as before."""
    own_thread = threading.get_ident()

    def is_another_threads(record: logging.LogRecord) -> bool:
        return threading.get_ident() != own_thread

    logger = logging.getLogger("httpx")
    logger.addFilter(is_another_threads)
    try:
        yield
    finally:
        logger.removeFilter(is_another_threads)


def still_owed(job: Job) -> list[JobOutcome]:
    """The stored runs that the webhook has not been told of, unless their period has had a newer one since."""
    if not job.config.settings.schedule.webhook_env:
        return []
    outcomes = []
    with suppress(Exception):  # a store that cannot be read is reported by the steps that need it
        for note in _open_notes(job):
            period, _, run_id = note.rpartition("_")
            runs = find_runs(f"{job.home}/{period}")
            if not runs:
                continue
            newest = runs[-1]
            if newest.run_id == run_id and newest.has_its_tables:
                outcomes.append(outcome_of(newest))
    return outcomes


def _open_notes(job: Job) -> list[str]:
    fs, folder = filesystem(f"{job.home}/{OWED}")
    names = {PurePosixPath(path).name for path in fs.find(folder)}
    notes = []
    for name in sorted(names):
        if not name.endswith(".sent") and f"{name}.sent" not in names:
            notes.append(name)
    return notes


def _strike_off(note: str) -> None:
    fs, path = filesystem(note)
    try:
        fs.rm_file(path)
    except OSError:  # write-once storage
        with suppress(OSError):
            replace_file(f"{note}.sent", b"")


def _body(job: Job, outcome: JobOutcome) -> dict[str, Any]:
    crossed = _crossed(outcome)
    body: dict[str, Any] = {
        "name": outcome.name,
        "period": outcome.period,
        "status": outcome.status,
        "exit_code": outcome.exit_code,
        "location": outcome.location,
        "errors": outcome.errors,
        "n_findings": len(crossed),
        "findings": listed_findings(job, crossed),
    }
    text = f"auditloop {outcome.name}, period {outcome.period}: {outcome.status}, {len(crossed)} limit(s) crossed."
    for kind, heading in _NEWS.items():
        breaches = outcome.news.get(kind, [])
        listed = listed_findings(job, breaches)
        for item, breach in zip(listed, breaches, strict=True):
            item["began"] = breach["opened"]
        count = outcome.n_news.get(kind, 0)
        body[kind] = listed
        body[f"n_{kind}"] = count
        if count:
            text += f" {heading}: {count:,}."
    body["text"] = text
    return body


def _as_teams_card(text: str) -> dict[str, Any]:
    block = {"type": "TextBlock", "text": text, "wrap": True}
    card = {"type": "AdaptiveCard", "version": "1.2", "body": [block]}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}


def _may_follow(url: httpx.URL, status_code: int, target: httpx.URL) -> bool:
    """Any other redirect would drop the body, or take the findings somewhere that the user did not name."""
    if status_code not in (307, 308) or target.host != url.host:
        return False
    is_same_service = target.scheme == url.scheme and target.port == url.port
    is_plain_https = target.scheme == "https" and target.port is None
    return is_same_service or is_plain_https


def _post(url: httpx.URL, body: dict[str, Any]) -> None:
    if f".{url.host}".endswith(_TEAMS):
        body = body | _as_teams_card(body["text"])
    for _ in range(MAX_REDIRECTS):
        response = httpx.post(url, json=body, timeout=20)
        if response.is_success:
            return
        if not response.has_redirect_location:
            raise UnreachableError(f"The webhook answered {response.status_code}.")
        target = url.join(response.headers["location"])
        if not _may_follow(url, response.status_code, target):
            break
        url = target
    raise InputError(
        f"The webhook answered {response.status_code}, a redirect that is not followed. "
        "Put its final address in the variable that schedule.webhook_env names."
    )


def _crossed(outcome: JobOutcome) -> list[dict]:
    return [row for row in outcome.attention if row["status"] != "undetermined"]
