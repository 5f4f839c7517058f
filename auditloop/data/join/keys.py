"""When two cells are the same key, though two files write it differently, and the matching of rows by their keys."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from auditloop.core.errors import InputError
from auditloop.core.text import TEXT
from auditloop.core.values import NOT_A_VALUE
from auditloop.data.config import DataConfig
from auditloop.data.engine.database import connect
from auditloop.data.parsing import ids
from auditloop.data.parsing.cleaning import cleaned
from auditloop.data.selection import Selection
from auditloop.data.sources.parts import as_text, is_nested, with_inferred_type

NO_MATCH = -1
_PLAIN = r"[1-9A-Za-z][0-9A-Za-z_-]*"  # as most keys are: nothing but their letter case could differ
_NOT_ASCII = r"[^ -~]"
_MIDNIGHT = r"^(\d{4}-\d\d-\d\d)[ T]00:00:00$"
_POINT_ZERO = r"^(-?\d+)[.,](00?|0{4,})$"  # three zeros may be thousands
_FRACTION = r"-?\d*[.,]\d*[1-9]\d*"
_LEADING_ZEROS = r"^0+(\d+)$"
_ZERO_PADDED = r"0\d+"
_BARE_NUMBER = r"0|[1-9]\d*"
_ROUND_NUMBER = r"\de\+(0\d|10)"  # as R writes 100000


def key_text(column: pd.Series, config: DataConfig) -> pd.Series:
    """A key column as it is written, without padding. Ids that have lost digits would match other people's."""
    column = cleaned(column, config)
    column = with_inferred_type(column)
    if is_nested(column):
        raise InputError(f"The key {column.name!r} holds lists or records, and a key needs one value a cell.")
    text = as_text(column).str.strip()
    if column.dtype.kind == "f":
        ids.require_unrounded(column)
    else:
        has_exponent = text.str.contains("+", regex=False, na=False)
        ids.require_unrounded(text[has_exponent])
    ids.require_untruncated(text)
    return text


@dataclass(frozen=True)
class KeyRule:
    """Which differences between two cells do not count.

    It follows from the joined table alone, so a row has the same match in whichever file, period or partition it is.
    """

    empty_words: frozenset[str] = frozenset(["", *NOT_A_VALUE])
    ignores_case: bool = True
    ignores_point_zero: bool = True
    ignores_leading_zeros: bool = True
    # Where zeros count, one of the tables may still have lost them all.
    padded_width: int = 0  # of all the joined table's numbers, if they are padded: a bare number gets the zeros
    bare_width: int = 0  # of its longest, if none is padded: a number that is padded to that or more loses them

    @classmethod
    def of(cls, text: pd.Series, source_name: str, selection: Selection) -> "KeyRule":
        """`text` is the joined table's key column, from `key_text`. The config may use either table's name for it."""
        names = {source_name, str(text.name)}
        distinct = text.dropna().drop_duplicates()
        empty_words = {"", *NOT_A_VALUE}
        if not distinct.str.contains(r"\d").any():
            empty_words.remove("na")  # among words, it is Namibia or North America
        for name in names:
            empty_words |= selection.missing_codes(name)
        if not names.isdisjoint(selection.config.text):
            return cls(frozenset(empty_words), False, False, False, *_widths(distinct))

        # In codes such as ICD-9's, 250.0 is not 250, and 0420 is not 420.
        has_fractions = distinct.str.fullmatch(_FRACTION).any()
        padded = distinct[distinct.str.fullmatch(_ZERO_PADDED)]
        n_padded_widths = padded.str.len().nunique()
        return cls(
            empty_words=frozenset(empty_words),
            ignores_case=not _needs_letter_case(distinct),
            ignores_point_zero=not has_fractions,
            ignores_leading_zeros=n_padded_widths < 2,
        )

    def canonical(self, text: pd.Series) -> pd.Series:
        """One spelling for each key, and missing for an empty one."""
        text = self._with_zeros_alike(text)
        is_plain = text.str.fullmatch(_PLAIN, na=True)
        keys = text.mask(text.str.lower().isin(self.empty_words))
        if self.ignores_case:
            keys = keys.str.lower()
        if is_plain.all():
            return keys
        return keys.where(is_plain, self._respelled(text.mask(is_plain)))

    def _with_zeros_alike(self, text: pd.Series) -> pd.Series:
        if self.padded_width:
            is_bare = text.str.fullmatch(_BARE_NUMBER, na=False) & ~text.isin(self.empty_words)
            return text.mask(is_bare, text.str.pad(self.padded_width, fillchar="0"))
        if self.bare_width:
            is_padded = text.str.fullmatch(rf"0\d{{{self.bare_width - 1},}}", na=False) & ~text.isin(self.empty_words)
            return text.mask(is_padded, text.str.replace(_LEADING_ZEROS, r"\1", regex=True))
        return text

    def _respelled(self, text: pd.Series) -> pd.Series:
        codes, distinct = pd.factorize(text)
        keys = pd.Series(distinct, dtype=TEXT)
        if keys.str.contains(_NOT_ASCII).any():
            keys = keys.str.normalize("NFKC").astype(TEXT)
        keys = keys.str.replace(r"\s+", " ", regex=True).str.strip()
        keys = keys.str.replace(_MIDNIGHT, r"\1", regex=True)
        is_empty = keys.str.lower().isin(self.empty_words)
        if self.ignores_case:
            keys = keys.str.lower()
        if self.ignores_point_zero:
            keys = _as_whole_numbers(keys)
            is_empty |= keys.isin(self.empty_words)
        if self.ignores_leading_zeros:
            keys = keys.str.replace(_LEADING_ZEROS, r"\1", regex=True)
        keys = keys.mask(is_empty)
        return pd.Series(keys.array.take(codes, allow_fill=True), text.index, name=text.name)


