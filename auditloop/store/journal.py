"""What the webhook has been told, and is still owed: a transactional outbox in OUT/<name>/webhook/.

A call is written to the next numbered entry before it is made, and marked once it has been answered. No file is
changed or deleted, so it works on write-once storage too.
"""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from auditloop.core.locations import filesystem, is_url
from auditloop.store.folders import WEBHOOK
from auditloop.store.writer import create_file, replace_file

LOCK_SECONDS = 300
Call = dict[str, Any]  # the body of a POST
OpenBreaches = dict[str, dict[str, Any]]  # by key


class Entry(BaseModel):
    """
    Args:
        events: The ids of the runs and withdrawals that it accounts for.
        open_breaches: By length of period, those that the receiver knows of once it has the calls.
        calls: In the order in which they are made.
    """

    events: list[str] = []
    open_breaches: dict[str, OpenBreaches] = {}
    calls: list[Call] = []


class Journal:
    """Of one audit, as it was when it was opened, with what has since been added through this object."""

    def __init__(self, home: str) -> None:
        self.location = f"{home}/{WEBHOOK}"
        self.events: set[str] = set()
        self.open_breaches: dict[str, OpenBreaches] = {}
        self._calls: list[Call] = []
        self.n_entries = 0
        fs, folder = filesystem(self.location)
        self._files = {PurePosixPath(path).name for path in fs.find(folder)}
        for name in sorted(self._files):
            number = name.removesuffix(".json")
            if not number.isdigit():
                continue
            self.n_entries = int(number)
            with suppress(ValidationError):  # what a damaged entry accounted for is told again
                self._take(Entry.model_validate_json(fs.cat_file(f"{folder}/{name}")))

    @property
    def owed(self) -> list[Call]:
        """Oldest first."""
        by_id = {call["id"]: call for call in self._calls}
        return [call for call in by_id.values() if f"{call['id']}.sent" not in self._files]

    def append(self, entry: Entry) -> None:
        """Raises FileExistsError if another command has added an entry since this was opened."""
        number = self.n_entries + 1
        text = json.dumps(entry.model_dump(), indent=1)
        create_file(f"{self.location}/{number:09}.json", text.encode())
        self.n_entries = number
        self._take(entry)

    def mark_sent(self, call: Call) -> None:
        name = f"{call['id']}.sent"
        self._files.add(name)
        with suppress(OSError):  # then it is only made again
            replace_file(f"{self.location}/{name}", b"")

    def _take(self, entry: Entry) -> None:
        self.events.update(entry.events)
        self.open_breaches.update(entry.open_breaches)
        self._calls += entry.calls


@contextmanager
def journal_lock(home: str) -> Iterator[None]:
    """On a disk, one command at a time makes calls. Elsewhere two may make the same one, under the same id."""
    with ExitStack() as held:
        if not is_url(home) and Path(home).is_dir():
            with suppress(OSError, NotImplementedError):  # the calls matter more than the lock
                held.enter_context(FileLock(Path(home, WEBHOOK, "lock"), LOCK_SECONDS))
        yield
