"""The connection to DuckDB."""

import duckdb


def connect() -> duckdb.DuckDBPyConnection:
    """A database in memory, which fetches no extension and writes no file."""
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    return duckdb.connect(config={**offline, "temp_directory": ""})
