"""Case-mix adjustment: how an agent's cases move what its peers would report, by a model that has not seen that agent.

The model is a ridge regression on the covariates' terms, the leaves of one small tree and the period. So one pass over
the rows gives the normal equations, from which it is solved for every outcome, without each fold of agents in turn.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeRegressor

from auditloop.audits.gaming.inputs.cases import TINY, Cases, summing_matrix
from auditloop.audits.gaming.inputs.timeline import Timeline
from auditloop.stats.seeds import generator

FOLDS = 25
BLOCK_CELLS = 2**22
TREE_ROWS = 30_000
TREE_OUTCOMES = 20
MAX_LEAVES = 12
# Slopes are learnt within agents, so that a habit is not taken for the cases' risk. An agent's mean still counts as
# this many cases, which decides only what never varies within one, such as its specialty.
MEAN_AS_CASES = 10
# The ridge penalties, in cases.
STRAIGHT_PENALTY = 0.5
HINGE_PENALTY = 5.0
LEAF_PENALTY = 5.0
STEP_PENALTY = 2.0
INTERCEPT_PENALTY = 1e-6


@dataclass(frozen=True)
class CaseMixSums:
    xx: np.ndarray  # X'WX, by fold of agents
    xy: np.ndarray  # X'WY, by fold of agents
    by_step: np.ndarray  # the weighted features: agents by steps by features


@dataclass(frozen=True)
class CaseMixFeatures:
    timeline: Timeline
    is_hinge: np.ndarray  # by term
    tree: DecisionTreeRegressor | None
    fold: np.ndarray  # by agent

    @classmethod
    def fit(cls, cases: Cases, reports: sparse.csc_array, timeline: Timeline, seed: int) -> "CaseMixFeatures":
        rng = generator(seed, "agent folds")
        return cls(
            timeline=timeline,
            is_hinge=cases.design.bent,
            tree=_interaction_tree(cases, reports, seed),
            fold=rng.permutation(cases.n_agents) % FOLDS,
        )

    @cached_property
    def leaves(self) -> np.ndarray:
        if self.tree is None:
            return np.zeros(0, dtype=int)
        return np.flatnonzero(self.tree.tree_.children_left < 0)

    @cached_property
    def penalty(self) -> np.ndarray:
        """By feature. The intercept comes last."""
        parts = [
            np.where(self.is_hinge, HINGE_PENALTY, STRAIGHT_PENALTY),
            np.full(len(self.leaves), LEAF_PENALTY),
            np.full(self.timeline.n_steps, STEP_PENALTY),
            np.array([INTERCEPT_PENALTY]),
        ]
        return np.concatenate(parts)

    @property
    def width(self) -> int:
        return len(self.penalty)

    def matrix(self, cases: Cases, rows: np.ndarray) -> np.ndarray:
        terms = cases.design.terms.take(rows, axis=0)
        leaf = np.zeros(len(rows))
        if self.tree is not None:
            leaf = self.tree.apply(terms, check_input=False)
        step = self.timeline.step_of(cases.period[rows])
        steps = np.arange(self.timeline.n_steps)
        columns = [
            terms,
            leaf[:, None] == self.leaves,
            step[:, None] == steps,
            np.ones(len(rows)),
        ]
        return np.column_stack(columns)

    def blocks(self, cases: Cases, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some of `rows` at a time, with their features."""
        size = BLOCK_CELLS // self.width
        for start in range(0, len(rows), size):
            block = rows[start : start + size]
            yield block, self.matrix(cases, block)

    def sums(self, cases: Cases, reports: sparse.csc_array) -> CaseMixSums:
        n_folds = self.fold.max() + 1
        n_steps = self.timeline.n_steps
        n_outcomes = reports.shape[1]
        width = self.width
        xx = np.zeros((n_folds, width, width))
        xy = np.zeros((n_folds, width, n_outcomes))
        by_cell = np.zeros((cases.n_agents * n_steps, width))
        step = self.timeline.step_of(cases.period)
        cell = cases.agent * n_steps + step
        fold_of_row = self.fold[cases.agent]
        y = reports.tocsr()
        for fold in range(n_folds):
            rows = np.flatnonzero(fold_of_row == fold)
            for block, x in self.blocks(cases, rows):
                root_weight = np.sqrt(cases.weight[block])
                x *= root_weight[:, None]
                xx[fold] += x.T @ x
                xy[fold] += (y[block].multiply(root_weight[:, None]).T @ x).T
                cells, position = np.unique(cell[block], return_inverse=True)
                by_cell[cells] += summing_matrix(position, len(cells), root_weight) @ x
        by_step = by_cell.reshape(cases.n_agents, n_steps, width)
        return CaseMixSums(xx, xy, by_step)


class _NormalEquations(NamedTuple):
    """By fold of agents."""

    xx: np.ndarray
    xy: np.ndarray
    meat: np.ndarray  # of the sandwich variance: that of X'y, over the variance of one case


