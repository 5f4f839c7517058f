"""What a real log settles about the audited periods whose labels are mature."""

from dataclasses import dataclass, replace

import numpy as np

from auditloop.audits.feedback.findings import sensitivity as sensitivity_findings
from auditloop.audits.feedback.inputs.log import LogReader
from auditloop.audits.feedback.methods.fpr_intervals import FprInterval, FprRatioInterval, ObservedFpr
from auditloop.audits.feedback.methods.fpr_ratio import MIN_GOOD
from auditloop.audits.feedback.methods.holdout_design import HoldoutPlanner
from auditloop.audits.feedback.methods.log_summary import LogSummary, PooledPeriods
from auditloop.audits.feedback.methods.manski_bounds import Precision
from auditloop.audits.feedback.methods.sensitivity import Sensitivity
from auditloop.audits.feedback.methods.sufficient_statistics import LogSums
from auditloop.audits.feedback.report import messages, sensitivity_messages
from auditloop.core.findings import CROSSED, About, Findings, Limit
from auditloop.core.wording.templates import Message
from auditloop.stats.estimate import Estimate

ABOUT_EVERYONE = About("everyone")


@dataclass(frozen=True)
class JudgedFpr:
    """The limit on everyone's FPR and, should it be crossed, since when and with what money at stake."""

    limit: Limit
    onset: str | None
    at_stake: float | None


def add_fpr(
    findings: Findings,
    fpr: ObservedFpr,
    pooled: PooledPeriods,
    summary: LogSummary,
    sensitivity: Sensitivity | None,
    judged: JudgedFpr | None,
) -> None:
    """The FPR of everyone, which is only told unless it is `judged`, and its ratio between each attribute's groups."""
    span = pooled.span
    n = pooled.everyone.n
    if len(pooled.periods) == 1:  # it is taken as the size of one period
        findings.n_rows = n.all
    if fpr.precision_is_refuted:
        message = messages.precision_refuted(span=span)
        findings.add("precision", ABOUT_EVERYONE, message, True)
    if fpr.everyone is None:
        message = messages.no_good_cases(span=span)
        findings.add("fpr_true" if judged else "fpr_figure", ABOUT_EVERYONE, message, None, unit="share")
        return

    estimate = fpr.everyone.estimate
    message = messages.observed_fpr(basis=fpr.everyone.basis, span=span)
    confounding = summary.segmenter.reader.config.confounding
    assumed = []
    if sensitivity and confounding:
        assumed.append(sensitivity_findings.assumption(sensitivity, confounding))
    if fpr.everyone.is_narrowed:
        message = sensitivity_messages.observed_fpr_assumed(span=span).then(*assumed)
        if fpr.everyone.basis == "precision":
            message = message.then(sensitivity_messages.precision_assumed_too())
    if pooled.later_are_immature:
        message = message.then(messages.later_periods_immature())
    if judged and _is_open_for_lack_of_labels(estimate, judged.limit):
        remedies = _remedies(fpr.everyone, pooled, summary, fpr.precision, judged.limit.bound)
        message = message.then(*remedies)
    _add_level(findings, message, estimate, n.declined, judged)

    for attribute, ratio in fpr.ratios.items():
        caveats = []
        if ratio and any(interval.is_narrowed for interval in ratio.intervals.values()):
            caveats += assumed
        if ratio and sensitivity:
            caveats += sensitivity_findings.gap_stands(sensitivity, pooled, attribute, fpr.precision, findings)
        _add_ratio(findings, About.column(attribute), ratio, span, caveats)


def _add_level(
    findings: Findings, message: Message, estimate: Estimate, n_declined: int, judged: JudgedFpr | None
) -> None:
    value, low, high = estimate
    if judged is None:  # under a check of its own, so that it closes no breach of a limit
        message = message.then(messages.fpr_has_no_limit())
        findings.add(
            "fpr_figure",
            ABOUT_EVERYONE,
            message,
            False,
            value=value,
            low=low,
            high=high,
            unit="share",
            affected=n_declined,
        )
        return
    amount = judged.at_stake if judged.limit.crossed(low, high) else None
    findings.judge(
        "fpr_true",
        ABOUT_EVERYONE,
        message,
        *estimate,
        unit="share",
        affected=n_declined,
        onset=judged.onset,
        amount=amount,
    )


