"""Stored rows as the series of a chart."""

from collections import defaultdict

from auditloop.core.wording.names import capital
from auditloop.reports.kit.view import MAX_PARTS, Row, Source

MAX_PERIODS = 36


def by_round(rows: list[Row], column: str, series: str) -> list[Row]:
    """The points of a figure with its confidence interval."""
    points = []
    for row in rows:
        point = {
            "x": row["round"],
            "y": row[column],
            "low": row[f"{column}_low"],
            "high": row[f"{column}_high"],
            "series": series,
        }
        points.append(point)
    return points


def largest_segments(source: Source, rows: list[Row]) -> list[tuple[str, list[Row]]]:
    """The name and the rows of everyone, and then of the largest groups."""
    by_segment = defaultdict(list)
    for row in source.shown(rows):
        by_segment[row["attribute"], row["group"]].append(row)
    largest_first = sorted(by_segment.values(), key=_n_cases, reverse=True)
    segments = []
    for segment_rows in largest_first[:MAX_PARTS]:
        name = capital(source.who(segment_rows[0]))
        segments.append((name, segment_rows))
    return segments


def _n_cases(rows: list[Row]) -> int:
    return sum(row["n"] or 0 for row in rows)
