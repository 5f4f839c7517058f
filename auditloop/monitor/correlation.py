"""How far two runs rest on the same rows or people."""

from collections.abc import Sequence

import numpy as np

from auditloop.data.quality.people import overlap
from auditloop.monitor.periods import MonitoredRun


def correlation_bound(runs: Sequence[MonitoredRun]) -> np.ndarray:
    """For each two runs, the most that their figures could be correlated, through shared rows or shared people."""
    by_rows = _correlation_by_rows(runs)
    by_people = _correlation_by_people(runs)
    by_either = np.maximum(by_rows, by_people)
    return np.where(by_rows > 0, by_either, by_people)


def _correlation_by_rows(runs: Sequence[MonitoredRun]) -> np.ndarray:
    """Of two moving averages: the periods that their windows share / sqrt(the product of their lengths)."""
    last = np.array([run.period.ordinal for run in runs if run.period])
    length = np.array([run.lookback + 1 for run in runs])
    before_first = last - length
    shared_end = np.minimum.outer(last, last)
    shared_start = np.maximum.outer(before_first, before_first)
    n_shared = (shared_end - shared_start).clip(min=0)
    return n_shared / np.sqrt(np.outer(length, length))


def _correlation_by_people(runs: Sequence[MonitoredRun]) -> np.ndarray:
    """If each person always had the same outcome. It is 1 where people repeat and the overlap is unknown."""
    n_runs = len(runs)
    correlation = np.zeros((n_runs, n_runs))
    sketches = {}
    for index, run in enumerate(runs):
        if run.people:
            sketches[index] = run.people
    if sketches:
        sketched = list(sketches)
        correlation[np.ix_(sketched, sketched)] = overlap(list(sketches.values()))
    is_unknown = np.array([run.people == "" for run in runs])
    correlation[is_unknown, :] = 1
    correlation[:, is_unknown] = 1
    return correlation
