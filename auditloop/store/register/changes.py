"""The changes of an audit's limits, config, model and rows, each with the run that first had it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from auditloop.core.periods import ALL, chronological, unit_of
from auditloop.reports.kit.view import Row
from auditloop.store.folders import day_of
from auditloop.store.log.chain import Log
from auditloop.store.log.events import Cause, Change, OfAPeriod, RunStored
from auditloop.store.log.runs import has_begun, run_stored
from auditloop.store.reader import Run
from auditloop.store.register.items import Item
from auditloop.store.register.snapshots import question_of

MAX_TOLD = 5  # in one sentence
_PLACES_OF_THE_MODEL = ("model.file", "model.python")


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
    """Oldest first. A swap of the model is one change, however many periods were then audited again."""
    changes = []
    swap = None  # the hashes of the last, for as long as every run has had its new model
    for made in _stored_runs(runs, log):
        place = OfAPeriod(period=made.period, id=made.id)
        if swap and made.model and made.model.sha256 != swap[1]:
            swap = None
        for change in made.changes:
            if change.what == "model":
                hashes = (change.old["sha256"], change.new["sha256"])
                if hashes == swap:
                    continue
                swap = hashes
            if not _only_names_the_model(change, made):
                changes.append(DatedChange(change, place))
    return changes


def causes_of(runs: Sequence[Run], log: Log) -> dict[str, list[Cause]]:
    """By the id of each superseded run, why it was."""
    return {made.supersedes: made.causes for made in _stored_runs(runs, log) if made.supersedes}


def _stored_runs(runs: Sequence[Run], log: Log) -> list[RunStored]:
    """Until the log has begun, they are those that it will record."""
    stored = [run for _, run in log.events(RunStored)]
    if not has_begun(log):
        entered = {run.id for run in stored}
        for run in sorted(runs, key=lambda run: run.run_id):
            if run.run_id not in entered:
                stored.append(run_stored(run, stored, runs, found=True))
    return stored


def _only_names_the_model(change: Change, made: RunStored) -> bool:
    """Whether it is of the setting that says where the model is, and the run's change of model has both places."""
    if change.key not in _PLACES_OF_THE_MODEL:
        return False
    swaps = [other for other in made.changes if other.what == "model"]
    return any(
        str(change.old) in swap.old["description"] and str(change.new) in swap.new["description"] for swap in swaps
    )


def rewritings(item: Item, changes: Iterable[DatedChange]) -> list[DatedChange]:
    """The changes, since it opened, of the rows that its breach rested on."""
    periods = [item.opened, item.snapshot.crossed.period]
    for standing in (item.opening.snapshot.standing, item.snapshot.standing):
        periods += filter(None, [standing["onset"], standing["pooled_from"]])
    first = min(map(chronological, periods))
    last = max(map(chronological, periods))
    found = []
    for dated in changes:
        period = dated.run.period
        if dated.change.what != "rows" or dated.run.id <= item.opening.run.id or item.timeline == ALL:
            continue
        if unit_of(period) == unit_of(item.opened) and first <= chronological(period) <= last:
            found.append(dated)
    return found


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
