"""Any object with `predict`, and whatever of scikit-learn's conventions it also follows."""

from typing import Any

import numpy as np
import pandas as pd

from auditloop.models.scorers import sklearn_trees
from auditloop.models.scorers.base import (
    PROBABILITY,
    Categories,
    Scale,
    Scorer,
    Spellings,
    as_builtins,
    by_position,
    comes_from,
    fill_words_among,
    in_row_order,
    text_only,
)
from auditloop.models.scorers.catboost import CatBoostScorer
from auditloop.models.scorers.lightgbm import LightGBMScorer
from auditloop.models.scorers.monotone import RecordedConstraints, recorded_constraints
from auditloop.models.scorers.sklearn_pipelines import encoder_levels, split_pipeline, steps_with_columns
from auditloop.models.scorers.xgboost import XGBoostScorer
from auditloop.models.trees.nodes import Tree


class EstimatorScorer(Scorer):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._is_sklearn = comes_from(model, "sklearn")
        if self._is_sklearn:
            self.library = "scikit-learn"
        self.features = _listed_features(model)
        if self.features is None:
            self.n_features = getattr(model, "n_features_in_", None)
        if hasattr(model, "classes_"):
            self.classes = as_builtins(model.classes_)
        self._transformers, self._estimator = split_pipeline(model)
        self.scale = self._scale()
        self.predicts_class = self.scale != "number"
        self._booster: Scorer | None = None  # at the end of a pipeline
        self._levels: Categories = {}  # by column, with the missing values among them

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return hasattr(model, "predict")

    def spellings(self) -> Spellings:
        levels = encoder_levels(self.model)
        return text_only(_without_missing(levels))

    def bind(self, rows: pd.DataFrame) -> Categories:
        self.require_width(rows)
        self._columns = list(rows)
        self._levels = encoder_levels(self.model)
        for name in self._rewritten_columns(rows):
            del self._levels[name]
        return _without_missing(self._levels)

    def fill_values(self) -> dict[int, list[Any]]:
        fills: dict[str, list[Any]] = {}
        for name, levels in self._levels.items():
            if pd.isna(levels).any():
                words = fill_words_among(filter(pd.notna, levels))
                fills[name] = [None, *words]
        for step, names in steps_with_columns(self.model):
            marker = getattr(step, "missing_values", None)
            if isinstance(marker, str):
                for name in names:
                    fills[name] = [marker]
        return by_position(fills, self._columns)

    def categorical(self) -> list[int]:
        """Those that the last step declares, where the columns reach it under their names or with no step before."""
        declared, names = _declared_categorical(self._estimator)
        if not self._transformers:
            return declared
        if names is None:
            return []
        declared_names = set()
        for position in declared:
            # A ColumnTransformer writes its step's name in front of the column's.
            _, _, name = str(names[position]).rpartition("__")
            declared_names.add(_normalised(name))
        positions = []
        for position, name in enumerate(self._columns):
            if _normalised(name) in declared_names:
                positions.append(position)
        return positions

    def predict(self, rows: pd.DataFrame) -> Any:
        return self._call("predict", rows)

    def score(self, rows: pd.DataFrame) -> Any:
        if self.scale == PROBABILITY:
            probabilities = self._call("predict_proba", rows)
            by_class = np.asarray(probabilities).reshape(len(rows), -1)
            return by_class[:, -1]
        if self.scale == "margin":
            return self._call("decision_function", rows)
        return self.predict(rows)

    def trees(self) -> list[Tree] | None:
        for adapter in (LightGBMScorer, XGBoostScorer):
            if adapter.accepts(self._estimator):
                self._booster = adapter(self._estimator)
                return self._booster.trees()
        return sklearn_trees.trees_of(self._estimator)

    def encode(self, rows: pd.DataFrame) -> np.ndarray:
        matrix = self._as_fitted(rows)
        for transformer in self._transformers:
            matrix = transformer.transform(matrix)
        booster = self._booster
        if booster is None:
            return sklearn_trees.encode(self._estimator, matrix)
        if hasattr(matrix, "toarray"):
            # To XGBoost, what a sparse matrix leaves out is missing and not zero.
            absent = np.nan if isinstance(booster, XGBoostScorer) else 0
            matrix = _dense(matrix, absent)
        frame = pd.DataFrame(matrix)
        booster.bind(frame)
        return booster.encode(frame)

    def constraints(self, rows: pd.DataFrame, categories: Categories) -> RecordedConstraints | None:
        return recorded_constraints(self.model, rows, categories, self._as_fitted)

    def _scale(self) -> Scale | None:
        is_binary = not self.classes or len(self.classes) == 2
        if is_binary and hasattr(self.model, "predict_proba"):
            return PROBABILITY
        if is_binary and hasattr(self.model, "decision_function"):
            return "margin"
        for base in type(self._estimator).__mro__:
            if base.__name__ == "RegressorMixin":
                return "number"
        return None

    def _call(self, method_name: str, rows: pd.DataFrame) -> Any:
        method = getattr(self.model, method_name)
        predictions = method(self._as_fitted(rows))
        return in_row_order(predictions, rows)

    def _as_fitted(self, rows: pd.DataFrame) -> Any:
        """In the form that it was fitted on: under its own names, or as an array if it had none."""
        if self._is_sklearn:
            rows = self._with_fitted_missing(rows)
            if self.n_features is not None:
                return rows.to_numpy()
        if self.features and _are_respellings(self.features, list(rows)):
            return rows.set_axis(self.features, axis=1)
        return rows

    def _with_fitted_missing(self, rows: pd.DataFrame) -> pd.DataFrame:
        """An encoder distinguishes None from NaN, and takes no pd.NA."""
        for name, column in rows.items():
            levels = self._levels.get(name, ())
            if any(level is None for level in levels):
                missing = None
            elif column.dtype == "boolean":
                missing = np.nan
            else:
                continue
            if column.hasnans:
                cells = column.astype(object).where(column.notna(), missing)
                rows = rows.assign(**{name: cells})
        return rows

    def _rewritten_columns(self, rows: pd.DataFrame) -> list[str]:
        """Those that a pipeline changes before its encoders, which so list other values than the table's."""
        if not self._levels:
            return []
        given = self._as_fitted(rows)
        transformed = given
        for transformer in self._transformers:
            if encoder_levels(transformer):
                break
            transformed = transformer.transform(transformed.copy())
        if transformed is given or not isinstance(transformed, pd.DataFrame):
            return []
        rewritten = []
        for name in set(self._levels).intersection(given, transformed):
            if _differ(given[name], transformed[name]):
                rewritten.append(name)
        return rewritten


