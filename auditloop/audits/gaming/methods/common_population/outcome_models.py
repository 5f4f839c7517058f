"""A case's risk: how likely it is to be reported, apart from who reports it. Fitted on a sample, scored on any rows.

Every fit is within agents (fixed effects), so that an agent's habit is never mistaken for its patients' risk.
"""

from dataclasses import dataclass
from functools import partial

import lightgbm as lgb
import numpy as np

from auditloop.audits.gaming.inputs.cases import Cases
from auditloop.models.fitting.design import Design, linear_predictor, row_blocks
from auditloop.models.fitting.threads import REPRODUCIBLE, parallel_map
from auditloop.stats.seeds import at_most, generator

MAX_ROWS = 200_000  # in one fit
MAX_TREE_ROWS = 60_000
MIN_TREE_ROWS = 1000
MAX_TREES = 150
STRAIGHT_PENALTY = 2.0
HINGE_PENALTY = 20.0
KNOT_QUANTILES = (0.2, 0.5, 0.8, 0.95)
_TREE_SETTINGS = {
    "objective": "l2",
    "num_leaves": 8,
    "learning_rate": 0.1,
    "min_data_in_leaf": 50,
    "max_bin": 63,
    "early_stopping_round": 8,
}


@dataclass(frozen=True)
class SmoothRisk:
    """One spline ridge regression, which may also bend along the linear risk, as a probability near 0 does.

    Noise in a risk attenuates the slopes on it, which leaves agents with risky cases under-adjusted. This one has
    little, being neither cross-fitted nor made of trees.
    """

    linear_slopes: np.ndarray
    knots: np.ndarray  # of the linear risk
    slopes: np.ndarray
    hinge_slopes: np.ndarray  # by knot
    centre: float

    @classmethod
    def fit(cls, cases: Cases, seed: int) -> "SmoothRisk":
        train = cases.subsample(MAX_ROWS, generator(seed, "smooth risk"))
        design = train.design
        straight = design.straight
        no_hinges = np.zeros(straight.shape[1], dtype=bool)
        linear_slopes = _within_ridge(train, straight, no_hinges)
        linear_risk = linear_predictor(straight, linear_slopes)
        knots = np.quantile(linear_risk, KNOT_QUANTILES)
        scale = linear_risk.std() or 1
        hinges = _hinges(linear_risk, knots) / scale
        terms = np.column_stack([design.terms, hinges])
        is_hinge = np.append(design.bent, [True] * len(knots))
        slopes = _within_ridge(train, terms, is_hinge)
        n_terms = len(design.bent)
        return cls(
            linear_slopes=linear_slopes,
            knots=knots,
            slopes=slopes[:n_terms],
            hinge_slopes=slopes[n_terms:] / scale,
            centre=(terms @ slopes).mean(),
        )

    def score(self, design: Design) -> np.ndarray:
        linear_risk = linear_predictor(design.straight, self.linear_slopes)
        risk = linear_predictor(design.terms, self.slopes)
        for block in row_blocks(len(risk)):
            risk[block] += _hinges(linear_risk[block], self.knots) @ self.hinge_slopes
        return risk - self.centre


@dataclass(frozen=True)
class _FoldModel:
    slopes: np.ndarray
    trees: lgb.Booster | None
    centre: float

    def score(self, design: Design) -> np.ndarray:
        risk = linear_predictor(design.terms, self.slopes)
        if self.trees:
            features = np.column_stack([design.raw, risk])
            risk += self.trees.predict(features, num_threads=1)
        return risk - self.centre


@dataclass(frozen=True)
class CrossFittedRisk:
    """Each row's risk comes from a model that did not see its fold: a spline ridge, then trees on its residuals."""

    models: list[_FoldModel]

    @classmethod
    def fit(cls, cases: Cases, seed: int) -> "CrossFittedRisk":
        fit_without = partial(_fit_without, cases, seed)
        folds = range(cases.n_folds)
        return cls(parallel_map(fit_without, folds))

    def score(self, cases: Cases) -> np.ndarray:
        risk = np.empty(len(cases))
        for fold, model in enumerate(self.models):
            in_fold = np.flatnonzero(cases.fold == fold)
            for block in row_blocks(len(in_fold)):
                rows = in_fold[block]
                risk[rows] = model.score(cases.design.take(rows))
        return risk


def _hinges(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    by_knot = np.maximum(x - knots[:, None], 0)
    return by_knot.T


def within_normal_equations(cases: Cases, terms: np.ndarray, is_hinge: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """X'X + penalty and X'y, where X and y are less each agent's means."""
    means = cases.mean(terms)
    y = cases.demeaned(cases.outcome).astype(float)
    penalty = np.where(is_hinge, HINGE_PENALTY, STRAIGHT_PENALTY)
    gram = np.diag(penalty)
    moments = np.zeros(len(penalty))
    for block in row_blocks(len(cases)):
        within = terms[block] - means[cases.agent[block]]
        x = within.astype(float, copy=False)
        gram += x.T @ x
        moments += x.T @ y[block]
    return gram, moments


def _within_ridge(cases: Cases, terms: np.ndarray, is_hinge: np.ndarray) -> np.ndarray:
    gram, moments = within_normal_equations(cases, terms, is_hinge)
    return np.linalg.solve(gram, moments)


def _fit_without(cases: Cases, seed: int, held_out: int) -> _FoldModel:
    rng = generator(seed, "risk", held_out)
    rows = np.flatnonzero(cases.fold != held_out)
    train = cases.take(at_most(rows, MAX_ROWS, rng))
    design = train.design
    slopes = _within_ridge(train, design.terms, design.bent)
    fitted = linear_predictor(design.terms, slopes)
    trees = None
    if len(train) >= MIN_TREE_ROWS:
        trees = _boost_residuals(train, fitted, rng)
    return _FoldModel(slopes, trees, fitted.mean())


def _boost_residuals(train: Cases, fitted: np.ndarray, rng: np.random.Generator) -> lgb.Booster:
    """A quarter of the rows decide when to stop."""
    rows = rng.permutation(len(train))[:MAX_TREE_ROWS]
    n_validation = len(rows) // 4
    validation_rows = rows[:n_validation]
    training_rows = rows[n_validation:]
    residuals = train.demeaned(train.outcome - fitted)
    features = np.column_stack([train.design.raw, fitted])
    training = lgb.Dataset(
        features[training_rows],
        residuals[training_rows],
        categorical_feature=train.design.categorical,
    )
    validation = training.create_valid(features[validation_rows], residuals[validation_rows])
    settings = _TREE_SETTINGS | REPRODUCIBLE
    return lgb.train(settings, training, MAX_TREES, valid_sets=[validation])
