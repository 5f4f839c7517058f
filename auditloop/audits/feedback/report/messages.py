"""The wording of each kind of finding. A `span` is the first and the last period that a figure is of."""

from collections.abc import Sequence

from auditloop.audits.feedback.report.reasons import explain
from auditloop.audits.feedback.report.terms import DIFFERENCES, name_periods, policy_name
from auditloop.audits.feedback.report.trade import NEUTRAL, TRADES, Trade
from auditloop.core.findings import Finding
from auditloop.core.values import quoted
from auditloop.core.wording.figures import beside, count, percent
from auditloop.core.wording.names import Names, capital, joined
from auditloop.core.wording.templates import Templates

TEMPLATES = Templates("feedback")
_BASES = {
    "labels": "By the recorded outcomes",
    "worst_case": "Whatever the unknown outcomes are",
    "holdout": "Judging by the holdout",
    "precision": "If the stated precision holds",
}
_ASPECTS = {
    "features": "the features",
    "legitimate": "the cases with the favourable outcome",
    "fraud": "the cases with the unfavourable outcome",
    "label_rate": "the share of unfavourable outcomes",
    "labels": "the recorded outcomes",
}
_MAY_BE_MISSED = "A difference that matters could have been missed"
LIMIT_IS_DEFAULT = "That limit is the default; feedback.target_fpr states your own."
MAY_EXCEED_LIMIT = "There are too few cases to be confident that the recommended policy stays within the limit."


# Observed mode


@TEMPLATES.add
def observed_fpr(finding: Finding, names: Names, *, basis: str, span: Sequence[str], trade: str = NEUTRAL) -> str:
    words = TRADES[trade]
    periods = name_periods(span)
    interval = _between(finding)
    share = f"{interval} of the {words.good_cases}"
    return f"{_BASES[basis]}, {share} in {periods} were {words.declined}, with 95% confidence."


@TEMPLATES.add
def fpr_has_no_limit(finding: Finding, names: Names) -> str:
    return "This is a figure and no verdict: it is judged only if feedback.target_fpr states a target."


@TEMPLATES.add
def fpr_limit_is_default(finding: Finding, names: Names) -> str:
    return LIMIT_IS_DEFAULT


@TEMPLATES.add
def no_good_cases(finding: Finding, names: Names, *, span: Sequence[str], trade: str = NEUTRAL) -> str:
    words = TRADES[trade]
    return f"There is no {words.good_case} in {name_periods(span)}, so there is no false positive rate."


@TEMPLATES.add
def later_periods_immature(finding: Finding, names: Names) -> str:
    return "Later periods are left out, since their outcomes are not all known yet."


@TEMPLATES.add
def holdout_would_settle(
    finding: Finding,
    names: Names,
    *,
    n_released: int,
    n_declined: int,
    margin: float,
    period: str | None,
    trade: str = NEUTRAL,
) -> str:
    words = TRADES[trade]
    holdout = f"about {count(n_released)} of the {count(n_declined)} {words.declined_cases}"
    if period:
        holdout += f" in a period like {period}"
    share = n_released / n_declined
    points = 100 * margin
    if trade == "lending":
        return (
            "Outcomes of the declined from a credit bureau would narrow this. To measure the rate to within "
            f"{points:g} points would take lending at random to {holdout} ({share:.0%}), and bearing their defaults. "
            "The command auditloop holdout prices that, or plans for a budget."
        )
    return (
        f"A random holdout of {holdout} ({share:.0%}) would measure the rate to within {points:g} points, at the price "
        f"of the {words.bad_outcomes} among them. The command auditloop holdout plans one by score band, with its cost."
    )


@TEMPLATES.add
def labels_pending(finding: Finding, names: Names, *, n_cases: int, trade: str = NEUTRAL) -> str:
    words = TRADES[trade]
    cases = f"1 {words.case} that was" if n_cases == 1 else f"{count(n_cases)} {words.cases} that were"
    return f"The outcome is missing for {cases} {words.accepted} or {words.released}."


@TEMPLATES.add
def labels_needed(finding: Finding, names: Names, *, side: str, trade: str = NEUTRAL) -> str:
    words = TRADES[trade]
    cases = words.declined_cases if side == "declined" else words.accepted_cases
    return f"To settle it takes the outcomes of the {cases}, or of a random sample of them."


@TEMPLATES.add
def more_rows_needed(finding: Finding, names: Names) -> str:
    return "Only more cases would settle it."


