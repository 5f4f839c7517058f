"""A database or a Delta table promises no order of rows, and yet the same rows must give the same tables."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd

from auditloop.core.text import TEXT
from auditloop.data.engine.draws import hashes, stable_order
from auditloop.data.engine.partitions import Rows, without_rows
from auditloop.data.engine.places import InDatabase
from auditloop.data.engine.queries import KEY, ShuffleKey
from auditloop.data.engine.scan import is_large
from auditloop.data.quality.people import PROBE_ROWS
from auditloop.data.selection import Selection
from auditloop.data.sources.parts import FLOAT_EXACT_LIMIT, as_text, is_nested, with_inferred_type

Convert = Callable[[pd.DataFrame], pd.DataFrame]
_HASH = "\0hash"


def in_fixed_order(
    chunks: Iterable[pd.DataFrame], selection: Selection, convert: Convert = lambda frame: frame
) -> Iterable[pd.DataFrame]:
    """The rows by their hashes: as one frame or, if they are many and need not be held whole, as several.

    All the chunks, of which there must be one, are read before it returns. `convert` gives rows their final types.
    """
    chunks, first, n_rows = iter(chunks), [], 0
    for chunk in chunks:
        first.append(chunk)
        n_rows += len(chunk)
        if selection.columns.is_probe and n_rows >= PROBE_ROWS:
            break
        if selection.columns.in_partitions and not selection.config.prepare and is_large(n_rows, chunk.shape[1]):
            return _sorted_in_database(chain(first, chunks), convert)
    frame = convert(pd.concat(first, ignore_index=True))
    flat = {name: column.astype(TEXT) if is_nested(column) else column for name, column in frame.items()}
    return [_sorted_by(hashes(pd.DataFrame(flat, copy=False)), frame)]


def _sorted_in_database(chunks: Iterable[pd.DataFrame], convert: Convert) -> Iterator[pd.DataFrame]:
    place = InDatabase()
    held = []
    heads = []
    n_rows = 0
    for chunk in chunks:
        hashed = chunk.assign(**{_HASH: _hashes_of_values(convert(chunk))})
        held.append(place.hold(hashed))
        heads.append(without_rows(hashed))
        n_rows += len(chunk)
    dtypes = {name: _common_type({head[name].dtype for head in heads}) for name in heads[0]}
    for number, head in enumerate(heads):
        if head.dtypes.to_dict() != dtypes:
            (held[number],) = place.keep([methodcaller("astype", dtypes)], [held[number]])
    rows = Rows(place, held, heads[0].astype(dtypes), n_rows)
    columns = rows.head.columns.drop(_HASH)
    by_hash = rows.shuffled(ShuffleKey.given(_HASH), columns)
    frames = map(place.fetch, by_hash.parts)
    return (convert(_sorted_by_key(frame)) for frame in frames)


def _sorted_by_key(frame: pd.DataFrame) -> pd.DataFrame:
    return _sorted_by(frame.pop(KEY).to_numpy(), frame)


def _common_type(dtypes: set[Any]) -> Any:
    if len(dtypes) == 1:
        return dtypes.pop()
    are_numbers = all(isinstance(dtype, np.dtype) and dtype.kind in "if" for dtype in dtypes)
    return np.result_type(*dtypes) if are_numbers else np.dtype(object)


def _hashes_of_values(chunk: pd.DataFrame) -> np.ndarray:
    """The same for a row in any chunk, though one empty cell changes its whole column's type there."""
    by_column = {}
    for name, column in chunk.items():
        column = with_inferred_type(column)
        by_column[name] = np.where(column.isna(), np.uint64(0), _hashes_of_cells(column))
    return hashes(pd.DataFrame(by_column))


def _hashes_of_cells(column: pd.Series) -> np.ndarray:
    """A whole number is hashed as a float if one holds it, and else as its digits, in whichever type it comes."""
    if column.dtype == object:
        column = column.astype(TEXT)
    if pd.api.types.is_integer_dtype(column) and (column.astype(float).abs() >= FLOAT_EXACT_LIMIT).any():
        column = as_text(column)
    if pd.api.types.is_numeric_dtype(column):
        return hashes(column.astype(float))
    hashed = hashes(column).copy()
    if column.dtype == TEXT:
        whole = column.where(column.str.fullmatch(r"0|-?[1-9][0-9]{0,15}", na=False)).astype(float)
        is_exact = (whole.abs() < FLOAT_EXACT_LIMIT).to_numpy()
        hashed[is_exact] = hashes(whole[is_exact])
    return hashed


def _sorted_by(keys: np.ndarray, frame: pd.DataFrame) -> pd.DataFrame:
    return frame.take(stable_order(keys)).reset_index(drop=True)
