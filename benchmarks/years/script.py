"""What is true of a year. Months are numbered from 1, and the audit of a month comes just after its end."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Literal

import pandas as pd

MONTHS = range(1, 13)
# A simulator's columns of what each row was overpaid, and of its true code. They are kept out of the delivered file.
OVERPAID = "truly_overpaid"
DUE = "truly_due"


def label(month: int) -> str:
    return f"2023-{month:02}"


def start_of(month: int) -> pd.Timestamp:
    return pd.Timestamp(label(1)) + pd.DateOffset(months=month - 1)


@dataclass(frozen=True)
class Effect:
    """
    Args:
        name: Under which the simulator reads its size. That is 0 in a month without it.
        key: Of the finding that tells it.
        also: Patterns of the other keys that it truly puts past their limits.
    """

    name: str
    size: float
    key: str
    also: tuple[str, ...] = ()

    def accounts_for(self, key: str) -> bool:
        return key == self.key or any(fnmatchcase(key, pattern) for pattern in self.also)


@dataclass(frozen=True, kw_only=True)
class Harm(Effect):
    """
    Args:
        first: Its first month.
        last: Its last month, after which it is fixed.
        agent: Who is overpaid by it.
    """

    first: int = MONTHS[0]
    last: int = MONTHS[-1]
    agent: str | None = None

    @property
    def is_fixed(self) -> bool:
        return self.last < MONTHS[-1]


@dataclass(frozen=True)
class Delivery:
    """A month's file that does not simply arrive on time. Each step is in time for the audit of the month it names.

    Args:
        flaw: What is wrong with the file until it is corrected or withdrawn.
    """

    month: int
    arrives: int | None = None
    flaw: Effect | None = None
    corrected: int | None = None
    withdrawn: int | None = None

    def is_there(self, now: int) -> bool:
        if self.withdrawn and now >= self.withdrawn:
            return False
        return now >= (self.arrives or self.month)

    def flaw_at(self, now: int) -> Effect | None:
        is_corrected = self.corrected and now >= self.corrected
        return self.flaw if self.is_there(now) and not is_corrected else None


@dataclass(frozen=True)
class Year:
    """
    Args:
        name: The audit's.
        simulate: A month's rows, from the seed, the month and the size of each effect.
        configs: By the month from whose audit it is used, the text of audit.toml.
        schedule: `serve`, or the command that cron runs each month.
        outliers: Honest agents that stand out all year.
        files: Further files of the project, from the sizes of all the year's harms.
        review_months: How long a review sample takes to come back, if any does.
    """

    name: str
    simulate: Callable[[int, int, Mapping[str, float]], pd.DataFrame]
    configs: Mapping[int, str]
    schedule: Literal["serve", "backfill", "run"]
    harms: tuple[Harm, ...]
    outliers: tuple[Effect, ...] = ()
    deliveries: tuple[Delivery, ...] = ()
    files: Callable[[Mapping[str, float]], Mapping[str, str]] | None = None
    review_months: int | None = None
    is_quiet: bool = False

    @property
    def title(self) -> str:
        return f"{self.name}-quiet" if self.is_quiet else self.name

    def twin(self) -> "Year":
        """The same people, models, configs and delays, with nothing planted."""
        return replace(self, is_quiet=True)

    def delivery(self, month: int) -> Delivery:
        by_month = {delivery.month: delivery for delivery in self.deliveries}
        return by_month.get(month, Delivery(month))

    def months_in_source(self, now: int) -> list[int]:
        return [month for month in MONTHS if self.delivery(month).is_there(now)]

    def planted_harms(self) -> tuple[Harm, ...]:
        return () if self.is_quiet else self.harms

    def planted_outliers(self) -> tuple[Effect, ...]:
        return () if self.is_quiet else self.outliers

    def flaws(self, now: int) -> list[Effect]:
        """Of the files as they are then."""
        flaws = [delivery.flaw_at(now) for delivery in self.deliveries]
        return [flaw for flaw in flaws if flaw and not self.is_quiet]

    def sizes(self, month: int, now: int) -> dict[str, float]:
        """Of every effect, in that month's file as it is `now`."""
        flaws = [delivery.flaw for delivery in self.deliveries if delivery.flaw]
        sizes = {effect.name: 0.0 for effect in (*self.harms, *self.outliers, *flaws)}
        if self.is_quiet:
            return sizes
        present = [harm for harm in self.harms if harm.first <= month <= harm.last]
        flaw = self.delivery(month).flaw_at(now)
        for effect in (*present, *self.outliers, flaw):
            if effect:
                sizes[effect.name] = effect.size
        return sizes

    def project_files(self) -> Mapping[str, str]:
        sizes = {harm.name: 0.0 if self.is_quiet else harm.size for harm in self.harms}
        return self.files(sizes) if self.files else {}
