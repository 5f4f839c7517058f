"""What a replayed policy costs, over the periods that are compared."""

from dataclasses import dataclass

import numpy as np

from auditloop.audits.feedback.inputs.history import BAD, GOOD
from auditloop.audits.feedback.methods.money_totals import expected_total
from auditloop.stats.estimate import Estimate, Z
from auditloop.stats.sampling import Sampling


@dataclass(frozen=True)
class Prices:
    amounts: np.ndarray  # by row of the history; 0 where it is not known
    margin: float | None


@dataclass(frozen=True)
class PolicyMoney:
    lost: Estimate  # to the bad cases that were not stopped
    lost_to_holdout: float  # the part of that which was released
    good_declined: Estimate  # turnover
    net_price: Estimate | None  # lost + margin * good_declined
    cost_by_person: np.ndarray  # what policies are ranked by: the net price or, with no margin, the loss

    @classmethod
    def of(
        cls,
        prices: Prices,
        rows: np.ndarray,
        bad: np.ndarray,
        sampling: Sampling,
        declined: np.ndarray,
        released: np.ndarray,
    ) -> "PolicyMoney":
        """The arrays after `rows` are over those."""
        is_stopped = declined & ~released
        bad_amounts = prices.amounts[rows] * (bad == BAD)
        good_amounts = prices.amounts[rows] * (bad == GOOD)
        lost = bad_amounts * ~is_stopped
        good_declined = good_amounts * is_stopped
        cost = lost
        net_price = None
        if prices.margin is not None:
            cost = lost + prices.margin * good_declined
            net_price = expected_total(sampling, cost, bad_amounts + prices.margin * good_amounts)
        return cls(
            lost=expected_total(sampling, lost, bad_amounts),
            lost_to_holdout=float(sampling.weight @ (bad_amounts * released)),
            good_declined=expected_total(sampling, good_declined, good_amounts),
            net_price=net_price,
            cost_by_person=sampling.totals(sampling.weight * cost),
        )

    @property
    def cost(self) -> float:
        return float(self.cost_by_person.sum())

    def is_cheaper_than(self, other: "PolicyMoney") -> bool:
        """A paired sign-flip test, by its normal approximation: Σ d / sqrt(Σ d²). One large case cannot decide it."""
        saved = other.cost_by_person - self.cost_by_person
        return bool(saved.sum() > Z * np.linalg.norm(saved))
