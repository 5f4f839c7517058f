"""Findings on who makes the top k."""

from dataclasses import replace
from functools import partial

from auditloop.audits.fairness.config import ShortlistConfig
from auditloop.audits.fairness.findings.rates import judge_ratios
from auditloop.audits.fairness.findings.unknown_rows import withhold_tipped
from auditloop.audits.fairness.inputs.shortlist import Shortlisted
from auditloop.audits.fairness.methods.impact_ratio import RateComparison
from auditloop.audits.fairness.methods.unknown_rows import selection_ratio
from auditloop.audits.fairness.report import decision_messages
from auditloop.core.findings import About, Findings


def shortlist_detail(top: int) -> str:
    """The last part of a key."""
    return f"top {top}"


def judge_shortlist(findings: Findings, comparison: RateComparison, config: ShortlistConfig, min_share: float) -> None:
    comparison = replace(comparison, detail=shortlist_detail(config.top))
    comparable = []
    for rate in comparison.rates:
        if rate.left_out != "no_shared_list":
            comparable.append(rate)
            continue
        about = About.one_group(comparison.attribute, str(rate.group), comparison.detail)
        message = decision_messages.no_shared_list(top=config.top)
        findings.add("impact_ratio", about, message, crossed=None, unit="ratio", n=rate.n)
    comparison = replace(comparison, rates=comparable)
    ratio = partial(decision_messages.shortlist_ratio, top=config.top, within=config.lists)
    judge_ratios(findings, comparison, ratio, min_share)
    withhold_tipped(findings, "impact_ratio", comparison, selection_ratio(comparison), "ratio")


def note_reading(findings: Findings, shortlisted: Shortlisted, top: int) -> None:
    """How ties and empty ranks were read."""
    about = About("the shortlist")
    if shortlisted.share_tied:
        message = decision_messages.ties_at_the_cut(top=top)
        share_tied = max(round(shortlisted.share_tied, 2), 0.01)
        findings.add("shortlist_ties", about, message, crossed=False, value=share_tied, unit="share")
    n_rows = shortlisted.n_unranked
    if n_rows:
        message = decision_messages.unranked(top=top)
        findings.add("unranked", about, message, crossed=False, value=n_rows, unit="count", n=n_rows)
