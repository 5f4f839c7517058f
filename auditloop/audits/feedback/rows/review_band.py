"""The table of the review band."""

from auditloop.audits.feedback.methods.log_summary import PooledPeriods
from auditloop.audits.feedback.rows.columns import Row, interval_columns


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
