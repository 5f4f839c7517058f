"""What may be shown of one run."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property

import pyarrow as pa

from auditloop.audits import registry
from auditloop.core.findings import ABOUT_THE_INPUT
from auditloop.core.privacy import CENSUS, Privacy
from auditloop.core.result import FINDINGS
from auditloop.data.quality.messages import broken_rule
from auditloop.reports.kit.view import Row, Source
from auditloop.store.disclosure import reading, tables
from auditloop.store.disclosure.cells import Suppression
from auditloop.store.disclosure.counting import suppression_of
from auditloop.store.disclosure.declared import DeclaredTable
from auditloop.store.disclosure.findings import FindingRules, at_precision, without_broken_count, without_total
from auditloop.store.disclosure.precision import EVERYONE, EXACT, SMALL, WITHHELD, GroupCell
from auditloop.store.disclosure.row_precision import RowRules
from auditloop.store.disclosure.totals import WithheldTotals
from auditloop.store.manifest import Manifest

_MARKS = [
    pa.field("withheld", pa.large_string()),
    pa.field("rounded_to", pa.int64()),
]
_OF_THE_RUN = {
    "validation": Privacy(totals=("n_checked",)),
    CENSUS.name: Privacy(is_internal=True),
}
_UNDECLARED = Privacy(series=("attribute", "period"))


def privacy_of(table: str) -> Privacy:
    """Of an audit that declares nothing, or is not installed, the groups are taken to add up to a known total."""
    owners = [name for name in registry.names() if table.startswith(f"{name}_")]
    for audit in registry.in_order(owners):
        if audit.privacy:
            return audit.privacy.get(table, Privacy())
    return _OF_THE_RUN.get(table, _UNDECLARED)


class Disclosure:
    """A run's tables and texts, with no figure of fewer than `min_cell` people and none that gives one away.

    Args:
        manifest: The run's.
        read: Gives one of its tables, as stored.
        min_cell: In place of the run's own `report.min_cell`.
    """

    def __init__(self, manifest: Manifest, read: Callable[[str], pa.Table], min_cell: int | None = None) -> None:
        if min_cell is None:
            min_cell = manifest.min_cell
        self.manifest = manifest
        self.min_cell = min_cell
        self.stored = cache(read)
        self.table = cache(self._table)
        self._declared = cache(self._declare)
        self._small_rows = cache(self._find_small_rows)

    @property
    def hides(self) -> bool:
        return self.min_cell > 1

    @property
    def table_names(self) -> list[str]:
        names = []
        for name in self.manifest.tables:
            if not privacy_of(name).is_internal:
                names.append(name)
        return names

    def holds_ids(self, name: str) -> bool:
        return self._declared(name).holds_ids

    def source(self, folder: str | None = None) -> Source:
        """What a page is drawn from."""
        config = self.manifest.config
        report = dict(config["report"], min_cell=self.min_cell)
        incomplete = set()
        if self.hides:
            incomplete = {cell.attribute for cell in self.suppression.withheld}
        return Source(
            config=dict(config, report=report),
            read=self.table,
            tables=self.table_names,
            spellings=self.manifest.spellings,
            folder=folder,
            incomplete=incomplete,
        )

    @cached_property
    def suppression(self) -> Suppression:
        findings = self.stored(FINDINGS.name).select(["attribute", "group", "status"])
        return suppression_of(
            partitions=self._partitions,
            reading=self._rows_if_any("reading"),
            findings=findings.to_pylist(),
            census=self._rows_if_any(CENSUS.name),
            min_cell=self.min_cell,
        )

    @cached_property
    def hides_findings(self) -> bool:
        """Whether some are left out altogether, whatever their status."""
        shown = self.table(FINDINGS.name)
        stored = self.stored(FINDINGS.name)
        return len(shown) < len(stored)

    @cached_property
    def hidden_audits(self) -> set[str | None]:
        """Those all of whose figures rest on a group that is too small."""
        if not self.hides:
            return set()
        audits = set()
        for name in self.table_names:
            if privacy_of(name).is_essential and self._small_rows(name):
                audits.add(self._audit_of(name))
        return audits

    @property
    def hides_cells(self) -> bool:
        return self.hides and bool(self.suppression.withheld)

    @property
    def complementary_groups(self) -> dict[GroupCell, bool]:
        """The groups that lose figures for the sake of smaller ones, and whether each keeps rounded ones."""
        if not self.hides:
            return {}
        suppression = self.suppression
        groups = {}
        for cell in suppression.counts:
            if cell in suppression.withheld and cell.group:
                precision = suppression.precision(cell)
                if precision != SMALL:
                    groups[cell] = precision > WITHHELD
        return groups

    @cached_property
    def withholds_totals(self) -> bool:
        return self.hides and self.suppression.precision(EVERYONE) != EXACT

    def total(self, n_rows: int) -> str:
        """A count of everyone. If that is withheld, a floor that follows from the shown groups alone."""
        if self.withholds_totals:
            return self._totals.floor(n_rows)
        return f"{n_rows:,}"

    def without_totals(self, sentence: str) -> str:
        """Any stored text, with a floor in place of each withheld count of everyone."""
        if self.withholds_totals:
            return self._totals.redact(sentence)
        return sentence

    @cached_property
    def _totals(self) -> WithheldTotals:
        return WithheldTotals(self.manifest, self.suppression)

    def _table(self, name: str) -> pa.Table:
        declared = self._declared(name)
        table = declared.table
        if self.hides:
            if name == FINDINGS.name:
                return self._findings()
            if name == "reading":
                return reading.disclosed(table, self.suppression, self._hides_a_period())
            table = self._suppressed(name)
        if declared.holds_ids:
            return tables.without_individuals(declared, table)
        return table

    def _suppressed(self, name: str) -> pa.Table:
        declared = self._declared(name)
        audit = self._audit_of(name)
        if audit in self.hidden_audits:
            return declared.table.slice(0, 0)
        siblings = self._tables_of(audit)
        has_small_rows = not declared.has_groups and any(map(self._small_rows, siblings))
        small_units = self._small_units(declared, siblings)
        table = tables.disclosed(declared, self.suppression, small_units, has_small_rows)
        if name == "validation" and self.hides_cells:
            table = tables.without_broken_counts(table)
        if audit in (None, "model"):
            for column in declared.having(["message", "observed"]):
                sentences = []
                for sentence in table[column].to_pylist():
                    sentences.append(sentence and self.without_totals(sentence))
                table = tables.with_column(table, column, sentences)
        return table

    def _small_units(self, declared: DeclaredTable, siblings: list[str]) -> set[tuple]:
        """Those that have a small row in any of the audit's tables."""
        unit = declared.privacy.unit
        if not unit:
            return set()
        small_units = set()
        for name in siblings:
            sibling = self._declared(name)
            if sibling.privacy.unit == unit:
                small_rows = self._small_rows(name)
                small_units.update(sibling.units(small_rows))
        return small_units

    def _findings(self) -> pa.Table:
        stored = self.stored(FINDINGS.name)
        rules = FindingRules(self.suppression)
        agent_columns = {declared.attribute for declared in self._partitions.values()}
        agent_columns.discard(None)
        shown = []
        for finding in stored.to_pylist():
            is_of_agents = finding["attribute"] in agent_columns
            precision = rules.precision(finding, is_of_agents)
            if precision == SMALL or finding["audit"] in self.hidden_audits:
                continue
            finding = at_precision(finding, precision, self.min_cell)
            if self.hides_cells and finding["kind"] == broken_rule.kind:
                finding = without_broken_count(finding)
            if self.withholds_totals:
                if finding["audit"] in ABOUT_THE_INPUT:
                    finding = without_total(finding, self.suppression.precision(EVERYONE))
                finding = self._totals.redact_finding(finding)
            shown.append(finding)
        schema = stored.schema
        if any(finding.get("withheld") for finding in shown):
            schema = pa.schema([*schema, *_MARKS])
        return pa.Table.from_pylist(shown, schema)

    def _hides_a_period(self) -> bool:
        """Whether some table by period has lost a row, which the period's total could give back."""
        for name in self.table_names:
            privacy = privacy_of(name)
            if not privacy.is_partition and not privacy.series:
                continue
            declared = self._declared(name)
            if declared.has_groups and declared.has("period"):
                precision = RowRules(declared, self.suppression).primary()
                if (precision != EXACT).any():
                    return True
        return False

    @cached_property
    def _partitions(self) -> dict[str, DeclaredTable]:
        partitions = {}
        for name in self.table_names:
            if privacy_of(name).is_partition:
                partitions[name] = self._declared(name)
        return partitions

    def _declare(self, name: str) -> DeclaredTable:
        privacy = privacy_of(name)
        attribute = None
        if privacy.attribute_key:
            section, _, key = privacy.attribute_key.partition(".")
            attribute = self.manifest.config[section][key]
        if name in ("reading", "model_proof"):
            privacy = replace(privacy, series=(), totals=(), overall=("value",))
        return DeclaredTable(
            table=self.stored(name),
            privacy=privacy,
            attribute=attribute,
            own_period=self.manifest.period,
        )

    def _find_small_rows(self, name: str) -> pa.Table:
        declared = self._declared(name)
        precision = RowRules(declared, self.suppression).primary()
        return declared.table.filter(precision <= WITHHELD)

    def _rows_if_any(self, name: str) -> list[Row]:
        if name not in self.manifest.tables:
            return []
        return self.stored(name).to_pylist()

    def _audit_of(self, table: str) -> str | None:
        for stage in self.manifest.stages:
            if table.startswith(f"{stage}_"):
                return stage
        return None

    def _tables_of(self, audit: str | None) -> list[str]:
        if audit is None:
            return []
        return [name for name in self.table_names if self._audit_of(name) == audit]
