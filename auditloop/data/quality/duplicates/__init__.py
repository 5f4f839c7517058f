"""Rows that were delivered twice: a retried upload, the same extract in another format, or one that holds another.

The rows that the run has read show which files to suspect (`screening`). Only those are read again, with all their
columns, and compared (`comparison`). Both rest on the tests in `overlap`.
"""

from collections import Counter, defaultdict
from contextlib import suppress

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError
from auditloop.data.engine.partitions import Rows
from auditloop.data.engine.scan import Scan
from auditloop.data.quality.duplicates import overlap
from auditloop.data.quality.duplicates.comparison import (
    ReadAgain,
    compare_files,
    is_file_stamp,
    plainest_first,
    read_in_full,
)
from auditloop.data.quality.duplicates.screening import suspect_files
from auditloop.data.selection import Selection
from auditloop.data.sources.parts import is_nested

DELIVERED_TWICE = "also in another file"
SMALL_CELLS = 3_000_000  # in the columns that no audit uses


def duplicate_rows(rows: Rows, scan: Scan, read: ReadAgain) -> dict[str, np.ndarray]:
    """By file, which of its rows another file has given already. `read` reads some of the source's files again."""
    selection = scan.selection
    sizes = Counter[str]()
    for kept in scan.kept:
        sizes[kept.part.source] += kept.n_rows
    if len(sizes) < 2 or selection.columns.may_repeat:
        return {}

    suspects = suspect_files(rows, sizes)
    copies = _byte_copies(scan, suspects, sizes)
    duplicates = {}
    for name, original in copies.items():
        duplicates[name] = np.ones(sizes[name], dtype=bool)
        selection.note(f"{name} is a copy of {original}, so its rows count once.")
    if copies:
        suspects = suspect_files(rows, sizes, leaving_out=copies)
    others = set(sizes).difference(copies)
    if len(others) > 1 and _is_worth_reading_in_full(selection):
        with suppress(InputError):  # a fault in a column that no audit uses does not stop the run
            suspects |= _suspects_by_all_columns(others, sizes, scan, read)
    if suspects:
        files = read_in_full(suspects, sizes, scan, read)
        duplicates |= compare_files(files, selection)
    return duplicates


def require_overlaps_resolved(prepared: pd.DataFrame, sources: pd.Series, selection: Selection) -> None:
    """`prepare` resolves an overlap by dropping the shared rows, or by telling them apart by their file."""
    for first, second in selection.overlapping:
        first_rows = _hashes_of_file(prepared, sources, first)
        second_rows = _hashes_of_file(prepared, sources, second)
        if overlap.is_significant(first_rows, second_rows):
            n_shared = overlap.matched(first_rows, second_rows).sum()
            raise InputError(
                f"{first} and {second} share {n_shared:,} rows, too many for chance, and "
                "data.prepare kept both. Drop one of each there, or name only the files that count in data.path."
            )


def _hashes_of_file(frame: pd.DataFrame, sources: pd.Series, name: str) -> np.ndarray:
    is_from_file = (sources == name).to_numpy()
    return overlap.row_hashes(frame[is_from_file])


def _byte_copies(scan: Scan, suspects: set[str], sizes: Counter[str]) -> dict[str, str]:
    """Each suspect that has another's bytes, and that other."""
    names_by_hash = defaultdict(set)
    for kept in scan.kept:
        part = kept.part
        name = part.source
        if name not in suspects or sizes[name] < overlap.MIN_ROWS:
            continue
        # An archive holds other files too, and the folders of a partitioned table add cells.
        is_just_its_bytes = name == part.file and "=" not in name
        if is_just_its_bytes and part.sha256:
            file_hash = part.sha256()
            names_by_hash[file_hash].add(name)
    copies = {}
    for names in names_by_hash.values():
        original, *others = sorted(names, key=plainest_first)
        for name in others:
            copies[name] = original
    return copies


def _is_worth_reading_in_full(selection: Selection) -> bool:
    """A group and a decision alone hardly tell rows apart, so a small source is screened on all its columns too."""
    if selection.config.id is not None:  # the columns that were read tell all rows apart
        return False
    n_unread_cells = len(selection.unread) * selection.read
    return 0 < n_unread_cells <= SMALL_CELLS


def _suspects_by_all_columns(names: set[str], sizes: Counter[str], scan: Scan, read: ReadAgain) -> set[str]:
    files = read_in_full(names, sizes, scan, read)
    frames = [file.cells for file in files]
    columns = _common_varying_columns(frames)
    narrowed = [frame[columns] for frame in frames]
    rows = Rows.of(pd.concat(narrowed))
    sizes_in_order = {file.name: len(file.cells) for file in files}
    return suspect_files(rows, sizes_in_order)


def _common_varying_columns(frames: list[pd.DataFrame]) -> list[str]:
    """Those that every file has, but for those of lists or records and one that only tells the files apart."""
    first, second = frames[:2]
    columns = []
    for name in first:
        if not all(name in frame for frame in frames):
            continue
        if any(is_nested(frame[name]) for frame in frames):
            continue
        if not is_file_stamp(first[name], second[name]):
            columns.append(name)
    return columns
