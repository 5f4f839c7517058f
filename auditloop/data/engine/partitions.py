"""A table in partitions, and the few things that can be done to one without holding it whole.

What is sent to a partition must be picklable, so it is a function or a `partial` of one, and never a lambda.
"""

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import repeat
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from auditloop.core.progress import counted
from auditloop.data.engine import draws, queries
from auditloop.data.engine.cells import from_stored_cells, has_own_cells
from auditloop.data.engine.draws import DRAW
from auditloop.data.engine.places import Held, Place
from auditloop.data.engine.queries import CONTENT, KEY, PERSON, Query, ShuffleKey
from auditloop.data.engine.sums import added

PARTITION_ROWS = 400_000
PARTITION_CELLS = 5_000_000
SAMPLE_ROWS = 400_000  # for what has to be fitted
Reduce = Callable[[pd.DataFrame], Any]
Tabulate = Callable[[pd.DataFrame, np.ndarray], Any]
Fact = TypeVar("Fact")
_MAX_COMBINATIONS = 5000  # in a partition
_TOGETHER = "\0together"


def partition_rows(n_columns: int) -> int:
    affordable = PARTITION_CELLS // max(1, n_columns)
    return min(PARTITION_ROWS, max(1000, affordable))


class Rows:
    """Every partition has the columns and types of `head`, and is indexed by its rows' positions in the whole."""

    def __init__(self, place: Place, parts: Sequence[Held], head: pd.DataFrame, n_rows: int) -> None:
        self.place = place
        self.parts = parts
        self.head = head
        self.n_rows = n_rows
        self._facts: dict[Hashable, Any] = {}
        self._joint: _Joint | None = None

    @classmethod
    def of(cls, table: "pd.DataFrame | Rows") -> "Rows":
        """A frame is one partition."""
        if isinstance(table, Rows):
            return table
        return cls(Place(), [table.reset_index(drop=True)], table.head(0), len(table))

    def __len__(self) -> int:
        return self.n_rows

    @property
    def is_in_memory(self) -> bool:
        return type(self.place) is Place

    # Work on frames

    def each(self, work: Callable[..., Any], *own: Iterable[Any]) -> Iterator[Any]:
        """What `work` makes of each partition. As with `map`, each of `own` gives it a further argument."""
        return _with_progress(self.place.results(work, self.parts, *own), len(self.parts))

    def first(self) -> Any:
        return self.place.fetch(self.parts[0])

    def add_up(self, work: Reduce) -> Any:
        """The sum of what `work` makes of each partition. See `added`."""
        return reduce(added, self.each(work))

    def gather(self, choose: Reduce) -> pd.DataFrame:
        """The frames that `choose` makes of each partition, as one."""
        frames = list(self.each(choose))
        return frames[0] if len(frames) == 1 else pd.concat(frames)

    def whole(self, columns: Iterable[str] | None = None) -> pd.DataFrame:
        rows = self if columns is None else self.select(columns)
        return rows.gather(_itself)

    def once(self, name: Hashable, find: Callable[[], Fact]) -> Fact:
        """For a fact about these rows that several stages need."""
        if name not in self._facts:
            self._facts[name] = find()
        return self._facts[name]

    def cells_at(self, positions: np.ndarray, column: str) -> pd.Series:
        """Of a few rows, by position."""
        found = self.select([column]).gather(partial(_rows_at, np.unique(positions)))
        return found[column]

    # Queries

    def answers(self, query: Query, then: Callable[[pa.Table], Any]) -> Iterator[Any]:
        """What `then` makes of the query's answer in each partition."""
        return _with_progress(self.place.answers(query, then, self.parts), len(self.parts))

    def counts(self, column: str) -> pd.Series:
        """How many rows have each value that is not missing, in the order of their first rows or of the categories."""
        return self.once(("counts", column), partial(self.tabulate, [column], _count_values))

    def tabulate(self, columns: list[str], count: Tabulate) -> Any:
        """The sum of what `count` makes of rows of these columns, and of how many rows each stands for."""
        if self._joint is not None and set(columns).issubset(self._joint.cells):
            return count(self._joint.cells[columns], self._joint.n_rows)
        if not self._is_worth_a_query(columns):
            return self.select(columns).add_up(partial(_count_each_row, count))
        count_distinct = partial(_count_distinct_rows, count, self.head[columns].dtypes)
        return reduce(added, self.answers(queries.distinct_rows(columns), count_distinct))

    def tabulate_ahead(self, columns: Iterable[str]) -> None:
        """One pass for all later counts of these columns, if few combinations of their values occur."""
        names = list(dict.fromkeys(columns))
        if not names or not self._is_worth_a_query(names):
            return
        answers = []
        for answer in self.answers(queries.distinct_rows(names), _if_few_rows):
            if answer is None:
                return
            answers.append(answer)
        self._joint = _count_distinct_rows(_Joint, self.head[names].dtypes, pa.concat_tables(answers))

    def _is_worth_a_query(self, columns: list[str]) -> bool:
        """A frame in memory is counted before a query is planned."""
        return not self.is_in_memory and all(map(has_own_cells, self.head[columns].dtypes))

    def hashes(self, columns: Iterable[str], rounded: Sequence[str] = ()) -> Iterator[np.ndarray]:
        """Of each partition's rows, in any order of the columns. See `queries.row_hashes`."""
        query = queries.row_hashes(sorted(columns, key=str), rounded)
        held = self.once((query.sql, *query.columns), partial(self._hold_hashes, query))
        return (self.place.fetch(part)["hash"].to_numpy() for part in held)

    def _hold_hashes(self, query: Query) -> list[Held]:
        """The search for duplicates, the digest and the checksum often ask for the same."""
        by_partition = self.answers(query, queries.first_column)
        return [self.place.hold(pd.DataFrame({"hash": hashes})) for hashes in by_partition]

    # Other tables

    def select(self, columns: Iterable[str]) -> "Rows":
        names = list(dict.fromkeys(columns))
        return Rows(self.place, self.place.select(self.parts, names), self.head[names], self.n_rows)

    def for_lookup(self, columns: Iterable[str]) -> "Rows":
        """For work that only looks up these columns' values. Text that is stored as codes comes as categories."""
        parts = self.place.with_categories(self.parts, list(columns))
        return Rows(self.place, parts, self.head, self.n_rows)

    def changed(self, change: Reduce, head: pd.DataFrame) -> "Rows":
        parts = self.place.keep(repeat(change), _with_progress(self.parts, len(self.parts)))
        return Rows(self.place, parts, head, self.n_rows)

    def where(self, chosen: np.ndarray) -> "Rows":
        """Some of the rows, numbered afresh. `chosen` is a mask over all."""
        sizes = list(self.select([]).each(len))
        masks = np.split(chosen, np.cumsum(sizes)[:-1])
        works = []
        parts = []
        n_rows = 0
        for mask, part in zip(masks, self.parts, strict=True):
            if mask.any():
                works.append(partial(_chosen, mask, n_rows))
                parts.append(part)
                n_rows += int(mask.sum())
        return Rows(self.place, self.place.keep(works, parts), self.head, n_rows)

    def shuffled(self, key: ShuffleKey, columns: Iterable[str], n_parts: int | None = None) -> "Rows":
        """These columns and KEY. Rows with the same key are in one partition."""
        head = self.head[list(dict.fromkeys(columns))]
        n_parts = n_parts or self._n_parts(head.shape[1])
        parts = self.place.shuffle(self.parts, key, head, n_parts)
        keys = dict.fromkeys(key.by_column, np.uint64(0))
        return Rows(self.place, parts, head.assign(**keys), self.n_rows)

    def by_person(self, columns: Iterable[str], person: str) -> "ByPerson":
        """At least these columns, with a person's rows in one partition."""
        if len(self.parts) == 1:
            return ByPerson(self, person)
        names = list(columns)
        rows = self._facts.get(("by person", person))
        if rows is None or not set(names).issubset(rows.head):
            rows = self._facts["by person", person] = self.shuffled(ShuffleKey.person(person), names)
        return ByPerson(rows, KEY)

    def regrouped(
        self,
        columns: Iterable[str],
        person: str | None,
        seed: int,
        together: Reduce | None = None,
        then: Reduce | None = None,
        without: Collection[str] = (),
    ) -> "Rows":
        """These columns and DRAW, in partitions that depend on the rows alone and not on their order or files.

        A person's rows are in one partition, and have one draw. So are other rows that are alike in the frame that
        `together` makes of them. Each partition is kept as `then` changes it. The columns `without` tell
        rows and people apart like the others, but are not kept.
        """
        rows = self.select(sorted(columns, key=str))
        names = list(rows.head)
        kept = [name for name in names if name not in without]
        n_parts = self._n_parts(len(names))
        groups = [list(rows.parts)]
        if n_parts > 1:
            alike = names
            if together and (not person or self._has_missing(person)):
                add_key = partial(_with_hash_of, together)
                rows = rows.changed(add_key, add_key(rows.head))
                alike = [_TOGETHER]
            key = ShuffleKey.for_draws(list(rows.head), person, alike)
            shuffled = rows.shuffled(key, kept, n_parts).select([*kept, CONTENT, PERSON])
            groups = [[part] for part in shuffled.parts]
        then = then or _itself
        draw = partial(_drawn, person, seed, kept, then)
        parts = self.place.keep(repeat(draw), _with_progress(groups, len(groups)))
        head = self.head[kept].assign(**{DRAW: 0.0})
        return Rows(self.place, parts, then(head), self.n_rows)

    def sample(self, columns: Iterable[str], person: str | None, seed: int) -> pd.DataFrame:
        """All rows of a small table; of a large one, about SAMPLE_ROWS, of whole people."""
        names = list(columns)
        is_small = self.n_rows <= SAMPLE_ROWS
        may_split_people = person in names and len(self.parts) > 1
        rows = self
        if DRAW not in self.head and (may_split_people or not is_small):
            rows = self.regrouped(names, person, seed)
        if is_small:
            return rows.whole(names).sort_index()
        drawn = rows.gather(partial(draws.drawn_under, SAMPLE_ROWS / self.n_rows))
        return drawn.drop(columns=DRAW)

    def _has_missing(self, column: str) -> bool:
        query = Query("SELECT count(*) > count(c0) FROM rows", [column])
        return any(self.answers(query, queries.first_column))

    def _n_parts(self, n_columns: int) -> int:
        return max(1, math.ceil(self.n_rows / partition_rows(n_columns)))


