"""Whom the rows of the feedback tables are about, where the defaults do not say it."""

from auditloop.core.privacy import Privacy

PRIVACY = {
    "feedback_rounds": Privacy(is_partition=True),
    "feedback_coverage": Privacy(is_partition=True),
    "feedback_hit_rates": Privacy(series=("attribute", "group")),
    "feedback_pooled_coverage": Privacy(is_partition=True),
    "feedback_money": Privacy(sizes=("n",)),
    "feedback_review_band": Privacy(sizes=("n", "n_reviewed"), is_partition=True),
    "feedback_review_readings": Privacy(is_internal=True),
    "feedback_sensitivity": Privacy(exact=("confounding",)),
    "feedback_sensitivity_rates": Privacy(exact=("confounding",)),
    "feedback_sensitivity_readings": Privacy(is_internal=True),
    "feedback_evasion": Privacy(sizes=("n_fraud",)),
    "feedback_recourse": Privacy(sizes=("n", "n_affected")),
}
