"""Stored tables as a workbook, or as CSV files in a folder."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from auditloop.core.errors import InputError, listing
from auditloop.core.periods import ALL
from auditloop.core.result import FINDINGS
from auditloop.core.spreadsheets import as_csv
from auditloop.monitor.review import by_priority
from auditloop.monitor.standing import STANDING, standing_table
from auditloop.monitor.table import MONITOR
from auditloop.store.disclosure.pooled import PooledDisclosure
from auditloop.store.disclosure.run import Disclosure
from auditloop.store.disclosure.standings import StandingDisclosure
from auditloop.store.disclosure.stored import disclosure_of
from auditloop.store.reader import Run, assessment_of, newest, open_store, require_one_audit, with_leading_columns
from auditloop.store.workbook import as_workbook
from auditloop.store.writer import replace_file, require_outside_runs

_EVEN_IF_EMPTY = (FINDINGS.name, STANDING.name, MONITOR.name)
_OTHER_FILE_TYPES = (".csv", ".xls", ".xlsm", ".ods", ".parquet")


@dataclass(frozen=True)
class Exported:
    tables: dict[str, int]  # the rows of each
    left_out: list[str]  # a sentence on each kind of thing that the export lacks


def export(location: str, out: Path, ids: bool = False, min_cell: int | None = None) -> Exported:
    """With `ids`, the tables of single people and cases are there too. `min_cell` is in place of the runs' own."""
    is_workbook = _is_workbook(out)
    require_outside_runs(out)
    store = open_store(location)
    if store.damaged:
        raise InputError(f"{store.damaged[0]} Nothing was exported, since it would be less than was stored.")
    runs = store.current
    require_one_audit(runs, location)

    disclosures = [disclosure_of(run, min_cell) for run in runs]
    leaves_out_all_rows = _overlap_gives_away(disclosures)
    if leaves_out_all_rows:
        runs = [run for run in runs if run.period != ALL]
        disclosures = [disclosure for disclosure in disclosures if disclosure.manifest.period != ALL]
    tables = _tables(disclosures, ids)
    if len(runs) > 1:
        tables = _with_tables_over_time(tables, runs, min_cell)
    omitted_ids = [] if ids else _tables_with_ids(disclosures)
    left_out = _left_out(disclosures, omitted_ids)
    incomplete = [run.period for run in runs if run.partial]
    if incomplete:
        left_out.append(
            f"The run is incomplete for {', '.join(incomplete)}, so some or all of its figures are missing. "
            "Its report says why."
        )
    if leaves_out_all_rows:
        left_out.append(
            "The run of all rows is left out, since the periods could be subtracted from it to give a small group. "
            "To export it alone, name its folder."
        )
    if is_workbook:
        workbook = as_workbook(tables, runs, left_out)
        replace_file(str(out), workbook, private=ids)
    else:
        _require_no_stale_ids(out, omitted_ids)
        tables = _worth_a_file(tables, out)
        for name, table in tables.items():
            path = out / f"{name}.csv"
            content = as_csv(table).encode()
            replace_file(str(path), content, private=ids)
    n_rows = {name: len(table) for name, table in tables.items()}
    return Exported(n_rows, left_out)


def _worth_a_file(tables: dict[str, pa.Table], out: Path) -> dict[str, pa.Table]:
    """An empty table is still written over an earlier export's file, whose rows would pass for this one's."""
    kept = {}
    for name, table in tables.items():
        if len(table) or name in _EVEN_IF_EMPTY or (out / f"{name}.csv").exists():
            kept[name] = table
    return kept


def _overlap_gives_away(disclosures: list[Disclosure]) -> bool:
    """Whether a run of all rows stands beside periods, and any of them suppresses a group."""
    periods = {disclosure.manifest.period for disclosure in disclosures}
    if ALL not in periods or len(periods) == 1:
        return False
    return any(disclosure.hides_cells for disclosure in disclosures)


def _is_workbook(out: Path) -> bool:
    """Or else it is a folder. Anything else is refused."""
    suffix = out.suffix.lower()
    if suffix == ".xlsx":
        if out.is_dir():
            raise InputError(f"--out {out} is a folder.")
        return True
    if out.is_file() or suffix in _OTHER_FILE_TYPES:
        raise InputError(f"--out {out}: give a file that ends in .xlsx, or a folder for CSV files.")
    return False


def _tables(disclosures: list[Disclosure], ids: bool) -> dict[str, pa.Table]:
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
            if len(disclosures) > 1:
                part = with_leading_columns(part, run_period=disclosure.manifest.period)
            parts.setdefault(name, []).append(part)
    tables = {}
    for name, by_period in parts.items():
        tables[name] = pa.concat_tables(by_period, promote_options="default")
    return tables


def _with_tables_over_time(tables: dict[str, pa.Table], runs: list[Run], min_cell: int | None) -> dict[str, pa.Table]:
    """Each key's standing comes first, as it is the answer that the other tables add up to."""
    if min_cell is None:
        min_cell = newest(runs).record.min_cell
    assessment = assessment_of(runs)
    disclosure = StandingDisclosure(runs, min_cell)
    standings = by_priority(disclosure.disclosed(assessment.standings()))
    return {
        STANDING.name: standing_table(standings),
        **tables,
        MONITOR.name: _monitor(assessment.monitor, disclosure.pools),
    }


def _monitor(table: pa.Table, pools: PooledDisclosure) -> pa.Table:
    rows = pools.disclosed(table.to_pylist())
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


def _require_no_stale_ids(out: Path, omitted_ids: list[str]) -> None:
    """An earlier export's files would be handed on with this one."""
    stale = []
    for name in omitted_ids:
        path = out / f"{name}.csv"
        if path.exists():
            stale.append(path.name)
    if stale:
        raise InputError(f"--out {out} holds ids from an earlier export: {listing(stale)}. Give another folder.")
