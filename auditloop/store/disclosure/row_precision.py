"""How much of each row of a table may be shown."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditloop.store.disclosure.cells import Suppression
from auditloop.store.disclosure.counting import suppression_within
from auditloop.store.disclosure.declared import DeclaredTable
from auditloop.store.disclosure.precision import EXACT, SMALL, WITHHELD, GroupCell


@dataclass(frozen=True)
class RowPrecisions:
    """By row."""

    own: np.ndarray
    of_others: np.ndarray  # the other groups on which it rests, such as its reference


class RowRules:
    """Each method gives a precision by row, unless it says otherwise."""

    def __init__(self, declared: DeclaredTable, suppression: Suppression) -> None:
        self.declared = declared
        self.suppression = suppression
        self.privacy = declared.privacy
        self.n_rows = len(declared.table)

    def precisions(self, small_units: Collection[tuple]) -> RowPrecisions:
        """By every rule. `small_units` have a small row in some table."""
        declared = self.declared
        privacy = self.privacy
        own = self.primary()
        of_others = self._of_others(own)
        if not privacy.comparisons:
            rests_on_hidden = of_others <= WITHHELD
            own[rests_on_hidden] = SMALL
        if small_units:
            units = declared.units(declared.table)
            for row, unit in enumerate(units):
                if unit in small_units:
                    own[row] = SMALL
        if privacy.series and declared.has("n"):
            self._complete_series(own)
        if privacy.is_subset:
            self._complete_subset(own)
        return RowPrecisions(own, of_others)

    def primary(self) -> np.ndarray:
        """Going by its group and its sizes."""
        declared = self.declared
        precision = self._of_group()
        if declared.has_groups and declared.has("first_period"):
            pooled = self._of_pooled_periods()
            precision = np.minimum(precision, pooled)
        for column in declared.having(self.privacy.sizes):
            size = declared.numbers(column)
            is_too_few = size <= self._most_rows(column)
            is_small = is_too_few & (size > 0)
            precision[is_small] = SMALL
        return precision

    def _by_row(self, group_column: str, of_cell: Callable[[GroupCell], int]) -> np.ndarray:
        """A figure of the cell that each row names in this column."""
        cell_index, cells = self.declared.cells(group_column)
        by_cell = np.fromiter(map(of_cell, cells), dtype=int)
        return by_cell[cell_index]

    def _exact(self) -> np.ndarray:
        return np.full(self.n_rows, EXACT)

    def _most_rows(self, size_column: str) -> np.ndarray | int:
        """So many rows, or fewer, may belong to too few people."""
        privacy = self.privacy
        suppression = self.suppression
        is_own_size = size_column == privacy.sizes[0]
        people_repeat = suppression.census and not privacy.counts_people
        if is_own_size and people_repeat and self.declared.has_groups:
            return self._by_row(privacy.group, suppression.most_rows)
        return suppression.min_cell - 1

    def _of_group(self) -> np.ndarray:
        if not self.declared.has_groups:
            return self._exact()
        return self._by_row(self.privacy.group, self._cell_precision)

    def _cell_precision(self, cell: GroupCell) -> int:
        """A table that names a group and no attribute may mean that group of any."""
        suppression = self.suppression
        if cell.attribute is not None or cell.group is None:
            return suppression.precision(cell)
        least = EXACT
        for withheld in suppression.withheld:
            if withheld.group == cell.group:
                precision = suppression.precision(withheld)
                least = min(least, precision)
        return least

    def _other_cell_precision(self, cell: GroupCell) -> int:
        """A row with no reference rests on no other group."""
        if cell.group is None:
            return EXACT
        return self._cell_precision(cell)

    def _of_pooled_periods(self) -> np.ndarray:
        """Of rows that add up the periods from `first_period` to `last_period`."""
        declared = self.declared
        cell_index, cells = declared.cells(self.privacy.group)
        spans = declared.table.select(["first_period", "last_period"])
        precision = self._exact()
        for row, span in enumerate(spans.to_pylist()):
            precision[row] = self.suppression.precision_of_sum(
                cells[cell_index[row]],
                first=span["first_period"],
                last=span["last_period"],
            )
        return precision

    def _of_others(self, own: np.ndarray) -> np.ndarray:
        declared = self.declared
        others = declared.having(self.privacy.others)
        comparisons = self.privacy.comparisons
        if self.n_rows and comparisons and not others:
            comparison = comparisons[0]
            if declared.has(comparison):
                return self._of_unnamed_reference(comparison, own)
        precision = self._exact()
        for column in others:
            of_column = self._by_row(column, self._other_cell_precision)
            precision = np.minimum(precision, of_column)
        return precision

    def _of_unnamed_reference(self, comparison: str, own: np.ndarray) -> np.ndarray:
        """An attribute's reference is its row whose comparison is 1."""
        declared = self.declared
        is_reference = declared.numbers(comparison) == 1
        of_references = np.where(is_reference, own, EXACT)
        attributes = declared.table["attribute"].to_pylist()
        by_attribute = pd.Series(of_references).groupby(attributes)
        return by_attribute.transform("min").to_numpy()

    def _complete_series(self, precision: np.ndarray) -> None:
        """Complementary suppression within each series. A row whose whole group is withheld has had its own."""
        is_hidden = precision <= WITHHELD
        is_of_shown_group = self._of_group() == EXACT
        is_exposed = is_hidden & is_of_shown_group
        if not is_exposed.any():
            return
        size = np.nan_to_num(self.declared.numbers("n"))
        for members in self.declared.series():
            if is_exposed[members].any():
                precision[members] = self._completed(precision[members], size[members])

    def _complete_subset(self, precision: np.ndarray) -> None:
        """Complementary suppression among the rows that it counts. A comparison would give its reference away."""
        withheld = suppression_within(self.declared, self.suppression).withheld
        for column in self.declared.having([self.privacy.group, *self.privacy.others]):
            is_withheld = self._by_row(column, withheld.__contains__)
            precision[is_withheld > 0] = SMALL

    def _completed(self, precision: np.ndarray, size: np.ndarray) -> np.ndarray:
        """Of one series. Its next smallest rows are left out, until those are several and large enough together."""
        is_hidden = precision < EXACT
        n_hidden = is_hidden.sum()
        hidden_size = size[is_hidden].sum()
        min_cell = self.suppression.min_cell
        for row in np.argsort(size, kind="stable"):
            if n_hidden > 1 and hidden_size >= min_cell:
                break
            if size[row] and not is_hidden[row]:
                precision[row] = WITHHELD
                n_hidden += 1
                hidden_size += size[row]
        return precision
