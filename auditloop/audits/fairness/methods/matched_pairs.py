"""Matched pairs for comparative file review: a row of the group that fared worse than a like one of the reference.

It is greedy nearest-neighbour matching without replacement. Categories match exactly, and each number within its
tolerance or caliper. Of the pairs that do, the nearest is taken first, in the Chebyshev distance between normal scores.
"""

import heapq
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditloop.core.bands import Ranges
from auditloop.imports import ONE_AT_A_TIME
from auditloop.stats.distributions import norm

MAX_PAIRS = 200  # of a group
MAX_SEARCHED = 20_000  # rows of a side
# In standard deviations of normal scores: how far the row that fared worse may be from its comparator.
WEAKER = 0.25
STRONGER = 1.0
EITHER_WAY = 0.5  # in a control that has no clear good end
UNKNOWN_DISTANCE = 1.0  # at least, where both rows lack a number: nothing shows them to be alike in it
CLEAR_T = 2  # standard errors, from which a control has a good end
_STRATUM_DISTANCE = 100  # beyond that of any two normal scores
_ROUNDING = 1e-9


@dataclass(frozen=True)
class MatchedPair:
    """Two rows, by position."""

    worse: int
    better: int
    distance: float


@dataclass(frozen=True)
class OrderedControl:
    ranges: Ranges
    tolerance: float | None  # in its own units

    def is_within_tolerance(self, row: int, others: np.ndarray) -> np.ndarray:
        """Rows in one band are alike. Rows in two are as far apart as the bands' farthest ends."""
        assert self.tolerance is not None
        low = self.ranges.low
        high = self.ranges.high
        is_same = (low[others] == low[row]) & (high[others] == high[row])
        farthest = np.maximum(high[row] - low[others], high[others] - low[row])
        return is_same | (farthest <= self.tolerance + _ROUNDING)


class Matcher:
    """The controls, made ready once for every group and outcome."""

    def __init__(self, categories: pd.DataFrame, ordered: Sequence[OrderedControl]) -> None:
        self.ordered = ordered
        n_rows = len(categories)
        self.scores = np.zeros((n_rows, len(ordered)))
        self.is_missing = np.zeros(self.scores.shape, dtype=bool)
        for index, control in enumerate(ordered):
            self.is_missing[:, index] = np.isnan(control.ranges.low)
            self.scores[:, index] = _normal_scores(control.ranges.middle)
        keys = [pd.factorize(column)[0] for _, column in categories.items()]
        self.stratum = _combinations(np.column_stack([*keys, self.is_missing]))
        self.least_distance: np.ndarray = np.where(self.is_missing.any(axis=1), UNKNOWN_DISTANCE, 0)

    def good_ends(self, rows: np.ndarray, merit: np.ndarray) -> np.ndarray:
        """By ordered control, 1 if more of it clearly goes with a higher `merit` in these rows, -1 if less, else 0.

        It is the sign of its coefficient in a least-squares fit within strata, where that is significant.
        """
        columns = pd.DataFrame(np.column_stack([self.scores[rows], merit[rows]]))
        by_stratum = columns.groupby(self.stratum[rows])
        centred = (columns - by_stratum.transform("mean")).to_numpy()
        scores = centred[:, :-1]
        outcome = centred[:, -1]
        dof = len(rows) - by_stratum.ngroups - len(self.ordered)
        if dof < 1 or not self.ordered:
            return np.zeros(len(self.ordered))
        inverse = np.linalg.pinv(scores.T @ scores, hermitian=True)
        beta = inverse @ scores.T @ outcome
        residual = outcome - scores @ beta
        variance = inverse.diagonal() * (residual @ residual) / dof
        is_clear = beta**2 > CLEAR_T**2 * variance
        return np.sign(beta) * is_clear

    def pairs(
        self, targets: np.ndarray, comparators: np.ndarray, merit: np.ndarray, margin: float, good_ends: np.ndarray
    ) -> list[MatchedPair]:
        """The nearest first, and no row twice. A comparator's `merit` passes its target's by more than `margin`."""
        if not len(targets) or not len(comparators):
            return []
        search = _Search(self, comparators, merit, margin, good_ends)
        waiting = self._alike(targets, merit)
        firsts = np.array([rows[0] for rows in waiting])
        bounds = self._lower_bounds(firsts, comparators)
        # Each entry holds a lower bound on a target's distance, which is made exact once it comes to the top.
        heap = []
        for bound, rows in zip(bounds, waiting, strict=True):
            if np.isfinite(bound):
                heap.append((bound, rows[0], rows))
        heapq.heapify(heap)
        pairs: list[MatchedPair] = []
        while heap and len(pairs) < MAX_PAIRS:
            bound, target, rows = heapq.heappop(heap)
            pair = search.nearest(target)
            if pair is None:
                continue
            if pair.distance <= bound:
                pairs.append(pair)
                search.take(pair.better)
                rows.popleft()
            if rows:
                heapq.heappush(heap, (pair.distance, rows[0], rows))
        return pairs

    def _alike(self, targets: np.ndarray, merit: np.ndarray) -> list[deque[int]]:
        """Targets that are just alike have the same comparators, so they queue behind one entry."""
        columns = [self.stratum[targets], merit[targets]]
        for control in self.ordered:
            columns += [control.ranges.low[targets], control.ranges.high[targets]]
        profiles = _combinations(np.column_stack(columns))
        queues: list[deque[int]] = [deque() for _ in range(profiles.max() + 1)]
        for profile, row in zip(profiles, targets, strict=True):
            queues[profile].append(int(row))
        return queues

    def _lower_bounds(self, targets: np.ndarray, comparators: np.ndarray) -> np.ndarray:
        """The distance to the nearest comparator of the same stratum, whatever the tolerances; infinite with none."""
        with ONE_AT_A_TIME:
            from scipy.spatial import KDTree

        tree = KDTree(self._points(comparators))
        distances, _ = tree.query(self._points(targets), p=np.inf, distance_upper_bound=_STRATUM_DISTANCE / 2)
        return np.maximum(distances, self.least_distance[targets])

    def _points(self, rows: np.ndarray) -> np.ndarray:
        return np.column_stack([self.scores[rows], _STRATUM_DISTANCE * self.stratum[rows]])


