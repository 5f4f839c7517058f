"""The area under the ROC curve, by placement values.

DeLong, DeLong and Clarke-Pearson (1988), "Comparing the areas under two or more correlated receiver operating
characteristic curves", Biometrics 44(3).
"""

import numpy as np


def placements(score: np.ndarray, among: np.ndarray, weight: np.ndarray | float = 1.0) -> np.ndarray:
    """For each row, the weighted share of the rows `among` that score below it. A tie counts half."""
    _, level = np.unique(score, return_inverse=True)
    weight_at = np.bincount(level, weight * among)
    weight_below = weight_at.cumsum() - weight_at / 2
    share_below = weight_below / weight_at.sum()
    return share_below[level]


def auc(score: np.ndarray, is_positive: np.ndarray, weight: np.ndarray | None = None) -> float:
    """The probability that a positive row scores above a negative one: the mean placement of the positives."""
    if weight is None:
        weight = np.ones(len(score))
    placement = placements(score, ~is_positive, weight)
    return float(np.average(placement[is_positive], weights=weight[is_positive]))


def delong_auc(positives: np.ndarray, negatives: np.ndarray) -> tuple[float, float]:
    """The AUC of m positive and n negative scores, and its standard error: sqrt(var(V10) / m + var(V01) / n)."""
    m = len(positives)
    n = len(negatives)
    score = np.concatenate([positives, negatives])
    is_positive = np.arange(m + n) < m
    v10 = placements(score, ~is_positive)[:m]
    v01 = placements(score, is_positive)[m:]
    variance = v10.var(ddof=1) / m
    variance += v01.var(ddof=1) / n
    # This keeps the error from vanishing when a few rows happen to separate perfectly.
    variance += 0.25 / min(m, n) ** 2
    standard_error = np.sqrt(variance)
    return float(v10.mean()), float(standard_error)


def placement_residuals(score: np.ndarray, is_positive: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Each row's part of the AUC's sampling error: w (placement - AUC) / Σ w, within its class.

    Summed by cluster, their squares add up to the variance of Obuchowski (1997), "Nonparametric analysis of clustered
    ROC curve data", Biometrics 53(2). Without weights and clusters, that is DeLong's.
    """
    v10 = placements(score, ~is_positive, weight)
    v01 = 1 - placements(score, is_positive, weight)
    area = np.average(v10, weights=weight * is_positive)
    placement = np.where(is_positive, v10, v01)
    class_weight = np.where(is_positive, weight[is_positive].sum(), weight[~is_positive].sum())
    return weight * (placement - area) / class_weight


def ks_statistic(score: np.ndarray, is_positive: np.ndarray, weight: np.ndarray) -> float:
    """The Kolmogorov-Smirnov statistic: the widest gap between the two classes' weighted distribution functions."""
    _, level = np.unique(score, return_inverse=True)
    positives = np.bincount(level, weight * is_positive).cumsum()
    negatives = np.bincount(level, weight * ~is_positive).cumsum()
    gap = positives / positives[-1] - negatives / negatives[-1]
    return float(np.abs(gap).max())
