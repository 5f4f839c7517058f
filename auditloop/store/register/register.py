"""An audit's register: its log's items, brought up to its runs in memory, each with its standing."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import cached_property
from pathlib import PurePosixPath
from posixpath import basename

from auditloop.core.findings import CROSSED, severity_rank
from auditloop.core.locations import filesystem
from auditloop.core.periods import ALL
from auditloop.monitor.review import by_priority
from auditloop.monitor.standing import Assessment
from auditloop.reports.kit.view import Row
from auditloop.store.disclosure.standings import StandingDisclosure, status_alone
from auditloop.store.log.chain import Log
from auditloop.store.log.events import Event, OfAnItem, Reviewed, Snapshot
from auditloop.store.log.tampering import Comparison, Trust, chain_problems, signature_problems
from auditloop.store.reader import Run, assessment_of, inspect_runs, newest, readable
from auditloop.store.register import closing
from auditloop.store.register.changes import DatedChange, changes_of, holding
from auditloop.store.register.holding import DATES, with_dates_of_lost_runs
from auditloop.store.register.items import Item, Items, logged_steps
from auditloop.store.register.reconcile import Reconciler
from auditloop.store.register.snapshots import question_of
from auditloop.store.register.timelines import CurrentRun, StoreState, Timeline, by_timeline, order_of

_LEFT_THE_RECORD = ("corrected", "withdrawn")


def utc_today() -> date:
    return datetime.now(UTC).date()


def read_register(home: str, today: date | None = None) -> "Register":
    """Of the audit whose folder is `home`. It writes nothing."""
    return Register(Log(home), today)


def home_of(run: Run) -> str | None:
    """Its audit's folder; None if its own was copied out of the store."""
    home, period, _ = run.location.rsplit("/", 2)
    return home if period == run.period else None


def register_in(location: str | None, runs: Sequence[Run]) -> "Register | None":
    """Of the audit whose `runs` were found in `location`; None if that is only one of its periods or runs."""
    homes = set(map(home_of, runs))
    home = homes.pop() if len(homes) == 1 else None
    if location is None or home is None:
        return None
    _, opened = filesystem(location)
    _, home_path = filesystem(home)
    return read_register(home) if PurePosixPath(home_path).is_relative_to(opened) else None


def standings_in(location: str | None, runs: Sequence[Run], min_cell: int = 0) -> list[Row]:
    """The register's or, for a part of an audit, those of the monitor alone."""
    if register := register_in(location, runs):
        return register.shared(min_cell).standings
    standings = assessment_of(runs).standings()
    return by_priority(StandingDisclosure(runs, min_cell).disclosed(standings))


