"""Office visits and hospital stays that are billed at levels, of which some agents raise a share."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from auditloop.datasets.simulate.draws import bernoulli, patient_ids


class _Family(NamedTuple):
    codes: tuple[str, ...]
    prices: tuple[float, ...]
    cuts: tuple[float, ...]  # of the severity, between the levels
    share: float


_VISITS = (
    _Family(("99211", "99212", "99213", "99214", "99215"), (24, 57, 92, 130, 183), (-4.2, -2.4, 0.3, 2.9), 0.85),
    _Family(("99202", "99203", "99204", "99205"), (73, 113, 169, 223), (-2.2, 0.1, 2.3), 0.15),
)
_STAYS = (
    _Family(("293", "292", "291"), (4200, 6100, 9300), (-1.1, 0.8), 0.3),
    _Family(("195", "194", "193"), (4300, 6200, 8900), (-0.9, 1.1), 0.25),
    _Family(("872", "871"), (6700, 11500), (-0.5,), 0.25),
    _Family(("470", "469"), (12700, 20800), (2.6,), 0.2),
)
VISIT_LEVELS = [list(family.codes) for family in _VISITS]
STAY_LEVELS = [list(family.codes) for family in _STAYS]
_CASES_A_PATIENT = 2
_NEW_YEAR = pd.Timestamp("2023-01-01")


def visits(
    agents: int = 60,
    cases: int = 600,
    *,
    raised: Mapping[int, float] | None = None,
    since: int = 1,
    spread: float = 0.05,
    seed: int = 0,
) -> pd.DataFrame:
    """A year of office visits, with about `cases` for each doctor.

    `raised` gives, by a doctor's number from 0, the share of its visits that it bills a level higher from the month
    `since` on. A negative share is billed a level lower. `spread` is the standard deviation between honest
    doctors, in the log odds of a higher level. `due` is the true code, and `overpaid` what that came to.
    """
    return _billed(_VISITS, "D", agents, cases, raised or {}, since, spread, seed, price_sd=0.0)


def stays(
    agents: int = 60,
    cases: int = 2000,
    *,
    raised: Mapping[int, float] | None = None,
    since: int = 1,
    spread: float = 0.05,
    seed: int = 0,
) -> pd.DataFrame:
    """The same for hospital stays. Each hospital has its own price level, and each stay's payment varies."""
    return _billed(_STAYS, "H", agents, cases, raised or {}, since, spread, seed, price_sd=0.15)


def price_list(families: tuple[_Family, ...] = _VISITS + _STAYS) -> pd.DataFrame:
    """`code` and `price`."""
    rows = [pair for family in families for pair in zip(family.codes, family.prices, strict=True)]
    return pd.DataFrame(rows, columns=["code", "price"])


def _billed(
    families: tuple[_Family, ...],
    prefix: str,
    n_agents: int,
    n_cases: int,
    raised: Mapping[int, float],
    since: int,
    spread: float,
    seed: int,
    price_sd: float,
) -> pd.DataFrame:
    """The level is from a cumulative logit, which is not the model that the audit fits."""
    rng = np.random.default_rng(seed)
    sizes = n_cases * rng.lognormal(-0.125, 0.5, n_agents)
    sizes[list(raised)] = n_cases
    agent_of_patient = np.repeat(np.arange(n_agents), np.ceil(sizes / _CASES_A_PATIENT).astype(int))
    n_patients = len(agent_of_patient)
    frailty = rng.normal(rng.normal(0, 0.4, n_agents)[agent_of_patient])
    age = np.clip(rng.normal(70 + 6 * frailty, 5), 18, 100).round()
    conditions = rng.poisson(2 * np.exp(0.3 * frailty))
    risk = 0.04 * (age - 70) + 0.25 * (conditions - 2) + rng.normal(0, 0.5, n_patients)

    patient = rng.integers(n_patients, size=n_patients * _CASES_A_PATIENT)
    agent = agent_of_patient[patient]
    n_rows = len(patient)
    dates = _NEW_YEAR + pd.to_timedelta(np.sort(rng.integers(365, size=n_rows)), "D")
    mixes = rng.dirichlet([20 * family.share for family in families], n_agents)
    family = (rng.random((n_rows, 1)) > mixes.cumsum(axis=1)[agent, :-1]).sum(axis=1)
    severity = risk[patient] + rng.normal(0, spread, n_agents)[agent] + rng.logistic(size=n_rows)
    due = np.zeros(n_rows, dtype=int)
    for number, of_family in enumerate(families):
        due[family == number] = np.searchsorted(of_family.cuts, severity[family == number])

    shares = pd.Series(raised, dtype=float).reindex(range(n_agents), fill_value=0).to_numpy()[agent]
    n_levels = np.array([len(of_family.codes) for of_family in families])
    moved = np.clip(due + np.sign(shares).astype(int), 0, n_levels[family] - 1)
    movable_share = pd.Series(moved != due).groupby(agent).transform("mean").to_numpy()
    is_moved = bernoulli(rng, np.abs(shares) / movable_share.clip(min=1e-9)) & (dates.month >= since)
    level = np.where(is_moved, moved, due)
    first_code = (n_levels.cumsum() - n_levels)[family]
    codes, prices = price_list(families).to_numpy().T
    factor = rng.lognormal(0, price_sd, n_agents)[agent] * rng.lognormal(0, price_sd, n_rows)
    paid = np.round(prices[first_code + level].astype(float) * factor, 2)
    paid_if_due = np.round(prices[first_code + due].astype(float) * factor, 2)
    columns = {
        "claim": [f"C{number:07}" for number in range(1, n_rows + 1)],
        "date": dates,
        "patient": patient_ids(patient),
        "provider": np.array([f"{prefix}{number:03}" for number in range(n_agents)])[agent],
        "age": age[patient],
        "chronic_conditions": conditions[patient],
        "code": codes[first_code + level],
        "paid": paid,
        "admitted": bernoulli(rng, expit(-2 + 0.6 * severity)).astype(np.int8),
        "due": codes[first_code + due],
        "overpaid": np.round(paid - paid_if_due, 2),
    }
    return pd.DataFrame(columns)
