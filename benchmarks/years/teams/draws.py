"""What the simulators share."""

import numpy as np
import pandas as pd

from years.script import start_of


def dates_in(rng: np.random.Generator, month: int, n: int) -> pd.DatetimeIndex:
    start = start_of(month)
    days = np.sort(rng.integers(start.days_in_month, size=n))
    return start + pd.to_timedelta(days, "D")


def row_ids(prefix: str, month: int, n: int) -> list[str]:
    return [f"{prefix}{month:02}-{number:05}" for number in range(n)]
