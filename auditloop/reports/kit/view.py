"""What every page is made of: stored tables as rows, numbers as text, and grids of bounded size."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from auditloop.core.findings import Finding
from auditloop.core.privacy import RARE
from auditloop.core.wording.figures import NOTHING, Formatter, Rounded, Withheld, percent, span, text, words
from auditloop.core.wording.names import Names, capital
from auditloop.core.wording.templates import Templates

Row = dict[str, Any]
MAX_ROWS = 40  # of a grid; the Parquet has the rest
MAX_CSV_ROWS = 1000  # of the file under it
MAX_PARTS = 6  # attributes or outcomes of a section
STATUS = {"fail": "Fail", "warn": "Warning", "undetermined": "Undetermined", "ok": "OK"}
_MARKS = {"withheld_counts", "rounded_to"}  # the columns that disclosure control adds
_GROUP_MEANINGS = ("group", "group, never the reference")


class Badge(str):
    """A cell that shows a status."""


class LinkCell(str):
    """A cell that links to another page."""

    href: str


@dataclass(frozen=True)
class IntervalCell:
    """A figure with its confidence interval. Make that with `span`, so that a CSV file gets its two ends."""

    value: str
    interval: str


def linked(label: str, href: str) -> LinkCell:
    cell = LinkCell(label)
    cell.href = href
    return cell


def ranged(name: str, show: Formatter = percent, ends: str | None = None) -> Callable[[Row], IntervalCell | str]:
    """A grid's column of figures with intervals, which are in `NAME_low` and `NAME_high`, or `ENDS_low` and so on."""
    stem = ends or name

    def cell(row: Row) -> IntervalCell | str:
        low = row[f"{stem}_low"]
        high = row[f"{stem}_high"]
        value = show(row[name])
        if low is None or low == high:
            return value
        interval = span(low, high, show)
        if interval == value:
            return value
        return IntervalCell(value, interval)

    return cell


def plain(name: str, show: Formatter = text) -> Callable[[Row], str]:
    """A grid's column of single figures or names."""

    def cell(row: Row) -> str:
        return show(row[name])

    return cell


def shown_message(finding: Row, min_cell: int) -> str:
    """Its message, unless its figures may not be shown."""
    if not is_small(finding, min_cell):
        return text(finding["message"], 1000)
    subject = text(finding["subject"])
    if finding.get("withheld") == "figures":
        return f"The figures for {subject} are withheld: they would give away fewer than {min_cell} people."
    return f"The figures for {subject} are hidden: they involve fewer than {min_cell} people."


def is_small(row: Row, min_cell: int) -> bool:
    """Whether it has no figures to show."""
    if row.get("withheld") == "figures":
        return True
    n = row.get("n") or 0
    return 0 < n < min_cell


def _marked(row: Row) -> Row:
    """A disclosed row, with what was rounded or withheld as such."""
    decimals = row.get("rounded_to")
    for name, cell in row.items():
        if decimals and isinstance(cell, float):
            figure = Rounded(cell)
            figure.decimals = decimals
            row[name] = figure
    withheld_counts = row.get("withheld_counts") or ""
    for name in withheld_counts.split():
        if name in row:
            row[name] = Withheld(1000)
    return row


def distinct(rows: Iterable[Row], key: str) -> list[Any]:
    """A column's different values but null, in order of appearance."""
    values = dict.fromkeys(row[key] for row in rows)
    values.pop(None, None)
    return list(values)


def having(rows: Iterable[Row], **wanted: object) -> list[Row]:
    """The rows with these values."""
    matching = list(rows)
    for key, value in wanted.items():
        matching = [row for row in matching if row[key] == value]
    return matching


@dataclass(frozen=True)
class Grid:
    """A table on a page.

    Args:
        headers: Of its columns.
        rows: Those that the page shows.
        more: How many it leaves out.
        labels: How many leading columns hold names.
        further: Of the rows left out, those that its CSV file has.
    """

    headers: list[str]
    rows: list[list[Any]]
    more: int = 0
    labels: int = 1
    further: Sequence[list[Any]] = ()


@dataclass(frozen=True)
class Exhibit:
    """A table for the appendix. A section lists its own under `appendix`. `file` names its CSV."""

    title: str
    about: str
    grid: Grid
    file: str


