"""The end of a run's report: how the data was read and checked, what is withheld, the config and the hashes."""

import json
from dataclasses import dataclass
from operator import itemgetter

from auditloop.core.wording.figures import WITHHELD, count, text, yes_no
from auditloop.data.selection import OUTSIDE
from auditloop.reports import reading
from auditloop.reports.kit.view import Grid, Row, Source, having, plain
from auditloop.store.disclosure.run import Disclosure
from auditloop.store.manifest import Manifest

MAX_CONFIG = 100_000  # characters
MAX_INPUTS = 100
MAX_ROWS = 200  # of the columns, and of the checks


@dataclass(frozen=True)
class Appendix:
    reading: Grid | None
    checks: Grid
    open_questions: list[Row]  # the undetermined findings on the data, which has no section
    row_counts: Grid | None
    # The names of the groups and agents that lose figures for the sake of smaller ones.
    rounded_groups: list[str]
    withheld_groups: list[str]
    config: str
    hashes: Grid


def appendix_of(manifest: Manifest, disclosure: Disclosure, source: Source, findings: list[Row]) -> Appendix:
    rounded_groups = []
    withheld_groups = []
    for cell, is_rounded in disclosure.complementary_groups.items():
        name = source.who(cell._asdict())
        if is_rounded:
            rounded_groups.append(name)
        else:
            withheld_groups.append(name)
    return Appendix(
        reading=_reading(source),
        checks=_data_checks(source),
        open_questions=having(findings, audit="data", status="undetermined"),
        row_counts=_row_counts(manifest, disclosure),
        rounded_groups=rounded_groups,
        withheld_groups=withheld_groups,
        config=text(_as_paragraphs(manifest.config), MAX_CONFIG),
        hashes=_hashes(manifest, disclosure),
    )


def _reading(source: Source) -> Grid | None:
    if not source.has("reading"):
        return None
    rows = []
    for line in reading.lines(source.rows("reading")):
        meaning = "; ".join(line.sentences)
        rows.append([line.column, line.role, meaning])
    return Grid(
        headers=["Column", "Role", "Taken as"],
        rows=rows[:MAX_ROWS],
        more=len(rows[MAX_ROWS:]),
        labels=3,
    )


def _data_checks(source: Source) -> Grid:
    """Those that failed come first."""
    checks = source.rows("validation")
    checks.sort(key=itemgetter("success"))
    columns = {
        "Column": lambda row: text(row["column"] or "(the table)"),
        "Rule": plain("rule"),
        "Held": plain("success", yes_no),
        "Rows checked": plain("n_checked", count),
        "Rows that broke it": plain("n_broken", count),
        "Found": plain("observed"),
    }
    return source.grid(checks, columns, labels=2, most=MAX_ROWS)


def _row_counts(manifest: Manifest, disclosure: Disclosure) -> Grid | None:
    counts = manifest.rows
    if counts is None:
        return None

    def total(n: int) -> str:
        return WITHHELD if disclosure.withholds_totals else count(n)

    rows = [["Read", total(counts.read)]]
    for reason, n in counts.dropped.items():
        # The rows of the other periods are the rest of the file, whose size other periods' reports show.
        shown = total(n) if reason == OUTSIDE else count(n)
        rows.append([f"Dropped: {reason}", shown])
    data = manifest.config["data"]
    if counts.added and "count" in data:
        by_prepare = "by prepare, and " if "prepare" in data else ""
        rows.append([f"Added {by_prepare}by repeating each row for its other cases", total(counts.added)])
    elif counts.added:
        rows.append(["Added by prepare", count(counts.added)])
    rows.append(["Used", total(counts.used)])
    for table, shown in unmatched_rows(manifest, disclosure).items():
        rows.append([f"Audited with no match in {text(table)}", shown])
    day = manifest.as_of[:10]
    for reason, n in counts.labels_unknown.items():
        label = f"Label unknown as of {day}: {reason}"
        rows.append([label, _unknown_rows(n, disclosure) if disclosure.hides_cells else count(n)])
    return Grid(["Rows", "Number"], rows)


def unmatched_rows(manifest: Manifest, disclosure: Disclosure) -> dict[str, str]:
    """By joined table. They may be those whose group is not known, so their number is protected like a group's."""
    if manifest.rows is None:
        return {}
    return {table: _unknown_rows(n, disclosure) for table, n in manifest.rows.unmatched.items()}


def _unknown_rows(n: int, disclosure: Disclosure) -> str:
    if 0 < n < disclosure.min_cell:
        return f"fewer than {disclosure.min_cell}"
    if n and disclosure.hides_cells:
        return _roughly(n)
    return count(n)


def _roughly(n: int) -> str:
    """To one significant digit, so that no hidden group follows by subtraction."""
    n_digits = len(str(n))
    return f"about {round(n, 1 - n_digits):,}"


def _hashes(manifest: Manifest, disclosure: Disclosure) -> Grid:
    inputs = []
    for name, sha256 in manifest.inputs.items():
        inputs.append([f"input {name}", sha256])
    rows = inputs[:MAX_INPUTS]
    rows.extend(map(list, manifest.hashes.items()))
    # A table's hash would let a reader try out guesses at its few hidden cells.
    if not disclosure.hides_cells:
        for name, sha256 in manifest.outputs.items():
            if sha256 and name.endswith(".parquet"):
                rows.append([name, sha256])
    return Grid(
        headers=["What", "SHA-256"],
        rows=rows,
        more=len(inputs[MAX_INPUTS:]),
        labels=2,
    )


def _as_paragraphs(config: Row) -> str:
    """The top-level keys of the resolved config, and then each of its tables."""
    top_level = {}
    tables = []
    for name, value in config.items():
        if not isinstance(value, dict):
            top_level[name] = value
        elif value:
            tables.append(f"[{name}] {_settings(value)}")
    return "\n\n".join([_settings(top_level), *tables])


def _settings(table: Row) -> str:
    settings = []
    for key, value in table.items():
        if value not in ([], {}):
            spelt = json.dumps(value, ensure_ascii=False)
            settings.append(f"{key} = {spelt}")
    return "; ".join(settings)
