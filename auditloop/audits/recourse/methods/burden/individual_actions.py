"""Each affected person's cheapest action, in the features' own values."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from auditloop.audits.recourse.inputs.levels import json_value
from auditloop.audits.recourse.inputs.partitions import DecidedPartition
from auditloop.audits.recourse.methods.burden.cost_bounds import RecourseCosts
from auditloop.audits.recourse.methods.burden.search_state import MinCostState
from auditloop.core import values


@dataclass(frozen=True)
class IndividualActions:
    """By affected row of one partition."""

    position: np.ndarray  # among all the rows that were given
    id: np.ndarray | None
    action: np.ndarray  # the changed features and their new values, as JSON; None with no recourse
    cost: np.ndarray  # NaN with no recourse
    lower_bound: np.ndarray


def individual_actions(
    state: MinCostState,
    costs: RecourseCosts,
    partition: DecidedPartition,
    id_column: str | None,
) -> IndividualActions:
    ids = None
    if id_column:
        cells = partition.frame[id_column].take(state.affected)
        ids = cells.map(values.show, na_action="ignore").to_numpy(object)
    has_recourse = np.isfinite(costs.best)
    return IndividualActions(
        position=partition.positions[state.affected],
        id=ids,
        action=actions_as_json(state)[state.person_of_affected],
        cost=np.where(has_recourse, costs.best, np.nan),
        lower_bound=costs.lower,
    )


def actions_as_json(state: MinCostState) -> np.ndarray:
    """By person, with the features in order of name."""
    by_name = {feature.domain.feature.name: feature for feature in state.movable}
    actions: list[dict[str, Any]] = [{} for _ in range(state.n_people)]
    for name in sorted(by_name):
        feature = by_name[name]
        best = feature.code_in(state.best)
        people = np.flatnonzero(best != feature.factual)
        new_values = feature.domain.values.take(best[people])
        for person, value in zip(people.tolist(), new_values, strict=True):
            actions[person][name] = json_value(value)
    as_json = np.full(state.n_people, None)
    for person, action in enumerate(actions):
        if action:
            as_json[person] = json.dumps(action)
    return as_json
