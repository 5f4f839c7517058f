"""A whole regression as a table, with each number's coefficient in that number's own units.

The fit is on standardised terms X, and may hold some that others determine. The table's terms are N = X S, without
those. Its coefficients are A beta, with covariance A V A', where A = (N'N)^-1 N'X.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from auditloop.audits.fairness.methods.regression import Regression, Term, WaldStatistic
from auditloop.stats.sampling import Sampling

NoCoefficientReason = Literal["base_level", "aliased", "separated"]
_ALIASED = 1e-10  # of a term's sum of squares, which the terms before it leave unexplained


@dataclass(frozen=True)
class Coefficient:
    term: Term
    n: int  # rows that have the level, or the number
    n_people: int
    statistic: WaldStatistic | None
    reason: NoCoefficientReason | None = None


def coefficients(
    regression: Regression, groups: list[Term], controls: list[Term], outcome: np.ndarray, sampling: Sampling
) -> list[Coefficient]:
    """Of each term that some row has. `groups` are the regression's indicators in order, and then the reference."""
    *indicators, reference = groups
    fit = regression.fit
    constant = len(indicators)
    terms = [*indicators, Term("intercept"), *(term for term in controls if term.kind != "base")]
    to_own_origin = _to_own_origin(terms, constant)
    statistics = _statistics(regression, to_own_origin, constant, sampling)
    has_term = _rows_with_terms(fit.matrix, terms)

    def coefficient(term: Term, rows: np.ndarray, statistic: WaldStatistic | None) -> Coefficient:
        n_people = len(np.unique(sampling.people[rows]))
        reason: NoCoefficientReason | None = None
        if term.kind == "base":
            reason = "base_level"
        elif regression.is_binary and term.kind != "number" and rows.any() and not np.ptp(outcome[rows]):
            reason = "separated"
        elif statistic is None:
            reason = "aliased"
        return Coefficient(term, int(rows.sum()), n_people, None if reason else statistic, reason)

    table = [coefficient(reference, has_term[:, :constant].sum(axis=1) == 0, None)]
    for index, code in enumerate(regression.others):
        effect = regression.effects.get(code)
        table.append(coefficient(terms[index], has_term[:, index], effect.coefficient if effect else None))
    table.append(coefficient(terms[constant], has_term[:, constant], statistics.get(constant)))
    index = constant
    for term in controls:
        if term.kind == "base":
            table.append(coefficient(term, _has_base_level(term, terms, has_term), None))
            continue
        index += 1
        statistic = statistics.get(index)
        if statistic:
            statistic = WaldStatistic(
                statistic.value / term.scale, statistic.standard_error / term.scale, statistic.dof
            )
        table.append(coefficient(term, has_term[:, index], statistic))
    return [row for row in table if row.n]


def _missing_indicator(term: Term, terms: list[Term]) -> int | None:
    wanted = Term("missing", term.column)
    return terms.index(wanted) if wanted in terms else None


def _to_own_origin(terms: list[Term], constant: int) -> np.ndarray:
    """S, which undoes the centring. A missing number is then 0, beside its indicator."""
    transform = np.eye(len(terms))
    for index, term in enumerate(terms):
        if term.kind != "number":
            continue
        shift = term.centre / term.scale
        transform[constant, index] = shift
        missing = _missing_indicator(term, terms)
        if missing is not None:
            transform[missing, index] = -shift
    return transform


def _statistics(
    regression: Regression, transform: np.ndarray, constant: int, sampling: Sampling
) -> dict[int, WaldStatistic]:
    """By position, of the terms that the data identify."""
    fit = regression.fit
    cross = transform.T @ (fit.matrix.T @ fit.matrix)
    gram = cross @ transform
    n_terms = len(gram)
    kept = _independent(gram, [*range(constant, n_terms), *range(constant)])
    mapping = np.linalg.solve(gram[np.ix_(kept, kept)], cross[kept])
    dof = np.inf
    if regression.is_robust:
        dof = max(sampling.n_people - len(kept), 1)
    statistics = {}
    for index, weights in zip(kept, mapping, strict=True):
        if np.allclose(weights @ fit.projection, weights, atol=1e-4 * np.abs(weights).max()):
            variance = max(weights @ fit.covariance @ weights, 0)
            statistics[index] = WaldStatistic(float(weights @ fit.beta), float(np.sqrt(variance)), dof)
    return statistics


def _independent(gram: np.ndarray, order: list[int]) -> list[int]:
    """The terms that those before them do not determine, by Gaussian elimination."""
    residual = gram.copy()
    kept = []
    for index in order:
        pivot = residual[index, index]
        if pivot > _ALIASED * max(gram[index, index], 1):
            kept.append(index)
            residual -= np.outer(residual[index], residual[index]) / pivot
    return kept


def _rows_with_terms(matrix: np.ndarray, terms: list[Term]) -> np.ndarray:
    has_term = matrix != 0
    for index, term in enumerate(terms):
        if term.kind != "number":
            continue
        has_term[:, index] = True
        missing = _missing_indicator(term, terms)
        if missing is not None:
            has_term[:, index] = matrix[:, missing] == 0
    return has_term


def _has_base_level(base: Term, terms: list[Term], has_term: np.ndarray) -> np.ndarray:
    of_column = [term.column == base.column for term in terms]
    return has_term[:, of_column].sum(axis=1) == 0
