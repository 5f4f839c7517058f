"""The periods that an export or an evidence pack is of."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any, Self, get_args

from pydantic import BaseModel, ConfigDict

from auditloop.core.errors import InputError, listing
from auditloop.core.periods import ALL, Period, Unit, chronological


class Span(BaseModel):
    """It holds each period that overlaps it, so that one span serves audits whose periods differ in length.

    Args:
        first: None for no bound.
        last: Likewise. Only a span with neither holds a run of all rows.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    first: str | None = None
    last: str | None = None

    @classmethod
    def parse(cls, first: str | None, last: str | None) -> Self:
        span = cls(first=_spelled(first, "--from"), last=_spelled(last, "--to"))
        if span.first and span.last and not _begins_by_end_of(span.first, span.last):
            raise InputError(f"No period lies from {span.first} to {span.last}.")
        return span

    @property
    def is_bounded(self) -> bool:
        return bool(self.first or self.last)

    def holds(self, period: str) -> bool:
        if period == ALL:
            return not self.is_bounded
        if self.first and not _begins_by_end_of(self.first, period):
            return False
        return self.last is None or _begins_by_end_of(period, self.last)

    def __str__(self) -> str:
        if self.first and self.last:
            return f"the period {self.first}" if self.first == self.last else f"{self.first} to {self.last}"
        if self.first:
            return f"the periods from {self.first}"
        if self.last:
            return f"the periods up to {self.last}"
        return "all periods"


def require_a_run(span: Span, periods: Collection[str], location: str) -> None:
    """`periods` are those that are stored."""
    if not any(map(span.holds, periods)):
        stored = sorted(set(periods), key=chronological)
        raise InputError(f"{location} holds no run of {span}. Its periods are {listing(stored)}.")


def _spelled(bound: str | None, option: str) -> str | None:
    if bound is None:
        return None
    label = bound.strip().upper()
    if not _is_number(label) and _on_the_calendar(label) is None:
        raise InputError(f"{option}: {bound!r} is not a period. Write it like 2024-03, 2024-Q1, 2024 or 2024-W10.")
    return label


def _begins_by_end_of(one: str, other: str) -> bool:
    """False if only one of them is on the calendar."""
    if _is_number(one) and _is_number(other):  # years, or the values of an index
        return int(one) <= int(other)
    first = _on_the_calendar(one)
    second = _on_the_calendar(other)
    if first is None or second is None:
        return False
    start: Any = first.start
    return bool(start < second.end)


def _is_number(label: str) -> bool:
    return bool(re.fullmatch(r"-?[0-9]+", label))


def _on_the_calendar(label: str) -> Period | None:
    for unit in get_args(Unit):
        with suppress(InputError):
            period = Period.parse(label, unit)
            if period.unit:
                return period
    return None
