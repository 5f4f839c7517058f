"""Finding the data's codes in a list of the user's, which may spell them otherwise."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from auditloop.audits.gaming.inputs.spellings import LEADING_ZERO, POINT_ZERO, SEPARATOR, separator_positions
from auditloop.core import values
from auditloop.core.errors import InputError, listing, require_columns

_TITLE = " - "  # as in "291 - HEART FAILURE"


def positions_in(listed: Sequence[str], codes: Iterable[str]) -> np.ndarray:
    """For each of `codes`, its position in `listed`, or -1.

    Dots, hyphens, leading zeros and a title after the code do not matter, unless they tell two codes apart. In ICD-9,
    4111 is not 04111, so a missing zero matters on a side that keeps the zeros of its other codes.
    """
    folded = [values.fold(code) for code in codes]
    exact = {values.fold(code): position for position, code in enumerate(listed)}
    entry_of = {code: code for code in folded if code in exact}
    for simplified in (_bare, _whole):  # 428.0 is ICD-9's 4280, sooner than it is 428
        n_alike = Counter(map(simplified, exact))
        loose = {}
        for code in exact.keys() - set(folded):
            if n_alike[simplified(code)] == 1:
                loose[simplified(code)] = code
        for code in folded:
            entry = loose.get(simplified(code))
            if entry is not None and _is_divided_alike(code, entry):
                entry_of.setdefault(code, entry)
    pairs = list(entry_of.items())
    apart = _keeping_zeros(set(folded), pairs)
    apart_entries = _keeping_zeros(set(exact), [(entry, code) for code, entry in pairs])
    position = {}
    for code, entry in pairs:
        if (code, entry) not in apart and (entry, code) not in apart_entries:
            position[code] = exact[entry]
    return np.array([position.get(code, -1) for code in folded], dtype=int)


def _is_divided_alike(code: str, other: str) -> bool:
    """411.1 is not 041.11."""
    cuts = separator_positions(code.partition(_TITLE)[0])
    other_cuts = separator_positions(other.partition(_TITLE)[0])
    return cuts <= other_cuts or other_cuts <= cuts


def _keeping_zeros(side: set[str], pairs: list[tuple[str, str]]) -> set[tuple[str, str]]:
    """The pairs whose first, a code of `side`, lacks the zero of the second, unless that side mostly loses zeros."""
    lacking = set()
    for code, other in pairs:
        if LEADING_ZERO.match(other) and not code.startswith("0"):
            lacking.add((code, other))
    n_kept = sum(LEADING_ZERO.match(code) is not None for code in side)
    return lacking if n_kept >= len(lacking) else set()


def _bare(folded: str) -> str:
    code, _, _ = folded.partition(_TITLE)
    return SEPARATOR.sub("", code).lstrip("0")


def _whole(folded: str) -> str:
    return _bare(re.sub(POINT_ZERO, r"\1", folded))


def read_list(table: pd.DataFrame, key: str, texts: Sequence[str], numbers: Sequence[str] = ()) -> pd.DataFrame:
    """These columns, in any letter case, without empty or repeated rows. `key` is the config's."""
    table = table.rename(columns=values.fold)
    names = [*texts, *numbers]
    require_columns(table, names, key)
    table = table[names].dropna(how="all")
    for name in names:
        n_empty = table[name].isna().sum()
        if n_empty:
            raise InputError(f"{key}: {name!r} is empty in {n_empty:,} row(s).")
    typed = table[list(texts)].astype(object).map(_text)
    for name in numbers:
        typed[name] = pd.to_numeric(table[name], errors="coerce").astype(float)
        is_wrong = ~np.isfinite(typed[name])
        if is_wrong.any():
            raise InputError(
                f"{key}: {name!r} must hold numbers.", cells=f"It has {listing(table[name][is_wrong], 3)}."
            )
    if typed.empty:
        raise InputError(f"{key} lists no code.")
    return typed.drop_duplicates().reset_index(drop=True)


def _text(cell: object) -> str:
    return values.show(cell).strip()


def require_each_once(codes: pd.Series, key: str, what: str) -> None:
    repeated = codes[codes.map(values.fold).duplicated()]
    if len(repeated):
        raise InputError(f"{key} gives the code {repeated.iloc[0]!r} more than one {what}.")
