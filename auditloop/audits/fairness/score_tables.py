"""The tables on the score itself."""

from auditloop.core.result import Table, with_interval

_WHO = {
    "attribute": "text: the protected column; null for everyone",
    "group": "text: its group; null for everyone, and for rows of unknown group",
}
_SIMULTANEOUS = "float: the low end of a 95% confidence interval that holds for all the attribute's groups at once"
SCORES = Table(
    "fairness_scores",
    "group of a protected column, and everyone",
    **_WHO,
    n="int: its rows with a score and a true label; where no row has a true label, those with a score",
    n_scored="int: its rows with a score, on which `psi` rests",
    labelled="text: whose labels are known: `all`, only the `accepted`, only the `refused`, `some` or `none`",
    auc="float: the probability that a row with the favourable label has a better score than one without",
    ci_low="float: the low end of its 95% confidence interval",
    ci_high="float: the high end",
    case_mix_auc="float: the AUC that its scores would have, if each meant for it what it does for everyone",
    **with_interval("ks", "the Kolmogorov-Smirnov statistic between the scores of the two labels, from 0 to 1"),
    **with_interval("observed", "the share with the unfavourable label"),
    predicted="float: the share that the score predicts; null unless it is a probability",
    **with_interval("excess", "`observed` less `predicted`"),
    reference_group="text: the group that the gap in AUC is from",
    auc_gap="float: its AUC less the reference group's",
    auc_gap_low=_SIMULTANEOUS,
    auc_gap_high="float: the high end",
    calibration_reference_group="text: the group that the calibration gap is from",
    calibration_gap="float: its share with the favourable label less that group's, at the same score",
    calibration_gap_low=_SIMULTANEOUS,
    calibration_gap_high="float: the high end",
    baseline="text: the baseline period",
    psi="float: the population stability index of its scores, against its own in the baseline period",
    psi_bins="int: the bins that it is over",
    psi_corrected="float: `psi` less what sampling alone adds to it. This is what is judged",
    psi_corrected_low=_SIMULTANEOUS,
    psi_corrected_high="float: the high end",
    reason="text: why `auc` is null",
    psi_reason="text: why `psi` is null",
)
SCORE_READINGS = Table(
    "fairness_score_readings",
    "check on the score, and group; for the monitor, and not exported",
    check="text: `auc_gap` or `score_drift`",
    **_WHO,
    n="int: the rows that the figure rests on",
    is_reference="bool: whether the others were compared with it",
    value="float: its AUC, or its PSI less the bias, which can be under 0",
    standard_error="float: from this period's rows",
    baseline_error="float: the standard error from the baseline's rows, which all periods share",
)
