"""Amounts that are partly published as bands, as HMDA's debt-to-income ratio is: `41`, `20%-<30%`, `>60%`."""

import math
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditloop.core.values import NOT_A_VALUE, fold, is_numeric, numbers

EXEMPT = "exempt"  # from reporting the figure
FEW_BANDS = 50  # with the numbers among them: each can then be a category
_NUMBER = r"(-?\d+(?:\.\d+)?)%?"
_POINT = re.compile(_NUMBER)
_BETWEEN = re.compile(rf"{_NUMBER}(?:-|\N{{EN DASH}}|to)<?{_NUMBER}")
_UNDER = re.compile(rf"<=?{_NUMBER}")
_OVER = re.compile(rf">=?{_NUMBER}|{_NUMBER}\+")


@dataclass(frozen=True)
class Ranges:
    """The least and the most that each cell may stand for. They are equal for a number, and NaN for an empty cell."""

    low: np.ndarray
    high: np.ndarray

    @property
    def has_bands(self) -> bool:
        return bool((self.low < self.high).any())

    @property
    def middle(self) -> np.ndarray:
        """Of an open band, its one end."""
        low = np.where(np.isfinite(self.low), self.low, self.high)
        high = np.where(np.isfinite(self.high), self.high, self.low)
        return (low + high) / 2


def is_blank(cell: object) -> bool:
    text = fold(cell)
    return not text or text == EXEMPT or text in NOT_A_VALUE


def ends_of(cell: object) -> tuple[float, float] | None:
    """None for a cell that is neither a number nor a band."""
    text = fold(cell).replace(" ", "")
    if match := _POINT.fullmatch(text):
        return float(match[1]), float(match[1])
    if match := _UNDER.fullmatch(text):
        return -math.inf, float(match[1])
    if match := _OVER.fullmatch(text):
        return float(match[1] or match[2]), math.inf
    match = _BETWEEN.fullmatch(text)
    if match and float(match[1]) < float(match[2]):
        return float(match[1]), float(match[2])
    return None


def is_band(cell: object) -> bool:
    ends = ends_of(cell)
    return ends is not None and ends[0] < ends[1]


def ranges_of(column: pd.Series) -> Ranges | None:
    """None if some cell is no number, no band and not blank."""
    if is_numeric(column):
        return Ranges(numbers(column), numbers(column))
    codes, distinct = pd.factorize(column)
    by_code = np.full((len(distinct) + 1, 2), np.nan)
    for code, cell in enumerate(distinct):
        if is_blank(cell):
            continue
        ends = ends_of(cell)
        if ends is None:
            return None
        by_code[code] = ends
    low, high = by_code[codes].T
    return Ranges(low, high)
