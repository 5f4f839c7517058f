"""index.html: what needs attention and since when, what has been closed, the register, and the periods."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from urllib.parse import quote

from auditloop.core.locations import as_link
from auditloop.core.periods import ALL, Period, chronological
from auditloop.monitor.messages import settings_in_words
from auditloop.monitor.periods import period_of
from auditloop.monitor.review import with_trails, worth_showing
from auditloop.monitor.standing import Assessment
from auditloop.reports.appendix import unmatched_rows
from auditloop.reports.kit.view import STATUS, Grid, Row, Source
from auditloop.reports.monitor_cards import monitor_view
from auditloop.reports.register_view import RegisterView
from auditloop.reports.standing_lists import StandingLists
from auditloop.reports.superseded_text import why_superseded
from auditloop.reports.templating import render
from auditloop.store.damage import Damage
from auditloop.store.disclosure.standings import StandingDisclosure
from auditloop.store.disclosure.stored import disclosure_of
from auditloop.store.folders import day_of
from auditloop.store.log.events import RunStored
from auditloop.store.reader import Run, assessment_of, newest, readable, unmended, withdrawn_periods
from auditloop.store.register.register import Register

MAX_CHARTED = 8
MAX_LISTED = 2000  # periods


@dataclass(frozen=True)
class PeriodEntry:
    """A row of the table of periods."""

    period: str
    run: Run | None  # its current run, if that can be read
    link: str | None
    counts: Counter[str]  # of its findings, by status
    other_runs: list[Run]  # the latest first
    predates: str | None  # an earlier period that was audited after this one's report was drawn


def render_history(register: Register, beside_runs: bool = True, min_cell: int | None = None) -> str:
    """
    Args:
        register: That of the audit, with its runs.
        beside_runs: Whether the page is stored in the audit's folder, so that its links can be relative.
        min_cell: In place of the `report.min_cell` of the run that was made last.
    """
    runs = register.runs
    damaged = unmended(register.damaged, runs)
    assessment = assessment_of(runs)
    by_period = {run.period: run for run in readable(runs)}
    withdrawn = withdrawn_periods(runs)
    periods = _timeline([run for run in runs if run.period in by_period or run.period in withdrawn])
    audited = [by_period[period] for period in periods if period in by_period]
    last_made = newest(by_period.values() or runs)
    source = source_of(last_made, audited, min_cell)

    findings = {}
    links = {}
    unmatched = {}
    refused = {}
    for period, run in by_period.items():
        disclosure = disclosure_of(run, source.min_cell)
        findings[period] = disclosure.table("findings").to_pylist()
        links[period] = _link(run, beside_runs)
        unmatched[period] = unmatched_rows(run.record, disclosure)
        if reason := why_not_audited(run):
            refused[period] = disclosure.without_totals(reason)
    shared = register.shared(source.min_cell)
    standings = shared.standings
    hrefs = {run.run_id: _link(run, beside_runs) for run in runs}
    monitored = StandingDisclosure(runs, source.min_cell).pools.disclosed(assessment.monitor.to_pylist())
    monitor = None
    pooled = [standing for standing in worth_showing(standings) if standing["measure"] and not standing["reason_kind"]]
    held = [item for item in shared.items if item.held_by]
    replaced = {item.key for item in held if not item.standing.get("is_rejudged")}  # the current runs lack its figures
    pooled = [standing for standing in pooled if standing["key"] not in replaced]
    if pooled and len(audited) > 1:
        monitor = monitor_view(with_trails(pooled, monitored, MAX_CHARTED, MAX_LISTED), source, links)

    return render(
        "history.html",
        source=source,
        name=last_made.name,
        damaged=damaged,
        periods=periods,
        as_of=audited[-1].period if audited else None,
        gaps=_gaps(periods, [*by_period, *withdrawn], damaged),
        withdrawn={period: day_of(withdrawal) for period, withdrawal in withdrawn.items()},
        n_audited=len([run for run in audited if run.period not in refused]),
        refused=refused,
        partial=[run.period for run in by_period.values() if run.partial and run.period not in refused],
        unmatched=unmatched,
        periods_unmatched=_periods_unmatched(audited),
        joined=list(_periods_unmatched(by_period.values())),
        changes=_changes(audited, assessment),
        n_models=len({run.record.hashes.get("model") for run in audited} - {None}),
        swapped_on=_last_swap(register),
        rewritten=_rewritten_periods(register),
        why_superseded=why_superseded(register),
        monitor=monitor,
        has_agents=any(standing["n_peers"] for standing in standings),
        lists=StandingLists.of(standings, source),
        links=links,
        hides_breaches=shared.n_hidden > 0,
        register=RegisterView(shared, source, hrefs),
        today=register.today,
        alarms=register.alarms(),
        found=_found(register),
        hrefs=hrefs,
        replaced=replaced,
        listed=_entries(periods, runs, findings, links),
        as_grid=_tallies(findings),
    )


def source_of(last_made: Run, audited: list[Run], min_cell: int | None) -> Source:
    """The names are those of the config as it was last run.

    An audit that has since been taken out of the config is still shown, with the settings that it last had.
    """
    disclosure = disclosure_of(last_made, min_cell)
    config: Row = {}
    for run in audited:
        config.update(run.record.config)
    config.update(last_made.record.config)
    config["report"] = dict(config["report"], min_cell=disclosure.min_cell)
    if not last_made.has_its_tables:
        return Source(config, disclosure.table, tables=[])
    return replace(disclosure.source(), config=config)


def _timeline(runs: list[Run]) -> list[str]:
    """Every period from the first stored to the last, so that the missing ones show."""
    by_unit: dict[str | None, list[Period]] = {}
    for run in runs:
        period = period_of(run.record)
        if period:
            by_unit.setdefault(period.unit, []).append(period)
    labels: list[str] = []
    for stored in by_unit.values():
        first = min(stored)
        last = max(stored)
        labels.extend(map(str, first.through(last)))
    return labels


def _gaps(periods: list[str], known: list[str], damaged: list[Damage]) -> list[str]:
    stored = {damage.period for damage in damaged}
    stored.update(known)
    return [period for period in periods if period not in stored]


def why_not_audited(run: Run) -> str | None:
    """The error, if its rows could not be read or did not pass the gate."""
    for name in ("ingest", "validate"):
        stage = run.record.stages.get(name)
        if stage and stage.status == "failed":
            return stage.error
    return None


def _periods_unmatched(runs: Iterable[Run]) -> dict[str, list[str]]:
    """For each joined table, the periods in which some rows have no match in it."""
    by_table: dict[str, list[str]] = {}
    for run in runs:
        for table in run.record.unmatched_tables:
            by_table.setdefault(table, []).append(run.period)
    return by_table


def _found(register: Register) -> set[str]:
    """The ids of the runs that were in the store before its log began."""
    return {stored.id for _, stored in register.log.events(RunStored) if stored.found}


def _changes(audited: list[Run], assessment: Assessment) -> dict[str, str]:
    """By period, what changed then, in words: the model, a limit, or a setting that starts a new segment."""
    causes: dict[str, list[str]] = {run.period: [] for run in audited}
    previous_model = None
    previous_limits = None
    for run in audited:
        model = run.record.hashes.get("model")
        if model and previous_model and model != previous_model:
            causes[run.period].append("model")
        limits = run.record.config.get("limits", {})
        if previous_limits is not None and limits != previous_limits:
            causes[run.period].append("limits")
        previous_model = model or previous_model
        previous_limits = limits
    segments = assessment.monitor.select(["segment", "segment_cause"]).drop_null()
    for row in segments.group_by(segments.column_names, use_threads=False).aggregate([]).to_pylist():
        causes[row["segment"]].extend(row["segment_cause"].split())
    return {period: settings_in_words(list(dict.fromkeys(keys))) for period, keys in causes.items() if keys}


def _last_swap(register: Register) -> date | None:
    """The day of the last change of model, which the current runs do not show once all periods are backfilled."""
    return max((dated.day for dated in register.changes() if dated.change.what == "model"), default=None)


def _rewritten_periods(register: Register) -> list[str]:
    periods = {dated.run.period for dated in register.changes() if dated.change.what == "rows"}
    return sorted(periods, key=chronological)


def _link(run: Run, beside_runs: bool) -> str:
    if beside_runs:
        return quote(f"{run.period}/{run.run_id}/report.html")
    return as_link(run.report)


def _entries(
    periods: list[str], runs: list[Run], findings: dict[str, list[Row]], links: dict[str, str]
) -> list[PeriodEntry]:
    """A run of all rows, and then the periods from the latest back."""
    by_period = {run.period: run for run in readable(runs)}
    other_runs: dict[str, list[Run]] = {}
    for run in reversed(runs):
        if run is not by_period.get(run.period):
            other_runs.setdefault(run.period, []).append(run)
    listed = periods[::-1]
    if ALL in by_period:
        listed.insert(0, ALL)
    predated = _predated(periods, by_period)
    entries = []
    for period in listed[:MAX_LISTED]:
        entry = PeriodEntry(
            period=period,
            run=by_period.get(period),
            link=links.get(period),
            counts=_by_status(findings.get(period, [])),
            other_runs=other_runs.get(period, []),
            predates=predated.get(period),
        )
        entries.append(entry)
    return entries


def _predated(periods: list[str], by_period: dict[str, Run]) -> dict[str, str]:
    """A report never changes, so it lacks any earlier period that came late or was corrected."""
    predated = {}
    last_made = None
    for run in filter(None, map(by_period.get, periods)):
        if last_made and last_made.run_id > run.run_id:
            predated[run.period] = last_made.period
        else:
            last_made = run
    return predated


def _by_status(findings: list[Row]) -> Counter[str]:
    return Counter(finding["status"] for finding in findings)


def _tallies(findings: dict[str, list[Row]]) -> Grid:
    rows = []
    for period, of_period in findings.items():
        counts = _by_status(of_period)
        cells = [str(counts[status]) for status in STATUS]
        rows.append([period, *cells])
    headers = ["Period", *STATUS.values()]
    return Grid(headers, rows or [["none"]])
