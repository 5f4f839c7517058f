"""The store stage: write a run's tables, models, report and, last, its manifest."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa

from auditloop.audits import registry
from auditloop.core.errors import InputError, NoRowsError, UnreachableError, listing
from auditloop.core.locations import is_url
from auditloop.core.spreadsheets import as_csv
from auditloop.monitor.periods import MonitoredRun, period_of
from auditloop.monitor.review import review
from auditloop.monitor.standing import assess
from auditloop.reports.history import render_history
from auditloop.reports.page import render_run
from auditloop.reports.portfolio.index import try_to_draw_portfolio
from auditloop.store.disclosure.run import Disclosure, privacy_of
from auditloop.store.disclosure.standings import without_small_groups
from auditloop.store.folders import AWAITED
from auditloop.store.log.chain import Log
from auditloop.store.log.events import Decision
from auditloop.store.log.runs import announced, withdraw
from auditloop.store.manifest import Manifest, StageRecord
from auditloop.store.reader import (
    Run,
    assessment_of,
    audited,
    current,
    find_runs,
    inspect_runs,
    read_table,
    readable,
    unmended,
)
from auditloop.store.register.entering import enter_items
from auditloop.store.register.register import Register, read_register
from auditloop.store.register.timelines import RECENT_RUNS, by_timeline, timeline_of
from auditloop.store.writer import as_parquet, new_run_id, replace_file, writing
from auditloop.tasks.assemble import Draft, assemble
from auditloop.tasks.attention import attention_of, news_of
from auditloop.tasks.corrections import is_stored, is_taken_back
from auditloop.tasks.job import Job
from auditloop.tasks.outcome import History, JobOutcome, StageResult, UpToDate, unforeseen
from auditloop.tasks.present import Present, failing_keys
from auditloop.tasks.registering import consult_register


def publish(job: Job, stages: Mapping[str, StageResult]) -> JobOutcome:
    """It comes after all the other stages, however they ended."""
    stopped = stages["ingest"].error
    if isinstance(stopped, NoRowsError):
        return _without_rows(job, stopped)
    if isinstance(stopped, UpToDate):
        return outcome_of(stopped.run, "up_to_date")
    draft = assemble(job, stages)
    try:
        run = store(draft, job.out)
    except Exception as error:
        if is_url(job.out) and not isinstance(error, InputError):
            raise UnreachableError(f"{type(error).__name__}: {error}") from None
        raise
    _enter_news(run, job)
    details = []
    for name, stage in stages.items():
        if stage.detail:
            details.append(f"{name}: {stage.detail}")
    return replace(outcome_of(run), details=details + draft.details)


def _enter_news(run: Run, job: Job) -> None:
    """At once, so that the webhook's hash covers a new item. What fails here is done again at the command's end."""
    monitor = run.record.monitor
    if monitor and (monitor.counts["new"] or monitor.counts["cleared"]) and not precedes_stored_period(job):
        with suppress(Exception):
            enter_items(job.home)


def _without_rows(job: Job, error: NoRowsError) -> JobOutcome:
    """A stored period whose rows were taken back leaves the record."""
    folder = f"{job.home}/{job.label}"
    empty = JobOutcome(job.config.name, job.label, "empty", 2, errors=[str(error)])
    if not is_stored(job):
        if job.is_scheduled and not find_runs(job.home):
            replace_file(f"{folder}/{AWAITED}", b"")
        return empty
    if job.withdraw_if_empty or is_taken_back(job):
        withdraw(job.home, job.label)
        return JobOutcome(job.config.name, job.label, "withdrawn", 0)
    kept = (
        f"The run of {job.label} is kept, since the source may only have dropped its oldest rows. "
        f"If they were a mistake, withdraw it: backfill --from {job.label} --to {job.label} --force"
    )
    return replace(empty, details=[kept])


def store(draft: Draft, out: str) -> Run:
    manifest = draft.manifest.model_copy(deep=True)
    manifest.run_id = new_run_id()
    home = f"{out}/{manifest.name}"
    folder = f"{home}/{manifest.period}/{manifest.run_id}"
    with announced(home, manifest.period, manifest.run_id) as entry, writing(folder) as writer:
        manifest.log_hash = entry.sha256
        for name, table in draft.tables.items():
            has_ids = privacy_of(name).holds_ids(table.column_names)
            writer.add(f"{name}.parquet", table, private=has_ids and len(table) > 0)
        for file_name, table in _sheets(draft).items():
            writer.add(file_name, as_csv(table), private=True)
        for name, text in draft.models.items():
            writer.add(f"models/{name}.txt", text)
        manifest.outputs = dict(writer.outputs)
        earlier = _add_to_monitor(manifest, draft.tables, home)
        for file_name, page in _draw_report(manifest, draft, earlier).items():
            writer.add(file_name, page)
        return writer.finish(manifest)


def _sheets(draft: Draft) -> dict[str, pa.Table]:
    """By file name, the tables that are also stored as CSV."""
    sheets = {}
    for audit in registry.in_order(list(draft.manifest.stages)):
        for file_name, declared in audit.sheets.items():
            table = draft.tables.get(declared.name)
            if table is not None and len(table):
                sheets[file_name] = table
    return sheets


def draw_history(job: Job) -> History:
    """Enter the items that the runs have opened and closed, and draw the pages."""
    register = enter_items(job.home)
    page = _draw_audit(register)
    present = Present.of(register, timeline_of(job.period))
    damaged = [str(damage) for damage in unmended(register.damaged, register.runs)]
    return History(
        page=page,
        as_of=present.latest.period if present.latest else None,
        open_breaches=[present.row(key) for key in present.open_keys],
        damaged=damaged + register.alarms(),
        excused=present.excused,
        failing_since=present.failing_since,
        portfolio=try_to_draw_portfolio(job.home),
    )


def draw_pages(home: str) -> str | None:
    """After a decision. Gives where the history is; None if the audit has no run left to draw it from."""
    register = read_register(home)
    page = _draw_audit(register) if register.runs else None
    try_to_draw_portfolio(home)
    return page


def _draw_audit(register: Register) -> str:
    """A decision that was recorded meanwhile may have had its page replaced by this one, so it is drawn again."""
    home = register.log.home
    while True:
        replace_file(f"{home}/monitor.parquet", as_parquet(assessment_of(register.runs).monitor))
        replace_file(f"{home}/index.html", render_history(register).encode())
        log = Log(home)
        if len(log.events(Decision)) == len(register.log.events(Decision)):
            return f"{home}/index.html"
        register = Register(log)


def precedes_stored_period(job: Job) -> bool:
    with suppress(Exception):  # a store that cannot be read is reported by the steps that need it
        runs = by_timeline(current(find_runs(job.home)))[timeline_of(job.period)]
        return runs[-1].period != job.label
    return False


def _add_to_monitor(manifest: Manifest, tables: Mapping[str, pa.Table], home: str) -> list[Run]:
    """Add this run to the earlier ones, and give those. One that cannot be read must not cost it its tables."""
    read = tables.__getitem__
    try:
        earlier = _earlier_runs(manifest, home)
        periods = [audited(run) for run in earlier]
        periods.append(MonitoredRun.of(manifest, read))
        assessment = assess(periods) if periods[-1].period else None
        manifest.monitor = review(periods, assessment)
        consult_register(manifest, periods[-1], assessment, home)
        manifest.monitor = without_small_groups(Disclosure(manifest, read), earlier)
    except Exception as error:
        cause = f"{type(error).__name__}."
        if isinstance(error, InputError):
            cause = error.without_cells
        manifest.monitor = None
        manifest.notes.append(f"The monitor could not add this period to the earlier ones: {cause}")
        return []
    return earlier


def _earlier_runs(manifest: Manifest, home: str) -> list[Run]:
    """The current runs of the periods before this one; for a run of all rows, the last such runs."""
    runs, damaged = inspect_runs(home)
    lacking = {damage.period for damage in damaged}
    lacking -= {run.period for run in readable(runs)}
    lacking.discard(manifest.period)
    if lacking:
        manifest.notes.append(f"The evidence over time lacks the damaged period(s) {listing(sorted(lacking))}.")

    runs = [run for run in runs if run.has_its_tables]
    this_period = period_of(manifest)
    if this_period is None:
        of_all_rows = [run for run in runs if run.period == manifest.period]
        return of_all_rows[-RECENT_RUNS:]
    periods = {run.period: period_of(run.record) for run in runs}
    earlier = []
    for run in current(runs):
        period = periods[run.period]
        if period and period.unit == this_period.unit and period < this_period:
            earlier.append(run)
    return earlier


def _draw_report(manifest: Manifest, draft: Draft, earlier: list[Run]) -> dict[str, str]:
    """By file name, with the audits' own pages. It is noted in the manifest: a failure must not cost the tables."""
    start = time.perf_counter()
    pages = {}
    try:
        pages["report.html"] = render_run(manifest, draft.tables.__getitem__, folder="", earlier=earlier)
        source = Disclosure(manifest, draft.tables.__getitem__).source(folder="")
        for audit in registry.in_order(list(manifest.succeeded)):
            pages.update(audit.documents(source))
        record = StageRecord(status="succeeded")
    except Exception as error:
        record = unforeseen(error)
        draft.details.append(f"report: {type(error).__name__}: {error}")
        manifest.exit_code = 1
    seconds = time.perf_counter() - start
    record.seconds = round(seconds, 3)
    manifest.stages["report"] = record
    return pages


def outcome_of(run: Run, status: str | None = None) -> JobOutcome:
    """By default its status is `succeeded` or `partial`."""
    if status is None:
        status = "partial" if run.partial else "succeeded"
    findings = read_table(run, "findings").to_pylist()
    monitor = run.record.monitor
    has_failed = any(finding["fails_run"] for finding in findings)
    return JobOutcome(
        name=run.name,
        period=run.period,
        status=status,
        exit_code=run.exit_code,
        location=run.location,
        errors=run.record.errors,
        attention=attention_of(findings, monitor),
        news=news_of(monitor),
        n_news=monitor.counts if monitor else {},
        failing_keys=failing_keys(findings, monitor, audited(run) if has_failed else None),
    )
