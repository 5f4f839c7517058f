"""The wording of the findings on the review band."""

from collections.abc import Sequence

from auditloop.audits.feedback.report.messages import TEMPLATES, rate_in_words
from auditloop.audits.feedback.report.terms import name_periods
from auditloop.audits.feedback.report.trade import NEUTRAL, TRADES
from auditloop.core.findings import Finding
from auditloop.core.wording.figures import beside, percent
from auditloop.core.wording.names import Names, capital


@TEMPLATES.add
def sent_to_review(
    finding: Finding, names: Names, *, span: Sequence[str], is_inferred: bool, trade: str = NEUTRAL
) -> str:
    words = TRADES[trade]
    said = (
        f"In {name_periods(span)}, {percent(finding.value)} of {words.cases} went to manual review. "
        f"They do not count as {words.declined}."
    )
    if is_inferred:
        said += " That was read from the wording of the decision; data.tiers states it."
    return said


@TEMPLATES.add
def review_ratio(finding: Finding, names: Names, *, span: Sequence[str], trade: str = NEUTRAL) -> str:
    words = TRADES[trade]
    assert finding.attribute is not None
    show = beside(finding.limit)
    interval = f"{show(finding.low)} to {show(finding.high)}"
    figure = f"{interval} times the highest, with 95% confidence"
    if finding.value is not None:
        figure = f"{show(finding.value)} times the highest (95% confidence interval {interval})"
    return (
        f"In {name_periods(span)}, among the groups by {names.column(finding.attribute)}, the lowest share of "
        f"{words.good_cases} sent to manual review is {figure}. The {words.declined} are not counted."
    )


@TEMPLATES.add
def groups_reviewed(
    finding: Finding,
    names: Names,
    *,
    highest_group: str,
    highest_rate: Sequence[float | None],
    lowest_group: str,
    lowest_rate: Sequence[float | None],
    trade: str = NEUTRAL,
) -> str:
    words = TRADES[trade]
    assert finding.attribute is not None
    highest = capital(names.who(finding.attribute, highest_group))
    lowest = names.who(finding.attribute, lowest_group)
    return (
        f"{highest}: {rate_in_words(highest_rate)} of their {words.good_cases} are sent to manual review, "
        f"against {rate_in_words(lowest_rate)} for {lowest}."
    )


@TEMPLATES.add
def review_ratio_untested(finding: Finding, names: Names, *, min_cases: int, trade: str = NEUTRAL) -> str:
    words = TRADES[trade]
    assert finding.attribute is not None
    return (
        f"The groups by {names.column(finding.attribute)} cannot be compared on manual review: no two have "
        f"{min_cases} {words.good_cases} each that were not {words.declined}."
    )


@TEMPLATES.add
def no_reviews(finding: Finding, names: Names) -> str:
    return "The limit on feedback.review_ratio is not used: it takes groups, and a log in which cases went to review."
