"""Studies of the gaps after controls, of a score's calibration, of proxies, and of the search for another model."""

import numpy as np
from scipy.special import expit
from scipy.stats import norm

from auditloop import Model
from auditloop.audits.alternatives import AlternativesConfig, audit_alternatives
from auditloop.audits.fairness import FairnessConfig, audit_fairness
from honesty.draws import Draw, Trial, covers

AGAINST_A = {"group": "a"}


def _adjusted(result, outcome, measure, truth):
    """An alarm is a significant gap."""
    (row,) = result["fairness_adjusted"].query("outcome == @outcome and measure == @measure").itertuples()
    return Trial(row.q_value <= 0.05, None if np.isnan(row.estimate) else covers(row.ci_low, row.ci_high, truth))


def _controlled(kind, seed, harm, shape):
    draw = Draw(kind, 3000, seed)
    income, odds_ratio = draw.normal() - 0.8 * draw.b, 0.5 if harm else 1
    accepted = draw.happens(expit(shape(income) + np.log(odds_ratio) * draw.b + 2 * draw.is_skewed))
    config = FairnessConfig(controls=["income"], reference=AGAINST_A)
    roles = draw.roles(decision="accepted", favourable=1)
    result = audit_fairness(draw.table(accepted, income=income, accepted=accepted), config, roles=roles, seed=seed)
    return _adjusted(result, "accepted", "odds_ratio", odds_ratio)


def controls(kind, seed, harm):
    return {"Odds ratio after a control, 0.5": _controlled(kind, seed, harm, lambda income: income)}


def curved_controls(kind, seed, harm):
    trial = _controlled(kind, seed, harm, lambda income: 1 + income - 0.7 * income**2)
    return {"The same, where it acts through a curve": trial}


def amounts(kind, seed, harm):
    draw, gap = Draw(kind, 3000, seed), 0.3 if harm else 0
    income, noise = draw.normal() - 0.8 * draw.b, draw.normal()
    rate = 5 - 0.5 * income + gap * draw.b + (np.exp(noise) / 2 if draw.is_skewed else noise)
    config = FairnessConfig(controls=["income"], amounts={"rate": "low"}, reference=AGAINST_A)
    result = audit_fairness(draw.table(rate < 5, income=income, rate=rate), config, roles=draw.roles(), seed=seed)
    return {"Gap in an amount, 0.3 SD": _adjusted(result, "rate", "difference", gap)}


def calibration(kind, seed, harm):
    draw, gap = Draw(kind, 4000, seed), 0.15 if harm else 0.05
    score = draw.normal() - 0.5 * draw.b
    good = draw.happens((0.65 + 0.2 * expit(score) if draw.is_skewed else 0.2 + 0.5 * expit(score)) + gap * draw.b)
    roles = draw.roles(score={"column": "score", "favourable": "high"}, label="good", favourable=1)
    result = audit_fairness(draw.table(good, score=score, good=good), FairnessConfig(reference=AGAINST_A), roles=roles)
    return {"Calibration, 15 points": Trial.of(result, "calibration", gap)}


def proxies(kind, seed, harm):
    draw, ratio = Draw(kind, 10_000, seed), 0.72 if harm else 0.8
    chance = draw.by_person(draw.rng.beta(0.3, 2.7 if draw.is_skewed else 0.6, draw.n + 1))
    is_b = draw.by_person(draw.rng.random(draw.n + 1)) < chance
    accepted = draw.happens(0.7 * np.where(is_b, ratio, 1))
    frame = draw.table(accepted, accepted=accepted, p_a=1 - chance, p_b=chance)
    roles = draw.roles(decision="accepted", favourable=1, proxies={"race": {"a": "p_a", "b": "p_b"}})
    result = audit_fairness(frame, roles=roles.model_copy(update={"protected": []}))
    return {"Impact ratio by proxies, 0.72": Trial.of(result, "impact_ratio", {"a": 1 / ratio, "b": ratio})}


class Scorecard:
    features = ("skill", "postcode")

    def predict(self, rows):
        return expit(1.5 * rows["skill"] + 0.3 * rows["postcode"])


def alternatives(kind, seed, harm):
    """The champion leans on a postcode that predicts nothing. With harm, that goes with the group."""
    draw = Draw(kind, 8000, seed)
    skill, postcode = draw.normal(), draw.normal() - 2.5 * draw.b * harm
    good = norm.cdf(draw.normal()) < expit(1.5 * skill + 2 * draw.is_skewed)
    frame = draw.table(good, skill=skill, postcode=postcode, good=good)
    roles, model = draw.roles(label="good", favourable=1), Model(Scorecard(), threshold=0.5)
    result = audit_alternatives(frame, AlternativesConfig(max_candidates=4), roles=roles, model=model, seed=seed)
    return {"A less discriminatory model": Trial.of(result, "gain")}
