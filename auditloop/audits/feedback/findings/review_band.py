"""What is said of the review band."""

from auditloop.audits.feedback.inputs.log import LogReader
from auditloop.audits.feedback.methods.log_summary import PooledPeriods
from auditloop.audits.feedback.report import review_band_messages
from auditloop.core.findings import About, Findings


def note_review_band(findings: Findings, pooled: PooledPeriods, reader: LogReader) -> None:
    review = pooled.everyone.review
    if review is None or not review.n_reviewed:
        return
    message = review_band_messages.sent_to_review(span=pooled.span, is_inferred=not reader.roles.tiers)
    value, low, high = review.reviewed_share
    about = About("manual review")
    findings.add(
        "review_band", about, message, False, value=value, low=low, high=high, unit="share", n=review.n_reviewed
    )
