"""What the cells of an outcome, and of what is downstream of it, stand for."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from auditloop.audits.gaming.config import GamingConfig
from auditloop.audits.gaming.inputs.reversals import read_paid
from auditloop.core import values
from auditloop.core.errors import InputError, listing
from auditloop.data.engine.partitions import Rows

MAX_SPELLINGS = 8  # a column with more different values is not yes or no


@dataclass(frozen=True)
class OutcomeProfile:
    """Those of several partitions add up."""

    some_values: set
    has_positive: bool  # whether `gaming.positive` is among all of its values
    n_invalid_amounts: int


def read_outcomes(rows: Rows, config: GamingConfig) -> dict[str, values.Value | None]:
    """By outcome, the value that counts as reported, or None if it is an amount."""
    columns = [name for name in (config.paid, *config.outcomes) if name]
    profiles = rows.select(columns).add_up(partial(_profile_outcomes, config))
    positives = {}
    for name in config.outcomes:
        head = rows.head[name]
        positives[name] = _positive(head, config, profiles[name])
    return positives


def _profile_outcomes(config: GamingConfig, frame: pd.DataFrame) -> dict[str, OutcomeProfile]:
    is_reversal = read_paid(frame, config) < 0
    profiles = {}
    for name in config.outcomes:
        column = frame[name][~is_reversal]
        profiles[name] = _profile(column, config.positive)
    return profiles


def _profile(column: pd.Series, positive: values.Value | None) -> OutcomeProfile:
    has_positive = False
    if positive is not None:
        is_positive = values.equals(column, positive) == 1
        has_positive = bool(is_positive.any())
    n_invalid = 0
    if values.is_numeric(column):
        numbers = values.numbers(column)
        is_invalid = (numbers < 0) | np.isinf(numbers)
        n_invalid = int(is_invalid.sum())
    distinct = column.dropna().unique()
    some_values = distinct[: MAX_SPELLINGS + 1].tolist()
    return OutcomeProfile(set(some_values), has_positive, n_invalid)


def _positive(head: pd.Series, config: GamingConfig, profile: OutcomeProfile) -> values.Value | None:
    name = head.name
    seen = profile.some_values
    shown = sorted(map(values.show, seen))
    cells = f"It holds {listing(shown)}."
    is_numeric = values.is_numeric(head)
    looks_like_an_amount = is_numeric and len(seen) > 2
    is_only_outcome = len(config.outcomes) == 1
    positive = config.positive
    if positive is not None and (is_only_outcome or not looks_like_an_amount):
        if len(seen) > 1 and not profile.has_positive:
            raise InputError(f"gaming.positive is {positive!r}, which {name!r} never has.", cells=cells)
        return positive
    if _is_yes_or_no(seen):
        return 1
    is_two_codes = len(seen) == 2 and 0 not in seen
    if not is_numeric or (is_two_codes and name != config.paid):
        raise InputError(
            f"The outcome {name!r} is not yes or no. Set gaming.positive to the value that counts as reported.",
            cells=cells,
        )
    if profile.n_invalid_amounts:
        raise InputError(
            f"The outcome {name!r} must be finite and not negative; {profile.n_invalid_amounts:,} rows are not. "
            "If those are reversals, name the column of money in gaming.paid."
        )
    return None


def _is_yes_or_no(distinct: Collection) -> bool:
    if len(distinct) > MAX_SPELLINGS:
        return False
    meanings = set(map(values.meaning, distinct))
    return meanings <= {"0", "1"}


def outcome_numbers(column: pd.Series, positive: values.Value | None) -> np.ndarray:
    if positive is not None:
        return values.equals(column, positive)
    amounts = values.numbers(column)
    return np.abs(amounts)  # a reversal may write its amount with a minus too


def downstream_numbers(column: pd.Series) -> np.ndarray:
    if values.is_numeric(column):
        numbers = values.numbers(column)
        return np.where(np.isinf(numbers), np.nan, numbers)
    distinct = column.dropna().unique()
    if not _is_yes_or_no(distinct):
        raise InputError(
            f"gaming.downstream: {column.name!r} must hold numbers, or yes and no.",
            cells=f"It has {listing(distinct)}.",
        )
    return values.equals(column, 1)
