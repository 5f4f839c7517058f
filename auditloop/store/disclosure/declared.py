"""A stored table, with what its audit says of whom its rows are about."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from auditloop.core.privacy import Privacy
from auditloop.store.disclosure.precision import GroupCell


@dataclass(frozen=True)
class DeclaredTable:
    """
    Args:
        table: As stored.
        privacy: Its audit's declaration.
        attribute: The column of agents that it is about, if it is.
        own_period: The period of the run, whose rows are the run's own.
    """

    table: pa.Table
    privacy: Privacy
    attribute: str | None
    own_period: str

    def has(self, column: str) -> bool:
        return column in self.table.column_names

    def having(self, columns: Sequence[str]) -> list[str]:
        return list(filter(self.has, columns))

    @property
    def holds_ids(self) -> bool:
        return self.privacy.holds_ids(self.table.column_names)

    @property
    def has_groups(self) -> bool:
        return self.has(self.privacy.group)

    @cached_property
    def counts(self) -> list[str]:
        """The columns that are withheld."""
        names = []
        for name in self.table.column_names:
            if _is_count(name) and name not in self.privacy.exact:
                names.append(name)
        return names

    @cached_property
    def figures(self) -> list[str]:
        """The columns that are rounded."""
        names = []
        for column in self.table.schema:
            name = column.name
            if _is_count(name) or name in self.privacy.exact:
                continue
            if pa.types.is_floating(column.type):
                names.append(name)
        return names

    def cells(self, group_column: str) -> tuple[np.ndarray, list[GroupCell]]:
        """Each row's index among the different cells that this column names, and those."""
        columns = {"attribute": "attribute", "group": group_column, "period": "period"}
        parts = {}
        row_key = np.zeros(len(self.table), dtype=np.int64)
        for part, name in columns.items():
            if self.has(name):
                parts[part] = self.table[name].cast(pa.large_string())
                encoded = parts[part].combine_chunks().dictionary_encode(null_encoding="encode")
                row_key = row_key * len(encoded.dictionary) + encoded.indices.to_numpy()
        cell_index, _ = pd.factorize(row_key)
        _, first_rows = np.unique(cell_index, return_index=True)
        distinct = pa.table(parts).take(first_rows)

        cells = []
        for key in distinct.to_pylist():
            attribute = self.attribute or key.get("attribute")
            period = key.get("period")
            if period == self.own_period:
                period = None
            cells.append(GroupCell(attribute, key["group"], period))
        return cell_index, cells

    def numbers(self, column: str) -> np.ndarray:
        floats = self.table[column].cast(pa.float64())
        return floats.to_numpy()

    def series(self) -> list[np.ndarray]:
        """The rows of each `Privacy.series`."""
        columns = self.having(self.privacy.series)
        keys = self.table.select(columns).to_pandas()
        keys = keys.assign(_all=0)  # so that there is a key, whatever columns the table has
        by_series = keys.groupby(list(keys), dropna=False)
        return list(by_series.indices.values())

    def units(self, rows: pa.Table) -> list[tuple]:
        """The `Privacy.unit` of each of these of its rows."""
        columns = []
        for name in self.having(self.privacy.unit):
            columns.append(rows[name].to_pylist())
        return list(zip(*columns, strict=True))


def _is_count(column: str) -> bool:
    return column == "n" or column.startswith("n_") or column.endswith("_n")
