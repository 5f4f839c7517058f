"""What may be exported of one audit."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from auditloop.core.periods import ALL
from auditloop.core.result import FINDINGS
from auditloop.monitor.standing import STANDING, standing_table
from auditloop.monitor.table import MONITOR
from auditloop.store.disclosure.pooled import PooledDisclosure
from auditloop.store.disclosure.run import Disclosure
from auditloop.store.disclosure.standings import StandingDisclosure
from auditloop.store.disclosure.stored import disclosure_of
from auditloop.store.reader import Run, assessment_of, newest, readable, with_leading_columns
from auditloop.store.record_tables import record_tables
from auditloop.store.register.register import Register
from auditloop.store.register.table import REGISTER
from auditloop.store.span import Span

EVEN_IF_EMPTY = (FINDINGS.name, STANDING.name, MONITOR.name, REGISTER.name)


@dataclass(frozen=True)
class Request:
    """
    Args:
        span: The periods to export.
        ids: Whether the tables of single people and cases are there too.
        min_cell: In place of each audit's own.
    """

    span: Span
    ids: bool = False
    min_cell: int | None = None

    def min_cell_of_audit(self, runs: Sequence[Run], register: Register | None) -> int:
        """That of its config as it was last run."""
        if self.min_cell is not None:
            return self.min_cell
        return register.own_min_cell if register else newest(readable(runs) or runs).record.min_cell

    def min_cell_of_run(self, run: Run, of_audit: int) -> int:
        """A group that the audit has since come to hide is hidden in its earlier runs too."""
        if self.min_cell is not None:
            return self.min_cell
        return max(run.record.min_cell, of_audit)


@dataclass(frozen=True)
class AuditTables:
    """
    Args:
        runs: Those whose tables it has.
        tables: By name.
        left_out: A sentence on each kind of thing that it lacks.
        omitted_ids: The tables that are left out since they hold ids.
        register: As far as it is shown.
    """

    runs: list[Run]
    tables: dict[str, pa.Table]
    left_out: list[str]
    omitted_ids: list[str]
    register: Register | None = None


def audit_tables(
    stored: Sequence[Run],
    register: Register | None,
    request: Request,
    stands_alone: bool = True,
    without_all_rows: bool = False,
) -> AuditTables:
    """The standings and the register are as they are now, whatever the span.

    Args:
        stored: The audit's runs, of which it takes the current ones.
        register: None if they are only one of its periods or runs.
        request: What to export.
        stands_alone: Only then does a single run lack the tables over time.
        without_all_rows: Whether a run of all rows is left out in any case.
    """
    min_cell = request.min_cell_of_audit(stored, register)
    current = readable(stored)
    disclosures = [disclosure_of(run, request.min_cell_of_run(run, min_cell)) for run in current]
    without_all_rows = without_all_rows or overlap_gives_away(disclosures)
    shared = register.shared(min_cell) if register else None
    if without_all_rows:
        current = [run for run in current if run.period != ALL]
        shared = shared.without_all_rows() if shared else None
    runs = [run for run in current if request.span.holds(run.period)]
    periods = {run.period for run in runs}
    disclosures = [disclosure for disclosure in disclosures if disclosure.manifest.period in periods]
    is_over_time = len(current) > 1 or not stands_alone
    tables = _tables(disclosures, request.ids, is_over_time)
    if shared:
        if is_over_time:
            tables = _with_tables_over_time(tables, current, periods, shared)
        tables |= record_tables(shared)

    omitted_ids = [] if request.ids else _tables_with_ids(disclosures)
    left_out = _left_out(disclosures, omitted_ids)
    incomplete = [run.period for run in runs if run.partial]
    if incomplete:
        left_out.append(
            f"The run is incomplete for {', '.join(incomplete)}, so some or all of its figures are missing. "
            "Its report says why."
        )
    if without_all_rows:
        left_out.append(
            "The run of all rows is left out, with its items, since the periods could be subtracted from it to give a "
            "small group. To export it alone, name its folder."
        )
    if shared and shared.n_hidden:
        left_out.append(f"Open items on fewer than {min_cell} people are left out of the register.")
    return AuditTables(runs, tables, left_out, omitted_ids, shared)


def overlap_gives_away(disclosures: Sequence[Disclosure]) -> bool:
    """Whether a run of all rows stands beside periods, and any of them suppresses a group."""
    periods = {disclosure.manifest.period for disclosure in disclosures}
    if ALL not in periods or len(periods) == 1:
        return False
    return any(disclosure.hides_cells for disclosure in disclosures)


def _tables(disclosures: list[Disclosure], ids: bool, says_period: bool) -> dict[str, pa.Table]:
    """The findings first. Of several periods, each table has them all."""
    parts: dict[str, list[pa.Table]] = {FINDINGS.name: []}
    for disclosure in disclosures:
        for name in disclosure.table_names:
            if not disclosure.holds_ids(name):
                part = disclosure.table(name)
            elif ids:
                part = disclosure.stored(name)
            else:
                continue
            if says_period:
                part = with_leading_columns(part, run_period=disclosure.manifest.period)
            parts.setdefault(name, []).append(part)
    return stacked(parts)


def stacked(parts: dict[str, list[pa.Table]]) -> dict[str, pa.Table]:
    tables = {}
    for name, of_name in parts.items():
        if of_name:
            tables[name] = pa.concat_tables(of_name, promote_options="default")
    return tables


def _with_tables_over_time(
    tables: dict[str, pa.Table], current: list[Run], periods: set[str], shared: Register
) -> dict[str, pa.Table]:
    """Each key's standing comes first, as it is the answer that the other tables add up to."""
    pools = StandingDisclosure(current, shared.min_cell).pools
    return {
        STANDING.name: standing_table(shared.standings),
        **tables,
        MONITOR.name: _monitor(assessment_of(current).monitor, periods, pools),
    }


def _monitor(table: pa.Table, periods: set[str], pools: PooledDisclosure) -> pa.Table:
    rows = pools.disclosed(row for row in table.to_pylist() if row["period"] in periods)
    withheld = [row for row in rows if row.get("withheld")]
    for row in withheld:
        row["n"] = None
    schema = table.schema
    if withheld:
        mark = pa.field("withheld", pa.large_string())
        schema = schema.append(mark)
    return pa.Table.from_pylist(rows, schema)


def _tables_with_ids(disclosures: list[Disclosure]) -> list[str]:
    names = set()
    for disclosure in disclosures:
        for name in disclosure.table_names:
            if disclosure.holds_ids(name) and disclosure.stored(name):
                names.add(name)
    return sorted(names)


def _tables_with_suppression(disclosures: list[Disclosure]) -> list[str]:
    names = set()
    for disclosure in disclosures:
        for name in disclosure.table_names:
            if disclosure.holds_ids(name):
                continue
            shown = disclosure.table(name)
            if not shown.equals(disclosure.stored(name)):
                names.add(name)
    return sorted(names)


def _left_out(disclosures: list[Disclosure], omitted_ids: list[str]) -> list[str]:
    """It does not say how many rows, which for a few would be a figure of theirs."""
    sentences = []
    if omitted_ids:
        names = ", ".join(omitted_ids)
        sentences.append(f"Left out, as they hold ids: {names}. --ids includes them.")
    suppressed = _tables_with_suppression(disclosures)
    if suppressed:
        names = ", ".join(suppressed)
        min_cell = max(disclosure.min_cell for disclosure in disclosures)
        sentences.append(
            f"Figures of fewer than {min_cell} people are left out, and those that would give them away are rounded or "
            f"withheld, in: {names}. --min-cell 0 gives every figure."
        )
    return sentences
