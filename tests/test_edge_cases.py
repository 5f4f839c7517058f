"""Faults that users have reported against similar tools."""

import json
from pathlib import Path

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from gaming_worlds import linear
from support import FAIRNESS, Rule, finding, loans

from auditloop import InputError, Roles
from auditloop.audits.fairness import audit_fairness
from auditloop.audits.recourse import RecourseConfig, audit_recourse
from auditloop.audits.recourse.audit import check_recourse
from auditloop.models.decider import Decider

pytestmark = [pytest.mark.quick, pytest.mark.smoke]

ROLES = Roles(protected=["sex"], decision="approved", label="repaid", favourable=1)
FRAME = loans()
CARD = Rule(lambda rows: rows["income"] - rows["debt"] >= 30, ["income", "debt", "branch"])


def recourse(frame=FRAME, model=CARD, roles=ROLES, **settings):
    return audit_recourse(frame, RecourseConfig(**settings), roles=roles, model=model)


@pytest.mark.real_charts
def test_empty_protected_cells_are_counted_as_unknown_in_tables_and_charts(project):
    run = project.write(FAIRNESS, loans_csv=FRAME.assign(sex=FRAME["sex"].mask(FRAME.index < 45))).run()
    groups = run.table("fairness_groups")
    assert (groups["n"].sum(), groups["n"][groups["group"].isna()].item()) == (600, 45)
    assert all(f">(unknown)</{tag}>" in Path(run.report).read_text() for tag in ("td", "text"))


@pytest.mark.parametrize(("label", "rate"), [(1, "wrongly_accepted"), (0, "wrongly_refused")])
def test_a_group_with_one_label_has_a_null_rate_with_a_reason(project, label, rate):
    frame = FRAME.assign(repaid=FRAME["repaid"].mask(FRAME["sex"] == "female", label))
    run = project.write(FAIRNESS + 'label = "repaid"', loans_csv=frame).run()
    errors = run.table("fairness_errors")
    assert (run.exit_code, errors[rate].isna().tolist()) == (0, [True, False])
    assert errors["reason"][0] in Path(run.report).read_text()


def test_when_nobody_is_favoured_the_ratio_is_undetermined():
    result = audit_fairness(FRAME.assign(approved=0), roles=ROLES)
    assert finding(result, "impact_ratio").status == "undetermined"
    assert result["fairness_groups"]["impact_ratio"].isna().all()


@pytest.mark.parametrize(
    ("groups", "shown"),
    [
        (["Sí", "No"], ["No", "Sí"]),
        ([10, 9], ["9", "10"]),
        ([True, False], ["False", "True"]),
        (pd.Categorical(["low", "high"], ["low", "high", "unused"]), ["low", "high"]),
        (pd.cut([1, 7], [0, 5, 10]), ["(0, 5]", "(5, 10]"]),
    ],
)
def test_groups_of_any_type_are_shown_as_given(groups, shown):
    frame = FRAME.assign(sex=pd.Series(groups).take(FRAME.index % 2).array)
    assert audit_fairness(frame, roles=ROLES)["fairness_groups"]["group"].tolist() == shown
    assert recourse(frame)["recourse_groups"]["group"].tolist() == shown


def test_ids_keep_their_zeros(project):
    frame = project.write(FAIRNESS, loans_csv=FRAME.assign(sex=["030001", "130001"] * 300)).read().frame
    assert set(frame["sex"]) == {"030001", "130001"}
    project.write(loans_csv=FRAME.assign(sex=["030001", "30001"] * 300))
    assert "differ only in their leading zeros" in project.refusal()
    assert set(project.write(FAIRNESS + 'text = ["sex"]').read().frame["sex"]) == {"030001", "30001"}


@pytest.mark.parametrize("name", ["None", "NA", "none"])
def test_a_category_named_like_a_gap_stays_unless_listed(project, name):
    assert project.write(FAIRNESS, loans_csv=FRAME.assign(sex=[name, "x"] * 300)).read().frame["sex"][0] == name
    assert project.write(FAIRNESS + f'missing = ["{name}"]').read().frame["sex"].isna().sum() == 300


def test_a_ratio_can_be_recomputed_from_what_stands_beside_it(project):
    run = project.write(FAIRNESS, loans_csv=FRAME).run()
    own, reference = run.table("fairness_groups").itertuples()
    assert own.impact_ratio == pytest.approx(own.n_favourable / own.n / (reference.n_favourable / reference.n))
    page = Path(run.report).read_text()
    for text in ("approved = 1", "reference group is “male”", f">{own.n}</td>", f">{own.n_favourable}</td>"):
        assert text in page


def test_the_report_does_not_grow_with_a_million_rows(project):
    config = FAIRNESS.replace("loans.csv", "loans.parquet")
    small, large = (project.write(config, loans_parquet=pd.concat([FRAME] * copies)).run() for copies in (2, 1700))
    assert large.manifest["rows"]["used"] > 10**6
    assert Path(large.report).stat().st_size < 1.1 * Path(small.report).stat().st_size


