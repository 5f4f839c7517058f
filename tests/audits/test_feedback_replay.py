import json

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from support import FULL, Rule, finding, only_in_full

from auditloop import InputError, Model, Roles
from auditloop.audits.feedback import FeedbackConfig, audit_feedback
from auditloop.audits.feedback.methods.fpr_ratio import fpr_ratio
from auditloop.audits.feedback.report.reasons import REASONS
from auditloop.audits.recourse import RecourseConfig
from auditloop.datasets.simulate import fraud_log
from auditloop.models.fitting import threads
from auditloop.models.fitting.stored import from_text
from auditloop.stats.proportions import wilson
from auditloop.stats.sampling import Sampling

ROLES = Roles(
    protected=["customer_age"],
    bins={"customer_age": [50]},
    label="fraud_bool",
    favourable=0,
    time="month",
    person=False,
    exclude=["branch", "check_waived"],
)


def replay(log, seed=0, **settings):
    config = FeedbackConfig(**{"taxonomy": False, "evasion": False} | settings)
    return audit_feedback(log, config, roles=ROLES, seed=seed, recourse=RecourseConfig(min_support=0.2, max_length=1))


def everyone(result):
    return result["feedback_rounds"][lambda rows: rows["attribute"].isna()]


@pytest.fixture(scope="module")
def small():
    return fraud_log(16_000, prevalence=0.05)


@pytest.mark.slow
def test_selective_labels_hide_a_rising_fpr_and_two_policies_cure_it():
    rows, seeds = (400_000, range(5)) if FULL else (200_000, range(1))
    rounds = pd.concat(everyone(replay(fraud_log(rows, seed=seed), seed)) for seed in seeds)
    mean = rounds.groupby(["policy", "round"])[["fpr_true", "fpr_perceived", "tpr_true"]].mean()
    for policy in ("assume_unfavourable", "drop"):
        assert mean.loc[(policy, 3), "fpr_true"] >= 2 * mean.loc[(policy, 0), "fpr_true"]
        assert mean.loc[policy, "fpr_perceived"].to_numpy() == pytest.approx(0.05, abs=0.001)
    for policy in ("worst_case", "explore"):
        assert mean.loc[policy, "fpr_true"].to_numpy() == pytest.approx(0.05, abs=0.01)
        assert (mean.loc[policy, "tpr_true"] - mean.loc["oracle", "tpr_true"]).abs().max() <= 0.03


@only_in_full  # the test above is a replay of the same kind
@pytest.mark.slow
def test_at_six_percent_fraud_the_recommendation_weighs_what_worst_case_gives_up():
    log = fraud_log(200_000, prevalence=0.06)
    result = replay(log, policies=["assume_unfavourable", "explore", "worst_case"])
    policies = result["feedback_policies"].set_index("policy")
    assert policies.loc["worst_case", "fpr_true"] < 0.03
    assert policies["recommended"].idxmax() == "explore"
    recommendation = finding(result, "recommendation")
    params = json.loads(recommendation.params)
    assert (recommendation.kind, params["policy"]) == ("feedback.recommended_policy", "explore")
    cost = params["then"][0]
    assert cost["kind"] == "feedback.cost_of_exploring"
    assert cost["params"]["n_released"] == policies.loc["explore", "n_fraud_released"] > 0
    informed = replay(log, policies=["worst_case"], precision=(0.45, 1))["feedback_policies"].iloc[0]
    assert informed["fpr_true"] == pytest.approx(0.05, abs=0.01)


def test_only_policies_that_hold_the_target_are_recommended(small):
    result = replay(small, policies=["assume_unfavourable", "oracle"])
    assert not result["feedback_policies"]["recommended"].any()
    assert finding(result, "recommendation").kind == "feedback.no_policy_holds_limit"
    assert finding(result, "fpr_true").status == "warn"
    assert finding(replay(small, policies=["oracle"]), "fpr_true").status != "warn"


@pytest.mark.parametrize("policy", ["assume_unfavourable", "drop", "worst_case", "explore"])
@pytest.mark.parametrize("settings", [{"trials": 4}, {"thresholds": ["per_group"], "window": 2, "label_delay": 1}])
def test_labels_that_a_policy_never_sees_change_no_model(small, policy, settings):
    # At this rate `explore` lets nothing through, so it sees no blocked label either.
    settings = settings | {"policies": [policy], "explore_rate": 1e-9}
    if "trials" in settings:  # three rounds: by the third, a decided period has been both validated and trained on
        small = small[small["month"] < 7]
    first = replay(small, **settings)
    unseen = np.zeros(len(small), dtype=bool)
    for row in first["feedback_models"].itertuples():
        unseen |= (small["month"] == int(row.period)) & (from_text(first.models[row.name]).predict(small) == 1)
    scrambled = small.assign(fraud_bool=small["fraud_bool"].mask(unseen, 1 - small["fraud_bool"]))
    second = replay(scrambled, **settings)
    assert second.models == first.models
    assert not np.allclose(everyone(second)["tpr_true"], everyone(first)["tpr_true"])


@pytest.mark.slow
def test_later_periods_change_no_earlier_round(small):
    log = small.assign(device_os=small["device_os"].mask(small["month"] == 7, "new"))
    short, long = (replay(rows, trials=2) for rows in (log[log["month"] < 6], log))
    assert short.models.items() < long.models.items()
    rounds = long["feedback_rounds"].query("round < 2").reset_index(drop=True)
    pd.testing.assert_frame_equal(short["feedback_rounds"], rounds)


