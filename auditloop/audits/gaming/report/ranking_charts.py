"""The charts of one ranking: the adjusted rates, and raw against adjusted ranks."""

import numpy as np

from auditloop.audits.gaming.report.wording import GamingWording
from auditloop.reports.kit import charts
from auditloop.reports.kit.charts import Axis
from auditloop.reports.kit.view import Row, having

MAX_CHARTED = 25
MAX_POINTS = 400
MAX_LABELS = 5
FUNNEL_POINTS = 30
SERIES = ["not flagged", "flagged"]


def rate_format(binary: bool) -> str:
    return ".3~p" if binary else ",~r"


def point(series: str | int, x: object, y: object) -> Row:
    return {
        "series": series,
        "x": x,
        "y": y,
    }


def ranking_charts(wording: GamingWording, summary: Row, ranked: list[Row]) -> list[charts.Chart | None]:
    if not ranked:
        return []
    rate_axis = Axis("Adjusted rate", rate_format(summary["binary"]), zero=False)
    by_rank = _agent_points(wording, ranked, x="raw_rank", y="rank")
    drawn = [_adjusted_rates(wording, summary, ranked, rate_axis), _rank_against_rank(by_rank, summary["n_ranked"])]
    if wording.has_flag_limits:
        return drawn
    by_size = _agent_points(wording, ranked, x="effective_n", y="adjusted_rate")
    plain_funnel = charts.scatter(
        "The range of 19 in 20 honest agents; flags have other limits",
        by_size,
        Axis("Effective number of cases", ",~r", zero=False),
        rate_axis,
        _funnel(summary, ranked),
    )
    return [*drawn, plain_funnel]


def _agent_points(wording: GamingWording, ranked: list[Row], x: str, y: str) -> list[Row]:
    """The flagged agents, of which the first few are labelled, on top of a sample of the rest."""
    unflagged = having(ranked, flagged=False)
    flagged = having(ranked, flagged=True)
    stride = max(1, len(unflagged) // MAX_POINTS)
    labelled = flagged[:MAX_LABELS]
    drawn = unflagged[::stride] + flagged[:MAX_POINTS]
    points = []
    for row in drawn:
        label = None
        if row in labelled:
            label = wording.listed(row["agent"])
        position = point(_series(row), row[x], row[y])
        points.append(position | {"label": label})
    return points


def _series(row: Row) -> str:
    return "flagged" if row["flagged"] else "not flagged"


def _adjusted_rates(wording: GamingWording, summary: Row, ranked: list[Row], axis: Axis) -> charts.Chart | None:
    points = []
    for row in ranked[:MAX_CHARTED]:
        interval = {
            "series": _series(row),
            "label": wording.listed(row["agent"]),
            "value": row["adjusted_rate"],
            "low": row["ci_low"],
            "high": row["ci_high"],
        }
        points.append(interval)
    lines = {"median": summary["median_rate"]}
    return charts.intervals("What each would report on the same cases", points, axis, lines, SERIES)


def _rank_against_rank(points: list[Row], n_ranked: int) -> charts.Chart | None:
    domain = [0.5, n_ranked + 0.5]
    diagonal = [point(0, 1, 1), point(0, n_ranked, n_ranked)]
    return charts.scatter(
        "Raw rank against adjusted rank",
        points,
        Axis("Rank by raw rate", "d", zero=False, domain=domain, reverse=True),
        Axis("Adjusted rank", "d", zero=False, domain=domain, reverse=True),
        guides=diagonal,
    )


def _funnel(summary: Row, ranked: list[Row]) -> list[Row]:
    """The median, and 95% limits from sampling error and the variation between agents."""
    effective_n = [row["effective_n"] for row in ranked]
    smallest = 0.9 * min(effective_n)
    largest = 1.05 * max(effective_n)
    sizes = np.geomspace(smallest, largest, FUNNEL_POINTS)
    median = summary["median_rate"]
    sampling_variance = summary["case_sd"] ** 2 / sizes
    tau2 = summary["spread"] ** 2
    margins = 1.96 * np.sqrt(sampling_variance + tau2)
    points = []
    for side in (-1, 0, 1):
        for size, margin in zip(sizes, margins, strict=True):
            limit = max(0, median + side * margin)
            points.append(point(side, float(size), float(limit)))
    return points
