"""Observed mode's tables: bounds, label coverage and hit rates, by period and pooled."""

from auditloop.audits.feedback import tables
from auditloop.audits.feedback.inputs.history import BAD, GOOD, LogSegment
from auditloop.audits.feedback.methods.error_rates import bound_error_rate
from auditloop.audits.feedback.methods.hit_rate import bound_hit_rate
from auditloop.audits.feedback.methods.log_summary import LogSummary, PooledPeriods, SegmentSums
from auditloop.audits.feedback.methods.manski_bounds import Precision
from auditloop.audits.feedback.methods.outcome_test import decline_rate
from auditloop.audits.feedback.methods.sufficient_statistics import LogSums
from auditloop.audits.feedback.report.reasons import explain
from auditloop.audits.feedback.rows.columns import Row, interval_columns
from auditloop.core.result import Table

METRICS = {"fpr": GOOD, "tpr": BAD}


def by_period(summary: LogSummary, precision: Precision | None) -> dict[Table, list[Row]]:
    bounds = []
    coverage = []
    hit_rates = []
    for period, segments in summary.by_period.items():
        scope: Row = {"period": period}
        is_judged = period == summary.newest_mature
        bounds += _bounds(scope | {"judged": is_judged}, segments, precision)
        coverage += _coverage(scope, segments)
        hit_rates += _hit_rates(scope, segments)
    return {
        tables.BOUNDS: bounds,
        tables.COVERAGE: coverage,
        tables.HIT_RATES: hit_rates,
    }


def pooled(pool: PooledPeriods, precision: Precision | None) -> dict[Table, list[Row]]:
    first, last = pool.span
    scope = {"first_period": first, "last_period": last}
    return {
        tables.POOLED_BOUNDS: _bounds(scope, pool.sums, precision),
        tables.POOLED_COVERAGE: _coverage(scope, pool.sums),
        tables.POOLED_HIT_RATES: _hit_rates(scope, pool.sums),
    }


def _bounds(scope: Row, segments: SegmentSums, precision: Precision | None) -> list[Row]:
    rows = []
    for segment, sums in segments.items():
        for metric, label in METRICS.items():
            rate = bound_error_rate(sums, label, precision)
            row = {
                **_key(scope, segment, sums),
                "metric": metric,
                "low": rate.bounds.low,
                "high": rate.bounds.high,
                "precision_low": rate.bounds_under_precision.low,
                "precision_high": rate.bounds_under_precision.high,
                "estimate": rate.estimate.value,
                "ci_low": rate.estimate.low,
                "ci_high": rate.estimate.high,
                "effective_n": rate.holdout_size,
                "class_n": rate.class_size,
                "reason": explain(*rate.reasons),
            }
            rows.append(row)
    return rows


def _coverage(scope: Row, segments: SegmentSums) -> list[Row]:
    rows = []
    for segment, sums in segments.items():
        n = sums.n
        row = {
            **_key(scope, segment, sums),
            "n_blocked": n.declined,
            "n_released": n.released,
            "n_verified": n.verified,
            "n_ignored": n.ignored,
            "n_undecided": n.undecided,
            "n_labelled": n.labelled,
            "coverage": n.labelled / n.all,
            **interval_columns("decline_rate", decline_rate(sums)),
            "decline_rate_effective_n": sums.declines.tally().size[0],
        }
        rows.append(row)
    return rows


def _hit_rates(scope: Row, segments: SegmentSums) -> list[Row]:
    rows = []
    for segment, sums in segments.items():
        n = sums.n
        if not n.declined:
            continue
        rate = bound_hit_rate(sums)
        row = {
            **_key(scope, segment, sums),
            "n": n.declined,
            "n_labelled": n.declined - n.unlabelled_declined,
            "low": rate.bounds.low,
            "high": rate.bounds.high,
            "hit_rate": rate.estimate.value,
            "ci_low": rate.estimate.low,
            "ci_high": rate.estimate.high,
            "reason": explain(rate.reason),
            "effective_n": sums.declined.hits.tally().size[0],
        }
        rows.append(row)
    return rows


def _key(scope: Row, segment: LogSegment, sums: LogSums) -> Row:
    return {**scope, **segment._asdict(), "n": sums.n.all}
