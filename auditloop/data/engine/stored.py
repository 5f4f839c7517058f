"""Partitions as DuckDB holds them."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from auditloop.core.text import TEXT
from auditloop.data.engine.cells import Cells, coded_texts, from_stored_cells, narrowest, to_stored_cells
from auditloop.data.engine.database import Database, Table
from auditloop.data.engine.queries import Query, aliases, first_column

_PIECE_BYTES = 2**17  # of a pickle, so that each fits one of DuckDB's blocks
NUMBER_TYPES: dict[Any, str] = {
    np.dtype(np.int8): "TINYINT",
    np.dtype(np.int16): "SMALLINT",
    np.dtype(np.int32): "INTEGER",
    np.dtype(np.int64): "BIGINT",
    np.dtype(np.float32): "FLOAT",
    np.dtype(np.float64): "DOUBLE",
}


class StoredColumn(NamedTuple):
    name: str  # in the table
    dtype: Any
    texts: frozenset[str] | None = None  # if it is stored as an ENUM of these
    narrow: np.dtype | None = None  # of numbers, the type that they are stored in

    @property
    def plain(self) -> str:
        """For a query, whose answer must not depend on how a partition happens to be stored."""
        if self.texts:
            return f"{self.name}::VARCHAR"
        if self.narrow is not None:
            return f"{self.name}::{NUMBER_TYPES[self.dtype]}"
        return self.name


@dataclass(frozen=True)
class StoredFrame:
    table: Table
    columns: dict[str, StoredColumn]
    index: pd.RangeIndex | None = None  # if its positions are a range, and so not stored
    bucket: int | None = None  # if it is only some of a shuffled table's rows

    @classmethod
    def of(cls, frame: pd.DataFrame, database: Database) -> "StoredFrame":
        index = _range_of(frame)
        cells = {}
        selected = []
        if index is None or frame.empty:
            cells["position"], _ = _narrowed(frame.index.to_numpy(dtype=np.int64))
            selected.append("position")
        columns = {}
        for alias, (name, column) in zip(aliases(frame.columns), frame.items(), strict=True):
            cells[alias], columns[name] = _to_store(column, alias)
            selected.append(_from_given(columns[name], database))
        table = database.create(f"SELECT {', '.join(selected)} FROM cells", cells=pa.table(cells))
        return cls(table, columns, index)

    def reused_for(self, frame: Any, own: pd.DataFrame) -> "StoredFrame | None":
        """The same table, if `frame` has its very cells and is only numbered afresh. `own` is its value."""
        if self.bucket is not None or not isinstance(frame, pd.DataFrame) or frame.shape != own.shape:
            return None
        index = _range_of(frame)
        if index is None or not frame.equals(own.set_axis(index)):
            return None
        return replace(self, index=index)

    def select(self, names: Sequence[str]) -> "StoredFrame":
        return replace(self, columns={name: self.columns[name] for name in names})

    def with_categories(self, names: Sequence[str]) -> "StoredFrame":
        """Those of these columns that are ENUMs of text come back as categories."""
        columns = dict(self.columns)
        for name in names:
            column = columns[name]
            if column.texts and column.dtype == TEXT:
                columns[name] = column._replace(dtype=pd.CategoricalDtype(sorted(column.texts)))
        return replace(self, columns=columns)

    def value(self) -> pd.DataFrame:
        wanted = [column.name for column in self.columns.values()]
        if self.index is None or not wanted:
            wanted.append(self.position)
        with self.table.database.cursor() as cursor:
            cells = cursor.sql(self.selecting(wanted)).to_arrow_table()
        index = self.index
        if index is None:
            index = pd.Index(cells["position"].to_numpy())
        columns = {}
        for number, (name, column) in enumerate(self.columns.items()):
            array = from_stored_cells(cells[number], column.dtype)
            columns[name] = pd.Series(array, index, dtype=column.dtype, copy=False)
        return pd.DataFrame(columns, index, copy=False)

    def answer(self, query: Query) -> pa.Table:
        with self.table.database.cursor() as cursor:
            return query.answer(cursor, f"WITH rows AS ({self.as_rows(query.columns)}) ")

    def as_rows(self, names: Sequence[str], further: Sequence[str] = ()) -> str:
        """The SELECT of what a `Query` of these columns reads, and of any further expressions."""
        selected = [self.position, *further]
        for alias, name in zip(aliases(names), names, strict=True):
            selected.append(f"{self.columns[name].plain} AS {alias}")
        return self.selecting(selected)

    def selecting(self, expressions: Sequence[str]) -> str:
        condition = "true" if self.bucket is None else f"bucket = {self.bucket}"
        return f"SELECT {', '.join(expressions)} FROM {self.table.name} WHERE {condition}"

    @property
    def position(self) -> str:
        position = "position::BIGINT" if self.index is None else f"rowid + {self.index.start}"
        return f"{position} AS position"


@dataclass(frozen=True)
class StoredObject:
    """What a kernel has made of a partition, if that is no frame."""

    table: Table

    @classmethod
    def of(cls, value: Any, database: Database) -> "StoredObject":
        pickled = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        starts = range(0, len(pickled), _PIECE_BYTES)
        pieces = [pickled[start : start + _PIECE_BYTES] for start in starts]
        return cls(database.create("SELECT * FROM pieces", pieces=pa.table({"piece": pieces})))

    def value(self) -> Any:
        with self.table.database.cursor() as cursor:
            pieces = cursor.sql(f"SELECT piece FROM {self.table.name}").to_arrow_table()
        return pickle.loads(b"".join(first_column(pieces)))


def _to_store(column: pd.Series, name: str) -> tuple[Cells, StoredColumn]:
    if column.dtype in NUMBER_TYPES:
        cells, narrow = _narrowed(column.to_numpy())
        return cells, StoredColumn(name, column.dtype, narrow=narrow)
    cells = to_stored_cells(column)
    texts, cells = coded_texts(cells) or (None, cells)
    return cells, StoredColumn(name, column.dtype, texts)


def _from_given(column: StoredColumn, database: Database) -> str:
    """Few texts are given by their ranks, which saves DuckDB from looking up each cell."""
    if not column.texts:
        return column.name
    enum = database.enum(column.texts)
    by_rank = f"list_sort(enum_range(NULL::{enum}))::{enum}[]"
    return f"({by_rank})[{column.name}] AS {column.name}"


def _narrowed(numbers: np.ndarray) -> tuple[Cells, np.dtype]:
    """In as few bytes as hold them, so that less has to spill."""
    narrow = narrowest(numbers)
    return pa.array(numbers.astype(narrow, copy=False), from_pandas=True), narrow


def _range_of(frame: pd.DataFrame) -> pd.RangeIndex | None:
    index = frame.index
    return index if isinstance(index, pd.RangeIndex) and index.step == 1 else None
