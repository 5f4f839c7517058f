"""DuckDB's part of `Place.shuffle`. The new partitions share a table, in which each has a bucket."""

from collections.abc import Sequence

import numpy as np

from auditloop.core.progress import counted
from auditloop.data.engine.queries import KEY, ShuffleKey, aliases
from auditloop.data.engine.stored import StoredColumn, StoredFrame

# New partitions times columns. A table up to this fits in memory, and a scan for each bucket costs less than a sort.
MAX_UNSORTED = 120
PARTS_SORTED_TOGETHER = 4  # so that no sort outgrows memory, and yet a scan for one bucket skips most blocks


def shuffled(parts: Sequence[StoredFrame], key: ShuffleKey, names: Sequence[str], count: int) -> list[StoredFrame]:
    """The parts have one database, and the same types."""
    read = [*key.columns, *names]
    kept = aliases(read)[len(key.columns) :]
    selected = ", ".join([f"{key.sql} AS shuffle_key", "position", *kept])
    n_columns = len(names) + 2  # with the key and the position
    order = "ORDER BY bucket, position" if count * n_columns > MAX_UNSORTED else ""
    selects = []
    for start in range(0, len(parts), PARTS_SORTED_TOGETHER):
        together = parts[start : start + PARTS_SORTED_TOGETHER]
        rows = " UNION ALL ".join(part.as_rows(read) for part in together)
        with_key = f"SELECT {selected} FROM ({rows})"
        selects.append(f"SELECT (shuffle_key % {count})::UINTEGER AS bucket, * FROM ({with_key}) {order}")
    first = parts[0]
    table = first.table.database.create(selects[0])
    for select in counted(selects[1:], "steps of a shuffle", len(selects) - 1):
        table.append(select)

    columns = {}
    for alias, name in zip(kept, names, strict=True):
        columns[name] = StoredColumn(alias, first.columns[name].dtype)
    columns[KEY] = StoredColumn("shuffle_key", np.dtype(np.uint64))
    return [StoredFrame(table, columns, bucket=bucket) for bucket in range(count)]
