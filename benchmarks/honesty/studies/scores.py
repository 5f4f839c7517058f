"""Studies of the checks on the score itself. Scores are normal, so that the true AUC, KS and PSI have closed forms."""

import numpy as np
from scipy.optimize import brentq
from scipy.stats import norm

from auditloop.audits.fairness import FairnessConfig, audit_fairness
from honesty.population import Population
from honesty.trial import Trial, coverage

CONFIG = FairnessConfig(reference={"group": "a"})
SCORE = {"column": "score", "favourable": "high"}
AUC_OF_A = 0.8
ANOTHER_SEED = 10**6


def auc_gap(kind, seed, harm):
    population = Population(kind, 4000, seed)
    gap = 0.15 if harm else 0.05
    aucs = np.array([AUC_OF_A, AUC_OF_A - gap])
    separations = np.sqrt(2) * norm.ppf(aucs)
    good = population.bernoulli(0.9 if population.is_skewed else 0.7)
    score = population.normal() + good * separations[population.in_b.astype(int)]
    frame = population.frame(thinned=good, score=score, good=good)
    result = audit_fairness(frame, CONFIG, roles=population.roles(score=SCORE, label="good", favourable=1))
    groups = result["fairness_scores"].set_index("group").loc[["a", "b"]]
    ks = 2 * norm.cdf(separations / 2) - 1
    of_b = groups.loc["b"]
    alarm = Trial.of(result, "auc_gap").alarm
    return {
        "Gap in AUC, 0.15": Trial(alarm, coverage(of_b["auc_gap_low"], of_b["auc_gap_high"], -gap)),
        "A group's AUC": Trial(None, coverage(groups["ci_low"], groups["ci_high"], aucs)),
        "A group's KS": Trial(None, coverage(groups["ks_low"], groups["ks_high"], ks)),
    }


def drift(kind, seed, harm):
    """Only group b shifts."""
    shift = shift_for(0.3 if harm else 0.1)
    population = Population(kind, 4000, seed)
    result = audit_fairness(
        _scores(population, shift),
        CONFIG,
        roles=population.roles(score=SCORE),
        baseline=_scores(Population(kind, 4000, seed + ANOTHER_SEED), 0),
    )
    of_b = result["fairness_scores"].set_index("group").loc["b"]
    truth = psi_of_shift(shift, int(of_b["psi_bins"]))
    covered = coverage(of_b["psi_corrected_low"], of_b["psi_corrected_high"], truth)
    return {"Drift of a group's score, PSI 0.3": Trial(Trial.of(result, "score_drift").alarm, covered)}


def psi_of_shift(shift, n_bins=10):
    """Of a standard normal score, over its quantiles."""
    edges = norm.ppf(np.linspace(0, 1, n_bins + 1))
    shares = np.diff(norm.cdf(edges - shift))
    return np.sum((shares - 1 / n_bins) * np.log(shares * n_bins))


def shift_for(psi):
    return brentq(lambda shift: psi_of_shift(shift) - psi, 0, 2)


def _scores(population, shift):
    score = population.normal() - shift * population.in_b
    thinned = score > 0
    if population.is_skewed:
        score = np.exp(score)
    return population.frame(thinned=thinned, score=score)
