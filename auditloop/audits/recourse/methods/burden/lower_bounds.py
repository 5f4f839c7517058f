"""Proving how little a person's recourse under a tree model could cost, within a budget of work."""

from dataclasses import dataclass

import numpy as np

from auditloop.audits.recourse.methods.burden import branch_and_bound
from auditloop.audits.recourse.methods.burden.branch_and_bound import LeastCosts
from auditloop.audits.recourse.methods.burden.moves import MovableFeature
from auditloop.audits.recourse.methods.burden.option_forest import OptionForest, option_forest
from auditloop.audits.recourse.methods.burden.option_sets import FACTUAL, FROZEN
from auditloop.audits.recourse.methods.burden.search_state import Counterfactuals, MinCostState
from auditloop.models.fitting.threads import parallel_map
from auditloop.models.trees.compiled_trees import CompiledTreeModel

TOTAL_STEPS = 10**9  # leaves looked at, for everyone together: a few seconds
MIN_STEPS = 10**5  # for each person, however many there are
ROUNDS = 3  # each shares out what is left among the people not yet proved
HALVINGS = 4  # of the gap between the bounds of a person whose search did not finish
PRICES_AT_ONCE = 2**19


def prove_lower_bounds(
    state: MinCostState,
    model: CompiledTreeModel,
    people: np.ndarray,
    budget_share: float,
) -> np.ndarray | None:
    """By person, a lower bound on the recourse cost: infinite if there is no recourse, and 0 for all but `people`.

    Cheaper counterfactuals that turn up are kept in `state`. None if the trees are too large to search.
    """
    sign = 1 if model.model.high_is_favourable else -1
    solver = _TreeSolver.of(state, model, sign)
    if solver is None:
        return None
    # The library may round a sum on the threshold either way. A bound must count it in, and a counterfactual clear it.
    threshold = sign * model.cut
    lenient_threshold = threshold - model.slack
    strict_threshold = threshold + model.slack

    lower = np.zeros(state.n_people)
    is_borderline = np.zeros(state.n_people, dtype=bool)
    steps_left = TOTAL_STEPS * budget_share
    max_steps = 0
    for rounds_left in range(ROUNDS, 0, -1):
        if not len(people):
            break
        round_steps = steps_left / (rounds_left + 1)
        allowed = _steps_each(round_steps, people)
        if allowed < 2 * max_steps:
            break
        max_steps = allowed
        caps = state.cost[people]
        solutions = solver.solve(people, caps, lenient_threshold, max_steps)
        steps_left -= solutions.steps.sum()
        is_proved = solutions.is_proved
        proved = people[is_proved]
        lower[proved] = solutions.cost[is_proved]
        is_borderline[people] |= state.would_improve(solutions.cost, people)  # the model did not accept it
        people = people[~is_proved]

    borderline = np.flatnonzero(is_borderline)
    if len(borderline):
        caps = state.cost[borderline]
        solver.solve(borderline, caps, strict_threshold, max_steps)
    if len(people):
        max_steps = _steps_each(steps_left / HALVINGS, people)
        lower[people] = _bisect_caps(solver, people, lenient_threshold, max_steps)
    return np.minimum(lower, state.cost)


def _steps_each(steps: float, people: np.ndarray) -> int:
    return max(MIN_STEPS, int(steps / len(people)))


def _bisect_caps(solver: "_TreeSolver", people: np.ndarray, threshold: float, max_steps: int) -> np.ndarray:
    """The work grows steeply with the cap, so a search that cannot finish may yet rule out every cost under less."""
    low = np.zeros(len(people))
    high = solver.state.upper_bound(people)
    for _ in range(HALVINGS):
        caps = (low + high) / 2
        solutions = solver.solve(people, caps, threshold, max_steps)
        cost = solutions.cost
        low = np.where(solutions.is_proved, cost, low)
        is_ruled_out = solutions.is_proved & (cost == caps)
        high = np.where(is_ruled_out, high, cost)
    return low


