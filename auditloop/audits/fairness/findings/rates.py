"""Findings on selection rates, denial rates and error rates."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from auditloop.audits.fairness.findings.shown import shown_share
from auditloop.audits.fairness.methods.impact_ratio import RateComparison, SelectionRate
from auditloop.audits.fairness.methods.rate_gaps import AdverseRateGap
from auditloop.audits.fairness.report import messages
from auditloop.audits.fairness.report.messages import FavourableEvent
from auditloop.core.findings import About, FigureUnit, Findings, Limit
from auditloop.core.wording.templates import Message

MIN_JUDGED = 30  # rows of a group that the table leaves out


def judge_impact_ratios(
    findings: Findings, comparison: RateComparison, event: FavourableEvent, min_share: float
) -> None:
    judge_ratios(findings, comparison, partial(messages.impact_ratio, event=event), min_share)


def judge_ratios(findings: Findings, comparison: RateComparison, say: Callable[..., Message], min_share: float) -> None:
    """The lowest ratio first. `say` takes the group's `rate`, the `reference` and its `reference_rate`."""
    known = [rate for rate in comparison.rates if rate.left_out != "unknown_group"]
    reference = comparison.reference
    judged = [rate for rate in comparison.compared if rate is not reference]
    unsettled = []
    for rate in known:
        if rate.left_out != "small_share":
            continue
        if _can_be_judged(rate, findings.limits["impact_ratio"]):
            judged.append(rate)
        else:
            unsettled.append(rate)
    about = replace(About.column(comparison.attribute), detail=comparison.detail)
    if comparison.detail:
        about = replace(about, subject=f"{about.subject}: {comparison.detail}")
    if reference is None or not judged:
        findings.add("impact_ratio", about, _why_no_ratio(known, min_share), crossed=None, unit="ratio")
        return

    for rate in sorted(judged, key=_ratio_of):
        message = say(
            rate=shown_share(rate.rate.value),
            reference=reference.group,
            reference_rate=shown_share(reference.rate.value),
        )
        if rate.left_out:
            message = message.then(messages.small_group_judged(n=rate.n, min_share=min_share))
        assert rate.group is not None and rate.ratio is not None
        findings.judge(
            "impact_ratio",
            About.one_group(comparison.attribute, rate.group, comparison.detail),
            message,
            *rate.ratio,
            unit="ratio",
            n=min(rate.n, reference.n),
            affected=rate.n - rate.n_favourable,
        )

    n_left_out = len(known) - len(judged) - 1
    if n_left_out:
        # No group's size is given, since `min_cell` could not hide it here.
        message = messages.small_groups(n_groups=len(known))
        if unsettled:
            message = message.then(messages.more_rows_needed())
        findings.add("small_groups", about, message, crossed=None, value=n_left_out, unit="count")


def judge_denial_ratios(findings: Findings, attribute: str, gaps: list[AdverseRateGap], trade: str) -> None:
    for gap in gaps:
        message = messages.denial_ratio(
            trade=trade,
            rate=shown_share(gap.rate.rate),
            reference=gap.reference.group,
            reference_rate=shown_share(gap.reference.rate),
        )
        judge_gap(findings, "refusal_ratio", About.one_group(attribute, gap.rate.group), gap, message, "ratio")


def judge_error_gaps(findings: Findings, attribute: str, error: str, gaps: list[AdverseRateGap]) -> None:
    for gap in gaps:
        message = messages.error_gap(
            rate=shown_share(gap.rate.rate),
            reference=gap.reference.group,
            reference_rate=shown_share(gap.reference.rate),
        )
        judge_gap(findings, error, About.one_group(attribute, gap.rate.group), gap, message, "points")


def judge_gap(
    findings: Findings, check: str, about: About, gap: AdverseRateGap, message: Message, unit: FigureUnit
) -> None:
    worse = gap.rate
    findings.judge(
        check,
        about,
        message,
        *gap.estimate,
        unit=unit,
        n=min(worse.n, gap.reference.n),
        affected=worse.rate * worse.n,
    )


def _can_be_judged(rate: SelectionRate, limit: Limit) -> bool:
    """Local Law 144 lets the table leave out a small share of the rows, which may still settle the limit."""
    if rate.ratio is None or rate.n < MIN_JUDGED:
        return False
    return limit.crossed(rate.ratio.low, rate.ratio.high) is not None


def _ratio_of(rate: SelectionRate) -> float:
    assert rate.ratio is not None
    return rate.ratio.value


def _why_no_ratio(known: list[SelectionRate], min_share: float) -> Message:
    if not known:
        return messages.no_known_group()
    largest = max(known, key=lambda rate: rate.n)
    assert largest.left_out is not None
    return messages.no_impact_ratio(reason=largest.left_out, min_share=min_share)
