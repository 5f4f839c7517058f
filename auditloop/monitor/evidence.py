"""The evidence so far on each series in each period, and its status against a limit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from auditloop.monitor.methods.change_point import ChangePoint, segment
from auditloop.monitor.methods.confidence_sequence import SequenceEnds, confidence_sequence
from auditloop.monitor.methods.levels import Levels
from auditloop.monitor.methods.onset import HarmLimit, estimate_onset
from auditloop.monitor.methods.pooling import PooledComparison, RunningTotals
from auditloop.monitor.series import WatchedSeries, so_far

MIN_ROWS = 30  # so far, for any verdict
ORDINARY_SHARE = 0.5  # honest agents differ, so one whose excess has doubled is taken to have begun then
FIGURES = ("value", "low", "high", "before", "period_value", "recent_low", "recent_high")


@dataclass(frozen=True)
class PooledEvidence:
    """
    Args:
        totals: Of the series.
        start: By series and period, the period from which it is pooled: the date of its latest change, or 0.
        onset: By series and period, the likeliest first period of its harm, given that there is one.
        has_row: By series and period, whether there is anything to say.
        rows: One for each of those, in that order, with columns of the monitor's table. Periods are indices.
            `recent_low` and `recent_high` are the interval of the periods after the last whose own run crossed a limit.
    """

    totals: RunningTotals
    start: np.ndarray
    onset: np.ndarray
    has_row: np.ndarray
    rows: pd.DataFrame

    @cached_property
    def pooled(self) -> PooledComparison:
        """By series and period, both sides since `start`."""
        return self.totals.pool(self.start, self.totals.ends)

    @property
    def periods(self) -> np.ndarray:
        """By row."""
        return self.rows["period"].to_numpy()

    @property
    def low(self) -> np.ndarray:
        """By row."""
        return self.rows["low"].to_numpy()

    def by_row(self, by_period: np.ndarray) -> np.ndarray:
        return by_period[self.has_row]

    def so_far(self, holds: np.ndarray) -> np.ndarray:
        """By row, whether it holds of that row or of an earlier one of its series."""
        by_period = np.zeros_like(self.has_row)
        by_period[self.has_row] = holds
        return self.by_row(so_far(by_period))

    def total(self, by_period: np.ndarray) -> np.ndarray:
        """By series and period, its sum since `start`."""
        return self.totals.total(by_period, self.start)


def pool_evidence(
    series: WatchedSeries,
    correlation: np.ndarray,
    levels: Levels,
    is_material: Callable[[ChangePoint, int], np.ndarray],
) -> PooledEvidence:
    """Find each series' change points, and pool the periods since the latest. `is_material` is as in `segment`."""
    totals = RunningTotals(series.panel, correlation)
    is_tested = [watched is not None for watched in series.watched]
    segments = segment(totals, levels.change, is_tested, is_material)
    start = segments.start
    ends = confidence_sequence(totals, start, levels)
    n_periods = totals.n_periods(start, totals.ends)
    own_period = np.broadcast_to(totals.ends - 1, start.shape)
    identities = _identities(series)
    is_crossed = _is_crossed(series, identities)
    recent = _after_last_crossing(is_crossed, totals, start, levels) or ends
    onset = estimate_onset(totals, segments, _harm_limit(series), is_crossed)
    columns = {
        "period": own_period,
        "value": totals.point_estimate(start),
        "low": ends.low,
        "high": ends.high,
        "before": segments.before,
        "period_value": totals.point_estimate(own_period),
        "n_periods": n_periods,
        "n": totals.n_rows(start),
        "changed": start > 0,
        "pooled_from": totals.first_period(start),
        "onset": onset,
        "recent_low": recent.low,
        "recent_high": recent.high,
    }

    has_row = series.is_present & (n_periods > 0)
    series_index, _ = np.nonzero(has_row)
    rows = identities.take(series_index).reset_index(drop=True)
    for name, by_period in columns.items():
        rows[name] = by_period[has_row]
    return PooledEvidence(totals, start, onset, has_row, rows)


