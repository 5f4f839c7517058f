"""What an entry of the log can record. docs/record.md lists the kinds."""

from datetime import date
from typing import Any, ClassVar, Literal

from pydantic import BaseModel

from auditloop.core.findings import Limit


class Event(BaseModel):
    kind: ClassVar[str]


class OfAPeriod(Event):
    """Of a run or a withdrawal, whose `id` sorts by time."""

    period: str
    id: str


class Begun(OfAPeriod):
    """A run or a withdrawal is about to be written. If no entry follows for it, its command was interrupted."""

    kind = "begun"


class Change(BaseModel):
    """
    Args:
        what: Which of the four it is of.
        key: Such as `fairness.impact_ratio` for a limit, `data.protected` for the config, and `model`. For rows,
            their period.
        old: None if it was not set. For rows, the `run` that read them.
        new: Likewise. Rows also have what they `differ_by`: `more`, `fewer`, `values` or `labels`.
    """

    what: Literal["limit", "config", "model", "rows"]
    key: str
    old: Any
    new: Any


Cause = Literal["rows", "labels", "source", "limit", "config", "model", "version", "incomplete", "inputs", "again"]


class ModelVersion(BaseModel):
    description: str
    sha256: str


class RunStored(OfAPeriod):
    """
    Args:
        found: Whether it was in the store before the log began.
        exit_code: As in its manifest.
        partial: Whether any stage failed or did not run.
        supersedes: The id of the period's run whose place it takes.
        causes: Why it takes that place; empty if that run could not be read.
        manifest_sha256: Its manifest's own hash, which covers those of all its files.
        report_sha256: Of its report.html, which can be checked without the manifest.
        model: The user's model that it audited.
        config: None if it is that of the run before it in the log.
        changes: Of the limits and the config since that run; of the model since this or the nearest earlier period;
            of the rows since the run that it supersedes.
    """

    kind = "run"
    found: bool
    exit_code: int
    partial: bool
    supersedes: str | None
    causes: list[Cause] = []
    manifest_sha256: str
    report_sha256: str | None
    model: ModelVersion | None
    config: dict[str, Any] | None
    changes: list[Change]


class Withdrawn(OfAPeriod):
    """The period's runs so far have left the record, since the source no longer has their rows."""

    kind = "withdrawal"
    found: bool


State = Literal["open", "fixing", "accepted", "closed"]


class Snapshot(BaseModel):
    """What the register keeps of a breach, so that it outlasts the runs that showed it.

    Args:
        seen: The id of the newest run or withdrawal that it takes in.
        standing: Its figures, onset and amount.
        crossed: The last period that crossed the limit, and its run.
        limit: The strictest that it has crossed.
        definitions: Those of its check under which it has.
        settings: All those of its data and its audit, when it last did.
        min_cell: The audit's `report.min_cell`.
        redactions: What a page has in place of the standing's own cells; None if a page may not name it.
    """

    seen: str
    standing: dict[str, Any]
    crossed: OfAPeriod
    limit: Limit | None
    definitions: list[dict[str, Any]]
    settings: dict[str, Any]
    min_cell: int = 0
    redactions: dict[str, Any] | None = None


class OfAnItem(Event):
    """Of an item of the register.

    Args:
        item: Its id.
        key: That of its finding.
        timeline: The length of its periods, or `all`.
        run: The run that the event rests on.
        snapshot: The breach as it then stood.
    """

    item: str
    key: str
    timeline: str
    run: OfAPeriod
    snapshot: Snapshot


class ItemOpened(OfAnItem):
    kind = "breach"


class ItemHeld(OfAnItem):
    """The current runs no longer show the breach, for a reason that does not close it."""

    kind = "held"


class ItemWorsened(OfAnItem):
    """An accepted breach has got surely worse, which ends its acceptance."""

    kind = "worse"


class ItemClosed(OfAnItem):
    """By evidence. `ending` is one of the monitor's, or `corrected` or `withdrawn`."""

    kind = "closure"
    ending: str


class Decision(OfAnItem):
    """A person's. Its `run` is that of the latest period at the time."""

    kind = "decision"
    state: State
    by: str
    due: date | None
    note: str | None


class Reviewed(Event):
    """The register has taken in a timeline up to the run or withdrawal `seen`, its superseded runs included."""

    kind = "review"
    timeline: str
    seen: str
