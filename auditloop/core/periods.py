"""Periods, and how they are spelled."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from auditloop.core.errors import InputError

Unit = Literal["day", "week", "month", "quarter", "year"]
ALL = "all"


class _Calendar(NamedTuple):
    frequency: str  # as pandas calls it
    pattern: str
    example: str
    format: str  # for strftime, with `{quarter}`


_CALENDARS = {
    "day": _Calendar("D", r"\d{4}-\d\d-\d\d", "2024-03-05", "%Y-%m-%d"),
    "week": _Calendar("W-SUN", r"\d{4}-W\d\d", "2024-W10", "%G-W%V"),
    "month": _Calendar("M", r"\d{4}-\d\d", "2024-03", "%Y-%m"),
    "quarter": _Calendar("Q", r"\d{4}-Q[1-4]", "2024-Q1", "%Y-Q{quarter}"),
    "year": _Calendar("Y", r"\d{4}", "2024", "%Y"),
}


@dataclass(frozen=True, order=True)
class Period:
    """A calendar period, or with no unit, one value of a whole-number index."""

    ordinal: int
    unit: Unit | None

    @classmethod
    def parse(cls, text: str, unit: Unit) -> "Period":
        text = text.strip().upper()
        calendar = _CALENDARS[unit]
        if re.fullmatch(calendar.pattern, text):
            with suppress(ValueError):
                moment: date | str = text
                if unit == "week":
                    moment = date.fromisoformat(f"{text}-1")
                period = pd.Period(moment, calendar.frequency)
                return cls(period.ordinal, unit)
        elif re.fullmatch(r"-?\d+", text):
            return cls(int(text), None)
        raise InputError(f"{text!r} is not a {unit}, which data.period asks for. Write it like {calendar.example}.")

    @classmethod
    def containing(cls, moment: datetime, unit: Unit) -> "Period":
        calendar = _CALENDARS[unit]
        period = pd.Period(moment, calendar.frequency)
        return cls(period.ordinal, unit)

    def __add__(self, periods: int) -> "Period":
        return Period(self.ordinal + periods, self.unit)

    def through(self, last: "Period") -> list["Period"]:
        n_periods = last.ordinal - self.ordinal + 1
        return [self + step for step in range(n_periods)]

    @property
    def start(self) -> pd.Timestamp | int:
        if self.unit is None:
            return self.ordinal
        calendar = _CALENDARS[self.unit]
        period = pd.Period(ordinal=self.ordinal, freq=calendar.frequency)
        return period.start_time

    @property
    def end(self) -> pd.Timestamp | int:
        """The first moment after the period."""
        return (self + 1).start

    def __str__(self) -> str:
        start = self.start
        if self.unit is None or isinstance(start, int):
            return str(start)
        calendar = _CALENDARS[self.unit]
        text = start.strftime(calendar.format)
        return text.format(quarter=start.quarter)


def periods_of(times: pd.Series, unit: Unit) -> pd.Categorical:
    """Each row's period. The categories are the periods that have rows, in order."""
    if is_datetime64_any_dtype(times):
        local_times = times.dt.tz_localize(None)
        codes, distinct = _factorize_periods(local_times, _CALENDARS[unit].frequency)
        names = [str(Period(period.ordinal, unit)) for period in distinct]
    elif _holds_whole_numbers(times):
        codes, distinct = pd.factorize(times, sort=True)
        names = [str(int(index)) for index in distinct]
    else:
        raise InputError(f"The time column {times.name!r} must hold dates or whole numbers.")
    return pd.Categorical.from_codes(codes, names, ordered=True)


def _factorize_periods(times: pd.Series, frequency: str) -> tuple[np.ndarray, Any]:
    """The rows of a scheduled run are all of one period, which their extremes show at once."""
    if len(times) and not times.hasnans:
        first = times.min().to_period(frequency)
        if first == times.max().to_period(frequency):
            return np.zeros(len(times), dtype=np.int8), [first]
    return pd.factorize(times.dt.to_period(frequency), sort=True)


def _holds_whole_numbers(column: pd.Series) -> bool:
    if not is_numeric_dtype(column):
        return False
    fractions = column.dropna() % 1
    return bool(np.all(fractions == 0))


def chronological(label: str) -> tuple[int, int, str]:
    """A sort key for spelled periods. `all` comes last."""
    if label.lstrip("-").isdigit():
        return 0, int(label), ""
    return 1, 0, label


def unit_of(label: str) -> str | None:
    """The calendar unit whose labels have this form; None for an index."""
    for unit, calendar in _CALENDARS.items():
        if re.fullmatch(calendar.pattern, label):
            return unit
    return None
