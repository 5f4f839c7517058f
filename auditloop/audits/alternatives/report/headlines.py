"""A less discriminatory model, as the first screen tells it."""

from auditloop.audits.alternatives.report.messages import accuracy_given_up
from auditloop.audits.alternatives.report.stored import StoredAlternative
from auditloop.core.findings import CROSSED
from auditloop.core.wording.figures import ratio, span
from auditloop.reports.kit.headlines import Headline, harm_of
from auditloop.reports.kit.view import Source, having


def build(source: Source) -> list[Headline]:
    crossed = [finding for finding in source.findings("alternatives") if finding["status"] in CROSSED]
    recommended = having(source.rows("alternatives_frontier"), recommended=True)
    if not crossed or not recommended:
        return []
    finding = crossed[0]
    model = recommended[0]
    alternative = StoredAlternative.of(source, model)
    accuracy = accuracy_given_up(-model["auc_change"])
    interval = span(finding["low"], finding["high"], ratio)
    headline = Headline(
        findings=[finding],
        says=f"Another model {alternative.raises}, {accuracy}. {alternative.against_limit}",
        sure=f"95% confidence interval of the gain: {interval}",
        next_step="Have it validated as a replacement" + (", from its model card:" if model["card"] else "."),
        harm=harm_of(finding),
        mends=alternative.search["raised_attribute"] or alternative.search["attribute"],
        mends_checks=("fairness.impact_ratio", "fairness.refusal_ratio"),
        file=model["card"],
        facts=_facts(alternative),
    )
    return [headline]


def _facts(alternative: StoredAlternative) -> list[tuple[str, str]]:
    if not alternative.has_price:
        return []
    rows = f"These figures are of {alternative.test_rows}, on which the model was neither fitted nor chosen."
    return [
        ("Its price", f"{alternative.overall_price} {alternative.price_by_group} {rows}"),
        ("Other gaps", alternative.worsens),
    ]
