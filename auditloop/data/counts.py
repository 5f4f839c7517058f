"""`data.count`: a row that stands for many cases is repeated, so that every audit sees the cases themselves."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError, listing
from auditloop.core.values import fold, is_numeric, numbers, show
from auditloop.data.engine.scan import Scan
from auditloop.data.parsing.column_types import ColumnTypes
from auditloop.data.parsing.numbers import DECIMAL_MARKS, is_number
from auditloop.data.selection import MAX_ROWS, Selection
from auditloop.data.sources.parts import SourcePart, as_text, is_nested
from auditloop.data.totals import is_total

NO_CASES = "a count of 0"
LEAST_SUPPRESSED = 5
_CLIFF_WIDTH = 5  # counts
_CLIFF_Z = 3
_TOTALS = frozenset(["total", "totals", "subtotal", "grand total"])
_ALL_GROUPS = frozenset(["all", "overall"])


def read_counts(scan: Scan) -> np.ndarray | None:
    """Of each of its rows. None if there are none to read yet: `data.prepare` comes first, and may mend them."""
    config = scan.selection.config
    if not config.count or config.prepare:
        return None
    by_part = [_counts_of(scan.fetch(kept), scan.types) for kept in scan.kept]
    counts = np.concatenate(by_part)
    if not config.suppressed_below:
        _require_no_cliff(counts, config.count)
    return counts


def suppression_cliff(counts: np.ndarray) -> int | None:
    """The least count, if rows grow commoner as their counts fall and then stop short: smaller ones were left out."""
    positive = counts[counts > 0]
    least = positive.min(initial=MAX_ROWS)
    n_rows = np.bincount(positive[positive < least + 2 * _CLIFF_WIDTH] - least, minlength=2 * _CLIFF_WIDTH)
    n_nearest, n_next = n_rows.reshape(2, -1).sum(axis=1)
    is_rising = n_nearest - n_next > _CLIFF_Z * np.sqrt(n_nearest + n_next)
    if least >= LEAST_SUPPRESSED and n_rows.all() and n_rows[0] >= n_rows[1] / 2 and is_rising:
        return int(least)
    return None


def _require_no_cliff(counts: np.ndarray, name: str) -> None:
    if least := suppression_cliff(counts):
        raise InputError(
            f"data.count: many rows of {name!r} have a count of {least}, and none has less, so smaller counts seem to "
            f"have been left out. That makes small agents and groups look extreme. Set data.suppressed_below = {least}."
        )


def repeat_rows(scan: Scan, counts: np.ndarray) -> tuple[Scan, int]:
    """A scan of the cases, made a part at a time, and how many rows that adds."""
    selection = scan.selection
    n_added = _account_for(counts, selection)
    cases = Scan(selection, scan.types, may_spill=selection.columns.in_partitions)
    start = 0
    for kept in scan.kept:
        of_part = counts[start : start + kept.n_rows]
        start += kept.n_rows
        part_rows = selection.part_rows(kept.part.frame.shape[1])
        for piece in _repeated(scan.fetch(kept), of_part, part_rows, selection):
            cases.add(piece, cut=False)
    return cases, n_added


def repeat_prepared(part: SourcePart, types: ColumnTypes) -> tuple[SourcePart, int]:
    """The same for what `data.prepare` returned, which is held whole."""
    selection = types.selection
    if not selection.config.count:
        return part, 0
    counts = _counts_of(part, types)
    if selection.config.suppressed_below:
        note_suppression(counts, selection)
        return part, 0
    n_added = _account_for(counts, selection)
    (cases,) = _repeated(part, counts, MAX_ROWS, selection)
    return cases, n_added


def note_suppression(counts: np.ndarray, selection: Selection) -> None:
    """Such rows are not repeated, since the audit must see which are missing."""
    config = selection.config
    assert config.suppressed_below
    selection.note(
        f"Each row stands for as many cases as its {config.count!r} says: {counts.sum():,} in all. A row that is "
        f"absent, or whose count is masked, was taken to hold from 0 to {config.suppressed_below - 1} cases."
    )


def _account_for(counts: np.ndarray, selection: Selection) -> int:
    """Hold the cases to the limit before any is made, and count the rows that have none. Returns the rows added."""
    name = selection.config.count
    if counts.sum(dtype=float) > MAX_ROWS:
        raise _too_many_cases(name)
    n_cases = int(counts.sum())
    n_with_cases = int(np.count_nonzero(counts))
    selection.dropped[NO_CASES] += len(counts) - n_with_cases
    selection.require_rows(n_cases)
    selection.note(
        f"Each row stands for as many cases as its {name!r} says. Its other cells were taken to describe one case, "
        "and the audits count cases as rows."
    )
    return n_cases - n_with_cases


def _too_many_cases(name: str | None) -> InputError:
    return InputError(
        f"data.count: the column {name!r} adds up to more than the limit of {MAX_ROWS:,} cases for one run. "
        "Audit it by period, or check that it counts cases."
    )


def _repeated(part: SourcePart, counts: np.ndarray, part_rows: int, selection: Selection) -> Iterator[SourcePart]:
    """Without the count. One row's cases may be in several pieces, and they are on no line of a file."""
    cells = part.frame.drop(columns=selection.config.count)
    ends = np.cumsum(counts)
    n_cases = int(ends[-1])
    for start in range(0, n_cases, part_rows):
        cases = np.arange(start, min(start + part_rows, n_cases))
        rows = np.searchsorted(ends, cases, side="right")
        frame = cells.take(rows).reset_index(drop=True)
        yield replace(part, frame=frame, origin=None, unmatched=())


