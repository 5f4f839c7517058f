"""Findings on an attribute that is known only as probabilities. They go by the linear estimator."""

import numpy as np

from auditloop.audits.fairness.methods.proxy_estimators import MIN_ROWS, ProxiedComparison, ProxiedGroup
from auditloop.audits.fairness.report import messages
from auditloop.core.findings import About, Findings

PROXIED = "proxied"  # the detail of their keys


def judge_proxied(findings: Findings, attribute: str, comparison: ProxiedComparison | None) -> None:
    if comparison is None:
        about = About(attribute, attribute, detail=PROXIED)
        message = messages.too_few_proxied(min_rows=MIN_ROWS)
        findings.add("impact_ratio", about, message, crossed=None, unit="ratio")
        return
    for proxied in comparison.groups:
        if proxied.group != comparison.reference:
            _judge_group(findings, attribute, proxied, comparison.reference)


def about_proxied(attribute: str, group: str) -> About:
    return About(f"{attribute} = {group}, by proxy", attribute, group, PROXIED)


def _judge_group(findings: Findings, attribute: str, proxied: ProxiedGroup, reference: str) -> None:
    about = about_proxied(attribute, proxied.group)
    ratio = proxied.linear.ratio
    if ratio is None or np.isnan(ratio.value):
        message = messages.no_proxied_ratio(reference=reference, reason=proxied.linear.reason)
        findings.add("impact_ratio", about, message, crossed=None, unit="ratio")
        return
    message = messages.proxied_ratio(reference=reference)
    weighted = proxied.weighted.ratio
    if weighted is not None and np.isfinite(weighted.value):
        shown = round(float(weighted.value), 2)
        caveat = messages.weighted_proxied_ratio(ratio=shown)
        message = message.then(caveat)
    findings.judge("impact_ratio", about, message, *ratio, unit="ratio", n=proxied.n)
