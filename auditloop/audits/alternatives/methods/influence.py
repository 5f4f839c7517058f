"""Standard errors by Taylor linearisation (the delta method).

An estimate carries its influence values u_i, one a row, such that estimate - truth ≈ Σ u_i. The influence values of a
difference are the differences of those of its terms, which makes the comparison of two models on the same rows paired.
"""

from dataclasses import dataclass

import numpy as np

from auditloop.stats.auc import placements
from auditloop.stats.estimate import ALPHA, Estimate
from auditloop.stats.sampling import Sampling


@dataclass(frozen=True)
class LinearisedEstimate:
    value: float
    influence: np.ndarray

    def __sub__(self, other: "LinearisedEstimate") -> "LinearisedEstimate":
        return LinearisedEstimate(
            value=self.value - other.value,
            influence=self.influence - other.influence,
        )

    def __neg__(self) -> "LinearisedEstimate":
        return LinearisedEstimate(-self.value, -self.influence)

    def __truediv__(self, other: "LinearisedEstimate") -> "LinearisedEstimate":
        """R = A / B has the influence values (u_A - R u_B) / B. It is NaN where B is 0."""
        denominator = other.value or np.nan
        ratio = self.value / denominator
        residual = self.influence - ratio * other.influence
        return LinearisedEstimate(ratio, residual / denominator)

    def wald(self, sampling: Sampling, alpha: float = ALPHA, added_variance: float = 0) -> Estimate:
        """With the cluster-robust standard error sqrt(Σ_c (Σ_{i in c} u_i)²), where a cluster c is a person."""
        by_person = sampling.totals(self.influence)
        standard_error = np.sqrt(by_person @ by_person + added_variance)
        return Estimate.wald(self.value, standard_error, alpha)


def linearised_mean(y: np.ndarray, among: np.ndarray, weight: np.ndarray) -> LinearisedEstimate:
    """The weighted mean of the rows `among`, with u_i = w_i (y_i - mean) / Σ w."""
    total_weight = weight[among].sum()
    normalised_weight = weight * among / total_weight
    mean = float(normalised_weight @ y)
    return LinearisedEstimate(mean, normalised_weight * (y - mean))


def linearised_auc(score: np.ndarray, label: np.ndarray, weight: np.ndarray) -> LinearisedEstimate:
    """The AUC, with the influence values of DeLong, DeLong and Clarke-Pearson (1988).

    It is the mean of V10, the share of negatives that a positive outranks. It is also the mean of V01, the share of
    positives that outrank a negative. Rows whose label is NaN are in neither.
    """
    is_positive = label == 1
    is_negative = label == 0
    v10 = placements(score, is_negative, weight)
    v01 = 1 - placements(score, is_positive, weight)
    of_positives = linearised_mean(v10, is_positive, weight)
    of_negatives = linearised_mean(v01, is_negative, weight)
    influence = of_positives.influence + of_negatives.influence
    return LinearisedEstimate(of_positives.value, influence)
