"""The states that an audit's store has been in, for the register to take in one after another.

A sweep is a stretch of runs of ever later periods, such as a backfill. A period's standing rests on no later period, so
the state at the end of a sweep shows all that its runs showed. The states within one mix old runs with new, and are
passed over.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from auditloop.core.findings import severity_rank
from auditloop.core.periods import ALL, Period, chronological, unit_of
from auditloop.monitor.ledger import Ledger
from auditloop.monitor.periods import MonitoredRun, period_of
from auditloop.monitor.standing import Assessment, standing_row
from auditloop.reports.kit.view import Row
from auditloop.store.disclosure.standings import StandingDisclosure
from auditloop.store.log.chain import Log
from auditloop.store.log.events import Begun, OfAPeriod, RunStored, Withdrawn
from auditloop.store.log.runs import has_begun
from auditloop.store.manifest import HASH_KEY
from auditloop.store.reader import Run, assessment_of, audited, readable

RECENT_RUNS = 24  # of all rows, over which the monitor follows a breach


def timeline_of(period: Period | None) -> str:
    if period is None:
        return ALL
    return period.unit or "index"


def by_timeline(runs: Iterable[Run]) -> dict[str, list[Run]]:
    """Periods of different lengths are watched apart, and so are runs of all rows."""
    timelines: dict[str, list[Run]] = {}
    for run in runs:
        name = timeline_of(period_of(run.record))
        timelines.setdefault(name, []).append(run)
    return timelines


def order_of(run: OfAPeriod) -> tuple:
    """What makes one run's evidence later than another's: its period or, for all rows, when it was made."""
    return chronological(run.period), run.id if run.period == ALL else ""


@dataclass(frozen=True)
class CurrentRun:
    """
    Args:
        place: Its period and id.
        monitored: What the monitor takes from it.
        is_logged: Whether the log vouches for it.
    """

    place: OfAPeriod
    monitored: MonitoredRun
    is_logged: bool = True

    @cached_property
    def findings(self) -> dict[str, Row]:
        """By key, the gravest."""
        by_key: dict[str, Row] = {}
        for finding in sorted(self.monitored.findings, key=severity_rank):
            by_key.setdefault(finding["key"], finding)
        return by_key


@dataclass(frozen=True)
class StoreState:
    """One timeline of an audit, at one time.

    Args:
        timeline: The length of its periods, or `all`.
        seen: The id of its newest run or withdrawal.
        current: The runs that the monitor takes, in order.
        assessment: What it makes of those; None for runs of all rows, and with none.
        lost: The runs that should be among them, but are deleted, damaged or withdrawn from outside the log.
        withdrawn: The periods that have been withdrawn, each with its withdrawal's id.
    """

    timeline: str
    seen: str
    current: list[CurrentRun]
    assessment: Assessment | None
    lost: list[OfAPeriod]
    withdrawn: dict[str, str]

    @cached_property
    def ledger(self) -> Ledger:
        if self.assessment:
            ((ledger, _),) = self.assessment.ledgers
            return ledger
        ledger = Ledger()
        for run in self.current:
            ledger.advance(run.monitored, [])
        return ledger

    def standings(self) -> list[Row]:
        """As the monitor alone has them."""
        return [standing_row(standing, self.current[-1].monitored) for standing in self.ledger.standings.values()]

    def pooled(self, key: str, period: str) -> Row | None:
        """Its row of the monitor's table."""
        return self._pooled.get((key, period))

    def after(self, place: OfAPeriod) -> list[CurrentRun]:
        return [run for run in self.current if order_of(run.place) > order_of(place)]

    @cached_property
    def _pooled(self) -> dict[tuple[str, str], Row]:
        rows = self.assessment.monitor.to_pylist() if self.assessment else []
        return {(row["key"], row["period"]): row for row in rows}


