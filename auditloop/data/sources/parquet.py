"""Parquet files. Only the columns needed are read, and only the rows in the window.

Arrow's threads read only files that Arrow opened: one that still holds a Python file when the program ends aborts it.
"""

import base64
import math
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pandas as pd
import pandas.core.arrays.arrow.extension_types  # as read_parquet does: else a period is read as its number
import pyarrow as pa
import pyarrow.parquet as pq

from auditloop.data.engine.partitions import PARTITION_ROWS
from auditloop.data.selection import OUTSIDE, Selection
from auditloop.data.sources.parts import SourcePart, from_arrow, holds_dates

_UTC_TIMESTAMP = pa.timestamp("us", "UTC")


def read_parquet(
    handle: IO[bytes], name: str, selection: Selection, partition_keys: dict[str, Any], row_groups: range | None = None
) -> Iterator[SourcePart]:
    """`partition_keys` are the columns that the folders above the file give. By default all row groups are read."""
    reader = _ParquetReader(handle, name, selection, partition_keys)
    sizes = reader.group_sizes
    groups = list(row_groups or range(len(sizes)))
    if selection.can_skip_rows:
        groups = reader.prune(groups)
    else:
        n_rows = sum(sizes[group] for group in groups)
        selection.require_row_limit(n_rows)
    yield from reader.parts(groups)


def row_group_runs(handle: IO[bytes]) -> list[range]:
    """Its row groups, in runs of about a partition."""
    sizes = _group_sizes(_open(handle))
    runs = []
    start = 0
    n_rows = 0
    for group, size in enumerate(sizes):
        would_overflow = n_rows + size > PARTITION_ROWS
        if would_overflow and group > start:
            runs.append(range(start, group))
            start = group
            n_rows = 0
        n_rows += size
    runs.append(range(start, len(sizes)))
    return runs


class _ParquetReader:
    def __init__(self, handle: IO[bytes], name: str, selection: Selection, partition_keys: dict[str, Any]) -> None:
        file = _open(handle)
        self.file = file
        self.name = name
        self.selection = selection
        self.partition_keys = partition_keys
        self.use_threads = isinstance(handle, pa.OSFile)
        self.group_sizes = _group_sizes(file)
        self.first_lines = np.cumsum([1, *self.group_sizes])

        header = _header(file.schema_arrow)
        chosen = selection.choose_columns(header, name)
        stored_names: dict[str, str] = {}  # by the name that the run uses
        columns = []  # as the file spells them
        for position, column in chosen.items():
            stored_name = header[position]
            stored_names.setdefault(column, stored_name)
            columns.append(stored_name)
        columns = list(dict.fromkeys(columns))
        config = selection.config
        self.names = list(stored_names)
        self.columns = columns
        self.time_column = stored_names.get(config.time or "")
        self.utc_columns = _int96_in_utc(file, columns, config.timezone)
        self.max_rows = selection.part_rows(len(columns))

    def prune(self, groups: list[int]) -> list[int]:
        """Without the row groups whose statistics put them wholly outside the window. Their rows are counted."""
        selection = self.selection
        assert selection.window
        extremes = self._time_statistics(groups)
        if extremes is None or extremes.isna().all():
            return groups
        by_group = extremes.to_numpy().reshape(-1, 2)
        earliest, latest = by_group.T
        calendar = holds_dates(extremes)
        start, end = selection.window.bounds(calendar)
        is_outside = earliest >= end
        if start is not None:
            is_outside |= latest < start
        sizes = np.take(self.group_sizes, groups)
        n_skipped = sizes[is_outside].sum()
        selection.count_skipped(OUTSIDE, int(n_skipped))
        skipped_extremes = extremes[is_outside.repeat(2)]
        selection.note_latest_time(skipped_extremes)
        kept = np.compress(~is_outside, groups)
        return kept.tolist()

    def _time_statistics(self, groups: list[int]) -> pd.Series | None:
        """The earliest and the latest time of each row group, in turn."""
        column = self.time_column
        if column is None:
            return None
        field = self.file.schema_arrow.field(column)
        if isinstance(field.type, pa.BaseExtensionType):
            return None
        statistics: list[Any] = []
        metadata = self.file.metadata
        for group in groups:
            statistics += _min_and_max(metadata.row_group(group), column)
        selection = self.selection
        cells = pd.Series(statistics, name=selection.config.time)
        return selection.dates.read(cells)

    def parts(self, groups: list[int]) -> Iterator[SourcePart]:
        """There is always one, for the sake of its columns."""
        tables: list[pa.Table] = []
        lines: list[np.ndarray] = []
        for group in groups:
            is_inside = self._rows_in_window(group)
            if is_inside is not None and not is_inside.any():
                continue
            start = 0
            for table in self._tables(group):
                end = start + len(table)
                n_buffered = sum(map(len, tables))
                would_overflow = n_buffered + len(table) > self.max_rows
                if tables and would_overflow:
                    yield self._flush(tables, lines)
                wanted: Any = slice(None)
                if is_inside is not None and not is_inside.all():
                    wanted = is_inside[start:end]
                    table = table.filter(wanted)
                tables.append(table)
                if self.selection.columns.origins:
                    positions = np.arange(start, end)[wanted]
                    lines.append(self.first_lines[group] + positions)
                start = end
        if tables:
            yield self._flush(tables, lines)
        else:
            empty = pd.DataFrame(columns=self.names)
            yield SourcePart(empty, self.name, has_schema=True)

    def _flush(self, tables: list[pa.Table], lines: list[np.ndarray]) -> SourcePart:
        """The buffers are emptied, so that the rows are not held twice."""
        table = pa.concat_tables(tables)
        frame = self._as_frame(table)
        frame = self.selection.select(frame, table.column_names, self.name)
        if lines:
            frame.index = np.concatenate(lines)
        tables.clear()
        lines.clear()
        return SourcePart(frame, self.name, has_schema=True)

    def _tables(self, group: int) -> Iterator[pa.Table]:
        """A row group, in even pieces of at most `max_rows` rows."""
        options = {"columns": self.columns, "use_threads": self.use_threads}
        n_rows = self.group_sizes[group]
        if n_rows <= self.max_rows:
            yield self.file.read_row_group(group, **options)
            return
        n_pieces = math.ceil(n_rows / self.max_rows)
        batch_size = math.ceil(n_rows / n_pieces)
        batches = self.file.iter_batches(batch_size, [group], **options)
        for batch in batches:
            yield pa.Table.from_batches([batch])

    def _rows_in_window(self, group: int) -> np.ndarray | None:
        """Of a row group, by its time column or its folders. None if all its rows must be read."""
        selection = self.selection
        if not selection.can_skip_rows:
            return None
        time = selection.config.time
        column = self.time_column
        if column is None:
            index = range(self.group_sizes[group])
            keys = pd.DataFrame(self.partition_keys, index=index)
            cells = selection.with_time_column(keys).get(time)
        else:
            table = self.file.read_row_group(group, [column], use_threads=False)
            frame = self._as_frame(table)
            cells = frame[column].rename(time)
        if cells is None:
            return None
        return selection.prefilter(cells)

    def _as_frame(self, table: pa.Table) -> pd.DataFrame:
        for position, field in enumerate(table.schema):
            name = field.name
            if name in self.utc_columns and field.type.tz is None:
                in_utc = table[position].cast(_UTC_TIMESTAMP)
                table = table.set_column(position, name, in_utc)
        return from_arrow(table)


