"""Whether an amount in a table of counts is the total of a row's cases, and not one case's own.

The slope of log amount on log count is about 1 for a total, and about 0 for one case's amount. But a common code may
happen to be a dear one, or a cheap one. So the slope is also taken within the categories of each other column, and the
most precise of these estimates decides. The codes may not be among those columns, so a slope between categories that
is clearly too low clears the amount.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from auditloop.stats.distributions import student
from auditloop.stats.estimate import Estimate

TOTAL_SLOPE = 0.5
TOTAL_Z = 4  # standard errors from 0
CLEARING_ALPHA = 0.005  # one-sided
MIN_DOF = 3
_NO_SLOPE = Estimate(0, -np.inf, np.inf)


def is_total(amounts: np.ndarray, counts: np.ndarray, categories: Iterable[np.ndarray]) -> bool:
    """`categories` are the codes of the table's other columns."""
    is_usable = (amounts > 0) & np.isfinite(amounts) & (counts > 0)
    logs = pd.DataFrame({"count": np.log(counts[is_usable]), "amount": np.log(amounts[is_usable])})
    within = [_slope(logs - logs.mean(), len(logs) - 2)]
    between = []
    for codes in categories:
        grouped = logs.groupby(codes[is_usable])
        within.append(_slope(logs - grouped.transform("mean"), len(logs) - grouped.ngroups - 1))
        means = grouped.mean()
        between.append(_slope(means - means.mean(), len(means) - 2))
    best = min(within, key=_width)
    if best.value <= TOTAL_SLOPE or best.low <= 0 or _is_price_list(logs):
        return False
    return all(slope.high >= TOTAL_SLOPE for slope in between)


def _width(slope: Estimate) -> float:
    return float(slope.high - slope.low)


def _is_price_list(logs: pd.DataFrame) -> bool:
    """Whether the same amounts recur whatever the count, and more so than the same amounts per case."""
    n_amounts = logs["amount"].nunique()
    per_case = logs["amount"] - logs["count"]
    n_per_case = per_case.round(6).nunique()
    n_pairs = len(logs.drop_duplicates())
    return 2 * n_amounts <= n_pairs and n_amounts < n_per_case and n_amounts < logs["count"].nunique()


def _slope(centred: pd.DataFrame, dof: int) -> Estimate:
    """By least squares. Its low end is for taking a column to be a total, and its high end for clearing it."""
    x = centred["count"].to_numpy()
    y = centred["amount"].to_numpy()
    if dof < MIN_DOF or np.allclose(x, 0):
        return _NO_SLOPE
    slope = x @ y / (x @ x)
    residuals = y - slope * x
    standard_error = np.sqrt(residuals @ residuals / dof / (x @ x))
    t = student.isf(CLEARING_ALPHA, dof)
    return Estimate(slope, slope - TOTAL_Z * standard_error, slope + t * standard_error)
