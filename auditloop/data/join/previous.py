"""A join with `previous`: each row gets the cells of the year, or the numbered period, before its own."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError, listing
from auditloop.data.selection import Columns
from auditloop.data.sources.parts import as_text

PREFIX = "previous_"
NO_PREVIOUS = "of the first period, which has none before it to join"
_MAX_PERIOD = 9999  # past it are months such as 202412, which the next does not follow by one


def by_own_names(columns: Columns) -> Columns:
    """What the run asks of the joined table, whose own columns lack the prefix."""
    return Columns(
        required={_own_name(name): key for name, key in columns.required.items() if name.startswith(PREFIX)},
        optional=_own_names(columns.optional),
        only_named=columns.only_named,
        mentioned=columns.mentioned,
        names=_own_names(columns.names),
        numbers=_own_names(columns.numbers),
        for_model=None if columns.for_model is None else _own_names(columns.for_model),
        lenient=columns.lenient,
    )


def _own_name(name: str) -> str:
    return name.removeprefix(PREFIX)


def _own_names(names: Iterable[str]) -> list[str]:
    return [_own_name(name) for name in names if name.startswith(PREFIX)]


def period_numbers(written: pd.Series) -> np.ndarray:
    """NaN for an empty cell."""
    written = written.mask(written == "")
    numbers = pd.to_numeric(written, errors="coerce").to_numpy(float, na_value=np.nan)
    is_period = (numbers % 1 == 0) & (np.abs(numbers) <= _MAX_PERIOD)
    wrong = written[written.notna().to_numpy() & ~is_period]
    if len(wrong):
        raise InputError(
            f"For `previous`, the key {written.name!r} must hold years, or periods that are numbered one by one.",
            cells=f"It has {listing(wrong.unique(), 3)}.",
        )
    return numbers


def following_periods(written: pd.Series) -> pd.Series:
    following = pd.Series(period_numbers(written) + 1, written.index, name=written.name)
    return as_text(following.astype("Int64"))
