"""`auditloop holdout`: inputs -> plan -> advice."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from auditloop.audits.base import Advice, HoldoutRequest, Inputs
from auditloop.audits.feedback.config import FeedbackConfig, observed_fpr_limit
from auditloop.audits.feedback.inputs.history import periods_in
from auditloop.audits.feedback.inputs.log import LogReader
from auditloop.audits.feedback.methods.holdout_design import HoldoutPlan, HoldoutPlanner, pilot_periods
from auditloop.audits.feedback.methods.log_summary import LogSummary
from auditloop.audits.feedback.report.holdout_advice import HoldoutPrice, holdout_advice
from auditloop.audits.feedback.report.trade import TRADES
from auditloop.core import values
from auditloop.core.errors import InputError
from auditloop.core.trades import infer_trade
from auditloop.data.quality import special_values


@dataclass(frozen=True)
class _BandingScore:
    name: str | None  # None if there is no score, so that all rows are in one band
    values: np.ndarray


def plan_holdout(inputs: Inputs, config: FeedbackConfig, request: HoldoutRequest) -> Advice:
    cost = config.amount if request.cost is None else request.cost
    if request.budget and cost is None:
        raise InputError("--budget needs --cost, or feedback.amount. For a number of rows, give --rows.")
    reader = LogReader.of(inputs.rows, config, inputs.roles)
    if reader.only_declined_have_labels:
        raise InputError(
            "A holdout learns the outcomes of the cases with the unfavourable decision, and this log has those, as "
            "with searches. It is the others that lack them. The audit compares hit rates, which takes no holdout."
        )
    summary = LogSummary.of(inputs.rows, reader)
    _require_both_decisions(summary)
    select_pilot = partial(_declined_in, reader, pilot_periods(summary))
    frame = inputs.rows.gather(select_pilot)
    score = _score(frame, inputs)
    losses = _losses(frame, cost)
    planner = HoldoutPlanner.of(summary, config.precision)
    planner = _in_bands(planner, reader, frame, score.values, losses)
    trade = TRADES[config.trade or infer_trade(inputs.roles)]
    limit = observed_fpr_limit(config, inputs.limits, trade.name)
    plan = _plan(planner, request, limit.bound if limit else _share_declined(summary))
    price = None
    if config.amount:
        by_amount = _in_bands(planner, reader, frame, score.values, _losses(frame, config.amount))
        n_good = plan.declined * plan.propensity - plan.expected_bad
        price = HoldoutPrice(plan.expected_cost.sum(), n_good @ by_amount.loss, config.margin, inputs.project.currency)
    return holdout_advice(planner, plan, score.name, cost is not None, price, trade)


def _plan(planner: HoldoutPlanner, request: HoldoutRequest, limit: float) -> HoldoutPlan:
    if request.budget:
        plan = planner.for_budget(request.budget)
        _require_at_most(plan.expected_cost.sum(), request.budget)
        return plan
    if request.rows:
        plan = planner.for_rows(request.rows)
        _require_at_most(plan.n_released, request.rows)
        return plan
    if not request.width:
        return planner.for_limit(limit)
    if request.width < planner.least_width:
        raise InputError(
            f"No holdout gives a width of {request.width:g} on one period's rows: with every label known it is "
            f"{planner.least_width:.2g}. Ask for more, or use a longer data.period."
        )
    return planner.for_width(request.width)


def _share_declined(summary: LogSummary) -> float:
    """With no limit to settle, this gives the size of the rate that is to be measured."""
    n = summary.everyone(summary.newest_mature).n
    return n.declined / (n.declined + n.accepted)


def _require_at_most(price: float, most: float) -> None:
    if price > most:
        raise InputError(f"The smallest holdout that tells anything takes {price:,.0f}, not {most:,.0f}.")


def _require_both_decisions(summary: LogSummary) -> None:
    period = summary.newest_mature
    n = summary.everyone(period).n
    if not 0 < n.declined < n.all:
        raise InputError(f"A holdout needs declined and accepted rows, and period {period} lacks one.")


def _declined_in(reader: LogReader, periods: list[str], frame: pd.DataFrame) -> pd.DataFrame:
    is_declined = reader.read(frame).declined
    period = periods_in(frame, reader.config, reader.roles)
    return frame[is_declined & period.isin(periods)]


def _in_bands(
    planner: HoldoutPlanner, reader: LogReader, frame: pd.DataFrame, scores: np.ndarray, losses: np.ndarray
) -> HoldoutPlanner:
    """`frame` has the declined rows of the pilot periods, of which the planner's is the last."""
    log = reader.read(frame)
    period = periods_in(frame, reader.config, reader.roles)
    in_period = np.asarray(period == planner.period)
    is_labelled = ~np.isnan(log.bad)
    in_pilot = log.released & is_labelled
    has_score = np.isfinite(scores[in_period])
    if not has_score.any():
        scores = np.zeros(len(frame))
    return planner.in_bands(
        declined=log.where(in_period),
        scores=scores[in_period],
        losses=losses[in_period],
        pilot=log.where(in_pilot),
        pilot_scores=scores[in_pilot],
    )


def _score(frame: pd.DataFrame, inputs: Inputs) -> _BandingScore:
    logged = inputs.roles.score
    if logged:
        scores = values.numbers(frame[logged.column])
        codes = special_values.score_codes(scores)
        return _BandingScore(logged.column, special_values.without(scores, codes))
    if inputs.model:
        model_scores = inputs.model.score(frame)
        if model_scores is not None:
            return _BandingScore("the model's score", model_scores)
    return _BandingScore(None, np.zeros(len(frame)))


def _losses(frame: pd.DataFrame, cost: float | str | None) -> np.ndarray:
    """What each row would cost if it were released and went bad. `cost` is one amount for all, or a column."""
    if cost is None:
        return np.ones(len(frame))
    if not isinstance(cost, str):
        return np.full(len(frame), cost)
    column = frame[cost]
    is_empty = column.isna().all()
    if is_empty or not values.is_numeric(column):
        raise InputError(f"--cost: the column {cost!r} must hold amounts.")
    amounts = values.numbers(column)
    codes = special_values.amount_codes(amounts)
    amounts = special_values.without(amounts, codes)
    mean = np.nanmean(amounts)
    amounts = np.nan_to_num(amounts, nan=mean)
    return amounts.clip(min=0)
