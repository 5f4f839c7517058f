"""The open items of one timeline as they stand now, for the webhook, the terminal and the exit code."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from auditloop.core.periods import chronological
from auditloop.monitor.findings import worded
from auditloop.monitor.periods import MonitoredRun
from auditloop.reports.kit.view import Row
from auditloop.store.manifest import MonitorRecord
from auditloop.store.reader import Run, readable
from auditloop.store.register.items import Item
from auditloop.store.register.register import Register
from auditloop.store.register.table import handling_of
from auditloop.store.register.timelines import by_timeline
from auditloop.tasks.attention import as_item
from auditloop.tasks.outcome import History, JobOutcome


@dataclass(frozen=True)
class Present:
    """
    Args:
        latest: The run that the standings are as of; None if none can be read.
        items: By key, its latest item, the most pressing first.
    """

    latest: Run | None
    items: dict[str, Item]

    @classmethod
    def of(cls, register: Register, timeline: str) -> "Present":
        usable = readable(by_timeline(register.runs).get(timeline, []))
        items = {item.key: item for item in register.items if item.timeline == timeline and item.is_latest}
        return cls(usable[-1] if usable else None, items)

    @property
    def open_keys(self) -> list[str]:
        return [key for key, item in self.items.items() if item.is_open]

    @property
    def excused(self) -> dict[str, Row]:
        """By key, the handling of those that are accepted, or that a person has closed."""
        excused = {}
        for key, item in self.items.items():
            if item.state == "accepted" or item.ending == "decision":
                excused[key] = handling_of(item)
        return excused

    @property
    def failing_since(self) -> str | None:
        """The first period of an item that fails runs."""
        failing = [item.opened for item in self.items.values() if item.needs_attention and item.status == "fail"]
        return min(failing, key=chronological, default=None)

    def row(self, key: str) -> Row:
        """As the terminal and the webhook list it."""
        item = self.items[key]
        row = as_item(worded(item.standing)) | handling_of(item)
        return dict(row, opened=item.opened, held_by=item.standing["held_by"], amount_as_of=item.amount_as_of)


def failing_keys(findings: Sequence[Row], monitor: MonitorRecord | None, run: MonitoredRun | None) -> list[str]:
    """Those for which a run fails, unless they are excused. A total of other findings stands for its parts."""
    keys = []
    for finding in findings:
        if finding["fails_run"]:
            parts = run.parts_of(finding) if run else None
            keys += [part["key"] for part in parts or [finding]]
    if monitor:
        keys += [standing["key"] for standing in monitor.findings if standing["status"] == "fail"]
    return list(dict.fromkeys(keys))


def as_registered(outcome: JobOutcome, history: History) -> JobOutcome:
    """With the exit code that the register gives it now. That in its run's manifest is of when it was stored."""
    if outcome.location is None:
        return outcome
    attention = [finding | history.excused.get(finding["key"], {}) for finding in outcome.attention]
    code = outcome.exit_code
    if code in (0, 3) and outcome.status == "up_to_date":
        code = 3 if set(outcome.failing_keys) - set(history.excused) else 0
    since = history.failing_since
    if code == 0 and since and chronological(since) <= chronological(outcome.period):
        code = 3
    return replace(outcome, exit_code=code, attention=attention)
