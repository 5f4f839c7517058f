"""Single sentences of a stored finding, for a page that tells them apart from the rest."""

from auditloop.audits.feedback.report.messages import TEMPLATES
from auditloop.core.findings import Finding
from auditloop.core.wording.templates import Message, Template
from auditloop.reports.kit.view import Row, Source


def sequel_of(finding: Row, template: Template) -> Message | None:
    for sequel in Finding.of_row(finding, TEMPLATES).says.sequels:
        if sequel.kind == template.kind:
            return sequel
    return None


def sentences(source: Source, finding: Row, *templates: Template) -> str:
    loaded = Finding.of_row(finding, TEMPLATES)
    sequels = [sequel_of(finding, template) for template in templates]
    return " ".join(sequel.statement(loaded, source.names) for sequel in sequels if sequel)
