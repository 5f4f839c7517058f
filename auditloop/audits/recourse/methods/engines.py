"""Two ways to learn what the model decides for a counterfactual: evaluating its trees, or calling it."""

import math
from abc import ABC, abstractmethod
from functools import partial

import numpy as np
import pandas as pd
from joblib import cpu_count

from auditloop.audits.recourse.inputs.domain import FeatureDomain, around_split_points, domain_of, fine_grid
from auditloop.audits.recourse.inputs.features import Feature
from auditloop.audits.recourse.inputs.partitions import BATCH_ROWS, DecidedPartition
from auditloop.audits.recourse.methods.counterfactual_cache import CounterfactualCache
from auditloop.audits.recourse.methods.facts.search_space import SearchSpace, SubgroupIndex
from auditloop.core.progress import counted
from auditloop.core.text import TEXT
from auditloop.models.decider import Decider
from auditloop.models.fitting.threads import parallel_map
from auditloop.models.trees import compiled_trees
from auditloop.models.trees.compiled_trees import UNCHANGED, CannotCompileError, CompiledTreeModel
from auditloop.stats.seeds import generator

VERIFIED_ROWS = 5000  # real rows, and as many counterfactuals, on which the trees must give the model's own decisions
PROGRESS_STEPS = 20


class CounterfactualEngine(ABC):
    """Rows and changes are codes into `domains`, which are in the model's order of features."""

    name: str
    overhead_rows: int  # that take about as long to decide as a call takes with none
    reason: str | None = None  # why the model's trees are not used

    def __init__(self, domains: list[FeatureDomain], workers: int) -> None:
        self.domains = domains
        self.workers = workers
        self.row_codes = np.column_stack([domain.row_codes for domain in domains])

    @abstractmethod
    def flips(self, index: SubgroupIndex) -> np.ndarray:
        """By change, a bitmap of the rows that the model then decides favourably."""

    @abstractmethod
    def _decide_batch(self, rows: np.ndarray, changes: np.ndarray) -> np.ndarray: ...

    def decide(self, rows: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """Each row with its own changes."""
        n_rounds = math.ceil(len(rows) / (BATCH_ROWS * self.workers))
        n_batches = n_rounds * self.workers
        if n_batches == 1 or len(rows) < 2 * self.overhead_rows:
            return self._decide_batch(rows, changes)
        row_batches = np.array_split(rows, n_batches)
        change_batches = np.array_split(changes, n_batches)

        def decide_batch(batch: int) -> np.ndarray:
            return self._decide_batch(row_batches[batch], change_batches[batch])

        decisions = parallel_map(decide_batch, range(n_batches), self.workers)
        return np.concatenate(decisions)

    def run_starts(self, feature: int) -> np.ndarray | None:
        """The first code of each *run* of a feature's values that the model treats alike, if that is known."""
        return None

    def change_codes(self, space: SearchSpace) -> np.ndarray:
        """Each change of the search space as a row of codes."""
        names = [domain.feature.name for domain in self.domains]
        changes = space.actions.changes
        shape = (len(changes), len(names))
        codes = np.full(shape, UNCHANGED, dtype=np.int32)
        for item, (feature, level) in enumerate(space.item_levels()):
            column = names.index(feature.name)
            has_item = (changes == item).any(axis=1)
            codes[has_item, column] = self.domains[column].level_codes[level]
        return codes


class BlackBoxEngine(CounterfactualEngine):
    name = "model"
    overhead_rows = 50_000

    def __init__(self, frame: pd.DataFrame, features: list[Feature], cache: CounterfactualCache, reason: str) -> None:
        domains = []
        for feature in features:
            domains.append(domain_of(feature, frame[feature.name], fine_grid))
        super().__init__(domains, cache.workers)
        self.cache = cache
        self.reason = reason
        self.values = []
        for domain in domains:
            values = domain.values
            if cache.takes_categoricals and values.dtype == TEXT:
                values = values.astype("category")
            self.values.append(values)

    def flips(self, index: SubgroupIndex) -> np.ndarray:
        return self.cache.flips(index)

    def _decide_batch(self, rows: np.ndarray, changes: np.ndarray) -> np.ndarray:
        frame = compiled_trees.frame_of(self.values, self.row_codes, rows, changes)
        return self.cache.model.decide(frame)


class TreeEngine(CounterfactualEngine):
    """Raises CannotCompileError unless the model is a sum of trees that can be read."""

    name = "trees"
    overhead_rows = 2000

    def __init__(self, frame: pd.DataFrame, features: list[Feature], model: Decider, workers: int) -> None:
        nodes = compiled_trees.nodes_of(model)
        example = frame[model.features].head(1)

        def refine(name: str, amounts: np.ndarray) -> np.ndarray:
            column = pd.Series(amounts, name=name)
            encoded = compiled_trees.probe(model, example, column)
            points = compiled_trees.split_points(nodes, amounts, encoded)
            return around_split_points(points)

        domains = []
        for feature in features:
            column = frame[feature.name]
            domains.append(domain_of(feature, column, partial(refine, feature.name)))
        super().__init__(domains, workers)
        values = [domain.values for domain in domains]
        self.trees = CompiledTreeModel(model, nodes, values, self.row_codes)

    def verify(self, indexes: list[SubgroupIndex], seed: int) -> None:
        """Raise CannotCompileError unless the trees decide samples of real and changed rows as the model does."""
        rng = generator(seed, "following")
        n_rows, n_features = self.row_codes.shape
        rows = rng.permutation(n_rows)[:VERIFIED_ROWS]
        no_change = np.full((1, n_features), UNCHANGED, dtype=np.int32)
        self.trees.require_same(rows, no_change)
        for index in indexes:
            changes = self.change_codes(index.space)
            affected = index.layout.rows
            affected = affected[affected >= 0]
            if len(changes) and len(affected):
                rows = rng.choice(affected, VERIFIED_ROWS)
                drawn = rng.integers(len(changes), size=VERIFIED_ROWS)
                self.trees.require_same(rows, changes[drawn])

    def flips(self, index: SubgroupIndex) -> np.ndarray:
        changes = self.change_codes(index.space)
        bitmaps = index.rows_to_try()
        trees = self.trees.of_rows(index.layout.rows)

        def try_change(change: int) -> None:
            as_bytes = bitmaps[change].view(np.uint8)
            bits = np.unpackbits(as_bytes, bitorder="little")
            tried = np.flatnonzero(bits.view(bool))
            bits[tried] = trees.decide(tried, changes[change : change + 1])
            as_bytes[:] = np.packbits(bits, bitorder="little")

        batches = np.array_split(np.arange(len(changes)), PROGRESS_STEPS)
        for batch in counted(batches, "batches of actions"):
            parallel_map(try_change, batch, self.workers)
        return bitmaps

    def _decide_batch(self, rows: np.ndarray, changes: np.ndarray) -> np.ndarray:
        return self.trees.decide(rows, changes)

    def run_starts(self, feature: int) -> np.ndarray:
        n_movable = self.domains[feature].n_movable
        classes = self.trees.forest.classes[feature][:n_movable]
        return np.flatnonzero(np.diff(classes, prepend=-1))


def choose_engine(
    partition: DecidedPartition,
    model: Decider,
    indexes: list[SubgroupIndex],
    workers: int | None,
    seed: int,
) -> CounterfactualEngine:
    workers = workers or cpu_count()
    by_name = {feature.name: feature for feature in partition.features}
    features = [by_name[name] for name in model.features]
    try:
        engine = TreeEngine(partition.frame, features, model, workers)
        engine.verify(indexes, seed)
    except CannotCompileError as error:
        n_counterfactuals = sum(index.space.n_counterfactuals for index in indexes)
        cache = CounterfactualCache(partition, model, workers, n_counterfactuals)
        return BlackBoxEngine(partition.frame, features, cache, reason=str(error))
    return engine
