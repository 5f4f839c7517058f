"""An employer with 300 openings a month, whose candidates its recruiters rank. Cron runs `backfill` on it.

A model proposes each candidate's pay. That of June to September also reads the last salary, which is lower for women.
Older candidates apply more to the crowded openings all year, which is no harm.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from years.script import Harm, Year
from years.teams.draws import dates_in, row_ids

N_OPENINGS = 300
CANDIDATES = (6, 20)  # of a quiet opening and of a crowded one
OLDER_SHARES = (0.2, 0.5)
MODELS_SINCE = (1, 6, 10)
RANKED_LOWER = "older candidates are ranked lower"
PAID_LESS = "a new model proposes less pay for women"
CONFIG = """
name = "employer"

[data]
path = "months/*.parquet"
id = "application"
time = "applied"
protected = ["age", "sex"]

[model]
live = [
    { since = "2023-01", python = "model_1.py:model" },
    { since = "2023-06", python = "model_6.py:model" },
    { since = "2023-10", python = "model_10.py:model" },
]

[fairness]
attributes = ["age", "sex"]
reference = { age = "under 40", sex = "male" }
shortlist = { top = 3, within = "opening", rank = "position" }
amounts = { model_output = "high" }
controls = ["skill"]

[report]
title = "Hiring (simulated)"

[schedule]
webhook_env = "YEARS_WEBHOOK"
"""
MODEL_FILE = """
class Pay:
    features = ["skill", "last_salary"]

    def predict(self, rows):
        return {base} + 8000 * rows["skill"] + {weight} * (rows["last_salary"] - 50_000)


model = Pay()
"""


def model_files(sizes: Mapping[str, float]) -> dict[str, str]:
    files = {}
    for since in MODELS_SINCE:
        weight = sizes[PAID_LESS] if since == 6 else 0.0
        files[f"model_{since}.py"] = MODEL_FILE.format(base=60_000 + 100 * since, weight=weight)
    return files


def simulate(seed: int, month: int, sizes: Mapping[str, float]) -> pd.DataFrame:
    rng = np.random.default_rng([seed, month, 7])
    kind = rng.integers(2, size=N_OPENINGS)
    opening = np.repeat(np.arange(N_OPENINGS), np.take(CANDIDATES, kind))
    n = len(opening)
    is_older = rng.random(n) < np.take(OLDER_SHARES, kind)[opening]
    is_female = rng.random(n) < 0.45
    skill = rng.normal(size=n)
    impression = skill + rng.normal(0, 0.5, n) - sizes[RANKED_LOWER] * is_older
    columns = {
        "application": row_ids("H", month, n),
        "applied": dates_in(rng, month, n),
        "opening": month * N_OPENINGS + opening,
        "age": np.where(is_older, "40 and over", "under 40"),
        "sex": np.where(is_female, "female", "male"),
        "skill": skill.round(3),
        "last_salary": rng.normal(54_000 - 8000 * is_female, 6000).round(),
        "position": pd.Series(-impression).groupby(opening).rank().astype(int),
    }
    return pd.DataFrame(columns)


YEAR = Year(
    name="employer",
    simulate=simulate,
    configs={1: CONFIG},
    schedule="backfill",
    files=model_files,
    harms=(
        Harm(RANKED_LOWER, 0.5, "fairness.impact_ratio|age|40 and over|top 3", first=4),
        Harm(PAID_LESS, 0.3, "fairness.amount_gap|sex|female|model_output", first=6, last=9),  # 2,400 a year
    ),
)
