"""What a column's cells are like, added up over every file and period, so that its type is inferred once."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype

from auditloop.core.text import TEXT
from auditloop.core.values import NOT_A_VALUE, is_numeric
from auditloop.data.engine.sums import added
from auditloop.data.parsing import numbers
from auditloop.data.parsing.alphabet import Alphabet, lowered, stripped
from auditloop.data.parsing.ids import LeadingZeros
from auditloop.data.sources.parts import SourcePart, type_mask

MAX_SPELLINGS = 100_000  # past it the column is of ids, whose spellings are not worth holding
_SAMPLE = 10_000  # cells
_ZERO_PADDED = r"[+-]?0\d"
_TOO_LONG_FOR_A_FLOAT = r"[+-]?\d{16,}(\.0+)?$"
_WORD = r"(?i)[a-hj-mo-z][a-z ]*"  # and neither inf nor nan
_NUMBER_WITH_UNIT = r"\W?[\d.,]+ ?[a-z]{1,12}"
_FRACTION = r"[.,]\d*[1-9]"
_COULD_BE_THOUSANDS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"


class ColumnProfile:
    """`missing` are the column's missing-value codes, folded. `allowed_marks` are the decimal marks it may have."""

    def __init__(self, missing: Collection[str], allowed_marks: str) -> None:
        self.missing = missing
        self.allowed_marks = allowed_marks
        self.n_filled = 0
        self.n_numbers = 0
        self.n_booleans = 0
        self.n_with_units = 0
        self.n_distinct = 0  # the most different numbers in one part; for a large part, at least this
        self.words: set[str] = set()  # the cells that are no numbers, up to a point
        self.has_text = False
        self.is_declared_text = True  # whether every part's schema says that it is text
        self.has_zero_padded = False  # whether a number starts with a needless zero
        self.has_unpadded = False  # whether one does not start with a zero
        self.has_long_numbers = False  # whether one has too many digits for a float
        self.has_fractions = False
        self.widths: set[int] = set()  # of each part's shortest and longest number
        self.proved_marks: dict[str, set[str]] = defaultdict(set)  # by file, the decimal marks that some cell proves
        self.spellings: pd.Series | None = None  # counts of the cells that are text
        self.has_too_many_spellings = False
        self.leading_zeros = LeadingZeros()  # only of ids, agents and groups

    def add(self, column: pd.Series, part: SourcePart) -> None:
        if column.dtype == object:  # a workbook's or JSON's own numbers, among text
            is_text = type_mask(column, str)
            typed = column[~is_text].astype(float)
            self._add_typed(typed)
            column = column[is_text].astype(TEXT)
        if column.dtype != TEXT:
            self._add_typed(column)
            return
        self.has_text = True
        self.is_declared_text &= part.has_schema
        for mark in self._marks_to_try(column):
            parsed = numbers.parse_plain(column, mark)
            if parsed is not None:
                self._add_plain_numbers(column, parsed, mark, part.source)
                return
        if self.has_too_many_spellings:  # so few cells repeat that counting them first saves nothing
            cells = column.dropna()
            n_rows = np.ones(len(cells), dtype=np.int64)
        else:
            counts = column.value_counts(sort=False)
            self._add_spellings(counts)
            cells = pd.Series(counts.index, dtype=TEXT)
            n_rows = counts.to_numpy()
        self._add_text(cells, n_rows, part.source)

    def merge(self, other: "ColumnProfile") -> None:
        """Add a profile of other parts."""
        self.n_filled += other.n_filled
        self.n_numbers += other.n_numbers
        self.n_booleans += other.n_booleans
        self.n_with_units += other.n_with_units
        self.n_distinct = max(self.n_distinct, other.n_distinct)
        words = sorted(self.words | other.words)
        self.words = set(words[:_SAMPLE])
        self.has_text |= other.has_text
        self.is_declared_text &= other.is_declared_text
        self.has_zero_padded |= other.has_zero_padded
        self.has_unpadded |= other.has_unpadded
        self.has_long_numbers |= other.has_long_numbers
        self.has_fractions |= other.has_fractions
        self.widths |= other.widths
        for source, marks in other.proved_marks.items():
            self.proved_marks[source] |= marks
        self.has_too_many_spellings |= other.has_too_many_spellings
        self._add_spellings(other.spellings)
        self.leading_zeros.merge(other.leading_zeros)

    def _marks_to_try(self, text: pd.Series) -> str:
        """Those with which all of it may be plain numbers."""
        if self.missing:
            return ""
        first_cell = text.head(1)
        if first_cell.str.fullmatch(_WORD).any():
            return ""
        return self.allowed_marks

    def _add_spellings(self, counts: pd.Series | None) -> None:
        if not self.has_too_many_spellings:
            total = added(self.spellings, counts)
            self.spellings = total
            if total is not None and len(total) > MAX_SPELLINGS:
                self.has_too_many_spellings = True
        if self.has_too_many_spellings:
            self.spellings = None

    def _add_typed(self, column: pd.Series) -> None:
        if column.hasnans:
            column = column.dropna()
        self.n_filled += len(column)
        self.is_declared_text &= column.empty
        if is_bool_dtype(column):
            self.n_booleans += len(column)
        elif is_numeric(column):
            self.n_numbers += len(column)
            self._note_distinct(column.head(1000))
            if column.dtype.kind == "f":
                self._note_fractions(column.to_numpy())

    def _add_plain_numbers(self, text: pd.Series, parsed: np.ndarray, mark: str, source: str) -> None:
        is_filled = ~np.isnan(parsed)
        if not is_filled.all():
            text = text[is_filled]
        self.n_filled += len(text)
        self.n_numbers += len(text)
        self._note_fractions(parsed[is_filled])
        self._note_shapes(text)
        if not Alphabet(text).has_any(mark):
            return
        for cells in (text.head(_SAMPLE), text):  # the first few nearly always prove it
            has_mark = cells.str.contains(mark, regex=False)
            is_ambiguous = cells[has_mark].str.fullmatch(_COULD_BE_THOUSANDS)
            if not is_ambiguous.all():
                self.proved_marks[source].add(mark)
                break

    def _add_text(self, cells: pd.Series, n_rows: np.ndarray, source: str) -> None:
        """`n_rows` has how many rows each cell stands for."""
        cells = stripped(cells)
        lower = lowered(cells)
        is_filled = ~lower.isin(["", *self.missing, *NOT_A_VALUE]).to_numpy()
        if not is_filled.all():
            cells = cells[is_filled]
            lower = lower[is_filled]
            n_rows = n_rows[is_filled]
        self.n_filled += int(n_rows.sum())
        is_boolean = lower.isin(["true", "false"]).to_numpy()
        self.n_booleans += int(n_rows[is_boolean].sum())
        self.n_with_units += _with_units(lower).nunique()

        is_number = numbers.may_be_number(cells).to_numpy(copy=True)
        if is_number.any():
            is_number[is_number] = self._add_numbers(cells[is_number], source)
        self.n_numbers += int(n_rows[is_number].sum())
        if len(self.words) < _SAMPLE:
            self._add_words(cells[~is_number & ~is_boolean])

    def _add_numbers(self, cells: pd.Series, source: str) -> np.ndarray:
        """Note the form of the cells that are numbers, and return which those are."""
        bare = numbers.without_symbols(cells)
        fits_point = self._fits(bare, ".")
        fits_comma = self._fits(bare, ",")
        is_number = fits_point | fits_comma
        number_cells = bare[is_number]
        is_fraction = number_cells.str.contains(_FRACTION)
        if is_fraction.any():
            self.has_fractions = True
        self._note_shapes(number_cells)
        if (fits_point & ~fits_comma).any():
            self.proved_marks[source].add(".")
        if (fits_comma & ~fits_point).any():
            self.proved_marks[source].add(",")
        return is_number.to_numpy()

    def _fits(self, bare: pd.Series, mark: str) -> pd.Series:
        is_allowed = mark in self.allowed_marks
        return numbers.is_number(bare, mark) & is_allowed

    def _add_words(self, cells: pd.Series) -> None:
        room = max(0, _SAMPLE - len(self.words))
        self.words.update(cells.head(room))

    def _note_distinct(self, cells: pd.Series) -> None:
        self.n_distinct = max(self.n_distinct, cells.nunique())

    def _note_fractions(self, values: np.ndarray) -> None:
        for some in (values[:_SAMPLE], values):
            if not self.has_fractions:
                is_fraction = some.round() != some
                self.has_fractions = bool(is_fraction.any())

    def _note_shapes(self, text: pd.Series) -> None:
        if text.empty:
            return
        widths = text.str.len()
        widest = widths.max()
        self.widths.update([widths.min(), widest])
        self._note_distinct(text.head(_SAMPLE))
        starts_with_zero = text.str.startswith("0")
        if Alphabet(text).has_any("+-"):
            starts_with_zero |= text.str.startswith(("+0", "-0"))
        if not self.has_zero_padded:
            is_padded = text[starts_with_zero].str.match(_ZERO_PADDED)
            self.has_zero_padded = bool(is_padded.any())
        if not starts_with_zero.all():
            self.has_unpadded = True
        if widest >= 16:
            is_long = text.str.match(_TOO_LONG_FOR_A_FLOAT)
            self.has_long_numbers |= bool(is_long.any())


def _with_units(lower: pd.Series) -> pd.Series:
    """Comparing is far quicker than matching, and rules out words and most ids."""
    starts_with_letter = (lower >= "a") & (lower < "{")
    others = lower[~starts_with_letter]
    return others[others.str.fullmatch(_NUMBER_WITH_UNIT)]
