"""Where each row came from, so that a person can find it again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

GIVEN = ""  # the name of a frame that was given in Python; its rows count from 0


@dataclass(frozen=True)
class SuppressedCounts:
    """Each row stands for as many cases as its `column` says, which is missing where that is under `below`.

    Such a row may also be absent.
    """

    column: str
    below: int


@dataclass(frozen=True)
class Origins:
    """Empty where rows have no lasting place: in a database, a Delta table, or after `prepare`."""

    files: Sequence[str] = ()  # by part
    lines: Sequence[range | np.ndarray] = ()  # of a text file, or the rows of a sheet or Parquet file, from 1
    chosen: np.ndarray | None = None  # the rows that are meant, if not all
    are_counts: bool = False  # whether the source has counts of cases, and so no line for any one case
    suppressed: SuppressedCounts | None = None  # with `data.suppressed_below`, where the rows are not repeated

    @property
    def are_known(self) -> bool:
        return bool(self.files)

    def take(self, wanted: np.ndarray) -> "Origins":
        return replace(self, chosen=np.flatnonzero(wanted))

    def of(self, rows: np.ndarray) -> list[str]:
        if self.chosen is not None:
            rows = self.chosen[rows]
        sizes = map(len, self.lines)
        starts = np.cumsum([0, *sizes])
        parts = np.searchsorted(starts, rows, side="right") - 1
        offsets = rows - starts[parts]
        places = []
        for part, offset in zip(parts, offsets, strict=True):
            file = self.files[part]
            line = self.lines[part][offset]
            if file == GIVEN:
                places.append(f"row {line}")
            else:
                places.append(f"{file}:{line}")
        return places