def test_the_search_is_the_same_on_any_number_of_cores(small, monkeypatch):
    models = []
    for cores in (1, 3):
        monkeypatch.setattr(threads, "cpu_count", lambda cores=cores: cores)
        models.append(replay(small[small["month"] < 5], trials=12, policies=["drop"]).models)
    assert models[0] == models[1]


def test_rates_are_those_of_the_stored_model_which_lightgbm_opens(small):
    result = replay(small, policies=["drop"], thresholds=["global", "per_group"], label_delay=1)
    assert result["feedback_models"]["period"].min() == "5"
    for row in everyone(result).itertuples():
        text = result.models[f"drop-{row.thresholding}-{row.round}"]
        rows = small[small["month"] == int(row.period)]
        blocked = from_text(text).predict(rows)
        assert row.fpr_true == pytest.approx(blocked[rows["fraud_bool"] == 0].mean())
        assert row.tpr_true == pytest.approx(blocked[rows["fraud_bool"] == 1].mean())
        assert lgb.Booster(model_str=text).num_trees() == 100
    seen = result["feedback_rounds"].dropna(subset="group").groupby("thresholding")["fpr_perceived"].agg(np.ptp)
    assert seen["per_group"] < 0.005 < 0.05 < seen["global"]


def test_the_stored_effective_size_gives_the_interval_of_the_true_fpr(small):
    log = small.assign(weight=np.random.default_rng(0).choice([1, 5], len(small)))[small["month"] < 5]
    config = FeedbackConfig(policies=["drop"], taxonomy=False, evasion=False)
    rounds = audit_feedback(log, config, roles=ROLES.model_copy(update={"weight": "weight"}))["feedback_rounds"]
    size = rounds["fpr_true_effective_n"]
    low, high = wilson(rounds["fpr_true"] * size, size)
    assert (size < 0.8 * (rounds["n"] - rounds["n_fraud"])).all()
    assert [*low, *high] == pytest.approx([*rounds["fpr_true_low"], *rounds["fpr_true_high"]])


def test_the_fpr_ratio_of_repeated_people_is_as_certain_as_that_of_one_row_each():
    rng = np.random.default_rng(0)
    group = rng.integers(3, size=3000)
    declined = rng.random(3000) < 0.1 + 0.05 * group
    once = fpr_ratio(group, declined, Sampling.plain(3000))
    person = np.arange(3000).repeat(4)
    repeated = fpr_ratio(group[person], declined[person], Sampling(np.ones(len(person)), person))
    assert repeated == pytest.approx(once, rel=0.005)


def test_a_sliding_window_forgets(small):
    changed = small.assign(fraud_bool=small["fraud_bool"].mask(small["month"] == 0, 1 - small["fraud_bool"]))
    for window, same in ((3, True), (None, False)):
        results = [replay(log[log["month"] < 6], policies=["oracle"], window=window) for log in (small, changed)]
        models = [result.models["oracle-global-1"] for result in results]
        assert (models[0] == models[1]) == same


def test_periods_without_fraud_give_nulls_with_reasons(small):
    log = small.assign(fraud_bool=small["fraud_bool"].where(small["month"].isin([3, 4, 6]), 0))
    rounds = everyone(replay(log, policies=["drop"], trials=2, taxonomy=True, evasion=True, adaptive=True))
    assert rounds["tpr_true"].isna().tolist() == [True, True, False, True]
    assert rounds["reason"].iloc[0] == REASONS["one_class_in_training"]
    assert REASONS["no_bad_in_period"] in rounds["reason"].iloc[1]


def test_a_log_whose_labels_copy_its_blocks_is_not_replayed(small):
    log = small.assign(blocked=small["fraud_bool"])
    with pytest.raises(InputError, match='mode = "observed"'):
        audit_feedback(log, FeedbackConfig(mode="replay"), roles=ROLES.model_copy(update={"decision": "blocked"}))


@pytest.mark.slow
def test_models_that_lean_on_planted_features_fall_when_those_stop_working(small):
    table = replay(small, policies=["oracle"], adaptive=True, adaptive_models=10)["feedback_adaptive"]
    assert table.groupby("setting")["best_five"].agg(["size", "sum"]).to_numpy().tolist() == [[10, 5]] * 3
    mean = table.groupby("setting")["tpr"].mean()
    assert mean["keep_working"] > mean["never_existed"] > mean["stop_working"]


def test_evasion_finds_the_feature_that_the_model_leans_on(small):
    model = Model(Rule(lambda rows: rows["credit_risk_score"], ["income", "credit_risk_score"]), threshold=200)
    config = FeedbackConfig(policies=["oracle"], taxonomy=False)
    table = audit_feedback(small, config, roles=ROLES, model=model)["feedback_evasion"].set_index("feature")
    high = (small["credit_risk_score"] >= 200)[small["month"] == 7].groupby(small["fraud_bool"]).mean()
    lost = table.loc["credit_risk_score"]
    assert lost["tpr_before"] == pytest.approx(high[1])
    assert lost["tpr_lost_low"] < high[1] - high[0] < lost["tpr_lost_high"]
    assert table.loc["income", "tpr_lost"] == 0


def test_recourse_is_followed_through_the_rounds(small):
    result = replay(small, policies=["assume_unfavourable"], recourse=True)
    table = result["feedback_recourse"].merge(result["feedback_rounds"], on=["round", "group"])
    assert table["round"].tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert (table["n_affected"] == table["n_blocked"]).all()
    assert np.allclose(table["gap"], table.groupby("round")["with_recourse"].transform(np.ptp))
