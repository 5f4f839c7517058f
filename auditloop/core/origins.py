"""Where each row came from, so that a person can find it again."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

GIVEN = ""  # the name of a frame that was given in Python; its rows count from 0


@dataclass(frozen=True)
class Origins:
    """Empty where rows have no lasting place: in a database, a Delta table, or after `prepare`."""

    files: Sequence[str] = ()
    file: np.ndarray | None = None
    line: np.ndarray | None = None  # of a text file, or the row of a sheet or Parquet file, from 1

    @property
    def are_known(self) -> bool:
        return self.line is not None

    def take(self, rows: np.ndarray) -> "Origins":
        if self.file is None or self.line is None:
            return self
        return Origins(self.files, self.file[rows], self.line[rows])

    def of(self, rows: np.ndarray) -> list[str]:
        assert self.file is not None and self.line is not None
        places = zip((self.files[file] for file in self.file[rows]), self.line[rows], strict=True)
        return [f"row {line}" if name == GIVEN else f"{name}:{line}" for name, line in places]
