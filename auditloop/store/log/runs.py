"""Entering runs and withdrawals in the log.

Each is announced before it is written, and entered afterwards. So one that a killed command left can be told from one
that somebody put into the store, and the next command enters it.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from auditloop.core.locations import filesystem
from auditloop.store import manifest as manifests
from auditloop.store.folders import WITHDRAWN, withdrawals_under
from auditloop.store.log.chain import Log
from auditloop.store.log.changes import config_changes, config_in_force, model_changes, model_version
from auditloop.store.log.entry import Entry
from auditloop.store.log.events import Begun, RunStored, Withdrawn
from auditloop.store.log.superseding import causes_between, rows_changes
from auditloop.store.reader import Run, find_runs
from auditloop.store.writer import new_run_id, replace_file


@contextmanager
def announced(home: str, period: str, run_id: str) -> Iterator[Entry]:
    """Write the run or the withdrawal within this. It gives the entry that announces it."""
    log = Log(home)
    catch_up(log)
    begun = Begun(period=period, id=run_id)
    entry = log.append(lambda _: begun)
    assert entry
    yield entry
    with suppress(OSError):  # it is stored all the same, and the next command enters it
        _enter_if_written(log, begun)


def withdraw(home: str, period: str) -> None:
    """Take the period's runs so far off the record. They stay as they are."""
    withdrawal = new_run_id()
    with announced(home, period, withdrawal):
        replace_file(f"{home}/{period}/{withdrawal}{WITHDRAWN}", b"")


def catch_up(log: Log) -> None:
    """Enter what was in the store before the log began, and what an interrupted command wrote."""
    if not has_begun(log):
        _enter_found(log)
    for begun in unentered(log):
        _enter_if_written(log, begun)


def has_begun(log: Log) -> bool:
    """From then on, every run is announced."""
    return any(entry is None or entry.kind not in (RunStored.kind, Withdrawn.kind) for entry in log.files.values())


def unentered(log: Log) -> list[Begun]:
    """Those that are announced and no more."""
    entered = _entered_ids(log)
    return [begun for _, begun in log.events(Begun) if begun.id not in entered]


def _entered_ids(log: Log) -> set[str]:
    ids = {run.id for _, run in log.events(RunStored)}
    ids.update(withdrawal.id for _, withdrawal in log.events(Withdrawn))
    return ids


def _enter_found(log: Log) -> None:
    """In the order in which they were made."""
    found: dict[str, Run | Withdrawn] = {run.run_id: run for run in find_runs(log.home)}
    for period, withdrawal in withdrawals_under(log.home):
        found[withdrawal] = Withdrawn(period=period, id=withdrawal, found=True)
    for made in sorted(found):
        log.append(partial(_as_found, found[made]))


def _as_found(stored: Run | Withdrawn, log: Log) -> RunStored | Withdrawn | None:
    if has_begun(log):  # another writer has entered them all
        return None
    if isinstance(stored, Withdrawn):
        return _unless_entered(stored, log)
    return _run_event(stored, log, found=True)


def _enter_if_written(log: Log, begun: Begun) -> None:
    location = f"{log.home}/{begun.period}/{begun.id}"
    fs, path = filesystem(location)
    if fs.exists(f"{path}/{manifests.NAME}"):
        for run in find_runs(location):
            log.append(partial(_run_event, run))
    elif fs.exists(f"{path}{WITHDRAWN}"):
        withdrawal = Withdrawn(period=begun.period, id=begun.id, found=False)
        log.append(partial(_unless_entered, withdrawal))


def _unless_entered(withdrawal: Withdrawn, log: Log) -> Withdrawn | None:
    return None if withdrawal.id in _entered_ids(log) else withdrawal


def _run_event(run: Run, log: Log, found: bool = False) -> RunStored | None:
    """None if the log has it already."""
    earlier = [stored for _, stored in log.events(RunStored)]
    if any(stored.id == run.run_id for stored in earlier):
        return None
    superseded = _superseded_by(run, earlier)
    others = find_runs(f"{log.home}/{run.period}/{superseded}") if superseded else []
    return run_stored(run, earlier, others, found)


def run_stored(run: Run, earlier: list[RunStored], others: Sequence[Run], found: bool) -> RunStored:
    """`others` has the run that it supersedes, if that is still there."""
    config = run.manifest["config"]
    old_config = config_in_force(earlier)
    model = model_version(run.record)
    changes = []
    if old_config is not None:
        changes = config_changes(old_config, config)
    changes += model_changes(earlier, run.period, model)
    superseded = _superseded_by(run, earlier)
    causes = []
    for other in others:
        if other.run_id == superseded:
            causes = causes_between(other.record, run.record)
            changes += rows_changes(other.record, run.record)
    return RunStored(
        period=run.period,
        id=run.run_id,
        found=found,
        exit_code=run.exit_code,
        partial=run.partial,
        supersedes=superseded,
        causes=causes,
        manifest_sha256=run.manifest[manifests.HASH_KEY],
        report_sha256=run.record.outputs.get("report.html"),
        model=model,
        config=None if config == old_config else config,
        changes=changes,
    )


def _superseded_by(run: Run, earlier: list[RunStored]) -> str | None:
    """An incomplete run does not take the place of a complete one."""
    rivals = [(not stored.partial, stored.id) for stored in earlier if stored.period == run.period]
    if not rivals or max(rivals) > (not run.partial, run.run_id):
        return None
    _, run_id = max(rivals)
    return run_id
