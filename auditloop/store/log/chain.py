"""Reading the log and adding to it, with any number of writers and no server.

An entry's file is created only if its number is free. A writer that loses that race reads the winner's entry, and
decides again. No file is changed or deleted.
"""

import hashlib
import random
import re
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path, PurePosixPath
from typing import TypeVar

from filelock import FileLock

from auditloop.core.errors import InputError
from auditloop.core.locations import filesystem, is_url
from auditloop.store.folders import LOG
from auditloop.store.log.entry import Entry, file_name
from auditloop.store.log.events import Event
from auditloop.store.log.signing import KEY_VARIABLE, signing_key
from auditloop.store.writer import create_file

LOCK_SECONDS = 300
FIRST_BACKOFF = 0.5  # seconds, at most, that a writer waits after a lost race
LONGEST_BACKOFF = 8.0
_ENTRY_FILE = re.compile(r"\d{9}\.json")
AnEvent = TypeVar("AnEvent", bound=Event)


class Log:
    """Of one audit, as it was when it was last read.

    Attributes:
        home: The audit's folder.
        files: By the number in its name, each file's entry; None if the file does not match its own hashes.
        last_hash: That of the newest entry; None if there is none.
    """

    def __init__(self, home: str) -> None:
        self.home = home.rstrip("/")
        self.location = f"{self.home}/{LOG}"
        self.files: dict[int, Entry | None] = {}
        self.last_hash: str | None = None
        self.refresh()

    @property
    def last_number(self) -> int:
        return next(reversed(self.files), 0)

    @property
    def entries(self) -> list[Entry]:
        """Those that match their own hashes, oldest first."""
        return [entry for entry in self.files.values() if entry]

    def events(self, kind: type[AnEvent]) -> list[tuple[Entry, AnEvent]]:
        """Oldest first, each with its entry."""
        return events_of(self.entries, kind)

    def refresh(self) -> None:
        """Read what has been added since."""
        numbers = self._unread_numbers()
        if numbers and len(numbers) < max(numbers) - self.last_number:
            # A listing that is made while files are added may have a later one and lack an earlier.
            newest = max(numbers)
            numbers = [number for number in self._unread_numbers() if number <= newest]
        if not numbers:
            return
        fs, folder = filesystem(self.location)
        contents = fs.cat_ranges([f"{folder}/{file_name(number)}" for number in numbers], None, None)
        for number, data in zip(numbers, contents, strict=True):
            if isinstance(data, Exception):
                raise data
            self._take(number, data)

    def append(self, decide: Callable[["Log"], Event | None]) -> Entry | None:
        """Add the event that `decide` gives for the log as it then is, if it gives one. It may be asked again."""
        backoff = FIRST_BACKOFF
        while True:
            with self._turn():
                self.refresh()
                event = decide(self)
                if event is None:
                    return None
                self.require_key()
                entry = Entry.of(event, self._name(), self.last_number + 1, self.last_hash)
                if self._create(entry):
                    return entry
            time.sleep(random.uniform(0, backoff))
            backoff = min(2 * backoff, LONGEST_BACKOFF)

    def require_key(self) -> None:
        """An unsigned entry in a signed log would look like a forgery for ever."""
        if signing_key() is None and any(entry.signature for entry in self.entries):
            raise InputError(f"The log {self.location} is signed. To add to it, set {KEY_VARIABLE}.")

    def _name(self) -> str:
        _, path = filesystem(self.home)
        return PurePosixPath(path).name

    def _unread_numbers(self) -> list[int]:
        return [number for number in _listed_numbers(self.location) if number > self.last_number]

    def _take(self, number: int, data: bytes) -> None:
        entry = Entry.decode(data)
        self.files[number] = entry
        self.last_hash = _hash_of(entry, data)

    def _turn(self) -> AbstractContextManager:
        """A disk has no conditional write of a whole file. The system frees the lock of a process that is killed."""
        if is_url(self.home) and not self.home.startswith("file://"):
            return nullcontext()
        _, folder = filesystem(self.location)
        return FileLock(Path(folder, "lock"), LOCK_SECONDS)

    def _create(self, entry: Entry) -> bool:
        """Whether it got its number."""
        data = entry.encode()
        try:
            create_file(f"{self.location}/{file_name(entry.number)}", data)
        except OSError:  # object stores have several ways of saying that another writer was first
            self.refresh()
            if entry.number not in self.files:
                raise
            return self.files[entry.number] == entry  # if only the answer was lost
        self._take(entry.number, data)
        return True


def events_of(entries: Iterable[Entry], kind: type[AnEvent]) -> list[tuple[Entry, AnEvent]]:
    """An entry whose body is withheld gives none."""
    events = []
    for entry in entries:
        if entry.kind == kind.kind and entry.body is not None:
            events.append((entry, kind.model_validate(entry.body)))
    return events


def last_hash(home: str) -> str | None:
    """As `Log.last_hash`, from the newest file alone."""
    location = f"{home}/{LOG}"
    numbers = _listed_numbers(location)
    if not numbers:
        return None
    fs, path = filesystem(f"{location}/{file_name(numbers[-1])}")
    data = fs.cat_file(path)
    return _hash_of(Entry.decode(data), data)


def _hash_of(entry: Entry | None, data: bytes) -> str:
    """A damaged entry must not stop the runs that follow it. `verify` goes on naming it."""
    return entry.sha256 if entry else hashlib.sha256(data).hexdigest()


def _listed_numbers(location: str) -> list[int]:
    fs, folder = filesystem(location)
    numbers = []
    for path in fs.find(folder):
        name = path.removeprefix(f"{folder}/")
        if _ENTRY_FILE.fullmatch(name):
            numbers.append(int(name.removesuffix(".json")))
    return sorted(numbers)
