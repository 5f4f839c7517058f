"""A pandas column as cells that DuckDB holds exactly, and back again.

Times are whole numbers of their unit, categories are their values, and a missing cell is NULL whatever its type.
"""

import pickle
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from auditloop.core.text import TEXT

Cells: TypeAlias = pa.Array | pa.ChunkedArray
GLANCE = 2000  # rows, which show whether a column repeats much
_NOT_A_TIME = np.iinfo(np.int64).min


def to_cells(column: pd.Series) -> Cells:
    """For a query. Python objects are compared as their text."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        return _categories(dtype).take(pa.array(codes, mask=codes < 0))
    if not has_own_cells(dtype):
        column = column.astype(TEXT)
    elif _is_numpy_time(dtype):
        ticks = column.array.asi8
        return pa.array(ticks, mask=ticks == _NOT_A_TIME)
    return pa.array(column, from_pandas=True)


def to_stored_cells(column: pd.Series) -> Cells:
    """For `from_stored_cells`. Python objects, as in a JSON column of numbers and text, are pickled."""
    if has_own_cells(column.dtype):
        return to_cells(column)
    is_known = column.notna().to_numpy()
    pickled = np.full(len(column), None)
    pickled[is_known] = list(map(pickle.dumps, column[is_known]))
    return pa.array(pickled, pa.large_binary())


def coded_texts(cells: Cells) -> tuple[frozenset[str], Cells] | None:
    """Of text that repeats much, its different values and each cell's rank among them, from 1. Else None."""
    if not (pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)):
        return None
    n_at_a_glance = pc.count_distinct(cells[:GLANCE]).as_py()
    if n_at_a_glance > GLANCE / 4:
        return None
    encoded = pa.chunked_array(cells.dictionary_encode()).combine_chunks()
    distinct = encoded.dictionary
    if not 0 < len(distinct) <= GLANCE:
        return None
    ranks = pc.rank(distinct).cast(pa.int16())
    return frozenset(distinct.to_pylist()), ranks.take(encoded.indices)


def narrowest(numbers: np.ndarray) -> np.dtype:
    """The smallest type that holds these signed integers or floats exactly."""
    if numbers.dtype.kind == "f":
        is_single = _is_single(numbers[:GLANCE]) and _is_single(numbers)
        return np.dtype(np.float32) if is_single else numbers.dtype
    lowest = int(numbers.min(initial=0))
    highest = int(numbers.max(initial=0))
    return np.min_scalar_type(min(lowest, -highest - 1))


def _is_single(numbers: np.ndarray) -> bool:
    with np.errstate(over="ignore", under="ignore"):
        single = numbers.astype(np.float32)
    is_same = (single == numbers) | np.isnan(numbers)
    return bool(is_same.all())


def from_stored_cells(cells: Cells, dtype: Any) -> Any:
    """An array of this type."""
    if isinstance(dtype, pd.CategoricalDtype):
        codes = _codes(cells, _categories(dtype))
        return pd.Categorical.from_codes(codes.fill_null(-1).to_numpy(), dtype=dtype)
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(pa.large_string())
    if not has_own_cells(dtype):
        objects = [cell and pickle.loads(cell) for cell in cells.to_pylist()]
        return pd.Series(objects, dtype=dtype).array
    if _is_numpy_time(dtype):
        ticks = cells.fill_null(_NOT_A_TIME).to_numpy()
        return _as_times(ticks, dtype)
    if isinstance(dtype, np.dtype):
        return np.array(cells, dtype=dtype)
    return dtype.__from_arrow__(cells)


def _codes(cells: Cells, categories: Cells) -> Cells:
    if not pa.types.is_dictionary(cells.type):
        return pc.index_in(cells.cast(categories.type), categories)
    encoded = pa.chunked_array(cells).combine_chunks()
    return _codes(encoded.dictionary, categories).take(encoded.indices)


def _as_times(ticks: np.ndarray, dtype: Any) -> Any:
    if isinstance(dtype, np.dtype):
        return np.array(ticks).view(dtype)
    in_utc = pd.DatetimeIndex(ticks.view(dtype.base), tz="UTC")
    return in_utc.tz_convert(dtype.tz).array


def _categories(dtype: pd.CategoricalDtype) -> Cells:
    return to_cells(pd.Series(dtype.categories))


def _is_numpy_time(dtype: Any) -> bool:
    return dtype.kind in "Mm" and not isinstance(dtype, pd.ArrowDtype)


def has_own_cells(dtype: Any) -> bool:
    """Whether DuckDB has a type for it."""
    if isinstance(dtype, pd.CategoricalDtype | pd.StringDtype):
        return True
    if isinstance(dtype, pd.SparseDtype):
        return False
    if dtype.kind == "f":
        return dtype.itemsize in (4, 8)
    return dtype.kind in "biu" or _is_numpy_time(dtype)
