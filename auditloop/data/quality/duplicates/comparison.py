"""Comparing suspect files on all their columns: which rows count once, and when that would be a guess."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError, listing
from auditloop.core.values import is_numeric
from auditloop.data.engine.draws import hashes
from auditloop.data.engine.scan import Scan
from auditloop.data.quality.duplicates import overlap
from auditloop.data.selection import Selection
from auditloop.data.sources.parts import SourcePart, holds_dates, is_nested
from auditloop.data.sources.versions import changed_while_read

ReadAgain = Callable[[Selection, set[str]], Iterable[SourcePart]]


@dataclass(frozen=True)
class FileRows:
    name: str
    cells: pd.DataFrame


def read_in_full(names: set[str], sizes: Counter[str], scan: Scan, read: ReadAgain) -> list[FileRows]:
    """The largest first, each with the columns that it has."""
    try:
        parts, frame = _read_every_column(names, scan, read)
    except InputError as error:
        suspects = listing(sorted(names), 3)
        raise error.within(f"{suspects} may hold the same rows, so all columns were read") from None
    comparable = _comparable_columns(frame, parts)
    part_sources = []
    part_sizes = []
    headers = {}
    for part in parts:
        part_sources.append(part.source)
        part_sizes.append(len(part.frame))
        headers[part.source] = set(part.frame)
    sources = np.repeat(part_sources, part_sizes)
    in_order = sorted(names, key=plainest_first)
    in_order.sort(key=sizes.__getitem__, reverse=True)
    files = []
    for name in in_order:
        is_from_file = sources == name
        if is_from_file.sum() != sizes[name]:
            raise changed_while_read(name)
        columns = [column for column in comparable if column in headers[name]]
        cells = frame.loc[is_from_file, columns]
        files.append(FileRows(name, cells))
    return files


def plainest_first(name: str) -> tuple[int, str]:
    """So that `a.csv` is the original, and `a (1).csv` the copy."""
    return len(name), name


def compare_files(files: list[FileRows], selection: Selection) -> dict[str, np.ndarray]:
    """By file, the rows that a larger one has. `files` come largest first."""
    duplicates = {}
    with_own_rows: list[FileRows] = []
    for file in files:
        is_duplicate = _duplicates_in_any(file, with_own_rows, selection)
        if is_duplicate.any():
            duplicates[file.name] = is_duplicate
        if not is_duplicate.all():
            with_own_rows.append(file)
    return duplicates


def _duplicates_in_any(file: FileRows, larger_files: list[FileRows], selection: Selection) -> np.ndarray:
    n_rows = len(file.cells)
    is_duplicate = np.zeros(n_rows, dtype=bool)
    for larger in larger_files:
        if is_duplicate.all():
            break
        in_larger = _duplicates(file, larger, selection)
        if in_larger is None or not in_larger.any():
            continue
        is_duplicate |= in_larger
        n_shared = in_larger.sum()
        selection.note(f"{n_shared:,} rows of {file.name} are in {larger.name} too, and count once.")
    return is_duplicate


def is_file_stamp(first: pd.Series, second: pd.Series) -> bool:
    """Whether a column has one value in each file, and another in the other, as the day of an export has."""
    for cells in (first.head(100), first, second):  # the first few nearly always show that it varies
        if cells.nunique(dropna=False) != 1:
            return False
    (first_value,) = hashes(first.head(1))
    (second_value,) = hashes(second.head(1))
    return first_value != second_value


def _read_every_column(names: set[str], scan: Scan, read: ReadAgain) -> tuple[list[SourcePart], pd.DataFrame]:
    """The files' parts, and their rows as one typed frame."""
    original = scan.selection
    columns = replace(original.columns, only_named=False, lenient=True, in_partitions=False)
    selection = Selection(original.config, columns, original.window)
    selection.dates.day_first_seen |= original.dates.day_first_seen
    selection.is_for_one_run = False
    containers = set()
    for kept in scan.kept:
        part = kept.part
        if part.source in names:
            containers.add(part.file or part.source)
    read_parts = read(selection, containers)
    rescan = Scan.of(read_parts, selection, may_spill=False)
    parts = []
    for kept in rescan.kept:
        if kept.n_rows and kept.part.source in names:
            parts.append(rescan.fetch(kept))
    return parts, rescan.types.typed(parts)