@dataclass(frozen=True)
class CaseMixModel:
    """An expected rate is a level, which the observed/expected test finds, plus the `shift` that the cases give."""

    features: CaseMixFeatures
    slopes: np.ndarray  # folds by features by outcomes
    centre: np.ndarray  # the features of the average agent
    step_sums: np.ndarray  # agents by steps by features
    leverage: np.ndarray  # by agent: the variance of its shift, over that of one case

    @classmethod
    def solve(cls, features: CaseMixFeatures, sums: CaseMixSums, rates: np.ndarray, n_rows: int) -> "CaseMixModel":
        """`rates` are agents by outcomes."""
        step_weight = sums.by_step[:, :, -1]
        weight = step_weight.sum(axis=1).clip(min=TINY)
        case_weight = step_weight.sum() / n_rows
        means = sums.by_step.sum(axis=1) / weight[:, None]
        kept_weight = np.minimum(weight, MEAN_AS_CASES * case_weight)
        equations = _quasi_demeaned(
            sums,
            fold_of_agent=features.fold,
            means=means,
            rates=np.nan_to_num(rates),
            weight=weight,
            kept_weight=kept_weight,
        )

        centre = np.average(means, axis=0, weights=kept_weight)
        penalty = np.diag(features.penalty * case_weight)
        all_xx = equations.xx.sum(axis=0) + penalty
        all_xy = equations.xy.sum(axis=0)
        all_meat = equations.meat.sum(axis=0) + penalty
        slopes = np.empty_like(equations.xy)
        leverage = np.empty(len(weight))
        for fold in range(len(slopes)):
            is_held_out = features.fold == fold
            inverse = np.linalg.inv(all_xx - equations.xx[fold])
            xy = all_xy - equations.xy[fold]
            meat = all_meat - equations.meat[fold]
            slopes[fold] = inverse @ xy
            bread = (means[is_held_out] - centre) @ inverse
            leverage[is_held_out] = (bread @ meat * bread).sum(axis=1)
        return cls(
            features=features,
            slopes=slopes,
            centre=centre,
            step_sums=sums.by_step,
            leverage=leverage.clip(min=0),
        )

    @property
    def step_weight(self) -> np.ndarray:
        """Agents by steps: the intercept's sums."""
        return self.step_sums[:, :, -1]

    @property
    def agent_means(self) -> np.ndarray:
        """Agents by features."""
        weight = self.step_weight.sum(axis=1).clip(min=TINY)
        return self.step_sums.sum(axis=1) / weight[:, None]

    def shift(self, means: np.ndarray) -> np.ndarray:
        """Agents by outcomes, for agents with these mean features."""
        n_outcomes = self.slopes.shape[2]
        shift = np.empty((len(means), n_outcomes))
        for fold, slopes in enumerate(self.slopes):
            is_held_out = self.features.fold == fold
            deviation = means[is_held_out] - self.centre
            shift[is_held_out] = deviation @ slopes
        return shift

    def shift_by_step(self, outcome: int) -> np.ndarray:
        """Agents by steps."""
        slopes = self.slopes[self.features.fold, :, outcome]
        totals = np.einsum("asf,af->as", self.step_sums, slopes)
        means = totals / self.step_weight.clip(min=TINY)
        at_centre = slopes @ self.centre
        return means - at_centre[:, None]

    def shift_by_case(self, cases: Cases, agent: int, outcome: int) -> np.ndarray:
        """Of some cases of one agent."""
        fold = self.features.fold[agent]
        slopes = self.slopes[fold, :, outcome]
        x = self.features.matrix(cases, np.arange(len(cases)))
        return (x - self.centre) @ slopes


def _quasi_demeaned(
    sums: CaseMixSums,
    fold_of_agent: np.ndarray,
    means: np.ndarray,
    rates: np.ndarray,
    weight: np.ndarray,
    kept_weight: np.ndarray,
) -> _NormalEquations:
    """The normal equations once each agent's mean counts for `kept_weight` alone, and not for its whole `weight`."""
    xx = sums.xx.copy()
    xy = sums.xy.copy()
    meat = sums.xx.copy()
    removed_weight = weight - kept_weight
    removed_variance = weight - kept_weight**2 / weight
    for fold in range(len(xx)):
        agents = fold_of_agent == fold
        x = means[agents]
        removed = x.T * removed_weight[agents]
        xx[fold] -= removed @ x
        xy[fold] -= removed @ rates[agents]
        meat[fold] -= (x.T * removed_variance[agents]) @ x
    return _NormalEquations(xx, xy, meat)


def _interaction_tree(cases: Cases, reports: sparse.csc_array, seed: int) -> DecisionTreeRegressor | None:
    """For what the terms miss, such as two covariates that act together. It splits only where that is clear."""
    rows = cases.random_rows(TREE_ROWS, generator(seed, "leaves"))
    sample = cases.take(rows)
    terms = sample.design.terms
    outcomes = reports[:, :TREE_OUTCOMES][rows]
    x = sample.demeaned(terms.astype(float))
    residuals = sample.demeaned(outcomes.toarray())
    gram = x.T @ x + np.eye(x.shape[1])
    slopes = np.linalg.solve(gram, x.T @ residuals)
    residuals -= x @ slopes
    residuals /= residuals.std(axis=0).clip(min=1e-12)
    # The first split of a pure interaction gains little, so the tree is grown and then pruned. On noise, a split's
    # gain is chi-squared, with a degree of freedom for each outcome.
    dof = residuals.shape[1]
    critical_gain = dof + 8 * np.sqrt(dof)
    tree = DecisionTreeRegressor(
        max_leaf_nodes=MAX_LEAVES,
        min_samples_leaf=100,
        ccp_alpha=critical_gain / dof / len(rows),
        random_state=seed,
    )
    tree.fit(terms, residuals)
    if tree.get_n_leaves() > 1:
        return tree
    return None
