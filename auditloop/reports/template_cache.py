"""Compiled templates, kept where Python keeps compiled modules: in `__pycache__`, beside their source."""

import pickle
import sys
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path
from uuid import uuid4

import jinja2
from jinja2.bccache import Bucket, BytecodeCache

from auditloop import __version__


class TemplateCache(BytecodeCache):
    """Jinja compiles again when a template has changed. So does a run that cannot read or write the cache."""

    def get_cache_key(self, name: str, filename: str | None = None) -> str:
        return filename or name

    def load_bytecode(self, bucket: Bucket) -> None:
        folder, file_name = _place(bucket.key)
        with suppress(OSError, EOFError, pickle.UnpicklingError), (folder / file_name).open("rb") as file:
            bucket.load_bytecode(file)

    def dump_bytecode(self, bucket: Bucket) -> None:
        if sys.dont_write_bytecode:
            return
        folder, file_name = _place(bucket.key)
        unfinished = folder / f"{file_name}.{uuid4().hex}"
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            unfinished.write_bytes(bucket.bytecode_to_string())
            unfinished.replace(folder / file_name)


def _place(template: str) -> tuple[Path, str]:
    """The name has the versions that the compiled code depends on."""
    compiled = Path(cache_from_source(template))
    return compiled.parent, f"{compiled.stem}.{__version__}-{jinja2.__version__}.jinja"
