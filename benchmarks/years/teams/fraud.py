"""A fraud team that screens 20,000 applications a month, of which 1.5% are fraud. Cron runs `backfill` on it.

Its models block about 4% of the good ones. One block in ten is let through at random, and only those and the accepted
get a label. April's model leans on how long an address has been held, which is longer for older customers, and
September's does so no more. From October good customers look riskier to any of them. Applications just
under the cutoff go to manual review, and amounts are lognormal, larger for fraud.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from years.script import Delivery, Effect, Harm, Year
from years.teams.draws import dates_in

N_APPLICATIONS = 20_000
FRAUD_RATE = 0.015
RELEASE_RATE = 0.1
CUTOFF = 1.75  # of a score that is standard normal among good customers
REVIEW_FROM = 1.5
SIGNALS = ("velocity", "device_risk", "email_risk")
# By its first month, each model's weights on the signals.
MODELS = {1: (0.6, 0.64, 0.48), 4: (0.64, 0.6, 0.48), 9: (0.64, 0.48, 0.6)}
OLDER_BLOCKED = "a new model blocks older customers more"
SETTLED = "older customers have held their addresses longer"
CONFIG = """
name = "fraud"

[data]
path = "months/*.parquet"
id = "application"
time = "applied"
protected = ["age"]
bins = { age = [50] }
decision = "decision"
tiers = ["allow", "review", "block"]
label = "fraud"
favourable = { decision = ["allow", "review"], label = 0, prediction = 0 }

[model]
live = [
    { since = "2023-01", python = "model_1.py:model" },
    { since = "2023-04", python = "model_4.py:model" },
    { since = "2023-09", python = "model_9.py:model" },
]

[fairness]

[feedback]
mode = "observed"
released = "released"
propensity = "release_probability"
amount = "amount"
margin = 0.05
features = ["velocity", "device_risk", "email_risk", "long_at_address"]
evasion = false  # so small a model truly fails it, in the quiet year too

[report]
title = "Application screening (simulated)"
currency = "EUR"

[schedule]
webhook_env = "YEARS_WEBHOOK"
"""
MODEL_FILE = """
class Screen:
    weights = {weights}
    features = list(weights)

    def predict(self, rows):
        score = sum(weight * rows[name] for name, weight in self.weights.items())
        return (score > {cutoff}).astype(int)


model = Screen()
"""


def _weights(since: int, sizes: Mapping[str, float]) -> dict[str, float]:
    weights = dict(zip(SIGNALS, MODELS[since], strict=True))
    weights["long_at_address"] = sizes[OLDER_BLOCKED] if since == 4 else 0.0
    return weights


def model_files(sizes: Mapping[str, float]) -> dict[str, str]:
    files = {}
    for since in MODELS:
        files[f"model_{since}.py"] = MODEL_FILE.format(weights=_weights(since, sizes), cutoff=CUTOFF)
    return files


def simulate(seed: int, month: int, sizes: Mapping[str, float]) -> pd.DataFrame:
    rng = np.random.default_rng([seed, month, 2])
    n = N_APPLICATIONS
    age = np.clip(rng.gamma(9, 4.7, n), 18, 90).round()
    is_fraud = rng.random(n) < FRAUD_RATE
    rows = pd.DataFrame({"application": month * n + np.arange(n), "applied": dates_in(rng, month, n), "age": age})
    for signal in SIGNALS:
        rows[signal] = rng.normal(1.2 * is_fraud, 1)
    rows["velocity"] += sizes["good customers are blocked more"] + sizes["velocity counted twice"]
    rows = rows.round(dict.fromkeys(SIGNALS, 3))
    is_settled = rng.random(n) < 0.1 + sizes[SETTLED] * (age >= 50)
    rows["long_at_address"] = is_settled.astype(int)

    live_since = max(since for since in MODELS if since <= month)
    score = sum(weight * rows[name] for name, weight in _weights(live_since, sizes).items())
    is_blocked = score > CUTOFF
    is_released = is_blocked & (rng.random(n) < RELEASE_RATE)
    rows["decision"] = np.select([is_blocked, score > REVIEW_FROM], ["block", "review"], "allow")
    rows["released"] = is_released.astype(int)
    rows["release_probability"] = np.where(is_blocked, RELEASE_RATE, np.nan)
    rows["fraud"] = np.where(is_blocked & ~is_released, np.nan, is_fraud)
    rows["amount"] = rng.lognormal(5 + 0.5 * is_fraud, 1).round(2)
    return rows


YEAR = Year(
    name="fraud",
    simulate=simulate,
    configs={1: CONFIG},
    schedule="backfill",
    files=model_files,
    harms=(
        Harm(SETTLED, 0.75, "feedback.base_bias|age", ("feedback.*_bias|age",)),
        Harm(
            OLDER_BLOCKED,
            0.4,  # of the score: false positive rates of 8.1% and 4.5%, and 5.4% in all
            "feedback.fpr_ratio|age",
            (
                "fairness.refusal_ratio|age|50 and over",
                "fairness.refusal_ratio|age|50 and over|worse than allow",  # 13.6% against 8.3%
                "feedback.review_ratio|age",
            ),
            first=4,
            last=8,
        ),
        Harm("good customers are blocked more", 0.55, "feedback.fpr_true", first=10),  # a rate of 8.1%
    ),
    deliveries=(Delivery(2, flaw=Effect("velocity counted twice", 1.0, "feedback.fpr_true"), withdrawn=6),),
)
