"""Each refused person's cheapest way past the model, costed from their own values.

The model accepts every way that is found, and a cheaper one may be missed. So a cost is an upper bound.
"""

import itertools
import math

import numpy as np

from auditloop.audits.recourse.bitmaps import kernel, popcount
from auditloop.audits.recourse.domain import Domain
from auditloop.audits.recourse.engines import Engine
from auditloop.audits.recourse.plan import Plan
from auditloop.models.following import UNCHANGED

MAX_CELLS = 3000  # of a small tree model, all of which are then tried
MAX_CELL_TRIALS = 20_000_000
_SLACK = 1e-9


class Cheapest:
    """The search. People who are alike in every feature are searched for once.

    Attributes:
        person: For each refused row, its place in the other arrays.
        cost: By person, the least found; infinite with none.
        best: By person, the codes of the features once changed.
    """

    def __init__(self, engine: Engine, favoured: np.ndarray, min_support: float) -> None:
        self.engine, self.domains = engine, engine.domains
        self.refused = np.flatnonzero(~favoured)
        codes = np.ascontiguousarray(engine.codes[self.refused])
        whole_rows = codes.view(f"V{codes.itemsize * codes.shape[1]}").ravel()
        _, first, self.person = np.unique(whole_rows, return_index=True, return_inverse=True)
        self.rows, self.own = self.refused[first], codes[first]
        self.best, self.cost = self.own.copy(), np.full(len(first), np.inf)
        self.movable = [place for place, each in enumerate(self.domains) if not each.feature.fixed and len(each.places)]
        self.reach = {place: _reach(self.domains[place], self.own[:, place], favoured) for place in self.movable}
        self.levels = {place: _usual_levels(self.domains[place], favoured, min_support) for place in self.movable}
        self._starts: list[tuple[np.ndarray, np.ndarray]] = []

    def start_from(self, plan: Plan, flips: np.ndarray) -> None:
        """Of the actions that work for a person, take the cheapest, and the one with the least that cannot shrink."""
        changes = self.engine.changes_of(plan)
        if not len(changes):
            return
        rows = plan.layout.rows.clip(min=0)
        person = self.person[np.searchsorted(self.refused, rows).clip(max=len(self.refused) - 1)]
        own_places = np.column_stack([_places(each, self.own[person, at]) for at, each in enumerate(self.domains)])
        new_places = np.column_stack([_places(each, changes[:, at]) for at, each in enumerate(self.domains)])
        weights = np.array([each.feature.weight for each in self.domains], dtype=float)
        flat = np.array([each.feature.cost == "flat" for each in self.domains])
        cheapest, loosest = _best_changes(flips, changes, own_places, new_places, weights, flat)
        for chosen in (cheapest, np.where(loosest == cheapest, -1, loosest)):
            people, first = np.unique(person[chosen >= 0], return_index=True)
            change = changes[chosen[chosen >= 0][first]]
            states = np.where(change == UNCHANGED, self.own[people], change)
            self._keep(people, states)
            self._starts.append((people, states))

    def search(self) -> None:
        if not self.movable or not len(self.own):
            return
        cells = [self._options(place) for place in self.movable]
        n_cells = math.prod(len(each) if each else math.inf for each in cells)
        if n_cells <= MAX_CELLS and n_cells * len(self.own) <= MAX_CELL_TRIALS:
            for cell in itertools.product(*cells):  # type: ignore[arg-type]
                self._try_cell(dict(zip(self.movable, cell, strict=True)))
            return
        for place, options in zip(self.movable, cells, strict=True):
            if self._is_ordered(place):
                self._one_feature(place, options)
        for place in self.movable:
            for level in () if self._is_ordered(place) else self.levels[place]:
                self._try_cell({place: (level, level)})
        for people, states in self._starts:
            several = (states != self.own[people]).sum(axis=1) > 1
            self._shrink(people[several], states[several])

    def _is_ordered(self, place: int) -> bool:
        feature = self.domains[place].feature
        return feature.numeric or feature.rule.order is not None

    def _options(self, place: int) -> list[tuple[int, int]] | None:
        """The runs of codes that the model treats alike, if that is known. For a category, its own comes first."""
        domain, starts = self.domains[place], self.engine.stretches(place)
        if starts is None:
            return None
        if self._is_ordered(place):
            return list(zip(starts, [*(starts[1:] - 1), len(domain.places) - 1], strict=True))
        return [(0, len(domain.places) - 1), *((level, level) for level in self.levels[place])]

    def _try_cell(self, cell: dict[int, tuple[int, int]]) -> None:
        """Move each of these features to the nearest value in its run, as far as that is allowed."""
        moves, cost = {}, np.zeros(len(self.own))
        for place, (first, last) in cell.items():
            own = self.own[:, place]
            moves[place] = np.clip(np.clip(own, first, last), *self.reach[place])
            cost += _cost(self.domains[place], own, moves[place])
        changed = np.any([new != self.own[:, place] for place, new in moves.items()], axis=0)
        people = np.flatnonzero(changed & (cost < self.cost - _SLACK))
        states = self.own[people]
        for place, new in moves.items():
            states[:, place] = new[people]
        works = self._works(people, states)
        self._keep(people[works], states[works])

    def _one_feature(self, place: int, stretches: list[tuple[int, int]] | None) -> None:
        """Move this feature alone: to each stretch, or else as far as would still be cheaper, and then back."""
        if stretches:
            for stretch in stretches:
                self._try_cell({place: stretch})
            return
        domain, own = self.domains[place], self.own[:, place]
        for sign, end in zip((-1, 1), self.reach[place], strict=True):
            if domain.feature.cost != "flat" and domain.feature.weight:
                limit = _places(domain, own) + sign * (self.cost / domain.feature.weight - _SLACK)
                within = np.searchsorted(domain.places, limit, "left" if sign < 0 else "right") - (sign > 0)
                end = np.clip(within, np.minimum(own, end), np.maximum(own, end))
            people = np.flatnonzero((end != own) & (_cost(domain, own, end) < self.cost - _SLACK))
            states = self.own[people]
            states[:, place] = end[people]
            works = self._works(people, states)
            people, states = people[works], states[works]
            self._bisect(people, states, place)
            self._keep(people, states)

    def _shrink(self, people: np.ndarray, states: np.ndarray) -> None:
        """Take back what is not needed of each changed feature in turn. Which goes first matters, so both ends do."""
        for order in (self.movable, self.movable[::-1]):
            shrunk = states.copy()
            for place in order:
                changed = np.flatnonzero(shrunk[:, place] != self.own[people, place])
                undone = shrunk[changed]
                undone[:, place] = self.own[people[changed], place]
                needless = self._works(people[changed], undone)
                shrunk[changed[needless]] = undone[needless]
                if self._is_ordered(place) and self.domains[place].feature.cost != "flat":
                    needed = changed[~needless]
                    moved = shrunk[needed]
                    self._bisect(people[needed], moved, place)
                    shrunk[needed] = moved
            self._keep(people, shrunk)

    def _bisect(self, people: np.ndarray, states: np.ndarray, place: int) -> None:
        """Bring a feature back towards the person's own value, which fails, for as long as the change works."""
        fails = self.own[people, place].copy()
        while len(apart := np.flatnonzero(np.abs(states[:, place] - fails) > 1)):
            trial = states[apart]
            trial[:, place] = (trial[:, place] + fails[apart]) // 2
            works = self._works(people[apart], trial)
            states[apart[works], place] = trial[works, place]
            fails[apart[~works]] = trial[~works, place]

    def _works(self, people: np.ndarray, states: np.ndarray) -> np.ndarray:
        return self.engine.decide(self.rows[people], states) if len(people) else np.zeros(0, dtype=bool)

    def _keep(self, people: np.ndarray, states: np.ndarray) -> None:
        """These work. Keep those that are the cheapest so far."""
        cost = np.zeros(len(people))
        for place in self.movable:
            cost += _cost(self.domains[place], self.own[people, place], states[:, place])
        better = cost < self.cost[people]
        self.cost[people[better]], self.best[people[better]] = cost[better], states[better]


