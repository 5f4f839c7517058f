"""The store's present standings, for one length of period."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from auditloop.core.findings import CROSSED
from auditloop.core.periods import ALL, Period
from auditloop.monitor.findings import worded
from auditloop.monitor.ledger import Ledger
from auditloop.monitor.periods import period_of
from auditloop.monitor.review import by_priority
from auditloop.monitor.standing import standing_row
from auditloop.reports.kit.view import Row
from auditloop.store.disclosure.standings import StandingDisclosure
from auditloop.store.disclosure.stored import disclosure_of
from auditloop.store.reader import Run, assessment_of, audited, readable
from auditloop.tasks.attention import as_item

RECENT_RUNS = 24  # of all rows, over which a breach is followed


@dataclass(frozen=True)
class Present:
    """
    Args:
        runs: All those of one timeline.
        latest: The run that the standings are as of; None if none can be read.
        breaches: By key, the standings that have had a breach, the most pressing first.
    """

    runs: Sequence[Run]
    latest: Run | None
    breaches: dict[str, Row]

    @classmethod
    def of(cls, runs: Sequence[Run]) -> "Present":
        usable = readable(runs)
        if not usable:
            return cls(runs, None, {})
        if usable[-1].period == ALL:
            usable = [run for run in runs if run.has_its_tables]
            standings = _of_all_rows(usable[-RECENT_RUNS:])
        else:
            standings = assessment_of(usable).standings()
        breaches = by_priority(standing for standing in standings if standing["opened"])
        return cls(runs, usable[-1], {standing["key"]: standing for standing in breaches})

    @property
    def open_keys(self) -> list[str]:
        return [key for key, standing in self.breaches.items() if standing["status"] in CROSSED]

    def open_items(self) -> list[Row]:
        """With small groups, as the terminal shows them."""
        return [as_item(worded(self.breaches[key])) for key in self.open_keys]

    def disclosed_items(self, min_cell: int) -> dict[str, Row]:
        """By key. One on too few people is left out."""
        if self.latest is None or not self.breaches:
            return {}
        rules = StandingDisclosure(self.runs, min_cell, disclosure_of(self.latest, min_cell))
        standings = rules.disclosed(self.breaches.values())
        return {standing["key"]: as_item(worded(standing)) for standing in standings}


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


def _of_all_rows(runs: Sequence[Run]) -> list[Row]:
    monitored = [audited(run) for run in runs]
    ledger = Ledger()
    for run in monitored:
        ledger.advance(run, [])
    return [standing_row(standing, monitored[-1]) for standing in ledger.standings.values()]
