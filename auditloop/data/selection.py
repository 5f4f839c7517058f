"""Which rows and columns a run reads, and the count of every row that it leaves out."""

import sys
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from auditloop.core import column_patterns
from auditloop.core.cell import visible
from auditloop.core.errors import InputError, NoRowsError
from auditloop.core.periods import Period
from auditloop.core.values import fold, loose_name
from auditloop.data.config import DataConfig
from auditloop.data.engine.partitions import partition_rows
from auditloop.data.parsing.dates import DateReader, OpenDateOrderError

MAX_ROWS = 100_000_000
MAX_COLUMNS = 5000
# Reasons under which dropped rows are counted.
OUTSIDE = "outside the period"
NO_TIME = "no time"


@dataclass(frozen=True)
class Columns:
    """What the roles, the audits and the model ask of the columns."""

    required: Mapping[str, str] = field(default_factory=dict)  # each column, and the config key that names it
    optional: Collection[str] = ()
    only_named: bool = False  # whether all other columns are left unread
    mentioned: str = ""  # a column whose name is in this text is read too
    names: Collection[str] = ()  # ids and agents: text, whatever type the source gives them
    sets: Mapping[str, str] = field(default_factory=dict)  # columns and patterns that share their codes, with their key
    numbers: Collection[str] = ()  # those that are of no use as anything else
    for_model: Collection[str] | None = ()  # the features of the user's model; None if they may be any
    spellings: Mapping[str | None, Sequence[str]] = field(default_factory=dict)  # by column; under None, of any
    lenient: bool = False  # a column of numbers and words is then text, unless it is required
    may_repeat: bool = False  # whether the table is looked up by a key, so that duplicate rows do no harm
    origins: bool = False  # whether each row's file and line are kept
    in_partitions: bool = False  # whether all that uses the rows can take them a partition at a time
    is_probe: bool = False  # whether the other columns are read too, to look for a person id
    earliest_rows: int | None = None  # how many of the earliest rows are enough, where a database can sort them
    find_person: Callable[[pd.DataFrame], str | None] | None = None  # asked of what `prepare` returns, which runs once

    @property
    def named(self) -> list[str]:
        return [*self.required, *self.optional]

    def is_in_a_set(self, name: str) -> bool:
        """A pattern passes over a column that is required for something else."""
        if name in self.required:
            return name in self.sets
        return column_patterns.matches(name, self.sets)

    def holds_names(self, name: str) -> bool:
        """Whether it stays text. A model gets its features as they are."""
        if name in self.names:
            return True
        return self.is_in_a_set(name) and name not in (self.for_model or ())

    def is_only_passed_on(self, name: str) -> bool:
        """Whether a rule of the gate or the user's model requires the column, and no audit does."""
        key = self.required.get(name)
        if key == "model.features":
            return bool(self.for_model)
        return key == "data.expectations"


@dataclass(frozen=True)
class Window:
    """The periods from `first` to `last`. With no `first`, all history up to `last`."""

    first: Period | None
    last: Period

    def bounds(self, calendar: bool) -> tuple[Any, Any]:
        """The first time inside, and the first after, for a column of dates (`calendar`) or of whole numbers."""
        start = self.first.start if self.first else None
        end = self.last.end
        has_calendar_periods = self.last.unit is not None
        if calendar == has_calendar_periods:
            return start, end
        if self.last.unit == "year":
            return _year_of(start), _year_of(end)
        content = "dates" if calendar else "whole numbers"
        raise InputError(
            f"The period {self.last} does not fit the time column, which holds {content}. See data.period."
        )

    def holds(self, times: pd.Series) -> np.ndarray:
        if times.isna().all():
            return np.zeros(len(times), dtype=bool)
        start, end = self.bounds(calendar=times.dtype.kind == "M")
        is_inside = times < end
        if start is not None:
            is_inside &= times >= start
        return is_inside.to_numpy()

    def with_history(self) -> "Window":
        return Window(None, self.last)


def _year_of(bound: Any) -> Any:
    if isinstance(bound, pd.Timestamp):
        return bound.year
    return bound


