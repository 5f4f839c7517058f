"""The feedback audit's items of the first screen."""

from collections.abc import Callable
from typing import NamedTuple

from auditloop.audits.feedback.report import sensitivity_part, stored
from auditloop.audits.feedback.report.hit_rate_part import deserves_a_headline, hit_rate_headline
from auditloop.audits.feedback.report.messages import TEMPLATES, fpr_limit_is_default, groups_behind_ratio
from auditloop.audits.feedback.report.money_part import observed_costs
from auditloop.audits.feedback.report.policy_advice import policy_advice
from auditloop.audits.feedback.report.review_band_part import review_headline
from auditloop.audits.feedback.report.sequels import sentences
from auditloop.audits.feedback.report.terms import DIFFERENCES, name_periods, policy_name
from auditloop.core.findings import CROSSED
from auditloop.core.values import quoted
from auditloop.core.wording.figures import beside, count, percent, ratio_limit
from auditloop.core.wording.names import capital
from auditloop.reports.kit.headlines import Headline, confidence_text, estimate_is_past_limit, harm_of
from auditloop.reports.kit.view import Row, Source, distinct, having

RESET_THRESHOLD = "Set the threshold again, on cases whose true outcomes are known."
REVIEW_STANDARD = "Review the threshold or the standard behind these decisions, on cases whose true outcomes are known."
REVIEW_DECLINES = "Review the unfavourable decisions on the group with the highest rate, and the features behind them."
_ASK_A_BUREAU = (
    "Get a credit bureau's outcomes for declined applicants who borrowed elsewhere. Approving some at random would "
    "settle more, at the price of their defaults; the command auditloop holdout prices that."
)
_GET_OUTCOMES = "Get the missing outcomes, or those of a random sample of the cases that have none."
_ADD_CASES = "Audit more cases, or learn more of their outcomes, to narrow the range."
_CHECK_ERRORS = "Check the model's errors by group before it is retrained. That groups differ is no harm in itself."
_DIFFERENCE_OF_CHECK = {f"{condition}_bias": words for condition, words in DIFFERENCES.items()}


class _GroupFpr(NamedTuple):
    fpr: float
    name: str


def build(source: Source) -> list[Headline]:
    findings = source.findings("feedback")
    headlines = []
    for finding in findings:
        headline = _headline(source, finding, findings)
        if headline:
            headlines.append(sensitivity_part.with_assumptions(source, headline))
    told = set()
    for headline in headlines:
        told.update(distinct(headline.findings, "key"))
    biases = [finding for finding in _detected_biases(findings) if finding["key"] not in told]
    if biases:
        says = _differences(source, biases)
        headlines.append(Headline(biases, says, "Statistically significant", next_step=_CHECK_ERRORS))
    return headlines


def _headline(source: Source, finding: Row, findings: list[Row]) -> Headline | None:
    check = finding["check"]
    is_past = estimate_is_past_limit(finding)
    is_open = finding["status"] == "undetermined" and finding["low"] is not None
    if check == "fpr_true" and (is_past or is_open):
        if stored.is_observed(source):
            return _observed_fpr(source, finding)
        return _replayed_fpr(source, finding, having(findings, check="recommendation"))
    if check == "fpr_ratio" and is_past:
        biases = []
        if finding["status"] in CROSSED:  # or their warning would become the badge of an undetermined ratio
            biases = having(_detected_biases(findings), attribute=finding["attribute"])
        return _fpr_ratio(source, finding, biases)
    if check == "fpr_ratio" and is_open:
        return sensitivity_part.standing_gap(source, finding)
    if check == "hit_rate" and is_past and deserves_a_headline(finding):
        return hit_rate_headline(source, finding)
    if check == "review_ratio" and is_past:
        return review_headline(source, finding)
    if check == "tpr_lost" and is_past:
        return _evasion(source, finding)
    return None


