"""Every refusal of a partition: its reasons, or why none can be given."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from auditloop.audits.recourse.config import RecourseConfig
from auditloop.audits.recourse.inputs.partitions import DecidedPartition
from auditloop.audits.recourse.methods.burden.min_cost import find_min_costs
from auditloop.audits.recourse.methods.burden.search_state import MinCostState
from auditloop.audits.recourse.methods.engines import TreeEngine, choose_engine
from auditloop.audits.recourse.methods.reasons.joint_changes import search_on
from auditloop.audits.recourse.methods.reasons.points_lost import points_lost
from auditloop.audits.recourse.methods.reasons.principal import PrincipalReasons, principal_reasons
from auditloop.audits.recourse.methods.reasons.reference import ReferenceGroup, reference_group
from auditloop.core import values
from auditloop.core.roles import Roles
from auditloop.data.engine.partitions import Rows
from auditloop.models.decider import Decider

MAX_EXPLAINED = 1_000_000  # refusals of a run, without `recourse.people`: the table is held in memory
STATUSES = ("refused", "model only", "overridden to refuse", "overridden to accept", "nobody accepted", "past limit")
REFUSED, MODEL_ONLY, TO_REFUSE, TO_ACCEPT, NOBODY_ACCEPTED, PAST_LIMIT = range(len(STATUSES))
ACCEPTED = -1


@dataclass(frozen=True)
class Refusals:
    """The arrays are by row of one frame."""

    position: np.ndarray  # among all the rows that were given
    id: np.ndarray | None
    status: np.ndarray  # in STATUSES, or ACCEPTED
    reasons: PrincipalReasons | None


@dataclass(frozen=True)
class Explainer:
    reference: ReferenceGroup
    n_explained: int  # the partitions, from the first, whose refusals are within the limit
    n_partitions: int
    model: Decider
    config: RecourseConfig
    roles: Roles
    seed: int

    @classmethod
    def of(cls, partitions: Rows, model: Decider, config: RecourseConfig, roles: Roles, seed: int) -> "Explainer":
        n_partitions = len(partitions.parts)
        n_explained = n_partitions
        if not config.people and len(partitions) > MAX_EXPLAINED:
            n_so_far = np.cumsum(list(partitions.each(_n_refused)))
            n_explained = int(n_so_far.searchsorted(MAX_EXPLAINED)) + 1
        reference = reference_group(partitions, model, roles, seed)
        return cls(reference, n_explained, n_partitions, model, config, roles, seed)

    def refusals(
        self,
        partition: DecidedPartition,
        number: int,
        state: MinCostState,
        lower_bounds: np.ndarray,
    ) -> Iterator[Refusals]:
        """`state` is that of the search of burdens, which is improved, and `lower_bounds` are by its affected row.

        That search takes one row of a person. Each of the others is a refusal too, so they are searched here.
        """
        is_ruled_out = np.zeros(state.n_people, dtype=bool)
        is_ruled_out[state.person_of_affected] = np.isinf(lower_bounds)
        status = self._status(partition, number)
        yield self._explained(partition, status, state, is_ruled_out)
        if partition.repeated.empty:
            return
        repeats = _of_repeats(partition)
        status = self._status(repeats, number)
        status[repeats.unaffected] = ACCEPTED  # they have been counted
        engine = choose_engine(repeats, self.model, [], state.engine.workers, self.seed)
        state = MinCostState(engine, repeats.unaffected, self.config.min_support)
        is_exact = False
        if _has_reasons(status).any():
            is_exact = find_min_costs(state, [])
        yield self._explained(repeats, status, state, is_exact & np.isinf(state.cost))

    def _status(self, partition: DecidedPartition, number: int) -> np.ndarray:
        accepts = partition.unaffected
        logged = self._logged(partition.frame)
        status = np.where(accepts, ACCEPTED, MODEL_ONLY)
        status[~accepts & (logged == 0)] = REFUSED
        if self.reference.frame.empty:
            status[~accepts] = NOBODY_ACCEPTED
        status[accepts & (logged == 0)] = TO_REFUSE
        status[~accepts & (logged == 1)] = TO_ACCEPT
        if number >= self.n_explained:
            status[status != ACCEPTED] = PAST_LIMIT
        return status

    def _logged(self, frame: pd.DataFrame) -> np.ndarray:
        """NaN where there is no decision, and everywhere for a model that did not make them."""
        roles = self.roles
        is_other_model = self.model.challenger or self.model.scorer.trained_here
        if is_other_model or roles.decision not in frame or not roles.states_favourable("decision"):
            return np.full(len(frame), np.nan)
        return roles.verdicts(frame, "decision")

    def _explained(
        self,
        partition: DecidedPartition,
        status: np.ndarray,
        state: MinCostState,
        is_ruled_out: np.ndarray,
    ) -> Refusals:
        frame = partition.frame
        ids = None
        if self.roles.id:
            is_listed = (status != ACCEPTED) & (status != PAST_LIMIT)
            cells = frame[self.roles.id][is_listed].astype(object)
            ids = np.full(len(frame), None)
            ids[is_listed] = cells.map(values.show, na_action="ignore").to_numpy(object, na_value=None)
        chosen = np.flatnonzero(_has_reasons(status[state.affected]))
        reasons = None
        if len(chosen):
            engine = state.engine
            unaffected = partition.unaffected
            refused = frame.take(state.affected[chosen])
            lost = points_lost(refused, self.reference, self.model, isinstance(engine, TreeEngine), engine.workers)
            is_ruled_out = search_on(state, is_ruled_out, unaffected, self.reference, self.model, self.n_partitions)
            reasons = principal_reasons(state, unaffected, chosen, lost, is_ruled_out, self.roles.protected)
        return Refusals(partition.positions, ids, status, reasons)


def _has_reasons(status: np.ndarray) -> np.ndarray:
    return np.isin(status, (REFUSED, MODEL_ONLY))


def _n_refused(partition: DecidedPartition) -> int:
    return int((~partition.unaffected).sum()) + len(partition.repeated)


def _of_repeats(partition: DecidedPartition) -> DecidedPartition:
    """The repeated refusals in place of the others, after the accepted, who set how far a feature may move."""
    is_accepted = partition.unaffected
    repeated = partition.repeated
    frame = pd.concat([partition.frame[is_accepted], repeated], ignore_index=True)
    features = [feature.with_codes(frame[feature.name]) for feature in partition.features]
    return replace(
        partition,
        frame=frame,
        positions=np.append(partition.positions[is_accepted], repeated.index),
        unaffected=np.arange(len(frame)) < is_accepted.sum(),
        features=features,
    )
