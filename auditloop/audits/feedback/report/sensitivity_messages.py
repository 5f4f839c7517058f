"""The wording of the sensitivity analysis. `side` is the one that lacks labels."""

from collections.abc import Sequence

from auditloop.audits.feedback.report.messages import TEMPLATES
from auditloop.audits.feedback.report.terms import name_periods
from auditloop.audits.feedback.report.trade import NEUTRAL, TRADES
from auditloop.core.findings import Finding
from auditloop.core.values import quoted
from auditloop.core.wording.figures import beside, percent
from auditloop.core.wording.names import Names, joined

_MAX_NAMED = 6
_WHY_UNUSED = {
    "no_side": "it takes one side of the decision that has most of its outcomes, and another that lacks them",
    "no_features": "the log has no feature or score by which to tell that two cases are alike",
    "few_labels": "there are too few cases of one outcome, or with none, to learn from",
}


def sides(side: str, trade: str) -> tuple[str, str]:
    """The cases without outcomes, and those that they are compared with."""
    words = TRADES[trade]
    if side == "declined":
        return words.declined_cases, words.accepted_cases
    return words.accepted_cases, words.declined_cases


@TEMPLATES.add
def confounding_assumed(finding: Finding, names: Names, *, confounding: float, side: str, trade: str = NEUTRAL) -> str:
    unlabelled, labelled = sides(side, trade)
    if confounding == 1:
        comparison = "just as risky as"
    elif side == "declined":
        comparison = f"1 to {confounding:g} times as risky as"
    else:
        comparison = f"1 to {confounding:g} times as safe as"
    return f"This assumes that {unlabelled} are {comparison} {labelled} like them, as feedback.confounding states."


@TEMPLATES.add
def observed_fpr_assumed(finding: Finding, names: Names, *, span: Sequence[str], trade: str = NEUTRAL) -> str:
    words = TRADES[trade]
    show = beside(finding.limit, as_percent=True)
    return (
        f"Under the stated assumption, between {show(finding.low)} and {show(finding.high)} of the "
        f"{words.good_cases} in {name_periods(span)} were {words.declined}, with 95% confidence."
    )


@TEMPLATES.add
def precision_assumed_too(finding: Finding, names: Names) -> str:
    return "It also assumes that the stated precision holds."


@TEMPLATES.add
def gap_stands_unless(
    finding: Finding, names: Names, *, confounding: float, lowest: str, highest: str, side: str, trade: str = NEUTRAL
) -> str:
    words = TRADES[trade]
    unlabelled, labelled = sides(side, trade)
    higher = names.group(finding.attribute or "", highest)
    lower = names.group(finding.attribute or "", lowest)
    direction, opposite = ("riskier", "safer") if side == "declined" else ("safer", "riskier")
    extent = "any" if confounding == 1 else f"over {confounding:g} times"
    return (
        f"Among {words.good_cases}, the group {higher} appears to be {words.declined} more often than {lower}, by more "
        f"than the limit allows. That gap stands unless {unlabelled} are {extent} {direction} than {labelled} like "
        f"them (or are {opposite})."
    )


@TEMPLATES.add
def confounding_yardstick(finding: Finding, names: Names, *, feature: str, factor: float) -> str:
    name = quoted(names.column(feature))
    return f"For scale, the strongest logged feature, {name}, makes a difference of {factor:g} times."


@TEMPLATES.add
def cases_compared_on(finding: Finding, names: Names, *, features: list[str], side: str, trade: str = NEUTRAL) -> str:
    unlabelled, labelled = sides(side, trade)
    columns = _columns(features, names)
    return f"The sensitivity analysis compares {unlabelled} with {labelled} of the same group, by {columns}."


@TEMPLATES.add
def recorded_after_decision(finding: Finding, names: Names, *, features: list[str]) -> str:
    return f"The comparison leaves out what seems to be recorded after the decision: {_columns(features, names)}."


@TEMPLATES.add
def no_overlap(finding: Finding, names: Names, *, side: str, trade: str = NEUTRAL) -> str:
    unlabelled, labelled = sides(side, trade)
    return (
        f"For {percent(finding.value)} of the {unlabelled} with no outcome, there are next to no {labelled} like them, "
        "as beyond a hard cutoff. Nothing is assumed of those: they may have had either outcome."
    )


@TEMPLATES.add
def confounding_unused(finding: Finding, names: Names, *, reason: str) -> str:
    return f"No finding uses feedback.confounding: {_WHY_UNUSED[reason]}."


def _columns(features: Sequence[str], names: Names) -> str:
    shown = [quoted(names.column(feature)) for feature in features[:_MAX_NAMED]]
    if len(features) > _MAX_NAMED:
        shown.append(f"{len(features) - _MAX_NAMED} more")
    return joined(shown)
