"""The tables of the fairness audit."""

from auditloop.audits.fairness.decision_tables import SHORTLIST, TIERS
from auditloop.audits.fairness.review import tables as review
from auditloop.audits.fairness.score_tables import SCORE_READINGS, SCORES
from auditloop.core.result import Table, with_interval

UNKNOWN_GROUP = "the group is unknown"  # the `reason` of the rows of no group, and of a name that means "not known"
# For each error rate, the column that counts the rows which can suffer it.
AT_RISK = {
    "wrongly_refused": "n_deserving",
    "wrongly_accepted": "n_undeserving",
}

_GROUP = {
    "attribute": "text: the protected attribute; an intersection joins its parts with ` & `",
    "group": "text: its group; null for rows of unknown group",
    "n": "int: its rows that have a decision or score",
}
GROUPS = Table(
    "fairness_groups",
    "attribute and group",
    **_GROUP,
    n_favourable="int: those with the favourable one",
    n_undecided="int: its other rows, whose outcome is missing or neither favourable nor unfavourable",
    rate="float: the selection rate: `n_favourable / n`, or with `data.weight`, the weighted share",
    ci_low="float: the low end of its 95% Wilson confidence interval",
    ci_high="float: the high end",
    impact_ratio="float: its selection rate over the reference group's",
    ratio_low="float: the low end of a 95% confidence interval that holds for all the attribute's groups at once",
    ratio_high="float: the high end",
    reference_group="text: the group with the highest rate, or the one named",
    below_four_fifths="bool: whether `impact_ratio` is under 0.8",
    significant="bool: whether `p_value` is at most 0.05",
    p_value="float: of Fisher's exact test, with the Bonferroni correction for the number of comparisons",
    basis="text: `decision`, `model` or `score`",
    favourable="text: what counted as favourable",
    reason=f"text: why a value is null. A group that stands for not known has `{UNKNOWN_GROUP}`",
    effective_n="float: the effective sample size of `rate`. It is `n` unless rows have weights or share people",
)
ERRORS = Table(
    "fairness_errors",
    "attribute and group",
    **_GROUP,
    n_deserving="int: those with the favourable label",
    n_undeserving="int: those with the other",
    **with_interval("wrongly_refused", "the false negative rate: the share of `n_deserving` that was refused"),
    **with_interval("wrongly_accepted", "the false positive rate: the share of `n_undeserving` that was accepted"),
    reason="text: why a value is null",
    wrongly_refused_effective_n="float: the effective sample size of `wrongly_refused`",
    wrongly_accepted_effective_n="float: that of `wrongly_accepted`",
)
_AGAINST = {
    "attribute": "text: the protected column",
    "group": "text: its group",
    "reference_group": "text: the group that it is compared with",
}
_ENDS = {"ci_low": "float: the low end of its 95% confidence interval", "ci_high": "float: the high end"}
_RATIO = {
    "impact_ratio": "float: its selection rate over the reference group's",
    "ratio_low": "float: the low end of a 95% confidence interval that holds for all the attribute's groups at once",
    "ratio_high": "float: the high end",
}
ADJUSTED = Table(
    "fairness_adjusted",
    "group, outcome and measure",
    **_AGAINST,
    outcome="text: the column of the decision, score or amount; `model` for a model's decisions",
    measure="text: `odds_ratio` of the favourable decision, or `difference` in its rate or in the amount",
    n="int: the group's rows that have the outcome; a sample, past 30 million rows times terms",
    reference_n="int: the reference group's",
    raw="float: before controls",
    estimate="float: after them, by logistic or linear regression",
    ci_low="float: the low end of its 95% confidence interval, for this comparison alone. A finding's holds for all",
    ci_high="float: the high end",
    q_value="float: the larger p-value of `estimate` and `flexible`, adjusted for the false discovery rate",
    flexible="float: a cross-fitted doubly robust estimate, in which the controls may act in any shape",
    agrees="bool: whether they agree, by a Hausman test. If not, `flexible` is judged, and the interval spans both",
    overlap="float: the share of the group that is in the region of common support with the reference group",
    raw_standardised="float: for an amount, `raw` in standard deviations within groups",
    standardised="float: `estimate` in the same",
    reason="text: why a value is null",
    mean="float: for an amount, the group's mean",
    raw_p_value="float: for an amount, of `raw`, with the Bonferroni correction for the attribute's groups",
)
PAIRS = Table(
    "fairness_pairs",
    "matched pair, up to 200 a group",
    **_AGAINST,
    pair="int: from 1, the closest first",
    distance="float: the largest difference in a numeric control, in standard deviations of its normal scores",
    refused_row="int: the position of the group's refused row among the audited rows, from 0",
    refused_id="text: its `data.id`",
    refused_values="text: its controls, as a JSON object",
    accepted_row="int: the position of the reference group's accepted row",
    accepted_id="text: its `data.id`",
    accepted_values="text: its controls",
    refused_reasons="text: the refused row's denial reasons",
    refused_line="text: with no id, the refused row's file and line",
    accepted_line="text: the accepted row's",
)
CUTOFFS = Table(
    "fairness_cutoffs",
    "group and cutoff of the logged score, or else the model's",
    **_GROUP,
    cutoff="float: a score at this or on its good side is favourable",
    overall_rate="float: the share of all rows that then is",
    rate="float: the group's share",
    **_RATIO,
)
CALIBRATION = Table(
    "fairness_calibration",
    "group and tenth of the score",
    **(_GROUP | {"n": "int: its labelled rows in the band"}),
    band="int: from 1, the lowest scores",
    mean_score="float: their mean score",
    **with_interval("rate", "the share with the favourable label"),
)
DRIVERS = Table(
    "fairness_drivers",
    "group and feature of the model",
    **_AGAINST,
    n="int: the group's rows",
    feature="text: the feature",
    contribution="float: its part of `gap`, by Shapley values. A negative one counts against the group",
    **_ENDS,
    share="float: that, over `gap`",
    gap="float: the group's mean less the reference group's, towards the favourable answer",
    gap_significant="bool: whether it is significant at 0.05, with the Bonferroni correction for the attribute's "
    "groups. If not, the report names no driver",
    scale="text: of that mean: the model's `log_odds`, its `score`, its `amount`, or with none, its `decision`",
    method="text: `trees` for the library's own Shapley values, or `sampled`",
)
PREDICTABILITY = Table(
    "fairness_predictability",
    "group",
    **_AGAINST,
    n="int: the group's rows",
    auc="float: how well the model's other features tell it from the reference group, on held-out rows",
    **_ENDS,
)
PROXIED = Table(
    "fairness_proxied",
    "group of `data.proxies` and estimator",
    **(_AGAINST | {"attribute": "text: the attribute"}),
    estimator="text: `weighted` or `linear`",
    n="int: the group's expected rows: the sum of its probabilities",
    n_left_out="int: rows of any group that lack probabilities or a decision",
    rate="float: its share with the favourable decision",
    **_ENDS,
    **_RATIO,
    reason="text: why a value is null",
)
READINGS = Table(
    "fairness_readings",
    "check and group whose figure is from a regression; for the monitor, and not exported",
    check="text: `adjusted_odds_ratio`, `amount_gap`, `calibration`, or `impact_ratio` for groups by proxy",
    attribute="text: the attribute",
    amount="text: the column of the amount",
    group="text: its group",
    n="int: the group's rows that the figure rests on",
    n_groups="int: the groups that the audit compares",
    is_reference="bool: whether the others were compared with it",
    value="float: its log odds, amount or calibration less the reference group's; by proxy, its selection rate",
    standard_error="float: such that any two groups can be compared as if they were independent",
    flexible="float: the doubly robust estimate of `value`",
    flexible_error="float: its standard error, likewise",
    standard_deviation="float: of the amount, within groups",
)
TABLES = (
    GROUPS,
    TIERS,
    SHORTLIST,
    ERRORS,
    ADJUSTED,
    PAIRS,
    CUTOFFS,
    CALIBRATION,
    SCORES,
    DRIVERS,
    PREDICTABILITY,
    PROXIED,
    READINGS,
    *review.TABLES,
    SCORE_READINGS,
)
