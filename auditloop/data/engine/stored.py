"""Partitions as DuckDB holds them."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from auditloop.data.engine.cells import few_texts, from_stored_cells, to_stored_cells
from auditloop.data.engine.database import Database, Table
from auditloop.data.engine.queries import Query, aliases, first_column, positions

_PIECE_BYTES = 2**17  # of a pickle, so that each fits one of DuckDB's blocks


class StoredColumn(NamedTuple):
    name: str  # in the table
    dtype: Any
    texts: frozenset[str] | None = None  # if it is stored as an ENUM of these

    @property
    def plain(self) -> str:
        """For a query, whose answer must not depend on how a partition happens to be stored."""
        return f"{self.name}::VARCHAR" if self.texts else self.name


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
            cells["position"] = positions(frame)
            selected.append("position")
        columns = {}
        for alias, (name, column) in zip(aliases(frame.columns), frame.items(), strict=True):
            cells[alias] = to_stored_cells(column)
            texts = few_texts(cells[alias])
            columns[name] = StoredColumn(alias, column.dtype, texts)
            selected.append(f"{alias}::{database.enum(texts)} AS {alias}" if texts else alias)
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
        return "position" if self.index is None else f"rowid + {self.index.start} AS position"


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


def _range_of(frame: pd.DataFrame) -> pd.RangeIndex | None:
    index = frame.index
    return index if isinstance(index, pd.RangeIndex) and index.step == 1 else None
