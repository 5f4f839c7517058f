"""Which list each row is on, and whether it is in the top k of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from auditloop.audits.fairness.config import ShortlistConfig
from auditloop.audits.fairness.inputs.scores import ScoreColumn
from auditloop.core import values
from auditloop.core.errors import InputError, require_columns
from auditloop.core.roles import Roles
from auditloop.data.engine.partitions import Rows
from auditloop.models.decider import Decider

KEY = "fairness.shortlist"


@dataclass(frozen=True)
class Shortlisted:
    """Arrays are by row."""

    frame: pd.DataFrame  # the columns that the audit of a shortlist needs
    lists: np.ndarray  # a whole number from 0; -1 for a row on no list
    selected: np.ndarray  # its part of a place in the top k; NaN where it is undecided
    n_unranked: int

    @property
    def share_tied(self) -> float:
        """Of the places, those that are shared among rows that tie at the cut."""
        is_tied = (self.selected > 0) & (self.selected < 1)
        if not is_tied.any():
            return 0.0
        return float(self.selected[is_tied].sum() / np.nansum(self.selected))


def read_shortlist(rows: Rows, config: ShortlistConfig, roles: Roles, model: Any) -> Shortlisted:
    """By the rank, else by the logged score, else by the model's. A list needs all its rows at once."""
    roles.require_protected("fairness")
    require_columns(rows.head, config.columns, KEY)
    wanted = {*config.columns, *roles.protected, roles.weight, roles.person, roles.decision}
    if roles.score:
        wanted.add(roles.score.column)
    frame = rows.whole([name for name in rows.head if name in wanted])
    lists = _list_codes(frame, config.lists)
    n_unranked = 0
    if config.rank:
        ranks = _ranks(frame, config)
        selected = _places(lists, ranks, config.top, are_positions=True)
        is_unranked = np.isnan(ranks) & (lists >= 0) & ~_is_withdrawn(frame, roles)
        selected[is_unranked] = 0
        n_unranked = int(is_unranked.sum())
    else:
        _require_whole_lists(lists, roles.weights(frame))
        goodness = _goodness(rows, frame, roles, model)
        selected = _places(lists, -goodness, config.top, are_positions=False)
    if not (selected < 1).any():
        raise InputError(f"{KEY}.top is {config.top:,}, and no list has more than that, so nobody is left out.")
    return Shortlisted(frame, lists, selected, n_unranked)


def _list_codes(frame: pd.DataFrame, columns: list[str]) -> np.ndarray:
    combined = np.zeros(len(frame), dtype=np.int64)
    is_listed = np.ones(len(frame), dtype=bool)
    for name in columns:
        labels = values.labels(frame[name])
        is_listed &= labels.codes >= 0
        combined, _ = pd.factorize(combined * (len(labels.categories) + 1) + labels.codes)
    return np.where(is_listed, combined, -1)


def _ranks(frame: pd.DataFrame, config: ShortlistConfig) -> np.ndarray:
    """From 0, whether the column counts from 0 or from 1."""
    column = frame[config.rank]
    ranks = values.numbers(column) if values.is_numeric(column) else np.empty(0)
    known = ranks[~np.isnan(ranks)]
    n_zeros = np.count_nonzero(known == 0)
    n_ones = np.count_nonzero(known == 1)
    has_codes = (known < 0).any() or n_zeros > 2 * n_ones + 1 or 0 < 2 * n_zeros < n_ones
    is_a_score = (known % 0.5).any() or not (known <= config.top).any()
    if has_codes or is_a_score:
        raise InputError(
            f"{KEY}.rank: {config.rank!r} must hold positions in a list, the best first: 1, 2, 3 and so on. "
            "List a code for no rank in data.missing. Name a score in data.score instead."
        )
    first = 0 if n_zeros else 1
    n_first = n_zeros or n_ones
    if not config.lists and n_first > config.top:
        raise InputError(
            f"More than {config.top:,} rows are ranked first in {config.rank!r}, so there seem to be several lists. "
            f"Name the column that tells them apart in {KEY}.within."
        )
    return ranks - first


def _is_withdrawn(frame: pd.DataFrame, roles: Roles) -> np.ndarray:
    """Whether a row has a logged decision that is neither favourable nor unfavourable."""
    if not roles.decision or not roles.states_favourable("decision"):
        return np.zeros(len(frame), dtype=bool)
    is_undecided = np.isnan(roles.verdicts(frame, "decision"))
    return is_undecided & frame[roles.decision].notna().to_numpy()


def _require_whole_lists(lists: np.ndarray, weights: np.ndarray) -> None:
    is_listed = lists >= 0
    n_weights = pd.Series(weights[is_listed]).groupby(lists[is_listed]).nunique()
    if (n_weights > 1).any():
        raise InputError(
            "The rows of one list differ in data.weight, so they are a sample of it, and their scores do not show "
            f"who was in its top. Name each row's position in the whole list in {KEY}.rank."
        )


def _goodness(rows: Rows, frame: pd.DataFrame, roles: Roles, model: Any) -> np.ndarray:
    """The score, turned so that high is good."""
    if roles.score:
        column = ScoreColumn.of(rows, roles)
        if column is None:
            raise InputError(f"data.score: {roles.score.column!r} must hold numbers.")
        scores = column.read(frame)
        return scores if roles.score.favourable == "high" else -scores
    by_partition: list[Any] = list(rows.each(model.score)) if isinstance(model, Decider) else [None]
    if by_partition[0] is None:
        raise InputError(f"{KEY} has nothing to rank by: set its rank or data.score, or add a [model] with a score.")
    scores = np.concatenate(by_partition).astype(float)
    return scores if model.high_is_favourable else -scores


def _places(lists: np.ndarray, order: np.ndarray, top: int, are_positions: bool) -> np.ndarray:
    """The lowest `order` first. Rows that tie at the cut share the places that are left.

    A position may show rows ahead of it that the table lacks, as where a list began in an earlier period.
    """
    order = np.where(lists >= 0, order, np.nan)
    by_list = pd.Series(order).groupby(lists)
    n_ahead = by_list.rank(method="min").to_numpy() - 1
    n_tied = by_list.rank(method="max").to_numpy() - n_ahead
    if are_positions:
        lacks_rows = order > n_ahead + n_tied - 1
        n_ahead = np.where(lacks_rows, order, n_ahead)
    return np.clip((top - n_ahead) / n_tied, 0, 1)
