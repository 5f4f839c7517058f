"""The policies in words, and the one that a replay advises."""

from auditloop.audits.feedback.report import stored
from auditloop.audits.feedback.report.messages import MAY_EXCEED_LIMIT
from auditloop.audits.feedback.report.money_part import policy_costs_change
from auditloop.audits.feedback.report.terms import policy_name
from auditloop.audits.feedback.report.trade import NEUTRAL, TRADES, Trade
from auditloop.core.wording.figures import percent
from auditloop.reports.kit.view import Row, Source, having


def describe_policy(policy: str, settings: Row, trade: Trade = TRADES[NEUTRAL]) -> str:
    """What a team that follows it does."""
    precision = settings.get("precision")
    counted_as_good = "they"
    if precision and precision[0]:
        share = _as_given(1 - precision[0])
        counted_as_good = f"{share} of them"
    explored = _as_given(settings["explore_rate"])
    descriptions = {
        "assume_unfavourable": f"retrain with every {trade.declined} {trade.case} recorded as {trade.bad}",
        "oracle": "retrain on the true outcomes, which no real team has; it is only a yardstick",
        "drop": f"retrain without the {trade.declined_cases}",
        "explore": f"let {explored} of the {trade.declined_cases} through at random, to learn their outcomes",
        "worst_case": f"retrain without the {trade.declined_cases}, and set the threshold as if {counted_as_good} "
        f"were {trade.good}",
    }
    return descriptions[policy]


def policy_advice(source: Source) -> str | None:
    """The recommended policy, with its price against production's, which is listed first."""
    trade = stored.trade(source)
    policies = source.rows("feedback_policies")
    recommended = having(policies, recommended=True)
    if not recommended:
        return None
    current = policies[0]
    best = recommended[0]
    policy = best["policy"]
    name = policy_name(policy, best["thresholding"])
    description = describe_policy(policy, source.config["feedback"], trade)
    if best is current:
        action = "Keep"
        effect = _performance(best, trade)
    else:
        action = "Change to"
        effect = _effect_of_change(current, best, trade)
    advice = f"{action} the policy {name} ({description}). In the later rounds of the replay, {effect}"
    if best["lost"] is not None:
        advice += f" {policy_costs_change(source, current, best)}"
    is_undetermined = having(source.findings("feedback"), check="recommendation", status="undetermined")
    if is_undetermined:
        advice += f" {MAY_EXCEED_LIMIT}"
    return advice


def _performance(policy: Row, trade: Trade) -> str:
    declined = percent(policy["fpr_true"])
    stopped = percent(policy["tpr_net"])
    return f"it {trade.declines} {declined} of {trade.good_cases} and {trade.stops} {stopped} of {trade.bad_cases}."


def _effect_of_change(current: Row, best: Row, trade: Trade) -> str:
    declined = _from_to("fpr_true", current, best)
    stopped = _from_to("tpr_net", current, best)
    effect = f"the share of {trade.good_cases} that is {trade.declined} goes {declined}."
    if best["tpr_net"] < current["tpr_net"]:
        return f"{effect} The price: the share of {trade.bad_cases} that is {trade.stopped} falls {stopped}."
    return f"{effect} The share of {trade.bad_cases} that is {trade.stopped} goes {stopped}."


def _from_to(column: str, current: Row, best: Row) -> str:
    before = percent(current[column])
    after = percent(best[column])
    return f"from {before} to {after}"


def _as_given(share: float) -> str:
    """A setting, with no digit added or lost."""
    return f"{100 * share:g}%"
