"""How long-running work says how far it is, without knowing who listens.

A runner opens each stage with `watching`. The work in it wraps a long loop in `counted`, or else uses `counting`.
Loops may nest. With no listener, or outside a stage's own thread, neither does anything.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

Item = TypeVar("Item")


@dataclass(eq=False)
class Count:
    """Of one loop."""

    unit: str  # as in "3 of 12 partitions"
    total: int | None
    done: int = 0
    is_open: bool = True


@dataclass(eq=False)
class StageProgress:
    period: str
    stage: str
    is_announced: bool  # in a log, where there is no terminal
    counts: list[Count] = field(default_factory=list)  # the outermost loop first; the last to end stays
    is_open: bool = True


# Each is called as a stage starts, as a count of it moves, and as it ends.
listeners: list[Callable[[StageProgress], None]] = []
_running: ContextVar[StageProgress | None] = ContextVar("running", default=None)
_prefix: ContextVar[str] = ContextVar("prefix", default="")


@contextmanager
def speaking_of(audit: str) -> Iterator[None]:
    """Where a command has several, each line that is said within this begins with its audit."""
    token = _prefix.set(f"{audit}: ")
    try:
        yield
    finally:
        _prefix.reset(token)


def prefixed(text: str) -> str:
    return _prefix.get() + text.replace("\n", f"\n{_prefix.get()}")


@contextmanager
def watching(period: str, stage: str, is_announced: bool = True) -> Iterator[None]:
    running = StageProgress(period, stage, is_announced)
    token = _running.set(running)
    _tell(running)
    try:
        yield
    finally:
        _running.reset(token)
        running.is_open = False
        _tell(running)


@contextmanager
def counting(unit: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yields what to call with how many more are done. A total of one is not worth showing."""
    running = _running.get()
    if running is None or not listeners or total in (0, 1):
        yield _ignore
        return
    count = Count(unit, total)
    running.counts = [*_open_counts(running), count]

    def advance(n_more: int) -> None:
        count.done += n_more
        if running.is_open:
            _tell(running)

    advance(0)
    try:
        yield advance
    finally:
        count.is_open = False
        running.counts = _open_counts(running) or [count]
        advance(0)


def counted(
    items: Iterable[Item], unit: str, total: int | None = None, size: Callable[[Item], int] | None = None
) -> Iterator[Item]:
    """The items. Each counts as one, or as its `size`, once the next is asked for."""
    if total is None and size is None and isinstance(items, Sized):
        total = len(items)
    with counting(unit, total) as advance:
        for item in items:
            n_more = size(item) if size else 1
            yield item
            advance(n_more)


def say(text: str) -> None:
    print(f"{prefixed(text)}\n", end="", file=sys.stderr, flush=True)  # one write, since stages report side by side


def _open_counts(running: StageProgress) -> list[Count]:
    return [count for count in running.counts if count.is_open]


def _tell(running: StageProgress) -> None:
    for listener in tuple(listeners):
        listener(running)


def _ignore(n_more: int) -> None:
    pass
