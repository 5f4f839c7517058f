"""An audit's table without what would show a small group, or give one away."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from auditloop.core.privacy import Privacy
from auditloop.store.disclosure.cells import Suppression
from auditloop.store.disclosure.declared import DeclaredTable
from auditloop.store.disclosure.precision import EVERYONE, EXACT, FEWEST_DECIMALS, WITHHELD
from auditloop.store.disclosure.rounding import rounded
from auditloop.store.disclosure.row_precision import RowPrecisions, RowRules

WITHHELD_COUNTS = "withheld_counts"  # the column that names the counts which a row has lost
COUNTING_RULES = "null|proportion|sum"  # in the type of an expectation whose result may be a count of rows, or a share


def disclosed(
    declared: DeclaredTable, suppression: Suppression, small_units: Collection[tuple], has_small_rows: bool
) -> pa.Table:
    """`small_units` have a small row in some table. `has_small_rows` is whether any table of the audit has one."""
    rules = RowRules(declared, suppression)
    precisions = rules.precisions(small_units)
    redaction = _Redaction(declared)
    redaction.round_figures(precisions)
    redaction.round_overall_shares(suppression.precision(EVERYONE))
    if declared.has_groups:
        redaction.withhold_group_counts(precisions)
    elif has_small_rows or suppression.withheld:
        # Only a declared total is certainly one. Any other `n` may be everyone's.
        totals = tuple(declared.privacy.totals)
        is_declared = totals != Privacy.totals
        if is_declared or EVERYONE in suppression.withheld:
            redaction.withhold_totals()
    redaction.withhold_declared(suppression)
    is_shown = precisions.own > WITHHELD
    return redaction.table.filter(is_shown)


def without_broken_counts(validation: pa.Table) -> pa.Table:
    """The rows that break a rule may be just those of a withheld cell. What a rule found of a column may count them."""
    declared = DeclaredTable(validation, Privacy(), attribute=None, own_period="")
    redaction = _Redaction(declared)
    is_broken = declared.numbers("n_broken") > 0
    is_observed = pc.and_(validation["column"].is_valid(), validation["observed"].is_valid())
    is_counted = pc.match_substring_regex(validation["expectation"], COUNTING_RULES)
    redaction.withhold(["n_broken"], is_broken)
    redaction.withhold(["observed"], pc.and_(is_observed, is_counted).to_numpy())
    return redaction.table


def without_individuals(declared: DeclaredTable, table: pa.Table) -> pa.Table:
    """Of a table with ids, there is left only how many rows each group has in it."""
    privacy = declared.privacy
    kept = ("attribute", privacy.group, *privacy.others)
    columns = []
    for field in table.schema:
        column = table[field.name]
        if field.name not in kept:
            column = pa.nulls(len(table), field.type)
        columns.append(column)
    return pa.table(columns, schema=table.schema)


def with_column(table: pa.Table, name: str, values: pa.Array | list) -> pa.Table:
    """With other values in a column that it has."""
    if isinstance(values, list):
        column_type = table[name].type
        values = pa.array(values, column_type)
    position = table.column_names.index(name)
    return table.set_column(position, name, values)


class _Redaction:
    """Each method takes something out of `table`. A `precision` and a `where` are by row."""

    def __init__(self, declared: DeclaredTable) -> None:
        self.declared = declared
        self.privacy = declared.privacy
        self.table = declared.table
        self.n_rows = len(declared.table)

    def round_figures(self, precisions: RowPrecisions) -> None:
        comparisons = self.privacy.comparisons
        has_hidden_reference = precisions.of_others <= WITHHELD
        for column in self.declared.having(comparisons):
            self._set_null(column, has_hidden_reference)
        of_both = np.minimum(precisions.own, precisions.of_others)
        for column in self.declared.figures:
            precision = precisions.own
            if column in comparisons or not comparisons:
                precision = of_both
            self._round(column, precision)

    def round_overall_shares(self, of_everyone: int) -> None:
        decimals = max(of_everyone, FEWEST_DECIMALS)
        precision = np.full(self.n_rows, decimals)
        for column in self.declared.having(self.privacy.overall):
            self._round(column, precision)

    def withhold_group_counts(self, precisions: RowPrecisions) -> None:
        counts = self.declared.counts
        is_rounded = _is_rounded(precisions.own)
        if counts and is_rounded.any():
            self.withhold(counts, is_rounded)
            rounded_to = pa.array(precisions.own, mask=~is_rounded)
            self._append("rounded_to", rounded_to)
        has_withheld_reference = precisions.of_others < EXACT
        if self.declared.has("reference_n") and has_withheld_reference.any():
            self._withhold_reference_count(has_withheld_reference)

    def withhold_declared(self, suppression: Suppression) -> None:
        """`Privacy.unshown` and `Privacy.of_attribute`."""
        for column in self.declared.having(self.privacy.unshown):
            self._set_null(column, np.ones(self.n_rows, dtype=bool))
        totals = self.declared.having(self.privacy.of_attribute)
        if not totals:
            return
        incomplete = {cell.attribute for cell in suppression.withheld}
        attributes = self.table["attribute"].to_pylist()
        is_exposed = np.array([None in incomplete or attribute in incomplete for attribute in attributes], dtype=bool)
        if is_exposed.any():
            self.withhold(totals, is_exposed)

    def withhold_totals(self) -> None:
        totals = self.declared.having(self.privacy.totals)
        if totals and self.n_rows:
            all_rows = np.ones(self.n_rows, dtype=bool)
            self.withhold(totals, all_rows)

    def _round(self, column: str, precision: np.ndarray) -> None:
        is_rounded = _is_rounded(precision)
        if not is_rounded.any():
            return
        figures = self.table[column].to_pylist()
        for row in np.flatnonzero(is_rounded):
            figure = figures[row]
            decimals = int(precision[row])
            figures[row] = rounded(column, figure, decimals)
        self._replace(column, figures)

    def withhold(self, counts: list[str], where: np.ndarray) -> None:
        lost = [""] * self.n_rows
        if WITHHELD_COUNTS in self.table.column_names:
            lost = [names or "" for names in self.table[WITHHELD_COUNTS].to_pylist()]
            self.table = self.table.drop_columns(WITHHELD_COUNTS)
        for column in counts:
            is_known = self.table[column].is_valid()
            is_lost = where & is_known.to_numpy()
            for row in np.flatnonzero(is_lost):
                lost[row] += f" {column}"
            self._set_null(column, where)
        self._record_lost([names.strip() or None for names in lost])

    def _withhold_reference_count(self, where: np.ndarray) -> None:
        lost: list = [None] * self.n_rows
        table = self.table
        if WITHHELD_COUNTS in table.column_names:
            lost = table[WITHHELD_COUNTS].to_pylist()
            self.table = table.drop_columns(WITHHELD_COUNTS)
        for row in np.flatnonzero(where):
            if lost[row] is None:
                lost[row] = "reference_n"
        self._set_null("reference_n", where)
        self._record_lost(lost)

    def _record_lost(self, lost: list[str | None]) -> None:
        names = pa.array(lost, pa.large_string())
        self._append(WITHHELD_COUNTS, names)

    def _set_null(self, column: str, where: np.ndarray) -> None:
        if not where.any():
            return
        values = self.table[column]
        null = pa.scalar(None, values.type)
        emptied = pc.if_else(pa.array(where), null, values)
        self._replace(column, emptied)

    def _replace(self, column: str, values: pa.Array | list) -> None:
        self.table = with_column(self.table, column, values)

    def _append(self, column: str, values: pa.Array) -> None:
        self.table = self.table.append_column(column, values)


def _is_rounded(precision: np.ndarray) -> np.ndarray:
    is_shown = precision > WITHHELD
    return is_shown & (precision < EXACT)
