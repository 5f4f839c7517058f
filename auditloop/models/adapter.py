"""One interface over every kind of decision model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd

from auditloop.core.errors import InputError, listing, require_columns
from auditloop.core.roles import Roles
from auditloop.core.values import equals, meaning
from auditloop.models.trees import Blocker, encoder_of, own_names


@dataclass(frozen=True)
class Model:
    """A fitted model, for when it needs a score threshold or a list of features.

    With a `threshold`, a score at or above it is the model's second class (1, if it names no classes).
    """

    estimator: Any
    threshold: float | None = None
    features: Sequence[str] | None = None


class Decider:
    """A model tied to a table's columns and to the answer that a person wants."""

    def __init__(self, model: Any, frame: pd.DataFrame, roles: Roles) -> None:
        model = model if isinstance(model, Model) else Model(model)
        self.estimator = estimator = model.estimator
        if not hasattr(estimator, "predict"):
            raise InputError(f"The model ({type(estimator).__name__}) has no predict(frame) method.")
        self.threshold = model.threshold
        self.booster = estimator.booster_ if isinstance(estimator, lgb.LGBMModel) else None
        if isinstance(estimator, lgb.Booster):
            self.booster = estimator
        own = own_features(estimator, list(frame))
        listed = list(model.features or ())
        # A model that knows its columns wants them in its own order.
        named = own if own and (not listed or set(listed) == set(own)) else listed
        self.features = named or roles.default_features(frame, protected=True)
        require_columns(frame, self.features, "model.features" if listed else "The model")
        self.encoder = encoder_of(self.booster, self.features, frame) if self.booster else None
        self.classes = list(getattr(estimator, "classes_", [0, 1]))

        if isinstance(estimator, Blocker):
            if self.threshold is not None:
                raise InputError("This model carries its own threshold: remove model.threshold.")
            self.wanted: Any = 0
            self.categories = estimator.encoder.categories
            return
        self.wanted = roles.wanted("prediction")
        self.categories = self.encoder.categories if self.encoder else dict(_fitted_categories(estimator))
        if self.booster and self.threshold is None:
            self.threshold = float(np.nextafter(0.5, 1))
        if self.threshold is not None and len(self.classes) != 2:
            raise InputError(f"A score threshold needs a model of two classes; this one has {len(self.classes)}.")
        if self.threshold is not None or hasattr(estimator, "classes_"):
            self._require_wanted(self.classes)

    @property
    def high_is_favourable(self) -> bool:
        return meaning(self.classes[-1]) == meaning(self.wanted)

    @property
    def one_threshold(self) -> bool:
        return not (isinstance(self.estimator, Blocker) and self.estimator.attribute)

    @property
    def cutoff(self) -> float | None:
        """The score at which the decision turns, where that is known and the same for everyone."""
        if isinstance(self.estimator, Blocker):
            return self.estimator.threshold if self.one_threshold else None
        return self.threshold

    def decide(self, frame: pd.DataFrame) -> np.ndarray:
        """True where the model decides favourably."""
        if frame.empty:
            return np.zeros(0, dtype=bool)
        if self.threshold is not None:
            score = self.score(frame)
            assert score is not None
            return (score >= self.threshold) == self.high_is_favourable
        answers = self._ask(self.estimator.predict, frame)
        seen = pd.unique(answers)
        if answers.dtype.kind == "f" and (seen % 1 != 0).any():
            raise InputError("The model returns scores, not decisions: set model.threshold.")
        if len(seen) > 1 or meaning(seen[0]).isdigit() != meaning(self.wanted).isdigit():
            self._require_wanted([*seen, *getattr(self.estimator, "classes_", ())])
        return equals(answers, self.wanted) == 1

    def score(self, frame: pd.DataFrame) -> np.ndarray | None:
        """The model's score for its second class, if it has one."""
        estimator, booster, encoder = self.estimator, self.booster, self.encoder
        if isinstance(estimator, Blocker):
            return self._ask(estimator.risk, frame)
        if booster and encoder:
            return self._ask(lambda rows: booster.predict(encoder.transform(rows)), frame)
        if hasattr(estimator, "predict_proba") and len(self.classes) == 2:
            return self._ask(
                lambda rows: np.asarray(estimator.predict_proba(rows)).reshape(len(rows), -1)[:, -1], frame
            )
        if hasattr(estimator, "decision_function") and len(self.classes) == 2:
            return self._ask(estimator.decision_function, frame)
        if self.threshold is None:
            return None
        score = self._ask(estimator.predict, frame)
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
        if meaning(self.wanted) not in map(meaning, answers):
            raise InputError(
                f"The favourable prediction is {self.wanted!r}, but the model answers {listing(answers)}. "
                "Set data.favourable, or where they differ, favourable = { label = ..., prediction = ... }."
            )


def decider(model: Any, frame: pd.DataFrame, roles: Roles) -> Decider:
    return model if isinstance(model, Decider) else Decider(model, frame, roles)


def own_features(estimator: Any, columns: Sequence[str] = ()) -> list[str] | None:
    """The features that a model lists for itself, if it does."""
    if isinstance(estimator, Blocker):
        return estimator.columns
    if isinstance(estimator, lgb.LGBMModel | lgb.Booster):
        return own_names(getattr(estimator, "booster_", estimator), columns)
    for attribute in ("feature_names_in_", "features"):
        names = getattr(estimator, attribute, None)
        if isinstance(names, list | tuple | np.ndarray | pd.Index):
            return [str(name) for name in names]
    return None


def known_spellings(estimator: Any) -> Iterator[tuple[str | None, list[str]]]:
    """The text categories that a model was trained on, by column; under None where it does not say which."""
    found: dict[Any, list[Any]] = dict(_fitted_categories(estimator))
    if isinstance(estimator, Blocker):
        found = dict(estimator.encoder.categories)
    elif isinstance(estimator, lgb.LGBMModel | lgb.Booster):
        levels = getattr(estimator, "booster_", estimator).pandas_categorical or []
        found = {None: [level for each in levels for level in each if isinstance(level, str)]}
    return (
        (name, levels) for name, levels in found.items() if levels and all(isinstance(each, str) for each in levels)
    )


def _fitted_categories(estimator: Any, names: Any = None) -> Iterator[tuple[str, list[Any]]]:
    """The categories of every scikit-learn encoder inside a model, by column."""
    names = getattr(estimator, "feature_names_in_", names)
    levels = getattr(estimator, "categories_", None)
    if levels is not None and names is not None and len(names) == len(levels):
        yield from ((str(name), pd.Series(each).dropna().tolist()) for name, each in zip(names, levels, strict=True))
    for step in (*getattr(estimator, "steps", ()), *getattr(estimator, "transformers_", ())):
        yield from _fitted_categories(step[1], names)
    for wrapper in ("best_estimator_", "estimator_"):
        if hasattr(estimator, wrapper):
            yield from _fitted_categories(getattr(estimator, wrapper), names)
