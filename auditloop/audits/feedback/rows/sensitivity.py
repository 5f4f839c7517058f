"""The tables of the sensitivity analysis."""

from auditloop.audits.feedback import tables
from auditloop.audits.feedback.inputs.history import GOOD
from auditloop.audits.feedback.methods.log_summary import LogSummary, PooledPeriods
from auditloop.audits.feedback.methods.sensitivity import Sensitivity
from auditloop.audits.feedback.methods.sensitivity_bounds import Bound
from auditloop.audits.feedback.rows.columns import Row
from auditloop.audits.feedback.rows.observed import METRICS
from auditloop.core.result import Table


def of(
    sensitivity: Sensitivity, summary: LogSummary, pooled: PooledPeriods, confounding: float | None
) -> dict[Table, list[Row]]:
    first, last = pooled.span
    curve = []
    rates = []
    for segment, sums in sensitivity.pooled.items():
        for value in sensitivity.confoundings:
            key = {**segment._asdict(), "confounding": value}
            low, high = sensitivity.interval(segment, GOOD, value)
            curve.append({**key, "low": low, "high": high})
            for metric, label in METRICS.items():
                low, high = sensitivity.interval(segment, label, value)
                row = {
                    "first_period": first,
                    "last_period": last,
                    **key,
                    "n": pooled.sums[segment].n.all,
                    "metric": metric,
                    "low": low,
                    "high": high,
                    "no_overlap": sums.share_without_overlap,
                }
                rates.append(row)
    readings = _readings(sensitivity, summary, confounding) if confounding else []
    return {tables.SENSITIVITY: curve, tables.SENSITIVITY_RATES: rates, tables.SENSITIVITY_READINGS: readings}


def _readings(sensitivity: Sensitivity, summary: LogSummary, confounding: float) -> list[Row]:
    period = summary.newest_mature
    rows = []
    for segment, sums in sensitivity.newest.items():
        lower, upper = sensitivity.bounds(sums, GOOD, confounding)
        row = {
            "period": period,
            **segment._asdict(),
            "n": summary.by_period[period][segment].n.all,
            "low": min(lower.value, upper.value),
            "high": max(lower.value, upper.value),
            "effective_n": _effective_size(lower, upper),
        }
        rows.append(row)
    return rows


def _effective_size(lower: Bound, upper: Bound) -> float:
    """That of a share at the middle of the bounds, with the standard error of the less certain one."""
    middle = (lower.value + upper.value) / 2
    variance = max(lower.standard_error, upper.standard_error) ** 2
    class_size = min(lower.class_size, upper.class_size)
    if not variance or not 0 < middle < 1:
        return class_size
    return min(class_size, middle * (1 - middle) / variance)
