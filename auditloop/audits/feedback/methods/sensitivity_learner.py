"""The learner of the sensitivity analysis: an additive logistic model, and boosted trees on what that leaves.

Trees alone blur a cutoff on a weighted sum of features, so they also get such sums to split on.
"""

from dataclasses import dataclass, replace

import lightgbm as lgb
import numpy as np
from scipy.special import expit

from auditloop.imports import ONE_AT_A_TIME
from auditloop.models.fitting.design import linear_predictor
from auditloop.models.fitting.threads import REPRODUCIBLE

_MAX_TREES = 150
_PATIENCE = 5
_RIDGE = 3.0
_TREES = {
    "objective": "binary",
    "learning_rate": 0.25,
    "num_leaves": 8,
    "min_data_in_leaf": 20,
    "lambda_l2": 2.0,
    **REPRODUCIBLE,
}


@dataclass(frozen=True)
class Covariates:
    terms: np.ndarray  # for the additive model
    is_hinge: np.ndarray  # by term
    matrix: np.ndarray  # for the trees
    categorical: list[int]  # columns of the matrix

    def take(self, rows: np.ndarray) -> "Covariates":
        return replace(self, terms=self.terms[rows], matrix=self.matrix[rows])


@dataclass(frozen=True)
class _Logit:
    intercept: float
    slopes: np.ndarray

    @classmethod
    def fit(cls, terms: np.ndarray, used: np.ndarray, y: np.ndarray, weight: np.ndarray, ridge: float) -> "_Logit":
        with ONE_AT_A_TIME:
            from sklearn.linear_model import LogisticRegression

        model = LogisticRegression(C=1 / ridge, solver="newton-cholesky")
        model.fit(terms[:, used].astype(float), y, sample_weight=weight)
        slopes = np.zeros(len(used))
        slopes[used] = model.coef_[0]
        return cls(model.intercept_[0], slopes)

    def log_odds(self, x: Covariates) -> np.ndarray:
        return self.intercept + linear_predictor(x.terms, self.slopes)


@dataclass(frozen=True)
class BoostedLogit:
    additive: _Logit
    indices: list[_Logit]  # further columns for the trees
    trees: lgb.Booster | None = None

    @classmethod
    def fit(
        cls, x: Covariates, y: np.ndarray, weight: np.ndarray, held_out: np.ndarray, edge_odds: float | None = None
    ) -> "BoostedLogit":
        """The rows `held_out` decide how many trees there are.

        With `edge_odds`, the trees also get a linear and an additive index whose zero is where y has those odds. These
        come from fits that weight y = 0 by as much, and so follow the edge of the region that has no such row.
        """
        weight = weight / weight.mean()
        every_term = np.ones(len(x.is_hinge), dtype=bool)
        additive = _Logit.fit(x.terms, every_term, y, weight, _RIDGE)
        indices = [additive]
        if edge_odds:
            edge_weight = weight * np.where(y == 0, edge_odds, 1)
            for used in (every_term, ~x.is_hinge):
                indices.append(_Logit.fit(x.terms, used, y, edge_weight, _RIDGE))
        model = cls(additive, indices)
        if held_out.all() or not held_out.any():
            return model
        matrix = model._matrix(x)
        offset = additive.log_odds(x)

        def dataset(rows: np.ndarray) -> lgb.Dataset:
            return lgb.Dataset(
                matrix[rows],
                y[rows],
                weight=weight[rows],
                init_score=offset[rows],
                categorical_feature=x.categorical,
                params={"feature_pre_filter": False, **REPRODUCIBLE},
            )

        stop = lgb.early_stopping(_PATIENCE, verbose=False)
        trees = lgb.train(_TREES, dataset(~held_out), _MAX_TREES, [dataset(held_out)], callbacks=[stop])
        return replace(model, trees=trees)

    def probability(self, x: Covariates) -> np.ndarray:
        log_odds = self.additive.log_odds(x)
        if self.trees is not None:
            log_odds += self.trees.predict(self._matrix(x), raw_score=True)
        return expit(log_odds)

    def _matrix(self, x: Covariates) -> np.ndarray:
        return np.column_stack([x.matrix, *(index.log_odds(x) for index in self.indices)])