@TEMPLATES.add
def precision_refuted(finding: Finding, names: Names, *, span: Sequence[str]) -> str:
    return f"The known outcomes in {name_periods(span)} rule out the stated precision, so no finding uses it."


@TEMPLATES.add
def observed_ratio(finding: Finding, names: Names, *, span: Sequence[str]) -> str:
    scope = _groups_in_periods(finding, names, span)
    ratio = _figure(finding, finding.value)
    low = _figure(finding, finding.low)
    high = _figure(finding, finding.high)
    return (
        f"{scope}, the lowest false positive rate is {ratio} times the highest "
        f"(95% confidence interval {low} to {high})."
    )


@TEMPLATES.add
def observed_ratio_bounds(finding: Finding, names: Names, *, span: Sequence[str]) -> str:
    scope = _groups_in_periods(finding, names, span)
    interval = _between(finding)
    return f"{scope}, the lowest false positive rate is {interval} times the highest, with 95% confidence."


@TEMPLATES.add
def groups_behind_ratio(
    finding: Finding,
    names: Names,
    *,
    highest_group: str,
    highest_fpr: Sequence[float | None],
    lowest_group: str,
    lowest_fpr: Sequence[float | None],
    trade: str = NEUTRAL,
) -> str:
    """A rate is its value, which is None if it is only bounded, and the ends of its confidence interval."""
    words = TRADES[trade]
    assert finding.attribute is not None
    highest = capital(names.who(finding.attribute, highest_group))
    lowest = names.who(finding.attribute, lowest_group)
    return (
        f"{highest}: {rate_in_words(highest_fpr)} of their {words.good_cases} are {words.declined}, "
        f"against {rate_in_words(lowest_fpr)} for {lowest}."
    )


@TEMPLATES.add
def observed_ratio_untested(
    finding: Finding, names: Names, *, span: Sequence[str], min_cases: int, trade: str = NEUTRAL
) -> str:
    words = TRADES[trade]
    scope = _groups_in_periods(finding, names, span)
    return (
        f"{scope}, false positive rates cannot be compared: "
        f"no two groups have {min_cases} cases each that are or could be {words.good_cases}."
    )


@TEMPLATES.add
def precision_assumed_in_groups(finding: Finding, names: Names) -> str:
    return "This assumes that the stated precision holds in each group."


@TEMPLATES.add
def accepted_labels_filled(finding: Finding, names: Names, *, trade: str = NEUTRAL) -> str:
    words = TRADES[trade]
    return (
        f"All or nearly all of the {words.accepted_cases} have the same outcome, though the {words.declined} have "
        "both. It was taken to be filled in and not observed, so their outcomes count as unknown."
    )


@TEMPLATES.add
def declined_labels_used(finding: Finding, names: Names, *, trade: str = NEUTRAL) -> str:
    return (
        f"The outcomes that the log has for {TRADES[trade].declined_cases} are taken as true, though not as a random "
        "sample of them. If some were filled in or inferred, mark the true ones in feedback.label_verified."
    )


@TEMPLATES.add
def rows_without_time(finding: Finding, names: Names) -> str:
    return f"Rows with no time are in no period, and count in no rate: {count(finding.value)} of them."


# The replay


@TEMPLATES.add
def too_few_periods(finding: Finding, names: Names, *, n_needed: int, n_periods: int) -> str:
    return (
        f"A replay needs {n_needed} periods, and the data has {n_periods}. "
        "Use a shorter data.period, or fewer feedback.initial_periods."
    )


@TEMPLATES.add
def too_early_for_replay(finding: Finding, names: Names, *, n_needed: int, n_periods: int) -> str:
    return f"A replay needs {n_needed} periods, and the data has {n_periods} so far. This period is too early for one."


@TEMPLATES.add
def no_round_scored(finding: Finding, names: Names, *, reasons: Sequence[str]) -> str:
    why = explain(*reasons) or "the good cases have no weight"
    return f"No round of the replay could be scored ({why})."


@TEMPLATES.add
def replayed_fpr(
    finding: Finding,
    names: Names,
    *,
    policy: str,
    period: str,
    perceived_fpr: float,
    first_fpr: float | None,
    trade: str = NEUTRAL,
) -> str:
    """`first_fpr` is None if only one round was scored."""
    words = TRADES[trade]
    name = policy_name(policy)
    perceived = percent(perceived_fpr)
    true = _figure(finding, finding.value)
    when = f"in period {period} of the replay"
    if first_fpr is not None:
        when += f" ({percent(first_fpr)} in its first round)"
    return (
        f"Under the policy {name}, the team's own records would show that the model {words.declines} {perceived} of "
        f"{words.good_cases}. By the true outcomes, it {words.declines} {true} {when}."
    )


