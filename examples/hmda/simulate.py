"""Simulated rows in the public HMDA layout: some of its columns, with its codes. They describe no lender and nobody.

Black applicants are approved 0.72 times as often as others. Women are approved as often as men, and withdraw more.
"""

from pathlib import Path

import numpy as np
import pandas as pd

RACES = {
    "White": 0.58,
    "Black or African American": 0.12,
    "Asian": 0.07,
    "American Indian or Alaska Native": 0.01,
    "Joint": 0.03,
    "Race Not Available": 0.19,
}
SEXES = {"Male": 0.35, "Female": 0.25, "Joint": 0.3, "Sex Not Available": 0.1}
ETHNICITIES = {"Not Hispanic or Latino": 0.68, "Hispanic or Latino": 0.14, "Ethnicity Not Available": 0.18}
AGES = {
    "<25": 0.04,
    "25-34": 0.24,
    "35-44": 0.24,
    "45-54": 0.18,
    "55-64": 0.13,
    "65-74": 0.08,
    ">74": 0.03,
    "8888": 0.06,
}


def register(rows: int = 20_000, seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)

    def draw(shares: dict) -> np.ndarray:
        return rng.choice(list(shares), rows, p=list(shares.values()))

    race, sex, ethnicity, age = map(draw, (RACES, SEXES, ETHNICITIES, AGES))
    approved = rng.random(rows) < np.where(race == "Black or African American", 0.72 * 0.85, 0.85)
    action = np.where(approved, draw({1: 0.95, 2: 0.05}), 3)
    action = np.where(rng.random(rows) < np.where(sex == "Female", 0.3, 0.12), draw({4: 0.75, 5: 0.25}), action)
    action = np.where((age == "8888") & (rng.random(rows) < 0.8), 6, action)
    debt = rng.normal(38, 9, rows).astype(int)
    bands = np.select([debt < 20, debt < 30, debt < 36, debt > 49], ["<20%", "20%-<30%", "30%-<36%", "50%-60%"], "")
    exempt, priced = rng.random(rows) < 0.03, np.isin(action, [1, 2, 6])
    return pd.DataFrame(
        {
            "activity_year": draw({2022: 0.5, 2023: 0.5}),
            "lei": "SIMULATED00000000001",
            "county_code": draw({"06001": 0.4, "06013": 0.35, "06075": 0.25}),
            "derived_ethnicity": ethnicity,
            "derived_race": race,
            "derived_sex": sex,
            "action_taken": action,
            "loan_purpose": draw({1: 0.6, 31: 0.25, 32: 0.15}),
            "lien_status": draw({1: 0.9, 2: 0.1}),
            "loan_amount": (rng.lognormal(12.7, 0.5, rows) // 10_000 * 10_000 + 5000).astype(int),
            "interest_rate": np.select(
                [exempt, priced], ["Exempt", rng.normal(6, 0.7, rows).round(3).astype(str)], "NA"
            ),
            "income": np.where(rng.random(rows) < 0.05, "NA", rng.lognormal(4.7, 0.5, rows).astype(int).astype(str)),
            "debt_to_income_ratio": np.select([exempt, bands != ""], ["Exempt", bands], debt.astype(str)),
            "applicant_race-1": pd.Series(race).map(dict(zip(RACES, [5, 3, 2, 1, 5, 6], strict=True))),
            "co-applicant_race-1": np.where(sex == "Joint", 5, 8),
            "applicant_race_observed": draw({1: 0.05, 2: 0.85, 3: 0.1}),
            "applicant_sex": pd.Series(sex).map(dict(zip(SEXES, [1, 2, 1, 3], strict=True))),
            "co-applicant_sex": np.where(sex == "Joint", 2, 5),
            "applicant_age": age,
            "co-applicant_age": np.where(sex == "Joint", age, "9999"),
            "denial_reason-1": np.select([exempt, action == 3], [1111, rng.integers(1, 10, rows)], 10),
            "tract_minority_population_percent": rng.uniform(5, 95, rows).round(2),
        }
    )


if __name__ == "__main__":
    register().to_csv(Path(__file__).with_name("lar.csv"), index=False)
