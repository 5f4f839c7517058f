"""Corrections for many tests."""

import numpy as np

from auditloop.imports import ONE_AT_A_TIME
from auditloop.stats.estimate import Numbers


def holm(p: np.ndarray) -> np.ndarray:
    """Adjusted p-values that control the probability of any false rejection (Holm, 1979). NaN is no test."""
    n_tests = np.count_nonzero(~np.isnan(p))
    ascending = np.argsort(p)[:n_tests]
    stepped = p[ascending] * np.arange(n_tests, 0, -1)
    adjusted = np.full(p.shape, np.nan)
    adjusted[ascending] = np.maximum.accumulate(stepped).clip(max=1)
    return adjusted


def q_values(p: Numbers) -> np.ndarray:
    """Adjusted p-values that control the false discovery rate (Benjamini and Hochberg, 1995). NaN is no test."""
    with ONE_AT_A_TIME:
        from scipy.stats import false_discovery_control

    p = np.asarray(p, dtype=float)
    q = np.full(p.shape, np.nan)
    is_tested = ~np.isnan(p)
    if is_tested.any():
        tested = p[is_tested].clip(0, 1)
        q[is_tested] = false_discovery_control(tested)
    return q
