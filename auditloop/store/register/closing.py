"""When evidence closes an item.

The monitor knows only the current runs. Its word is taken unless the periods of the breach were audited again under
another limit or other settings, or the record of them is broken. Then only a later period closes the item.
"""

from collections.abc import Iterator

from auditloop.core.definition import Definition
from auditloop.core.findings import ABOUT_THE_INPUT, CROSSED
from auditloop.core.periods import ALL, chronological
from auditloop.monitor.ledger import is_looser, is_within
from auditloop.monitor.messages import RECORD
from auditloop.monitor.segments import changed_measurement, changed_settings
from auditloop.reports.kit.headlines import estimate_is_past_limit
from auditloop.reports.kit.view import Row
from auditloop.store.differences import differences_between
from auditloop.store.log.events import OfAPeriod, Snapshot
from auditloop.store.register.items import Item
from auditloop.store.register.snapshots import as_stored, question_of, settings_of
from auditloop.store.register.timelines import CurrentRun, StoreState, order_of

# The other innocent reasons only say that the evidence is weak, which the loss of a run would make it.
_SHOWN_INNOCENT = ("clean_review", "cheaper_code", "unrecorded_case_mix")


def obstacles(item: Item, state: StoreState, until: OfAPeriod | None = None) -> tuple[str, ...]:
    """Why the current runs, up to `until`, are not taken at their word. They are keys of settings, or RECORD."""
    first = _first_of(item)
    last_crossed = max(order_of(item.snapshot.crossed), order_of(item.opening.snapshot.crossed))
    broken = state.lost + [run.place for run in state.current if not run.is_logged]
    found = []
    for run in state.current:
        if run.place.id > item.opening.snapshot.seen and first <= order_of(run.place) <= last_crossed:
            found += unlike_reaudit(item, run, state)
    for place in broken:
        if first <= order_of(place) and (until is None or order_of(place) <= order_of(until)):
            found.append(RECORD)
    return tuple(dict.fromkeys(found))


def withdrawal_of(item: Item, state: StoreState) -> OfAPeriod | None:
    """One, since the breach was last seen, of a period that it rested on."""
    for period, made in state.withdrawn.items():
        place = OfAPeriod(period=period, id=made)
        is_back = any(run.place.period == period for run in state.current)
        if not is_back and _first_of(item) <= order_of(place) <= order_of(item.snapshot.crossed):
            return place
    return None


def correction_of(item: Item, state: StoreState) -> OfAPeriod:
    """The run after which the breach no longer shows."""
    made_since = [run.place for run in state.current if run.place.id > item.snapshot.crossed.id]
    of_its_periods = [place for place in made_since if order_of(place) <= order_of(item.snapshot.crossed)]
    return (of_its_periods or made_since or [item.snapshot.crossed])[-1]


def later_evidence(item: Item, state: StoreState) -> tuple[OfAPeriod, str] | None:
    """The first run that closes it on evidence from after its last crossing alone, and the ending."""
    snapshot = item.snapshot
    for run in state.after(snapshot.crossed):
        if not run.is_logged or unlike_measurement(snapshot, run):
            continue
        own = run.findings.get(item.key)
        pooled = state.pooled(item.key, run.place.period)
        if pooled and pooled["reason_kind"] in _SHOWN_INNOCENT:
            return run.place, "explained"
        if own and estimate_is_past_limit(own):
            continue
        if pooled and chronological(pooled["pooled_from"]) <= chronological(snapshot.crossed.period):
            pooled = None
        if any(row and _keeps_the_limit(row, snapshot, run) for row in (own, pooled)):
            return run.place, "within_limit"
        if own is None and _keeps_the_limit_as_reference(item, run):
            return run.place, "within_limit"
        audit, _, _ = question_of(snapshot.standing)
        if own is None and audit in ABOUT_THE_INPUT and "validate" in run.monitored.ran:
            return run.place, "no_longer_found"
    return None


