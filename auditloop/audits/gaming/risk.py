"""How likely a case is to be reported, apart from who reports it."""

import lightgbm as lgb
import numpy as np

from auditloop.audits.gaming.cases import Cases
from auditloop.core.stats import at_most, generator
from auditloop.models.threads import REPRODUCIBLE, side_by_side

MAX_ROWS = 200_000  # in one fit
MAX_TREE_ROWS = 60_000
MIN_TREE_ROWS = 1000
_KNOTS = (0.2, 0.5, 0.8, 0.95)
_TREES = {"objective": "l2", "num_leaves": 8, "learning_rate": 0.1, "min_data_in_leaf": 50, "max_bin": 63}


def _within(cases: Cases, of: np.ndarray) -> np.ndarray:
    """What is left without each agent's mean, so that an agent's habit is never mistaken for its patients' risk."""
    return (of - cases.mean(of)[cases.agent]).astype(float)


def _ridge(cases: Cases, terms: np.ndarray, bent: np.ndarray) -> np.ndarray:
    terms = _within(cases, terms)
    penalty = np.diag(np.where(bent, 20.0, 2.0))
    return np.linalg.solve(terms.T @ terms + penalty, terms.T @ _within(cases, cases.outcome))


def smooth_risk(cases: Cases, seed: int) -> np.ndarray:
    """Each row's risk from one spline ridge, which may also bend along the linear risk, as a chance near 0 does.

    Noise in a risk flattens the slopes on it, which leaves agents with risky cases under-adjusted. This one has
    little, being neither cross-fitted nor made of trees.
    """
    design, rows = cases.design, at_most(np.arange(len(cases)), MAX_ROWS, generator(seed, "smooth risk"))
    train = cases.take(rows)
    linear = design.straight @ _ridge(train, train.design.straight, design.bent[~design.bent])
    bends = np.maximum(linear[:, None] - np.quantile(linear, _KNOTS), 0) / (linear.std() or 1)
    bent = np.append(design.bent, [True] * len(_KNOTS))
    slopes = _ridge(train, np.column_stack([train.design.terms, bends[rows]]), bent)
    risk = design.terms @ slopes[: -len(_KNOTS)] + bends @ slopes[-len(_KNOTS) :]
    return risk - risk.mean()


def cross_fitted_risk(cases: Cases, fold: np.ndarray, seed: int) -> np.ndarray:
    """Each row's risk, from a model that did not see its fold: a spline ridge, then trees on what that leaves."""
    risk = np.empty(len(cases))

    def fill(held_out: int) -> None:
        rng = generator(seed, "risk", held_out)
        train = cases.take(at_most(np.flatnonzero(fold != held_out), MAX_ROWS, rng))
        test = cases.design.take(np.flatnonzero(fold == held_out))
        slopes = _ridge(train, train.design.terms, test.bent)
        fitted, predicted = train.design.terms @ slopes, test.terms @ slopes
        if len(train) >= MIN_TREE_ROWS:
            rows = rng.permutation(len(train))[:MAX_TREE_ROWS]
            left, matrix = _within(train, train.outcome - fitted), np.column_stack([train.design.raw, fitted])
            check, learn = rows[: len(rows) // 4], rows[len(rows) // 4 :]
            data = lgb.Dataset(matrix[learn], left[learn], categorical_feature=test.categorical)
            settings = _TREES | REPRODUCIBLE | {"early_stopping_round": 8}
            trees = lgb.train(settings, data, 150, valid_sets=[data.create_valid(matrix[check], left[check])])
            predicted += trees.predict(np.column_stack([test.raw, predicted]))
        risk[fold == held_out] = predicted - fitted.mean()

    side_by_side(fill, range(fold.max() + 1))
    return risk
