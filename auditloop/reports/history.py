"""index.html: each headline figure over time, the gaps, and when each breach began."""

import math
from pathlib import Path
from urllib.parse import quote

import pyarrow as pa

from auditloop.audits import Check, registry
from auditloop.core.findings import WORST_FIRST, Limit
from auditloop.core.locations import is_url
from auditloop.core.periods import ALL, Period
from auditloop.models.proof import AGREEMENT
from auditloop.reports.damage import Damage
from auditloop.reports.kit import charts
from auditloop.reports.kit.view import Row, having, is_small, words
from auditloop.reports.monitor import drawing
from auditloop.reports.monitor.review import findings_of
from auditloop.reports.store import Run, read_table, readable
from auditloop.reports.templating import environment, title_of

MAX_CHARTED = 400
MAX_LISTED = 2000


def render_history(runs: list[Run], damaged: list[Damage], monitored: pa.Table, beside_runs: bool = True) -> str:
    by_period = {run.period: run for run in readable(runs)}
    periods = _timeline(by_period)
    worst: dict[tuple[str, str], dict[str, Row]] = {}
    for period in by_period.keys() - {ALL}:
        for key, finding in _worst(by_period[period]).items():
            worst.setdefault(key, {})[period] = finding
    figures, breaches = [], []
    for (audit, check), findings in sorted(worst.items()):
        title = _described(audit, check).title
        breaches += [{"audit": title_of(audit), "title": title, **each} for each in _breaches(periods, findings)]
        figures.append(_chart(title, periods[-MAX_CHARTED:], findings))
    listed = [*([ALL] if ALL in by_period else []), *reversed(periods)][:MAX_LISTED]
    return (
        environment()
        .get_template("history.html")
        .render(
            name=runs[0].name,
            damaged=damaged,
            periods=periods,
            gaps=[
                period
                for period in periods
                if period not in by_period and period not in {each.period for each in damaged}
            ],
            n_audited=len(by_period.keys() - {ALL}),
            partial=[period for period, run in by_period.items() if run.partial],
            breaches=sorted(breaches, key=lambda each: (each["ended"] is not None, WORST_FIRST.index(each["status"]))),
            monitor=_monitor(monitored.to_pylist(), runs[-1].record.config["report"]["min_cell"]),
            figures=figures,
            listed=[{"period": period, **_entry(by_period.get(period), runs, beside_runs)} for period in listed],
        )
    )


def _monitor(rows: list[Row], min_cell: int) -> Row | None:
    if len({row["period"] for row in rows}) < 2:
        return None
    return drawing.shown(findings_of(having(rows, period=rows[-1]["period"]), rows), min_cell)


def _described(audit: str, check: str) -> Check:
    if audit == "model":
        return Check("Agreement with logged decisions", AGREEMENT)
    checks = {name: each for kind in registry.in_order([audit]) for name, each in kind.checks.items()}
    return checks.get(check) or Check(words(check).capitalize(), Limit(max=0))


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


def _worst(run: Run) -> dict[tuple[str, str], Row]:
    """For each check that has a limit, the gravest status and the worst figure."""
    checks: dict[tuple[str, str], list[Row]] = {}
    for row in read_table(run, "findings").to_pylist():
        if row["limit"] is not None:
            checks.setdefault((row["audit"], row["check"]), []).append(row)
    worst = {}
    for key, rows in checks.items():
        valued = [
            row
            for row in rows
            if (row["value"], row["low"]) != (None, None) and not is_small(row, run.record.config["report"]["min_cell"])
        ]
        pick = min if _described(*key).limit.side == "min" else max
        figure = pick(valued, key=lambda row: row["low"] if row["value"] is None else row["value"], default={})
        gravest = min(rows, key=lambda row: WORST_FIRST.index(row["status"]))
        worst[key] = gravest | {name: figure.get(name) for name in ("value", "low", "high")}
    return worst


def _breaches(periods: list[str], findings: dict[str, Row]) -> list[Row]:
    """Only a period that is known to be within the limit ends a breach; a gap or an undetermined one does not."""
    breaches: list[Row] = []
    for period in periods:
        status = findings.get(period, {}).get("status")
        is_open = bool(breaches) and breaches[-1]["ended"] is None
        if status in ("warn", "fail"):
            if not is_open:
                breaches.append({"began": period, "ended": None})
            breaches[-1] |= {"last": period, "status": status, "subject": findings[period]["subject"]}
        elif status == "ok" and is_open:
            breaches[-1]["ended"] = period
    return breaches


def _chart(title: str, periods: list[str], findings: dict[str, Row]) -> charts.Chart | None:
    points = [
        {
            "x": period,
            "y": (own := findings.get(period, {})).get("value"),
            "low": own.get("low"),
            "high": None if own.get("high") == math.inf else own.get("high"),
        }
        for period in periods
    ]
    latest = next((findings[period] for period in reversed(periods) if period in findings), None)
    x = charts.Axis("Period", domain=periods, ordinal=True)
    return charts.curves(title, points, x, charts.Axis(""), latest and {"limit": latest["limit"]})


def _entry(run: Run | None, runs: list[Run], beside_runs: bool) -> Row:
    if run is None:
        return {"run": None}
    link = quote(f"{run.period}/{run.run_id}/report.html")
    if not beside_runs:
        link = run.report if is_url(run.report) else Path(run.report).as_uri()
    return {"run": run, "link": link, "others": sum(each.period == run.period for each in runs) - 1}
