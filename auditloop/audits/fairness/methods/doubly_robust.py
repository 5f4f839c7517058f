"""A check on the regression: a doubly robust estimate of the same gap, in which the controls may act in any shape.

With outcome y, group indicator a and controls x, three nuisance functions are cross-fitted (Chernozhukov et al., 2018):

    m0 = E[y | a = 0, x]        e = P(a = 1 | x)        e0 = P(a = 1 | y = 0, x)

An estimate is consistent if either its outcome model or its propensity model is right.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from auditloop.audits.fairness.methods.regression import GroupEffect, WaldStatistic
from auditloop.core.libraries import ignoring
from auditloop.imports import ONE_AT_A_TIME
from auditloop.models.fitting.design import Design
from auditloop.models.fitting.threads import REPRODUCIBLE, parallel_map
from auditloop.stats.sampling import Sampling
from auditloop.stats.seeds import at_most

if TYPE_CHECKING:
    from lightgbm import Booster

N_FOLDS = 4
MAX_ROWS = 30_000  # in one fit; every row is then scored
MIN_TREE_ROWS = 1000
MAX_TREES = 150
MAX_DENSITY_RATIO = 20  # of a row's controls, in the group over the reference, within the region of common support
_TREES = {
    "num_leaves": 6,
    "learning_rate": 0.15,
    "min_data_in_leaf": 40,
    "max_bin": 63,
    "early_stopping_round": 5,
}


@dataclass(frozen=True)
class DoublyRobustGap:
    effect: GroupEffect | None  # None where an estimating equation has no solution
    overlap: float  # the share of the group that is in the region of common support


@dataclass(frozen=True)
class _PairOfGroups:
    """The rows of the group and the reference."""

    y: np.ndarray
    a: np.ndarray
    design: Design
    weight: np.ndarray  # with a mean of 1
    sampling: Sampling
    is_binary: bool


@dataclass(frozen=True)
class _NuisancePredictions:
    m0: np.ndarray
    e: np.ndarray
    e0: np.ndarray


@dataclass(frozen=True)
class _LearnerColumns:
    """The controls and one further column, as each of the two learners takes them."""

    terms: np.ndarray
    raw: np.ndarray
    categorical: list[int]

    @classmethod
    def of(cls, design: Design, rows: np.ndarray, further: np.ndarray) -> "_LearnerColumns":
        return cls(
            terms=np.column_stack([design.terms[rows], further]),
            raw=np.column_stack([design.raw[rows], further]),
            categorical=design.categorical,
        )


def doubly_robust_gap(
    outcome: np.ndarray,
    in_group: np.ndarray,
    design: Design,
    sampling: Sampling,
    is_binary: bool,
    rng: np.random.Generator,
) -> DoublyRobustGap:
    """Every array is over the rows of the group and the reference."""
    if not is_binary:
        scale = float(outcome.std()) or 1.0
        y = outcome / scale
    elif outcome.mean() > 0.5:
        # e0 is learnt from the rows with y = 0, so that is made the commoner outcome.
        scale = -1.0
        y = 1 - outcome
    else:
        scale = 1.0
        y = outcome
    weight = sampling.weight / sampling.weight.mean()
    pair = _PairOfGroups(y, in_group, design, weight, sampling, is_binary)
    nuisances = _cross_fit(pair, rng)
    overlap = _overlap(pair, nuisances.e)

    difference = _difference(pair, nuisances)
    if difference is None:
        return DoublyRobustGap(None, overlap)
    difference = _rescaled(difference, scale)
    if not is_binary:
        return DoublyRobustGap(GroupEffect(difference), overlap)
    log_odds = _log_odds_ratio(pair, nuisances)
    if log_odds is None:
        return DoublyRobustGap(None, overlap)
    effect = GroupEffect(difference, _rescaled(log_odds, scale))
    return DoublyRobustGap(effect, overlap)


def _difference(pair: _PairOfGroups, nuisances: _NuisancePredictions) -> WaldStatistic | None:
    """G-estimation in the partially linear model (Robins, Mark and Newey, 1992).

    theta = sum of w (a - e) (y - m0), over the sum of w (a - e) a
    """
    group_residual = pair.a - nuisances.e
    outcome_residual = pair.y - nuisances.m0
    numerator = group_residual * outcome_residual
    denominator = group_residual * pair.a
    if not pair.weight @ denominator > 0:
        return None
    return _ratio_of_sums(pair, numerator, denominator)


def _log_odds_ratio(pair: _PairOfGroups, nuisances: _NuisancePredictions) -> WaldStatistic | None:
    """Tan's (2019) estimator for the partially linear logistic model, which has a closed form in exp(beta).

    It solves: the sum of w (y (1 - m0) exp(-beta a) - (1 - y) m0) (a - e0) = 0.
    """
    y = pair.y
    a = pair.a
    m0 = nuisances.m0
    e0 = nuisances.e0
    numerator = y * a * (1 - e0) * (1 - m0)
    denominator = y * (1 - a) * e0 * (1 - m0)
    denominator += (1 - y) * m0 * (a - e0)
    if not min(pair.weight @ numerator, pair.weight @ denominator) > 0:
        return None
    odds_ratio = _ratio_of_sums(pair, numerator, denominator)
    return WaldStatistic(
        value=np.log(odds_ratio.value),
        standard_error=odds_ratio.standard_error / odds_ratio.value,
        dof=odds_ratio.dof,
    )


def _ratio_of_sums(pair: _PairOfGroups, numerator: np.ndarray, denominator: np.ndarray) -> WaldStatistic:
    """With the linearised standard error, clustered by person."""
    sampling = pair.sampling
    total = pair.weight @ denominator
    ratio = pair.weight @ numerator / total
    residual = numerator - ratio * denominator
    by_person = sampling.totals(pair.weight * residual)
    standard_error = np.linalg.norm(by_person) / abs(total)
    n_reference = sampling.take(pair.a == 0).n_people
    n_group = sampling.take(pair.a == 1).n_people
    dof = min(n_reference, n_group) - 1
    return WaldStatistic(ratio, standard_error, dof)


def _rescaled(statistic: WaldStatistic, scale: float) -> WaldStatistic:
    return WaldStatistic(
        value=statistic.value * scale,
        standard_error=statistic.standard_error * abs(scale),
        dof=statistic.dof,
    )


def _overlap(pair: _PairOfGroups, e: np.ndarray) -> float:
    """By Bayes's rule the density ratio is e (1 - s) / (s (1 - e)), where s is the group's share of the rows."""
    s = np.average(pair.a, weights=pair.weight)
    is_supported = e * (1 - s) <= MAX_DENSITY_RATIO * s * (1 - e)
    overlap = np.average(is_supported, weights=pair.weight * pair.a)
    return float(overlap)


def _cross_fit(pair: _PairOfGroups, rng: np.random.Generator) -> _NuisancePredictions:
    """Each row's predictions are from models that did not see its person."""
    with ONE_AT_A_TIME:
        from sklearn.exceptions import ConvergenceWarning

    draws = pair.sampling.draws(rng)
    fold_of_row = (draws * N_FOLDS).astype(int)
    training_rows = []
    for fold in range(N_FOLDS):
        rows = np.flatnonzero(fold_of_row != fold)
        rows = at_most(rows, MAX_ROWS, rng)
        training_rows.append(rng.permutation(rows))
    m0, e, e0 = np.zeros((3, len(pair.y)))

    def fill(fold: int) -> None:
        train = training_rows[fold]
        test = np.flatnonzero(fold_of_row == fold)
        if not len(test) or not len(train):
            return
        as_reference = _LearnerColumns.of(pair.design, test, np.zeros(len(test)))
        m0[test] = _predict_outcome(pair, train, as_reference)
        e[test] = _predict_group(pair, train, as_reference)
        if pair.is_binary:
            with_zero = train[pair.y[train] == 0]
            e0[test] = _predict_group(pair, with_zero, as_reference)

    with ignoring(ConvergenceWarning):  # these predictions need no last digit
        parallel_map(fill, range(N_FOLDS))
    return _NuisancePredictions(m0, e, e0)


