"""The sums that a reader knows: which cells add up to which."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import permutations
from typing import Any, NamedTuple

from auditloop.core.roles import JOIN
from auditloop.core.wording.names import parts_of
from auditloop.store.disclosure.complement import Margin
from auditloop.store.disclosure.precision import GroupCell

CellCounts = Mapping[GroupCell, Mapping[str, int]]  # by cell, its rows according to each table that has it
ALL_ROWS = "reading"  # the table that leaves none out


@dataclass(frozen=True)
class UnknownValues:
    groups: Collection[GroupCell]  # such as "Race Not Available"
    doubtful: Collection[GroupCell]  # that may be real groups, such as "Other"
    shown_counts: Collection[int]  # of the rows with no decision, label or period, which are never withheld

    def holds(self, cell: GroupCell) -> bool:
        """Whether a cell's group is not known, or in an intersection, a part of it."""
        if cell.group is None:
            return True
        return any(GroupCell(*part) in self.groups for part in parts_of(cell.attribute, cell.group))


class Remainder(NamedTuple):
    """What a margin holds beyond its listed cells, such as the women whose race is not known. It is never shown."""

    of: GroupCell
    within: str


def fewest_rows(counts: CellCounts, cell: GroupCell) -> int:
    """That any table gives it. 0 for one that no table has."""
    by_table = counts.get(cell, {})
    return min(by_table.values(), default=0)


class KnownSums:
    """The margins of some cells, period by period.

    Attributes:
        margins: An attribute's groups add up to everyone, and an intersection's to each of its parts.
            Counts of unknown values that are equal are known to be so.
        remainders: The rows of each further cell that those need.
    """

    def __init__(self, cells: list[GroupCell], counts: CellCounts, unknown: UnknownValues) -> None:
        self._counts = counts
        self._unknown = unknown
        self.margins: list[Margin] = []
        self.remainders: dict[Remainder, int] = {}
        by_period = defaultdict(list)
        for cell in cells:
            by_period[cell.period].append(cell)
        for period, of_period in by_period.items():
            self._add_period(period, of_period)

    def _add_period(self, period: str | None, cells: list[GroupCell]) -> None:
        by_attribute = defaultdict(list)
        for cell in cells:
            if cell.attribute is not None:
                by_attribute[cell.attribute].append(cell)
        everyone = GroupCell(None, None, period)
        for groups in by_attribute.values():
            self._add(everyone, groups)
        for coarse, fine in permutations(by_attribute, 2):
            if _columns(coarse) < _columns(fine):
                self._add_nested(by_attribute[coarse], by_attribute[fine])
        for attribute in by_attribute:
            columns = attribute.split(JOIN)
            if len(columns) != 2:
                continue
            first, second = columns
            if first in by_attribute and second in by_attribute:
                self._add_unknown_in_both(by_attribute[first], by_attribute[second], attribute)
        self._add_missing_together(everyone, by_attribute)

    def _add_missing_together(self, everyone: GroupCell, by_attribute: Mapping[str, list[GroupCell]]) -> None:
        """Columns are often missing in the same rows, so one's count of those may stand in for another's."""
        by_size = defaultdict(list)
        for groups in by_attribute.values():
            for cells in self._unknown_sets(groups):
                for table in self._counts[cells[0]]:
                    n_rows = sum(self._counts[cell].get(table, 0) for cell in cells)
                    by_size[table, n_rows].append(cells)
        for (table, n_rows), sets in by_size.items():
            if table == ALL_ROWS and n_rows in self._unknown.shown_counts:
                self.margins += [Margin(None, cells) for cells in sets]
            elif len(sets) > 1:
                in_all = Remainder(everyone, f"{n_rows} unknown in {table}")
                self.remainders[in_all] = n_rows
                self.margins += [Margin(in_all, cells) for cells in sets]

    def _unknown_sets(self, groups: list[GroupCell]) -> list[list[GroupCell]]:
        """Each of an attribute's cells of unknown group, and all of them together."""
        unknown = [cell for cell in groups if self._unknown.holds(cell) or cell.overall in self._unknown.doubtful]
        sets = [[cell] for cell in unknown]
        if len(unknown) > 1:
            sets.append(unknown)
        return sets

    def _add(self, total: GroupCell, parts: list[Any]) -> None:
        self.margins.append(Margin(total, parts))

    def _add_nested(self, coarse: list[GroupCell], fine: list[GroupCell]) -> None:
        """An intersection's cells add up to each of its parts. Rows in which another part is empty are in none."""
        inside = _by_coarser_group(fine, str(coarse[0].attribute))
        sibling = fine[0]
        unknown: list[Any] = _of_unknown_group(coarse)
        for total in coarse:
            if total.group is None:
                continue
            parts: list[Any] = list(inside[total.group])
            n_rows = self._left_over(total, parts, sibling)
            if n_rows:
                remainder = Remainder(total, str(sibling.attribute))
                self.remainders[remainder] = n_rows
                parts.append(remainder)
                unknown.append(remainder)
            if parts:
                self._add(total, parts)
        if unknown:
            for total in _of_unknown_group(fine):
                self._add(total, unknown)

    def _add_unknown_in_both(self, first: list[GroupCell], second: list[GroupCell], intersection: str) -> None:
        """The rows in which one column is empty are the other's remainders, and those in which both are."""
        for unknown in _of_unknown_group(first):
            parts = []
            n_rows = fewest_rows(self._counts, unknown)
            for cell in second:
                remainder = Remainder(cell, intersection)
                if cell.group is not None and remainder in self.remainders:
                    parts.append(remainder)
                    n_rows -= self.remainders[remainder]
            if n_rows > 0:
                in_both = Remainder(unknown, intersection)
                self.remainders[in_both] = n_rows
                parts.append(in_both)
            self._add(unknown, parts)

    def _left_over(self, total: GroupCell, parts: list[GroupCell], sibling: GroupCell) -> int:
        """Going by a table that has both, since tables differ in which rows they count."""
        counts = self._counts
        of_total = counts[total]
        shared = [table for table in counts[sibling] if table in of_total]
        table = (shared or list(of_total))[0]
        n_rows = of_total[table]
        for part in parts:
            fallback = fewest_rows(counts, part)
            n_rows -= counts[part].get(table, fallback)
        return max(0, n_rows)


def _columns(attribute: str) -> set[str]:
    return set(attribute.split(JOIN))


def _of_unknown_group(cells: list[GroupCell]) -> list[GroupCell]:
    return [cell for cell in cells if cell.group is None]


def _by_coarser_group(cells: list[GroupCell], attribute: str) -> dict[str, list[GroupCell]]:
    """An intersection's cells, by the group of `attribute` that each lies in."""
    columns = attribute.split(JOIN)
    inside = defaultdict(list)
    for cell in cells:
        if cell.group is None:
            continue
        value_of = dict(parts_of(cell.attribute, cell.group))
        values = [value_of.get(column) or "" for column in columns]
        inside[JOIN.join(values)].append(cell)
    return inside
