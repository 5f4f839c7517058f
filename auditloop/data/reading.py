"""How the table was understood, for a reader to check: each role's column, and what its values were taken to mean."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from auditloop.core import values
from auditloop.core.result import Table
from auditloop.core.roles import Outcome, Roles
from auditloop.core.unknowns import special_codes

READING = Table(
    "reading",
    "column and, for outcomes, groups and periods, value",
    role="text: such as `decision`, `protected` or `time`; `other` for a column with none",
    column="text: the column",
    value="text: the value, group or period; null for the column as a whole",
    meaning="text: what it was taken to mean",
    n="int: its rows",
)
EMPTY = "(empty)"
MAX_VALUES = 50  # of an outcome
Row = dict[str, Any]


def describe(frame: pd.DataFrame, roles: Roles, names: Sequence[str] = ()) -> list[Row]:
    """`names` are the columns of ids and agents, whose values are never listed."""
    rows: list[Row] = []

    def add(role: str, column: str, described: Iterator[tuple[str | None, str, int]]) -> None:
        for value, meaning, n in described:
            if n:
                rows.append({"role": role, "column": column, "value": value, "meaning": meaning, "n": int(n)})

    outcomes: tuple[Outcome, ...] = ("decision", "label")
    for outcome in outcomes:
        if (column := getattr(roles, outcome)) and roles.states_favourable(outcome):
            add(outcome, column, _outcome(frame[column], roles, outcome))
    for column in roles.protected:
        if column in roles.bins or frame[column].nunique() <= MAX_VALUES:
            add("protected", column, _groups(frame, roles, column))
    if roles.time:
        add("time", roles.time, _periods(frame, roles))
    role_of = {column: role for role, column in roles.role_columns().items()} | dict.fromkeys(
        roles.protected, "protected"
    )
    done = {row["column"] for row in rows} | (set(roles.exclude) - set(names))
    for column in sorted(set(frame) - done, key=lambda name: (name not in role_of, name)):
        add(role_of.get(column, "other"), column, _summary(frame[column], column in names or column == roles.id))
    return rows


def _outcome(cells: pd.Series, roles: Roles, outcome: Outcome) -> Iterator[tuple[str, str, int]]:
    counts = cells.value_counts().sort_index(key=lambda index: index.astype("str"))
    verdicts = roles.judge_values(counts.index, outcome)
    sides = {"favourable": verdicts == 1, "unfavourable": verdicts == 0, "undecided": np.isnan(verdicts)}
    for meaning, is_side in sides.items():
        if is_side.sum() > MAX_VALUES:
            yield f"{is_side.sum():,} different values", meaning, counts[is_side].sum()
        else:
            yield from ((values.show(value), meaning, n) for value, n in counts[is_side].items())
    yield EMPTY, "undecided", cells.isna().sum()


def _groups(frame: pd.DataFrame, roles: Roles, column: str) -> Iterator[tuple[str, str, int]]:
    groups = roles.named_groups(frame, column)
    empty, *counts = np.bincount(groups.rows.codes + 1, minlength=len(groups.parts) + 1)
    for code, name in enumerate(groups.rows.categories):
        meaning = "group, never the reference" if groups.doubtful[code] else "group"
        yield name, "not known" if groups.unknown[code] else meaning, counts[code]
    yield EMPTY, "not known", empty


def _periods(frame: pd.DataFrame, roles: Roles) -> Iterator[tuple[str, str, int]]:
    periods = roles.periods(frame)
    for period, n in periods.value_counts().items():
        yield period, "period", n
    yield EMPTY, "no period", periods.isna().sum()


def _summary(cells: pd.Series, is_name: bool) -> Iterator[tuple[str | None, str, int]]:
    """No single row's cell is given: the ends of a range are percentiles."""
    known = cells.dropna()
    if known.empty:
        meaning = ""
    elif values.is_numeric(cells) and not is_name:
        numbers = values.numbers(known)
        finite = numbers[np.isfinite(numbers)]
        low, middle, high = (
            np.percentile(finite[:: max(1, len(finite) // 100_000)], [1, 50, 99]) if len(finite) else [np.inf] * 3
        )
        meaning = f"numbers, mostly {low:,.6g} to {high:,.6g}, median {middle:,.6g}"
        if len(codes := special_codes(numbers)):
            meaning += f"; {', '.join(map(values.show, codes))} may be a code for missing"
    elif cells.dtype.kind == "M":
        meaning = "dates"
    else:
        kind = "yes or no" if pd.api.types.is_bool_dtype(cells) else "names" if is_name else "categories"
        meaning = f"{kind}, {known.nunique():,} different"
    yield None, meaning, len(known)
    yield EMPTY, "missing", len(cells) - len(known)