@dataclass(frozen=True)
class Source:
    """What a section is drawn from: a run's config, and what may be shown of its tables.

    Rows on too few people are absent. A count that would give them away is a `Withheld`.
    """

    config: Row
    read: Callable[[str], pa.Table]
    tables: Collection[str]
    spellings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    folder: str | None = None  # what to put before the name of one of the run's files, to link to it
    incomplete: Collection[str | None] = ()  # the attributes of which some group is absent, or has lost its counts
    # By key, once there are earlier periods: the standings worth showing, and each status that is not the run's own.
    standings: Mapping[str, Row] = field(default_factory=dict)
    statuses: Mapping[str, str] = field(default_factory=dict)

    def status_of(self, finding: Row) -> str:
        """The one status of a finding's key, which is what a page shows. The finding's own is of this run's rows."""
        return self.statuses.get(finding["key"], finding["status"])

    def has(self, table: str) -> bool:
        """Whether the run stored it. One with no model, for example, has no `model_proof`."""
        return table in self.tables

    @property
    def min_cell(self) -> int:
        return self.config["report"]["min_cell"]

    @property
    def currency(self) -> str | None:
        return self.config["report"].get("currency")

    @property
    def protected(self) -> list[str]:
        """The protected columns."""
        data = self.config.get("data", {})
        return data.get("protected", [])

    @cached_property
    def names(self) -> Names:
        groups = {}
        for column in self.protected:
            spellings = self.spellings.get(column, ())
            groups[column] = list(spellings)
        reading = []
        if self.has("reading"):
            reading = self.rows("reading")
        for row in reading:
            if is_group(row) and row["value"] != RARE:
                of_column = groups.setdefault(row["column"], [])
                of_column.append(row["value"])
        return Names(
            given=self.config["report"].get("names", {}),
            groups=groups,
        )

    @property
    def title(self) -> str:
        given = self.config["report"].get("title")
        if given:
            return given
        name = self.config["name"].replace("-", " ")
        return capital(words(name))

    def group(self, row: Row) -> str:
        """The name of a row's `group`, within its `attribute`."""
        attribute = row["attribute"]
        if row["group"] is not None:
            return self.names.group(attribute, row["group"])
        if attribute is None:
            return "Everyone"
        return "(unknown)"

    def who(self, row: Row) -> str:
        """The same, where nothing else says which attribute that is."""
        attribute = row["attribute"]
        if row["group"] is not None:
            return self.names.who(attribute, row["group"])
        if attribute is None:
            return "Everyone"
        return f"Unknown {self.names.column(attribute)}"

    def findings(self, audit: str) -> list[Row]:
        """Those whose figures may be shown."""
        findings = self.rows("findings", audit=[audit])
        return self.shown(findings)

    def statement(self, finding: Row, templates: Templates) -> str:
        """What a finding says, in the reader's names, without its verdict and caveats."""
        return Finding.of_row(finding, templates).statement(self.names)

    def rows(self, table: str, **among: Sequence[object]) -> list[Row]:
        """A table's rows; with `among`, those whose value in each of these columns is listed."""
        selected = self.read(table)
        for name, values in among.items():
            column = selected[name]
            wanted = pa.array(values, column.type)
            selected = selected.filter(pc.is_in(column, wanted))
        rows = selected.to_pylist()
        if _MARKS.isdisjoint(selected.column_names):
            return rows
        return [_marked(row) for row in rows]

    def shown(self, rows: Iterable[Row]) -> list[Row]:
        """Without the rows whose `n` is under `report.min_cell`."""
        return [row for row in rows if not is_small(row, self.min_cell)]

    def counted(self, rows: Iterable[Row]) -> list[Row]:
        """Those whose `n` can be drawn."""
        counted = []
        for row in self.shown(rows):
            if not isinstance(row["n"], Withheld):
                counted.append(row)
        return counted

    def grid(
        self, rows: Sequence[Row], columns: Mapping[str, Callable[[Row], Any]], labels: int = 1, most: int = MAX_ROWS
    ) -> Grid:
        """A small group keeps its name and loses its figures. A column with nothing in it is left out."""
        n_drawn = max(most, MAX_CSV_ROWS)
        drawn = rows[:n_drawn]
        kept = {}
        for position, header in enumerate(columns):
            cells = list(map(columns[header], drawn))
            is_empty = set(cells[:most]) == {NOTHING}
            if position < labels or not is_empty:
                kept[header] = cells
        body = []
        for position, row in enumerate(drawn):
            cells = [column[position] for column in kept.values()]
            if is_small(row, self.min_cell):
                cells[labels:] = [f"hidden: fewer than {self.min_cell}"]
            body.append(cells)
        return Grid(
            headers=list(kept),
            rows=body[:most],
            more=len(rows[most:]),
            labels=labels,
            further=body[most:],
        )


def is_group(row: Row) -> bool:
    """Whether a row of the `reading` table is a known group of a protected column."""
    return row["role"] == "protected" and row["meaning"] in _GROUP_MEANINGS
