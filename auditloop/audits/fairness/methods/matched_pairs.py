"""Matched pairs for comparative file review: a refused row of the group, and an accepted one of the reference.

It is greedy nearest-neighbour matching without replacement. Categories match exactly. Numbers match within a caliper,
in the Chebyshev distance between their normal scores.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditloop.audits.fairness.methods.contrast import GroupContrast
from auditloop.core import values
from auditloop.imports import ONE_AT_A_TIME
from auditloop.stats.distributions import norm
from auditloop.stats.seeds import at_most, generator

MAX_PAIRS = 200  # of a group
MAX_SEARCHED = 20_000  # rows of a side
CALIPER = 0.25  # standard deviations, in every number
STRATUM_DISTANCE = 10  # between rows that differ in a category: far beyond the caliper
N_NEIGHBOURS = 10


@dataclass(frozen=True)
class MatchedPair:
    """Two rows, by position."""

    refused: int
    accepted: int
    distance: float


def matched_pairs(
    controls: pd.DataFrame, contrast: GroupContrast, favoured: np.ndarray, seed: int
) -> dict[str, list[MatchedPair]]:
    """By group, its closest pairs first. No row is in two pairs of one group."""
    points = _coordinates(controls)
    is_accepted = (contrast.codes == contrast.reference) & (favoured == 1)
    accepted = _searched(is_accepted, generator(seed, "accepted"))
    by_group = {}
    for code in contrast.others:
        is_refused = (contrast.codes == code) & (favoured == 0)
        refused = _searched(is_refused, generator(seed, "pairs"))
        by_group[contrast.names[code]] = _match_greedily(points, refused, accepted)
    return by_group


def _searched(is_candidate: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    rows = np.flatnonzero(is_candidate)
    return at_most(rows, MAX_SEARCHED, rng)


def _coordinates(controls: pd.DataFrame) -> np.ndarray:
    """Numbers go by their rank, so that a few huge incomes do not make all the others look alike."""
    ordered = []
    exact = {}
    for name, column in controls.items():
        if values.is_numeric(column) or column.dtype.kind == "M":
            ordered.append(name)
            exact[name] = column.isna()
        else:
            exact[name] = column
    numbers = controls[ordered]
    quantiles = (numbers.rank() - 0.5) / numbers.count()
    normal_scores = norm.ppf(quantiles.to_numpy(dtype=float, na_value=np.nan))
    normal_scores = np.nan_to_num(normal_scores)
    strata = pd.DataFrame(exact).groupby(list(exact), dropna=False, sort=False, observed=True)
    stratum = strata.ngroup().to_numpy()
    return np.column_stack([normal_scores, STRATUM_DISTANCE * stratum])


def _match_greedily(points: np.ndarray, refused: np.ndarray, accepted: np.ndarray) -> list[MatchedPair]:
    """Rows that are just alike all have the same few neighbours, so the search is repeated on those left."""
    with ONE_AT_A_TIME:
        from scipy.spatial import KDTree

    pairs: list[MatchedPair] = []
    is_open = np.ones(len(points), dtype=bool)
    while len(pairs) < MAX_PAIRS and len(refused) and len(accepted):
        tree = KDTree(points[accepted])
        distances, neighbours = tree.query(
            points[refused],
            k=N_NEIGHBOURS,
            p=np.inf,
            distance_upper_bound=CALIPER,
        )
        is_within_caliper = np.isfinite(distances)
        is_open[refused] = is_within_caliper[:, 0]
        closest_first = np.argsort(distances, axis=None, kind="stable")
        for index in closest_first[: is_within_caliper.sum()]:
            refused_row = refused[index // N_NEIGHBOURS]
            accepted_row = accepted[neighbours.flat[index]]
            if not is_open[refused_row] or not is_open[accepted_row]:
                continue
            pairs.append(MatchedPair(refused_row, accepted_row, distances.flat[index]))
            is_open[refused_row] = False
            is_open[accepted_row] = False
            if len(pairs) == MAX_PAIRS:
                break
        refused = refused[is_open[refused]]
        accepted = accepted[is_open[accepted]]
    return sorted(pairs, key=lambda pair: pair.distance)