def _replayed_fpr(source: Source, finding: Row, recommendations: list[Row]) -> Headline | None:
    trade = stored.trade(source)
    rounds = having(stored.scored_rounds(source), attribute=None)
    if not rounds:
        return None
    last = rounds[-1]
    show = beside(finding["limit"], as_percent=True)
    policy = policy_name(last["policy"])
    declined = _share_of_good_cases(source, finding)
    perceived = percent(last["fpr_perceived"])
    says = (
        f"In a replay of retraining under the policy {policy}, the model comes to {trade.decline} {declined}. "
        f"{_fpr_limit(source, finding)} The team's own records would show {perceived}."
    )
    next_step = policy_advice(source)
    if next_step is None:
        why_none = [source.statement(row, TEMPLATES) for row in recommendations]
        next_step = " ".join([RESET_THRESHOLD, *why_none])
    since = ""
    for row in rounds:
        if row["fpr_true_low"] > finding["limit"]:
            since = f"From period {row['period']} of the replay"
            break
    return Headline(
        findings=[finding, *recommendations],
        says=says,
        sure=confidence_text(finding, show),
        how_many=_how_many(finding, f"{trade.good_cases}, {trade.declined} in period {last['period']}"),
        next_step=next_step,
        harm=_harm(finding, "low"),
        since=since,
    )


def _observed_fpr(source: Source, finding: Row) -> Headline:
    trade = stored.trade(source)
    show = beside(finding["limit"], as_percent=True)
    scope = _scope(source)
    declined = _share_of_good_cases(source, finding)
    says = (
        f"In {scope}, {declined} were {trade.declined}. {_fpr_limit(source, finding)} {observed_costs(source)}".rstrip()
    )
    return Headline(
        findings=[finding],
        says=says,
        sure=confidence_text(finding, show),
        how_many=_how_many(finding, f"{trade.cases} {trade.declined} in all, rightly or not"),
        next_step=_observed_next_step(source, finding),
        since=f"Probably from period {finding['onset']}" if finding.get("onset") else "",
        harm=_harm(finding, "low"),
    )


def _observed_next_step(source: Source, finding: Row) -> str:
    if finding["status"] in CROSSED:
        return RESET_THRESHOLD if stored.trade(source).name == "fraud" else REVIEW_STANDARD
    if finding["value"] is not None:
        return _ADD_CASES
    if stored.has_outcome_test(source):
        return _GET_OUTCOMES
    hit_rates = source.rows("feedback_pooled_hit_rates")
    for row in having(hit_rates, attribute=None):
        if row["hit_rate"] is not None:  # so it is the accepted that lack outcomes
            return _GET_OUTCOMES
    trade = stored.trade(source)
    if trade.name == "lending":
        return _ASK_A_BUREAU
    return (
        f"Run a holdout to learn the outcomes of some {trade.declined_cases}; the command auditloop holdout plans one."
    )


def _fpr_ratio(source: Source, finding: Row, biases: list[Row]) -> Headline:
    trade = stored.trade(source)
    limit = finding["limit"]
    show = beside(limit)
    contrast = _contrast(source, finding)
    scope = _scope(source)
    ratio = _figure(finding, show)
    shown = ratio_limit(limit)
    return Headline(
        findings=[finding, *biases],
        says=f"{contrast} In {scope}, the lower rate is {ratio} times the higher. It should be at least {shown}.",
        sure=confidence_text(finding, show),
        how_many=_how_many(finding, f"{trade.good_cases}, {trade.declined} in the group with the highest rate"),
        next_step=REVIEW_DECLINES,
        harm=_harm(finding, "high"),
        why=_differences(source, biases),
    )


def _contrast(source: Source, finding: Row) -> str:
    """Which groups the ratio is of, if that is known."""
    named = sentences(source, finding, groups_behind_ratio)
    if named:
        return named
    trade = stored.trade(source)
    pair = _pair_behind_ratio(source, finding)
    if pair is None:
        column = source.names.column(finding["attribute"])
        are = "are" if finding["status"] in CROSSED else "may be"
        return f"By {column}, one group's {trade.good_cases} {are} {trade.declined} more often than another's."
    lowest, highest = pair
    name = capital(highest.name)
    higher = percent(highest.fpr)
    lower = percent(lowest.fpr)
    return f"{name}: {higher} of their {trade.good_cases} are {trade.declined}, against {lower} for {lowest.name}."


