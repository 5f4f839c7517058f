"""Sets of rows as bitmaps, with each group in a run of whole words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

kernel = njit(cache=True, nogil=True)


@intrinsic
def popcount(context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@dataclass(frozen=True)
class Layout:
    rows: np.ndarray  # the row at each bit; -1 in the padding
    offsets: np.ndarray  # the first word of each group, and the end
    sizes: np.ndarray

    @classmethod
    def of(cls, groups: Sequence[np.ndarray]) -> "Layout":
        padded = [np.pad(rows, (0, -len(rows) % 64), constant_values=-1) for rows in groups]
        offsets = np.cumsum([0, *(len(rows) // 64 for rows in padded)])
        return cls(np.concatenate(padded), offsets, np.array([len(rows) for rows in groups]))

    def spread(self, codes: np.ndarray) -> np.ndarray:
        """Each row's code at its bit; -1 in the padding."""
        return np.append(codes, -1)[self.rows]

    def count(self, bitmap: np.ndarray) -> np.ndarray:
        """How many rows of each group are in the set."""
        return np.add.reduceat(np.bitwise_count(bitmap), self.offsets[:-1], dtype=np.int64)


@kernel
def mark(items: np.ndarray, bitmaps: np.ndarray) -> None:
    """Set each bit in the bitmap of the item that stands there."""
    for bit in range(len(items)):
        if items[bit] >= 0:
            bitmaps[items[bit], bit >> 6] |= np.uint64(1) << np.uint64(bit & 63)


@kernel
def members(bitmaps: np.ndarray, itemset: np.ndarray, offsets: np.ndarray, cap: int, out: np.ndarray) -> None:
    """The rows that have every item: at most the first `cap` of each group, unless `cap` is 0."""
    first = bitmaps[itemset[0]]
    for word in range(len(out)):
        out[word] = first[word]
    for item in itemset[1:]:
        if item >= 0:
            other = bitmaps[item]
            for word in range(len(out)):
                out[word] &= other[word]
    if cap > 0:
        for group in range(len(offsets) - 1):
            room = cap
            for word in range(offsets[group], offsets[group + 1]):
                if room == 0:
                    out[word] = 0
                while popcount(out[word]) > room:
                    out[word] &= out[word] - np.uint64(1)
                room -= popcount(out[word])


@kernel
def count_both(first: np.ndarray, second: np.ndarray) -> int:
    total = 0
    for word in range(len(first)):
        total += popcount(first[word] & second[word])
    return total
