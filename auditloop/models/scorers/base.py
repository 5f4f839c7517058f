"""What the rest of auditloop may ask of a model."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

Categories = dict[str, list[Any]]


class Scorer:
    """A fitted model. It answers with a class, with a score for its second class, or with both."""

    classes: list[Any] | None = None
    """Its answers, if it names them."""
    has_score = False
    cutoff: float | None = None
    """For a model that only scores: the least score that is its second class."""
    favourable: Any = None
    """The answer that a person wants, if the model itself knows it. Such a model also brings its own threshold."""
    one_threshold = True
    """Whether the decision turns at the same score for everyone."""

    def __init__(self, model: Any) -> None:
        self.model = model

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return False

    def own_features(self, columns: Sequence[str] = ()) -> list[str] | None:
        """The features that it lists for itself, spelled as in `columns` where the model has changed the spelling."""
        return None

    def spellings(self) -> dict[str | None, list[str]]:
        """The text categories that it was trained on, by column; under None where it does not say which."""
        return {}

    def bind(self, rows: pd.DataFrame) -> Categories:
        """Get ready for rows with these columns, in this order, and give the categories that it knows for them."""
        return {}

    def predict(self, rows: pd.DataFrame) -> Any:
        """Each row's class, or for a model with neither classes nor a score, whatever it answers."""
        return self.model.predict(rows)

    def score(self, rows: pd.DataFrame) -> Any:
        raise NotImplementedError


def comes_from(model: Any, package: str) -> bool:
    """Whether the model's class, or one that it derives from, belongs to a package."""
    return any(kind.__module__.partition(".")[0] == package for kind in type(model).__mro__)


def text_only(categories: Categories) -> dict[str | None, list[str]]:
    return {
        name: levels for name, levels in categories.items() if levels and all(isinstance(each, str) for each in levels)
    }
