"""A converted column, with data.missing applied and one spelling for each value."""

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype

from auditloop.core.text import TEXT
from auditloop.core.values import NOT_A_VALUE, Value, is_numeric
from auditloop.data.parsing import ids
from auditloop.data.parsing.alphabet import Alphabet, lowered, stripped
from auditloop.data.parsing.column_profile import ColumnProfile
from auditloop.data.parsing.spelling import respell
from auditloop.data.parsing.type_inference import ColumnKind
from auditloop.data.selection import Selection
from auditloop.data.sources.parts import FLOAT_EXACT_LIMIT, as_booleans, as_text, with_inferred_type

_WHOLE_WITH_POINT = r"\s*-?\d+[.,]0\s*"


def normalize(column: pd.Series, kind: ColumnKind, profile: ColumnProfile, selection: Selection) -> pd.Series:
    name = str(column.name)
    column = with_inferred_type(column)
    if column.dtype == object:  # files that give it types which nothing joins
        column = as_text(column)
    if kind == "booleans":
        return as_booleans(column)
    if is_numeric(column):
        column = _without_missing_codes(column, selection.config.missing_in(name))
        if kind == "numbers":
            return _integers_if_whole(column)
        return column
    dtype = column.dtype
    if dtype == TEXT:
        return _normalized_text(column, profile, selection)
    if isinstance(dtype, pd.CategoricalDtype) and is_string_dtype(dtype.categories):
        text = column.astype(TEXT)
        normalized = _normalized_text(text, profile, selection)
        if not normalized.equals(text):
            return normalized.astype("category")
    return column


def _without_missing_codes(column: pd.Series, missing: list[Value]) -> pd.Series:
    if not missing:
        return column
    codes = pd.to_numeric(pd.Series(missing), errors="coerce")
    return column.mask(column.isin(codes))


def _integers_if_whole(column: pd.Series) -> pd.Series:
    values = column.to_numpy(dtype=float, na_value=np.nan)
    is_exact = np.abs(values) < FLOAT_EXACT_LIMIT
    if is_exact.all() and np.array_equal(values.round(), values):
        return column.astype(np.int64)
    return column


def _normalized_text(column: pd.Series, profile: ColumnProfile, selection: Selection) -> pd.Series:
    name = str(column.name)
    config = selection.config
    spellings = selection.columns.spellings
    is_identifier = selection.columns.holds_names(name)
    names_things = is_identifier or name in config.protected
    if names_things and not profile.has_fractions and name not in spellings:
        column = _without_point_zero(column)
    if profile.has_zero_padded:
        width = profile.leading_zeros.padding_width(name)
        if width:
            column = ids.zero_padded(column, width)
            selection.note(f"In {name!r}, values that had lost their leading zeros were padded again.")

    missing = selection.missing_codes(name)
    if is_identifier and profile.n_numbers == profile.n_filled > 0:  # NULL among ids in digits
        missing |= NOT_A_VALUE
    if name == config.id:
        column = stripped(column)
        is_missing = lowered(column).isin(["", *missing])
        return column.mask(is_missing) if is_missing.any() else column
    if is_identifier:
        ids.require_no_case_collisions(column)

    column, n_merged = respell(
        column,
        counts=profile.spellings,
        required=spellings.get(name, ()),
        known_to_model=spellings.get(None, ()),
        missing=missing,
    )
    if n_merged:
        selection.note(f"In {name!r}, {n_merged} spelling(s) that differed only in case or padding were merged.")
    return column


def _without_point_zero(column: pd.Series) -> pd.Series:
    """One export writes 101, and the next, whose column had an empty cell, 101.0."""
    if not Alphabet(column).has_any(".,"):
        return column
    has_point_zero = column.str.fullmatch(_WHOLE_WITH_POINT, na=False)
    if not has_point_zero.any():
        return column
    digits = column.str.strip().str.slice(stop=-2)
    return column.mask(has_point_zero, digits)
