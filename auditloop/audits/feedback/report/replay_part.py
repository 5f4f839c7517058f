"""The charts and grids of a replay."""

from auditloop.audits.feedback.config import DEFAULT_TARGET_FPR
from auditloop.audits.feedback.report import stored
from auditloop.audits.feedback.report.policy_advice import describe_policy
from auditloop.audits.feedback.report.series import (
    MAX_PERIODS,
    by_round,
    largest_segments,
)
from auditloop.audits.feedback.report.terms import POLICY_NAMES, policy_name
from auditloop.core.wording.figures import count, yes_no
from auditloop.core.wording.names import capital
from auditloop.reports.kit import charts
from auditloop.reports.kit.charts import Axis
from auditloop.reports.kit.view import Grid, Row, Source, distinct, having, plain, ranged

MAX_ROUNDS = 2 * MAX_PERIODS
_ROUND_AXIS = Axis("Round", "d")
_THRESHOLDINGS = {"global": "one for all", "per_group": "one for each group"}


def replay_part(source: Source) -> Row | None:
    trade = stored.trade(source)
    rounds = source.rows("feedback_rounds")
    if not rounds:
        return None
    settings = source.config["feedback"]
    policy = settings["policies"][0]
    thresholding = settings["thresholds"][0]
    target = settings.get("target_fpr") or DEFAULT_TARGET_FPR
    numbers = distinct(rounds, "round")
    rounds = source.rows(
        "feedback_rounds",
        round=numbers[-MAX_ROUNDS:],
        thresholding=[thresholding],
    )
    everyone = having(rounds, attribute=None)
    production = having(rounds, policy=policy)
    last_round = having(production, round=numbers[-1])
    descriptions = {}
    for listed in settings["policies"]:
        descriptions[policy_name(listed)] = describe_policy(listed, settings, trade)
    return {
        "policy": policy_name(policy),
        "descriptions": descriptions,
        "charts": _fpr_charts(source, production, target),
        "last": last_round[0],
        "groups": _groups_grid(source, last_round),
        "policy_charts": [
            _policy_chart(everyone, "fpr_true", trade.good_declined, {"target": target}),
            _policy_chart(everyone, "tpr_true", trade.bad_declined, {}),
        ],
        "policies": _policies_grid(source),
    }


def _fpr_charts(source: Source, rounds: list[Row], target: float) -> list[charts.Chart | None]:
    """The true and the perceived FPR of each segment, on one scale."""
    trade = stored.trade(source)
    segments = largest_segments(source, rounds)
    top = 1.5 * target
    for _, rows in segments:
        for row in rows:
            top = max(top, row["fpr_true_high"] or 0)
    axis = Axis(trade.good_declined, ".0%", domain=[0, top])
    drawn = []
    for name, rows in segments:
        points = by_round(rows, "fpr_true", "true")
        points += by_round(rows, "fpr_perceived", "as the team sees it")
        chart = charts.curves(name, points, _ROUND_AXIS, axis)
        drawn.append(chart)
    return drawn


def _groups_grid(source: Source, rows: list[Row]) -> Grid:
    trade = stored.trade(source)
    columns = {
        "Group": source.who,
        "Cases": plain("n", count),
        "False positive rate, as seen": ranged("fpr_perceived"),
        "True false positive rate": ranged("fpr_true"),
        trade.bad_declined: ranged("tpr_true"),
        "Outcomes recorded wrongly": ranged("label_noise"),
        "Note": plain("reason"),
    }
    return source.grid(rows, columns)


def _policy_chart(rounds: list[Row], column: str, measure: str, lines: dict[str, float]) -> charts.Chart | None:
    points = []
    for row in rounds:
        point = {
            "x": row["round"],
            "y": row[column],
            "series": POLICY_NAMES[row["policy"]],
        }
        points.append(point)
    axis = Axis(measure, ".0%")
    title = f"{measure} under each policy"
    return charts.curves(title, points, _ROUND_AXIS, axis, lines)


def _policies_grid(source: Source) -> Grid:
    trade = stored.trade(source)
    columns = {
        "Policy": _policy_cell,
        "Threshold": plain("thresholding", _THRESHOLDINGS.__getitem__),
        trade.good_declined: ranged("fpr_true"),
        "Within the limit": plain("holds_target", yes_no),
        trade.bad_stopped: ranged("tpr_net"),
        capital(f"{trade.bad_cases} let through on purpose"): plain("n_fraud_released", count),
    }
    return source.grid(source.rows("feedback_policies"), columns, labels=2)


def _policy_cell(row: Row) -> str:
    name = POLICY_NAMES[row["policy"]]
    if row["recommended"]:
        name += " (advised)"
    return name
