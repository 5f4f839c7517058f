"""The changes of an audit's limits, config and model, each with the run that first had it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from auditloop.reports.kit.view import Row
from auditloop.store.folders import day_of
from auditloop.store.log.chain import Log
from auditloop.store.log.events import Change, OfAPeriod, RunStored
from auditloop.store.log.runs import has_begun, run_stored
from auditloop.store.reader import Run
from auditloop.store.register.items import Item
from auditloop.store.register.snapshots import question_of

MAX_TOLD = 5  # in one sentence


@dataclass(frozen=True)
class DatedChange:
    change: Change
    run: OfAPeriod

    @property
    def day(self) -> date:
        return day_of(self.run.id)

    def as_row(self) -> Row:
        return self.change.model_dump() | {"day": str(self.day)}


def changes_of(runs: Sequence[Run], log: Log) -> list[DatedChange]:
    """Oldest first. Until the log has begun, they are those that it will record."""
    stored = [run for _, run in log.events(RunStored)]
    if not has_begun(log):
        entered = {run.id for run in stored}
        for run in sorted(runs, key=lambda run: run.run_id):
            if run.run_id not in entered:
                stored.append(run_stored(run, stored, found=True))
    changes = []
    for made in stored:
        place = OfAPeriod(period=made.period, id=made.id)
        changes += [DatedChange(change, place) for change in made.changes]
    return changes


def holding(item: Item, held_by: Sequence[str], changes: Iterable[DatedChange]) -> list[Row]:
    """The latest of the changes, since it opened, of the settings that hold it open."""
    audit, check, _ = question_of(item.snapshot.standing)
    told = []
    for dated in changes:
        change = dated.change
        if change.what == "limit":
            applies = "limits" in held_by and change.key == f"{audit}.{check}"
        else:
            applies = any(_overlap(change.key, setting) for setting in held_by)
        if applies and dated.run.id > item.opening.run.id:
            told.append(dated.as_row())
    return told[-MAX_TOLD:]


def _overlap(key: str, other: str) -> bool:
    """Whether one dotted key is the other, or within it."""
    return f"{key}.".startswith(f"{other}.") or other.startswith(f"{key}.")
