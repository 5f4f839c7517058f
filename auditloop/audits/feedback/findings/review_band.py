"""What is said of the review band."""

from auditloop.audits.feedback.inputs.log import LogReader
from auditloop.audits.feedback.methods.fpr_ratio import MIN_GOOD
from auditloop.audits.feedback.methods.log_summary import PooledPeriods
from auditloop.audits.feedback.methods.review_ratio import review_ratio
from auditloop.audits.feedback.report import review_band_messages
from auditloop.core.findings import About, Findings, Limits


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


def add_review_ratios(findings: Findings, pooled: PooledPeriods, attributes: list[str]) -> None:
    review = pooled.everyone.review
    if review is None or not review.n_reviewed:
        return
    for attribute in attributes:
        about = About.column(attribute)
        ratio = review_ratio(pooled, attribute)
        if ratio is None:
            message = review_band_messages.review_ratio_untested(min_cases=MIN_GOOD)
            findings.add("review_ratio", about, message, None, unit="ratio")
            continue
        message = review_band_messages.review_ratio(span=pooled.span)
        if findings.limits["review_ratio"].crossed(ratio.estimate.low, ratio.estimate.high):
            lowest, highest = ratio.pair
            assert lowest.group and highest.group
            groups = review_band_messages.groups_reviewed(
                highest_group=highest.group,
                highest_rate=ratio.intervals[highest].estimate,
                lowest_group=lowest.group,
                lowest_rate=ratio.intervals[lowest].estimate,
            )
            message = message.then(groups)
        smallest = min(group.n.all for group in ratio.groups)
        findings.judge("review_ratio", about, message, *ratio.estimate, unit="ratio", n=smallest)


def note_no_review_ratio(findings: Findings, limits: Limits | None) -> None:
    """A limit that was set must not pass in silence."""
    is_tested = any(finding.check == "review_ratio" for finding in findings)
    if "feedback.review_ratio" in (limits or {}) and not is_tested:
        findings.add("review_ratio", About("manual review"), review_band_messages.no_reviews(), None, unit="ratio")
