"""From a Vega-Lite spec to SVG, in a child process.

vl-convert does not raise where it cannot go on: it aborts its process. It does so on a character that XML forbids,
and where it may not reserve some 35 GB of address space.
"""

import atexit
import json
import math
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

CHART_SECONDS = 30
IDLE_SECONDS = 10  # without a chart, after which the child is ended
MAX_TIMEOUTS = 2  # in a row, after which no chart is tried until there has been such a pause
COMMAND = [sys.executable, "-P", str(Path(__file__).with_name("chart_process.py"))]
_CONTROL_PICTURES = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n\r"}
_NOT_IN_XML = _CONTROL_PICTURES | dict.fromkeys([*range(0xD800, 0xE000), 0xFFFE, 0xFFFF], 0xFFFD)


class NotDrawnError(Exception):
    """The child gave no chart."""


class Renderer:
    """One child, which the threads of a process take turns with. It is started when needed."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """Also for a forked process, which must not talk to its parent's child."""
        self._turn = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        self._idle: threading.Timer | None = None
        self._n_timeouts = 0

    def to_svg(self, spec: dict[str, Any]) -> str:
        line = json.dumps(_drawable(spec))
        request = line.encode() + b"\n"
        with self._turn:
            if self._idle:
                self._idle.cancel()
            try:
                return self._ask(request)
            except BaseException:  # after Ctrl-C too, or the next chart would get this one's answer
                self._end_child()
                raise
            finally:
                self._idle = _after(IDLE_SECONDS, self.close)

    def close(self) -> None:
        """End the child, unless it is drawing."""
        if self._turn.acquire(blocking=False):
            try:
                self._end_child()
                self._n_timeouts = 0
            finally:
                self._turn.release()

    def _ask(self, request: bytes) -> str:
        if self._n_timeouts >= MAX_TIMEOUTS:
            raise NotDrawnError
        if self._child is None or self._child.poll() is not None:
            self._end_child()
            self._child = _start()
        child = self._child
        assert child.stdin and child.stdout
        started = time.monotonic()
        deadline = _after(CHART_SECONDS, child.kill)
        try:
            child.stdin.write(request)
            child.stdin.flush()
            answer = child.stdout.readline()
        finally:
            deadline.cancel()
            seconds = time.monotonic() - started
            if seconds >= CHART_SECONDS:
                self._n_timeouts += 1
        if not answer.endswith(b"\n"):
            raise NotDrawnError
        self._n_timeouts = 0
        return json.loads(answer)

    def _end_child(self) -> None:
        if self._child:
            self._child.kill()
            self._child.wait()
            with suppress(BrokenPipeError), self._child:
                pass  # leaving it closes the pipes
            self._child = None


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [*COMMAND, str(CHART_SECONDS)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )


def _after(seconds: float, action: Callable[[], None]) -> threading.Timer:
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    timer.start()
    return timer


def _drawable(part: Any) -> Any:
    """With a visible sign for each character that XML forbids, and null for each number that JSON lacks."""
    if isinstance(part, np.generic | np.ndarray):
        part = part.tolist()
    if isinstance(part, date):
        return part.isoformat()
    if isinstance(part, dict):
        return {key: _drawable(value) for key, value in part.items()}
    if isinstance(part, list | tuple | range):
        return [_drawable(value) for value in part]
    if isinstance(part, str):
        return part.translate(_NOT_IN_XML)
    if isinstance(part, float) and not math.isfinite(part):
        return None
    return part


RENDERER = Renderer()
atexit.register(RENDERER.close)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=RENDERER.forget)
