"""What a replay says of production's policy, and which policy it recommends."""

from collections.abc import Sequence

import numpy as np

from auditloop.audits.feedback.config import FeedbackConfig
from auditloop.audits.feedback.inputs.history import CaseHistory
from auditloop.audits.feedback.methods.fpr_ratio import MIN_GOOD
from auditloop.audits.feedback.methods.policy_comparison import PolicyComparison, PolicyPerformance
from auditloop.audits.feedback.methods.round_rates import RoundRates, SegmentRates
from auditloop.audits.feedback.report import messages, money_messages
from auditloop.core.findings import About, Findings
from auditloop.core.wording.templates import Message

CORRECTIVE_POLICIES = ("explore", "worst_case")


def about_arm(policy: str, thresholding: str) -> About:
    return About(f"{policy}, {thresholding} threshold")


def add_too_few_periods(
    findings: Findings, history: CaseHistory, config: FeedbackConfig, periods: Sequence[str] | None
) -> None:
    """`periods` are the run's, and None in a run of all rows."""
    template = messages.too_few_periods if periods is None else messages.too_early_for_replay
    message = template(n_needed=config.periods_needed, n_periods=len(history.periods))
    findings.add("fpr_true", About("replay"), message, None, unit="share")


def add_rates(findings: Findings, all_rounds: list[RoundRates]) -> None:
    """Judge the last scored round of the first arm, which is production's."""
    arm = all_rounds[0].played.arm
    about = about_arm(*arm)
    rounds = [rates for rates in all_rounds if rates.played.arm == arm]
    scored = [rates for rates in rounds if not np.isnan(rates.everyone.fpr.value)]
    if not scored:
        message = messages.no_round_scored(reasons=rounds[-1].everyone.reasons)
        findings.add("fpr_true", about, message, None, unit="share")
        return

    first = scored[0]
    last = scored[-1]
    everyone = last.everyone
    message = messages.replayed_fpr(
        policy=arm.policy,
        period=last.period,
        perceived_fpr=everyone.perceived_fpr.value,
        first_fpr=None if first is last else first.everyone.fpr.value,
    )
    findings.judge("fpr_true", about, message, *everyone.fpr, unit="share", affected=everyone.n_good_declined)
    for attribute, groups in _comparable_groups(last).items():
        _add_ratio(findings, About.column(attribute), groups, last.period)

    n_unlabelled = sum(rates.everyone.n_unlabelled for rates in rounds)
    if n_unlabelled:
        message = messages.replayed_rows_unlabelled()
        findings.add("complete_labels", about, message, False, value=n_unlabelled, unit="count")


def add_recommendation(
    findings: Findings, comparison: PolicyComparison, margin: float | None, currency: str | None
) -> None:
    best = comparison.best
    if best is None:
        findings.add("recommendation", About("policies"), _why_none_is_best(comparison), None)
        return
    message = messages.recommended_policy(
        policy=best.arm.policy,
        thresholding=best.arm.thresholding,
        fpr=best.fpr.value,
    )
    message = message.then(*_cost_of_exploring(best))
    if best.money:
        message = message.then(money_messages.chosen_by_money(margin=margin), *_in_money(best, currency))
    production = comparison.performances[0]
    if production is not best:
        message = message.then(_described(production, "production"), *_in_money(production, currency))
    runner_up = comparison.runner_up
    if runner_up:
        message = message.then(
            _described(runner_up, "runner_up"),
            *_cost_of_exploring(runner_up),
            messages.lead_over_runner_up(is_significant=comparison.lead_is_significant),
        )
    limit = findings.limits["fpr_true"]
    crossed = limit.crossed(best.fpr.low, best.fpr.high)
    if crossed is not False:
        crossed = None
        message = message.then(messages.policy_may_exceed_limit())
    subject: str = best.arm.policy
    if best.arm.thresholding == "per_group":
        subject += " with thresholds per group"
    findings.add(
        "recommendation",
        About(subject),
        message,
        crossed,
        value=best.net_tpr.value,
        low=best.net_tpr.low,
        high=best.net_tpr.high,
        unit="share",
    )


def _comparable_groups(rates: RoundRates) -> dict[str, list[SegmentRates]]:
    """By attribute."""
    by_attribute: dict[str, list[SegmentRates]] = {}
    for segment_rates in rates.segments:
        attribute, group = segment_rates.segment
        if attribute is None:
            continue
        groups = by_attribute.setdefault(attribute, [])
        if group is not None and segment_rates.n_good >= MIN_GOOD:
            groups.append(segment_rates)
    return by_attribute


def _add_ratio(findings: Findings, about: About, groups: list[SegmentRates], period: str) -> None:
    ratio = groups[0].fpr_ratio if groups else None
    if ratio is None:
        message = messages.replayed_ratio_untested(min_cases=MIN_GOOD)
        findings.add("fpr_ratio", about, message, None, unit="ratio")
        return
    lowest = min(groups, key=_fpr)
    highest = max(groups, key=_fpr)
    message = messages.replayed_ratio(
        period=period,
        highest_group=str(highest.segment.group),
        highest_fpr=highest.fpr.value,
        lowest_group=str(lowest.segment.group),
        lowest_fpr=lowest.fpr.value,
    )
    findings.judge(
        "fpr_ratio",
        about,
        message,
        *ratio,
        unit="ratio",
        n=min(lowest.n, highest.n),
        affected=highest.n_good_declined,
    )


def _fpr(rates: SegmentRates) -> float:
    return rates.fpr.value


def _why_none_is_best(comparison: PolicyComparison) -> Message:
    performances = comparison.performances
    if not performances:
        return messages.too_few_rounds_to_compare()
    if any(performance.is_eligible for performance in performances):
        return messages.no_bad_cases_to_compare()
    tried = {performance.arm.policy for performance in performances}
    untried = [policy for policy in CORRECTIVE_POLICIES if policy not in tried]
    return messages.no_policy_holds_limit(untried=untried)


def _described(performance: PolicyPerformance, role: str) -> Message:
    return messages.other_policy(
        role=role,
        policy=performance.arm.policy,
        thresholding=performance.arm.thresholding,
        net_tpr=performance.net_tpr.value,
        fpr=performance.fpr.value,
    )


def _in_money(performance: PolicyPerformance, currency: str | None) -> list[Message]:
    money = performance.money
    if money is None:
        return []
    policy, thresholding = performance.arm
    message = money_messages.policy_costs(
        policy=policy, thresholding=thresholding, lost=money.lost, good=money.good_declined, currency=currency
    )
    return [message]


def _cost_of_exploring(performance: PolicyPerformance) -> list[Message]:
    if performance.arm.policy != "explore":
        return []
    return [messages.cost_of_exploring(n_released=performance.n_bad_released, n_bad=performance.n_bad)]