@dataclass(frozen=True)
class _TreeSolver:
    """Between the codes of the state and the options of the branch and bound."""

    state: MinCostState
    model: CompiledTreeModel
    forest: OptionForest
    runs: list[np.ndarray]  # by axis

    @classmethod
    def of(cls, state: MinCostState, model: CompiledTreeModel, sign: int) -> "_TreeSolver | None":
        runs = []
        classes = {}
        is_ordered = []
        for feature in state.movable:
            feature_runs = state.runs(feature)
            first_codes = feature_runs[:, 0]
            class_of_code = model.forest.classes[feature.column]
            runs.append(feature_runs)
            classes[feature.column] = class_of_code[first_codes]
            is_ordered.append(feature.is_ordered)
        forest = option_forest(
            model.forest,
            sign,
            classes,
            is_unordered=~np.array(is_ordered),
        )
        if forest is None:
            return None
        return cls(state, model, forest, runs)

    @property
    def n_options(self) -> int:
        return self.forest.offsets[-1]

    def solve(self, people: np.ndarray, caps: np.ndarray, threshold: float, max_steps: int) -> LeastCosts:
        """Each counterfactual that is found is offered to the state, which keeps it only if the model accepts it."""

        def solve_batch(batch: np.ndarray) -> LeastCosts:
            batch_people = people[batch]
            factual, prices = self._price_options(batch_people)
            rows = self.state.rows[batch_people]
            return branch_and_bound.solve(
                forest=self.forest,
                classes=self.model.classes[rows],
                factual=factual,
                prices=prices,
                caps=caps[batch],
                threshold=threshold,
                max_steps=max_steps,
            )

        workers = self.state.engine.workers
        batches = self._batches(len(people), workers)
        by_batch = parallel_map(solve_batch, batches, workers, unit="batches of people")
        by_field = zip(*by_batch, strict=True)
        solutions = LeastCosts(*map(np.concatenate, by_field))

        is_cheaper = solutions.cost < caps
        cheaper = self._as_counterfactuals(
            people=people[is_cheaper],
            options=solutions.options[is_cheaper],
        )
        self.state.try_out([cheaper])
        return solutions

    def _batches(self, n_people: int, workers: int) -> list[np.ndarray]:
        """Several for each thread, since people differ widely in work, and none with too many prices."""
        n_prices = n_people * self.n_options
        n_batches = max(4 * workers, n_prices // PRICES_AT_ONCE)
        n_batches = min(n_batches, n_people)
        return np.array_split(np.arange(n_people), n_batches)

    def _price_options(self, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By person: their factual option on each axis, and the price of every option."""
        forest = self.forest
        factual_options = []
        prices = np.empty((len(people), self.n_options))
        for axis, feature in enumerate(self.state.movable_for(people[:, None])):
            runs = self.runs[axis]
            start = forest.offsets[axis]
            end = start + len(runs)
            prices[:, start:end] = _run_prices(feature, runs)
            factual_options.append(_factual_options(feature, runs, forest.is_listed[axis]))
        return np.hstack(factual_options, dtype=np.int64), prices

    def _as_counterfactuals(self, people: np.ndarray, options: np.ndarray) -> Counterfactuals:
        codes = self.state.factual[people]
        for axis, feature in enumerate(self.state.movable):
            option = options[:, axis]
            moves = option != FROZEN
            if self.forest.is_listed[axis]:
                moves &= option != FACTUAL
            runs = self.runs[axis][option[moves]]
            column = feature.code_in(codes)
            column[moves] = _nearest_in_runs(column[moves], runs)
        return Counterfactuals.of(people, codes)


def _nearest_in_runs(codes: np.ndarray, runs: np.ndarray) -> np.ndarray:
    first_codes, last_codes = runs.T
    return np.clip(codes, first_codes, last_codes)


def _run_prices(feature: MovableFeature, runs: np.ndarray) -> np.ndarray:
    """By person and run, the cost of its nearest value; infinite where that is not allowed."""
    nearest = _nearest_in_runs(feature.factual, runs)
    is_allowed = nearest >= feature.low
    is_allowed &= nearest <= feature.high
    cost = feature.cost_to(nearest)
    return np.where(is_allowed, cost, np.inf)


def _factual_options(feature: MovableFeature, runs: np.ndarray, is_listed: bool) -> np.ndarray:
    is_frozen = feature.low == feature.high
    if is_listed:
        return np.where(is_frozen, FROZEN, FACTUAL)
    first_codes = runs[:, 0]
    run = first_codes.searchsorted(feature.factual, "right") - 1
    return np.where(is_frozen, FROZEN, run)
