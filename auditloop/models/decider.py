"""From a model's answers to decisions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError, listing, require_columns
from auditloop.core.roles import Roles
from auditloop.core.values import equals, meaning
from auditloop.models.scorers import scorer_for


@dataclass(frozen=True)
class Model:
    """A fitted model, for when it needs a score threshold or a list of features.

    Args:
        estimator: Any object with `predict(frame)`.
        threshold: A score at or above this is the model's second class (1, if it names no classes).
        features: Its columns. By default its own list, else every column that has no role.

    Example:
        >>> model = Model(classifier, threshold=0.3, features=["income", "debt"])
        >>> audit_fairness(loans, roles=Roles(protected=["sex"], favourable=1), model=model)["findings"].shape[0]
        1
    """

    estimator: Any
    threshold: float | None = None
    features: Sequence[str] | None = None


class Decider:
    """A model tied to a table's columns and to the answer that a person wants.

    Attributes:
        features: The columns that it is given, in order.
        categories: By column, the categories that it was trained on, where it says.
        favourable: Its favourable answers.
    """

    def __init__(self, model: Any, frame: pd.DataFrame, roles: Roles) -> None:
        model = model if isinstance(model, Model) else Model(model)
        self.scorer = scorer = scorer_for(model.estimator)
        self.features = _features(scorer.own_features(list(frame)), model.features, frame, roles)
        self.categories = scorer.bind(frame[self.features])
        self.classes = scorer.classes or [0, 1]
        self.threshold: float | None = None
        if scorer.favourable is not None:
            if model.threshold is not None:
                raise InputError("This model carries its own threshold: remove model.threshold.")
            self.favourable = [scorer.favourable]
            return
        self.favourable = roles.wanted_values("prediction")
        self.threshold = scorer.cutoff if model.threshold is None else model.threshold
        if self.threshold is not None and len(self.classes) != 2:
            raise InputError(f"A score threshold needs a model of two classes; this one has {len(self.classes)}.")
        if self.threshold is not None or scorer.classes:
            self._require_wanted(self.classes)

    @property
    def wanted(self) -> Any:
        """The favourable answer or, of several, the first that is one of its classes."""
        classes = set(map(meaning, self.classes))
        return next((each for each in self.favourable if meaning(each) in classes), self.favourable[0])

    @property
    def high_is_favourable(self) -> bool:
        return meaning(self.classes[-1]) == meaning(self.wanted)

    @property
    def one_threshold(self) -> bool:
        return self.scorer.one_threshold

    @property
    def cutoff(self) -> float | None:
        """The score at which the decision turns, where that is known and the same for everyone."""
        return self.scorer.cutoff if self.threshold is None else self.threshold

    def decide(self, frame: pd.DataFrame) -> np.ndarray:
        """True where the model decides favourably."""
        if frame.empty:
            return np.zeros(0, dtype=bool)
        if self.threshold is not None:
            score = self.score(frame)
            assert score is not None
            return (score >= self.threshold) == self.high_is_favourable
        answers = self._ask(self.scorer.predict, frame)
        seen = pd.unique(answers)
        if answers.dtype.kind == "f" and (seen % 1 != 0).any():
            raise InputError("The model returns scores, not decisions: set model.threshold.")
        if len(seen) > 1 or meaning(seen[0]).isdigit() != meaning(self.wanted).isdigit():
            self._require_wanted([*seen, *(self.scorer.classes or ())])
        return equals(answers, *self.favourable) == 1

    def score(self, frame: pd.DataFrame) -> np.ndarray | None:
        """The model's score for its second class, if it has one."""
        if self.scorer.has_score:
            return self._ask(self.scorer.score, frame)
        if self.threshold is None:
            return None
        score = self._ask(self.scorer.predict, frame)
        if score.dtype.kind not in "fiub":
            raise InputError("model.threshold is set, but the model returns no numbers. Remove the threshold.")
        return score.astype(float)

    def _ask(self, method: Callable[[pd.DataFrame], Any], frame: pd.DataFrame) -> np.ndarray:
        try:
            answers = np.asarray(method(frame[self.features]))
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"The model raised {type(error).__name__}: {error}. It was given the columns "
                f"{listing(self.features)}; model.features sets them."
            ) from error
        if answers.shape not in {(len(frame),), (len(frame), 1)}:
            raise InputError(
                f"The model returned shape {answers.shape} for {len(frame):,} rows. It must return one value a row."
            )
        if missing := int(pd.isna(answers).sum()):
            raise InputError(f"The model returned no answer (NaN) for {missing:,} of {len(frame):,} rows.")
        return answers.ravel()

    def _require_wanted(self, answers: list[Any]) -> None:
        given, wanted = set(map(meaning, answers)), set(map(meaning, self.favourable))
        if len(wanted) > 1 and wanted >= set(map(meaning, self.classes)) >= given:
            raise InputError(
                f"data.favourable holds every answer of the model ({listing(self.classes)}). "
                "Say which is meant: favourable = { decision = ..., prediction = ... }."
            )
        if not given & wanted:
            raise InputError(
                f"The favourable prediction is {self.wanted!r}, but the model answers {listing(answers)}. "
                "Set data.favourable, or where they differ, favourable = { label = ..., prediction = ... }."
            )


def decider(model: Any, frame: pd.DataFrame, roles: Roles) -> Decider:
    return model if isinstance(model, Decider) else Decider(model, frame, roles)


def _features(own: list[str] | None, listed: Sequence[str] | None, frame: pd.DataFrame, roles: Roles) -> list[str]:
    if own and (not listed or set(listed) == set(own)):
        features = own  # a model that knows its columns wants them in its own order
    else:
        features = list(listed or roles.default_features(frame, protected=True))
    require_columns(frame, features, "model.features" if listed else "The model")
    return features