class ByPerson(NamedTuple):
    rows: Rows
    person: str  # the column that tells people apart there


class _Joint(NamedTuple):
    cells: pd.DataFrame
    n_rows: np.ndarray  # that each of its rows stands for


def without_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """Its columns and types. Even a copy of `head(0)` would keep all of its text in memory."""
    return frame.take([])


def _with_progress(by_partition: Iterable[Any], n_parts: int) -> Iterator[Any]:
    return counted(by_partition, "partitions", n_parts)


def _itself(frame: pd.DataFrame) -> pd.DataFrame:
    return frame


def _rows_at(positions: np.ndarray, frame: pd.DataFrame) -> pd.DataFrame:
    return frame.loc[frame.index.intersection(positions)]


def _chosen(mask: np.ndarray, start: int, frame: pd.DataFrame) -> pd.DataFrame:
    return frame[mask].set_axis(pd.RangeIndex(start, start + mask.sum()))


def _with_hash_of(together: Reduce, frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(**{_TOGETHER: draws.hashes(together(frame))})


def _drawn(person: str | None, seed: int, kept: list[str], then: Reduce, frames: list[pd.DataFrame]) -> Any:
    frame = pd.concat(frames)
    if CONTENT not in frame:
        frame = draws.with_hashes(person, frame)
    return then(draws.with_draws(person, seed, frame[[*kept, CONTENT, PERSON]]))


def _if_few_rows(answer: pa.Table) -> pa.Table | None:
    return answer if len(answer) <= _MAX_COMBINATIONS else None


def _count_each_row(count: Tabulate, frame: pd.DataFrame) -> Any:
    return count(frame, np.ones(len(frame), dtype=np.int64))


def _count_distinct_rows(count: Tabulate, dtypes: pd.Series, answer: pa.Table) -> Any:
    *values, n_rows = answer.columns
    columns = {}
    for (name, dtype), cells in zip(dtypes.items(), values, strict=True):
        columns[name] = from_stored_cells(cells, dtype)
    return count(pd.DataFrame(columns), n_rows.to_numpy())


def _count_values(frame: pd.DataFrame, n_rows: np.ndarray) -> pd.Series:
    column = frame.iloc[:, 0]
    codes, distinct = pd.factorize(column, sort=isinstance(column.dtype, pd.CategoricalDtype))
    with_missing_first = np.bincount(codes + 1, n_rows, len(distinct) + 1)
    counts = with_missing_first[1:].astype(np.int64)
    return pd.Series(counts, distinct.rename(column.name), name="count")
