"""LightGBM models that carry their columns and threshold, and their text format."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd

from auditloop.core.errors import InputError
from auditloop.core.roles import Roles
from auditloop.core.values import fold
from auditloop.models.encoding import Encoder

# With these, the same data and seed give the same trees on any number of threads.
REPRODUCIBLE = {"deterministic": True, "force_col_wise": True, "verbosity": -1}
_CARD = "\nauditloop:"
_FOOTER = "\npandas_categorical:"


@dataclass(frozen=True)
class Blocker:
    """A booster that scores the unfavourable label, and blocks a row whose score is above its threshold."""

    booster: lgb.Booster
    encoder: Encoder
    threshold: float
    attribute: str | None = None
    bins: dict[str, list[float]] = field(default_factory=dict)
    group_thresholds: dict[str, float] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.encoder.features, *([self.attribute] if self.attribute else [])]))

    def risk(self, frame: pd.DataFrame) -> np.ndarray:
        return np.asarray(self.booster.predict(self.encoder.transform(frame)))

    def thresholds(self, groups: pd.Categorical) -> np.ndarray:
        own = {fold(group): value for group, value in self.group_thresholds.items()}
        by_code = [own.get(fold(group), self.threshold) for group in groups.categories]
        return np.array([*by_code, self.threshold])[groups.codes]

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        """1 where the row is blocked."""
        threshold: Any = self.threshold
        if self.attribute:
            threshold = self.thresholds(Roles(protected=[self.attribute], bins=self.bins).groups(frame, self.attribute))
        return (self.risk(frame) > threshold).astype(int)

    def to_text(self) -> str:
        """LightGBM's own text, which LightGBM still opens, with one more line for the columns and thresholds."""
        card = {
            "features": self.encoder.features,
            "categories": self.encoder.categories,
            **{name: getattr(self, name) for name in ("threshold", "attribute", "bins", "group_thresholds")},
        }
        trees = self.booster.model_to_string().rpartition(_FOOTER)[0]
        return f"{trees}{_CARD}{json.dumps(card)}\n{_FOOTER}{json.dumps(list(self.encoder.categories.values()))}\n"


def from_text(text: str) -> lgb.Booster | Blocker:
    booster = lgb.Booster(model_str=text)
    if _CARD not in text:
        return booster
    card = json.loads(text.rpartition(_CARD)[2].partition("\n")[0])
    return Blocker(booster, Encoder(card.pop("features"), card.pop("categories")), **card)


def own_names(booster: lgb.Booster, columns: Iterable[str]) -> list[str] | None:
    """The columns that a user's booster was trained on. LightGBM stores their spaces as underscores."""
    names = booster.feature_name()
    if names == [f"Column_{position}" for position in range(len(names))]:
        return None
    present = list(columns)
    loose = {fold(name).replace(" ", "_"): name for name in present}
    return [name if name in present else loose.get(fold(name), name) for name in names]


def encoder_of(booster: lgb.Booster, features: list[str], frame: pd.DataFrame) -> Encoder:
    """Rebuild the category codes that a user's booster was trained with."""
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
        names = [name for name in features if name in names or not pd.api.types.is_numeric_dtype(frame[name])]
    if len(names) != len(levels):
        raise InputError(
            f"The LightGBM model was trained on {len(levels)} category columns, and the data has {len(names)}. "
            "List those that hold numbers in data.categorical."
        )
    return Encoder(features, dict(zip(sorted(names, key=features.index), levels, strict=True)))
