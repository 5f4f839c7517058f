"""Quasi-variances (Firth and de Menezes, 2004): a standard error for each group of a regression, the reference too.

The effects beta_g are all against one reference, whose sampling error they share. With c their least covariance,

    q_reference = c        q_g = var(beta_g) - c

So q_g + q_reference is the variance of beta_g, and q_g + q_h is at least that of beta_g - beta_h. Any two groups can
then be compared as if they were independent, in periods that had different references.
"""

from collections.abc import Iterable

import numpy as np

from auditloop.audits.fairness.methods.regression import WaldStatistic


def reference_error(effects: Iterable[tuple[WaldStatistic, float]]) -> float:
    """sqrt(c), from each effect and the part of its variance that it shares."""
    variance = min(shared * effect.standard_error**2 for effect, shared in effects)
    return float(np.sqrt(variance))


def quasi_error(effect: WaldStatistic, of_reference: float) -> float:
    """sqrt(q_g), with the variance raised to that of the effect's t distribution."""
    dof = max(effect.dof, 3)
    variance = effect.standard_error**2 / (1 - 2 / dof)
    return float(np.sqrt(max(variance - of_reference**2, 0)))
