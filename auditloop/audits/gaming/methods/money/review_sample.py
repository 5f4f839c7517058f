"""Which cases to review: a stratified random sample of an agent's reports, with allocation in proportion to money."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditloop.audits.gaming.config import GamingConfig
from auditloop.audits.gaming.inputs.columns import PAID, PERIOD
from auditloop.audits.gaming.inputs.scopes import Scope
from auditloop.audits.gaming.methods.flags import AgentOutcome, cells_where
from auditloop.audits.gaming.methods.money.uplift import Uplift
from auditloop.stats.seeds import generator

MAX_STRATA = 4
MIN_DRAWN = 5  # from a stratum, on average
ONE_LEVEL = 0.75  # of the uplift; with a smaller step to the next level, a yes could mean either


@dataclass(frozen=True)
class ReviewSample:
    """Arrays are by case drawn."""

    cell: AgentOutcome
    cases: pd.DataFrame  # their encoded rows, with what was `reported`
    periods: list[str]  # of all the cases that they were drawn from, in order
    strata: pd.DataFrame  # as `draw_stratified` gives them
    paid: np.ndarray
    uplift: np.ndarray  # what a verdict of yes counts
    uplift_low: np.ndarray  # what it counts in the lower bound


class _Stratum(NamedTuple):
    cases: np.ndarray
    n_drawn: int


def choose_for_review(is_flagged: np.ndarray, rank: np.ndarray, config: GamingConfig) -> list[AgentOutcome]:
    """By rank: every flag and, without `codes`, the top `review` agents too."""
    is_chosen = is_flagged.copy()
    if not config.codes:
        by_rank = np.argsort(rank.ravel(), kind="stable")
        top = by_rank[: config.review]
        is_chosen[top] |= ~np.isnan(rank[top])
    unranked_last = np.where(np.isnan(rank), np.inf, rank)
    return sorted(cells_where(is_chosen), key=unranked_last.__getitem__)


def review_sample(
    scope: Scope,
    cell: AgentOutcome,
    reports: pd.DataFrame,
    uplift: Uplift,
    seed: int,
) -> ReviewSample | None:
    """`reports` are the agent's, since its onset. None if no case is drawn."""
    config = scope.config
    reported = reports["reported"].to_numpy()
    paid = reports[PAID].to_numpy()
    if config.payment:
        paid = reported * config.payment
    has_money = not np.isnan(paid).all()
    size = reported
    if has_money:
        size = np.nan_to_num(paid, nan=np.nanmedian(paid))
    # A verdict that an amount is too high does not say by how much.
    of_yes = least_of_yes = np.full(len(paid), np.nan)
    if has_money and scope.binary:
        of_yes, least_of_yes = _value_of_a_yes(uplift, cell, size)
    agent = scope.names[cell.agent]
    outcome = scope.outcomes[cell.outcome]
    rng = generator(seed, "review", agent, outcome)
    strata = draw_stratified(size, config.cases, rng, least_of_yes)
    if strata.empty:
        return None
    if not has_money:
        strata["stratum_paid"] = np.nan
    drawn = strata.index
    periods = np.unique(reports[PERIOD])
    return ReviewSample(
        cell=cell,
        cases=reports.iloc[drawn],
        periods=[scope.timeline.periods[period] for period in periods if period >= 0],
        strata=strata,
        paid=paid[drawn],
        uplift=of_yes[drawn],
        uplift_low=least_of_yes[drawn],
    )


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


def draw_stratified(
    money: np.ndarray,
    n: int,
    rng: np.random.Generator,
    uplift_low: np.ndarray | None = None,
) -> pd.DataFrame:
    """The columns of review.csv that describe the strata, indexed by position in `money`. Stratum 1 has the largest."""
    if not n or not len(money):
        return pd.DataFrame()
    if uplift_low is None:
        uplift_low = np.full(len(money), np.nan)
    strata = _strata(money, n)
    parts = []
    for number, (cases, n_drawn) in enumerate(strata, start=1):
        drawn = rng.choice(cases, n_drawn, replace=False)
        columns = {
            "stratum": number,
            "strata": len(strata),
            "stratum_size": len(cases),
            "stratum_drawn": n_drawn,
            "stratum_paid": money[cases].sum(),
            "stratum_uplift_low": uplift_low[cases].sum(),
        }
        parts.append(pd.DataFrame(columns, np.sort(drawn)))
    return pd.concat(parts)


def _strata(money: np.ndarray, n: int) -> list[_Stratum]:
    """A certainty stratum of the cases so large that they would be drawn anyway. The rest are cut into equal sums."""
    largest_first = np.argsort(-money, kind="stable")
    if len(money) <= n:
        return [_Stratum(largest_first, len(money))]
    n_certain = _n_certain(money[largest_first], n)
    strata = []
    if n_certain:
        strata.append(_Stratum(largest_first[:n_certain], n_certain))
    n_left = n - n_certain
    n_strata = min(MAX_STRATA, max(1, n_left // MIN_DRAWN))
    parts = _equal_sums(largest_first[n_certain:], money, n_strata)
    allocation = _allocate(parts, money, n_left)
    strata += map(_Stratum, parts, allocation)
    return strata


def _n_certain(descending: np.ndarray, n: int) -> int:
    """The leading cases that each exceed their share of the money that is left. They get at most half of the draws."""
    ascending = np.flip(descending)
    money_left = np.flip(ascending.cumsum())
    draws_left = n - np.arange(n)
    is_large = descending[:n] * draws_left > money_left[:n]
    n_leading = int(is_large.cumprod().sum())
    return min(n_leading, n // 2)


def _equal_sums(largest_first: np.ndarray, money: np.ndarray, n_strata: int) -> list[np.ndarray]:
    """Equal amounts stay together."""
    descending = money[largest_first]
    cumulative = np.cumsum(descending)
    total = cumulative[-1]
    targets = total * np.arange(1, n_strata) / n_strata
    edges = descending[np.searchsorted(cumulative, targets)]
    cuts = np.searchsorted(-descending, -edges, side="right")
    parts = np.split(largest_first, np.unique(cuts))
    return [part for part in parts if len(part)]


def _allocate(parts: list[np.ndarray], money: np.ndarray, n: int) -> list[int]:
    """Two draws for each stratum, for its variance, and the rest by highest averages."""
    sums = np.array([money[part].sum() for part in parts])
    sizes = np.array([len(part) for part in parts])
    n_drawn = np.zeros(len(parts), dtype=int)
    for _ in range(n):
        priority = sums / (n_drawn + 1)
        priority[n_drawn < 2] = np.inf
        priority[n_drawn >= sizes] = -1
        n_drawn[priority.argmax()] += 1
    return n_drawn.tolist()
