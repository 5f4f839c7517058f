"""The wording of what the monitor knows of an agent besides its excess: reasons, money and reviews."""

from auditloop.core.findings import Finding
from auditloop.core.values import show_money
from auditloop.core.wording.names import Names
from auditloop.core.wording.templates import Message
from auditloop.monitor.messages import TEMPLATES
from auditloop.reports.kit.view import Row

# By `reason_kind`, why an agent that stands out is not warned of.
REASONS = {
    "clean_review": "reviewers found nothing overpaid, in enough of its cases to rule out false reports as the cause",
    "cheaper_code": "the code pays less than the one it would replace",
    "unrecorded_case_mix": "its reported cases have the follow-up that true cases have, so they probably differ in a "
    "way that the data does not record",
    "never_warned": "each period that flagged it left the flag undetermined, and those reports say why",
    "few_people": "its reports could all be for one or two people",
    "unconfirmed_flag": "one period flagged it, no more clearly than chance does now and then in a repeated audit, and "
    "the periods together do not confirm it",
    "not_repeated": "only the first period flagged it, and the later ones rule out such an excess",
}


def running_totals(standing: Row) -> list[Message]:
    """On the money at stake and the reviews, where there are any. `standing` has a `currency` too."""
    said = []
    currency = standing["currency"]
    if standing["amount"] is not None:
        amount = at_stake(
            amount=standing["amount"],
            low=standing["amount_low"],
            high=standing["amount_high"],
            first_period=standing["amount_from"],
            last_period=standing["amount_to"],
            currency=currency,
        )
        said.append(amount)
        if standing.get("is_amount_dated"):
            said.append(amount_as_of(period=standing["amount_to"]))
    if standing["n_reviewed"]:
        said.append(reviewed(n_reviewed=standing["n_reviewed"], n_overpaid=standing["n_overpaid"]))
    if (standing["overpaid_low"] or 0) > 0:
        said.append(overpaid(estimate=standing["overpaid"], low=standing["overpaid_low"], currency=currency))
    return said


@TEMPLATES.add
def at_stake(
    finding: Finding,
    names: Names,
    *,
    amount: float,
    low: float,
    high: float,
    first_period: str,
    last_period: str,
    currency: str | None,
) -> str:
    periods = f"in {first_period}" if first_period == last_period else f"from {first_period} to {last_period}"
    interval = f"95% confidence interval: {show_money(low)} to {show_money(high)}"
    return f"About {show_money(amount, currency)} is at stake {periods} ({interval})."


@TEMPLATES.add
def amount_as_of(finding: Finding, names: Names, *, period: str) -> str:
    return f"That amount is as of {period}, the last that the log has. It leaves out any later period."


@TEMPLATES.add
def reviewed(finding: Finding, names: Names, *, n_reviewed: int, n_overpaid: int) -> str:
    cases = "case" if n_reviewed == 1 else "cases"
    return f"Reviews so far found {n_overpaid:,} of {n_reviewed:,} sampled {cases} overpaid."


@TEMPLATES.add
def overpaid(finding: Finding, names: Names, *, estimate: float | None, low: float, currency: str | None) -> str:
    amount = f"at least {show_money(low, currency, down=True)} with 90% confidence"
    if estimate is not None:
        amount = f"about {show_money(estimate, currency)}, and {amount}"
    return f"In just the periods that were sampled, the overpayment is {amount}."


@TEMPLATES.add
def not_a_warning(finding: Finding, names: Names, *, reason_kind: str) -> str:
    return f"That is not a warning: {REASONS[reason_kind]}."
