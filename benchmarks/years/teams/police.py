"""A police force with 8,000 stops a month. Only a search shows what a car held.

The group C carries less risk all year, so under one bar its hit rate is lower. That is no harm.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from auditloop.datasets.simulate.stops import BAR, stops
from years.script import Harm, Year
from years.teams.draws import dates_in, row_ids

N_STOPS = 8000
LOWER_BAR = "one group is searched on less evidence"
CONFIG = """
name = "police"

[data]
path = "months/*.parquet"
id = "stop"
time = "stop_date"
protected = ["race"]
decision = "searched"
label = "contraband_found"
favourable = 0

[feedback]

[report]
title = "Traffic stops (simulated)"

[schedule]
webhook_env = "YEARS_WEBHOOK"
"""


def simulate(seed: int, month: int, sizes: Mapping[str, float]) -> pd.DataFrame:
    rng = np.random.default_rng([seed, month, 5])
    frame = stops(N_STOPS, int(rng.integers(2**31)), bar_in_b=BAR - sizes[LOWER_BAR], risk={"C": (-3.0, 0.7)})
    return frame.assign(stop=row_ids("S", month, N_STOPS), stop_date=dates_in(rng, month, N_STOPS))


YEAR = Year(
    name="police",
    simulate=simulate,
    configs={1: CONFIG},
    schedule="backfill",
    harms=(Harm(LOWER_BAR, 0.08, "feedback.hit_rate|race|b", first=5),),
)
