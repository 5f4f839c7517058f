import sys
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from gaming_worlds import linear, rough
from scipy.stats import spearmanr

from auditloop import InputError, Roles
from auditloop.audits.gaming import GamingConfig, audit_gaming
from auditloop.audits.gaming.methods.robustness import sensitivity
from auditloop.datasets.simulate import claims, plans

pytestmark = pytest.mark.quick

CLAIMS = {"agent": "plan", "outcome": "coded", "covariates": ["age", "chronic_conditions", "admissions_last_year"]}


@pytest.fixture(scope="module")
def frame():
    return claims(30_000)


@pytest.fixture(scope="module")
def result(frame):
    config = GamingConfig(**CLAIMS, payment=3000, review=3, cases=7)
    side = plans().assign(noise=np.random.default_rng(0).random(20))
    return audit_gaming(frame, config, roles=Roles(time="year", person="patient"), attributes=side)


def test_the_planted_plans_lead_the_review_list(frame, result):
    worst = set(plans()["plan"][:3])
    agents, review = result["gaming_agents"], result["gaming_review"]
    assert set(agents["agent"][:3]) == set(agents.query("flagged")["agent"]) == set(review["agent"]) == worst
    assert agents["p_top"].sum() == pytest.approx(3)
    cases = frame.iloc[review["row"]]
    assert (len(cases), cases["coded"].min()) == (21, 1)
    assert cases[["plan", "patient"]].to_numpy().tolist() == review[["agent", "id"]].to_numpy().tolist()


def test_figures_for_the_investigator_follow_their_formulas(frame, result):
    agents = result["gaming_agents"].set_index("agent")
    observed = frame.groupby("plan")["coded"].mean()[agents.index]
    np.testing.assert_allclose(agents["observed_rate"], observed)
    np.testing.assert_allclose(agents["excess_payment"], 3000 * agents["n"] * (observed - agents["expected_rate"]))
    np.testing.assert_allclose(agents["deterrence_low"], 1 / (2 * observed**2))
    assert (agents["deterrence_low"] <= plans().set_index("plan")["deterrence"][agents.index] + 10).all()
    top, ratio = agents.iloc[0], agents["adjusted_rate"].iloc[0] / agents["adjusted_rate"].median()
    assert top["e_value"] == pytest.approx(ratio + np.sqrt(ratio * (ratio - 1)))
    assert 1 < top["e_value_flag"] < top["e_value"]
    assert agents["imbalance_after"].max() < 0.25 < agents["imbalance_before"].max()


def test_pairwise_effects_are_differences_of_one_vector(result):
    pairs, rate = result["gaming_pairs"], result["gaming_agents"].set_index("agent")["adjusted_rate"]
    assert len(pairs) == 20 * 19 / 2
    np.testing.assert_allclose(pairs["effect"], pairs["agent"].map(rate) - pairs["other"].map(rate))


def test_correlations_with_a_side_table_are_spearmans(result):
    table = result["gaming_attributes"].set_index("attribute")
    both = result["gaming_agents"].merge(plans(), left_on="agent", right_on="plan")
    assert table.loc["deterrence", "rho"] == pytest.approx(spearmanr(-both["rank"], both["deterrence"]).statistic)
    assert table.loc["deterrence", "q_value"] < 0.05 < table.loc["noise", "q_value"]


def test_dropping_the_confounder_moves_the_ranks_and_dropping_noise_does_not():
    world = rough(0)
    table = audit_gaming(world.frame, world.config().model_copy(update={"sensitivity": True}))["gaming_sensitivity"]
    moves = (table["rank"] - table["rank_without"]).abs().groupby(table["dropped"]).mean()
    assert moves["noise"] < 1 < 2 < moves["x1"]


def test_among_many_covariates_a_few_are_refitted_and_the_rest_rank_as_if_they_were(monkeypatch):
    """Three confounders, of which two refits can take only some. The truth is a refit without each covariate."""
    rng = np.random.default_rng(0)
    agent = rng.integers(12, size=960)
    case_mix = rng.normal(0, [0.5, 0.3, 0.3, 0, 0], (12, 5))
    x = rng.normal(case_mix[agent])
    amount = 20 + x @ [3, 2, -2, 1, 0] + 0.2 * agent + rng.normal(0, 0.3, len(agent))
    frame = pd.DataFrame(x).add_prefix("x").assign(constant=1, agent=agent, amount=amount)
    config = GamingConfig(agent="agent", outcome="amount", covariates=list(frame)[:6], estimators=["doubly_robust"])
    truth = audit_gaming(frame, config)["gaming_sensitivity"]

    refit = Mock(wraps=sensitivity.refit_rates)
    monkeypatch.setattr(sensitivity, "refit_rates", refit)
    monkeypatch.setattr(sensitivity, "MAX_REFITS", 2)
    table = audit_gaming(frame, config)["gaming_sensitivity"]
    assert refit.call_count == 2
    pd.testing.assert_frame_equal(table.drop(columns="rank_without"), truth.drop(columns="rank_without"))
    moves = (truth["rank_without"] - truth["rank"]).abs().groupby(truth["dropped"]).mean()
    errors = (table["rank_without"] - truth["rank_without"]).abs().groupby(truth["dropped"]).mean()
    assert moves[["x0", "x1", "x2"]].min() > 1
    assert errors["x0"] == 0
    assert errors.max() <= 0.5


