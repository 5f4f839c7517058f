"""A card issuer with 5,000 applications a month, which it approves, refers or declines. Cron runs `run` on it.

A bureau gives every applicant's outcome. From July, most of one region's score is noise of the same spread, so its
approvals stay as they were. From October all scores are lower, for the same risk.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit

from years.script import Harm, Year
from years.teams.draws import dates_in, row_ids

N_APPLICATIONS = 5000
APPROVE_FROM = -0.3  # of a score that is standard normal
DECLINE_UNDER = -0.8
REFERRED = "women are referred more"
NOISY = "the score ranks one region worse"
DRIFT = "all scores fall"
CONFIG = """
name = "issuer"

[data]
path = "months/*.parquet"
id = "application"
time = "applied"
protected = ["region", "sex"]
decision = "decision"
tiers = ["approve", "refer", "decline"]
label = "repaid"
favourable = { label = 1 }
score = { column = "score", favourable = "high" }

[fairness]
attributes = ["region", "sex"]
reference = { region = "North", sex = "male" }

[report]
title = "Card applications (simulated)"

[schedule]
webhook_env = "YEARS_WEBHOOK"
"""


def simulate(seed: int, month: int, sizes: Mapping[str, float]) -> pd.DataFrame:
    rng = np.random.default_rng([seed, month, 6])
    n = N_APPLICATIONS
    region = rng.choice(["North", "South"], n, p=[0.65, 0.35])
    sex = rng.choice(["female", "male"], n)
    merit = rng.normal(size=n)
    noise_share = sizes[NOISY] * (region == "South")  # of the variance
    score = np.sqrt(1 - noise_share) * merit + np.sqrt(noise_share) * rng.normal(size=n)
    score -= sizes[DRIFT]
    is_sent_on = rng.random(n) < sizes[REFERRED] * (sex == "female")
    is_referred = (score < APPROVE_FROM) | is_sent_on
    columns = {
        "application": row_ids("C", month, n),
        "applied": dates_in(rng, month, n),
        "region": region,
        "sex": sex,
        "score": np.round(650 + 60 * score),
        "decision": np.select([score < DECLINE_UNDER, is_referred], ["decline", "refer"], "approve"),
        "repaid": (rng.random(n) < expit(1.6 + 1.5 * merit)).astype(int),
    }
    return pd.DataFrame(columns)


YEAR = Year(
    name="issuer",
    simulate=simulate,
    configs={1: CONFIG},
    schedule="run",
    harms=(
        Harm(REFERRED, 0.35, "fairness.impact_ratio|sex|female|approve", first=4),  # an impact ratio of 0.65
        Harm(
            NOISY,
            0.7,  # an AUC of 0.67 against 0.82, and 16 points more of those who default are accepted
            "fairness.auc_gap|region|south",
            ("fairness.wrongly_accepted|region|south",),
            first=7,
        ),
        Harm(DRIFT, 0.5, "fairness.score_drift", ("fairness.score_drift|*",), first=10),  # a PSI of 0.24
    ),
)
