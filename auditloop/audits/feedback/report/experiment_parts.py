"""The charts and grids of the evasion test, the adaptive-fraudster experiment, the bias taxonomy and recourse."""

import math

from auditloop.audits.feedback.report import stored
from auditloop.audits.feedback.report.series import by_round
from auditloop.core.wording.figures import NOTHING, percent, ratio
from auditloop.reports.kit import charts
from auditloop.reports.kit.charts import Axis
from auditloop.reports.kit.view import MAX_PARTS, Grid, IntervalCell, Row, Source, distinct, having, plain, ranged

MAX_FEATURES = 8
MAX_MODELS = 200  # drawn, besides the best five
GRID_PERIODS = 12
_SCENARIOS = {
    "keep_working": "features keep working",
    "stop_working": "features stop working",
    "never_existed": "features never existed",
}
_CONDITIONS = {
    "base": "Groups differ",
    "class_conditional": "Differ at the same outcome",
    "noisy_labels": "Recording errors differ",
    "dynamic": "Changed since training",
}


def evasion_grid(source: Source) -> Grid:
    trade = stored.trade(source)
    rows = [row for row in source.rows("feedback_evasion") if row["n_fraud"]]
    columns = {
        "Disguised feature": plain("feature", source.names.column),
        f"{trade.bad_stopped} before": plain("tpr_before", percent),
        "After": plain("tpr_after", percent),
        "Lost": ranged("tpr_lost"),
        "Ratio between groups before": plain("fpr_ratio_before", ratio),
        "Ratio after": plain("fpr_ratio_after", ratio),
    }
    return source.grid(rows, columns, most=MAX_FEATURES)


def adaptive_chart(source: Source) -> charts.Chart | None:
    trade = stored.trade(source)
    rows = source.rows("feedback_adaptive")
    points = []
    for row in rows:
        if row["model"] < MAX_MODELS or row["best_five"]:
            point = {
                "x": row["fpr_ratio"],
                "y": row["tpr"],
                "series": _SCENARIOS[row["setting"]],
            }
            points.append(point)
    starts = having(rows, best_five=True, setting="keep_working")
    ends = having(rows, best_five=True, setting="stop_working")
    arrows = []
    for start, end in zip(starts, ends, strict=True):
        arrow = {
            "x": start["fpr_ratio"],
            "y": start["tpr"],
            "x2": end["fpr_ratio"],
            "y2": end["tpr"],
        }
        arrows.append(arrow)
    return charts.scatter(
        f"Models before and after {trade.bad_cases} adapt",
        points,
        x=Axis("Ratio of false positive rates (1 is equal)", domain=[0, 1]),
        y=Axis(trade.bad_declined, ".0%"),
        arrows=arrows,
    )


def taxonomy_grids(source: Source) -> list[tuple[str, Grid]]:
    """For each attribute, periods down and conditions across."""
    rows = source.rows("feedback_taxonomy")
    headers = ["Period", *_CONDITIONS.values()]
    grids = []
    for attribute in distinct(rows, "attribute")[:MAX_PARTS]:
        tests = having(rows, attribute=attribute)
        periods = distinct(tests, "period")
        body = []
        for period in periods[-GRID_PERIODS:]:
            cells = [period]
            for condition in _CONDITIONS:
                cells.append(_taxonomy_cell(having(tests, period=period, condition=condition), source))
            body.append(cells)
        grid = Grid(headers, body, more=len(periods) - len(body))
        grids.append((attribute, grid))
    return grids


def _taxonomy_cell(tests: list[Row], source: Source) -> IntervalCell | str:
    """The most significant of the tests."""
    tested = [test for test in tests if test["q_value"] is not None]
    if not tested:
        return NOTHING
    clearest = min(tested, key=lambda test: test["q_value"])
    if not clearest["detected"]:
        return "\N{WHITE CIRCLE} not found"
    return IntervalCell("\N{BLACK CIRCLE} yes", f"{source.group(clearest)}: {_effect(clearest)}")


def _effect(test: Row) -> str:
    effect = test["effect"]
    is_change = test["condition"] == "dynamic"
    if test["measure"] == "difference":
        return f"gap of {100 * abs(effect):.1f} points"
    if test["measure"] == "auc":
        return f"AUC {effect:+.2f}" if is_change else f"AUC {effect:.2f}"
    odds_ratio = ratio(math.exp(effect))
    if is_change:
        return f"relative odds {odds_ratio} times what they were"
    return f"relative odds {odds_ratio}"


def recourse_charts(source: Source) -> list[charts.Chart | None]:
    trade = stored.trade(source)
    rows = source.rows("feedback_recourse")
    rows = source.shown(row | {"n": row["n_affected"]} for row in rows)
    drawn = []
    for attribute in distinct(rows, "attribute")[:MAX_PARTS]:
        attribute_rows = having(rows, attribute=attribute)
        points = []
        for group in distinct(attribute_rows, "group")[:MAX_PARTS]:
            name = source.names.group(attribute, group)
            points += by_round(having(attribute_rows, group=group), "with_recourse", name)
        chart = charts.curves(
            f"Recourse by {source.names.column(attribute)}",
            points,
            x=Axis("Round", "d"),
            y=Axis(f"{trade.declined.capitalize()} people with recourse", ".0%"),
        )
        drawn.append(chart)
    return drawn
