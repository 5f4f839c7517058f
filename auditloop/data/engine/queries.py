"""SQL over one partition. No user's text is ever part of it: columns go by their place, and values are parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from auditloop.data.engine.cells import to_cells
from auditloop.data.engine.database import connect

KEY = "\0key"  # the column of the number by which rows were shuffled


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

    @classmethod
    def given(cls, column: str) -> "ShuffleKey":
        return cls("c0", [column])

    @classmethod
    def values(cls, columns: Sequence[str]) -> "ShuffleKey":
        return cls(f"hash(hash({', '.join(aliases(columns))}))", columns)

    @classmethod
    def person(cls, column: str, otherwise: Sequence[str] = ()) -> "ShuffleKey":
        """Letter case does not tell people apart. A row with no person goes by the other columns, or its position."""
        columns = [column, *otherwise]
        others = ", ".join(aliases(columns)[1:]) or "position"
        return cls(f"CASE WHEN c0 IS NULL THEN hash(hash({others})) ELSE hash(lower(c0::VARCHAR)) END", columns)

    def added_to(self, columns: Sequence[str], frame: pd.DataFrame) -> pd.DataFrame:
        """These columns of the frame, and KEY."""
        query = Query(f"SELECT {self.sql} FROM rows", self.columns)
        keys = first_column(query.on_frame(frame))
        return frame[list(columns)].assign(**{KEY: keys})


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
    return Query(f"SELECT hash(hash({', '.join(cells)})) FROM rows", columns)


def hash_version() -> str:
    """Text that changes if `row_hashes` does."""
    row = pd.DataFrame({"short": ["a"], "long": "a longer text" * 3, "whole": 3, "real": 0.1, "flag": True})
    row["empty"] = np.nan
    (hashed,) = first_column(row_hashes(list(row)).on_frame(row))
    return f"{hashed:016x}"
