"""Finding the data's codes in a list of the user's, which may spell them otherwise."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from auditloop.audits.gaming.inputs.spellings import POINT_ZERO, SEPARATOR
from auditloop.core import values
from auditloop.core.errors import InputError, listing, require_columns

_TITLE = " - "  # as in "291 - HEART FAILURE"


def positions_in(listed: Sequence[str], codes: Iterable[str]) -> np.ndarray:
    """For each of `codes`, its position in `listed`, or -1.

    Dots, hyphens, leading zeros and a title after the code do not matter, unless they tell two codes apart.
    """
    folded = [values.fold(code) for code in codes]
    exact = {values.fold(code): position for position, code in enumerate(listed)}
    position = {code: exact[code] for code in folded if code in exact}
    for simplified in (_bare, _whole):  # 428.0 is ICD-9's 4280, sooner than it is 428
        n_alike = Counter(map(simplified, exact))
        loose = {}
        for code in exact.keys() - set(folded):
            if n_alike[simplified(code)] == 1:
                loose[simplified(code)] = exact[code]
        for code in folded:
            if simplified(code) in loose:
                position.setdefault(code, loose[simplified(code)])
    return np.array([position.get(code, -1) for code in folded], dtype=int)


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
