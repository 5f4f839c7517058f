"""Which files may share rows, from a sample of their hashes.

A row is sampled if its hash is small, so a row that is in two files is sampled in both or in neither.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditloop.data.engine.partitions import Rows
from auditloop.data.quality.duplicates import overlap

SCREENED_ROWS = 500_000  # about so many, of a larger source
_N_PARTNERS = 3  # the files with which each is compared
_HASH_RANGE = 2**64


@dataclass(frozen=True)
class _FileSketch:
    """Of one file's rows, or of those that are in one partition."""

    checksum: int  # the sum of the rows' hashes, which their order does not change
    rows: np.ndarray  # the sampled hashes
    shingles: np.ndarray


_Sketches = dict[str, _FileSketch]  # by file


def suspect_files(rows: Rows, sizes: Mapping[str, int], leaving_out: Collection[str] = ()) -> set[str]:
    """`sizes` has each file's number of rows, in the order in which `rows` has them."""
    sketches = _sketch_files(rows, sizes, leaving_out)
    suspects = _with_equal_checksums(sketches, sizes)
    suspects |= _sharing_shingles(sketches)
    suspects |= _sharing_rare_rows(sketches)
    return suspects


def _with_equal_checksums(sketches: _Sketches, sizes: Mapping[str, int]) -> set[str]:
    by_checksum = defaultdict(list)
    for name, sketch in sketches.items():
        by_checksum[sketch.checksum].append(name)
    suspects = set()
    for names in by_checksum.values():
        if len(names) == 1:
            continue
        for name in names:
            if sizes[name] >= overlap.MIN_DISTINCT:
                suspects.add(name)
    return suspects


def _sharing_shingles(sketches: _Sketches) -> set[str]:
    shingles = {name: sketches[name].shingles for name in sketches}
    suspects: set[str] = set()
    for pair in _candidate_pairs(shingles):
        suspects.update(pair)
    return suspects


def _sharing_rare_rows(sketches: _Sketches) -> set[str]:
    rows = {name: sketches[name].rows for name in sketches}
    suspects: set[str] = set()
    for pair in _candidate_pairs(rows):
        first, second = pair
        if overlap.share_rare_rows(rows[first], rows[second]):
            suspects.update(pair)
    return suspects


def _sketch_files(rows: Rows, sizes: Mapping[str, int], leaving_out: Collection[str]) -> _Sketches:
    names = list(sizes)
    file_ends = np.cumsum(list(sizes.values()))
    sampling_rate = SCREENED_ROWS / len(rows)
    max_hash = sampling_rate * _HASH_RANGE
    fractions = [name for name, dtype in rows.head.dtypes.items() if dtype.kind == "f"]  # a workbook rounds them
    start = 0
    pieces = defaultdict(list)
    for hashes in rows.hashes(rows.head, rounded=fractions):
        by_file = _sketch_partition(file_ends - start, max_hash, hashes)
        start += len(hashes)
        for number, sketch in by_file:
            name = names[number]
            if name not in leaving_out:
                pieces[name].append(sketch)
    return {name: _merged(pieces[name]) for name in pieces}


def _sketch_partition(file_ends: np.ndarray, max_hash: float, hashes: np.ndarray) -> list[tuple[int, _FileSketch]]:
    """For each file in it, the file's number and a sketch."""
    positions = np.arange(len(hashes))
    file_numbers = np.searchsorted(file_ends, positions, side="right")
    steps = np.diff(file_numbers, prepend=-1)
    starts = np.flatnonzero(steps)
    by_file = np.split(hashes, starts[1:])
    sketches = []
    for number, rows in zip(file_numbers[starts], by_file, strict=True):
        shingles = overlap.shingles(rows)
        sketch = _FileSketch(
            checksum=int(rows.sum()),
            rows=rows[rows <= max_hash],
            shingles=shingles[shingles <= max_hash],
        )
        sketches.append((number, sketch))
    return sketches


def _merged(pieces: list[_FileSketch]) -> _FileSketch:
    checksum = 0
    rows = []
    shingles = []
    for piece in pieces:
        checksum += piece.checksum
        rows.append(piece.rows)
        shingles.append(piece.shingles)
    return _FileSketch(
        checksum=checksum % _HASH_RANGE,
        rows=np.concatenate(rows),
        shingles=np.concatenate(shingles),
    )


def _candidate_pairs(by_file: dict[str, np.ndarray]) -> list[tuple[str, str]]:
    """Each file with those few with which it shares the most hashes that occur once in either."""
    names = list(by_file)
    singletons = []
    file_numbers = []
    for number, name in enumerate(names):
        once = overlap.singletons(by_file[name])
        singletons.append(once)
        file_numbers.append(np.full(len(once), number))
    hashes = np.concatenate(singletons)
    owners = np.concatenate(file_numbers)
    order = np.argsort(hashes, kind="stable")
    hashes = hashes[order]
    owners = owners[order]
    equals_next = np.diff(hashes) == 0
    first_owners = owners[:-1][equals_next]
    second_owners = owners[1:][equals_next]
    links = pd.DataFrame({"first": first_owners, "second": second_owners})
    n_shared = links.value_counts()
    strongest = n_shared.groupby("first").head(_N_PARTNERS)
    pairs = []
    for first, second in strongest.index:
        pairs.append((names[first], names[second]))
    return pairs
