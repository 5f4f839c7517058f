"""Numbers as text."""

import math
from collections.abc import Callable
from typing import Any

from auditloop.core.values import show_beside

NOTHING = "\N{EN DASH}"
ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"
WITHHELD = "withheld"
MAX_TEXT = 160
_ACRONYMS = ("auc", "ks", "psi")

Formatter = Callable[[Any], str]


class Withheld(int):
    """Stands in for a count that may not be shown, so that rows can still be sorted. Its value means nothing."""

    def __format__(self, spec: str) -> str:
        return WITHHELD

    def __str__(self) -> str:
        return WITHHELD


class Rounded(float):
    """A figure that is shown with no more decimals than it has."""

    decimals: int


class IntervalText(str):
    """An interval in words, which keeps its two ends for a spreadsheet. An open end is empty."""

    low: str = ""
    high: str = ""


def text(value: object, most: int = MAX_TEXT) -> str:
    if value is None:
        return NOTHING
    if not isinstance(value, str):
        value = str(value)
    if len(value) <= most:
        return value
    return value[: most - 1] + ELLIPSIS


def count(value: float | None) -> str:
    if value is None:
        return NOTHING
    if isinstance(value, Withheld):
        return WITHHELD
    return f"{round(value):,}"


def percent(value: float | None) -> str:
    if value is None:
        return NOTHING
    if _has_two_decimals(value):
        return f"{value:.0%}"
    if 0 < abs(value) < 0.01:
        return f"{value:.2%}"
    return f"{value:.1%}"


def ratio(value: float | None) -> str:
    if value is None:
        return NOTHING
    if math.isinf(value):
        return "\N{INFINITY}"
    return f"{value:.2f}"


def ratio_limit(limit: float) -> str:
    """With the two decimals of the ratios beside it, and more if it has them."""
    if limit == round(limit, 2):
        return ratio(limit)
    return f"{limit:g}"


def number(value: float | None) -> str:
    if value is None or math.isinf(value):
        return ratio(value)
    size = abs(value)
    if size >= 100:
        return f"{value:,.0f}"
    if size >= 1e-4:
        return f"{value:.3g}"
    return "0"


def chance(value: float | None) -> str:
    """A p-value or a q-value."""
    if value is None:
        return NOTHING
    if value < 0.001:
        return "<0.001"
    return f"{value:.3f}"


def yes_no(value: bool | None) -> str:
    if value is None:
        return NOTHING
    return "yes" if value else "no"


def words(name: str) -> str:
    return name.replace("_", " ")


def heading(name: str) -> str:
    """Of a check, table or column that has no title of its own.

    >>> heading("auc_gap"), heading("mean_FICO")
    ('AUC gap', 'Mean FICO')
    """
    cased = [word.upper() if word in _ACRONYMS else word for word in words(name).split(" ")]
    title = " ".join(cased)
    return title[:1].upper() + title[1:]


def beside(limit: float | None, as_percent: bool = False) -> Formatter:
    """Shows a ratio, or a share, with the digits that tell it from a limit."""

    def show(value: float | None) -> str:
        if value is None or math.isinf(value):
            return ratio(value)
        if not _has_two_decimals(value):
            return show_beside(value, limit, as_percent)
        if as_percent:
            return percent(value)
        return ratio(value)

    return show


def in_unit(unit: str | None, limit: float | None = None) -> Formatter:
    """Shows a finding's figures in its `unit`."""
    as_percent = unit in ("share", "points")
    beside_limit = beside(limit, as_percent)

    def show(value: float | None) -> str:
        if value is None:
            return NOTHING
        if unit == "count":
            return count(value)
        if unit in (None, "amount", "cost", "number"):
            return number(value)
        figure = beside_limit(value)
        if unit == "points":
            return figure.removesuffix("%") + " points"
        if unit == "standard deviations":
            return figure + " standard deviations"
        return figure

    return show


def span(low: float | None, high: float | None, show: Formatter = percent) -> str:
    """An interval. With no `high`, it is a lower bound."""
    if low is None:
        return NOTHING
    low_text = show(low)
    high_text = ""
    if high is None:
        interval = IntervalText(f"at least {low_text}")
    elif show(high) == low_text:
        high_text = low_text
        interval = IntervalText(low_text)
    else:
        high_text = show(high)
        interval = IntervalText(f"{low_text} to {high_text}")
    interval.low = low_text
    interval.high = high_text
    return interval


def _has_two_decimals(value: float) -> bool:
    return isinstance(value, Rounded) and value.decimals == 2
