"""Leave-one-covariate-out sensitivity of the ranking.

A refit takes time in proportion to the covariates, so one for each would take their square. Only `MAX_REFITS` are
refitted: those that matter most. Without any other, each rate moves by its omitted-variable bias.
"""

from dataclasses import dataclass, replace

import numpy as np

from auditloop.audits.gaming.config import GamingConfig
from auditloop.audits.gaming.inputs.cases import Cases
from auditloop.audits.gaming.methods.common_population.aipw import StandardisedRates
from auditloop.audits.gaming.methods.common_population.ranking import ranks, shrink
from auditloop.audits.gaming.methods.common_population.weights import WeightedCases
from auditloop.audits.gaming.methods.robustness.omitted_variable import omitted_variable_bias
from auditloop.audits.gaming.methods.robustness.refit import refit_rates
from auditloop.core.progress import counted
from auditloop.stats.seeds import generator

MAX_ROWS = 100_000
MIN_ROWS_OF_AGENT = 200
MAX_REFITS = 10


@dataclass(frozen=True)
class RankingWithout:
    """Among the agents that can be ranked both with the covariate and without."""

    covariate: str
    agents: np.ndarray
    n: np.ndarray
    rank: np.ndarray
    rank_without: np.ndarray


def leave_one_covariate_out(
    weighted: WeightedCases,
    rates: StandardisedRates,
    config: GamingConfig,
) -> list[RankingWithout]:
    cases = weighted.cases
    seed = weighted.seed
    if len(cases) > MAX_ROWS:
        per_agent = max(MIN_ROWS_OF_AGENT, MAX_ROWS // len(rates.agents))
        rows = cases.stratified_rows(per_agent, generator(seed, "sensitivity"))
        cases = cases.take(rows)
        rates = refit_rates(cases, config, seed) or rates
    n = cases.total()
    shrunk_rate = shrink(rates).mean
    rankings = []
    for covariate, reduced in zip(cases.design.names, _rates_without(cases, rates, config, seed), strict=True):
        if reduced is None:
            continue
        agents, in_full, in_reduced = np.intersect1d(rates.agents, reduced.agents, return_indices=True)
        ranking = RankingWithout(
            covariate=covariate,
            agents=agents,
            n=n[agents],
            rank=ranks(shrunk_rate[in_full]),
            rank_without=ranks(shrink(reduced).mean[in_reduced]),
        )
        rankings.append(ranking)
    return rankings


def _rates_without(
    cases: Cases, rates: StandardisedRates, config: GamingConfig, seed: int
) -> list[StandardisedRates | None]:
    """By covariate; None where no agents can be ranked without it."""
    positions = list(range(len(cases.design.names)))
    reduced: dict[int, StandardisedRates | None] = {}
    to_refit = positions
    if len(positions) > MAX_REFITS:
        bias = omitted_variable_bias(cases)
        shifts = bias.shift[:, rates.agents]
        for position, shift in enumerate(shifts):
            reduced[position] = replace(rates, stabilised=rates.stabilised + shift)
        to_refit = _most_influential(shifts.std(axis=1), bias.imbalance)
    for position in counted(to_refit, "covariates"):
        design = cases.design.without(position)
        reduced[position] = refit_rates(replace(cases, design=design), config, seed)
    return [reduced[position] for position in positions]


def _most_influential(bias: np.ndarray, imbalance: np.ndarray) -> list[int]:
    """In turn by each. A covariate that agents differ in shapes the weights, and may confound by an interaction."""
    best_rank = np.minimum(ranks(bias), ranks(imbalance))
    order = np.argsort(best_rank, kind="stable")
    return order[:MAX_REFITS].tolist()
