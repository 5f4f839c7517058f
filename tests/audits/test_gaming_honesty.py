"""The ranking, flags and intervals, in simulated worlds whose truth is known."""

from importlib.util import find_spec
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from econml.dr import DRLearner
from gaming_worlds import linear, quality, rough
from scipy.special import softmax
from sklearn.linear_model import LinearRegression, LogisticRegression
from support import FULL, only_in_full, require

from auditloop.audits.gaming.config import Baseline, Causal
from auditloop.audits.gaming.methods.common_population.median_test import median_test
from auditloop.audits.gaming.methods.estimators.many_arms import ManyArmLearner
from auditloop.datasets.simulate import reported_probability
from auditloop.stats.random_effects import between_agent_variance

SEEDS = range(20 if FULL else 10)


RIVALS = ["doubly_robust", "s_ipw", "payout"]


def by_agent(result):
    table = result["gaming_agents"]
    return table.set_index(table["agent"].astype(int)).sort_index()


def agents(world, seed=0):
    return by_agent(world.audit(seed, estimators=["doubly_robust"], cases=0))


def audits(make):
    return [make(seed).audit(seed, estimators=RIVALS, cases=0) for seed in SEEDS]


def mean_scores(results):
    rows = []
    for result in results:
        for name, ranking in result["gaming_ranking"].groupby("estimator"):
            rows.append({"name": name, **quality(ranking)})
    return pd.DataFrame(rows).groupby("name").mean()[["ausc", "tau"]]


@pytest.fixture(scope="module")
def linear_audits():
    """By seed. The tests that use it share an xdist group, so that it runs once."""
    return audits(linear)


@pytest.mark.slow
@pytest.mark.xdist_group("gaming_linear")
def test_the_default_meets_its_targets_under_confounding(linear_audits):
    scores = mean_scores(linear_audits)
    assert (scores.loc["doubly_robust"] >= [0.885, 0.76]).all()
    assert (scores.loc["doubly_robust"] > scores.loc["s_ipw"]).all()
    assert scores.loc["payout", "tau"] < 0


@only_in_full
@pytest.mark.slow
def test_the_default_leads_in_the_rough_world_too():
    scores = mean_scores(audits(rough))
    assert (scores.loc["doubly_robust"] > scores.drop("doubly_robust").max()).all()


CAUSAL = [name for name in get_args(Causal) if name != "dragonnet"]


@pytest.mark.parametrize("estimator", [*CAUSAL, pytest.param("dragonnet", marks=pytest.mark.slow)])
def test_each_causal_estimator_undoes_confounding(estimator):
    require(estimator != "dragonnet" or find_spec("torch"), "PyTorch is not installed")
    world = linear(0, confounding=1.5, agents=5, rows=3000)
    result = world.audit(estimators=[estimator], population="all", cases=0)
    ranking = result["gaming_ranking"].sort_values("agent")
    truth = [reported_probability(world.truth, deterrence).mean() for deterrence in world.deterrence]
    adjusted_error = np.abs(ranking["adjusted_rate"] - truth).mean(skipna=False)
    raw_error = np.abs(ranking["observed_rate"] - truth).mean()
    assert ranking["rank"].iloc[0] == 1
    assert adjusted_error < raw_error / 2


def test_dragonnet_trains_on_one_thread_and_leaves_the_users_setting(monkeypatch):
    require(find_spec("torch"), "PyTorch is not installed")
    import torch

    monkeypatch.setattr("auditloop.audits.gaming.methods.estimators.dragonnet.STEPS", 10)
    usual, seen = torch.get_num_threads(), set()
    torch.set_num_threads(3)
    try:
        with torch.nn.modules.module.register_module_forward_hook(lambda *_: seen.add(torch.get_num_threads())):
            linear(0, agents=3, rows=200).audit(estimators=["dragonnet"])
        assert (seen, torch.get_num_threads()) == ({1}, 3)
    finally:
        torch.set_num_threads(usual)


@pytest.mark.slow
def test_every_estimator_ranks_seventy_agents():
    world = linear(0, 0, agents=70, rows=100, deterrence=[0.5] + [500] * 69)
    ranking = world.audit(estimators=[*CAUSAL, *get_args(Baseline)], cases=0)["gaming_ranking"]
    assert ranking["rank"].notna().all()
    assert set(ranking.query("agent == '0' and rank == 1")["estimator"]) >= set(CAUSAL)


def test_the_learner_for_many_arms_gives_econmls_own_effects():
    frame = linear(0, agents=6).frame
    models = {"model_regression": LinearRegression(), "model_propensity": LogisticRegression(), "random_state": 0}
    given = {"W": frame[["x1", "x2"]], "sample_weight": frame["x1"].abs(), "inference": None}
    ours, theirs = (
        learner(**models).fit(frame["reported"], frame["agent"], **given).const_marginal_effect()
        for learner in (ManyArmLearner, DRLearner)
    )
    assert ours == pytest.approx(theirs)


