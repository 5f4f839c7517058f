"""The monotone constraints that a model records, traced through a pipeline to the columns that it is given.

A sign is 1 if the score for the second class may only rise with a feature, and -1 if it may only fall.
"""

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from auditloop.models.scorers import lightgbm_text
from auditloop.models.scorers.base import Categories, comes_from
from auditloop.models.scorers.sklearn_pipelines import split_pipeline

SWEEP_ROWS = 32
SWEEP_VALUES = 32
_ROUNDING = 1e-9  # of the largest output
Signs = dict[int, int]  # by position, without the features that are free


class RecordedConstraints(NamedTuple):
    signs: dict[str, int]  # by column
    untraced: list[str]  # the columns that reach a constrained input, but in no one direction or not only that


def recorded_constraints(
    model: Any, rows: pd.DataFrame, categories: Categories, as_fitted: Callable[[pd.DataFrame], Any] = pd.DataFrame
) -> RecordedConstraints | None:
    """None if the model does not say whether it has any. `as_fitted` gives rows the form that a pipeline takes."""
    transformers, estimator = split_pipeline(model)
    by_position = _signs_of(estimator)
    if by_position is None:
        return None
    if not transformers or not by_position:
        signs = {rows.columns[position]: sign for position, sign in by_position.items()}
        return RecordedConstraints(signs, [])

    constraints = RecordedConstraints({}, [])
    for name in rows.columns:
        values = sweep_values(rows[name], categories.get(name))
        if len(values) < 2:
            continue
        outputs = as_fitted(swept(rows, name, values))
        for transformer in transformers:
            outputs = transformer.transform(outputs)
        effects = _effects(outputs, len(values), by_position)
        if effects in ({1}, {-1}):
            constraints.signs[name] = effects.pop()
        elif effects - {0}:
            constraints.untraced.append(name)
    return constraints


def sweep_values(column: pd.Series, levels: Sequence[Any] | None = None) -> list[Any]:
    """A category's levels in the order of their codes, or some of a number's values from least to greatest."""
    if levels:
        return list(levels)
    if not is_numeric_dtype(column):
        return []
    distinct = column.dropna().drop_duplicates().sort_values()
    distinct = distinct[~distinct.isin([-np.inf, np.inf])]
    n_values = min(SWEEP_VALUES, len(distinct))
    positions = np.linspace(0, len(distinct) - 1, n_values).round().astype(int)
    return distinct.iloc[positions].tolist()


def swept(rows: pd.DataFrame, name: str, values: list[Any]) -> pd.DataFrame:
    """Some of the rows, each repeated with every one of these values in turn."""
    chosen = np.linspace(0, len(rows) - 1, SWEEP_ROWS).astype(int)
    repeated = rows.take(chosen.repeat(len(values))).reset_index(drop=True)
    cells = pd.Series(values * SWEEP_ROWS)
    if is_numeric_dtype(rows[name]):
        cells = cells.astype(rows[name].dtype)
    repeated[name] = cells
    return repeated


def directions(output: np.ndarray, n_values: int) -> set[int]:
    """Of a figure for each `swept` row: 1 if it ever rises along a sweep, and -1 if it ever falls."""
    by_row = np.asarray(output, dtype=float).reshape(-1, n_values)
    steps = np.diff(by_row, axis=1)
    largest = np.abs(np.nan_to_num(by_row)).max()
    is_move = np.abs(steps) > _ROUNDING * largest
    return set(np.sign(steps[is_move]).astype(int).tolist())


def _effects(outputs: Any, n_values: int, signs: Signs) -> set[int]:
    """The ways in which a sweep may move the score. 0 is through an input that is free."""
    if hasattr(outputs, "toarray"):
        outputs = outputs.toarray()
    effects = set()
    for position, (_, column) in enumerate(pd.DataFrame(outputs).infer_objects().items()):
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.cat.codes
        elif not is_numeric_dtype(column):
            column, _ = pd.factorize(column)
        for direction in directions(column, n_values):
            effects.add(direction * signs.get(position, 0))
    return effects


def _signs_of(estimator: Any) -> Signs | None:
    if comes_from(estimator, "lightgbm"):
        booster = getattr(estimator, "booster_", estimator)
        header = lightgbm_text.header_of(booster.model_to_string())
        return _by_position(header.get("monotone_constraints", "").split())
    if comes_from(estimator, "xgboost"):
        return _of_xgboost(estimator) or None  # its model files leave them out
    if comes_from(estimator, "catboost"):
        return _by_position(estimator.get_all_params().get("monotone_constraints"))
    if comes_from(estimator, "sklearn") and hasattr(estimator, "monotonic_cst"):
        return _of_sklearn(estimator)
    return None


def _of_xgboost(estimator: Any) -> Signs:
    booster = estimator.get_booster() if hasattr(estimator, "get_booster") else estimator
    settings = json.loads(booster.save_config())["learner"]["gradient_booster"]
    settings = settings.get("gbtree", settings)  # dart holds a gbtree
    written = settings.get("tree_train_param", {}).get("monotone_constraints", "")
    return _by_position(written.strip("()").replace(",", " ").split())


def _of_sklearn(estimator: Any) -> Signs:
    constraints = estimator.monotonic_cst
    if isinstance(constraints, dict):
        constraints = [constraints.get(name, 0) for name in estimator.feature_names_in_]
    return _by_position(constraints)


def _by_position(constraints: Any) -> Signs:
    """From a sign for each feature, or for some of the positions."""
    if constraints is None:
        return {}
    if not isinstance(constraints, dict):
        constraints = dict(enumerate(constraints))
    signs = {}
    for position, sign in constraints.items():
        if int(sign):
            signs[int(position)] = int(sign)
    return signs
