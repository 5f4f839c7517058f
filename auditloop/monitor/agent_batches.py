"""Agents' stored rows over all periods, in batches of outcomes. There may be a million, so they stay in arrays."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditloop.core.excesses import Excesses
from auditloop.core.values import fold

BATCH_SIZE = 20_000  # series; an outcome's agents stay together
UNKNOWN_IMBALANCE = 1.0  # standard deviations, for an agent with too few rows to measure it
_PAIR = ["outcome", "agent"]


@dataclass(frozen=True)
class AgentRoster:
    """The agents of one check. Arrays are by agent and period, unless they are names."""

    names: np.ndarray  # as first spelt
    peer_group_names: np.ndarray
    peer_group: np.ndarray  # in a period without the agent, its last
    n: np.ndarray
    imbalance: np.ndarray
    cases: np.ndarray
    n_flags: np.ndarray

    @property
    def n_periods(self) -> int:
        return self.n.shape[1]

    @property
    def periods(self) -> np.ndarray:
        return np.arange(self.n_periods)

    @property
    def n_peer_groups(self) -> int:
        return len(self.peer_group_names)

    @property
    def peers_n(self) -> np.ndarray:
        """The rows of the other agents of each one's peer group."""
        cells = (self.peer_group, self.periods)
        shape = (self.n_peer_groups, self.n_periods)
        group_n = np.zeros(shape)
        np.add.at(group_n, cells, self.n)
        return group_n[cells] - self.n


@dataclass(frozen=True)
class OutcomeBatch:
    """Some outcomes, with a series for each pair of an agent and an outcome.

    Args:
        pairs: A row a series: `outcome`, `outcome_index`, `agent`, and the `spelling` and `table` that name it.
        rows: The stored rows of these outcomes, each with its `period`, `outcome_index` and `series` (or -1).
        roster: All the agents. `agent` and `peer_group` are indices into its names.
    """

    pairs: pd.DataFrame
    rows: pd.DataFrame
    roster: AgentRoster

    @property
    def outcome_index(self) -> np.ndarray:
        """By series, as a column."""
        index = self.pairs["outcome_index"]
        return index.to_numpy()[:, None]

    @property
    def peer_group(self) -> np.ndarray:
        return self.by_series(self.roster.peer_group)

    def by_series(self, by_agent: np.ndarray) -> np.ndarray:
        agents = self.pairs["agent"]
        return by_agent[agents]

    def column(self, name: str) -> np.ndarray:
        """By series and period, and NaN where there is no row."""
        has_series = self.rows["series"] >= 0
        rows = self.rows[has_series]
        shape = (len(self.pairs), self.roster.n_periods)
        cells = (rows["series"], rows["period"])
        figures = np.full(shape, np.nan)
        stored = rows[name]
        figures[cells] = stored.to_numpy(dtype=float, na_value=np.nan)
        return figures

    def peer_group_sum(self, by_row: pd.Series) -> np.ndarray:
        """By series and period, the sum over the rows of its outcome and peer group, its own included."""
        return self._look_up(self._sums(by_row))

    def reports_so_far(self) -> np.ndarray:
        """By series and period, of its outcome in its present peer group."""
        reports = self._sums(self.rows["reports"])
        return self._look_up(reports.cumsum(axis=2))

    def _sums(self, by_row: pd.Series) -> np.ndarray:
        """By outcome, peer group and period."""
        rows = self.rows
        n_outcomes = self.outcome_index.max() + 1
        shape = (n_outcomes, self.roster.n_peer_groups, self.roster.n_periods)
        cells = (
            rows["outcome_index"],
            rows["peer_group"],
            rows["period"],
        )
        sums = np.zeros(shape)
        np.add.at(sums, cells, by_row)
        return sums

    def _look_up(self, sums: np.ndarray) -> np.ndarray:
        periods = self.roster.periods
        return sums[self.outcome_index, self.peer_group, periods]


@dataclass(frozen=True)
class PeriodExcesses:
    period: int
    excesses: Excesses


@dataclass(frozen=True)
class _NameIndex:
    """Of a column of names, whatever their letter case. Null is a name like any other."""

    index: np.ndarray  # by row
    names: np.ndarray  # by index, the first spelling

    @classmethod
    def of(cls, column: pd.Series) -> "_NameIndex":
        column = column.astype(object)
        spelling_index, distinct = pd.factorize(column, use_na_sentinel=False)
        spellings = np.array(distinct, dtype=object)
        is_null = pd.isna(spellings)
        spellings[is_null] = None
        folded = spellings.copy()
        for position, spelling in enumerate(spellings):
            folded[position] = fold(spelling or "")
        name_index, _ = pd.factorize(folded)
        _, first_spelling = np.unique(name_index, return_index=True)
        return cls(
            index=name_index[spelling_index],
            names=spellings[first_spelling],
        )


