"""The rows as the audit takes them: decided, with one affected row for each person, in one partition or many."""

from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter

import numpy as np
import pandas as pd

from auditloop.audits.recourse.config import RecourseConfig
from auditloop.audits.recourse.inputs.features import Feature, describe_features
from auditloop.core.roles import Roles
from auditloop.data.engine.grouping import Grouper
from auditloop.data.engine.partitions import Rows, partition_rows
from auditloop.models.decider import Decider
from auditloop.models.fitting.threads import parallel_map
from auditloop.stats.seeds import generator

BATCH_ROWS = 2**16  # that the model is asked about at once
_UNAFFECTED_STRATUM = -2  # no group has this code


@dataclass(frozen=True)
class DecidedPartition:
    """The dicts are by protected attribute."""

    frame: pd.DataFrame
    positions: np.ndarray  # of its rows, among all that were given
    unaffected: np.ndarray  # whether the model decides the row favourably
    groups: dict[str, pd.Categorical]
    repeats: dict[str, pd.Categorical]  # the groups of a person's further affected rows, which were left out
    repeated: pd.DataFrame  # those rows, indexed by position
    searched: dict[str, np.ndarray]  # the rows that the search of subgroups counts, in a random order
    features: list[Feature]  # in order of name

    def __sizeof__(self) -> int:
        """Dask goes by this to decide what to move, and what to write to disk."""
        n_bytes = int(self.frame.memory_usage().sum())
        n_bytes += int(self.repeated.memory_usage().sum())
        n_bytes += self.positions.nbytes
        for rows in self.searched.values():
            n_bytes += rows.nbytes
        for feature in self.features:
            n_bytes += feature.codes.nbytes
        return n_bytes


def decided_partitions(
    rows: Rows,
    attributes: list[str],
    config: RecourseConfig,
    roles: Roles,
    model: Decider,
    seed: int,
    baseline: pd.DataFrame | None,
) -> Rows:
    """Each partition as a `DecidedPartition`. Of several, each is a random sample of people."""
    grouper = Grouper.of(rows, roles, attributes)
    rows = _repartitioned(rows, grouper, config, model, seed)
    cell_groups = {attribute: grouper.known(attribute) for attribute in attributes}
    workers = config.workers or rows.place.cores
    decide = partial(_decide_partition, grouper, cell_groups, model, workers, seed)
    partitions = rows.changed(decide, rows.head)
    features = _fit_features(partitions, config, roles, model, baseline)
    return partitions.changed(partial(_with_codes, features), rows.head)


def _repartitioned(rows: Rows, grouper: Grouper, config: RecourseConfig, model: Decider, seed: int) -> Rows:
    roles = grouper.roles
    needed = {*model.features, *grouper.levels}
    needed.update(config.fixed, config.features)
    for name in (roles.id, roles.person, roles.weight, roles.decision):
        if name:
            needed.add(name)
    columns = [name for name in rows.head if name in needed]
    if len(rows) > partition_rows(len(columns)):
        return rows.regrouped(columns, roles.person or None, seed)
    if len(rows.parts) > 1:
        return Rows.of(rows.whole(columns))
    return rows


def _fit_features(
    partitions: Rows,
    config: RecourseConfig,
    roles: Roles,
    model: Decider,
    baseline: pd.DataFrame | None,
) -> list[Feature]:
    """They are fitted to the baseline or the first partition, and have a level for every value of any partition."""
    first: DecidedPartition = partitions.first()
    if baseline is None:
        fitted_on = first.frame
        fitted_unaffected = first.unaffected
    else:
        fitted_on = baseline
        fitted_unaffected = model.decide(baseline)
    describe = partial(
        describe_features,
        fitted_on=fitted_on,
        fitted_unaffected=fitted_unaffected,
        config=config,
        roles=roles,
        model=model,
    )
    features = describe(first.frame)
    if len(partitions.parts) > 1 or len(first.repeated):
        representatives = partitions.gather(partial(_representative_rows, features))
        with_every_level = pd.concat([first.frame, representatives], ignore_index=True)
        features = describe(with_every_level)
    return sorted(features, key=attrgetter("name"))


def _decide_partition(
    grouper: Grouper,
    cell_groups: dict[str, pd.Categorical],
    model: Decider,
    workers: int,
    seed: int,
    frame: pd.DataFrame,
) -> DecidedPartition:
    roles = grouper.roles
    unaffected = _decide_in_batches(model, frame, workers)
    is_kept = _one_affected_row_a_person(frame, unaffected, roles, seed)
    unaffected = unaffected[is_kept]

    cells = grouper.cells(frame)
    groups = {}
    repeats = {}
    for attribute, group_of_cell in cell_groups.items():
        groups[attribute] = group_of_cell[cells[is_kept]]
        repeats[attribute] = group_of_cell[cells[~is_kept]]

    order = generator(seed, "recourse").permutation(is_kept.sum())
    searched = dict.fromkeys(groups, order)
    if roles.weight:
        weight = roles.weights(frame)[is_kept]
        for attribute, group_of_row in groups.items():
            strata = np.where(unaffected, _UNAFFECTED_STRATUM, group_of_row.codes)
            is_drawn = _poisson_sample(weight, strata, generator(seed, "weights"))
            searched[attribute] = order[is_drawn[order]]

    kept_rows = frame if is_kept.all() else frame[is_kept]
    return DecidedPartition(
        frame=kept_rows.reset_index(drop=True),
        positions=frame.index.to_numpy()[is_kept],
        unaffected=unaffected,
        groups=groups,
        repeats=repeats,
        repeated=frame[~is_kept],
        searched=searched,
        features=[],
    )


def _decide_in_batches(model: Decider, frame: pd.DataFrame, workers: int) -> np.ndarray:
    def decide_from(start: int) -> np.ndarray:
        batch = frame.iloc[start : start + BATCH_ROWS]
        return model.decide(batch)

    starts = range(0, max(1, len(frame)), BATCH_ROWS)
    decisions = parallel_map(decide_from, starts, workers)
    return np.concatenate(decisions)


def _one_affected_row_a_person(frame: pd.DataFrame, unaffected: np.ndarray, roles: Roles, seed: int) -> np.ndarray:
    """The tests are exact for independent people. Unaffected rows only suggest actions, so they all stay."""
    affected_rows = np.flatnonzero(~unaffected)
    rng = generator(seed, "people")
    chosen = roles.sampling(frame).one_per_person(affected_rows, rng)
    is_kept = unaffected.copy()
    is_kept[chosen] = True
    return is_kept


def _poisson_sample(weight: np.ndarray, strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each row with probability w / (its stratum's largest w), so that plain counts describe the population."""
    by_stratum = pd.Series(weight).groupby(strata)
    heaviest = by_stratum.transform("max").to_numpy()
    uniform = rng.random(len(weight))
    return uniform * heaviest < weight


def _representative_rows(features: list[Feature], partition: DecidedPartition) -> pd.DataFrame:
    """Rows enough to show every level that the partition has."""
    frame = partition.frame
    if len(partition.repeated):
        frame = pd.concat([frame, partition.repeated])
    rows = []
    for feature in features:
        rows.append(feature.representative_rows(frame[feature.name]))
    distinct_rows = np.unique(np.concatenate(rows))
    return frame.take(distinct_rows)


def _with_codes(features: list[Feature], partition: DecidedPartition) -> DecidedPartition:
    coded = []
    for feature in features:
        column = partition.frame[feature.name]
        coded.append(feature.with_codes(column))
    return replace(partition, features=coded)
