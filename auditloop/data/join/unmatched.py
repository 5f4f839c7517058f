"""The rows that have no match in a joined table: how many, and why if that is all of them."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError, listing
from auditloop.data.engine.partitions import Rows
from auditloop.data.engine.scan import Scan
from auditloop.data.join import Joins
from auditloop.data.join.keys import NO_MATCH
from auditloop.data.join.table import JoinedTable, example_keys, written_keys
from auditloop.data.parsing.dates import DateReader
from auditloop.data.selection import Columns, Selection, Window
from auditloop.data.sources.parts import SourcePart

ReadSource = Callable[[Selection], Iterable[SourcePart]]


def require_matches(joins: Joins, scan: Scan, read: ReadSource) -> None:
    """Refuse a join in which no row of the source matches. A period may have none, if its outcomes are not in."""
    for number, table in enumerate(joins.tables):
        if _is_unmatched(scan, number).all():
            _require_match_in_source(Joins(joins.tables[:number]), table, scan.selection, read)


def count_unmatched(
    joins: Joins, scan: Scan, rows: Rows, audited: Window | None, counts: np.ndarray | None
) -> dict[str, int]:
    """By joined table, among the rows of the `audited` periods. `rows` are the scan's, and may each have a count."""
    selection = scan.selection
    if not joins.tables:
        return {}
    is_audited = _is_audited(rows, selection, audited)
    by_table = {}
    for number, name in enumerate(joins.by_name):
        is_counted = _is_unmatched(scan, number) & is_audited
        n_unmatched = is_counted.sum() if counts is None else counts[is_counted].sum()
        by_table[name] = int(n_unmatched)
    return by_table


def _is_unmatched(scan: Scan, number: int) -> np.ndarray:
    masks = []
    for kept in scan.kept:
        index = pd.Index(kept.lines)
        masks.append(index.isin(kept.part.unmatched[number]))
    return np.concatenate(masks)


def _is_audited(rows: Rows, selection: Selection, audited: Window | None) -> np.ndarray | bool:
    config = selection.config
    if config.prepare:
        selection.note("The rows with no match were counted before data.prepare.")
    elif audited == selection.window:
        return True
    if audited is None:
        return True
    if config.time in rows.head:
        with suppress(InputError):  # the column may only become a time in `prepare`
            masks = rows.each(partial(_is_inside, audited, selection.dates))
            return np.concatenate(list(masks))
    selection.note("They are those of all periods, since data.prepare makes the time column.")
    return True


def _is_inside(window: Window, dates: DateReader, frame: pd.DataFrame) -> np.ndarray:
    times = dates.read(frame[dates.config.time])
    return window.holds(times)


def _require_match_in_source(earlier: Joins, table: JoinedTable, of_run: Selection, read: ReadSource) -> None:
    """The keys of every period are read, until one matches."""
    config = of_run.config
    narrow = config.model_copy(update={"prepare": None})
    columns = Columns(optional=of_run.named, only_named=True, in_partitions=True)
    selection = Selection(narrow, columns, None)
    selection.is_for_one_run = False
    examples: list[str] = []
    for part in earlier.onto(read(selection), selection):
        written = written_keys(part, table.join.on, selection)
        if (table.matches(written) != NO_MATCH).any():
            return
        examples = examples or example_keys(written)
    join = table.join
    raise InputError(
        f"data.join ({join.path}): no row has a match on {listing(join.on)}. {_likely_cause(examples, table)}",
        cells=f"The rows have {listing(examples) or 'no key'}, and that table has {listing(table.examples) or 'none'}.",
    )


def _likely_cause(examples: list[str], table: JoinedTable) -> str:
    if not examples:
        return "The key is empty in every row."
    if not table.examples:
        return "The key is empty in every row of that table."
    if _shapes(examples).isdisjoint(_shapes(table.examples)):
        return (
            "The two tables write the key in different forms, as with a prefix or a dash, or it is another id in each."
        )
    if not all(rule.ignores_case and rule.ignores_leading_zeros for rule in table.rules):
        return (
            "Letter case or leading zeros count in this key, by data.text or since they tell that table's keys apart."
        )
    if len(table.join.on) > 1:
        return "The keys look alike, so check that each column of `on` means the same in both tables."
    return "The keys look alike, so the tables may be of different people or periods, or number them differently."


def _shapes(keys: list[str]) -> set[str]:
    """Such as a-9 for AB-1234."""
    shapes = pd.Series(keys, dtype=object)
    shapes = shapes.str.replace(r"\d+(\.0+)?", "9", regex=True)
    shapes = shapes.str.replace(r"[^\W\d]+", "a", regex=True)
    return set(shapes)
