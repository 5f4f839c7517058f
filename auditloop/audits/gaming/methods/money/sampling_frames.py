"""Whose reports of an outcome or a code are to be reviewed, and what each is worth if it is false."""

from dataclasses import replace

import numpy as np
import pandas as pd

from auditloop.audits.gaming.config import GamingConfig
from auditloop.audits.gaming.inputs.columns import PAID, WEIGHT
from auditloop.audits.gaming.inputs.scopes import Scope
from auditloop.audits.gaming.methods.flags import AgentOutcome, cells_where
from auditloop.audits.gaming.methods.money.at_stake import MoneyAtStake
from auditloop.audits.gaming.methods.money.review_sample import SamplingFrame
from auditloop.audits.gaming.methods.money.uplift import Uplift

ONE_LEVEL = 0.75  # of the uplift; with a smaller step to the next level, a yes could mean either


def choose_for_review(is_flagged: np.ndarray, rank: np.ndarray, config: GamingConfig) -> list[AgentOutcome]:
    """By rank: every flag and, where `review` asks for them, the top agents too."""
    is_chosen = is_flagged.copy()
    if config.review and not config.codes:
        by_rank = np.argsort(rank.ravel(), kind="stable")
        top = by_rank[: config.review]
        is_chosen[top] |= ~np.isnan(rank[top])
    unranked_last = np.where(np.isnan(rank), np.inf, rank)
    return sorted(cells_where(is_chosen), key=unranked_last.__getitem__)


def sampling_frame(
    scope: Scope,
    cell: AgentOutcome,
    reports: pd.DataFrame,
    money: MoneyAtStake,
    rank: float,
    is_flagged: bool,
) -> SamplingFrame:
    """`reports` are the agent's, since its onset. There is at least one."""
    reported = reports["reported"].to_numpy()
    paid = reports[PAID].to_numpy()
    if scope.config.payment:
        paid = reported * scope.config.payment
    unknown = np.full(len(paid), np.nan)
    n_reports = reports[WEIGHT] @ reported
    frame = SamplingFrame(
        agent=scope.names[cell.agent],
        outcome=scope.outcomes[cell.outcome],
        cases=reports,
        paid=paid,
        uplift=unknown,
        uplift_low=unknown,
        false_share=money.excess_cases.value[cell] / n_reports,
        rank=rank,
        is_flagged=is_flagged,
    )
    if not (frame.has_money and scope.binary):  # a verdict that an amount is too high does not say by how much
        return frame
    uplift, uplift_low = _value_of_a_yes(money.uplift, cell, frame.size_measure)
    return replace(frame, uplift=uplift, uplift_low=uplift_low)


def _value_of_a_yes(uplift: Uplift, cell: AgentOutcome, paid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By case, what it was overpaid if its report is false, and the least that this is.

    Where reports may each have been raised by one level or by several, only the least is known.
    """
    value = uplift.amount.value[cell]
    least = uplift.amount.low[cell]
    level_step = uplift.level_step[cell]
    if level_step < least:
        least = level_step
    if level_step < ONE_LEVEL * value:
        value = np.nan
    price = uplift.price[cell]
    return _by_case(value, price, paid), _by_case(least, price, paid)


def _by_case(uplift: float, price: float, paid: np.ndarray) -> np.ndarray:
    """A flat addition or, given a `price`, that share of what the case was paid."""
    overpaid = np.full(len(paid), uplift)
    if price > 0:
        overpaid = paid * uplift / price
    return overpaid.clip(0, paid).round(2)
