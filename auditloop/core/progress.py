"""How long-running work says how far it is, without knowing who listens."""

from collections.abc import Callable
from contextvars import ContextVar

listener: ContextVar[Callable[[float], None] | None] = ContextVar("listener", default=None)


def advance(share_done: float) -> None:
    if (listen := listener.get()) is not None:
        listen(share_done)
