"""A pooled regression estimate, checked against the pooled estimate of a method with weaker assumptions.

A bias too small for one period to show does not shrink as periods are added. So the pool is held to the rule of one
run. The two must agree by Hausman's (1978) test, and the second must find any gap that the first does. Otherwise the
interval spans both, and where they disagree the estimate is the second's.
"""

import numpy as np
import pandas as pd

from auditloop.monitor.evidence import PooledEvidence
from auditloop.monitor.methods.confidence_sequence import confidence_sequence
from auditloop.monitor.methods.levels import Levels
from auditloop.monitor.methods.pooling import Panel, PooledComparison, RunningTotals
from auditloop.stats.estimate import Z


def checked_rows(evidence: PooledEvidence, robust: Panel, correlation: np.ndarray, levels: Levels) -> pd.DataFrame:
    """`evidence.rows`, whose figure is a difference, after the check."""
    totals = RunningTotals(robust, correlation)
    pooled = totals.pool(evidence.start, totals.ends)
    ends = confidence_sequence(totals, evidence.start, levels)
    robust_low = evidence.by_row(ends.low)
    robust_high = evidence.by_row(ends.high)

    rows = evidence.rows
    disagrees = evidence.by_row(_disagree(evidence.pooled, pooled))
    is_unconfirmed_above = (rows["low"] > 0) & (robust_low <= 0)
    is_unconfirmed_below = (rows["high"] < 0) & (robust_high >= 0)
    spans_both = disagrees | is_unconfirmed_above | is_unconfirmed_below
    return rows.assign(
        value=np.where(disagrees, evidence.by_row(pooled.figure), rows["value"]),
        low=np.where(spans_both, np.minimum(rows["low"], robust_low), rows["low"]),
        high=np.where(spans_both, np.maximum(rows["high"], robust_high), rows["high"]),
    )


def corroborated_rows(evidence: PooledEvidence, second: Panel, correlation: np.ndarray, levels: Levels) -> pd.DataFrame:
    """`evidence.rows`, with each interval reaching up to 0 unless a second figure is shown to be below 0."""
    ends = confidence_sequence(RunningTotals(second, correlation), evidence.start, levels)
    is_corroborated = evidence.by_row(ends.high) < 0
    rows = evidence.rows
    return rows.assign(high=np.where(is_corroborated, rows["high"], np.maximum(rows["high"], 0)))


def _disagree(efficient: PooledComparison, robust: PooledComparison) -> np.ndarray:
    """The variance of their difference is that of the robust one less the other's, and at least the other's."""
    efficient_variance = efficient.focal.variance + efficient.reference.variance
    robust_variance = robust.focal.variance + robust.reference.variance
    variance = np.maximum(robust_variance - efficient_variance, efficient_variance)
    margin = Z * np.sqrt(variance)
    return np.abs(efficient.figure - robust.figure) > margin
