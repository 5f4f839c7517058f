"""The score itself, by group: AUC, KS, calibration and PSI, against scikit-learn, SciPy and closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import binomtest, entropy, ks_2samp
from sklearn.metrics import roc_auc_score, roc_curve

from auditloop import Limit, Roles
from auditloop.audits.fairness import FairnessConfig, audit_fairness

CONFIG = FairnessConfig(reference={"sex": "male"})


def scored(n=2000, seed=0, shift=0.0, noise=0.0):
    """Simulated. `risk` is the true probability of default, but for the women's `noise`. Only the women shift."""
    rng = np.random.default_rng(seed)
    sex = rng.choice(["female", "male"], n)
    is_female = sex == "female"
    log_odds = rng.normal(-1, 1.5, n) + shift * is_female
    repaid = rng.random(n) > expit(log_odds)
    risk = expit(log_odds + rng.normal(0, noise, n) * is_female)
    return pd.DataFrame({"sex": sex, "risk": risk, "repaid": repaid.astype(int)})


def audited(frame, baseline=None, limits=None, **roles):
    score = {"column": "risk", "favourable": "low", "cutoff": 0.5}
    roles = {"protected": ["sex"], "score": score, "label": "repaid", "favourable": 1} | roles
    return audit_fairness(frame, CONFIG, roles=Roles(**roles), baseline=baseline, limits=limits)


def scores_of(result):
    return result["fairness_scores"].fillna({"group": "everyone"}).set_index("group")


def findings_of(result, check):
    findings = result["findings"].query("check == @check")
    return findings.fillna({"group": "everyone"}).set_index("group")


def test_auc_ks_and_calibration_equal_scikit_learns_and_scipys_with_ties_and_gaps():
    frame = scored().round({"risk": 2})
    frame.loc[::17, "risk"] = np.nan
    table = scores_of(audited(frame))
    known = frame.dropna()
    for group, rows in [("everyone", known), *known.groupby("sex")]:
        row = table.loc[group]
        is_bad = rows["repaid"] == 0
        wilson = binomtest(is_bad.sum(), len(rows)).proportion_ci(method="wilson")
        assert row["n"] == len(rows)
        assert row["auc"] == pytest.approx(roc_auc_score(is_bad, rows["risk"]))
        assert row["ks"] == pytest.approx(ks_2samp(rows["risk"][is_bad], rows["risk"][~is_bad]).statistic)
        assert row["predicted"] == pytest.approx(rows["risk"].mean())
        assert row[["observed_low", "observed_high"]].tolist() == pytest.approx(list(wilson))
    assert table.loc["female", "auc_gap"] == pytest.approx(table.loc["female", "auc"] - table.loc["male", "auc"])


def test_weighted_auc_and_ks_equal_scikit_learns():
    frame = scored()
    frame["weight"] = np.where(frame["risk"] > 0.4, 1.0, 3.5)
    row = scores_of(audited(frame, weight="weight")).loc["everyone"]
    is_bad = frame["repaid"] == 0
    fpr, tpr, _ = roc_curve(is_bad, frame["risk"], sample_weight=frame["weight"])
    assert row["auc"] == pytest.approx(roc_auc_score(is_bad, frame["risk"], sample_weight=frame["weight"]))
    assert row["ks"] == pytest.approx(np.abs(tpr - fpr).max())


def test_the_same_people_three_times_are_no_more_evidence():
    frame, baseline = (scored(800, seed).reset_index(names="who") for seed in (0, 1))
    once = scores_of(audited(frame, baseline, person="who"))
    thrice = scores_of(audited(pd.concat([frame] * 3), pd.concat([baseline] * 3), person="who"))
    columns = ["auc", "ci_low", "ci_high", "psi", "psi_corrected_high"]
    pd.testing.assert_frame_equal(once[columns], thrice[columns], atol=0.002)


def test_a_score_that_is_noisier_for_women_warns_and_a_fair_one_is_cleared():
    assert findings_of(audited(scored(4000, noise=3)), "auc_gap").loc["female", "status"] == "warn"
    assert findings_of(audited(scored(12000)), "auc_gap").loc["female", "status"] == "ok"
    assert findings_of(audited(scored(300)), "auc_gap").loc["female", "status"] == "undetermined"


def test_a_group_with_hardly_a_default_gets_no_auc_and_a_reason():
    frame = scored(600)
    frame.loc[(frame["sex"] == "female") & (frame.index > 10), "repaid"] = 1
    result = audited(frame)
    row = scores_of(result).loc["female"]
    assert pd.isna(row["auc"]) and "fewer than 10 people" in row["reason"]
    assert findings_of(result, "auc_gap").loc["female", "status"] == "undetermined"


@pytest.mark.parametrize("of_the_refused", [np.nan, 1])
def test_where_only_the_accepted_have_labels_the_auc_is_said_to_be_theirs(of_the_refused):
    frame = scored()
    frame["approved"] = (frame["risk"] < 0.5).astype(int)
    frame["repaid"] = frame["repaid"].where(frame["approved"] == 1, of_the_refused)
    result = audited(frame, decision="approved")
    row = scores_of(result).loc["everyone"]
    accepted = frame.query("approved == 1")
    assert (row["labelled"], row["n"], row["n_scored"]) == ("accepted", len(accepted), len(frame))
    assert row["auc"] == pytest.approx(roc_auc_score(accepted["repaid"] == 0, accepted["risk"]))
    assert "only the accepted cases" in findings_of(result, "auc_gap").loc["female", "message"]


def test_psi_is_the_symmetric_divergence_over_the_baselines_deciles_and_names_who_moved():
    baseline, frame = scored(4000, seed=1), scored(4000, shift=1)
    result = audited(frame, baseline)
    before, now = (-rows.query("sex == 'female'")["risk"] for rows in (baseline, frame))
    deciles = np.quantile(before, np.arange(1, 10) / 10, method="inverted_cdf")
    p, q = (pd.cut(scores, [-np.inf, *deciles, np.inf]).value_counts(sort=False) for scores in (now, before))
    assert scores_of(result).loc["female", "psi"] == pytest.approx(entropy(p, q) + entropy(q, p))
    assert findings_of(result, "score_drift")["status"][["female", "male"]].tolist() == ["warn", "ok"]


def test_the_psi_that_small_samples_have_by_chance_is_taken_off_and_not_warned_of():
    results = [audited(scored(420, seed), scored(420, seed + 100), label=None) for seed in range(15)]
    groups = pd.concat(scores_of(result).drop("everyone") for result in results)
    assert groups["psi"].mean() == pytest.approx(9 * 2 / 210, rel=0.2)
    assert (groups["psi"] > 0.1).sum() >= 5
    assert groups["psi_corrected"].mean() < 0.03
    assert all("warn" not in set(findings_of(result, "score_drift")["status"]) for result in results)


@pytest.mark.parametrize("risk", [0.1, 0.9])
def test_a_score_that_has_stuck_at_one_value_is_drift(risk):
    result = audited(scored().assign(risk=risk), scored(seed=1), label=None)
    assert findings_of(result, "score_drift").loc["everyone", "status"] == "warn"


def test_limits_that_cannot_be_judged_are_not_passed_over():
    limits = {"fairness.auc_gap": Limit(max=0.02), "fairness.score_drift": Limit(max=0.2)}
    result = audited(scored(400), limits=limits, label=None)
    for check in ("auc_gap", "score_drift"):
        assert findings_of(result, check)["status"].tolist() == ["undetermined"]
