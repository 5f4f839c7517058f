"""Mistakes in what the user gave, and the messages that name them."""

import errno
import os
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType

_FULL_DISK = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "database or disk is full")


class InputError(ValueError):
    """The config, data or model cannot be audited. The message names the cause and the way out.

    Args:
        message: It is stored and shown on pages, so it quotes no cell of the user's table.
        cells: A further sentence that may quote cells. Only the terminal and a Python caller get it.
    """

    def __init__(self, message: str, *, cells: str = "") -> None:
        self.without_cells = message
        self.cells = cells
        if cells:
            message = f"{message} {cells}"
        super().__init__(message)

    def within(self, context: str) -> "InputError":
        """The same error, with the file or key that it is about in front."""
        return InputError(f"{context}: {self.without_cells}", cells=self.cells)


class NoRowsError(InputError):
    """The table, or the period asked for, is empty. `latest` is the last time that the source has, if known."""

    def __init__(self, message: str, latest: object = None) -> None:
        super().__init__(message)
        self.latest = latest


class GateError(InputError):
    """The data broke a rule of the gate. `rows` are those of the validation table."""

    def __init__(self, message: str, rows: Sequence[dict] = (), *, cells: str = "") -> None:
        super().__init__(message, cells=cells)
        self.rows = rows


class ModelFailedError(RuntimeError):
    """The model's process hung, crashed or exited."""


class ModelRaisedError(Exception):
    """The model raised an exception in its own process. The arguments are that exception's name and text."""


class UnreachableError(RuntimeError):
    """A database or remote store did not answer. Trying again may help."""


class BodyRefusedError(UnreachableError):
    """A webhook's receiver is up, and will not take this one call."""


def as_full_disk(error: BaseException | None) -> OSError | None:
    """Our own error, if this one comes of a full disk. DuckDB and SQLite say so only in words."""
    while error is not None:
        has_number = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        if has_number or any(words in str(error) for words in _FULL_DISK):
            return OSError("No space left on device. Free some on the disk of the result store, and on that of TMPDIR.")
        error = error.__cause__ or error.__context__
    return None


def listing(values: Iterable[object], most: int = 8) -> str:
    names = [repr(str(value)) for value in values]
    text = ", ".join(names[:most])
    n_more = len(names) - most
    if n_more > 0:
        text += f" and {n_more} more"
    return text


def suggest(name: str, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    spellings = {}
    for spelling in map(str, known):
        spellings[spelling.casefold()] = spelling
    matches = get_close_matches(name.casefold(), spellings, n=1)
    if matches:
        nearest = spellings[matches[0]]
        return f"Did you mean {nearest!r}?"
    choices = listing(spellings.values(), 20)
    return f"Choose from {choices}."


def require_columns(present: Iterable[object], wanted: Iterable[str], key: str) -> None:
    columns = list(present)
    for name in wanted:
        if name not in columns:
            hint = suggest(name, columns)
            raise InputError(f"{key} names the column {name!r}, which the data lacks. {hint}")


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs {module}. Install the {extra} extra: in a clone, pip install '.[{extra}]'."
        ) from error
