"""How an agent's cases move what its peers would report, from a model that has not seen that agent.

The model is linear in the covariates' terms, the leaves of one small tree and the period. So one pass over the rows
gives sums from which it is solved for every outcome, without each fold of agents in turn.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeRegressor

from auditloop.audits.gaming.cases import Cases
from auditloop.audits.gaming.claims import Claims, Comparison
from auditloop.audits.gaming.tallies import adder
from auditloop.core.stats import at_most, generator

FOLDS = 25
BLOCK_ROWS = 100_000
TREE_ROWS, TREE_OUTCOMES, LEAVES = 30_000, 20, 12
# Slopes are learnt within agents, so that a habit is not taken for the cases' risk. An agent's mean still counts as
# this many cases, which decides only what never varies within one, such as its specialty.
MEAN_AS_CASES = 10


@dataclass(frozen=True)
class Features:
    claims: Claims
    tree: DecisionTreeRegressor | None = None

    @property
    def n_steps(self) -> int:
        return len(self.claims.steps[1]) + 1

    @property
    def leaves(self) -> np.ndarray:
        return np.flatnonzero(self.tree.tree_.children_left < 0) if self.tree else np.zeros(0, dtype=int)

    @property
    def penalty(self) -> np.ndarray:
        """Of the ridge, in cases. The intercept comes last."""
        terms = np.where(self.claims.design.bent, 5.0, 0.5)
        return np.concatenate([terms, np.full(len(self.leaves), 5.0), np.full(self.n_steps, 2.0), [1e-6]])

    def of(self, rows: np.ndarray) -> np.ndarray:
        terms = self.claims.design.terms[rows]
        leaf = self.tree.apply(terms) if self.tree else np.zeros(len(rows))
        step = self.claims.steps[0][rows]
        columns = [terms, leaf[:, None] == self.leaves, step[:, None] == np.arange(self.n_steps), np.ones(len(rows))]
        return np.column_stack(columns)

    def blocks(self, rows: np.ndarray, places: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some of `places` at a time, with the features of `rows` there."""
        for start in range(0, len(places), BLOCK_ROWS):
            block = places[start : start + BLOCK_ROWS]
            yield block, self.of(rows[block])


@dataclass(frozen=True)
class Expectation:
    """A rate is a level, which the test on own cases finds, plus the `shift` that the cases give."""

    features: Features
    fold: np.ndarray  # by agent
    slopes: np.ndarray  # folds by features by outcomes
    centre: np.ndarray  # the features of the average agent
    step_weight: np.ndarray  # agents by steps
    step_sums: np.ndarray  # agents by steps by features
    leverage: np.ndarray  # by agent: the variance of its shift, over that of one case

    @classmethod
    def fit(cls, comparison: Comparison, cases: Cases, seed: int) -> "Expectation":
        features = Features(comparison.claims, _tree(cases, comparison.reports, seed))
        fold = generator(seed, "agent folds").permutation(cases.n_agents) % FOLDS
        squares, products, step_sums = _sums(features, cases, comparison.reports.tocsr(), fold)
        step_weight = step_sums[:, :, -1]
        weight, unit = step_weight.sum(axis=1).clip(min=1e-300), cases.weight.mean()
        means = step_sums.sum(axis=1) / weight[:, None]
        rates = (adder(cases.agent, cases.n_agents, cases.weight) @ comparison.reports).toarray() / weight[:, None]
        between = np.minimum(weight, MEAN_AS_CASES * unit)
        noise = np.empty_like(squares)
        for number in range(len(squares)):
            own = fold == number
            removed = means[own].T * (weight - between)[own]
            noise[number] = squares[number] - (means[own].T * (weight - between**2 / weight)[own]) @ means[own]
            squares[number] -= removed @ means[own]
            products[number] -= removed @ rates[own]

        centre, penalty = np.average(means, axis=0, weights=between), np.diag(features.penalty * unit)
        all_squares, all_noise = squares.sum(axis=0) + penalty, noise.sum(axis=0) + penalty
        all_products = products.sum(axis=0)
        slopes, leverage = np.empty_like(products), np.empty(cases.n_agents)
        for number in range(len(squares)):
            inverse = np.linalg.inv(all_squares - squares[number])
            slopes[number] = inverse @ (all_products - products[number])
            pull = (means[fold == number] - centre) @ inverse
            leverage[fold == number] = (pull @ (all_noise - noise[number]) * pull).sum(axis=1)
        return cls(features, fold, slopes, centre, step_weight, step_sums, leverage.clip(min=0))

    def shift(self, means: np.ndarray | None = None) -> np.ndarray:
        """Agents by outcomes, at each agent's own mean features or at these."""
        if means is None:
            means = self.step_sums.sum(axis=1) / self.step_weight.sum(axis=1).clip(min=1e-300)[:, None]
        shift = np.empty((len(self.fold), self.slopes.shape[2]))
        for number, slopes in enumerate(self.slopes):
            shift[self.fold == number] = (means[self.fold == number] - self.centre) @ slopes
        return shift

    def shift_by_step(self, outcome: int) -> np.ndarray:
        slopes = self.slopes[self.fold, :, outcome]
        totals = np.einsum("asf,af->as", self.step_sums, slopes)
        return totals / self.step_weight.clip(min=1e-300) - (slopes @ self.centre)[:, None]

    def shift_by_row(self, rows: np.ndarray, agent: int, outcome: int) -> np.ndarray:
        return (self.features.of(rows) - self.centre) @ self.slopes[self.fold[agent], :, outcome]


def _sums(
    features: Features, cases: Cases, reports: sparse.csr_array, fold: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By fold, the features times themselves and times the outcomes; by agent and step, the features."""
    n_folds, width, n_steps = fold.max() + 1, len(features.penalty), features.n_steps
    squares, products = np.zeros((n_folds, width, width)), np.zeros((n_folds, width, reports.shape[1]))
    step_sums = np.zeros((cases.n_agents * n_steps, width))
    cell, of_row = cases.agent * n_steps + features.claims.steps[0][cases.rows], fold[cases.agent]
    for number in range(n_folds):
        for block, matrix in features.blocks(cases.rows, np.flatnonzero(of_row == number)):
            weighted = matrix * cases.weight[block, None]
            squares[number] += weighted.T @ matrix
            products[number] += (reports[block].T @ weighted).T
            step_sums += adder(cell[block], len(step_sums)) @ weighted
    return squares, products, step_sums.reshape(cases.n_agents, n_steps, width)


def _tree(cases: Cases, reports: sparse.csc_array, seed: int) -> DecisionTreeRegressor | None:
    """For what the terms miss, such as two covariates that act together. It splits only where that is clear."""
    rows = at_most(np.arange(len(cases)), TREE_ROWS, generator(seed, "leaves"))
    sample = cases.take(rows)
    terms, outcomes = sample.design.terms.astype(float), reports[:, :TREE_OUTCOMES][rows].toarray()
    within, left = (each - sample.mean(each)[sample.agent] for each in (terms, outcomes))
    left -= within @ np.linalg.solve(within.T @ within + np.eye(within.shape[1]), within.T @ left)
    left /= left.std(axis=0).clip(min=1e-12)
    # The first split of a pure interaction gains little, so the tree is grown and then pruned.
    n_outcomes = left.shape[1]
    chance = (n_outcomes + 8 * np.sqrt(n_outcomes)) / n_outcomes / len(rows)
    tree = DecisionTreeRegressor(max_leaf_nodes=LEAVES, min_samples_leaf=100, ccp_alpha=chance, random_state=seed)
    return tree if tree.fit(sample.design.terms, left).get_n_leaves() > 1 else None
