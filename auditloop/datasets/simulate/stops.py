"""Simulated traffic stops, in which only a search shows what a car held."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit

SHARES = {"A": 0.55, "B": 0.3, "C": 0.15}
MEAN_LOG_ODDS = -3.0
BAR = 0.12


def stops(
    n: int = 60_000,
    seed: int = 0,
    *,
    bar_in_b: float = BAR,
    risk: Mapping[str, tuple[float, float]] | None = None,
) -> pd.DataFrame:
    """A year of stops. An officer sees each car's probability of holding contraband, and searches from a bar up.

    Args:
        n: The stops.
        seed: The same seed gives the same rows.
        bar_in_b: The probability from which the group B is searched. For the others it is 0.12.
        risk: By group, the mean and standard deviation of the log odds, where those are not -3 and 1.

    Returns:
        One row a stop. `contraband_found` is empty where there was no search.

    Example:
        >>> list(stops(100).columns)
        ['stop_date', 'race', 'searched', 'contraband_found']
    """
    rng = np.random.default_rng(seed)
    race = rng.choice(list(SHARES), n, p=list(SHARES.values()))
    noise = rng.normal(size=n)
    log_odds = MEAN_LOG_ODDS + noise
    for group, (mean, deviation) in (risk or {}).items():
        log_odds = np.where(race == group, mean + deviation * noise, log_odds)
    probability = expit(log_odds)
    is_searched = probability >= np.where(race == "B", bar_in_b, BAR)
    holds_contraband = rng.random(n) < probability
    days = np.sort(rng.integers(365, size=n))
    columns = {
        "stop_date": pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D"),
        "race": race,
        "searched": is_searched.astype(int),
        "contraband_found": np.where(is_searched, holds_contraband, np.nan),
    }
    return pd.DataFrame(columns)
