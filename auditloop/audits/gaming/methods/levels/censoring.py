"""Counts that were left out of a table for being small: their expected values, and the worst that they could do."""

import numpy as np
from scipy.special import pdtr

from auditloop.audits.gaming.inputs.level_cases import LevelCounts

ROUNDS = 6


def completed(counts: LevelCounts, p: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
    """By stratum and level, the known cases and the hidden ones that are expected under the probabilities `p`.

    It is the E-step for censored Poisson counts (Dempster, Laird and Rubin, 1977), with a mean of n p in each cell:

        E[Y | Y ≤ r] = mean F(r - 1) / F(r)

    n, the stratum's size, is found by iterating from `start`.
    """
    most = counts.most_hidden
    if most is None or counts.hidden_share is None:
        return counts.known
    cases = counts.known if start is None else start
    cells = np.nonzero(most)
    strata, _ = cells
    r = most[cells]
    share = p[cells] * counts.hidden_share[cells]
    for _ in range(ROUNDS if start is None else 1):
        mean = cases.sum(axis=1)[strata] * share
        at_most = pdtr(r, mean)
        is_far_above = at_most < 1e-200
        hidden = mean * pdtr(r - 1, mean) / at_most.clip(min=1e-200)
        cases = counts.known.copy()
        cases[cells] += np.where(is_far_above, r, hidden)
    return cases


def largest_errors(counts: LevelCounts, cases: np.ndarray, deviation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By stratum, how far Σ cases * deviation could be too high, and too low, whatever the hidden counts are."""
    if counts.most_hidden is None:
        zeros = np.zeros(len(counts))
        return zeros, zeros
    imputed = ((cases - counts.known) * deviation).sum(axis=1)
    least = (counts.most_hidden * deviation.clip(max=0)).sum(axis=1)
    most = (counts.most_hidden * deviation.clip(min=0)).sum(axis=1)
    return imputed - least, most - imputed


def hidden_variance(width: np.ndarray) -> np.ndarray:
    """That of a uniform error over the range which the hidden counts leave. It gives such agents less say."""
    return width**2 / 12