def _comparable_columns(frame: pd.DataFrame, parts: list[SourcePart]) -> list[str]:
    """A date that one format stores as a time and another as text cannot be compared, but for the time column."""
    stored_as_times = set()
    stored_otherwise = set()
    for part in parts:
        for name, dtype in part.frame.dtypes.items():
            if dtype.kind == "M":
                stored_as_times.add(name)
            else:
                stored_otherwise.add(name)
    stored_both_ways = stored_as_times & stored_otherwise
    comparable = []
    for name in frame:
        if name not in stored_both_ways and not is_nested(frame[name]):
            comparable.append(name)
    return comparable


def _duplicates(file: FileRows, larger: FileRows, selection: Selection) -> np.ndarray | None:
    """Which rows of `file` are rows of `larger`, if any count once. Where that is a guess, it raises."""
    config = selection.config
    cells = file.cells
    larger_cells = larger.cells
    n_comparable = _rows_in_common_span(cells, larger_cells, config.time)
    if not n_comparable:
        return None
    if config.prepare and list(cells) != list(larger_cells):
        return None
    stamps = []
    compared = []
    for name in cells:
        if name not in larger_cells:
            continue
        if is_file_stamp(cells[name], larger_cells[name]):
            stamps.append(name)
        else:
            compared.append(name)
    rows = overlap.row_hashes(cells[compared])
    larger_rows = overlap.row_hashes(larger_cells[compared])
    if not overlap.is_significant(rows, larger_rows):
        return None

    is_matched = overlap.matched(rows, larger_rows)
    n_matched = is_matched.sum()
    one_holds_the_other = n_matched == n_comparable
    if config.prepare:  # it knows each row's file, and may mean something by it
        is_copy = n_matched == len(rows) == len(larger_rows)
        if is_copy and not stamps:
            return is_matched
        selection.overlapping.append((file.name, larger.name))
        return None
    both_files = f"{file.name} and {larger.name}"
    if stamps:
        are_unused = set(stamps).isdisjoint(selection.columns.required)
        if one_holds_the_other and are_unused:
            raise InputError(
                f"{both_files} hold the same rows but for the column {stamps[0]!r}. If one replaces "
                "the other, name only that one in data.path; if the column is the period, name it in data.time."
            )
        return None
    if one_holds_the_other:
        return is_matched
    if config.id in compared:  # an id that comes again with other cells is left for the gate to stop
        ids = cells[config.id]
        larger_ids = larger_cells[config.id]
        return is_matched & _is_on_one_line(ids, larger_ids)
    raise InputError(
        f"{both_files} share {n_matched:,} rows, too many for chance, and each has rows that "
        "the other lacks. Those may be new, or corrections. Name only the files that count in data.path, set data.id "
        "so that each record counts once, or choose the rows in data.prepare."
    )


def _is_on_one_line(ids: pd.Series, other_ids: pd.Series) -> np.ndarray:
    """Which of `ids` repeat within neither file."""
    repeated_in_other = other_ids[other_ids.duplicated()]
    repeats = ids.duplicated(keep=False)
    repeats |= ids.isin(repeated_in_other)
    return ~repeats.to_numpy()


def _rows_in_common_span(first: pd.DataFrame, second: pd.DataFrame, time: str | None) -> int:
    """The fewer of the two files' rows from the time when both have begun until one has ended."""
    first_times = _times(first, time)
    second_times = _times(second, time)
    if first_times is None or second_times is None:
        return min(len(first), len(second))
    start = max(first_times.min(), second_times.min())
    end = min(first_times.max(), second_times.max())
    counts = []
    for times in (first_times, second_times):
        is_inside = times.between(start, end)
        is_inside |= times.isna()
        counts.append(is_inside.sum())
    return min(counts)


def _times(frame: pd.DataFrame, time: str | None) -> pd.Series | None:
    """The time column, if it has some dates or period indexes."""
    if time not in frame:
        return None
    column = frame[time]
    if column.isna().all():
        return None
    if holds_dates(column) or is_numeric(column):
        return column
    return None