def outcome_batches(
    tables: Sequence[PeriodExcesses], n_periods: int, outcomes: Collection[str] | None = None
) -> Iterator[OutcomeBatch]:
    """Of one check, and by default of all its outcomes. `table`, in rows and pairs, is an index into `tables`."""
    rows = _stack(tables)
    agents = _NameIndex.of(rows["agent"])
    peer_groups = _NameIndex.of(rows["peer_group"])
    rows["agent"] = agents.index
    rows["peer_group"] = peer_groups.index
    roster = _roster(rows, agents, peer_groups, n_periods)
    if outcomes is not None:
        rows = rows[rows["outcome"].isin(outcomes)].copy()

    latest = tables[-1].excesses
    if latest.are_counts:
        # A code that has a model counts as common enough, whatever the weights make of its reports.
        is_modelled = rows["expected"].notna()
        rows.loc[is_modelled, "reports"] = latest.min_reports
        pairs = _pairs_of_common_codes(rows, latest.min_reports)
        pairs = pairs.assign(
            spelling=agents.names[pairs["agent"]],
            table=len(tables) - 1,
        )
    else:
        first_rows = rows.drop_duplicates(_PAIR)
        pairs = first_rows[[*_PAIR, "spelling", "table"]]
    return _batches(pairs, rows, roster)


def _stack(tables: Sequence[PeriodExcesses]) -> pd.DataFrame:
    """All periods' rows."""
    frames = []
    for index, table in enumerate(tables):
        rows = table.excesses.rows
        frame = rows.assign(
            period=table.period,
            table=index,
            spelling=rows["agent"],
            reports=rows["value"] * rows["n"],
        )
        frames.append(frame)
    return pd.concat(frames, ignore_index=True)


def _batches(pairs: pd.DataFrame, rows: pd.DataFrame, roster: AgentRoster) -> Iterator[OutcomeBatch]:
    pairs = pairs.sort_values("outcome", kind="stable")
    by_outcome = pairs.groupby("outcome", sort=False)
    n_series = by_outcome.size()
    n_before = n_series.cumsum() - n_series
    n_batches = -(-len(pairs) // BATCH_SIZE)
    batch_of_outcome = n_before * n_batches // max(len(pairs), 1)  # of about equal size
    batch_of_row = rows["outcome"].map(batch_of_outcome)
    batch_of_pair = pairs["outcome"].map(batch_of_outcome)
    rows_by_batch = rows.groupby(batch_of_row)
    for number, batch_pairs in pairs.groupby(batch_of_pair):
        batch_rows = rows_by_batch.get_group(number)
        yield _batch(batch_pairs, batch_rows, roster)


def _batch(pairs: pd.DataFrame, rows: pd.DataFrame, roster: AgentRoster) -> OutcomeBatch:
    outcome_of_pair, outcomes = pd.factorize(pairs["outcome"])
    outcome_of_row = outcomes.get_indexer(rows["outcome"])
    pairs = pairs.assign(outcome_index=outcome_of_pair)
    rows = rows.assign(outcome_index=outcome_of_row)
    series = _pair_keys(pairs).get_indexer(_pair_keys(rows))
    return OutcomeBatch(
        pairs=pairs,
        rows=rows.assign(series=series),
        roster=roster,
    )


def _pair_keys(frame: pd.DataFrame) -> pd.MultiIndex:
    keys = frame[["outcome_index", "agent"]]
    return pd.MultiIndex.from_frame(keys)


def _roster(rows: pd.DataFrame, agents: _NameIndex, peer_groups: _NameIndex, n_periods: int) -> AgentRoster:
    by_agent = rows.groupby(["agent", "period"], as_index=False)
    firsts = by_agent[["peer_group", "n", "imbalance", "cases"]].first()
    n_flags = by_agent["withheld"].count()["withheld"]
    cells = (firsts["agent"], firsts["period"])
    shape = (len(agents.names), n_periods)

    def by_agent_and_period(column: pd.Series, dtype: type) -> np.ndarray:
        array: np.ndarray = np.zeros(shape, dtype)
        array[cells] = column
        return array

    imbalance = firsts["imbalance"].fillna(UNKNOWN_IMBALANCE)
    is_present = by_agent_and_period(firsts["n"].notna(), bool)
    last_present = np.maximum.accumulate(is_present * np.arange(n_periods), axis=1)
    peer_group = by_agent_and_period(firsts["peer_group"], int)
    return AgentRoster(
        names=agents.names,
        peer_group_names=peer_groups.names,
        peer_group=np.take_along_axis(peer_group, last_present, axis=1),
        n=by_agent_and_period(firsts["n"], float),
        imbalance=by_agent_and_period(imbalance, float),
        cases=by_agent_and_period(firsts["cases"], float),
        n_flags=by_agent_and_period(n_flags, int),
    )


def _pairs_of_common_codes(rows: pd.DataFrame, min_reports: int) -> pd.DataFrame:
    """Every agent with every code that its peers have reported enough of, whether or not it has."""
    by_code = rows.groupby(["outcome", "peer_group"], sort=False)
    reports = by_code["reports"].sum()
    is_common = reports.round() >= min_reports
    common_codes = reports[is_common].reset_index()
    members = rows[["peer_group", "agent"]].drop_duplicates()
    pairs = common_codes.merge(members, on="peer_group")
    return pairs[_PAIR].drop_duplicates()