class _Search:
    """The comparators that are in no pair yet."""

    def __init__(
        self, matcher: Matcher, comparators: np.ndarray, merit: np.ndarray, margin: float, good_ends: np.ndarray
    ) -> None:
        self.matcher = matcher
        self.merit = merit
        self.margin = margin
        self.good_ends = good_ends
        self.by_stratum = {}
        for stratum, rows in pd.Series(comparators).groupby(matcher.stratum[comparators]):
            self.by_stratum[stratum] = rows.to_numpy()

    def take(self, row: int) -> None:
        stratum = self.matcher.stratum[row]
        rows = self.by_stratum[stratum]
        self.by_stratum[stratum] = rows[rows != row]

    def nearest(self, target: int) -> MatchedPair | None:
        matcher = self.matcher
        rows = self.by_stratum[matcher.stratum[target]]
        rows = rows[self.merit[rows] - self.merit[target] > self.margin + _ROUNDING]
        for index in np.flatnonzero(~matcher.is_missing[target]).tolist():
            rows = rows[self._is_like(index, target, rows)]
        if not len(rows):
            return None
        differences = np.abs(matcher.scores[rows] - matcher.scores[target])
        distances = differences.max(axis=1, initial=matcher.least_distance[target])
        best = distances.argmin()
        return MatchedPair(target, int(rows[best]), float(distances[best]))

    def _is_like(self, index: int, target: int, rows: np.ndarray) -> np.ndarray:
        control = self.matcher.ordered[index]
        if control.tolerance is not None:
            return control.is_within_tolerance(target, rows)
        scores = self.matcher.scores[:, index]
        difference = scores[target] - scores[rows]
        good_end = self.good_ends[index]
        if not good_end:
            return np.abs(difference) <= EITHER_WAY
        advantage = good_end * difference
        return (advantage >= -WEAKER) & (advantage <= STRONGER)


def _normal_scores(numbers: np.ndarray) -> np.ndarray:
    """Numbers go by their rank, so that a few huge incomes do not make all the others look alike."""
    column = pd.Series(numbers)
    quantiles = (column.rank() - 0.5) / column.count()
    return np.nan_to_num(norm.ppf(quantiles.to_numpy()))


def _combinations(columns: np.ndarray) -> np.ndarray:
    """A number from 0 for each different row."""
    frame = pd.DataFrame(columns)
    return frame.groupby(list(frame), dropna=False, sort=False).ngroup().to_numpy()