def _predict_outcome(pair: _PairOfGroups, rows: np.ndarray, test: _LearnerColumns) -> np.ndarray:
    """It is learnt from both groups, with the group as the further column."""
    train = _LearnerColumns.of(pair.design, rows, pair.a[rows])
    return _fit_and_predict(train, pair.y[rows], pair.weight[rows], pair.is_binary, test)


def _predict_group(pair: _PairOfGroups, rows: np.ndarray, test: _LearnerColumns) -> np.ndarray:
    train = _LearnerColumns.of(pair.design, rows, np.zeros(len(rows)))
    return _fit_and_predict(train, pair.a[rows], pair.weight[rows], True, test)


def _fit_and_predict(
    train: _LearnerColumns,
    target: np.ndarray,
    weight: np.ndarray,
    is_binary: bool,
    test: _LearnerColumns,
) -> np.ndarray:
    """A penalised regression on linear splines, and then boosted trees on whatever that leaves."""
    n_test = len(test.terms)
    if not len(target):
        return np.full(n_test, 0.5)
    if not np.ptp(target):
        return np.full(n_test, target[0])
    with ONE_AT_A_TIME:
        from sklearn.linear_model import LogisticRegression, Ridge

    if is_binary:
        logistic = LogisticRegression(C=3, solver="newton-cholesky")
        smooth = logistic.fit(train.terms, target, weight).decision_function
    else:
        smooth = Ridge().fit(train.terms, target, weight).predict
    score = smooth(test.terms)
    if len(target) >= MIN_TREE_ROWS:
        trees = _boost(train, target, weight, smooth(train.terms), is_binary)
        score = score + trees.predict(test.raw, raw_score=True)
    if is_binary:
        return expit(score)
    return score


def _boost(
    train: _LearnerColumns,
    target: np.ndarray,
    weight: np.ndarray,
    offset: np.ndarray,
    is_binary: bool,
) -> "Booster":
    """The rows come in random order, and the first quarter is held out for early stopping."""
    with ONE_AT_A_TIME:
        import lightgbm as lgb

    cut = len(target) // 4
    fitted = lgb.Dataset(
        data=train.raw[cut:],
        label=target[cut:],
        weight=weight[cut:],
        init_score=offset[cut:],
        categorical_feature=train.categorical,
    )
    held_out = fitted.create_valid(
        data=train.raw[:cut],
        label=target[:cut],
        weight=weight[:cut],
        init_score=offset[:cut],
    )
    objective = "binary" if is_binary else "l2"
    settings = _TREES | REPRODUCIBLE | {"objective": objective}
    return lgb.train(settings, fitted, MAX_TREES, valid_sets=[held_out])
