"""How each control enters the adjustment and the matching: as a number, or as categories."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from auditloop.audits.fairness.methods.lack_of_fit import lack_of_fit_p_value
from auditloop.audits.fairness.methods.matched_pairs import OrderedControl
from auditloop.audits.fairness.methods.regression import MAX_LEVELS
from auditloop.core import bands, values
from auditloop.core.errors import InputError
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
        column = _with_amounts_as_numbers(frame[name])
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


def matching_controls(
    frame: pd.DataFrame, encoded: pd.DataFrame, tolerances: Mapping[str, float]
) -> tuple[pd.DataFrame, list[OrderedControl]]:
    """Those that must match exactly, and those that must be near: numbers, dates, bands and any with a tolerance."""
    ordered = {}
    for name in encoded:
        column = encoded[name]
        tolerance = tolerances.get(name)
        if column.dtype.kind == "M":
            column = (column - column.min()) / pd.Timedelta(days=1)
        if tolerance is not None and not values.is_numeric(column):
            column = frame[name]
        ranges = bands.ranges_of(column)
        if ranges is None and tolerance is not None:
            raise tolerance_of_categories(name)
        if ranges and (tolerance is not None or values.is_numeric(column) or ranges.has_bands):
            ordered[name] = OrderedControl(ranges, tolerance)
    return encoded.drop(columns=list(ordered)), list(ordered.values())


def tolerance_of_categories(name: str) -> InputError:
    return InputError(f"fairness.tolerances names {name!r}, which holds categories. Those must match exactly.")


def _with_amounts_as_numbers(column: pd.Series) -> pd.Series:
    """Text is taken for amounts only if it says `Exempt` or has bands, since other digits in text are codes."""
    if values.is_numeric(column) or column.dtype.kind == "M":
        return column
    ranges = bands.ranges_of(column)
    if ranges is None:
        return column
    distinct = column.dropna().unique()
    is_amount = bands.EXEMPT in map(values.fold, distinct)
    if ranges.has_bands:
        is_amount = len(distinct) > bands.FEW_BANDS
    if is_amount:
        return pd.Series(ranges.middle, column.index)
    return column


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
