"""The intervals and corrections that the audits share."""

import zlib
from typing import Any

import numpy as np
from scipy.stats import false_discovery_control
from statsmodels.stats.proportion import proportion_confint

ALPHA = 0.05
Numbers = Any  # a number or an array of them


def share(count: Numbers, n: Numbers) -> Numbers:
    """count / n, and NaN where n is 0."""
    return np.asarray(count, dtype=float) / np.where(np.asarray(n) > 0, n, np.nan)


def wilson(count: Numbers, n: Numbers, alpha: float = ALPHA) -> tuple[Numbers, Numbers]:
    """Wilson's interval for a share; NaN where n is 0."""
    rate = share(count, n)
    low, high = proportion_confint(count, np.where(np.asarray(n) > 0, n, np.nan), alpha, method="wilson")
    return np.minimum(low, rate), np.maximum(high, rate)


def difference_interval(
    count: Numbers, n: Numbers, other: Numbers, other_n: Numbers, alpha: float = ALPHA
) -> tuple[Numbers, Numbers]:
    """Newcombe's interval for one share less another."""
    p, q = share(count, n), share(other, other_n)
    (p_low, p_high), (q_low, q_high) = wilson(count, n, alpha), wilson(other, other_n, alpha)
    return p - q - np.hypot(p - p_low, q_high - q), p - q + np.hypot(p_high - p, q - q_low)


def ratio_interval(
    count: Numbers, n: Numbers, other: Numbers, other_n: Numbers, alpha: float = ALPHA
) -> tuple[Numbers, Numbers]:
    """The MOVER-Wilson interval for one share over another (Donner and Zou). It holds at counts of zero."""
    p, q = share(count, n), share(other, other_n)
    (p_low, p_high), (q_low, q_high) = wilson(count, n, alpha), wilson(other, other_n, alpha)

    def lowest(top: Numbers, top_low: Numbers, bottom: Numbers, bottom_high: Numbers) -> Numbers:
        a, b, c = bottom_high * (2 * bottom - bottom_high), top * bottom, top_low * (2 * top - top_low)
        return np.where(top == 0, 0.0, c / (b + np.sqrt(b**2 - a * c)))

    with np.errstate(divide="ignore", invalid="ignore"):
        return lowest(p, p_low, q, q_high)[()], 1 / lowest(q, q_low, p, p_high)[()]


def q_values(p: Numbers) -> np.ndarray:
    """Benjamini-Hochberg over the p-values that exist."""
    p = np.asarray(p, dtype=float)
    q = np.full(p.shape, np.nan)
    tested = ~np.isnan(p)
    if tested.any():
        q[tested] = false_discovery_control(p[tested].clip(0, 1))
    return q


def effective_size(weights: np.ndarray) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights**2).sum()) if weights.any() else 0.0


def generator(seed: int, *purpose: object) -> np.random.Generator:
    """Random numbers that depend on the seed and their purpose, not on what was drawn before."""
    return np.random.default_rng([seed, *(zlib.crc32(str(part).encode()) for part in purpose)])


def at_most(rows: np.ndarray, limit: int, rng: np.random.Generator) -> np.ndarray:
    """`rows`, or if there are more than `limit`, a random sample of that many in the same order."""
    return rows if len(rows) <= limit else rows[np.sort(rng.choice(len(rows), limit, replace=False))]


def against_highest(count: np.ndarray, n: np.ndarray, alpha: float = ALPHA) -> tuple[np.ndarray, np.ndarray]:
    """Intervals for each share over the highest true share, which hold together whichever group that is."""
    pairs = max(1, len(n) * (len(n) - 1) // 2)
    low, high = ratio_interval(count[:, None], n[:, None], count, n, alpha / pairs)
    np.fill_diagonal(low, 1)
    np.fill_diagonal(high, 1)
    return np.nanmin(low, axis=1), np.nanmin(high, axis=1)


def estimate(name: str, count: float, n: float) -> dict[str, float]:
    """A share and its Wilson interval, as the columns `name`, `name_low` and `name_high`."""
    low, high = wilson(count, n)
    return {name: float(share(count, n)), f"{name}_low": float(low), f"{name}_high": float(high)}
