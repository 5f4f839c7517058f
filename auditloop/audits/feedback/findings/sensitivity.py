"""What the sensitivity analysis adds to a verdict on error rates, and its notes."""

from auditloop.audits.feedback.inputs.history import EVERYONE
from auditloop.audits.feedback.methods.log_summary import PooledPeriods
from auditloop.audits.feedback.methods.manski_bounds import Precision
from auditloop.audits.feedback.methods.sensitivity import Sensitivity
from auditloop.audits.feedback.methods.sensitivity_model import NoModel
from auditloop.audits.feedback.report import sensitivity_messages as messages
from auditloop.core.findings import About, Findings
from auditloop.core.wording.templates import Message

_WORTH_TELLING = 0.005  # of the unlabelled, outside the region of overlap


def assumption(sensitivity: Sensitivity, confounding: float) -> Message:
    return messages.confounding_assumed(confounding=confounding, side=sensitivity.model.side)


def gap_stands(
    sensitivity: Sensitivity, pooled: PooledPeriods, attribute: str, precision: Precision | None, findings: Findings
) -> list[Message]:
    """Up to which confounding the attribute's ratio is past its limit. Nothing if it never is, or is in any case."""
    gap = sensitivity.standing_gap(pooled, attribute, precision, findings.limits["fpr_ratio"].crossed)
    if gap is None:
        return []
    message = messages.gap_stands_unless(
        confounding=gap.confounding,
        lowest=gap.lowest,
        highest=gap.highest,
        side=sensitivity.model.side,
    )
    yardstick = sensitivity.model.yardstick
    if yardstick is None:
        return [message]
    factor = round(yardstick.factor, 1)
    return [message, messages.confounding_yardstick(feature=yardstick.feature, factor=factor)]


def note_model(findings: Findings, sensitivity: Sensitivity, confounding: float | None) -> None:
    model = sensitivity.model
    message = messages.cases_compared_on(features=model.features.used, side=model.side)
    if confounding:
        message = message.then(assumption(sensitivity, confounding))
    if model.features.after_decision:
        message = message.then(messages.recorded_after_decision(features=model.features.after_decision))
    share = sensitivity.pooled[EVERYONE].share_without_overlap
    if share >= _WORTH_TELLING:
        message = message.then(messages.no_overlap(side=model.side))
    findings.add("overlap", About("cases with no outcome"), message, False, value=round(share, 3), unit="share")


def note_no_model(findings: Findings, reason: NoModel) -> None:
    findings.add("overlap", About("cases with no outcome"), messages.confounding_unused(reason=reason), False)
