"""Why a figure is missing. The methods give a code; the tables' `reason` columns and the messages have these words."""

import re

from auditloop.audits.feedback.methods.two_sample_tests import MIN_ROWS
from auditloop.audits.feedback.report.trade import Trade
from auditloop.core.wording.figures import NOTHING

REASONS = {
    # Observed mode
    "no_possible_good": "no case is or could be good",
    "no_possible_bad": "no case is or could be bad",
    "precision_refuted": "the known outcomes rule out the stated precision",
    "no_propensities": "no probability of being let through was recorded",
    "zero_propensity": "some declined cases had no chance of being let through",
    "none_released": "no declined case was let through",
    "labels_pending": "some cases that were accepted or let through have no known outcome",
    "empty_stratum": "in some band of probabilities, no case was let through",
    "declined_have_no_weight": "the declined cases have no weight",
    # The replay
    "one_class_in_training": "no model: the training periods do not have both good and bad cases",
    "no_good_to_set_threshold": "no model: the validation period has no good case to set a threshold on",
    "no_bad_in_period": "no bad case in the period",
    "no_good_in_period": "no good case in the period",
    "no_good_in_validation": "no good case in the validation period",
    "no_groups_to_compare": "no two groups whose false positive rates can be compared",
    "no_action": "no subgroup has an action",
    # Evasion
    "declined_unlabelled": "too many declined cases have no known outcome to say what share of bad cases is stopped",
    "accepted_unlabelled": "too many accepted cases have no known outcome to say what share of bad cases is stopped",
    "nothing_to_disguise": "it takes good cases, bad cases and a feature that is not protected",
    "in_sample": "the model predicts these cases' outcomes too well, as when it was trained on them",
    "no_ratio_after_evasion": "no single score threshold to move, or no two groups to compare",
    # The bias taxonomy
    "too_few_rows": f"a group, or the rest, has fewer than {MIN_ROWS} cases to test",
    "one_label_or_group": "the cases are all of one outcome or of one group",
    "selective_labels": "the decision chose which cases have a known outcome, and that alone can make groups differ",
    "no_true_labels": "there are no replayed or verified outcomes to compare with",
    "no_period_after_training": "there is no period after training",
}


def reason_in(trade: Trade, reason: str | None) -> str:
    """A stored reason, which is in neutral words, as a cell of a page."""
    if not reason:
        return NOTHING
    neutral = Trade()
    for term in ("declined_cases", "accepted_cases", "good_case", "bad_case", "declined", "accepted", "released"):
        reason = re.sub(rf"\b{getattr(neutral, term)}\b", getattr(trade, term), reason)
    return reason


def explain(*codes: str | None) -> str | None:
    """None if there is no code."""
    reasons = [REASONS[code] for code in codes if code]
    return "; ".join(reasons) or None