def _listed_features(model: Any) -> list[str] | None:
    for attribute in ("feature_names_in_", "features"):
        names = getattr(model, attribute, None)
        if isinstance(names, list | tuple | np.ndarray | pd.Index):
            return list(map(str, names))
    return None


def _declared_categorical(estimator: Any) -> tuple[list[int], Any]:
    """The positions of a final estimator's categorical features, and the names of all, if it has names."""
    for adapter in (CatBoostScorer, XGBoostScorer, LightGBMScorer):
        if adapter.accepts(estimator):
            booster = adapter(estimator)
            return booster.categorical(), booster.features
    is_categorical = getattr(estimator, "is_categorical_", None)
    positions = np.flatnonzero(np.asarray(is_categorical))
    names = getattr(estimator, "feature_names_in_", None)
    return positions.tolist(), names


def _normalised(name: str) -> str:
    alphanumerics = filter(str.isalnum, name)
    return "".join(alphanumerics).casefold()


def _are_respellings(features: list[str], columns: list[str]) -> bool:
    if set(features) == set(columns):
        return False
    normalised_features = list(map(_normalised, features))
    normalised_columns = list(map(_normalised, columns))
    return normalised_features == normalised_columns


def _differ(before: pd.Series, after: pd.Series) -> bool:
    """In a cell that was not missing."""
    is_known = before.notna().to_numpy()
    old_cells = before.to_numpy(object)[is_known]
    new_cells = after.to_numpy(object)[is_known]
    return (old_cells != new_cells).any()


def _dense(sparse: Any, absent: float) -> np.ndarray:
    is_stored = sparse.copy()
    is_stored.data[:] = 1
    return np.where(is_stored.toarray(), sparse.toarray(), absent)


def _without_missing(levels: Categories) -> Categories:
    known = {}
    for name, column_levels in levels.items():
        known[name] = list(filter(pd.notna, column_levels))
    return known