def _harm_limit(series: WatchedSeries) -> HarmLimit:
    bound = [watched.limit.bound if watched else np.nan for watched in series.watched]
    watch = series.latest.watch
    bounds = np.array(bound, dtype=float)
    return HarmLimit(
        bound=np.log(bounds.clip(min=1e-12)) if watch.is_log else bounds,
        is_of_distance=watch.form == "distance",
        side=series.latest.limit.side,
        ordinary_share=ORDINARY_SHARE if series.peers else 0,
    )


def _is_crossed(series: WatchedSeries, identities: pd.DataFrame) -> np.ndarray:
    """By series and period, whether the period's own run found it past its limit."""
    is_crossed = np.zeros(series.is_present.shape, dtype=bool)
    for period, watched in enumerate(series.watched):
        if watched and watched.crossed_keys:
            is_crossed[:, period] = identities["key"].isin(watched.crossed_keys)
    return is_crossed


def _after_last_crossing(
    is_crossed: np.ndarray, totals: RunningTotals, start: np.ndarray, levels: Levels
) -> SequenceEnds | None:
    """A good past may dilute a harm that has just begun, so only the periods after a crossing can rule it out.

    The ends are NaN where there is no such period yet. It gives None if no period's own run crossed a limit.
    """
    if not is_crossed.any():
        return None
    after_crossing = np.maximum.accumulate(is_crossed * totals.ends, axis=1)
    recent_start = np.maximum(start, after_crossing)
    is_empty = totals.n_periods(recent_start, totals.ends) == 0
    ends = confidence_sequence(totals, np.where(is_empty, start, recent_start), levels)
    return SequenceEnds(
        low=np.where(is_empty, np.nan, ends.low),
        high=np.where(is_empty, np.nan, ends.high),
    )


def _identities(series: WatchedSeries) -> pd.DataFrame:
    """By series."""
    latest = series.latest
    rows = []
    for about in series.abouts:
        key = about.key(latest.audit, latest.watch.check)
        rows.append((key, about.subject, about.attribute, about.group, about.detail))
    frame = pd.DataFrame(rows, columns=["key", "subject", "attribute", "group", "detail"])
    return frame.assign(reference_group=series.reference_groups)


@dataclass(frozen=True)
class RowLimits:
    """By row.

    Args:
        bound: What the whole confidence interval must pass for a warning; NaN if there can be no verdict.
        harmless: What it must stay within for an `ok`.
        severity: The status of a row that is past its bound.
        least: `Watch.least`.
    """

    bound: np.ndarray
    harmless: np.ndarray
    severity: np.ndarray
    least: np.ndarray

    @classmethod
    def of(cls, series: WatchedSeries, rows: pd.DataFrame) -> "RowLimits":
        """Each period is held to the limit of its own run."""
        n_periods = len(series.watched)
        bound, harmless, least = np.full((3, n_periods), np.nan)
        severity = np.full(n_periods, None)
        for period, watched in enumerate(series.watched):
            if watched:
                bound[period] = watched.limit.bound
                harmless[period] = watched.limit.bound or watched.watch.matters
                severity[period] = watched.limit.severity
                least[period] = watched.watch.least
        periods = rows["period"].to_numpy()
        return cls(
            bound=bound[periods],
            harmless=harmless[periods],
            severity=severity[periods],
            least=least[periods],
        )


def status_of(rows: pd.DataFrame, limits: RowLimits, side: str) -> np.ndarray:
    low = rows["low"]
    high = rows["high"]
    if side == "min":
        is_past = high < limits.bound
        is_within = np.minimum(low, rows["recent_low"]) >= limits.harmless
    else:
        is_past = low > limits.bound
        is_within = np.maximum(high, rows["recent_high"]) <= limits.harmless
    can_be_judged = (rows["n"] >= MIN_ROWS) & ~np.isnan(limits.bound)
    unless_past = np.where(can_be_judged & is_within, "ok", "undetermined")
    return np.where(can_be_judged & is_past, limits.severity, unless_past)
