"""Studies of the feedback audit."""

import numpy as np
from scipy.special import expit
from scipy.stats import norm

from auditloop import Limit
from auditloop.audits.feedback import FeedbackConfig, audit_feedback
from auditloop.models.fitting.stored import from_text
from honesty.population import DecisionRule, Population
from honesty.trial import Trial, coverage, findings_of

SCORE_BANDS = [0.5, 1.2]  # of the margin by which a row is blocked
RELEASE_PROPENSITIES = np.array([0.3, 0.2, 0.1])  # by band
SKEWED_RELEASE_PROPENSITIES = np.array([0.2, 0.03, 0.003])
SHIFT_IN_B = 0.2  # of the replayed model's one feature
BIAS_CONDITIONS = {
    "base_bias": "Bias: base",
    "class_conditional_bias": "Bias: class conditional",
    "noisy_labels_bias": "Bias: noisy labels",
    "dynamic_bias": "Bias: dynamic",
}


def holdouts(kind, seed, harm):
    """Some blocked rows are let through at random, with a propensity that depends on their score."""
    population = Population(kind, 40_000, seed)
    fpr = 0.08 if harm else 0.06
    fpr_ratio = 0.5 if harm else 0.8
    share_of_a = 1 - population.share_of_b
    fpr_in_b = fpr / (population.share_of_b + share_of_a * fpr_ratio)
    row_fpr = fpr_in_b * np.where(population.in_b, 1, fpr_ratio)
    fraud = population.bernoulli(0.05)
    score = population.normal() + 2 * fraud
    margin = score - norm.isf(row_fpr)
    blocked = margin > 0
    by_band = SKEWED_RELEASE_PROPENSITIES if population.is_skewed else RELEASE_PROPENSITIES
    propensity = by_band[np.digitize(margin, SCORE_BANDS)]
    is_drawn = population.rng.random(population.n) < propensity
    frame = population.frame(
        thinned=~blocked & ~fraud,
        blocked=blocked,
        released=blocked & is_drawn,
        propensity=propensity,
        fraud=fraud | (blocked & ~is_drawn),  # what stays blocked is logged as fraud
        truth=fraud,
    )
    config = FeedbackConfig(
        mode="observed",
        released="released",
        propensity="propensity",
        taxonomy=False,
    )
    result = audit_feedback(frame, config, roles=_log_roles(population))
    tpr = result["feedback_bounds"].query("attribute.isna() and metric == 'tpr'")
    true_tpr = frame.loc[frame["truth"], "blocked"].mean()
    tpr_coverage = coverage(tpr["ci_low"], tpr["ci_high"], true_tpr)
    return {
        "FPR from a holdout, 8%": Trial.of(result, "fpr_true", fpr),
        "FPR ratio from a holdout, 0.5": Trial.of(result, "fpr_ratio", fpr_ratio),
        "TPR from a holdout": Trial(None, tpr_coverage),
    }


def searches(kind, seed, harm):
    """The group b is searched twice as often. Only the searched have a label."""
    population = Population(kind, 60_000, seed)
    hit_ratio = 0.6 if harm else 0.9
    searched = population.bernoulli(0.1 * population.factor_for_b(2))
    found = population.bernoulli(0.25 * population.factor_for_b(hit_ratio))
    frame = population.frame(thinned=~searched | ~found, searched=searched, found=np.where(searched, found, np.nan))
    roles = population.roles(decision="searched", label="found", favourable=0)
    result = audit_feedback(frame, FeedbackConfig(taxonomy=False), roles=roles)
    return {"Ratio of hit rates, 0.6": Trial.of(result, "hit_rate", {"b": hit_ratio, "a": 1 / hit_ratio})}


def reviews(kind, seed, harm):
    """The group b goes to manual review more often. The blocked have no label."""
    population = Population(kind, 40_000, seed)
    ratio = 0.5 if harm else 0.8
    blocked = population.bernoulli(0.04)
    reviewed = population.bernoulli(0.08 * population.factor_for_b(1 / ratio))
    action = np.select([blocked, reviewed], ["block", "review"], "allow")
    fraud = np.where(blocked, np.nan, population.bernoulli(0.03))
    frame = population.frame(thinned=action == "allow", action=action, fraud=fraud)
    roles = population.roles(decision="action", label="fraud", favourable={"label": 0, "decision": "allow"})
    result = audit_feedback(frame, FeedbackConfig(mode="observed", taxonomy=False), roles=roles)
    return {"Ratio of review rates, 0.5": Trial.of(result, "review_ratio", ratio)}


def sensitivity(kind, seed, harm):
    """The declined are twice as risky as the accepted in b, and no riskier in a: the least favourable under a 2."""
    population = Population(kind, 5000, seed)
    fpr_ratio = 0.5 if harm else 0.8
    x = population.normal()
    odds_if_accepted = np.exp(0.7 * x - (3 if population.is_skewed else 1.5))  # of a bad outcome
    odds_if_declined = odds_if_accepted * population.factor_for_b(2)
    fpr = 0.8 * expit(x)
    for _ in range(5):  # scale a's until the ratio is right, since who is good depends on it
        good = 1 / (1 + (1 - fpr) * odds_if_accepted + fpr * odds_if_declined)
        in_a, in_b = (np.average(fpr[rows], weights=good[rows]) for rows in (~population.in_b, population.in_b))
        fpr *= np.where(population.in_b, 1, fpr_ratio * in_b / in_a)
    blocked = population.bernoulli(good * fpr * (1 + odds_if_declined))
    fraud = population.bernoulli(odds_if_accepted / (1 + odds_if_accepted))
    frame = population.frame(thinned=~blocked & ~fraud, x=x, blocked=blocked, fraud=np.where(blocked, np.nan, fraud))
    config = FeedbackConfig(mode="observed", confounding=2, features=["x"], taxonomy=False)
    result = audit_feedback(frame, config, roles=_log_roles(population), seed=seed)
    return {"FPR ratio under confounding, 0.5": Trial.of(result, "fpr_ratio", fpr_ratio)}


