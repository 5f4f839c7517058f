"""The reviews of each agent so far. Verdicts come back in a later run than the one that drew their sample."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from auditloop.core.reviews import Review, ReviewTotal, most_overpaid_share
from auditloop.core.values import fold
from auditloop.monitor.evidence import PooledEvidence
from auditloop.monitor.periods import MonitoredRun
from auditloop.monitor.series import ReviewsByPeriod

_TOTALS = {
    "n_reviewed": "n_reviewed",
    "n_overpaid": "n_overpaid",
    "overpaid": "estimate",
    "overpaid_low": "lower_bound",
}


def reviews_so_far(
    runs: Sequence[MonitoredRun], audit: str, attribute: str | None
) -> dict[tuple[str, str], ReviewsByPeriod]:
    """By folded agent and outcome. A sample stays when its sheet is replaced, and has the verdicts last given."""
    samples: dict[tuple[str, str], dict[str, Review]] = defaultdict(dict)
    by_question: dict[tuple[str, str], ReviewsByPeriod] = defaultdict(lambda: [[] for _ in runs])
    for period, run in enumerate(runs):
        for watched in run.watched:
            excesses = watched.watch.excesses
            if excesses is None or (watched.audit, excesses.attribute) != (audit, attribute):
                continue
            for review in excesses.reviews:
                samples[fold(review.agent), review.outcome][review.sample] = review
        for question, by_name in samples.items():
            by_question[question][period] = [review for review in by_name.values() if review.n_reviewed]
    return dict(by_question)


def has_new_verdicts(reviews: ReviewsByPeriod) -> np.ndarray:
    """By period."""
    tallies: list[set] = [set()]
    for so_far in reviews:
        tallies.append({(review.sample, review.n_reviewed, review.n_overpaid) for review in so_far})
    return np.array([tally != before for before, tally in pairwise(tallies)])


@dataclass(frozen=True)
class ReviewEvidence:
    """By series and period.

    Args:
        totals: The columns of the monitor's table, of all the reviews so far. NaN where there is none.
        least_overpaid: The lower bound on the overpaid share of its reports, by the samples drawn since its onset.
        most_overpaid: The upper bound, if those found nothing overpaid; otherwise 1.
    """

    totals: dict[str, np.ndarray]
    least_overpaid: np.ndarray
    most_overpaid: np.ndarray

    @classmethod
    def of(
        cls, reviews: dict[int, ReviewsByPeriod], evidence: PooledEvidence, labels: Sequence[str]
    ) -> "ReviewEvidence":
        """A sample from before an excess began or changed says nothing of it."""
        shape = evidence.start.shape
        totals = {column: np.full(shape, np.nan) for column in _TOTALS}
        least_overpaid = np.zeros(shape)
        most_overpaid = np.ones(shape)
        first_period = np.maximum(evidence.start, evidence.onset)
        for series, by_period in reviews.items():
            for period in np.flatnonzero(list(map(len, by_period))):
                cell = series, period
                samples = by_period[period]
                total = ReviewTotal.of(samples)
                for column, field in _TOTALS.items():
                    totals[column][cell] = getattr(total, field)
                if first_period[cell]:
                    samples = [review for review in samples if not review.ends_before(labels[first_period[cell]])]
                if samples:
                    since_onset = ReviewTotal.of(samples)
                    least_overpaid[cell] = since_onset.n_overpaid_low / since_onset.n
                    most_overpaid[cell] = most_overpaid_share(samples)
        return cls(totals, least_overpaid, most_overpaid)
