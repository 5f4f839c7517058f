"""The tables of a fair-lending review."""

from auditloop.core.privacy import Privacy
from auditloop.core.result import Table

_AGAINST = {
    "attribute": "text: the protected attribute",
    "group": "text: its group",
    "reference_group": "text: the group that it is compared with",
}
_ENDS = {"ci_low": "float: the low end of its 95% confidence interval", "ci_high": "float: the high end"}
SUMMARY = Table(
    "fairness_summary",
    "group and outcome",
    **_AGAINST,
    outcome="text: the column of the decision, score or amount; `model` for a model's decisions",
    measure="text: `denial_rate`, or the `mean` of an amount",
    worse="text: whether a `higher` or a `lower` value is the worse",
    n="int: the group's rows that have the outcome",
    reference_n="int: the reference group's",
    value="float: the group's denial rate or mean",
    reference_value="float: the reference group's",
    raw="float: the first less the second",
    raw_p_value="float: of `raw`, with the Bonferroni correction for the attribute's groups",
    raw_significant="bool: whether that is at most 0.05; for an amount with no controls, whether its q-value is",
    raw_status="text: the graver status of the findings on the impact ratio and the denial rate ratio. An amount has "
    "one only with no controls",
    adjusted="float: `raw` after controls, as its finding has it",
    **_ENDS,
    odds_ratio="float: of the favourable decision, after controls",
    q_value="float: of `adjusted`, as in `fairness_adjusted`",
    significant="bool: whether that is at most 0.05",
    status="text: of the finding after controls. Both statuses are on the rows of this run alone, as in `findings`",
    key="text: of the finding that the regression gave",
    reason="text: why a value is null",
)
REGRESSION = Table(
    "fairness_regression",
    "attribute, outcome and term",
    attribute="text: the protected attribute whose groups are in the regression",
    reference_group="text: their base level",
    outcome="text: as in `fairness_adjusted`",
    model="text: `logistic`, of the favourable decision, or `linear`",
    covariance="text: `classical`, or `robust`: HC2, clustered on people who repeat",
    kind="text: `group`, `intercept`, `number`, `level` of a category, `missing`, or a `base` level",
    term="text: the column. A missing number enters as 0, beside its indicator",
    level="text: of a category",
    group="text: of a term that is a group",
    coefficient="float: in log-odds or the amount's units, for one unit of a number, or one day",
    standard_error="float: its standard error",
    **_ENDS,
    p_value="float: two-sided, and with no correction",
    reason="text: why there is no coefficient",
    term_n="int: the rows that have the level or the number; exported only with `--min-cell 0`",
    term_people="int: their people, likewise",
    n="int: the rows of the regression",
    n_no_outcome="int: rows left out as undecided, or for lack of the amount",
    n_no_group="int: further rows left out, as their group is unknown",
    n_not_sampled="int: rows left out first, for a weight of 0 or past 30 million rows times terms",
)
REASONS = Table(
    "fairness_reasons",
    "group and denial reason",
    **_AGAINST,
    reason="text: as the data has it; `(none)` for a denial with no reason, and `(exempt)` for one not reported",
    name="text: the name of an HMDA code; otherwise the same",
    n="int: the group's denied rows",
    n_citing="int: those that cite the reason, in any of the columns",
    reference_n="int: the reference group's denied rows",
    share="float: `n_citing / n`, or with `data.weight`, the weighted share",
    **_ENDS,
    difference="float: that, less the reference group's",
    difference_low="float: the low end of its 95% confidence interval",
    difference_high="float: the high end",
    q_value="float: of Fisher's exact test, adjusted for the false discovery rate over all groups and reasons",
    masking_n="int: the denials that the reason's name tells of; exported only with `--min-cell 0`",
)
PRICE_PAIRS = Table(
    "fairness_price_pairs",
    "matched pair, up to 200 a group and amount",
    **_AGAINST,
    outcome="text: the column of the amount",
    pair="int: from 1, the closest first",
    distance="float: as in `fairness_pairs`",
    worse_row="int: the position among the audited rows, from 0, of the group's row, which got the worse terms",
    worse_id="text: its `data.id`",
    worse_line="text: with no id, its file and line",
    worse_amount="float: its amount",
    worse_values="text: its controls, as a JSON object",
    better_row="int: the position of the reference group's row",
    better_id="text: its `data.id`",
    better_line="text: its file and line",
    better_amount="float: its amount",
    better_values="text: its controls",
)
TABLES = (SUMMARY, REGRESSION, REASONS, PRICE_PAIRS)
PRIVACY = {
    # Every term rests on the reference group. A hidden level's size would follow from those of the others.
    REGRESSION.name: Privacy(
        group="reference_group",
        others=("group",),
        sizes=("term_people",),
        counts_people=True,
        unshown=("term_n", "term_people"),
        of_attribute=("n", "n_no_outcome", "n_no_group", "n_not_sampled"),
    ),
    REASONS.name: Privacy(sizes=("n", "reference_n", "masking_n"), unshown=("masking_n",), is_subset=True),
    PRICE_PAIRS.name: Privacy(has_ids=True),
}
