"""The wording of the findings on the score itself, and of the reasons in its table."""

from auditloop.audits.fairness.methods.discrimination import MIN_OF_EACH_LABEL
from auditloop.audits.fairness.methods.population_stability import MIN_PEOPLE
from auditloop.audits.fairness.report import cells
from auditloop.audits.fairness.report.messages import TEMPLATES
from auditloop.audits.fairness.report.phrases import group_name, whole_name
from auditloop.core.findings import Finding
from auditloop.core.wording.names import Names

# By the column `labelled`.
LABELLED_CASES = {
    "accepted": "the accepted cases whose true outcome is known",
    "refused": "the refused cases whose true outcome is known",
    "some": "the cases whose true outcome is known",
}
NEXT_STEPS = {
    "auc_gap": (
        "Have model validation check whether the spread of the groups' scores accounts for the gap. "
        "If not, look for information that the score lacks on the group with the lower AUC."
    ),
    "score_drift": (
        "Find out what changed in the cases or in the score's inputs, and whether the score still ranks them well. "
        "If the shift is accepted, set baseline to a period after it."
    ),
}
HAS_LOWER_AUC = "The group named first has the lower AUC."
IS_UNDERRATED = "The group named first has the better outcomes, so the score underrates it beside the other."
NOT_BIAS_ALONE = (
    "That alone does not show that the score is biased, since an AUC is lower where cases are more alike in risk."
)
CASES_OR_SCORE = "Either the cases have changed, or the way in which the score is made."
_FEW_LABELS = f"fewer than {MIN_OF_EACH_LABEL} people have one of the two true outcomes"
_NO_PSI = {
    None: f"fewer than {MIN_PEOPLE} people have a score, in this period or in the baseline",
    "no_period": "drift is measured from a baseline period, and this run is not of one period",
    "is_baseline": "this is the baseline period",
    "looks_back": "this run's look-back includes the baseline period, {period}",
    "too_early": "no period so far has enough scores to be the baseline",
    "few_rows": "the baseline period, {period}, has no scores in the source",
    "unreadable": "the baseline period could not be read",
    "no_score": "there is no logged score, and no model that gives one",
}


def why_no_auc(labelled: str, is_in_sample: bool) -> str | None:
    if is_in_sample:
        return cells.reason("training_rows")
    if labelled == "none":
        return "no case has a known true outcome"
    return _FEW_LABELS


def only_of(labelled: str) -> str:
    return f"This covers only {LABELLED_CASES[labelled]}. Among all cases the gap may differ."


def why_no_psi(reason: str | None, period: str | None) -> str:
    return _NO_PSI[reason].format(period=period)


def _whose(finding: Finding, names: Names) -> str:
    if finding.group is None:
        return "all cases"
    return whole_name(finding, names)


@TEMPLATES.add
def auc_gap(finding: Finding, names: Names, *, reference: str, auc: float, reference_auc: float) -> str:
    other = group_name(finding, names, reference)
    return (
        f"The score has an AUC of {auc:.3f} in {whole_name(finding, names)}, against {reference_auc:.3f} in {other}: "
        f"a gap of {finding.value:.3f}."
    )


@TEMPLATES.add
def auc_by_case_mix(finding: Finding, names: Names, *, auc: float, reference_auc: float) -> str:
    return (
        f"{NOT_BIAS_ALONE} "
        f"If a score meant the same for everyone, the two would be about {auc:.2f} and {reference_auc:.2f}."
    )


@TEMPLATES.add
def auc_of_some(finding: Finding, names: Names, *, labelled: str) -> str:
    return only_of(labelled)


@TEMPLATES.add
def no_auc_gap(finding: Finding, names: Names) -> str:
    return (
        f"The AUC of {whole_name(finding, names)} cannot be compared with the reference group's. "
        f"That takes {MIN_OF_EACH_LABEL} people with each true outcome in both groups."
    )


@TEMPLATES.add
def auc_limit_needs_labels(finding: Finding, names: Names) -> str:
    return (
        "The limit on the gap in AUC (fairness.auc_gap) cannot be judged. "
        "That takes a score, and the true outcomes of cases that the model was not trained on."
    )


@TEMPLATES.add
def score_drift(finding: Finding, names: Names, *, baseline: str | None, uncorrected: float) -> str:
    return (
        f"Against {baseline or 'the baseline'}, the scores of {_whose(finding, names)} have a PSI of "
        f"{finding.value:.3f} ({uncorrected:.3f} before the correction for sample size)."
    )


@TEMPLATES.add
def major_shift(finding: Finding, names: Names) -> str:
    return "A PSI over 0.25 is usually read as a major shift."


@TEMPLATES.add
def drift_of_logged_score(finding: Finding, names: Names) -> str:
    return CASES_OR_SCORE


@TEMPLATES.add
def baseline_size_counts(finding: Finding, names: Names) -> str:
    return "The size of the baseline period counts as much as this one's."


@TEMPLATES.add
def no_score_drift(finding: Finding, names: Names, *, reason: str | None, baseline: str | None, error: str) -> str:
    sentence = f"The scores of {_whose(finding, names)} have no PSI: {why_no_psi(reason, baseline)}."
    return f"{sentence} {error}".strip()
