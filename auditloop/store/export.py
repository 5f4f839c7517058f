"""Stored tables as a workbook, or as CSV files in a folder."""

from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from auditloop.core.errors import InputError, listing
from auditloop.core.spreadsheets import as_csv
from auditloop.store.export_tables import EVEN_IF_EMPTY, AuditTables, Request, audit_tables, stacked
from auditloop.store.reader import Run, open_store, with_leading_columns
from auditloop.store.register.register import register_in, utc_today
from auditloop.store.register.table import REGISTER
from auditloop.store.span import require_a_run
from auditloop.store.workbook import as_workbook
from auditloop.store.writer import replace_file, require_outside_runs

_OTHER_FILE_TYPES = (".csv", ".xls", ".xlsm", ".ods", ".parquet")


@dataclass(frozen=True)
class Exported:
    tables: dict[str, int]  # the rows of each
    left_out: list[str]  # a sentence on each kind of thing that the export lacks
    warnings: list[str] = field(default_factory=list)  # of a pack: why it will not verify


def export(location: str, out: Path, request: Request) -> Exported:
    is_workbook = _is_workbook(out)
    require_outside_runs(out)
    store = open_store(location)
    if store.damaged:
        raise InputError(f"{store.damaged[0]} Nothing was exported, since it would be less than was stored.")
    require_a_run(request.span, [run.period for run in store.current], location)

    by_name: dict[str, list[Run]] = {}
    for run in store.runs:
        by_name.setdefault(run.name, []).append(run)
    if len(by_name) == 1:
        exported = audit_tables(store.runs, register_in(location, store.runs), request)
    else:
        exported = _of_several(location, by_name, request)
    tables = exported.tables
    if is_workbook:
        workbook = as_workbook(tables, exported.runs, [*_as_of(tables), *exported.left_out])
        replace_file(str(out), workbook, private=request.ids)
    else:
        _require_no_stale_ids(out, exported.omitted_ids)
        tables = _worth_a_file(tables, out)
        for name, table in tables.items():
            path = out / f"{name}.csv"
            content = as_csv(table).encode()
            replace_file(str(path), content, private=request.ids)
    n_rows = {name: len(table) for name, table in tables.items()}
    return Exported(n_rows, exported.left_out)


def _of_several(location: str, by_name: dict[str, list[Run]], request: Request) -> AuditTables:
    """Each audit is disclosed by itself. Its rows begin with its name."""
    runs = []
    parts: dict[str, list[pa.Table]] = {}
    left_out = []
    omitted_ids = set()
    for name, stored in by_name.items():
        audit = audit_tables(stored, register_in(location, stored), request, stands_alone=False)
        runs += audit.runs
        if not audit.runs:
            left_out.append(f"{name} has no current run of {request.span}.")
        for table_name, table in audit.tables.items():
            parts.setdefault(table_name, []).append(with_leading_columns(table, run_name=name))
        left_out += [f"{name}: {sentence}" for sentence in audit.left_out]
        omitted_ids.update(audit.omitted_ids)
    return AuditTables(runs, stacked(parts), left_out, sorted(omitted_ids))


def _as_of(tables: dict[str, pa.Table]) -> list[str]:
    if REGISTER.name not in tables:
        return []
    return [f"The standings, register, decisions and changes are of all periods, as they stood on {utc_today()}."]


def _worth_a_file(tables: dict[str, pa.Table], out: Path) -> dict[str, pa.Table]:
    """An empty table is still written over an earlier export's file, whose rows would pass for this one's."""
    kept = {}
    for name, table in tables.items():
        if len(table) or name in EVEN_IF_EMPTY or (out / f"{name}.csv").exists():
            kept[name] = table
    return kept


def _is_workbook(out: Path) -> bool:
    """Or else it is a folder. Anything else is refused."""
    suffix = out.suffix.lower()
    if suffix == ".xlsx":
        if out.is_dir():
            raise InputError(f"--out {out} is a folder.")
        return True
    if out.is_file() or suffix in _OTHER_FILE_TYPES:
        raise InputError(f"--out {out}: give a file that ends in .xlsx or .zip, or a folder for CSV files.")
    return False


def _require_no_stale_ids(out: Path, omitted_ids: list[str]) -> None:
    """An earlier export's files would be handed on with this one."""
    stale = []
    for name in omitted_ids:
        path = out / f"{name}.csv"
        if path.exists():
            stale.append(path.name)
    if stale:
        raise InputError(f"--out {out} holds ids from an earlier export: {listing(stale)}. Give another folder.")
