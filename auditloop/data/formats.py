"""One file of each format as a frame. Text formats give text, which `cells` types once all files are in."""

import csv
import io
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from auditloop.core.errors import InputError, listing
from auditloop.core.values import fold, show
from auditloop.data.dates import read_times
from auditloop.data.selection import OUTSIDE, Selection

TOP_ROWS = 100  # in which the header has to be


@dataclass(frozen=True)
class Piece:
    frame: pd.DataFrame
    typed: bool = False
    semicolons: bool = False


def partitions(path: str) -> dict[str, str]:
    """The `key=value` folders above a file."""
    pairs = (part.split("=", 1) for part in PurePosixPath(path).parts[:-1] if "=" in part)
    return {key: "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}


def read_csv(fs: Any, path: str, keys: dict[str, str], selection: Selection) -> Piece:
    with fs.open(path, "rt", compression="infer", encoding=selection.config.encoding) as file:
        text = file.read()
    top = text[: 2**20]
    tables = {
        separator: list(islice(csv.reader(io.StringIO(top), delimiter=separator, skipinitialspace=True), TOP_ROWS))
        for separator in selection.config.separator or ",;\t|"
    }
    separator = max(tables, key=lambda each: _fit(tables[each], selection))
    header = _header_row(tables[separator], selection, path)
    lines = io.StringIO(top)
    *_, names = islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), header + 1)
    chosen = selection.headers(names, PurePosixPath(path).name)
    body = text[lines.tell() :].encode()
    del text
    # Arrow takes the space in `a, "b, c"` for part of an unquoted cell, so such files are written again without it.
    if f'{separator} "' in top:
        rewritten = io.StringIO()
        rows = csv.reader(io.StringIO(body.decode()), delimiter=separator, skipinitialspace=True)
        csv.writer(rewritten, delimiter=separator).writerows(rows)
        body = rewritten.getvalue().encode()
    ragged: list[Any] = []

    def note(row: Any) -> str:
        ragged.append(row)
        return "skip"

    positions = [str(position) for position in range(len(names))]
    table = arrow_csv.read_csv(
        pa.BufferReader(body or b"\n"),
        arrow_csv.ReadOptions(column_names=positions, use_threads=False, block_size=2**24),
        arrow_csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=note
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.large_string())),
    )
    for row in ragged:
        if row.text.strip(f' \t\x1a"{separator}'):
            raise InputError(
                f"{PurePosixPath(path).name}: row {row.number + header + 1} has {row.actual_columns} cells, and the "
                f"header has {row.expected_columns}. Mend or remove the row, or set data.separator."
            )
    selection.drop("blank", len(ragged))
    return Piece(_grid(table.to_pandas(), names, chosen, keys, selection), semicolons=separator == ";")


def _named(row: list[str], selection: Selection) -> int:
    return len({fold(cell) for cell in row} & {fold(name) for name in selection.names})


def _fit(rows: list[list[str]], selection: Selection) -> tuple[int, int, int]:
    """A separator fits if it shows the named columns; failing that, if it gives most rows one width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width, count = max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))
    return max((_named(row, selection) for row in rows), default=0), count, width


def _header_row(rows: list[list[str]], selection: Selection, path: str) -> int:
    """The first row with most of the named columns; failing that, the first that is about as full as the data."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise InputError(f"{PurePosixPath(path).name} is empty.")
    usual = np.median([count for count in filled if count])
    return max(
        range(len(rows)), key=lambda row: (_named(rows[row], selection), filled[row] >= usual - (usual > 3), -row)
    )


def _grid(
    cells: pd.DataFrame, names: list[str], chosen: dict[int, str], keys: dict[str, str], selection: Selection
) -> pd.DataFrame:
    """The rows under a header, without blank ones, repeats of the header and a closing row of totals."""
    blank, repeated = np.ones((2, len(cells)), dtype=bool)
    for position, name in enumerate(names):
        if (rows := blank | repeated).any():
            column = cells.iloc[:, position][rows].str.strip()
            blank[rows] &= (column == "").to_numpy()
            repeated[rows] &= (column == name.strip()).to_numpy()
    selection.drop("blank", int(blank.sum()))
    selection.drop("repeated header", int(repeated.sum()))
    kept = np.flatnonzero(~blank & ~repeated)
    if len(kept) > 1 and _is_totals(cells, kept[-1]):
        selection.drop("totals row", 1)
        kept = kept[:-1]
    frame = cells.iloc[kept, list(chosen)].set_axis(list(chosen.values()), axis=1)
    return selection.admit(_with_keys(frame, keys, selection))


