"""What `auditloop holdout` says."""

from itertools import pairwise

import numpy as np

from auditloop.audits.base import Advice, HoldoutRequest, Inputs
from auditloop.audits.feedback.config import FeedbackConfig, built_in_limits
from auditloop.audits.feedback.history import History
from auditloop.audits.feedback.holdout import Plan, Planner
from auditloop.audits.feedback.log import Log
from auditloop.core import values
from auditloop.core.errors import InputError
from auditloop.core.periods import ALL


def advise(inputs: Inputs, config: FeedbackConfig, request: HoldoutRequest) -> Advice:
    history = History.of(inputs.frame, config, inputs.roles)
    log = Log.of(history, config, inputs.roles)
    score_name, score = _score(history, inputs)
    planner = Planner.of(history, log, config, score, _amounts(history, request.cost))
    if request.rows or request.budget:
        plan = planner.for_budget(request.rows, request.budget)
    else:
        limit = inputs.limits.get("feedback.fpr_true") or built_in_limits(config.target_fpr)["fpr_true"]
        plan = planner.for_width(request.width, limit.bound)
    priced = request.cost is not None
    bands = []
    for place, (low, high) in enumerate(pairwise([None, *planner.edges.tolist(), None])):
        band = {"from": low, "under": high, "blocked": int(plan.blocked[place]), "chance": float(plan.chance[place])}
        band["let_through"] = round(plan.blocked[place] * plan.chance[place])
        bands.append(band | {"fraud": round(plan.fraud[place], 1), "cost": round(plan.cost[place]) if priced else None})
    summary = {
        "period": planner.period,
        "score": score_name,
        "width": plan.width,
        "blocked": plan.n_blocked,
        "let_through": round(plan.n_let_through),
        "fraud": round(plan.fraud.sum(), 1),
        "cost": round(plan.cost.sum()) if priced else None,
        "bands": bands,
    }
    return Advice(summary, _lines(planner, plan, bands, score_name, priced))


def _score(history: History, inputs: Inputs) -> tuple[str | None, np.ndarray | None]:
    if logged := inputs.roles.score:
        return logged.column, values.numbers(history.frame[logged.column])
    if inputs.model and (score := inputs.model.score(history.frame)) is not None:
        return "the model's score", score
    return None, None


def _amounts(history: History, cost: float | str | None) -> np.ndarray | None:
    if not isinstance(cost, str):
        return None if cost is None else np.full(len(history.frame), cost)
    column = history.frame[cost]
    if not values.is_numeric(column) or column.isna().all():
        raise InputError(f"--cost: the column {cost!r} must hold amounts.")
    return values.numbers(column.fillna(column.mean())).clip(min=0)


def _lines(planner: Planner, plan: Plan, bands: list[dict], score_name: str | None, priced: bool) -> list[str]:
    like = "as many rows as the log has" if planner.period == ALL else f"a period like {planner.period}"
    table = [[score_name or "Band", "Blocked", "Chance", "Let through", "Fraud", *["Cost"] * priced]]
    for band in bands:
        figures = [f"{band['blocked']:,}", f"{band['chance']:g}", f"{band['let_through']:,}", f"{band['fraud']:,.1f}"]
        table.append([_band_name(band["from"], band["under"]), *figures, *([f"{band['cost']:,}"] if priced else [])])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    price = f", which cost about {plan.cost.sum():,.0f}" if priced else ""
    lines = [
        f"In {like}, let about {plan.n_let_through:,.0f} of the {plan.n_blocked:,} blocked rows through.",
        f"Nine times in ten or more, the false positive rate's 95% interval is then at most {plan.width * 100:.2f} "
        "points wide, once the labels are in.",
        f"Expect about {plan.fraud.sum():,.0f} frauds among them{price} (going by: {planner.basis}).",
        "",
        *("  " + "  ".join(map(str.rjust, row, widths)) for row in table),
        "",
        "Let each blocked row through at random, with its band's chance. Log that chance for every blocked row, and",
        "whether it was let through; name the two columns in feedback.propensity and feedback.released.",
    ]
    if score_name is None:
        lines.append("With data.score, the plan goes by score band.")
    return lines if priced else [*lines, "With --cost, the plan has a price."]


def _band_name(low: float | None, high: float | None) -> str:
    if low is None:
        return "all" if high is None else f"under {values.show(high)}"
    return f"{values.show(low)} and over" if high is None else f"{values.show(low)} to under {values.show(high)}"
