"""A replay's models from the user's own training function, which is shown nothing of a later period."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from auditloop.audits.feedback.inputs.history import BAD, CaseHistory
from auditloop.audits.feedback.methods.boosting import LabelledSample
from auditloop.core.errors import InputError
from auditloop.core.text import for_users_code
from auditloop.models.fitting.stored import ThresholdedScorer
from auditloop.models.training_function import Trainer

CHECKED_ROWS = 5_000  # of each class, on which the direction of a model's score is checked
REVERSED_Z = -4  # standard errors of the training AUC below a half


@dataclass(frozen=True)
class UsersFit:
    """One model that the trainer holds."""

    trainer: Trainer
    number: int
    features: list[str]
    categories: dict[str, pd.Index]  # of its unordered categorical columns, as it was trained

    @classmethod
    def of(cls, trainer: Trainer, history: CaseHistory, training: LabelledSample) -> "UsersFit":
        """The rows get a fresh index, and a category list that has only their own values, sorted."""
        table = history.frame[history.features].take(training.rows)
        categories = {}
        for name, dtype in table.dtypes.items():
            if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:
                categories[str(name)] = _values_of(table[name])
        number = trainer.fit(_as_given(table, categories), training.bad, training.weight)
        fit = cls(trainer, number, history.features, categories)
        fit._require_risk_score(table, training.bad == BAD)
        return fit

    def risk(self, rows: pd.DataFrame) -> np.ndarray:
        if rows.empty:
            return np.empty(0)
        table = _as_given(rows[self.features], self.categories)
        return self.trainer.risk(self.number, table)

    def discard(self) -> None:
        self.trainer.discard(self.number)

    def _require_risk_score(self, table: pd.DataFrame, is_bad: np.ndarray) -> None:
        """By the Mann-Whitney test on its own training rows, where no honest model ranks the good above the bad."""
        from scipy.stats import mannwhitneyu

        bad = np.flatnonzero(is_bad)[-CHECKED_ROWS:]
        good = np.flatnonzero(~is_bad)[-CHECKED_ROWS:]
        scores = self.risk(table.take(np.concatenate([bad, good])))
        if np.isin(scores, (0, 1)).all():
            raise InputError(
                "The trainer's model scores only 0 or 1, so no threshold gives the target false positive rate. "
                "Return a model with a graded predict_proba, or whose predict gives the risk."
            )
        n_pairs = len(bad) * len(good)
        u = mannwhitneyu(scores[: len(bad)], scores[len(bad) :], method="asymptotic").statistic
        standard_error = np.sqrt((len(scores) + 1) / (12 * n_pairs))
        if u / n_pairs - 0.5 < REVERSED_Z * standard_error:
            raise InputError(
                "The trainer's model scores good cases higher than bad ones. In the labels that it is given, 1 is "
                "the unfavourable outcome, such as fraud or a default, and its score must rise with the risk of that."
            )


@dataclass(frozen=True)
class UsersRoundModel(ThresholdedScorer):
    """Such a model with a round's thresholds. It predicts 1, a decline, above them."""

    fit: UsersFit
    threshold: float
    attribute: str | None = None
    bins: dict[str, list[float]] = field(default_factory=dict)
    group_thresholds: dict[str, float] = field(default_factory=dict)

    scale = "unknown"
    favourable = 0

    @property
    def scored_features(self) -> list[str]:
        return self.fit.features

    def score(self, rows: pd.DataFrame) -> np.ndarray:
        return self.fit.risk(rows)


def _values_of(column: pd.Series) -> pd.Index:
    used = column.astype("category").cat.remove_unused_categories()
    return used.cat.categories.sort_values()


def _as_given(table: pd.DataFrame, categories: dict[str, pd.Index]) -> pd.DataFrame:
    """A category that training did not see comes after the others, so that their codes stay."""
    table = table.reset_index(drop=True)
    for name, known in categories.items():
        new = _values_of(table[name]).difference(known)
        levels = known.append(new) if len(new) else known
        table[name] = table[name].astype("category").cat.set_categories(levels)
    return for_users_code(table)
