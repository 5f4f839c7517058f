"""The first pass over a source: every part is looked at whole, cut to the window, and kept for typing."""

import copy
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from auditloop.core.column_patterns import is_pattern, matching, require_match
from auditloop.core.errors import InputError, listing, require_columns, suggest
from auditloop.core.progress import counted
from auditloop.core.values import loose_name
from auditloop.data.engine.partitions import without_rows
from auditloop.data.engine.places import Held, InDatabase, Place
from auditloop.data.parsing.column_types import ColumnTypes
from auditloop.data.parsing.dates import OpenDateOrderError
from auditloop.data.selection import Selection
from auditloop.data.sources.parts import SourcePart

MEMORY_CELLS = 15_000_000  # past this many, rows that need not be held whole are kept in DuckDB


def is_large(n_rows: int, n_columns: int) -> bool:
    return n_rows * n_columns > MEMORY_CELLS


@dataclass
class Kept:
    """A part whose rows are elsewhere."""

    part: SourcePart  # with its columns alone
    n_rows: int
    lines: range | np.ndarray
    held: Held

    @classmethod
    def of(cls, part: SourcePart, held: Held) -> "Kept":
        index = part.frame.index
        is_run = len(index) > 0 and index[-1] - index[0] + 1 == len(index)
        lines = range(index[0], index[-1] + 1) if is_run else index.to_numpy()
        return cls(replace(part, frame=without_rows(part.frame)), len(index), lines, held)


@dataclass
class Scan:
    selection: Selection
    types: ColumnTypes
    may_spill: bool = False
    place: Place = field(default_factory=Place)
    kept: list[Kept] = field(default_factory=list)

    @classmethod
    def of(cls, parts: Iterable[SourcePart], selection: Selection, may_spill: bool) -> "Scan":
        scan, undated = cls(selection, ColumnTypes(selection, bool(selection.config.prepare)), may_spill), []
        for part in counted(parts, "rows read", size=lambda part: len(part.frame)):
            selection.read += len(part.frame)
            part.frame = selection.with_time_column(part.frame)
            if not selection.config.prepare:
                require_named_columns(part.frame, selection, f" in {part.source}" if part.file else "")
            scan.types.profile(part)
            try:
                scan.add(part)
            except OpenDateOrderError:  # another file may show which number is the day
                undated.append(len(scan.kept))
                scan.add(part, cut=False)
        for place in undated:
            scan.add(scan.fetch(scan.kept[place]))
            scan.kept[place] = scan.kept.pop()
        return scan

    @property
    def is_in_memory(self) -> bool:
        return type(self.place) is Place

    @property
    def n_rows(self) -> int:
        return sum(each.n_rows for each in self.kept)

    def add(self, part: SourcePart, cut: bool = True) -> None:
        if cut and not self.selection.config.prepare:
            cut_to_window(part, self.selection)
        self.selection.require_row_limit()
        if self.may_spill and self.is_in_memory and is_large(self.n_rows + len(part.frame), part.frame.shape[1]):
            self.place = InDatabase()
            for each in self.kept:
                each.held = self.place.hold(each.held)
        self.kept.append(Kept.of(part, self.place.hold(part.frame)))

    def fetch(self, kept: Kept) -> SourcePart:
        return replace(kept.part, frame=self.place.fetch(kept.held))

    def leave_out(self, by_file: dict[str, np.ndarray], reason: str) -> None:
        """Drop the rows that each file's mask marks."""
        starts = Counter[str]()
        remaining = []
        for kept in self.kept:
            source = kept.part.source
            start = starts[source]
            starts[source] += kept.n_rows
            if source not in by_file:
                remaining.append(kept)
                continue
            is_wanted = ~by_file[source][start : start + kept.n_rows]
            self.selection.dropped[reason] += int((~is_wanted).sum())
            if is_wanted.any():
                part = self.fetch(kept)
                part.frame = part.frame[is_wanted]
                remaining.append(Kept.of(part, self.place.hold(part.frame)))
        self.kept = remaining

    def finish(self) -> None:
        """Forget the parts that have no rows, and say if the rest differ in their columns."""
        self.kept = [each for each in self.kept if each.n_rows]
        layouts = Counter(name for each in self.kept for name in each.part.frame)
        uneven = [name for name, count in layouts.items() if count < len(self.kept)]
        if not uneven or self.selection.config.prepare:
            return
        for name in uneven:
            self._require_unused_by_model(name)
        note = f"Not every file has the column(s) {listing(sorted(uneven))}; there they are missing."
        self.selection.notes.append(note)

    def _require_unused_by_model(self, name: str) -> None:
        """A model would take a whole file's cells for empty ones, and answer."""
        features = self.selection.columns.for_model
        if features is not None and loose_name(name) not in map(loose_name, features):
            return
        lacking = [kept.part.source for kept in self.kept if name not in kept.part.frame]
        advice = "or list the model's columns in model.features" if features is None else "or in data.prepare"
        raise InputError(
            f"{lacking[0]} lacks the column {name!r}, which other files have and the model "
            f"{'may take' if features is None else 'takes'}. Add it to the file, {advice}."
        )


class SharedScans:
    """For the periods of one backfill: a source that cannot be read by period is read once."""

    def __init__(self) -> None:
        self._scans: dict[str, Scan] = {}
        self._lock = threading.Lock()
        self.joined_tables: dict[str, object] = {}

    def scan(self, read: Callable[[Selection], Iterable[SourcePart]], selection: Selection, may_spill: bool) -> Scan:
        with self._lock:
            key = repr(selection.columns)  # which a period's own model may change
            if key not in self._scans:
                every_row = Selection(selection.config, replace(selection.columns, in_partitions=True), None)
                every_row.is_for_one_run = False
                self._scans[key] = Scan.of(read(every_row), every_row, may_spill=True)
            whole = self._scans[key]
        selection.merge(whole.selection)
        types = copy.copy(whole.types)
        types.selection = selection
        scan = Scan(selection, types, may_spill)
        selection.is_for_one_run = False  # until the other periods' rows have been counted out
        for kept in whole.kept:
            scan.add(whole.fetch(kept))
        selection.is_for_one_run = True
        selection.require_row_limit()
        return scan


def cut_to_window(part: SourcePart, selection: Selection) -> None:
    config, frame = selection.config, part.frame
    if config.time:
        frame = frame.assign(**{config.time: selection.dates.read(frame[config.time])})
    if config.label_time:
        # Read whole if it can be, for the order of day and month that it shows. A bad cell stops only its own period.
        with suppress(InputError):
            frame = frame.assign(**{config.label_time: selection.dates.read(frame[config.label_time])})
    part.frame = frame[selection.keep_in_window(frame[config.time])] if selection.window else frame


def require_named_columns(frame: pd.DataFrame, selection: Selection, where: str) -> None:
    for name, key in selection.columns.required.items():
        if name in frame:
            continue
        columns = [*frame, *selection.unread - {name}]
        if not any(required in frame for required in selection.columns.required):  # its "header" may be a row of cells
            raise InputError(
                f"{key}{where} names the column {name!r}, which the data lacks.", cells=suggest(name, columns)
            )
        require_columns(columns, [name], key + where)
    for name, key in selection.columns.sets.items():
        if is_pattern(name) and not matching(frame, [name]):
            require_match([*frame, *selection.unread], name, key + where)
