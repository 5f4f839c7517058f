"""The `reading` table in words: a line for each column. `check` and the report's appendix both show these."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from auditloop.reports.kit.view import Row, is_small, text

MAX_LISTED = 12  # values of one meaning


@dataclass(frozen=True)
class Line:
    role: str
    column: str
    sentences: list[str]


def lines(rows: Sequence[Row], min_cell: int = 0) -> list[Line]:
    described = []
    for (role, column), of_column in groupby(rows, key=lambda row: (row["role"], row["column"])):
        by_meaning: dict[str, list[Row]] = {}
        for row in of_column:
            by_meaning.setdefault(row["meaning"], []).append(row)
        described.append(Line(role, text(column), [_sentence(*each, min_cell) for each in by_meaning.items()]))
    return described


def _sentence(meaning: str, rows: list[Row], min_cell: int) -> str:
    def count(row: Row) -> str:
        return f"under {min_cell}" if is_small(row, min_cell) else f"{row['n']:,}"

    if rows[0]["value"] is None:
        return meaning.partition(",")[0] if is_small(rows[0], min_cell) else meaning
    if meaning == "missing":
        return f"missing in {count(rows[0])}"
    listed = [f"{text(row['value'], 50)} ({count(row)})" for row in rows]
    if len(listed) > MAX_LISTED:
        half = MAX_LISTED // 2
        listed = [
            *listed[:half],
            f"\N{HORIZONTAL ELLIPSIS} {len(listed) - 2 * half} more \N{HORIZONTAL ELLIPSIS}",
            *listed[-half:],
        ]
    heading = {"group": "groups", "period": "periods"}.get(meaning, meaning)
    return f"{heading}: {', '.join(listed)}"