@TEMPLATES.add
def replayed_ratio(
    finding: Finding,
    names: Names,
    *,
    period: str,
    highest_group: str,
    highest_fpr: float,
    lowest_group: str,
    lowest_fpr: float,
    trade: str = NEUTRAL,
) -> str:
    words = TRADES[trade]
    assert finding.attribute is not None
    column = names.column(finding.attribute)
    highest = quoted(names.group(finding.attribute, highest_group))
    lowest = quoted(names.group(finding.attribute, lowest_group))
    ratio = _figure(finding, finding.value)
    return (
        f"In period {period} of the replay, the model {words.declines} {percent(highest_fpr)} of the "
        f"{words.good_cases} in the {column} group {highest}, against {percent(lowest_fpr)} in {lowest}. "
        f"The lower rate is {ratio} times the higher."
    )


@TEMPLATES.add
def replayed_ratio_untested(finding: Finding, names: Names, *, min_cases: int, trade: str = NEUTRAL) -> str:
    words = TRADES[trade]
    return (
        f"The false positive rates of {_groups(finding, names)} cannot be compared: "
        f"that takes two groups with {min_cases} {words.good_cases} each, some of them {words.declined}."
    )


@TEMPLATES.add
def replayed_rows_unlabelled(finding: Finding, names: Names, *, trade: str = NEUTRAL) -> str:
    words = TRADES[trade]
    return (
        f"Replayed cases with no known outcome, {words.declined} and {words.accepted} alike, count in no rate: "
        f"{count(finding.value)} of them."
    )


# The recommendation


@TEMPLATES.add
def recommended_policy(
    finding: Finding, names: Names, *, policy: str, thresholding: str, fpr: float, trade: str = NEUTRAL
) -> str:
    words = TRADES[trade]
    name = policy_name(policy, thresholding)
    performance = _performance(finding.value, fpr, words)
    return f"The recommended policy is {name}. It {performance}."


@TEMPLATES.add
def other_policy(
    finding: Finding,
    names: Names,
    *,
    role: str,
    policy: str,
    thresholding: str,
    net_tpr: float,
    fpr: float,
    trade: str = NEUTRAL,
) -> str:
    """`role` is `production` or `runner_up`."""
    words = TRADES[trade]
    which = "The current policy" if role == "production" else "The next best"
    name = policy_name(policy, thresholding)
    performance = _performance(net_tpr, fpr, words)
    return f"{which}, {name}, {performance}."


@TEMPLATES.add
def cost_of_exploring(finding: Finding, names: Names, *, n_released: int, n_bad: int, trade: str = NEUTRAL) -> str:
    words = TRADES[trade]
    return f"That is after letting {n_released:,} of the {n_bad:,} {words.bad_cases} through to learn from."


@TEMPLATES.add
def lead_over_runner_up(finding: Finding, names: Names, *, is_significant: bool) -> str:
    if is_significant:
        return "The recommended policy's lead over the next best is statistically significant."
    return "The recommended policy's lead over the next best is not statistically significant."


@TEMPLATES.add
def policy_may_exceed_limit(finding: Finding, names: Names) -> str:
    return MAY_EXCEED_LIMIT


@TEMPLATES.add
def too_few_rounds_to_compare(finding: Finding, names: Names) -> str:
    return "The policies cannot be compared yet: they differ only from the replay's second round with a model."


@TEMPLATES.add
def no_bad_cases_to_compare(finding: Finding, names: Names, *, trade: str = NEUTRAL) -> str:
    words = TRADES[trade]
    return f"No policy can be recommended: there is no {words.bad_case} to compare them on."


@TEMPLATES.add
def no_policy_holds_limit(finding: Finding, names: Names, *, untried: Sequence[str]) -> str:
    sentence = (
        "No listed policy can be recommended: none that a team can follow keeps the false positive rate within its "
        "limit."
    )
    if untried:
        sentence += f" Add {joined(untried)} to feedback.policies."
    return sentence


# Evasion, and adaptive fraudsters


