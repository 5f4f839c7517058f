"""What differs between two runs: findings, rows, config and model."""

import json
import math
from collections.abc import Callable, Iterable
from functools import partial
from operator import itemgetter
from typing import Any

from auditloop.core.errors import InputError
from auditloop.core.findings import severity_rank
from auditloop.core.wording.figures import number, span, text
from auditloop.reports.kit.view import Row, is_small
from auditloop.store.differences import audited_settings, differences_between
from auditloop.store.reader import Run, open_store, read_table

MAX_LISTED = 30
HASH_LENGTH = 12  # characters that are shown
DISJOINT = "beyond chance"  # the `change` of a finding whose two confidence intervals do not overlap
_CHANGES = ["status", "new", "gone", DISJOINT, "value", "same"]  # in the order in which they are listed
_FIGURES = ("value", "low", "high")


def compare(first: str, second: str) -> tuple[Row, list[str]]:
    """The summary for --json, and the lines for a person."""
    before = _one_run(first)
    after = _one_run(second)
    findings = _findings(before, after)
    moved = [finding for finding in findings if finding["change"] != "same"]
    n_findings = len(findings)
    n_moved = len(moved)
    differences = _differences_by_part(before, after)
    summary = {
        "exit_code": 0,
        "before": before.location,
        "after": after.location,
        "findings": moved,
        "n_same": n_findings - n_moved,
        **differences,
    }

    lines = _heading(before, after)
    has_model = before.record.model or after.record.model
    for part, of_part in differences.items():
        if part != "model" or has_model:
            lines += _part_lines(part, of_part)
    lines.append(f"Findings: {n_moved:,} of {n_findings:,} moved")
    lines += _at_most(map(_finding_line, moved))
    return summary, lines


def _one_run(location: str) -> Run:
    current = open_store(location).current
    if len(current) > 1:
        raise InputError(f"{location} holds {len(current)} periods. Name the folder of one period, or of one run.")
    return current[0]


def _findings(before: Run, after: Run) -> list[Row]:
    """Those whose status changed first, and then by how grave they now are."""
    min_cell = max(before.record.min_cell, after.record.min_cell)
    old_findings = _by_key(before)
    new_findings = _by_key(after)
    rows = []
    for key in new_findings | old_findings:
        old = old_findings.get(key)
        new = new_findings.get(key)
        latest = new or old_findings[key]
        row = {
            "key": key,
            "audit": latest["audit"],
            "check": latest["check"],
            "subject": latest["subject"],
            "change": _change(old, new),
            "before": _figures(old, min_cell),
            "after": _figures(new, min_cell),
        }
        rows.append(row)
    return sorted(rows, key=_order)


def _by_key(run: Run) -> dict[str, Row]:
    findings = read_table(run, "findings").to_pylist()
    return {finding["key"]: finding for finding in findings}


def _order(row: Row) -> tuple[int, int]:
    latest = row["after"] or row["before"]
    return (
        _CHANGES.index(row["change"]),
        severity_rank(latest),
    )


def _figures(finding: Row | None, min_cell: int) -> Row | None:
    """Of a small group, there is only the status."""
    if finding is None:
        return None
    figures = {"status": finding["status"]}
    if is_small(finding, min_cell):
        return figures
    for name in _FIGURES:
        figure = finding[name]
        figures[name] = None if figure == math.inf else figure
    return figures


def _change(old: Row | None, new: Row | None) -> str:
    if old is None:
        return "new"
    if new is None:
        return "gone"
    if old["status"] != new["status"]:
        return "status"
    figures_of = itemgetter(*_FIGURES)
    if figures_of(old) == figures_of(new):
        return "same"
    lows = (old["low"], new["low"])
    highs = (old["high"], new["high"])
    if None in lows or None in highs:
        return "value"
    if min(highs) < max(lows):
        return DISJOINT
    return "value"


def _differences_by_part(before: Run, after: Run) -> dict[str, list[Row]]:
    has_same_rows = _short_hash(before, "rows") == _short_hash(after, "rows")
    parts: dict[str, Callable[[Run], Row]] = {
        "rows": _rows,
        "config": _config,
        "model": partial(_model, has_same_rows=has_same_rows),
        "versions": _versions,
    }
    differences = {}
    for part, describe in parts.items():
        old = describe(before)
        new = describe(after)
        differences[part] = list(differences_between(old, new))
    return differences


def _rows(run: Run) -> Row:
    """The files may differ while the rows that were read do not, so only those count."""
    record = run.record
    described: Row = {}
    if record.rows is not None:
        described["used"] = record.rows.used
        described["labels unknown"] = record.rows.labels_unknown
    for name in record.hashes:
        if name not in ("model", "predictions"):
            described[f"hash of the {name}"] = _short_hash(run, name)
    return described


def _config(run: Run) -> Row:
    """As it was stored."""
    return audited_settings(run.manifest["config"])


def _model(run: Run, has_same_rows: bool) -> Row:
    """Its predictions say something only on the same rows."""
    model = run.record.model
    described = {
        "description": model and model.description,
        "hash": _short_hash(run, "model"),
    }
    if has_same_rows:
        described["predictions"] = _short_hash(run, "predictions")
    return described


def _versions(run: Run) -> Row:
    return run.record.versions


def _short_hash(run: Run, name: str) -> str:
    sha256 = run.record.hashes.get(name, "")
    return sha256[:HASH_LENGTH]


def _heading(before: Run, after: Run) -> list[str]:
    lines = [f"From {_run_name(before)} to {_run_name(after)}"]
    for run in (before, after):
        if run.partial:
            lines.append(f"The run of {run.period} is incomplete.")
    return lines


def _run_name(run: Run) -> str:
    return f"{run.period} ({run.run_id})"


def _part_lines(part: str, differences: list[Row]) -> list[str]:
    title = part.capitalize()
    if not differences:
        return [f"{title}: the same"]
    listed = _at_most(map(_difference_line, differences))
    return [f"{title}: not the same", *listed]


def _difference_line(difference: Row) -> str:
    old = _setting(difference["before"])
    new = _setting(difference["after"])
    return f"{difference['what']}: {old} -> {new}"


def _setting(value: Any) -> str:
    if value is None:
        return "not set"
    return text(json.dumps(value, ensure_ascii=False), 80)


def _finding_line(row: Row) -> str:
    check = f"{row['audit']}.{row['check']}"
    subject = text(row["subject"])
    old = _verdict(row["before"])
    new = _verdict(row["after"])
    line = f"{check}, {subject}: {old} -> {new}"
    if row["change"] == DISJOINT:
        line += "; the confidence intervals do not overlap"
    return line


def _verdict(figures: Row | None) -> str:
    if figures is None:
        return "absent"
    verdict = figures["status"]
    value = figures.get("value")
    if value is not None:
        verdict += f" {number(value)}"
    low = figures.get("low")
    if low is not None:
        interval = span(low, figures["high"], number)
        verdict += f" ({interval})"
    return verdict


def _at_most(lines: Iterable[str]) -> list[str]:
    listed = list(lines)
    n_more = len(listed) - MAX_LISTED
    if n_more > 0:
        del listed[MAX_LISTED:]
        listed.append(f"and {n_more:,} more; --json has all")
    return [f"  {line}" for line in listed]
