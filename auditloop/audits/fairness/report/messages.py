"""The wording of every finding of the fairness audit: one template a kind."""

from typing import Literal

from auditloop.audits.fairness.report import cells
from auditloop.audits.fairness.report.phrases import (
    amount_apart,
    attribute_name,
    group_name,
    in_units,
    points_apart,
    ratio_shown,
    whole_name,
)
from auditloop.audits.fairness.report.vocabulary import vocabulary_in
from auditloop.core.findings import Finding
from auditloop.core.values import show, show_beside
from auditloop.core.wording.names import Names
from auditloop.core.wording.templates import Templates

TEMPLATES = Templates("fairness")
FavourableEvent = Literal["decision", "cutoff", "median", "best_score"]
CodedColumn = Literal["basis", "score", "amount"]  # the audited score, a score beside the decisions, or an amount
_EVENTS = {
    "decision": "gets the favourable decision",
    "cutoff": "passes the cutoff",
    "median": "scores better than the median",
    "best_score": "has the best score",
}
_ERRORS = {
    "wrongly_refused": ("favourable", "refused"),
    "wrongly_accepted": ("unfavourable", "accepted"),
}
_FIGURES = {
    "impact_ratio": "impact ratio",
    "refusal_ratio": "denial rate ratio",
    "wrongly_refused": "gap in wrong refusals",
    "wrongly_accepted": "gap in wrong acceptances",
    "calibration": "gap in outcomes at the same score",
    "adjusted_odds_ratio": "odds ratio after controls",
    "amount_gap": "gap in an amount",
}
_CODED_ROWS = {
    "basis": "are counted as undecided",
    "score": "are in no figure about the score",
    "amount": "are left out of its gaps",
}
_SET_THE_CUTOFF = "Set data.score.cutoff to the pass mark."


# Selection rates, denial rates and error rates


@TEMPLATES.add
def impact_ratio(
    finding: Finding,
    names: Names,
    *,
    event: FavourableEvent,
    rate: float,
    reference: str | None,
    reference_rate: float,
) -> str:
    attribute = attribute_name(finding, names)
    group = group_name(finding, names)
    other = group_name(finding, names, reference)
    return (
        f"By {attribute}, the group {group} {_EVENTS[event]} {rate:.1%} of the time, "
        f"against {reference_rate:.1%} for {other}: "
        f"an impact ratio of {ratio_shown(finding)}."
    )


@TEMPLATES.add
def best_of_known_rows(finding: Finding, names: Names) -> str:
    attribute = attribute_name(finding, names)
    group = group_name(finding, names)
    return (
        f"By {attribute}, the group {group} has no {_FIGURES[finding.check]}, since it fares best of the known groups."
    )


@TEMPLATES.add
def small_group_judged(finding: Finding, names: Names, *, n: int, min_share: float) -> str:
    share = cells.reason("small_share", min_share)
    return f"The group is {share}, but its {n:,} are enough for a verdict."


@TEMPLATES.add
def no_impact_ratio(finding: Finding, names: Names, *, reason: str, min_share: float) -> str:
    why = cells.reason(reason, min_share)
    if reason == "small_share":
        why = f"every known group is {why}"
    return f"No impact ratio can be given for {attribute_name(finding, names)}: {why}."


@TEMPLATES.add
def no_known_group(finding: Finding, names: Names) -> str:
    return f"No impact ratio can be given for {attribute_name(finding, names)}: every row's group is unknown."


@TEMPLATES.add
def small_groups(finding: Finding, names: Names, *, n_groups: int) -> str:
    attribute = attribute_name(finding, names)
    are = "is" if finding.value == 1 else "are"
    return f"{finding.value:,.0f} of the {n_groups:,} groups by {attribute} {are} too small for an impact ratio."


@TEMPLATES.add
def more_rows_needed(finding: Finding, names: Names) -> str:
    return "It takes some hundreds of rows in a group: audit more periods together."


@TEMPLATES.add
def denial_ratio(
    finding: Finding, names: Names, *, rate: float, reference: str, reference_rate: float, trade: str = "neutral"
) -> str:
    attribute = attribute_name(finding, names)
    group = group_name(finding, names)
    other = group_name(finding, names, reference)
    against = f"against {reference_rate:.1%} for {other}"
    rates = f"By {attribute}, the group {group} has {vocabulary_in(trade).a_denial_rate} of {rate:.1%}, {against}"
    if finding.value is None:
        return f"{rates}."
    return f"{rates}: {ratio_shown(finding)} times as high."


