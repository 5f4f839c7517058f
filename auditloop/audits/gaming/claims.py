"""The user's table as comparisons: each is one peer group, with one outcome or all of its common codes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from auditloop.audits.gaming.cases import Cases, read_outcome
from auditloop.audits.gaming.config import GamingConfig
from auditloop.audits.gaming.reversals import Payments, net_reversals
from auditloop.core import values
from auditloop.core.errors import InputError
from auditloop.core.roles import Roles
from auditloop.models.design import Design

MAX_AGENTS = 20_000
MAX_TESTS = 2_000_000  # agents times the codes of their peer groups
MAX_STEPS = 60  # further periods are joined to their neighbours
MIN_CODE_LINES = 10  # in a peer group
MOSTLY = 0.9  # of an agent's rows, for its peer group to be beyond doubt


@dataclass(frozen=True)
class Claims:
    """Arrays are by row of `frame`, but for `peer_group`."""

    frame: pd.DataFrame
    config: GamingConfig
    design: Design
    agents: pd.Categorical
    patient: np.ndarray
    weight: np.ndarray
    payments: Payments
    periods: pd.Categorical | None
    peer_group: pd.Categorical  # by agent
    n_mixed: int  # agents with many rows in other peer groups than their own

    @classmethod
    def read(cls, frame: pd.DataFrame, design: Design, config: GamingConfig, roles: Roles) -> "Claims":
        agents = roles.names(frame, config.agent)
        if len(agents.categories) > MAX_AGENTS:
            raise InputError(f"gaming.agent has {len(agents.categories):,} agents; the limit is {MAX_AGENTS:,}.")
        rows = np.arange(len(frame))
        patient = pd.factorize(frame[config.patient])[0] if config.patient else rows
        patient = np.where(patient < 0, len(frame) + rows, patient)
        periods = roles.periods(frame) if roles.time and roles.time in frame else None
        peers = roles.names(frame, config.peers) if config.peers else None
        weight, payments = roles.sampling(frame).weight, net_reversals(frame, config)
        return cls(frame, config, design, agents, patient, weight, payments, periods, *_peer_groups(agents, peers))

    @cached_property
    def steps(self) -> tuple[np.ndarray, list[str]]:
        """Each row's step in time, and the period that each step begins with. Rows with no time come after the last."""
        if self.periods is None:
            return np.zeros(len(self.frame), dtype=np.int8), []
        width = max(1, -(-len(self.periods.categories) // MAX_STEPS))
        names = list(self.periods.categories[::width])
        return np.where(self.periods.codes < 0, len(names), self.periods.codes // width).astype(np.int8), names

    def comparisons(self, roles: Roles) -> list["Comparison"]:
        if self.config.codes:
            found = list(self._by_code(roles.names(self.frame, self.config.codes)))
            if (n_tests := sum(len(each.agents) * len(each.outcomes) for each in found)) > MAX_TESTS:
                raise InputError(
                    f"gaming.codes makes {n_tests:,} pairs of an agent and a code; the limit is {MAX_TESTS:,}. "
                    "Set gaming.peers, or group the codes in data.prepare."
                )
            return found
        return [each for outcome in self.config.outcomes for each in self._by_outcome(outcome)]

    def _by_outcome(self, outcome: str) -> Iterator["Comparison"]:
        reported, is_payment = np.full(len(self.frame), np.nan), ~(self.payments.paid < 0)
        reported[is_payment] = read_outcome(self.frame[outcome][is_payment], self.config)
        usable = self._usable & ~np.isnan(reported)
        binary = bool(np.isin(reported[usable], (0, 1)).all())
        for group, agents, rows in self._groups():
            own, refunds = rows[usable[rows]], rows[self.payments.is_refund[rows]]
            reports = sparse.csc_array(reported[own, None])
            refunded = sparse.csc_array(_is_reported(self.frame[outcome].iloc[refunds], self.config)[:, None])
            yield Comparison(self, group, agents, own, [outcome], reports, binary, len(rows), refunds, refunded)

    def _by_code(self, codes: pd.Categorical) -> Iterator["Comparison"]:
        usable = self._usable & (codes.codes >= 0)
        for group, agents, rows in self._groups():
            own, refunds = rows[usable[rows]], rows[self.payments.is_refund[rows] & (codes.codes[rows] >= 0)]
            counts = np.bincount(codes.codes[own], minlength=len(codes.categories))
            common = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= MIN_CODE_LINES)]
            reports, refunded = (_indicators(codes.codes[each], len(counts))[:, common] for each in (own, refunds))
            outcomes = list(codes.categories[common])
            yield Comparison(self, group, agents, own, outcomes, reports, True, len(rows), refunds, refunded)

    @property
    def _usable(self) -> np.ndarray:
        return (self.agents.codes >= 0) & (self.weight > 0) & self.payments.is_case

    def _groups(self) -> Iterator[tuple[str | None, np.ndarray, np.ndarray]]:
        """Each peer group's name, agents and rows. Agents of no group, and rows of no agent, come under None."""
        of_row = np.append(self.peer_group.codes, -1)[self.agents.codes]
        order = np.argsort(of_row, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(of_row[order])) + 1):
            code = of_row[rows[0]] if len(rows) else -1
            name = None if code < 0 else self.peer_group.categories[code]
            yield name, np.flatnonzero(self.peer_group.codes == code), rows


