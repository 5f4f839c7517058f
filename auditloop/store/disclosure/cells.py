"""A run's groups and agents as the cells of one table, and how much of each may be shown."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from auditloop.core.periods import chronological
from auditloop.core.roles import JOIN
from auditloop.store.disclosure.complement import Margin, complement
from auditloop.store.disclosure.margins import CellCounts, KnownSums, UnknownValues, fewest_rows
from auditloop.store.disclosure.precision import EXACT, SMALL, GroupCell, decimals_for


@dataclass(frozen=True)
class Suppression:
    """The cell suppression of one run.

    Args:
        counts: By cell, its rows according to each table that has it.
        census: By cell, its row of the census, if people have several rows.
        valued: The cells that are withheld last: reference groups, and those with a finding that crosses a limit.
        min_cell: The fewest people whose figures may be shown.
        unknown: What the reading table tells of values that are not known.
    """

    counts: CellCounts
    census: Mapping[GroupCell, Mapping[str, Any]]
    valued: Collection[GroupCell]
    min_cell: int
    unknown: UnknownValues

    def rows(self, cell: GroupCell) -> int:
        return fewest_rows(self.counts, cell)

    def most_rows(self, cell: GroupCell) -> int:
        """So many of its rows, or fewer, may belong to too few people."""
        counted = self._from_census(cell, "most_rows")
        return max(self.min_cell - 1, counted)

    def people(self, cell: GroupCell) -> int:
        """Exact where it matters: for a large cell, its rows."""
        return self._from_census(cell, "people") or self.rows(cell)

    def _from_census(self, cell: GroupCell, column: str) -> int:
        row = self.census.get(cell)
        if row is None:
            return 0
        return row[column] or 0

    def is_too_few(self, n: int) -> bool:
        return 0 < n < self.min_cell

    def is_small(self, cell: GroupCell) -> bool:
        if self.is_too_few(self.people(cell)):
            return True
        return self.is_too_few(self.rows(cell))

    def precision(self, cell: GroupCell) -> int:
        """SMALL, WITHHELD, a number of decimals, or EXACT."""
        overall = cell.overall
        if self.is_small(cell) or self.is_small(overall):
            return SMALL
        is_withheld = overall in self.withheld
        if not is_withheld and cell.period is not None:
            is_withheld = cell in self._withheld_in_periods
        if not is_withheld:
            return EXACT
        n_rows = self.rows(cell) or self.rows(overall)
        return decimals_for(n_rows, self.min_cell)

    def precision_of_sum(self, overall: GroupCell, first: str, last: str) -> int:
        """Of a group's periods added up. Less the shown periods, that leaves the sum of the withheld ones."""
        n_rows = 0
        hidden_sizes = []
        for cell in self.counts:
            if cell.period is None or cell.overall != overall:
                continue
            if chronological(first) <= chronological(cell.period) <= chronological(last):
                n_rows += self.rows(cell)
                if self.precision(cell) != EXACT:
                    hidden_sizes.append(self.people(cell))
        if not hidden_sizes:
            return EXACT
        if len(hidden_sizes) > 1 and sum(hidden_sizes) >= self.min_cell:
            return EXACT
        return decimals_for(n_rows, self.min_cell)

    @cached_property
    def withheld(self) -> set[GroupCell]:
        """Of the run's own rows, the small cells and their complement."""
        cells = [cell for cell in self.counts if cell.period is None]
        return self._suppress(cells, further_margins=[], already=[])

    @cached_property
    def _withheld_in_periods(self) -> set[GroupCell]:
        """A group's periods add up to the figure for all its rows."""
        cells = []
        already = []
        by_group = defaultdict(list)
        for cell in self.counts:
            if cell.period is None:
                continue
            cells.append(cell)
            if cell.overall in self.withheld:
                already.append(cell)
            else:
                by_group[cell.overall].append(cell)
        margins = []
        for periods in by_group.values():
            if len(periods) > 1:
                margins.append(Margin(None, periods))
        return self._suppress(cells, margins, already)

    def _suppress(
        self, cells: list[GroupCell], further_margins: list[Margin], already: list[GroupCell]
    ) -> set[GroupCell]:
        sizes: dict[Any, int] = {}
        costs: dict[Any, float] = {}
        small: set[Any] = set()
        for cell in cells:
            sizes[cell] = min(self.people(cell), self.rows(cell))
            costs[cell] = self._cost(cell)
            if self.is_small(cell):
                small.add(cell)
        sums = KnownSums(cells, self.counts, self.unknown)
        for remainder, n_rows in sums.remainders.items():
            sizes[remainder] = n_rows
            if n_rows < self.min_cell:
                small.add(remainder)
        suppressed = complement(
            sizes=sizes,
            costs=costs,
            margins=further_margins + sums.margins,
            small=small,
            withheld=[*already, *sums.remainders],
            min_cell=self.min_cell,
        )
        return suppressed.difference(sums.remainders)

    def _cost(self, cell: GroupCell) -> float:
        """Totals and unknown rows go first, then intersections, then whole groups; among equals, the smaller."""
        if self.unknown.holds(cell):
            return 0.1
        digits = math.log10(1 + self.rows(cell))
        cost = 1 + digits / 10
        if JOIN not in str(cell.attribute):
            cost *= 3
        if cell.overall in self.valued:
            cost *= 4
        return cost
