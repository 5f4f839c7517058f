"""From a run's tables to the sizes of its groups and agents."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from auditloop.core.findings import CROSSED
from auditloop.core.roles import JOIN
from auditloop.reports.kit.view import Row, is_group
from auditloop.store.disclosure.cells import Suppression
from auditloop.store.disclosure.declared import DeclaredTable
from auditloop.store.disclosure.margins import ALL_ROWS, UnknownValues
from auditloop.store.disclosure.precision import GroupCell
from auditloop.store.disclosure.reading import cell_of

_Counts = dict[GroupCell, dict[str, int]]


def suppression_of(
    partitions: Mapping[str, DeclaredTable],
    reading: Sequence[Row],
    findings: Sequence[Row],
    census: Sequence[Row],
    min_cell: int,
) -> Suppression:
    """`partitions` are by name the tables whose groups add up to a total. The rest are rows of the run's own tables."""
    counts: _Counts = defaultdict(dict)
    valued = set()
    for name, declared in partitions.items():
        for cell, n_rows in _rows_by_cell(declared, ["n"]).items():
            counts[cell][name] = n_rows
        for column in declared.having(declared.privacy.others):
            _, references = declared.cells(column)
            valued.update(references)
    _add_protected_groups(counts, reading)
    for declared in partitions.values():
        _add_intersections(counts, declared)
    _add_totals(counts)

    for finding in findings:
        if finding["status"] in CROSSED:
            cell = GroupCell(finding["attribute"], finding["group"])
            valued.add(cell)
    census_by_cell = {}
    for row in census:
        cell = GroupCell(row["attribute"], row["group"], row["period"])
        census_by_cell[cell] = row
    return Suppression(
        counts=dict(counts),
        census=census_by_cell,
        valued=valued,
        min_cell=min_cell,
        unknown=_unknown_values(reading, min_cell),
    )


def suppression_within(subset: DeclaredTable, of_run: Suppression) -> Suppression:
    """Of the rows that one table counts, such as the denials."""
    counts: _Counts = defaultdict(dict)
    for cell, n_rows in _rows_by_cell(subset, ["n"]).items():
        counts[cell]["subset"] = n_rows
    _add_totals(counts)
    return replace(of_run, counts=dict(counts), census={})


def _rows_by_cell(declared: DeclaredTable, columns: Sequence[str]) -> dict[GroupCell, int]:
    """The most that any row gives each, of those that have any."""
    cell_index, cells = declared.cells(declared.privacy.group)
    most_rows = np.zeros(len(cells))
    by_row = np.nansum([declared.numbers(column) for column in columns], axis=0)
    np.fmax.at(most_rows, cell_index, by_row)
    by_cell = {}
    for cell, n_rows in zip(cells, most_rows, strict=True):
        if n_rows:
            by_cell[cell] = int(n_rows)
    return by_cell


def _add_protected_groups(counts: _Counts, reading: Sequence[Row]) -> None:
    listed_columns = {row["column"] for row in reading if is_group(row)}
    for row in reading:
        cell = cell_of(row)
        if cell and cell.attribute in listed_columns:
            counts[cell][ALL_ROWS] = row["n"]


def _add_intersections(counts: _Counts, declared: DeclaredTable) -> None:
    """With the rows that `n` leaves out, an intersection's groups add up to those that the reading table counts."""
    uncounted = declared.having(declared.privacy.uncounted)
    if not uncounted:
        return
    for cell, n_rows in _rows_by_cell(declared, ["n", *uncounted]).items():
        if JOIN in str(cell.attribute):
            counts[cell][ALL_ROWS] = n_rows


def _unknown_values(reading: Sequence[Row], min_cell: int) -> UnknownValues:
    groups = set()
    doubtful = set()
    shown_counts = set()
    by_column: Counter[str] = Counter()
    for row in reading:
        cell = cell_of(row)
        if cell and row["meaning"] == "not known":
            groups.add(cell)
        elif cell and row["meaning"] == "group, never the reference":
            doubtful.add(cell)
        elif row["meaning"] in ("undecided", "no period"):
            shown_counts.add(row["n"])
            by_column[row["column"]] += row["n"]
    shown_counts.update(by_column.values())
    return UnknownValues(groups, doubtful, {n for n in shown_counts if n >= min_cell})


def _add_totals(counts: _Counts) -> None:
    """Everyone is a cell of each period, whether or not a table has a row for it."""
    sums: Counter[tuple] = Counter()
    for cell, by_table in counts.items():
        key = (cell.period, cell.attribute)
        sums[key] += max(by_table.values())
    for (period, _), n_rows in sums.items():
        everyone = GroupCell(None, None, period)
        by_table = counts[everyone]
        by_table["groups"] = max(n_rows, by_table.get("groups", 0))
