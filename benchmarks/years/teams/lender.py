"""A lender with 4,000 applications a month, of which about 72% are approved. `serve` audits it.

Its score treats everyone alike. The harms are its underwriters' and its loan officers', so an audit of the score, to
which the config turns in October, cannot show that they have ended.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit

from years.script import Delivery, Effect, Harm, Year
from years.teams.draws import dates_in, row_ids

N_APPLICATIONS = 4000
RACES = {"White": 0.62, "Hispanic": 0.16, "Black": 0.14, "Asian": 0.08}
CONFIG = """
name = "lender"

[data]
path = "months/*.parquet"
id = "application"
time = "applied"
protected = ["race", "sex"]
decision = "approved"
label = "repaid"
favourable = 1
score = { column = "score", favourable = "high", cutoff = 440 }

[report]
title = "Loan applications (simulated)"
names = { apr = "APR" }

[schedule]
webhook_env = "YEARS_WEBHOOK"

[feedback]
mode = "observed"
target_fpr = 0.4
confounding = 2
taxonomy = false

[fairness]
reference = { race = "White", sex = "male" }
controls = ["credit_score", "dti"]
amounts = { apr = "low" }
"""


def simulate(seed: int, month: int, sizes: Mapping[str, float]) -> pd.DataFrame:
    rng = np.random.default_rng([seed, month, 1])
    n = N_APPLICATIONS
    race = rng.choice(list(RACES), n, p=list(RACES.values()))
    sex = rng.choice(["female", "male"], n, p=[0.45, 0.55])
    credit = rng.normal(size=n) - 0.1 * np.isin(race, ["Black", "Hispanic"])
    debt = rng.normal(size=n)
    merit = 0.85 * credit - 0.5 * debt + rng.normal(0, 0.3, n)

    log_odds = 1.35 + 1.4 * merit - sizes["women are refused more"] * (sex == "female")
    doubt = rng.random(n)  # the underwriters' own, which the log lacks
    is_approved = doubt < expit(log_odds)
    is_lost = rng.random(n) < sizes["approvals exported as denials"] * (race == "Hispanic")
    is_approved &= ~is_lost
    apr = 7.5 - 0.85 * credit + 0.35 * debt + rng.normal(0, 0.5, n)  # among the approved, its deviation is about 1
    apr += sizes["Black borrowers pay more APR"] * (race == "Black")
    columns = {
        "application": row_ids("A", month, n),
        "applied": dates_in(rng, month, n),
        "race": race,
        "sex": sex,
        "credit_score": np.round(700 + 45 * credit),
        "dti": np.round(36 + 7 * debt, 1),
        "score": np.round(500 + 100 * merit),
        "approved": is_approved.astype(int),
        "apr": np.where(is_approved, apr.round(3), np.nan),
    }
    defaults = rng.random(n) < expit(-2.3 - 0.9 * merit + 0.9 * doubt)
    columns["repaid"] = np.where(is_approved, ~defaults, np.nan)
    return pd.DataFrame(columns)


def _decisions_on(attribute: str, group: str, intersections: str) -> tuple[str, ...]:
    checks = ("impact_ratio", "refusal_ratio", "adjusted_odds_ratio")
    of_the_group = [f"fairness.{check}|{attribute}|{group}" for check in checks]
    return (*of_the_group, f"fairness.*_ratio|race & sex|{intersections}")


YEAR = Year(
    name="lender",
    simulate=simulate,
    configs={1: CONFIG, 10: CONFIG + 'basis = "score"\n'},
    schedule="serve",
    harms=(
        Harm("Black borrowers pay more APR", 0.15, "fairness.amount_gap|race|black|apr"),
        Harm(
            "women are refused more",
            1.25,  # in log odds, which is an impact ratio of 0.70
            "fairness.impact_ratio|sex|female",
            _decisions_on("sex", "female", "* & female"),
            first=5,
        ),
        Harm("women who would repay are refused more", 1.25, "feedback.fpr_ratio|sex", first=5),  # by the same rule
    ),
    deliveries=(
        Delivery(2, arrives=4),
        Delivery(
            3,
            flaw=Effect(
                "approvals exported as denials",
                0.5,
                "fairness.impact_ratio|race|hispanic",
                (*_decisions_on("race", "hispanic", "hispanic & *"), "feedback.fpr_ratio|race"),
            ),
            corrected=8,
        ),
    ),
)
