"""DuckDB's part of `Place.shuffle`. The new partitions share a table, in which each has a bucket."""

from collections.abc import Sequence

import numpy as np

from auditloop.core.progress import counted
from auditloop.data.engine.queries import KEY, ShuffleKey
from auditloop.data.engine.stored import NUMBER_TYPES, StoredColumn, StoredFrame

# New partitions times columns. A table up to this fits in memory, and a scan for each bucket costs less than a sort.
MAX_UNSORTED = 120
PARTS_SORTED_TOGETHER = 4  # so that no sort outgrows memory, and yet a scan for one bucket skips most blocks


def shuffled(parts: Sequence[StoredFrame], key: ShuffleKey, names: Sequence[str], count: int) -> list[StoredFrame]:
    """The parts have one database, and the same types."""
    database = parts[0].table.database
    kept = {name: _shared_column(parts, name, f"kept_{number}") for number, name in enumerate(names)}
    keys = {name: StoredColumn(f"key_{number}", np.dtype(np.uint64)) for number, name in enumerate(key.by_column)}
    selected = ["position", *(column.name for column in kept.values())]
    for name, sql in key.by_column.items():
        selected.append(f"{sql} AS {keys[name].name}")
    order = "ORDER BY bucket, position" if count * len(selected) > MAX_UNSORTED else ""
    bucket_type = NUMBER_TYPES[np.min_scalar_type(-count)]
    selects = []
    for start in range(0, len(parts), PARTS_SORTED_TOGETHER):
        together = parts[start : start + PARTS_SORTED_TOGETHER]
        rows = " UNION ALL ".join(_as_rows(part, key, kept) for part in together)
        with_keys = f"SELECT {', '.join(selected)} FROM ({rows})"
        selects.append(f"SELECT ({keys[KEY].name} % {count})::{bucket_type} AS bucket, * FROM ({with_keys}) {order}")
    table = database.create(selects[0])
    for select in counted(selects[1:], "steps of a shuffle", len(selects) - 1):
        table.append(select)
    return [StoredFrame(table, kept | keys, bucket=bucket) for bucket in range(count)]


def _shared_column(parts: Sequence[StoredFrame], name: str, stored_name: str) -> StoredColumn:
    """It is an ENUM if it is one in every part. Numbers are as narrow as in the widest part."""
    columns = [part.columns[name] for part in parts]
    enums = [column.texts for column in columns if column.texts]
    texts = frozenset[str]().union(*enums) if len(enums) == len(columns) else None
    number_types = {column.narrow for column in columns if column.narrow is not None}
    narrow = np.result_type(*number_types) if number_types else None
    return StoredColumn(stored_name, columns[0].dtype, texts, narrow)


def _as_rows(part: StoredFrame, key: ShuffleKey, kept: dict[str, StoredColumn]) -> str:
    expressions = []
    for name, shared in kept.items():
        own = part.columns[name]
        cells = own.plain
        if shared.texts:
            cells = f"{own.name}::{part.table.database.enum(shared.texts)}"
        elif shared.narrow is not None:
            cells = f"{own.name}::{NUMBER_TYPES[shared.narrow]}"
        expressions.append(f"{cells} AS {shared.name}")
    return part.as_rows(key.columns, expressions)
