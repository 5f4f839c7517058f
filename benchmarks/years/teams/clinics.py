"""A payer that watches the levels of 30 doctors' office visits, 9,000 a month. Cron runs `run` on it.

Honest doctors' odds of a higher level differ by about a twentieth, and one always bills low. The review samples come
back after two months, with the code that was due.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit

from years.script import DUE, OVERPAID, Effect, Harm, Year
from years.teams.draws import dates_in, row_ids

CODES = np.array(["99212", "99213", "99214", "99215"])
PRICES = np.array([57.0, 92.0, 130.0, 183.0])
CUTS = [-2.0, 0.5, 3.0]  # of the severity, between the levels
DOCTORS = [f"D{number:02}" for number in range(1, 31)]
LOW_BILLER = "D20"
PANEL = 1500
N_VISITS = 9000
SICKER = Effect("D12 has sicker patients", 1.2, "gaming.excess|doctor|d12|levels")  # in log odds
CONFIG = """
name = "clinics"

[data]
path = "months/*.parquet"
id = "visit"
person = "patient"
time = "date"

[report]
title = "Levels of office visits (simulated)"
currency = "USD"

[schedule]
webhook_env = "YEARS_WEBHOOK"

[gaming]
agent = "doctor"
codes = "code"
levels = [["99212", "99213", "99214", "99215"]]
prices = "fees.csv"
covariates = ["age", "conditions_last_year"]
downstream = ["later_cost"]
"""


def raising(doctor: str, share: float, **months: int) -> Harm:
    about = f"doctor|{doctor.lower()}|levels"
    also = (f"gaming.overpayment|{about}",)
    return Harm(f"{doctor} raises visits", share, f"gaming.excess|{about}", also, agent=doctor, **months)


HARMS = (raising("D03", 0.3, first=6), raising("D07", 0.35, last=5))


def simulate(seed: int, month: int, sizes: Mapping[str, float]) -> pd.DataFrame:
    n_doctors = len(DOCTORS)
    all_year = np.random.default_rng([seed, 0, 4])
    volume = all_year.uniform(0.7, 1.3, n_doctors)
    frailty = all_year.normal(all_year.normal(0, 0.3, n_doctors).repeat(PANEL))
    ages = np.clip(all_year.normal(68 + 6 * frailty, 5), 18, 100).round()
    conditions = all_year.poisson(2 * np.exp(0.3 * frailty))
    habits = all_year.normal(0, 0.05, n_doctors)

    rng = np.random.default_rng([seed, month, 4])
    doctor = rng.choice(n_doctors, N_VISITS, p=volume / volume.sum())
    names = np.array(DOCTORS)[doctor]
    patient = doctor * PANEL + rng.integers(PANEL, size=N_VISITS)
    severity = 0.04 * (ages[patient] - 68) + 0.25 * (conditions[patient] - 2) + rng.logistic(size=N_VISITS)
    severity += sizes[SICKER.name] * (names == "D12")
    due = np.searchsorted(CUTS, severity + habits[doctor])
    draw = rng.random(N_VISITS)
    billed = due - ((names == LOW_BILLER) & (draw < 0.3))
    for harm in HARMS:
        billed += (names == harm.agent) & (draw < sizes[harm.name])
    billed = billed.clip(0, len(CODES) - 1)
    columns = {
        "visit": row_ids("V", month, N_VISITS),
        "date": dates_in(rng, month, N_VISITS),
        "patient": [f"M{number:05}" for number in patient],
        "doctor": names,
        "age": ages[patient],
        "conditions_last_year": conditions[patient],
        "code": CODES[billed],
        "later_cost": rng.gamma(4, 500 * expit(severity / 2)).round(),
        DUE: CODES[due],
        OVERPAID: PRICES[billed] - PRICES[due],
    }
    return pd.DataFrame(columns)


def files(sizes: Mapping[str, float]) -> dict[str, str]:
    return {"fees.csv": pd.DataFrame({"code": CODES, "price": PRICES}).to_csv(index=False)}


YEAR = Year(
    name="clinics",
    simulate=simulate,
    configs={1: CONFIG},
    schedule="run",
    harms=HARMS,
    outliers=(SICKER,),
    files=files,
    review_months=2,
)