def _counts_of(part: SourcePart, types: ColumnTypes) -> np.ndarray:
    selection = types.selection
    name = str(selection.config.count)
    _require_no_subtotals(part, selection)
    written = part.frame[name].reset_index(drop=True)
    if not (is_numeric(written) or selection.config.suppressed_below):
        _require_known(written, _is_a_number(written), part)
    typed = types.typed([replace(part, frame=part.frame[[name]])])
    counts = numbers(pd.to_numeric(typed[name], errors="coerce"))
    if selection.config.suppressed_below:
        counts = np.nan_to_num(counts)
    _require_known(written, ~np.isnan(counts), part)
    is_whole = np.isfinite(counts) & (counts == counts.round())
    is_wrong = ~is_whole | (counts < 0)
    if is_wrong.any():
        raise InputError(
            f"data.count: in {_where(part)}, the column {name!r} is negative or no whole number in "
            f"{is_wrong.sum():,} row(s). A count is 0, 1, 2 and so on; a sampling weight goes in data.weight.",
            cells=f"It has {_examples(written[is_wrong])}.",
        )
    if counts.max() > MAX_ROWS:  # and perhaps more than an integer holds
        raise _too_many_cases(name)
    _require_no_totals(part, types, counts)
    return counts.astype(np.int64)


def _require_no_totals(part: SourcePart, types: ColumnTypes, counts: np.ndarray) -> None:
    """Published tables often give the money of all of a row's cases, which would then count for each of them."""
    selection = types.selection
    config = selection.config
    for name in dict.fromkeys(selection.columns.numbers):
        if name not in part.frame or name == config.count or name in config.bins:
            continue
        typed = types.typed([replace(part, frame=part.frame[[name]])])
        amounts = numbers(pd.to_numeric(typed[name], errors="coerce"))
        categories = _categories(part.frame, config.count, *selection.columns.numbers)
        if is_total(np.abs(amounts), counts, categories):
            raise InputError(
                f"data.count: in {_where(part)}, the column {name!r} grows with {config.count!r}, as a total of the "
                "row's cases does. It must be one case's own. Divide it by the count in data.prepare."
            )


def _categories(frame: pd.DataFrame, *left_out: str | None) -> Iterator[np.ndarray]:
    for name, column in frame.items():
        if name not in left_out and not is_nested(column):
            codes, _ = pd.factorize(column)
            yield codes


def _is_a_number(written: pd.Series) -> np.ndarray:
    text = as_text(written).fillna("").str.strip()
    fits = np.zeros(len(text), dtype=bool)
    for mark in DECIMAL_MARKS:
        fits |= is_number(text, mark).to_numpy(dtype=bool)
    return fits


def _require_known(written: pd.Series, is_known: np.ndarray, part: SourcePart) -> None:
    """A suppressed count is a small one, and small groups are those that an audit is most easily wrong about."""
    if is_known.all():
        return
    unknown = written[~is_known]
    raise InputError(
        f"data.count: in {_where(part)}, the column {written.name!r} is empty, suppressed or no number in "
        f"{len(unknown):,} row(s), and no count is guessed. Get the full counts, set data.suppressed_below, or decide "
        "in data.prepare what those rows stand for. Leaving them out biases the rates of small groups.",
        cells=f"It has {_examples(unknown)}.",
    )


def _require_no_subtotals(part: SourcePart, selection: Selection) -> None:
    """A published table often has rows for all groups, or all agents, together. Their cases would count twice."""
    protected = selection.config.protected
    for name in dict.fromkeys([*protected, *selection.columns.names]):
        if name not in part.frame:
            continue
        words = _TOTALS | _ALL_GROUPS if name in protected else _TOTALS
        totals = [cell for cell in part.frame[name].dropna().unique() if fold(cell) in words]
        if totals:
            raise InputError(
                f"data.count: in {_where(part)}, the column {name!r} marks some rows as totals of others, whose cases "
                "would count twice. Remove those rows, or rename the value if it is no total, as data.prepare can.",
                cells=f"It has {listing(totals)}.",
            )


def _where(part: SourcePart) -> str:
    unnamed = {"prepare": "what data.prepare returned", "query": "the query's rows", "frame": "the frame"}
    return part.file or unnamed.get(part.source, part.source)


def _examples(cells: pd.Series) -> str:
    distinct = cells.astype(object).fillna("").drop_duplicates()
    return listing([show(cell) or "(empty)" for cell in distinct], 3)