def note_default_limit(findings: Findings) -> None:
    """On each FPR that is past a limit which nobody set."""
    for index, finding in enumerate(findings):
        if finding.check == "fpr_true" and finding.status in CROSSED:
            findings[index] = replace(finding, says=finding.says.then(messages.fpr_limit_is_default()))


def note_unused_rows(findings: Findings, summary: LogSummary, reader: LogReader) -> None:
    if reader.accepted_are_filled:
        about = About("the accepted")
        message = messages.accepted_labels_filled()
        findings.add("filled_labels", about, message, False)
    if reader.trusts_declined and not reader.only_declined_have_labels:
        message = messages.declined_labels_used()
        findings.add("declined_labels", About("the outcomes of the declined"), message, False)
    n_rows = summary.n_without_time
    if n_rows:
        about = About("rows without a time")
        message = messages.rows_without_time()
        findings.add("no_time", about, message, False, value=n_rows, unit="count")


def _add_ratio(
    findings: Findings, about: About, ratio: FprRatioInterval | None, span: tuple[str, str], caveats: list[Message]
) -> None:
    if ratio is None:
        message = messages.observed_ratio_untested(span=span, min_cases=MIN_GOOD)
        findings.add("fpr_ratio", about, message, None, unit="ratio")
        return
    template = messages.observed_ratio_bounds if ratio.is_only_bounded else messages.observed_ratio
    limit = findings.limits["fpr_ratio"]
    if limit.crossed(ratio.estimate.low, ratio.estimate.high):
        caveats = [_groups_behind(ratio), *caveats]
    message = template(span=span).then(*caveats)
    if ratio.assumes_precision:
        message = message.then(messages.precision_assumed_in_groups())
    side = _side_without_labels(ratio.groups)
    if side and _is_open_for_lack_of_labels(ratio.estimate, limit):
        message = message.then(messages.labels_needed(side=side))
    smallest = min(group.n.all for group in ratio.groups)
    findings.judge("fpr_ratio", about, message, *ratio.estimate, unit="ratio", n=smallest)


def _groups_behind(ratio: FprRatioInterval) -> Message:
    lowest, highest = ratio.pair
    assert lowest.group and highest.group
    return messages.groups_behind_ratio(
        highest_group=highest.group,
        highest_fpr=ratio.intervals[highest].estimate,
        lowest_group=lowest.group,
        lowest_fpr=ratio.intervals[lowest].estimate,
    )


def _side_without_labels(groups: list[LogSums]) -> str | None:
    side = None
    for group in groups:
        if group.n.unlabelled_declined:
            return "declined"
        if group.n.unlabelled_accepted:
            side = "accepted"
    return side


def _is_open_for_lack_of_labels(estimate: Estimate, limit: Limit) -> bool:
    value, low, high = estimate
    if not np.isnan(value):
        return False
    return limit.crossed(low, high) is None


def _remedies(
    fpr: FprInterval,
    pooled: PooledPeriods,
    summary: LogSummary,
    precision: Precision | None,
    limit: float,
) -> list[Message]:
    """What would settle an FPR that is only partially identified."""
    n = pooled.everyone.n
    n_unsampled = n.unlabelled_declined - n.unlabelled_released
    n_pending = n.unlabelled_accepted + n.unlabelled_released
    newest = summary.everyone(summary.newest_mature).n
    can_plan = newest.declined and newest.accepted and 0 < limit < 1
    can_plan = can_plan and not summary.segmenter.reader.only_declined_have_labels
    remedies = []
    if n_unsampled and fpr.basis != "holdout":
        if can_plan:
            remedies.append(_holdout_advice(summary, precision, limit))
        else:
            remedies.append(messages.labels_needed(side="declined"))
    if n_pending:
        remedies.append(messages.labels_pending(n_cases=n_pending))
    return remedies or [messages.more_rows_needed()]


def _holdout_advice(summary: LogSummary, precision: Precision | None, limit: float) -> Message:
    plan = HoldoutPlanner.of(summary, precision).for_limit(limit)
    margin = plan.width / 2
    period = None
    if len(summary.periods) > 1:
        period = summary.newest_mature
    return messages.holdout_would_settle(
        n_released=round(plan.n_released),
        n_declined=plan.n_declined,
        margin=float(f"{margin:.2g}"),
        period=period,
    )
