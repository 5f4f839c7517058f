"""Cells as their writer meant them: bytes as text, and text without the characters that nobody can see."""

import ast
from contextlib import suppress

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_string_dtype

from auditloop.core.cell import COLOURS, INVISIBLE, SEPARATORS
from auditloop.core.errors import InputError
from auditloop.core.text import TEXT
from auditloop.data.config import DataConfig
from auditloop.data.parsing.alphabet import Alphabet
from auditloop.data.sources.parts import has_cells_of, type_mask

_BYTES = (bytes, bytearray, memoryview)
_BYTES_LITERAL = r"b'[^']*'|b\"[^\"]*\""  # as pandas writes them to a CSV file
_BYTES_PREFIXES = ("b'", 'b"')
_CONTROL_BYTES = frozenset(range(32)) - frozenset(b"\t\n\r")
_UNPRINTABLE = f"[{INVISIBLE}{SEPARATORS}]"
_TO_DELETE = f"{COLOURS}|[{INVISIBLE}]"
_TO_SPACE = f"[{SEPARATORS}]"
_MAY_HOLD_TEXT = ("string", "bytes", "mixed", "mixed-integer")


def cleaned(column: pd.Series, config: DataConfig) -> pd.Series:
    """Any column, of which only text, bytes and pandas periods change. A period becomes its first moment."""
    dtype = column.dtype
    if isinstance(dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if isinstance(dtype, pd.CategoricalDtype):
        return _cleaned_categories(column, config)
    if isinstance(dtype, pd.ArrowDtype) and dtype.type is bytes:
        column = column.astype(object)
    if column.dtype == object:
        return _cleaned_objects(column, config)
    if not is_string_dtype(column):
        return column
    text = column.astype(TEXT)
    if _holds_bytes_literals(text):
        with suppress(SyntaxError):  # they only look so
            literals = text.mask(text == "")
            as_bytes = literals.map(ast.literal_eval, na_action="ignore")
            text = decoded(as_bytes, config).astype(TEXT)
    return _visible(text)


def decoded(column: pd.Series, config: DataConfig) -> pd.Series:
    """Bytes are text in data.encoding, perhaps padded. Those that are no text, as a UUID's, are written in hex."""
    if not has_cells_of(column, _BYTES):
        return column
    cells = column.to_numpy(copy=True)
    is_bytes = type_mask(column, _BYTES)
    encoded = [bytes(cell) for cell in cells[is_bytes]]
    text_of = _texts_of(set(encoded), column.name, config)
    texts = [text_of[cell] for cell in encoded]
    cells[is_bytes] = np.array(texts, dtype=object)
    return _with_objects(column, cells)


def _with_objects(column: pd.Series, cells: np.ndarray) -> pd.Series:
    """The same rows and name, with other cells."""
    return pd.Series(cells, column.index, dtype=object, name=column.name)


def _texts_of(distinct: set[bytes], column: object, config: DataConfig) -> dict[bytes, str]:
    is_id = column in (config.id, config.person)
    binary = set(filter(_has_control_bytes, distinct))
    may_be_binary = is_id or bool(binary)
    texts = {}
    for cell in distinct:
        if cell in binary:
            texts[cell] = cell.hex()
            continue
        unpadded = cell.rstrip(b"\0")
        try:
            texts[cell] = unpadded.decode(config.encoding)
        except UnicodeError:
            if not may_be_binary:
                encoding = config.encoding.removesuffix("-sig")
                raise InputError(
                    f"The column {column!r} holds bytes that are not {encoding} text. "
                    'Set data.encoding, such as "cp1252".'
                ) from None
            texts[cell] = cell.hex()
    return texts


def _has_control_bytes(cell: bytes) -> bool:
    unpadded = cell.rstrip(b"\0")
    return not _CONTROL_BYTES.isdisjoint(unpadded)


def _holds_bytes_literals(text: pd.Series) -> bool:
    first_cells = text.head(100)
    has_prefix = first_cells.str.startswith(_BYTES_PREFIXES, na=False)
    if not has_prefix.any():
        return False
    is_literal = text.str.fullmatch(_BYTES_LITERAL, na=True)
    is_literal |= text == ""
    return bool(is_literal.all())


def _visible(text: pd.Series) -> pd.Series:
    """`cell.visible` of each cell."""
    if not Alphabet(text).has_special:
        return text
    is_affected = text.str.contains(_UNPRINTABLE, na=False)
    if not is_affected.any():
        return text
    text = text.str.replace(_TO_DELETE, "", regex=True)
    return text.str.replace(_TO_SPACE, " ", regex=True)


def _cleaned_objects(column: pd.Series, config: DataConfig) -> pd.Series:
    if infer_dtype(column) not in _MAY_HOLD_TEXT:
        return column
    column = decoded(column, config)
    is_text = type_mask(column, str)
    text = column[is_text].astype(TEXT)
    cells = column.to_numpy(copy=True)
    text = cleaned(text, config)
    cells[is_text] = text.to_numpy(dtype=object)
    return _with_objects(column, cells)


def _cleaned_categories(column: pd.Series, config: DataConfig) -> pd.Series:
    categories = pd.Series(column.cat.categories, name=column.name)
    clean = cleaned(categories, config)
    if clean.tolist() == categories.tolist():
        return column
    codes = column.cat.codes.to_numpy()
    clean = clean.infer_objects()
    cells = clean.array.take(codes, allow_fill=True)
    rebuilt = pd.Series(cells, column.index, name=column.name)
    return rebuilt.astype("category")