class Selection:
    """One reading of a source. The readers ask it what to read, and tell it what they left out and noticed."""

    def __init__(self, config: DataConfig, columns: Columns, window: Window | None) -> None:
        self.config = config
        self.columns = columns
        self.window = window
        self.dates = DateReader(config)
        self.is_for_one_run = True  # and so held to MAX_ROWS
        self.read = 0  # rows, the dropped ones included
        self.dropped = Counter[str]()  # by reason
        self.latest: Any = None  # the last time that is not after the window
        self.unread: set[str] = set()  # the other columns, for suggesting a name
        self.notes: list[str] = []
        self.person: str | None = None  # what `Columns.find_person` returned
        self.overlapping: list[tuple[str, str]] = []  # files that share rows, which `prepare` has yet to resolve
        self.cautions: list[str] = []  # what would be refused if an audit used the column
        self.named = [*config.join_keys, *columns.named]  # the columns that a header may have
        self._join_keys = set(map(fold, config.join_keys))
        self._first_spellings: dict[str, str] = {}
        self._loose_names = set(map(loose_name, columns.named))

    def merge(self, other: "Selection") -> None:
        """Add what was left out and noticed in another reading of some of the source."""
        self.read += other.read
        self.dropped.update(other.dropped)
        if other.latest is not None:
            self._advance_latest(other.latest)
        self.unread |= other.unread
        self.notes += other.notes
        self.dates.day_first_seen |= other.dates.day_first_seen

    def note(self, sentence: str) -> None:
        """For the report's appendix."""
        self.notes.append(sentence)

    # Columns

    def choose_columns(self, header: Sequence[str], source: str) -> dict[int, str]:
        """By position, the columns to read: without padding, and in the letter case of the config or first file."""
        if len(header) > MAX_COLUMNS:
            raise InputError(f"{source} has {len(header):,} columns; the limit is {MAX_COLUMNS:,}.")
        names = [visible(name).strip() for name in header]
        n_spellings = Counter(map(fold, set(names)))
        configured = {fold(name): name for name in self.named}
        chosen = {}
        for position, name in enumerate(names):
            if not name:
                continue
            key = fold(name)
            if not self._is_read(name, names):
                self.unread.add(name)
            elif n_spellings[key] > 1:
                chosen[position] = name
            elif key in configured:
                chosen[position] = configured[key]
            else:
                chosen[position] = self._first_spellings.setdefault(key, name)
        return chosen

    def _is_read(self, name: str, header: list[str]) -> bool:
        if self.config.prepare or self.uses(name) or fold(name) in self._join_keys:
            return True
        return self.columns.is_probe and header.count(name) == 1

    def wants(self, name: str) -> bool:
        return self.uses(name) or self.columns.is_probe

    def uses(self, name: str) -> bool:
        """Whether the column is read for more than to see if it is a person id."""
        if not self.columns.only_named:
            return True
        if loose_name(name) in self._loose_names or self.columns.is_in_a_set(name):
            return True
        return name in self.columns.mentioned

    def holds_ids(self, name: str) -> bool:
        return name in self.columns.names or name == self.config.person

    def missing_codes(self, name: str) -> set[str]:
        """Those of data.missing for a column, folded."""
        codes = self.config.missing_in(name, is_amount=name in self.columns.numbers)
        return set(map(fold, codes))

    def take_columns(self, frame: pd.DataFrame, chosen: Mapping[int, str], source: str) -> pd.DataFrame:
        """The chosen columns under their names. One that is given twice, as a join does, must agree with itself."""
        columns: dict[str, pd.Series] = {}
        for position, name in chosen.items():
            cells = frame.iloc[:, position]
            if name in columns:
                if not cells.equals(columns[name]):
                    # Without a header, the name is a cell of the first row.
                    raise InputError(
                        f"{source} has two different columns of one name. Rename one.",
                        cells=f"It is {name!r}.",
                    )
                self.note(f"The column {name!r} is given twice, with the same cells.")
            columns[name] = cells
        return pd.DataFrame(columns, index=frame.index, copy=False)

    def select(self, frame: pd.DataFrame, header: Sequence[str], source: str) -> pd.DataFrame:
        """Choose the columns and take them."""
        chosen = self.choose_columns(header, source)
        return self.take_columns(frame, chosen, source)

    def with_time_column(self, frame: pd.DataFrame) -> pd.DataFrame:
        """With the column that data.time_from makes."""
        date_parts = self.config.time_from
        if not date_parts or not set(date_parts).issubset(frame):
            return frame
        name = str(self.config.time)
        dates = self.dates.from_parts(frame[date_parts])
        return frame.assign(**{name: dates})

    # Rows

    def part_rows(self, n_columns: int) -> int:
        """How many rows a reader should hand on at a time."""
        if self.columns.in_partitions:
            return partition_rows(n_columns)
        return sys.maxsize

    @property
    def can_skip_rows(self) -> bool:
        """Whether rows can be left unread. `prepare` may need them, or may make the time column itself."""
        return self.window is not None and not (self.config.prepare or self.config.is_time_replaced)

    def count_skipped(self, reason: str, count: int) -> None:
        """Count rows that a reader does not hand on."""
        self.read += count
        self.dropped[reason] += count

    def keep_in_window(self, times: pd.Series) -> np.ndarray:
        """Which of these rows to keep. The others are counted as dropped."""
        assert self.window
        is_inside = self.window.holds(times)
        n_dropped = len(times) - int(is_inside.sum())
        n_untimed = int(times.isna().sum())
        self.dropped[NO_TIME] += n_untimed
        self.dropped[OUTSIDE] += n_dropped - n_untimed
        self.note_latest_time(times)
        return is_inside

    def prefilter(self, time_cells: pd.Series) -> np.ndarray:
        """From the time column alone, the rows that a reader need hand on. The others are counted."""
        try:
            times = self.dates.read(time_cells)
        except OpenDateOrderError:  # rows that come later may show which number is the day
            return np.ones(len(time_cells), dtype=bool)
        is_inside = self.keep_in_window(times)
        self.read += len(times) - int(is_inside.sum())
        return is_inside

    def note_latest_time(self, times: pd.Series) -> None:
        assert self.window
        history = self.window.with_history()
        not_later = times[history.holds(times)]
        if len(not_later):
            self._advance_latest(not_later.max())

    def _advance_latest(self, time: Any) -> None:
        if self.latest is None or time > self.latest:
            self.latest = time

    def require_row_limit(self, n_more: int = 0) -> None:
        n_kept = self.read - self.dropped.total()
        if self.is_for_one_run and n_kept + n_more > MAX_ROWS:
            raise InputError(f"The data has more than the limit of {MAX_ROWS:,} rows for one run. Audit it by period.")

    def require_rows(self, n_rows: int) -> None:
        if n_rows:
            return
        subject = "The data"
        if self.window:
            subject = f"Period {self.window.last}"
        reasons = []
        for reason, count in self.dropped.items():
            if count > 0:
                reasons.append(f"{count:,} {reason}")
        message = f"{subject} has no rows"
        if reasons:
            message += f" (dropped: {', '.join(reasons)})"
        raise NoRowsError(f"{message}.", self.latest)