class Timeline:
    """The runs of one length of period, superseded ones too, with what the log says of them."""

    def __init__(self, name: str, runs: Sequence[Run], log: Log) -> None:
        self.name = name
        self.runs = runs
        self._logged = {stored.id: stored for _, stored in log.events(RunStored)}
        self._withdrawals = {withdrawal.id: withdrawal.period for _, withdrawal in log.events(Withdrawn)}
        self._announced = {begun.id for _, begun in log.events(Begun)}
        self._has_log = has_begun(log)
        for run in runs:
            if run.withdrawal and (run.withdrawal in self._announced or not self._has_log):
                self._withdrawals[run.withdrawal] = run.period
        self._rules: dict[tuple, StandingDisclosure] = {}

    def sweep_ends(self) -> list[str]:
        """The id of each sweep's last run or withdrawal, oldest first. The last is that of the present state."""
        periods = {run.run_id: run.period for run in self.runs}
        periods.update({run.withdrawal: run.period for run in self.runs if run.withdrawal})
        ids = sorted(periods)
        ends = []
        for earlier, later in pairwise(ids):
            if self.name != ALL and chronological(periods[later]) <= chronological(periods[earlier]):
                ends.append(earlier)
        return ends + ids[-1:]

    def state(self, seen: str | None = None) -> StoreState:
        """As it was just after the run or withdrawal `seen`; by default as it is."""
        runs = self._current(seen)
        current = []
        for run in runs:
            place = OfAPeriod(period=run.period, id=run.run_id)
            current.append(CurrentRun(place, audited(run), self._is_logged(run)))
        assessment = assessment_of(runs) if runs and self.name != ALL else None
        withdrawn = {period: made for made, period in sorted(self._withdrawals.items()) if _is_by(made, seen)}
        newest = seen or max(self.sweep_ends(), default="")
        return StoreState(self.name, newest, current, assessment, self.lost(seen), withdrawn)

    def lost(self, seen: str | None = None) -> list[OfAPeriod]:
        """As in `StoreState`."""
        expected = {run.run_id: (run.period, run.partial) for run in self.runs}
        expected.update({made: (stored.period, stored.partial) for made, stored in self._logged.items()})
        last_withdrawals = {period: made for made, period in sorted(self._withdrawals.items()) if _is_by(made, seen)}
        best: dict[str, tuple[bool, str]] = {}
        for made, (period, partial) in expected.items():
            if (
                _is_by(made, seen)
                and made > last_withdrawals.get(period, "")
                and self.name in _timelines_of_label(period)
            ):
                best[period] = max((not partial, made), best.get(period, (False, "")))
        present = {run.run_id for run in self._current(seen)}
        return [OfAPeriod(period=period, id=made) for period, (_, made) in best.items() if made not in present]

    def disclosed(self, standing: Row, min_cell: int, seen: str | None = None) -> Row | None:
        """What a page may show of a standing of the state `seen`."""
        if min_cell <= 1:
            return standing
        source = self.source_of(standing, seen) if self.name == ALL else None
        key = (min_cell, seen, source and source.run_id)
        if key not in self._rules:
            self._rules[key] = StandingDisclosure([source] if source else self._current(seen), min_cell)
        return next(iter(self._rules[key].disclosed([standing])), None)

    def source_of(self, standing: Row, seen: str | None) -> Run | None:
        """The run of all rows whose finding it rests on."""
        own = standing["finding"]
        for run in reversed(self._current(seen)):
            for finding in audited(run).findings:
                if (finding["key"], finding["message"]) == (own["key"], own["message"]):
                    return run
        return None

    def _current(self, seen: str | None) -> list[Run]:
        runs = []
        for run in self.runs:
            if _is_by(run.run_id, seen):
                is_withdrawn_later = run.withdrawal and not _is_by(run.withdrawal, seen)
                runs.append(replace(run, withdrawal=None) if is_withdrawn_later else run)
        if self.name == ALL:
            return [run for run in runs if run.has_its_tables][-RECENT_RUNS:]
        return readable(runs)

    def _is_logged(self, run: Run) -> bool:
        if stored := self._logged.get(run.run_id):
            return stored.manifest_sha256 == run.manifest[HASH_KEY]
        return run.run_id in self._announced or not self._has_log


def _is_by(made: str, seen: str | None) -> bool:
    return seen is None or made <= seen


def _timelines_of_label(period: str) -> tuple[str, ...]:
    """Of a run that may be gone. A year's label is like an index's, and such runs are taken for either."""
    if period == ALL:
        return (ALL,)
    unit = unit_of(period)
    if unit == "year":
        return ("year", "index")
    return (unit or "index",)
