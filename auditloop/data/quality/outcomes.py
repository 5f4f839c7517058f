"""Decisions and labels whose values the config leaves unexplained."""

import numpy as np
import pandas as pd

from auditloop.core import unknowns, values
from auditloop.core.errors import InputError, listing
from auditloop.core.roles import Outcome, Roles
from auditloop.core.text import TEXT
from auditloop.data.engine.partitions import Rows

OUTCOMES: tuple[Outcome, ...] = ("decision", "label")
MIN_UNDECIDED = 10  # rows, and
MIN_UNDECIDED_SHARE = 0.02  # of all, before it matters that they might be the unfavourable ones


def require_known_outcomes(rows: Rows, roles: Roles) -> None:
    """Raise where only a guess could say which rows fared badly."""
    for outcome in OUTCOMES:
        column = getattr(roles, outcome)
        if column not in rows.head or not roles.states_favourable(outcome):
            continue
        counts = alphabetical_counts(rows, column)
        verdicts = roles.judge_values(counts.index, outcome)
        is_favourable = verdicts == 1
        is_unfavourable = verdicts == 0
        if not is_favourable.any():
            continue  # `require_favourable` tells a mistyped value from a period in which nobody fared well
        if not roles.states_unfavourable(outcome):
            others = counts[is_unfavourable]
            if outcome == "decision":
                others = _without_middle_tiers(others, roles)
            _require_one_unfavourable(others, column, outcome)
        if outcome == "decision" and not is_unfavourable.any():
            undecided = counts[np.isnan(verdicts)]
            n_empty = len(rows) - counts.sum()
            _require_no_hidden_refusals(undecided, n_empty, len(rows), roles)


def require_favourable(rows: Rows, roles: Roles, outcome: Outcome) -> None:
    """Raise as `Roles.is_favourable` does, going by all the rows."""
    column = getattr(roles, outcome)
    distinct = rows.head
    if column in rows.head:
        counts = rows.counts(column)
        distinct = pd.DataFrame({column: counts.index})
    roles.is_favourable(distinct, outcome)  # type: ignore[arg-type]


def alphabetical_counts(rows: Rows, column: str) -> pd.Series:
    """The rows of each value, in an order that does not depend on that of the rows."""
    counts = rows.counts(column)
    return counts.sort_index(key=lambda index: index.astype(TEXT))


def _without_middle_tiers(counts: pd.Series, roles: Roles) -> pd.Series:
    """`counts` are of the decisions that are neither favourable nor undecided."""
    meanings = pd.Index(list(map(values.meaning, counts.index)))
    if roles.tiers:
        unlisted = counts.index[~meanings.isin(values.meanings(roles.tiers))]
        if len(unlisted):
            raise InputError(
                f"data.tiers lacks {len(unlisted):,} of the values of {roles.decision!r}. Add them, or say in "
                "data.unfavourable which values are refusals; the rest are then undecided.",
                cells=f"They are {listing(map(values.show, unlisted))}.",
            )
        return counts[meanings == values.meaning(roles.tiers[-1])]
    if roles.reads_reviews:
        return counts[~meanings.isin(list(filter(unknowns.means_reviewed, meanings)))]
    return counts


def _require_one_unfavourable(counts: pd.Series, column: str, outcome: Outcome) -> None:
    """`counts` are of the values that are neither favourable nor undecided."""
    meanings = set(map(values.meaning, counts.index))
    if len(meanings) < 2:
        return
    if outcome == "decision" and all(map(unknowns.means_refused, meanings)):
        return
    commonest_first = counts.sort_values(ascending=False, kind="stable")
    examples = listing(map(values.show, commonest_first.index))
    tiers = " If one is a manual review, list them all in data.tiers, best first." if outcome == "decision" else ""
    raise InputError(
        f"The {outcome} column {column!r} has {len(meanings):,} values besides data.favourable, and nothing says which "
        "of them are unfavourable. List those in data.unfavourable, and every good outcome in data.favourable; the "
        f"rest, such as withdrawn cases, are then undecided.{tiers}",
        cells=f"They are {examples}.",
    )


def _require_no_hidden_refusals(undecided: pd.Series, n_empty: int, n_rows: int, roles: Roles) -> None:
    """Nobody was refused, by the config. The rows that it leaves undecided may be the refused."""
    if roles.states_unfavourable("decision"):
        is_explained = np.zeros(len(undecided), dtype=bool)
        for position, value in enumerate(undecided.index):
            meaning = values.meaning(value)
            is_explained[position] = unknowns.means_undecided(meaning, "decision")
        undecided = undecided[~is_explained]
        n_empty = 0
    n_unexplained = undecided.sum() + n_empty
    if n_unexplained < max(MIN_UNDECIDED, MIN_UNDECIDED_SHARE * n_rows):
        return
    examples = list(map(values.show, undecided.index))
    if n_empty:
        examples.append("(empty)")
    raise InputError(
        f"No value of the decision column {roles.decision!r} counts as unfavourable, while {n_unexplained:,} rows are "
        "not favourable either. Set data.unfavourable to the value of a refusal. If a refusal is an empty cell, fill "
        "it in with data.prepare.",
        cells=f"Those rows have {listing(examples)}.",
    )
