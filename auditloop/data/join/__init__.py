"""`data.join`: each row of the source gets the cells of the one row of another table that has its key.

The join is made as the source is read, so all that follows sees one table. `table` reads the other tables, `keys`
matches the rows, and `unmatched` accounts for those that have no match.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError
from auditloop.core.values import fold, loose_name
from auditloop.data.config import Join
from auditloop.data.join.keys import NO_MATCH
from auditloop.data.join.previous import NO_PREVIOUS, period_numbers
from auditloop.data.join.table import JoinedTable, differ, read_table, written_keys
from auditloop.data.selection import Selection
from auditloop.data.sources.parts import FLOAT_EXACT_LIMIT, SourcePart

Reader = Callable[..., Iterable[SourcePart]]  # whose first argument is a Selection


@dataclass(frozen=True)
class Joins:
    """The tables of `data.join`, in its order."""

    tables: Sequence[JoinedTable] = ()

    @classmethod
    def read(cls, selection: Selection, folder: Path, known: dict[str, Any] | None = None) -> "Joins":
        """`known` keeps them for the other periods of a backfill, which then all see the same version of a file."""
        known = {} if known is None else known
        tables = []
        for join in selection.config.join:
            key = repr((join, selection.columns))
            if key not in known:
                with _about(join):
                    known.setdefault(key, read_table(join, folder, selection))
            tables.append(known[key])
            selection.notes += known[key].notes
        return cls(tables)

    @property
    def inputs(self) -> dict[str, str]:
        """SHA-256 by file."""
        by_file: dict[str, str] = {}
        for table in self.tables:
            by_file |= table.inputs
        return by_file

    @property
    def by_name(self) -> dict[str, JoinedTable]:
        """As the report names them."""
        by_name: dict[str, JoinedTable] = {}
        for number, table in enumerate(self.tables, 1):
            name = table.join.path
            if name in by_name or table.join.sheet:
                name += f" ({table.join.sheet or ', '.join(table.join.on)})"
            if name in by_name:
                name += f" ({number})"
            by_name[name] = table
        return by_name

    def reading(self, read: Reader) -> Reader:
        """The same reader, with the tables joined to its parts."""
        return partial(self._read, read)

    def _read(self, read: Reader, selection: Selection, *arguments: Any) -> Iterable[SourcePart]:
        return self.onto(read(selection, *arguments), selection)

    def onto(self, parts: Iterable[SourcePart], selection: Selection) -> Iterator[SourcePart]:
        """The parts, with the same rows in the same order."""
        for part in parts:
            for table in self.tables:
                with _about(table.join):
                    _join(part, table, selection)
            if self.tables:
                self._tidy(part, selection)
            yield part

    def _tidy(self, part: SourcePart, selection: Selection) -> None:
        """Drop the keys that have no other use."""
        config = selection.config
        if config.prepare:
            return
        unused = [name for name in config.join_keys if not selection.wants(name)]
        part.frame = part.frame.drop(columns=unused)
        selection.unread.update(unused)
        lacking = set(selection.columns.required).difference(part.frame, [config.time])
        if lacking:  # the error suggests a name, which may be in any table
            for table in self.tables:
                selection.unread |= table.unread


@contextmanager
def _about(join: Join) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise error.within(f"data.join ({join.path})") from error.__cause__


def _join(part: SourcePart, table: JoinedTable, selection: Selection) -> None:
    join = table.join
    if join.previous:
        _drop_first_period(part, table, selection)
    frame = part.frame
    matches = table.matches(written_keys(part, join.on, selection))
    is_matched = matches != NO_MATCH
    own_names = {fold(name): name for name in frame}
    columns = dict(frame.items())
    for name, column in table.cells.items():
        joined = _take(column, matches, frame.index)
        own_name = own_names.get(fold(name))
        if own_name is None or join.columns:
            columns[own_name or name] = joined
            continue
        if _must_agree(own_name, selection):
            _require_agreement(frame[own_name][is_matched], joined[is_matched], part, selection)
        selection.note(f"The column {own_name!r} is in {join.path} too, and was not taken from there.")
    part.frame = pd.DataFrame(columns, index=frame.index, copy=False)
    part.unmatched = (*part.unmatched, frame.index[~is_matched].to_numpy())


def _drop_first_period(part: SourcePart, table: JoinedTable, selection: Selection) -> None:
    """It is history to the next. Nobody's own history is known in it."""
    (written,) = written_keys(part, [str(table.join.previous)], selection)
    has_no_previous = period_numbers(written) <= table.first_period
    selection.count_skipped(NO_PREVIOUS, int(has_no_previous.sum()))
    part.frame = part.frame[~has_no_previous]


def _take(column: pd.Series, matches: np.ndarray, index: pd.Index) -> pd.Series:
    """Empty for NO_MATCH, in a type that keeps what the other cells say."""
    has_gaps = (matches == NO_MATCH).any()
    if has_gaps and column.dtype == bool:
        column = column.astype("boolean")
    if has_gaps and column.dtype.kind in "iu" and column.abs().max() >= FLOAT_EXACT_LIMIT:
        column = column.convert_dtypes()
    return column.reindex(matches).set_axis(index)


def _must_agree(name: str, selection: Selection) -> bool:
    """Whether a figure would rest on which table's column is taken. A row's id is plainly its own."""
    columns = selection.columns
    config = selection.config
    if name == config.id:
        return False
    features = map(loose_name, columns.for_model or ())
    return name in columns.required or name in config.join_keys or loose_name(name) in features


def _require_agreement(own: pd.Series, joined: pd.Series, part: SourcePart, selection: Selection) -> None:
    n_different = int(differ(own, joined, selection).sum())
    if n_different:
        raise InputError(
            f"{part.source} has the column {own.name!r} too, with other cells in {n_different:,} row(s). "
            "Give the join `columns = [...]`: those that it lists are taken from the joined table, and no others."
        )
