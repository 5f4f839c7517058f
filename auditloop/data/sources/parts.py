"""Some rows of a source, as a reader hands them on. Text is still text, and no whole number has lost a digit."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype, is_integer_dtype, is_string_dtype

from auditloop.core.text import TEXT
from auditloop.core.values import NOT_A_VALUE, show

FLOAT_EXACT_LIMIT = 2**53  # floats hold every whole number below this
ARROW_TEXT = {pa.string(): TEXT, pa.large_string(): TEXT}
_CONTAINERS = (dict, list, tuple, set, np.ndarray)
_INFERRED_NUMERIC = ("integer", "floating", "decimal", "mixed-integer-float", "empty")


@dataclass
class SourcePart:
    """A file's rows, or as many of them as make a partition."""

    frame: pd.DataFrame
    source: str  # the file, as `source_file` names it
    has_schema: bool = False  # whether its text is text because the source says so, and not because it knows no other
    has_semicolons: bool = False  # which is how a spreadsheet saves where the decimal mark is a comma
    file: str = ""  # the one to record in the manifest: `source`, or the archive that holds it
    sha256: Callable[[], str] | None = None
    origin: str | None = None  # the file of which the frame's index gives the lines
    unmatched: tuple[np.ndarray, ...] = ()  # for each of data.join, the index of the rows that have no match


def from_arrow(table: pa.Table) -> pd.DataFrame:
    frame = table.to_pandas(ignore_metadata=True, date_as_object=False, types_mapper=ARROW_TEXT.get)
    for position, column in enumerate(table.columns):
        if _would_lose_digits(column):
            is_unsigned = pa.types.is_uint64(column.type)
            nullable = pd.UInt64Dtype() if is_unsigned else pd.Int64Dtype()
            exact = column.to_pandas(types_mapper={column.type: nullable}.get)
            frame.isetitem(position, exact.array)
    return frame


def _would_lose_digits(column: pa.ChunkedArray) -> bool:
    """pandas makes floats of integers with a gap among them."""
    is_integer = pa.types.is_integer(column.type)
    if not is_integer or not column.null_count:
        return False
    extremes = pc.min_max(column).as_py()
    if extremes["min"] is None:
        return False
    magnitude = max(-extremes["min"], extremes["max"])
    return magnitude >= FLOAT_EXACT_LIMIT


def has_cells_of(column: pd.Series, types: tuple[type, ...]) -> bool:
    """Whether it is a column of Python objects, of which some have one of these types."""
    if column.dtype != object:
        return False
    cell_types = set(map(type, column.to_numpy()))
    return any(issubclass(cell_type, types) for cell_type in cell_types)


def type_mask(column: pd.Series, types: Any) -> np.ndarray:
    """`isinstance` of each cell of a column of Python objects."""
    has_type = [isinstance(cell, types) for cell in column]
    return np.array(has_type, dtype=bool)


def holds_dates(column: pd.Series) -> bool:
    return column.dtype.kind == "M"


def is_missing_word(text: pd.Series, codes: Iterable[str] = ()) -> pd.Series:
    """Which cells are empty, a word such as NA, or one of these folded codes. They must be without padding."""
    words = {"", *NOT_A_VALUE, *codes}
    return text.str.lower().isin(words)


def is_nested(column: pd.Series) -> bool:
    """Whether its cells are lists or records, as JSON and array columns give."""
    dtype = column.dtype
    if isinstance(dtype, pd.ArrowDtype):
        return pa.types.is_nested(dtype.pyarrow_dtype)
    return has_cells_of(column, _CONTAINERS)


def with_inferred_type(column: pd.Series) -> pd.Series:
    """A column of Python objects in the type that they share. It stays as it is only if it has numbers and text."""
    if column.dtype == TEXT or column.dtype == "category":
        return column
    if column.dtype != object:
        return column.astype(TEXT) if is_string_dtype(column) else column
    if is_nested(column):
        return column
    inferred = infer_dtype(column)
    if inferred in _INFERRED_NUMERIC or column.isna().all():
        return _as_numbers(column)
    if inferred == "boolean":
        return as_booleans(column)
    if inferred == "string":
        return column.astype(TEXT)
    if inferred in ("date", "datetime") and not _has_time_zone(column):
        return column.astype("datetime64[us]")
    column = column.map(_number_or_text, na_action="ignore")
    if column.dtype == object:
        return column
    return with_inferred_type(column)


def as_booleans(column: pd.Series) -> pd.Series:
    """Nullable only if some are missing."""
    if column.isna().any():
        return column.astype("boolean")
    return column.astype(bool)


def as_text(column: pd.Series) -> pd.Series:
    if column.dtype == TEXT:
        return column
    if is_integer_dtype(column):
        digits = pa.array(column).cast(pa.large_string())
        cells = pd.array(digits, dtype=TEXT)
    else:
        codes, distinct = pd.factorize(column)
        shown = [show(value) for value in distinct]
        texts = pd.array(shown, dtype=TEXT)
        cells = texts.take(codes, allow_fill=True)
    return pd.Series(cells, column.index, name=column.name)


def _has_time_zone(column: pd.Series) -> bool:
    return any(getattr(cell, "tzinfo", None) for cell in column)


def _number_or_text(cell: object) -> object:
    if isinstance(cell, float | Decimal):
        return cell
    if type(cell) is int and abs(cell) < FLOAT_EXACT_LIMIT:
        return cell
    return show(cell)


def _as_numbers(column: pd.Series) -> pd.Series:
    """Whole numbers that a float would round become their digits."""
    is_known = column.notna()
    numbers = column.where(is_known, np.nan).astype(float)
    is_too_long = numbers.abs() >= FLOAT_EXACT_LIMIT
    if not is_too_long.any():
        if infer_dtype(column) == "integer" and not numbers.hasnans:
            return numbers.astype("int64")
        return numbers
    known = column[is_known]
    digits = []
    for cell in known:
        if isinstance(cell, float) or cell != int(cell):
            return numbers
        digits.append(str(int(cell)))
    text = pd.Series(digits, known.index, dtype=TEXT, name=column.name)
    return text.reindex(column.index)
