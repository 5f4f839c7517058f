"""From what [model] names to a model that can be called."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from auditloop.core.errors import InputError
from auditloop.core.usercode import source_file
from auditloop.models.config import ModelSource
from auditloop.models.decider import Model
from auditloop.models.loading import lightgbm_text
from auditloop.models.scorers.lightgbm import STORED_CARD
from auditloop.models.worker import in_worker


@contextmanager
def opened(source: ModelSource, folder: Path, job: object) -> Iterator[Model]:
    path = model_path(source, folder)
    if path.suffix == ".txt" and STORED_CARD in (text := lightgbm_text(path)):
        from auditloop.models.stored import from_text

        yield Model(from_text(text), source.threshold, source.features)  # our own, which needs no keeping apart
        return
    named = (str(folder), source.python, source.file, source.trusted)
    with in_worker(named, _interpreter(source, folder), source.timeout, job) as scorer:
        yield Model(scorer, source.threshold, source.features)


def model_path(source: ModelSource, folder: Path) -> Path:
    if source.python:
        return source_file(source.python, folder, "model.python")
    path = folder / str(source.file)
    if not path.exists():
        raise InputError(f"model.file names {path}, which does not exist.")
    return path


def model_sha256(source: ModelSource, folder: Path) -> str:
    """Of its file, or of all the files of its folder."""
    path, digest = model_path(source, folder), hashlib.sha256()
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file() and "__pycache__" not in file.parts:
            digest.update(file.read_bytes())
    return digest.hexdigest()


def _interpreter(source: ModelSource, folder: Path) -> str | None:
    """A link is left as it is, since that is how a virtual environment's Python knows its own."""
    if source.interpreter is None:
        return None
    path = folder / Path(source.interpreter).expanduser()
    found = str(path) if path.is_file() else shutil.which(source.interpreter)
    if found is None:
        raise InputError(f"model.interpreter names {path}, which is no program. Name the environment's bin/python.")
    return found
