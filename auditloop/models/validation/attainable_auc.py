"""How well a model's features can rank the labels of rows that it has not seen, by cross-validation."""

import lightgbm as lgb
import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from auditloop.models.fitting.encoding import Encoder
from auditloop.models.fitting.threads import REPRODUCIBLE
from auditloop.stats.auc import delong_auc
from auditloop.stats.distributions import norm

FOLDS = 4
BOOSTING_ROUNDS = 80
UPPER_Z = norm.isf(0.01)  # of a one-sided 99% confidence limit
_BOOSTING = {"objective": "binary", "num_leaves": 15} | REPRODUCIBLE


def attainable_auc(
    rows: pd.DataFrame,
    features: list[str],
    is_positive: np.ndarray,
    seed: int,
) -> float:
    """The upper confidence limit of the cross-validated AUC of boosted trees or a ridge classifier: the higher.

    The limit is AUC + z * standard error, with DeLong's standard error on the pooled out-of-fold scores.
    """
    encoder = Encoder.fit(rows, features)
    matrix = encoder.transform(rows)
    matrix[np.isinf(matrix)] = np.nan
    boosted_scores = np.zeros(len(rows))
    ridge_scores = np.zeros(len(rows))
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=seed % 2**32)
    for train, test in folds.split(matrix, is_positive):
        x_train = matrix[train]
        y_train = is_positive[train]
        x_test = matrix[test]
        booster = _fit_boosting(x_train, y_train, encoder.categorical)
        boosted_scores[test] = booster.predict(x_test)
        ridge = _fit_ridge(x_train, y_train)
        ridge_scores[test] = ridge.decision_function(x_test)
    limits = []
    for score in (boosted_scores, ridge_scores):
        auc, standard_error = delong_auc(score[is_positive], score[~is_positive])
        limits.append(auc + UPPER_Z * standard_error)
    return max(limits)


def _fit_boosting(x: np.ndarray, y: np.ndarray, categorical: list[int]) -> lgb.Booster:
    data = lgb.Dataset(x, y, categorical_feature=categorical)
    return lgb.train(_BOOSTING, data, BOOSTING_ROUNDS)


def _fit_ridge(x: np.ndarray, y: np.ndarray) -> Pipeline:
    pipeline = make_pipeline(
        SimpleImputer(keep_empty_features=True),
        StandardScaler(),
        RidgeClassifier(),
    )
    return pipeline.fit(x, y)
