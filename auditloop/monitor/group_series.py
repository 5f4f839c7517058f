"""Series of groups. A group is compared with each candidate reference group, and a level with nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from auditloop.core.values import fold
from auditloop.core.watch import Reading
from auditloop.monitor.evidence import MIN_ROWS
from auditloop.monitor.methods.pooling import FigureScale, Observations, Panel, mantel_haenszel_weight
from auditloop.monitor.periods import MonitoredRun, Segment, WatchWithLimit
from auditloop.monitor.references import GroupHistory, candidate_references
from auditloop.monitor.series import (
    UnknownRows,
    WatchByPeriod,
    WatchedSeries,
    is_first_of_its_period,
    latest_of,
    so_far,
)


@dataclass(frozen=True)
class _GroupReadings:
    """Arrays are by group and period."""

    first_readings: list[Reading]  # by group
    observations: Observations
    robust: Observations | None
    is_reference: np.ndarray

    @property
    def is_present(self) -> np.ndarray:
        return self.observations.n > 0

    @property
    def n_so_far(self) -> np.ndarray:
        """By period, the groups that have had rows."""
        return so_far(self.is_present).sum(axis=0)


def group_series(runs: Sequence[MonitoredRun]) -> list[WatchedSeries]:
    """Of every watch but outliers."""
    gathered = []
    for by_segment in _by_question(runs):
        history = GroupHistory()
        for watched in by_segment.values():
            watched = _with_scaled_limits(watched)
            groups = _group_readings(watched)
            is_counted = is_first_of_its_period(watched, runs)
            if latest_of(watched).watch.form == "level":
                series = _levels(watched, groups, is_counted)
            else:
                series = _comparisons(watched, groups, is_counted, history)
            if series.abouts:
                gathered.append(series)
    return gathered


def name_of(reading: Reading) -> str:
    return reading.group or reading.about.group or ""


def _by_question(runs: Sequence[MonitoredRun]) -> list[dict[Segment, WatchByPeriod]]:
    """For each question and each of its segments, in order, its watch in each period."""
    by_question: dict[tuple, dict[Segment, WatchByPeriod]] = {}
    for period, run in enumerate(runs):
        for watched in run.watched:
            watch = watched.watch
            if not watch.readings or watch.form == "outlier":
                continue
            about = watch.readings[0].about
            question = (
                watched.audit,
                watch.check,
                about.attribute,
                about.detail,
                watch.is_fixed,
                watch.form,
                watch.is_log,
                _scale(watched),
            )
            if not watch.is_judged and question not in by_question:
                continue
            by_segment = by_question.setdefault(question, {})
            by_period = by_segment.setdefault(watched.segment, [None] * len(runs))
            by_period[period] = watched
    return list(by_question.values())


def _scale(watched: WatchWithLimit) -> FigureScale:
    if watched.watch.readings[0].size is None:
        return "mean"
    return "proportion"


def _with_scaled_limits(watched: WatchByPeriod) -> WatchByPeriod:
    """A limit in standard deviations is put in the figure's unit, by the pooled standard deviation so far."""
    scaled: WatchByPeriod = []
    sum_of_squares = 0.0
    n_so_far = 0
    for of_period in watched:
        if of_period is None or of_period.watch.limit_scale is None:
            scaled.append(of_period)
            continue
        n = sum(map(_rows_of, of_period.watch.readings))
        sum_of_squares += n * of_period.watch.limit_scale**2
        n_so_far += n
        standard_deviation = np.sqrt(sum_of_squares / n_so_far)
        limit = of_period.limit
        in_units = limit.model_copy(update={limit.side: limit.bound * standard_deviation})
        scaled.append(replace(of_period, limit=in_units))
    return scaled


def _levels(watched: WatchByPeriod, groups: _GroupReadings, is_counted: np.ndarray) -> WatchedSeries:
    n = groups.observations.n
    panel = Panel(
        focal=groups.observations,
        reference=Observations.zero(n),
        weight=n * is_counted,
        scale=_scale(latest_of(watched)),
        is_identified=latest_of(watched).watch.slack_is_error,
    )
    abouts = [reading.about for reading in groups.first_readings]
    return WatchedSeries(
        watched=watched,
        abouts=abouts,
        reference_groups=[None] * len(abouts),
        panel=panel,
        is_present=groups.is_present,
        n_comparisons=groups.n_so_far,
        robust=replace(panel, focal=groups.robust) if groups.robust else None,
    )


