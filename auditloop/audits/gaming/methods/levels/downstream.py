"""How much of an agent's excess of levels is false, by the downstream outcomes, as in `misreporting.py`.

A case that truly is a level higher has more of them, and one that is only billed so has not. With mu the mean of a
downstream outcome Y among unflagged agents, given the family, the covariates and the level billed, and b its slope in
the level, a case is billed (mu - Y) / b levels too high.
"""

from dataclasses import dataclass

import numpy as np

from auditloop.audits.gaming.inputs.cases import TINY, summing_matrix
from auditloop.audits.gaming.inputs.level_cases import LevelCases
from auditloop.audits.gaming.methods.misreporting import MIN_EFFECT_Z, MIN_FIT_ROWS, MIN_PATIENTS, RIDGE_PENALTY
from auditloop.stats.proportions import share
from auditloop.stats.random_effects import between_agent_variance


@dataclass(frozen=True)
class FalseLevelSums:
    """By agent, over its cases whose downstream outcomes are known."""

    n: np.ndarray
    weight: np.ndarray
    total: np.ndarray
    squares: np.ndarray  # of each patient's total


@dataclass(frozen=True)
class LevelEffect:
    direction: np.ndarray  # the weight of each downstream outcome in Y / b, by Fisher's linear discriminant
    cell_means: np.ndarray  # by group and family
    slopes: np.ndarray  # of the terms, and last of the level, which is 1
    case_variance: float
    relative_error: float  # of b

    def sums(self, cases: LevelCases) -> FalseLevelSums:
        cases = _with_downstream(cases)
        cases = cases.where(~np.isnan(self.cell_means[cases.group, cases.family]))
        mu = self.cell_means[cases.group, cases.family] + _regressors(cases) @ self.slopes
        weighted = cases.weight * (mu - cases.downstream @ self.direction)
        n_agents = cases.encoder.n_agents
        patient, agent_of_patient = cases.patients
        by_patient = np.bincount(patient, weighted, len(agent_of_patient))
        return FalseLevelSums(
            n=np.bincount(cases.agent, minlength=n_agents),
            weight=np.bincount(cases.agent, cases.weight, n_agents),
            total=np.bincount(cases.agent, weighted, n_agents),
            squares=np.bincount(agent_of_patient, by_patient**2, n_agents),
        )

    def false_levels(self, sums: FalseLevelSums, is_unflagged: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By agent, for one case, with a standard error that includes the variation between unflagged agents."""
        is_known = sums.n >= MIN_PATIENTS
        estimate = np.where(is_known, share(sums.total, sums.weight), np.nan)
        variance = np.fmax(share(sums.squares, sums.weight**2), share(self.case_variance, sums.n))
        is_peer = is_known & is_unflagged
        if is_peer.sum() > 2:
            variance += between_agent_variance(estimate[is_peer], variance[is_peer].clip(min=1e-12))
        variance += self.case_variance / max(1, sums.n[is_peer].sum())
        variance += (self.relative_error * estimate) ** 2
        return estimate, np.sqrt(variance)


def fit_level_effect(peers: LevelCases) -> LevelEffect | None:
    """None if the level has no clear effect on the downstream outcomes."""
    peers = _with_downstream(peers)
    if len(peers) < MIN_FIT_ROWS:
        return None
    shape = len(peers.encoder.peer_group.categories) + 1, len(peers.families.names)
    cell = np.ravel_multi_index((peers.group, peers.family), shape)
    weight = peers.weight / peers.weight.mean()
    by_cell = summing_matrix(cell, int(np.prod(shape)), weight)
    cell_weight = by_cell.sum(axis=1)[:, None]
    regressors = _regressors(peers)
    x_means = share(by_cell @ regressors, cell_weight)
    y_means = share(by_cell @ peers.downstream, cell_weight)
    x = regressors - x_means[cell]
    y = peers.downstream - y_means[cell]
    inverse_gram = np.linalg.inv((x.T * weight) @ x + RIDGE_PENALTY * np.eye(x.shape[1]))
    slopes = inverse_gram @ (x.T * weight) @ y
    effects = slopes[-1]
    covariance = np.atleast_2d(np.cov((y - x @ slopes).T)) + 1e-9 * np.diag(effects**2)
    direction = np.linalg.pinv(covariance, hermitian=True) @ effects
    direction /= max(effects @ direction, TINY)
    case_variance = float(direction @ covariance @ direction)
    relative_error = np.sqrt(case_variance * inverse_gram[-1, -1])
    critical_z = MIN_EFFECT_Z + np.sqrt(len(direction)) - 1
    if not 0 < relative_error * critical_z < 1:
        return None
    cell_means = (y_means - x_means @ slopes) @ direction
    return LevelEffect(direction, cell_means.reshape(shape), slopes @ direction, case_variance, relative_error)


def _with_downstream(cases: LevelCases) -> LevelCases:
    return cases.where(~np.isnan(cases.downstream).any(axis=1))


def _regressors(cases: LevelCases) -> np.ndarray:
    return np.column_stack([cases.terms, cases.level])