def _places(domain: Domain, codes: np.ndarray) -> np.ndarray:
    """A value that cannot be moved has no place, and any will do for it."""
    return domain.places[codes.clip(0, len(domain.places) - 1)] if len(domain.places) else np.zeros(len(codes))


def _cost(domain: Domain, own: np.ndarray, new: np.ndarray) -> np.ndarray:
    if domain.feature.cost == "flat":
        return domain.feature.weight * (own != new)
    moved = np.abs(_places(domain, new) - _places(domain, own))
    if domain.feature.cost == "steps":  # a move within a bin is no free one
        moved = np.maximum(moved, own != new)
    return domain.feature.weight * moved


def _reach(domain: Domain, own: np.ndarray, favoured: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By person, the lowest and highest code that is allowed, and within the range of the accepted."""
    rule, count = domain.feature.rule, len(domain.places)
    accepted = domain.rows[favoured & (domain.rows < count)]
    low, high = np.full((2, len(own)), [[accepted.min(initial=count)], [accepted.max(initial=0)]])
    if rule.max_step:
        step = domain.steps[own.clip(max=count - 1)]
        low = np.maximum(low, np.searchsorted(domain.steps, step - rule.max_step - _SLACK))
        high = np.minimum(high, np.searchsorted(domain.steps, step + rule.max_step + _SLACK, "right") - 1)
    stuck = own >= count  # missing, infinite or a special code
    low = np.where(stuck | (rule.direction == "up"), own, np.minimum(low, own))
    high = np.where(stuck | (rule.direction == "down"), own, np.maximum(high, own))
    return low.astype(np.int32), high.astype(np.int32)


def _usual_levels(domain: Domain, favoured: np.ndarray, min_support: float) -> np.ndarray:
    """The categories that an action may set: those that enough of the accepted have."""
    counts = np.bincount(domain.rows[favoured], minlength=len(domain.values))[: len(domain.places)]
    return np.flatnonzero(counts >= max(1, min_support * favoured.sum() * (1 - 1e-12)))


@kernel
def _best_changes(
    flips: np.ndarray,
    changes: np.ndarray,
    own_places: np.ndarray,
    new_places: np.ndarray,
    weights: np.ndarray,
    flat: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """By bit, of the changes that flip it: the cheapest, and the cheapest of those with the least flat cost."""
    n_bits = len(own_places)
    cheapest, loosest = np.full(n_bits, -1), np.full(n_bits, -1)
    least, least_flat, its_cost = np.full(n_bits, np.inf), np.full(n_bits, np.inf), np.full(n_bits, np.inf)
    for change in range(len(changes)):
        changed = changes[change] >= 0
        flat_cost, sliding = weights[changed & flat].sum(), np.flatnonzero(changed & ~flat)
        for word in range(flips.shape[1]):
            bits = flips[change, word]
            while bits:
                rest = bits & (bits - np.uint64(1))
                bit = word * 64 + popcount((bits ^ rest) - np.uint64(1))
                bits = rest
                if flat_cost >= least[bit]:
                    continue
                cost = flat_cost
                for place in sliding:
                    cost += weights[place] * abs(new_places[change, place] - own_places[bit, place])
                if cost < least[bit]:
                    least[bit], cheapest[bit] = cost, change
                if flat_cost < least_flat[bit] or (flat_cost == least_flat[bit] and cost < its_cost[bit]):
                    least_flat[bit], its_cost[bit], loosest[bit] = flat_cost, cost, change
    return cheapest, loosest
