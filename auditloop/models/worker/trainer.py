"""The user's training function in a worker process, as if it were here."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from auditloop.core.usercode import library_path
from auditloop.models.worker.client import START_SECONDS
from auditloop.models.worker.connection import ModelProcess


class RemoteTrainer:
    """A `Trainer`. Its fitted models never leave the process, so they need not be picklable."""

    def __init__(self, worker: ModelProcess, timeout: float, takes_weights: bool) -> None:
        self.worker = worker
        self.timeout = timeout
        self.takes_weights = takes_weights

    def fit(self, features: pd.DataFrame, bad: np.ndarray, weight: np.ndarray) -> int:
        return self.worker.call("fit", features, bad, weight, timeout=self.timeout)

    def risk(self, number: int, features: pd.DataFrame) -> np.ndarray:
        return self.worker.call("risk", number, features, timeout=self.timeout)

    def discard(self, number: int) -> None:
        self.worker.call("discard", number, timeout=self.timeout)


@contextmanager
def trainer_in_worker(
    reference: str, folder: Path, key: str, interpreter: str | None, timeout: float
) -> Iterator[RemoteTrainer]:
    """The process is not pooled, so that nothing of one run's training is left for another's."""
    worker = ModelProcess(interpreter, "trainer", key)
    try:
        folders = [] if interpreter else library_path()
        source = reference, str(folder), key
        worker.description = worker.call("load_trainer", folders, source, timeout=timeout + START_SECONDS)
        yield RemoteTrainer(worker, timeout, **worker.description)
    finally:
        worker.end()
