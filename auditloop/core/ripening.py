"""Labels that are favourable until bad news comes, as a payment is legitimate until its chargeback."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

SETTLED = 0.02  # of the bad news, that may still be to come for a label that is taken as true


@dataclass(frozen=True)
class Ripening:
    """By row, the share of bad news that comes later than the row is old; 0 where its label has a date of its own."""

    to_come: np.ndarray
    wait: int | None  # the days in which nearly all of it has come; None if none has yet

    @classmethod
    def of(cls, favourable: np.ndarray, times: pd.Series, label_times: pd.Series) -> "Ripening | None":
        """None unless the favourable labels have no date of arrival, and others come late."""
        if times.dtype.kind != "M" or not (label_times.dtype.kind == "M" or label_times.isna().all()):
            return None
        arrived = label_times if label_times.dtype.kind == "M" else times.where(label_times.notna())
        times, arrived = times.dt.tz_localize(None), arrived.dt.tz_localize(None)
        delay = ((arrived - times) / pd.Timedelta(days=1)).to_numpy()
        by_default = (favourable == 1) & ~(delay > 0)
        if not by_default.any() or by_default.sum() < 0.9 * (favourable == 1).sum():
            return None
        delays = np.sort(delay[(favourable == 0) & (delay > 0)])
        if not len(delays):
            # Labels that came after the run's date have been forgotten, and with them how long they took.
            return cls(by_default.astype(float), None) if np.isnan(favourable).any() else None
        age = ((max(times.max(), arrived.max()) - times) / pd.Timedelta(days=1)).to_numpy()
        to_come = 1 - np.searchsorted(delays, age, side="right") / len(delays)
        return cls(np.where(by_default, to_come, 0), int(np.ceil(np.quantile(delays, 1 - SETTLED))))

    @property
    def unsettled(self) -> np.ndarray:
        return self.to_come > SETTLED

    @property
    def matters(self) -> bool:
        """Whether more than a few labels are so young that much of their bad news is still to come."""
        return bool((self.to_come > 0.2).mean() > 0.01)
