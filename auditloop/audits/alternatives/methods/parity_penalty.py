"""Training under a demographic parity constraint, by Lagrangian relaxation with projected dual ascent.

With r_g the approval rate of group g when the champion's share of all rows is approved, the constraints are
r_g >= rho * max(r), where rho is the target impact ratio and the maximum is over the groups of the same attribute.
Boosting minimises, with the sum over the groups of every attribute,

    log loss + Σ_g lambda_g (rho * max(r) - r_g)

For the gradient, a row of log-odds f counts as approved by sigmoid((t - f) / bandwidth), where t is the threshold; the
factor 1 / bandwidth of that derivative is absorbed in lambda. Each round updates the multipliers:

    lambda_g <- clip(lambda_g + STEP * (rho - r_g / max(r)), 0, MAX_MULTIPLIER)
"""

from collections.abc import Iterable
from dataclasses import dataclass

import lightgbm as lgb
import numpy as np
from scipy.special import expit

from auditloop.stats.quantiles import weighted_quantile

STEP = 0.05
MAX_MULTIPLIER = 30
MIN_GROUP_SHARE = 0.02  # a smaller group's rows get the gradient of a group of this size
_TINY = 1e-12


@dataclass(frozen=True)
class ParityPenalty:
    target_ratio: float  # rho
    bandwidth: float  # in log-odds


class ParityObjective:
    """A custom objective for LightGBM. It keeps the multipliers, so each fit needs its own.

    Args:
        penalty: The constraint.
        target: Each row's probability of the unfavourable label.
        weight: Each row's weight.
        groups: For each attribute, each row's code; -1 for a row whose group is under no constraint.
        approval_rate: The share of all rows that is approved.
    """

    def __init__(
        self,
        penalty: ParityPenalty,
        target: np.ndarray,
        weight: np.ndarray,
        groups: Iterable[np.ndarray],
        approval_rate: float,
    ) -> None:
        self.penalty = penalty
        self.target = target
        self.weight = weight
        self.approval_rate = approval_rate
        self.constraints = [_AttributeConstraints(penalty.target_ratio, group, weight) for group in groups]

    def __call__(self, log_odds: np.ndarray, _: lgb.Dataset) -> tuple[np.ndarray, np.ndarray]:
        """Each row's gradient and Hessian. The penalty's Hessian is replaced by a positive upper bound."""
        p = expit(log_odds)
        gradient = p - self.target
        hessian = p * (1 - p)
        if np.ptp(log_odds):  # in the first round all rows are tied
            penalty_gradient = self._penalty_gradient(log_odds)
            gradient += penalty_gradient
            hessian += np.abs(penalty_gradient) / self.penalty.bandwidth
        gradient *= self.weight
        hessian *= self.weight
        return gradient, hessian

    def _penalty_gradient(self, log_odds: np.ndarray) -> np.ndarray:
        """After a step of the multipliers."""
        threshold = weighted_quantile(log_odds, self.approval_rate, self.weight)
        approved = log_odds <= threshold
        coefficient = np.zeros(len(log_odds))
        for constraints in self.constraints:
            coefficient += constraints.step(approved)
        distance = threshold - log_odds
        soft_approved = expit(distance / self.penalty.bandwidth)
        kernel = soft_approved * (1 - soft_approved)
        # The threshold moves with the scores, so a shift of every row near it would change no rate.
        kernel_weight = self.weight * kernel + _TINY
        coefficient -= np.average(coefficient, weights=kernel_weight)
        return coefficient * kernel


class _AttributeConstraints:
    """The multipliers of one attribute's groups."""

    def __init__(self, target_ratio: float, group: np.ndarray, weight: np.ndarray) -> None:
        self.target_ratio = target_ratio
        self.weight = weight
        self.group = group + 1
        self.shares = self._share_of_all(weight)
        self.is_constrained = self.shares > 0
        self.is_constrained[0] = False
        self.multipliers = np.zeros(len(self.shares))

    def step(self, approved: np.ndarray) -> np.ndarray:
        """Update the multipliers, and give by row how far approving it lowers the penalty."""
        rates = self._approval_rates(approved)
        self._update_multipliers(rates)
        by_group = self._coefficients(rates)
        return by_group[self.group]

    def _share_of_all(self, weight: np.ndarray) -> np.ndarray:
        """By group."""
        return np.bincount(self.group, weight) / self.weight.sum()

    def _approval_rates(self, approved: np.ndarray) -> np.ndarray:
        approved_share = self._share_of_all(self.weight * approved)
        rates = approved_share / self.shares.clip(min=_TINY)
        return np.where(self.is_constrained, rates, 0)

    def _update_multipliers(self, rates: np.ndarray) -> None:
        impact_ratios = rates / max(rates.max(), _TINY)
        violation = self.target_ratio - impact_ratios
        ascended = self.multipliers + STEP * violation
        ascended = np.where(self.is_constrained, ascended, 0)
        self.multipliers = ascended.clip(0, MAX_MULTIPLIER)

    def _coefficients(self, rates: np.ndarray) -> np.ndarray:
        """By group, how far approving one of its rows lowers the penalty."""
        shares = self.shares.clip(min=MIN_GROUP_SHARE)
        coefficients = self.multipliers / shares
        highest = rates.argmax()
        on_highest_rate = self.target_ratio * self.multipliers.sum()
        coefficients[highest] -= on_highest_rate / shares[highest]
        return coefficients
