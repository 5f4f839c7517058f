"""The significance level of each series."""

from collections.abc import Sequence

import numpy as np

from auditloop.monitor.series import WatchedSeries
from auditloop.stats.estimate import ALPHA


class Multiplicity:
    """The Bonferroni correction gives each check an equal share of alpha, and splits that among its comparisons.

    So a thousand agents do not drown one impact ratio. Arrays are by period.
    """

    def __init__(self, all_series: Sequence[WatchedSeries], n_periods: int) -> None:
        self._by_check: dict[tuple[str, str], np.ndarray] = {}
        for series in all_series:
            is_watched = [watched is not None for watched in series.watched]
            total = self._by_check.setdefault(_check_of(series), np.zeros(n_periods))
            total += series.n_comparisons * is_watched
        self._n_checks = np.zeros(n_periods, dtype=int)
        for n_comparisons in self._by_check.values():
            self._n_checks += n_comparisons > 0

    def n_comparisons(self, series: WatchedSeries) -> np.ndarray:
        """How many its check could have made so far."""
        return self._by_check[_check_of(series)]

    def alpha(self, series: WatchedSeries) -> np.ndarray:
        n_tests = self._n_checks * self.n_comparisons(series)
        return ALPHA / np.maximum(n_tests, 1)


def _check_of(series: WatchedSeries) -> tuple[str, str]:
    latest = series.latest
    return latest.audit, latest.watch.check
