"""index.html: each group or agent that matters over time, when it changed, and when the model did."""

from functools import cache, partial
from itertools import pairwise
from urllib.parse import quote

import pyarrow as pa

from auditloop.core.findings import CROSSED, WORST_FIRST
from auditloop.core.locations import as_link
from auditloop.core.periods import ALL, Period
from auditloop.reports.damage import Damage
from auditloop.reports.kit.names import capital
from auditloop.reports.kit.view import STATUS, Grid, Row, Source
from auditloop.reports.monitor import drawing
from auditloop.reports.monitor.review import findings_of
from auditloop.reports.store import Run, read_table, readable
from auditloop.reports.telling import check_of, subject_of
from auditloop.reports.templating import render

MAX_CHARTED = 8
MAX_LISTED = 2000


def render_history(runs: list[Run], damaged: list[Damage], monitored: pa.Table, beside_runs: bool = True) -> str:
    by_period = {run.period: run for run in readable(runs)}
    periods = _timeline(by_period)
    audited = [by_period[period] for period in periods if period in by_period]
    # The names are those of the config as it was last run.
    newest = max(by_period.values() or runs, key=lambda run: run.run_id)
    tables = newest.tables if newest.has_its_tables else []
    source = Source(newest.record.config, cache(partial(read_table, newest)), tables, newest.record.spellings)
    new_models = _new_models(audited)
    listed = [*([ALL] if ALL in by_period else []), *reversed(periods)][:MAX_LISTED]
    tallies = [[run.period, *(str(run.record.findings.get(each, 0)) for each in STATUS)] for run in by_period.values()]
    return render(
        "history.html",
        source=source,
        name=newest.name,
        damaged=damaged,
        periods=periods,
        gaps=[period for period in periods if period not in {*by_period, *(each.period for each in damaged)}],
        n_audited=len(audited),
        partial=[period for period, run in by_period.items() if run.partial],
        new_models=new_models,
        has_model=any(run.record.hashes.get("model") for run in audited),
        breaches=_breaches(audited, source),
        monitor=_monitor(monitored.to_pylist(), source, new_models),
        as_grid=Grid(["Period", *STATUS.values()], tallies or [["none"]]),
        listed=[{"period": period, **_entry(by_period.get(period), runs, beside_runs)} for period in listed],
    )


def _monitor(rows: list[Row], source: Source, new_models: list[str]) -> Row | None:
    if len({row["period"] for row in rows}) < 2:
        return None
    latest = list({row["key"]: row for row in rows}.values())
    return drawing.shown(findings_of(latest, rows, MAX_CHARTED), source, new_models)


def _new_models(audited: list[Run]) -> list[str]:
    """The periods whose model's file is not that of the one before."""
    models = [(run.period, run.record.hashes["model"]) for run in audited if "model" in run.record.hashes]
    return [period for (_, before), (period, now) in pairwise(models) if now != before]


def _timeline(by_period: dict[str, Run]) -> list[str]:
    """Every period from the first stored to the last, so that the missing ones show."""
    stored = [
        Period.parse(label, run.record.config["data"]["period"]) for label, run in by_period.items() if label != ALL
    ]
    labels: list[str] = []
    for unit in dict.fromkeys(period.unit for period in stored):
        own = [period for period in stored if period.unit == unit]
        labels += map(str, min(own).through(max(own)))
    return labels


def _breaches(audited: list[Run], source: Source) -> list[Row]:
    """Only a period that is known to be within the limit ends a breach; a gap or an undetermined one does not."""
    breaches, still_open = [], dict[tuple, Row]()
    for run in audited:
        verdicts: dict[tuple, Row] = {}
        for row in read_table(run, "findings").to_pylist():  # worst first
            if row["limit"] is not None:
                verdicts.setdefault((row["audit"], row["check"], row["attribute"], row["group"]), row)
        for question, row in verdicts.items():
            if row["status"] in CROSSED:
                if question not in still_open:
                    named = {"title": check_of(row).title, "subject": capital(subject_of(row, source))}
                    still_open[question] = named | {"began": run.period, "ended": None, "n_periods": 0}
                    breaches.append(still_open[question])
                still_open[question] |= {"last": run.period, "status": row["status"]}
                still_open[question]["n_periods"] += 1
            elif row["status"] == "ok":
                # A finding on all of an attribute's groups clears each of them.
                for own in [each for each in still_open if each[:3] == question[:3]]:
                    if own == question or (row["group"] is None and own not in verdicts):
                        still_open.pop(own)["ended"] = run.period
    return sorted(
        breaches, key=lambda each: (bool(each["ended"]), WORST_FIRST.index(each["status"]), -each["n_periods"])
    )


def _entry(run: Run | None, runs: list[Run], beside_runs: bool) -> Row:
    if run is None:
        return {"run": None}
    link = quote(f"{run.period}/{run.run_id}/report.html")
    if not beside_runs:
        link = as_link(run.report)
    return {"run": run, "link": link, "others": sum(each.period == run.period for each in runs) - 1}
