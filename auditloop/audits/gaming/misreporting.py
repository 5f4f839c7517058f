"""The share of an agent's reports that are false (Zapzalka et al., 2025).

A true condition has effects, and a mere code has none. With mu1 and mu0 the mean of a downstream outcome Y with and
without the report among ordinary agents, that share is sum(mu1 - Y) / sum(mu1 - mu0) over the agent's reports.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import t as student

from auditloop.audits.gaming.claims import Comparison
from auditloop.audits.gaming.tallies import adder
from auditloop.core import values
from auditloop.core.errors import InputError, listing
from auditloop.core.stats import ALPHA, at_most, generator, ordinary_variance, share

FIT_ROWS = 100_000  # with the report, and without
MIN_FIT_ROWS = 50
MIN_PATIENTS = 10  # with the report, for an agent
CLEAR = 5  # standard errors of the report's effect


@dataclass(frozen=True)
class _Line:
    """A ridge regression of the downstream outcomes."""

    slopes: np.ndarray
    inverse: np.ndarray
    residuals: np.ndarray

    @classmethod
    def fit(cls, terms: np.ndarray, outcomes: np.ndarray, weight: np.ndarray) -> "_Line":
        weighted = terms.T * (weight / weight.mean())
        inverse = np.linalg.inv(weighted @ terms + np.diag([*[5.0] * (terms.shape[1] - 1), 1e-9]))
        slopes = inverse @ weighted @ outcomes
        return cls(slopes, inverse, outcomes - terms @ slopes)


def read_downstream(frame: pd.DataFrame, names: list[str]) -> np.ndarray:
    columns = []
    for name in names:
        column = frame[name]
        if values.is_numeric(column) or column.isna().all():
            columns.append(np.where(np.isinf(numbers := values.numbers(column)), np.nan, numbers))
        elif len(seen := column.dropna().unique()) <= 8 and {values.meaning(each) for each in seen} <= {"0", "1"}:
            columns.append(values.flags(column))
        else:
            raise InputError(f"gaming.downstream: {name!r} must hold numbers, or yes and no, but has {listing(seen)}.")
    return np.column_stack(columns)


def misreported_shares(
    comparison: Comparison, outcome: int, downstream: np.ndarray, is_ordinary: np.ndarray, seed: int
) -> pd.DataFrame:
    """A row for each agent of the comparison. `downstream` is by row of the frame, and `is_ordinary` by agent."""
    table = pd.DataFrame({"agent": comparison.names})
    if not comparison.binary:
        return table.assign(reason="the outcome is an amount, and not yes or no")
    claims, rng = comparison.claims, generator(seed, "misreporting")
    reported = comparison.rows[comparison.reported(outcome)[0]]
    others = np.setdiff1d(at_most(comparison.rows, 2 * FIT_ROWS, rng), reported, assume_unique=True)
    reported, others = (rows[~np.isnan(downstream[rows]).any(axis=1)] for rows in (reported, others))
    agent = comparison.agent_of(reported)
    table["n"] = np.bincount(agent, minlength=len(table))
    sides = [at_most(rows[is_ordinary[comparison.agent_of(rows)]], FIT_ROWS, rng) for rows in (reported, others)]
    if min(map(len, sides)) < MIN_FIT_ROWS:
        return table.assign(reason="its peers have too few cases to show what the report leads to")

    def terms(rows: np.ndarray) -> np.ndarray:
        return np.column_stack([claims.design.terms[rows], np.ones(len(rows))])

    true, false = (_Line.fit(terms(rows), downstream[rows], claims.weight[rows]) for rows in sides)
    usual = terms(sides[0]).mean(axis=0)
    effect = usual @ (true.slopes - false.slopes)
    # Several downstream outcomes are joined in the sum that tells the two sides apart best (Fisher's discriminant).
    scatter = sum(np.atleast_2d(np.cov(line.residuals.T)) for line in (true, false))
    mix = np.linalg.pinv(scatter + 1e-9 * np.diag(effect**2), hermitian=True) @ effect
    noise = [
        _case_variance(line.residuals @ mix, claims.weight[rows], claims.patient[rows])
        for line, rows in zip((true, false), sides, strict=True)
    ]
    effect_variance = noise[0] * usual @ true.inverse @ usual + noise[1] * usual @ false.inverse @ usual
    if not effect @ mix > (CLEAR + np.sqrt(len(mix)) - 1) * np.sqrt(effect_variance):
        return table.assign(reason="the report has no clear effect on what is downstream")

    weight, matrix = claims.weight[reported], terms(reported)
    by_agent = adder(agent, len(table), weight)
    shortfall, lift = (matrix @ true.slopes - downstream[reported]) @ mix, matrix @ (true.slopes - false.slopes) @ mix
    lifts = by_agent @ lift
    estimate = share(by_agent @ shortfall, lifts)

    cluster, keys = pd.factorize(claims.patient[reported] * len(table) + agent)
    owner = keys % len(table)
    strays = np.bincount(cluster, weight * (shortfall - np.nan_to_num(estimate)[agent] * lift))
    patients, sums = np.bincount(owner, minlength=len(table)), by_agent @ matrix
    own = np.bincount(owner, strays**2, len(table)) * share(patients, patients - 1)
    chance = np.fmax(own, noise[0] * (by_agent @ np.ones(len(agent))) * claims.weight[sides[0]].mean())
    model = noise[0] * (sums @ true.inverse * sums).sum(axis=1)
    model += np.nan_to_num(estimate).clip(0, 1) ** 2 * noise[1] * (sums @ false.inverse * sums).sum(axis=1)
    variance = share(chance + model, lifts**2)

    known = (patients >= MIN_PATIENTS) & (lifts > 0)
    peers = known & is_ordinary
    between = ordinary_variance(estimate[peers], variance[peers].clip(min=1e-12)) if peers.sum() > 2 else 0.0
    error, freedom = np.sqrt(variance + between).clip(min=1e-9), np.maximum(patients - 1, 1)
    reach = student.isf(ALPHA / 2, freedom) * error
    figures = {"share": estimate, "ci_low": estimate - reach, "ci_high": estimate + reach}
    table = table.assign(**{name: np.where(known, figure.clip(0, 1), np.nan) for name, figure in figures.items()})
    table["p_value"] = np.where(known, student.sf(estimate / error, freedom), np.nan)
    return table.assign(reason=pd.Series("it has too few such cases", table.index).mask(known))


def _case_variance(residuals: np.ndarray, weight: np.ndarray, patient: np.ndarray) -> float:
    """What one case adds to the variance of a total, with its weight and its patient's other cases."""
    return float((np.bincount(pd.factorize(patient)[0], weight / weight.mean() * residuals) ** 2).sum() / len(weight))
