"""The wording of the outcome test."""

from collections.abc import Sequence

from auditloop.audits.feedback.report.messages import TEMPLATES
from auditloop.audits.feedback.report.terms import name_periods
from auditloop.audits.feedback.report.trade import NEUTRAL, TRADES
from auditloop.core.findings import Finding
from auditloop.core.wording.figures import beside, percent
from auditloop.core.wording.names import Names


@TEMPLATES.add
def hit_rates(
    finding: Finding,
    names: Names,
    *,
    span: Sequence[str],
    reference_group: str,
    hit_rate: float,
    reference_hit_rate: float,
    decline_rate: float,
    reference_decline_rate: float,
    trade: str = NEUTRAL,
) -> str:
    assert finding.attribute is not None and finding.group is not None
    words = TRADES[trade]
    group = names.who(finding.attribute, finding.group)
    reference = names.who(finding.attribute, reference_group)
    ratio = beside(finding.limit)(finding.value)
    return (
        f"{group}: in {name_periods(span)}, {percent(hit_rate)} of their {words.declines} {words.hit}, against "
        f"{percent(reference_hit_rate)} for {reference}. Their hit rate is {ratio} times as high. They were "
        f"{words.declined} in {percent(decline_rate)} of cases, against {percent(reference_decline_rate)}."
    )


@TEMPLATES.add
def lower_bar(finding: Finding, names: Names, *, trade: str = NEUTRAL) -> str:
    words = TRADES[trade]
    return f"More {words.declines} with fewer hits point to a group that is {words.declined} on less evidence."


@TEMPLATES.add
def lower_hit_rate_alone(finding: Finding, names: Names, *, trade: str = NEUTRAL) -> str:
    return (
        f"The hit rate is lower, but the group is not shown to be {TRADES[trade].declined} more often. "
        "One standard for all gives that too where a group's risk is lower, so this settles nothing."
    )


@TEMPLATES.add
def hit_rate_open(finding: Finding, names: Names, *, trade: str = NEUTRAL) -> str:
    return (
        f"There are too few {TRADES[trade].declines} with a known outcome to say whether the ratio is under its limit "
        f"of {finding.limit:g}."
    )


@TEMPLATES.add
def hit_rate_within_limit(finding: Finding, names: Names) -> str:
    return f"The ratio is within its limit of {finding.limit:g}."


@TEMPLATES.add
def hit_rate_untested(finding: Finding, names: Names, *, min_cases: int, trade: str = NEUTRAL) -> str:
    assert finding.attribute is not None and finding.group is not None
    group = names.who(finding.attribute, finding.group)
    return (
        f"{group}: the hit rate cannot be compared. That takes {min_cases} {TRADES[trade].declines} with a known "
        "outcome in this group and in another, and some hits."
    )


@TEMPLATES.add
def no_outcome_test(finding: Finding, names: Names, *, trade: str = NEUTRAL) -> str:
    words = TRADES[trade]
    return (
        f"The limit on hit rates cannot be judged. That takes a log in which the {words.declined_cases} have outcomes "
        f"and the {words.accepted_cases} have none."
    )
