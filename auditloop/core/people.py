"""Telling a column that names people, and how many of them two periods share."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from auditloop.core.text import TEXT
from auditloop.core.values import show

_PEOPLE = (
    r"person|people|individual|subject|respondent|customer|cust|applicant|patient|pat|member|client|borrower|user"
    r"|bene\w*|candidate|account|acct|card|cardholder|policyholder|claimant|employee|student|household|party"
)
_ID = r"id|identifier|number|num|nbr|no|key|ref|uuid|hash"
_PERSON = re.compile(rf"({_PEOPLE})|(.* )?(({_PEOPLE}) ?({_ID})|ssn|mrn|email)")
_ANY_ID = re.compile(rf"(.* )?({_ID})")
BUCKETS = 512  # of a sketch
MIN_PEOPLE = 20  # fewer different values are categories
MIN_REPEATS = 0.05  # of the rows; fewer hardly change an interval


def words_of(name: str) -> str:
    """A column's name as lower-case words."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)).lower()


def could_name_people(name: str) -> bool:
    words = words_of(name)
    return bool(_PERSON.fullmatch(words) or _ANY_ID.fullmatch(words))


def repeats_people(frame: pd.DataFrame, name: str, protected: Sequence[str]) -> bool:
    """Whether the column names people, of whom many have several rows.

    An id that does not say what it is of, such as a branch's, is a person's if it never changes its protected group.
    """
    ids = frame[name].dropna()
    if not could_name_people(name) or ids.dtype.kind == "M":
        return False
    distinct = ids.nunique()
    if distinct < MIN_PEOPLE or len(ids) - distinct < MIN_REPEATS * len(frame):
        return False
    if _PERSON.fullmatch(words_of(name)):
        return True
    for attribute in protected:
        usual = frame[attribute].value_counts(normalize=True).max()
        changes = len(frame[[name, attribute]].dropna().drop_duplicates()) - distinct
        chance_changes = min(len(ids) - distinct, distinct) * (1 - usual)
        if changes < 0.2 * chance_changes and chance_changes >= 5:
            return True
    return False


def sketch_sums(ids: pd.Series, weight: np.ndarray) -> np.ndarray:
    """A count sketch of each person's weight, and last the squared weight of the rows with none. They add up."""
    known = ids.notna().to_numpy()
    codes, distinct = pd.factorize(ids[known])
    names = np.asarray(distinct, dtype=object) if ids.dtype == TEXT else np.array(list(map(show, distinct)), object)
    hashes = pd.util.hash_array(names, categorize=False)
    signed = np.bincount(codes, weight[known], len(hashes)) * np.where(hashes // BUCKETS % 2, 1, -1)
    return np.append(np.bincount((hashes % BUCKETS).astype(int), signed, BUCKETS), (weight[~known] ** 2).sum())


def sketch(sums: np.ndarray) -> str:
    """As it is stored. It holds sums over many people, and no id."""
    scale = np.sqrt(sums[:-1] @ sums[:-1] + sums[-1]) or 1
    return " ".join(map(str, np.round(1000 * sums[:-1] / scale).astype(int)))


def overlap(sketches: Sequence[str]) -> np.ndarray:
    """For each two sketches, the correlation that their periods would have if a person always fared the same."""
    vectors = np.array([each.split() for each in sketches], dtype=float) / 1000
    return vectors @ vectors.T
