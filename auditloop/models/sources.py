"""From what [model] names to a model that can be called."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd

from auditloop.core.errors import InputError
from auditloop.core.usercode import source_file
from auditloop.models.config import ModelSource
from auditloop.models.decider import Model
from auditloop.models.loading import read_lightgbm_text
from auditloop.models.scorers.base import Categories, Scorer
from auditloop.models.scorers.lightgbm_text import STORED_CARD
from auditloop.models.worker.client import in_worker
from auditloop.models.worker.scorer import RemoteScorer


@contextmanager
def opened(source: ModelSource, folder: Path, job: object) -> Iterator[Model]:
    stored = _stored_model(model_path(source, folder))
    if stored:
        yield Model(stored, source.threshold, source.features)
        return
    with _in_worker(source, folder, job) as remote:
        scorer = PortableScorer(remote, source, folder, job)
        yield Model(scorer, source.threshold, source.features)


def _stored_model(path: Path) -> Scorer | None:
    """One that an audit stored, which needs no process of its own."""
    if path.suffix != ".txt":
        return None
    text = read_lightgbm_text(path)
    if STORED_CARD not in text:
        return None
    from auditloop.models.fitting.stored import from_text

    return from_text(text)


class PortableScorer(RemoteScorer):
    """It can be sent to a Dask worker. There it opens the same model, in a process of that machine."""

    def __init__(self, scorer: RemoteScorer, source: ModelSource, folder: Path, job: object) -> None:
        vars(self).update(vars(scorer))
        self._source = source
        self._folder = folder
        self._job = job
        self._sha256: str | None = None  # of the model where it was first opened, once it has been sent away

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        state["worker"] = None
        state["_sha256"] = self._sha256 or self._sha256_here()
        return state

    def bind(self, rows: pd.DataFrame) -> Categories:
        self._binding = uuid4()
        self._bound_rows = rows
        return super().bind(rows)

    def _call(self, method: str, *arguments: Any) -> Any:
        if self.worker:
            return super()._call(method, *arguments)
        with _in_worker(self._source, self._folder, self._job) as scorer:
            worker = scorer.worker
            if worker.binding != self._binding:
                self._require_same_model()
                scorer.bind(self._bound_rows)
                worker.binding = self._binding
            return worker.call(method, *arguments, timeout=self.timeout)

    def _sha256_here(self) -> str:
        return model_sha256(self._source, self._folder)

    def _require_same_model(self) -> None:
        if self._sha256_here() != self._sha256:
            path = model_path(self._source, self._folder)
            raise InputError(f"On a Dask worker, {path} is not the model that it is here. Give them the same file.")


def _in_worker(source: ModelSource, folder: Path, job: object) -> AbstractContextManager[RemoteScorer]:
    return in_worker(
        source=(str(folder), source.python, source.file, source.trusted),
        interpreter=find_interpreter(source.interpreter, folder, "model"),
        timeout=source.timeout,
        job=job,
    )


def model_path(source: ModelSource, folder: Path) -> Path:
    if source.python:
        return source_file(source.python, folder, "model.python")
    path = folder / str(source.file)
    if not path.exists():
        raise InputError(f"model.file names {path}, which does not exist.")
    return path


def model_sha256(source: ModelSource, folder: Path) -> str:
    """Of its file, or of all the files of its folder."""
    path = model_path(source, folder)
    files = [path]
    if path.is_dir():
        files = sorted(path.rglob("*"))
    digest = hashlib.sha256()
    for file in files:
        if file.is_file() and "__pycache__" not in file.parts:
            digest.update(file.read_bytes())
    return digest.hexdigest()


def find_interpreter(named: str | None, folder: Path, key: str) -> str | None:
    """A link is left as it is, since that is how a virtual environment's Python knows its own."""
    if named is None:
        return None
    path = folder / Path(named).expanduser()
    if path.is_file():
        return str(path)
    on_path = shutil.which(named)
    if on_path is None:
        raise InputError(f"{key}.interpreter names {path}, which is no program. Name the environment's bin/python.")
    return on_path
