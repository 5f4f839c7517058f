"""Whom the rows of the fairness tables are about, where the defaults do not say it."""

from auditloop.audits.fairness.review import tables as review
from auditloop.core.privacy import Privacy

_RATIO = ("impact_ratio", "ratio_low", "ratio_high")
_TESTED_RATIO = (*_RATIO, "p_value", "below_four_fifths", "significant", "reference_group")
_SCORE_GAPS = (
    "auc_gap",
    "auc_gap_low",
    "auc_gap_high",
    "calibration_gap",
    "calibration_gap_low",
    "calibration_gap_high",
    "reference_group",
    "calibration_reference_group",
)
PRIVACY = {
    "fairness_groups": Privacy(is_partition=True, uncounted=("n_undecided",), comparisons=_TESTED_RATIO),
    "fairness_tiers": Privacy(is_partition=True, comparisons=_TESTED_RATIO),
    "fairness_shortlist": Privacy(
        is_partition=True,
        comparisons=(*_TESTED_RATIO, "adjusted_rate"),
        overall=("pool_share", "top_share", "expected_share"),
    ),
    "fairness_errors": Privacy(is_partition=True),
    "fairness_cutoffs": Privacy(comparisons=_RATIO, exact=("cutoff",), overall=("overall_rate",)),
    "fairness_calibration": Privacy(series=("attribute", "group")),
    "fairness_scores": Privacy(
        sizes=("n", "n_scored"),
        series=("attribute",),
        others=("reference_group", "calibration_reference_group"),
        comparisons=_SCORE_GAPS,
    ),
    "fairness_score_readings": Privacy(is_internal=True),
    "fairness_pairs": Privacy(has_ids=True),
    **review.PRIVACY,
    "fairness_readings": Privacy(is_internal=True),
}
