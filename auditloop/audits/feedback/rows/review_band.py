"""The tables of the review band."""

from auditloop.audits.feedback.methods.log_summary import LogSummary, PooledPeriods
from auditloop.audits.feedback.methods.review_ratio import good_size, review_rate
from auditloop.audits.feedback.rows.columns import Row, interval_columns
from auditloop.stats.estimate import ALPHA


def by_group(pooled: PooledPeriods) -> list[Row]:
    first, last = pooled.span
    rows = []
    for segment, sums in pooled.sums.items():
        review = sums.review
        if review is None:
            continue
        row = {
            "first_period": first,
            "last_period": last,
            **segment._asdict(),
            "n": sums.n.all,
            "n_reviewed": review.n_reviewed,
            "n_delayed": review.n_good,
            "n_unlabelled": review.n_unlabelled,
            **interval_columns("reviewed", review.reviewed_share),
            **interval_columns("found_bad", review.bad_share),
        }
        rows.append(row)
    return rows


def readings(summary: LogSummary) -> list[Row]:
    period = summary.newest_mature
    rows = []
    for segment, sums in summary.by_period[period].items():
        if not segment.group or sums.review is None or not good_size(sums.review):
            continue
        rate = review_rate(sums.review, ALPHA)
        row = {
            "period": period,
            **segment._asdict(),
            "n": sums.n.all,
            "low": rate.lower_bound.value,
            "high": rate.upper_bound.value,
            "effective_n": good_size(sums.review),
        }
        rows.append(row)
    return rows
