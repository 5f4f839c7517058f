"""Series of groups. A group is compared with each group that was ever the reference, and a level with nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from auditloop.core.values import fold
from auditloop.core.watch import Reading
from auditloop.monitor.methods.pooling import FigureScale, Observations, Panel, mantel_haenszel_weight
from auditloop.monitor.periods import MonitoredRun, WatchWithLimit
from auditloop.monitor.series import WatchByPeriod, WatchedSeries, is_first_of_its_period, latest_of, so_far


@dataclass(frozen=True)
class _GroupReadings:
    """Arrays are by group and period."""

    first_readings: list[Reading]  # by group
    observations: Observations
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
    for watched in _by_question(runs):
        groups = _group_readings(watched)
        is_counted = is_first_of_its_period(watched, runs)
        if latest_of(watched).watch.form == "level":
            series = _levels(watched, groups, is_counted)
        else:
            series = _comparisons(watched, groups, is_counted)
        if series.abouts:
            gathered.append(series)
    return gathered


def name_of(reading: Reading) -> str:
    return reading.group or reading.about.group or ""


def _by_question(runs: Sequence[MonitoredRun]) -> list[WatchByPeriod]:
    """For each question, its watch in each period."""
    by_question: dict[tuple, WatchByPeriod] = {}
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
                watched.segment,
                _scale(watched),
            )
            by_period = by_question.setdefault(question, [None] * len(runs))
            by_period[period] = watched
    return list(by_question.values())


def _scale(watched: WatchWithLimit) -> FigureScale:
    if watched.watch.readings[0].size is None:
        return "mean"
    return "proportion"


def _levels(watched: WatchByPeriod, groups: _GroupReadings, is_counted: np.ndarray) -> WatchedSeries:
    n = groups.observations.n
    panel = Panel(
        focal=groups.observations,
        reference=Observations.zero(n),
        weight=n * is_counted,
        scale=_scale(latest_of(watched)),
    )
    abouts = [reading.about for reading in groups.first_readings]
    return WatchedSeries(
        watched=watched,
        abouts=abouts,
        reference_groups=[None] * len(abouts),
        panel=panel,
        is_present=groups.is_present,
        n_comparisons=groups.n_so_far,
    )


def _comparisons(watched: WatchByPeriod, groups: _GroupReadings, is_counted: np.ndarray) -> WatchedSeries:
    latest = latest_of(watched)
    readings = groups.first_readings
    is_ever_reference = groups.is_reference.any(axis=1)
    is_itself = np.eye(len(readings), dtype=bool)
    focal_index, reference_index = np.nonzero(is_ever_reference & ~is_itself)
    focal = groups.observations.take(focal_index)
    reference = groups.observations.take(reference_index)
    panel = Panel(
        focal=focal,
        reference=reference,
        weight=mantel_haenszel_weight(focal.n, reference.n) * is_counted,
        scale=_scale(latest),
        is_ratio=latest.watch.form == "ratio",
    )

    n_groups = groups.n_so_far
    if latest.watch.is_fixed:
        counts_as_reference = groups.is_reference
        n_comparisons = n_groups - 1
    else:
        # The data picks the reference, so any pair could have been compared.
        counts_as_reference = so_far(groups.is_reference)
        n_comparisons = n_groups * (n_groups - 1) // 2
    return WatchedSeries(
        watched=watched,
        abouts=[readings[index].about for index in focal_index],
        reference_groups=[name_of(readings[index]) for index in reference_index],
        panel=panel,
        is_present=groups.is_present[focal_index] & counts_as_reference[reference_index],
        n_comparisons=n_comparisons.clip(min=0),
    )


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
    value, variance, max_bias, n = np.zeros((4, *shape))
    is_reference = np.zeros(shape, dtype=bool)
    for name, period, reading in entries:
        cell = (index_of[name], period)
        value[cell] = reading.value
        variance[cell] = _variance(reading)
        max_bias[cell] = reading.slack
        n[cell] = reading.n
        is_reference[cell] = reading.is_reference
    return _GroupReadings(
        first_readings=list(first_readings.values()),
        observations=Observations(value, variance, max_bias, n),
        is_reference=is_reference,
    )


def _variance(reading: Reading) -> float:
    """As `Observations` has it."""
    if reading.size:
        return 1 / reading.size
    return (reading.error or 0) ** 2
