"""Whether two files share more rows than different records would by chance. Rows are compared by their hashes."""

import numpy as np
import pandas as pd
from pandas.util import hash_array

from auditloop.core import values
from auditloop.data.engine.draws import hashes
from auditloop.data.sources.parts import is_nested
from auditloop.imports import ONE_AT_A_TIME

Hashes = np.ndarray  # of 64 bits each
ALPHA = 1e-6  # a source may have thousands of pairs of files
SHINGLE_RUNS = 32  # runs of equal rows. Each has at least two bits of entropy, even in a table of yes and no
# With fewer rows, and fewer different ones, two files may well hold the same by chance.
MIN_ROWS = 20
MIN_DISTINCT = 5
_MANTISSA_SCALE = 2.0**34  # a workbook keeps fewer digits of a fraction than a CSV file does


def row_hashes(frame: pd.DataFrame) -> Hashes:
    """Without the columns of lists or records, and with fractions rounded."""
    combined = np.zeros(len(frame), dtype=np.uint64)
    for _, column in frame.items():
        if is_nested(column):
            continue
        if values.is_numeric(column) and column.dtype.kind == "f":
            column = _with_rounded_fractions(column)
        combined = hash_array(combined) + hashes(column)
    return hash_array(combined)


def _with_rounded_fractions(column: pd.Series) -> pd.Series:
    numbers = values.numbers(column)
    mantissa, exponent = np.frexp(numbers)
    mantissa = np.round(mantissa * _MANTISSA_SCALE) / _MANTISSA_SCALE
    is_whole = np.round(numbers) == numbers
    rounded = np.ldexp(mantissa, exponent)
    rounded = np.where(is_whole, numbers, rounded)
    return pd.Series(rounded + 0.0)  # -0.0 has a hash of its own


def is_significant(first: Hashes, second: Hashes) -> bool:
    """Whether any of the three tests shows that the files hold some of the same records."""
    if are_equal(first, second):
        return True
    return share_a_shingle(first, second) or share_rare_rows(first, second)


def are_equal(first: Hashes, second: Hashes) -> bool:
    """Whether they have the same rows in any order, and enough of them."""
    if len(first) != len(second):
        return False
    if len(first) < MIN_ROWS:
        n_distinct = len(np.unique(first))
        if n_distinct < MIN_DISTINCT:
            return False
    return np.array_equal(np.sort(first), np.sort(second))


def share_a_shingle(first: Hashes, second: Hashes) -> bool:
    """Whether some sequence of rows occurs once in each."""
    in_first = singletons(shingles(first))
    in_second = singletons(shingles(second))
    is_shared = np.isin(in_first, in_second)
    return bool(is_shared.any())


def share_rare_rows(first: Hashes, second: Hashes) -> bool:
    """A one-sided binomial test: of the rows that occur just twice, whether too many have one occurrence in each file.

    If the files hold different records of one population, a pair of equal rows is split between them with the
    probability p = 2 n1 n2 / (n (n - 1)), where n = n1 + n2. The p-value is P(Binomial(pairs, p) >= split pairs).
    """
    both = np.concatenate([first, second])
    distinct, counts = np.unique(both, return_counts=True)
    pairs = distinct[counts == 2]
    n_pairs = len(pairs)
    is_split = np.isin(pairs, first)
    is_split &= np.isin(pairs, second)
    n_split = int(is_split.sum())
    if not n_split:
        return False
    with ONE_AT_A_TIME:
        from scipy.stats import binom

    n1 = len(first)
    n2 = len(second)
    n = n1 + n2
    p = 2 * n1 * n2 / (n * (n - 1))
    p_value = binom.sf(n_split - 1, n_pairs, p)
    return bool(p_value < ALPHA)


def shingles(rows: Hashes) -> Hashes:
    """A hash of each sequence of SHINGLE_RUNS consecutive runs of equal rows: w-shingling (Broder, 1997).

    The unit is the run and not the row, or else all sorted files would be alike.
    """
    n_rows = len(rows)
    starts_a_run = np.ones(n_rows, dtype=bool)
    starts_a_run[1:] = rows[1:] != rows[:-1]
    starts = np.flatnonzero(starts_a_run)
    if len(starts) < SHINGLE_RUNS:
        return np.array([], dtype=np.uint64)
    run_lengths = np.diff(starts, append=n_rows)
    runs = rows[starts] + run_lengths.astype(np.uint64)
    hashed = hash_array(runs)
    width = 1
    while width < SHINGLE_RUNS:
        first_halves = hashed[:-width]
        second_halves = hashed[width:]
        hashed = hash_array(first_halves) + second_halves
        width *= 2
    return hashed


def singletons(hashed: Hashes) -> Hashes:
    """Those that occur once."""
    distinct, counts = np.unique(hashed, return_counts=True)
    return distinct[counts == 1]


def matched(rows: Hashes, others: Hashes) -> np.ndarray:
    """Which of `rows` have a partner among `others`. Each of those is the partner of one at most."""
    equal_rows = pd.Series(rows).groupby(rows)
    n_earlier = equal_rows.cumcount().to_numpy()
    others = np.sort(others)
    first = np.searchsorted(others, rows, side="left")
    after_last = np.searchsorted(others, rows, side="right")
    n_partners = after_last - first
    return n_earlier < n_partners
