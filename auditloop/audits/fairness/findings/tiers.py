"""Findings on the steps of an ordered decision."""

from dataclasses import replace
from functools import partial

from auditloop.audits.fairness.findings.rates import judge_denial_ratios, judge_gap, judge_ratios
from auditloop.audits.fairness.findings.shown import shown_share
from auditloop.audits.fairness.findings.unknown_rows import withhold_tipped
from auditloop.audits.fairness.inputs.request import FairnessRequest
from auditloop.audits.fairness.inputs.tiers import TierStep
from auditloop.audits.fairness.methods.impact_ratio import RateComparison
from auditloop.audits.fairness.methods.rate_gaps import denial_ratios
from auditloop.audits.fairness.methods.unknown_rows import denial_ratio, selection_ratio
from auditloop.audits.fairness.report import decision_messages
from auditloop.core.findings import About, Findings


def reaching_detail(tier: str, is_best: bool) -> str:
    """The last part of the key of a step's impact ratio."""
    return tier if is_best else f"{tier} or better"


def shortfall_detail(tier: str) -> str:
    """The same for the ratio of the rates at which groups fall short of a tier."""
    return f"worse than {tier}"


def judge_step(
    findings: Findings, request: FairnessRequest, step: TierStep, comparison: RateComparison, with_shortfalls: bool
) -> None:
    """The step that is the favourable decision has its impact ratios already."""
    if not step.is_plain:
        _judge_reaching(findings, step, comparison, request.config.min_share)
    if not with_shortfalls:
        return
    if step.is_last:
        judge_denial_ratios(findings, comparison.attribute, denial_ratios(comparison), request.trade)
    else:
        comparison = replace(comparison, detail=shortfall_detail(step.tier))
        _judge_shortfalls(findings, step, comparison)
    withhold_tipped(findings, "refusal_ratio", comparison, denial_ratio(comparison), "ratio")


def _judge_reaching(findings: Findings, step: TierStep, comparison: RateComparison, min_share: float) -> None:
    is_best = step.position == 0
    comparison = replace(comparison, detail=reaching_detail(step.tier, is_best))
    message = partial(decision_messages.tier_ratio, tier=step.tier, is_best=is_best)
    judge_ratios(findings, comparison, message, min_share)
    withhold_tipped(findings, "impact_ratio", comparison, selection_ratio(comparison), "ratio")


def _judge_shortfalls(findings: Findings, step: TierStep, comparison: RateComparison) -> None:
    for gap in denial_ratios(comparison):
        message = decision_messages.tier_shortfall(
            tier=step.tier,
            rate=shown_share(gap.rate.rate),
            reference=gap.reference.group,
            reference_rate=shown_share(gap.reference.rate),
        )
        about = About.one_group(comparison.attribute, gap.rate.group, comparison.detail)
        judge_gap(findings, "refusal_ratio", about, gap, message, "ratio")
