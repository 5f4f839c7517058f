"""Tail probabilities, as logarithms, fast enough to take millions. `table[k]` is log(k!)."""

import numpy as np

from auditloop.audits.recourse.bitmaps import kernel


@kernel
def fisher(high: int, high_n: int, low: int, low_n: int, table: np.ndarray) -> float:
    """Fisher's exact test, one-sided, that the first share is the higher."""
    if high * low_n <= low * high_n:
        return 0.0
    hits, total = high + low, high_n + low_n
    a, b, c, d = high, high_n - high, low, low_n - low
    first = table[high_n] + table[low_n] + table[hits] + table[total - hits] - table[total]
    first -= table[a] + table[b] + table[c] + table[d]
    term = summed = 1.0
    while b > 0 and c > 0 and term > 1e-12 * summed:
        term *= b / (a + 1) * c / (d + 1)
        summed += term
        a, b, c, d = a + 1, b - 1, c - 1, d + 1
    return first + np.log(summed)


@kernel
def binomial(hits: int, n: int, chance: float, table: np.ndarray) -> float:
    """The chance of `hits` or more; taken as 1 where `hits` is no more than expected."""
    if hits <= n * chance:
        return 0.0
    if chance <= 0:
        return -np.inf
    first = table[n] - table[hits] - table[n - hits] + hits * np.log(chance) + (n - hits) * np.log1p(-chance)
    term = summed = 1.0
    while hits < n and term > 1e-12 * summed:
        term *= (n - hits) / (hits + 1) * chance / (1 - chance)
        summed += term
        hits += 1
    return first + np.log(summed)


@kernel
def mean_shift(values: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    """An upper bound on the permutation p-value for two means, given each group's count of each value.

    It is Chernoff's bound on the smaller group's mean as a draw from both, which Hoeffding (1963) showed to hold
    without replacement too. A normal approximation would be far too bold for a small group with skewed costs.
    """
    sample = first if first.sum() <= second.sum() else second
    pooled = (first + second) / (first.sum() + second.sum())
    gaps = values - (values * sample).sum() / sample.sum()
    if (pooled * gaps).sum() > 0:
        gaps = -gaps
    # Every tilt t >= 0 gives a bound, E[exp(t gap)]^n; Newton's method looks for the best.
    scale = np.abs(gaps[pooled > 0]).max()
    tilt, best = 0.0, 1.0
    for _ in range(30):
        value = slope = curve = 0.0
        for level in range(len(values)):
            if pooled[level] > 0:
                term = pooled[level] * np.exp(tilt * gaps[level])
                value, slope, curve = value + term, slope + term * gaps[level], curve + term * gaps[level] ** 2
        best = min(best, value)
        if slope * slope <= 1e-9 * curve * value:
            break
        tilt = max(0.0, tilt + min(-slope / curve, 20 / scale))
    return sample.sum() * np.log(best)
