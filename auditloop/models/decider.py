"""From a model's predictions to decisions."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError, listing
from auditloop.core.roles import Roles
from auditloop.core.values import equals, meaning, meanings
from auditloop.core.wording.templates import Message
from auditloop.models.calling import ScorerMethod, call, one_value_a_row
from auditloop.models.casting import codes_of
from auditloop.models.cutoff import logged_threshold
from auditloop.models.features import binding_sample, feature_columns
from auditloop.models.input_encoding.ambiguities import DeclaredMissing, find_ambiguities
from auditloop.models.input_encoding.recoding import InputEncoding, unambiguous_encoding
from auditloop.models.input_encoding.resolution import OpenAmbiguity, resolve
from auditloop.models.scorers import scorer_for
from auditloop.models.scorers.base import ABOVE_HALF
from auditloop.models.validation import messages
from auditloop.models.validation.checks import validate_model
from auditloop.models.validation.reconciliation import AGREEMENT
from auditloop.models.validation.scored_rows import logged_outcome

End = Literal["low", "high"]
_IF_AN_AMOUNT = 'For a limit, a price or a ranking, set fairness.amounts = { model_output = "high" }, or "low".'


@dataclass(frozen=True)
class Model:
    """A fitted model, for when it needs a score threshold or a list of features.

    Args:
        estimator: Any object with `predict(frame)`.
        threshold: A score at or above this is the model's second class (1, if it names no classes).
        features: Its columns. By default its own list, else every column that has no role.
        challenger: Whether it is meant to differ from the logged decisions.
        overrides: The largest share of the logged decisions in which people may have overridden it.

    Example:
        >>> model = Model(classifier, threshold=0.3, features=["income", "debt"])
        >>> audit_fairness(loans, roles=Roles(protected=["sex"], favourable=1), model=model)["fairness_groups"].shape[0]
        2
    """

    estimator: Any
    threshold: float | None = None
    features: Sequence[str] | None = None
    challenger: bool = False
    overrides: float = 0.05


class Decider:
    """A model bound to a table's columns and to the prediction that a person wants.

    Attributes:
        features: The columns that it is given, in order.
        categories: By column, the categories that it was trained on, where it says.
        categorical: The features that the model itself takes as categories, whether or not it lists their values.
        favourable: Its favourable predictions.
        challenger: Whether it is meant to differ from the logged decisions, and so explains none of them.
        inferred: Each thing that its file left open, and that the logged decisions showed.
        open_ambiguities: Those of its input encoding that nothing settled.
        amount_end: The favourable end of its answer, if that is an amount such as a limit or a price.
    """

    decides_by_amount = False  # for validation: `decide` gives the amounts, so that any change in one shows

    def __init__(
        self,
        model: Any,
        frame: pd.DataFrame,
        roles: Roles,
        declared_missing: DeclaredMissing = lambda column: (),
        amount_end: End | None = None,
    ) -> None:
        if not isinstance(model, Model):
            model = Model(model)
        scorer = scorer_for(model.estimator)
        self.scorer = scorer
        self.amount_end = amount_end
        self.challenger = model.challenger
        self.overrides = model.overrides
        self.classes = scorer.classes or [0, 1]
        self.threshold: float | None = model.threshold
        self.threshold_is_given = model.threshold is not None
        self.inferred: list[Message] = []
        self.open_ambiguities: list[OpenAmbiguity] = []

        self.features = feature_columns(scorer.features, model.features, frame, roles)
        is_named = scorer.features or model.features
        self.order_is_guessed = not is_named and (scorer.n_features or 0) > 1
        sample = binding_sample(frame, self.features)
        self.categories = call(scorer.bind, sample[self.features])
        self.categorical = self._categorical_features()
        self.encoding = unambiguous_encoding(scorer, frame, self.features, self.categories)

        if amount_end:
            self._bind_as_amount(sample, roles, declared_missing)
            return
        if scorer.favourable is not None:
            if self.threshold_is_given:
                raise InputError("This model carries its own threshold: remove model.threshold.")
            self.favourable = [scorer.favourable]
            return
        try:
            self.favourable = roles.wanted_values("prediction")
        except InputError as error:
            if scorer.scale not in (None, "number") or scorer.classes:
                raise
            raise InputError(f"{error} {_IF_AN_AMOUNT}") from None
        if self.threshold is None and not scorer.predicts_class:
            self.threshold = scorer.cutoff
        self._check_classes()
        if not scorer.trained_here:
            self._infer_from_log(sample, roles, declared_missing)

    @property
    def wanted(self) -> Any:
        """The favourable prediction or, of several, the first that is one of its classes."""
        classes = meanings(self.classes)
        for value in self.favourable:
            if meaning(value) in classes:
                return value
        return self.favourable[0]

    @property
    def high_is_favourable(self) -> bool:
        second_class = self.classes[-1]
        return meaning(second_class) == meaning(self.wanted)

    @property
    def has_decisions(self) -> bool:
        """An amount is a yes or no only by a threshold that the user gave."""
        return not self.amount_end or self.threshold_is_given

    def require_decisions(self, asker: str = "This audit") -> None:
        if not self.has_decisions:
            raise InputError(
                f"{asker} needs a yes or no, and the model's answer is an amount. "
                "Set model.threshold to the amount at which it turns, or leave that audit out."
            )

    def amounts(self, frame: pd.DataFrame) -> np.ndarray:
        """Its answers, as numbers."""
        if frame.empty:
            return np.zeros(0)
        method = self.scorer.score if self.scorer.scale else self.scorer.predict
        answers = self._outputs(method, frame)
        if answers.dtype.kind not in "fiu" or not np.isfinite(answers).all():
            raise InputError("The model's answer is audited as an amount, so it must be a finite number in every row.")
        return answers.astype(float)

    @property
    def one_threshold(self) -> bool:
        return self.scorer.one_threshold

    @property
    def cutoff(self) -> float | None:
        """The score at which the decision turns, where that is known and the same for everyone."""
        if self.threshold is None:
            return self.scorer.cutoff
        return self.threshold

    def decide(self, frame: pd.DataFrame) -> np.ndarray:
        """True where the model decides favourably."""
        if self.decides_by_amount:
            return self.amounts(frame)
        self.require_decisions()
        if frame.empty:
            return np.zeros(0, dtype=bool)
        if self.threshold is not None:
            return self._thresholded(self.score(frame))
        predictions = self._outputs(self.scorer.predict, frame)
        self._check_predictions(pd.unique(predictions))
        return equals(predictions, *self.favourable) == 1

    def decide_and_score(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray | None]:
        """Both. A model whose decision is its thresholded score is called only once."""
        if self.threshold is None or frame.empty:
            return self.decide(frame), self.score(frame)
        score = self.score(frame)
        return self._thresholded(score), score

    def score(self, frame: pd.DataFrame) -> np.ndarray | None:
        """The model's score for its second class, if it has one."""
        if self.amount_end:
            return self.amounts(frame)
        if self.scorer.scale:
            return self._outputs(self.scorer.score, frame)
        if self.threshold is None:
            return None
        score = self._outputs(self.scorer.predict, frame)
        if score.dtype.kind not in "fiub":
            raise InputError("model.threshold is set, but the model returns no numbers. Remove the threshold.")
        return score.astype(float)

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        """The matrix that a tree model's splits are on."""
        rows = self.encoding.apply(frame)
        return call(self.scorer.encode, rows)

    def shapley(self, frame: pd.DataFrame) -> np.ndarray | None:
        """By row and feature, the Shapley values of its own library, if that has them."""
        rows = self.encoding.apply(frame)
        return call(self.scorer.shapley, rows)

    def unseen(self, frame: pd.DataFrame) -> dict[str, np.ndarray]:
        """For each feature whose categories the model shows, the rows whose category it was not trained on."""
        rows = self.encoding.apply(frame)
        masks = {}
        for position, mask in call(self.scorer.unseen, rows).items():
            name = self.features[position]
            masks[name] = mask
        for name, categories in self.categories.items():
            if name not in self.features:
                continue
            column = frame[name]
            blanked = self.encoding.blanked.get(name, ())
            has_value = column.notna() & ~column.isin(blanked)
            codes = codes_of(rows[name], categories)
            masks[name] = np.isnan(codes) & has_value.to_numpy()
        return masks

    def differs_from_log(self, frame: pd.DataFrame, roles: Roles) -> bool:
        """Whether it decides otherwise than the log by more than overrides would explain."""
        sample = binding_sample(frame, self.features)
        logged = logged_outcome(sample, roles, "decision")
        is_logged = ~np.isnan(logged)
        if not is_logged.any():
            return False
        decided = self.decide(sample[is_logged])
        differs = decided != logged[is_logged]
        return bool(differs.mean() > self.overrides)

    def with_encoding(self, encoding: InputEncoding) -> "Decider":
        other = copy.copy(self)
        other.encoding = encoding
        return other

    def _outputs(self, method: ScorerMethod, frame: pd.DataFrame) -> np.ndarray:
        return one_value_a_row(method, self.encoding.apply(frame))

    def _thresholded(self, score: np.ndarray | None) -> np.ndarray:
        assert score is not None and self.threshold is not None
        is_high = score >= self.threshold
        return is_high == self.high_is_favourable

    def _categorical_features(self) -> list[str]:
        declared = self.scorer.categorical()
        names = []
        for position, name in enumerate(self.features):
            if position in declared or name in self.categories:
                names.append(name)
        return names

    @property
    def _lacks_threshold(self) -> bool:
        return self.threshold is None and not self.scorer.predicts_class and not self.amount_end

    def _bind_as_amount(self, sample: pd.DataFrame, roles: Roles, declared_missing: DeclaredMissing) -> None:
        if self.scorer.classes or self.scorer.trained_here:
            raise InputError("The model is a classifier, so its answer is no amount: remove it from fairness.amounts.")
        self.favourable = [1 if self.amount_end == "high" else 0]
        self._infer_from_log(sample, roles, declared_missing)

    def _check_classes(self) -> None:
        has_threshold = self.threshold is not None
        n_classes = len(self.classes)
        if has_threshold and n_classes != 2:
            raise InputError(f"A score threshold needs a model of two classes; this one has {n_classes}.")
        if has_threshold or self.scorer.classes or self._lacks_threshold:
            self._require_favourable_among(self.classes)

    def _check_predictions(self, distinct: np.ndarray) -> None:
        are_floats = distinct.dtype.kind == "f"
        if are_floats and np.any(distinct % 1 != 0):
            raise InputError(f"The model returns scores, not decisions: set model.threshold. {_IF_AN_AMOUNT}")
        # A batch may have only unfavourable decisions, which shows in one value of the same kind.
        is_number = meaning(distinct[0]).isdigit()
        wants_number = meaning(self.wanted).isdigit()
        if len(distinct) > 1 or is_number != wants_number:
            classes = self.scorer.classes or ()
            self._require_favourable_among([*distinct, *classes])

    def _require_favourable_among(self, predictions: list[Any]) -> None:
        predicted = meanings(predictions)
        favourable = meanings(self.favourable)
        classes = meanings(self.classes)
        if len(favourable) > 1 and favourable >= classes >= predicted:
            raise InputError(
                f"data.favourable holds every answer of the model ({listing(self.classes)}). "
                "Say which is meant: favourable = { decision = ..., prediction = ... }."
            )
        if predicted.isdisjoint(favourable):
            raise InputError(
                f"The favourable prediction is {self.wanted!r}, which the model never answers. "
                "Set data.favourable, or where they differ, favourable = { label = ..., prediction = ... }.",
                cells=f"It answers {listing(predictions)}.",
            )

    def _infer_from_log(self, sample: pd.DataFrame, roles: Roles, declared_missing: DeclaredMissing) -> None:
        """The input encoding and the threshold, as far as the model's file leaves them open."""
        logged = np.full(len(sample), np.nan)
        if self.has_decisions and not self.challenger:
            logged = logged_outcome(sample, roles, "decision")
        decide = partial(self._decide_under, sample, logged)
        rows = self.encoding.apply(sample)
        for ambiguity in find_ambiguities(self.scorer, rows, self.categories, declared_missing):
            resolution = resolve(ambiguity, self.encoding, decide, logged)
            self.encoding = resolution.encoding
            if resolution.inferred:
                self.inferred.append(resolution.inferred)
            if resolution.still_open:
                self.open_ambiguities.append(resolution.still_open)
        if self._lacks_threshold:
            self._infer_threshold(sample, logged)

    def _decide_under(self, sample: pd.DataFrame, logged: np.ndarray, encoding: InputEncoding) -> np.ndarray | None:
        """At the threshold that suits the log best, if it has none. None if it cannot take this encoding."""
        model = self.with_encoding(encoding)
        try:
            if not model.has_decisions:
                return model.amounts(sample)
            if model._lacks_threshold:
                score = model._outputs(self.scorer.score, sample)
                model.threshold = logged_threshold(score, logged, self.high_is_favourable, min_agreement=0)
                if model.threshold is None:
                    model.threshold = ABOVE_HALF
            return model.decide(sample)
        except InputError:
            return None

    def _infer_threshold(self, sample: pd.DataFrame, logged: np.ndarray) -> None:
        """For a model that gives a number and no class."""
        score = self._outputs(self.scorer.score, sample)
        if np.unique(score).tolist() == [0, 1]:
            self.threshold = ABOVE_HALF  # any threshold between the two gives the same decisions
            return
        min_agreement = min(AGREEMENT.bound, 1 - self.overrides)
        self.threshold = logged_threshold(score, logged, self.high_is_favourable, min_agreement)
        if self.threshold is None:
            raise InputError(
                f"The {self.scorer.library} model gives a score and no decision, and no logged decisions show where "
                f"that turns. Set model.threshold; for log-odds, the middle is 0. {_IF_AN_AMOUNT}",
                cells=f"Its scores run from {score.min():.4g} to {score.max():.4g}.",
            )
        self.inferred.append(messages.threshold_inferred(threshold=self.threshold))


def decider(model: Any, frame: pd.DataFrame, roles: Roles, amount_end: End | None = None) -> Decider:
    """For an audit's own function. A model that is not bound yet is validated as in a run, and refused if it fails."""
    if isinstance(model, Decider):
        return model
    bound = Decider(model, frame, roles, amount_end=amount_end)
    if len(frame) and not bound.scorer.trained_here:
        validation = validate_model(bound, frame, roles, seed=0)
        if validation.objections:
            raise InputError(validation.refusal)
    return bound
