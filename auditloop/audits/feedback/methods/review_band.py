"""The cases that were sent to manual review: how many, and how many of them were bad."""

from dataclasses import dataclass

import numpy as np

from auditloop.audits.feedback.inputs.history import BAD, GOOD
from auditloop.audits.feedback.inputs.log import DecisionLog
from auditloop.stats.estimate import Estimate
from auditloop.stats.proportions import clopper_pearson
from auditloop.stats.sampling import ProportionSums


@dataclass(frozen=True)
class ReviewSums:
    """Of one group's rows. Those of partitions that share no person add up."""

    n_reviewed: int
    n_good: int
    n_unlabelled: int
    reviewed: ProportionSums  # among the decided
    least_bad: ProportionSums  # among the reviewed, if none of the unlabelled is bad
    most_bad: ProportionSums  # and if all of them are
    least_delayed: ProportionSums  # the reviewed among the good that were not declined, at its lower bound
    most_delayed: ProportionSums  # and at its upper bound

    @classmethod
    def of(cls, log: DecisionLog) -> "ReviewSums":
        decided = log.where(log.accepted | log.declined)
        band = log.where(log.reviewed)
        is_good = log.accepted & (log.bad == GOOD)
        is_unlabelled = log.accepted & np.isnan(log.bad)
        good_at_least = log.where(is_good | (is_unlabelled & ~log.reviewed))
        good_at_most = log.where(is_good | (is_unlabelled & log.reviewed))
        return cls(
            n_reviewed=len(band.bad),
            n_good=int((band.bad == GOOD).sum()),
            n_unlabelled=int(np.isnan(band.bad).sum()),
            reviewed=_sums(decided, decided.reviewed),
            least_bad=_sums(band, band.bad == BAD),
            most_bad=_sums(band, band.bad != GOOD),
            least_delayed=_sums(good_at_least, good_at_least.reviewed),
            most_delayed=_sums(good_at_most, good_at_most.reviewed),
        )

    @property
    def reviewed_share(self) -> Estimate:
        return _share(self.reviewed)

    @property
    def bad_share(self) -> Estimate:
        """With no value if some have no label. Its interval then covers whatever those are."""
        least = _share(self.least_bad)
        value = np.nan if self.n_unlabelled else least.value
        return Estimate(value, least.low, _share(self.most_bad).high)


def _sums(log: DecisionLog, hit: np.ndarray) -> ProportionSums:
    return log.sampling.sums(np.zeros(len(hit), dtype=int), 1, hit)


def _share(sums: ProportionSums) -> Estimate:
    tally = sums.tally()
    if not tally.size[0]:
        return Estimate(np.nan, np.nan, np.nan)
    return clopper_pearson(tally.hits[0], tally.size[0])
