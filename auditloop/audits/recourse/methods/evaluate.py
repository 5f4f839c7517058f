"""Evaluating the actions, and each person's recourse cost, on each partition wherever it is kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from auditloop.audits.recourse.config import RecourseConfig
from auditloop.audits.recourse.inputs.partitions import DecidedPartition
from auditloop.audits.recourse.methods.burden.cost_bounds import RecourseCosts, bound_costs
from auditloop.audits.recourse.methods.burden.individual_actions import IndividualActions, individual_actions
from auditloop.audits.recourse.methods.burden.min_cost import find_min_costs
from auditloop.audits.recourse.methods.burden.search_state import MinCostState
from auditloop.audits.recourse.methods.burden.warm_start import warm_starts
from auditloop.audits.recourse.methods.engines import choose_engine
from auditloop.audits.recourse.methods.facts.comparison import EvaluatedSpace
from auditloop.audits.recourse.methods.facts.effectiveness import FlipCounts, count_flips
from auditloop.audits.recourse.methods.facts.search_space import Quota, SearchSpace, SubgroupIndex
from auditloop.audits.recourse.methods.reasons.explain import Explainer, Refusals
from auditloop.core.roles import Roles
from auditloop.data.engine.partitions import Rows
from auditloop.data.engine.sums import added
from auditloop.models.decider import Decider
from auditloop.models.fitting.threads import one_thread_each


@dataclass(frozen=True)
class EvaluatedRows:
    """What is kept of each row: a few bytes. The dicts are by attribute."""

    unaffected: np.ndarray
    groups: dict[str, pd.Categorical]
    repeats: dict[str, pd.Categorical]
    # The rest are of the affected alone.
    weight: np.ndarray
    costs: RecourseCosts
    is_checked: dict[str, np.ndarray]  # whether the cost was proved, or searched for again

    @classmethod
    def concatenate(cls, parts: Sequence["EvaluatedRows"]) -> "EvaluatedRows":
        groups = {}
        repeats = {}
        is_checked = {}
        for attribute in parts[0].groups:
            groups[attribute] = union_categoricals([part.groups[attribute] for part in parts])
            repeats[attribute] = union_categoricals([part.repeats[attribute] for part in parts])
            is_checked[attribute] = np.concatenate([part.is_checked[attribute] for part in parts])
        return cls(
            unaffected=np.concatenate([part.unaffected for part in parts]),
            groups=groups,
            repeats=repeats,
            weight=np.concatenate([part.weight for part in parts]),
            costs=RecourseCosts.concatenate([part.costs for part in parts]),
            is_checked=is_checked,
        )

    def affected_groups(self, attribute: str) -> pd.Categorical:
        return self.groups[attribute][~self.unaffected]


@dataclass(frozen=True)
class RecourseEvaluation:
    """Of all partitions."""

    spaces: dict[str, EvaluatedSpace]  # by attribute
    rows: EvaluatedRows
    individuals: list[IndividualActions]  # one a partition, with `recourse.people`
    engine: str
    engine_reason: str | None


@dataclass(frozen=True)
class _PartitionEvaluation:
    """The dicts are by attribute."""

    counts: dict[str, FlipCounts]
    bitmaps: dict[str, tuple[SubgroupIndex, np.ndarray]]  # the index and flips; only the first partition sends them
    rows: EvaluatedRows
    individuals: IndividualActions | None
    refusals: list[Refusals]
    engine: str
    engine_reason: str | None


def evaluate_actions(
    partitions: Rows,
    spaces: list[SearchSpace],
    config: RecourseConfig,
    roles: Roles,
    model: Decider,
    seed: int,
    explainer: Explainer | None,
    keep: Callable[[Refusals], None],
) -> RecourseEvaluation:
    """With an `explainer`, each partition's refusals are given to `keep` as they come."""
    workers = config.workers or partitions.place.cores
    config = config.model_copy(update={"workers": workers})
    n_partitions = len(partitions.parts)
    evaluate = partial(_evaluate_partition, spaces, config, roles, model, seed, explainer, n_partitions)
    quotas = [space.quotas(partitions) for space in spaces]

    counts: dict[str, FlipCounts] = {}
    bitmaps = {}
    rows = []
    individuals = []
    for evaluation in partitions.each(evaluate, range(n_partitions), *quotas):
        counts = added(counts, evaluation.counts)
        bitmaps.update(evaluation.bitmaps)
        rows.append(evaluation.rows)
        if evaluation.individuals is not None:
            individuals.append(evaluation.individuals)
        for refusals in evaluation.refusals:
            keep(refusals)

    evaluated = {}
    for attribute, (index, flips) in bitmaps.items():
        evaluated[attribute] = EvaluatedSpace(counts[attribute], index, flips)
    return RecourseEvaluation(
        spaces=evaluated,
        rows=EvaluatedRows.concatenate(rows),
        individuals=individuals,
        engine=evaluation.engine,
        engine_reason=evaluation.engine_reason,
    )


@one_thread_each()
def _evaluate_partition(
    spaces: list[SearchSpace],
    config: RecourseConfig,
    roles: Roles,
    model: Decider,
    seed: int,
    explainer: Explainer | None,
    n_partitions: int,
    partition: DecidedPartition,
    number: int,
    *quotas: Quota,
) -> _PartitionEvaluation:
    indexes = []
    for space, quota in zip(spaces, quotas, strict=True):
        indexes.append(space.index(partition, quota))
    engine = choose_engine(partition, model, indexes, config.workers, seed)
    state = MinCostState(engine, partition.unaffected, config.min_support)

    counts = {}
    bitmaps = {}
    starts = []
    for index in indexes:
        attribute = index.space.attribute
        flips = engine.flips(index)
        starts += warm_starts(state, index, flips)
        counts[attribute] = count_flips(index, flips)
        if number == 0:
            bitmaps[attribute] = (index, flips)

    is_exact = find_min_costs(state, starts)
    costs, is_checked = bound_costs(
        state,
        partition,
        is_exact=is_exact,
        n_partitions=n_partitions,
        prove_everyone=config.people,
        seed=seed + number,
    )
    rows = EvaluatedRows(
        unaffected=partition.unaffected,
        groups=partition.groups,
        repeats=partition.repeats,
        weight=roles.weights(partition.frame)[state.affected],
        costs=costs,
        is_checked=is_checked,
    )
    individuals = None
    if config.people:
        individuals = individual_actions(state, costs, partition, roles.id)
    refusals = []
    if explainer is not None:
        refusals = list(explainer.refusals(partition, number, state, costs.lower))
    return _PartitionEvaluation(
        counts=counts,
        bitmaps=bitmaps,
        rows=rows,
        individuals=individuals,
        refusals=refusals,
        engine=engine.name,
        engine_reason=engine.reason,
    )