@TEMPLATES.add
def evasion(
    finding: Finding,
    names: Names,
    *,
    feature: str,
    tpr_before: float,
    tpr_after: float,
    span: Sequence[str],
    trade: str = NEUTRAL,
) -> str:
    words = TRADES[trade]
    column = quoted(names.column(feature))
    periods = name_periods(span)
    before = percent(tpr_before)
    after = percent(tpr_after)
    loss = _figure(finding, finding.value)
    return (
        f"The model relies most on {column}. If the {words.bad_cases} in {periods} had been made to look like the "
        f"others on it, the share of them that is {words.stopped} would go from {before} to {after}. "
        f"The loss is {loss} of all {words.bad_cases}."
    )


@TEMPLATES.add
def evasion_untested(finding: Finding, names: Names, *, reason: str) -> str:
    return f"It could not be tested what the model loses if one feature is disguised: {explain(reason)}."


@TEMPLATES.add
def adaptive_not_run(finding: Finding, names: Names) -> str:
    return (
        "The adaptive-fraudster experiment needs good and bad cases in training and in the last period, "
        "and good cases in the period before that."
    )


# The bias taxonomy


@TEMPLATES.add
def bias_detected(finding: Finding, names: Names, *, condition: str, n_detected: int, n_periods: int) -> str:
    when = _periods_tested(n_periods)
    if n_periods > 1:
        when = f"{n_detected} of {when}"
    claim = _groups_differ(finding, names, condition)
    return f"In {when}, {claim}."


@TEMPLATES.add
def bias_weakly_detected(finding: Finding, names: Names, *, condition: str, n_periods: int) -> str:
    when = _periods_tested(n_periods)
    claim = _groups_differ(finding, names, condition)
    return f"In {when}, there is a weak sign that {claim}. With so many tests it could be chance."


@TEMPLATES.add
def bias_not_detected(finding: Finding, names: Names, *, condition: str, n_periods: int) -> str:
    when = _periods_tested(n_periods)
    claim = _groups_differ(finding, names, condition)
    return f"In {when}, there is no sign that {claim}."


@TEMPLATES.add
def bias_untested(finding: Finding, names: Names, *, condition: str, reason: str | None) -> str:
    claim = _groups_differ(finding, names, condition)
    return f"It could not be tested whether {claim}: {explain(reason)}."


@TEMPLATES.add
def bias_aspect_untested(finding: Finding, names: Names, *, aspect: str, reason: str | None) -> str:
    return f"{_MAY_BE_MISSED}. For at least one group, no test of {_ASPECTS[aspect]} was possible: {explain(reason)}."


@TEMPLATES.add
def bias_underpowered(finding: Finding, names: Names, *, multiple: int) -> str:
    return f"{_MAY_BE_MISSED}: it would take about {multiple:,} times as many cases to detect one."


@TEMPLATES.add
def bias_tests_sampled(finding: Finding, names: Names, *, n_rows: int) -> str:
    return (
        f"The rates count all {n_rows:,} rows. "
        f"The tests for kinds of bias rest on a random sample of {count(finding.value)}."
    )


def _groups(finding: Finding, names: Names) -> str:
    assert finding.attribute is not None
    return f"the groups by {names.column(finding.attribute)}"


def _groups_in_periods(finding: Finding, names: Names, span: Sequence[str]) -> str:
    groups = _groups(finding, names)
    return f"In {name_periods(span)}, among {groups}"


def _groups_differ(finding: Finding, names: Names, condition: str) -> str:
    groups = _groups(finding, names)
    return f"{groups} differ {DIFFERENCES[condition]}"


def _periods_tested(n_periods: int) -> str:
    if n_periods == 1:
        return "the one period tested"
    return f"the {n_periods} periods tested"


def _figure(finding: Finding, figure: float | None) -> str:
    """In the finding's unit, with the digits that tell it from its limit."""
    show = beside(finding.limit, as_percent=finding.unit == "share")
    return show(figure)


def rate_in_words(rate: Sequence[float | None]) -> str:
    value, low, high = rate
    if value is None:
        return f"between {percent(low)} and {percent(high)}"
    return percent(value)


def _between(finding: Finding) -> str:
    low = _figure(finding, finding.low)
    high = _figure(finding, finding.high)
    return f"between {low} and {high}"


def _performance(net_tpr: float | None, fpr: float, words: Trade) -> str:
    stopped = f"{words.stops} {percent(net_tpr)} of {words.bad_cases}"
    return f"{stopped} and {words.declines} {percent(fpr)} of {words.good_cases}"
