"""Each agent's totals of many outcomes at once, and how far chance moves them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from auditloop.audits.gaming.cases import Cases
from auditloop.core.stats import share


@dataclass(frozen=True)
class Tallies:
    """Agents by outcomes."""

    total: np.ndarray  # the agent's weight, as one column
    sums: np.ndarray
    strays: np.ndarray  # the sum of squares of how far each patient's total is from the agent's rate
    binary: bool

    @classmethod
    def of(cls, cases: Cases, reports: sparse.csc_array, weights: np.ndarray) -> "Tallies":
        cluster, owner = cases.clusters
        to_patients, to_agents = adder(cluster, len(owner), weights), adder(owner, cases.n_agents)
        patients, sizes = to_patients @ reports, np.bincount(cluster, weights, len(owner))
        total, sums = cases.total(weights)[:, None], (to_agents @ patients).toarray()
        rate = np.nan_to_num(share(sums, total))
        squares = (to_agents @ patients.power(2)).toarray()
        crossed = (adder(owner, cases.n_agents, sizes) @ patients).toarray()
        strays = squares - 2 * rate * crossed + rate**2 * (to_agents @ sizes**2)[:, None]
        return cls(total, sums, strays.clip(min=0), cases.binary)

    @property
    def rate(self) -> np.ndarray:
        return share(self.sums, self.total)

    def take(self, agents: np.ndarray) -> "Tallies":
        return Tallies(self.total[agents], self.sums[agents], self.strays[agents], self.binary)

    def clumping(self, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A total's variance over that of independent yes/no rows: in each agent, and in the agents `among`.

        For amounts it is the variance over the mean.
        """
        plain = np.nan_to_num(self.sums * (1 - self.rate)) if self.binary else self.sums
        peers = share((self.strays * among).sum(axis=0), (plain * among).sum(axis=0))
        everyone = share(self.strays.sum(axis=0), plain.sum(axis=0))
        peers = np.where(peers > 0, peers, np.where(everyone > 0, everyone, 1))
        return np.nan_to_num(share(self.strays, plain)), peers


def adder(groups: np.ndarray, n_groups: int, weights: np.ndarray | None = None) -> sparse.csc_array:
    """The matrix that adds up rows by group."""
    weights = np.ones(len(groups)) if weights is None else weights
    return sparse.csc_array((weights, groups, np.arange(len(groups) + 1)), (n_groups, len(groups)))
