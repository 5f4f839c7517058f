"""One spelling for each value of a text column."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from auditloop.core.text import TEXT
from auditloop.core.values import fold
from auditloop.data.parsing.alphabet import Alphabet, lowered, stripped

_MAX_CHECKED_IN_PYTHON = 1000  # different cells
_NOT_ASCII = r"[^\x20-\x7e]"


class Respelled(NamedTuple):
    column: pd.Series
    n_merged: int  # spellings, into another


def respell(
    column: pd.Series,
    counts: pd.Series | None,
    required: Sequence[str],
    known_to_model: Collection[str],
    missing: Collection[str],
) -> Respelled:
    """Values that differ only in letter case, padding or Unicode form get the most frequent spelling.

    Args:
        column: Text.
        counts: Of the whole source's cells, or None if there were too many to keep.
        required: Spellings that the column must have.
        known_to_model: Spellings that a model knows for some column or other. They stay as they are.
        missing: The missing-value codes, folded.
    """
    unchanged = Respelled(column, 0)
    if not required and _is_clean(column, counts, missing):
        return unchanged
    codes, distinct = pd.factorize(column)
    cells = pd.Series(distinct, dtype=TEXT)
    keys = _folded(cells)
    unpadded = stripped(cells)
    spelled = unpadded
    if counts is None and not keys.is_unique:
        counts = column.value_counts()
    if counts is not None:
        commonest = _commonest_spellings(counts)
        spelled = _look_up(keys, commonest, spelled)
    if required:
        by_key = {fold(value): value for value in required}
        spelled = _look_up(keys, by_key, spelled)
    is_missing = keys.isin(["", *missing])
    spelled = spelled.mask(is_missing)
    is_exact = cells.isin([*required, *known_to_model])
    spelled = spelled.mask(is_exact, cells)
    if spelled.equals(cells):
        return unchanged

    is_merged = spelled.notna()
    is_merged &= spelled != unpadded
    is_merged &= spelled != cells
    n_merged = int(is_merged.sum())
    by_row = spelled.array.take(codes, allow_fill=True)
    respelled = pd.Series(by_row, column.index, name=column.name)
    return Respelled(respelled, n_merged)


def _is_clean(column: pd.Series, counts: pd.Series | None, missing: Collection[str]) -> bool:
    """Whether no cell is padded, blank, missing or a variant of another. That is the usual case."""
    if counts is None:
        return _has_no_room_for_variants(column, missing)
    if len(counts) >= _MAX_CHECKED_IN_PYTHON:
        return False
    cells = set(counts.index)
    keys = set()
    for cell in cells:
        if cell == cell.strip():
            keys.add(fold(cell))
    keys -= {"", *missing}
    if len(keys) != len(cells):
        return False
    is_blank = column == ""
    return not is_blank.any()


def _has_no_room_for_variants(column: pd.Series, missing: Collection[str]) -> bool:
    """Ids mostly have no spaces and one letter case, and then the different ones need not be found."""
    alphabet = Alphabet(column)
    if alphabet.has_space or alphabet.has_both_cases:
        return False
    keys = lowered(column) if missing else column
    return not keys.isin(["", *missing]).any()


def _folded(text: pd.Series) -> pd.Series:
    """`values.fold` of each cell. Plain ASCII, which is nearly all, is done without Python."""
    if not Alphabet(text).has_space:
        return lowered(text)
    keys = text
    has_space = text.str.contains(r"\s")
    if has_space.any():
        keys = text.str.replace(r"\s+", " ", regex=True)
    keys = keys.str.strip().str.lower()
    needs_python = text.str.contains(_NOT_ASCII, na=False)
    if not needs_python.any():
        return keys
    folded = text[needs_python].map(fold)
    return keys.mask(needs_python, folded)


def _commonest_spellings(counts: pd.Series) -> pd.Series:
    """By folded value, its most frequent spelling without padding. `counts` is indexed by cell."""
    cells = pd.Series(counts.index, dtype=TEXT)
    text = cells.str.strip()
    keys = _folded(text)
    n_rows = counts.to_numpy()
    table = pd.DataFrame({"key": keys, "text": text, "n": n_rows})
    if not keys.is_unique:
        by_spelling = table.groupby(["key", "text"], as_index=False)
        table = by_spelling["n"].sum()
        table["tie_break"] = table["text"].str.swapcase()
        table = table.sort_values(["n", "tie_break"])
        table = table.drop_duplicates("key", keep="last")
    return table.set_index("key")["text"]


def _look_up(keys: pd.Series, spellings: pd.Series | Mapping[str, str], default: pd.Series) -> pd.Series:
    spelled = keys.map(spellings).astype(TEXT)
    return spelled.fillna(default)