def _is_totals(cells: pd.DataFrame, row: int) -> bool:
    """Whether the row's only word is Total, which no other row has in that column."""
    words = {column: cell for column, cell in cells.iloc[row].items() if any(map(str.isalpha, cell))}
    return len(words) == 1 and all(
        fold(cell).rstrip(":") in {"total", "totals", "grand total"} and (cells[column] == cell).sum() == 1
        for column, cell in words.items()
    )


def _with_keys(frame: pd.DataFrame, keys: dict[str, str], selection: Selection) -> pd.DataFrame:
    chosen = selection.headers(list(keys), "The path")
    return frame.assign(**{name: list(keys.values())[place] for place, name in chosen.items() if name not in frame})


def read_xlsx(fs: Any, path: str, keys: dict[str, str], selection: Selection) -> Piece:
    with fs.open(path, "rb") as file:
        sheets = pd.read_excel(
            file, selection.config.sheet, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    if isinstance(sheets, dict):
        used = {name: sheet for name, sheet in sheets.items() if not sheet.empty}
        if len(used) > 1:
            raise InputError(f"{PurePosixPath(path).name} has the sheets {listing(used)}. Name one in data.sheet.")
        sheets = next(iter(used.values()), pd.DataFrame())
    cells = sheets.map(show).astype("str")
    rows = cells.head(TOP_ROWS).to_numpy().tolist()
    header = _header_row(rows, selection, path)
    chosen = selection.headers(rows[header], PurePosixPath(path).name)
    return Piece(_grid(cells.iloc[header + 1 :], rows[header], chosen, keys, selection))


def read_json_lines(fs: Any, path: str, keys: dict[str, str], selection: Selection) -> Piece:
    with fs.open(path, "rt", compression="infer", encoding=selection.config.encoding) as file:
        frame = pd.read_json(file, lines=True, dtype=False, precise_float=True)
    chosen = selection.headers(list(map(str, frame)), PurePosixPath(path).name)
    frame = frame.iloc[:, list(chosen)].set_axis(list(chosen.values()), axis=1)
    return Piece(selection.admit(_with_keys(frame.map(show, na_action="ignore").astype("str"), keys, selection)))


def read_parquet(fs: Any, path: str, keys: dict[str, str], selection: Selection) -> Piece:
    """Only the row groups that reach into the window are read, and of those only the columns needed."""
    time = selection.config.time
    with fs.open(path, "rb") as handle:
        file = pq.ParquetFile(handle)
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        names = [
            name
            for name in file.schema_arrow.names
            if name in selection.names or name not in index or not name.startswith("__")
        ]
        chosen = {names[place]: name for place, name in selection.headers(names, PurePosixPath(path).name).items()}
        stored_time = next((stored for stored, name in chosen.items() if name == time), None)
        if not selection.filters:
            selection.require_room(file.metadata.num_rows)
        tables = [file.schema_arrow.empty_table().select(list(chosen))]
        filtered = False
        for group in range(file.num_row_groups):
            inside = _rows_inside(file, group, stored_time, keys, selection) if selection.filters else None
            filtered = inside is not None
            if inside is None or inside.any():
                table = file.read_row_group(group, list(chosen))
                tables.append(table if inside is None else table.filter(inside))
    frame = pa.concat_tables(tables).to_pandas(ignore_metadata=True, date_as_object=False).rename(columns=chosen)
    frame = _with_keys(frame, keys, selection)
    for name in frame.columns.difference(list(chosen.values())):
        if frame[name].str.fullmatch(r"0|-?[1-9]\d{0,14}").all():
            frame[name] = frame[name].astype("int64")
    return Piece(selection.admit(frame, filtered), typed=True)


def _rows_inside(
    file: pq.ParquetFile, group: int, column: str | None, keys: dict[str, str], selection: Selection
) -> np.ndarray | None:
    assert selection.window
    metadata = file.metadata.row_group(group)
    if column is None:
        folder = selection.with_time(_with_keys(pd.DataFrame(index=range(metadata.num_rows)), keys, selection))
        return selection.inside(folder[selection.config.time]) if selection.config.time in folder else None
    chunks = (metadata.column(place) for place in range(metadata.num_columns))
    known = next((chunk.statistics for chunk in chunks if chunk.path_in_schema == column), None)
    if known and known.has_min_max and known.null_count == 0 and not isinstance(known.min, str | bytes):
        first, last = ends = read_times(pd.Series([known.min, known.max], name=column), selection.config)
        start, end = selection.window.bounds(ends.dtype.kind == "M")
        if first >= end or (start is not None and last < start):
            selection.drop(OUTSIDE, metadata.num_rows)
            selection.passed_over(ends)
            return np.zeros(0, dtype=bool)
    return selection.inside(
        file.read_row_group(group, [column]).column(0).to_pandas(date_as_object=False).rename(column)
    )