def test_only_a_real_change_between_periods_is_marked(frame, result):
    assert not result["gaming_periods"]["changed"].any()
    turned = (frame["plan"] == "H001") & (frame["year"] == 2023) & (frame.index % 4 == 0)
    changed = audit_gaming(
        frame.assign(coded=frame["coded"] | turned), GamingConfig(**CLAIMS, sensitivity=False), roles=Roles(time="year")
    )["gaming_periods"].query("changed")
    assert changed[["agent", "period"]].to_numpy().tolist() == [["H001", "2023"]]


def test_repeated_rows_of_a_patient_add_no_certainty():
    world = linear(0, agents=6)
    once = world.frame.assign(patient=range(3000))
    config = GamingConfig(agent="agent", outcome="reported", covariates=["x1", "x2"], sensitivity=False)

    def width(rows, **roles):
        table = audit_gaming(rows, config, roles=Roles(**roles))["gaming_agents"]
        return (table["ci_high"] - table["ci_low"]).mean()

    repeated = pd.concat([once] * 4, ignore_index=True)
    assert width(repeated, person="patient") == pytest.approx(width(once), rel=0.15)
    assert width(repeated) == pytest.approx(width(once), rel=0.15)  # the column of people is found unasked
    assert width(repeated, person=False) == pytest.approx(width(once) / 2, rel=0.2)


def test_a_risk_score_and_a_second_outcome_with_gaps():
    world, rng = linear(0, agents=8, rows=1500), np.random.default_rng(1)
    inflation = np.where(world.frame["agent"] == 2, 1.4, 1)
    frame = world.frame.assign(score=rng.gamma(4, (1 + 3 * world.truth) * inflation / 4))
    frame["reported"] = frame["reported"].mask(frame.index % 10 == 0)
    result = audit_gaming(frame, GamingConfig(agent="agent", outcome=["score", "reported"], covariates=["x1", "x2"]))
    assert result["gaming_summary"][["binary", "n_skipped"]].to_numpy().tolist() == [[False, 0], [True, 1200]]
    (flagged,) = result["gaming_agents"].query("outcome == 'score' and flagged").itertuples()
    assert flagged.agent == "2"
    assert flagged.adjusted_rate / result["gaming_summary"]["median_rate"][0] == pytest.approx(1.4, abs=0.08)


def test_a_frozen_population_hides_a_shift_in_the_cases():
    before, after = linear(0, 0, agents=5, rows=4000), linear(1, 0, agents=5, rows=12_000)
    sicker = after.frame[np.random.default_rng(0).random(60_000) < 1 / (1 + np.exp(-after.frame["x1"]))]

    def level(frame, baseline=None):
        return audit_gaming(frame, before.config(), baseline=baseline)["gaming_agents"]["adjusted_rate"].mean()

    assert level(sicker) - level(before.frame) > 0.03
    assert level(sicker, before.frame) == pytest.approx(level(before.frame), abs=0.012)


def test_hundreds_of_agents_get_a_stable_population():
    result = linear(0, agents=200, rows=300).audit(estimators=["doubly_robust"])
    assert result["gaming_summary"]["population"][0] == "stable"
    assert quality_of(result) > 0.6


def quality_of(result):
    ranked = result["gaming_agents"].dropna(subset="rank")
    return spearmanr(ranked["rank"], ranked["agent"].astype(int)).statistic


def test_baselines_rank_everyone_and_flag_nobody():
    world = linear(0, agents=6, deterrence=[2] + [200] * 5)
    table = world.audit(estimators=["payout", "random", "knn", "isolation_forest"])["gaming_ranking"]
    assert table.groupby("estimator")["rank"].agg(sorted).tolist() == [[1, 2, 3, 4, 5, 6]] * 4
    assert not table["flagged"].any()
    payout = table[table["estimator"] == "payout"]
    assert payout["observed_rate"].is_monotonic_decreasing


def test_dragonnet_without_pytorch_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"pip install '\.\[torch\]'"):
        linear(0).audit(estimators=["dragonnet"])


@pytest.mark.parametrize(
    ("outcome", "message"), [([1, 2], r"Set gaming\.positive"), ([-1.0, 2.5, 3, 4], "not negative; 2,500 rows")]
)
def test_an_outcome_that_could_be_misread_is_refused(outcome, message):
    world = linear(0)
    world.frame["reported"] = np.resize(outcome, len(world.frame))
    with pytest.raises(InputError, match=message):
        world.audit()
