"""Checking a store: every file against its run's manifest, and every run against its audit's log."""

from dataclasses import dataclass, field
from pathlib import PurePosixPath
from posixpath import basename
from typing import Any

from auditloop.core.errors import InputError
from auditloop.core.locations import filesystem, sha256
from auditloop.store import manifest as manifests
from auditloop.store.folders import MARKER, audit_homes, run_folders
from auditloop.store.log.chain import Log, events_of
from auditloop.store.log.events import Begun, RunStored
from auditloop.store.log.runs import unentered
from auditloop.store.log.tampering import Comparison, Files, Trust, chain_problems, signature_problems
from auditloop.store.reader import Run


@dataclass(frozen=True)
class LogSummary:
    """
    Args:
        name: The audit's.
        entries: How many it has.
        last_hash: That of the newest.
        found: The number of runs that were in the store before it began.
        signed: The number of entries with a signature.
    """

    name: str
    entries: int
    last_hash: str | None
    found: int
    signed: int


@dataclass
class Verification:
    runs: int = 0
    files: int = 0
    problems: list[str] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)
    logs: list[LogSummary] = field(default_factory=list)


def verify(location: str, trust: Trust | None = None, may_be_empty: bool = False) -> Verification:
    """`location` is a store, or one audit, period or run in it."""
    trust = trust or Trust()
    fs, root = filesystem(location)
    result = Verification()
    hashes: set[str] = set()
    for home in audit_homes(fs, root):
        scope = max(root, home, key=len)
        log = _verify_audit(fs, home, scope, trust, result)
        hashes.update(entry.sha256 for entry in log.entries)
    if not result.runs and not result.problems and not may_be_empty:
        raise InputError(f"{location} holds no complete run.")
    result.problems += unknown_hashes(trust, hashes)
    return result


def unknown_hashes(trust: Trust, hashes: set[str]) -> list[str]:
    """A problem for each kept hash that is none of the entries' `hashes`."""
    unknown = [kept for kept in trust.hashes if kept not in hashes]
    return [f"No entry has the hash {kept}. Its log has been cut, rewritten or deleted." for kept in unknown]


def _verify_audit(fs: Any, home: str, scope: str, trust: Trust, result: Verification) -> Log:
    """Of its runs, those at or under `scope`. Commands may be writing to it meanwhile."""
    log = Log(fs.unstrip_protocol(home))
    comparison = Comparison(log, within=PurePosixPath(scope).relative_to(home).parts)
    runs = []
    damaged_ids = set()
    for folder in run_folders(fs, scope):
        n_problems = len(result.problems)
        if run := _verify_run(fs, folder, result):
            runs.append(run)
        elif len(result.problems) > n_problems:
            damaged_ids.add(basename(folder))

    problems = [*chain_problems(log.files), *signature_problems(log.files, trust)]
    if log.files or scope == home:  # a run that was handed over by itself has no log beside it
        problems += comparison.problems(runs, damaged_ids)
    reported = [begun for entry, begun in log.events(Begun) if entry.sha256 in trust.hashes]
    for begun in unentered(log):
        if begun in reported and not fs.exists(f"{home}/{begun.period}/{begun.id}/{manifests.NAME}"):
            problems.append(f"The run {begun.id} of {begun.period}, whose report has that hash, has been deleted.")
    result.problems += [f"{home}: {problem}" for problem in problems]
    result.logs.append(log_summary(basename(home), log.files, log.last_hash))
    return log


def log_summary(folder: str, files: Files, last_hash: str | None) -> LogSummary:
    entries = [entry for entry in files.values() if entry]
    return LogSummary(
        name=entries[-1].name if entries else folder,
        entries=len(files),
        last_hash=last_hash,
        found=sum(run.found for _, run in events_of(entries, RunStored)),
        signed=sum(entry.signature is not None for entry in entries),
    )


def _verify_run(fs: Any, folder: str, result: Verification) -> Run | None:
    """None if it has no manifest that can be read."""
    problems = result.problems
    present = set()
    for file in fs.find(folder):
        present.add(file.removeprefix(f"{folder}/"))
    manifest_path = f"{folder}/{manifests.NAME}"
    if manifests.NAME not in present:
        if MARKER in present or not present:
            result.unfinished.append(folder)
        else:
            problems.append(f"{manifest_path} is missing.")
        return None
    result.runs += 1
    try:
        manifest = manifests.decode(fs.cat_file(manifest_path), manifest_path)
    except InputError as error:
        problems.append(str(error))
        return None
    outputs = manifest["outputs"]
    names = present.union(outputs) - {manifests.NAME, MARKER}
    result.files += len(names)
    for name in sorted(names):
        path = f"{folder}/{name}"
        if name not in present:
            problems.append(f"{path} is missing.")
        elif name not in outputs:
            problems.append(f"{path} is not in the manifest.")
        elif sha256(fs, path) != outputs[name]:
            problems.append(f"{path} has changed since it was written.")
    return Run(folder, manifest)
