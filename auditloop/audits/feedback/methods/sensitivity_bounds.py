"""Bounds on the FPR and TPR under `confounding`, with confidence limits that include the outcome model's error.

Each bound is N / (N + M), where N and M are the declined and the accepted weight of the class. With f the tilted
probability of sensitivity_model.py and e the odds of being in the target, the target's bad weight is estimated by

    sum over the target of w f(mu)  +  sum over the reference of w e f'(mu) (bad - mu).

The second sum is the influence function's correction, so that errors in mu and e matter only in the second order. The
variance is that of a ratio of cluster sums, by the delta method.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from auditloop.audits.feedback.inputs.history import BAD, GOOD
from auditloop.audits.feedback.methods.sensitivity_model import RowRisks
from auditloop.stats.estimate import Estimate
from auditloop.stats.proportions import wilson
from auditloop.stats.sampling import Sampling

LOWER = 0
UPPER = 1


class Bound(NamedTuple):
    value: float
    standard_error: float
    class_size: float  # the effective number of people in the class

    def estimate(self, alpha: float) -> Estimate:
        """Wald's interval, or Wilson's where that reaches further, as it does near 0 and 1."""
        wald = Estimate.wald(self.value, self.standard_error, alpha, max(self.class_size - 1, 1))
        low, high = wilson(self.value * self.class_size, self.class_size, alpha)
        low = max(np.fmin(wald.low, low), 0)
        high = min(np.fmax(wald.high, high), 1)
        return Estimate(self.value, float(low), float(high))


@dataclass(frozen=True)
class BoundSums:
    """Each array is by value of `confounding`, class and end. Those of partitions that share no person add up."""

    declined: np.ndarray  # N
    accepted: np.ndarray  # M
    declined_squares: np.ndarray  # over people
    products: np.ndarray
    accepted_squares: np.ndarray
    unseen_variance: np.ndarray  # that the correction should have by the target's rows, less that by the reference's
    weight: float
    weight_squares: float
    unlabelled: float  # the weight of the unlabelled side's rows that have no label
    overlapping: float  # of those, the weight in the region of overlap

    @classmethod
    def of(cls, risks: RowRisks, confoundings: list[float]) -> "BoundSums":
        log = risks.log
        sums = np.zeros((6, len(confoundings), 2, 2))
        at_face_value = _moments(risks, 1, declined_are_bad=False)
        for position, confounding in enumerate(confoundings):
            # The worse the declined and the better the accepted, the lower the FPR and the higher the TPR.
            confounded = _moments(risks, risks.tilt(confounding), declined_are_bad=True)
            sums[:, position, GOOD, LOWER] = confounded[GOOD]
            sums[:, position, BAD, UPPER] = confounded[BAD]
            sums[:, position, GOOD, UPPER] = at_face_value[GOOD]
            sums[:, position, BAD, LOWER] = at_face_value[BAD]
        weight = log.sampling.weight
        on_side = log.declined if risks.side == "declined" else log.accepted
        declined, accepted, declined_squares, products, accepted_squares, unseen_variance = sums
        return cls(
            declined=declined,
            accepted=accepted,
            declined_squares=declined_squares,
            products=products,
            accepted_squares=accepted_squares,
            unseen_variance=unseen_variance,
            weight=weight.sum(),
            weight_squares=(_by_person(log.sampling, np.ones(len(weight))) ** 2).sum(),
            unlabelled=weight[on_side & np.isnan(log.bad)].sum(),
            overlapping=weight[risks.target].sum(),
        )

    @property
    def share_without_overlap(self) -> float:
        if not self.unlabelled:
            return 0.0
        return max(1 - self.overlapping / self.unlabelled, 0.0)

    def bound(self, position: int, label: int, end: int) -> Bound:
        """With no weight in the class, it is the end's extreme."""
        cell = position, label, end
        declined = max(self.declined[cell], 0)
        total = declined + max(self.accepted[cell], 0)
        if total <= 0:
            return Bound(float(end), 1.0, 1.0)
        rate = declined / total
        variance = (1 - rate) ** 2 * self.declined_squares[cell]
        variance -= 2 * rate * (1 - rate) * self.products[cell]
        variance += rate**2 * self.accepted_squares[cell]
        # A small group may by luck lack the rare reference rows that stand for many, and so seem more certain.
        variance += max(rate, 1 - rate) ** 2 * max(self.unseen_variance[cell], 0)
        standard_error = np.sqrt(max(variance, 0)) / total
        return Bound(float(rate), float(standard_error), float(total * self.weight / self.weight_squares))


def _moments(risks: RowRisks, tilt: float, declined_are_bad: bool) -> dict[int, list[float]]:
    """By class, in the order of BoundSums. `declined_are_bad` says which worst case the rows without a like take."""
    log = risks.log
    worst_case = log.declined == declined_are_bad
    bad = np.where(np.isnan(log.bad), worst_case, log.bad)
    bad = np.where(risks.target, risks.tilted(tilt), bad)
    influence = risks.influence(tilt)
    correction = np.where(risks.reference, influence * (bad - risks.mu), 0)

    variance = (log.sampling.weight * influence) ** 2 * risks.mu * (1 - risks.mu)
    stands_for = np.maximum(risks.odds[risks.target], np.finfo(float).tiny)
    unseen_variance = np.sum(variance[risks.target] / stands_for) - np.sum(variance[risks.reference])

    moments = {}
    for label, in_class, class_correction in [(BAD, bad, correction), (GOOD, 1 - bad, -correction)]:
        declined = in_class * log.declined
        accepted = in_class * log.accepted
        if risks.side == "declined":
            declined += class_correction
        else:
            accepted += class_correction
        n = _by_person(log.sampling, declined)
        m = _by_person(log.sampling, accepted)
        moments[label] = [n.sum(), m.sum(), n @ n, n @ m, m @ m, unseen_variance]
    return moments


def _by_person(sampling: Sampling, by_row: np.ndarray) -> np.ndarray:
    weighted = sampling.weight * by_row
    if sampling.person is None:
        return weighted
    return np.bincount(sampling.person, weighted)
