"""Survey weights and clustering by person, and the effective sample size that they leave."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from auditloop.stats.clusters import ClusterSums, kish_size
from auditloop.stats.distributions import norm, student
from auditloop.stats.estimate import ALPHA
from auditloop.stats.proportions import share

PRIOR_EVENTS = 2  # with no more events than this, a person's rows are taken to be highly correlated


@dataclass(frozen=True)
class EffectiveCounts:
    """By group. `hits` and `size` are effective counts: those of a simple random sample with the same variance."""

    n: np.ndarray
    n_hits: np.ndarray
    hits: np.ndarray
    size: np.ndarray

    @property
    def rate(self) -> np.ndarray:
        return share(self.hits, self.size)


@dataclass(frozen=True)
class ProportionSums(ClusterSums):
    """The cluster sums of a yes/no outcome, with people as the clusters, and the counts of rows."""

    n: np.ndarray
    n_hits: np.ndarray
    row_weight_squares: np.ndarray
    people_repeat: bool

    def tally(self) -> EffectiveCounts:
        """The effective sample size is Kish's, (Σ w)² / Σ w², or Korn and Graubard's if that is less."""
        rows_per_weight = share(self.weight, self.row_weight_squares)
        size = np.nan_to_num(self.weight * rows_per_weight)
        if self.people_repeat or self._has_unequal_weights():
            size = np.fmin(size, self._korn_graubard_size())
        hits = self.outcome * share(size, self.weight)
        hits = np.nan_to_num(hits)
        return EffectiveCounts(
            n=self.n,
            n_hits=self.n_hits,
            hits=np.minimum(hits, size),
            size=size,
        )

    def _has_unequal_weights(self) -> bool:
        """n Σ w² exceeds (Σ w)² unless all weights are equal."""
        scaled_squares = self.row_weight_squares.sum() * self.n.sum()
        squared_total = self.weight.sum() ** 2
        return scaled_squares > squared_total * (1 + 1e-9)

    def _korn_graubard_size(self) -> np.ndarray:
        """p (1 - p) / var(p) * (z / t)², with the cluster-robust variance (Korn and Graubard, 1998).

        With few events that variance is unreliable, so the size is shrunk towards the number of people.
        """
        p = self.mean
        n_people = self.effective_clusters
        dof = np.maximum(n_people - 1, 1)
        variance = share(self.residual_squares, self.weight**2)
        variance = variance * n_people / dof
        t = student.isf(ALPHA / 2, dof)
        z = norm.isf(ALPHA / 2)
        variance *= (t / z) ** 2
        inverse_size = share(variance, p * (1 - p))
        inverse_size = np.nan_to_num(inverse_size)
        events = n_people * np.minimum(p, 1 - p)
        prior = PRIOR_EVENTS / n_people.clip(min=1)
        weighted_inverse_size = events * inverse_size + prior
        return (events + PRIOR_EVENTS) / weighted_inverse_size


@dataclass(frozen=True)
class Sampling:
    """The sampling design of some rows: their weights, and the people who are their clusters."""

    weight: np.ndarray
    person: np.ndarray | None = None  # a whole number from 0 for each row; None if no person has two rows

    @classmethod
    def plain(cls, n_rows: int) -> "Sampling":
        return cls(np.ones(n_rows))

    @property
    def people(self) -> np.ndarray:
        """Each row's person."""
        if self.person is None:
            return np.arange(len(self.weight))
        return self.person

    @property
    def is_weighted(self) -> bool:
        if not len(self.weight):
            return False
        return bool(np.ptp(self.weight))

    def take(self, rows: np.ndarray) -> "Sampling":
        weight = self.weight[rows]
        if self.person is None:
            return Sampling(weight)
        return Sampling(weight, self.person[rows])

    def unweighted(self) -> "Sampling":
        ones = np.ones(len(self.weight))
        return Sampling(ones, self.person)

    def times(self, factor: np.ndarray) -> "Sampling":
        return Sampling(self.weight * factor, self.person)

    def tally(self, codes: np.ndarray, n_groups: int, hit: np.ndarray) -> EffectiveCounts:
        """The hits in each group. A row whose `hit` is NaN is not counted."""
        return self.sums(codes, n_groups, hit).tally()

    def sums(self, codes: np.ndarray, n_groups: int, hit: np.ndarray) -> ProportionSums:
        hit = np.asarray(hit, dtype=float)
        counted = ~np.isnan(hit)
        sampling = self
        if not counted.all():
            sampling = self.take(counted)
            codes = codes[counted]
            hit = hit[counted]
        codes = codes.astype(int, copy=False)
        weighted_hit = sampling.weight * hit
        cluster_weight = sampling.weight
        cluster_hits = weighted_hit
        cluster_group = codes
        if sampling.person is not None:
            cluster, cluster_group = _clusters_within(sampling.person, codes, n_groups)
            cluster_weight = np.bincount(cluster, sampling.weight)
            cluster_hits = np.bincount(cluster, weighted_hit)
        sum_rows = partial(np.bincount, codes, minlength=n_groups)
        sum_clusters = partial(np.bincount, cluster_group, minlength=n_groups)
        return ProportionSums(
            weight=sum_rows(sampling.weight),
            outcome=sum_rows(weighted_hit),
            weight_squares=sum_clusters(cluster_weight**2),
            products=sum_clusters(cluster_weight * cluster_hits),
            outcome_squares=sum_clusters(cluster_hits**2),
            n=sum_rows(),
            n_hits=sum_rows(hit),
            row_weight_squares=sum_rows(sampling.weight**2),
            people_repeat=sampling.person is not None,
        )

    def counts(self, hit: np.ndarray, among: np.ndarray | None = None) -> tuple[float, float]:
        """The effective hits and size of all rows, or of those `among`."""
        if among is not None:
            return self.take(among).counts(hit[among])
        one_group = np.zeros(len(hit), dtype=int)
        tally = self.tally(one_group, 1, hit)
        hits = float(tally.hits[0])
        size = float(tally.size[0])
        return hits, size

    def totals(self, of: np.ndarray) -> np.ndarray:
        """Each person's sum of a vector, or of each column of a matrix."""
        if self.person is None:
            return of
        by_person = pd.DataFrame(of).groupby(self.person).sum()
        row_shape = of.shape[1:]
        return by_person.to_numpy().reshape(-1, *row_shape)

    @property
    def n_people(self) -> float:
        """Kish's effective number of people."""
        return kish_size(self.totals(self.weight))

    def mean(self, of: np.ndarray) -> tuple[float, float]:
        """The weighted mean, and its cluster-robust standard error sqrt(n / (n - 1) Σ u_c²).

        u_c is person c's sum of w (y - mean) / Σ w, and n is the effective number of people.
        """
        mean = float(np.average(of, weights=self.weight))
        weighted_residuals = self.weight * (of - mean)
        u = self.totals(weighted_residuals) / self.weight.sum()
        n = self.n_people
        correction = share(n, n - 1)
        variance = np.sum(u**2) * correction
        return mean, float(np.sqrt(variance))

    def one_per_person(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Of `rows`, one at random for each person, in their order."""
        if self.person is None:
            return rows
        shuffled = rng.permutation(rows)
        people = self.person[shuffled]
        _, first_rows = np.unique(people, return_index=True)
        return np.sort(shuffled[first_rows])

    def self_weighting_sample(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Of `rows`, a self-weighting sample: one for each person, kept with probability w / max(w)."""
        rows = self.one_per_person(rows, rng)
        if not self.take(rows).is_weighted:
            return rows
        weight = self.weight[rows]
        uniform = rng.random(len(rows))
        is_kept = uniform * weight.max() < weight
        return rows[is_kept]

    def draws(self, rng: np.random.Generator) -> np.ndarray:
        """For each row a uniform draw, the same for all rows of a person. Splits and folds are cut from it."""
        people = self.people
        n_codes = people.max(initial=-1) + 1
        by_person = rng.random(n_codes)
        return by_person[people]


def _clusters_within(person: np.ndarray, codes: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's cluster, which is one person's rows in one group, and each cluster's group. Some may have no rows."""
    person, numbers = _numbered(person)
    group_of_person = np.zeros(len(numbers), dtype=codes.dtype)
    group_of_person[person] = codes
    if np.array_equal(group_of_person[person], codes):
        return person, group_of_person
    cluster, keys = _numbered(person * n_groups + codes)
    return cluster, keys % n_groups


def _numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A number for each key, and the key of each number. Keys that are dense enough are their own numbers."""
    n_numbers = keys.max(initial=-1) + 1
    if n_numbers <= 4 * len(keys):
        return keys, np.arange(n_numbers)
    return pd.factorize(keys)
