"""What a pack holds of one audit. The store is only read."""

import json
from dataclasses import dataclass, field
from posixpath import basename, dirname

from auditloop.core.locations import filesystem
from auditloop.core.spreadsheets import as_csv
from auditloop.reports.history import render_history
from auditloop.store.export_tables import EVEN_IF_EMPTY, AuditTables, Request, audit_tables
from auditloop.store.log.chain import Log, last_hash
from auditloop.store.log.entry import Entry
from auditloop.store.log.events import Begun
from auditloop.store.pack.contents import PackedAudit, PackedRun, entry_path
from auditloop.store.pack.entries import disclosed_entries
from auditloop.store.pack.links import without_dead_links
from auditloop.store.pack.reports import RunReport, drawn_pages, placeholders, reports_of, stored_files
from auditloop.store.reader import Run, newest, readable
from auditloop.store.register.register import Register, read_register
from auditloop.store.verify import verify


@dataclass
class Gathered:
    """
    Args:
        name: That of the audit's folder.
        runs: All those in the store.
        problems: What `verify` says of it.
        register: As far as it may be shown.
        entries: Its whole log, with some bodies withheld.
        reports: One for each run of the span.
        exported: Its tables.
        configs: By the id of each of those runs, the path of its config.
        files: By path in the pack.
    """

    name: str
    runs: list[Run]
    problems: list[str]
    register: Register
    entries: list[Entry]
    reports: list[RunReport]
    exported: AuditTables
    configs: dict[str, str] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)

    def packed(self) -> PackedAudit:
        runs = []
        for report in self.reports:
            run = report.run
            runs.append(
                PackedRun(period=run.period, id=run.run_id, report=report.form, config=self.configs[run.run_id])
            )
        return PackedAudit(
            name=self.name,
            min_cell=max((report.min_cell for report in self.reports), default=0),
            runs=runs,
            last_hash=self.entries[-1].sha256 if self.entries else None,
            problems=self.problems,
        )


def gather(home: str, request: Request) -> Gathered:
    register = read_register(home)
    runs = _runs_as_of(register)
    reports = reports_of(runs, request, request.min_cell_of_audit(runs, register))
    unshown = [(report.run.run_id, report.foremost_id) for report in reports if report.reason == "other_rows"]
    register = register.without_figures_of(unshown)
    without_all_rows = any(report.reason == "all_rows" for report in reports)
    exported = audit_tables(runs, register, request, stands_alone=False, without_all_rows=without_all_rows)
    assert exported.register
    audit = Gathered(
        name=basename(home),
        runs=runs,
        problems=_problems(home),
        register=exported.register,
        entries=disclosed_entries(exported.register),
        reports=[report for report in reports if request.span.holds(report.run.period)],
        exported=exported,
    )
    for entry in audit.entries:
        audit.files[entry_path(audit.name, entry.number)] = entry.encode()
    for name, table in exported.tables.items():
        if len(table) or name in EVEN_IF_EMPTY:
            audit.files[f"{audit.name}/tables/{name}.csv"] = as_csv(table).encode()
    _add_configs(audit)
    drawn = _add_reports(audit, request)
    if runs and newest(readable(runs) or runs).has_its_tables:
        drawn.append(f"{audit.name}/index.html")
        audit.files[drawn[-1]] = render_history(audit.register, min_cell=audit.register.min_cell).encode()
    for path in drawn:
        audit.files[path] = without_dead_links(path, audit.files)
    return audit


def _runs_as_of(register: Register) -> list[Run]:
    """Without those that were begun since its log was read, or that lie in another's place."""
    log = register.log
    later = set()
    if last_hash(log.home) != log.last_hash:
        later = {begun.id for entry, begun in Log(log.home).events(Begun) if entry.number > log.last_number}
    in_place = [run for run in register.runs if run.location.endswith(f"/{run.period}/{run.run_id}")]
    return [run for run in in_place if run.run_id not in later]


def _problems(home: str) -> list[str]:
    """They do not say where the store is."""
    _, path = filesystem(home)
    problems = []
    for problem in verify(home, may_be_empty=True).problems:
        problems.append(problem.removeprefix(f"{path}: ").replace(f"{dirname(path)}/", "", 1))
    return problems


def _add_configs(audit: Gathered) -> None:
    """They are numbered in the order in which they were first run."""
    distinct = []
    for report in sorted(audit.reports, key=lambda report: report.run.run_id):
        config = report.run.manifest["config"]
        if config not in distinct:
            distinct.append(config)
        path = f"{audit.name}/configs/{distinct.index(config) + 1}.json"
        audit.configs[report.run.run_id] = path
        audit.files[path] = f"{json.dumps(config, indent=1, ensure_ascii=False)}\n".encode()


def _add_reports(audit: Gathered, request: Request) -> list[str]:
    """It gives the paths of the pages that were drawn for the pack."""
    drawn = []
    for report in audit.reports:
        folder = f"{audit.name}/{report.run.period}/{report.run.run_id}"
        files = placeholders(report, request.ids) | stored_files(report, request.ids)
        for name, data in files.items():
            audit.files[f"{folder}/{name}"] = data
        for name, page in drawn_pages(report, audit.register).items():
            audit.files[f"{folder}/{name}"] = page.encode()
            drawn.append(f"{folder}/{name}")
    return drawn
