"""Where a table's partitions are kept and worked on: in memory, or in DuckDB. See also `on_dask`."""

import gc
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import repeat
from operator import itemgetter, methodcaller
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from auditloop.core.cores import cpu_count
from auditloop.data.engine.database import Database
from auditloop.data.engine.queries import KEY, Query, ShuffleKey
from auditloop.data.engine.shuffle import shuffled
from auditloop.data.engine.stored import StoredFrame, StoredObject

Held = Any  # what a place gives for a value, and takes in its stead
Work = Callable[[Any], Any]
READ_AHEAD = 2  # partitions


class Place:
    """This process's memory."""

    @property
    def cores(self) -> int:
        """How many the work on one partition may use."""
        return cpu_count()

    def hold(self, value: Any) -> Held:
        return value

    def fetch(self, held: Held) -> Any:
        """A list of what is held stands for the list of those values, here and in the other methods."""
        return held

    def results(self, work: Callable[..., Any], parts: Iterable[Held], *own: Iterable[Any]) -> Iterator[Any]:
        """In the order of `parts`. As with `map`, each of `own` gives each part a further argument."""
        for value, *arguments in zip(self._values(parts), *own, strict=True):
            yield work(value, *arguments)

    def _values(self, parts: Iterable[Held]) -> Iterator[Any]:
        return map(self.fetch, parts)

    def answers(self, query: Query, then: Work, parts: Iterable[Held]) -> Iterator[Any]:
        """What `then` makes of the query's answer in each part."""
        return self.results(partial(_answer, query, then), parts)

    def keep(self, works: Iterable[Work], parts: Iterable[Held]) -> list[Held]:
        """Each part after its own work."""
        return [self.hold(work(value)) for work, value in zip(works, self._values(parts), strict=False)]

    def keep_and_tell(self, works: Iterable[Work], parts: Iterable[Held]) -> tuple[list[Held], list[Any]]:
        """The same for works that give two things, of which the first is kept and the second returned."""
        kept = []
        told = []
        parts = list(parts)
        for work, part, value in zip(works, parts, self._values(parts), strict=False):
            first, second = work(value)
            kept.append(self._hold_in_place_of(part, value, first))
            told.append(second)
        return kept, told

    def _hold_in_place_of(self, part: Held, value: Any, result: Any) -> Held:
        return self.hold(result)

    def select(self, parts: Sequence[Held], columns: list[str]) -> list[Held]:
        return self.keep(repeat(itemgetter(columns)), parts)

    def with_categories(self, parts: Sequence[Held], columns: list[str]) -> Sequence[Held]:
        return parts

    def shuffle(self, parts: Sequence[Held], key: ShuffleKey, head: pd.DataFrame, count: int) -> list[Held]:
        """The columns of `head` and KEY, in `count` parts by the remainder of KEY. Rows keep their order."""
        frame = pd.concat(key.added_to(list(head), part) for part in parts)
        rows_of = frame.groupby(buckets(frame, count)).indices
        return [frame.take(rows_of.get(bucket, [])) for bucket in range(count)]


class InDatabase(Place):
    """For a table that is too large for memory."""

    def __init__(self) -> None:
        self._database = Database()

    def hold(self, value: Any) -> Held:
        if isinstance(value, pd.DataFrame):
            return StoredFrame.of(value, self._database)
        return StoredObject.of(value, self._database)

    def fetch(self, held: Held) -> Any:
        if isinstance(held, list):
            return [each.value() for each in held]
        return held.value()

    def answers(self, query: Query, then: Work, parts: Iterable[Held]) -> Iterator[Any]:
        return map(then, self._read(methodcaller("answer", query), parts))

    def _values(self, parts: Iterable[Held]) -> Iterator[Any]:
        for value in self._read(self.fetch, parts):
            gc.collect(1)  # pandas leaves the last partition in cycles, and Python collects by objects, not by size
            yield value

    def _read(self, read: Work, parts: Iterable[Held]) -> Iterator[Any]:
        """Threads pay only where rows have to come back from the disk."""
        self._database.drop_unused()
        return _ahead(read, parts) if self._database.has_spilled else map(read, parts)

    def _hold_in_place_of(self, part: Held, value: Any, result: Any) -> Held:
        """Typing changes no cell of a clean Parquet file, which is then not stored twice."""
        is_one_frame = isinstance(part, list) and len(part) == 1
        reused = part[0].reused_for(result, value[0]) if is_one_frame else None
        return reused or self.hold(result)

    def select(self, parts: Sequence[Held], columns: list[str]) -> list[Held]:
        return [part.select(columns) for part in parts]

    def with_categories(self, parts: Sequence[Held], columns: list[str]) -> Sequence[Held]:
        return [part.with_categories(columns) for part in parts]

    def shuffle(self, parts: Sequence[Held], key: ShuffleKey, head: pd.DataFrame, count: int) -> list[Held]:
        return shuffled(parts, key, list(head), count)


def buckets(frame: pd.DataFrame, count: int) -> np.ndarray:
    remainders = frame[KEY].to_numpy() % np.uint64(count)
    return remainders.astype(np.int64)


def _ahead(read: Work, parts: Iterable[Held]) -> Iterator[Any]:
    """Each part as it is read. DuckDB reads the next ones meanwhile, which it can do beside Python."""
    pending = deque[Future]()
    with ThreadPoolExecutor(READ_AHEAD) as pool:
        for part in parts:
            pending.append(pool.submit(read, part))
            if len(pending) > READ_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _answer(query: Query, then: Callable[[pa.Table], Any], frame: pd.DataFrame) -> Any:
    return then(query.on_frame(frame))