def _widths(distinct: pd.Series) -> tuple[int, int]:
    """`padded_width` and `bare_width`. Both are 0 unless all keys are numbers, of one width or else without zeros."""
    keys = distinct[~distinct.str.lower().isin(["", *NOT_A_VALUE])]
    if keys.empty or not keys.str.fullmatch(r"\d+").all():
        return 0, 0
    widths = keys.str.len()
    longest = int(widths.max())
    if not keys.str.fullmatch(_ZERO_PADDED).any():
        return 0, longest
    if widths.min() == longest:
        return longest, 0
    return 0, 0


def _needs_letter_case(distinct: pd.Series) -> bool:
    """Whether some ids differ in nothing else, as `a01Xb` and `a01xB` do."""
    is_mixed_case = distinct != distinct.str.upper()
    is_mixed_case &= distinct != distinct.str.lower()
    try:
        ids.require_no_case_collisions(distinct[is_mixed_case])
    except InputError:
        return True
    return False


def _as_whole_numbers(keys: pd.Series) -> pd.Series:
    keys = keys.str.replace(_POINT_ZERO, r"\1", regex=True)
    is_round = keys.str.fullmatch(_ROUND_NUMBER)
    if is_round.any():
        keys[is_round] = as_text(keys[is_round].astype(float))
    return keys


def key_table(keys: Sequence[pd.Series]) -> pa.Table:
    """Canonical keys and each row's position, under names of our own, so that no query holds a user's text."""
    columns = {"position": pa.array(np.arange(len(keys[0])))}
    for number, key in enumerate(keys):
        columns[f"key_{number}"] = pa.array(key, pa.large_string(), from_pandas=True)
    return pa.table(columns)


def first_matches(rows: pa.Table, lookup: pa.Table) -> np.ndarray:
    """For each of `rows`, the position of the first row of `lookup` with its key. An empty key matches nothing."""
    keys = ", ".join(rows.column_names[1:])
    query = f"""
        SELECT source.position AS source_position, firsts.position AS lookup_position
        FROM source JOIN (SELECT {keys}, min(position) AS position FROM lookup GROUP BY {keys}) AS firsts USING ({keys})
    """
    with connect() as database:
        database.register("source", rows)
        database.register("lookup", lookup)
        pairs = database.execute(query).fetchnumpy()
    matches = np.full(len(rows), NO_MATCH)
    matches[pairs["source_position"]] = pairs["lookup_position"]
    return matches
