"""The readings of one check on one attribute, over all periods, as series that can be pooled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from auditloop.core.findings import About
from auditloop.core.reviews import Review
from auditloop.monitor.methods.pooling import Observations, Panel
from auditloop.monitor.periods import MonitoredRun, WatchWithLimit

WatchByPeriod = list[WatchWithLimit | None]  # None in a period whose run gave no such watch
ReviewsByPeriod = list[list[Review]]  # all that had come back by then


@dataclass(frozen=True)
class PeerContext:
    """What an agent is judged by, besides its figure. Arrays are by series and period, and NaN where unknown.

    Those without a comment are the columns of `Excesses`.
    """

    comparison: np.ndarray  # a number that the agents share which are compared with each other
    peer_group: np.ndarray
    as_percent: np.ndarray
    matters: np.ndarray
    spread_scale: np.ndarray
    false_rate: np.ndarray
    false_error: np.ndarray
    cheaper: np.ndarray
    withheld: np.ndarray
    relative_q: np.ndarray
    rate: np.ndarray
    is_share: bool
    reviews: dict[int, ReviewsByPeriod]  # by series, of those that have any
    labels: list[str]  # by period
    has_several_people: np.ndarray  # whether the reports so far are known not to be of one or two people


@dataclass(frozen=True)
class UnknownRows:
    """The rates of each kind of row of unknown group, and of each known group. Arrays are by those, and period."""

    unknown: Observations
    known: Observations


@dataclass(frozen=True)
class WatchedSeries:
    """
    Args:
        watched: The audit's watches.
        abouts: By series, what it is about.
        reference_groups: By series, the group that it is compared with.
        panel: The figures.
        is_present: By series and period, whether the period has a row for it.
        n_comparisons: By period, how many there could have been so far.
        peers: Only for agents.
        robust: The same figures by a second method, if there is one.
        unknown_rows: If the comparisons leave any out.
        compared_groups: By series of a comparison, the group that is set against the reference.
    """

    watched: WatchByPeriod
    abouts: list[About]
    reference_groups: Sequence[str | None]
    panel: Panel
    is_present: np.ndarray
    n_comparisons: np.ndarray
    peers: PeerContext | None = None
    robust: Panel | None = None
    unknown_rows: UnknownRows | None = None
    compared_groups: Sequence[str] = ()

    @property
    def latest(self) -> WatchWithLimit:
        return latest_of(self.watched)


def latest_of(watched: WatchByPeriod) -> WatchWithLimit:
    return next(filter(None, reversed(watched)))


def so_far(holds: np.ndarray) -> np.ndarray:
    """By series and period, whether it holds in that period or held in an earlier one."""
    return np.logical_or.accumulate(holds, axis=1)


def is_first_of_its_period(watched: WatchByPeriod, runs: Sequence[MonitoredRun]) -> np.ndarray:
    """By run. Several may report on the same period, which counts once."""
    seen = set()
    is_first = []
    for of_run, run in zip(watched, runs, strict=True):
        period = None
        if of_run:
            period = of_run.watch.period or run.label
        is_first.append(period not in seen)
        seen.add(period)
    return np.array(is_first)
