"""When a log's FPR went past its limit, by the CUSUM estimate of a change point (Page, 1954)."""

import numpy as np

from auditloop.audits.feedback.methods.fpr_intervals import ObservedFpr, fpr_interval
from auditloop.audits.feedback.methods.log_summary import LogSummary, PooledPeriods
from auditloop.stats.estimate import ALPHA


def fpr_onset(fpr: ObservedFpr, summary: LogSummary, pooled: PooledPeriods, limit: float | None) -> str | None:
    """The period from which the sum of rows times (FPR - limit) to the last period is greatest.

    None unless the pooled rate is past its limit. A rate that is only bounded is not dated: its bounds move with the
    labels that are missing.
    """
    if limit is None or fpr.everyone is None or len(pooled.periods) < 2:
        return None
    value, low, _ = fpr.everyone.estimate
    if np.isnan(value) or low <= limit:
        return None
    excess = np.zeros(len(pooled.periods))
    for index, period in enumerate(pooled.periods):
        sums = summary.everyone(period)
        interval = fpr_interval(sums, fpr.precision, ALPHA)
        if interval:
            excess[index] = sums.n.all * (interval.estimate.value - limit)
    to_last = np.nancumsum(excess[::-1])[::-1]
    if to_last.max() <= 0:
        return None
    return pooled.periods[to_last.argmax()]