class Register:
    """
    Args:
        log: The audit's, just read. The runs are read after it, so that none that it has can seem deleted.
        today: By which due dates are judged; by default today, in UTC.

    Attributes:
        runs: All the audit's.
        damaged: Those with a missing or changed file.
        min_cell: The fewest people whose items it has; 0 unless it is `shared`.
        states: By timeline, the present one.
        unentered: The events that follow from the runs, and that the log does not have yet.
    """

    def __init__(self, log: Log, today: date | None = None) -> None:
        self.log = log
        self.today = today or utc_today()
        self.min_cell = 0
        self._unshown: Sequence[tuple[str, str]] = ()
        self.runs, self.damaged = inspect_runs(log.home)
        self.name = self.runs[0].name if self.runs else basename(log.home)
        steps = logged_steps(log)
        self._items = Items(self.name, self.today, steps)
        runs: dict[str, list[Run]] = {step.event.timeline: [] for step in steps} | by_timeline(self.runs)
        self._timelines = {name: Timeline(name, of_timeline, log) for name, of_timeline in runs.items()}
        self.states: dict[str, StoreState] = {}
        self.unentered: list[Event] = []
        for timeline in self._timelines.values():
            self._catch_up(timeline)

    def _catch_up(self, timeline: Timeline) -> None:
        seen = [review.seen for _, review in self.log.events(Reviewed) if review.timeline == timeline.name]
        for item in self._items.by_id.values():
            if item.timeline == timeline.name:
                seen += [step.event.snapshot.seen for step in item.steps]
        reviewed = max(seen, default="")
        superseded = [end for end in timeline.sweep_ends()[:-1] if end >= reviewed]
        for end in superseded:
            self.take(timeline.state(end))
        self.take(timeline.state())
        if superseded:
            self.unentered.append(Reviewed(timeline=timeline.name, seen=self.states[timeline.name].seen))

    def take(self, state: StoreState) -> None:
        """Bring the items up to a later state. Do it before anything is asked of the register."""
        reconciler = Reconciler(self._items, state)
        reconciler.reconcile()
        self.unentered += reconciler.events
        self.states[state.timeline] = state

    def take_run(self, timeline: str, run: CurrentRun, assessment: Assessment | None) -> bool:
        """Take in one that is being stored, if no later period is. `assessment` is of it and those before it."""
        state = self.states.get(timeline)
        if state is None or state.after(run.place):
            return False
        earlier = [other for other in state.current if order_of(other.place) < order_of(run.place)]
        lost = [place for place in state.lost if place.period != run.place.period]
        self.take(replace(state, seen=run.place.id, current=[*earlier, run], assessment=assessment, lost=lost))
        return True

    def shared(self, min_cell: int | None = None) -> "Register":
        """Without the items and standings of too few people, and with the others' figures as a page may have them."""
        shared = copy(self)
        shared.min_cell = self.own_min_cell if min_cell is None else min_cell
        vars(shared).pop("_answers", None)
        return shared

    def without_all_rows(self) -> "Register":
        """Without the runs of all rows and their items, for where the periods could be subtracted from them."""
        of_periods = self.shared(self.min_cell)
        of_periods.runs = [run for run in self.runs if run.period != ALL]
        of_periods.states = {name: state for name, state in self.states.items() if name != ALL}
        return of_periods

    def without_figures_of(self, unshown: Sequence[tuple[str, str]]) -> "Register":
        """`unshown` has the id of each such run, and that of the run which took its place."""
        shared = self.shared(self.min_cell)
        shared._unshown = unshown
        return shared

    @property
    def own_min_cell(self) -> int:
        """The `report.min_cell` of the run that was made last."""
        if self.runs:
            return newest(readable(self.runs) or self.runs).record.min_cell
        return max((item.snapshot.min_cell for item in self._items.by_id.values()), default=0)

    @property
    def items(self) -> list[Item]:
        """Those that need attention, then the accepted, then the closed; within each, the worst first."""
        items, _ = self._answers
        return items

    @property
    def open_items(self) -> list[Item]:
        return [item for item in self.items if item.is_open]

    @property
    def n_hidden(self) -> int:
        """Of the open items."""
        items = [item for item in self._items.by_id.values() if item.timeline in self.states]
        return sum(item.is_open for item in items) - len(self.open_items)

    @property
    def standings(self) -> list[Row]:
        """Of the periods, the most pressing first. Those of runs of all rows are `standings_of(ALL)`."""
        _, by_name = self._answers
        return by_priority(standing for name in by_name if name != ALL for standing in by_name[name])

    def standings_of(self, timeline: str) -> list[Row]:
        _, by_name = self._answers
        return by_priority(by_name.get(timeline, []))

    def changes(self) -> list[DatedChange]:
        return self._changes

    def alarms(self) -> list[str]:
        """What `verify` would say of the log, and of the runs against it."""
        log = self.log
        damaged_ids = {damage.run_id for damage in self.damaged}
        problems = [*chain_problems(log.files), *signature_problems(log.files, Trust())]
        stored = [run for timeline in self._timelines.values() for run in timeline.runs]  # those left out too
        return problems + Comparison(copy_of(log)).problems(stored, damaged_ids)

    def withheld_entries(self) -> set[int]:
        """Those that name a hidden item, or have figures that a page would round or withhold."""
        shown = {item.id for item in self.items}
        numbers = set()
        for item in self._items.by_id.values():
            for step in item.steps:
                snapshot = step.event.snapshot
                if step.entry and (item.id not in shown or self.shown(step.event) != snapshot.standing):
                    numbers.add(step.entry.number)
        return numbers

    def shown(self, event: OfAnItem) -> Row | None:
        """The standing of an event's snapshot, as far as it may be shown."""
        return self.disclosed(event.timeline, event.snapshot)

    def disclosed(self, name: str, snapshot: Snapshot) -> Row | None:
        """Its standing, as far as it may be shown."""
        shown = self._without_small_groups(name, snapshot)
        return shown and self._without_unshown(name, snapshot.standing, shown, snapshot.seen)

    def _without_unshown(self, name: str, whole: Row, shown: Row, seen: str) -> Row:
        """A standing of the state `seen`. Among runs of all rows, it may also tell of earlier ones."""
        if not self._unshown:
            return shown
        if name == ALL:
            shown = dict(shown, breach_value=None)
            source = self._timelines[name].source_of(whole, seen)
            seen = source.run_id if source else seen
        if any(first <= seen < replaced for first, replaced in self._unshown):
            min_cell = max(self.min_cell, *(run.record.min_cell for run in self.runs))
            return status_alone(shown, min_cell)
        return shown

    def _without_small_groups(self, name: str, snapshot: Snapshot) -> Row | None:
        """With a run lost, that is what was settled at the time."""
        if self.min_cell <= 1:
            return snapshot.standing
        timeline = self._timelines[name]
        if self.min_cell == snapshot.min_cell or (self.min_cell < snapshot.min_cell and timeline.lost(snapshot.seen)):
            return None if snapshot.redactions is None else snapshot.standing | snapshot.redactions
        if timeline.lost(snapshot.seen) and snapshot.min_cell:
            return None
        return timeline.disclosed(snapshot.standing, self.min_cell, snapshot.seen)

    @cached_property
    def _changes(self) -> list[DatedChange]:
        return changes_of(self.runs, self.log)

    @cached_property
    def _answers(self) -> tuple[list[Item], dict[str, list[Row]]]:
        """The items, and by timeline the standings."""
        items: list[Item] = []
        standings = {}
        for name, state in self.states.items():
            whole = {standing["key"]: standing for standing in state.standings()}
            shown = {}
            for key, standing in whole.items():
                if disclosed := self._disclosed_now(name, standing):
                    shown[key] = disclosed
            for key in self._items.keys(name):
                items += self._with_standings(self._items.of_key(name, key), state, shown, key in whole)
            standings[name] = list(shown.values())
        return _worst_first(items), standings

    def _disclosed_now(self, name: str, standing: Row) -> Row | None:
        shown = self._timelines[name].disclosed(standing, self.min_cell)
        return shown and self._without_unshown(name, standing, shown, self.states[name].seen)

    def _with_standings(
        self, of_key: list[Item], state: StoreState, standings: dict[str, Row], is_monitored: bool
    ) -> Iterator[Item]:
        """Those of one key's items that may be shown. The latest has its say in `standings`."""
        *earlier, latest = sorted(of_key, key=lambda item: (item.is_open, order_of(item.closed or item.opening.run)))
        for item in earlier:
            if last := self.disclosed(item.timeline, item.snapshot):
                yield replace(item, standing=_as_closed(last, item), is_latest=False)

        standing = standings.pop(latest.key, None)
        breach = state.ledger.standings[latest.key] if is_monitored else None
        if latest.is_open and not (breach and breach.is_open):
            last = self.disclosed(latest.timeline, latest.snapshot)
            standing = last and _as_held(last, latest, state)
        elif not is_monitored:
            if last := self.disclosed(latest.timeline, latest.snapshot):
                yield replace(latest, standing=_as_closed(last, latest))
            return
        elif standing and not standing["closed"] and _was_written_over(latest, state):
            standing = _with_breach_of(standing, latest)
        if standing is None:
            return
        standing = dict(with_dates_of_lost_runs(standing, latest, state), state=latest.state)
        if latest.is_open:
            standing.update(self._why_open(latest, standing, state))
        standings[latest.key] = standing
        yield replace(latest, standing=standing)

    def _why_open(self, item: Item, standing: Row, state: StoreState) -> Row:
        """The changes that keep it open, if any do, and the limit that would close it."""
        held_by = (standing["held_by"] or "").split()
        if not held_by and state.current and _is_unasked(item, state):
            held_by = list(closing.unlike_settings(item.snapshot, state.current[-1]))
        return self.held_by(item, held_by) if held_by else {}

    def held_by(self, item: Item, held_by: Sequence[str]) -> Row:
        """What its standing says of those settings."""
        limit = item.snapshot.limit
        return {
            "held_by": " ".join(held_by),
            "held_changes": holding(item, held_by, self._changes),
            "crossed_limit": limit.model_dump() if limit else None,
        }


