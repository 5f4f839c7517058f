"""The mix of levels that an ordinary agent would bill: an adjacent-category logit (Agresti, 2013, section 8.3.4).

    log P(level l) = intercept[cell, l] + l * shift + constant
    shift          = x'(slopes + cell_slopes[cell]) + period_effect[group, step] + agent_effect[agent]

A cell is a family in a peer group. The agent effects keep an agent's own habits out of the other terms, and are centred
on the ordinary agents of each group, so that the expected mix leaves them out. The penalised likelihood is maximised a
block at a time: the intercepts by iterative proportional fitting, and the rest by Newton steps.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import softmax

from auditloop.audits.gaming.inputs.cases import TINY, summing_matrix
from auditloop.audits.gaming.inputs.level_cases import LevelCounts
from auditloop.audits.gaming.methods.levels.censoring import completed, hidden_variance, largest_errors
from auditloop.stats.random_effects import robust_mean

# The prior standard deviations behind the ridge penalties, in logits.
SLOPE_SD = 1.0
HINGE_SD = 0.3
CELL_SLOPE_SD = 0.15
PERIOD_SD = 0.3
AGENT_SD = 0.5
PRIOR_CASES = 0.1  # of each level
MIN_CASES_FOR_SLOPES = 300  # of a cell
SUSPECT_WEIGHT = 0.01  # in all terms but its own
MAX_STEP = 1.5
MAX_SWEEPS = 60
TOLERANCE = 5e-4


@dataclass
class OrdinalLogit:
    cell_of: np.ndarray  # by group and family; -1 for those that it has not seen
    intercepts: np.ndarray  # by cell and level
    slopes: np.ndarray
    period_effects: np.ndarray
    agent_effects: np.ndarray
    shift_variance: np.ndarray  # by agent: of its cases' mean shift, from the error of the slopes
    cell_slopes: dict[int, np.ndarray] = field(default_factory=dict)

    def cell(self, counts: LevelCounts) -> np.ndarray:
        return self.cell_of[counts.group, counts.family]

    def shift(self, counts: LevelCounts) -> np.ndarray:
        """By stratum, for an ordinary agent."""
        shift = counts.terms @ self.slopes + self.period_effects[counts.group, counts.step]
        if self.cell_slopes:
            for cell, rows in _rows_by_cell(self.cell(counts)).items():
                if cell in self.cell_slopes:
                    shift[rows] += counts.terms[rows] @ self.cell_slopes[cell]
        return shift

    def probabilities(self, cell: np.ndarray, shift: np.ndarray) -> np.ndarray:
        """By stratum and level."""
        levels = np.arange(self.intercepts.shape[1])
        return softmax(self.intercepts[cell] + shift[:, None] * levels, axis=1)


def fit_ordinal_logit(
    counts: LevelCounts,
    has_level: np.ndarray,
    is_hinge: np.ndarray,
    group_of_agent: np.ndarray,
    n_steps: int,
    is_suspect: np.ndarray,
) -> OrdinalLogit:
    """`has_level` is by family and level, `is_hinge` by term, and `is_suspect` by agent."""
    fit = _Fit(counts, has_level, is_hinge, group_of_agent, n_steps, is_suspect)
    for _ in range(MAX_SWEEPS):
        if fit.sweep() < TOLERANCE:
            break
    return fit.centred()


def _rows_by_cell(cell: np.ndarray) -> dict:
    return pd.Series(cell).groupby(cell).indices


class _Fit:
    """The model so far. `shift` has the agent effects too."""

    def __init__(
        self,
        counts: LevelCounts,
        has_level: np.ndarray,
        is_hinge: np.ndarray,
        group_of_agent: np.ndarray,
        n_steps: int,
        is_suspect: np.ndarray,
    ) -> None:
        self.counts = counts
        self.group_of_agent = group_of_agent
        self.is_suspect = is_suspect
        self.n_agents = len(group_of_agent)
        self.levels = np.arange(has_level.shape[1])
        self.slope_penalty = np.where(is_hinge, HINGE_SD, SLOPE_SD) ** -2
        n_groups = group_of_agent.max() + 1
        n_families = len(has_level)
        self.cell, keys = pd.factorize(counts.group * n_families + counts.family)
        cell_of = np.full(n_groups * n_families, -1)
        cell_of[keys] = np.arange(len(keys))
        self.has_level = has_level[keys % n_families]
        self.model = OrdinalLogit(
            cell_of=cell_of.reshape(n_groups, n_families),
            intercepts=np.where(self.has_level, 0, -np.inf),
            slopes=np.zeros(len(is_hinge)),
            period_effects=np.zeros((n_groups, n_steps)),
            agent_effects=np.zeros(self.n_agents),
            shift_variance=np.zeros(self.n_agents),
        )
        self.shift = np.zeros(len(counts))
        self.cases = counts.known
        self.weight = counts.weight * counts.weight.sum() / (counts.weight @ counts.weight)  # Kish's
        self.peer_weight = self.weight * np.where(is_suspect[counts.agent], SUSPECT_WEIGHT, 1)
        self.by_cell = summing_matrix(self.cell, len(keys), self.peer_weight)
        self.has_covariates = bool(counts.terms.any())
        self.rows_of_large_cells = {}
        if self.has_covariates and len(keys) > 1:
            for cell, rows in _rows_by_cell(self.cell).items():
                if counts.known[rows].sum() >= MIN_CASES_FOR_SLOPES:
                    self.rows_of_large_cells[cell] = rows
                    self.model.cell_slopes[cell] = np.zeros(len(is_hinge))

    def sweep(self) -> float:
        """One step in each block. Returns the root mean square change of the shifts."""
        before = self.shift.copy()
        self.cases = completed(self.counts, self._probabilities(), self.cases)
        self._step_intercepts()
        if self.has_covariates:
            self._step_slopes()
        self._step_agents()
        if self.rows_of_large_cells:
            self._step_cell_slopes()
        self._step_periods()
        return float(np.sqrt(np.mean((self.shift - before) ** 2)))

    def centred(self) -> OrdinalLogit:
        """With the ordinary agents' mean effect moved into the intercepts, which changes no probability."""
        self._step_intercepts()
        model = self.model
        _, information = self._derivatives(self.weight)
        information = self._by_agent(information)
        mean_level = self._probabilities() @ self.levels
        errors = largest_errors(self.counts, self.cases, self.levels - mean_level[:, None])
        hidden_range = self._by_agent(np.sum(errors, axis=0))
        is_peer = (information > 1e-6) & ~self.is_suspect
        for group in np.unique(self.group_of_agent[is_peer]):
            is_member = self.group_of_agent == group
            peers = is_member & is_peer
            variance = 1 / information[peers]
            unshrunk = model.agent_effects[peers] * (1 + variance / AGENT_SD**2)
            centre = robust_mean(unshrunk, variance + hidden_variance(hidden_range[peers] * variance))
            model.agent_effects[is_member] -= centre
            cells = model.cell_of[group]
            model.intercepts[cells[cells >= 0]] += centre * self.levels
        return model

    def _probabilities(self) -> np.ndarray:
        return self.model.probabilities(self.cell, self.shift)

    def _derivatives(self, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By stratum, the score and the information of its shift."""
        p = self._probabilities()
        mean = p @ self.levels
        variance = p @ self.levels**2 - mean**2
        n = self.cases.sum(axis=1)
        residual = self.cases @ self.levels - n * mean
        return weight * residual, weight * n * variance.clip(min=0)

    def _by_agent(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.counts.agent, values, self.n_agents)

    def _step_intercepts(self) -> None:
        n = self.cases.sum(axis=1, keepdims=True)
        observed = self.by_cell @ self.cases + PRIOR_CASES
        expected = self.by_cell @ (n * self._probabilities())
        step = np.log(observed / expected.clip(min=TINY))
        intercepts = self.model.intercepts + np.where(self.has_level, step, 0)
        self.model.intercepts = intercepts - intercepts.max(axis=1, keepdims=True)

    def _step_slopes(self) -> None:
        """With the agent effects profiled out (a Schur complement), since case mix and agent go together."""
        model = self.model
        x = self.counts.terms
        agent = self.counts.agent
        score, information = self._derivatives(self.peer_weight)
        of_agent = self._by_agent(information)
        sums = summing_matrix(agent, self.n_agents, information) @ x
        penalty = np.where(self.is_suspect, SUSPECT_WEIGHT, 1) / AGENT_SD**2
        pull = sums / (of_agent + penalty)[:, None]
        agent_score = self._by_agent(score) - penalty * model.agent_effects
        hessian = (x.T * information) @ x - sums.T @ pull + np.diag(self.slope_penalty)
        gradient = score @ x - self.slope_penalty * model.slopes - agent_score @ pull
        covariance = np.linalg.inv(hessian)
        step = covariance @ gradient
        step *= _damping(x @ step)
        model.slopes += step
        model.agent_effects -= pull @ step
        self.shift += x @ step - (pull @ step)[agent]

        group_sums = summing_matrix(self.group_of_agent, len(model.cell_of))
        group_means = group_sums @ sums / (group_sums @ of_agent).clip(min=TINY)[:, None]
        distance = sums / of_agent.clip(min=TINY)[:, None] - group_means[self.group_of_agent]
        model.shift_variance = (distance @ covariance * distance).sum(axis=1)

    def _step_agents(self) -> None:
        score, information = self._derivatives(self.weight)
        step = _ridge_step(self._by_agent(score), self._by_agent(information), self.model.agent_effects, AGENT_SD)
        self.model.agent_effects += step
        self.shift += step[self.counts.agent]

    def _step_cell_slopes(self) -> None:
        """About the cell's mean terms, so that they do not trade places with its intercepts."""
        score, information = self._derivatives(self.peer_weight)
        penalty = CELL_SLOPE_SD**-2
        for cell, rows in self.rows_of_large_cells.items():
            slopes = self.model.cell_slopes[cell]
            x = self.counts.terms[rows]
            mean = information[rows] @ x / information[rows].sum().clip(min=TINY)
            centred = x - mean
            hessian = (centred.T * information[rows]) @ centred + penalty * np.eye(len(slopes))
            step = np.linalg.solve(hessian, score[rows] @ centred - penalty * slopes)
            step *= _damping(centred @ step)
            slopes += step
            self.shift[rows] += x @ step
            self.model.intercepts[cell] -= (mean @ step) * self.levels

    def _step_periods(self) -> None:
        effects = self.model.period_effects
        score, information = self._derivatives(self.peer_weight)
        index = np.ravel_multi_index((self.counts.group, self.counts.step), effects.shape)
        scores = np.bincount(index, score, effects.size)
        informations = np.bincount(index, information, effects.size)
        step = _ridge_step(scores, informations, effects.ravel(), PERIOD_SD)
        effects += step.reshape(effects.shape)
        self.shift += step[index]


def _ridge_step(score: np.ndarray, information: np.ndarray, effect: np.ndarray, prior_sd: float) -> np.ndarray:
    penalty = prior_sd**-2
    step = (score - penalty * effect) / (information + penalty)
    return step.clip(-MAX_STEP, MAX_STEP)


def _damping(change: np.ndarray) -> float:
    return MAX_STEP / max(MAX_STEP, np.abs(change).max())
