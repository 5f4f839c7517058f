"""A join must not decide who is compared. A stale table, or one that lacks the refused, could hide a disparity."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError
from auditloop.core.roles import Roles
from auditloop.data.engine.partitions import Rows
from auditloop.stats.proportions import wilson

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
    (n_known, known_favoured), (n_empty, empty_favoured) = rows.tabulate([column, roles.decision], count)
    if not n_known or not n_empty:
        return
    known_rate = known_favoured / n_known
    empty_rate = empty_favoured / n_empty
    low, high = wilson(empty_favoured, n_empty, ALPHA)
    is_unlike = high < RATE_RATIO * known_rate or known_rate < RATE_RATIO * low
    n_excess = abs(empty_rate - known_rate) * min(n_empty, n_unmatched)
    if is_unlike and n_excess >= MIN_EXCESS * len(rows):
        how_often = "less" if empty_rate < known_rate else "more"
        raise InputError(
            f"data.join ({table}): the rows with no match, and so no {column!r}, get the favourable decision far "
            f"{how_often} often than the others. Leaving them out could hide a disparity, or make one. {_REMEDY}",
            cells=f"It is {empty_rate:.0%} of {n_empty:,} rows, against {known_rate:.0%}.",
        )


def _count_decisions(roles: Roles, column: str, frame: pd.DataFrame, n_rows: np.ndarray) -> np.ndarray:
    """The decided and the favoured rows: of those with a group, and then of those with none."""
    verdicts = roles.verdicts(frame, "decision")
    is_empty = frame[column].isna().to_numpy().astype(int)
    decided = np.bincount(is_empty, n_rows * ~np.isnan(verdicts), 2)
    favoured = np.bincount(is_empty, n_rows * (verdicts == 1), 2)
    return np.column_stack([decided, favoured]).astype(int)
