"""The monitor's rows on groups."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from auditloop.monitor.evidence import FIGURES, RowLimits, pool_evidence, status_of
from auditloop.monitor.methods.change_point import ChangePoint
from auditloop.monitor.methods.levels import Levels
from auditloop.monitor.periods import WatchWithLimit
from auditloop.monitor.series import WatchedSeries

LEAST_CHANGE_OF_RATIO = 0.05  # as a share of the ratio
LEAST_CHANGE_OF_LIMIT = 0.1  # of any other figure, as a share of its limit


def group_rows(series: WatchedSeries, correlation: np.ndarray, levels: Levels) -> pd.DataFrame:
    """One for each key and period."""
    latest = series.latest
    evidence = pool_evidence(series, correlation, levels, partial(_is_material, series))
    rows = _worst_by_key(evidence.rows, latest.limit.side)
    is_of_all_groups = series.abouts[0].group is None
    for name in FIGURES:
        rows[name] = _clipped(rows[name], latest, is_of_all_groups)
    limits = RowLimits.of(series, rows)
    return rows.assign(
        limit=limits.bound,
        status=status_of(rows, limits, latest.limit.side),
        as_percent=latest.watch.as_percent,
    )


def _worst_by_key(rows: pd.DataFrame, side: str) -> pd.DataFrame:
    """Against the best group, whichever that truly is, a figure and each end are the worst of all its comparisons."""
    question = ["key", "period"]
    ends = ["low", "high", "recent_low", "recent_high"]
    if not rows.duplicated(question).any():
        return rows
    if side == "min":
        worst_first = rows.sort_values(["value", "high"], kind="stable")
        worst_ends = rows.groupby(question)[ends].min()
    else:
        worst_first = rows.sort_values(["value", "low"], ascending=False, kind="stable")
        worst_ends = rows.groupby(question)[ends].max()
    worst = worst_first.drop_duplicates(question).drop(columns=ends)
    return worst.join(worst_ends, on=question).sort_index()


def _clipped(figure: Any, watched: WatchWithLimit, is_of_all_groups: bool = True) -> Any:
    """A proportion cannot pass 1, nor can the worst of all groups do better than the best.

    One group's figure is not clipped there: the reference was picked from the data, and may truly be the worse.
    """
    watch = watched.watch
    floor = -np.inf
    ceiling = np.inf
    if watch.as_percent:
        floor = -1
        ceiling = 1
    is_comparison = watch.form in ("ratio", "difference")
    if is_comparison and is_of_all_groups and not watch.is_fixed:
        parity = 1 if watch.form == "ratio" else 0
        if watched.limit.side == "min":
            ceiling = parity
        else:
            floor = parity
    return np.clip(figure, floor, ceiling)


def _is_material(series: WatchedSeries, change: ChangePoint, period: int) -> np.ndarray:
    """With enough rows, every season is significant. A change must be of some size, or take a figure past its limit."""
    watched = series.watched[period]
    assert watched
    before = _clipped(change.before, watched)
    after = _clipped(change.after, watched)
    bound = watched.limit.bound
    if watched.watch.form == "ratio":
        least = LEAST_CHANGE_OF_RATIO * before
    else:
        least = LEAST_CHANGE_OF_LIMIT * (bound or watched.watch.matters)
    size = np.abs(after - before) - change.max_bias
    is_large = size > least
    if bound == 0:
        return is_large
    crosses_limit = (before - bound) * (after - bound) < 0
    is_unbiased = change.max_bias == 0
    return is_large | (crosses_limit & is_unbiased)