def _comparisons(
    watched: WatchByPeriod, groups: _GroupReadings, is_counted: np.ndarray, history: GroupHistory
) -> WatchedSeries:
    latest = latest_of(watched)
    readings = groups.first_readings
    n_groups = groups.n_so_far
    if latest.watch.is_fixed:
        is_candidate = groups.is_reference
        n_comparisons = n_groups - 1
    else:
        names = [fold(name_of(reading)) for reading in readings]
        is_candidate = candidate_references(names, groups.observations.n, groups.is_reference, history)
        # The data picks the reference, so any pair could have been compared.
        n_comparisons = n_groups * (n_groups - 1) // 2

    is_itself = np.eye(len(readings), dtype=bool)
    focal_index, reference_index = np.nonzero(is_candidate.any(axis=1) & ~is_itself)
    focal = groups.observations.take(focal_index)
    reference = groups.observations.take(reference_index)
    panel = Panel(
        focal=focal,
        reference=reference,
        weight=mantel_haenszel_weight(focal.n, reference.n) * is_counted,
        scale=_scale(latest),
        is_ratio=latest.watch.form == "ratio" and not latest.watch.is_log,
    )
    robust = None
    if groups.robust:
        robust = replace(panel, focal=groups.robust.take(focal_index), reference=groups.robust.take(reference_index))
    return WatchedSeries(
        watched=watched,
        abouts=[readings[index].about for index in focal_index],
        reference_groups=[name_of(readings[index]) for index in reference_index],
        panel=panel,
        is_present=groups.is_present[focal_index] & is_candidate[reference_index],
        n_comparisons=n_comparisons.clip(min=0),
        robust=robust,
        unknown_rows=_unknown_rows(watched, groups),
        compared_groups=[name_of(readings[index]) for index in focal_index],
    )


def _unknown_rows(watched: WatchByPeriod, known: _GroupReadings) -> UnknownRows | None:
    of_unknown: WatchByPeriod = []
    for of_period in watched:
        if of_period and of_period.watch.unknown:
            watch = replace(of_period.watch, readings=of_period.watch.unknown)
            of_unknown.append(replace(of_period, watch=watch))
        else:
            of_unknown.append(None)
    if not any(of_unknown):
        return None
    return UnknownRows(_group_readings(of_unknown).observations, known.observations)


def _group_readings(watched: WatchByPeriod) -> _GroupReadings:
    """A group is the same whatever its letter case."""
    first_readings: dict[str, Reading] = {}
    entries = []
    for period, of_period in enumerate(watched):
        if of_period is None:
            continue
        for reading in of_period.watch.readings:
            name = fold(name_of(reading))
            first_readings.setdefault(name, reading)
            entries.append((name, period, reading))

    index_of = {name: index for index, name in enumerate(first_readings)}
    shape = (len(first_readings), len(watched))
    value, variance, robust_value, robust_variance, max_bias, n = np.zeros((6, *shape))
    is_reference = np.zeros(shape, dtype=bool)
    for name, period, reading in entries:
        cell = (index_of[name], period)
        value[cell] = reading.value
        variance[cell] = _variance(reading)
        robust_value[cell], robust_error = reading.robust or (reading.value, np.sqrt(variance[cell]))
        robust_variance[cell] = robust_error**2
        max_bias[cell] = reading.slack
        n[cell] = _rows_of(reading)
        is_reference[cell] = reading.is_reference

    sign = -1 if latest_of(watched).watch.form == "shortfall" else 1
    observations = Observations(sign * value, variance, max_bias, n)
    robust = None
    if any(reading.robust for _, _, reading in entries):
        robust = replace(observations, value=sign * robust_value, variance=robust_variance)
    return _GroupReadings(list(first_readings.values()), observations, robust, is_reference)


def _rows_of(reading: Reading) -> int:
    """An audit that gave a verdict on an unknown number of rows had enough for one."""
    return MIN_ROWS if reading.n is None else reading.n


def _variance(reading: Reading) -> float:
    """As `Observations` has it."""
    if reading.size:
        return 1 / reading.size
    return (reading.error or 0) ** 2
