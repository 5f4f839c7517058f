"""Labels that are favourable until bad news comes, as a payment is legitimate until its chargeback."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

SETTLED = 0.02  # of the bad news, that may still be to come for a label that is taken as true


@dataclass(frozen=True)
class Ripening:
    """By row, the share of bad news that comes later than the row is old; 0 where its label has a date of its own."""

    to_come: np.ndarray
    delays: np.ndarray  # of the bad news, in days and in order
    newest: pd.Timestamp  # the last date that the rows know of

    @classmethod
    def of(cls, favourable: np.ndarray, times: pd.Series, label_times: pd.Series) -> "Ripening | None":
        """None unless the favourable labels have no date of arrival, and others come late."""
        if times.dtype.kind != "M" or not (label_times.dtype.kind == "M" or label_times.isna().all()):
            return None
        times, arrived, delay = _dated(times, label_times)
        by_default = (favourable == 1) & ~(delay > 0)
        if not by_default.any() or by_default.sum() < 0.9 * (favourable == 1).sum():
            return None
        delays = np.sort(delay[(favourable == 0) & (delay > 0)])
        # Labels that came after the run's date have been forgotten, and with them how long they took.
        if not len(delays) and not np.isnan(favourable).any():
            return None
        return cls(np.empty(0), delays, max(times.max(), arrived.max())).on(favourable, times, arrived)

    def on(self, favourable: np.ndarray, times: pd.Series, label_times: pd.Series) -> "Ripening":
        """The same for other rows of the table."""
        times, _, delay = _dated(times, label_times)
        age = ((self.newest - times) / pd.Timedelta(days=1)).to_numpy()
        to_come = 1 - np.searchsorted(self.delays, age, side="right") / max(1, len(self.delays))
        return replace(self, to_come=np.where((favourable == 1) & ~(delay > 0), to_come, 0))

    @property
    def wait(self) -> int | None:
        """The days in which nearly all bad news has come; None if none has yet."""
        return int(np.ceil(np.quantile(self.delays, 1 - SETTLED))) if len(self.delays) else None

    @property
    def unsettled(self) -> np.ndarray:
        return self.to_come > SETTLED

    @property
    def matters(self) -> bool:
        """Whether more than a few labels are so young that much of their bad news is still to come."""
        return bool((self.to_come > 0.2).mean() > 0.01)


def _dated(times: pd.Series, label_times: pd.Series) -> tuple[pd.Series, pd.Series, np.ndarray]:
    """Both without their zones, and the days from one to the other."""
    arrived = label_times if label_times.dtype.kind == "M" else times.where(label_times.notna())
    times, arrived = times.dt.tz_localize(None), arrived.dt.tz_localize(None)
    return times, arrived, ((arrived - times) / pd.Timedelta(days=1)).to_numpy()
