"""A payer with 24 practices in two specialties, and 9,600 claim lines a month. Cron runs `run` on it.

Each practice sees a panel of 2,000 patients, and honest practices' odds of a code differ by about a tenth. A dishonest
one bills a share of its routine visits as something dearer. The review samples come back after two months.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from years.script import OVERPAID, Effect, Harm, Year
from years.teams.draws import dates_in, row_ids


class Service(NamedTuple):
    """The figures but the price are log odds: of the service against a routine visit, and of an admission after it."""

    price: float
    intercept: float = 0.0
    risk_slope: float = 0.0
    in_geriatrics: float = 0.0
    admission: float = 0.0


SERVICES = {
    "routine visit": Service(80),
    "blood panel": Service(45, -1.0, 0.1),
    "heart failure": Service(900, -1.8, 0.6, 0.3, 2.2),
    "severe diabetes": Service(600, -2.0, 0.5, 0.3, 1.8),
    "genetic panel": Service(2500, -6.8),  # about five lines a month, in all
}
PRACTICES = [f"P{number:02}" for number in range(1, 25)]
N_FAMILY_PRACTICES = 14
PANEL = 2000
N_LINES = 9600
SICKER = Effect("P12 has sicker patients", 0.9, "gaming.excess|practice|p12|heart failure")  # in log odds
CONFIG = """
name = "payer"

[data]
path = "months/*.parquet"
id = "line"
person = "patient"
time = "date"

[report]
title = "Practices' claims (simulated)"
currency = "USD"

[schedule]
webhook_env = "YEARS_WEBHOOK"

[gaming]
agent = "practice"
codes = "service"
peers = "specialty"
covariates = ["age", "conditions_last_year"]
downstream = ["admitted"]
paid = "paid"
"""


class Scheme(NamedTuple):
    practice: str
    service: str
    share: float  # of its routine visits
    first: int
    last: int = 12

    @property
    def harm(self) -> Harm:
        name = f"{self.practice} bills {self.service}"
        key = f"gaming.excess|practice|{self.practice.lower()}|{self.service}"
        also = (f"gaming.*|practice|{self.practice.lower()}|{self.service}",)
        return Harm(name, self.share, key, also, first=self.first, last=self.last, agent=self.practice)


SCHEMES = (
    Scheme("P03", "heart failure", 0.2, first=6),  # which about doubles its rate
    Scheme("P07", "severe diabetes", 0.2, first=1, last=5),
    Scheme("P21", "genetic panel", 0.02, first=3),  # about four lines a month
)


def simulate(seed: int, month: int, sizes: Mapping[str, float]) -> pd.DataFrame:
    names = np.array(list(SERVICES))
    price, intercept, risk_slope, in_geriatrics, admission = np.array(list(SERVICES.values())).T
    n_practices = len(PRACTICES)

    all_year = np.random.default_rng([seed, 0, 3])
    is_geriatric = np.arange(n_practices) >= N_FAMILY_PRACTICES
    volume = all_year.uniform(0.7, 1.3, n_practices)
    mean_frailty = all_year.normal(0.5 * is_geriatric, 0.2)
    frailty = all_year.normal(mean_frailty.repeat(PANEL))
    ages = np.clip(all_year.normal(72 + 5 * frailty, 4), 50, 100).round()
    conditions = all_year.poisson(2 * np.exp(0.3 * frailty))
    habits = all_year.normal(0, 0.07, (n_practices, len(SERVICES)))  # a code's and the routine visit's make 0.1
    habits += np.outer(is_geriatric, in_geriatrics)
    habits[PRACTICES.index("P12"), names == "heart failure"] += sizes[SICKER.name]

    rng = np.random.default_rng([seed, month, 3])
    practice = rng.choice(n_practices, N_LINES, p=volume / volume.sum())
    patient = practice * PANEL + rng.integers(PANEL, size=N_LINES)
    risk = 0.08 * (ages[patient] - 72) + 0.25 * (conditions[patient] - 2)
    utility = intercept + habits[practice] + np.outer(risk, risk_slope)
    utility += rng.gumbel(size=utility.shape)  # a multinomial logit, by the Gumbel-max trick
    needed = utility.argmax(axis=1)
    is_admitted = rng.random(N_LINES) < expit(-2.6 + 0.3 * risk + admission[needed])

    billed = needed.copy()
    draw = rng.random(N_LINES)
    for scheme in SCHEMES:
        is_open_to_it = (practice == PRACTICES.index(scheme.practice)) & (names[needed] == "routine visit")
        billed[is_open_to_it & (draw < sizes[scheme.harm.name])] = list(SERVICES).index(scheme.service)
    price_factor = rng.lognormal(-0.02, 0.2, N_LINES)
    paid = np.round(price[billed] * price_factor, 2)
    due = np.round(price[needed] * price_factor, 2)
    columns = {
        "line": row_ids("L", month, N_LINES),
        "date": dates_in(rng, month, N_LINES),
        "patient": [f"M{number:05}" for number in patient],
        "practice": np.array(PRACTICES)[practice],
        "specialty": np.where(is_geriatric[practice], "geriatrics", "family medicine"),
        "age": ages[patient],
        "conditions_last_year": conditions[patient],
        "service": names[billed],
        "paid": paid,
        "admitted": is_admitted.astype(int),
        OVERPAID: np.round(paid - due, 2),
    }
    return pd.DataFrame(columns)


YEAR = Year(
    name="payer",
    simulate=simulate,
    configs={1: CONFIG},
    schedule="run",
    harms=tuple(scheme.harm for scheme in SCHEMES),
    outliers=(SICKER,),
    review_months=2,
)
