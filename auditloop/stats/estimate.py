"""A point estimate with its confidence interval."""

from typing import Any, NamedTuple

import numpy as np

from auditloop.stats.distributions import norm, student

ALPHA = 0.05
Z = norm.isf(ALPHA / 2)  # standard errors in the margin of a normal interval
Numbers = Any  # a number or an array of them


class Estimate(NamedTuple):
    """A point estimate, and the ends of its confidence interval."""

    value: Numbers
    low: Numbers
    high: Numbers

    @classmethod
    def wald(cls, value: Numbers, standard_error: Numbers, alpha: Numbers = ALPHA, dof: Numbers = np.inf) -> "Estimate":
        """The Wald interval: value ± t(1 - alpha / 2, dof) * standard_error."""
        critical_value = student.isf(alpha / 2, dof)
        margin = critical_value * standard_error
        return cls(value, value - margin, value + margin)