def copy_of(log: Log) -> Log:
    """One that can be refreshed without changing this one."""
    other = copy(log)
    other.files = dict(log.files)
    return other


def _is_unasked(item: Item, state: StoreState) -> bool:
    """Whether the latest run has nothing to say of its key."""
    latest = state.current[-1]
    return item.key not in latest.findings and state.pooled(item.key, latest.place.period) is None


def _was_written_over(item: Item, state: StoreState) -> bool:
    """Whether evidence closed it, and something else than a correction has taken its breach out of the runs."""
    return item.ending not in (None, "decision", *_LEFT_THE_RECORD) and bool(closing.obstacles(item, state))


def _as_held(last: Row, item: Item, state: StoreState) -> Row:
    """As in the monitor, it has the severity that is configured now."""
    held = dict(last, held_by=" ".join(item.held_by) or None, improved=None)
    held["is_amount_dated"] = last["amount_to"] is not None
    logged = [run for run in state.current if run.is_logged]
    if logged:
        audit, check, _ = question_of(last)
        limit = logged[-1].monitored.limit(audit, check)
        status = limit.severity if limit else last["status"]
        held.update(as_of=state.current[-1].place.period, status=status, standing=status)
    return held


def _as_closed(last: Row, item: Item) -> Row:
    """For an item that the present standing of its key does not speak of."""
    closed = dict(last, state="closed")
    if item.ending != "decision" and last["status"] in CROSSED:
        assert item.closed
        status = "ok" if item.ending == "within_limit" else "undetermined"
        closed.update(status=status, standing=status, closed=item.closed.period, ending=item.ending, held_by=None)
    return closed


def _with_breach_of(standing: Row, item: Item) -> Row:
    """A breach that the current runs no longer show was there all the same."""
    assert item.closed
    last = item.snapshot.standing
    dates = {name: last[name] for name in DATES}
    return dict(standing, **dates, closed=item.closed.period, ending=item.ending)


def _worst_first(items: Iterable[Item]) -> list[Item]:
    by_standing = {id(item.standing): item for item in items}
    ranked = [by_standing[id(standing)] for standing in by_priority(item.standing for item in by_standing.values())]
    return sorted(ranked, key=need_of)


def need_of(item: Item) -> tuple:
    """To sort by, across audits too."""
    return (
        not item.is_open,
        not item.needs_attention,
        severity_rank(item.standing),
        not item.is_overdue,
        -(item.amount or 0),
    )
