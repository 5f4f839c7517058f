"""Selection rates and impact ratios for an attribute that is known only as probabilities, as from BISG.

Nobody is assigned to a group. Both estimators are in McCartan et al. (2023), arXiv 2303.02580. Below, P has each row's
probability of each group, y is the decision and W holds the weights.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from auditloop.audits.fairness.methods.impact_ratio import n_comparisons
from auditloop.stats.distributions import norm
from auditloop.stats.estimate import ALPHA, Estimate
from auditloop.stats.sampling import Sampling

REST = "(other)"  # the group of what a row's probabilities leave of 1
MIN_ROWS = 30  # that a group is expected to have
REFUTING_ALPHA = 0.005
NoProxyRateReason = Literal["constant_probabilities", "impossible_rate"]


@dataclass(frozen=True)
class ProxyRates:
    """One estimator's selection rates, by group, and their cluster-robust covariance."""

    rates: np.ndarray
    covariance: np.ndarray

    @property
    def standard_error(self) -> np.ndarray:
        return np.sqrt(self.covariance.diagonal())

    def independent_errors(self, groups: list[int]) -> np.ndarray:
        """Standard errors with which any two of these groups can be compared as if they were independent.

        With -r their least correlation, var(t1 - R t2) <= (1 + r) (v11 + R² v22).
        """
        scale = self.standard_error[groups].clip(min=1e-150)
        correlation = self.covariance[np.ix_(groups, groups)] / np.outer(scale, scale)
        r = max(-correlation.min(), 0)
        return self.standard_error * np.sqrt(1 + r)

    @property
    def is_impossible(self) -> bool:
        """Whether some rate is significantly under 0 or over 1, which refutes the estimator's assumption."""
        alpha = REFUTING_ALPHA / len(self.rates)
        z = norm.isf(alpha)
        margin = z * self.standard_error + 1e-9
        is_under = self.rates < -margin
        is_over = self.rates > 1 + margin
        return bool(is_under.any() or is_over.any())


@dataclass(frozen=True)
class ProxyEstimate:
    """Of one group, by one estimator. It has its figures, or else a reason."""

    rate: Estimate | None = None
    ratio: Estimate | None = None
    reason: NoProxyRateReason | None = None


@dataclass(frozen=True)
class ProxiedGroup:
    group: str
    n: int  # expected: the sum of its probabilities
    weighted: ProxyEstimate
    linear: ProxyEstimate
    poolable: tuple[float, float] | None  # the linear rate, not held to 0 and 1, and its independent error


@dataclass(frozen=True)
class ProxiedComparison:
    groups: list[ProxiedGroup]
    reference: str
    n_left_out: int  # rows that lack probabilities or a decision


def weighted_estimator(probabilities: np.ndarray, y: np.ndarray, sampling: Sampling) -> ProxyRates:
    """rate_g = the sum of w P_g y, over the sum of w P_g.

    It holds if rows with the same probabilities are treated alike whatever their group. Otherwise it shrinks a gap.
    """
    shares = probabilities * sampling.weight[:, None]
    shares /= shares.sum(axis=0).clip(min=1e-300)
    rates = y @ shares
    residuals = y[:, None] - rates
    influence = sampling.totals(shares * residuals)
    return ProxyRates(rates, influence.T @ influence)


def linear_estimator(probabilities: np.ndarray, y: np.ndarray, sampling: Sampling) -> ProxyRates | None:
    """rates = (P' W P)^-1 P' W y, the least squares of y on P. None where that does not identify them.

    It holds if the probabilities are calibrated, and bear on the decision only through the group.
    """
    weighted = probabilities * sampling.weight[:, None]
    gram = weighted.T @ probabilities
    inverse = np.linalg.pinv(gram, rcond=1e-10, hermitian=True)
    projection = np.diag(inverse @ gram)
    has_members = probabilities.any(axis=0)
    is_identified = np.isclose(projection, 1, atol=1e-4)
    if not is_identified[has_members].all():
        return None
    rates = inverse @ (y @ weighted)
    residual = y - probabilities @ rates
    scores = weighted * residual[:, None]
    influence = sampling.totals(scores) @ inverse
    return ProxyRates(rates, influence.T @ influence)


