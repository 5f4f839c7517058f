"""The scorer in a worker process, as if it were here."""

from typing import Any

import numpy as np
import pandas as pd

from auditloop.models.scorers.base import Categories, Scorer, Spellings
from auditloop.models.trees.nodes import Tree
from auditloop.models.worker.connection import ModelProcess

MAX_ROWS = 1_000_000  # in one call
# Those of a scorer that are copied here when the model is loaded.
ATTRIBUTES = (
    "library",
    "features",
    "n_features",
    "classes",
    "scale",
    "predicts_class",
    "cutoff",
    "may_have_missing_code",
    "booleans",
    "version_mismatches",
)


class RemoteScorer(Scorer):
    def __init__(self, worker: ModelProcess, timeout: float) -> None:
        assert worker.description is not None
        self.worker = worker
        self.timeout = timeout
        vars(self).update(worker.description)

    def spellings(self) -> Spellings:
        return self._call("spellings")

    def bind(self, rows: pd.DataFrame) -> Categories:
        return self._call("bind", rows)

    def categorical(self) -> list[int]:
        return self._call("categorical")

    def fill_values(self) -> dict[int, list[Any]]:
        return self._call("fill_values")

    def trained_with_code(self, position: int, code: float, nearest: float) -> bool | None:
        return self._call("trained_with_code", position, code, nearest)

    def unseen(self, rows: pd.DataFrame) -> dict[int, np.ndarray]:
        return self._call("unseen", rows)

    def guessed_codes(self) -> list[str]:
        return self._call("guessed_codes")

    def predict(self, rows: pd.DataFrame) -> Any:
        return self._in_batches("predict", rows)

    def score(self, rows: pd.DataFrame) -> Any:
        return self._in_batches("score", rows)

    def trees(self) -> list[Tree] | None:
        return self._call("trees")

    def encode(self, rows: pd.DataFrame) -> np.ndarray:
        return self._call("encode", rows)

    def shapley(self, rows: pd.DataFrame) -> np.ndarray | None:
        return self._call("shapley", rows)

    def constraints(self, rows: pd.DataFrame, categories: Categories) -> Any:
        return self._call("constraints", rows, categories)

    def _call(self, method: str, *arguments: Any) -> Any:
        return self.worker.call(method, *arguments, timeout=self.timeout)

    def _in_batches(self, method: str, rows: pd.DataFrame) -> Any:
        if len(rows) <= MAX_ROWS:
            return self._call(method, rows)
        results = []
        for start in range(0, len(rows), MAX_ROWS):
            batch = rows.iloc[start : start + MAX_ROWS]
            results.append(self._call(method, batch))
        return np.concatenate(results)
