"""A study of the recourse audit."""

import numpy as np

from auditloop.audits.recourse import RecourseConfig, audit_recourse
from honesty.population import DecisionRule, Population
from honesty.trial import Trial


def recourse(kind, seed, harm):
    """A gap in a subgroup is a test with no limit, so its null hypothesis is that the groups are equal."""
    burden_ratio = 1.6 if harm else 1.25
    reach_ratio = 0.6 if harm else 0.8
    result = _audit(kind, seed, burden_ratio, reach_ratio)
    for_subgroups = result
    if not harm:
        for_subgroups = _audit(kind, seed, burden_ratio=1, reach_ratio=1)
    true_burden = {"a": 1, "b": burden_ratio}
    return {
        "Recourse burden, 1.6": Trial.of(result, "burden", true_burden),
        "Recourse reach, 0.6": Trial.of(result, "reach", reach_ratio),
        "Recourse gap in a subgroup": Trial.of(for_subgroups, "gap"),
    }


def _audit(kind, seed, burden_ratio, reach_ratio):
    """The refused are short of income by a log-normal amount, and some can never be accepted."""
    population = Population(kind, 4000, seed)
    rng = population.rng
    refused = population.by_person(rng.random) < 0.5
    sigma = 1.2 if population.is_skewed else 0.5
    shortfall = np.exp(sigma * population.normal())
    shortfall *= population.factor_for_b(burden_ratio)
    has_recourse = population.bernoulli(0.8 * population.factor_for_b(reach_ratio))
    barred = refused & ~has_recourse
    surplus = rng.uniform(0, 10, population.n)
    frame = population.frame(
        thinned=refused & (shortfall > 1.5),
        income=np.where(refused, -shortfall, surplus),
        barred=barred.astype(int),
        x=population.by_person(rng.integers, 3),
    )
    return audit_recourse(
        frame,
        RecourseConfig(fixed=["barred"], workers=1),
        roles=population.roles(favourable=1),
        model=DecisionRule(_accepts, ["income", "barred", "x"]),
        seed=seed,
        reasons=False,
    )


def _accepts(rows):
    has_income = rows["income"] >= 0
    return has_income & (rows["barred"] == 0)