@pytest.mark.slow
@pytest.mark.parametrize("make", [linear, rough] if FULL else [linear])
def test_equal_deterrence_is_quiet_under_strong_confounding(make):
    assert np.mean([agents(make(seed, 3, deterrence=[50] * 20), seed)["flagged"].any() for seed in SEEDS]) <= 0.1


@only_in_full
@pytest.mark.slow
def test_a_harmless_spread_between_large_agents_is_rarely_flagged():
    """Fewer than 800 agents cannot tell a rate of 1% from a lower one."""
    flagged = distinguishable = 0
    for seed in range(40):
        deterrence = 50 * np.random.default_rng(seed).lognormal(0, 0.3, 20)
        table = agents(linear(seed, 1, rows=10_000, deterrence=deterrence), seed)
        flagged += table["flagged"].sum()
        distinguishable += (table["excess"] > 2 * table["standard_error"]).sum()
    assert flagged <= 0.01 * 800 < 0.1 * 800 < distinguishable


@pytest.mark.parametrize("spread", [0, 1, 2])
def test_the_common_population_keeps_to_its_half_of_the_false_alarms(spread):
    """Twenty normal rates, whose spread is in standard errors. The test on own cases has the other half of 5%."""
    alarms = []
    for rate in np.random.default_rng(0).normal(0, np.hypot(1, spread), (3000, 20)):
        test = median_test(rate, variance=np.ones(20), effective_n=np.full(20, 2000))
        alarms.append(not test.p_value.min() > 0.025 / 20)  # a NaN counts as an alarm
    assert np.mean(alarms) <= 0.025


def test_outliers_on_either_side_do_not_widen_the_spread():
    excess = np.random.default_rng(0).normal(0, np.hypot(1, 2), 2000)
    excess[:200] = 30
    excess[200:300] = -30
    assert between_agent_variance(excess, np.ones(2000)) == pytest.approx(4, rel=0.15)


def test_three_gamers_among_seventeen_are_flagged():
    flags = np.array([agents(linear(seed, deterrence=[5] * 3 + [200] * 17), seed)["flagged"] for seed in SEEDS])
    assert flags[:, :3].all(axis=1).mean() >= 0.9
    assert flags[:, 3:].sum() <= 0.1 * flags.sum()


@pytest.mark.slow
@pytest.mark.xdist_group("gaming_linear")
def test_intervals_cover_the_true_adjusted_rates_and_ranks(linear_audits):
    rates, ranks = [], []
    for seed, result in zip(SEEDS, linear_audits, strict=True):
        world = linear(seed)
        centres = 2 * (np.arange(20) / 19 - 0.5)
        x = world.frame[["x1", "x2"]].to_numpy()
        propensity = softmax(-((x[:, :, None] - centres) ** 2).sum(axis=1) / 2, axis=1)
        overlap = 1 / (1 / propensity).sum(axis=1)
        reported = [reported_probability(world.truth, deterrence) for deterrence in world.deterrence]
        truth = np.average(reported, axis=1, weights=overlap)
        table = by_agent(result)
        rates += list((table["ci_low"] <= truth) & (truth <= table["ci_high"]))
        ranks += list((table["rank_low"] <= table.index + 1) & (table.index + 1 <= table["rank_high"]))
    assert 0.90 <= np.mean(rates) <= 0.99
    assert np.mean(ranks) >= 0.90


@pytest.mark.slow
def test_small_agents_do_not_top_the_list_by_luck():
    by_rate = by_rank = 0
    for seed in range(10):
        world = linear(seed, 0, rows=2000, deterrence=[25] + [200] * 19)
        world.frame = world.frame[(world.frame["agent"] < 8) | (world.frame.index % 2000 < 25)]
        table = agents(world, seed)
        by_rate += table["adjusted_rate"].idxmax() >= 8
        by_rank += table["rank"].idxmin() >= 8
    assert by_rank <= 1 < 5 <= by_rate


def test_the_ranking_survives_a_wrong_outcome_model():
    """Agent 0 inflates only its rare sickest cases, along a covariate that predicts nothing for anyone else."""
    rng, n = np.random.default_rng(0), 60_000
    world = linear(0, 0, agents=6, rows=n // 6)
    agent = world.frame["agent"].to_numpy()
    x = rng.normal(np.where(agent == 0, -1.0, 0.3))
    probability = np.where(agent == 0, np.where(x > 0, 0.6, 0.1), 0.22 + 0.005 * agent)
    world.frame = pd.DataFrame({"agent": agent, "x": x, "reported": rng.random(n) < probability})
    table = agents(world)
    assert (table["raw_rank"][0], table["rank"][0]) == (6, 1)