@dataclass(frozen=True)
class Comparison:
    """It holds no copy of the covariates, so that many can be kept at once."""

    claims: Claims
    peer_group: str | None
    agents: np.ndarray  # among all; here they are numbered from 0
    rows: np.ndarray  # of the frame
    outcomes: list[str]
    reports: sparse.csc_array  # rows by outcomes
    binary: bool
    n_read: int  # with the rows that are no cases
    refunds: np.ndarray  # rows of the frame
    refunded: sparse.csc_array  # those by outcomes

    @property
    def names(self) -> list[str]:
        return list(self.claims.agents.categories[self.agents])

    @property
    def has_peers(self) -> bool:
        return self.peer_group is not None or not self.claims.config.peers

    def agent_of(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.agents, self.claims.agents.codes[rows])

    def cases(self) -> Cases:
        """With the first outcome."""
        claims, rows = self.claims, self.rows
        design = claims.design if len(rows) == len(claims.frame) else claims.design.take(rows)
        outcome = self.column(0) if self.outcomes else np.zeros(len(rows))
        agent, patient, weight = self.agent_of(rows), claims.patient[rows], claims.weight[rows]
        return Cases(rows, design, agent, len(self.agents), outcome, patient, self.binary, weight)

    def column(self, outcome: int) -> np.ndarray:
        return self.reports[:, [outcome]].toarray().ravel()

    def reported(self, outcome: int) -> tuple[np.ndarray, np.ndarray]:
        """The places among `rows` that report an outcome, and how much."""
        entries = slice(*self.reports.indptr[outcome : outcome + 2])
        return self.reports.indices[entries], self.reports.data[entries]

    def among(self, cases: Cases) -> "Comparison":
        """With only the rows of these cases."""
        if len(cases) == len(self.rows):
            return self
        return replace(self, rows=cases.rows, reports=self.reports[np.searchsorted(self.rows, cases.rows)])


def _is_reported(column: pd.Series, config: GamingConfig) -> np.ndarray:
    """Of reversals, whose outcome may be written with a minus too."""
    if config.positive is not None:
        return np.nan_to_num(values.equals(column, config.positive))
    return 1 - np.nan_to_num(values.equals(column, 0), nan=1)


def _indicators(codes: np.ndarray, count: int) -> sparse.csc_array:
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), (len(codes), count)).tocsc()


def _peer_groups(agents: pd.Categorical, peers: pd.Categorical | None) -> tuple[pd.Categorical, int]:
    """Each agent's most frequent group, and how many agents are often in another."""
    n_agents = len(agents.categories)
    if peers is None:
        return pd.Categorical.from_codes(np.full(n_agents, -1), []), 0
    blank = [name for name in peers.categories if values.fold(name) in values.NOT_A_VALUE]
    peers = peers.remove_categories(blank)
    known = (agents.codes >= 0) & (peers.codes >= 0)
    shape = n_agents, max(1, len(peers.categories))
    counts = sparse.csr_array((np.ones(known.sum()), (agents.codes[known], peers.codes[known])), shape)
    total, most = counts.sum(axis=1), counts.max(axis=1).toarray().ravel()
    usual = np.where(total > 0, np.ravel(counts.argmax(axis=1)), -1)
    return pd.Categorical.from_codes(usual, peers.categories), int((most < MOSTLY * total).sum())
