"""The first search for each affected person's nearest counterfactual: exhaustive if that is small, else local.

The model accepts every counterfactual that is found, and a cheaper one may be missed. So a cost is an upper bound,
unless the search was exhaustive. `cost_bounds` says how much lower the least could be.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from auditloop.audits.recourse.methods.burden.line_search import shrink
from auditloop.audits.recourse.methods.burden.moves import MovableFeature, move_cost
from auditloop.audits.recourse.methods.burden.search_state import Counterfactuals, MinCostState
from auditloop.models.fitting.threads import parallel_map

MAX_CELLS = 3000  # combinations of values that the model tells apart, all of which are then tried
MAX_CELL_TRIALS = {"trees": 20_000_000, "model": 2_000_000}  # cells times people, by engine
MAX_SCANNED_RUNS = 1000  # of a feature, which are tried one after another; past it, they are bisected
PEOPLE_PER_THREAD = 2**15
Cell = list[tuple[MovableFeature, Sequence[int]]]  # some features, each with the first and last code of a run


def find_min_costs(state: MinCostState, starts: list[Counterfactuals]) -> bool:
    """Improve `state`, from some effective counterfactuals. It gives whether the costs are then exact."""
    if not state.movable or not state.n_people:
        return True
    options = []
    for feature in state.movable:
        options.append(_exhaustive_options(state, feature))
    n_cells = math.prod(map(len, options))
    n_trials = n_cells * state.n_people
    max_trials = MAX_CELL_TRIALS[state.engine.name]
    if n_cells <= MAX_CELLS and n_trials <= max_trials:
        state.try_out(_every_cell(state, options))
        return True
    if state.n_people <= PEOPLE_PER_THREAD:
        _local_search(state, starts)
    else:
        first_people = range(0, state.n_people, PEOPLE_PER_THREAD)
        search_from = partial(_local_search_on_thread, state, starts)
        parallel_map(search_from, first_people, state.engine.workers, unit="batches of people")
    return False


def _exhaustive_options(state: MinCostState, feature: MovableFeature) -> np.ndarray:
    """Its runs. For a category, one that leaves it as it is comes first."""
    runs = state.runs(feature)
    if feature.is_ordered:
        return runs
    every_code = [0, feature.domain.n_movable - 1]
    return np.vstack([every_code, runs])


def _every_cell(state: MinCostState, options: list[np.ndarray]) -> Iterator[Counterfactuals]:
    for runs in itertools.product(*options):
        cell = list(zip(state.movable, runs, strict=True))
        yield _into_cell(state, cell)


def _local_search_on_thread(state: MinCostState, starts: list[Counterfactuals], first_person: int) -> None:
    end = first_person + PEOPLE_PER_THREAD
    thread_starts = []
    for start in starts:
        is_inside = start.people >= first_person
        is_inside &= start.people < end
        inside = start.where(is_inside)
        renumbered = inside.people - first_person
        thread_starts.append(inside._replace(people=renumbered))
    view = state.for_one_thread(slice(first_person, end))
    _local_search(view, thread_starts)


def _local_search(state: MinCostState, starts: list[Counterfactuals]) -> None:
    """A call of the model has an overhead, so each step asks about all that it can at once."""
    _move_each_feature_alone(state)
    forwards = []
    backwards = []
    for start in starts:
        n_changed = state.is_changed(start).sum(axis=1)
        several = start.where(n_changed > 1)
        forwards.append(several)
        backwards.append(several.in_reverse_shrink_order())
    substitutions = state.try_out(_substitutions(state))
    shrink(state, forwards + backwards + substitutions)


def _move_each_feature_alone(state: MinCostState) -> None:
    scanned = []
    bisected = []
    categorical = []
    for feature in state.movable:
        if not feature.is_ordered:
            categorical.append(feature)
        elif _has_few_known_runs(state, feature):
            scanned.append(feature)
        else:
            bisected.append(feature)
    for feature in scanned:
        state.try_out(_run_by_run(state, feature))
    state.try_out(_each_category(state, categorical))
    long_moves = _longest_useful_moves(state, bisected)
    effective = state.try_out(long_moves)
    shrink(state, effective)


def _has_few_known_runs(state: MinCostState, feature: MovableFeature) -> bool:
    starts = state.engine.run_starts(feature.column)
    if starts is None:
        return False
    return len(starts) <= MAX_SCANNED_RUNS


def _into_cell(state: MinCostState, cell: Cell) -> Counterfactuals:
    """Each of these features moved to the nearest value in its run, as far as that is allowed."""
    targets = {}
    cost = np.zeros(state.n_people)
    is_useful = np.zeros(state.n_people, dtype=bool)
    for feature, (first, last) in cell:
        target = feature.factual.clip(first, last)
        target = feature.nearest_feasible(target)
        cost += feature.cost_to(target)
        is_useful |= target != feature.factual
        targets[feature.column] = target
    is_useful &= state.would_improve(cost)
    people = np.flatnonzero(is_useful)
    codes = state.factual[people]
    for column, target in targets.items():
        codes[:, column] = target[people]
    return Counterfactuals.of(people, codes)


def _moved_alone(
    state: MinCostState,
    people: np.ndarray,
    feature: MovableFeature,
    target: np.ndarray,
) -> Counterfactuals:
    codes = state.factual[people]
    codes[:, feature.column] = target
    return Counterfactuals.of(people, codes)


def _each_category(state: MinCostState, features: list[MovableFeature]) -> Iterator[Counterfactuals]:
    for feature in features:
        for run in state.runs(feature):
            yield _into_cell(state, [(feature, run)])


def _run_by_run(state: MinCostState, feature: MovableFeature) -> Iterator[Counterfactuals]:
    """This feature alone, moved to the next run that the trees tell apart, and on while that would be cheaper."""
    factual = feature.factual.copy()
    first_codes, last_codes = state.runs(feature).T
    n_runs = len(first_codes)
    factual_run = first_codes.searchsorted(factual, "right") - 1
    for sign in (-1, 1):
        if sign < 0:
            end = feature.low
            nearest_codes = last_codes
        else:
            end = feature.high
            nearest_codes = first_codes
        people = np.flatnonzero(end != factual)
        for distance in range(1, n_runs):
            run = factual_run[people]
            run += sign * distance
            existing_run = run.clip(0, n_runs - 1)
            target = nearest_codes[existing_run]
            room_left = sign * (end[people] - target)
            cost = move_cost(feature.domain, factual[people], target)
            continues = run == existing_run
            continues &= room_left >= 0
            continues &= state.would_improve(cost, people)
            people = people[continues]
            target = target[continues]
            yield _moved_alone(state, people, feature, target)


def _longest_useful_moves(state: MinCostState, features: list[MovableFeature]) -> Iterator[Counterfactuals]:
    """Each feature alone, moved down and then up, as far as would still be cheaper than the person's best."""
    for feature in features:
        for end in (feature.low, feature.high):
            target = end
            if feature.is_gradual:
                target = feature.farthest_affordable(end, state.cost)
            cost = feature.cost_to(target)
            is_useful = state.would_improve(cost)
            is_useful &= target != feature.factual
            people = np.flatnonzero(is_useful)
            yield _moved_alone(state, people, feature, target[people])


def _substitutions(state: MinCostState) -> Iterator[Counterfactuals]:
    for feature in state.movable:
        if feature.is_gradual:
            yield _substitution(state, feature, feature.low)
            yield _substitution(state, feature, feature.high)


def _substitution(state: MinCostState, feature: MovableFeature, end: np.ndarray) -> Counterfactuals:
    """Each person's best, with this feature moved to `end` where that is cheap, so that less of the others may do."""
    column = feature.column
    is_changed = state.best != state.factual
    is_changed[:, column] = False
    cost = feature.cost_to(end)
    is_useful = is_changed.any(axis=1)
    is_useful &= state.would_improve(cost)
    is_useful &= end != feature.factual
    is_useful &= end != feature.code_in(state.best)
    people = np.flatnonzero(is_useful)
    codes = state.best[people]
    codes[:, column] = end[people]
    return Counterfactuals.of(people, codes, shrink_last=column)
