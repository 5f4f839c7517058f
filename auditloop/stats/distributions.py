"""Tails and quantiles of the normal, t and beta distributions, under the names that `scipy.stats` gives them.

They call the same special functions. Importing `scipy.stats` would take a small run longer than all its statistics do.
"""

from typing import Any

import numpy as np
from scipy import special


class _Normal:
    def sf(self, z: Any) -> Any:
        return special.ndtr(np.negative(z))

    def ppf(self, p: Any) -> Any:
        return special.ndtri(_floats(p))

    def isf(self, p: Any) -> Any:
        return 0.0 - self.ppf(p)


class _Student:
    def sf(self, t: Any, dof: Any) -> Any:
        return special.stdtr(_floats(dof), np.negative(t))

    def isf(self, p: Any, dof: Any) -> Any:
        p = _floats(p)
        dof = _floats(dof)
        t = -special.stdtrit(dof, p)
        # At 0 and 1, the special function's answer depends on the version of SciPy.
        is_an_end = (p == 0) | (p == 1)
        t = np.where(is_an_end, norm.isf(p), t)
        return _where_defined(dof > 0, t)


class _Beta:
    def ppf(self, p: Any, a: Any, b: Any) -> Any:
        a = _floats(a)
        b = _floats(b)
        return _where_defined((a > 0) & (b > 0), special.betaincinv(a, b, p))

    def isf(self, p: Any, a: Any, b: Any) -> Any:
        a = _floats(a)
        b = _floats(b)
        return _where_defined((a > 0) & (b > 0), special.betainccinv(a, b, p))


def _floats(numbers: Any) -> np.ndarray:
    return np.asarray(numbers, dtype=float)


def _where_defined(is_defined: np.ndarray, values: np.ndarray) -> Any:
    """NaN elsewhere. Numbers give a number, and not an array."""
    return np.where(is_defined, values, np.nan)[()]


norm = _Normal()
student = _Student()
beta = _Beta()
