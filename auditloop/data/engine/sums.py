"""Adding up what was counted in each partition."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd


def added(first: Any, second: Any) -> Any:
    """Numbers and arrays add; so do the counts of two Series, and the members of dicts, lists and dataclasses.

    Sets are united, and flags are true if either is.
    """
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, pd.Series):
        return _added_counts(first, second)
    if isinstance(first, dict):
        return {key: added(first.get(key), second.get(key)) for key in first | second}
    if isinstance(first, list | tuple):
        return [added(*pair) for pair in zip(first, second, strict=True)]
    if isinstance(first, bool | np.bool_ | set):
        return first | second
    if dataclasses.is_dataclass(first) and not hasattr(first, "__add__"):
        return _added_fields(first, second)
    return first + second


def _added_counts(first: pd.Series, second: pd.Series) -> pd.Series:
    both = pd.concat([first, second])
    levels = list(range(both.index.nlevels))
    total = both.groupby(level=levels, sort=False, observed=True).sum()
    if isinstance(both.index, pd.MultiIndex) and len(levels) == 1:
        total.index = pd.MultiIndex.from_arrays([total.index])
    return total


def _added_fields(first: Any, second: Any) -> Any:
    totals = []
    for field in dataclasses.fields(first):
        totals.append(added(getattr(first, field.name), getattr(second, field.name)))
    return type(first)(*totals)
