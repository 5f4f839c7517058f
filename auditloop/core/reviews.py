"""What reviewers found in random samples of an agent's cases, and what several such samples show together."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from auditloop.core.periods import chronological
from auditloop.core.values import fold

CONFIDENCE = 0.9  # one-sided


@dataclass(frozen=True, kw_only=True)
class Review:
    """The verdicts on one sample. An amount that is not known is NaN.

    Args:
        sample: A name for this draw.
        outcome: What its cases report.
        agent: Whose they are.
        drawn_from: The first period of the cases that it was drawn from; None if that is not known.
        drawn_to: Their last.
        n: How many those are.
        n_reviewed: The cases with a verdict.
        n_overpaid: Those found overpaid.
        n_overpaid_low: The lower confidence bound on the overpaid cases in all `n`.
        estimate: The overpayment in all `n`.
        least_estimate: The same, with each verdict counted as in the lower bound.
        lower_bound: One-sided, at `CONFIDENCE`.
        sampling_fraction: The least of any stratum; NaN until every case has a verdict.
    """

    sample: str
    outcome: str
    agent: str
    drawn_from: str | None = None
    drawn_to: str | None = None
    n: int
    n_reviewed: int
    n_overpaid: int
    n_overpaid_low: int | None = None
    estimate: float = np.nan
    least_estimate: float = np.nan
    lower_bound: float = np.nan
    sampling_fraction: float = np.nan

    def begins_after(self, period: str | None) -> bool:
        """False where either is not known."""
        return _is_before(period, self.drawn_from)

    def ends_before(self, period: str | None) -> bool:
        """False where either is not known."""
        return _is_before(self.drawn_to, period)

    def may_overlap(self, other: "Review") -> bool:
        return not (self.begins_after(other.drawn_to) or self.ends_before(other.drawn_from))


AnyReview = TypeVar("AnyReview", bound=Review)


def _is_before(period: str | None, other: str | None) -> bool:
    if period is None or other is None:
        return False
    return chronological(period) < chronological(other)


def by_question(reviews: Iterable[AnyReview]) -> dict[tuple[str, str], list[AnyReview]]:
    """By outcome and folded agent."""
    grouped: dict[tuple[str, str], list[AnyReview]] = {}
    for review in reviews:
        grouped.setdefault((review.outcome, fold(review.agent)), []).append(review)
    return grouped


def without_overlap(reviews: Iterable[Review]) -> list[Review]:
    """Of one agent's samples on one outcome, reviewed ones that share no period, so that no case counts twice.

    Complete ones come first, and then those drawn from most cases. What they found has no part in the choice.
    """
    chosen: list[Review] = []
    for review in sorted(reviews, key=_precedence):
        if review.n_reviewed and not any(map(review.may_overlap, chosen)):
            chosen.append(review)
    return chosen


def _precedence(review: Review) -> tuple:
    return math.isnan(review.sampling_fraction), -review.n, -review.n_reviewed, review.sample


@dataclass(frozen=True)
class ReviewTotal:
    """Of independent samples from different cases, which are strata of all those cases. The fields are `Review`'s.

    The estimate is the sum of theirs (Cochran, 1977). Its lower bound adds their margins in quadrature, by the method
    of variance estimates recovery (MOVER; Zou and Donner, 2008):

        lower bound = Σ least_estimate - sqrt(Σ (least_estimate - lower_bound)²)
    """

    n: int
    n_reviewed: int
    n_overpaid: int
    n_overpaid_low: int
    estimate: float
    lower_bound: float

    @classmethod
    def of(cls, reviews: Iterable[Review]) -> "ReviewTotal":
        """Of one agent on one outcome. Those that overlap others are left out."""
        counted = without_overlap(reviews)
        return cls(
            n=sum(review.n for review in counted),
            n_reviewed=sum(review.n_reviewed for review in counted),
            n_overpaid=sum(review.n_overpaid for review in counted),
            n_overpaid_low=sum(review.n_overpaid_low or 0 for review in counted),
            estimate=sum(review.estimate for review in counted),
            lower_bound=_lower_bound(counted),
        )


def _lower_bound(reviews: Sequence[Review]) -> float:
    """A sample that sets no bound on the money adds nothing."""
    bounds = np.array([review.lower_bound for review in reviews])
    if np.isnan(bounds).all():
        return np.nan
    estimates = np.array([review.least_estimate for review in reviews])
    margins = np.fmax(estimates - bounds, 0)
    total = np.nansum(bounds + margins)
    return float(total - np.linalg.norm(margins))


def most_overpaid_share(reviews: Sequence[Review]) -> float:
    """The upper confidence bound on the share of the cases that are overpaid, where reviews found none; otherwise 1.

    Each case was drawn with a probability of at least f, the least sampling fraction. So wherever D overpaid cases lie
    among the strata, all are missed with a probability of at most (1 - f)^D.
    """
    if any(review.n_overpaid for review in reviews):
        return 1.0
    complete = [review for review in without_overlap(reviews) if review.sampling_fraction > 0]
    if not complete:
        return 1.0
    f = min(review.sampling_fraction for review in complete)
    if f == 1:
        return 0.0
    n_overpaid_high = math.log(1 - CONFIDENCE) / math.log(1 - f)
    n_cases = sum(review.n for review in complete)
    return min(n_overpaid_high / n_cases, 1.0)
