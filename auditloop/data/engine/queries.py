"""SQL over one partition. No user's text is ever part of it: columns go by their place, and values are parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from auditloop.data.engine.cells import to_cells
from auditloop.data.engine.database import connect

KEY = "\0key"  # the column of the number by which rows were shuffled
CONTENT = "\0content"  # of a hash of all of a row's cells
PERSON = "\0person"  # of a hash of its person, or 0


@dataclass(frozen=True)
class Query:
    """`sql` reads the table `rows`, which has `columns` as c0, c1 and so on, and each row's `position` in the whole."""

    sql: str
    columns: Sequence[str]
    parameters: Sequence[Any] = ()

    def on_frame(self, frame: pd.DataFrame) -> pa.Table:
        cells = {"position": positions(frame)}
        for alias, name in zip(aliases(self.columns), self.columns, strict=True):
            cells[alias] = to_cells(frame[name])
        with connect() as connection:
            connection.register("rows", pa.table(cells))
            return self.answer(connection)

    def answer(self, connection: duckdb.DuckDBPyConnection, preamble: str = "") -> pa.Table:
        return connection.sql(preamble + self.sql, params=list(self.parameters) or None).to_arrow_table()


@dataclass(frozen=True)
class ShuffleKey:
    """What brings rows into one partition: `sql` makes an unsigned 64-bit number of `columns`, as in a `Query`."""

    sql: str
    columns: Sequence[str]
    further: Mapping[str, str] = field(default_factory=dict)  # more such numbers, by the column that they get

    @property
    def by_column(self) -> dict[str, str]:
        return {KEY: self.sql, **self.further}

    @classmethod
    def given(cls, column: str) -> "ShuffleKey":
        return cls("c0", [column])

    @classmethod
    def values(cls, columns: Sequence[str]) -> "ShuffleKey":
        return cls(_hash(aliases(columns)), columns)

    @classmethod
    def person(cls, column: str) -> "ShuffleKey":
        """A row with no person goes by its position."""
        return cls(f"coalesce({_person_hash('c0')}, hash(hash(position)))", [column])

    @classmethod
    def for_draws(cls, columns: Sequence[str], person: str | None, alike: Sequence[str]) -> "ShuffleKey":
        """With CONTENT and PERSON. A row with no person goes by those of `columns` in which rows are to be `alike`."""
        alias_of = dict(zip(columns, aliases(columns), strict=True))
        of_person = _person_hash(alias_of[person]) if person else "NULL::UBIGINT"
        of_alike = _hash([alias_of[name] for name in alike])
        further = {CONTENT: _hash(aliases(columns)), PERSON: f"coalesce({of_person}, 0)"}
        return cls(f"coalesce({of_person}, {of_alike})", columns, further)

    def added_to(self, columns: Sequence[str], frame: pd.DataFrame) -> pd.DataFrame:
        """These columns of the frame, KEY and the further numbers."""
        query = Query(f"SELECT {', '.join(self.by_column.values())} FROM rows", self.columns)
        numbers = map(np.asarray, query.on_frame(frame).columns)
        return frame[list(columns)].assign(**dict(zip(self.by_column, numbers, strict=True)))


def _hash(cells: Sequence[str]) -> str:
    """DuckDB only combines the hashes of several cells, so its low bits are mixed once more."""
    return f"hash(hash({', '.join(cells)}))"


def _person_hash(cell: str) -> str:
    """Letter case does not tell people apart."""
    return f"CASE WHEN {cell} IS NOT NULL THEN hash(lower({cell}::VARCHAR)) END"


def aliases(columns: Sequence[object]) -> list[str]:
    return [f"c{number}" for number in range(len(columns))]


def positions(frame: pd.DataFrame) -> pa.Array:
    return pa.array(frame.index.to_numpy(dtype=np.int64))


def first_column(answer: pa.Table) -> np.ndarray:
    return answer[0].to_numpy()


def distinct_rows(columns: Sequence[str]) -> Query:
    """Each combination of values in the order of its first row, and then its number of rows."""
    listed = ", ".join(aliases(columns))
    return Query(f"SELECT {listed}, count(*) FROM rows GROUP BY {listed} ORDER BY min(position)", columns)


def row_hashes(columns: Sequence[str], rounded: Sequence[str] = ()) -> Query:
    """A hash of each row, in which the fractions of the `rounded` columns have single precision.

    Another version of DuckDB may give other hashes. See `hash_version`.
    """
    cells = ["0"]
    for alias, name in zip(aliases(columns), columns, strict=True):
        if name in rounded:
            cells.append(f"CASE WHEN {alias} = round({alias}) THEN {alias} ELSE try_cast({alias} AS FLOAT) END")
        else:
            cells.append(alias)
    return Query(f"SELECT {_hash(cells)} FROM rows", columns)


def hash_version() -> str:
    """Text that changes if `row_hashes` does."""
    row = pd.DataFrame({"short": ["a"], "long": "a longer text" * 3, "whole": 3, "real": 0.1, "flag": True})
    row["empty"] = np.nan
    (hashed,) = first_column(row_hashes(list(row)).on_frame(row))
    return f"{hashed:016x}"
