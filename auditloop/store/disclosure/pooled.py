"""The monitor's rows, without what would give away a period in which a group was small."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property

from auditloop.core.periods import ALL, chronological
from auditloop.monitor import agent_columns
from auditloop.monitor.table import SIDE_RATES
from auditloop.reports.kit.view import Row
from auditloop.store.disclosure.cells import Suppression
from auditloop.store.disclosure.findings import FIGURES
from auditloop.store.disclosure.precision import (
    EVERYONE,
    EXACT,
    FEWEST_DECIMALS,
    SMALL,
    WITHHELD,
    GroupCell,
    decimals_for,
)
from auditloop.store.disclosure.rounding import rounded


@dataclass(frozen=True)
class _CellInPeriod:
    period: str
    precision: int
    n_people: int


@dataclass
class _RowPrecision:
    pooled: int
    alone: int  # of its last period
    before: int  # of the periods before the pool


class PooledDisclosure:
    """Two running figures in a row differ by one period, so a pool is no more exact than the periods in it.

    Args:
        by_period: The suppression of each period's run, in any order.
        min_cell: The fewest people whose figures may be shown.
    """

    def __init__(self, by_period: Mapping[str, Suppression], min_cell: int) -> None:
        self.by_period = {}
        for period in sorted(by_period, key=chronological):
            if period != ALL:
                self.by_period[period] = by_period[period]
        self.min_cell = min_cell
        self._history = cache(self._find_history)

    def disclosed(self, rows: Iterable[Row]) -> list[Row]:
        """Of rows of the monitor's table, or standings that rest on one. One on too few people is left out."""
        if self.min_cell <= 1:
            return list(rows)
        shown = map(self._disclosed, rows)
        return list(filter(None, shown))

    def _disclosed(self, row: Row) -> Row | None:
        cell = EVERYONE
        if row["group"]:
            cell = GroupCell(row["attribute"], row["group"])
        precision = self._precision(cell, row)
        n = row["n"] or 0
        if precision.pooled == SMALL or 0 < n < self.min_cell:
            return None
        if 0 < (row["n_reviewed"] or 0) < self.min_cell:
            row = row | dict.fromkeys(agent_columns.REVIEWS)
        if row["reference_group"]:
            reference = GroupCell(row["attribute"], row["reference_group"])
            of_reference = self._precision(reference, row)
            if of_reference.pooled == SMALL:
                row = dict(row, reference_group=None)
                of_reference.pooled = WITHHELD
            precision.pooled = min(precision.pooled, of_reference.pooled)
            precision.alone = min(precision.alone, of_reference.alone)
            precision.before = min(precision.before, of_reference.before)
        if row.get("compared_group"):
            compared = GroupCell(row["attribute"], row["compared_group"])
            if self._precision(compared, row).pooled == SMALL:
                row = dict(row, compared_group=None)
        if row["group"] is None and row["attribute"]:
            precision.pooled = min(precision.pooled, self._of_attribute(row))
            precision.alone = min(precision.alone, precision.pooled)

        return _at_precision(row, precision)

    def disclosed_past(self, standing: Row) -> Row:
        """Without its figures of earlier periods, if any of those may rest on a hidden group.

        They are the figure of its breach, and an agent's running totals, of which two in a row differ by one period.
        """
        if self._hides_any(standing["attribute"]):
            standing = dict(standing, breach_value=None)
        if not standing["group"]:
            return standing
        cell = GroupCell(standing["attribute"], standing["group"])
        last = chronological(standing["as_of"])
        for step in self._history(cell):
            if step.precision != EXACT and chronological(step.period) <= last:
                return standing | dict.fromkeys(agent_columns.FIGURES)
        return standing

    def disclosed_trail(self, standing: Row) -> list[Row]:
        """A step does not say where its pool begins, so that is taken to hold all periods up to it."""
        shared = dict(standing, pooled_from=None, n=None)
        trail = []
        for step in standing["trail"]:
            for shown in self.disclosed([shared | step]):
                trail.append({name: shown[name] for name in step})
        return trail

    def _precision(self, cell: GroupCell, row: Row) -> _RowPrecision:
        last = chronological(row["period"])
        first = row["pooled_from"] and chronological(row["pooled_from"])
        earlier = []
        pool = []
        alone = EXACT
        for step in self._history(cell):
            when = chronological(step.period)
            if when > last:
                break
            if first and when < first:
                earlier.append(step)
            else:
                pool.append(step)
            if when == last:
                alone = step.precision
        return _RowPrecision(
            pooled=self._of_pool(pool),
            alone=alone,
            before=self._of_pool(earlier),
        )

    def _of_pool(self, pool: list[_CellInPeriod]) -> int:
        if all(step.precision == EXACT for step in pool):
            return EXACT
        sizes = [step.n_people for step in pool]
        n_people = sum(sizes)
        for step in pool:
            if self.by_period[step.period].census:  # so they may be the same people each time
                n_people = max(sizes)
                break
        if n_people < self.min_cell:
            return SMALL
        return decimals_for(n_people, self.min_cell)

    def _find_history(self, cell: GroupCell) -> list[_CellInPeriod]:
        """Of each period in which it has rows, in order."""
        history = []
        for period, suppression in self.by_period.items():
            n_people = suppression.people(cell)
            if n_people:
                precision = suppression.precision(cell)
                history.append(_CellInPeriod(period, precision, n_people))
        return history

    def _of_attribute(self, row: Row) -> int:
        """A figure of all an attribute's groups is rounded if any of them was ever withheld."""
        if not self._hides_any(row["attribute"]):
            return EXACT
        decimals = decimals_for(row["n"] or 0, self.min_cell)
        return max(FEWEST_DECIMALS, decimals)

    def _hides_any(self, attribute: str | None) -> bool:
        """Of its groups, in any period."""
        return attribute in self._attributes_with_hidden_groups

    @cached_property
    def _attributes_with_hidden_groups(self) -> set[str | None]:
        attributes: set[str | None] = set()
        for suppression in self.by_period.values():
            attributes.update(cell.attribute for cell in suppression.withheld if cell.group)
        return attributes


def without_pooled_figures(row: Row) -> Row:
    return _at_precision(row, _RowPrecision(WITHHELD, WITHHELD, WITHHELD))


def _at_precision(row: Row, precision: _RowPrecision) -> Row:
    by_column = dict.fromkeys(FIGURES, precision.pooled)
    by_column["period_value"] = precision.alone
    by_column["before"] = precision.before
    if row["n_peers"]:  # an agent's limit is made from its interval
        by_column["limit"] = precision.pooled
    shown = dict(row)
    for name, decimals in by_column.items():
        if decimals <= WITHHELD:
            shown[name] = None
        elif decimals != EXACT:
            shown[name] = rounded(name, row[name], decimals)

    if precision.pooled != EXACT:
        shown.update({name: None for name in SIDE_RATES if name in row})
    if min(precision.pooled, precision.before) != EXACT:
        shown.update(dict.fromkeys(agent_columns.FIGURES))
    if precision.pooled <= WITHHELD:
        shown.update(n=None, withheld="figures")
    elif precision.pooled != EXACT:
        # A page needs to know only the order of magnitude of the pool.
        n_digits = len(str(row["n"] or 1))
        shown.update(n=10 ** (n_digits - 1), withheld="counts")
    return shown
