"""A lack-of-fit test, which tells whole numbers that are codes from those that are quantities."""

import numpy as np
import pandas as pd

from auditloop.imports import ONE_AT_A_TIME

CURVE_DEGREE = 5


def lack_of_fit_p_value(level: np.ndarray, outcome: np.ndarray) -> float:
    """Do the levels differ by more than a smooth curve explains? A one-way F test on a polynomial's residuals."""
    with ONE_AT_A_TIME:
        from scipy.stats import f_oneway

    curve = np.polynomial.Legendre.fit(level, outcome, CURVE_DEGREE)
    residual = pd.Series(outcome - curve(level))
    by_level = [residuals.to_numpy() for _, residuals in residual.groupby(level)]
    return float(f_oneway(*by_level).pvalue)
