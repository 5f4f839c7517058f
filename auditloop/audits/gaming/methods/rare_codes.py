"""Who reported the codes that are too rare to audit in this run. The monitor adds them up over the periods."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditloop.audits.gaming.inputs import columns
from auditloop.audits.gaming.inputs.code_sets import listings
from auditloop.audits.gaming.inputs.columns import AGENT, CODE, PAID, PERIOD, WEIGHT, is_known, is_usable
from auditloop.audits.gaming.inputs.table import EncodedTable
from auditloop.audits.gaming.methods.intervals import Z, scaled
from auditloop.data.engine.draws import DRAW
from auditloop.stats.estimate import Estimate
from auditloop.stats.proportions import share

_PAIR = [AGENT, CODE]


@dataclass(frozen=True)
class RareCodeReports:
    """By agent and rare code that it reported. Both are numbered among all."""

    agent: np.ndarray
    code: np.ndarray
    n: np.ndarray  # all of the agent's lines
    rate: np.ndarray
    effective_reports: np.ndarray  # Kish's, over patients
    latest_weight: np.ndarray  # of the agent's lines in the last period
    latest_rate: np.ndarray
    uplift: Estimate


class _PartitionSums(NamedTuple):
    """Both have the sums of `_terms`."""

    by_agent: pd.DataFrame  # of all its lines
    by_pair: pd.DataFrame  # with `squares`, of the weights by patient


def count_rare_codes(table: EncodedTable) -> RareCodeReports | None:
    """None without `gaming.codes`."""
    encoder = table.encoder
    if not encoder.codes:
        return None
    # The last row is that of the agents with no peer group, whose number is -1.
    n_groups = len(encoder.peer_group.categories) + 1
    n_codes = len(encoder.codes.names)
    is_audited = np.zeros((n_groups, n_codes), dtype=bool)
    is_audited[:, ~encoder.is_audited_alone] = True
    for scope in table.scopes:
        is_audited[scope.group, scope.codes] = True
    last_period = len(encoder.timeline.periods) - 1
    sum_partition = partial(_sum_partition, encoder.peer_group.codes, is_audited, last_period)
    by_agent, by_pair = zip(*table.rows.each(sum_partition), strict=True)
    agents = pd.concat(by_agent).groupby(AGENT).sum()
    pairs = pd.concat(by_pair).groupby(_PAIR).sum()
    agent = pairs.index.get_level_values(AGENT)
    agents = agents.loc[agent]
    reports = pairs["weight"].to_numpy()
    code = pairs.index.get_level_values(CODE).to_numpy()
    uplift = _uplift(agents, pairs, encoder.config.payment)
    if encoder.codes.listed_payments:
        has_price = encoder.codes.listed_payments.has_price[code]
        uplift = scaled(uplift, np.where(has_price, 1, np.nan))
    return RareCodeReports(
        agent=agent.to_numpy(),
        code=code,
        n=agents["n"].to_numpy(),
        rate=reports / agents["weight"].to_numpy(),
        effective_reports=reports**2 / pairs["squares"].to_numpy(),
        latest_weight=agents["latest"].to_numpy(),
        latest_rate=share(pairs["latest"].to_numpy(), agents["latest"].to_numpy()),
        uplift=uplift,
    )


def _uplift(agents: pd.DataFrame, pairs: pd.DataFrame, payment: float | None) -> Estimate:
    """What the agent was paid for a line of the code, less the mean of its other lines.

    So few lines cannot show what they replaced. The interval runs from a dear line of the agent's to none at all.
    """
    if payment:
        stated = np.full(len(pairs), payment)
        return Estimate(stated, stated, stated)
    sums = ["priced", "paid", "paid_squared"]
    of_code = pairs[sums].to_numpy().T
    n_priced, paid, _ = of_code
    n_others, paid_for_others, squares = agents[sums].to_numpy().T - of_code
    price = share(paid, n_priced)
    other_price = share(paid_for_others, n_others)
    variance = share(squares, n_others) - other_price**2
    value = price - other_price
    margin = Z * np.sqrt(variance.clip(min=0))
    return Estimate(value, value - margin, price)


def _sum_partition(
    group_of_agent: np.ndarray, is_audited: np.ndarray, last_period: int, encoded: pd.DataFrame
) -> _PartitionSums:
    """A patient's lines share a partition."""
    is_line = is_usable(encoded) & is_known(encoded, None)
    lines = encoded.loc[is_line, [AGENT, DRAW, WEIGHT, PERIOD, PAID]]
    terms = _terms(lines, last_period)
    group = group_of_agent[lines[AGENT]]
    rows, code = listings(columns.codes(encoded)[is_line])
    is_rare = ~is_audited[group[rows], code]
    rare = pd.concat([lines[[AGENT, DRAW]], terms], axis=1).iloc[rows[is_rare]]
    rare = rare.assign(**{CODE: code[is_rare]})
    by_patient = rare.groupby([*_PAIR, DRAW]).sum()
    by_patient["squares"] = by_patient["weight"] ** 2
    return _PartitionSums(
        by_agent=terms.groupby(lines[AGENT]).sum(),
        by_pair=by_patient.groupby(_PAIR).sum(),
    )


def _terms(lines: pd.DataFrame, last_period: int) -> pd.DataFrame:
    """By line. With one period or none, every line is of the last."""
    weight = lines[WEIGHT]
    paid = lines[PAID]
    is_latest = (lines[PERIOD] == last_period) | (last_period <= 0)
    terms = {
        "n": 1,
        "weight": weight,
        "latest": weight * is_latest,
        "priced": weight * paid.notna(),
        "paid": weight * paid,
        "paid_squared": weight * paid**2,
    }
    return pd.DataFrame(terms)
