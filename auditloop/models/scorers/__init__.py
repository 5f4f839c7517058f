"""One adapter a kind of model, each behind the `Scorer` interface.

These modules also run in the model's own environment, so they import only NumPy, pandas and the model's library.
"""

from inspect import isfunction
from types import SimpleNamespace
from typing import Any

from auditloop.core.errors import InputError
from auditloop.models.scorers.base import Scorer
from auditloop.models.scorers.catboost import CatBoostScorer
from auditloop.models.scorers.estimator import EstimatorScorer
from auditloop.models.scorers.lightgbm import LightGBMScorer
from auditloop.models.scorers.mlflow import MLflowScorer, native_model
from auditloop.models.scorers.onnx import OnnxScorer
from auditloop.models.scorers.xgboost import XGBoostScorer

# The first that accepts a model takes it. None imports its library to find out.
_ADAPTERS: tuple[type[Scorer], ...] = (
    LightGBMScorer,
    XGBoostScorer,
    CatBoostScorer,
    OnnxScorer,
    MLflowScorer,
    EstimatorScorer,
)


def scorer_for(model: Any) -> Scorer:
    if isinstance(model, Scorer):
        return model
    if isfunction(model):
        model = SimpleNamespace(predict=model)
    if MLflowScorer.accepts(model):
        native = native_model(model)
        if native is not None:
            return _with_signature(scorer_for(native), MLflowScorer(model))
    for adapter in _ADAPTERS:
        if adapter.accepts(model):
            return adapter(model)
    raise InputError(f"The model ({type(model).__name__}) has no predict(frame) method.")


def _with_signature(scorer: Scorer, signature: MLflowScorer) -> Scorer:
    scorer.features = scorer.features or signature.features
    boolean_columns = signature.columns_of_type("boolean")
    positions = []
    for position, name in enumerate(scorer.features or ()):
        if name in boolean_columns:
            positions.append(position)
    scorer.booleans = tuple(positions)
    return scorer
