"""Critical values for a one-sided test that is repeated every period, for ever: alpha spending (Lan and DeMets, 1983).

By its k-th look a test has spent the share

    F(k) = 0.7 (k / 12)²     up to the twelfth, as in Kim and DeMets (1987)
    F(k) = 1 - 0.3 (12 / k)  after it

of its level. So a year of months has nearly the power of one test of them all. F tends to 1, so the level holds over
any horizon, and does so slowly, so later years keep some power.

Look k is given z with P(Z_k > z, and no earlier crossing) = alpha (F(k) - F(k - 1)). Successive Z are correlated, so
that is the share h of the nominal tail P(Z_k > z). h comes from the recursive integration of Armitage, McPherson and
Rowe (1969), for periods of equal information.

A period that brings the share 1 / m of all the information, for m < k, is less like the look before it. It is given
the h of look m, if that is larger. At m = 1 that is Bonferroni's correction.
"""

from functools import cache

import numpy as np
from scipy.special import ndtr, ndtri

PLANNED_LOOKS = 12
PLANNED_SHARE = 0.7  # of the level, that those looks spend
MAX_LOOKS = 60  # that are integrated; h falls after them, so to keep the last is conservative
GRID_POINTS = 120
LOWEST_Z = -4.0  # of the grid
MAX_STEPS = 50  # of Newton's method, which takes about four
Z_TOLERANCE = 1e-6


def spent_share(n_looks: np.ndarray) -> np.ndarray:
    """F."""
    time = n_looks / PLANNED_LOOKS
    planned = PLANNED_SHARE * time**2
    left = (1 - PLANNED_SHARE) / np.maximum(time, 1)
    return np.where(time <= 1, planned, 1 - left)


def critical_value(look: np.ndarray, equivalent_look: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """z, by series and period.

    Args:
        look: k, from 1.
        equivalent_look: m.
        alpha: The one-sided level over all looks.
    """
    spent = alpha * (spent_share(look) - spent_share(look - 1))
    # h rises slowly as alpha falls, so that of the next lower power of 2 is conservative.
    exponent = np.broadcast_to(np.floor(np.log2(alpha)), look.shape)
    h = np.ones(look.shape)
    n_looks = PLANNED_LOOKS if look.max(initial=1) <= PLANNED_LOOKS else MAX_LOOKS
    looks = np.arange(n_looks) + 1
    for distinct in np.unique(exponent):
        has_it = exponent == distinct
        shares = _first_crossing_shares(2.0**distinct, n_looks)
        h[has_it] = np.maximum(
            np.interp(look[has_it], looks, shares),
            np.interp(np.minimum(look, equivalent_look)[has_it], looks, shares),
        )
    return -ndtri(spent / h)


@cache
def _first_crossing_shares(alpha: float, n_looks: int) -> np.ndarray:
    """h, by look. `mass` is the probability of each value of Z on the `grid`, among paths that have not crossed."""
    spent = alpha * np.diff(spent_share(np.arange(n_looks + 1)))
    grid = np.zeros(1)
    mass = np.ones(1)
    shares = []
    for look, to_spend in enumerate(spent, start=1):
        mean = grid * np.sqrt(1 - 1 / look)
        sd = np.sqrt(1 / look)
        z = _boundary(mass, mean, sd, to_spend)
        shares.append(to_spend / ndtr(-z))

        edges, step = np.linspace(LOWEST_Z, z, GRID_POINTS + 1, retstep=True)
        grid = edges[1:] - step / 2
        standardised = np.subtract.outer(grid, mean) / sd
        density = np.exp(-(standardised**2) / 2) / (sd * np.sqrt(2 * np.pi))
        mass = step * density @ mass
    return np.array(shares)


def _boundary(mass: np.ndarray, mean: np.ndarray, sd: float, to_spend: float) -> float:
    """The z that is first crossed with probability `to_spend`, by Newton's method on the log of that probability.

    The log is concave, and the start is the nominal critical value, which is too high. So every step falls short.
    """
    z = -ndtri(to_spend)
    for _ in range(MAX_STEPS):
        standardised = (mean - z) / sd
        crossing = mass @ ndtr(standardised)
        density = mass @ np.exp(-(standardised**2) / 2) / (sd * np.sqrt(2 * np.pi))
        step = np.log(crossing / to_spend) * crossing / density
        z += step
        if abs(step) < Z_TOLERANCE:
            break
    return float(z)
