"""The register's say in a run that is being stored: its exit code, and what its report tells of the items."""

from collections.abc import Sequence

from auditloop.core.periods import chronological
from auditloop.monitor import agent_columns
from auditloop.monitor.periods import MonitoredRun
from auditloop.monitor.standing import Assessment
from auditloop.reports.kit.view import Row
from auditloop.store.disclosure.findings import FIGURES
from auditloop.store.log.chain import Log
from auditloop.store.log.events import Decision, ItemHeld, ItemOpened, OfAPeriod, RunStored
from auditloop.store.manifest import Manifest
from auditloop.store.register.register import Register
from auditloop.store.register.table import handling_of
from auditloop.store.register.timelines import CurrentRun, timeline_of
from auditloop.tasks.present import Present, failing_keys

MAX_TOLD = 100  # items in a manifest


def consult_register(manifest: Manifest, run: MonitoredRun, assessment: Assessment | None, home: str) -> None:
    """Set the exit code of a manifest that has the monitor's whole record, and add the items to that.

    `assessment` is of the run and those of the periods before it.
    """
    assert manifest.monitor
    failing = set(failing_keys(run.findings, manifest.monitor, run))
    log = Log(home)
    if _may_differ_from_the_monitor(log, manifest.period):
        register = Register(log)
        timeline = timeline_of(run.period)
        place = OfAPeriod(period=manifest.period, id=manifest.run_id)
        is_latest = not manifest.partial and register.take_run(timeline, CurrentRun(place, run), assessment)
        present = Present.of(register, timeline)
        failing -= set(present.excused)
        if is_latest:
            failing.update(key for key, item in present.items.items() if item.needs_attention and item.status == "fail")
        keys = [finding["key"] for finding in (*run.findings, *manifest.monitor.findings)]
        manifest.monitor.items = _told_items(register, present, present.open_keys if is_latest else [], keys)
    if manifest.exit_code in (0, 3):
        manifest.exit_code = 3 if failing else 0


def _may_differ_from_the_monitor(log: Log, period: str) -> bool:
    """Reading the register costs as much as the monitor does."""
    kinds = {entry.kind for entry in log.entries}
    if kinds & {Decision.kind, ItemHeld.kind}:
        return True
    periods = [stored.period for _, stored in log.events(RunStored)]
    return ItemOpened.kind in kinds and period in periods and period == max(periods, key=chronological)


def _told_items(register: Register, present: Present, open_keys: Sequence[str], own_keys: Sequence[str]) -> list[Row]:
    """The standings, with their handling, of those that a person has taken up or that are held open."""
    shared = register.shared()
    keys = {*open_keys, *own_keys}
    told = []
    for key, item in present.items.items():
        is_held = item.is_open and bool(item.held_by)
        is_decided = item.decision is not None and item.ending in (None, "decision")
        if key not in keys or not (is_held or is_decided):
            continue
        if is_held and shared.disclosed(item.timeline, item.snapshot) is None:
            continue
        standing = item.standing
        if is_held:  # its figures are in the reports that found it
            standing = standing | dict.fromkeys((*FIGURES, *agent_columns.FIGURES, "breach_value"))
        told.append(standing | handling_of(item) | {"item": item.id})
    return told[:MAX_TOLD]