@TEMPLATES.add
def error_gap(finding: Finding, names: Names, *, rate: float, reference: str, reference_rate: float) -> str:
    assert finding.value is not None
    label, decision = _ERRORS[finding.check]
    attribute = attribute_name(finding, names)
    group = group_name(finding, names)
    other = group_name(finding, names, reference)
    points = show_beside(finding.value, finding.limit, percent=True).removesuffix("%")
    return (
        f"By {attribute}, of the cases whose true outcome is {label}, "
        f"{rate:.1%} are {decision} in the group {group}, "
        f"against {reference_rate:.1%} in {other}: a gap of {points} points."
    )


# Calibration


@TEMPLATES.add
def calibration_gap(finding: Finding, names: Names, *, reference: str, is_underrated: bool) -> str:
    assert finding.value is not None
    more = "more" if is_underrated else "less"
    other = group_name(finding, names, reference)
    return (
        f"At the same score, {whole_name(finding, names)} has a favourable true outcome "
        f"{100 * finding.value:.1f} points {more} often than {other}."
    )


@TEMPLATES.add
def score_misjudges(finding: Finding, names: Names, *, is_underrated: bool) -> str:
    misjudges = "underrates" if is_underrated else "overrates"
    return f"The score {misjudges} this group."


@TEMPLATES.add
def score_misjudges_reference(finding: Finding, names: Names, *, reference: str, is_underrated: bool) -> str:
    misjudges = "underrates" if is_underrated else "overrates"
    return f"Read as a probability, the score {misjudges} {group_name(finding, names, reference)}."


@TEMPLATES.add
def labelled_rows_only(finding: Finding, names: Names) -> str:
    return "This covers only the cases whose true outcome is known."


@TEMPLATES.add
def no_calibration(finding: Finding, names: Names, *, min_rows: int) -> str:
    return (
        f"Whether the score means the same for {whole_name(finding, names)} cannot be judged. "
        f"That takes {min_rows} cases with a known outcome in it and in the reference group, "
        "with both outcomes at similar scores."
    )


# Gaps after controls


@TEMPLATES.add
def adjusted_odds_ratio(
    finding: Finding, names: Names, *, reference: str, difference: float, raw_difference: float
) -> str:
    other = group_name(finding, names, reference)
    return (
        f"After controls, the selection rate of {whole_name(finding, names)} "
        f"is {points_apart(difference)} that of {other} "
        f"(before controls, {points_apart(raw_difference)}): "
        f"an odds ratio of {ratio_shown(finding)}."
    )


@TEMPLATES.add
def amount_gap(
    finding: Finding, names: Names, *, amount: str, reference: str, difference: float, raw_difference: float | None
) -> str:
    """With no controls there is no `raw_difference`."""
    assert finding.value is not None
    other = group_name(finding, names, reference)
    group = whole_name(finding, names)
    column = names.column(amount)
    gap = f"mean {column} of {group} is {amount_apart(difference)} that of {other}"
    figure = show_beside(abs(finding.value), finding.limit)
    size = f"{figure} standard deviations"
    if finding.value < 0:
        size = f"{size} in its favour"
    if raw_difference is None:
        return f"The {gap}: a gap of {size}."
    return f"After controls, the {gap} (before controls, {amount_apart(raw_difference)}): a gap of {size}."


@TEMPLATES.add
def limit_in_units(finding: Finding, names: Names, *, amount: str, limit: float) -> str:
    return f"In {names.column(amount)}, the limit comes to {in_units(limit)}."


@TEMPLATES.add
def significance(finding: Finding, names: Names, *, is_significant: bool) -> str:
    if is_significant:
        return "The gap is statistically significant."
    return "The gap is not statistically significant."


@TEMPLATES.add
def methods_disagree(finding: Finding, names: Names) -> str:
    return (
        "This figure is from a second method, which lets the controls act in any shape. "
        "The standard regression disagrees with it, so the confidence interval spans both."
    )


@TEMPLATES.add
def thin_overlap(finding: Finding, names: Names, *, overlap: float, group: str, reference: str) -> str:
    compared = group_name(finding, names, group)
    other = group_name(finding, names, reference)
    share = f"{overlap:.0%}" if overlap else "under 1%"
    return f"It rests on those of {compared} who have similar cases among {other}: {share} of the group."


@TEMPLATES.add
def too_little_overlap(finding: Finding, names: Names) -> str:
    return "Too few cases can be compared for a verdict on the whole group."


@TEMPLATES.add
def no_adjusted_gap(finding: Finding, names: Names, *, amount: str | None, reason: str) -> str:
    gap = "gap after controls"
    if amount:
        gap = f"gap in {names.column(amount)}"
    group = whole_name(finding, names)
    why = cells.reason(reason)
    return f"The {gap} for {group} cannot be estimated: {why}."


