"""The wording of money. A figure is its value, which is None if it is only bounded, and its two ends."""

from collections.abc import Sequence

from auditloop.audits.feedback.report.messages import TEMPLATES
from auditloop.audits.feedback.report.terms import name_periods, policy_name
from auditloop.audits.feedback.report.trade import NEUTRAL, TRADES
from auditloop.core.findings import Finding
from auditloop.core.values import show_money
from auditloop.core.wording.figures import count
from auditloop.core.wording.names import Names

Figure = Sequence[float]


def amount_in_words(figure: Figure, currency: str | None) -> str:
    value, low, high = figure
    least = show_money(low, currency)
    most = show_money(high, currency)
    if least == most:
        return least
    if value is None:
        return f"between {least} and {most}"
    return f"about {show_money(value, currency)} (95% confidence interval {least} to {most})"


def costs_in_words(lost: Figure, good: Figure, currency: str | None, trade: str) -> str:
    words = TRADES[trade]
    return (
        f"{amount_in_words(lost, currency)} was lost to {words.bad_outcomes}, "
        f"and {amount_in_words(good, currency)} of good business was {words.declined}"
    )


@TEMPLATES.add
def money_in_log(
    finding: Finding,
    names: Names,
    *,
    span: Sequence[str],
    lost: Figure,
    good: Figure,
    currency: str | None,
    trade: str = NEUTRAL,
) -> str:
    return (
        f"In {name_periods(span)}, {costs_in_words(lost, good, currency, trade)}. The second is turnover, not profit."
    )


@TEMPLATES.add
def rows_without_amount(finding: Finding, names: Names) -> str:
    return f"Rows whose amount is empty, negative or a code are in no figure of money: {count(finding.value)}."


@TEMPLATES.add
def chosen_by_money(finding: Finding, names: Names, *, margin: float | None) -> str:
    return basis_of_choice(margin)


@TEMPLATES.add
def policy_costs(
    finding: Finding,
    names: Names,
    *,
    policy: str,
    thresholding: str,
    lost: Figure,
    good: Figure,
    currency: str | None,
    trade: str = NEUTRAL,
) -> str:
    return f"Under {policy_name(policy, thresholding)}, {costs_in_words(lost, good, currency, trade)}."


def basis_of_choice(margin: float | None) -> str:
    if margin is None:
        return "Of the policies within the limit, it loses the least money."
    return f"Of the policies within the limit, it has the lowest net price, at a margin of {100 * margin:g}%."
