"""From the user's cells to numbers. What a value means is decided once, from all partitions."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from auditloop.audits.gaming.config import GamingConfig
from auditloop.audits.gaming.inputs import columns
from auditloop.audits.gaming.inputs.code_sets import set_numbers
from auditloop.audits.gaming.inputs.codes import CodeColumns
from auditloop.audits.gaming.inputs.date_covariates import as_dates, find_date_covariates
from auditloop.audits.gaming.inputs.families import Families
from auditloop.audits.gaming.inputs.lists import CodeLists
from auditloop.audits.gaming.inputs.outcomes import downstream_numbers, outcome_numbers, read_outcomes
from auditloop.audits.gaming.inputs.peer_groups import EncodedColumn, PeerGroups
from auditloop.audits.gaming.inputs.reversals import net_reversals, read_paid
from auditloop.audits.gaming.inputs.timeline import Timeline
from auditloop.core import values
from auditloop.core.errors import InputError, require_columns
from auditloop.core.periods import chronological
from auditloop.core.roles import Roles
from auditloop.data.engine.draws import DRAW, first_rows
from auditloop.data.engine.origins import SuppressedCounts
from auditloop.data.engine.partitions import Rows

MAX_AGENTS = 20_000
MAX_IN_OTHER_GROUP = 0.2  # of the rows; with more outside their agent's usual peer group, `peers` describes the case
FOLDS = 10  # which divide into 2 and into 5


@dataclass(frozen=True)
class CaseEncoder:
    config: GamingConfig
    roles: Roles
    agents: EncodedColumn
    codes: CodeColumns | None
    lists: CodeLists
    suppressed: SuppressedCounts | None
    peers: PeerGroups | None
    positives: dict[str, values.Value | None]  # by outcome: the value that counts, or None for an amount
    date_covariates: list[str]  # that are written as text
    timeline: Timeline
    has_reversals: bool

    @classmethod
    def fit(
        cls,
        rows: Rows,
        config: GamingConfig,
        roles: Roles,
        lists: CodeLists,
        suppressed: SuppressedCounts | None = None,
    ) -> "CaseEncoder":
        """It raises whatever is wrong with the columns. A `peers` that describes cases becomes a covariate."""
        needed = config.columns + config.covariates
        require_columns(rows.head, needed, "[gaming]")
        if roles.person:
            require_columns(rows.head, [roles.person], "data.person")
        agents = EncodedColumn.of(rows, config.agent, roles)
        n_agents = len(agents.names)
        if n_agents > MAX_AGENTS:
            raise InputError(f"gaming.agent has {n_agents:,} agents; the limit is {MAX_AGENTS:,}.")

        peers = None
        if config.peers:
            peers = PeerGroups.of(rows, config.peers, roles, agents)
            if peers.share_in_other_group > MAX_IN_OTHER_GROUP:
                config = _with_peers_as_covariate(config)
                peers = None

        codes = None
        if config.codes:
            codes = CodeColumns.fit(rows, config, roles, lists, agents)

        checked = (config.paid, roles.weight, roles.time, *config.downstream)
        to_check = rows.select(name for name in checked if name and name in rows.head)
        periods, has_reversals = to_check.add_up(partial(_check_and_survey, config, roles))
        return cls(
            config=config,
            roles=roles,
            agents=agents,
            codes=codes,
            lists=lists,
            suppressed=suppressed,
            peers=peers,
            positives=read_outcomes(rows, config),
            date_covariates=find_date_covariates(rows, config.covariates),
            timeline=Timeline(sorted(periods, key=chronological)),
            has_reversals=has_reversals,
        )

    @property
    def n_agents(self) -> int:
        return len(self.agents.names)

    @property
    def counts_people(self) -> bool:
        """Whether `min_rows` counts people, and not rows."""
        return bool(self.roles.person)

    @cached_property
    def families(self) -> Families | None:
        if self.codes is None or self.lists.levels is None:
            return None
        return Families.of(self.lists.levels, self.codes.names)

    @property
    def is_audited_alone(self) -> np.ndarray:
        """By code. A level is audited with its family, and no code's share is known where counts are suppressed."""
        assert self.codes
        is_alone = np.full(len(self.codes.names), not self.suppressed)
        if self.families:
            is_alone &= ~self.families.is_member
        return is_alone

    @cached_property
    def peer_group(self) -> pd.Categorical:
        """By agent."""
        if self.peers is None:
            no_group = np.full(self.n_agents, -1)
            return pd.Categorical.from_codes(no_group, [])
        names = self.peers.groups.names
        return pd.Categorical.from_codes(self.peers.of_agent, names)

    def encode(self, rows: Rows, seed: int) -> Rows:
        """A patient's rows share a partition, and so do a line and its reversal."""
        config = self.config
        roles = self.roles
        wanted = config.columns + config.covariates
        if self.codes:
            wanted += self.codes.columns
        for name in (roles.id, roles.person, roles.time, roles.weight):
            if name and name in rows.head:
                wanted.append(name)
        if self.suppressed:
            wanted.append(self.suppressed.column)
        together = None
        ids = {roles.id, roles.person}.difference(config.columns, config.covariates)
        without = [name for name in ids if name]
        if self.has_reversals:
            together = partial(_reversal_key, config, self.agents)
            without = []
        return rows.regrouped(wanted, roles.person or None, seed, together, self._encode_partition, without)

    def _encode_partition(self, frame: pd.DataFrame) -> pd.DataFrame:
        config = self.config
        roles = self.roles
        agent = self.agents.numbers(frame)
        code = np.zeros(len(frame), dtype=np.int32)
        if self.codes:
            written = self.codes.as_written(frame)
            if self.has_reversals:
                code = set_numbers(written)
        payments = net_reversals(frame, agent, code, config, roles)
        encoded = {
            DRAW: frame[DRAW],
            columns.AGENT: agent,
            columns.WEIGHT: roles.weights(frame),
            columns.FOLD: _folds(frame[DRAW].to_numpy(), agent),
            columns.PAID: payments.paid,
            columns.IS_CASE: payments.is_case,
            columns.IS_REFUND: payments.is_refund,
            columns.PERIOD: self._periods(frame),
            columns.IN_OTHER_PEER_GROUP: self._is_in_other_peer_group(frame, agent),
        }
        if self.codes:
            encoded |= _encoded_codes(self.codes, written)
        if self.suppressed:
            encoded[columns.COUNT] = values.numbers(frame[self.suppressed.column])
        for name in config.covariates:
            encoded[name] = frame[name]
        for name in self.date_covariates:
            encoded[name] = as_dates(frame[name])
        for name, positive in self.positives.items():
            encoded[name] = outcome_numbers(frame[name], positive)
        for name in config.downstream:
            encoded[name] = downstream_numbers(frame[name])
        return pd.DataFrame(encoded, frame.index, copy=False)

    def _periods(self, frame: pd.DataFrame) -> np.ndarray:
        if not self.timeline.periods:
            return np.full(len(frame), -1, dtype=np.int32)
        periods = self.roles.periods(frame)
        periods = periods.set_categories(self.timeline.periods)
        return periods.codes.astype(np.int32)

    def _is_in_other_peer_group(self, frame: pd.DataFrame, agent: np.ndarray) -> np.ndarray:
        if self.peers is None:
            return np.zeros(len(frame), dtype=bool)
        return self.peers.is_in_other_group(frame, agent)


