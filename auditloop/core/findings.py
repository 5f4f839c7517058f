"""Limits, and the verdicts that estimates get against them."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

from pydantic import model_validator

from auditloop.core.section import Section

Status = Literal["ok", "warn", "fail", "undetermined"]
WORST_FIRST: tuple[Status, ...] = ("fail", "warn", "undetermined", "ok")


class Limit(Section):
    """A bound on one of an audit's headline figures."""

    min: float | None = None
    """The least acceptable value."""
    max: float | None = None
    """The greatest acceptable value."""
    severity: Literal["warn", "fail"] = "warn"
    """The status of a finding that crosses it. `fail` gives exit code 3."""
    undetermined: Literal["pass", "fail"] = "pass"
    """Whether a finding that the data cannot settle also gives exit code 3."""

    @model_validator(mode="after")
    def _one_side(self) -> Self:
        if (self.min is None) == (self.max is None):
            raise ValueError("give either min or max")
        return self

    @property
    def bound(self) -> float:
        return next(side for side in (self.min, self.max) if side is not None)

    def crossed(self, low: float, high: float) -> bool | None:
        """Whether the whole interval is past the limit; None if it lies on both sides or is unknown."""
        near, far = (low - self.bound, high - self.bound) if self.min is None else (self.bound - high, self.bound - low)
        return True if near > 0 else False if far <= 0 else None


Limits = Mapping[str, Limit]


@dataclass(frozen=True)
class Finding:
    audit: str
    check: str
    subject: str
    status: Status
    message: str
    value: float | None = None
    limit: float | None = None
    low: float | None = None
    high: float | None = None
    n: int | None = None  # rows in the smallest group that the message speaks of, for small-cell suppression
    fails_run: bool = False


class Findings(list[Finding]):
    """The findings of one audit, judged against its built-in limits or the user's."""

    def __init__(
        self, audit: str, built_in: Limits, given: Limits | None = None, percentages: Collection[str] = ()
    ) -> None:
        super().__init__()
        self.audit, self.percentages = audit, percentages
        self.limits = {check: (given or {}).get(f"{audit}.{check}", limit) for check, limit in built_in.items()}

    def add(self, check: str, subject: str, message: str, crossed: bool | None, **figures: float | None) -> None:
        """Record a verdict. `crossed` is None where the evidence cannot say; `figures` are value, low, high and n."""
        limit = self.limits.get(check)
        status: Status = "undetermined" if crossed is None else "ok"
        if crossed:
            status = limit.severity if limit else "warn"
        fails = status == "fail" or (crossed is None and limit is not None and limit.undetermined == "fail")
        known = {name: figure for name, figure in figures.items() if figure is not None and not math.isnan(figure)}
        n = int(known.pop("n")) if "n" in known else None
        bound = limit.bound if limit else None
        self.append(Finding(self.audit, check, subject, status, message, limit=bound, n=n, fails_run=fails, **known))

    def judge(
        self, check: str, subject: str, message: str, value: float, low: float, high: float, n: float | None = None
    ) -> None:
        """Record an estimate. Its limit is crossed, or kept, only if the whole interval says so."""
        limit = self.limits[check]
        crossed = limit.crossed(low, high)
        past = "above" if limit.min is None else "below"
        bound = f"{limit.bound * 100:g}%" if check in self.percentages else f"{limit.bound:g}"
        verdict = {
            True: f"That is {past} the limit of {bound}.",
            False: f"That is within the limit of {bound}.",
            None: f"The data cannot tell whether the true figure is {past} the limit of {bound}.",
        }[crossed]
        self.add(check, subject, f"{message} {verdict}", crossed, value=value, low=low, high=high, n=n)

    def judge_significant(self, check: str, subject: str, message: str, **figures: float) -> None:
        """Record an estimate that a test has already shown to be above 0, which settles a limit of 0."""
        if self.limits[check].max == 0:
            self.add(check, subject, message, True, **figures)
        else:
            self.judge(check, subject, message, **figures)

    def append_to_last(self, sentence: str) -> None:
        self[-1] = replace(self[-1], message=f"{self[-1].message} {sentence}")
