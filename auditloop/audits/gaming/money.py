"""Excess cases and what was paid for them, counted from the onset, and the one list of agents that they make."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.stats import norm

from auditloop.audits.gaming.coding import PAID, WEIGHT
from auditloop.audits.gaming.comparing import Compared
from auditloop.core.stats import ALPHA, share

_Z = norm.isf(ALPHA / 2)


def count_excess(compared: Compared) -> None:
    """Adds the columns to its agents."""
    agents = compared.agents
    if "expected_rate" not in agents:
        return
    weight = agents["weight"].to_numpy()
    observed, expected = (weight * agents[name].to_numpy() for name in ("observed_rate", "expected_rate"))
    error = weight * agents["own_error" if compared.own else "standard_error"].to_numpy()
    if own := compared.own:
        error = np.hypot(error, expected * np.sqrt(_by_row(compared, own.null.spread)))
        for outcome, dated in _with_onset(compared):
            series, agent = compared.series(outcome), dated.index - compared.place(outcome, 0)
            tested, rows = np.searchsorted(own.agents, agent), dated.index
            since = np.arange(series.weight.shape[1] - 1) >= dated["onset_step"].to_numpy()[:, None]
            observed[rows], expected[rows] = (
                (each[tested, :-1] * since).sum(axis=1) for each in (series.observed, series.expected)
            )
            null = own.null.at(tested, outcome)
            error[rows] = np.sqrt(null.dispersion * observed[rows] + (null.model + null.spread) * expected[rows] ** 2)
    excess = observed - expected
    low, high = np.maximum(excess - _Z * error, -expected), np.minimum(excess + _Z * error, observed)
    agents["excess_cases"], agents["excess_cases_low"], agents["excess_cases_high"] = excess, low, high


def count_money(compared: Compared, reports: Mapping[int, pd.DataFrame]) -> None:
    """`reports` has the cases since the onset of each row of its agents that has one."""
    agents = compared.agents
    if "excess_cases" in agents:
        price = _price(compared, reports)
        for money, cases in (("excess_payment", ""), ("payment_low", "_low"), ("payment_high", "_high")):
            agents[money] = agents[f"excess_cases{cases}"] * price


def _by_row(compared: Compared, tested: np.ndarray) -> np.ndarray:
    assert compared.own
    every = np.full((len(compared.scope.agents), len(compared.summaries)), np.nan)
    every[compared.own.agents] = tested
    return every.T.ravel()


def _with_onset(compared: Compared) -> list[tuple[int, pd.DataFrame]]:
    if "onset_step" not in compared.agents:
        return []
    dated = compared.agents.dropna(subset="onset_step")
    return list(dated.groupby(dated.index // len(compared.scope.agents)))


def _price(compared: Compared, reports: Mapping[int, pd.DataFrame]) -> np.ndarray | float:
    """What each agent was paid for one case, or one unit, of each outcome, less its refunds."""
    if compared.sums.money is None:
        return compared.scope.coder.config.payment or np.nan
    paid, units, refunded = (each.T.ravel() for each in compared.sums.money)
    price = share(paid, units)
    for place, own in reports.items():
        known = own.dropna(subset=PAID)
        price[place] = share(known[WEIGHT] @ known[PAID], known[WEIGHT] @ known["reported"])
    return price * (1 + np.nan_to_num(share(refunded, paid))).clip(min=0)


def added_up(flags: pd.DataFrame) -> tuple[float, float, float]:
    """The money of several flags, and its interval."""
    total = flags["excess_payment"].sum(min_count=1)
    down, up = (np.sqrt(((flags[end] - flags["excess_payment"]) ** 2).sum()) for end in ("payment_low", "payment_high"))
    return total, total - down, total + up


def by_money(flags: pd.DataFrame) -> pd.DataFrame:
    """Most at stake first, and last those that sicker cases explain."""
    keys = ["explained", "excess_payment", "rank"] if flags["excess_payment"].notna().any() else ["explained", "rank"]
    return flags.sort_values([*keys, "q_value"], ascending=[*(key != "excess_payment" for key in keys), True])


def suspects(flags: pd.DataFrame) -> pd.DataFrame:
    """A row for each flagged agent. What sicker cases explain counts only for an agent with no other flag."""
    rows = []
    for agent, own in by_money(flags).groupby("agent", sort=False):
        counted = own if own["explained"].all() else own[~own["explained"]]
        money = dict(zip(("excess_payment", "payment_low", "payment_high"), added_up(counted), strict=True))
        first = counted.iloc[0]
        row = {"agent": agent, "peer_group": first["peer_group"], "n": own["n"].max(), "n_flags": len(own)}
        row |= {"outcome": first["outcome"], "onset": first["onset"], "q_value": counted["q_value"].min()}
        row |= {"rank": first["rank"], "explained": first["explained"], "excess_cases": counted["excess_cases"].sum()}
        rows.append(row | money)
    if not rows:
        return pd.DataFrame()
    return by_money(pd.DataFrame(rows)).assign(rank=np.arange(len(rows)) + 1)
