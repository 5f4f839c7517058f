"""Leave-one-covariate-out sensitivity of the ranking."""

from dataclasses import dataclass, replace

import numpy as np

from auditloop.audits.gaming.config import GamingConfig
from auditloop.audits.gaming.methods.common_population.aipw import StandardisedRates
from auditloop.audits.gaming.methods.common_population.ranking import ranks, shrink
from auditloop.audits.gaming.methods.common_population.weights import WeightedCases
from auditloop.audits.gaming.methods.robustness.refit import refit_rates
from auditloop.core.progress import counted
from auditloop.stats.seeds import generator

MAX_ROWS = 100_000
MIN_ROWS_OF_AGENT = 200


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
    for position, covariate in enumerate(counted(cases.design.names, "covariates")):
        design = cases.design.without(position)
        reduced = refit_rates(replace(cases, design=design), config, seed)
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
