"""The seven definitions of equal recourse: each subgroup's score, and a test that fits it.

Each test compares the worst-off group with the best-off one. Its p-value is multiplied by the number of ordered
pairs of groups, and by the number of actions or cost levels that the score picked from.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from auditloop.audits.recourse.bitmaps import kernel
from auditloop.audits.recourse.config import RecourseConfig
from auditloop.audits.recourse.counting import Counts
from auditloop.audits.recourse.mining import least_count
from auditloop.audits.recourse.pairing import Pairs
from auditloop.audits.recourse.tails import binomial, fisher, mean_shift
from auditloop.core.errors import InputError
from auditloop.core.stats import q_values

VIEWPOINTS = ("micro", "macro")
SHARES = ("effectiveness", "effectiveness_within_budget", "tradeoff")
SCORE, WORST, BEST, WORST_VALUE, BEST_VALUE, LOG_P = range(6)


class Definition(NamedTuple):
    name: str
    viewpoint: str
    parameter: float = np.nan


@dataclass(frozen=True)
class Scores:
    """Every array is by definition, then by subgroup."""

    definitions: list[Definition]
    score: np.ndarray
    worst: np.ndarray
    best: np.ndarray
    worst_value: np.ndarray
    best_value: np.ndarray
    log_p: np.ndarray
    q: np.ndarray


def list_definitions(config: RecourseConfig, pairs: Pairs) -> list[Definition]:
    dearest = float(pairs.cost.max(initial=0))
    if config.ceiling is not None and config.ceiling < dearest:
        raise InputError(f"recourse.ceiling is {config.ceiling:g}, less than the dearest action at {dearest:g}.")
    thresholds, budgets = sorted(set(config.effectiveness)), sorted(set(config.budgets))
    return [
        *(Definition("effectiveness", view) for view in VIEWPOINTS),
        *(Definition("choice", "macro", phi) for phi in thresholds),
        *(Definition("effectiveness_within_budget", view, budget) for view in VIEWPOINTS for budget in budgets),
        *(Definition("cost_of_effectiveness", view, phi) for view in VIEWPOINTS for phi in thresholds),
        *(Definition("tradeoff", view) for view in VIEWPOINTS),
        Definition("mean_recourse", "micro", config.ceiling or 2 * dearest or 1.0),
        Definition("conditional_mean_recourse", "micro"),
    ]


def score(pairs: Pairs, counts: Counts, config: RecourseConfig) -> Scores:
    definitions = list_definitions(config, pairs)
    n, n_groups = counts.n, counts.n.shape[1]
    table = gammaln(np.arange(2 * n.max(initial=0) + 1) + 1.0)
    out = np.zeros((len(definitions), len(n), 6))
    for (name, viewpoint, parameter), rows in zip(definitions, out, strict=True):
        curve = counts.macro if viewpoint == "macro" else counts.micro
        # A micro curve has one chance a cost level to look different; a macro curve has one an action.
        chances = np.ones_like(counts.last) if viewpoint == "macro" else counts.last
        shared = (pairs.starts, pairs.cost, counts.last, n, table, rows)
        if name in SHARES:
            budget = parameter if name == "effectiveness_within_budget" else np.inf
            _shares(curve, chances, budget, name == "tradeoff", viewpoint == "macro", *shared)
        elif name == "cost_of_effectiveness":
            _least_cost(curve, chances, parameter, least_count(parameter, n), *shared)
        elif name == "choice":
            _choice(counts.flipped, parameter, least_count(parameter, n), pairs.starts, n, table, rows)
        else:
            _mean_cost(curve, parameter, *shared)
    log_p = np.where(out[..., SCORE] > 0, np.minimum(0, out[..., LOG_P] + np.log(n_groups * (n_groups - 1))), 0.0)
    worst, best = out[..., WORST].astype(int), out[..., BEST].astype(int)
    q = q_values(np.exp(log_p))
    return Scores(definitions, out[..., SCORE], worst, best, out[..., WORST_VALUE], out[..., BEST_VALUE], log_p, q)


@kernel
def _extremes(values: np.ndarray, n: np.ndarray) -> tuple[int, int]:
    """The groups with the lowest and the highest value; among equals, the largest."""
    low = high = 0
    for group in range(1, len(values)):
        if values[group] < values[low] or (values[group] == values[low] and n[group] > n[low]):
            low = group
        if values[group] > values[high] or (values[group] == values[high] and n[group] > n[high]):
            high = group
    return low, high


@kernel
def _record(row: np.ndarray, values: np.ndarray, worst: int, best: int) -> None:
    row[SCORE] = 0.0 if values[worst] == values[best] else np.round(abs(values[worst] - values[best]), 10)
    row[WORST], row[BEST], row[WORST_VALUE], row[BEST_VALUE] = worst, best, values[worst], values[best]


@kernel
def _shares(
    curve: np.ndarray,
    chances: np.ndarray,
    budget: float,
    anywhere: bool,
    macro: bool,
    starts: np.ndarray,
    cost: np.ndarray,
    last: np.ndarray,
    sizes: np.ndarray,
    table: np.ndarray,
    out: np.ndarray,
) -> None:
    """The gap between the curves at the budget or, with `anywhere`, where it is widest. Fisher's exact test."""
    values = np.empty(sizes.shape[1])
    for subgroup in range(len(sizes)):
        n, row = sizes[subgroup], out[subgroup]
        at, tries = -1, 0
        for pair in range(starts[subgroup], starts[subgroup + 1]):
            if cost[pair] > budget:
                break
            tries += chances[pair]
            if last[pair]:
                for group in range(len(n)):
                    values[group] = curve[pair, group] / n[group]
                worst, best = _extremes(values, n)
                # One division of whole numbers, so that equal gaps are equal floats.
                gap = (curve[pair, best] * n[worst] - curve[pair, worst] * n[best]) / (n[best] * n[worst])
                if at < 0 or not anywhere or gap > row[SCORE]:
                    _record(row, values, worst, best)
                    row[SCORE], at = gap, pair
        if row[SCORE] > 0:
            worst, best = int(row[WORST]), int(row[BEST])
            row[LOG_P] = fisher(curve[at, best], n[best], curve[at, worst], n[worst], table)
            row[LOG_P] += np.log(tries) if anywhere or macro else 0.0


