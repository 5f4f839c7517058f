"""Connections to DuckDB, which runs in this process, fetches no extension and opens no file but its own spill."""

import os
import shutil
import tempfile
import weakref
from collections import deque
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
from filelock import FileLock

MEMORY_LIMIT = "1.5GB"  # of one large table's rows; the rest spill
SPILL_PREFIX = "auditloop-spill-"
_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "threads": 1,  # a query is of a partition or a few, on which more threads mostly wait
}


def connect() -> duckdb.DuckDBPyConnection:
    """For queries on rows that are in memory anyway. Each thread needs one of its own."""
    return _without_spill(os.getpid()).cursor()


@cache
def _without_spill(process: int) -> duckdb.DuckDBPyConnection:
    return _open({"temp_directory": ""})


def _open(settings: dict[str, Any]) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config=_SETTINGS | settings)
    connection.execute("SET enable_external_access = false")
    return connection


class Database:
    """Tables that last while something refers to them. They spill to a folder that only this user can open."""

    def __init__(self) -> None:
        remove_abandoned_spill()
        folder = tempfile.mkdtemp(prefix=SPILL_PREFIX)
        in_use = _lock_of(folder)
        in_use.acquire()
        self._spill = Path(folder, "rows")
        self._spill.mkdir()
        self._connection = _open({"temp_directory": str(self._spill), "memory_limit": MEMORY_LIMIT})
        self._numbers = count()
        self._enums: dict[frozenset[str], str] = {}
        self.unused = deque[str]()  # a finalizer may run in the middle of a query, so it only lists its table here
        weakref.finalize(self, _close, self._connection, in_use, folder)

    @property
    def has_spilled(self) -> bool:
        return any(self._spill.iterdir())

    def create(self, query: str, **given: pa.Table) -> "Table":
        """The query reads `given` by their names."""
        self.drop_unused()
        name = f"table_{next(self._numbers)}"
        self.execute(f"CREATE TABLE {name} AS {query}", **given)
        return Table(self, name)

    def drop_unused(self) -> None:
        """Or they would be written to the disk to make room."""
        while self.unused:
            with suppress(IndexError):  # another thread took the last
                self.execute(f"DROP TABLE {self.unused.pop()}")

    def enum(self, values: frozenset[str]) -> str:
        """The name of a type that holds each of these texts as a small code."""
        if values not in self._enums:
            name = f"enum_{next(self._numbers)}"
            listed = pa.table({"value": sorted(values)})
            self.execute(f"CREATE TYPE {name} AS ENUM (SELECT value FROM listed)", listed=listed)
            self._enums[values] = name
        return self._enums[values]

    def cursor(self) -> duckdb.DuckDBPyConnection:
        return self._connection.cursor()

    def execute(self, statement: str, **given: pa.Table) -> None:
        with self.cursor() as cursor:
            for name, table in given.items():
                cursor.register(name, table)
            try:
                cursor.execute(statement)
            except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
                cause, _, _ = str(error).partition("\n")
                raise OSError(f"A large table needs room in {tempfile.gettempdir()}: {cause}. Set TMPDIR.") from None


class Table:
    def __init__(self, database: Database, name: str) -> None:
        self.database = database
        self.name = name
        weakref.finalize(self, database.unused.append, name)

    def append(self, query: str) -> None:
        self.database.execute(f"INSERT INTO {self.name} {query}")


def remove_abandoned_spill() -> None:
    """What a killed run left behind. A live run holds the lock of its folder."""
    for folder in Path(tempfile.gettempdir()).glob(f"{SPILL_PREFIX}*"):
        with suppress(OSError):  # it is in use, or another user's
            has_been_locked = not folder.is_symlink() and (folder / "rows").exists()
            if has_been_locked:
                with _lock_of(folder):
                    shutil.rmtree(folder)


def _lock_of(folder: str | Path) -> FileLock:
    return FileLock(Path(folder, "lock"), timeout=0, thread_local=False)


def _close(connection: duckdb.DuckDBPyConnection, in_use: FileLock, folder: str) -> None:
    connection.close()
    in_use.release()
    shutil.rmtree(folder, ignore_errors=True)
