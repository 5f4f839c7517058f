"""The monitor's findings as a page shows them."""

from collections.abc import Sequence

from auditloop.reports.kit import charts
from auditloop.reports.kit.view import Row, is_small, shown_message, text

MAX_SHOWN = 25


def shown(findings: Sequence[Row], min_cell: int) -> Row:
    return {
        "findings": [row | {"message": shown_message(row, min_cell)} for row in findings[:MAX_SHOWN]],
        "more": len(findings[MAX_SHOWN:]),
        "charts": [_chart(row, min_cell) for row in findings if "trail" in row and not is_small(row, min_cell)],
    }


def _chart(finding: Row, min_cell: int) -> charts.Chart | None:
    trail = finding["trail"]
    # The first intervals are wide, and would flatten the rest.
    figures = [row[name] for row in trail for name in ("value", "period_value", "limit") if row[name] is not None]
    figures += [trail[-1][end] for end in ("low", "high") if trail[-1][end] is not None]
    least, most = min(figures, default=0), max(figures, default=0)
    floor = least - (most - least) / 3 if least < 0 else max(0, least - (most - least) / 3)
    ceiling = most + (most - least) / 3

    def within(end: float | None, instead: float) -> float:
        return instead if end is None else min(max(end, floor), ceiling)

    points = []
    for row in trail:
        ends = {"low": within(row["low"], floor), "high": within(row["high"], ceiling)}
        points.append({"x": row["period"], "y": row["value"], **ends, "series": "evidence so far"})
    # A small group's single periods are noise, and could show individuals.
    if finding["n"] >= max(30, min_cell) * finding["n_periods"] and trail[-1]["period_value"] is not None:
        points += [{"x": row["period"], "y": row["period_value"], "series": "each period alone"} for row in trail]
    x = charts.Axis("Period", domain=[row["period"] for row in trail], ordinal=True)
    y = charts.Axis("", ".3~p" if trail[-1]["as_percent"] else ",~r", zero=False)
    limit = trail[-1]["limit"]
    return charts.curves(text(finding["title"]), points, x, y, None if limit is None else {"limit": limit})
