"""The wording of what the monitor knows of an agent besides its excess: reasons, money and reviews."""

from auditloop.core.findings import Finding
from auditloop.core.wording.figures import count
from auditloop.core.wording.names import Names
from auditloop.core.wording.templates import Message
from auditloop.monitor.messages import TEMPLATES
from auditloop.reports.kit.view import Row

# By `reason_kind`, why an agent that stands out is not warned of.
REASONS = {
    "cheaper_code": "the code pays less than the one it would replace",
    "unrecorded_case_mix": "its reported cases have the follow-up that true cases have, so they probably differ in a "
    "way that the data does not record",
    "never_warned": "each period that flagged it left the flag undetermined, and those reports say why",
    "few_people": "its reports could all be for one or two people",
}


def running_totals(standing: Row) -> list[Message]:
    """On the money at stake and the reviews, where there are any. `standing` has a `currency` too."""
    said = []
    if standing["amount"] is not None:
        amount = at_stake(
            amount=standing["amount"],
            first_period=standing["amount_from"],
            last_period=standing["amount_to"],
            currency=standing["currency"],
        )
        said.append(amount)
    return said


@TEMPLATES.add
def at_stake(
    finding: Finding, names: Names, *, amount: float, first_period: str, last_period: str, currency: str | None
) -> str:
    money = " ".join(filter(None, [count(amount), currency]))
    return f"About {money} is at stake from {first_period} to {last_period}."


@TEMPLATES.add
def not_a_warning(finding: Finding, names: Names, *, reason_kind: str) -> str:
    return f"That is not a warning: {REASONS[reason_kind]}."
