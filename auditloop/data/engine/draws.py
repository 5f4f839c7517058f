"""A seeded random number for each person or row, which depends on its cells alone.

pandas hashes them, and not DuckDB, whose hashes may change from one version to the next.
"""

import numpy as np
import pandas as pd
from pandas.util import hash_array, hash_pandas_object

from auditloop.core.text import TEXT

DRAW = "\0draw"  # the column of those numbers, from 0 to 1
_FLOAT_BITS = 53
_GLANCE = 2000  # rows


def hashes(cells: pd.DataFrame | pd.Series) -> np.ndarray:
    """Those of `hash_pandas_object`, which is slow to find the different values of text."""
    if len(cells) <= _GLANCE:
        return hash_pandas_object(cells, index=False).to_numpy()
    if isinstance(cells, pd.Series):
        cells = _encoded(cells)
    else:
        cells = pd.DataFrame({name: _encoded(column) for name, column in cells.items()}, copy=False)
    must_factorize = any(_needs_factorizing(column) for _, column in pd.DataFrame(cells).items())
    return hash_pandas_object(cells, index=False, categorize=must_factorize).to_numpy()


def _needs_factorizing(column: pd.Series) -> bool:
    """Whether pandas would else hash it otherwise, as it does missing text and Python objects."""
    if column.dtype == TEXT:
        return column.hasnans
    return column.dtype.kind == "O" and column.dtype != "category"


def _encoded(column: pd.Series) -> pd.Series:
    """Text that repeats much, as categories."""
    repeats = column.dtype == TEXT and column.head(_GLANCE).nunique() < _GLANCE / 4
    return column.astype("category") if repeats else column


def with_draws(person: str | None, seed: int, frame: pd.DataFrame) -> pd.DataFrame:
    """The rows in the order of their hashes, with DRAW, and one spelling for each person."""
    content = hashes(frame)
    order = np.argsort(content, kind="stable")
    content = content[order]
    n_earlier_copies = np.arange(len(frame)) - np.searchsorted(content, content)
    key = hash_array(content) + n_earlier_copies.astype(np.uint64)
    frame = frame.take(order)
    if person:
        names = frame[person]
        folded = names.str.lower() if names.dtype == TEXT else names
        codes, distinct = pd.factorize(folded, use_na_sentinel=False)
        of_person = hashes(pd.Series(distinct))
        key = np.where(names.notna(), of_person[codes], key)
        is_first_row = np.diff(np.maximum.accumulate(codes), prepend=-1) > 0
        frame[person] = names.array[is_first_row].take(codes)
    offset = hash_array(np.array([seed], dtype=np.uint64))
    bits = hash_array(key + offset) >> np.uint64(64 - _FLOAT_BITS)
    return frame.assign(**{DRAW: bits / 2.0**_FLOAT_BITS})


def drawn_under(share: float, frame: pd.DataFrame) -> pd.DataFrame:
    return frame[frame[DRAW] < share]