def fieller_interval(estimated: ProxyRates, group: int, reference: int, alpha: float) -> Estimate:
    """Fieller's (1954) interval for t1 / t2: the R with a R² - 2 b R + c <= 0.

    a = t2² - z² v22, b = t1 t2 - z² v12 and c = t1² - z² v11. The ratio itself is of rates held to 0 and 1.
    """
    t1 = estimated.rates[group]
    t2 = estimated.rates[reference]
    if not t2 > 0:
        return Estimate(np.nan, 0, np.inf)
    numerator = np.clip(t1, 0, 1)
    denominator = min(t2, 1)
    ratio = numerator / denominator
    v11 = estimated.covariance[group, group]
    v12 = estimated.covariance[group, reference]
    v22 = estimated.covariance[reference, reference]
    z = norm.isf(alpha / 2)
    z2 = z**2
    a = t2**2 - z2 * v22
    b = t1 * t2 - z2 * v12
    c = t1**2 - z2 * v11
    if a <= 0:
        return Estimate(ratio, 0, np.inf)
    discriminant = b**2 - a * c
    root = np.sqrt(max(discriminant, 0))
    low = (b - root) / a
    high = (b + root) / a
    return Estimate(
        value=ratio,
        low=np.clip(low, 0, ratio),
        high=max(high, ratio),
    )


def compare_proxied(
    probabilities: pd.DataFrame, favoured: np.ndarray, sampling: Sampling, fixed_reference: int | None
) -> ProxiedComparison | None:
    """`probabilities` has a column a group. None unless two groups are large enough, and so is a fixed reference."""
    names = list(probabilities)
    matrix = probabilities.to_numpy()
    is_usable = ~np.isnan(matrix).any(axis=1)
    is_usable &= ~np.isnan(favoured)
    is_usable &= sampling.weight > 0
    matrix = matrix[is_usable]
    y = favoured[is_usable]
    sampling = sampling.take(is_usable)
    expected_n = matrix.sum(axis=0)
    compared = _compared(names, expected_n)
    is_fixed = fixed_reference is not None
    if len(compared) < 2:
        return None
    if is_fixed and fixed_reference not in compared:
        return None

    weighted = weighted_estimator(matrix, y, sampling)
    linear = linear_estimator(matrix, y, sampling)
    reference = fixed_reference
    if reference is None:
        highest = weighted.rates[compared].argmax()
        reference = compared[highest]
    n_tests = n_comparisons(len(compared), is_fixed)
    alpha = ALPHA / n_tests
    poolable = {}
    if linear is not None and not linear.is_impossible:
        errors = linear.independent_errors(compared)
        poolable = {code: (linear.rates[code], errors[code]) for code in compared}
    groups = []
    for code in compared:
        group = ProxiedGroup(
            group=names[code],
            n=round(expected_n[code]),
            weighted=_estimate(weighted, code, reference, alpha),
            linear=_estimate(linear, code, reference, alpha),
            poolable=poolable.get(code),
        )
        groups.append(group)
    n_left_out = len(favoured) - len(y)
    return ProxiedComparison(groups, names[reference], n_left_out)


def _compared(names: list[str], expected_n: np.ndarray) -> list[int]:
    """The rest is a mixture of groups, so it is compared only where there is just one other."""
    compared = []
    for code, name in enumerate(names):
        if name == REST and len(names) != 2:
            continue
        if expected_n[code] >= MIN_ROWS:
            compared.append(code)
    return compared


def _estimate(estimated: ProxyRates | None, code: int, reference: int, alpha: float) -> ProxyEstimate:
    if estimated is None:
        return ProxyEstimate(reason="constant_probabilities")
    if estimated.is_impossible:
        return ProxyEstimate(reason="impossible_rate")
    unbounded = Estimate.wald(
        value=estimated.rates[code],
        standard_error=estimated.standard_error[code],
    )
    value, low, high = np.clip(unbounded, 0, 1)
    rate = Estimate(value, low, high)
    if code == reference:
        return ProxyEstimate(rate, ratio=Estimate(1, 1, 1))
    ratio = fieller_interval(estimated, code, reference, alpha)
    return ProxyEstimate(rate, ratio)
