"""Loading the Python that a config names."""

import hashlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from auditloop.core.errors import InputError, suggest


def source_file(reference: str, folder: Path, key: str) -> Path:
    """The file of a `file.py:name` reference."""
    file, _, name = reference.rpartition(":")
    if not file or not name.isidentifier():
        raise InputError(f'{key} must look like "file.py:name", not {reference!r}.')
    if not (folder / file).is_file():
        raise InputError(f"{key} names {folder / file}, which does not exist.")
    return folder / file


def load_object(reference: str, folder: Path, key: str) -> Any:
    """Run the file afresh, so that a long-lived worker never holds on to an old version of it."""
    path = source_file(reference, folder, key)
    module = ModuleType(f"auditloop_user_{hashlib.sha256(bytes(path)).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise InputError(f"{key}: {path.name} raised {type(error).__name__}: {error}") from error
    name = reference.rpartition(":")[2]
    if not hasattr(module, name):
        public = [each for each in vars(module) if not each.startswith("_")]
        raise InputError(f"{key}: {path.name} defines no {name!r}. {suggest(name, public)}")
    return getattr(module, name)
