"""Where a table's partitions are kept and worked on: in memory, in a temporary file, or on a Dask cluster."""

import gc
import operator
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

Held = Any  # what a place gives for a value, and takes in its stead
Work = Callable[[Any], Any]
COLLECT_BYTES = 2**27


class InMemory:
    def hold(self, value: Any) -> Held:
        return value

    def fetch(self, held: Held) -> Any:
        return held

    def results(self, work: Work, parts: Iterable[Held]) -> Iterator[Any]:
        """In the order of `parts`."""
        return (work(self.fetch(part)) for part in parts)

    def keep(self, works: Iterable[Work], parts: Iterable[Held]) -> list[Held]:
        """Each part after its own work."""
        return [self.hold(work(self.fetch(part))) for work, part in zip(works, parts, strict=False)]

    def keep_and_tell(self, works: Iterable[Work], parts: Iterable[Held]) -> tuple[list[Held], list[Any]]:
        """The same for works that give two things, of which the first is kept and the second returned."""
        kept, told = [], []
        for work, part in zip(works, parts, strict=False):
            first, second = work(self.fetch(part))
            kept.append(self.hold(first))
            told.append(second)
        return kept, told

    def exchange(self, split: Work, parts: Sequence[Held], count: int, join: Work) -> list[Held]:
        """`split` cuts each part into `count` pieces, and `join` gets the first of each, then the second, and so on."""
        pieces = [[self.hold(piece) for piece in split(self.fetch(part))] for part in parts]
        return [self.hold(join([self.fetch(own[number]) for own in pieces])) for number in range(count)]

    def beside(self) -> "InMemory":
        """A place of the same kind, for what is needed less long."""
        return self


class OnDisk(InMemory):
    """The file has no name, so nothing else can open it, and it is gone however the process ends."""

    def __init__(self) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        self._moved = 0
        weakref.finalize(self, self._file.close)

    def hold(self, value: Any) -> Held:
        with self._lock:
            start = self._file.seek(0, 2)
            try:
                pickle.dump(value, self._file, pickle.HIGHEST_PROTOCOL)
                self._file.flush()
            except OSError as error:
                raise OSError(f"A large table needs room in {tempfile.gettempdir()}: {error}. Set TMPDIR.") from None
            self._collect_after(self._file.tell() - start)
        return self, start

    def fetch(self, held: Held) -> Any:
        place, start = held
        with place._lock:
            place._file.seek(start)
            value = pickle.load(place._file)
            place._collect_after(place._file.tell() - start)
        return value

    def beside(self) -> "OnDisk":
        return OnDisk()

    def _collect_after(self, n_bytes: int) -> None:
        """pandas leaves columns in cycles, and Python's collector goes by the number of objects, not their size."""
        self._moved += n_bytes
        if self._moved > COLLECT_BYTES:
            self._moved = 0
            gc.collect()


class OnDask(InMemory):
    """Whatever is held is the result of a task, so Dask works it out again if its worker is lost."""

    def __init__(self, client: Any) -> None:
        self.client = client

    def hold(self, value: Any) -> Held:
        return self._submit(pickle.loads, pickle.dumps(value))

    def fetch(self, held: Held) -> Any:
        return held.result()

    def results(self, work: Work, parts: Iterable[Held]) -> Iterator[Any]:
        shared = self.hold(work)
        futures = [self._submit(operator.call, shared, part) for part in parts]
        while futures:
            yield futures.pop(0).result()

    def keep(self, works: Iterable[Work], parts: Iterable[Held]) -> list[Held]:
        return [self._submit(operator.call, self.hold(work), part) for work, part in zip(works, parts, strict=False)]

    def keep_and_tell(self, works: Iterable[Work], parts: Iterable[Held]) -> tuple[list[Held], list[Any]]:
        both = self.keep(works, parts)
        kept, told = ([self._submit(operator.getitem, each, side) for each in both] for side in (0, 1))
        del both  # so that Dask may drop each as soon as it has been taken apart
        return kept, [each.result() for each in told]

    def exchange(self, split: Work, parts: Sequence[Held], count: int, join: Work) -> list[Held]:
        splits = self.keep([split] * len(parts), parts)
        pieces = [[self._submit(operator.getitem, own, number) for number in range(count)] for own in splits]
        shared = self.hold(join)
        return [self._submit(operator.call, shared, [own[number] for own in pieces]) for number in range(count)]

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Held:
        return self.client.submit(function, *arguments, pure=False)


Place = InMemory
