"""Findings on whether the score ranks as well in each group, and on its drift."""

from auditloop.audits.fairness.inputs.scored_rows import Labelled
from auditloop.audits.fairness.methods.group_score import GroupScore
from auditloop.audits.fairness.report import score_messages as messages
from auditloop.core.findings import About, Findings, Limits
from auditloop.core.score_baseline import ScoreBaseline

MAJOR_SHIFT = 0.25  # of the PSI
_FAULTS = ("few_rows", "unreadable")  # the reasons for having no baseline that the user can mend


def about_group(attribute: str | None, group: str | None) -> About:
    if attribute is None or group is None:
        return About("everyone")
    return About.one_group(attribute, group)


def judge_auc_gaps(findings: Findings, reference_name: str, compared: list[GroupScore], labelled: Labelled) -> None:
    """The size of the gap is judged, whichever way it runs."""
    by_name = {score.group: score for score in compared}
    reference = by_name.pop(reference_name, None)
    for score in by_name.values():
        if reference and score.auc_gap:
            _judge_auc_gap(findings, score, reference, labelled)
        else:
            about = about_group(score.attribute, score.group)
            findings.add("auc_gap", about, messages.no_auc_gap(), crossed=None, unit="number")


def _judge_auc_gap(findings: Findings, score: GroupScore, reference: GroupScore, labelled: Labelled) -> None:
    assert score.auc_gap and score.discrimination and reference.discrimination
    assert score.case_mix_auc is not None and reference.case_mix_auc is not None
    gap, low, high = score.auc_gap
    message = messages.auc_gap(
        reference=str(reference.group),
        auc=round(score.discrimination.auc, 3),
        reference_auc=round(reference.discrimination.auc, 3),
    )
    if low * high > 0:
        case_mix = messages.auc_by_case_mix(
            auc=round(score.case_mix_auc, 3), reference_auc=round(reference.case_mix_auc, 3)
        )
        message = message.then(case_mix)
    if labelled != "all":
        message = message.then(messages.auc_of_some(labelled=labelled))
    # In the direction of the estimate, so that an end under 0 says that the gap could run the other way.
    ends = [low, high] if gap > 0 else [-high, -low]
    findings.judge(
        "auc_gap",
        about_group(score.attribute, score.group),
        message,
        abs(gap),
        *ends,
        unit="number",
        n=min(score.n_labelled, reference.n_labelled),
        affected=score.n_labelled,
    )


def judge_drift(findings: Findings, groups: list[GroupScore], baseline: ScoreBaseline, is_logged: bool) -> None:
    """`groups` start with everyone."""
    everyone = groups[0]
    if everyone.stability is None:
        if baseline.reason is None or baseline.reason in _FAULTS:
            _add_no_drift(findings, everyone, baseline)
        return
    for score in groups:
        if not score.n_judged:
            continue
        drift = score.drift
        if drift is None or score.stability is None:
            _add_no_drift(findings, score, baseline)
            continue
        message = messages.score_drift(baseline=baseline.period, uncorrected=round(score.stability.psi, 3))
        if drift.low > MAJOR_SHIFT:
            message = message.then(messages.major_shift())
        is_crossed = findings.limits["score_drift"].crossed(drift.low, drift.high)
        if is_crossed is None:
            message = message.then(messages.baseline_size_counts())
        elif is_crossed and is_logged:
            message = message.then(messages.drift_of_logged_score())
        about = about_group(score.attribute, score.group)
        findings.judge("score_drift", about, message, *drift, unit="number", n=score.n_scored, affected=score.n_scored)


def _add_no_drift(findings: Findings, score: GroupScore, baseline: ScoreBaseline) -> None:
    message = messages.no_score_drift(reason=baseline.reason, baseline=baseline.period, error=baseline.error)
    findings.add("score_drift", about_group(score.attribute, score.group), message, crossed=None, unit="number")


def note_unjudged_score_limits(findings: Findings, given: Limits, baseline: ScoreBaseline) -> None:
    """A limit that the user set is not passed over in silence."""
    judged = {finding.check for finding in findings}
    everyone = about_group(None, None)
    if "fairness.auc_gap" in given and "auc_gap" not in judged:
        findings.add("auc_gap", everyone, messages.auc_limit_needs_labels(), crossed=None, unit="number")
    if "fairness.score_drift" in given and "score_drift" not in judged:
        reason = baseline.reason or "no_score"
        message = messages.no_score_drift(reason=reason, baseline=baseline.period, error=baseline.error)
        findings.add("score_drift", everyone, message, crossed=None, unit="number")
