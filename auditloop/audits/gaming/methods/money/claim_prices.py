"""What each code adds to a claim's payment: one additive regression over many codes, from sparse sums.

It is the first model of `price_model`, with the same agent fixed effects, for more codes than a dense matrix can hold.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from auditloop.audits.gaming.inputs.cases import TINY
from auditloop.audits.gaming.methods.money.price_model import PricedCases, scaled_inverse


@dataclass(frozen=True)
class CodeAdditions:
    """By code."""

    value: np.ndarray
    standard_error: np.ndarray


def fit_additions(priced: PricedCases, has_code: sparse.csc_array) -> CodeAdditions:
    """`has_code` is cases by codes."""
    n_codes = has_code.shape[1]
    moments = _within_moments(priced, has_code)
    inverse = scaled_inverse(moments[:-1, :-1])
    products = moments[:-1, -1]
    coefficients = inverse @ products
    residual_squares = max(0, moments[-1, -1] - coefficients @ products)
    dof = max(1, np.count_nonzero(priced.weight) - len(coefficients))
    variance = inverse.diagonal()[:n_codes] * residual_squares / dof
    return CodeAdditions(coefficients[:n_codes], np.sqrt(variance.clip(min=0)))


def _within_moments(priced: PricedCases, has_code: sparse.csc_array) -> np.ndarray:
    """The weighted products of the codes, the controls and the payment, after `PricedCases.transformed`."""
    cases = priced.cases
    weight = priced.weight
    dense = np.column_stack([priced.controls, priced.paid])
    weighted_codes = has_code.multiply(weight[:, None]).tocsc()
    codes_by_codes = (weighted_codes.T @ has_code).toarray()
    codes_by_dense = weighted_codes.T @ dense
    dense_by_dense = (dense.T * weight) @ dense
    moments = np.block([[codes_by_codes, codes_by_dense], [codes_by_dense.T, dense_by_dense]])

    by_agent = cases.summing_matrix(weight)
    totals = np.column_stack([(by_agent @ has_code).toarray(), by_agent @ dense])
    n = cases.total(weight > 0).clip(min=1)
    removed = (1 - 1 / n) / cases.total(weight).clip(min=TINY)
    return moments - (totals.T * removed) @ totals
