"""Calling a user's training function, and scoring with what it returns.

This also runs in the function's own process and environment, so it imports only NumPy and pandas.
"""

import copy
import inspect
import itertools
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Protocol

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError
from auditloop.models.scorers import Scorer, scorer_for

WEIGHT_NAMES = ("sample_weight", "sample_weights", "weight", "weights", "w")
SIGNATURE = "fit(X, y, sample_weight)"


class Trainer(Protocol):
    """The user's training, here or in another process. It keeps each fitted model under a number."""

    @property
    def takes_weights(self) -> bool: ...

    def fit(self, features: pd.DataFrame, bad: np.ndarray, weight: np.ndarray) -> int:
        """`bad` is 1 for the unfavourable label, and 0 for the favourable."""

    def risk(self, number: int, features: pd.DataFrame) -> np.ndarray:
        """That model's score, which is higher for a case that is likelier to be bad."""

    def discard(self, number: int) -> None: ...


class TrainingFunction:
    """A `Trainer` in this process."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise InputError(f"The trainer is a {type(function).__name__}. It must be a function, {SIGNATURE}.")
        self._function = function
        self._weight_name = _weight_parameter(function)
        self.takes_weights = self._weight_name is not None
        self._scorers: dict[int, Scorer] = {}
        self._numbers = itertools.count()

    def fit(self, features: pd.DataFrame, bad: np.ndarray, weight: np.ndarray) -> int:
        labels = pd.Series(bad.astype(int))
        keywords = {self._weight_name: weight.copy()} if self._weight_name else {}
        with _users_errors("The trainer"):
            model = self._function(features.copy(), labels, **keywords)
        scorer = _scorer_of(model)
        with _users_errors("The trainer's model"):
            scorer.bind(features)
        number = next(self._numbers)
        self._scorers[number] = scorer
        return number

    def risk(self, number: int, features: pd.DataFrame) -> np.ndarray:
        scorer = self._scorers[number]
        method = scorer.score if scorer.scale else scorer.predict
        with _users_errors("The trainer's model"):
            scores = np.asarray(method(features.copy()))
        scores = _one_number_a_row(scores, len(features))
        if scorer.scale and scorer.classes == [1, 0]:
            return -scores
        return scores

    def discard(self, number: int) -> None:
        del self._scorers[number]


def _weight_parameter(function: Callable[..., Any]) -> str | None:
    """It goes by name. `**kwargs` may swallow the weights, so it does not count."""
    signature = inspect.signature(function)
    names = []
    for parameter in signature.parameters.values():
        takes_keyword = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if takes_keyword and parameter.name in WEIGHT_NAMES:
            names.append(parameter.name)
    try:
        signature.bind(None, None, **dict.fromkeys(names[:1]))
    except TypeError as error:
        raise InputError(f"The trainer must be callable as fit(X, y) or {SIGNATURE}: {error}.") from None
    return names[0] if names else None


def _scorer_of(model: Any) -> Scorer:
    # A function may refit one object again and again, which would put a later round's model in this one's place.
    with suppress(Exception):
        model = copy.deepcopy(model)
    try:
        scorer = scorer_for(model)
    except InputError:
        returned = "nothing" if model is None else f"a {type(model).__name__}"
        raise InputError(
            f"The trainer returned {returned}. It must return the fitted model, with predict_proba or predict."
        ) from None
    if scorer.classes and set(scorer.classes) != {0, 1}:
        raise InputError("The trainer's model must have the classes that it was given: 1 for bad, and 0 for good.")
    return scorer


def _one_number_a_row(scores: np.ndarray, n_rows: int) -> np.ndarray:
    if scores.shape not in [(n_rows,), (n_rows, 1)]:
        raise InputError(f"The trainer's model returned shape {scores.shape} for {n_rows:,} rows, not one score a row.")
    if scores.dtype.kind not in "fiub":
        raise InputError(
            "The trainer's model returns no numbers. Give it predict_proba, or have predict give the risk."
        )
    scores = scores.astype(float).ravel()
    n_missing = np.isnan(scores).sum()
    if n_missing:
        raise InputError(f"The trainer's model returned no score (NaN) for {n_missing:,} of {n_rows:,} rows.")
    return scores


@contextmanager
def _users_errors(subject: str) -> Iterator[None]:
    """Their text may quote a cell, so it is kept out of the message."""
    try:
        yield
    except Exception as error:
        error_type = type(error).__name__
        place = ""
        for frame, line in traceback.walk_tb(error.__traceback__):
            if frame.f_globals.get("__name__", "").startswith("auditloop_user_"):
                place = f" in line {line} of its file"
        raise InputError(f"{subject} raised {error_type}{place}.", cells=f"{error_type}: {error}") from error