def _open(handle: IO[bytes]) -> pq.ParquetFile:
    # In nanoseconds, which is the default, the year 9999 of an open-ended date wraps round to 1816.
    return pq.ParquetFile(handle, pre_buffer=False, coerce_int96_timestamp_unit="us")


def _group_sizes(file: pq.ParquetFile) -> list[int]:
    sizes = []
    for group in range(file.num_row_groups):
        metadata = file.metadata.row_group(group)
        sizes.append(metadata.num_rows)
    return sizes


def _header(schema: pa.Schema) -> list[str]:
    """The columns' names, with none for the unnamed index that pandas stores."""
    metadata = schema.pandas_metadata or {}
    index_columns = metadata.get("index_columns", [])
    header = []
    for name in schema.names:
        is_unnamed_index = name in index_columns and name.startswith("__")
        header.append("" if is_unnamed_index else name)
    return header


def _min_and_max(group: pq.RowGroupMetaData, column: str) -> tuple[Any, Any]:
    """None where the statistics do not bound every row's time. Those of text are in alphabetical order."""
    statistics = None
    for position in range(group.num_columns):
        chunk = group.column(position)
        if chunk.path_in_schema == column:
            statistics = chunk.statistics
            break
    if not statistics or not statistics.has_min_max:
        return None, None
    is_text = isinstance(statistics.min, str | bytes)
    if is_text or statistics.null_count != 0:
        return None, None
    return statistics.min, statistics.max


def _int96_in_utc(file: pq.ParquetFile, columns: list[str], timezone: str) -> set[str]:
    """The INT96 columns that hold instants in UTC, as Spark's and Hive's do. That type cannot say whether it does.

    Arrow and pandas record the type that they were given, Impala writes the local clock, and a column in which every
    time is midnight holds dates.
    """
    int96 = set()
    for column in file.schema:
        if column.physical_type == "INT96":
            int96.add(column.path)
    int96.intersection_update(columns)
    if not int96 or timezone == "UTC":
        return set()
    writer = file.metadata.created_by or ""
    if writer.startswith("impala"):
        return set()
    file_metadata = file.metadata.metadata or {}
    encoded_schema = file_metadata.get(b"ARROW:schema")
    if encoded_schema:
        return _recorded_with_zone(encoded_schema, int96)
    pandas_metadata = file.schema_arrow.pandas_metadata or {}
    for column in pandas_metadata.get("columns", []):
        if column["pandas_type"] == "datetime":  # with no zone
            int96.discard(column["name"])
    return {name for name in int96 if _has_time_of_day(file, name)}


def _recorded_with_zone(encoded_schema: bytes, columns: set[str]) -> set[str]:
    """Those of the columns that have a time zone in the schema which Arrow stored."""
    serialized = base64.b64decode(encoded_schema)
    schema = pa.ipc.read_schema(pa.py_buffer(serialized))
    with_zone = set()
    for field in schema:
        if field.name in columns and field.type.tz:
            with_zone.add(field.name)
    return with_zone


def _has_time_of_day(file: pq.ParquetFile, name: str) -> bool:
    for batch in file.iter_batches(columns=[name], use_threads=False):
        times = batch[name].drop_null().to_numpy()
        midnights = times.astype("datetime64[D]")
        if (times != midnights).any():
            return True
    return False