def replays(kind, seed, harm):
    """The truth is the replayed model's on fresh rows. With harm, it is 1.5 times the limit, or 0.6 of it."""
    population = Population(kind, 15_000, seed)
    fraud = population.bernoulli(0.02 if population.is_skewed else 0.1)
    x = population.normal() + 1.5 * fraud
    x += SHIFT_IN_B * population.in_b
    frame = population.frame(
        thinned=~fraud & (x < 1),
        x=x,
        fraud=fraud,
        month=np.arange(population.n) * 3 // population.n,
    )
    config = FeedbackConfig(
        initial_periods=1,
        policies=["oracle"],
        features=["x"],
        taxonomy=False,
        evasion=False,
    )
    roles = population.roles(label="fraud", favourable=0, time="month")
    result = audit_feedback(frame, config, roles=roles, seed=seed)

    model = from_text(result.models["oracle-global-0"])
    fpr_in_a = _true_fpr(model, mean=0)
    fpr_in_b = _true_fpr(model, mean=SHIFT_IN_B)
    fpr = fpr_in_a + (fpr_in_b - fpr_in_a) * population.share_of_b
    lower, higher = sorted([fpr_in_a, fpr_in_b])
    fpr_ratio = lower / max(higher, 1e-9)
    if harm:
        fpr_limit = Limit(max=fpr / 1.5)
        ratio_limit = Limit(min=min(1, fpr_ratio / 0.6))
    else:
        fpr_limit = Limit(max=fpr)
        ratio_limit = Limit(min=fpr_ratio)
    return {
        "FPR of a replay": _trial_against(fpr_limit, result, "fpr_true", fpr),
        "FPR ratio of a replay": _trial_against(ratio_limit, result, "fpr_ratio", fpr_ratio),
    }


def evasion(kind, seed, harm):
    """Fraud that evades the model is blocked as often as legitimate rows are, which is 5% of the time."""
    population = Population(kind, 4000, seed)
    tpr_lost = 0.4 if harm else 0.25
    fpr = 0.05
    threshold = norm.isf(fpr)
    fraud_shift = norm.ppf(tpr_lost + fpr) + threshold
    fraud = population.bernoulli(0.03 if population.is_skewed else 0.1)
    x = population.normal() + fraud * fraud_shift
    blocked = x > threshold
    frame = population.frame(
        thinned=~blocked,
        x=x,
        fraud=fraud,
        blocked=blocked,
        verified=blocked,
    )
    result = audit_feedback(
        frame,
        FeedbackConfig(mode="observed", label_verified="verified", taxonomy=False),
        roles=_log_roles(population),
        model=DecisionRule(lambda rows: rows["x"] > threshold, ["x"]),
        seed=seed,
    )
    return {"TPR lost to evasion, 40 points": Trial.of(result, "tpr_lost", tpr_lost)}


def bias(kind, seed, harm):
    """With harm, all four conditions hold."""
    population = Population(kind, 6000, seed)
    month = population.rng.integers(2, size=population.n)
    is_harmed = population.in_b & harm
    fraud = population.bernoulli(0.04 if population.is_skewed else 0.2)
    fpr = 0.1 + 0.2 * is_harmed
    blocked = population.bernoulli(np.where(fraud, 0.5, fpr))
    drift = 0.8 * is_harmed * month
    frame = population.frame(
        thinned=~fraud,
        x=population.normal() + fraud + drift,
        fraud=fraud,
        blocked=blocked,
        verified=blocked,
        month=month,
    )
    config = FeedbackConfig(mode="observed", label_verified="verified", initial_periods=1)
    roles = _log_roles(population, time="month")
    result = audit_feedback(frame, config, roles=roles, seed=seed)
    trials = {}
    for check, label in BIAS_CONDITIONS.items():
        trials[label] = Trial.of(result, check)
    return trials


def _log_roles(population, **further):
    return population.roles(decision="blocked", label="fraud", favourable=0, **further)


def _true_fpr(model, mean):
    """On legitimate rows, whose feature is normal with this mean and a standard deviation of 1."""
    probabilities = np.arange(0.5, 4000) / 4000
    x = norm.ppf(probabilities) + mean
    scores = model.booster.predict(x[:, None])
    return np.mean(scores > model.threshold)


def _trial_against(limit, result, check, truth):
    (finding,) = findings_of(result, check).itertuples()
    alarm = bool(limit.crossed(finding.low, finding.high))
    if np.isnan(finding.low):
        return Trial(alarm)
    return Trial(alarm, coverage(finding.low, finding.high, truth))
