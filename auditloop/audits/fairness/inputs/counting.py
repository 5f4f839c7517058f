"""The sums that every rate of the fairness audit comes from. Those of partitions add up."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from auditloop.audits.fairness.methods.error_rates import ErrorSums
from auditloop.core.errors import require_columns
from auditloop.core.roles import Groups, Roles
from auditloop.core.selective_labels import LabelCounts
from auditloop.data.engine.grouping import Grouper
from auditloop.data.engine.partitions import Rows
from auditloop.data.quality.outcomes import require_favourable
from auditloop.stats.sampling import ProportionSums, Sampling

FavouredOf = Callable[[pd.DataFrame], np.ndarray]


@dataclass(frozen=True)
class AttributeSums:
    """By group, with the rows of no group last."""

    favoured: ProportionSums
    undecided: np.ndarray
    errors: ErrorSums | None


@dataclass(frozen=True)
class DecisionSums:
    by_attribute: dict[str, AttributeSums]
    n_favoured: int
    n_refused: int
    labels: LabelCounts | None


@dataclass(frozen=True)
class _LabelledRows:
    """Each is 1.0 where favourable, 0.0 where not, and NaN where not known."""

    favoured: np.ndarray
    label: np.ndarray
    acted_on: np.ndarray


def count_decisions(
    rows: Rows, roles: Roles, attributes: list[str], favoured_of: FavouredOf | None, has_labels: bool
) -> tuple[dict[str, Groups], DecisionSums]:
    """Each attribute's groups, and their sums. With no `favoured_of`, every row counts as favoured."""
    if has_labels:
        require_favourable(rows, roles, "label")
    grouper = Grouper.of(rows, roles, attributes)
    groups = {attribute: grouper.groups(attribute) for attribute in attributes}
    if roles.person:
        require_columns(rows.head, [roles.person], "data.person")
        columns = list(grouper.levels)
        for role, column in roles.role_columns().items():
            if role not in ("id", "person") and column in rows.head:
                columns.append(column)
        rows, person = rows.by_person(columns, roles.person)
        only_groups = set(grouper.levels).difference(roles.role_columns().values())
        rows = rows.select([*columns, person]).for_lookup(only_groups)
        roles = roles.model_copy(update={"person": person})
    count = partial(_count_partition, roles, grouper, groups, favoured_of, has_labels)
    return groups, rows.add_up(count)


def _count_partition(
    roles: Roles,
    grouper: Grouper,
    groups: Mapping[str, Groups],
    favoured_of: FavouredOf | None,
    has_labels: bool,
    frame: pd.DataFrame,
) -> DecisionSums:
    """`groups` are by cell of the grouper."""
    favoured = favoured_of(frame) if favoured_of else np.ones(len(frame))
    sampling = roles.sampling(frame)
    labelled = None
    labels = None
    if has_labels:
        label = roles.verdicts(frame, "label")
        labelled = _LabelledRows(favoured, label, _acted_on(roles, frame, favoured))
        labels = LabelCounts.of(label, labelled.acted_on)
    cells = grouper.cells(frame) if groups else None
    by_attribute = {}
    for attribute, of_cells in groups.items():
        n_slots = len(of_cells.parts) + 1
        slot_of_cell = of_cells.rows.codes.astype(int) % n_slots
        slots = slot_of_cell[cells]
        by_attribute[attribute] = AttributeSums(
            favoured=sampling.sums(slots, n_slots, favoured),
            undecided=np.bincount(slots[np.isnan(favoured)], minlength=n_slots),
            errors=_error_sums(labelled, slots, n_slots, sampling) if labelled else None,
        )
    return DecisionSums(
        by_attribute=by_attribute,
        n_favoured=(favoured == 1).sum(),
        n_refused=(favoured == 0).sum(),
        labels=labels,
    )


def _error_sums(rows: _LabelledRows, slots: np.ndarray, n_slots: int, sampling: Sampling) -> ErrorSums:
    wrongly_refused = np.where(rows.label == 1, 1 - rows.favoured, np.nan)
    wrongly_accepted = np.where(rows.label == 0, rows.favoured, np.nan)
    is_unlabelled = np.isnan(rows.label)
    mature = []
    unlabelled = []
    for decision in (0, 1):
        is_on_side = rows.acted_on == decision
        mature.append(np.bincount(slots[is_on_side], minlength=n_slots))
        unlabelled.append(np.bincount(slots[is_on_side & is_unlabelled], minlength=n_slots))
    return ErrorSums(
        wrongly_refused=sampling.sums(slots, n_slots, wrongly_refused),
        wrongly_accepted=sampling.sums(slots, n_slots, wrongly_accepted),
        mature=np.array(mature),
        unlabelled=np.array(unlabelled),
    )


def _acted_on(roles: Roles, frame: pd.DataFrame, favoured: np.ndarray) -> np.ndarray:
    """The decisions that settled who has a label: the logged ones, even where a model's are audited.

    They are NaN for rows too young to have a label whatever their decision.
    """
    decided = favoured
    if roles.decision in frame and roles.states_favourable("decision"):
        logged = roles.verdicts(frame, "decision")
        decided = np.where(np.isnan(logged), favoured, logged)
    return np.where(roles.is_mature(frame), decided, np.nan)
