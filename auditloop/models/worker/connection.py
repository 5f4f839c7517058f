"""One process that holds a model: starting it, calling it, and ending it."""

import itertools
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from auditloop.core.errors import InputError, ModelFailedError, ModelRaisedError
from auditloop.core.libraries import MODEL_TELEMETRY_OFF
from auditloop.models.worker import wire

_SCRIPT = Path(__file__).with_name("process.py")
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # for each call, since calls come side by side
_EXIT_SECONDS = 5  # allowed between closing its pipe and exiting


class ModelProcess:
    """Several threads may have calls with it at once.

    Attributes:
        job: The one for which its model was loaded.
        description: What the model said of itself; None until it is loaded.
        binding: Which binding to rows it was last given, by a scorer that came from another machine.
        failure: Why it has ended, once it has.
    """

    def __init__(self, interpreter: str | None, subject: str = "model", key: str = "model") -> None:
        """Messages call what it holds the `subject`, whose config table is `key`."""
        self.subject = subject
        self.key = key
        self.interpreter = interpreter
        self.job: object = None
        self.description: dict[str, Any] | None = None
        self.binding: object = None
        self.failure: str | None = None
        self._pending: dict[int, Future] = {}
        self._call_numbers = itertools.count()
        self._send_lock = threading.Lock()
        self._state_lock = threading.Lock()
        self._process = _start(interpreter, key)
        listener = threading.Thread(target=self._listen, daemon=True)
        listener.start()

    def is_loaded_for(self, job: object) -> bool:
        return self.description is not None and self.job == job

    def call(self, method: str, *arguments: Any, timeout: float) -> Any:
        number = next(self._call_numbers)
        packed = wire.pack(wire.Call(number, method, arguments))
        pending: Future[wire.Reply] = Future()
        with self._state_lock:
            if self.failure:
                raise ModelFailedError(self.failure)
            self._pending[number] = pending
        late = f"The {self.subject} did not answer within {timeout:g} seconds, and was stopped. "
        late += f"{self.key}.timeout sets how long."
        watchdog = start_timer(timeout, self.end, late)  # which also frees a write to a full pipe
        try:
            with self._send_lock, suppress(OSError, ValueError):  # if it has ended, the listener says how
                wire.send(self._process.stdin, packed)  # type: ignore[arg-type]
            reply = pending.result()
        finally:
            watchdog.cancel()
        if reply.status == "refusal":
            message, cells = reply.content
            raise InputError(message, cells=cells)
        if reply.status == "error":
            raise ModelRaisedError(*reply.content)
        return reply.content

    def end(self, reason: str = "The model's process was closed.") -> None:
        """End it and whatever it has started. Calls that are still open fail."""
        with self._state_lock:
            if self.failure:
                return
            self.failure = reason
            with suppress(ProcessLookupError, PermissionError):
                if hasattr(os, "killpg"):
                    os.killpg(self._process.pid, signal.SIGKILL)
                else:
                    self._process.kill()
            self._process.wait()
            while self._pending:
                _, pending = self._pending.popitem()
                pending.set_exception(ModelFailedError(reason))

    def _listen(self) -> None:
        calls = self._process.stdin
        replies = self._process.stdout
        assert calls and replies
        try:
            while True:
                self._deliver(wire.receive(replies))
        except EOFError:
            self.end(self._exit_reason())
        except Exception as error:
            self.end(f"The {self.subject}'s answer could not be read ({type(error).__name__}).")
        replies.close()
        with self._send_lock, suppress(OSError):
            calls.close()

    def _deliver(self, reply: wire.Reply) -> None:
        with self._state_lock:
            pending = self._pending.pop(reply.number, None)
            if pending:
                pending.set_result(reply)

    def _exit_reason(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        code = self._process.returncode or 0
        reason = f"The {self.subject}'s process exited with code {code}."
        if code < 0:
            signal_name = signal.Signals(-code).name
            reason = f"The {self.subject}'s process was killed by {signal_name}."
        if self.interpreter and self.description is None:
            reason += " Its Python must be 3.10 or later, with NumPy and pandas."
        return reason


def start_timer(seconds: float, action: Callable[[Any], None], argument: Any) -> threading.Timer:
    """One that does not keep the program from exiting."""
    timer = threading.Timer(seconds, action, [argument])
    timer.daemon = True
    timer.start()
    return timer


def _start(interpreter: str | None, key: str) -> subprocess.Popen:
    environment = _ONE_THREAD | MODEL_TELEMETRY_OFF | os.environ
    if interpreter:
        environment.pop("PYTHONPATH", None)
        environment.pop("PYTHONHOME", None)
    try:
        return subprocess.Popen(
            [interpreter or sys.executable, str(_SCRIPT)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,
        )
    except OSError as error:
        raise InputError(f"{key}.interpreter: cannot run {interpreter}: {error.strerror}.") from None
