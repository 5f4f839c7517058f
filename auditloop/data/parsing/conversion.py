"""One part's cells, in the type that was inferred for their column."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from auditloop.core.bands import EXEMPT
from auditloop.core.errors import InputError, listing
from auditloop.core.text import TEXT
from auditloop.core.values import is_numeric
from auditloop.data.parsing import numbers
from auditloop.data.parsing.column_profile import ColumnProfile
from auditloop.data.parsing.type_inference import ColumnKind
from auditloop.data.selection import Selection
from auditloop.data.sources.parts import SourcePart, as_text, is_missing_word, type_mask

Profiles = Mapping[str, ColumnProfile]
_BOOLEANS = {"true": True, "false": False}


def convert(
    column: pd.Series, kind: ColumnKind, part: SourcePart, profiles: Profiles, selection: Selection
) -> pd.Series:
    if kind == "text":
        return as_text(column)
    if kind == "booleans" and column.dtype in (TEXT, object):
        words = _trimmed_lower(as_text(column))
        return words.map(_BOOLEANS).astype("boolean")
    if kind != "numbers":
        return column
    if column.dtype == TEXT:
        parsed = _parse_numbers(column, part, profiles, selection)
    elif column.dtype == object:  # numbers among text
        is_text = type_mask(column, str)
        text = column[is_text].astype(TEXT)
        typed = column.mask(is_text).astype(float)
        parsed = typed.to_numpy(copy=True)
        parsed[is_text] = _parse_numbers(text, part, profiles, selection)
    elif is_numeric(column):
        return column
    else:
        return column.astype(float)
    return pd.Series(parsed, column.index)


def _trimmed_lower(text: pd.Series) -> pd.Series:
    return text.str.strip().str.lower()


def _parse_numbers(text: pd.Series, part: SourcePart, profiles: Profiles, selection: Selection) -> np.ndarray:
    name = str(text.name)
    missing = selection.missing_codes(name)
    if missing:
        is_missing = _trimmed_lower(text).isin(missing)
        text = text.mask(is_missing)
    mark = selection.config.decimal or _decimal_mark(text, part, profiles)
    parsed = numbers.parse(text, mark)
    unparsed = text[np.isnan(parsed)].dropna()
    if selection.columns.for_model is not None and name not in selection.columns.for_model:
        unparsed = unparsed[_trimmed_lower(unparsed) != EXEMPT]
    _require_no_words(unparsed.str.strip(), name, mark)
    return parsed


def _require_no_words(unparsed: pd.Series, name: str, mark: str) -> None:
    means_empty = is_missing_word(unparsed)
    words = unparsed[~means_empty].drop_duplicates()
    if words.empty:
        return
    other_mark = "," if mark == "." else "."
    bare = numbers.without_symbols(words)
    if numbers.is_number(bare, other_mark).any():
        remedy = f"Its decimal mark is {mark!r} elsewhere. Write them all alike, and see data.decimal."
    else:
        remedy = "If that means missing, list it in data.missing; if the column is a code, name it in data.text."
    raise InputError(
        f"The column {name!r} holds numbers, and also other text. {remedy}",
        cells=f"It has {listing(words, 3)}.",
    )


def _decimal_mark(text: pd.Series, part: SourcePart, profiles: Profiles) -> str:
    """What this column of this file proves; failing that the file, the column in all files, or the whole source."""
    name = str(text.name)
    this_column = [profiles[name]]
    marks = _proved_marks(this_column, part.source)
    if marks:
        return max(marks)  # if it has both, the cells with a comma are refused as they are parsed
    marks = _proved_marks(profiles.values(), part.source)
    marks = marks or _proved_marks(this_column)
    marks = marks or _proved_marks(profiles.values())
    if len(marks) == 1:
        return marks.pop()

    ambiguous = text[text.str.contains("[.,]", na=False)]
    if ambiguous.empty:
        return "."
    has_commas = ambiguous.str.contains(",").any()
    if marks or part.has_semicolons or has_commas:
        example = ambiguous.iloc[0]
        raise InputError(
            f'The numbers in the column {name!r} could have decimals or thousands. Set data.decimal to "." or ",".',
            cells=f"One is {example!r}.",
        )
    return "."


def _proved_marks(profiles: Iterable[ColumnProfile], source: str | None = None) -> set[str]:
    """In one file, or in all."""
    proved = set()
    for profile in profiles:
        for file, marks in profile.proved_marks.items():
            if source is None or file == source:
                proved |= marks
    return proved
