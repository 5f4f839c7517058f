"""Balancing weights: one common population, and the weights that make each agent's cases look like it.

A population is a tilting function h(x), and a case of agent k is weighted by h(x) / e_k(x) (Li and Li, 2019).

    all       h = 1
    overlap   h = 1 / Σ_k 1 / e_k(x), the generalised overlap weights
    stable    h = 1 / Σ_k s_k min(s_k / e_k(x), 400), where s_k is the agent's share of the rows
    baseline  h = the density ratio of the baseline period's population to these cases

Under `overlap`, the smallest agent counts most, and any one agent that never sees a case removes it. `stable` counts
each agent by its volume, and caps its inverse propensity.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from auditloop.audits.gaming.config import GamingConfig
from auditloop.audits.gaming.inputs.cases import Cases
from auditloop.audits.gaming.methods.common_population.propensity import Propensity
from auditloop.stats.clusters import kish_size
from auditloop.stats.seeds import generator

SAMPLE = 20_000  # rows that stand for the population where every agent has to be evaluated on each
MIN_SUPPORT_ROWS = 1000  # with many agents, fewer rows do for their overlap
SUPPORT_CELLS = 4_000_000
MIN_RATIO = 0.05  # under this propensity ratio, a case is outside an agent's support
MAX_INVERSE_RATIO = {"overlap": 1e12, "stable": 1 / MIN_RATIO**2}
MIN_SUPPORT = 0.2  # of all cases, for an agent to help shape the population
MAX_OVERLAP_AGENTS = 50
MIN_OVERLAP_SIZE = 0.1  # of the rows: the effective size that `auto` asks of the overlap population


@dataclass(frozen=True)
class BaselinePopulation:
    """A population from other rows, as weighted terms."""

    terms: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class WeightedCases:
    """Some cases of the agents that have enough, with their weights."""

    cases: Cases
    target: np.ndarray  # by row: its weight in the common population
    ratio: np.ndarray  # by row: its own agent's propensity ratio
    seed: int

    @property
    def weights(self) -> np.ndarray:
        return self.target / self.ratio

    def sample(self, limit: int = SAMPLE) -> np.ndarray:
        """Rows that stand for the population."""
        rng = generator(self.seed, "population")
        return self.cases.random_rows(limit, rng)

    def as_baseline(self) -> BaselinePopulation:
        rows = self.sample()
        return BaselinePopulation(
            terms=self.cases.design.terms[rows],
            weights=self.target[rows],
        )


class _Tilts(NamedTuple):
    """By row."""

    own_ratio: np.ndarray
    h: np.ndarray


@dataclass(frozen=True)
class PopulationWeights:
    """Fitted on a sample, and then applied to every row. Arrays are by agent."""

    propensity: Propensity
    patients: np.ndarray
    is_eligible: np.ndarray  # whether it has `min_rows` patients
    shapes_population: np.ndarray
    term_sd: np.ndarray  # by straight term
    seed: int
    population: str = "all"
    density_ratio: LogisticRegression | None = None
    scale: float = 1.0  # which makes the mean weight 1
    overlap: np.ndarray | None = None  # the share of the population that is in its support

    @classmethod
    def fit(
        cls,
        cases: Cases,
        n: np.ndarray,
        patients: np.ndarray,
        config: GamingConfig,
        seed: int,
        baseline: BaselinePopulation | None = None,
    ) -> "PopulationWeights | None":
        """`n` and `patients` are of all the rows that `cases` stand for. None if fewer than two agents have enough."""
        is_eligible = patients >= config.min_rows
        if is_eligible.sum() < 2:
            return None
        cases = cases.of_agents(is_eligible)
        share = n * is_eligible / n[is_eligible].sum()
        propensity = Propensity.fit(cases, share, seed)
        sample = cases.subsample(SAMPLE, generator(seed, "population"))
        n_support_rows = max(MIN_SUPPORT_ROWS, SUPPORT_CELLS // len(n))
        support_sample = sample.subsample(n_support_rows, generator(seed, "few"))
        equal_weights = np.ones(len(support_sample))
        support = _share_in_support(propensity, support_sample, equal_weights)
        term_sd = cases.design.straight.std(axis=0)
        weights = cls(
            propensity=propensity,
            patients=patients,
            is_eligible=is_eligible,
            shapes_population=is_eligible & (support >= MIN_SUPPORT),
            term_sd=term_sd.clip(min=0.2),
            seed=seed,
            population=config.population,
        )
        if baseline:
            density_ratio = _fit_density_ratio(sample, baseline)
            weights = replace(weights, population="baseline", density_ratio=density_ratio)
        elif config.population == "auto":
            weights = replace(weights, population=weights._choose_population(sample))
        target = weights.apply(support_sample).target
        return replace(
            weights,
            scale=1 / target.mean(),
            overlap=_share_in_support(propensity, support_sample, target),
        )

    def apply(self, cases: Cases) -> WeightedCases:
        cases = cases.of_agents(self.is_eligible)
        tilts = self._tilts(cases, self.population)
        return WeightedCases(
            cases=cases,
            target=tilts.h * cases.weight * self.scale,
            ratio=tilts.own_ratio,
            seed=self.seed,
        )

    def _choose_population(self, sample: Cases) -> str:
        h = self._tilts(sample, "overlap").h
        has_overlap = kish_size(h) >= MIN_OVERLAP_SIZE * len(sample)
        has_few_agents = self.shapes_population.sum() <= MAX_OVERLAP_AGENTS
        if has_overlap and has_few_agents:
            return "overlap"
        return "stable"

    def _tilts(self, cases: Cases, population: str) -> _Tilts:
        panel, panel_weight = self.propensity.panel
        share = self.propensity.share[panel]
        is_shaping = self.shapes_population[panel]
        if is_shaping.any():
            panel_weight = panel_weight * is_shaping
        coefficient = panel_weight / share if population == "overlap" else panel_weight * share
        coefficient = coefficient.astype(np.float32)
        own_ratio = np.empty(len(cases))
        h = np.ones(len(cases))
        for block, own, inverse in self.propensity.own_and_panel_ratios(cases):
            own_ratio[block] = own
            if population in MAX_INVERSE_RATIO:
                inverse.clip(0, MAX_INVERSE_RATIO[population], out=inverse)
                h[block] = 1 / (coefficient @ inverse)
        if self.density_ratio:
            h = _odds(self.density_ratio, cases)
        own_ratio = own_ratio.clip(min=MIN_RATIO / 5)
        return _Tilts(own_ratio, h)


def _share_in_support(propensity: Propensity, cases: Cases, weights: np.ndarray) -> np.ndarray:
    """By agent, the weighted share of the cases that it has a fair probability of getting."""
    in_support = np.zeros(cases.n_agents)
    for block, ratios in propensity.ratios(cases):
        in_support += weights[block] @ (ratios >= MIN_RATIO)
    return in_support / weights.sum()


def _fit_density_ratio(sample: Cases, baseline: BaselinePopulation) -> LogisticRegression:
    """A classifier of baseline rows against these, with equal total weights, so that its odds are the density ratio."""
    n_rows = len(sample)
    is_baseline = np.repeat([0, 1], [n_rows, len(baseline.weights)])
    own_weights = sample.weight / sample.weight.mean()
    baseline_weights = baseline.weights * n_rows / baseline.weights.sum()
    weights = np.concatenate([own_weights, baseline_weights])
    terms = np.vstack([sample.design.terms, baseline.terms])
    model = LogisticRegression(C=10, solver="newton-cholesky")
    return model.fit(terms.astype(float), is_baseline, sample_weight=weights)


def _odds(model: LogisticRegression, cases: Cases) -> np.ndarray:
    log_odds = cases.design.terms @ model.coef_[0]
    log_odds += model.intercept_[0]
    return np.exp(log_odds.clip(-20, 4))
