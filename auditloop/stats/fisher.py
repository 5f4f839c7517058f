"""Fisher's (1935) exact test of a 2 x 2 table. It gives the p-values of `scipy.stats.fisher_exact`.

Given the margins, the top left count k is hypergeometric. With row totals n1 and n2, and m in the first column,

    P(k + 1) / P(k) = (n1 - k) (m - k) / ((k + 1) (n2 - m + k + 1))
"""

import math
from typing import Any, Literal

import numpy as np

# By Hoeffding's inequality, k is further than this many sqrt(least margin) from its mean with probability under
# 2 exp(-800), which is 0 as a float.
REACH = 20
SAME_LOG_PROBABILITY = 1e-9  # tables that differ by less are equally likely, but for rounding


def fisher_exact(table: Any, alternative: Literal["two-sided", "less"] = "two-sided") -> float:
    """The probability of all tables that are no likelier than this one; or, for `less`, of those with no higher k."""
    (a, b), (c, d) = np.asarray(table, dtype=np.int64).tolist()
    least_margin = min(a + b, c + d, a + c, b + d)
    if not least_margin:
        return 1.0
    counts, log_weights = _hypergeometric(a + b, c + d, a + c, least_margin)
    if alternative == "less":
        is_as_extreme = counts <= a
    elif counts[0] <= a <= counts[-1]:
        observed = log_weights[a - counts[0]]
        is_as_extreme = log_weights <= observed + SAME_LOG_PROBABILITY
    else:
        return 0.0
    weights = np.exp(log_weights)
    p_value = weights[is_as_extreme].sum() / weights.sum()
    return min(float(p_value), 1.0)


def _hypergeometric(n1: int, n2: int, m: int, least_margin: int) -> tuple[np.ndarray, np.ndarray]:
    """Each k within reach, and log(P(k) / P(mode)). Summing outwards from the mode keeps rounding errors small."""
    mode = (n1 + 1) * (m + 1) // (n1 + n2 + 2)
    reach = math.ceil(REACH * math.sqrt(least_margin)) + 1
    lowest = max(0, m - n2, mode - reach)
    highest = min(n1, m, mode + reach)
    counts = np.arange(lowest, highest + 1)
    k = counts[:-1].astype(float)
    numerator = (n1 - k) * (m - k)
    denominator = (k + 1) * (n2 - m + k + 1)
    log_ratios = np.log(numerator / denominator)
    to_mode, from_mode = np.split(log_ratios, [mode - lowest])
    below = -np.cumsum(to_mode[::-1])[::-1]
    above = np.cumsum(from_mode)
    return counts, np.concatenate([below, [0.0], above])
