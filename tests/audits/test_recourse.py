import json

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support import Rule

from auditloop import InputError, Roles
from auditloop.audits.recourse import RecourseConfig, audit_recourse
from auditloop.models.validation.scored_rows import RESCORED_ROWS

pytestmark = pytest.mark.quick

ROLES = Roles(protected=["sex"], favourable=1)


def people(n=6000, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "sex": rng.choice(["f", "m"], n),
            "race": rng.choice(["x", "y", "z"], n, p=[0.5, 0.498, 0.002]),
            "job": rng.choice(["clerk", "cook", "nurse", "pilot"], n),
            "town": rng.choice(["east", "west"], n),
            "savings": np.where(rng.random(n) < 0.8, 0, rng.lognormal(8, 1, n).round()),
            "hours": np.where(rng.random(n) < 0.1, np.nan, rng.normal(40, 8, n).round(1)),
        }
    )


def by_savings(rows):
    return (rows["savings"] > 500) | (rows["hours"] > 50)


def test_a_planted_disparity_comes_first_and_its_redundant_subgroups_are_pruned():
    frame = people()
    model = Rule(lambda rows: by_savings(rows) & ~((rows["sex"] == "f") & (rows["job"] == "cook")), list(frame))
    result = audit_recourse(
        frame, RecourseConfig(min_support=0.02, fixed=["job", "town", "race"]), roles=ROLES, model=model
    )
    stories = result["recourse_stories"].dropna(subset="rank")
    first = stories.iloc[0]
    assert (json.loads(first["subgroup"])["job"], first["bias_against"]) == ("cook", "f")
    assert first["gap"] > 0.9
    assert len(stories) <= 3 < len(result["recourse_stories"])
    top_finding = result["findings"].iloc[0]
    assert (top_finding["kind"], top_finding["status"], top_finding["unit"]) == (
        "recourse.subgroup_gap",
        "warn",
        "points",
    )
    assert json.loads(top_finding["params"])["subgroup"]["job"] == "cook"


def test_intersections_and_a_group_too_small_to_compare():
    frame = people()
    roles = Roles(protected=["sex", "race"], favourable=1)
    model = Rule(lambda rows: by_savings(rows) & ~((rows["sex"] == "f") & (rows["race"] == "y")), list(frame))
    result = audit_recourse(frame, RecourseConfig(attributes=["race", "sex & race"]), roles=roles, model=model)
    assert set(result["recourse_stories"].query("attribute == 'sex & race'")["bias_against"]) == {"f & y"}
    aside = result["recourse_groups"].query("not compared")
    assert set(aside["group"]) == {"z", "f & z", "m & z"}
    assert aside["reason"].str.contains("fewer than 20").all()
    assert not result["recourse_actions"]["action"].str.contains('"sex"|"race"').any()


def pipeline(frame, target):
    columns = make_column_transformer((OneHotEncoder(), ["job", "town"]), (SimpleImputer(), ["savings", "hours"]))
    return make_pipeline(columns, LogisticRegression(max_iter=2000)).fit(frame, target)


def trees(frame, target):
    return lgb.LGBMClassifier(n_estimators=20, verbose=-1).fit(frame, target)


@pytest.mark.parametrize("fit", [pipeline, trees])
def test_raw_numbers_are_binned_and_everything_else_is_left_alone(fit):
    frame = people(3000).drop(columns="race").astype(dict.fromkeys(["job", "town"], "category"))
    features = frame.drop(columns="sex")
    model = fit(features, (by_savings(frame) & (frame["job"] != "cook")).astype(int))
    actions = audit_recourse(frame, RecourseConfig(max_length=2), roles=ROLES, model=model)["recourse_actions"]

    # Zero has a bin of its own, and the rest are still told apart.
    zero = actions[actions["subgroup"] == '{"savings": 0}']
    assert zero["action"].nunique() >= 3
    refused = frame[(model.predict(features) == 0) & (frame["savings"] == 0)]
    assert refused["hours"].isna().any()
    for row in zero.itertuples():
        change, own = json.loads(row.action), refused[refused["sex"] == row.group]
        assert change["savings"] in frame["savings"][model.predict(features) == 1].to_numpy()
        assert (row.n, row.n_flipped) == (len(own), model.predict(own[list(features)].assign(**change)).sum())
        assert row.cost == pytest.approx(change["savings"] / frame["savings"].max())


def test_each_distinct_counterfactual_is_scored_once():
    frame, seen = people(), []

    def decide(rows):
        seen.append(len(rows))
        return rows["job"] == "pilot"

    model = Rule(decide, ["job", "town"])
    result = audit_recourse(frame, RecourseConfig(workers=1), roles=ROLES, model=model, reasons=False)
    assert result["recourse_actions"]["n"].sum() > 5000
    # There are eight kinds of row, and a few answers are asked for again to catch a model that varies.
    assert sum(size for size in seen if size != len(frame)) == RESCORED_ROWS + 2 * 8


def test_a_cap_on_rows_is_reported_and_its_intervals_cover_the_full_answer():
    frame = people()
    model = Rule(lambda rows: rows["savings"] / 1000 + rows["hours"].fillna(40) > 48, list(frame))
    full, capped = (audit_recourse(frame, RecourseConfig(max_rows=cap), roles=ROLES, model=model) for cap in (None, 50))
    sizes = capped["recourse_subgroups"]
    assert (sizes["n"] == sizes["n_members"].clip(upper=50)).all()
    assert capped["recourse_search"]["max_rows"][0] == 50
    truth, sample = full["recourse_actions"]["effectiveness"], capped["recourse_actions"]
    assert truth.between(sample["ci_low"], sample["ci_high"]).mean() >= 0.9


def test_a_baseline_freezes_the_bins():
    before, after = people(seed=1), people(seed=2).assign(hours=lambda rows: rows["hours"] + 3)
    model, config = Rule(by_savings, ["hours", "savings"]), RecourseConfig(max_length=1)

    def bins(frame, baseline):
        table = audit_recourse(frame, config, roles=ROLES, model=model, baseline=baseline)["recourse_subgroups"]
        return {name for name in table["subgroup"] if "hours" in name}

    earlier_bins = bins(before, None)
    assert bins(after, before) == earlier_bins
    assert not bins(after, None) & earlier_bins


def test_a_model_that_answers_at_random_is_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match="answered differently"):
        audit_recourse(people(), roles=ROLES, model=Rule(lambda rows: rng.random(len(rows)) < 0.5, ["job", "hours"]))


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ({"job": {"direction": "up"}}, "need its values in an order"),
        ({"job": {"cost": "distance"}}, "need numbers"),
        ({"job": {"order": ["clerk", "cook"]}}, "lacks values .* 'nurse', 'pilot'"),
    ],
)
def test_rules_that_make_no_sense_are_named(features, message):
    with pytest.raises(InputError, match=message):
        audit_recourse(people(), RecourseConfig(features=features), roles=ROLES, model=Rule(by_savings, list(people())))
