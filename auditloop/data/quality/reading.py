"""How the table was understood, for a reader to check: each role's column, and what its values were taken to mean."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from auditloop.core import values
from auditloop.core.periods import chronological
from auditloop.core.result import Table
from auditloop.core.roles import Outcome, Roles
from auditloop.core.text import TEXT
from auditloop.data.engine.grouping import Grouper
from auditloop.data.engine.partitions import Rows
from auditloop.data.quality.column_summary import summarize_columns
from auditloop.data.quality.outcomes import OUTCOMES, alphabetical_counts

READING = Table(
    "reading",
    "column and, for outcomes, groups and periods, value",
    role="text: such as `decision`, `protected`, `time`, or `person` for the column on which confidence intervals are "
    "clustered; `other` for a column with none",
    column="text: the column",
    value="text: the value, group or period; null for the column as a whole",
    meaning="text: how it was interpreted; for a whole column, its type, and its 1st to 99th percentiles and median "
    "or its number of distinct values",
    n="int: its rows. Labels that had not arrived, or had not reached label maturity, count as empty",
    column_type="text: for a whole column, `numbers`, `dates`, `yes or no`, `names` or `categories`",
)
EMPTY = "(empty)"
MAX_VALUES = 50  # that are listed one by one
Row = dict[str, Any]


class _ReadingEntry(NamedTuple):
    value: str | None
    meaning: str
    n: int
    column_type: str | None = None


def describe(table: Rows, roles: Roles, names: Sequence[str] = ()) -> list[Row]:
    """The rows of the reading table. `names` are the columns of ids and agents, whose values are never listed."""
    rows = []
    for outcome in OUTCOMES:
        column = getattr(roles, outcome)
        if column and roles.states_favourable(outcome):
            entries = _outcome_entries(table, column, roles, outcome)
            rows += _as_rows(outcome, column, entries)
    for column in roles.protected:
        if _has_few_groups(table, column, roles):
            entries = _group_entries(table, column, roles)
            rows += _as_rows("protected", column, entries)
    if roles.time:
        entries = _period_entries(table, roles)
        rows += _as_rows("time", roles.time, entries)
    listed = {row["column"] for row in rows}
    return rows + _summary_rows(table, roles, names, listed)


def period_counts(rows: Rows, roles: Roles) -> pd.Series:
    """In order."""
    count = partial(_count_all_periods, rows, roles)
    counts = rows.once(("periods", roles.time, roles.period), count)
    periods = sorted(counts.index, key=chronological)
    return counts[periods]


def _count_all_periods(rows: Rows, roles: Roles) -> pd.Series:
    times = rows.select([str(roles.time)])
    return times.add_up(partial(_count_periods, roles))


def _count_periods(roles: Roles, frame: pd.DataFrame) -> pd.Series:
    counts = roles.periods(frame).value_counts()
    return counts.set_axis(counts.index.astype(TEXT))


def _has_few_groups(table: Rows, column: str, roles: Roles) -> bool:
    if column in roles.bins:
        return True
    counts = table.counts(column)
    return len(counts) <= MAX_VALUES


def _as_rows(role: str, column: str, entries: Iterable[_ReadingEntry]) -> list[Row]:
    rows = []
    for entry in entries:
        if not entry.n:
            continue
        row = {
            "role": role,
            "column": column,
            "value": entry.value,
            "meaning": entry.meaning,
            "n": int(entry.n),
            "column_type": entry.column_type,
        }
        rows.append(row)
    return rows


def _outcome_entries(table: Rows, column: str, roles: Roles, outcome: Outcome) -> Iterator[_ReadingEntry]:
    counts = alphabetical_counts(table, column)
    verdicts = roles.judge_values(counts.index, outcome)
    by_meaning = {
        "favourable": counts[verdicts == 1],
        "unfavourable": counts[verdicts == 0],
        "undecided": counts[np.isnan(verdicts)],
    }
    for meaning, value_counts in by_meaning.items():
        n_values = len(value_counts)
        if n_values > MAX_VALUES:
            n_rows = value_counts.sum()
            yield _ReadingEntry(f"{n_values:,} different values", meaning, n_rows)
            continue
        for value, n in value_counts.items():
            yield _ReadingEntry(values.show(value), meaning, n)
    n_empty = len(table) - counts.sum()
    yield _ReadingEntry(EMPTY, "undecided", n_empty)


def _group_entries(table: Rows, column: str, roles: Roles) -> Iterator[_ReadingEntry]:
    grouper = Grouper.of(table, roles, [column])
    groups = grouper.groups(column)
    n_groups = len(groups.parts)
    codes = groups.rows.codes + 1  # so that an empty cell's is 0
    n_empty, *counts = np.bincount(codes, grouper.n, n_groups + 1)
    for code, name in enumerate(groups.rows.categories):
        if groups.unknown[code]:
            meaning = "not known"
        elif groups.doubtful[code]:
            meaning = "group, never the reference"
        else:
            meaning = "group"
        yield _ReadingEntry(name, meaning, counts[code])
    yield _ReadingEntry(EMPTY, "not known", n_empty)


def _period_entries(table: Rows, roles: Roles) -> Iterator[_ReadingEntry]:
    counts = period_counts(table, roles)
    for period, n in counts.items():
        yield _ReadingEntry(period, "period", n)
    n_empty = len(table) - counts.sum()
    yield _ReadingEntry(EMPTY, "no period", n_empty)


def _summary_rows(table: Rows, roles: Roles, names: Sequence[str], listed: set[str]) -> list[Row]:
    """Of the columns whose values were not listed: those with a role first."""
    role_of = {}
    for role, column in roles.role_columns().items():
        role_of[column] = role
    for column in roles.protected:
        role_of[column] = "protected"
    excluded = set(roles.exclude).difference(names)
    remaining = set(table.head) - listed - excluded
    with_role = remaining.intersection(role_of)
    columns = sorted(with_role) + sorted(remaining - with_role)
    summaries = summarize_columns(table, columns, identifiers={*names, roles.id})
    rows = []
    for column, summary in summaries.items():
        n_empty = len(table) - summary.n_known
        entries = [
            _ReadingEntry(None, summary.description, summary.n_known, summary.column_type),
            _ReadingEntry(EMPTY, "missing", n_empty),
        ]
        role = role_of.get(column, "other")
        rows += _as_rows(role, column, entries)
    return rows
