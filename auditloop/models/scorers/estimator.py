"""Any object with `predict`, and whatever of scikit-learn's conventions it also follows."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from auditloop.models.scorers.base import Categories, Scorer, text_only


class EstimatorScorer(Scorer):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        if hasattr(model, "classes_"):
            self.classes = list(model.classes_)
        two_classes = self.classes is None or len(self.classes) == 2
        self.has_score = two_classes and (hasattr(model, "predict_proba") or hasattr(model, "decision_function"))

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return hasattr(model, "predict")

    def own_features(self, columns: Sequence[str] = ()) -> list[str] | None:
        for attribute in ("feature_names_in_", "features"):
            names = getattr(self.model, attribute, None)
            if isinstance(names, list | tuple | np.ndarray | pd.Index):
                return [str(name) for name in names]
        return None

    def spellings(self) -> dict[str | None, list[str]]:
        return text_only(dict(_fitted_categories(self.model)))

    def bind(self, rows: pd.DataFrame) -> Categories:
        return dict(_fitted_categories(self.model))

    def score(self, rows: pd.DataFrame) -> Any:
        if hasattr(self.model, "predict_proba"):
            return np.asarray(self.model.predict_proba(rows)).reshape(len(rows), -1)[:, -1]
        return self.model.decision_function(rows)


def _fitted_categories(estimator: Any, names: Any = None) -> Iterator[tuple[str, list[Any]]]:
    """The categories of every scikit-learn encoder inside a model, by column."""
    names = getattr(estimator, "feature_names_in_", names)
    levels = getattr(estimator, "categories_", None)
    if levels is not None and names is not None and len(names) == len(levels):
        for name, each in zip(names, levels, strict=True):
            yield str(name), pd.Series(each).dropna().tolist()
    for step in (*getattr(estimator, "steps", ()), *getattr(estimator, "transformers_", ())):
        yield from _fitted_categories(step[1], names)
    for wrapper in ("best_estimator_", "estimator_"):
        if hasattr(estimator, wrapper):
            yield from _fitted_categories(getattr(estimator, wrapper), names)