def crosses_again(key: str, run: CurrentRun, state: StoreState) -> bool:
    """A pool that crosses the limit counts only if the period's own estimate is past it too."""
    own = run.findings.get(key)
    if own and own["status"] in CROSSED:
        return True
    pooled = state.pooled(key, run.place.period)
    if pooled is None or pooled["status"] not in CROSSED:
        return False
    if pooled["period_value"] is None:
        return own is not None and estimate_is_past_limit(own)
    return estimate_is_past_limit(dict(pooled, status="undetermined", value=pooled["period_value"]))


def unlike_measurement(snapshot: Snapshot, run: CurrentRun) -> tuple[str, ...]:
    """The settings by which the run measures something else than was in breach."""
    definition = _definition(snapshot, run)
    differences = [changed_measurement(crossed_under, definition) for crossed_under in snapshot.definitions]
    return min(differences, key=len)


def unlike_settings(snapshot: Snapshot, run: CurrentRun) -> Iterator[str]:
    """All those of its data and its audit that differ."""
    audit, _, _ = question_of(snapshot.standing)
    for difference in differences_between(snapshot.settings, settings_of(run.monitored, audit)):
        yield difference["what"]


def _first_of(item: Item) -> tuple:
    """The order of the first run that it rests on."""
    if item.timeline == ALL:
        return order_of(item.opening.run)
    periods = [item.opened]
    for standing in (item.opening.snapshot.standing, item.snapshot.standing):
        periods += filter(None, [standing["onset"], standing["pooled_from"]])
    return order_of(OfAPeriod(period=min(periods, key=chronological), id=""))


def unlike_reaudit(item: Item, run: CurrentRun, state: StoreState) -> list[str]:
    """What keeps a new run of one of its periods from counting as a correction of the rows."""
    snapshot = item.snapshot
    audit, check, _ = question_of(snapshot.standing)
    if audit in ABOUT_THE_INPUT:  # a doubt about how they were read is settled by a setting
        return []
    if audit not in run.monitored.ran:
        return [audit if run.monitored.settings.get(audit) is None else RECORD]
    definition = _definition(snapshot, run)
    differences = [changed_settings(crossed_under, definition) for crossed_under in snapshot.definitions]
    fewest = min(differences, key=len)
    unlike = list(fewest)
    if is_looser(run.monitored.limit(audit, check), snapshot.limit):
        unlike.append("limits")
    judged = [run.findings.get(item.key), state.pooled(item.key, run.place.period)]
    if not unlike and not any(row and row["status"] != "undetermined" for row in judged):
        unlike += unlike_settings(snapshot, run)  # any of them may be why it has no verdict
    return unlike


def _definition(snapshot: Snapshot, run: CurrentRun) -> Definition:
    return as_stored(run.monitored.definition(*question_of(snapshot.standing)))


def _keeps_the_limit(row: Row, snapshot: Snapshot, run: CurrentRun) -> bool:
    if row["status"] != "ok":
        return False
    audit, check, _ = question_of(snapshot.standing)
    limit = run.monitored.limit(audit, check)
    if snapshot.limit and is_looser(limit, snapshot.limit):
        return is_within(row, snapshot.limit, judged_by=limit)
    return True


def _keeps_the_limit_as_reference(item: Item, run: CurrentRun) -> bool:
    """A group that the others are now compared with has no finding. Its ratios are the reciprocals of theirs."""
    question = question_of(item.snapshot.standing)
    audit, check, _ = question
    references: set[str] = set()
    for watched in run.monitored.watched:
        if (watched.audit, watched.watch.check) == (audit, check):
            readings = watched.watch.readings
            references.update(reading.about.key(audit, check) for reading in readings if reading.is_reference)
    limit = item.snapshot.limit
    others = [row for row in run.findings.values() if (row["audit"], row["check"], row["attribute"]) == question]
    if item.key not in references or limit is None or not others:
        return False
    for other in others:
        if other["unit"] != "ratio" or not (other["low"] and other["high"]):
            return False
        if limit.crossed(1 / other["high"], 1 / other["low"]) is not False:
            return False
    return True
