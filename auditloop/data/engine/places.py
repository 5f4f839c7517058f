"""Where a table's partitions are kept and worked on: in memory, or in a temporary file. See also `on_dask`."""

import gc
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from auditloop.core.cores import cpu_count

Held = Any  # what a place gives for a value, and takes in its stead
Work = Callable[[Any], Any]
COLLECT_BYTES = 2**27


class InMemory:
    @property
    def cores(self) -> int:
        """How many the work on one partition may use."""
        return cpu_count()

    def hold(self, value: Any) -> Held:
        return value

    def fetch(self, held: Held) -> Any:
        return held

    def results(self, work: Callable[..., Any], parts: Iterable[Held], *own: Iterable[Any]) -> Iterator[Any]:
        """In the order of `parts`. As with `map`, each of `own` gives each part a further argument."""
        return (work(self.fetch(part), *rest) for part, *rest in zip(parts, *own, strict=True))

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


Place = InMemory
