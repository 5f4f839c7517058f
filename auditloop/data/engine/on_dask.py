"""A Dask cluster as the place where a table's partitions are kept and worked on."""

import operator
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError
from auditloop.core.libraries import ignoring
from auditloop.data.engine.places import Held, Place, Work, buckets
from auditloop.data.engine.queries import ShuffleKey
from auditloop.imports import ONE_AT_A_TIME

LOOK_SECONDS, STUCK_LOOKS = 5.0, 12  # a cluster that stands still for a minute is given up
NEEDS = "Give each worker at least 1.3 GB of memory for each thread, and split any large text file."
_BUCKET = "\0bucket"
_POSITION = "\0position"


class OnDask(Place):
    """Whatever is held is the result of a task, so Dask works it out again if its worker is lost."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self._failure: str | None = None  # once it has been given up

    @property
    def cores(self) -> int:
        return 1  # a worker has a task for each

    def hold(self, value: Any) -> Held:
        with ignoring(UserWarning, "Sending large graph"):  # what is scattered, as it advises, is lost with a worker
            return self._submit(pickle.loads, pickle.dumps(value))

    def fetch(self, held: Held) -> Any:
        self._failure = self._failure or self._wait_for(held)
        if self._failure:
            raise InputError(f"{self._failure} {NEEDS}")
        return held.result()

    def results(self, work: Callable[..., Any], parts: Iterable[Held], *own: Iterable[Any]) -> Iterator[Any]:
        shared, tasks = self.hold(work), zip(parts, *own, strict=True)
        futures = [self._submit(operator.call, shared, part, *map(self.hold, rest)) for part, *rest in tasks]
        while futures:
            yield self.fetch(futures.pop(0))

    def keep(self, works: Iterable[Work], parts: Iterable[Held]) -> list[Held]:
        return [self._submit(operator.call, self.hold(work), part) for work, part in zip(works, parts, strict=False)]

    def keep_and_tell(self, works: Iterable[Work], parts: Iterable[Held]) -> tuple[list[Held], list[Any]]:
        both = self.keep(works, parts)
        kept, told = ([self._submit(operator.getitem, each, side) for each in both] for side in (0, 1))
        del both  # so that Dask may drop each as soon as it has been taken apart
        return kept, [self.fetch(each) for each in told]

    def shuffle(self, parts: Sequence[Held], key: ShuffleKey, head: pd.DataFrame, count: int) -> list[Held]:
        with ONE_AT_A_TIME:
            import dask.dataframe

        bucketed = self.keep(repeat(partial(_with_buckets, key, list(head), count)), parts)
        meta = head.assign(**dict.fromkeys(key.by_column, np.uint64(0)), **{_BUCKET: 0, _POSITION: 0})
        divisions = [*range(count), count - 1]
        with dask.config.set({"dataframe.convert-string": False}):
            frame = dask.dataframe.from_delayed(bucketed, meta=meta, verify_meta=False)
            # Tasks, unlike its peer-to-peer method, take any type of column and redo only what a lost worker held.
            frame = frame.set_index(_BUCKET, divisions=divisions, shuffle_method="tasks")
            by_bucket = self.client.compute(frame.to_delayed())
        return self.keep(repeat(_without_buckets), by_bucket)

    def _wait_for(self, held: Held) -> str | None:
        """Why it will never be done, if so. Dask itself waits for ever on workers that it has paused."""
        looks = 0
        while looks < STUCK_LOOKS:
            try:
                error = held.exception(timeout=LOOK_SECONDS)
            except TimeoutError:
                looks = looks + 1 if self._is_stuck() else 0
            else:
                is_killed_worker = hasattr(error, "last_worker")
                return "One Dask worker after another died on the same partition." if is_killed_worker else None
        return "The Dask workers have stopped, since their memory is full."

    def _is_stuck(self) -> bool:
        workers = self.client.sync(self.client.scheduler.identity)["workers"].values()
        is_busy = any(each["metrics"].get("task_counts", {}).get("executing") for each in workers)
        return not is_busy and any(each["status"] == "paused" for each in workers)

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Held:
        return self.client.submit(function, *arguments, pure=False)


def _with_buckets(key: ShuffleKey, columns: list[str], count: int, frame: pd.DataFrame) -> pd.DataFrame:
    frame = key.added_to(columns, frame)
    return frame.assign(**{_BUCKET: buckets(frame, count), _POSITION: frame.index})


def _without_buckets(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_index(_POSITION).rename_axis(None).sort_index()
