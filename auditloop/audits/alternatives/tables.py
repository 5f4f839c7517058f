"""The tables of the alternatives audit."""

from auditloop.core.result import Table, with_interval

_PRICE = {
    **with_interval("gained", "for a stored model, the share of rows that it approves and the champion refuses"),
    **with_interval("lost", "the share that it refuses and the champion approves"),
    **with_interval("net", "the first of those, less the second"),
    **with_interval(
        "extra_bad",
        "the share of labelled rows that it approves and that have the unfavourable label, such as a default, less "
        "the champion's; null where labels are selective",
    ),
}
_CANDIDATE = {"candidate": "text: its name; `champion` for the audited model"}
SEARCH = Table(
    "alternatives_search",
    "run",
    attribute="text: the searched protected column by which the champion's impact ratio is lowest",
    features="text: the features that the candidates use",
    approval_rate="float: the audited model's, which every candidate is held to",
    n_candidates="int: the models fitted",
    n_fit="int: the training rows, on which they were fitted",
    n_choose="int: the validation rows, on which one was chosen",
    n_test="int: the test rows, from which every figure comes",
    n_unlabelled="int: those of the test rows with no true label, which count in ratios and not in accuracy",
    labels_are_selective="bool: whether having a label depends on the decision, so that no model is recommended",
    champion_may_have_seen="bool: whether the audited model may have been trained on the test rows",
    attributes="text: the protected columns that were searched together, as a JSON list",
    raised_attribute="text: the one of several whose ratio the chosen model is to raise; null for the lowest of all",
    leaves_out_groups="bool: whether any of their groups was too small to compare",
    scored_class="text: the class that the champion scores, and so the stored models",
    high_is_favourable="bool: whether that is the favourable one",
    champion_scale="text: of the champion's score: `chance`, `margin`, `number` or `unknown`; null if it has none",
    constraints="text: whether the champion's monotone constraints are `recorded` in it, `swept` for, or `unknown`",
    trade="text: whose words the price is told in: `lending`, `fraud`, `inspection` or `neutral`",
)
FRONTIER = Table(
    "alternatives_frontier",
    "candidate, on the test rows",
    **_CANDIDATE,
    method="text: `champion`, `refit`, `without`, `reweighed` or `penalised`",
    detail="text: how it differs",
    dropped_features="text: for the method `without`, the features that it ignores, as a JSON list",
    trained_for="text: the one of several searched columns that its penalty or its weights are for; null for all",
    auc="float: the area under its ROC curve",
    **with_interval("auc_change", "that, less the champion's"),
    accuracy="float: the share of labelled rows that it decides correctly",
    approval_rate="float: the share that it decides favourably",
    impact_ratio="float: the lowest approval rate of an attribute over its highest, for the worst one searched",
    ratio_low="float: the low end of its 95% confidence interval",
    ratio_high="float: the high end",
    **with_interval("ratio_change", "that ratio, less the champion's"),
    other_ratios="text: the impact ratio of each protected column but one that is searched alone, as a JSON object",
    worse_off="text: the groups whose impact ratio is significantly lower than under the champion",
    on_frontier="bool: whether it is on the Pareto frontier of AUC and impact ratio, on the validation rows",
    recommended="bool: whether it was chosen, and then passed the test",
    file="text: where it is in the run's folder, for `model.file`; null if it is not stored",
    card="text: where its model card is",
    sha256="text: of its file",
    threshold="float: above this score, its file's answer is the scored class",
    target="text: what it was fitted to: the `labels`, or those `distilled` with the champion's scores",
    meets_limit="text: whether its ratio's interval meets `fairness.impact_ratio`: `yes`, `no` or `undetermined`",
    **_PRICE,
    gaps_compared="int: for a stored model, its rows in `alternatives_gaps`",
    gaps_wider="int: those that are significantly wider",
)
GROUPS = Table(
    "alternatives_groups",
    "candidate and group, on the test rows",
    **_CANDIDATE,
    attribute="text: a protected column",
    group="text: its group",
    n="int: its rows",
    rate="float: the share decided favourably",
    impact_ratio="float: that, over the highest group's",
    **with_interval("ratio_change", "that ratio, less its ratio under the champion"),
    worse_off="bool: whether the fall is significant, with a Bonferroni correction over all groups",
    **_PRICE,
)
GAPS = Table(
    "alternatives_gaps",
    "stored model, group and measure, on the test rows",
    candidate="text: its name",
    attribute="text: a protected column",
    group="text: its group",
    reference_group="text: the group that the champion approves most, on the validation rows",
    measure="text: `wrongly_refused`, of those with the favourable label; `wrongly_approved`, of the others; or "
    "`calibration`, the rate of the favourable label at the same score",
    n="int: the group's rows that it is measured on, rounded down to tens",
    reference_n="int: the reference's, likewise",
    champion_gap="float: the group's figure less the reference's, under the champion",
    gap="float: the same under this model",
    **with_interval("widening", "the size of that gap, less the size of the champion's"),
    is_wider="bool: whether it is significantly above 0, with a Bonferroni correction over the model's gaps",
)
FEATURES = Table(
    "alternatives_features",
    "feature of the champion, in its order",
    feature="text: its column",
    position="int: among the stored models' features, from 0; null for a protected column, which they do not take",
    name_in_file="text: what LightGBM calls it",
    kind="text: `number`, `category`, a category's own `codes`, a `date`, or text `converted` to a number",
    levels="int: how many a category has",
    has_champions_levels="bool: whether those are the champion's own, in its order. If not, they are the data's",
    monotone="int: 1 if the score never falls as it rises, -1 if it never rises, and otherwise 0",
    loses_constraint="bool: whether the champion constrains an input made from it in a way that cannot be kept",
    is_recoded="bool: whether its missing values are recoded on their way to the champion",
)
LEVELS = Table(
    "alternatives_levels",
    "level, among the first of each category; for the model cards alone",
    feature="text: its column",
    code="int: its code",
    level="text: its value",
    n="int: the people who have it, among the rows of the search",
)
TEST_ROWS = Table(
    "alternatives_rows",
    "test row",
    row="int: its position among the rows that were read, from 0",
    id="text: its `data.id`",
    source="text: its file and line, where rows have a lasting place",
)
TABLES = (SEARCH, FRONTIER, GROUPS, GAPS, FEATURES, LEVELS, TEST_ROWS)
