"""DuckDB's part of `Place.shuffle`. The new partitions share a table, in which each has a bucket."""

from collections.abc import Sequence

import numpy as np

from auditloop.data.engine.queries import KEY, ShuffleKey, aliases
from auditloop.data.engine.stored import StoredColumn, StoredFrame

MAX_SCANS = 16  # up to so many, a scan of all rows for each new partition costs less than sorting them once


def shuffled(parts: Sequence[StoredFrame], key: ShuffleKey, names: Sequence[str], count: int) -> list[StoredFrame]:
    """The parts have one database, and the same types."""
    read = [*key.columns, *names]
    every_row = " UNION ALL ".join(part.as_rows(read) for part in parts)
    kept = aliases(read)[len(key.columns) :]
    selected = ", ".join([f"{key.sql} AS shuffle_key", "position", *kept])
    query = f"SELECT (shuffle_key % {count})::UINTEGER AS bucket, * FROM (SELECT {selected} FROM ({every_row}))"
    if count > MAX_SCANS:
        query += " ORDER BY bucket, position"
    first = parts[0]
    table = first.table.database.create(query)

    columns = {}
    for alias, name in zip(kept, names, strict=True):
        columns[name] = StoredColumn(alias, first.columns[name].dtype)
    columns[KEY] = StoredColumn("shuffle_key", np.dtype(np.uint64))
    return [StoredFrame(table, columns, bucket=bucket) for bucket in range(count)]
