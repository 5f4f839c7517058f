"""One adapter a kind of model, each behind the `Scorer` interface."""

from typing import Any

from auditloop.core.errors import InputError
from auditloop.models.scorers.base import Scorer
from auditloop.models.scorers.estimator import EstimatorScorer
from auditloop.models.scorers.lightgbm import LightGBMScorer

# The first that accepts a model takes it. None imports its library to find out.
_KINDS: tuple[type[Scorer], ...] = (LightGBMScorer, EstimatorScorer)


def scorer_for(model: Any) -> Scorer:
    if isinstance(model, Scorer):
        return model
    for kind in _KINDS:
        if kind.accepts(model):
            return kind(model)
    raise InputError(f"The model ({type(model).__name__}) has no predict(frame) method.")
