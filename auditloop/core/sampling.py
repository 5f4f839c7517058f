"""Rows that have weights, or belong to one person, and how many plain independent rows they are worth."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import norm
from scipy.stats import t as student

from auditloop.core.stats import ALPHA, effective_size, share

PRIOR_EVENTS = 2  # with no more events than this, a person's rows are taken to be largely alike


@dataclass(frozen=True)
class Tally:
    """By group. `hits` and `size` are effective counts: those of a plain sample that would be as telling."""

    n: np.ndarray
    n_hits: np.ndarray
    hits: np.ndarray
    size: np.ndarray

    @property
    def rate(self) -> np.ndarray:
        return share(self.hits, self.size)


@dataclass(frozen=True)
class Sampling:
    weight: np.ndarray
    person: np.ndarray | None = None  # a whole number from 0 for each row; None if no person has two rows

    @classmethod
    def plain(cls, n_rows: int) -> "Sampling":
        return cls(np.ones(n_rows))

    @property
    def people(self) -> np.ndarray:
        """Each row's person."""
        return np.arange(len(self.weight)) if self.person is None else self.person

    @property
    def is_weighted(self) -> bool:
        return bool(len(self.weight) and np.ptp(self.weight))

    def take(self, rows: np.ndarray) -> "Sampling":
        return Sampling(self.weight[rows], None if self.person is None else self.person[rows])

    def unweighted(self) -> "Sampling":
        return Sampling(np.ones(len(self.weight)), self.person)

    def times(self, factor: np.ndarray) -> "Sampling":
        return Sampling(self.weight * factor, self.person)

    def tally(self, codes: np.ndarray, n_groups: int, hit: np.ndarray) -> Tally:
        """The hits in each group. A row whose `hit` is NaN is not counted."""
        hit = np.asarray(hit, dtype=float)
        counted = ~np.isnan(hit)
        own, codes, hit = self.take(counted), codes[counted].astype(int), hit[counted]
        n, n_hits, total, weighted, squares = (
            np.bincount(codes, each, minlength=n_groups)
            for each in (None, hit, own.weight, own.weight * hit, own.weight**2)
        )
        size = np.nan_to_num(total * share(total, squares))  # Kish's
        if own.person is not None or own.is_weighted:
            size = np.fmin(size, own._size_by_scatter(codes, hit, share(weighted, total), total))
        hits = np.nan_to_num(weighted * share(size, total))
        return Tally(n, n_hits, np.minimum(hits, size), size)

    def counts(self, hit: np.ndarray, among: np.ndarray | None = None) -> tuple[float, float]:
        """The effective hits and size of all rows, or of those `among`."""
        if among is not None:
            return self.take(among).counts(hit[among])
        tally = self.tally(np.zeros(len(hit), dtype=int), 1, hit)
        return float(tally.hits[0]), float(tally.size[0])

    def _size_by_scatter(self, codes: np.ndarray, hit: np.ndarray, rate: np.ndarray, total: np.ndarray) -> np.ndarray:
        """Korn and Graubard's size, from how far whole people stray from their group's rate."""
        cluster, owner = np.arange(len(codes)), codes
        if self.person is not None:
            cluster, keys = pd.factorize(self.person * len(total) + codes)
            owner = keys % len(total)

        def squares(of: np.ndarray) -> np.ndarray:
            return np.bincount(owner, np.bincount(cluster, of) ** 2, minlength=len(total))

        people = share(total**2, squares(self.weight))
        freedom = np.maximum(people - 1, 1)
        variance = share(squares(self.weight * (hit - rate[codes])), total**2) * people / freedom
        variance *= (student.isf(ALPHA / 2, freedom) / norm.isf(ALPHA / 2)) ** 2
        seen = np.nan_to_num(share(variance, rate * (1 - rate)))
        events = people * np.minimum(rate, 1 - rate)
        return (events + PRIOR_EVENTS) / (events * seen + PRIOR_EVENTS / people)

    def totals(self, of: np.ndarray) -> np.ndarray:
        """Each person's sum of a vector, or of each column of a matrix."""
        if self.person is None:
            return of
        return pd.DataFrame(of).groupby(self.person).sum().to_numpy().reshape(-1, *of.shape[1:])

    @property
    def n_people(self) -> float:
        """How many people of equal weight these are worth."""
        return effective_size(self.totals(self.weight))

    def mean(self, of: np.ndarray) -> tuple[float, float]:
        """The mean, and its standard error."""
        mean, n = float(np.average(of, weights=self.weight)), self.n_people
        strays = self.totals(self.weight * (of - mean)) / self.weight.sum()
        return mean, float(np.sqrt((strays**2).sum() * share(n, n - 1)))

    def one_each(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Of `rows`, one at random for each person, in their order."""
        if self.person is None:
            return rows
        shuffled = rng.permutation(rows)
        return np.sort(shuffled[np.unique(self.person[shuffled], return_index=True)[1]])

    def plain_sample(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Of `rows`, some that need neither weights nor people: one for each person, with a chance by its weight."""
        rows = self.one_each(rows, rng)
        if not self.take(rows).is_weighted:
            return rows
        return rows[rng.random(len(rows)) * self.weight[rows].max() < self.weight[rows]]

    def draws(self, rng: np.random.Generator) -> np.ndarray:
        """For each row a number from 0 to 1, the same for all rows of a person. Splits and folds are cut from it."""
        return rng.random(self.people.max(initial=-1) + 1)[self.people]
