"""One common population, and the weights that make each agent's cases look like it."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from auditloop.audits.gaming.cases import Cases
from auditloop.audits.gaming.config import GamingConfig
from auditloop.audits.gaming.propensity import Propensity
from auditloop.core.stats import at_most, effective_size, generator, share

SAMPLE = 20_000  # rows that stand for the population where every agent has to be evaluated on each
MIN_SAMPLE, SEEN_CELLS = 1000, 4_000_000  # with many agents, fewer rows do for their overlap
RARE = 0.05  # an agent hardly sees a kind of case if it is this many times as likely to get it as any case
MIN_SEEN = 0.2  # of all cases, for an agent to help shape the population
MIN_OVERLAP = 0.7  # of the population, for an agent to be ranked
MIN_EFFECTIVE = 10
MAX_IMBALANCE = 0.5  # standard deviations, beyond chance
MAX_OVERLAP_AGENTS = 50


@dataclass(frozen=True)
class Frozen:
    """A population from other rows, as weighted terms."""

    terms: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Study:
    """Arrays by agent cover every agent; `cases` holds only those with enough rows."""

    cases: Cases
    fold: np.ndarray
    population: str
    target: np.ndarray  # by row: its weight in the common population
    ratio: np.ndarray  # by row: how many times likelier its own agent was for it than for a case at random
    overlap: np.ndarray  # by agent: the share of the population that it sees
    effective_n: np.ndarray
    imbalance_before: np.ndarray  # by agent: the largest standardised difference from the population
    imbalance_after: np.ndarray
    reasons: list[str | None]  # by agent: why it is not ranked
    seed: int

    @property
    def weights(self) -> np.ndarray:
        return self.target / self.ratio

    @property
    def ranked(self) -> np.ndarray:
        return np.array([reason is None for reason in self.reasons])

    def sample(self, most: int = SAMPLE) -> np.ndarray:
        return at_most(np.arange(len(self.cases)), most, generator(self.seed, "population"))

    def freeze(self) -> Frozen:
        rows = self.sample()
        return Frozen(self.cases.design.terms[rows], self.target[rows])


def set_up(cases: Cases, config: GamingConfig, seed: int, frozen: Frozen | None = None) -> Study | None:
    """None if fewer than two agents have enough rows."""
    enough = cases.patients >= config.min_rows
    if enough.sum() < 2:
        return None
    if not enough[cases.agent].all():
        cases = cases.take(np.flatnonzero(enough[cases.agent]))
    fold = _folds(cases, 5 if len(cases) < 50_000 else 2, seed)
    propensity = Propensity.fit(cases, fold, seed)
    sample = at_most(np.arange(len(cases)), SAMPLE, generator(seed, "population"))
    seen_on = at_most(sample, max(MIN_SAMPLE, SEEN_CELLS // cases.n_agents), generator(seed, "seen"))
    shaping = enough & (_seen(propensity, seen_on, np.ones(len(cases))) >= MIN_SEEN)
    ratio, populations = _weigh(propensity, shaping if shaping.any() else enough)
    name: str = config.population
    if frozen:
        name, populations["baseline"] = "baseline", _tilt(cases, sample, frozen)
    elif name == "auto":
        steady = shaping.sum() <= MAX_OVERLAP_AGENTS and effective_size(populations["overlap"]) >= 0.1 * len(cases)
        name = "overlap" if steady else "stable"
    target = populations[name] * cases.weight
    target /= target.mean()

    weights, overlap = target / ratio, _seen(propensity, seen_on, target)
    effective = share(cases.total(weights) ** 2, cases.cluster_squares(weights))
    before, after, beyond_chance = _balance(cases, target, weights, effective)
    unit = "patients" if config.patient else "rows"
    faults = {
        f"fewer than {config.min_rows} {unit}": ~enough,
        "too little overlap: it hardly sees much of the common population": ~shaping | (overlap < MIN_OVERLAP),
        f"its cases count as fewer than {MIN_EFFECTIVE} once weighted to the common population": effective
        < MIN_EFFECTIVE,
        "too little overlap: weighting cannot make its cases resemble the common population": beyond_chance
        > MAX_IMBALANCE,
    }
    reasons = [next((why for why, holds in faults.items() if holds[agent]), None) for agent in range(cases.n_agents)]
    if reasons.count(None) < 2:
        reasons = [reason or "no other agent can be compared with it" for reason in reasons]
    overlap, before, after = (np.where(enough, each, np.nan) for each in (overlap, before, after))
    return Study(cases, fold, name, target, ratio, overlap, effective, before, after, reasons, seed)


def _folds(cases: Cases, count: int, seed: int) -> np.ndarray:
    """Folds that keep a patient whole and share out each agent's patients evenly."""
    _, first, patient = np.unique(cases.patient, return_index=True, return_inverse=True)
    order = np.lexsort([generator(seed, "folds").random(len(first)), cases.agent[first]])
    return (np.argsort(order) % count)[patient]


def _seen(propensity: Propensity, rows: np.ndarray, target: np.ndarray) -> np.ndarray:
    return sum(target[block] @ (ratios >= RARE) for block, ratios in propensity.ratios(rows)) / target[rows].sum()


def _weigh(propensity: Propensity, shaping: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Each row's own ratio, and its weight in each population.

    `overlap` is 1 / sum(1 / e), in which the smallest agent has the largest say and any one can veto a case.
    `stable` gives each agent a say by its size, and none a veto.
    """
    cases, size = propensity.cases, propensity.share
    own, overlap, stable = np.empty((3, len(cases)))
    panel, stands_for = propensity.panel()
    say = stands_for * (shaping[panel] if shaping[panel].any() else 1)
    by_smallness, by_size = (say / size[panel]).astype(np.float32), (say * size[panel]).astype(np.float32)
    for block, own_ratio, ratios in propensity.own_and_panel(panel, stands_for):
        own[block] = own_ratio
        np.reciprocal(np.maximum(ratios, 1e-12, out=ratios), out=ratios)
        overlap[block] = 1 / (ratios @ by_smallness)
        stable[block] = 1 / (np.minimum(ratios, 1 / RARE**2, out=ratios) @ by_size)
    return own.clip(min=RARE / 5), {"overlap": overlap, "stable": stable, "all": np.ones(len(cases))}


def _tilt(cases: Cases, sample: np.ndarray, frozen: Frozen) -> np.ndarray:
    """Weights that make these rows look like the frozen population: the odds of a classifier between the two."""
    side = np.repeat([0, 1], [len(sample), len(frozen.weights)])
    terms, own = cases.design.terms, cases.weight[sample] / cases.weight[sample].mean()
    weights = np.concatenate([own, frozen.weights * len(sample) / frozen.weights.sum()])
    model = LogisticRegression(C=10, solver="newton-cholesky")
    model.fit(np.vstack([terms[sample], frozen.terms]).astype(float), side, sample_weight=weights)
    return np.exp((terms @ model.coef_[0] + model.intercept_[0]).clip(-20, 4))


def _balance(cases: Cases, target: np.ndarray, weights: np.ndarray, effective: np.ndarray) -> list[np.ndarray]:
    terms = cases.design.straight
    centre, spread = target.astype(np.float32) @ terms / len(cases), terms.std(axis=0).clip(min=0.2)
    before, after = (
        (np.abs(cases.mean(terms, each) - centre) / spread).max(axis=1) for each in (cases.weight, weights)
    )
    return [before, after, after - 3 / np.sqrt(effective)]
