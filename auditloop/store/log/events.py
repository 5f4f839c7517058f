"""What an entry of the log can record. docs/record.md lists the kinds."""

from typing import Any, ClassVar, Literal

from pydantic import BaseModel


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
        what: Which of the three it is of.
        key: Such as `fairness.impact_ratio` for a limit, `data.protected` for the config, and `model`.
        old: None if it was not set.
        new: Likewise.
    """

    what: Literal["limit", "config", "model"]
    key: str
    old: Any
    new: Any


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
        manifest_sha256: Its manifest's own hash, which covers those of all its files.
        report_sha256: Of its report.html, which can be checked without the manifest.
        model: The user's model that it audited.
        config: None if it is that of the run before it in the log.
        changes: Of the limits and the config since that run; of the model since this or the nearest earlier period.
    """

    kind = "run"
    found: bool
    exit_code: int
    partial: bool
    supersedes: str | None
    manifest_sha256: str
    report_sha256: str | None
    model: ModelVersion | None
    config: dict[str, Any] | None
    changes: list[Change]


class Withdrawn(OfAPeriod):
    """The period's runs so far have left the record, since the source no longer has their rows."""

    kind = "withdrawal"
    found: bool
