"""What examiners compute: a logistic or linear regression on the groups and the controls.

    link(E[y]) = sum over groups of beta_g [group = g] + alpha + gamma' controls

The reference group has no indicator. So exp(beta_g) is an adjusted odds ratio or, for an amount, beta_g is an adjusted
difference in means.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import expit

from auditloop.core.libraries import ignoring
from auditloop.core.values import show
from auditloop.imports import ONE_AT_A_TIME
from auditloop.models.fitting.encoding import Encoder
from auditloop.stats.distributions import student
from auditloop.stats.estimate import Estimate
from auditloop.stats.sampling import Sampling

MAX_LEVELS = 200  # of one control; rarer ones are pooled
MAX_LOG_ODDS = 10  # a larger coefficient means separation: all of one group fare alike


@dataclass(frozen=True)
class WaldStatistic:
    """A value that has a t distribution, once divided by its standard error."""

    value: float
    standard_error: float
    dof: float = np.inf

    def interval(self, alpha: float) -> Estimate:
        return Estimate.wald(self.value, self.standard_error, alpha, self.dof)

    @property
    def p_value(self) -> float:
        """Two-sided, against a true value of 0."""
        if self.standard_error > 0:
            t = abs(self.value) / self.standard_error
            return float(2 * student.sf(t, self.dof))
        return float(self.value == 0)


@dataclass(frozen=True)
class GroupEffect:
    """Of one group against the reference."""

    difference: WaldStatistic  # in the rate, or in the mean amount
    log_odds: WaldStatistic | None = None  # of a yes/no outcome
    shared: float = 0.0  # the part of its variance, from 0 to 1, that it has in common with every other group's effect

    @property
    def coefficient(self) -> WaldStatistic:
        """The one that is tested and judged."""
        return self.log_odds or self.difference


@dataclass(frozen=True)
class _GlmFit:
    matrix: np.ndarray  # an indicator for each group but the reference, a constant, and the controls
    weight: np.ndarray
    beta: np.ndarray
    covariance: np.ndarray
    projection: np.ndarray  # onto the combinations of coefficients that the data identify

    @property
    def is_identified(self) -> np.ndarray:
        """By coefficient."""
        return np.isclose(self.projection.diagonal(), 1, atol=1e-4)


@dataclass(frozen=True)
class Term:
    """What a column of the regression stands for. A `base` level has no column."""

    kind: Literal["group", "intercept", "number", "level", "missing", "base"]
    column: str | None = None
    level: str | None = None
    centre: float = 0.0  # a number enters as (x - centre) / scale
    scale: float = 1.0


@dataclass(frozen=True)
class Regression:
    fit: _GlmFit
    others: list[int]  # the groups that have an indicator
    effects: dict[int, GroupEffect]
    is_binary: bool
    is_robust: bool


def linear_terms(frame: pd.DataFrame, controls: list[str]) -> tuple[np.ndarray, list[Term]]:
    """Each number standardised, and an indicator for being missing and for each category but the commonest."""
    if not controls:
        return np.empty((len(frame), 0)), []
    encoder = Encoder.fit(frame, controls)
    encoded = encoder.transform(frame)
    columns = []
    terms = []
    for name, column in zip(controls, encoded.T, strict=True):
        is_missing = ~np.isfinite(column)
        known = column[~is_missing]
        if name in encoder.categories:
            commonest_first = pd.Series(known).value_counts().index
            for rank, code in enumerate(commonest_first[: MAX_LEVELS + 1]):
                level = show(encoder.categories[name][int(code)])
                if rank:
                    columns.append(column == code)
                elif len(commonest_first) > MAX_LEVELS + 1:
                    level += ", with the rarest levels"
                terms.append(Term("level" if rank else "base", name, level))
        elif len(known) and np.ptp(known):
            centred = np.where(is_missing, 0, column - known.mean())
            columns.append(centred / known.std())
            terms.append(Term("number", name, centre=known.mean(), scale=known.std()))
        if is_missing.any():
            columns.append(is_missing)
            terms.append(Term("missing", name))
    if not columns:
        return np.empty((len(frame), 0)), terms
    return np.column_stack(columns).astype(np.float64), terms


def regress(
    outcome: np.ndarray,
    codes: np.ndarray,
    reference: int,
    terms: np.ndarray,
    sampling: Sampling,
    is_binary: bool,
) -> dict[int, GroupEffect]:
    """By group. One is left out where the data cannot give it a finite effect of its own."""
    return fit_regression(outcome, codes, reference, terms, sampling, is_binary).effects


def fit_regression(
    outcome: np.ndarray, codes: np.ndarray, reference: int, terms: np.ndarray, sampling: Sampling, is_binary: bool
) -> Regression:
    present = np.unique(codes)
    others = present[present != reference].tolist()
    indicators = codes[:, None] == others
    constant = np.ones(len(codes))
    matrix = np.column_stack([indicators, constant, terms])
    is_robust = not is_binary or sampling.is_weighted or sampling.person is not None
    fit = _fit_glm(outcome, matrix, sampling, is_binary, is_robust)

    n_reference = sampling.take(codes == reference).n_people
    least_covariance = _least_covariance(fit, len(others))
    effects = {}
    for index, code in enumerate(others):
        beta = fit.beta[index]
        n_group = sampling.take(codes == code).n_people
        dof = min(n_group, n_reference) - 1
        is_separated = is_binary and abs(beta) > MAX_LOG_ODDS
        if not fit.is_identified[index] or dof < 1 or is_separated:
            continue
        if not is_robust:
            dof = np.inf
        variance = fit.covariance[index, index]
        coefficient = WaldStatistic(beta, np.sqrt(variance), dof)
        shared = min(least_covariance / variance, 1) if variance > 0 else 0
        if is_binary:
            difference = _average_marginal_effect(fit, index, len(others), dof)
            effects[code] = GroupEffect(difference, log_odds=coefficient, shared=shared)
        else:
            effects[code] = GroupEffect(difference=coefficient, shared=shared)
    return Regression(fit, others, effects, is_binary, is_robust)


def _least_covariance(fit: _GlmFit, n_indicators: int) -> float:
    """Of any two groups' effects, and at least 0. It is about the sampling variance of the reference group."""
    identified = np.flatnonzero(fit.is_identified[:n_indicators])
    if len(identified) < 2:
        return 0.0
    covariance = fit.covariance[np.ix_(identified, identified)]
    return max(float(covariance.min()), 0.0)


