"""When an audit's next run is expected: by its cron or, with none, by the pace that it has kept."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from statistics import median_low
from typing import Literal
from zoneinfo import ZoneInfo

import pandas as pd
from cronsim import CronSim, CronSimError
from pydantic import BaseModel

from auditloop.core.periods import Period

GRACE = timedelta(days=1)  # for a run to finish
MIN_OCCASIONS = 3  # days on which a new period was audited, before that is taken for a routine
RECENT_OCCASIONS = 7
_NAMED_CRONS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
Audited = tuple[datetime, Period]  # when a run was made, and its calendar period


class NextRun(BaseModel):
    """
    Args:
        basis: How it is known.
        period: The first that has not been audited; None if the runs are of no calendar period.
        due: The day on which the run is expected, in the audit's zone.
        overdue_from: The moment from which it is overdue.
    """

    basis: Literal["cron", "pace"]
    period: str | None
    due: date
    overdue_from: datetime


def next_run(
    audited: Sequence[Audited], last_made: datetime, cron: str | None, data_zone: str, cron_zone: str
) -> NextRun | None:
    """None if nothing says that the audit is ever run again. `audited` are of one length of period, in any order."""
    by_pace = _by_pace(_occasions(audited), data_zone)
    if cron is None:
        return by_pace
    if not audited:
        slots = _slots(cron, last_made, cron_zone)
        return _at_slot(slots[0], None) if slots else None

    period = max(period for _, period in audited) + 1
    slots = _slots(cron, _end(period, data_zone) - timedelta(seconds=1), cron_zone)
    if not slots:
        return by_pace
    by_cron = _at_slot(slots[0], str(period))
    looks_again = slots[1] < _end(period + 1, data_zone)  # as a daily schedule does, until a month's rows have come
    if looks_again and by_pace and by_pace.overdue_from > by_cron.overdue_from:
        return by_pace
    return by_cron


def _at_slot(slot: datetime, period: str | None) -> NextRun:
    return NextRun(basis="cron", period=period, due=slot.date(), overdue_from=slot.astimezone(UTC) + GRACE)


def _slots(cron: str, after: datetime, zone: str) -> list[datetime]:
    """The next two; none if the expression cannot be read."""
    expression = _NAMED_CRONS.get(cron.lower(), cron).replace("?", "*")
    try:
        slots = CronSim(expression, after.astimezone(ZoneInfo(zone)))
        return [next(slots), next(slots)]
    except (CronSimError, StopIteration):
        return []


def _occasions(audited: Sequence[Audited]) -> list[Audited]:
    """For each day that brought a later period than any before, the latest. So a backfill counts once."""
    by_day: dict[date, Audited] = {}
    latest = None
    for made, period in sorted(audited):
        if latest is None or period > latest:
            latest = period
            by_day[made.date()] = made, period
    return list(by_day.values())[-RECENT_OCCASIONS:]


def _by_pace(occasions: Sequence[Audited], zone: str) -> NextRun | None:
    """The median number of periods on, and the median lag after that one's end. A quarter of that span is allowed."""
    if len(occasions) < MIN_OCCASIONS:
        return None
    steps = []
    waits = []
    for (made_before, period_before), (made, period) in pairwise(occasions):
        steps.append(period.ordinal - period_before.ordinal)
        waits.append(made - made_before)
    _, latest = occasions[-1]
    end = _end(latest + median_low(steps), zone)
    span = end - _end(latest, zone)
    if median_low(waits) < span / 2:  # someone is working through old periods
        return None
    lag = median_low(made - _end(period, zone) for made, period in occasions)
    due = end + lag
    day = due.astimezone(ZoneInfo(zone)).date()
    return NextRun(basis="pace", period=str(latest + 1), due=day, overdue_from=due + max(GRACE, span / 4))


def _end(period: Period, zone: str) -> datetime:
    local_end = pd.Timestamp(period.end).to_pydatetime()
    return local_end.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC)
