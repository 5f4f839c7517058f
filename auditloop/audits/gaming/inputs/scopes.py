"""What is compared with what: each scope is one peer group, with one outcome or all of its common codes."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from auditloop.audits.gaming.config import GamingConfig
from auditloop.audits.gaming.inputs import columns
from auditloop.audits.gaming.inputs.code_sets import listings
from auditloop.audits.gaming.inputs.encoding import CaseEncoder
from auditloop.audits.gaming.inputs.timeline import Timeline
from auditloop.core.errors import InputError
from auditloop.data.engine.draws import DRAW
from auditloop.data.engine.partitions import Rows

MAX_TESTS = 2_000_000  # agents times the codes of their peer groups
MIN_CODE_LINES = 10  # in a peer group


@dataclass(frozen=True)
class Scope:
    """It numbers its agents from 0. Most results are arrays of its `shape`: agents by outcomes."""

    encoder: CaseEncoder
    group: int  # -1 for the agents of no peer group, which without `peers` is all
    agents: np.ndarray  # their numbers among all
    outcomes: list[str]
    codes: np.ndarray | None  # the outcomes' numbers among all codes
    binary: bool
    n_read: int  # with the rows that are no cases
    n: np.ndarray  # by agent
    patients: np.ndarray  # by agent

    @property
    def config(self) -> GamingConfig:
        return self.encoder.config

    @property
    def timeline(self) -> Timeline:
        return self.encoder.timeline

    @property
    def column(self) -> str:
        """The column that it audits: its outcome, or that of the codes."""
        return self.config.codes_name or self.outcomes[0]

    @property
    def peer_group(self) -> str | None:
        if self.group < 0:
            return None
        return self.encoder.peer_group.categories[self.group]

    @cached_property
    def names(self) -> list[str]:
        """Of its agents."""
        all_names = self.encoder.agents.names
        return list(all_names[self.agents])

    @property
    def is_code_group(self) -> np.ndarray:
        """By outcome: whether it is a group of `gaming.code_groups`."""
        if self.codes is None or self.encoder.codes is None:
            return np.zeros(self.n_outcomes, dtype=bool)
        return self.codes < self.encoder.codes.grouped.n_groups

    @property
    def has_peers(self) -> bool:
        return self.group >= 0 or not self.config.peers

    @property
    def n_agents(self) -> int:
        return len(self.agents)

    @property
    def n_outcomes(self) -> int:
        return len(self.outcomes)

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_agents, self.n_outcomes

    def full(self, value: Any = np.nan) -> np.ndarray:
        """Agents by outcomes, all with one value."""
        return np.full(self.shape, value)

    def expand(self, values: np.ndarray, agents: np.ndarray, fill: float = np.nan) -> np.ndarray:
        """From some agents by outcomes to all agents by outcomes."""
        expanded = self.full(fill)
        expanded[agents] = values
        return expanded


@dataclass(frozen=True)
class SetAside:
    """The rows that are no cases of their own."""

    n_reversed: int  # reversals, and the lines that they take back
    n_refunds: int
    n_without_agent_or_weight: int
    n_in_other_peer_group: int
    n_without_code: int = 0
    n_without_price: int = 0
    n_of_rare_codes: int = 0
    n_of_other_codes: int = 0  # than levels, where counts are suppressed


@dataclass(frozen=True)
class _OutcomeCounts:
    n: np.ndarray  # by agent
    patients: np.ndarray
    is_amount: bool


@dataclass(frozen=True)
class _ScopeCounts:
    """Those of several partitions add up."""

    n_read: np.ndarray  # by agent, and last the rows of no agent
    outcomes: list[_OutcomeCounts]  # with codes, one for them all
    lines: Any  # with codes: sparse, agents by codes
    set_aside: SetAside


def audited_columns(config: GamingConfig) -> list[str]:
    """The outcomes, or the column of codes."""
    if config.codes_name:
        return [config.codes_name]
    return config.outcomes


def find_scopes(encoded: Rows, encoder: CaseEncoder) -> tuple[list[Scope], SetAside]:
    """The scopes that have anything to compare, and the rows that are in none."""
    unneeded = set(encoder.config.covariates).difference(encoder.config.outcomes)
    needed = encoded.select(name for name in encoded.head if name not in unneeded)
    counts: _ScopeCounts = needed.add_up(partial(_count_rows, encoder))
    scopes = []
    outcomes = audited_columns(encoder.config)
    for outcome, of_outcome in zip(outcomes, counts.outcomes, strict=True):
        scopes += _scopes_of_outcome(encoder, outcome, of_outcome, counts.n_read)
    set_aside = counts.set_aside
    if encoder.codes:
        scopes = [_with_common_codes(scope, counts.lines) for scope in scopes]
        n_rare = _count_rare_lines(scopes, counts.lines * encoder.is_audited_alone)
        set_aside = replace(set_aside, n_of_rare_codes=n_rare)
    if encoder.suppressed and encoder.families:
        n_others = counts.lines.sum(axis=0) @ ~encoder.families.is_member
        set_aside = replace(set_aside, n_of_other_codes=int(n_others))
    _require_few_enough_tests(scopes)
    return [scope for scope in scopes if scope.outcomes], set_aside


def _scopes_of_outcome(encoder: CaseEncoder, outcome: str, counts: _OutcomeCounts, n_read: np.ndarray) -> list[Scope]:
    group_of_agent = encoder.peer_group.codes
    group_with_no_agent = np.append(group_of_agent, -1)
    scopes = []
    for group in np.unique(group_of_agent):
        agents = np.flatnonzero(group_of_agent == group)
        scope = Scope(
            encoder=encoder,
            group=group,
            agents=agents,
            outcomes=[outcome],
            codes=None,
            binary=not counts.is_amount,
            n_read=n_read[group_with_no_agent == group].sum(),
            n=counts.n[agents],
            patients=counts.patients[agents],
        )
        scopes.append(scope)
    return scopes


def _with_common_codes(scope: Scope, lines: sparse.csr_array) -> Scope:
    """The most frequent first."""
    codes = scope.encoder.codes
    assert codes
    n_lines = lines[scope.agents].sum(axis=0)
    n_lines[~scope.encoder.is_audited_alone] = 0
    n_common = np.count_nonzero(n_lines >= MIN_CODE_LINES)
    by_frequency = np.argsort(-n_lines, kind="stable")
    common = by_frequency[:n_common]
    names = list(codes.names[common])
    return replace(scope, outcomes=names, codes=common)


def _count_rare_lines(scopes: list[Scope], lines: sparse.csr_array) -> int:
    lines = sparse.csr_array(lines)
    n_rare = lines.sum()
    for scope in scopes:
        of_agents = lines[scope.agents]
        n_rare -= of_agents[:, scope.codes].sum()
    return int(n_rare)


def _require_few_enough_tests(scopes: list[Scope]) -> None:
    n_tests = 0
    for scope in scopes:
        n_tests += scope.n_agents * scope.n_outcomes
    if n_tests > MAX_TESTS:
        raise InputError(
            f"gaming.codes makes {n_tests:,} pairs of an agent and a code; the limit is {MAX_TESTS:,}. "
            "Set gaming.peers, or group the codes with gaming.code_groups."
        )


def _count_rows(encoder: CaseEncoder, encoded: pd.DataFrame) -> _ScopeCounts:
    n_agents = encoder.n_agents
    agent = encoded[columns.AGENT].to_numpy()
    usable = columns.is_usable(encoded)
    set_aside = _count_set_aside(encoded, usable)
    person, _ = pd.factorize(encoded[DRAW])
    n_slots = n_agents + 1  # the last is for the rows of no agent
    patient = person * n_slots + agent

    def count_cases(is_case: np.ndarray, is_amount: bool) -> _OutcomeCounts:
        agent_of_patient = pd.unique(patient[is_case]) % n_slots
        return _OutcomeCounts(
            n=np.bincount(agent[is_case], minlength=n_agents),
            patients=np.bincount(agent_of_patient, minlength=n_agents),
            is_amount=is_amount,
        )

    outcomes = []
    for outcome in encoder.config.outcomes:
        is_case = usable & columns.is_known(encoded, outcome)
        reported = encoded[outcome][is_case]
        is_binary = np.isin(reported, (0, 1)).all()
        outcomes.append(count_cases(is_case, is_amount=not is_binary))
    lines = None
    if encoder.codes:
        is_case = usable & columns.is_known(encoded, None)
        outcomes.append(count_cases(is_case, is_amount=False))
        codes = columns.codes(encoded)[usable]
        set_aside = replace(set_aside, n_without_code=np.sum(codes[:, 0] < 0))
        if encoder.codes.listed_payments:
            set_aside = replace(set_aside, n_without_price=encoded[columns.LACKS_A_PRICE][usable].sum())
        rows, code = listings(codes)
        cells = agent[usable][rows], code
        shape = n_agents, len(encoder.codes.names)
        lines = sparse.csr_array((np.ones(len(rows)), cells), shape)
    n_read = np.bincount(agent % n_slots, minlength=n_slots)
    return _ScopeCounts(n_read, outcomes, lines, set_aside)


def _count_set_aside(encoded: pd.DataFrame, usable: np.ndarray) -> SetAside:
    is_case = encoded[columns.IS_CASE]
    is_refund = encoded[columns.IS_REFUND]
    in_other_group = encoded[columns.IN_OTHER_PEER_GROUP]
    is_reversed = ~is_case & ~is_refund
    in_usual_group = is_case & ~in_other_group
    return SetAside(
        n_reversed=is_reversed.sum(),
        n_refunds=is_refund.sum(),
        n_without_agent_or_weight=in_usual_group.sum() - usable.sum(),
        n_in_other_peer_group=(is_case & in_other_group).sum(),
    )