def _fit_glm(outcome: np.ndarray, matrix: np.ndarray, sampling: Sampling, is_binary: bool, is_robust: bool) -> _GlmFit:
    """The covariance is the inverse of the information X' W X or, if `is_robust`, the sandwich."""
    with ONE_AT_A_TIME:
        from statsmodels.genmod import families
        from statsmodels.genmod.generalized_linear_model import GLM

    weight = sampling.weight / sampling.weight.mean()
    family = families.Binomial() if is_binary else families.Gaussian()
    with ignoring(Warning):  # of a level in which all fare alike; `regress` checks the groups' own effects
        model = GLM(outcome, matrix, family, var_weights=weight)
        fitted = model.fit(wls_method="pinv")
        beta = np.asarray(fitted.params)
        mu = np.asarray(fitted.mu)
    variance = family.variance(mu)
    information = (matrix.T * (weight * variance)) @ matrix
    covariance = np.linalg.pinv(information, rcond=1e-11, hermitian=True)
    projection = covariance @ information
    if is_robust:
        covariance = _sandwich(covariance, matrix, outcome - mu, weight, variance, sampling)
    return _GlmFit(matrix, weight, beta, covariance, projection)


def _sandwich(
    bread: np.ndarray,
    matrix: np.ndarray,
    residual: np.ndarray,
    weight: np.ndarray,
    variance: np.ndarray,
    sampling: Sampling,
) -> np.ndarray:
    """The cluster-robust covariance B (sum of s_c s_c') B, where s_c sums x w e / sqrt(1 - h) over a person's rows.

    Dividing by the leverage h is HC2 (MacKinnon and White, 1985), which matters for a small group.
    """
    quadratic_form = ((matrix @ bread) * matrix).sum(axis=1)
    leverage = quadratic_form * weight * variance
    residual_share = (1 - leverage).clip(min=0.01)
    weighted_residual = weight * residual / np.sqrt(residual_share)
    scores = sampling.totals(matrix * weighted_residual[:, None])
    return bread @ scores.T @ scores @ bread


def _average_marginal_effect(fit: _GlmFit, index: int, n_indicators: int, dof: float) -> WaldStatistic:
    """The mean over all rows of expit(eta + beta_g) - expit(eta), where eta is the log-odds in the reference group.

    Its standard error is by the delta method.
    """
    shares = fit.weight / fit.weight.sum()
    controls = fit.matrix[:, n_indicators:]
    eta = controls @ fit.beta[n_indicators:]
    p_group = expit(eta + fit.beta[index])
    p_reference = expit(eta)
    effect = shares @ (p_group - p_reference)

    slope_group = p_group * (1 - p_group)
    slope_reference = p_reference * (1 - p_reference)
    gradient = np.zeros(len(fit.beta))
    gradient[index] = shares @ slope_group
    slope_difference = slope_group - slope_reference
    gradient[n_indicators:] = (shares * slope_difference) @ controls
    variance = gradient @ fit.covariance @ gradient
    return WaldStatistic(float(effect), np.sqrt(variance), dof)
