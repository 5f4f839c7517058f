"""Some refused rows' principal reasons, each with what would have been enough."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditloop.audits.recourse.inputs.levels import json_value
from auditloop.audits.recourse.methods.burden.individual_actions import actions_as_json
from auditloop.audits.recourse.methods.burden.search_state import MinCostState
from auditloop.audits.recourse.methods.engines import TreeEngine
from auditloop.audits.recourse.methods.reasons.single_changes import single_changes
from auditloop.models.trees.compiled_trees import UNCHANGED

MAX_REASONS = 4
ENOUGH = ("alone", "together", "other changes", "nothing", "none found")
KINDS = ("protected", "fixed", "changeable")


@dataclass(frozen=True)
class PrincipalReasons:
    """By reason, in order of row and rank. Text is None where there is none."""

    row: np.ndarray  # of the state's frame
    rank: np.ndarray
    column: np.ndarray  # among the model's features
    value: np.ndarray
    points: np.ndarray
    kind: np.ndarray  # in KINDS
    needed: np.ndarray
    enough: np.ndarray  # in ENOUGH
    action: np.ndarray


def principal_reasons(
    state: MinCostState,
    unaffected: np.ndarray,
    chosen: np.ndarray,
    lost: np.ndarray,
    is_ruled_out: np.ndarray,
    protected: list[str],
) -> PrincipalReasons:
    """For the `chosen` among the state's affected rows, which have `lost` these points. `is_ruled_out` is by person."""
    features = [domain.feature for domain in state.domains]
    names = [feature.name for feature in features]
    is_protected = np.isin(names, protected)
    is_fixed = np.array([feature.fixed for feature in features])
    rows, ranks, columns = _ranked(lost, names, is_protected)
    people = state.person_of_affected[chosen][rows]

    is_wanted = np.zeros(state.factual.shape, dtype=bool)
    is_wanted[people, columns] = True
    is_wanted[is_ruled_out] = False
    alone = single_changes(state, is_wanted, unaffected)
    _reconcile(state, alone)
    if isinstance(state.engine, TreeEngine):
        _confirm(state, state.engine, alone)

    factual = state.factual[people, columns]
    in_action = state.best[people, columns]
    is_alone = alone[people, columns] != UNCHANGED
    is_together = ~is_alone & (in_action != factual)
    has_action = np.isfinite(state.cost[people])
    cases = [is_alone, is_together, has_action, is_ruled_out[people]]
    needed = np.select(cases[:2], [alone[people, columns], in_action], UNCHANGED)
    is_stuck = is_fixed[columns] | (factual >= _n_movable(state)[columns])
    action = actions_as_json(state)[people]
    action[is_alone] = None
    return PrincipalReasons(
        row=state.affected[chosen][rows],
        rank=ranks + 1,
        column=columns,
        value=_as_text(state, columns, factual),
        points=lost[rows, columns],
        kind=np.select([is_protected[columns], is_stuck], [0, 1], 2),
        needed=_as_text(state, columns, needed),
        enough=np.select(cases, range(len(cases)), len(cases)),
        action=action,
    )


def _n_movable(state: MinCostState) -> np.ndarray:
    return np.array([domain.n_movable for domain in state.domains])


def _ranked(lost: np.ndarray, names: list[str], is_protected: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each reason's row, rank from 0 and column. Ties go by name. A protected feature is listed at any rank."""
    by_name = np.argsort(names)
    order = by_name[np.argsort(-lost[:, by_name], axis=1, kind="stable")]
    is_listed = is_protected[order]
    is_listed[:, :MAX_REASONS] = True
    is_listed &= np.take_along_axis(lost, order, axis=1) > 0
    rows, ranks = np.nonzero(is_listed)
    return rows, ranks, order[rows, ranks]


def _with_single_changes(state: MinCostState, alone: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each change's person, its column, and the person's codes after it."""
    people, columns = np.nonzero(alone != UNCHANGED)
    codes = state.factual[people]
    codes[np.arange(len(people)), columns] = alone[people, columns]
    return people, columns, codes


def _reconcile(state: MinCostState, alone: np.ndarray) -> None:
    """So that each person's rows agree: a single change is an action, and an action of one change is enough alone."""
    people, _, codes = _with_single_changes(state, alone)
    has_none = np.isinf(state.cost[people])
    state.keep_cheapest(people[has_none], codes[has_none])
    is_changed = state.best != state.factual
    is_single = is_changed.sum(axis=1, keepdims=True) == 1
    was_missed = is_changed & is_single & (alone == UNCHANGED)
    alone[was_missed] = state.best[was_missed]


def _confirm(state: MinCostState, engine: TreeEngine, alone: np.ndarray) -> None:
    """What the compiled trees accepted is put to the model itself, and dropped if that refuses it."""

    def is_refused(people: np.ndarray, codes: np.ndarray) -> np.ndarray:
        frame = engine.trees.frame(state.rows[people], codes)
        return ~engine.trees.model.decide(frame)

    people, columns, codes = _with_single_changes(state, alone)
    is_wrong = is_refused(people, codes)
    alone[people[is_wrong], columns[is_wrong]] = UNCHANGED
    people = np.flatnonzero(np.isfinite(state.cost))
    wrong = people[is_refused(people, state.best[people])]
    state.best[wrong] = state.factual[wrong]
    state.cost[wrong] = np.inf


def _as_text(state: MinCostState, columns: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """A number keeps every digit, since a rounded one may not be enough."""
    text = np.full(len(codes), None)
    for column, domain in enumerate(state.domains):
        reasons = np.flatnonzero((columns == column) & (codes != UNCHANGED))
        distinct, position = np.unique(codes[reasons], return_inverse=True)
        cells = domain.values.take(distinct).tolist()
        shown = np.array([str(json_value(cell)) for cell in cells], dtype=object)
        shown[pd.isna(domain.values).to_numpy()[distinct]] = None
        text[reasons] = shown[position]
    return text
