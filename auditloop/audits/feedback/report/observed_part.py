"""The charts and grids of observed mode."""

from collections.abc import Callable
from functools import partial

from auditloop.audits.feedback.report import stored
from auditloop.audits.feedback.report.reasons import reason_in
from auditloop.audits.feedback.report.series import MAX_PERIODS, largest_segments
from auditloop.audits.feedback.report.terms import name_periods
from auditloop.core.periods import ALL, chronological
from auditloop.core.wording.figures import count, percent, span
from auditloop.core.wording.names import capital
from auditloop.reports.kit import charts
from auditloop.reports.kit.charts import Axis
from auditloop.reports.kit.view import Grid, Row, Source, distinct, having, plain, ranged

_BOUNDS = {"high": "at most", "low": "at least"}


def observed_part(source: Source) -> Row | None:
    if not stored.is_observed(source):
        return None
    bounds = source.rows("feedback_bounds")
    periods = distinct(bounds, "period")
    drawn = _bounds_charts(source, bounds, _mature(periods, bounds)[-MAX_PERIODS:])
    pooled = _pooled_grids(source, periods)
    if not drawn and not pooled:
        return None
    return {"charts": drawn, "pooled": pooled}


def _mature(periods: list[str], bounds: list[Row]) -> list[str]:
    """The bounds of later periods reach 100%, and would flatten the rest of a chart."""
    judged = distinct(having(bounds, judged=True), "period")
    if not judged:
        return periods
    return periods[: periods.index(judged[0]) + 1]


def _pooled_grids(source: Source, periods: list[str]) -> Row | None:
    pooled_span = stored.pooled_span(source)
    if pooled_span is None:
        return None
    first, last = pooled_span
    scope = "All rows" if first == ALL else capital(name_periods(pooled_span))
    newest = max([last, *periods], key=chronological)
    return {
        "scope": scope,
        "is_newest": newest == last,
        "bounds": _bounds_grid(source),
        "hit_rates": _hit_rates_grid(source),
        "coverage": _coverage_grid(source),
    }


def _bounds_charts(source: Source, bounds: list[Row], periods: list[str]) -> list[charts.Chart | None]:
    trade = stored.trade(source)
    if len(periods) < 2:
        return []
    x = Axis("Period", domain=periods, ordinal=True)
    target = stored.target_fpr(source)
    lines = {"target": target} if target else {}
    fpr_axis = Axis(trade.good_declined, ".0%")
    tpr_axis = Axis(trade.bad_declined, ".0%")
    fpr_rows = having(bounds, metric="fpr")
    drawn = []
    for name, rows in largest_segments(source, fpr_rows):
        points = _points(rows, periods)
        drawn.append(charts.curves(name, points, x, fpr_axis, lines))
    tpr_rows = having(bounds, metric="tpr", attribute=None)
    points = _points(tpr_rows, periods)
    drawn.append(charts.curves(f"Everyone: {trade.bad_cases}", points, x, tpr_axis))
    return drawn


def _points(rows: list[Row], periods: list[str]) -> list[Row]:
    """The two bounds, and the estimate if any period has one."""
    rows = [row for row in rows if row["period"] in periods]
    points = []
    for column, series in _BOUNDS.items():
        for row in rows:
            points.append({"x": row["period"], "y": row[column], "series": series})
    if not distinct(rows, "ci_low"):
        return points
    for row in rows:
        point = {
            "x": row["period"],
            "y": row["estimate"],
            "low": row["ci_low"],
            "high": row["ci_high"],
            "series": "estimate",
        }
        points.append(point)
    return points


def _bounds_grid(source: Source) -> Grid:
    trade = stored.trade(source)
    columns = {
        "Group": source.who,
        "Rate": plain("metric", {"fpr": trade.good_declined, "tpr": trade.bad_declined}.__getitem__),
        "Bounds": _between("low", "high"),
        "Bounds at the stated precision": _between("precision_low", "precision_high"),
        "Estimate": ranged("estimate", ends="ci"),
        "Effective size of the holdout": plain("effective_n", count),
        "Note": plain("reason", partial(reason_in, trade)),
    }
    return source.grid(source.rows("feedback_pooled_bounds"), columns, labels=2)


def _hit_rates_grid(source: Source) -> Grid:
    trade = stored.trade(source)
    columns = {
        "Group": source.who,
        capital(trade.declined): plain("n", count),
        "With a known outcome": plain("n_labelled", count),
        "Bounds": _between("low", "high"),
        "Hit rate": ranged("hit_rate", ends="ci"),
        "Note": plain("reason", partial(reason_in, trade)),
    }
    return source.grid(source.rows("feedback_pooled_hit_rates"), columns)


def _coverage_grid(source: Source) -> Grid:
    trade = stored.trade(source)
    columns = {
        "Group": source.who,
        capital(trade.cases): plain("n", count),
        capital(trade.declined): plain("n_blocked", count),
        f"Of those, {trade.released}": plain("n_released", count),
        "Verified": plain("n_verified", count),
        "Filled-in outcomes ignored": plain("n_ignored", count),
        "With a known outcome": plain("coverage", percent),
    }
    return source.grid(source.rows("feedback_pooled_coverage"), columns)


def _between(low: str, high: str) -> Callable[[Row], str]:
    return lambda row: span(row[low], row[high])
