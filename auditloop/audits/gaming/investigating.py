"""What is looked into once the flags are known: each flag's trend, where its excess lies, and what else explains it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from auditloop.audits.gaming.claims import Comparison
from auditloop.audits.gaming.comparing import Compared
from auditloop.audits.gaming.misreporting import misreported_shares
from auditloop.audits.gaming.niche import find_niche
from auditloop.audits.gaming.onset import Series
from auditloop.audits.gaming.own_cases import OwnCases
from auditloop.core.stats import at_most, generator, share

NICHE_ROWS = 50_000
MAX_NICHES = 200  # of a comparison, with the most excess
OF_THE_EXCESS = 0.5  # sicker cases explain a flag if surely less than this share of its excess is false


def flagged_by_outcome(compared: Compared) -> Iterator[tuple[int, np.ndarray]]:
    flagged = compared.agents["flagged"].to_numpy().reshape(len(compared.summaries), -1)
    for outcome in np.flatnonzero(flagged.any(axis=1)):
        yield int(outcome), np.flatnonzero(flagged[outcome])


def since_onset(comparison: Comparison, places: np.ndarray, onset_step: float) -> np.ndarray:
    """Those of some places among its rows that are counted."""
    if np.isnan(onset_step):
        return places
    steps, names = comparison.claims.steps
    step = steps[comparison.rows[places]]
    return places[(step >= onset_step) & (step < len(names))]


def trends(compared: Compared) -> list[dict[str, Any]]:
    comparison, own, rows = compared.comparison, compared.own, []
    if own is None or not compared.splits:
        return []
    names, claims = comparison.names, comparison.claims
    steps, periods = claims.steps
    cell = comparison.agent_of(comparison.rows) * (len(periods) + 1) + steps[comparison.rows]
    n = np.bincount(cell, minlength=len(names) * (len(periods) + 1)).reshape(len(names), -1)
    for outcome, agents in flagged_by_outcome(compared):
        series = Series.of(comparison, own, outcome)
        observed, expected = share(series.observed, series.weight), share(series.expected, series.weight)
        for agent, tested in zip(agents, np.searchsorted(own.agents, agents), strict=True):
            key = {"outcome": comparison.outcomes[outcome], "agent": names[agent]}
            for step in np.flatnonzero(n[agent, :-1]):
                rates = {"observed_rate": observed[tested, step], "expected_rate": expected[tested, step]}
                rows.append(key | {"period": periods[step], "n": n[agent, step]} | rates)
    return rows


def add_niches(compared: Compared, seed: int) -> None:
    own, agents, comparison = compared.own, compared.agents, compared.comparison
    if own is None or not agents["flagged"].any():
        return
    of_row, found = comparison.agent_of(comparison.rows), {}
    for place in agents.loc[agents["flagged"], "excess_cases"].nlargest(MAX_NICHES).index:
        outcome, agent = divmod(place, len(comparison.agents))
        onset = agents["onset_step"].iloc[place] if "onset_step" in agents else np.nan
        places = since_onset(comparison, np.flatnonzero(of_row == agent), onset)
        places = at_most(places, NICHE_ROWS, generator(seed, "niche"))
        if niche := _niche(comparison, own, places, agent, outcome):
            found[place] = niche.condition, niche.share_of_cases, niche.share_of_excess
    columns = ["niche", "niche_cases", "niche_excess"]
    compared.agents = agents.join(pd.DataFrame(list(found.values()), list(found), columns)) if found else agents


def _niche(comparison: Comparison, own: OwnCases, places: np.ndarray, agent: int, outcome: int) -> Any:
    claims, rows, tested = comparison.claims, comparison.rows[places], int(np.searchsorted(own.agents, agent))
    observed = np.zeros(len(comparison.rows))
    np.put(observed, *comparison.reported(outcome))
    expected = own.bounded(own.expectation.shift_by_row(rows, agent, outcome), outcome, tested, comparison.binary)
    covariates, dispersion = claims.frame[claims.config.covariates].iloc[rows], own.null.dispersion[tested, outcome]
    return find_niche(covariates, claims.weight[rows], observed[places], expected, dispersion)


def misreporting(compared: Compared, downstream: np.ndarray, seed: int) -> list[pd.DataFrame]:
    """For every agent, on each outcome; of codes, on those with a flag. It also adds `explained` to the agents."""
    comparison, agents, found = compared.comparison, compared.agents, []
    flagged = agents["flagged"].to_numpy().reshape(len(compared.summaries), -1)
    for outcome, name in enumerate(comparison.outcomes):
        if not comparison.has_peers or (comparison.claims.config.codes and not flagged[outcome].any()):
            continue
        table = misreported_shares(comparison, outcome, downstream, ~flagged[outcome], seed)
        found.append(table.assign(outcome=name))
        if "share" in table and flagged[outcome].any():
            own = agents.iloc[compared.place(outcome, np.arange(len(table)))]
            if_false = share(own["excess_cases"], own["weight"] * own["observed_rate"])
            explained = flagged[outcome] & (table["ci_high"].to_numpy() < OF_THE_EXCESS * if_false)
            agents.loc[own.index[explained & (table["ci_low"].to_numpy() == 0)], "explained"] = True
    return found
