"""A figure is not `ok` where the rows of unknown group could take it past its limit."""

from dataclasses import replace

from auditloop.audits.fairness.methods.impact_ratio import RateComparison
from auditloop.audits.fairness.methods.unknown_rows import Measure, tipped_groups
from auditloop.audits.fairness.report import messages
from auditloop.core.findings import CROSSED, About, FigureUnit, Findings
from auditloop.core.wording import common


def withhold_tipped(
    findings: Findings, check: str, comparison: RateComparison, measure: Measure, unit: FigureUnit
) -> None:
    """The reference has no finding so far, and gets one: it may fare best only since its refusals lost their group."""
    limit = findings.limits[check]
    positions = {finding.key: position for position, finding in enumerate(findings)}
    for group, fare_worse in tipped_groups(comparison, measure, limit.bound, limit.side).items():
        about = About.one_group(comparison.attribute, group, comparison.detail)
        reason = common.tipped_by_unknown_rows(fare_worse=fare_worse, side=limit.side)
        position = positions.get(about.key(findings.audit, check))
        if position is None:
            if group in comparison.eligible:
                findings.add(check, about, messages.best_of_known_rows().then(reason), crossed=None, unit=unit)
            continue
        finding = findings[position]
        if finding.status not in CROSSED:
            findings[position] = replace(
                finding,
                status="undetermined",
                says=replace(finding.says, sequels=(reason,)),
                fails_run=limit.undetermined == "fail",
            )
