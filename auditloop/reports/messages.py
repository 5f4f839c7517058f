"""Stored findings in the reader's names."""

from auditloop.audits import Check, registry
from auditloop.core.findings import About, Finding, Limit, audit_of
from auditloop.core.wording.figures import heading, in_unit, span, text, words
from auditloop.data.quality import messages as data_messages
from auditloop.models.validation import messages as model_messages
from auditloop.models.validation.reconciliation import AGREEMENT
from auditloop.reports.kit.view import Row, Source

MAX_MESSAGE = 1500  # characters
_AGREEMENT = Check(
    title="Agreement with logged decisions",
    limit=AGREEMENT,
    next_step="Check that the model's file is the one in use.",
)


def check_of(finding: Row, config: Row) -> Check:
    """For the monitor's findings too. One is made up for a check that no installed audit declares."""
    audit_name = audit_of(finding)
    check = finding["check"]
    if audit_name == "model" and check == "agreement":
        return _AGREEMENT
    for audit in registry.in_order([audit_name]):
        if check in audit.checks:
            return audit.checks_of(config)[check]
    title = heading(check)
    return Check(title, Limit(max=0))


def subject_of(finding: Row, source: Source) -> str:
    attribute = finding["attribute"]
    if attribute is None:
        return words(finding["subject"])
    if finding["group"] is None:
        return f"the groups by {source.names.column(attribute)}"
    for audit in registry.in_order([audit_of(finding)]):
        if audit.name not in source.config:  # its breach stays open when an audit is taken out
            return ", on ".join(filter(None, [source.who(finding), finding.get("detail")]))
        subject = audit.subject(finding, source)
        if subject:
            return subject
    return source.who(finding)


def for_page(finding: Row, source: Source, with_verdict: bool = True) -> Row:
    """With its `message` in the reader's names."""
    if finding.get("withheld"):
        subject = _subject_of_withheld(finding, source)
        message = withheld_message(finding, subject, source.min_cell, source.config)
        return dict(finding, message=message)
    templates = [data_messages.TEMPLATES, model_messages.TEMPLATES]
    # An audit may give a finding on the data.
    for audit in registry.in_order(list(source.config)):
        templates.append(audit.templates)
    typed = Finding.of_row(finding, *templates)
    message = typed.render(source.names) if with_verdict else typed.statement(source.names)
    return dict(finding, message=text(message, MAX_MESSAGE))


def _subject_of_withheld(finding: Row, source: Source) -> str:
    """A subject that says more than who, such as which amount, is kept as it is."""
    attribute = finding["attribute"]
    of_group = About.one_group(attribute, finding["group"])
    if finding["subject"] in (attribute, of_group.subject):
        return subject_of(finding, source)
    return text(finding["subject"])


def withheld_message(finding: Row, subject: str, min_cell: int, config: Row | None = None) -> str:
    """For a finding whose own message would give away a small group. It has its status, and any rounded figures."""
    opening = f"{check_of(finding, config or {}).title}, for {subject}:"
    verdict = _verdict(finding)
    figure = _rounded_figure(finding)
    why = f"so as not to give away a group of fewer than {min_cell} people."
    if figure is None:
        return f"{opening} {verdict}. The figures are withheld, {why}"
    return f"{opening} {figure}, which is {verdict}. It is rounded, and its counts are withheld, {why}"


def _verdict(finding: Row) -> str:
    status = finding["status"]
    if status == "undetermined":
        return "not settled by the data"
    side = "within" if status == "ok" else "past"
    limit = finding["limit"]
    if limit is None:
        return f"{side} its limit"
    show = in_unit(finding["unit"])
    return f"{side} the limit of {show(limit)}"


def _rounded_figure(finding: Row) -> str | None:
    show = in_unit(finding["unit"], finding["limit"])
    interval = None
    if finding["low"] is not None:
        interval = span(finding["low"], finding["high"], show)
    if finding["value"] is None:
        return interval
    figure = f"about {show(finding['value'])}"
    if interval:
        figure += f" ({interval})"
    return figure
