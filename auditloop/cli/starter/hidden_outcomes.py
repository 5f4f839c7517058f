"""Guessing the columns that the feedback audit reads: the holdout, the money, and when each label arrived."""

from dataclasses import dataclass

import pandas as pd

from auditloop.cli.starter.guesses import HOLDOUT, LABEL_TIME, PROPENSITY, Guesses, ProfiledColumn
from auditloop.core.errors import InputError
from auditloop.core.values import is_numeric, meaning
from auditloop.data.parsing.dates import DateReader

_AMOUNT = r"\b(amount|amt|amnt|principal|exposure)\b|\b(order|transaction|txn|basket) (value|total)\b"
_PAYMENT = r"^((order|transaction|txn|payment|purchase) )?(amount|amt|value|total)( usd| eur| gbp)?$"
_FRAUD = r"\b(fraud\w*|chargeback)\b"


@dataclass(frozen=True)
class ColumnChoice:
    """The columns that could have a role. Unless it `is_plain`, the user chooses."""

    candidates: list[ProfiledColumn]
    is_plain: bool = False

    @property
    def taken(self) -> list[ProfiledColumn]:
        return self.candidates if self.is_plain else []


@dataclass(frozen=True)
class FeedbackGuesses:
    released: ColumnChoice
    propensity: ColumnChoice
    amount: ColumnChoice
    label_time: ColumnChoice

    @property
    def has_holdout(self) -> bool:
        return bool(self.released.candidates or self.propensity.candidates)

    @property
    def never_features(self) -> list[ProfiledColumn]:
        """Those whose role already keeps them from a model."""
        return [*self.released.taken, *self.propensity.taken, *self.label_time.taken]


def guess_feedback(guesses: Guesses, dates: DateReader) -> FeedbackGuesses:
    nothing = ColumnChoice([])
    if guesses.label is None:
        return FeedbackGuesses(nothing, nothing, nothing, nothing)
    with_role = [guesses.label, guesses.decision, guesses.score, guesses.identifier, *guesses.protected]
    free = [column for column in guesses.columns if column not in with_role]
    released = nothing
    propensity = nothing
    if guesses.decision:
        released = _released(free, guesses.decision)
        propensity = _propensity(free, released)
    return FeedbackGuesses(released, propensity, _amount(free, guesses), _label_time(free, guesses, dates))


def _is_yes(column: ProfiledColumn) -> pd.Series:
    yes = [value for value in column.cells.dropna().unique() if meaning(value) == "1"]
    return column.cells.isin(yes)


def _released(columns: list[ProfiledColumn], decision: ProfiledColumn) -> ColumnChoice:
    """It is plain if it marks a minority of the rows of one decision, and that is not the commonest decision."""
    candidates = []
    for column in columns:
        if column.says(HOLDOUT) and not column.says(PROPENSITY) and 1 <= column.distinct <= 2:
            candidates.append(column)
    if len(candidates) != 1:
        return ColumnChoice(candidates)
    marked_share = _is_yes(candidates[0]).groupby(decision.cells, observed=True).mean()
    marked_share = marked_share[marked_share > 0]
    commonest = decision.cells.value_counts().idxmax()
    is_plain = len(marked_share) == 1 and marked_share.iloc[0] < 0.5 and commonest not in marked_share.index
    return ColumnChoice(candidates, is_plain)


def _propensity(columns: list[ProfiledColumn], released: ColumnChoice) -> ColumnChoice:
    """A bare `propensity` may be a model's score, so it is plain only if its name says what it is of."""
    candidates = []
    for column in columns:
        is_named = column.says(PROPENSITY) and bool(column.says(HOLDOUT) or released.candidates)
        if is_named and column.distinct and is_numeric(column.cells) and column.cells.dropna().between(0, 1).all():
            candidates.append(column)
    if len(candidates) != 1 or not released.is_plain:
        return ColumnChoice(candidates)
    (column,) = candidates
    of_released = column.cells[_is_yes(released.candidates[0])]
    return ColumnChoice(candidates, column.says(HOLDOUT) and bool((of_released.fillna(0) > 0).all()))


def _amount(columns: list[ProfiledColumn], guesses: Guesses) -> ColumnChoice:
    """A fraudulent payment is lost whole. How much of a loan is lost, only the lender knows."""
    candidates = []
    for column in columns:
        is_money = column.says(_AMOUNT) and column.distinct > 2 and is_numeric(column.cells)
        if is_money and column not in guesses.leaks and column.cells.min() >= 0:
            candidates.append(column)
    is_fraud = guesses.label is not None and guesses.label.says(_FRAUD)
    return ColumnChoice(candidates, is_fraud and len(candidates) == 1 and candidates[0].says(_PAYMENT))


def _label_time(columns: list[ProfiledColumn], guesses: Guesses, dates: DateReader) -> ColumnChoice:
    """Dates that follow the decision's. They are plain if named for the outcome, and only on rows with a label."""
    time = guesses.time
    if guesses.label is None or time is None:
        return ColumnChoice([])
    decided = None
    for column in guesses.columns:
        if column.name == time.column:
            decided = _dates_of(column, dates)
    if decided is None:
        return ColumnChoice([])
    candidates = []
    for column in columns:
        if column.name == time.column or not (column.says(LABEL_TIME) or column in guesses.leaks):
            continue
        arrived = _dates_of(column, dates)
        if arrived is not None and not (arrived < decided.dt.normalize()).any():
            candidates.append(column)
    if len(candidates) != 1:
        return ColumnChoice(candidates)
    (column,) = candidates
    labels = guesses.label.cells[column.cells.notna()]
    return ColumnChoice(candidates, column.says(LABEL_TIME) and bool(labels.notna().all()))


def _dates_of(column: ProfiledColumn, dates: DateReader) -> pd.Series | None:
    if is_numeric(column.cells) and not column.says(r"\b(date|dt|time|timestamp)\b"):
        return None
    try:
        times = dates.read(column.cells)
    except InputError:
        return None
    if times.dtype.kind != "M" or times.isna().all():
        return None
    return times
