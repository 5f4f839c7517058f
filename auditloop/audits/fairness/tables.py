"""The tables of the fairness audit."""

from auditloop.core.result import Table, with_interval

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
    rate="float: `n_favourable / n`, or with `data.weight`, the weighted share",
    ci_low="float: the low end of its 95% Wilson interval",
    ci_high="float: the high end",
    impact_ratio="float: its rate over the reference group's",
    ratio_low="float: the low end of an interval that holds for all the attribute's groups at once",
    ratio_high="float: the high end",
    reference_group="text: the group with the highest rate, or the one named",
    below_four_fifths="bool: whether `impact_ratio` is under 0.8",
    significant="bool: whether the rate differs from the reference group's",
    p_value="float: Fisher's exact test, multiplied by the number of comparisons",
    basis="text: `decision`, `model` or `score`",
    favourable="text: what counted as favourable",
    reason="text: why a value is null",
)
ERRORS = Table(
    "fairness_errors",
    "attribute and group",
    **_GROUP,
    n_deserving="int: those with the favourable label",
    n_undeserving="int: those with the other",
    **with_interval("wrongly_refused", "the share of the deserving that was refused"),
    **with_interval("wrongly_accepted", "the share of the undeserving that was accepted"),
    reason="text: why a value is null",
)
TABLES = (GROUPS, ERRORS)
