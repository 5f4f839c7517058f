"""Making the calls that the user's webhook is owed: each at least once, and in order."""

import os
from contextlib import suppress
from dataclasses import dataclass

from auditloop.config import Config
from auditloop.core.errors import BodyRefusedError, InputError, UnreachableError
from auditloop.imports import ONE_AT_A_TIME
from auditloop.store.journal import Call, Entry, Journal, journal_lock
from auditloop.store.log.chain import last_hash
from auditloop.tasks.alerts import next_entry
from auditloop.tasks.job import Job
from auditloop.tasks.outcome import JobOutcome
from auditloop.tasks.payload import call_of_failure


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
        with ONE_AT_A_TIME:
            from auditloop.tasks.posting import post

        post(webhook_url(self.variable), call | {"log_hash": self._last_hash()})

    def _last_hash(self) -> str | None:
        """Of the audit's log, as the call is made. The store may be what failed."""
        if self.home:
            with suppress(Exception):
                return last_hash(self.home)
        return None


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
