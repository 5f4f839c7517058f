"""The process that holds a user's model. It is run by path, in a Python that need have only NumPy and pandas.

It serves calls on its standard input and output. It ends, with all that it has started, when its parent does.
"""

import importlib.util
import os
import select
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from auditloop.models.worker.wire import Call


def end_with_parent() -> None:
    """A process of its own watches for that, since a model that hangs in C code would block a thread."""
    if hasattr(os, "fork") and os.fork() == 0:
        os.close(1)
        hang_up = select.poll()
        hang_up.register(0, select.POLLHUP)
        hang_up.poll()
        os.killpg(0, signal.SIGKILL)


def find_auditloop() -> None:
    """This copy of it, and none of the packages that are installed beside it."""
    script = Path(__file__)
    script_folder = script.parent.resolve()
    for entry in list(sys.path):
        if Path(entry).resolve() == script_folder:
            sys.path.remove(entry)
    package = script.parents[2]
    spec = importlib.util.spec_from_file_location("auditloop", package / "__init__.py")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules["auditloop"] = module
    spec.loader.exec_module(module)


def extend_path(library_path: list[str]) -> None:
    for folder in library_path:
        if folder not in sys.path:
            sys.path.append(folder)


class ModelServer:
    def __init__(self) -> None:
        # What the model prints or reads must not get in among the calls.
        self.calls = os.fdopen(os.dup(0), "rb")
        self.replies = os.fdopen(os.dup(1), "wb")
        no_input = os.open(os.devnull, os.O_RDONLY)
        os.dup2(no_input, 0)
        os.dup2(2, 1)
        self.reply_lock = threading.Lock()
        self.held: Any = None  # a scorer, or a training function

    def serve(self) -> None:
        from auditloop.models.worker import wire

        with ThreadPoolExecutor() as threads:
            while True:
                try:
                    call = wire.receive(self.calls)
                except EOFError:
                    os._exit(0)
                if call.method in (
                    "load",
                    "load_trainer",
                    "fit",
                ):  # some libraries can only be imported by the main thread
                    self.reply(call)
                else:
                    threads.submit(self.reply, call)

    def reply(self, call: "Call") -> None:
        from auditloop.core.errors import InputError
        from auditloop.models.worker import wire

        def packed(status: str, content: Any) -> bytes:
            return wire.pack(wire.Reply(call.number, status, content))

        try:
            reply = packed("result", self.run(call))
        except InputError as error:
            refusal = error.without_cells, error.cells
            reply = packed("refusal", refusal)
        except Exception as error:
            failure = type(error).__name__, str(error)
            reply = packed("error", failure)
        except BaseException as error:  # sys.exit, which in a thread would end only that
            code = getattr(error, "code", 1)
            os._exit(code if isinstance(code, int) else 1)
        with self.reply_lock:
            wire.send(self.replies, reply)

    def run(self, call: "Call") -> Any:
        import numpy as np

        if call.method == "load":
            return self.load(*call.arguments)
        if call.method == "load_trainer":
            return self.load_trainer(*call.arguments)
        method = getattr(self.held, call.method)
        result = method(*call.arguments)
        if call.method in ("predict", "score"):
            return np.asarray(result)
        return result

    def load(self, library_path: list[str], attributes: tuple[str, ...], source: tuple) -> dict[str, Any]:
        """Load the model, and give these attributes of its scorer."""
        from auditloop.models.loading import load_scorer

        extend_path(library_path)
        self.held = load_scorer(*source)
        return {name: getattr(self.held, name) for name in attributes}

    def load_trainer(self, library_path: list[str], source: tuple[str, str, str]) -> dict[str, Any]:
        from auditloop.core.usercode import load_object
        from auditloop.models.training_function import TrainingFunction

        extend_path(library_path)
        reference, folder, key = source
        self.held = TrainingFunction(load_object(reference, Path(folder), key))
        return {"takes_weights": self.held.takes_weights}


if __name__ == "__main__":
    end_with_parent()
    find_auditloop()
    ModelServer().serve()
