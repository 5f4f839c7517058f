"""The tables of decisions that are no plain yes or no."""

from auditloop.core.result import Table

_RATIO = {
    "ratio_low": "float: the low end of a 95% confidence interval that holds for all the attribute's rows at once",
    "ratio_high": "float: the high end",
    "reference_group": "text: the group with the highest rate, or the one named",
    "below_four_fifths": "bool: whether `impact_ratio` is under 0.8",
    "significant": "bool: whether `p_value` is at most 0.05",
    "p_value": "float: of Fisher's exact test on the effective counts, with the Bonferroni correction",
    "reason": "text: why a value is null",
}
_GROUP = {
    "attribute": "text: the protected attribute, or an intersection",
    "group": "text: its group; null for rows of unknown group",
}
_ENDS = {"ci_low": "float: the low end of its 95% Wilson confidence interval", "ci_high": "float: the high end"}
TIERS = Table(
    "fairness_tiers",
    "group and tier of `data.tiers`, but for the worst, which everyone reaches",
    **_GROUP,
    tier="text: the tier",
    step="int: its position, from 1 for the best",
    n="int: the group's rows that are in some tier",
    n_favourable="int: those in this tier or a better one",
    n_undecided="int: its other rows",
    rate="float: the share in this tier or a better one, weighted by `data.weight`",
    **_ENDS,
    impact_ratio="float: that rate over the reference group's",
    **_RATIO,
    is_plain="bool: whether this step is the favourable decision, and so has the figures of `fairness_groups`",
    effective_n="float: the effective sample size of `rate`",
)
SHORTLIST = Table(
    "fairness_shortlist",
    "attribute and group",
    **_GROUP,
    n="int: its rows in the pool",
    n_top="float: those in the top k of their list. Rows that tie at the cut share the places that are left",
    n_undecided="int: its other rows, which have no list or no score",
    pool_share="float: its share of the pool",
    top_share="float: its share of the top k",
    expected_share="float: the share that it would have if each list's places were drawn by lot",
    rate="float: the selection rate over all lists: `n_top / n`, or with `data.weight`, the weighted share",
    **_ENDS,
    adjusted_rate="float: its rate on the same lists as the other groups, by Mantel-Haenszel weights",
    impact_ratio="float: `adjusted_rate` over the reference group's",
    **_RATIO,
    effective_n="float: the effective sample size of `adjusted_rate`",
)