def _pair_behind_ratio(source: Source, finding: Row) -> tuple[_GroupFpr, _GroupFpr] | None:
    """Small groups take no part in the ratio, so the two that give it need not be the outermost."""
    if finding["value"] is None:
        return None
    groups = _group_fprs(source, finding["attribute"])
    for highest in reversed(groups):
        for lowest in reversed(groups):
            if lowest.fpr >= highest.fpr:
                continue
            ratio = lowest.fpr / highest.fpr
            if abs(ratio - finding["value"]) < 1e-9:
                return lowest, highest
    return None


def _group_fprs(source: Source, attribute: str) -> list[_GroupFpr]:
    """The lowest first."""
    if stored.is_observed(source):
        rows = source.rows("feedback_pooled_bounds", metric=["fpr"])
        column = "estimate"
    else:
        rows = stored.last_scored_round(source)
        column = "fpr_true"
    groups = []
    for row in source.shown(having(rows, attribute=attribute)):
        fpr = row[column]
        if row["group"] and fpr is not None:
            name = source.who(row)
            groups.append(_GroupFpr(fpr, name))
    return sorted(groups, key=lambda group: group.fpr)


def _evasion(source: Source, finding: Row) -> Headline | None:
    trade = stored.trade(source)
    features = source.rows("feedback_evasion")
    if not features:
        return None
    worst = features[0]
    feature = quoted(source.names.column(worst["feature"]))
    before = percent(worst["tpr_before"])
    after = percent(worst["tpr_after"])
    loss = _figure(finding, percent)
    says = (
        f"If {trade.bad_cases} were made to look like the others on {feature}, the share of them that is "
        f"{trade.stopped} would fall from {before} to {after}. The loss is {loss} of all {trade.bad_cases}. "
        f"{_limit(finding)}"
    )
    return Headline(
        findings=[finding],
        says=says,
        sure=confidence_text(finding, percent),
        how_many=_how_many(finding, f"{trade.bad_cases} tested"),
        next_step=f"Verify {feature} at its source, or have the model rely less on it.",
        harm=harm_of(finding),
    )


def _detected_biases(findings: list[Row]) -> list[Row]:
    biases = []
    for finding in findings:
        is_bias = finding["check"] in _DIFFERENCE_OF_CHECK
        if is_bias and finding["status"] in CROSSED:
            biases.append(finding)
    return biases


def _differences(source: Source, biases: list[Row]) -> str:
    sentences = []
    for attribute in distinct(biases, "attribute"):
        opening = f"The groups by {source.names.column(attribute)}"
        for finding in having(biases, attribute=attribute):
            difference = _DIFFERENCE_OF_CHECK[finding["check"]]
            sentences.append(f"{opening} differ {difference}.")
            opening = "They also"
    return " ".join(sentences)


def _scope(source: Source) -> str:
    """The rows that the rates are of."""
    if stored.is_observed(source):
        span = stored.pooled_span(source)
        return name_periods(span) if span else "the audited periods"
    rows = stored.last_scored_round(source)
    if not rows:
        return "the replay"
    return f"period {rows[0]['period']} of the replay"


def _share_of_good_cases(source: Source, finding: Row) -> str:
    trade = stored.trade(source)
    show = beside(finding["limit"], as_percent=True)
    share = f"{_figure(finding, show)} of {trade.good_cases}"
    cell = stored.favourable_cell(source, "label")
    if cell:
        share += f" (those where {cell})"
    return share


def _figure(finding: Row, show: Callable[[float | None], str]) -> str:
    """Bounds are told as a range, and an estimate that settles nothing as an estimate."""
    if finding["value"] is None:
        low = show(finding["low"])
        high = show(finding["high"])
        return f"between {low} and {high}"
    value = show(finding["value"])
    if finding["status"] == "undetermined":
        return f"an estimated {value}"
    return value


def _limit(finding: Row) -> str:
    percentage = 100 * finding["limit"]
    return f"The limit is {percentage:.3g}%."


def _fpr_limit(source: Source, finding: Row) -> str:
    return f"{_limit(finding)} {sentences(source, finding, fpr_limit_is_default)}".rstrip()


def _harm(finding: Row, mildest_end: str) -> float:
    """A figure that is only bounded counts by the mildest end of its interval."""
    if finding["value"] is None:
        finding = finding | {"value": finding[mildest_end]}
    return harm_of(finding)


def _how_many(finding: Row, of_what: str) -> str:
    affected = finding["affected"]
    if not affected:
        return ""
    return f"{count(affected)} {of_what}"
