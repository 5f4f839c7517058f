"""For a person and one feature, the nearest allowed value with which alone the model accepts them.

An ordered feature is walked outwards in both directions, from stop to stop. Under trees the stops are all the splits,
so nothing is missed. A black box has a few, and the last stretch is bisected. Of several categories that would do, the
one that most of the accepted have is taken.
"""

from dataclasses import dataclass

import numpy as np

from auditloop.audits.recourse.methods.burden.moves import MovableFeature
from auditloop.audits.recourse.methods.burden.search_state import MinCostState
from auditloop.core import values
from auditloop.models.trees.compiled_trees import UNCHANGED

MAX_LISTED = 32  # values of a black box's feature, each of which is then a stop
N_QUANTILES = 4  # of the accepted, which are the stops of a feature with more


@dataclass(frozen=True)
class _Axis:
    """The codes of all features laid end to end, so that one step moves every walk."""

    offset: np.ndarray  # by column
    amount: np.ndarray  # by which nearness is judged
    is_exact: np.ndarray  # by column: whether the model treats all codes between two stops alike
    stops: np.ndarray  # rising; each feature's first code is one

    @classmethod
    def of(cls, state: MinCostState, unaffected: np.ndarray) -> "_Axis":
        offset = np.zeros(len(state.domains), dtype=int)
        is_exact = np.zeros(len(state.domains), dtype=bool)
        amounts = [np.empty(0)]
        stops = []
        n_codes = 0
        for feature in state.movable:
            if not feature.is_ordered:
                continue
            domain = feature.domain
            offset[feature.column] = n_codes
            is_exact[feature.column] = state.engine.run_starts(feature.column) is not None
            stops.append(n_codes + stops_of(state, feature, unaffected))
            if domain.feature.is_numeric:
                amounts.append(values.numbers(domain.values)[: domain.n_movable])
            else:
                amounts.append(domain.step_positions)
            n_codes += domain.n_movable
        stops.append(np.array([n_codes]))
        return cls(offset, np.concatenate(amounts), is_exact, np.concatenate(stops))

    def next_stop(self, position: np.ndarray, sign: np.ndarray, is_exact: np.ndarray) -> np.ndarray:
        """Where the stops are exact, each starts a run, and the way down enters the run below at its last code."""
        stops = self.stops
        above = stops.searchsorted(position, "right")
        down = stops[stops.searchsorted(position) - 1]
        down = np.where(is_exact, stops[above - 1] - 1, down)
        return np.where(sign > 0, stops[above], down)


def stops_of(state: MinCostState, feature: MovableFeature, unaffected: np.ndarray) -> np.ndarray:
    """The codes of an ordered feature that are worth a trial, rising from 0."""
    starts = state.engine.run_starts(feature.column)
    if starts is not None:
        return starts
    n_movable = feature.domain.n_movable
    accepted = feature.domain.row_codes[unaffected]
    accepted = accepted[accepted < n_movable]
    if n_movable <= MAX_LISTED:
        return np.arange(n_movable)
    if not len(accepted):
        return np.zeros(1, dtype=int)
    probabilities = (np.arange(N_QUANTILES) + 0.5) / N_QUANTILES
    quantiles = np.quantile(accepted, probabilities, method="lower")
    return np.union1d(0, quantiles)


def single_changes(state: MinCostState, is_wanted: np.ndarray, unaffected: np.ndarray) -> np.ndarray:
    """By person and feature, where it is wanted: the code that is enough alone, or UNCHANGED if none was found."""
    needed = np.full(state.factual.shape, UNCHANGED, dtype=np.int32)
    _walk_ordered(state, is_wanted, _Axis.of(state, unaffected), needed)
    _try_categories(state, is_wanted, unaffected, needed)
    return needed


def _is_enough(state: MinCostState, people: np.ndarray, columns: np.ndarray, new_codes: np.ndarray) -> np.ndarray:
    if not len(people):
        return np.zeros(0, dtype=bool)
    codes = state.factual[people]
    codes[np.arange(len(people)), columns] = new_codes
    return state.is_effective(people, codes)


def _walk_ordered(state: MinCostState, is_wanted: np.ndarray, axis: _Axis, needed: np.ndarray) -> None:
    ends = np.stack([state.factual, state.factual])
    for feature in state.movable:
        if feature.is_ordered:
            ends[:, :, feature.column] = feature.low, feature.high
    side, people, columns = np.nonzero(is_wanted & (ends != state.factual))
    sign = 2 * side - 1
    offset = axis.offset[columns]
    is_exact = axis.is_exact[columns]
    end = offset + ends[side, people, columns]
    failing = offset + state.factual[people, columns]
    origin = axis.amount[failing]
    effective = np.full(len(people), UNCHANGED)
    nearest = np.full(state.factual.shape, np.inf)

    def try_out(walks: np.ndarray, position: np.ndarray) -> np.ndarray:
        is_enough = _is_enough(state, people[walks], columns[walks], position - offset[walks])
        failing[walks[~is_enough]] = position[~is_enough]
        done = walks[is_enough]
        effective[done] = position[is_enough]
        distance = np.abs(axis.amount[effective[done]] - origin[done])
        np.minimum.at(nearest, (people[done], columns[done]), distance)
        return is_enough

    walks = np.arange(len(people))
    while len(walks):
        position = axis.next_stop(failing[walks], sign[walks], is_exact[walks])
        is_past_end = sign[walks] * (position - end[walks]) > 0
        position[is_past_end] = end[walks[is_past_end]]
        walks = walks[~try_out(walks, position)]
        walked = np.abs(axis.amount[failing[walks]] - origin[walks])
        can_be_nearest = walked < nearest[people[walks], columns[walks]]
        walks = walks[can_be_nearest & (failing[walks] != end[walks])]

    found = np.flatnonzero(effective != UNCHANGED)
    walks = found[~is_exact[found]]
    while len(walks):
        walks = walks[np.abs(effective[walks] - failing[walks]) > 1]
        try_out(walks, (effective[walks] + failing[walks]) // 2)

    distance = np.abs(axis.amount[effective[found]] - origin[found])
    best = found[distance == nearest[people[found], columns[found]]]
    for direction in (-1, 1):  # of two that are as near, the higher stays
        walks = best[sign[best] == direction]
        needed[people[walks], columns[walks]] = effective[walks] - offset[walks]


def _try_categories(state: MinCostState, is_wanted: np.ndarray, unaffected: np.ndarray, needed: np.ndarray) -> None:
    unordered = [feature for feature in state.movable if not feature.is_ordered]
    n_turns = max((len(feature.categories) for feature in unordered), default=0)
    by_turn = np.full((n_turns, len(state.domains)), UNCHANGED)
    is_open = np.zeros_like(is_wanted)
    for feature in unordered:
        domain = feature.domain
        n_accepted = np.bincount(domain.row_codes[unaffected], minlength=domain.n_movable)
        commonest_first = np.argsort(-n_accepted[feature.categories], kind="stable")
        by_turn[: len(commonest_first), feature.column] = feature.categories[commonest_first]
        is_open[:, feature.column] = feature.factual < domain.n_movable
    is_open &= is_wanted
    for categories in by_turn:
        is_change = (categories != UNCHANGED) & (categories != state.factual)
        people, columns = np.nonzero(is_open & is_change)
        is_enough = _is_enough(state, people, columns, categories[columns])
        people = people[is_enough]
        columns = columns[is_enough]
        needed[people, columns] = categories[columns]
        is_open[people, columns] = False