@kernel
def _least_cost(
    curve: np.ndarray,
    chances: np.ndarray,
    phi: float,
    needed: np.ndarray,
    starts: np.ndarray,
    cost: np.ndarray,
    last: np.ndarray,
    sizes: np.ndarray,
    table: np.ndarray,
    out: np.ndarray,
) -> None:
    """At some cost, one group must be significantly above phi and the other significantly below it."""
    values = np.empty(sizes.shape[1])
    for subgroup in range(len(sizes)):
        n, row = sizes[subgroup], out[subgroup]
        values[:] = np.inf
        tries = 0
        for pair in range(starts[subgroup], starts[subgroup + 1]):
            tries += chances[pair]
            for group in range(len(n)):
                if curve[pair, group] >= needed[subgroup, group]:
                    values[group] = min(values[group], cost[pair])
        best, worst = _extremes(values, n)
        _record(row, values, worst, best)
        for pair in range(starts[subgroup], starts[subgroup + 1]):
            if last[pair] and values[best] <= cost[pair] < values[worst]:
                above = binomial(curve[pair, best], n[best], phi, table)
                below = binomial(n[worst] - curve[pair, worst], n[worst], 1 - phi, table)
                row[LOG_P] = min(row[LOG_P], max(above, below) + np.log(tries))


@kernel
def _choice(
    flipped: np.ndarray,
    phi: float,
    needed: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    table: np.ndarray,
    out: np.ndarray,
) -> None:
    """Of k actions, those shown to reach phi for one group and those shown not to for the other must pass k."""
    values = np.empty(sizes.shape[1])
    for subgroup in range(len(sizes)):
        n, row = sizes[subgroup], out[subgroup]
        own = flipped[starts[subgroup] : starts[subgroup + 1]]
        for group in range(len(n)):
            values[group] = np.count_nonzero(own[:, group] >= needed[subgroup, group])
        worst, best = _extremes(values, n)
        _record(row, values, worst, best)
        if row[SCORE] > 0:
            tests = np.empty(2 * len(own))
            for action in range(len(own)):
                tests[2 * action] = binomial(own[action, best], n[best], phi, table)
                tests[2 * action + 1] = binomial(n[worst] - own[action, worst], n[worst], 1 - phi, table)
            row[LOG_P] = np.sort(tests)[len(own)] + np.log(len(own))


@kernel
def _mean_cost(
    curve: np.ndarray,
    ceiling: float,
    starts: np.ndarray,
    cost: np.ndarray,
    last: np.ndarray,
    sizes: np.ndarray,
    table: np.ndarray,
    out: np.ndarray,
) -> None:
    """The mean cheapest cost. Those with no recourse pay the ceiling, or if it is NaN, are left out."""
    values = np.empty(sizes.shape[1])
    for subgroup in range(len(sizes)):
        n, row = sizes[subgroup], out[subgroup]
        points = starts[subgroup] + np.flatnonzero(last[starts[subgroup] : starts[subgroup + 1]])
        prices = np.append(cost[points], 0.0 if np.isnan(ceiling) else ceiling)
        people = np.zeros((len(n), len(prices)))
        for group in range(len(n)):
            helped = 0
            for level, pair in enumerate(points):
                people[group, level], helped = curve[pair, group] - helped, curve[pair, group]
            people[group, -1] = 0 if np.isnan(ceiling) else n[group] - helped
            total = people[group].sum()
            values[group] = np.round((people[group] * prices).sum() / total, 11) if total else np.inf
        best, worst = _extremes(values, n)
        _record(row, values, worst, best)
        if np.isinf(row[SCORE]):
            row[LOG_P] = fisher(curve[points[-1], best], n[best], 0, n[worst], table) + np.log(2)
        elif row[SCORE] > 0:
            row[LOG_P] = mean_shift(prices, people[worst], people[best])
