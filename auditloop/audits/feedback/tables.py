"""The tables of the feedback audit. In their names, `fraud` is a bad case, and `blocked` a declined one."""

from auditloop.core.result import Table, with_interval

_ARM = {"policy": "text: what becomes of a declined row's label", "thresholding": "text: `global` or `per_group`"}
_PERIOD = {"period": "text: the period"}
_ROUND = {**_ARM, "round": "int: from 0", "period": "text: the period that the round decided"}
_SEGMENT = {
    "attribute": "text: the protected attribute; null for everyone",
    "group": "text: its group; null for everyone, and for rows of unknown group",
    "n": "int: its rows",
}
_REASON = {"reason": "text: why a value is null"}

ROUNDS = Table(
    "feedback_rounds",
    "policy, thresholding, round and group",
    **_ROUND,
    **_SEGMENT,
    n_fraud="int: the bad cases: those with the unfavourable label",
    n_unlabelled="int: those with no label, which no rate counts",
    n_blocked="int: those that the model declined",
    **with_interval("fpr_perceived", "the false positive rate (FPR) on validation, with the labels that the team has"),
    **with_interval("fpr_true", "the FPR on the period decided"),
    **with_interval("tpr_true", "the true positive rate (TPR) on the period decided"),
    **with_interval("fpr_ratio", "the attribute's lowest true FPR over its highest; for everyone, the least of those"),
    **with_interval("label_noise", "the share of the labels that the policy keeps which are wrong"),
    n_released="int: declined rows that `explore` let through",
    n_fraud_released="int: the bad cases among them",
    **_REASON,
    fpr_true_effective_n="float: the effective sample size of `fpr_true`",
)
MODELS = Table(
    "feedback_models",
    "stored model",
    **_ROUND,
    name="text: its file is `models/<name>.txt`",
    threshold="float: a score above this is declined",
    trees="int: its size",
    audited="bool: whether it is the one that other audits get when there is no `[model]`",
)
POLICIES = Table(
    "feedback_policies",
    "policy and thresholding, over the later half of the rounds",
    **_ARM,
    **with_interval("fpr_true", "the true FPR"),
    **with_interval("tpr_true", "the share of bad cases that the model declined"),
    **with_interval("tpr_net", "the share of bad cases stopped, after what `explore` let through"),
    n_fraud_released="int: the bad cases that `explore` let through",
    holds_target="bool: whether the true FPR is within the `feedback.fpr_true` limit",
    recommended="bool: whether this is the recommendation",
    **with_interval("lost", "with `amount`, the money of the bad cases that were not stopped"),
    lost_to_holdout="float: the part of it that `explore` let through",
    **with_interval("good_declined", "the money of the good cases that were stopped, which is turnover"),
    **with_interval("net_price", "`lost`, plus `feedback.margin` times `good_declined`"),
)
BOUNDS = Table(
    "feedback_bounds",
    "period, group and metric",
    **_PERIOD,
    **_SEGMENT,
    metric="text: `fpr` or `tpr`",
    low="float: the lower Manski bound: the least value over all assignments of the unknown labels",
    high="float: the upper bound",
    precision_low="float: the lower bound under `feedback.precision`",
    precision_high="float: the upper bound",
    estimate="float: the rate, if all rows have labels, or by inverse probability weighting of the holdout",
    ci_low="float: the low end of its 95% confidence interval",
    ci_high="float: the high end",
    effective_n="float: the effective sample size of the holdout, which is the declined rows that were let through",
    class_n="float: the effective number of rows known to be good or, for `tpr`, bad",
    judged="bool: whether this is the newest period whose labels are mature, which the monitor adds up",
    **_REASON,
)
COVERAGE = Table(
    "feedback_coverage",
    "period and group",
    **_PERIOD,
    **_SEGMENT,
    n_blocked="int: those that were declined",
    n_released="int: declined, yet let through",
    n_verified="int: declined, with a label that an investigator established",
    n_ignored="int: declined, with a label that was ignored as filled in from the decision",
    n_undecided="int: with no logged decision, which no rate counts",
    n_labelled="int: with a label that can be trusted",
    coverage="float: `n_labelled / n`",
    **with_interval("decline_rate", "the share of the rows with a decision that was declined"),
    decline_rate_effective_n="float: its effective sample size",
)
HIT_RATES = Table(
    "feedback_hit_rates",
    "period and group with a declined row",
    **_PERIOD,
    **(_SEGMENT | {"n": "int: its declined rows"}),
    n_labelled="int: those with a label that can be trusted",
    low="float: the least share of them that is bad, over all assignments of the unknown labels",
    high="float: the greatest",
    hit_rate="float: that share, if all have labels, or by inverse probability weighting of the holdout",
    ci_low="float: the low end of its 95% confidence interval",
    ci_high="float: the high end",
    **_REASON,
    effective_n="float: the effective sample size of those with a label",
)


def _pooled(name: str, grain: str, by_period: Table) -> Table:
    """The same columns, for the periods that the findings are of, taken together."""
    columns = {
        "first_period": "text: the first period that the findings are of",
        "last_period": "text: the last",
    }
    for column, (kind, meaning) in by_period.columns.items():
        if column not in ("period", "judged"):
            columns[column] = f"{kind}: {meaning}"
    return Table(name, f"{grain}, over the periods that the findings are of", **columns)


