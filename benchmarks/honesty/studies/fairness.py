"""Studies of the fairness audit."""

import numpy as np
from scipy.special import expit

from auditloop import Limit
from auditloop.audits.fairness import FairnessConfig, audit_fairness
from honesty.population import Population
from honesty.trial import Trial, coverage

AGAINST_A = {"group": "a"}
FALSE_DISCOVERY_RATE = 0.05


def selection_rates(kind, seed, harm):
    population = Population(kind, 4000, seed)
    base_rate = 0.1 if population.is_skewed else 0.4
    impact_ratio = 0.6 if harm else 0.8
    refusal_ratio = 1.6 if harm else 1.25
    accepted = population.bernoulli(base_rate * population.factor_for_b(impact_ratio))
    refused = population.bernoulli(base_rate * population.factor_for_b(refusal_ratio))
    roles = population.roles(decision="accepted", favourable=1)
    by_acceptance = audit_fairness(
        population.frame(thinned=accepted, accepted=accepted),
        roles=roles,
    )
    by_refusal = audit_fairness(
        population.frame(thinned=refused, accepted=~refused),
        roles=roles,
        limits={"fairness.refusal_ratio": Limit(max=1.25)},
    )
    return {
        "Impact ratio, 0.6": _ratio_trial(by_acceptance, "impact_ratio", impact_ratio),
        "Ratio of refusals, 1.6": _ratio_trial(by_refusal, "refusal_ratio", refusal_ratio),
    }


def error_rates(kind, seed, harm):
    population = Population(kind, 4000, seed)
    gap = 0.2 if harm else 0.1
    base_rate = 0.02 if population.is_skewed else 0.15
    good = population.bernoulli(0.5)
    is_error = population.bernoulli(base_rate + gap * population.in_b)
    frame = population.frame(
        thinned=is_error,
        good=good,
        accepted=good != is_error,
    )
    roles = population.roles(decision="accepted", label="good", favourable=1)
    result = audit_fairness(frame, roles=roles)
    truth = {"a": -gap, "b": gap}
    return {
        "Gap in wrong refusals, 20 points": Trial.of(result, "wrongly_refused", truth),
        "Gap in wrong acceptances, 20 points": Trial.of(result, "wrongly_accepted", truth),
    }


def calibration(kind, seed, harm):
    population = Population(kind, 4000, seed)
    gap = 0.15 if harm else 0.05
    score = population.normal() - 0.5 * population.in_b
    floor = 0.65 if population.is_skewed else 0.2
    rise = 0.2 if population.is_skewed else 0.5
    rate_in_a = floor + rise * expit(score)
    good = population.bernoulli(rate_in_a + gap * population.in_b)
    roles = population.roles(
        score={"column": "score", "favourable": "high"},
        label="good",
        favourable=1,
    )
    frame = population.frame(thinned=good, score=score, good=good)
    config = FairnessConfig(reference=AGAINST_A)
    result = audit_fairness(frame, config, roles=roles)
    return {"Calibration, 15 points": Trial.of(result, "calibration", gap)}


def linear_control(kind, seed, harm):
    def income_effect(income):
        return income

    trial = _adjusted_odds_ratio(kind, seed, harm, income_effect)
    return {"Odds ratio after a control, 0.5": trial}


def quadratic_control(kind, seed, harm):
    def income_effect(income):
        return 1 + income - 0.7 * income**2

    trial = _adjusted_odds_ratio(kind, seed, harm, income_effect)
    return {"The same, where it acts through a curve": trial}


def amounts(kind, seed, harm):
    population = Population(kind, 3000, seed)
    gap = 0.3 if harm else 0
    income = _confounded_income(population)
    noise = population.normal()
    if population.is_skewed:
        noise = np.exp(noise) / 2
    rate_in_a = 5 - 0.5 * income
    rate = rate_in_a + gap * population.in_b + noise
    frame = population.frame(thinned=rate < 5, income=income, rate=rate)
    config = FairnessConfig(
        controls=["income"],
        amounts={"rate": "low"},
        reference=AGAINST_A,
    )
    result = audit_fairness(frame, config, roles=population.roles(), seed=seed)
    trial = _adjusted_trial(result, "rate", "difference", gap)
    return {"Gap in an amount, 0.3 SD": trial}


