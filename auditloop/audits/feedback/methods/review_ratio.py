"""How unequally the groups' good cases are sent to manual review.

The rate is among the good cases that were not declined. Their labels are known, so it takes no assumption about the
declined, whose share the FPR tells. A case with no label counts both ways, which bounds the rate.
"""

from auditloop.audits.feedback.inputs.history import LogSegment
from auditloop.audits.feedback.methods.fpr_intervals import (
    FprInterval,
    FprRatioInterval,
    alpha_of_pairs,
    lowest_over_highest,
)
from auditloop.audits.feedback.methods.fpr_ratio import MIN_GOOD
from auditloop.audits.feedback.methods.log_summary import PooledPeriods
from auditloop.audits.feedback.methods.review_band import ReviewSums
from auditloop.stats.estimate import Estimate
from auditloop.stats.proportions import clopper_pearson
from auditloop.stats.sampling import ProportionSums


def review_ratio(pooled: PooledPeriods, attribute: str) -> FprRatioInterval | None:
    """The groups' lowest rate over their highest. None unless two have enough good cases."""
    reviews: dict[LogSegment, ReviewSums] = {}
    for segment, sums in pooled.sums.items():
        is_named = segment.attribute == attribute and segment.group
        if is_named and sums.review and good_size(sums.review) >= MIN_GOOD:
            reviews[segment] = sums.review
    alpha = alpha_of_pairs(len(reviews))
    by_group = {segment: review_rate(review, alpha) for segment, review in reviews.items()}
    return lowest_over_highest(by_group, [pooled.sums[segment] for segment in reviews])


def good_size(review: ReviewSums) -> float:
    """The effective size of the rate's denominator, at the bound where that is smaller."""
    return min(review.least_delayed.tally().size[0], review.most_delayed.tally().size[0])


def review_rate(review: ReviewSums, alpha: float) -> FprInterval:
    return FprInterval(_share(review.least_delayed, alpha), _share(review.most_delayed, alpha), basis="worst_case")


def _share(sums: ProportionSums, alpha: float) -> Estimate:
    tally = sums.tally()
    return clopper_pearson(tally.hits[0], tally.size[0], alpha)