# Groups that are known only as probabilities


@TEMPLATES.add
def proxied_ratio(finding: Finding, names: Names, *, reference: str) -> str:
    other = group_name(finding, names, reference)
    return (
        f"{_by_proxy(finding, names)} has an impact ratio of {ratio_shown(finding)} against {other}, "
        "if the probabilities are right on average and bear on the decision only through the group."
    )


@TEMPLATES.add
def weighted_proxied_ratio(finding: Finding, names: Names, *, ratio: float) -> str:
    return f"Weighting each case by its probabilities, which tends to understate a gap, gives {ratio:.2f}."


@TEMPLATES.add
def no_proxied_ratio(finding: Finding, names: Names, *, reference: str, reason: str | None) -> str:
    other = group_name(finding, names, reference)
    why = cells.reason(reason) or "the probabilities say too little"
    return f"{_by_proxy(finding, names)} cannot be compared with {other}: {why}."


@TEMPLATES.add
def too_few_proxied(finding: Finding, names: Names, *, min_rows: int) -> str:
    return (
        f"No impact ratio can be given for {attribute_name(finding, names)}: "
        f"that takes two groups of an estimated {min_rows} cases or more."
    )


# Ties at the median


@TEMPLATES.add
def median_ties(finding: Finding, names: Names) -> str:
    return (
        f"Many values of {attribute_name(finding, names)} are exactly the median, and are counted as unfavourable. "
        "A verdict is given only where it is the same if they are counted as favourable, "
        f"and these rates are not added up over periods. {_SET_THE_CUTOFF}"
    )


@TEMPLATES.add
def disputed_by_ties(finding: Finding, names: Names) -> str:
    figure = _FIGURES[finding.check]
    group = whole_name(finding, names)
    why = cells.reason("median_ties")
    return f"No {figure} is given for {group}: {why}. {_SET_THE_CUTOFF}"


@TEMPLATES.add
def median_at_end_of_scale(finding: Finding, names: Names, *, share_tied: float, is_best: bool) -> str:
    if is_best:
        reading = "the best score. So that score counts as favourable"
    else:
        reading = "the worst score. So only a better one counts as favourable"
    score = attribute_name(finding, names)
    return (
        f"{share_tied:.0%} of the values of {score} are exactly the median, which is {reading}. "
        "data.score.cutoff names another pass mark."
    )


# What the figures rest on, and what could not be audited


@TEMPLATES.add
def no_labels(finding: Finding, names: Names) -> str:
    return "No audited case has a final true outcome yet, so there are no error rates."


@TEMPLATES.add
def limit_needs_labels(finding: Finding, names: Names) -> str:
    return (
        f"The limit on the {_FIGURES[finding.check]} (fairness.{finding.check}) cannot be judged. "
        "That takes the true outcomes of cases that the model was not trained on."
    )


@TEMPLATES.add
def training_rows(finding: Finding, names: Names, *, error_rates: bool, calibration: bool) -> str:
    withheld = []
    if error_rates:
        withheld.append("error rates")
    if calibration:
        withheld.append("calibration")
    listed = " or ".join(withheld)
    why = cells.reason("training_rows")
    return f"No verdict is given on {listed}: {why}. Audit rows that it has not seen."


@TEMPLATES.add
def sample(finding: Finding, names: Names) -> str:
    return (
        "Rates and their ratios count every row. The figures on controls, amounts, reasons, scores and proxies "
        f"rest on a seeded sample of {finding.value:,.0f} rows."
    )


@TEMPLATES.add
def model_sample(finding: Finding, names: Names) -> str:
    return f"The figures on which features drive the gaps rest on a sample of {finding.value:,.0f} rows."


@TEMPLATES.add
def no_drivers(finding: Finding, names: Names, *, error: str) -> str:
    return f"Which features drive the gaps could not be found. {error}"


@TEMPLATES.add
def special_codes(finding: Finding, names: Names, *, codes: list[float], role: CodedColumn) -> str:
    column = names.column(finding.detail or "")
    listed = ", ".join(map(show, codes))
    was_read = "was read as a code" if len(codes) == 1 else "were read as codes"
    treatment = _CODED_ROWS[role]
    return f"In {column}, {listed} {was_read} for no value, in {finding.value:,.0f} rows. Those rows {treatment}."


def _by_proxy(finding: Finding, names: Names) -> str:
    attribute = attribute_name(finding, names)
    group = group_name(finding, names)
    return f"With {attribute} estimated from proxy probabilities, the group {group}"
