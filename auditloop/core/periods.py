"""Periods, and how they are spelled."""

import re
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError

Unit = Literal["day", "week", "month", "quarter", "year"]
ALL = "all"
_FREQUENCY = {"day": "D", "week": "W-SUN", "month": "M", "quarter": "Q", "year": "Y"}
_SPELLING = {
    "day": (r"\d{4}-\d\d-\d\d", "2024-03-05"),
    "week": (r"\d{4}-W\d\d", "2024-W10"),
    "month": (r"\d{4}-\d\d", "2024-03"),
    "quarter": (r"\d{4}-Q[1-4]", "2024-Q1"),
    "year": (r"\d{4}", "2024"),
}


@dataclass(frozen=True, order=True)
class Period:
    """A calendar period, or with no unit, one value of a whole-number index."""

    ordinal: int
    unit: Unit | None

    @classmethod
    def parse(cls, text: str, unit: Unit) -> "Period":
        text = text.strip().upper()
        pattern, example = _SPELLING[unit]
        if re.fullmatch(pattern, text):
            try:
                moment = date.fromisoformat(f"{text}-1") if unit == "week" else text
                return cls(pd.Period(moment, _FREQUENCY[unit]).ordinal, unit)
            except ValueError:
                pass
        elif re.fullmatch(r"-?\d+", text):
            return cls(int(text), None)
        raise InputError(f"{text!r} is not a {unit}, which data.period asks for. Write it like {example}.")

    @classmethod
    def containing(cls, moment: datetime, unit: Unit) -> "Period":
        return cls(pd.Period(moment, _FREQUENCY[unit]).ordinal, unit)

    def __add__(self, periods: int) -> "Period":
        return Period(self.ordinal + periods, self.unit)

    def through(self, last: "Period") -> list["Period"]:
        return [self + step for step in range(last.ordinal - self.ordinal + 1)]

    @property
    def start(self) -> pd.Timestamp | int:
        if self.unit is None:
            return self.ordinal
        return pd.Period(ordinal=self.ordinal, freq=_FREQUENCY[self.unit]).start_time

    @property
    def end(self) -> pd.Timestamp | int:
        """The first moment after the period."""
        return (self + 1).start

    def __str__(self) -> str:
        start = self.start
        if isinstance(start, int):
            return str(start)
        if self.unit == "quarter":
            return f"{start.year}-Q{start.quarter}"
        return start.strftime({"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}[str(self.unit)])


def periods_of(times: pd.Series, unit: Unit) -> pd.Categorical:
    """Each row's period. The categories are the periods that have rows, in order."""
    calendar = pd.api.types.is_datetime64_any_dtype(times)
    if not calendar and not (pd.api.types.is_numeric_dtype(times) and np.all(times.dropna() % 1 == 0)):
        raise InputError(f"The time column {times.name!r} must hold dates or whole numbers.")
    keys = times.dt.tz_localize(None).dt.to_period(_FREQUENCY[unit]) if calendar else times
    codes, distinct = pd.factorize(keys, sort=True)
    names = [str(Period(key.ordinal, unit) if calendar else int(key)) for key in distinct]
    return pd.Categorical.from_codes(codes, names, ordered=True)


def chronological(label: str) -> tuple[int, int, str]:
    """A sort key for spelled periods. `all` comes last."""
    return (0, int(label), "") if label.lstrip("-").isdigit() else (1, 0, label)
