"""Ids in digits, as spreadsheets damage them: long ones lose their last digits, and padded ones their zeros."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from auditloop.core.errors import InputError, listing
from auditloop.core.text import TEXT
from auditloop.data.parsing.alphabet import Alphabet, stripped
from auditloop.data.sources.parts import as_text

EXCEL_DIGITS = 15
_MIN_TRUNCATED = 5  # the probability that so many different long ids all end in zero is 1 in 100,000
_MIN_COLLISIONS = 3
_MAX_KEPT = 100_000  # of the smallest ids, which are those that have zeros to lose
_SCIENTIFIC = r"\s*\d([.,]\d+[eE]\+\d\d|[eE]\+(1[1-9]|[2-9]\d))\s*"  # R writes a round id as 1e+05, and loses nothing
_PAST_EXCEL = rf"\d{{{EXCEL_DIGITS + 1},}}"
_ZEROS_PAST_EXCEL = rf"\d{{{EXCEL_DIGITS}}}0+"
_ZERO_PADDED = r"0\d"
_ZERO_DECIMALS = r"[.,]0+$"
_MAX_DIGITS = 300  # a float can hold them, roughly
_TOKEN_WITH_DIGIT = r"\S*\d\S*"


def require_unrounded(column: pd.Series) -> None:
    """Refuse floats past the last whole number that they hold exactly, and text such as 1.23457E+18."""
    dtype = column.dtype
    if dtype.kind == "f":
        mantissa_bits = 24 if dtype.itemsize == 4 else 53
        is_rounded = column.abs() >= 2**mantissa_bits
    elif dtype.kind in "iu":
        return
    else:
        text = as_text(column)
        if not Alphabet(text).has_any("+"):
            return
        is_rounded = text.str.fullmatch(_SCIENTIFIC, na=False)
    rounded = column[is_rounded]
    if len(rounded):
        raise _lost_digits(column.name, "they have been through a floating-point number", rounded)


def require_untruncated(column: pd.Series, min_distinct: int = _MIN_TRUNCATED) -> None:
    """Excel keeps 15 digits of a number, and writes zeros for the rest."""
    text = as_text(column)
    may_be_long = _n_bytes(text) > EXCEL_DIGITS
    if not may_be_long.any():
        return
    long = text[may_be_long].str.strip()
    long = long.str.replace(_ZERO_DECIMALS, "", regex=True)
    long = long.str.lstrip("0")
    is_long = long.str.fullmatch(_PAST_EXCEL)
    long = long[is_long]
    ends_in_zeros = long.str.fullmatch(_ZEROS_PAST_EXCEL)
    if ends_in_zeros.all() and long.nunique() >= min_distinct:
        cause = f"all have zeros after the {EXCEL_DIGITS}th digit, which is the last that Excel keeps"
        raise _lost_digits(column.name, cause, long)


def _lost_digits(name: object, cause: str, ids: pd.Series) -> InputError:
    first = as_text(ids.head(1))
    example = listing(first)
    return InputError(
        f"The ids in the column {name!r} have lost their last digits, so different ids look alike: {cause}. "
        "Export them again, as text.",
        cells=f"One is {example}.",
    )


def _no_ids() -> pd.Series:
    return pd.Series(dtype=TEXT)


@dataclass
class LeadingZeros:
    """The ids of one column that are all digits, over every file and period."""

    smallest: pd.Series = field(default_factory=_no_ids)
    ceiling: float = np.inf  # above which an id is not among the smallest
    max_width: int = 0
    has_mixed_part: bool = False  # whether one part has ids with zeros, and ids of different widths

    def add(self, column: pd.Series) -> None:
        digits = _in_digits(column)
        if digits.empty:
            return
        widths = _n_bytes(digits)
        max_width = int(widths.max())
        is_mixed = False
        if widths.min() < max_width:
            is_padded = digits.str.match(_ZERO_PADDED)
            is_mixed = bool(is_padded.any())
        is_small = _magnitudes(digits) <= self.ceiling
        smallest = digits[is_small].drop_duplicates()
        self.merge(LeadingZeros(smallest, max_width=max_width, has_mixed_part=is_mixed))

    def merge(self, other: "LeadingZeros") -> None:
        ids = pd.concat([self.smallest, other.smallest], ignore_index=True)
        if len(ids) > 2 * _MAX_KEPT:
            ids = ids.drop_duplicates()
            magnitudes = _magnitudes(ids)
            if len(ids) > _MAX_KEPT:
                self.ceiling = np.sort(magnitudes)[_MAX_KEPT - 1]
            ids = ids[magnitudes <= self.ceiling]
        self.smallest = ids
        self.max_width = max(self.max_width, other.max_width)
        self.has_mixed_part |= other.has_mixed_part

    def padding_width(self, name: str) -> int:
        """The width to which the ids must be padded, or 0 if they stand as they are written.

        Two ids collide if they differ only in their leading zeros.
        """
        if self.smallest.str.len().nunique() < 2:
            return 0
        ids = self.smallest.drop_duplicates()
        unpadded = ids.str.lstrip("0")
        collides = unpadded.duplicated(keep=False)
        if not collides.any():
            return 0
        widths = ids.str.len()
        is_padded = ids.str.match(_ZERO_PADDED)
        padded_widths = set(widths[is_padded])
        if padded_widths == {self.max_width}:
            is_short = widths < self.max_width
            n_short = is_short.sum()
            n_colliding = collides[is_short].sum()
            mostly_collide = n_colliding >= max(_MIN_COLLISIONS, n_short / 2)
            if mostly_collide or not self.has_mixed_part:
                return self.max_width
        elif len(padded_widths) > 1 and self.has_mixed_part:
            # Codes of several lengths, as ICD-9's 042 and 0420 are, in which a zero is a digit like any other.
            share_colliding = collides[is_padded].mean()
            if share_colliding < 0.5:
                return 0
        colliding = sorted(ids[collides], key=int)
        examples = listing(colliding[:2])
        raise InputError(
            f"The column {name!r} has values that differ only in their leading zeros. If they are the same, pad them "
            "in data.prepare; if they are different, name the column in data.text.",
            cells=f"They include {examples}.",
        )


def _in_digits(column: pd.Series) -> pd.Series:
    """The cells that are all digits, as text."""
    text = stripped(as_text(column))
    if Alphabet(text).has_any("."):
        text = text.str.removesuffix(".0")
    is_digits = pc.ascii_is_decimal(pa.array(text)).fill_null(False)
    is_wanted = np.array(is_digits) & (_n_bytes(text) <= _MAX_DIGITS)
    return text if is_wanted.all() else text[is_wanted]


def _n_bytes(text: pd.Series) -> np.ndarray:
    """Of each cell; 0 where it is missing. For digits it is their number, found without reading them."""
    return pc.binary_length(pa.array(text)).fill_null(0).to_numpy()


def _magnitudes(digits: pd.Series) -> np.ndarray:
    return np.array(pa.array(digits).cast(pa.float64()))


def zero_padded(column: pd.Series, width: int) -> pd.Series:
    text = column.str.strip()
    is_digits = text.str.fullmatch(r"[0-9]+", na=False)
    padded = text.str.pad(width, fillchar="0")
    return column.mask(is_digits, padded)


def require_no_case_collisions(column: pd.Series) -> None:
    """Refuse ids that only their letter case tells apart, as `a01Xb` and `a01xB`: names are compared without it."""
    if not Alphabet(column).has_both_cases:
        return
    distinct = column.dropna().unique()
    distinct = pd.Series(distinct, dtype=column.dtype)
    cells = stripped(distinct)
    lower = cells.str.lower()
    is_mixed_case = cells != lower
    is_mixed_case &= cells != cells.str.upper()
    is_mixed_case &= cells != cells.str.capitalize()
    mixed_case = cells[is_mixed_case].drop_duplicates()
    is_token = mixed_case.str.fullmatch(_TOKEN_WITH_DIGIT)
    candidates = mixed_case[is_token]
    folded = candidates.str.lower()
    collides = folded.duplicated(keep=False)
    if collides.any():
        examples = listing(candidates[collides], 2)
        raise InputError(
            f"The column {column.name!r} has ids that differ only in letter case, and may be different ids. "
            "In data.prepare, number them if they are, or give them one case if they are not.",
            cells=f"It has {examples}.",
        )
