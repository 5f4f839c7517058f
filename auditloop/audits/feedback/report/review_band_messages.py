"""The wording of the note on the review band."""

from collections.abc import Sequence

from auditloop.audits.feedback.report.messages import TEMPLATES
from auditloop.audits.feedback.report.terms import name_periods
from auditloop.audits.feedback.report.trade import NEUTRAL, TRADES
from auditloop.core.findings import Finding
from auditloop.core.wording.figures import percent
from auditloop.core.wording.names import Names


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
