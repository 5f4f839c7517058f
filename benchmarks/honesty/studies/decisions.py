"""Studies of decisions that are no plain yes or no."""

import numpy as np
import pandas as pd
from scipy.stats import norm

from auditloop.audits.fairness import FairnessConfig, audit_fairness
from honesty.population import Population
from honesty.trial import Trial

TIERS = ["approve", "refer", "decline"]
LIST_SIZE = 10
TOP = 2


def tiers(kind, seed, harm):
    """Both groups are declined alike. The gap is in who is referred."""
    impact_ratio = 0.6 if harm else 0.8
    shortfall_ratio = 1.6 if harm else 1.25
    population = Population(kind, 4000, seed)
    base_rate = 0.1 if population.is_skewed else 0.4
    by_approval = _audit_tiers(population, base_rate * population.factor_for_b(impact_ratio), declined=0.4)
    by_referral = _audit_tiers(population, 1 - 0.2 * population.factor_for_b(shortfall_ratio), declined=0.05)
    return {
        "Impact ratio at a tier, 0.6": _trial(by_approval, "impact_ratio", "approve", impact_ratio),
        "Ratio of falling short of a tier, 1.6": _trial(
            by_referral, "refusal_ratio", "worse than approve", shortfall_ratio
        ),
    }


def _audit_tiers(population, approved, declined):
    draw = norm.cdf(population.normal())
    decision = np.select([draw < approved, draw < 1 - declined], TIERS[:2], TIERS[2])
    frame = population.frame(thinned=decision == "approve", decision=decision)
    return audit_fairness(frame, roles=population.roles(decision="decision", tiers=TIERS))


class Price:
    features = ("income", "district")

    def predict(self, rows):
        return 5 - 0.5 * rows["income"] + rows["district"]


def model_amounts(kind, seed, harm):
    """Income is a control, and district a proxy. With no harm, the gap is at the limit of 0.1 standard deviations."""
    population = Population(kind, 3000, seed)
    gap = 0.4 if harm else 0.1
    income = population.normal() - 0.8 * population.in_b
    district = population.normal()
    variance = 1
    if population.is_skewed:
        district = np.exp(district / 2)
        variance = np.exp(0.25) * np.expm1(0.25)
    standard_deviation = np.sqrt(0.5**2 + variance)
    district += gap * standard_deviation * population.in_b
    frame = population.frame(thinned=district < 0.5, income=income, district=district)
    config = FairnessConfig(controls=["income"], amounts={"model_output": "low"}, reference={"group": "a"})
    result = audit_fairness(frame, config, roles=population.roles(), model=Price(), seed=seed)
    return {"Gap in a model's amount, 0.4 SD": Trial.of(result, "amount_gap", gap)}


def shortlists(kind, seed, harm):
    """Group b is mostly on the longer lists. On every list, its chance of a place is the same multiple of a's."""
    population = Population(kind, 6000, seed)
    rng = population.rng
    impact_ratio = 0.55 if harm else 0.8
    is_crowded = rng.random(population.n) < np.where(population.in_b, 0.7, 0.3)
    shuffled = rng.permutation(population.n)
    position = pd.Series(is_crowded[shuffled]).groupby(is_crowded[shuffled]).cumcount().to_numpy()
    number = position[np.argsort(shuffled)] // np.where(is_crowded, 2 * LIST_SIZE, LIST_SIZE)
    lists = 2 * number + is_crowded
    is_top = _systematic_sample(lists, population.factor_for_b(impact_ratio), rng)
    rank = pd.Series(rng.random(population.n) - is_top).groupby(lists).rank()
    frame = population.frame(thinned=lists % 3 == 0, requisition=lists, rank=rank)
    config = FairnessConfig(shortlist={"top": TOP, "within": "requisition", "rank": "rank"})
    result = audit_fairness(frame, config, roles=population.roles())
    return {"Impact ratio in the top k, 0.55": _trial(result, "impact_ratio", f"top {TOP}", impact_ratio)}


def _systematic_sample(lists, size, rng):
    """TOP rows of each list, with probabilities in proportion to `size`."""
    shuffled = pd.DataFrame({"list": lists, "size": size}).sample(frac=1, random_state=rng)
    by_list = shuffled.groupby("list")["size"]
    probability = TOP * shuffled["size"] / by_list.transform("sum")
    start = rng.random(lists.max() + 1)[shuffled["list"]]
    end = probability.groupby(shuffled["list"]).cumsum() + start
    is_drawn = np.floor(end) > np.floor(end - probability)
    return is_drawn.sort_index().to_numpy()


def _trial(result, check, detail, b_to_a):
    """Either group may be taken as the reference."""
    findings = result["findings"]
    of_step = {"findings": findings[findings["detail"] == detail]}
    return Trial.of(of_step, check, {"a": 1 / b_to_a, "b": b_to_a})
