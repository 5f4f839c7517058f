"""From the results of the methods to findings. Their sentences are in `report/messages.py`."""

from auditloop.audits.gaming.findings.coverage import add_coverage, add_readings, untraceable_findings
from auditloop.audits.gaming.findings.flags import add_cheaper, add_coding_depth, add_crowd, add_flags
from auditloop.audits.gaming.findings.levels import add_level_coverage
from auditloop.audits.gaming.findings.misreporting import add_misreporting
from auditloop.audits.gaming.findings.overpayments import add_overpayments
from auditloop.audits.gaming.methods.analysis import GamingAnalysis
from auditloop.core.findings import Findings

__all__ = ["add_findings", "untraceable_findings"]


def add_findings(findings: Findings, analysis: GamingAnalysis, stated_peers: str | None, currency: str | None) -> None:
    """`stated_peers` is `gaming.peers` as the user gave it, which may have been read as a covariate."""
    config = analysis.table.encoder.config
    add_overpayments(findings, analysis.overpayments, analysis.review, config, currency)
    add_flags(findings, analysis, currency)
    add_misreporting(findings, analysis.scopes, config)
    add_coverage(findings, analysis)
    if analysis.levels:
        add_level_coverage(findings, analysis.levels, config)
    add_crowd(findings, analysis.crowd, config)
    for result in analysis.scopes:
        add_cheaper(findings, result)
        add_coding_depth(findings, result)
    add_readings(findings, analysis.table, stated_peers)
