"""The words in the tables' columns `reason` and `favourable`. A method gives a reason as one of these keys."""

from collections.abc import Iterable

from auditloop.audits.fairness.methods.adjusted_gap import MIN_ROWS
from auditloop.audits.fairness.tables import UNKNOWN_GROUP
from auditloop.core.values import show

_BOUNDED = "cases lack true labels; with [feedback] on, the section Feedback loop bounds these rates for each group"
_REASONS = {
    # No impact ratio
    "unknown_group": UNKNOWN_GROUP,
    "no_decisions": "no row has a decision",
    "no_other_group": "no other group to compare with",
    "no_reference": "too few rows with a decision are of the reference group",
    "nobody_favoured": "nobody is decided favourably",
    "nobody_in_reference_favoured": "nobody in the reference group is decided favourably",
    "median_ties": "it depends on which side the scores at the median are counted",
    "no_shared_list": "too few lists have both it and the group that it is compared with",
    # No error rate
    "training_rows": "the model fits these rows' labels too well for new cases, as when it was trained on them",
    "refused_lack_labels": f"refused {_BOUNDED}",
    "accepted_lack_labels": f"accepted {_BOUNDED}",
    "no_favourable_label": "no row has the favourable label",
    "no_unfavourable_label": "no row has the unfavourable label",
    "neither_label": "no row has the favourable or the unfavourable label",
    # No gap after controls
    "few_rows": f"one of the two groups has fewer than {MIN_ROWS} rows",
    "no_overlap": "too few cases of the two groups are similar in the controls",
    "not_identified": "the controls alone tell the groups apart, or all of one group have the same outcome",
    # No coefficient
    "base_level": "base level",
    "aliased": "it cannot be told apart from the other terms",
    "separated": "all of its rows have the same outcome",
    # No rate by proxy
    "constant_probabilities": "the probabilities do not vary enough between rows",
    "impossible_rate": (
        "a rate comes out under 0% or over 100%, so the probabilities bear on the decision by more than the group"
    ),
}


def reason(key: str | None, min_share: float = 0.0) -> str | None:
    if key is None:
        return None
    if key == "small_share":
        return f"under {100 * min_share:g}% of the rows"
    return _REASONS[key]


def favourable_decision(column: str | None, wanted: Iterable[object]) -> str:
    listed = " or ".join(map(show, wanted))
    return f"{column} = {listed}"


def favourable_prediction(answer: object, label: str | None) -> str:
    """`label` is the column of which that answer is the favourable value, if there is one."""
    if label:
        return f"the model predicts that {label} is {show(answer)}"
    return f"the model's output is {show(answer)}"


def favourable_from_cutoff(score: str, is_high: bool, cutoff: float) -> str:
    side = "above" if is_high else "below"
    return f"{score} at or {side} {show(cutoff)}"


def favourable_past_median(score: str, is_high: bool, median: float) -> str:
    side = "above" if is_high else "below"
    return f"{score} {side} the median of {median:g}"


def favourable_at_median(score: str, median: float) -> str:
    return f"{score} at the median of {median:g}, which is the best score"
