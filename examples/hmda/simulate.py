"""Simulated rows in a public HMDA layout: some of its columns, with its codes. They describe no lender and nobody.

What is planted, at the same income, debts, collateral and product:

- Black applicants have half the odds of approval, and their denials cite credit history more often.
- Hispanic applicants are approved as often as others, and pay a rate spread that is 0.2 points higher.
- Women pay 0.03 points more, which is within the limit. They also withdraw more, which is no denial.
- Age and the tract play no part. Majority-minority tracts have a gap only through who applies there.

Black and Hispanic applicants also have lower incomes and smaller down payments, so their raw gaps are wider.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

BLACK = "Black or African American"
HISPANIC = "Hispanic or Latino"
BLACK_ODDS_RATIO = 0.5
HISPANIC_SPREAD = 0.2
FEMALE_SPREAD = 0.03
RACES = {
    "White": 0.67,
    BLACK: 0.12,
    "Asian": 0.07,
    "American Indian or Alaska Native": 0.01,
    "Joint": 0.02,
    "Race Not Available": 0.11,
}
SEXES = {"Male": 0.37, "Female": 0.27, "Joint": 0.3, "Sex Not Available": 0.06}


def draw(rng: np.random.Generator, shares: dict, rows: int) -> np.ndarray:
    return rng.choice(list(shares), rows, p=list(shares.values()))


def applications(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    """The true figures, before the register bands them or leaves them out."""
    race = draw(rng, RACES, rows)
    hispanic_share = np.where(np.isin(race, ["White", "Race Not Available"]), 0.16, 0.04)
    hispanic = rng.random(rows) < hispanic_share
    minority = hispanic | (race == BLACK)
    loan_type = np.where(rng.random(rows) < 0.12 + 0.12 * minority, draw(rng, {2: 0.7, 3: 0.3}, rows), 1)
    income = rng.lognormal(4.7 - 0.2 * minority, 0.45)
    value = 1000 * income * rng.lognormal(1.3, 0.3, rows)
    ltv = rng.normal(74 + 4 * minority + 14 * (loan_type > 1), 12).clip(20, 100)
    ltv = np.where((loan_type == 1) & (rng.random(rows) < 0.2), 80, ltv)
    return pd.DataFrame(
        {
            "race": race,
            "hispanic": hispanic,
            "sex": draw(rng, SEXES, rows),
            "age": (21 + rng.gamma(3.2, 8, rows)).astype(int),
            "tract": 100 * rng.beta(1.5 + 1.8 * minority, 3 - minority),
            "loan_type": loan_type,
            "purpose": draw(rng, {1: 0.58, 31: 0.18, 32: 0.16, 2: 0.08}, rows),
            "lien": draw(rng, {1: 0.9, 2: 0.1}, rows),
            "occupancy": draw(rng, {1: 0.91, 2: 0.03, 3: 0.06}, rows),
            "income": income,
            "value": value,
            "ltv": ltv,
            "dti": rng.normal(38 + 2 * minority, 10).clip(5, 80).astype(int),
        }
    )


def actions(rng: np.random.Generator, files: pd.DataFrame) -> np.ndarray:
    rows = len(files)
    log_odds = 2.3 + 0.004 * (files["income"] - 110) - 0.025 * (files["ltv"] - 78)
    log_odds -= 0.9 * (files["dti"] > 43) + 1.2 * (files["dti"] >= 50) + 0.5 * (files["dti"] > 60)
    log_odds -= 0.5 * files["purpose"].isin([2, 32]) + 0.4 * (files["lien"] == 2)
    log_odds += np.log(BLACK_ODDS_RATIO) * (files["race"] == BLACK)
    action = np.where(rng.random(rows) < expit(log_odds), draw(rng, {1: 0.96, 2: 0.04}, rows), 3)
    leaves = rng.random(rows) < np.where(files["sex"] == "Female", 0.2, 0.14)
    action = np.where(leaves, draw(rng, {4: 0.75, 5: 0.25}, rows), action)
    return np.where(rng.random(rows) < 0.05, 6, action)


def spreads(rng: np.random.Generator, files: pd.DataFrame) -> pd.Series:
    spread = 0.3 + 0.008 * (files["ltv"] - 78) + 0.9 * (files["lien"] == 2) + 0.4 * (files["occupancy"] == 3)
    spread += 0.3 * (files["loan_type"] == 2) + 0.2 * (files["purpose"] == 32)
    spread += HISPANIC_SPREAD * files["hispanic"] + FEMALE_SPREAD * (files["sex"] == "Female")
    return spread + rng.normal(0, 0.4, len(files))


def reasons(rng: np.random.Generator, files: pd.DataFrame) -> np.ndarray:
    """Up to four different codes for each file, were it denied, and then zeros."""
    chances = np.tile([0.05, 0.04, 0.22, 0.12, 0.07, 0.07, 0.1, 0.005, 0.08], (len(files), 1))
    chances[files["dti"] > 43, 0] = 0.7
    chances[files["race"] == BLACK, 2] = 0.45
    chances[files["ltv"] > 90, 3] = 0.3
    luck = rng.random(chances.shape) / chances
    order = luck.argsort(axis=1)[:, :4]
    is_cited = np.take_along_axis(luck, order, axis=1) < 1
    is_cited[:, 0] = True
    return np.where(is_cited, order + 1, 0)


def register(rows: int = 20_000, seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    files = applications(rng, rows)
    action = actions(rng, files)
    spread = spreads(rng, files)
    cited = reasons(rng, files)
    exempt = rng.random(rows) < 0.02
    purchased = action == 6
    decided = action <= 3

    def reported(figures: pd.Series, is_reported: np.ndarray) -> np.ndarray:
        return np.select([exempt, is_reported], ["Exempt", figures.astype(str)], "NA")

    def midpoint(dollars: pd.Series) -> pd.Series:
        return (dollars // 10_000 * 10_000 + 5000).astype(int)

    dti = files["dti"]
    bands = {"<20%": dti < 20, "20%-<30%": dti < 30, "30%-<36%": dti < 36, ">60%": dti > 60, "50%-60%": dti >= 50}
    banded = pd.Series(np.select(list(bands.values()), list(bands), dti.astype(str)))
    no_ethnicity = purchased | (rng.random(rows) < np.where(files["race"] == "Race Not Available", 0.75, 0.03))
    ethnicity = np.where(files["hispanic"], HISPANIC, "Not Hispanic or Latino")
    lar = {
        "activity_year": draw(rng, {2022: 0.5, 2023: 0.5}, rows),
        "lei": "SIMULATED00000000001",
        "county_code": draw(rng, {"06001": 0.4, "06013": 0.35, "06075": 0.25}, rows),
        "derived_ethnicity": np.where(no_ethnicity, "Ethnicity Not Available", ethnicity),
        "derived_race": np.where(purchased, "Race Not Available", files["race"]),
        "derived_sex": np.where(purchased, "Sex Not Available", files["sex"]),
        "action_taken": action,
        "loan_type": files["loan_type"],
        "loan_purpose": files["purpose"],
        "lien_status": files["lien"],
        "loan_amount": midpoint(files["value"] * files["ltv"] / 100),
        "loan_to_value_ratio": reported(files["ltv"].round(3), decided),
        "interest_rate": reported(((6.2 + spread) * 8).round() / 8, (action <= 2) | purchased),
        "rate_spread": reported(spread.round(3), action <= 2),
        "property_value": reported(midpoint(files["value"]), decided | purchased),
        "occupancy_type": files["occupancy"],
        "income": np.where(rng.random(rows) < 0.03, "NA", files["income"].round().astype(int).astype(str)),
        "debt_to_income_ratio": reported(banded, decided),
        "applicant_age_above_62": np.select([purchased, files["age"] >= 62], ["NA", "Yes"], "No"),
        "denial_reason-1": np.select([exempt, action == 3], [1111, cited[:, 0]], 10),
    }
    for place in (2, 3, 4):
        codes = pd.Series(cited[:, place - 1], dtype="Int64")
        lar[f"denial_reason-{place}"] = codes.where((action == 3) & ~exempt & (codes > 0))
    lar["tract_minority_population_percent"] = files["tract"].round(2).clip(lower=0.01)
    return pd.DataFrame(lar)


if __name__ == "__main__":
    register().to_csv(Path(__file__).with_name("lar.csv"), index=False)
