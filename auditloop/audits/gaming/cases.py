"""The rows that a ranking rests on, as arrays."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from auditloop.audits.gaming.config import GamingConfig
from auditloop.core import values
from auditloop.core.errors import InputError, listing
from auditloop.models.design import Design


@dataclass(frozen=True)
class Cases:
    rows: np.ndarray  # positions in the user's frame
    design: Design
    agent: np.ndarray
    n_agents: int
    outcome: np.ndarray
    patient: np.ndarray
    binary: bool
    weight: np.ndarray  # the user's

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: np.ndarray) -> "Cases":
        arrays = {name: getattr(self, name)[rows] for name in ("rows", "agent", "outcome", "patient", "weight")}
        return replace(self, design=self.design.take(rows), **arrays)

    def total(self, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.agent, weights, minlength=self.n_agents)

    def mean(self, of: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Each agent's mean of a vector, or of each column of a matrix; 0 for an agent with no rows."""
        weights = np.ones(len(self)) if weights is None else weights
        shares = (weights / self.total(weights).clip(min=1e-300)[self.agent]).astype(of.dtype)
        return sparse.csc_array((shares, self.agent, np.arange(len(self) + 1)), (self.n_agents, len(self))) @ of

    @property
    def patients(self) -> np.ndarray:
        return np.bincount(self.clusters[1], minlength=self.n_agents)

    def cluster_squares(self, of: np.ndarray) -> np.ndarray:
        """By agent, the sum over its patients of the square of each one's total."""
        cluster, owner = self.clusters
        return np.bincount(owner, np.bincount(cluster, of) ** 2, minlength=self.n_agents)

    @cached_property
    def clusters(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's patient within its agent, and each of those clusters' agent."""
        cluster, keys = pd.factorize(self.patient * self.n_agents + self.agent)
        return cluster, keys % self.n_agents

    def thinned(self, per_agent: int, rng: np.random.Generator) -> np.ndarray:
        """A random sample of at most `per_agent` rows of each agent."""
        order = rng.permutation(len(self))
        place = pd.Series(self.agent[order]).groupby(self.agent[order]).cumcount().to_numpy()
        return np.sort(order[place < per_agent])


def read_outcome(column: pd.Series, config: GamingConfig) -> np.ndarray:
    seen = column.dropna().unique()
    if config.positive is not None and (len(seen) <= 2 or not values.is_numeric(column) or len(config.outcomes) == 1):
        reported = values.equals(column, config.positive)
        if len(seen) > 1 and not (reported == 1).any():
            raise InputError(
                f"gaming.positive is {config.positive!r}, which {column.name!r} never has: {listing(seen)}."
            )
        return reported
    if len(seen) <= 8 and {values.meaning(each) for each in seen} <= {"0", "1"}:
        return values.equals(column, 1)
    if not values.is_numeric(column) or (len(seen) == 2 and 0 not in seen):
        raise InputError(
            f"The outcome {column.name!r} holds {listing(map(values.show, seen))}. "
            "Set gaming.positive to the value that counts as reported."
        )
    reported = values.numbers(column)
    if wrong := int(((reported < 0) | np.isinf(reported)).sum()):
        raise InputError(
            f"The outcome {column.name!r} must be finite and not negative; {wrong:,} rows are not. "
            "If those are reversals, name the column of money in gaming.paid."
        )
    return reported
