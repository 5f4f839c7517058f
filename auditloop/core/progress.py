"""How long-running work says how far it is, without knowing who listens."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Each is called with a period, a stage, and the share done: 0 at the start and 1 at the end.
listeners: list[Callable[[str, str, float], None]] = []
_stage: ContextVar[tuple[str, str] | None] = ContextVar("stage", default=None)


def tell(period: str, stage: str, share_done: float) -> None:
    for listener in listeners:
        listener(period, stage, share_done)


@contextmanager
def watching(period: str, stage: str) -> Iterator[None]:
    token = _stage.set((period, stage))
    tell(period, stage, 0)
    try:
        yield
    finally:
        _stage.reset(token)
        tell(period, stage, 1)


def advance(share_done: float) -> None:
    """From inside a stage. A stage may have several parts, so only its end reports 1."""
    running = _stage.get()
    if running:
        period, stage = running
        tell(period, stage, min(share_done, 0.99))


def say(text: str) -> None:
    print(f"{text}\n", end="", file=sys.stderr, flush=True)  # one write, since stages report side by side
