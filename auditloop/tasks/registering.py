"""The register's say in a run that is being stored: its exit code, and what its report tells of the items."""

from collections.abc import Mapping, Sequence

from auditloop.core.findings import CROSSED
from auditloop.core.periods import chronological
from auditloop.monitor import agent_columns
from auditloop.monitor.findings import worded
from auditloop.monitor.ledger import Standing
from auditloop.monitor.periods import MonitoredRun
from auditloop.monitor.review import by_priority, with_trails
from auditloop.monitor.standing import Assessment, standing_row
from auditloop.reports.kit.view import Row
from auditloop.store.disclosure.findings import FIGURES
from auditloop.store.log.chain import Log
from auditloop.store.log.events import Decision, ItemHeld, ItemOpened, OfAPeriod, RunStored
from auditloop.store.manifest import Manifest, MonitorRecord
from auditloop.store.register.closing import unlike_reaudit
from auditloop.store.register.holding import DATES, judged_as_crossed
from auditloop.store.register.items import Item
from auditloop.store.register.register import Register
from auditloop.store.register.table import handling_of
from auditloop.store.register.timelines import CurrentRun, order_of, timeline_of
from auditloop.tasks.present import Present, failing_keys

MAX_TOLD = 100  # items in a manifest
_WHY_OPEN = ("held_by", "held_changes", "crossed_limit")


def consult_register(manifest: Manifest, run: MonitoredRun, assessment: Assessment | None, home: str) -> None:
    """Set the exit code of a manifest that has the monitor's whole record, and add the items to that.

    `assessment` is of the run and those of the periods before it.
    """
    assert manifest.monitor
    failing = set(failing_keys(run.findings, manifest.monitor, run))
    log = Log(home)
    if _may_differ_from_the_monitor(log, manifest):
        register = Register(log)
        timeline = timeline_of(run.period)
        current = CurrentRun(OfAPeriod(period=manifest.period, id=manifest.run_id), run)
        is_latest = not manifest.partial and register.take_run(timeline, current, assessment)
        present = Present.of(register, timeline)
        if is_latest:
            standings = {key: present.items[key].standing for key in present.open_keys}
        else:
            standings = _held_in_earlier_period(register, present, current)
        failing.update(key for key, standing in standings.items() if standing["status"] == "fail")
        failing -= set(present.excused)
        keys = [finding["key"] for finding in (*run.findings, *manifest.monitor.findings)]
        manifest.monitor.items = _told_items(register, present, standings, keys, manifest.run_id)
        _overrule(manifest.monitor, present, standings, current, assessment)
    if manifest.exit_code in (0, 3):
        manifest.exit_code = 3 if failing else 0


def _may_differ_from_the_monitor(log: Log, manifest: Manifest) -> bool:
    """Reading the register costs as much as the monitor does."""
    assert manifest.monitor
    kinds = {entry.kind for entry in log.entries}
    if kinds & {Decision.kind, ItemHeld.kind}:
        return True
    if ItemOpened.kind not in kinds:
        return False
    runs = [stored for _, stored in log.events(RunStored)]
    periods = {stored.period for stored in runs}
    n_earlier = sum(chronological(period) < chronological(manifest.period) for period in periods)
    if n_earlier >= manifest.monitor.n_periods:  # one of them may be lost
        return True
    if any(stored.config not in (None, manifest.config) for stored in runs):
        return True
    return manifest.period in periods and manifest.period == max(periods, key=chronological)


def _held_in_earlier_period(register: Register, present: Present, run: CurrentRun) -> dict[str, Row]:
    """By key, the standings of the open items of which this run audits a period again, and is no correction."""
    standings = {}
    for key in present.open_keys:
        item = present.items[key]
        if chronological(run.place.period) < chronological(item.opened):
            continue
        evidence = judged_as_crossed(item.snapshot, run, pooled=None)
        if evidence and evidence.status == "ok" and order_of(run.place) > order_of(item.snapshot.crossed):
            continue  # it closes the item
        if held_by := unlike_reaudit(item, run, register.states[item.timeline]):
            standings[key] = item.standing | register.held_by(item, held_by)
    return standings


def _overrule(
    monitor: MonitorRecord,
    present: Present,
    standings: Mapping[str, Row],
    run: CurrentRun,
    assessment: Assessment | None,
) -> None:
    """Put the open items' `standings` into the monitor's record, so that no part of the report passes one."""
    for key, standing in standings.items():
        if standing["held_by"] and key in run.findings and run.findings[key]["status"] != standing["status"]:
            monitor.statuses[key] = standing["status"]
    if assessment is None or monitor.n_periods == 1 or not standings:  # one run is its own answer
        return

    ((ledger, _),) = assessment.ledgers
    listed = {standing["key"]: standing for standing in monitor.findings}
    for key, standing in standings.items():
        own = ledger.standings.get(key)
        if own and own.is_open and key in listed:
            if chronological(standing["opened"]) <= chronological(listed[key]["opened"]):
                listed[key].update({name: standing[name] for name in DATES})
            if listed[key]["held_by"]:
                listed[key].update({name: standing[name] for name in _WHY_OPEN if standing.get(name)})
        elif own and not own.is_open and standing["held_by"]:
            listed[key] = _held_in_run(present.items[key], standing, own, run)
    untrailed = [{name: cell for name, cell in row.items() if name != "trail"} for row in listed.values()]
    trailed = with_trails(by_priority(untrailed), assessment.monitor.to_pylist())
    monitor.findings = [worded(standing) for standing in trailed]


def _held_in_run(item: Item, held: Row, own: Standing, run: CurrentRun) -> Row:
    """A report has only the figures of its own runs, since only they can say what it must withhold."""
    if item.snapshot.seen == run.place.id:
        return held
    pooled = own.pooled if own.pooled and own.pooled["period"] == run.place.period else None
    evidence = judged_as_crossed(item.snapshot, run, pooled) or own.evidence
    standing = standing_row(Standing(held["status"], evidence, own.pooled), run.monitored)
    return standing | {name: held.get(name) for name in (*DATES, *_WHY_OPEN)}


def _told_items(
    register: Register, present: Present, standings: Mapping[str, Row], own_keys: Sequence[str], run_id: str
) -> list[Row]:
    """The standings, with their handling, of those that a person has taken up or that are held open."""
    shared = register.shared()
    keys = {*standings, *own_keys}
    told = []
    for key, item in present.items.items():
        standing = standings.get(key, item.standing)
        is_held = standing["status"] in CROSSED and item.is_open and bool(item.held_by or standing["held_by"])
        is_decided = item.decision is not None and item.ending in (None, "decision")
        if key not in keys or not (is_held or is_decided):
            continue
        if is_held and item.snapshot.seen != run_id:  # its figures are in the reports that found it
            if shared.disclosed(item.timeline, item.snapshot) is None:
                continue
            standing = standing | dict.fromkeys((*FIGURES, *agent_columns.FIGURES, "breach_value"))
        told.append(standing | handling_of(item) | {"item": item.id})
    return told[:MAX_TOLD]
