"""A table in partitions, and the few things that can be done to one without holding it whole.

What is sent to a partition must be picklable, so it is a function or a `partial` of one, and never a lambda.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd

from auditloop.core.progress import counted
from auditloop.core.text import TEXT
from auditloop.data.engine.places import Held, InMemory, Place

PARTITION_ROWS, PARTITION_CELLS = 400_000, 5_000_000
SAMPLE_ROWS = 400_000  # for what has to be fitted
DRAW = "\0draw"  # the column of each person's, or row's, random number from 0 to 1
Reduce = Callable[[pd.DataFrame], Any]


def partition_rows(n_columns: int) -> int:
    return min(PARTITION_ROWS, max(1000, PARTITION_CELLS // max(1, n_columns)))


class Rows:
    """Every partition has the columns and types of `head`, and is indexed by its rows' positions in the whole."""

    def __init__(self, place: Place, parts: Sequence[Held], head: pd.DataFrame, n_rows: int) -> None:
        self.place, self.parts, self.head, self.n_rows = place, parts, head, n_rows
        self._counts: dict[str, pd.Series] = {}

    @classmethod
    def of(cls, table: "pd.DataFrame | Rows") -> "Rows":
        """A frame is one partition."""
        if isinstance(table, Rows):
            return table
        return cls(InMemory(), [table.reset_index(drop=True)], table.head(0), len(table))

    def __len__(self) -> int:
        return self.n_rows

    @property
    def is_in_memory(self) -> bool:
        return type(self.place) is InMemory

    def each(self, work: Callable[..., Any], *own: Iterable[Any]) -> Iterator[Any]:
        """What `work` makes of each partition. As with `map`, each of `own` gives it a further argument."""
        return counted(self.place.results(work, self.parts, *own), "partitions", len(self.parts))

    def first(self) -> Any:
        return self.place.fetch(self.parts[0])

    def add_up(self, work: Reduce) -> Any:
        """The sum of what `work` makes of each partition. See `added`."""
        return reduce(added, self.each(work))

    def counts(self, column: str) -> pd.Series:
        """How many rows have each value that is not missing."""
        if column not in self._counts:
            self._counts[column] = self.add_up(partial(count_values, column))
        return self._counts[column]

    def gather(self, choose: Reduce) -> pd.DataFrame:
        """The frames that `choose` makes of each partition, as one."""
        frames = list(self.each(choose))
        return frames[0] if len(frames) == 1 else pd.concat(frames)

    def whole(self, columns: Iterable[str] | None = None) -> pd.DataFrame:
        return self.gather(partial(_take, None if columns is None else list(columns)))

    def changed(self, change: Reduce, head: pd.DataFrame) -> "Rows":
        place = self.place.beside()
        return Rows(place, place.keep(repeat(change), self.parts), head, self.n_rows)

    def where(self, chosen: np.ndarray) -> "Rows":
        """Some of the rows, numbered afresh. `chosen` is a mask over all."""
        masks = np.split(chosen, np.cumsum(list(self.each(len)))[:-1])
        starts = np.cumsum([0, *(mask.sum() for mask in masks)]).tolist()
        used = [number for number, mask in enumerate(masks) if mask.any()]
        place, works = self.place.beside(), [partial(_chosen, masks[number], starts[number]) for number in used]
        return Rows(place, place.keep(works, [self.parts[number] for number in used]), self.head, starts[-1])

    def regrouped(
        self, columns: Iterable[str], person: str | None, seed: int, together: Reduce | None = None
    ) -> "Rows":
        """These columns and DRAW, in partitions that depend on the rows alone and not on their order or files.

        A person's rows are in one partition, and have one draw. So are other rows that are alike in the frame that
        `together` makes of them.
        """
        names = sorted(dict.fromkeys(columns), key=str)
        count = max(1, -(-self.n_rows // partition_rows(len(names))))
        place, split = self.place.beside(), partial(_split, names, person, together, count)
        parts = place.exchange(split, self.parts, count, partial(_join, person, seed))
        return Rows(place, parts, self.head[names].assign(**{DRAW: 0.0}), self.n_rows)

    def sample(self, columns: Iterable[str], person: str | None, seed: int) -> pd.DataFrame:
        """All rows of a small table; of a large one, about SAMPLE_ROWS, of whole people."""
        if self.n_rows <= SAMPLE_ROWS:
            return self.whole(dict.fromkeys(columns)).sort_index()
        drawn = self if DRAW in self.head else self.regrouped(columns, person, seed)
        return drawn.gather(partial(_drawn_under, SAMPLE_ROWS / self.n_rows)).drop(columns=DRAW)


def added(first: Any, second: Any) -> Any:
    """Numbers and arrays add; so do the counts of two Series, and the members of dicts, lists and dataclasses.

    Sets are united, and flags are true if either is.
    """
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, pd.Series):
        both = pd.concat([first, second])
        total = both.groupby(level=list(range(both.index.nlevels)), sort=False, observed=True).sum()
        if isinstance(both.index, pd.MultiIndex) and both.index.nlevels == 1:
            total.index = pd.MultiIndex.from_arrays([total.index])
        return total
    if isinstance(first, dict):
        return {key: added(first.get(key), second.get(key)) for key in first | second}
    if isinstance(first, list | tuple):
        return [added(*pair) for pair in zip(first, second, strict=True)]
    if isinstance(first, bool | np.bool_ | set):
        return first | second
    if dataclasses.is_dataclass(first) and not hasattr(first, "__add__"):
        names = [field.name for field in dataclasses.fields(first)]
        return type(first)(*(added(getattr(first, name), getattr(second, name)) for name in names))  # type: ignore[misc]
    return first + second


def without_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """Its columns and types. Even a copy of `head(0)` would keep all of its text in memory."""
    return frame.take([])


def count_values(column: str, frame: pd.DataFrame) -> pd.Series:
    counts = frame[column].value_counts(sort=False)
    return counts[counts > 0].astype(np.int64)


def hashes(cells: pd.DataFrame | pd.Series) -> np.ndarray:
    return pd.util.hash_pandas_object(cells, index=False).to_numpy()


def split_by(numbers: np.ndarray, count: int, frame: pd.DataFrame) -> list[pd.DataFrame]:
    """The rows whose number is 0, then those with 1, and so on up to `count`."""
    numbers = numbers.astype(np.int32)
    order = np.argsort(numbers, kind="stable")
    return [frame.take(rows) for rows in np.split(order, np.searchsorted(numbers[order], np.arange(1, count)))]


def _take(columns: list[str] | None, frame: pd.DataFrame) -> pd.DataFrame:
    return frame if columns is None else frame[columns]


def _chosen(mask: np.ndarray, start: int, frame: pd.DataFrame) -> pd.DataFrame:
    return frame[mask].set_axis(pd.RangeIndex(start, start + mask.sum()))


def _drawn_under(share: float, frame: pd.DataFrame) -> pd.DataFrame:
    return frame[frame[DRAW] < share]


_ROW, _PERSON = "\0row", "\0person"


def _split(
    columns: list[str], person: str | None, together: Reduce | None, count: int, frame: pd.DataFrame
) -> list[pd.DataFrame]:
    frame = frame[columns]
    content = hashes(frame)
    key = content if together is None else hashes(together(frame))
    frame = frame.assign(**{_ROW: content})
    if person:
        names = frame[person]
        # Within a partition an id has one spelling already. Between partitions, that is too much to remember.
        frame[_PERSON] = hashes(names.str.lower() if names.dtype == TEXT else names)
        key = np.where(names.notna(), frame[_PERSON], key)
    if count == 1:
        return [frame]
    return split_by(key % np.uint64(count), count, frame)


def _join(person: str | None, seed: int, pieces: list[pd.DataFrame]) -> pd.DataFrame:
    frame = pd.concat(pieces)
    frame = frame.take(np.argsort(frame[_ROW].to_numpy(), kind="stable"))
    content = frame.pop(_ROW).to_numpy()
    copy = np.arange(len(frame)) - np.searchsorted(content, content)  # among rows that are just alike
    key = _mixed(content) + copy.astype(np.uint64)
    if person:
        of_person = frame.pop(_PERSON).to_numpy()
        key = np.where(frame[person].notna(), of_person, key)
        _, first, same = np.unique(of_person, return_index=True, return_inverse=True)
        frame[person] = frame[person].array.take(first[same])
    draws = _mixed(key + _mixed(np.array([seed], dtype=np.uint64))) >> np.uint64(11)
    return frame.assign(**{DRAW: draws / 2.0**53})


def _mixed(numbers: np.ndarray) -> np.ndarray:
    return pd.util.hash_array(numbers)
