"""What a case is paid, given its covariates and what was reported: a regression with agent fixed effects.

It starts with one addition for each outcome. Forward selection by the Bayesian information criterion (Schwarz, 1978)
then admits the other ways in which payers price: only so many conditions count, only the dearest counts, or the
addition depends on the case.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from auditloop.audits.gaming.inputs.cases import Cases, summing_matrix

MOST_COUNTED = 4  # conditions; a cap on their number is sought up to this
MAX_CELLS = 20_000_000  # rows times columns, for a further block of features to be tried
EXACT = 1e-10  # of the squares of what was paid; a smaller residual is rounding


@dataclass(frozen=True)
class PricedCases:
    cases: Cases
    controls: np.ndarray  # the covariates' terms, and an intercept
    paid: np.ndarray  # 0 where it is not known
    weight: np.ndarray  # in the fit; 0 where `paid` is not known

    @property
    def root_weight(self) -> np.ndarray:
        """As a column."""
        return np.sqrt(self.weight)[:, None]

    def transformed(self, columns: np.ndarray) -> np.ndarray:
        """For least squares. An agent's own level is taken out, but for as much as makes its mean count as one case."""
        cases = self.cases
        is_fitted = self.weight > 0
        n = cases.total(is_fitted).clip(min=1)
        removed_share = 1 - 1 / np.sqrt(n)
        means = cases.mean(columns, self.weight)
        removed = means * removed_share[:, None]
        within = np.take(-removed, cases.agent, axis=0)
        within += columns
        within *= self.root_weight
        return within


@dataclass(frozen=True)
class PriceModel:
    features: np.ndarray  # cases by what depends on the outcomes, which are the first columns
    slopes: np.ndarray  # of those
    covariance: np.ndarray  # of the slopes, clustered by patient
    base_price: np.ndarray  # by case: with nothing reported
    residual_squares: float

    @classmethod
    def fit(cls, priced: PricedCases, features: np.ndarray) -> Self:
        """By weighted least squares."""
        centre = np.average(features, axis=0, weights=priced.weight)
        regressors = np.column_stack([features - centre, priced.controls])
        x = priced.transformed(regressors)
        paid = priced.paid[:, None]
        y = priced.transformed(paid).ravel()
        inverse = gram_inverse(x)
        coefficients = inverse @ (x.T @ y)
        residuals = y - x @ coefficients

        n_features = features.shape[1]
        slopes = coefficients[:n_features]
        control_slopes = coefficients[n_features:]
        patient = priced.cases.patient
        residuals_by_patient = summing_matrix(patient, patient.max() + 1, residuals)
        by_case = x @ inverse[:, :n_features]
        influence = residuals_by_patient @ by_case
        return cls(
            features=features,
            slopes=slopes,
            covariance=influence.T @ influence,
            base_price=priced.controls @ control_slopes - centre @ slopes,
            residual_squares=float(residuals @ residuals),
        )

    def standard_error(self, contrast: np.ndarray) -> np.ndarray:
        """Of `contrast @ slopes`, for one contrast or for each row of several."""
        terms = contrast @ self.covariance * contrast
        variance = terms.sum(axis=-1)
        return np.sqrt(variance.clip(min=0))

    @property
    def predicted(self) -> np.ndarray:
        return self.base_price + self.features @ self.slopes


def select_price_model(priced: PricedCases, additive: PriceModel, binary: bool) -> PriceModel:
    """From the model whose features are the outcomes alone."""
    model = additive
    n_outcomes = len(additive.slopes)
    if binary and n_outcomes > 1:
        for block in _joint_features(additive):
            model = _extended_if_better(priced, model, block)
    reported = model.features
    base_price = model.base_price - model.base_price.mean()
    for factors in (base_price[:, None], priced.cases.design.terms):
        n_cells = reported.size * factors.shape[1]
        if n_cells <= MAX_CELLS:
            model = _extended_if_better(priced, model, _interactions(reported, factors))
    return model


def gram_inverse(design: np.ndarray) -> np.ndarray:
    """A generalised inverse of X'X, whatever the units of the columns."""
    return scaled_inverse(design.T @ design)


def scaled_inverse(gram: np.ndarray) -> np.ndarray:
    norms = np.sqrt(gram.diagonal().clip(min=0))
    norms[norms == 0] = 1
    scale = np.outer(norms, norms)
    inverse = np.linalg.pinv(gram / scale, 1e-11, hermitian=True)
    return inverse / scale


def _joint_features(additive: PriceModel) -> Iterator[np.ndarray]:
    """The number of outcomes up to each cap, and then an indicator of which is the dearest."""
    outcomes = additive.features
    count = outcomes.sum(axis=1, keepdims=True)
    highest_cap = min(MOST_COUNTED, len(additive.slopes) - 1)
    for cap in range(1, highest_cap + 1):
        yield np.minimum(count, cap)
    order = np.argsort(-additive.slopes)
    dearest_first = outcomes[:, order]
    is_first = dearest_first.cumsum(axis=1) == 1
    yield dearest_first * is_first


def _interactions(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Every column of one times every column of the other."""
    products = first[:, :, None] * second[:, None, :]
    return products.reshape(len(first), -1)


def _extended_if_better(priced: PricedCases, model: PriceModel, block: np.ndarray) -> PriceModel:
    """With k further features, the BIC falls if the residual squares do by more than the factor n ** (k / n)."""
    total_squares = priced.weight @ priced.paid**2
    if model.residual_squares <= EXACT * total_squares:
        return model
    features = np.column_stack([model.features, block])
    larger = PriceModel.fit(priced, features)
    n = np.count_nonzero(priced.weight)
    k = block.shape[1]
    penalty = n ** (k / n)
    if larger.residual_squares * penalty < model.residual_squares:
        return larger
    return model
