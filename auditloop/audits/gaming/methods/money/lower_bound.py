"""The one-sided 90% lower confidence bound on a stratified total.

It is the lower of Student's limit, and Clopper and Pearson's for the total's share of a ceiling. The first fails where
nearly every case drawn was overpaid alike, since it then sees no variance.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.stats import beta
from scipy.stats import t as student

from auditloop.core.reviews import CONFIDENCE

CONTINUITY = 0.75  # of a case; with a half, the hypergeometric coverage falls to 89%


@dataclass(frozen=True)
class StratifiedSample:
    """Arrays are by stratum. `n` may have a row for each of several sample sizes, and then so have the results."""

    size: np.ndarray
    n: np.ndarray  # drawn
    mean: np.ndarray
    variance: np.ndarray  # of one case
    ceiling: np.ndarray  # the stratum's total, were all its cases overpaid

    @property
    def total(self) -> float:
        return self.mean @ self.size

    def with_draws(self, n: np.ndarray) -> Self:
        return replace(self, n=n)

    def lower_bound(self) -> np.ndarray:
        """A stratum that was drawn whole counts as it is."""
        is_sampled = self.n < self.size
        sampled = is_sampled @ (self.mean * self.size)
        has_variance = (~is_sampled | (self.n > 1)).all(axis=-1)
        with np.errstate(divide="ignore", invalid="ignore"):
            limit = np.fmin(self._student_limit(sampled), self._clopper_pearson_limit(sampled, is_sampled))
        limit = np.where(has_variance & (sampled > 0), limit, np.minimum(sampled, 0))
        certain = ~is_sampled @ (self.mean * self.size)
        return certain + limit

    def precision(self) -> np.ndarray:
        """How far the bound lies under the total, as a share of it. What the drawn cases hold is certain."""
        found = self.n @ self.mean
        bound = np.maximum(self.lower_bound(), found)
        return (1 - bound / self.total).clip(min=0)

    @property
    def _finite_population(self) -> np.ndarray:
        return 1 - self.n / self.size

    def _student_limit(self, total: np.ndarray) -> np.ndarray:
        """With the variance Σ N_h² (1 - n_h / N_h) s_h² / n_h, and Satterthwaite's degrees of freedom."""
        variances = self.size**2 * self._finite_population * self.variance / self.n
        variance = variances.sum(axis=-1)
        stratum_dof = np.maximum(self.n - 1, 1)
        dof = variance**2 / (variances**2 / stratum_dof).sum(axis=-1)
        t = student.ppf(CONFIDENCE, np.where(variance > 0, dof, 1))
        return total - t * np.sqrt(variance)

    def _clopper_pearson_limit(self, total: np.ndarray, is_sampled: np.ndarray) -> np.ndarray:
        """The overpaid share of the ceiling is taken as a binomial proportion, at Kish's effective sample size.

        The finite population raises that size, and so would shrink the limit's allowance for the steps of a count. A
        continuity correction puts that back, which keeps the limit just under the hypergeometric one.
        """
        ceiling = is_sampled * self.ceiling
        money = ceiling.sum(axis=-1)
        squares = ceiling**2 / self.n
        kish_n = money**2 / squares.sum(axis=-1)
        effective_n = money**2 / (squares * self._finite_population).sum(axis=-1)
        continuity = CONTINUITY * (1 / kish_n - 1 / effective_n)
        share = np.minimum(total / money, 1) - continuity
        successes = effective_n * share
        failures = effective_n - successes
        limit = beta.ppf(1 - CONFIDENCE, successes, failures + 1)
        return np.where(successes > 0, money * limit, 0)
