"""How likely a case is to be reported, apart from who reports it."""

import lightgbm as lgb
import numpy as np

from auditloop.audits.gaming.cases import Cases
from auditloop.core.stats import at_most, generator
from auditloop.models.threads import side_by_side
from auditloop.models.trees import REPRODUCIBLE

MAX_ROWS = 200_000  # in one fit
MAX_TREE_ROWS = 60_000
MIN_TREE_ROWS = 1000
_TREES = {"objective": "l2", "num_leaves": 8, "learning_rate": 0.1, "min_data_in_leaf": 50, "max_bin": 63}


def cross_fitted_risk(cases: Cases, fold: np.ndarray, seed: int) -> np.ndarray:
    """Each row's risk, from a model that did not see its fold: a spline ridge, then trees on what that leaves.

    Both are fitted within agents, so that an agent's habit is never mistaken for its patients' risk.
    """
    risk = np.empty(len(cases))

    def fill(held_out: int) -> None:
        rng = generator(seed, "risk", held_out)
        train = cases.take(at_most(np.flatnonzero(fold != held_out), MAX_ROWS, rng))
        test = cases.design.take(np.flatnonzero(fold == held_out))
        terms = (train.design.terms - train.mean(train.design.terms)[train.agent]).astype(float)
        outcome = train.outcome - train.mean(train.outcome)[train.agent]
        slopes = np.linalg.solve(terms.T @ terms + np.diag(np.where(test.bent, 20.0, 2.0)), terms.T @ outcome)
        fitted, predicted = train.design.terms @ slopes, test.terms @ slopes
        if len(train) >= MIN_TREE_ROWS:
            rows = rng.permutation(len(train))[:MAX_TREE_ROWS]
            left, matrix = outcome - terms @ slopes, np.column_stack([train.design.raw, fitted])
            check, learn = rows[: len(rows) // 4], rows[len(rows) // 4 :]
            data = lgb.Dataset(matrix[learn], left[learn], categorical_feature=test.categorical)
            settings = _TREES | REPRODUCIBLE | {"early_stopping_round": 8}
            trees = lgb.train(settings, data, 150, valid_sets=[data.create_valid(matrix[check], left[check])])
            predicted += trees.predict(np.column_stack([test.raw, predicted]))
        risk[fold == held_out] = predicted - fitted.mean()

    side_by_side(fill, range(fold.max() + 1))
    return risk
