"""The models that audits train and store: LightGBM text, with one more line for the columns and the threshold."""

import json
from dataclasses import dataclass, field
from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd

from auditloop.core.cell import fold
from auditloop.core.roles import Roles
from auditloop.models.encoding import Encoder
from auditloop.models.scorers.base import Categories, Scorer, text_only
from auditloop.models.scorers.lightgbm import STORED_CARD, trees_of
from auditloop.models.scorers.nodes import Tree

_FOOTER = "\npandas_categorical:"


@dataclass(frozen=True)
class StoredModel(Scorer):
    """A booster that scores the unfavourable label, and blocks a row whose score is above its threshold."""

    booster: lgb.Booster
    encoder: Encoder
    threshold: float
    attribute: str | None = None
    bins: dict[str, list[float]] = field(default_factory=dict)
    group_thresholds: dict[str, float] = field(default_factory=dict)

    kind = "LightGBM"
    scale = "chance"
    favourable = 0

    @property
    def one_threshold(self) -> bool:  # type: ignore[override]
        return self.attribute is None

    @property
    def cutoff(self) -> float | None:  # type: ignore[override]
        return self.threshold if self.one_threshold else None

    @property
    def features(self) -> list[str]:  # type: ignore[override]
        features = list(self.encoder.features)
        if self.attribute and self.attribute not in features:
            features.append(self.attribute)
        return features

    def spellings(self) -> dict[str | None, list[str]]:
        return text_only(self.encoder.categories)

    def bind(self, rows: pd.DataFrame) -> Categories:
        return self.encoder.categories

    def score(self, rows: pd.DataFrame) -> np.ndarray:
        return np.asarray(self.booster.predict(self.encoder.transform(rows)))

    def trees(self) -> list[Tree] | None:
        return trees_of(self.booster.model_to_string())

    def encode(self, rows: pd.DataFrame) -> np.ndarray:
        return self.encoder.transform(rows)

    def shapley(self, rows: pd.DataFrame) -> np.ndarray:
        parts = np.asarray(self.booster.predict(self.encode(rows), pred_contrib=True))[:, :-1]
        return np.pad(parts, ((0, 0), (0, len(self.features) - parts.shape[1])))  # its attribute only moves a threshold

    def thresholds(self, groups: pd.Categorical) -> np.ndarray:
        own = {fold(group): value for group, value in self.group_thresholds.items()}
        by_code = [own.get(fold(group), self.threshold) for group in groups.categories]
        return np.array([*by_code, self.threshold])[groups.codes]

    def predict(self, rows: pd.DataFrame) -> np.ndarray:
        """1 where the row is blocked."""
        threshold: Any = self.threshold
        if self.attribute:
            threshold = self.thresholds(
                Roles(protected=[self.attribute], bins=self.bins).named_groups(rows, self.attribute).rows
            )
        return (self.score(rows) > threshold).astype(int)

    def to_text(self) -> str:
        """LightGBM's own text, which LightGBM still opens, with one more line for the columns and thresholds."""
        card = {
            "features": self.encoder.features,
            "categories": self.encoder.categories,
            **{name: getattr(self, name) for name in ("threshold", "attribute", "bins", "group_thresholds")},
        }
        trees = self.booster.model_to_string().rpartition(_FOOTER)[0]
        return (
            f"{trees}{STORED_CARD}{json.dumps(card)}\n{_FOOTER}{json.dumps(list(self.encoder.categories.values()))}\n"
        )


def from_text(text: str) -> StoredModel:
    booster = lgb.Booster(model_str=text)
    card = json.loads(text.rpartition(STORED_CARD)[2].partition("\n")[0])
    return StoredModel(booster, Encoder(card.pop("features"), card.pop("categories")), **card)
