"""One name for a code that agents' systems write differently: E11.9 and E119, 0450 and 450, 250.00 and 250.

Spellings that differ only in marks (separators, leading zeros, trailing decimal zeros) may also be different codes,
as 038.9 and 389 are in ICD-9. Who writes them decides: a system that drops a mark drops it from every code.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from auditloop.core import values
from auditloop.data.engine.grouping import Categories

Mark = re.Pattern[str]
SEPARATOR = re.compile(r"(?<=\w)[\s.\-_\u2010-\u2015]+(?=\w)")
LEADING_ZERO = re.compile(r"^0[0-9]")
TRAILING_ZERO = re.compile(r"^[0-9]+\.[0-9]*0$")
MARKS = (SEPARATOR, LEADING_ZERO, TRAILING_ZERO)
NUMBER = re.compile(r"[0-9]+(\.[0-9]*)?")
POINT_ZERO = r"^([0-9]+)\.0$"  # as a whole number is written once it has been a float
NOT_A_DIGIT = re.compile(r"[^0-9]")
DRUG_CODE = re.compile(r"([0-9]{4,5})-([0-9]{3,4})-([0-9]{1,2})")  # an NDC, which claims pad to 5, 4 and 2 digits
MIN_WRITING_BOTH = 3  # agents that write both spellings, and
MIN_SHARE_WRITING_BOTH = 0.25  # their share of those that write either, for the two to be different codes
MIN_LINES = 10  # of each spelling, for it to mean something that no agent writes both
MIN_SHARE_TO_NAME = 0.02  # of a code's most frequent spelling; a rarer one does not name the code


@dataclass(frozen=True)
class Lookalikes:
    """Two spellings, by their positions, and the marks in which they may differ."""

    first: int
    second: int
    marks: tuple[Mark, ...]

    @property
    def both(self) -> list[int]:
        return [self.first, self.second]


def merge_spellings(codes: Categories, count_lines: Callable[[], sparse.csr_array]) -> Categories:
    """`count_lines` gives agents by codes, and is called only if some codes look alike."""
    spellings = []
    for name in codes.names:
        spellings.append(values.fold(name).rstrip("."))
    pairs = _same_characters(spellings) + _same_number(spellings)
    if not pairs:
        return codes
    lines = sparse.csc_array(count_lines())
    usage = SpellingUsage(spellings, lines, pairs)
    n_spellings = len(spellings)
    is_same = sparse.lil_array((n_spellings, n_spellings))
    for pair in pairs:
        is_same[pair.first, pair.second] = usage.is_one_code(pair)
    _, code = connected_components(is_same, directed=False)

    names = _fullest_spellings(codes.names, code, lines.sum(axis=0))
    code_or_missing = np.append(code, -1)
    merged = code_or_missing[codes.labels.codes]
    labels = pd.Categorical.from_codes(merged, names)
    return Categories(codes.distinct, labels)


def _fullest_spellings(names: pd.Index, code: np.ndarray, n_lines: np.ndarray) -> pd.Index:
    """By code. The most frequent spelling would not do, since it could change from period to period."""
    most_lines = pd.Series(n_lines).groupby(code).transform("max")
    trimmed = names.str.replace(POINT_ZERO, r"\1", regex=True).str.rstrip(".")
    length = trimmed.str.len()
    preference = {
        "is_usual": n_lines >= MIN_SHARE_TO_NAME * most_lines,
        "length": length,
        "is_tidy": length == names.str.len(),
        "name": names,
    }
    table = pd.DataFrame(preference).assign(code=code)
    table = table.sort_values(list(preference))
    fullest = table.groupby("code")["name"].last()
    return pd.Index(fullest.array, dtype=names.dtype)


def _segments(spelling: str) -> list[str]:
    drug = DRUG_CODE.fullmatch(spelling)
    if not drug:
        return SEPARATOR.split(spelling)
    labeler, product, package = drug.groups()
    return [labeler.zfill(5), product.zfill(4), package.zfill(2)]


def _characters(spelling: str) -> str:
    """Without separators."""
    return "".join(_segments(spelling))


def separator_positions(spelling: str) -> set[int]:
    """Counted from the end."""
    _, *later_segments = _segments(spelling)
    positions = set()
    position = 0
    for segment in reversed(later_segments):
        position += len(segment)
        positions.add(position)
    return positions


def _same_characters(spellings: Sequence[str]) -> list[Lookalikes]:
    """Unless they are divided at different places."""
    alike = defaultdict(list)
    for position, spelling in enumerate(spellings):
        characters = _characters(spelling).lstrip("0")
        alike[characters].append(position)
    marks = (SEPARATOR, LEADING_ZERO)
    pairs = []
    for positions in alike.values():
        for first, second in combinations(positions, 2):
            cuts = separator_positions(spellings[first])
            other_cuts = separator_positions(spellings[second])
            if cuts <= other_cuts or other_cuts <= cuts:
                pairs.append(Lookalikes(first, second, marks))
    return pairs


def _same_number(spellings: Sequence[str]) -> list[Lookalikes]:
    alike = defaultdict(list)
    for position, spelling in enumerate(spellings):
        if NUMBER.fullmatch(spelling):
            alike[Decimal(spelling)].append(position)
    marks = (LEADING_ZERO, TRAILING_ZERO)
    pairs = []
    for positions in alike.values():
        for first, second in combinations(positions, 2):
            pairs.append(Lookalikes(first, second, marks))
    return pairs


@dataclass(frozen=True)
class SpellingUsage:
    """Who writes which spelling."""

    spellings: Sequence[str]
    lines: sparse.csc_array  # agents by spellings
    pairs: Sequence[Lookalikes]

    def is_one_code(self, pair: Lookalikes) -> bool:
        first = _characters(self.spellings[pair.first])
        second = _characters(self.spellings[pair.second])
        if first == second and NOT_A_DIGIT.search(first):
            return True
        lines = self.lines[:, pair.both].toarray()
        n_writing_both = lines.all(axis=1).sum()
        n_writing_either = lines.any(axis=1).sum()
        many = max(MIN_WRITING_BOTH, MIN_SHARE_WRITING_BOTH * n_writing_either)
        if n_writing_both >= many:
            return False
        is_dropped = self._marks_are_dropped(pair, lines)
        if is_dropped:
            return all(is_dropped)
        if first == second:
            return True
        fewest_lines = lines.sum(axis=0).min()
        return bool(n_writing_both == 0 and fewest_lines >= MIN_LINES)

    def _marks_are_dropped(self, pair: Lookalikes, lines: np.ndarray) -> list[bool]:
        """For each mark that only one of the two has: whether the other is mostly written by agents that drop it."""
        is_dropped = []
        for mark in pair.marks:
            has_mark = self.has_mark[mark][pair.both]
            if has_mark.sum() != 1:
                continue
            unmarked_lines = lines[:, has_mark.argmin()]
            of_droppers = unmarked_lines @ self.drops_mark[mark]
            half = unmarked_lines.sum() / 2
            is_dropped.append(of_droppers > half)
        return is_dropped

    @cached_property
    def has_mark(self) -> dict[Mark, np.ndarray]:
        """By spelling."""
        has_mark = {}
        for mark in MARKS:
            matches = map(mark.search, self.spellings)
            has_mark[mark] = np.array([match is not None for match in matches])
        return has_mark

    @cached_property
    def drops_mark(self) -> dict[Mark, np.ndarray]:
        """By agent: whether it never writes the mark, or writes at least half of its marked codes without it too."""
        writes = (self.lines > 0).astype(int)
        drops = {}
        for mark, has_mark in self.has_mark.items():
            first, second = self._differing_in(has_mark)
            writes_both = writes[:, first] * writes[:, second]
            n_both_ways = writes_both.sum(axis=1)
            n_marked = writes @ has_mark
            drops[mark] = 2 * n_both_ways >= n_marked
        return drops

    def _differing_in(self, has_mark: np.ndarray) -> np.ndarray:
        """The first and the second spellings of the pairs in which only one has the mark."""
        differing = set()
        for pair in self.pairs:
            if has_mark[pair.first] != has_mark[pair.second]:
                differing.add((pair.first, pair.second))
        positions = np.array(sorted(differing), dtype=int)
        return positions.reshape(-1, 2).T
