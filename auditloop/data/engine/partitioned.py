"""Typing a table a partition at a time, so that every partition ends with the same columns and types."""

import copy
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from auditloop.core.progress import counted
from auditloop.core.text import TEXT
from auditloop.core.values import is_numeric
from auditloop.data.engine.partitions import Rows, partition_rows, without_rows
from auditloop.data.engine.scan import Kept, Scan
from auditloop.data.parsing.column_types import ColumnTypes
from auditloop.data.parsing.dates import DateReader
from auditloop.data.parsing.type_inference import ColumnKind
from auditloop.data.quality.point_in_time import labels_as_of
from auditloop.data.selection import Selection
from auditloop.data.sources.parts import SourcePart, as_text


@dataclass(frozen=True)
class _Seen:
    """What typing one partition showed."""

    head: pd.DataFrame
    filled: list[str]  # the columns that are not empty there
    notes: list[str]
    labels_unknown: Counter[str]


def typed_rows(scan: Scan, as_of: pd.Timestamp | None, labels_unknown: Counter[str]) -> Rows:
    """Rows that `prepare` is yet to get are not `finished`."""
    place = scan.place
    kinds = scan.types.kinds([kept.part for kept in scan.kept])
    works = []
    cells = []
    n_rows = 0
    for batch in _batches(scan):
        parts = [replace(kept.part, sha256=None) for kept in batch]
        works.append(partial(_typed, scan.types, kinds, parts, n_rows, as_of))
        cells.append([kept.held for kept in batch])
        n_rows += sum(kept.n_rows for kept in batch)
    held, seen = place.keep_and_tell(counted(works, "partitions typed", len(works)), cells)
    for partition in seen:
        scan.selection.notes += partition.notes
        labels_unknown += partition.labels_unknown
    if len(seen) == 1:
        return Rows(place, held, seen[0].head, n_rows)

    head = pd.DataFrame({name: pd.Series(dtype=_shared_type(name, seen)) for name in kinds})
    for number, partition in enumerate(seen):
        if not partition.head.dtypes.equals(head.dtypes):
            (held[number],) = place.keep([partial(_as_types_of, head)], [held[number]])
    return Rows(place, held, head, n_rows)


def finished(
    frame: pd.DataFrame, dates: DateReader, as_of: pd.Timestamp | None, labels_unknown: Counter[str]
) -> pd.DataFrame:
    """With codes as categories, and the labels that were known at `as_of`."""
    codes = [name for name in dates.config.categorical if name in frame]
    frame = frame.astype(dict.fromkeys(codes, "category"))
    return labels_as_of(frame, dates, as_of, labels_unknown)


def _batches(scan: Scan) -> list[list[Kept]]:
    """The parts of each partition. A table that is in memory is one partition."""
    if scan.is_in_memory:
        return [scan.kept]
    n_columns = max(kept.part.frame.shape[1] for kept in scan.kept)
    batches: list[list[Kept]] = []
    room = 0
    for kept in scan.kept:
        if kept.n_rows > room:
            batches.append([])
            room = partition_rows(n_columns)
        batches[-1].append(kept)
        room -= kept.n_rows
    return batches


def _typed(
    types: ColumnTypes,
    kinds: dict[str, ColumnKind],
    parts: list[SourcePart],
    start: int,
    as_of: pd.Timestamp | None,
    cells: list[pd.DataFrame],
) -> tuple[pd.DataFrame, _Seen]:
    """It may run on a worker, so what it notices is returned."""
    dates = types.selection.dates
    types = copy.copy(types)
    types.selection = Selection(types.config, types.columns, None)
    parts = [replace(part, frame=frame) for part, frame in zip(parts, cells, strict=True)]
    frame = types.typed(parts, kinds)
    labels_unknown = Counter[str]()
    if not types.before_prepare:
        frame = finished(frame, dates, as_of, labels_unknown)
    frame = frame.set_axis(pd.RangeIndex(start, start + len(frame)))
    filled = [name for name, column in frame.items() if column.notna().any()]
    return frame, _Seen(without_rows(frame), filled, types.selection.notes, labels_unknown)


def _shared_type(name: str, seen: list[_Seen]) -> Any:
    columns = [partition.head[name] for partition in seen if name in partition.filled]
    has_gaps = len(columns) < len(seen)
    if not columns:
        columns = [partition.head[name] for partition in seen if name in partition.head]
    first = columns[0].dtype
    are_alike = all(column.dtype == first for column in columns)
    if all(isinstance(column.dtype, pd.CategoricalDtype) for column in columns):
        return first if are_alike else _shared_categories(columns)
    if all(map(pd.api.types.is_bool_dtype, columns)):
        return first if are_alike and not has_gaps else "boolean"
    if all(map(is_numeric, columns)):
        return _shared_number_type(columns, has_gaps)
    return first if are_alike else TEXT


def _shared_categories(columns: list[pd.Series]) -> pd.CategoricalDtype:
    levels: dict[Any, None] = {}
    for column in columns:
        levels |= dict.fromkeys(column.cat.categories)
    return pd.Series(list(levels), dtype="category").dtype


def _shared_number_type(columns: list[pd.Series], has_gaps: bool) -> Any:
    dtypes = {column.dtype for column in columns}
    shared = pd.concat([pd.Series([0], dtype=dtype) for dtype in dtypes]).dtype
    holds_no_gaps = isinstance(shared, np.dtype) and shared.kind != "f"
    return np.dtype(float) if has_gaps and holds_no_gaps else shared


def _as_types_of(head: pd.DataFrame, frame: pd.DataFrame) -> pd.DataFrame:
    columns = {}
    for name, dtype in head.dtypes.items():
        if name not in frame or frame[name].isna().all():
            columns[name] = pd.Series(None, frame.index, dtype)
        else:
            columns[name] = as_text(frame[name]) if dtype == TEXT else frame[name].astype(dtype)
    return pd.DataFrame(columns, copy=False)