def _encoded_codes(codes: CodeColumns, written: np.ndarray) -> dict[str, np.ndarray]:
    audited = codes.audited(written)
    encoded = columns.of_codes(audited)
    encoded[columns.COUNTS_FOR_CODES] = (audited[:, 0] >= 0) | codes.are_claims
    if codes.listed_payments:
        encoded[columns.PAID] = codes.listed_payments.paid(written, codes.are_claims)
        encoded[columns.LACKS_A_PRICE] = codes.listed_payments.lacks_a_price(written)
    return encoded


def _with_peers_as_covariate(config: GamingConfig) -> GamingConfig:
    covariates = dict.fromkeys([*config.covariates, config.peers])
    changes = {"peers": None, "covariates": list(covariates)}
    return config.model_copy(update=changes)


def _check_and_survey(config: GamingConfig, roles: Roles, frame: pd.DataFrame) -> tuple[set[str], bool]:
    """The periods, and whether any line is a reversal."""
    is_reversal = read_paid(frame, config) < 0
    roles.weights(frame)
    for name in config.downstream:
        downstream_numbers(frame[name])
    periods = set(roles.periods(frame).categories) if roles.time else set()
    return periods, bool(is_reversal.any())


def _reversal_key(config: GamingConfig, agents: EncodedColumn, frame: pd.DataFrame) -> pd.DataFrame:
    """What a line and its reversal have in common, however little else the reversal repeats."""
    paid = read_paid(frame, config)
    key = {
        columns.AGENT: agents.numbers(frame),
        columns.PAID: np.abs(paid),
    }
    return pd.DataFrame(key)


def _folds(draw: np.ndarray, agent: np.ndarray) -> np.ndarray:
    """Cross-fitting folds that keep a patient whole, stratified by agent."""
    patient, draws = pd.factorize(draw)
    n_patients = len(draws)
    first_agent = agent[first_rows(patient)]
    by_draw = np.argsort(draws)
    by_agent = by_draw[np.argsort(first_agent[by_draw], kind="stable")]
    position = np.empty(n_patients, dtype=np.int64)
    position[by_agent] = np.arange(n_patients)
    fold = position % FOLDS
    return fold.astype(np.int8)[patient]
