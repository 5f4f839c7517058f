"""The models that audits train and store: LightGBM text, with one more line for the columns and the threshold."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd

from auditloop.core.cell import fold
from auditloop.core.roles import Roles
from auditloop.models.fitting.encoding import Encoder
from auditloop.models.input_encoding.recoding import InputEncoding
from auditloop.models.scorers.base import PROBABILITY, Categories, Scorer, Spellings, text_only, without_intercept
from auditloop.models.scorers.lightgbm import LightGBMScorer
from auditloop.models.scorers.lightgbm_text import STORED_CARD, trees_of
from auditloop.models.scorers.monotone import RecordedConstraints, recorded_constraints
from auditloop.models.trees.nodes import Tree

_FOOTER = "\npandas_categorical:"
_SETTINGS = ("threshold", "attribute", "bins", "group_thresholds", "favourable")
_RECODINGS = ("blanked", "filled")
_CONSTRAINTS = re.compile(r"^(monotone_constraints=|\[monotone_constraints: )(.*)$", re.M)
_SIGN = re.compile(r"-?1")
_NODE_VALUES = re.compile(r"^(leaf_value|internal_value)=(.*)$", re.M)
_TREE_SIZES = re.compile(r"^tree_sizes=.*\n", re.M)
_PLACEHOLDER = re.compile(r"\bColumn_(\d+)\b")
_REFUSED_IN_NAMES = re.compile(r'[\x00-\x20",:\[\]{}]')
_ROUNDING = 1e-14  # keeps a row that is just on the threshold accepted when the score is mirrored


class ThresholdedScorer(Scorer):
    """A score with an audit's own threshold, or one for each group of an attribute. It predicts 1 above that."""

    threshold: float
    attribute: str | None
    bins: dict[str, list[float]]
    group_thresholds: dict[str, float]
    trained_here = True

    @property
    def scored_features(self) -> list[str]:
        raise NotImplementedError

    @property
    def one_threshold(self) -> bool:  # type: ignore[override]
        return self.attribute is None

    @property
    def cutoff(self) -> float | None:  # type: ignore[override]
        return self.threshold if self.one_threshold else None

    @property
    def features(self) -> list[str]:  # type: ignore[override]
        features = list(self.scored_features)
        if self.attribute and self.attribute not in features:
            features.append(self.attribute)
        return features

    def thresholds(self, groups: pd.Categorical) -> np.ndarray:
        """Each row's. A row of no group, or of a new one, gets the overall threshold."""
        by_group = {}
        for group, threshold in self.group_thresholds.items():
            by_group[fold(group)] = threshold
        by_code = []
        for group in map(fold, groups.categories):
            by_code.append(by_group.get(group, self.threshold))
        by_code.append(self.threshold)
        return np.array(by_code)[groups.codes]

    def predict(self, rows: pd.DataFrame) -> np.ndarray:
        threshold: Any = self.threshold
        if self.attribute:
            roles = Roles(protected=[self.attribute], bins=self.bins)
            groups = roles.named_groups(rows, self.attribute)
            threshold = self.thresholds(groups.rows)
        is_above = self.score(rows) > threshold
        return is_above.astype(int)


