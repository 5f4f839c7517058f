"""The wording of the findings on tiers and shortlists."""

from auditloop.audits.fairness.report import cells
from auditloop.audits.fairness.report.messages import TEMPLATES
from auditloop.audits.fairness.report.phrases import attribute_name, group_name, ratio_shown
from auditloop.core.findings import Finding
from auditloop.core.values import quoted
from auditloop.core.wording.names import Names


@TEMPLATES.add
def tier_ratio(
    finding: Finding, names: Names, *, tier: str, is_best: bool, rate: float, reference: str, reference_rate: float
) -> str:
    reached = quoted(tier) if is_best else f"{quoted(tier)} or better"
    other = group_name(finding, names, reference)
    return (
        f"{_the_group(finding, names)} gets {reached} {rate:.1%} of the time, "
        f"against {reference_rate:.1%} for {other}: an impact ratio of {ratio_shown(finding)}."
    )


@TEMPLATES.add
def tier_shortfall(
    finding: Finding, names: Names, *, tier: str, rate: float, reference: str, reference_rate: float
) -> str:
    other = group_name(finding, names, reference)
    rates = (
        f"{_the_group(finding, names)} gets a decision worse than {quoted(tier)} {rate:.1%} of the time, "
        f"against {reference_rate:.1%} for {other}"
    )
    if finding.value is None:
        return f"{rates}."
    return f"{rates}: {ratio_shown(finding)} times as often."


@TEMPLATES.add
def shortlist_ratio(
    finding: Finding, names: Names, *, top: int, within: list[str], rate: float, reference: str, reference_rate: float
) -> str:
    other = group_name(finding, names, reference)
    if within:
        return (
            f"{_the_group(finding, names)} has an impact ratio of {ratio_shown(finding)} for making the top {top:,}, "
            f"against {other} on the same lists."
        )
    return (
        f"{_the_group(finding, names)} makes the top {top:,} {rate:.1%} of the time, "
        f"against {reference_rate:.1%} for {other}: an impact ratio of {ratio_shown(finding)}."
    )


@TEMPLATES.add
def no_shared_list(finding: Finding, names: Names, *, top: int) -> str:
    return (
        f"{_the_group(finding, names)} has no impact ratio for the top {top:,}: {cells.reason('no_shared_list')}. "
        "Only cases on the same list compete."
    )


@TEMPLATES.add
def ties_at_the_cut(finding: Finding, names: Names, *, top: int) -> str:
    return (
        f"{finding.value:.0%} of the places in the top {top:,} fall to cases that tie at the cut, and are shared "
        "equally among them. How the ties were really broken is not audited."
    )


@TEMPLATES.add
def unranked(finding: Finding, names: Names, *, top: int) -> str:
    return f"{finding.value:,.0f} rows have no rank, and are counted as outside the top {top:,}."


def _the_group(finding: Finding, names: Names) -> str:
    return f"By {attribute_name(finding, names)}, the group {group_name(finding, names)}"
