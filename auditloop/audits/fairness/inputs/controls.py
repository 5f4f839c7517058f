"""How each numeric control enters the adjustment: as a number, or with an indicator for each of its codes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from auditloop.audits.fairness.methods.lack_of_fit import lack_of_fit_p_value
from auditloop.audits.fairness.methods.regression import MAX_LEVELS
from auditloop.core import values
from auditloop.data.quality import special_values
from auditloop.imports import ONE_AT_A_TIME

FEW_LEVELS = 20  # whole numbers, which get an indicator each whether they are codes or counts
ALWAYS_FEW = 6  # however few the rows are
ROWS_A_LEVEL = 10  # on average; with fewer, indicators would bias a logistic regression
SPIKE_SHARE = 0.01  # of the rows, at a number such as 9999 that lies among the amounts
SPIKE_HEIGHT = 5  # times the median count of a number
CODES_ALPHA = 0.001


def encode_controls(frame: pd.DataFrame, names: Sequence[str], outcomes: Sequence[np.ndarray]) -> pd.DataFrame:
    """The controls, with codes as categories. An indicator is right for a number too, so that is the safe reading.

    A column of amounts with special codes becomes two: its amounts, and its codes.
    """
    encoded = {}
    for name in names:
        column = frame[name]
        encoded[name] = column
        if not values.is_numeric(column):
            continue
        numbers = values.numbers(column)
        if _holds_codes(numbers, outcomes):
            encoded[name] = _as_categories(numbers, frame.index)
            continue
        is_special = np.isin(numbers, _special_values(numbers))
        if is_special.any():
            amounts = np.where(is_special, np.nan, numbers)
            codes = np.where(is_special, numbers, np.nan)
            encoded[name] = pd.Series(amounts, frame.index)
            encoded[f"{name} (special code)"] = _as_categories(codes, frame.index)
    return pd.DataFrame(encoded, index=frame.index)


def _as_categories(numbers: np.ndarray, index: pd.Index) -> pd.Series:
    return pd.Series(numbers, index).astype("category")


def _holds_codes(numbers: np.ndarray, outcomes: Sequence[np.ndarray]) -> bool:
    is_known = np.isfinite(numbers)
    levels = np.unique(numbers[is_known])
    n_levels = len(levels)
    has_fractions = (levels % 1).any()
    if has_fractions or not 2 < n_levels <= MAX_LEVELS:
        return False
    if n_levels <= ALWAYS_FEW:
        return True
    if is_known.sum() < ROWS_A_LEVEL * n_levels:
        return False
    if n_levels <= FEW_LEVELS:
        return True
    return any(_acts_by_level(numbers, outcome) for outcome in outcomes)


def _acts_by_level(numbers: np.ndarray, outcome: np.ndarray) -> bool:
    with ONE_AT_A_TIME:
        from scipy.stats import rankdata

    is_usable = np.isfinite(numbers) & np.isfinite(outcome)
    level = rankdata(numbers[is_usable], "dense")
    outcome = outcome[is_usable]
    n_levels = level.max(initial=0)
    if n_levels <= FEW_LEVELS or len(level) < ROWS_A_LEVEL * n_levels:
        return False
    if not np.ptp(outcome):
        return False
    return lack_of_fit_p_value(level, outcome) < CODES_ALPHA


def _special_values(numbers: np.ndarray) -> list[float]:
    counts = pd.Series(numbers).value_counts()
    is_spike = counts >= SPIKE_SHARE * len(numbers)
    is_spike &= counts >= SPIKE_HEIGHT * counts.median()
    codes = list(special_values.score_codes(numbers))
    for number in counts.index[is_spike]:
        if special_values.looks_like_a_code(number):
            codes.append(number)
    return codes
