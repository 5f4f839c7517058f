"""Parquet files and Delta tables. Only the columns needed are read, and only the rows that reach into the window."""

from collections.abc import Iterator
from datetime import timedelta
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from auditloop.core.errors import InputError, import_extra
from auditloop.data.parts import Part, from_arrow, in_fixed_order
from auditloop.data.selection import OUTSIDE, Selection


def read_parquet(handle: IO[bytes], name: str, selection: Selection, keys: dict[str, Any]) -> Part:
    """`keys` are the columns that the folders above the file give."""
    # In nanoseconds, which is the default, the year 9999 of an open-ended date wraps round to 1816.
    file = pq.ParquetFile(handle, coerce_int96_timestamp_unit="us")
    index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    names = ["" if each in index and each.startswith("__") else each for each in file.schema_arrow.names]
    chosen = selection.headers(names, name)
    stored = list(dict.fromkeys(names[place] for place in chosen))
    time = next((names[place] for place, title in chosen.items() if title == selection.config.time), None)
    if not selection.filters:
        selection.require_room(file.metadata.num_rows)
    groups = list(range(file.num_row_groups))
    if selection.filters and time:
        groups = _groups_near_window(file, time, selection)
    if not groups:
        return Part(pd.DataFrame(columns=list(dict.fromkeys(chosen.values()))), name, declared=True)
    if selection.filters:
        tables, inside = zip(*(_rows_inside(file, each, stored, time, keys, selection) for each in groups), strict=True)
        table = pa.concat_tables(tables)
    else:
        table, inside = _read_groups(file, groups, stored), (None,) * len(groups)
    frame = selection.pick(from_arrow(table), selection.headers(table.column_names, name), name)
    if selection.columns.origins:
        starts = np.cumsum([1, *(file.metadata.row_group(group).num_rows for group in range(file.num_row_groups))])
        numbers = [np.arange(starts[group], starts[group + 1]) for group in groups]
        frame.index = np.concatenate(
            [every if kept is None else every[kept] for every, kept in zip(numbers, inside, strict=True)]
        )
    return Part(frame, name, declared=True)


def _read_groups(file: pq.ParquetFile, groups: list[int], columns: list[str]) -> pa.Table:
    table = file.read_row_groups(groups, columns)
    # Spark's and Hive's INT96 timestamps are moments in UTC, though the file does not say so.
    moments = {column.path for column in file.schema if column.physical_type == "INT96"}
    for place, field in enumerate(table.schema):
        if field.name in moments and field.type.tz is None:
            table = table.set_column(place, field.name, table[place].cast(pa.timestamp("us", "UTC")))
    return table


def _groups_near_window(file: pq.ParquetFile, column: str, selection: Selection) -> list[int]:
    """The row groups but those whose statistics put them wholly outside the window. Their rows are counted."""
    assert selection.window
    groups = [file.metadata.row_group(group) for group in range(file.num_row_groups)]
    stated = [end for group in groups for end in _first_and_last(group, column)]
    ends = selection.dates.read(pd.Series(stated, name=selection.config.time))
    if ends.isna().all():
        return list(range(len(groups)))
    first, last = ends.to_numpy().reshape(-1, 2).T
    start, end = selection.window.bounds(ends.dtype.kind == "M")
    outside = (first >= end) | (last < start) if start is not None else first >= end
    selection.skip(OUTSIDE, sum(groups[group].num_rows for group in np.flatnonzero(outside)))
    selection.passed_over(ends[outside.repeat(2)])
    return np.flatnonzero(~outside).tolist()


def _first_and_last(group: pq.RowGroupMetaData, column: str) -> tuple[Any, Any]:
    chunks = (group.column(place) for place in range(group.num_columns))
    known = next((chunk.statistics for chunk in chunks if chunk.path_in_schema == column), None)
    if known and known.has_min_max and known.null_count == 0 and not isinstance(known.min, str | bytes):
        return known.min, known.max
    return None, None


def _rows_inside(
    file: pq.ParquetFile, group: int, stored: list[str], column: str | None, keys: dict[str, Any], selection: Selection
) -> tuple[pa.Table, np.ndarray | None]:
    """A row group's rows in the window, by its time `column` or its folders, and which. All where neither can say."""
    time = selection.config.time
    if column is None:
        times = selection.with_time(pd.DataFrame(keys, index=range(file.metadata.row_group(group).num_rows))).get(time)
    else:
        times = from_arrow(_read_groups(file, [group], [column]))[column].rename(time)
    if times is None:
        return _read_groups(file, [group], stored), None
    inside = selection.worth_reading(times)
    table = _read_groups(file, [group], stored).filter(inside) if inside.any() else _read_groups(file, [], stored)
    return table, inside


def read_delta(location: str, name: str, selection: Selection) -> Iterator[Part]:
    """The table's present version: its log says which files and rows still count."""
    deltalake = import_extra("deltalake", "delta", f"The Delta table {name}")
    try:
        table = deltalake.DeltaTable(location)
        schema = pa.schema(table.schema().to_arrow())
        stored = [schema.names[place] for place in selection.headers(schema.names, name)]
        reader = pa.RecordBatchReader.from_stream(table.scan(columns=stored, predicate=_near_window(schema, selection)))
        rows = reader.read_all()
    except (deltalake.exceptions.DeltaError, pa.ArrowException) as error:
        raise InputError(f"Cannot read the Delta table {name}: {error}") from None
    selection.notes.append(f"{name} is a Delta table, read at its version {table.version()}.")
    frame = selection.pick(from_arrow(rows), selection.headers(rows.column_names, name), name)
    yield Part(in_fixed_order(frame), name, declared=True)


def _near_window(schema: pa.Schema, selection: Selection) -> str | None:
    """A condition that lets the table skip files. It is a day wider than the window, whatever the zone."""
    time, window = selection.config.time, selection.window
    if not (window and selection.filters and time in schema.names and pa.types.is_temporal(schema.field(time).type)):
        return None
    start, end = window.bounds(calendar=True)
    column = '"' + str(time).replace('"', '""') + '"'
    near = f"{column} < '{(end + timedelta(days=1)).date()}'"
    if start is not None:
        near += f" AND {column} >= '{(start - timedelta(days=1)).date()}'"
    return f"({near}) OR {column} IS NULL"
