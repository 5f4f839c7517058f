"""What became of a stage, and of a job."""

import traceback
from dataclasses import dataclass, field, replace
from typing import Any

from auditloop.store.manifest import StageRecord
from auditloop.store.reader import Run


class UpToDate(Exception):
    """The store already has a run of the same rows, config and model, so there is nothing to do."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.run = run


class StageResult:
    """A runner's record of one stage. Not a dataclass, since Prefect walks and copies those.

    `error` is kept only if it is one of ours, which can be pickled and whose message is meant for the user.
    `detail` is the part of a failure's text that may quote the user's cells. It is neither stored nor sent on.
    """

    def __init__(
        self, record: StageRecord, value: Any = None, error: Exception | None = None, detail: str = ""
    ) -> None:
        self.record = record
        self.value = value
        self.error = error
        self.detail = detail

    @property
    def succeeded(self) -> bool:
        return self.record.status == "succeeded"


def unforeseen(error: BaseException) -> StageRecord:
    """Where a stage failed. A library's own words may quote the user's cells, so the record has none of them."""
    kind = type(error).__name__
    frames = "".join(traceback.format_tb(error.__traceback__))
    if isinstance(error, OSError) and error.strerror:
        message = f"{kind}: {error.strerror}"
    else:
        message = f"An unforeseen {kind} stopped it. The output of the command has the cause."
    return StageRecord(status="failed", error=message, traceback=f"{frames}{kind}")


@dataclass(frozen=True)
class History:
    """An audit's store as a command leaves it."""

    page: str
    as_of: str | None  # the latest period
    open_breaches: list[dict[str, Any]]  # the most pressing first
    damaged: list[str]  # a sentence on each run that is, and on each break in the record
    excused: dict[str, dict[str, Any]]  # by key, the handling of the items that are accepted, or closed by a person
    failing_since: str | None  # the first period of an item that fails runs
    portfolio: str | None = None  # the page of all the store's audits, if it could be drawn


@dataclass(frozen=True)
class JobOutcome:
    """What became of a job."""

    name: str
    period: str
    status: str  # succeeded, partial, up_to_date, withdrawn, empty or failed
    exit_code: int
    location: str | None = None
    errors: list[str] = field(default_factory=list)
    attention: list[dict[str, Any]] = field(default_factory=list)  # the findings that are not ok, worst first
    news: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # the first breaches: new, ongoing, cleared
    n_news: dict[str, int] = field(default_factory=dict)  # how many of each there are
    damaged: list[str] = field(default_factory=list)  # a sentence on each of the store's runs that is
    details: list[str] = field(default_factory=list)  # of the errors; for the terminal alone, as they may quote cells
    failing_keys: list[str] = field(default_factory=list)  # for which its run fails, unless they are excused
    history: History | None = None  # on a command's last outcome

    def with_error(self, message: str, detail: str = "") -> "JobOutcome":
        details = [*self.details, detail] if detail else self.details
        return replace(self, exit_code=self.exit_code or 1, errors=[*self.errors, message], details=details)