def test_nothing_assumes_that_one_is_good():
    flags = Rule(lambda rows: 1 - CARD.predict(rows), CARD.features)
    flipped = recourse(model=flags, roles=Roles(protected=["sex"], favourable=0))
    assert len(flipped["recourse_actions"])
    assert flipped.tables["recourse_actions"].equals(recourse().tables["recourse_actions"])


def test_no_column_has_to_be_named_age():
    assert "age" not in FRAME
    assert recourse()["recourse_actions"]["n_flipped"].any()


def test_no_action_breaks_a_frozen_or_one_way_feature_and_a_misspelt_name_is_an_error():
    actions = recourse(fixed=["branch"], features={"debt": {"direction": "down", "bins": False}}, min_support=0.01)
    moves = [(json.loads(row.subgroup), json.loads(row.action)) for row in actions["recourse_actions"].itertuples()]
    assert {name for _, action in moves for name in action} == {"income", "debt"}
    assert all(action["debt"] < own["debt"] for own, action in moves if "debt" in action)
    with pytest.raises(InputError, match="Did you mean 'branch'"):
        recourse(fixed=["brunch"])


def test_no_recourse_for_anyone_is_a_result():
    result = recourse(fixed=["income", "debt"])
    assert finding(result, "gap").message.startswith("No recourse was found")
    assert (result["recourse_scores"]["reason"] == "no recourse for anyone").all()
    assert (result["recourse_scores"]["score"] == 0).all()


def test_low_support_on_wide_data_is_refused_with_a_setting_that_fits():
    wide = pd.DataFrame(np.random.default_rng(0).integers(2, size=(3000, 40))).add_prefix("x")
    frame = wide.assign(sex=["f", "m"] * 1500)
    model = Decider(Rule(lambda rows: rows["x0"], list(wide)), frame, ROLES)
    with pytest.raises(InputError, match=r"would fit with recourse.max_length = 3 or with recourse.min_support = 0.1"):
        recourse(frame, model, min_support=0.005)
    assert "subgroups" in check_recourse(frame, RecourseConfig(min_support=0.1), roles=ROLES, model=model)


@pytest.mark.parametrize("miner", ["eclat", "mlxtend"])
def test_seven_of_twenty_five_reach_a_support_of_028(miner):
    jobs = ["cook"] * 7 + ["clerk"] * 18 + ["pilot"] * 5
    frame = pd.DataFrame({"job": jobs * 2, "sex": ["f"] * 30 + ["m"] * 30})
    result = recourse(frame, Rule(lambda rows: rows["job"] == "pilot", ["job"]), min_support=0.28, miner=miner)
    assert '{"job": "cook"}' in set(result["recourse_actions"]["subgroup"])


def test_ten_agents_give_ten_rows():
    ranking = linear(0, agents=10).audit(estimators=["doubly_robust", "dr_learner"])["gaming_ranking"]
    assert ranking.dropna(subset="adjusted_rate").groupby("estimator")["agent"].nunique().tolist() == [10, 10]


def test_a_tiny_or_isolated_agent_is_listed_as_unranked():
    world = linear(0, 1, agents=8)
    world.frame.loc[world.frame["agent"] == 7, "x1"] += 15
    world.frame = world.frame.iloc[497:]
    unranked = world.audit()["gaming_agents"].set_index("agent").query("rank.isna()")["reason"]
    assert unranked.str[:18].to_dict() == {"0": "fewer than 20 rows", "7": "too little overlap"}


def test_column_names_with_commas_brackets_and_spaces_work(project):
    name = 'income, net [EUR] {"a": 1}'
    config = FAIRNESS + 'label = "repaid"\nid = "id"\n[feedback]\npolicies = ["drop"]\n[recourse]\n'
    run = project.write(config, loans_csv=loans(months=5, per_month=500).rename(columns={"income": name})).run()
    assert run.exit_code == 0
    assert name in set(run.table("feedback_evasion")["feature"])
    assert any(name in json.loads(action) for action in run.table("recourse_actions")["action"])


def test_column_order_and_unseen_categories_change_no_prediction():
    features = FRAME[["branch", "income", "debt"]].astype({"branch": "category"})
    model = lgb.LGBMClassifier(verbose=-1).fit(features, FRAME["approved"] & (FRAME["branch"] > "B"))
    later = FRAME.iloc[:, ::-1].assign(branch=FRAME["branch"].mask(FRAME.index < 10, "0 new"))
    expected = model.predict(features.assign(branch=features["branch"].mask(FRAME.index < 10)))
    assert Decider(model, later, ROLES).decide(later).tolist() == (expected == 1).tolist()


def test_markup_and_formulas_stay_text(project):
    """Parquet is the only export, and it holds no formulas."""
    run = project.write(FAIRNESS, loans_csv=FRAME.assign(sex=["<script>x</script>", "=1+1"] * 300)).run()
    assert run.table("fairness_groups")["group"].tolist() == ["<script>x</script>", "=1+1"]
    page = Path(run.report).read_text()
    assert "<script" not in page
    assert all(f">&lt;script&gt;x&lt;/script&gt;</{tag}>" in page for tag in ("td", "text"))
