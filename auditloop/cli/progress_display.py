"""Progress on stderr: a live line for each running stage in a terminal, and otherwise a line as each starts."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from auditloop.core import progress
from auditloop.core.progress import Count, StageProgress

Listener = Callable[[StageProgress], None]


@contextmanager
def showing_progress() -> Iterator[None]:
    can_redraw = sys.stderr.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")
    display = _live_lines if can_redraw else _log_lines
    with display() as listener:
        progress.listeners.append(listener)
        try:
            yield
        finally:
            progress.listeners.remove(listener)


@contextmanager
def _log_lines() -> Iterator[Listener]:
    def announce(running: StageProgress) -> None:
        is_starting = running.is_open and not running.counts
        if is_starting and running.is_announced:
            progress.say(f"{_name(running)} ...")

    yield announce


@contextmanager
def _live_lines() -> Iterator[Listener]:
    """A thread of Rich's own redraws them, so a count that moves often costs little."""
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn

    lines = Progress(
        SpinnerColumn("line"),
        TextColumn("{task.description}", markup=False),
        TimeElapsedColumn(),
        TextColumn("{task.fields[counts]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=5,
    )
    shown: dict[StageProgress, TaskID] = {}

    def update(running: StageProgress) -> None:
        if not running.is_open:
            if running in shown:
                lines.remove_task(shown.pop(running))
            return
        if running not in shown:
            shown[running] = lines.add_task(progress.prefixed(_name(running)), total=None, counts="")
        counts = ", ".join(map(_in_words, running.counts))
        lines.update(shown[running], counts=counts)

    with lines:
        yield update


def _name(running: StageProgress) -> str:
    if running.period in ("", "all"):
        return running.stage
    return f"{running.period} {running.stage}"


def _in_words(count: Count) -> str:
    if count.total is None:
        return f"{count.done:,} {count.unit}"
    return f"{count.done:,} of {count.total:,} {count.unit}"
