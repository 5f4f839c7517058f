"""Strata by money, and the order in which they get their draws.

From MIN_CASES on, neither depends on the size of the sample. So a larger sample contains every smaller one.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

MIN_CASES = 20
MAX_STRATA = 4
MIN_DRAWN = 5  # from a stratum, on average
FOR_VARIANCE = 2  # the draws that each stratum gets first


@dataclass(frozen=True)
class Allocation:
    """In proportion to money, by highest averages. Arrays are by stratum."""

    size: np.ndarray
    money: np.ndarray
    first: np.ndarray  # the draws that it gets before any are shared out

    def of_sizes(self, sizes: np.ndarray) -> np.ndarray:
        """The draws of each stratum, with a row for each size of sample."""
        most = np.minimum(self.size, sizes.max())
        stratum = np.repeat(np.arange(len(most)), most)
        draw = np.concatenate([np.arange(1, n + 1) for n in most])
        priority = np.where(draw <= self.first[stratum], np.inf, self.money[stratum] / draw)
        in_turn = stratum[np.argsort(-priority, kind="stable")]
        turns = [np.flatnonzero(in_turn == number) for number in range(len(most))]
        return np.column_stack([np.searchsorted(of_stratum, sizes) for of_stratum in turns])


@dataclass(frozen=True)
class Strata:
    """The first has the largest amounts."""

    money: np.ndarray  # by case
    cases: list[np.ndarray]  # by stratum: positions in `money`, in the order in which they are drawn
    n_certain: int  # the cases of a first stratum that is always drawn whole

    @classmethod
    def of(cls, money: np.ndarray, n: int, rng: np.random.Generator) -> Self:
        """For samples of `n` cases or more. The cases that would be drawn anyway come first, and then equal sums."""
        n = min(n, MIN_CASES)
        largest_first = np.argsort(-money, kind="stable")
        if len(money) <= n:
            return cls(money, [largest_first], len(money))
        n_certain = _n_certain(money[largest_first], n)
        n_strata = min(MAX_STRATA, max(1, (n - n_certain) // MIN_DRAWN))
        parts = _equal_sums(largest_first[n_certain:], money, n_strata)
        if n_certain:
            parts.insert(0, largest_first[:n_certain])
        return cls(money, [rng.permutation(part) for part in parts], n_certain)

    @property
    def size(self) -> np.ndarray:
        return np.array([len(cases) for cases in self.cases])

    @property
    def allocation(self) -> Allocation:
        first = np.full(len(self.cases), FOR_VARIANCE)
        first[0] = max(FOR_VARIANCE, self.n_certain)
        return Allocation(self.size, self.sums(self.money), first)

    def sums(self, by_case: np.ndarray) -> np.ndarray:
        return np.array([by_case[cases].sum() for cases in self.cases])

    def draw(self, n: int, uplift_low: np.ndarray) -> pd.DataFrame:
        """The columns of review.csv that describe the strata, indexed by position in `money`."""
        (n_drawn,) = self.allocation.of_sizes(np.array([n]))
        drawn = [np.sort(cases[:count]) for cases, count in zip(self.cases, n_drawn, strict=True)]
        stratum = np.repeat(np.arange(len(drawn)), n_drawn)
        positions = np.concatenate(drawn)
        columns = {
            "case": pd.Index(np.concatenate(self.cases)).get_indexer(positions) + 1,
            "stratum": stratum + 1,
            "strata": len(drawn),
            "stratum_size": self.size[stratum],
            "stratum_drawn": n_drawn[stratum],
            "stratum_paid": self.sums(self.money)[stratum],
            "stratum_uplift_low": self.sums(uplift_low)[stratum],
            "paid": self.money[positions],
        }
        return pd.DataFrame(columns, positions)


def _n_certain(descending: np.ndarray, n: int) -> int:
    """The leading cases that each exceed their share of the money that is left. They get at most half of the draws."""
    ascending = np.flip(descending)
    money_left = np.flip(ascending.cumsum())
    draws_left = n - np.arange(n)
    is_large = descending[:n] * draws_left > money_left[:n]
    n_leading = int(is_large.cumprod().sum())
    return min(n_leading, n // 2)


def _equal_sums(largest_first: np.ndarray, money: np.ndarray, n_strata: int) -> list[np.ndarray]:
    """Equal amounts stay together."""
    descending = money[largest_first]
    cumulative = np.cumsum(descending)
    total = cumulative[-1]
    targets = total * np.arange(1, n_strata) / n_strata
    edges = descending[np.searchsorted(cumulative, targets)]
    cuts = np.searchsorted(-descending, -edges, side="right")
    parts = np.split(largest_first, np.unique(cuts))
    return [part for part in parts if len(part)]
