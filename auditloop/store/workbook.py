"""Exported tables as an Excel workbook."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from auditloop.audits import registry
from auditloop.core.errors import InputError
from auditloop.core.result import FINDINGS, Table
from auditloop.data.quality.gate import VALIDATION
from auditloop.data.quality.reading import READING
from auditloop.models.validation.checks import MODEL_VALIDATION
from auditloop.monitor.standing import STANDING
from auditloop.monitor.table import MONITOR
from auditloop.reports.kit.view import Source
from auditloop.store.reader import Run
from auditloop.store.record_tables import CHANGES, DECISIONS
from auditloop.store.register.table import REGISTER

# Excel's own limits.
MAX_ROWS = 2**20 - 1
MAX_CHARACTERS = 32_767
MAX_SHEET_NAME = 31

MAX_COLUMN_WIDTH = 60  # characters
_MARKS = {
    "run_name": "the audit that a row is of",
    "withheld": "in findings and monitor: whether the `counts` or all `figures` would give a small group away",
    "withheld_counts": "the counts that a row has lost, since a small group would follow from them",
    "rounded_to": "the decimals that its figures are rounded to, so that they give no small group away",
}
_TEXT_TYPES = (pa.string(), pa.large_string())
_WAY_OUT = "Give a folder as --out, for CSV files."


@dataclass(frozen=True)
class _Worksheet:
    title: str  # the table's name, cut to Excel's length
    table_name: str
    table: pa.Table


class _Explanation(NamedTuple):
    """A row of the sheet `about`."""

    sheet: str | None = None
    column: str | None = None
    meaning: str = ""


def as_workbook(tables: dict[str, pa.Table], runs: list[Run], left_out: list[str]) -> bytes:
    """A sheet for each table that has rows, and one that says what they hold."""
    sheets = _sheets(tables)
    explanations = [
        *map(_about_run, runs),
        *(_Explanation(meaning=sentence) for sentence in left_out),
        *_about_marks(sheets),
        *_about_tables(sheets, runs),
    ]
    about = pa.Table.from_pylist([row._asdict() for row in explanations])
    titles = {run.name: Source(run.record.config, tables.__getitem__, ()).title for run in runs}
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"constant_memory": True}) as workbook:
        workbook.set_properties({"title": ", ".join(titles.values())})
        for sheet in sheets:
            _write_sheet(workbook, sheet.title, sheet.table)
        _write_sheet(workbook, "about", about)
    return file.getvalue()


def _sheets(tables: dict[str, pa.Table]) -> list[_Worksheet]:
    sheets: list[_Worksheet] = []
    titles = set()
    for name, table in tables.items():
        if not table and name != FINDINGS.name:
            continue
        _require_room(name, table)
        title = name[:MAX_SHEET_NAME]
        if title in titles:
            stem = title[:-4]
            number = len(sheets)
            title = f"{stem}_{number}"
        titles.add(title)
        sheets.append(_Worksheet(title, name, table))
    return sheets


def _require_room(name: str, table: pa.Table) -> None:
    n_rows = len(table)
    if n_rows > MAX_ROWS:
        problem = f"The table {name} has {n_rows:,} rows, and a sheet holds {MAX_ROWS:,}."
        raise InputError(f"{problem} {_WAY_OUT}")
    for column in table.column_names:
        if _longest_text(table[column]) > MAX_CHARACTERS:
            problem = f"{name}.{column} has more text in one cell than a sheet holds."
            raise InputError(f"{problem} {_WAY_OUT}")


def _longest_text(cells: pa.ChunkedArray) -> int:
    if cells.type not in _TEXT_TYPES:
        return 0
    lengths = pc.utf8_length(cells)
    longest = pc.max(lengths)
    return longest.as_py() or 0


def _about_run(run: Run) -> _Explanation:
    state = "complete"
    if run.partial:
        state = "incomplete: a part of it failed"
    which = f"Run {run.run_id} of {run.name}"
    return _Explanation(meaning=f"{which}, {run.period}; {state}")


def _about_marks(sheets: list[_Worksheet]) -> Iterator[_Explanation]:
    """The columns that the export and its disclosure control have added."""
    columns = set()
    for sheet in sheets:
        columns.update(sheet.table.column_names)
    for column, meaning in _MARKS.items():
        if column in columns:
            yield _Explanation(column=column, meaning=meaning)


def _about_tables(sheets: list[_Worksheet], runs: list[Run]) -> Iterator[_Explanation]:
    titles = {sheet.table_name: sheet.title for sheet in sheets}
    for declared in _declared_tables(runs):
        title = titles.get(declared.name)
        if title is None:
            continue
        yield _Explanation(title, meaning=f"One row for each {declared.grain}")
        for column, description in declared.columns.items():
            _, meaning = description
            yield _Explanation(title, column, meaning)


def _declared_tables(runs: list[Run]) -> list[Table]:
    tables = [FINDINGS, VALIDATION, READING, MODEL_VALIDATION, STANDING, MONITOR, REGISTER, DECISIONS, CHANGES]
    stages = {stage for run in runs for stage in run.record.stages}
    for audit in registry.in_order(sorted(stages)):
        tables.extend(audit.tables)
    return tables


def _write_sheet(workbook: xlsxwriter.Workbook, title: str, table: pa.Table) -> None:
    sheet = workbook.add_worksheet(title)
    bold = workbook.add_format({"bold": True})
    for column, header in enumerate(table.column_names):
        width = _width(header, table[header])
        sheet.set_column(column, column, width)
        sheet.write_string(0, column, header, bold)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(
        first_row=0,
        first_col=0,
        last_row=table.num_rows,
        last_col=table.num_columns - 1,
    )
    for line, row in enumerate(_rows(table), 1):
        _write_row(sheet, line, row)


def _write_row(sheet: Any, line: int, row: tuple) -> None:
    """Text is written as text, so nothing in it can become a formula, a link or a number."""
    for column, cell in enumerate(row):
        if cell is None:
            continue
        is_number = isinstance(cell, int | float)
        if isinstance(cell, bool):
            sheet.write_boolean(line, column, cell)
        elif is_number and math.isfinite(cell):
            sheet.write_number(line, column, cell)
        else:
            sheet.write_string(line, column, str(cell))


def _width(header: str, cells: pa.ChunkedArray) -> int:
    """Going by its first cells."""
    widest = len(header)
    for cell in cells[:100].to_pylist():
        length = len(str(cell))
        widest = max(widest, length)
    return min(widest, MAX_COLUMN_WIDTH) + 3


def _rows(table: pa.Table) -> Iterator[tuple]:
    for batch in table.to_batches(10_000):
        columns = batch.to_pydict().values()
        yield from zip(*columns, strict=True)
