"""Names for a column's values, decided once from all partitions and then looked up in each."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from auditloop.core import unknowns, values
from auditloop.core.errors import InputError, require_columns
from auditloop.core.roles import Groups, Roles
from auditloop.data.engine.partitions import Rows

Levels = dict[str, pd.Index]  # by column: its values or, if it is cut into bands, one for each band and code


@dataclass(frozen=True)
class Categories:
    """`values.labels`, for every partition alike."""

    distinct: pd.Index
    labels: pd.Categorical  # of those

    @classmethod
    def of(cls, rows: Rows, column: str, roles: Roles) -> "Categories":
        counts = rows.counts(column)
        distinct = pd.DataFrame({column: counts.index})
        labels = roles.names(distinct, column, counts.to_numpy())
        return cls(counts.index, labels)

    @classmethod
    def of_columns(cls, rows: Rows, columns: Sequence[str], key: str, roles: Roles) -> "Categories":
        """Of columns that share their values. `key` is the one under which their spellings are kept."""
        counts = pooled_counts(rows, columns)
        distinct = pd.DataFrame({key: counts.index.map(values.show)})
        labels = roles.names(distinct, key, counts.to_numpy())
        return cls(counts.index, labels)

    @property
    def names(self) -> pd.Index:
        return self.labels.categories

    def codes(self, column: pd.Series) -> np.ndarray:
        """-1 where a cell has no name."""
        codes = self.labels.codes.astype(np.int32)
        positions = _positions(self.distinct, column)
        return _take_or_missing(codes, positions)


@dataclass(frozen=True)
class Grouper:
    """The protected groups, from a contingency table with a cell for each combination of values that some row has."""

    roles: Roles
    levels: Levels
    keys: pd.MultiIndex  # each cell's positions among the levels
    n: np.ndarray  # each cell's rows

    @classmethod
    def of(cls, rows: Rows, roles: Roles, attributes: Iterable[str]) -> "Grouper":
        """An attribute is a protected column, or an intersection of several."""
        columns = []
        for attribute in attributes:
            columns += roles.parts(attribute)
        levels = {}
        for column in dict.fromkeys(columns):
            require_columns(rows.head, [column], "data.protected")
            if column in roles.bins:
                edges = roles.bins[column]
                levels[column] = _band_levels(rows, column, edges)
            else:
                levels[column] = rows.counts(column).index
        counts = pd.Series(dtype=int)
        if levels:
            counts = _contingency_table(rows, roles, levels)
        return cls(roles, levels, counts.index, counts.to_numpy())

    def groups(self, attribute: str) -> Groups:
        """As `Roles.named_groups`, with a row for each cell."""
        columns = {}
        for column in self.roles.parts(attribute):
            levels = pd.Series(self.levels[column])
            positions = self.keys.get_level_values(column)
            by_cell = levels.reindex(positions.to_numpy())
            columns[column] = by_cell.reset_index(drop=True)
        cells = pd.DataFrame(columns)
        return self.roles.named_groups(cells, attribute, self.n)

    def known(self, attribute: str) -> pd.Categorical:
        """As `Roles.groups`, with a row for each cell."""
        groups = self.groups(attribute)
        by_cell = groups.rows
        known_names = by_cell.categories[~groups.unknown]
        return by_cell.set_categories(known_names)

    def cells(self, frame: pd.DataFrame) -> np.ndarray:
        """Each row's."""
        keys = _cell_keys(self.roles, self.levels, frame)
        return self.keys.get_indexer(keys)


def pooled_counts(rows: Rows, columns: Iterable[str]) -> pd.Series:
    """How many cells of these columns have each value, whatever their types."""
    totals = Counter[object]()
    for column in columns:
        totals.update(rows.counts(column).to_dict())
    return pd.Series(list(totals.values()), pd.Index(list(totals), dtype=object), dtype=np.int64)


def _positions(distinct: pd.Index, column: pd.Series) -> np.ndarray:
    """Of each cell among `distinct`, or -1."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        present = column.cat.categories
    else:
        codes, present = pd.factorize(column)
    index = pd.Index(_as_objects(distinct))
    positions = index.get_indexer(_as_objects(present))
    return _take_or_missing(positions, codes)


def _as_objects(index: pd.Index) -> np.ndarray:
    """So that values are compared whatever their types."""
    return np.asarray(index, dtype=object)


def _take_or_missing(codes: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """A position of -1 gives a code of -1."""
    missing = codes.dtype.type(-1)
    return np.append(codes, missing)[positions]


def _band_levels(rows: Rows, column: str, edges: Sequence[float]) -> pd.Index:
    if not values.is_numeric(rows.head[column]):
        raise InputError(f"data.bins cuts {column!r}, which does not hold numbers.")
    find = partial(_partition_representatives, column, edges)
    by_partition = list(rows.select([column]).each(find))
    candidates = np.concatenate(by_partition)
    levels = _representatives(candidates, edges)
    return pd.Index(levels)


def _partition_representatives(column: str, edges: Sequence[float], frame: pd.DataFrame) -> np.ndarray:
    numbers = values.numbers(frame[column])
    return _representatives(numbers, edges)


def _representatives(numbers: np.ndarray, edges: Sequence[float]) -> np.ndarray:
    """The outermost values, which show the special codes, and the least value of each band that has any."""
    is_known = ~np.isnan(numbers)
    distinct = np.unique(numbers[is_known])
    if not len(distinct):
        return distinct
    band_starts = np.searchsorted(distinct, edges)
    last = len(distinct) - 1
    band_starts = band_starts.clip(max=last)
    outermost = unknowns.outermost(distinct)
    return np.union1d(outermost, distinct[band_starts])


def _cell_keys(roles: Roles, levels: Levels, frame: pd.DataFrame) -> pd.MultiIndex:
    by_column = []
    for name, column_levels in levels.items():
        column = frame[name]
        locate = _band_positions if name in roles.bins else _positions
        by_column.append(locate(column_levels, column))
    positions = [pd.RangeIndex(-1, len(column_levels)) for column_levels in levels.values()]
    codes = [found + 1 for found in by_column]
    return pd.MultiIndex(positions, codes, names=list(levels), verify_integrity=False)


def _band_positions(levels: pd.Index, column: pd.Series) -> np.ndarray:
    """The nearest level below a number is in the same band."""
    numbers = values.numbers(column)
    nearest_below = np.searchsorted(levels, numbers, side="right") - 1
    is_missing = np.isnan(numbers)
    return np.where(is_missing, -1, nearest_below)


def _contingency_table(rows: Rows, roles: Roles, levels: Levels) -> pd.Series:
    count = partial(rows.tabulate, list(levels), partial(_count_cells, roles, levels))
    edges = [tuple(roles.bins.get(column, ())) for column in levels]
    return rows.once(("cells", *levels, *edges), count)


def _count_cells(roles: Roles, levels: Levels, frame: pd.DataFrame, n_rows: np.ndarray) -> pd.Series:
    keys = _cell_keys(roles, levels, frame)
    counts = pd.Series(n_rows, keys).groupby(level=list(range(keys.nlevels))).sum()
    if keys.nlevels == 1:
        counts.index = pd.MultiIndex.from_arrays([counts.index])
    return counts
