"""Checking a pack with no store: its files against its list of contents, and its runs against its logs."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from auditloop.core.errors import InputError
from auditloop.core.periods import ALL
from auditloop.store.log.chain import events_of
from auditloop.store.log.entry import Entry
from auditloop.store.log.events import Begun, RunStored, Withdrawn
from auditloop.store.log.tampering import Files, Trust, chain_problems, signature_problems
from auditloop.store.pack import contents as packs
from auditloop.store.pack.archive import MARKER, Archive, opened
from auditloop.store.pack.contents import Contents, PackedAudit, PackedRun
from auditloop.store.pack.entries import OF_RUNS
from auditloop.store.span import Span
from auditloop.store.verify import Verification, log_summary, unknown_hashes


@dataclass
class PackVerification(Verification):
    """
    Args:
        span: The pack's periods, in words.
        made: When it was made.
        signed: Whether its list of contents has a signature.
        reports: The number that are `stored`, `redrawn` and `withheld`, and that are `unlogged`: no entry has its hash.
        withheld_entries: The number of the logs' entries that are here without their bodies.
    """

    span: str = ""
    made: str = ""
    signed: bool = False
    reports: dict[str, int] = field(default_factory=dict)
    withheld_entries: int = 0


def verify_pack(location: str, trust: Trust) -> PackVerification:
    with opened(location) as archive:
        contents = Contents.decode(archive.read(packs.NAME))
        if contents is None:
            return _without_contents(archive, location)
        result = PackVerification(span=str(contents.span), made=contents.made, signed=bool(contents.signature))
        result.files = len(archive.paths)
        result.problems += _seal_problems(contents, trust)
        result.problems += _file_problems(archive, contents)
        hashes: set[str] = set()
        for audit in contents.audits:
            entries = _verify_audit(archive, audit, contents.span, trust, result)
            hashes.update(entry.sha256 for entry in entries)
    result.problems += unknown_hashes(trust, hashes)
    return result


def _without_contents(archive: Archive, location: str) -> PackVerification:
    if not any(path.endswith(f"/{MARKER}") for path in archive.paths):
        raise InputError(f"{location} is not an evidence pack: it has no list of contents, {packs.NAME}.")
    state = "has been changed" if packs.NAME in archive.paths else "is missing"
    return PackVerification(problems=[f"The list of contents, {packs.NAME}, {state}, so no file can be checked."])


def _seal_problems(contents: Contents, trust: Trust) -> Iterator[str]:
    subject = f"The list of contents, {packs.NAME},"
    signature = contents.signature
    if not contents.is_intact or (signature and not signature.is_of(contents.sha256)):
        yield f"{subject} has changed since it was written."
    elif trust.public_keys and signature is None:
        yield f"{subject} is not signed."
    elif trust.public_keys and signature and signature.public_key not in trust.public_keys:
        yield f"{subject} is signed by another key than the one given."


def _file_problems(archive: Archive, contents: Contents) -> Iterator[str]:
    for path in sorted({*archive.paths, *contents.files}):
        shown = path if path.isprintable() else ascii(path)
        if archive.paths[path] > 1:
            yield f"{shown} is in the pack more than once."
        elif path == packs.NAME:
            continue
        elif path not in archive.paths:
            yield f"{shown} is missing."
        elif path not in contents.files:
            yield f"{shown} has been added: it is not in the list of contents."
        elif archive.sha256(path) != contents.files[path]:
            yield f"{shown} has changed since the pack was made."


def _verify_audit(
    archive: Archive, audit: PackedAudit, span: Span, trust: Trust, result: PackVerification
) -> list[Entry]:
    """It gives the entries of its log."""
    files = _log_files(archive, audit.name)
    entries = [entry for entry in files.values() if entry]
    runs = _Runs(archive, audit, entries)
    problems = [
        *chain_problems(files, may_withhold=True),
        *signature_problems(files, trust),
        *_log_problems(audit, entries),
        *runs.missing(span, trust),
        *runs.problems(),
    ]
    of_the_store = [f"When the pack was made, its store did not verify. {problem}" for problem in audit.problems]
    result.problems += [f"{audit.name}: {problem}" for problem in [*of_the_store, *problems]]
    result.runs += len(audit.runs)
    result.logs.append(log_summary(audit.name, files, entries[-1].sha256 if entries else None))
    result.reports = dict(Counter(result.reports) + runs.forms())
    result.withheld_entries += sum(entry.body is None for entry in entries)
    return entries


def _log_files(archive: Archive, name: str) -> Files:
    files = {}
    for path in sorted(archive.paths):
        match = re.search(r"([0-9]{9})\.json$", path)
        if match and path == packs.entry_path(name, int(match[1])):
            files[int(match[1])] = _entry_in(archive.read(path))
    return files


def _entry_in(data: bytes) -> Entry | None:
    """None also if its hashes agree, and its body is not what its kind says."""
    entry = Entry.decode(data)
    if entry is None:
        return None
    try:
        for kind in (Begun, RunStored, Withdrawn):
            events_of([entry], kind)
    except ValueError:
        return None
    return entry


def _log_problems(audit: PackedAudit, entries: list[Entry]) -> Iterator[str]:
    last_hash = entries[-1].sha256 if entries else None
    if last_hash != audit.last_hash:
        yield "The log does not end with the entry that it ended with when the pack was made."
    for entry in entries:
        if entry.body is None and entry.kind in OF_RUNS:
            yield f"Entry {entry.number} of the log has lost its body, which no pack withholds of a run."


class _Runs:
    """An audit's runs in the pack, against those in its log."""

    def __init__(self, archive: Archive, audit: PackedAudit, entries: list[Entry]) -> None:
        self.archive = archive
        self.audit = audit
        self.announced = events_of(entries, Begun)
        self.withdrawals = [withdrawal for _, withdrawal in events_of(entries, Withdrawn)]
        self.logged: dict[tuple[str, str], RunStored] = {}
        self.configs: dict[str, Any] = {}
        config = None
        for _, stored in events_of(entries, RunStored):
            config = stored.config or config
            self.logged[stored.period, stored.id] = stored
            self.configs[stored.id] = config

    def forms(self) -> Counter[str]:
        forms: Counter[str] = Counter()
        for run in self.audit.runs:
            is_unlogged = run.report == "stored" and (run.period, run.id) not in self.logged
            forms["unlogged" if is_unlogged else run.report] += 1
        return forms

    def missing(self, span: Span, trust: Trust) -> Iterator[str]:
        """A run that was only announced is known to have been stored if the examiner has its report's hash."""
        expected = set(self.logged)
        expected.update((begun.period, begun.id) for entry, begun in self.announced if entry.sha256 in trust.hashes)
        expected -= {(withdrawal.period, withdrawal.id) for withdrawal in self.withdrawals}
        packed = {(run.period, run.id) for run in self.audit.runs}
        for period, run_id in sorted(expected - packed):
            if span.holds(period):
                yield f"The run {run_id} of {period} is in the log, and missing from the pack."

    def problems(self) -> Iterator[str]:
        announced = {(begun.period, begun.id) for _, begun in self.announced}
        for run in self.audit.runs:
            stored = self.logged.get((run.period, run.id))
            name = f"run {run.id} of {run.period}"
            if stored is None:
                if announced and (run.period, run.id) not in announced:
                    yield f"The {name} is not in the log."
                continue
            if problem := self._report_problem(run, stored):
                yield f"The report of the {name} {problem}."
            if _json_in(self.archive.read(run.config)) != self.configs[run.id]:
                yield f"{run.config} is not the config that the log records for the {name}."

    def _report_problem(self, run: PackedRun, stored: RunStored) -> str | None:
        if run.report == "withheld":
            may_be = run.period == ALL or run.id != self._current_id(run.period)
            return None if may_be else "is withheld, though that is the period's current run"
        sha256 = self.archive.sha256(f"{self.audit.folder_of(run)}/report.html")
        if sha256 is None:
            return "is missing"
        if run.report == "redrawn":
            return None if self._needs_redrawing(stored) else "is redrawn, though the stored one could be shown"
        return None if sha256 == stored.report_sha256 else "is not the one that the log records"

    def _needs_redrawing(self, stored: RunStored) -> bool:
        if stored.found or stored.report_sha256 is None:
            return True
        config = self.configs[stored.id] or {}
        return config.get("report", {}).get("min_cell", 0) < self.audit.min_cell

    def _current_id(self, period: str) -> str | None:
        withdrawn_before = max((note.id for note in self.withdrawals if note.period == period), default="")
        runs = [run for run in self.logged.values() if run.period == period and run.id > withdrawn_before]
        return max(((not run.partial, run.id) for run in runs), default=(False, None))[1]


def _json_in(data: bytes) -> Any:
    try:
        return json.loads(data)
    except ValueError:
        return None
