"""A LightGBM booster, or one of its scikit-learn wrappers."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError
from auditloop.core.values import fold
from auditloop.models.encoding import Encoder
from auditloop.models.scorers.base import Categories, Scorer, comes_from


class LightGBMScorer(Scorer):
    has_score = True
    cutoff = float(np.nextafter(0.5, 1))

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.booster = getattr(model, "booster_", model)
        self.classes = list(getattr(model, "classes_", [0, 1]))

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return comes_from(model, "lightgbm")

    def own_features(self, columns: Sequence[str] = ()) -> list[str] | None:
        names = self.booster.feature_name()
        if names == [f"Column_{position}" for position in range(len(names))]:
            return None
        # LightGBM stores the spaces of a name as underscores.
        loose = {fold(name).replace(" ", "_"): name for name in columns}
        return [name if name in columns else loose.get(fold(name), name) for name in names]

    def spellings(self) -> dict[str | None, list[str]]:
        text = [level for levels in self.booster.pandas_categorical or [] for level in levels if isinstance(level, str)]
        return {None: text} if text else {}

    def bind(self, rows: pd.DataFrame) -> Categories:
        """Rebuild the category codes that the booster was trained with."""
        features, booster = list(rows), self.booster
        if len(features) != booster.num_feature():
            raise InputError(
                f"The LightGBM model takes {booster.num_feature()} features, not {len(features)}. "
                "List its columns in model.features, in the order of training."
            )
        levels = booster.pandas_categorical or []
        declared = re.search(r"^\[categorical_feature: ([\d,]+)\]", booster.model_to_string(num_iteration=1), re.M)
        names = [features[int(position)] for position in declared[1].split(",")] if declared and levels else []
        if len(names) != len(levels):
            # Ordered categories are coded too, but not declared; they are the columns that hold no numbers.
            names = [name for name in features if name in names or not pd.api.types.is_numeric_dtype(rows[name])]
        if len(names) != len(levels):
            raise InputError(
                f"The LightGBM model was trained on {len(levels)} category columns, and the data has {len(names)}. "
                "List those that hold numbers in data.categorical."
            )
        self.encoder = Encoder(features, dict(zip(sorted(names, key=features.index), levels, strict=True)))
        return self.encoder.categories

    def score(self, rows: pd.DataFrame) -> Any:
        return self.booster.predict(self.encoder.transform(rows))
