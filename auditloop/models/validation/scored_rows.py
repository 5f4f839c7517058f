"""What each check is given, and what it gives back."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError, listing
from auditloop.core.findings import FigureUnit
from auditloop.core.roles import Roles
from auditloop.core.wording.templates import Message

if TYPE_CHECKING:
    from auditloop.models.decider import Decider

CheckStatus = Literal["ok", "warn", "undetermined"]
NEAR_EXACT = 0.99  # agreement that shows the model to be the one that decided, whatever else is in doubt
MIN_GROUP = 30  # rows
RESCORED_ROWS = 2000  # the most that a check gives the model a second time


@dataclass(frozen=True)
class CheckResult:
    """After a `warn`, no figure may rest on the model."""

    check: str
    status: CheckStatus
    says: Message
    value: float | None = None
    unit: FigureUnit | None = None
    column: str | None = None


@dataclass(frozen=True)
class ProtectedGroup:
    attribute: str
    name: str
    rows: np.ndarray  # a mask


@dataclass(frozen=True)
class ScoredRows:
    """A model's decisions and scores for some rows, beside the decisions that were logged for them."""

    model: "Decider"
    frame: pd.DataFrame
    roles: Roles
    decided: np.ndarray
    score: np.ndarray | None
    logged: np.ndarray  # 1 where the logged decision is favourable, and NaN where there is none

    @classmethod
    def of(cls, model: "Decider", frame: pd.DataFrame, roles: Roles) -> "ScoredRows":
        decided, score = model.decide_and_score(frame)
        logged = logged_outcome(frame, roles, "decision")
        return cls(model, frame, roles, decided, score, logged)

    @property
    def favourability(self) -> np.ndarray:
        return oriented_score(self.model, self.decided, self.score)

    @property
    def is_logged(self) -> np.ndarray:
        return ~np.isnan(self.logged)

    @property
    def agrees(self) -> np.ndarray:
        return self.decided == self.logged

    @property
    def min_agreement(self) -> float:
        return round(1 - self.model.overrides, 10)

    def reconciles(self, among: np.ndarray | bool = True, min_agreement: float | None = None) -> bool:
        """Whether the logged decisions of these rows are the model's. Those of a challenger show nothing."""
        compared = self.is_logged & among
        if self.model.challenger or not compared.any():
            return False
        if min_agreement is None:
            min_agreement = self.min_agreement
        agreement = self.agrees[compared].mean()
        return bool(agreement >= min_agreement)

    def groups(self) -> Iterator[ProtectedGroup]:
        """Those that are not small."""
        for attribute in self.roles.protected:
            if attribute not in self.frame:
                continue
            groups = self.roles.groups(self.frame, attribute)
            for code, name in enumerate(groups.categories):
                rows = groups.codes == code
                if rows.sum() >= MIN_GROUP:
                    yield ProtectedGroup(attribute, name, rows)


def logged_outcome(frame: pd.DataFrame, roles: Roles, outcome: Literal["label", "decision"]) -> np.ndarray:
    """1.0 where it is favourable, 0.0 where it is not, and NaN where there is none."""
    column = getattr(roles, outcome)
    if column in frame.columns and roles.states_favourable(outcome):
        return roles.is_favourable(frame, outcome)
    return np.full(len(frame), np.nan)


def oriented_score(model: "Decider", decided: np.ndarray, score: np.ndarray | None) -> np.ndarray:
    """The score, with the sign that makes higher more favourable. With no score, the decision."""
    if score is None:
        return decided.astype(float)
    if model.high_is_favourable:
        return score
    return -score


def require_order(model: "Decider", is_reconciled: bool) -> None:
    if model.order_is_guessed and not is_reconciled:
        raise InputError(
            "The model was fitted on an array, so it does not name its columns, and no logged decisions show that "
            f"{listing(model.features)} is their order. List them in model.features, in the order of training."
        )


def as_shown(figure: float, decimals: int = 3) -> float:
    """For a message's parameters. With all its digits, a share of the rows would give away how many they are."""
    return round(figure, decimals)
