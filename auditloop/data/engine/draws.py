"""A seeded random number for each person or row, which depends on its cells alone.

pandas hashes them, and not DuckDB, so that a seed gives the same sample after either library is upgraded.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from pandas.util import hash_array, hash_pandas_object

from auditloop.core.text import TEXT
from auditloop.data.engine.queries import KEY

DRAW = "\0draw"  # the column of those numbers, from 0 to 1
TOGETHER = "\0together"  # rows with the same hash in it share a partition
_ROW = "\0row"
_PERSON = "\0person"
_FLOAT_BITS = 53

Together = Callable[[pd.DataFrame], pd.DataFrame]


def hashes(cells: pd.DataFrame | pd.Series) -> np.ndarray:
    return hash_pandas_object(cells, index=False).to_numpy()


def with_hashes(person: str | None, together: Together | None, frame: pd.DataFrame) -> pd.DataFrame:
    """With TOGETHER, and what `with_draws` needs."""
    added = {_ROW: hashes(frame)}
    key = added[_ROW]
    if together:
        key = hashes(together(frame))
    if person:
        names = frame[person]
        if names.dtype == TEXT:  # an id has one spelling within a partition, but perhaps not between them
            names = names.str.lower()
        added[_PERSON] = hashes(names)
        key = np.where(names.notna(), added[_PERSON], key)
    added[TOGETHER] = key
    return frame.assign(**added)


def with_draws(person: str | None, seed: int, frame: pd.DataFrame) -> pd.DataFrame:
    """Of a shuffled partition: its rows in the order of their hashes, with DRAW, and one spelling for each person."""
    order = np.argsort(frame[_ROW].to_numpy(), kind="stable")
    frame = frame.drop(columns=KEY).take(order)
    content = frame.pop(_ROW).to_numpy()
    n_earlier_copies = np.arange(len(frame)) - np.searchsorted(content, content)
    key = hash_array(content) + n_earlier_copies.astype(np.uint64)
    if person:
        of_person = frame.pop(_PERSON).to_numpy()
        key = np.where(frame[person].notna(), of_person, key)
        _, first_row, same_person = np.unique(of_person, return_index=True, return_inverse=True)
        frame[person] = frame[person].array.take(first_row[same_person])
    offset = hash_array(np.array([seed], dtype=np.uint64))
    bits = hash_array(key + offset) >> np.uint64(64 - _FLOAT_BITS)
    return frame.assign(**{DRAW: bits / 2.0**_FLOAT_BITS})


def drawn_under(share: float, frame: pd.DataFrame) -> pd.DataFrame:
    return frame[frame[DRAW] < share]
