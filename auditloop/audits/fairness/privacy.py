"""Whom the rows of the fairness tables are about, where the defaults do not say it."""

from auditloop.core.privacy import Privacy

_RATIO = ("impact_ratio", "ratio_low", "ratio_high")
PRIVACY = {
    "fairness_groups": Privacy(
        is_partition=True,
        comparisons=(*_RATIO, "p_value", "below_four_fifths", "significant", "reference_group"),
    ),
    "fairness_errors": Privacy(is_partition=True),
    "fairness_cutoffs": Privacy(comparisons=_RATIO, exact=("cutoff",), overall=("overall_rate",)),
    "fairness_calibration": Privacy(series=("attribute", "group")),
    "fairness_pairs": Privacy(has_ids=True),
    "fairness_readings": Privacy(is_internal=True),
}
