"""Complementary cell suppression: which further cells to withhold, so that no small one follows from the rest.

A reader knows every shown cell, that no cell is negative, and that each margin is the sum of its cells. A small cell
is protected if some table that fits all this has `min_cell` people in it. One linear programme for each small cell
finds the cheapest such table, and the cells in which it differs from the true one are withheld:

    minimise sum(cost (rise + fall))  subject to  A (rise - fall) = 0,  rise >= 0,  0 <= fall <= size

where A has a row for each margin, and the small cell's rise is fixed.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from auditloop.imports import ONE_AT_A_TIME

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_WORK = 500_000  # programmes times cells; past it, every cell is withheld
_ALREADY_WITHHELD = 1e-4  # the cost of moving such a cell
_TOLERANCE = 1e-7  # of the solver


@dataclass(frozen=True)
class Margin:
    """Cells that add up to `total`. With None, their sum is shown elsewhere, and cannot be withheld."""

    total: Hashable | None
    parts: Sequence[Hashable]

    @property
    def cells(self) -> list[Hashable]:
        if self.total is None:
            return list(self.parts)
        return [self.total, *self.parts]


def complement(
    sizes: Mapping[Hashable, int],
    costs: Mapping[Hashable, float],
    margins: Sequence[Margin],
    small: Collection[Hashable],
    withheld: Collection[Hashable],
    min_cell: int,
) -> set:
    """All cells to withhold, with the `small` ones and those `withheld` already. `sizes` are in people."""
    suppressed = {*small, *withheld}
    exposed = _exposed(sizes, margins, small, suppressed, min_cell)
    if not exposed:
        return suppressed
    cells = list(sizes)
    n_cells = len(cells)
    if len(exposed) * n_cells > MAX_WORK:
        return set(cells)

    index_of = {}
    size = np.zeros(n_cells)
    cost = np.full(n_cells, _ALREADY_WITHHELD)
    for index, cell in enumerate(cells):
        index_of[cell] = index
        size[index] = sizes[cell]
        if cell not in suppressed:
            cost[index] = costs[cell]
    equations = _equations(margins, index_of)
    largest_rise = np.zeros(n_cells)
    for cell in exposed:
        index = index_of[cell]
        rise = max(1, min_cell - sizes[cell])
        if largest_rise[index] >= rise:
            continue
        change = _cheapest_change(equations, size, cost, index, rise)
        if change is None:
            return set(cells)
        has_moved = np.abs(change) > _TOLERANCE
        cost[has_moved] = _ALREADY_WITHHELD
        suppressed.update(compress(cells, has_moved))
        largest_rise = np.maximum(largest_rise, change + _TOLERANCE)
    return suppressed


def _exposed(
    sizes: Mapping[Hashable, int],
    margins: Sequence[Margin],
    small: Collection[Hashable],
    suppressed: set,
    min_cell: int,
) -> list[Hashable]:
    """The small cells that may need more protection, the smallest first.

    Withheld cells that are in one margin only can trade people freely, so enough of them protect each other. If they
    are too few, whatever protects the smallest lets them all rise.
    """
    n_margins: Counter[Hashable] = Counter()
    for margin in margins:
        n_margins.update(margin.cells)
    protected = set()
    for margin in margins:
        free = []
        n_people = 0
        for cell in margin.parts:
            if cell in suppressed and n_margins[cell] == 1:
                free.append(cell)
                n_people += sizes[cell]
        if len(free) > 1 and n_people >= min_cell:
            protected.update(free)
    exposed = []
    for cell in sizes:
        if cell in small and n_margins[cell] and cell not in protected:
            exposed.append(cell)
    return sorted(exposed, key=sizes.__getitem__)


def _equations(margins: Sequence[Margin], index_of: Mapping[Hashable, int]) -> "csr_array":
    """A row for each margin: its parts less its total. The columns are each cell's rise, and then each cell's fall."""
    with ONE_AT_A_TIME:
        from scipy import sparse

    shape = (len(margins), len(index_of))
    matrix = sparse.lil_array(shape)
    for row, margin in enumerate(margins):
        parts = [index_of[cell] for cell in margin.parts]
        matrix[row, parts] = 1
        if margin.total is not None:
            total = index_of[margin.total]
            matrix[row, total] = -1
    return sparse.hstack([matrix, -matrix], format="csr")


def _cheapest_change(
    equations: "csr_array", size: np.ndarray, cost: np.ndarray, index: int, rise: float
) -> np.ndarray | None:
    """A change to every cell that keeps each margin, and raises the cell at `index`. None if there is none."""
    with ONE_AT_A_TIME:
        from scipy.optimize import linprog

    bounds_of_rises, bounds_of_falls = np.zeros((2, len(size), 2))
    bounds_of_rises[:, 1] = np.inf
    bounds_of_falls[:, 1] = size
    bounds_of_rises[index] = rise
    bounds_of_falls[index] = 0
    solution = linprog(
        np.tile(cost, 2),
        A_eq=equations,
        b_eq=np.zeros(equations.shape[0]),
        bounds=np.vstack([bounds_of_rises, bounds_of_falls]),
    )
    if not solution.success:
        return None
    rises, falls = np.split(solution.x, 2)
    return rises - falls
