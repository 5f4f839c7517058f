"""An audit's money at stake, added up only where no payment can be in the sum twice."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import BaseModel

from auditloop.core.periods import ALL, chronological
from auditloop.core.values import show_money
from auditloop.store.register.items import Item


class Money(BaseModel):
    """
    Args:
        what: The audit and the figure that it is of.
        amount: The sum of its items' amounts.
        low: The sum of the low ends of their confidence intervals; None if a run of all rows priced them.
        high: Likewise.
        currency: As the config says.
        first_period: The first that any of them has money from, or `all`.
        last_period: The last.
        items: Their ids.
    """

    what: str
    amount: float
    low: float | None
    high: float | None
    currency: str | None
    first_period: str
    last_period: str
    items: list[str]

    @property
    def figure(self) -> str:
        return show_money(self.amount, self.currency)

    @property
    def sentence(self) -> str:
        periods = f"from {self.first_period} to {self.last_period}"
        if self.first_period == self.last_period:
            periods = "in the run of all rows" if self.first_period == ALL else f"in {self.first_period}"
        sentence = f"About {self.figure} is at stake {periods}"
        if len(self.items) > 1:
            sentence += f", over {len(self.items):,} items"
        if self.low is None or self.high is None:
            return f"{sentence}."
        interval = "95% confidence interval:" if len(self.items) == 1 else "their 95% confidence intervals add up to"
        return f"{sentence} ({interval} {show_money(self.low)} to {show_money(self.high)})."


class Kind(NamedTuple):
    """Amounts of one kind are of different agents, or were priced together so that a claim counts once."""

    audit: str
    check: str
    attribute: str | None
    currency: str | None


def amount_of(item: Item) -> float | None:
    """Nothing is pooled over runs of all rows, so there the run's own finding has it.

    A finding on all the agents of a column only adds up theirs, and has none of its own.
    """
    standing = item.standing
    if standing["attribute"] and not standing["group"]:
        return None
    if item.timeline == ALL:
        return standing["finding"].get("amount")
    return item.amount


def by_kind(items: Sequence[Item], timelines: Sequence[str]) -> dict[Kind, list[Item]]:
    """The priced ones. Timelines are of the same rows, so each audit's come from the first in which it has any."""
    timeline_of_audit: dict[str, str] = {}
    priced: dict[Kind, list[Item]] = {}
    for item in sorted(filter(amount_of, items), key=lambda item: timelines.index(item.timeline)):
        standing = item.standing
        kind = Kind(standing["watched_audit"], standing["check"], standing["attribute"], standing["currency"])
        if timeline_of_audit.setdefault(kind.audit, item.timeline) == item.timeline:
            priced.setdefault(kind, []).append(item)
    return priced


def total(what: str, items: Sequence[Item]) -> Money:
    """`items` are of one kind."""
    standings = [item.standing for item in items]
    is_pooled = items[0].timeline != ALL
    return Money(
        what=what,
        amount=sum(amount_of(item) or 0 for item in items),
        low=sum(standing["amount_low"] for standing in standings) if is_pooled else None,
        high=sum(standing["amount_high"] for standing in standings) if is_pooled else None,
        currency=standings[0]["currency"],
        first_period=min((standing["amount_from"] or ALL for standing in standings), key=chronological),
        last_period=max((standing["amount_to"] or ALL for standing in standings), key=chronological),
        items=[item.id for item in items],
    )