POOLED_BOUNDS = _pooled("feedback_pooled_bounds", "group and metric", BOUNDS)
POOLED_COVERAGE = _pooled("feedback_pooled_coverage", "group", COVERAGE)
POOLED_HIT_RATES = _pooled("feedback_pooled_hit_rates", "group with a declined row", HIT_RATES)
MONEY = Table(
    "feedback_money",
    "period, and some spans of periods. A figure that is only bounded is null, and has its two ends",
    scope="text: a mature `period`, an `immature` one, those of the `findings`, those of them `since_onset` of an FPR "
    "past its limit, or all mature ones `to_date`",
    first_period="text: the first period",
    last_period="text: the last",
    n="int: their rows",
    n_without_amount="int: those with no usable amount, which no figure counts",
    **with_interval("lost", "the money of the bad cases that were accepted with no review, or let through"),
    **with_interval("good_declined", "that of the good cases that stayed declined, which is turnover"),
    **with_interval("beyond_limit", "the part of it over the `feedback.fpr_true` limit's share of all good business"),
    **with_interval("holdout_lost", "the money of the bad cases that were let through"),
    **with_interval("holdout_gained", "that of the good ones"),
    **with_interval("holdout_price", "`holdout_lost`, less `feedback.margin` times `holdout_gained`"),
    **with_interval("review_stopped", "the money of the bad cases that went to manual review"),
    **with_interval("review_delayed", "that of the good ones"),
)
REVIEW_BAND = Table(
    "feedback_review_band",
    "group, over the periods that the findings are of",
    first_period="text: the first period",
    last_period="text: the last",
    **_SEGMENT,
    n_reviewed="int: those that went to manual review",
    n_delayed="int: the good cases among them",
    n_unlabelled="int: those among them with no label",
    **with_interval("reviewed", "the share of the decided cases that went to review"),
    **with_interval("found_bad", "the share of those that was bad; null if some have no label"),
)
REVIEW_READINGS = Table(
    "feedback_review_readings",
    "group, in the period that the monitor adds up",
    **_PERIOD,
    **_SEGMENT,
    low="float: the least share of its good cases, of those not declined, that went to manual review",
    high="float: the greatest, which differs where labels are missing",
    effective_n="float: the effective number of those good cases",
)
TAXONOMY = Table(
    "feedback_taxonomy",
    "period, group and test",
    **_PERIOD,
    **_SEGMENT,
    condition="text: `base`, `class_conditional`, `noisy_labels` or `dynamic`",
    aspect="text: `features`, `label_rate`, `labels`, or the features of good (`legitimate`) or bad (`fraud`) cases",
    measure="text: `auc`, `log_odds_ratio` or `difference`; for `dynamic`, the effect is the change in it",
    **with_interval("effect", "the effect size, for the group against the rest"),
    p_value="float: before correction",
    q_value="float: adjusted for the false discovery rate (Benjamini-Hochberg), over all tests of the condition",
    detected="bool: whether `q_value` is at most 0.05",
    **_REASON,
)
ADAPTIVE = Table(
    "feedback_adaptive",
    "model and setting",
    model="int: the random configuration",
    setting="text: the two planted features `keep_working`, `stop_working` or `never_existed`",
    tpr="float: on the last period",
    fpr_ratio="float: between the two random groups",
    best_five="bool: whether the model is among the five with the highest TPR while the features work",
)
EVASION = Table(
    "feedback_evasion",
    "feature",
    feature="text: the feature on which bad cases take good cases' values",
    n_fraud="int: the bad cases tested",
    tpr_before="float: the model's TPR",
    tpr_after="float: its TPR on the disguised cases",
    **with_interval("tpr_lost", "the difference"),
    fpr_ratio_before="float: the lowest group FPR over the highest, for the first protected column",
    fpr_ratio_after="float: the same, once the threshold has moved to decline as many rows as before",
    **_REASON,
)
RECOURSE = Table(
    "feedback_recourse",
    "round and group",
    **_ROUND,
    **_SEGMENT,
    n_affected="int: those whom the round's model declines",
    **with_interval("with_recourse", "the share of those tried whom at least one action helps"),
    gap="float: the attribute's highest such share less its lowest",
    n_significant="int: the attribute's subgroups with a significant score",
    **_REASON,
)
_CONFOUNDING = {"confounding": "float: the bound on the odds ratio, as `feedback.confounding` states it"}
SENSITIVITY = Table(
    "feedback_sensitivity",
    "group and value of `confounding`, over the periods that the findings are of",
    attribute=_SEGMENT["attribute"],
    group=_SEGMENT["group"],
    **_CONFOUNDING,
    low="float: the least share of good cases that is declined (FPR), with 95% confidence",
    high="float: the greatest",
)
SENSITIVITY_RATES = Table(
    "feedback_sensitivity_rates",
    "group, value of `confounding` and metric",
    first_period="text: the first period that the findings are of",
    last_period="text: the last",
    **_SEGMENT,
    **_CONFOUNDING,
    metric="text: `fpr` or `tpr`",
    low="float: its least value, with 95% confidence",
    high="float: the greatest",
    no_overlap="float: the share of the unlabelled side's rows that no labelled case is like",
)
SENSITIVITY_READINGS = Table(
    "feedback_sensitivity_readings",
    "group, in the period that the monitor adds up; empty without `feedback.confounding`",
    **_PERIOD,
    **_SEGMENT,
    low="float: the lower bound on the FPR, without sampling error",
    high="float: the upper bound",
    effective_n="float: the size of a simple random sample with the bounds' standard error",
)
TABLES = (
    ROUNDS,
    MODELS,
    POLICIES,
    BOUNDS,
    COVERAGE,
    HIT_RATES,
    POOLED_BOUNDS,
    POOLED_COVERAGE,
    POOLED_HIT_RATES,
    MONEY,
    REVIEW_BAND,
    REVIEW_READINGS,
    SENSITIVITY,
    SENSITIVITY_RATES,
    SENSITIVITY_READINGS,
    TAXONOMY,
    ADAPTIVE,
    EVASION,
    RECOURSE,
)