@dataclass(frozen=True)
class StoredModel(ThresholdedScorer):
    """A booster that predicts 1 where its score is above its threshold, and otherwise 0.

    By default it scores the unfavourable label, so that 0 is the favourable prediction. `blanked` and `filled` are as
    in `InputEncoding`, for a model that was trained on cells which were recoded for another.
    """

    booster: lgb.Booster
    encoder: Encoder
    threshold: float
    attribute: str | None = None
    bins: dict[str, list[float]] = field(default_factory=dict)
    group_thresholds: dict[str, float] = field(default_factory=dict)
    favourable: int = 0
    blanked: Mapping[str, list[Any]] = field(default_factory=dict)
    filled: Mapping[str, Any] = field(default_factory=dict)

    library = "LightGBM"
    scale = PROBABILITY

    @property
    def scored_features(self) -> list[str]:
        return self.encoder.features

    def spellings(self) -> Spellings:
        return text_only(self.encoder.categories)

    def bind(self, rows: pd.DataFrame) -> Categories:
        return self.encoder.categories

    def categorical(self) -> list[int]:
        return LightGBMScorer(self.booster).categorical()

    def score(self, rows: pd.DataFrame) -> np.ndarray:
        matrix = self.encode(rows)
        return np.asarray(self.booster.predict(matrix))

    def trees(self) -> list[Tree] | None:
        return trees_of(self.booster.model_to_string())

    def encode(self, rows: pd.DataFrame) -> np.ndarray:
        if self.blanked or self.filled:
            rows = InputEncoding(self.scored_features, self.blanked, filled=self.filled).apply(rows)
        return self.encoder.transform(rows)

    def constraints(self, rows: pd.DataFrame, categories: Categories) -> RecordedConstraints | None:
        return recorded_constraints(self.booster, rows, categories)

    def shapley(self, rows: pd.DataFrame) -> np.ndarray:
        """An attribute that only chooses the threshold gets zeros."""
        matrix = self.encode(rows)
        contributions = self.booster.predict(matrix, pred_contrib=True)
        values = without_intercept(contributions)
        n_unused = len(self.features) - values.shape[1]
        return np.pad(values, ((0, 0), (0, n_unused)))

    def mirrored(self) -> "StoredModel":
        """From a model of the unfavourable label, one that scores the favourable label and decides the same."""
        text = self.booster.model_to_string()
        text = _NODE_VALUES.sub(_negated, text)
        text = _CONSTRAINTS.sub(_reversed, text)
        text = _TREE_SIZES.sub("", text)  # lengths in bytes, which the signs have changed
        group_thresholds = {}
        for group, threshold in self.group_thresholds.items():
            group_thresholds[group] = _mirrored(threshold)
        return replace(
            self,
            booster=lgb.Booster(model_str=text),
            threshold=_mirrored(self.threshold),
            group_thresholds=group_thresholds,
            favourable=1,
        )

    def to_text(self, names: Mapping[str, str] | None = None) -> str:
        """LightGBM's own text, which LightGBM still opens, with one more line for the columns and thresholds.

        Args:
            names: What LightGBM is to call a feature, where that is not its column's name.
        """
        encoder = self.encoder
        card = {
            "features": encoder.features,
            "categories": encoder.categories,
        }
        for setting in _SETTINGS:
            card[setting] = getattr(self, setting)
        for recoding in _RECODINGS:
            if getattr(self, recoding):
                card[recoding] = getattr(self, recoding)
        text = self.booster.model_to_string()
        trees, _, _ = text.rpartition(_FOOTER)
        trees = _with_feature_names(trees, encoder.features, names or {})
        level_lists = list(encoder.categories.values())
        card_line = STORED_CARD + json.dumps(card)
        footer_line = _FOOTER + json.dumps(level_lists)
        return f"{trees}{card_line}\n{footer_line}\n"


def from_text(text: str) -> StoredModel:
    booster = lgb.Booster(model_str=text)
    _, _, tail = text.rpartition(STORED_CARD)
    card_line, _, _ = tail.partition("\n")
    card = json.loads(card_line)
    encoder = Encoder(
        features=card.pop("features"),
        categories=card.pop("categories"),
    )
    return StoredModel(booster, encoder, **card)


def _mirrored(threshold: float) -> float:
    return 1 - threshold - _ROUNDING


def _negated(line: re.Match[str]) -> str:
    key, values = line.groups()
    negated = []
    for value in map(float, values.split()):
        negated.append(repr(-value))
    return f"{key}={' '.join(negated)}"


def _reversed(line: re.Match[str]) -> str:
    key, signs = line.groups()
    return key + _SIGN.sub(lambda sign: str(-int(sign[0])), signs)


def _with_feature_names(text: str, columns: Sequence[str], renamed: Mapping[str, str]) -> str:
    names = lightgbm_names(columns, renamed)

    def name_of(placeholder: re.Match[str]) -> str:
        position = int(placeholder[1])
        return names[position]

    return _PLACEHOLDER.sub(name_of, text)


def lightgbm_names(columns: Sequence[str], renamed: Mapping[str, str]) -> list[str]:
    """LightGBM writes a space as an underscore. It refuses JSON's punctuation, and a name that is used twice."""
    columns = [renamed.get(column, column) for column in columns]
    names: list[str] = []
    for column in columns:
        name = _REFUSED_IN_NAMES.sub("_", column) or "_"
        while name in names or (name != column and name in columns):
            name += "_"
        names.append(name)
    return names
