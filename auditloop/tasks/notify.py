"""Making the calls that the user's webhook is owed: each at least once, and in order."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import httpx

from auditloop.config import Config
from auditloop.core.errors import InputError, UnreachableError
from auditloop.store.journal import Call, Entry, Journal, journal_lock
from auditloop.tasks.alerts import next_entry
from auditloop.tasks.job import Job
from auditloop.tasks.outcome import JobOutcome
from auditloop.tasks.payload import call_of_failure

MAX_REDIRECTS = 5
_ABOUT_THE_BODY = (400, 413, 422)  # HTTP statuses
# Teams's Workflows take an Adaptive Card, and nothing else.
_TEAMS = (".logic.azure.com", ".powerplatform.com", ".powerautomate.com", ".flow.microsoft.com")


class BodyRefusedError(UnreachableError):
    """The receiver is up, and will not take this one call."""


@dataclass(frozen=True)
class Webhook:
    """
    Args:
        name: The audit's.
        variable: The environment variable that holds the URL.
        home: The audit's folder in the store; None if the config is too broken to say.
        min_cell: The fewest people whose figures may be told.
    """

    name: str
    variable: str
    home: str | None
    min_cell: int = 0

    @classmethod
    def of(cls, config: Config, store: str) -> "Webhook | None":
        variable = config.settings.schedule.webhook_env
        if not variable:
            return None
        return cls(config.name, variable, f"{store}/{config.name}", config.settings.report.min_cell)

    def send(self, call: Call) -> None:
        url = webhook_url(self.variable)
        # The URL is a secret, and httpx quotes it in its errors.
        try:
            with _unlogged():
                _post(httpx.URL(url), call)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise UnreachableError(f"The webhook could not be reached ({type(error).__name__}).") from None


def webhook_url(variable: str) -> str:
    url = os.environ.get(variable, "")
    if not url.startswith(("http://", "https://")):
        raise InputError(f"schedule.webhook_env names the environment variable {variable}, which holds no http(s) URL.")
    return url


def notify(job: Job, failure: JobOutcome | None = None) -> None:
    """Tell of all that has been stored or withdrawn, by whichever command; or else of a failure that is not stored."""
    webhook = Webhook.of(job.config, job.out)
    assert webhook
    if failure:
        notify_of_failure(webhook, failure)
    else:
        _catch_up(webhook, job.home)


def notify_of_failure(webhook: Webhook, outcome: JobOutcome) -> None:
    """The store may be what failed, so the call goes into the journal only if it cannot be made."""
    call = call_of_failure(outcome)
    try:
        webhook.send(call)
    except UnreachableError:
        if webhook.home:
            with suppress(Exception), journal_lock(webhook.home):
                _keep(Journal(webhook.home), call)
        raise
    if webhook.home:
        with suppress(Exception), journal_lock(webhook.home):
            _strike_off(Journal(webhook.home), call)
        with suppress(Exception):  # a command that cannot start still makes the calls of one that was killed
            _catch_up(webhook, webhook.home)


def _keep(journal: Journal, call: Call) -> None:
    if call not in journal.owed:
        journal.append(Entry(calls=[call]))


def _strike_off(journal: Journal, call: Call) -> None:
    """An earlier try may have left it there."""
    if call in journal.owed:
        journal.mark_sent(call)


def _catch_up(webhook: Webhook, home: str) -> None:
    with journal_lock(home):
        journal, unrecorded = _record_news(webhook, home)
        refusals = []
        for call in journal.owed + unrecorded:
            try:
                webhook.send(call)
            except BodyRefusedError as error:  # it stays owed, and must not hold back the others for ever
                refusals.append(error)
            else:
                journal.mark_sent(call)
    if refusals:
        raise refusals[0]


def _record_news(webhook: Webhook, home: str) -> tuple[Journal, list[Call]]:
    """With the calls that the journal could not take, as on a full disk. They are made all the same."""
    while True:
        journal = Journal(home)
        entry = next_entry(home, journal, webhook.min_cell)
        if entry is None:
            return journal, []
        try:
            journal.append(entry)
        except FileExistsError:
            if Journal(home).n_entries > journal.n_entries:
                continue  # another command was first
            return journal, entry.calls
        except OSError:
            return journal, entry.calls
        return journal, []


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
        if response.status_code in _ABOUT_THE_BODY:
            raise BodyRefusedError(f"The webhook answered {response.status_code} to the call {body['id']}.")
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
