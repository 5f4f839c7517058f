"""The monitor's rows on groups."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from auditloop.core.findings import CROSSED
from auditloop.core.watch import Watch
from auditloop.monitor.evidence import FIGURES, PooledEvidence, RowLimits, pool_evidence, status_of
from auditloop.monitor.methods.change_point import ChangePoint
from auditloop.monitor.methods.levels import Levels
from auditloop.monitor.periods import WatchWithLimit
from auditloop.monitor.robustness import checked_rows, corroborated_rows
from auditloop.monitor.series import WatchedSeries
from auditloop.monitor.unknown_rows import tipping_rows

LEAST_CHANGE_OF_RATIO = 0.05  # as a share of the ratio
LEAST_CHANGE_OF_LIMIT = 0.1  # of any other figure, as a share of its limit
MAX_LOG = 50


def group_rows(series: WatchedSeries, correlation: np.ndarray, levels: Levels) -> pd.DataFrame:
    """One for each key and period."""
    latest = series.latest
    evidence = pool_evidence(series, correlation, levels, partial(_is_material, series))
    rows = evidence.rows
    if series.robust and latest.watch.needs_both:
        rows = corroborated_rows(evidence, series.robust, correlation, levels)
    elif series.robust:
        rows = checked_rows(evidence, series.robust, correlation, levels)
    if series.panel.is_ratio and series.panel.scale == "mean":
        rows = _unbounded_unless_positive(rows, evidence)
    rows = _as_figures(rows, latest.watch)
    rows["unknown_rows"] = None
    if series.unknown_rows:
        bound = RowLimits.of(series, rows).bound
        rows["unknown_rows"] = tipping_rows(evidence, series.unknown_rows, correlation, levels, bound)
    is_of_all_groups = series.abouts[0].group is None
    if is_of_all_groups and series.panel.is_ratio and series.panel.scale == "proportion":
        rows = _with_both_sides(rows, series, evidence)
    rows = _worst_by_key(rows, latest.limit.side)
    for name in FIGURES:
        rows[name] = _clipped(rows[name], latest, is_of_all_groups)
    limits = RowLimits.of(series, rows)
    status = status_of(rows, limits, latest.limit.side)
    is_tipped = rows["unknown_rows"].notna() & ~np.isin(status, CROSSED)
    return rows.assign(
        unknown_rows=rows["unknown_rows"].where(is_tipped, None),
        n=rows["n"] if _has_counts(series) else None,
        limit=limits.bound,
        status=np.where(is_tipped, "undetermined", status),
        as_percent=latest.watch.as_percent,
    )


def _with_both_sides(rows: pd.DataFrame, series: WatchedSeries, evidence: PooledEvidence) -> pd.DataFrame:
    """A ratio that is about all of an attribute's groups must say which two it is of, and their rates."""
    series_index, _ = np.nonzero(evidence.has_row)
    columns = {"compared_group": np.array(series.compared_groups, dtype=object)[series_index]}
    for name, side in (("compared", evidence.pooled.focal), ("reference", evidence.pooled.reference)):
        columns[f"{name}_least"] = evidence.by_row(side.value - side.max_bias).clip(0, 1)
        columns[f"{name}_most"] = evidence.by_row(side.value + side.max_bias).clip(0, 1)
    return rows.assign(**columns)


def _has_counts(series: WatchedSeries) -> bool:
    for watched in filter(None, series.watched):
        if any(reading.n is None for reading in watched.watch.readings):
            return False
    return True


def _unbounded_unless_positive(rows: pd.DataFrame, evidence: PooledEvidence) -> pd.DataFrame:
    """The interval of a ratio of means is on the log scale. An estimate, as of a rate by proxy, can be 0 or less."""
    pooled = evidence.pooled
    is_positive = evidence.by_row((pooled.focal.value > 0) & (pooled.reference.value > 0))
    has_reference = evidence.by_row(pooled.reference.value > 0)
    return rows.assign(
        value=rows["value"].clip(lower=0).where(has_reference),
        period_value=rows["period_value"].clip(lower=0),
        low=rows["low"].where(is_positive, 0),
        high=rows["high"].where(is_positive, np.inf),
    )


def _as_figures(rows: pd.DataFrame, watch: Watch) -> pd.DataFrame:
    """From the scale on which they were pooled to that of the finding."""
    rows = rows.copy()
    if watch.is_log:
        for name in FIGURES:
            rows[name] = _as_figure(rows[name], watch)
    elif watch.form == "distance":
        for name in ("value", "before", "period_value"):
            rows[name] = _as_figure(rows[name], watch)
        # In the direction of the estimate, so that an end under 0 says that the gap could run the other way.
        for low, high in (("low", "high"), ("recent_low", "recent_high")):
            is_negative = rows[low] + rows[high] < 0
            rows.loc[is_negative, [low, high]] = -rows.loc[is_negative, [high, low]].to_numpy()
    return rows


def _as_figure(pooled: Any, watch: Watch) -> Any:
    if watch.is_log:
        return np.exp(np.clip(pooled, -MAX_LOG, MAX_LOG))
    if watch.form == "distance":
        return np.abs(pooled)
    return pooled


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
    worst_ends["unknown_rows"] = rows.groupby(question)["unknown_rows"].first()
    worst = worst_first.drop_duplicates(question).drop(columns=worst_ends.columns)
    return worst.join(worst_ends, on=question).sort_index()


def _clipped(figure: Any, watched: WatchWithLimit, is_of_all_groups: bool = True) -> Any:
    """A proportion cannot pass 1, nor can the worst of all groups do better than the best.

    One group's figure is not clipped there: the reference was picked from the data, and may truly be the worse.
    """
    watch = watched.watch
    floor = -np.inf if watch.floor is None else watch.floor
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
    before = _clipped(_as_figure(change.before, watched.watch), watched)
    after = _clipped(_as_figure(change.after, watched.watch), watched)
    bound = watched.limit.bound
    if watched.watch.form == "ratio":
        least = LEAST_CHANGE_OF_RATIO * before
    else:
        least = LEAST_CHANGE_OF_LIMIT * (bound or watched.watch.matters)
    size = np.abs(after - before) - change.max_bias
    if watched.watch.form == "distance":  # it may have changed sides
        size = np.abs(change.after - change.before) - change.max_bias
    is_large = size > least
    if bound == 0:
        return is_large
    crosses_limit = (before - bound) * (after - bound) < 0
    is_unbiased = change.max_bias == 0
    return is_large | (crosses_limit & is_unbiased)
