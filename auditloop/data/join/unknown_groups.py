"""A join must not decide who is compared. A stale table, or one that lacks the refused, could hide a disparity."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError
from auditloop.core.roles import Roles
from auditloop.data.engine.partitions import Rows
from auditloop.stats.proportions import mover_wilson_interval
from auditloop.stats.sampling import ProportionSums

MAX_UNMATCHED = 0.5  # of the rows
RATE_RATIO = 0.8  # past which the decisions of the rows with no group are unlike the others'
MIN_EXCESS = 0.01  # of the rows; fewer surplus refusals or acceptances are let pass
ALPHA = 0.001  # every period is tested
_REMEDY = 'Bring that table up to date. If nobody knows, give those rows a value such as "unknown" in data.prepare.'


def require_groups_known(
    rows: Rows, roles: Roles, unmatched: Mapping[str, int], joined_columns: Mapping[str, Sequence[str]]
) -> None:
    """Refuse where the rows that a join leaves without a group are most, or were decided unlike the others."""
    for table, n_unmatched in unmatched.items():
        for column in roles.protected:
            if n_unmatched and column in joined_columns[table]:
                _require_few(rows, table, column, n_unmatched)
                _require_decided_alike(rows, roles, table, column, n_unmatched)


def _require_few(rows: Rows, table: str, column: str, n_unmatched: int) -> None:
    n_empty = len(rows) - rows.counts(column).sum()
    if min(n_empty, n_unmatched) > MAX_UNMATCHED * len(rows):
        raise InputError(
            f"data.join ({table}): most rows have no match, and so no {column!r}. The others cannot speak for them. "
            f"Check that both tables write the key alike. {_REMEDY}",
            cells=f"It is {n_unmatched:,} of {len(rows):,}.",
        )


def _require_decided_alike(rows: Rows, roles: Roles, table: str, column: str, n_unmatched: int) -> None:
    if not roles.decision or not roles.states_favourable("decision"):
        return
    count = partial(_count_decisions, roles, column)
    n, n_favoured = rows.tabulate([column, roles.decision], count).T
    if not n.all():
        return
    known_rate, empty_rate = n_favoured / n
    n_empty = n[1]
    n_excess = abs(empty_rate - known_rate) * min(n_empty, n_unmatched)
    if n_excess < MIN_EXCESS * len(rows) or not _is_unlike(n_favoured, n):
        return
    if _is_unlike(*_effective_counts(rows, roles, column)):
        how_often = "less" if empty_rate < known_rate else "more"
        raise InputError(
            f"data.join ({table}): the rows with no match, and so no {column!r}, get the favourable decision far "
            f"{how_often} often than the others. Leaving them out could hide a disparity, or make one. {_REMEDY}",
            cells=f"It is {empty_rate:.0%} of {n_empty:,} rows, against {known_rate:.0%}.",
        )


def _is_unlike(favoured: np.ndarray, n: np.ndarray) -> bool:
    """Both rates have sampling error. The rows with a group come first."""
    low, high = mover_wilson_interval(favoured[1], n[1], favoured[0], n[0], ALPHA)
    return bool(high < RATE_RATIO or low > 1 / RATE_RATIO)


def _effective_counts(rows: Rows, roles: Roles, column: str) -> tuple[np.ndarray, np.ndarray]:
    """A person who is missing from a table is missing with all their rows, which are often decided alike."""
    columns = [column, str(roles.decision)]
    if roles.person:
        rows, person = rows.by_person(columns, roles.person)
        columns.append(person)
        roles = roles.model_copy(update={"person": person})
    roles = roles.model_copy(update={"weight": None})
    sums = rows.select(list(dict.fromkeys(columns))).add_up(partial(_sum_decisions, roles, column))
    tally = sums.tally()
    return tally.hits, tally.size


def _sum_decisions(roles: Roles, column: str, frame: pd.DataFrame) -> ProportionSums:
    is_empty = frame[column].isna().to_numpy().astype(int)
    return roles.sampling(frame).sums(is_empty, 2, roles.verdicts(frame, "decision"))


def _count_decisions(roles: Roles, column: str, frame: pd.DataFrame, n_rows: np.ndarray) -> np.ndarray:
    """The decided and the favoured rows: of those with a group, and then of those with none."""
    verdicts = roles.verdicts(frame, "decision")
    is_empty = frame[column].isna().to_numpy().astype(int)
    decided = np.bincount(is_empty, n_rows * ~np.isnan(verdicts), 2)
    favoured = np.bincount(is_empty, n_rows * (verdicts == 1), 2)
    return np.column_stack([decided, favoured]).astype(int)
