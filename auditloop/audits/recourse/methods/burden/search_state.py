"""Each affected person's cheapest counterfactual so far, which every search reads and improves."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from auditloop.audits.recourse.methods.burden.moves import TOLERANCE, MovableFeature, move_cost
from auditloop.audits.recourse.methods.engines import CounterfactualEngine


class Counterfactuals(NamedTuple):
    """A batch of them, with one row each. A person may have several."""

    people: np.ndarray
    codes: np.ndarray  # by feature, once changed
    shrink_order: np.ndarray  # by feature: its turn to be moved back towards the factual value

    @classmethod
    def of(cls, people: np.ndarray, codes: np.ndarray, shrink_last: int | None = None) -> "Counterfactuals":
        n_features = codes.shape[1]
        shrink_order = np.arange(n_features, dtype=np.int16)
        if shrink_last is not None:
            shrink_order[shrink_last] = n_features
        return cls(people, codes, np.broadcast_to(shrink_order, codes.shape))

    @classmethod
    def concatenate(cls, batches: Sequence["Counterfactuals"]) -> "Counterfactuals":
        by_field = zip(*batches, strict=True)
        return cls(*map(np.concatenate, by_field))

    @property
    def size(self) -> int:
        return len(self.people)

    def where(self, chosen: np.ndarray) -> "Counterfactuals":
        return Counterfactuals(
            people=self.people[chosen],
            codes=self.codes[chosen],
            shrink_order=self.shrink_order[chosen],
        )

    def in_reverse_shrink_order(self) -> "Counterfactuals":
        return self._replace(shrink_order=self.shrink_order[:, ::-1])


def rebatched(batches: Iterable[Counterfactuals], min_rows: int) -> Iterator[Counterfactuals]:
    """Copies, joined up until they have `min_rows`. It takes no more of `batches` than it needs for the next."""
    waiting = []
    n_rows = 0
    for batch in batches:
        if not batch.size:
            continue
        waiting.append(batch)
        n_rows += batch.size
        if n_rows >= min_rows:
            yield Counterfactuals.concatenate(waiting)
            waiting = []
            n_rows = 0
    if waiting:
        yield Counterfactuals.concatenate(waiting)


def distinct_rows(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each kind, and each row's kind."""
    codes = np.ascontiguousarray(codes)
    row_bytes = codes.itemsize * codes.shape[1]
    whole_rows = codes.view(f"V{row_bytes}").ravel()
    _, first, kind = np.unique(
        whole_rows,
        return_index=True,
        return_inverse=True,
    )
    return first, kind


class MinCostState:
    """Affected rows that are alike in every feature are one *person*.

    Attributes:
        affected: The affected rows.
        person_of_affected: For each of those, its person.
        rows: By person, one of their rows.
        factual: By person and feature, the code that they have.
        best: The same for their cheapest effective counterfactual so far.
        cost: By person, its cost; infinite with none.
        movable: The features that can change.
    """

    def __init__(self, engine: CounterfactualEngine, unaffected: np.ndarray, min_support: float) -> None:
        self.engine = engine
        self.domains = engine.domains
        self.affected = np.flatnonzero(~unaffected)
        codes = engine.row_codes[self.affected]
        first, self.person_of_affected = distinct_rows(codes)
        self.rows = self.affected[first]
        self.factual = codes[first]
        self.best = self.factual.copy()
        self.cost = np.full(len(first), np.inf)
        self.movable: list[MovableFeature] = []
        for column, domain in enumerate(self.domains):
            if domain.feature.fixed or not domain.n_movable:
                continue
            feature = MovableFeature.of(
                column,
                domain,
                factual=self.factual[:, column],
                unaffected=unaffected,
                min_support=min_support,
            )
            self.movable.append(feature)

    @property
    def n_people(self) -> int:
        return len(self.cost)

    def movable_for(self, people: np.ndarray | slice) -> Iterator[MovableFeature]:
        for feature in self.movable:
            yield feature.for_people(people)

    def runs(self, feature: MovableFeature) -> np.ndarray:
        """What a feature may move to: the first and last code of each run that the model is known to treat alike."""
        if not feature.is_ordered:
            return np.column_stack([feature.categories, feature.categories])
        n_codes = feature.domain.n_movable
        starts = self.engine.run_starts(feature.column)
        if starts is None:
            starts = np.arange(n_codes)
        ends = np.append(starts[1:], n_codes)
        return np.column_stack([starts, ends - 1])

    def for_one_thread(self, people: slice) -> "MinCostState":
        """A view of some people, numbered from 0. What is found for them is written into this state's arrays."""
        engine = copy.copy(self.engine)
        engine.workers = 1
        view = copy.copy(self)
        view.engine = engine
        view.rows = self.rows[people]
        view.factual = self.factual[people]
        view.best = self.best[people]
        view.cost = self.cost[people]
        view.movable = list(self.movable_for(people))
        return view

    def total_cost(self, people: np.ndarray, codes: np.ndarray) -> np.ndarray:
        factual = self.factual[people]
        total = np.zeros(len(people))
        for feature in self.movable:
            total += move_cost(
                feature.domain,
                factual=feature.code_in(factual),
                target=feature.code_in(codes),
            )
        return total

    def upper_bound(self, people: np.ndarray) -> np.ndarray:
        """The cost of each person's counterfactual or, with none, of moving everything as far as they may."""
        dearest = np.zeros(len(people))
        for feature in self.movable_for(people):
            cost_down = feature.cost_to(feature.low)
            cost_up = feature.cost_to(feature.high)
            dearest += np.maximum(cost_down, cost_up)
        cost = self.cost[people]
        return np.where(np.isfinite(cost), cost, dearest)

    def would_improve(self, cost: np.ndarray, people: np.ndarray | slice = slice(None)) -> np.ndarray:
        return cost < self.cost[people] - TOLERANCE

    def is_changed(self, batch: Counterfactuals) -> np.ndarray:
        """By counterfactual and feature."""
        return batch.codes != self.factual[batch.people]

    def is_effective(self, people: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Whether the model decides each counterfactual favourably."""
        return self.engine.decide(self.rows[people], codes)

    def try_out(self, proposals: Iterable[Counterfactuals]) -> list[Counterfactuals]:
        """Those that are effective. They are kept as they come, so that later proposals can omit what is dearer."""
        effective = []
        for batch in rebatched(proposals, self.engine.overhead_rows):
            is_effective = self.is_effective(batch.people, batch.codes)
            accepted = batch.where(is_effective)
            self.keep_cheapest(accepted.people, accepted.codes)
            effective.append(accepted)
        return effective

    def keep_cheapest(self, people: np.ndarray, codes: np.ndarray) -> None:
        """These counterfactuals are known to be effective."""
        cost = self.total_cost(people, codes)
        cheaper = np.flatnonzero(cost < self.cost[people])
        people = people[cheaper]
        cost = cost[cheaper]
        np.minimum.at(self.cost, people, cost)
        is_cheapest = cost == self.cost[people]
        improved, first = np.unique(people[is_cheapest], return_index=True)
        chosen = cheaper[is_cheapest][first]
        self.best[improved] = codes[chosen]
