"""Training a model to audit, for users who bring none."""

from dataclasses import dataclass, field
from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from auditloop.core.errors import InputError, require_columns
from auditloop.core.roles import Roles
from auditloop.core.values import meanings
from auditloop.models.config import ModelConfig
from auditloop.models.decider import Model
from auditloop.models.fitting.encoding import Encoder
from auditloop.models.fitting.threads import REPRODUCIBLE
from auditloop.models.scorers.base import PROBABILITY, Categories, Scorer, without_intercept
from auditloop.models.scorers.lightgbm_text import trees_of
from auditloop.models.scorers.monotone import RecordedConstraints, recorded_constraints
from auditloop.models.trees.nodes import Tree
from auditloop.stats.sampling import Sampling
from auditloop.stats.seeds import generator

MIN_PER_CLASS = 5


@dataclass(frozen=True)
class TrainedScorer(Scorer):
    encoder: Encoder
    fitted: Any  # a booster, or a pipeline
    classes: list[Any] = field(default_factory=list)

    scale = PROBABILITY
    predicts_class = False
    trained_here = True

    @property
    def _is_booster(self) -> bool:
        return isinstance(self.fitted, lgb.Booster)

    def score(self, rows: pd.DataFrame) -> np.ndarray:
        matrix = self.encode(rows)
        if self._is_booster:
            return np.asarray(self.fitted.predict(matrix))
        probabilities = self.fitted.predict_proba(matrix)
        return probabilities[:, 1]

    def trees(self) -> list[Tree] | None:
        if not self._is_booster:
            return None
        return trees_of(self.fitted.model_to_string())

    def shapley(self, rows: pd.DataFrame) -> np.ndarray | None:
        if not self._is_booster:
            return None
        matrix = self.encode(rows)
        contributions = self.fitted.predict(matrix, pred_contrib=True)
        return without_intercept(contributions)

    def constraints(self, rows: pd.DataFrame, categories: Categories) -> RecordedConstraints | None:
        return recorded_constraints(self.fitted, rows, categories)

    def encode(self, rows: pd.DataFrame) -> np.ndarray:
        return self.encoder.transform(rows)


def train_model(
    frame: pd.DataFrame,
    config: ModelConfig,
    roles: Roles,
    seed: int,
) -> tuple[Model, np.ndarray]:
    """The model, and a mask of the held-out rows."""
    features = config.features or roles.default_features(frame, protected=False)
    require_columns(frame, features, "model.features")
    label = roles.is_favourable(frame, "label")
    rng = generator(seed, "holdout")
    in_training = _stratified_split(label, config.holdout, rng)
    sampling = roles.sampling(frame)
    if sampling.person is not None:
        in_training = _split_by_person(label, sampling, config.holdout, rng)

    # A threshold speaks of label 1 where the labels are 0 and 1, and otherwise of the favourable label.
    classes = ["unfavourable", roles.wanted("prediction")]
    zero_is_favourable = "0" in meanings(roles.wanted_values("label"))
    if zero_is_favourable:
        classes.reverse()
    target = label[in_training] != zero_is_favourable
    weight = None
    if roles.weight:
        weight = sampling.weight[in_training]

    rows = frame[in_training]
    encoder = Encoder.fit(rows, features)
    matrix = encoder.transform(rows)
    if config.train == "lightgbm":
        data = lgb.Dataset(
            matrix,
            label=target,
            weight=weight,
            categorical_feature=encoder.categorical,
        )
        settings = {"objective": "binary", "seed": seed}
        fitted: Any = lgb.train(settings | REPRODUCIBLE, data)
    else:
        fitted = _logistic_pipeline(encoder.categorical)
        fitted.fit(matrix, target, logisticregression__sample_weight=weight)

    threshold = config.threshold
    if threshold is None:
        threshold = 0.5
    scorer = TrainedScorer(encoder, fitted, classes)
    return Model(scorer, threshold, features), ~in_training


def _stratified_split(label: np.ndarray, holdout: float, rng: np.random.Generator) -> np.ndarray:
    """A mask of the training rows, with the same share of each label."""
    in_training = np.zeros(len(label), dtype=bool)
    for outcome in (0, 1):
        rows = np.flatnonzero(label == outcome)
        n_rows = len(rows)
        if n_rows < MIN_PER_CLASS:
            raise InputError(f"model.train needs {MIN_PER_CLASS} rows of each label, and one label has {n_rows}.")
        n_training = round(n_rows * (1 - holdout))
        n_training = max(1, n_training)
        chosen = rng.permutation(rows)[:n_training]
        in_training[chosen] = True
    return in_training


def _split_by_person(
    label: np.ndarray,
    sampling: Sampling,
    holdout: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """A mask of the training rows, in which nobody is on both sides."""
    in_training = sampling.draws(rng) >= holdout
    in_training &= ~np.isnan(label)
    outcomes = np.unique(label[in_training])
    if len(outcomes) < 2 or in_training.all():
        raise InputError("model.train has too few people to train on some and audit the others.")
    return in_training


def _logistic_pipeline(categorical: list[int]) -> Pipeline:
    one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=100)
    as_missing = dict.fromkeys(["nan", "posinf", "neginf"], np.nan)
    numeric = make_pipeline(
        FunctionTransformer(np.nan_to_num, kw_args=as_missing),
        SimpleImputer(strategy="median", add_indicator=True),
        StandardScaler(),
    )
    columns = ColumnTransformer(
        [("categories", one_hot, categorical)],
        remainder=numeric,
    )
    return make_pipeline(columns, LogisticRegression(max_iter=1000))
