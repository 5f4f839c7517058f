"""Each agent's peer group: the value of `gaming.peers` that most of its rows have."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from auditloop.core import values
from auditloop.core.roles import Roles
from auditloop.data.engine.grouping import Categories
from auditloop.data.engine.partitions import Rows


@dataclass(frozen=True)
class EncodedColumn:
    """A column of names, with the numbers that they get."""

    column: str
    categories: Categories

    @classmethod
    def of(cls, rows: Rows, column: str, roles: Roles) -> "EncodedColumn":
        return cls(column, Categories.of(rows, column, roles))

    @property
    def names(self) -> pd.Index:
        return self.categories.names

    def numbers(self, frame: pd.DataFrame) -> np.ndarray:
        """Of each row; -1 where the cell is empty."""
        return self.categories.codes(frame[self.column])


@dataclass(frozen=True)
class PeerGroups:
    groups: EncodedColumn
    of_agent: np.ndarray  # -1 for an agent that has none
    share_in_other_group: float  # of the rows

    @classmethod
    def of(cls, rows: Rows, column: str, roles: Roles, agents: EncodedColumn) -> "PeerGroups":
        written = Categories.of(rows, column, roles)
        groups = EncodedColumn(column, without_blanks(written))
        counts = cross_tabulate(rows, agents, groups)
        n_rows = counts.sum(axis=1)
        most_frequent = np.ravel(counts.argmax(axis=1))
        n_in_usual_group = counts.max(axis=1).sum()
        n_in_all = n_rows.sum()
        return cls(
            groups=groups,
            of_agent=np.where(n_rows > 0, most_frequent, -1),
            share_in_other_group=(n_in_all - n_in_usual_group) / max(1, n_in_all),
        )

    def is_in_other_group(self, frame: pd.DataFrame, agent: np.ndarray) -> np.ndarray:
        """Whether each row names another group than its agent's usual one."""
        group = self.groups.numbers(frame)
        usual = np.append(self.of_agent, -1)
        both_known = (agent >= 0) & (group >= 0)
        return both_known & (group != usual[agent])


def without_blanks(groups: Categories) -> Categories:
    blanks = []
    for name in groups.names:
        if values.fold(name) in values.NOT_A_VALUE:
            blanks.append(name)
    labels = groups.labels.remove_categories(blanks)
    return Categories(groups.distinct, labels)


def cross_tabulate(rows: Rows, agents: EncodedColumn, other: EncodedColumn) -> sparse.csr_array:
    """The rows of each agent that have each value of the other column."""
    pairs = rows.select([agents.column, other.column])
    return pairs.add_up(partial(_count_pairs, agents, other))


def _count_pairs(agents: EncodedColumn, other: EncodedColumn, frame: pd.DataFrame) -> sparse.csr_array:
    agent = agents.numbers(frame)
    value = other.numbers(frame)
    known = (agent >= 0) & (value >= 0)
    cells = agent[known], value[known]
    ones = np.ones(known.sum())
    n_values = max(1, len(other.names))
    shape = len(agents.names), n_values
    return sparse.csr_array((ones, cells), shape)