def proxies(kind, seed, harm):
    population = Population(kind, 10_000, seed)
    rng = population.rng
    impact_ratio = 0.72 if harm else 0.8
    shape = 2.7 if population.is_skewed else 0.6
    p_b = population.by_person(rng.beta, 0.3, shape)
    in_b = population.by_person(rng.random) < p_b
    rate = 0.7 * np.where(in_b, impact_ratio, 1)
    accepted = population.bernoulli(rate)
    frame = population.frame(
        thinned=accepted,
        accepted=accepted,
        p_a=1 - p_b,
        p_b=p_b,
    )
    roles = population.roles(
        decision="accepted",
        favourable=1,
        proxies={"race": {"a": "p_a", "b": "p_b"}},
    )
    proxies_only = roles.model_copy(update={"protected": []})
    result = audit_fairness(frame, roles=proxies_only)
    trial = _ratio_trial(result, "impact_ratio", impact_ratio)
    return {"Impact ratio by proxies, 0.72": trial}


def denial_reasons(kind, seed, harm):
    """An alarm is any reason whose share differs significantly."""
    population = Population(kind, 3000, seed)
    gap = 0.2 if harm else 0
    base_share = 0.05 if population.is_skewed else 0.3
    denied = population.bernoulli(0.4)
    cites_history = population.bernoulli(base_share + gap * population.in_b)
    cites_debts = population.bernoulli(0.5)
    frame = population.frame(
        thinned=cites_history,
        accepted=~denied,
        first=np.where(denied & cites_history, "history", None),
        second=np.where(denied, np.where(cites_debts, "debts", "collateral"), None),
    )
    config = FairnessConfig(reasons=["first", "second"], reference=AGAINST_A)
    result = audit_fairness(frame, config, roles=population.roles(decision="accepted", favourable=1))
    shares = result["fairness_reasons"].query("group == 'b' and reason != '(none)'")
    truth = gap * (shares["reason"] == "history")
    alarm = bool((shares["q_value"] <= FALSE_DISCOVERY_RATE).any())
    trial = Trial(alarm, coverage(shares["difference_low"], shares["difference_high"], truth))
    return {"A denial reason's share, 20 points": trial}


def _ratio_trial(result, check, b_to_a):
    """Either group may be taken as the reference."""
    truth = {"a": 1 / b_to_a, "b": b_to_a}
    return Trial.of(result, check, truth)


def _confounded_income(population):
    return population.normal() - 0.8 * population.in_b


def _adjusted_odds_ratio(kind, seed, harm, income_effect):
    population = Population(kind, 3000, seed)
    odds_ratio = 0.5 if harm else 1
    income = _confounded_income(population)
    group_effect = np.log(odds_ratio) * population.in_b
    intercept = 2 if population.is_skewed else 0
    log_odds = income_effect(income) + group_effect + intercept
    accepted = population.bernoulli(expit(log_odds))
    frame = population.frame(thinned=accepted, income=income, accepted=accepted)
    config = FairnessConfig(controls=["income"], reference=AGAINST_A)
    roles = population.roles(decision="accepted", favourable=1)
    result = audit_fairness(frame, config, roles=roles, seed=seed)
    return _adjusted_trial(result, "accepted", "odds_ratio", odds_ratio)


def _adjusted_trial(result, outcome, measure, truth):
    """An alarm is a significant gap."""
    adjusted = result["fairness_adjusted"]
    is_outcome = adjusted["outcome"] == outcome
    is_measure = adjusted["measure"] == measure
    (gap,) = adjusted[is_outcome & is_measure].itertuples()
    alarm = gap.q_value <= FALSE_DISCOVERY_RATE
    if np.isnan(gap.estimate):
        return Trial(alarm)
    return Trial(alarm, coverage(gap.ci_low, gap.ci_high, truth))
