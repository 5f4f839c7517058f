"""The significance levels of each series."""

from collections.abc import Sequence

import numpy as np

from auditloop.monitor.methods.levels import Levels
from auditloop.monitor.periods import WatchWithLimit
from auditloop.monitor.series import WatchedSeries
from auditloop.stats.estimate import ALPHA

_Family = tuple[str, str, str | None]


class Multiplicity:
    """Bonferroni corrections. A family is one check on one attribute, as in a single run. Arrays are by period.

    Each family has all of alpha for its intervals, and splits it among its comparisons. Where nothing is wrong, a
    limit such as four fifths is far off, and little of that is spent. But a limit at parity is then just met, and so
    is the hypothesis of no change. So families with such a limit share one alpha, and all change points another.
    The shares are equal by family, so a thousand agents do not drown one impact ratio.
    """

    def __init__(self, all_series: Sequence[WatchedSeries], n_periods: int) -> None:
        self._n_comparisons: dict[_Family, np.ndarray] = {}
        at_parity: dict[_Family, np.ndarray] = {}
        for series in all_series:
            family = _family_of(series)
            is_watched = [watched is not None for watched in series.watched]
            n_comparisons = self._n_comparisons.setdefault(family, np.zeros(n_periods))
            n_comparisons += series.n_comparisons * is_watched
            is_at_parity = at_parity.setdefault(family, np.zeros(n_periods, dtype=bool))
            is_at_parity |= _is_at_parity(series)
        self._n_families = np.zeros(n_periods, dtype=int)
        self._n_at_parity = np.zeros(n_periods, dtype=int)
        for family, n_comparisons in self._n_comparisons.items():
            is_tested = n_comparisons > 0
            self._n_families += is_tested
            self._n_at_parity += is_tested & at_parity[family]

    def n_comparisons(self, series: WatchedSeries) -> np.ndarray:
        """How many its family could have made so far."""
        return self._n_comparisons[_family_of(series)]

    def levels(self, series: WatchedSeries) -> Levels:
        latest = series.latest
        n_comparisons = self.n_comparisons(series)
        # Against a reference that the data picks, either group of a pair can pass a limit at parity.
        is_two_way = latest.watch.form in ("ratio", "difference") and not latest.watch.is_fixed
        n_directions = 2 if is_two_way else 1
        n_shares = np.where(_is_at_parity(series), self._n_at_parity * n_directions, 1)
        return Levels(
            interval=ALPHA / np.maximum(n_shares * n_comparisons, 1),
            change=ALPHA / np.maximum(self._n_families * n_comparisons, 1),
            side=latest.limit.side,
        )


def _family_of(series: WatchedSeries) -> _Family:
    latest = series.latest
    return latest.audit, latest.watch.check, latest.watch.attribute


def _is_at_parity(series: WatchedSeries) -> np.ndarray:
    """By period, whether its limit tolerates no gap at all."""
    return np.array([watched is not None and watched.limit.bound == _parity(watched) for watched in series.watched])


def _parity(watched: WatchWithLimit) -> int:
    return 1 if watched.watch.form == "ratio" else 0
