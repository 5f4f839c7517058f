"""Which features carry a gap in the model's score: its decomposition by Shapley values.

A row's Shapley values add up to its score less a constant (Lundberg and Lee, 2017). So the gap in mean score between
two groups is the sum over features j of mean(phi_j | group) - mean(phi_j | reference).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logit, ndtr

from auditloop.audits.fairness.methods.contrast import GroupContrast
from auditloop.models.decider import Decider
from auditloop.stats.estimate import Estimate
from auditloop.stats.proportions import share
from auditloop.stats.sampling import Sampling
from auditloop.stats.seeds import at_most, generator

MAX_GROUPS = 8  # of an attribute, the largest
MIN_ROWS = 30  # of each side
MAX_ROWS = 4000  # of a side, whose Shapley values are taken
MIN_PERMUTATIONS = 100
MAX_QUERIED_ROWS = 40_000  # that a black box is asked about, for one group


@dataclass(frozen=True)
class ExplainedGroup:
    """The rows of a group and of its reference, by position."""

    code: int
    rows: np.ndarray
    reference_rows: np.ndarray


@dataclass(frozen=True)
class GapDecomposition:
    """All is on the side of the favourable answer, so a negative contribution counts against the group."""

    gap: float
    p_value: float  # of the gap, two-sided and with no correction
    contributions: dict[str, Estimate]  # by feature, the largest first
    scale: str  # log_odds, score, amount or decision
    method: str  # trees or sampled


@dataclass(frozen=True)
class _MeanShapleyValues:
    """By feature."""

    mean: np.ndarray
    variance: np.ndarray  # of that mean


def groups_to_explain(contrast: GroupContrast, sampling: Sampling) -> list[ExplainedGroup]:
    """The largest first."""
    has_weight = sampling.weight > 0

    def rows_of(code: int) -> np.ndarray:
        in_group = contrast.codes == code
        return np.flatnonzero(in_group & has_weight)

    reference_rows = rows_of(contrast.reference)
    if len(reference_rows) < MIN_ROWS:
        return []
    groups = []
    for code in contrast.others:
        rows = rows_of(code)
        if len(rows) >= MIN_ROWS:
            groups.append(ExplainedGroup(code, rows, reference_rows))
    groups.sort(key=lambda group: -len(group.rows))
    return groups[:MAX_GROUPS]


def _wald_p_value(gap: float, standard_error: float) -> float:
    if not standard_error:
        return float(gap == 0)
    return float(2 * ndtr(-abs(gap) / standard_error))


class GapDecomposer:
    """A model's scores on some rows, made ready once for every pair of groups."""

    def __init__(self, frame: pd.DataFrame, model: Decider, sampling: Sampling, seed: int) -> None:
        self.frame = frame
        self.model = model
        self.sampling = sampling
        self.seed = seed
        self.sign = 1 if model.high_is_favourable else -1
        self.is_probability = model.scorer.scale == "chance"
        probe = frame.head(2)
        self.has_tree_shap = model.shapley(probe) is not None
        self.scale = "decision"
        if model.score(probe) is not None:
            self.scale = "score"
        if self.has_tree_shap and self.is_probability:
            self.scale = "log_odds"
        if model.amount_end:
            self.scale = "amount"
            self.has_tree_shap &= not self.is_probability  # its library's values would be in log-odds
        self.goodness = self._goodness(frame)
        self._tree_shap_by_rows: dict[bytes, _MeanShapleyValues] = {}

    def decompose(self, group: ExplainedGroup, rng: np.random.Generator) -> GapDecomposition:
        group_mean, group_error = self._mean_goodness(group.rows)
        reference_mean, reference_error = self._mean_goodness(group.reference_rows)
        gap = group_mean - reference_mean
        p_value = _wald_p_value(gap, np.hypot(group_error, reference_error))
        if self.has_tree_shap:
            method = "trees"
            parts = self._by_tree_shap(group)
        else:
            method = "sampled"
            parts = self._by_permutations(group, gap, rng)
        standard_error = np.sqrt(parts.variance)
        value, low, high = Estimate.wald(parts.mean, standard_error)
        size = np.abs(value)
        largest_first = np.argsort(-size, kind="stable")
        contributions = {}
        for index in largest_first:
            feature = self.model.features[index]
            contributions[feature] = Estimate(value[index], low[index], high[index])
        return GapDecomposition(gap, p_value, contributions, self.scale, method)

    def _goodness(self, rows: pd.DataFrame) -> np.ndarray:
        """The model's answers on `self.scale`, turned so that high is good."""
        score = self.model.score(rows)
        if score is None:
            return self.model.decide(rows).astype(float)
        if self.scale == "log_odds":
            probability = score.clip(1e-15, 1 - 1e-15)
            return self.sign * logit(probability)
        if self.sign < 0 and self.is_probability and self.scale != "amount":
            return 1 - score
        return self.sign * score

    def _mean_goodness(self, rows: np.ndarray) -> tuple[float, float]:
        """With its standard error."""
        return self.sampling.take(rows).mean(self.goodness[rows])

    def _by_tree_shap(self, group: ExplainedGroup) -> _MeanShapleyValues:
        """The boosting library's own values (Lundberg et al., 2020)."""
        of_group = self._mean_tree_shap(group.rows)
        of_reference = self._mean_tree_shap(group.reference_rows)
        return _MeanShapleyValues(
            mean=of_group.mean - of_reference.mean,
            variance=of_group.variance + of_reference.variance,
        )

    def _mean_tree_shap(self, side: np.ndarray) -> _MeanShapleyValues:
        """The reference's are computed once."""
        key = side.tobytes()
        if key not in self._tree_shap_by_rows:
            self._tree_shap_by_rows[key] = self._sample_tree_shap(side)
        return self._tree_shap_by_rows[key]

    def _sample_tree_shap(self, side: np.ndarray) -> _MeanShapleyValues:
        rng = generator(self.seed, "shapley")
        rows = at_most(side, MAX_ROWS, rng)
        sampling = self.sampling.take(rows)
        weight = sampling.weight
        sample = self.frame.take(rows)
        phi = self.model.shapley(sample)
        assert phi is not None
        phi = self.sign * phi
        mean = np.average(phi, axis=0, weights=weight)
        residuals = phi - mean
        by_person = sampling.totals(residuals * weight[:, None])
        influence = by_person / weight.sum()
        side_mean, _ = self._mean_goodness(side)
        sample_mean, _ = self._mean_goodness(rows)
        shortfall = side_mean - sample_mean
        return _MeanShapleyValues(
            mean=mean + _regression_correction(shortfall, phi),
            variance=(influence**2).sum(axis=0),
        )

    def _by_permutations(self, group: ExplainedGroup, gap: float, rng: np.random.Generator) -> _MeanShapleyValues:
        """Permutation sampling (Štrumbelj and Kononenko, 2014).

        A row of the reference becomes one of the group, a feature at a time in random order. Each feature is credited
        with the change in the score at its turn.
        """
        n_features = len(self.model.features)
        affordable = MAX_QUERIED_ROWS // (n_features + 1)
        n_paths = int(np.clip(affordable, MIN_PERMUTATIONS, MAX_ROWS))
        ends = self._draw_rows(group.rows, n_paths, rng)
        starts = self._draw_rows(group.reference_rows, n_paths, rng)
        draws = rng.random((n_paths, n_features))
        turns = draws.argsort(axis=1)
        hybrids = self._hybrid_rows(starts, ends, turns)
        along_paths = self._goodness(hybrids).reshape(n_paths, -1)
        changes = np.diff(along_paths)
        phi = np.take_along_axis(changes, turns, axis=1)
        sampled_gap = phi.sum(axis=1).mean()
        shortfall = gap - sampled_gap

        # The sampling variance of the paths, and at most that of the two sides' own rows.
        n_group = self.sampling.take(group.rows).n_people
        n_reference = self.sampling.take(group.reference_rows).n_people
        inverse_size = 1 / n_group + 1 / n_reference
        inverse_size += 1 / n_paths
        return _MeanShapleyValues(
            mean=phi.mean(axis=0) + _regression_correction(shortfall, phi),
            variance=phi.var(axis=0) * inverse_size,
        )

    def _hybrid_rows(self, starts: np.ndarray, ends: np.ndarray, turns: np.ndarray) -> pd.DataFrame:
        """Every step of every path. A feature has the value of the path's end once its turn has passed."""
        features = self.model.features
        steps = np.arange(len(features) + 1)
        before = starts[:, None]
        after = ends[:, None]
        columns = {}
        for index, name in enumerate(features):
            turn = turns[:, [index]]
            source_rows = np.where(turn < steps, after, before).ravel()
            cells = self.frame[name].take(source_rows)
            columns[name] = cells.reset_index(drop=True)
        return pd.DataFrame(columns)

    def _draw_rows(self, rows: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
        weight = self.sampling.weight[rows]
        probability = weight / weight.sum()
        return rng.choice(rows, size, p=probability)


def _regression_correction(shortfall: float, phi: np.ndarray) -> np.ndarray:
    """Share out what a sample's mean score lacks of all the rows', so that the contributions add up to the gap.

    With the score as a control variate, feature j gets cov(phi_j, score) / var(score) of it.
    """
    centred = phi - phi.mean(axis=0)
    score = centred.sum(axis=1)
    covariances = score @ centred
    variance = score @ score
    slopes = share(covariances, variance)
    equal_share = 1 / phi.shape[1]
    return shortfall * np.nan_to_num(slopes, nan=equal_share)
