"""From format 3 to 4.

Its findings lack the side of their limit, its `reading` has a column's type only in words, and its monitor has pooled
rows and no standings.
"""

import copy
from typing import Any

import pyarrow as pa

from auditloop.audits import registry
from auditloop.core.findings import CROSSED
from auditloop.core.result import FINDINGS
from auditloop.data.quality.reading import READING
from auditloop.monitor.standing import BREACH_COLUMNS
from auditloop.monitor.table import MONITOR

Row = dict[str, Any]


def upgrade_manifest(stored: Row) -> Row:
    if not stored.get("monitor"):
        return stored
    manifest = copy.deepcopy(stored)
    monitor = manifest["monitor"]
    opened = {}
    for kind, breaches in monitor["news"].items():
        for breach in breaches:
            _as_standing_of_one_run(breach, manifest)
            if kind == "cleared":
                breach.update(closed=manifest["period"], ending="within_limit")
            else:
                opened[breach["key"]] = breach["opened"]
    for finding in monitor["findings"]:
        _as_pooled_standing(finding, manifest, opened.get(finding["key"]))
    return manifest


def upgrade_table(name: str, table: pa.Table) -> pa.Table:
    """It has all of today's columns."""
    if name == FINDINGS.name:
        return _with_limit_sides(table)
    if name == READING.name:
        return _with_column_types(table)
    return table


def _with_column_types(table: pa.Table) -> pa.Table:
    """The summary of a whole column begins with its type."""
    rows = table.to_pylist()
    for row in rows:
        if row["value"] is None:
            row["column_type"], _, _ = row["meaning"].partition(",")
    return pa.Table.from_pylist(rows, table.schema)


def _with_limit_sides(table: pa.Table) -> pa.Table:
    findings = table.to_pylist()
    for finding in findings:
        if finding["limit"] is not None:
            finding["limit_side"] = limit_side(finding["audit"], finding["check"])
    return pa.Table.from_pylist(findings, table.schema)


def limit_side(audit_name: str, check: str) -> str | None:
    if audit_name == "model":
        return "min"  # of its agreement with the logged decisions
    for audit in registry.in_order([audit_name]):
        if check in audit.checks:
            return audit.checks[check].limit.side
    return None


def _with_all_columns(row: Row, manifest: Row) -> None:
    for column in (*MONITOR.columns, *BREACH_COLUMNS, "finding", "pooled_status", "currency"):
        row.setdefault(column, None)
    row.update(as_of=manifest["period"], standing=row["status"])


def _as_pooled_standing(finding: Row, manifest: Row, opened: str | None) -> None:
    _with_all_columns(finding, manifest)
    finding["pooled_status"] = finding["status"]
    if finding["unit"] == "number" and finding["check"] != "excess":
        finding["unit"] = "ratio"
    if finding["status"] in CROSSED:
        finding.update(
            opened=opened or manifest["period"],
            onset=finding["pooled_from"],
            onset_kind="change" if finding["changed"] else "first_period",
        )
    for step in finding.get("trail", ()):
        step.update(standing=step["status"], segment=None, segment_cause=None)


def _as_standing_of_one_run(breach: Row, manifest: Row) -> None:
    """It has its sentence, and no figures."""
    audit, _, _ = breach["key"].partition(".")
    _with_all_columns(breach, manifest)
    finding = dict(breach, audit=audit)
    began = breach.pop("began")
    breach.update(
        audit="monitor",
        watched_audit=audit,
        finding=finding,
        period=manifest["period"],
        opened=began,
        onset=began,
        onset_kind="first_found",
    )
