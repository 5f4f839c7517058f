"""Studies of the checks on the score itself. Scores are normal, so that the true AUC, KS and PSI have closed forms."""

import numpy as np
from scipy.optimize import brentq
from scipy.stats import norm

from auditloop import Limit
from auditloop.audits import About, Reading
from auditloop.audits.fairness import FairnessConfig, audit_fairness
from auditloop.audits.fairness.methods.discrimination import discrimination
from auditloop.audits.fairness.methods.group_score import GroupScore
from auditloop.audits.fairness.methods.population_stability import population_stability
from auditloop.audits.fairness.score_rows import drift_readings
from auditloop.audits.fairness.score_watch import auc_watch, drift_watch, reading_of
from auditloop.stats.sampling import Sampling
from honesty.population import Population
from honesty.studies.monitor import _monitor, _run
from honesty.trial import Trial, coverage

CONFIG = FairnessConfig(reference={"group": "a"})
SCORE = {"column": "score", "favourable": "high"}
AUC_OF_A = 0.8
ANOTHER_SEED = 10**6
ROWS_A_MONTH = 2000


def auc_gap(kind, seed, harm):
    population = Population(kind, 4000, seed)
    gap = 0.15 if harm else 0.05
    aucs = np.array([AUC_OF_A, AUC_OF_A - gap])
    frame = _labelled_scores(population, aucs)
    result = audit_fairness(frame, CONFIG, roles=population.roles(score=SCORE, label="good", favourable=1))
    groups = result["fairness_scores"].set_index("group").loc[["a", "b"]]
    ks = 2 * norm.cdf(_separation(aucs) / 2) - 1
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


def pooled_scores(kind, seed, harm):
    """The monitor's warnings in any of 12 months of 2,000 rows, which all share one baseline of that size."""
    shift = shift_for(0.3 if harm else 0.1)
    aucs = np.array([AUC_OF_A, AUC_OF_A - (0.15 if harm else 0.05)])
    earlier = Population(kind, ROWS_A_MONTH, seed + ANOTHER_SEED)
    baseline = _of_group(_scores(earlier, 0), "b", earlier)
    drift_runs = []
    auc_runs = []
    for month in range(1, 13):
        population = Population(kind, ROWS_A_MONTH, [seed, month])
        scores, sampling = _of_group(_scores(population, shift), "b", population)
        stability = population_stability(scores, sampling, *baseline)
        of_b = GroupScore("group", "b", len(scores), 0, n_judged=1, stability=stability)
        readings = list(map(reading_of, drift_readings([of_b], 0.1)))
        drift_runs.append(_run(month, drift_watch(readings, is_logged=True), Limit(max=0.1)))
        auc_runs.append(_run(month, _auc_watch(population, aucs), Limit(max=0.05)))
    return {
        "Monitor: gap in AUC, 0.15": _pooled_trial(auc_runs),
        "Monitor: drift, PSI 0.3": _pooled_trial(drift_runs),
    }


def _auc_watch(population, aucs):
    frame = _labelled_scores(population, aucs)
    readings = []
    for group, rows in frame.groupby("group"):
        scores, sampling = _of_group(rows, group, population)
        found = discrimination(scores, rows["good"].to_numpy(), sampling)
        if found:
            about = About.one_group("group", group)
            reading = Reading(about, found.auc, len(rows), error=found.standard_error, is_reference=group == "a")
            readings.append(reading)
    return auc_watch(readings if len(readings) == 2 else [], is_fixed=True, labelled="all")


def _of_group(frame, group, population):
    rows = frame[frame["group"] == group]
    person = rows["who"].to_numpy() if population.is_clustered else None
    return rows["score"].to_numpy(), Sampling(rows["weight"].to_numpy(), person)


def _pooled_trial(runs):
    months = _monitor([run for run in runs if run.watched[0].watch.readings])
    return Trial(bool((months["status"] == "warn").any()))


def _labelled_scores(population, aucs):
    good = population.bernoulli(0.9 if population.is_skewed else 0.7)
    score = population.normal() + good * _separation(aucs)[population.in_b.astype(int)]
    return population.frame(thinned=good, score=score, good=good)


def _separation(auc):
    """Between the means of two normal distributions of variance 1."""
    return np.sqrt(2) * norm.ppf(auc)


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
