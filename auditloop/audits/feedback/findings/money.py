"""What is said in money."""

from auditloop.audits.feedback.findings.observed import ABOUT_EVERYONE
from auditloop.audits.feedback.methods.money_observed import LogMoney
from auditloop.audits.feedback.report import money_messages
from auditloop.core.findings import About, Findings


def note_money(findings: Findings, money: LogMoney, span: tuple[str, str], currency: str | None) -> None:
    """No limit is set on it."""
    message = money_messages.money_in_log(span=span, lost=money.lost, good=money.good_declined, currency=currency)
    value, low, high = money.lost
    findings.add("money", ABOUT_EVERYONE, message, False, value=value, low=low, high=high, unit="amount", n=money.n)
    note_rows_without_amount(findings, money.n_without_amount)


def note_rows_without_amount(findings: Findings, n_rows: int) -> None:
    if n_rows:
        about = About("rows without an amount")
        findings.add("no_amount", about, money_messages.rows_without_amount(), False, value=n_rows, unit="count")
