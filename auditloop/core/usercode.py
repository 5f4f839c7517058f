"""Loading the Python that a config names."""

import hashlib
import importlib
import sys
import threading
from pathlib import Path
from types import ModuleType
from typing import Any

from auditloop.core.errors import InputError, suggest

_added: set[str] = set()  # the folders that were put on sys.path here
_one_loader = threading.RLock()


def source_file(reference: str, folder: Path, key: str) -> Path:
    """The file of a `file.py:name` reference."""
    file, _, name = reference.rpartition(":")
    if not file or not name.isidentifier():
        raise InputError(f'{key} must look like "file.py:name", not {reference!r}.')
    if not (folder / file).is_file():
        raise InputError(f"{key} names {folder / file}, which does not exist.")
    return folder / file


def load_object(reference: str, folder: Path, key: str) -> Any:
    """Run the file afresh, and the modules beside it, so that a long-lived process never holds on to old versions."""
    path = source_file(reference, folder, key)
    module = ModuleType(f"auditloop_user_{hashlib.sha256(bytes(path)).hexdigest()[:12]}")
    module.__file__ = str(path)
    with _one_loader:
        _forget_neighbours()
        sys.modules[module.__name__] = module
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
            _added.add(str(path.parent))
        importlib.invalidate_caches()
        _run(path, module, key)
    name = reference.rpartition(":")[2]
    if not hasattr(module, name):
        public = [each for each in vars(module) if not each.startswith("_")]
        raise InputError(f"{key}: {path.name} defines no {name!r}. {suggest(name, public)}")
    return getattr(module, name)


def library_path() -> list[str]:
    """sys.path, for another process: absolute, and without the folders of the files loaded here."""
    return [str(Path(each).absolute()) for each in sys.path if each not in _added]


def _forget_neighbours() -> None:
    """Of the files loaded before. Two projects may each have a helpers.py of their own."""
    for folder in _added:
        own = {entry.name.partition(".")[0] for entry in Path(folder).glob("*")}
        for name in [name for name in list(sys.modules) if name.partition(".")[0] in own]:
            home = str(Path(folder, name.partition(".")[0]))
            if (getattr(sys.modules[name], "__file__", None) or "").startswith(home):
                del sys.modules[name]
        if folder in sys.path:
            sys.path.remove(folder)
    _added.clear()


def _run(path: Path, module: ModuleType, key: str) -> None:
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise InputError(f"{key}: {path.name} raised {type(error).__name__}: {error}") from error
