"""A seeded random number for each person or row, which depends on its cells alone.

pandas hashes a table of one partition, since DuckDB's hashes may change from one version to the next. A larger table
is divided by DuckDB's hashes anyway, which are much quicker.
"""

import numpy as np
import pandas as pd
from pandas.util import hash_array, hash_pandas_object

from auditloop.core.text import TEXT
from auditloop.data.engine.cells import GLANCE
from auditloop.data.engine.queries import CONTENT, PERSON

DRAW = "\0draw"  # the column of those numbers, from 0 to 1
_FLOAT_BITS = 53


def hashes(cells: pd.DataFrame | pd.Series) -> np.ndarray:
    """Those of `hash_pandas_object`, which is slow to find the different values of text."""
    if len(cells) <= GLANCE:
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
    repeats = column.dtype == TEXT and column.head(GLANCE).nunique() < GLANCE / 4
    return column.astype("category") if repeats else column


def with_hashes(person: str | None, frame: pd.DataFrame) -> pd.DataFrame:
    """With CONTENT and PERSON, as `ShuffleKey.for_draws` gives them to a large table."""
    of_person = np.zeros(len(frame), dtype=np.uint64)
    if person:
        names = frame[person]
        folded = names.str.lower() if names.dtype == TEXT else names
        codes, distinct = pd.factorize(folded, use_na_sentinel=False)
        of_person = np.where(names.notna(), hashes(pd.Series(distinct))[codes], of_person)
    return frame.assign(**{CONTENT: hashes(frame), PERSON: of_person})


def with_draws(person: str | None, seed: int, frame: pd.DataFrame) -> pd.DataFrame:
    """The rows in the order of their hashes, with DRAW in place of those, and one spelling for each person."""
    frame = frame.take(stable_order(frame[CONTENT].to_numpy()))
    content = frame.pop(CONTENT).to_numpy()
    of_person = frame.pop(PERSON).to_numpy()
    key = of_person
    if not of_person.all():
        n_earlier_copies = np.arange(len(frame)) - np.searchsorted(content, content)
        of_row = hash_array(content) + n_earlier_copies.astype(np.uint64)
        key = np.where(of_person > 0, of_person, of_row)
    if person in frame:
        codes, _ = pd.factorize(of_person)
        frame[person] = frame[person].array[first_rows(codes)].take(codes)
    offset = hash_array(np.array([seed], dtype=np.uint64))
    bits = hash_array(key + offset) >> np.uint64(64 - _FLOAT_BITS)
    return frame.assign(**{DRAW: bits / 2.0**_FLOAT_BITS})


def stable_order(keys: np.ndarray) -> np.ndarray:
    """Where no two keys are equal, any sort gives it, and NumPy's default is several times quicker."""
    order = np.argsort(keys)
    in_order = keys[order]
    has_ties = (in_order[1:] == in_order[:-1]).any()
    return np.argsort(keys, kind="stable") if has_ties else order


def first_rows(codes: np.ndarray) -> np.ndarray:
    """Whether each row is the first with its code, for codes that `pd.factorize` gave."""
    return np.diff(np.maximum.accumulate(codes), prepend=-1) > 0


def drawn_under(share: float, frame: pd.DataFrame) -> pd.DataFrame:
    return frame[frame[DRAW] < share]
