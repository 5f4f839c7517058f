"""Which rows and columns a run reads, and the count of every row that it leaves."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError, listing
from auditloop.core.periods import Period
from auditloop.core.values import fold
from auditloop.data.config import DataConfig
from auditloop.data.dates import from_parts, read_times

MAX_ROWS = 100_000_000
MAX_COLUMNS = 5000
OUTSIDE, NO_TIME = "outside the period", "no time"


@dataclass(frozen=True)
class Window:
    """The periods from `first` to `last`. With no `first`, all history up to `last`."""

    first: Period | None
    last: Period

    def bounds(self, calendar: bool) -> tuple:
        """The first time inside, and the first after, for a column of dates or of whole numbers."""
        ends = [self.first.start if self.first else None, self.last.end]
        if calendar == (self.last.unit is not None):
            return tuple(ends)
        if self.last.unit == "year":
            return tuple(end.year if isinstance(end, pd.Timestamp) else end for end in ends)
        holds = "dates" if calendar else "whole numbers"
        raise InputError(f"The period {self.last} does not fit the time column, which holds {holds}. See data.period.")

    def holds(self, times: pd.Series) -> np.ndarray:
        if times.isna().all():
            return np.zeros(len(times), dtype=bool)
        start, end = self.bounds(times.dtype.kind == "M")
        return ((times < end) & (times >= start if start is not None else True)).to_numpy()


@dataclass
class Selection:
    config: DataConfig
    names: Collection[str] = ()  # the columns that the config or the model spells out
    only_named: bool = False
    window: Window | None = None
    read: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    latest: Any = None  # the last time before the window
    unread: set[str] = field(default_factory=set)  # the other columns, for suggesting a name
    _spelled: dict[str, str] = field(default_factory=dict)

    def headers(self, found: Sequence[str], source: str) -> dict[int, str]:
        """By position, the columns to read: without padding, and in the letter case of the config or first file."""
        if len(found) > MAX_COLUMNS:
            raise InputError(f"{source} has {len(found):,} columns; the limit is {MAX_COLUMNS:,}.")
        stripped = [name.strip() for name in found]
        alike = Counter(map(fold, stripped))
        named = {fold(name): name for name in self.names}
        loose = {key.replace(" ", "_") for key in named}
        chosen = {}
        for position, name in enumerate(stripped):
            key = fold(name)
            if name and (not self.only_named or key.replace(" ", "_") in loose):
                chosen[position] = name if alike[key] > 1 else named.get(key) or self._spelled.setdefault(key, name)
            elif name:
                self.unread.add(name)
        if twice := [name for name, count in Counter(chosen.values()).items() if count > 1]:
            raise InputError(f"{source} has more than one column named {listing(twice)}. Rename one.")
        return chosen

    @property
    def filters(self) -> bool:
        """Whether rows can be left unread. `prepare` may need them, or may make the time column itself."""
        return self.window is not None and not self.config.prepare

    def drop(self, reason: str, count: int) -> None:
        """Count rows that never reach `admit`."""
        self.read += count
        self.dropped[reason] += count

    def inside(self, column: pd.Series) -> np.ndarray:
        """Which rows of a time column to keep; the others are counted."""
        assert self.window
        times = read_times(column, self.config)
        inside, untimed = self.window.holds(times), int(times.isna().sum())
        self.drop(NO_TIME, untimed)
        self.passed_over(times)
        self.drop(OUTSIDE, int((~inside).sum()) - untimed)
        return inside

    def passed_over(self, times: pd.Series) -> None:
        assert self.window
        earlier = times[Window(None, self.window.last).holds(times)]
        if len(earlier) and (self.latest is None or earlier.max() > self.latest):
            self.latest = earlier.max()

    def with_time(self, frame: pd.DataFrame) -> pd.DataFrame:
        parts = self.config.time_from
        if not parts or not set(parts) <= set(frame):
            return frame
        return frame.assign(**{str(self.config.time): from_parts(frame[parts], self.config)})

    def admit(self, frame: pd.DataFrame, filtered: bool = False) -> pd.DataFrame:
        time, frame = self.config.time, self.with_time(frame)
        if time in frame and not self.config.prepare:
            frame = frame.assign(**{str(time): read_times(frame[time], self.config)})
            if self.filters and not filtered:
                frame = frame[self.inside(frame[time])]
        self.read += len(frame)
        self.require_room(0)
        return frame

    def require_room(self, more: int) -> None:
        if self.read - self.dropped.total() + more > MAX_ROWS:
            raise InputError(f"The data has more than the limit of {MAX_ROWS:,} rows for one run. Audit it by period.")
