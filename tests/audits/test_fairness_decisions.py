"""Tiers, a model's amounts and shortlists, against pandas, statsmodels and closed forms. All data is simulated."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import cli
from years.receiver import receiving

import auditloop
from auditloop import Model, Roles
from auditloop.audits.fairness import FairnessConfig, audit_fairness
from auditloop.core.errors import InputError
from auditloop.models.decider import Decider
from auditloop.models.validation.checks import validate_model

TIERS = ["approve", "refer", "decline"]
DATA = 'name = "loans"\n[data]\npath = "loans.csv"\nprotected = ["sex"]\ntime = "applied"\n'
BY_SCORE = Roles(protected=["sex"], score={"column": "score", "favourable": "high"})
FEATURES = ["income", "debt"]
LIMIT_MODEL = 'def limit(rows):\n    return 100 * rows["income"] - 50 * rows["debt"]\n'


def people(n, seed=0):
    rng = np.random.default_rng(seed)
    sex = rng.choice(["female", "male"], n)
    frame = pd.DataFrame({"sex": sex, "applied": rng.choice(["2023-01-09", "2023-02-09", "2023-03-09"], n)})
    frame["income"] = rng.normal(45 + 8 * (sex == "male"), 10).round(2)
    frame["debt"] = rng.uniform(0, 40, n).round(2)
    return frame, rng


def referred(n=3000):
    """Women are referred four times as often, and declined exactly as often."""
    frame, _ = people(n)
    place = frame.groupby("sex")["debt"].rank(pct=True)
    approved = np.where(frame["sex"] == "female", 0.5, 0.8)
    return frame.assign(decision=np.select([place <= approved, place <= 0.9], TIERS[:2], TIERS[2]))


def requisitions(penalty=0.0, n_lists=300):
    """Women mostly apply to the lists of 40, and men to those of 8."""
    sizes = np.tile([40, 8], n_lists // 2)
    frame, rng = people(sizes.sum())
    frame["job"] = np.repeat(np.arange(n_lists), sizes)
    is_female = rng.random(len(frame)) < np.where(frame["job"] % 2, 0.15, 0.7)
    frame["sex"] = np.where(is_female, "female", "male")
    frame["score"] = rng.normal(size=len(frame)) - penalty * is_female
    frame["applied"] = "2023-0" + (1 + frame["job"] % 3).astype(str) + "-09"
    return frame.assign(rank=frame.groupby("job")["score"].rank(ascending=False))


def statuses(result):
    findings = result["findings"].dropna(subset="group")
    assert findings["key"].is_unique
    return {(row.check, row.detail): row.status for row in findings.fillna({"detail": ""}).itertuples()}


def shortlist(frame, roles=BY_SCORE, model=None, **keys):
    return audit_fairness(frame, FairnessConfig(shortlist=keys), roles=roles, model=model)


def by_group(result, table="fairness_shortlist"):
    return result[table].set_index("group")


# Tiers


def test_tier_rates_equal_pandas_whatever_the_spelling():
    frame = referred()
    frame["weight"] = 1 + frame["income"] // 20
    typed = frame["decision"].mask(frame.index % 7 == 0, " " + frame["decision"].str.upper())
    frame["typed"] = typed.mask(frame.index % 50 == 0, "withdrawn")
    roles = Roles(protected=["sex"], decision="typed", tiers=TIERS, weight="weight")
    table = audit_fairness(frame, roles=roles)["fairness_tiers"]
    decided = frame[frame["typed"] != "withdrawn"]
    weights = decided.pivot_table("weight", "sex", "decision", "sum")[TIERS]
    expected = weights.cumsum(axis=1).div(weights.sum(axis=1), axis=0)[TIERS[:2]]
    assert np.allclose(table.pivot_table("rate", "group", "tier")[TIERS[:2]], expected)
    assert np.allclose(table.pivot_table("impact_ratio", "group", "tier")[TIERS[:2]], expected / expected.max())
    assert table.query("tier == 'approve'")["n_undecided"].sum() == 60


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        ({}, {"": "ok", "approve": "warn"}),
        ({"favourable": "approve"}, {"": "warn", "refer or better": "ok"}),
        ({"favourable": "approve", "unfavourable": "decline"}, {"": "ok", "approve": "warn", "refer or better": "ok"}),
    ],
)
def test_each_step_has_one_finding_and_a_referral_is_no_denial(stated, expected):
    result = audit_fairness(referred(9000), roles=Roles(protected=["sex"], decision="decision", tiers=TIERS, **stated))
    found = statuses(result)
    assert {detail: status for (check, detail), status in found.items() if check == "impact_ratio"} == expected
    assert found["refusal_ratio", ""] == "ok"


@pytest.mark.parametrize("stated", [{}, {"favourable": "approve"}])
def test_a_review_counts_only_the_last_tier_as_denied(stated):
    frame = referred(9000)
    frame["why"] = np.where(frame["decision"] == "decline", "debt", None)
    roles = Roles(protected=["sex"], decision="decision", tiers=TIERS, **stated)
    config = FairnessConfig(controls=["income"], reasons=["why"], reference={"sex": "male"})
    result = audit_fairness(frame, config, roles=roles)
    (summary,) = result["fairness_summary"].itertuples()
    assert (summary.value, summary.raw_status) == (pytest.approx(0.1, abs=0.001), "ok")
    assert set(result["fairness_reasons"].query("reason == 'debt'")["share"]) == {1}


def test_a_misspelt_tier_is_refused():
    roles = Roles(
        protected=["sex"], decision="decision", tiers=["approve", "referred", "decline"], unfavourable="decline"
    )
    with pytest.raises(InputError, match=r"data\.tiers lacks 1"):
        audit_fairness(referred(), roles=roles)


def test_init_proposes_tiers_that_run_as_they_stand(project):
    frame = referred().replace({"approve": "Approved", "refer": "Manual review", "decline": "Declined"})
    project.write(loans_csv=frame)
    assert cli("init", project.folder / "loans.csv", "--out", project.config).exit_code == 0
    assert tomllib.loads(project.config.read_text())["data"]["tiers"] == ["Approved", "Manual review", "Declined"]
    assert cli("check", project.config).exit_code == 0


# A model's amounts


def regressor(library):
    if library == "sklearn":
        return pytest.importorskip("sklearn.ensemble").HistGradientBoostingRegressor(max_iter=10)
    if library == "xgboost":
        return pytest.importorskip("xgboost").XGBRegressor(n_estimators=10, n_jobs=1)
    if library == "catboost":
        return pytest.importorskip("catboost").CatBoostRegressor(10, verbose=0, allow_writing_files=False)
    return pytest.importorskip("lightgbm").LGBMRegressor(n_estimators=10, objective=library, verbose=-1)


@pytest.mark.parametrize("library", ["sklearn", "regression", "gamma", "xgboost", "catboost"])
def test_a_regressors_gap_and_drivers_are_in_its_own_units(library):
    frame, _ = people(1000)
    model = regressor(library).fit(frame[FEATURES], 2000 + 100 * frame["income"] - 50 * frame["debt"])
    config = FairnessConfig(amounts={"model_output": "high"})
    result = audit_fairness(frame, config, roles=Roles(protected=["sex"]), model=model)
    means = pd.Series(model.predict(frame[FEATURES]), dtype=float).groupby(frame["sex"]).mean()
    gap = pytest.approx(means["female"] - means["male"], rel=1e-4)
    drivers = result["fairness_drivers"]
    assert by_group(result, "fairness_adjusted").loc["female", "estimate"] == gap
    assert drivers["contribution"].sum() == gap
    assert (drivers["feature"][0], drivers["scale"][0]) == ("income", "amount")
    assert statuses(result) == {("amount_gap", "model_output"): "warn"}


def price(rows):
    return 20 - 0.1 * rows["income"] + 0.05 * rows["debt"]


def test_a_linear_prices_drivers_have_their_closed_form_and_a_control_explains_it():
    frame, _ = people(3000)
    config = FairnessConfig(amounts={"model_output": "low"}, controls=["income"])
    result = audit_fairness(frame, config, roles=Roles(protected=["sex"]), model=Model(price, features=FEATURES))
    gaps = frame.groupby("sex")[FEATURES].mean().diff().loc["male"]
    drivers = result["fairness_drivers"].set_index("feature")["contribution"]
    assert drivers["income"] == pytest.approx(-0.1 * gaps["income"], abs=0.03)
    assert drivers["debt"] == pytest.approx(0.05 * gaps["debt"], abs=0.03)
    assert statuses(result) == {("amount_gap", "model_output"): "ok"}


def test_the_favourable_end_is_never_guessed_and_a_threshold_adds_a_yes_or_no():
    frame, rng = people(1000)
    roles = Roles(protected=["sex"])
    with pytest.raises(InputError, match="model_output"):
        audit_fairness(frame, roles=roles, model=Model(price, features=FEATURES))
    config = FairnessConfig(amounts={"model_output": "low"})
    result = audit_fairness(frame, config, roles=roles, model=Model(price, 16, FEATURES))
    assert np.allclose(result["fairness_groups"]["rate"], (price(frame) < 16).groupby(frame["sex"]).mean())
    assert len(result["fairness_adjusted"]) == 1
    with pytest.raises(InputError, match="No figure may rest"):
        audit_fairness(frame, config, roles=roles, model=lambda rows: rng.random(len(rows)))


def test_a_models_cap_is_an_amount_and_no_code():
    def capped(rows):
        return (10 * rows["income"]).mask(rows["income"] > 66, 9999)

    frame, _ = people(1000)
    config = FairnessConfig(amounts={"model_output": "high"})
    result = audit_fairness(frame, config, roles=Roles(protected=["sex"]), model=Model(capped, features=FEATURES))
    means = capped(frame).groupby(frame["sex"]).mean()
    assert result["fairness_adjusted"]["estimate"].item() == pytest.approx(means["female"] - means["male"])


def test_a_model_that_did_not_give_the_logged_amounts_is_refused():
    frame, _ = people(300)
    frame["logged"] = -frame["income"]
    roles = Roles(protected=["sex"], score={"column": "logged", "favourable": "low"})
    config = FairnessConfig(amounts={"model_output": "low"})
    with pytest.raises(InputError, match="logged"):
        audit_fairness(frame, config, roles=roles, model=Model(price, features=FEATURES))


def limit(rows):
    return 100 * rows["income"] - 50 * rows["debt"]


def logged_limits(change, n=4000):
    frame, rng = people(n)
    frame["race"] = rng.choice(["Asian", "Black", "White"], n, p=[0.2, 0.04, 0.76])
    return frame.assign(logged=change(limit(frame), frame, rng))


def validated(frame, **keys):
    roles = Roles(protected=["sex", "race"], score={"column": "logged", "favourable": "high"})
    model = Decider(Model(limit, features=FEATURES, **keys), frame, roles, amount_end="high")
    return {answer.check: answer for answer in validate_model(model, frame, roles, 0).answers}


def cut_for_black(amounts, frame, rng):
    return amounts.mask(frame["race"] == "Black", 0.94 * amounts)


@pytest.mark.parametrize("keys", [{}, {"threshold": 4000}, {"overrides": 0.5}])
def test_a_cut_to_one_groups_amounts_fails_though_it_keeps_their_order(keys):
    frame = logged_limits(cut_for_black)
    assert frame["logged"].corr(limit(frame), method="spearman") > 0.99
    answer = validated(frame, **keys)["amounts"]
    assert answer.status == "warn"
    assert answer.value == pytest.approx((frame["race"] != "Black").mean())
    assert "significantly lower where race is “Black”" in answer.message


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (lambda amounts, frame, rng: amounts.astype("float32"), "ok"),
        (lambda amounts, frame, rng: amounts // 100 * 100, "ok"),
        (lambda amounts, frame, rng: amounts.mask(rng.random(len(frame)) < 0.3), "ok"),
        (lambda amounts, frame, rng: amounts + 300 * (rng.random(len(frame)) < 0.03), "ok"),
        (lambda amounts, frame, rng: amounts + 9000 * (rng.random(len(frame)) < 0.03), "undetermined"),
        (lambda amounts, frame, rng: 0.94 * amounts, "warn"),
        (lambda amounts, frame, rng: (amounts // 500 + (frame["sex"] == "male")) * 500, "warn"),
        (lambda amounts, frame, rng: amounts - 100 * frame.eval("race == 'Black' and sex == 'male'"), "warn"),
    ],
    ids=["single", "rounded", "blanks", "overrides", "wild overrides", "all cut", "rounded by sex", "intersection"],
)
def test_logged_amounts_may_be_rounded_or_overridden_but_not_by_group(change, status):
    answers = validated(logged_limits(change))
    assert answers["amounts"].status == status
    assert answers["repeatable"].message.endswith("gave the same amounts.")


def test_a_run_refuses_amounts_that_the_model_did_not_give_and_its_advice_finds_the_cut(project):
    data = DATA.replace('["sex"]', '["race"]') + 'score = { column = "logged", favourable = "high" }\n'
    model = '[model]\npython = "model.py:limit"\nfeatures = ["income", "debt"]\n'
    fairness = '[fairness]\ncontrols = ["income", "debt"]\namounts = { model_output = "high" }\n'
    project.write(data + model + fairness, loans_csv=logged_limits(cut_for_black), model_py=LIMIT_MODEL)
    assert "add 'logged' to fairness.amounts and set model.challenger = true" in project.refusal()
    project.write(data + model + "challenger = true\n" + fairness.replace(" }", ', logged = "high" }'))
    project.run()
    run = auditloop.open_store(project.store).runs[-1]
    findings = pd.read_parquet(Path(run.report).with_name("findings.parquet")).query("status == 'warn'")
    assert set(zip(findings["group"], findings["detail"].str.split().str[0], strict=True)) == {("Black", "logged")}
    assert "says nothing of the amounts that were really given" in Path(run.report).read_text(encoding="utf-8")


def test_an_audit_that_needs_a_yes_or_no_refuses_an_amount(project):
    config = '[model]\npython = "model.py:limit"\n[fairness]\namounts = { model_output = "high" }\n[recourse]\n'
    project.write(DATA + config, loans_csv=people(300)[0], model_py=LIMIT_MODEL)
    assert "[recourse] needs a yes or no" in project.refusal()


# Shortlists


def test_shares_equal_pandas_and_the_ratio_is_mantel_haenszels():
    from statsmodels.stats.contingency_tables import StratifiedTable

    frame = requisitions(penalty=0.4)
    result = shortlist(frame, top=3, within="job")
    table = by_group(result)
    is_top = frame["rank"] <= 3
    assert np.allclose(table["pool_share"], frame["sex"].value_counts(normalize=True).sort_index())
    assert np.allclose(table["top_share"], frame["sex"][is_top].value_counts(normalize=True).sort_index())
    assert np.allclose(table["rate"], is_top.groupby(frame["sex"]).mean())
    cells = pd.crosstab([frame["job"], frame["sex"]], ~is_top, dropna=False).to_numpy().reshape(-1, 2, 2)
    assert table.loc["female", "impact_ratio"] == pytest.approx(StratifiedTable(list(cells)).riskratio_pooled)
    assert statuses(result) == {("impact_ratio", "top 3"): "warn"}
    for first in (0, 1):
        ranked = frame.assign(rank=frame["rank"] - 1 + first).sample(frac=1, random_state=0)
        by_rank = shortlist(ranked, Roles(protected=["sex"]), top=3, within="job", rank="rank")
        assert np.allclose(by_group(by_rank)["impact_ratio"], table["impact_ratio"])
    by_model = shortlist(
        frame, Roles(protected=["sex"], favourable=1), Model(lambda rows: rows["score"], 0), top=3, within="job"
    )
    assert np.allclose(by_group(by_model)["impact_ratio"], table["impact_ratio"])


@pytest.mark.parametrize(("end", "is_ascending"), [("high", False), ("low", True)])
def test_a_ranker_ranks_from_the_end_that_is_stated(end, is_ascending):
    frame = requisitions(n_lists=40)
    config = FairnessConfig(shortlist={"top": 3, "within": "job"}, amounts={"model_output": end})
    ranker = Model(lambda rows: rows["score"], features=["score"])
    result = audit_fairness(frame, config, roles=Roles(protected=["sex"]), model=ranker)
    is_top = frame.groupby("job")["score"].rank(ascending=is_ascending) <= 3
    assert np.allclose(by_group(result)["rate"], is_top.groupby(frame["sex"]).mean())


def test_fair_lists_pass_though_the_overall_rates_are_far_apart():
    result = shortlist(requisitions(n_lists=1200), top=3, within="job")
    table = by_group(result)
    assert table.loc["female", "rate"] < 0.6 * table.loc["male", "rate"]
    assert np.allclose(table["top_share"], table["expected_share"], atol=0.02)
    assert statuses(result) == {("impact_ratio", "top 3"): "ok"}


def test_ties_share_the_last_places_and_blanks_are_counted():
    frame = pd.DataFrame({"sex": list("mfmffmf"), "score": [9, 5, 5, 5, 1, 1, None], "rank": [1, 2, 2, 2, 5, 5, None]})
    table = by_group(shortlist(frame, top=2))
    assert table["n_top"].to_dict() == pytest.approx({"f": 2 / 3, "m": 4 / 3})
    assert table["n_undecided"].to_dict() == {"f": 1, "m": 0}
    by_rank = shortlist(frame, top=2, rank="rank")
    assert by_group(by_rank)["rate"].to_dict() == pytest.approx({"f": 1 / 6, "m": 4 / 9})
    assert {"shortlist_ties", "unranked"} <= set(by_rank["findings"]["check"])


def test_a_rank_holds_where_rows_ahead_of_it_are_absent():
    frame = requisitions().sample(frac=0.5, random_state=0)
    table = by_group(shortlist(frame, top=3, within="job", rank="rank"))
    assert np.allclose(table["rate"], (frame["rank"] <= 3).groupby(frame["sex"]).mean())


@pytest.mark.parametrize("shut_out", ["female", "male"])
def test_a_group_that_never_makes_the_top_is_flagged(shut_out):
    frame = requisitions().query("job % 2 == 0")
    frame = frame.assign(score=frame["score"] - 100 * (frame["sex"] == shut_out))
    (finding,) = shortlist(frame, top=3, within="job")["findings"].itertuples()
    assert (finding.group, finding.value, finding.status) == (shut_out, 0, "warn")


def test_groups_that_share_no_list_get_no_verdict():
    frame = requisitions()
    frame["sex"] = np.where(frame["job"] % 2, "male", "female")
    assert set(shortlist(frame, top=3, within="job")["findings"]["status"]) == {"undetermined"}


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"top": 3, "rank": "rank"}, "several lists"),
        ({"top": 3, "rank": "score", "within": "job"}, "must hold positions"),
        ({"top": 40, "within": "job"}, "nobody is left out"),
    ],
)
def test_a_shortlist_that_rests_on_a_guess_is_refused(keys, complaint):
    with pytest.raises(InputError, match=complaint):
        shortlist(requisitions(), **keys)


# From the file to the pages

PROJECTS = {
    "tiers": (
        referred,
        f'decision = "decision"\ntiers = {TIERS}\n[fairness]\n',
        "fairness.impact_ratio|sex|female|approve",
        "At each step of the decision",
    ),
    "amount": (
        lambda: people(3000)[0],
        '[model]\npython = "model.py:limit"\n[fairness]\namounts = { model_output = "high" }\n',
        "fairness.amount_gap|sex|female|model_output",
        "comes most from income",
    ),
    "shortlist": (
        lambda: requisitions(penalty=0.5),
        '[fairness]\nshortlist = { top = 3, within = "job", rank = "rank" }\n',
        "fairness.impact_ratio|sex|female|top 3",
        "Drawn by lot from each list",
    ),
}


@pytest.mark.parametrize("kind", PROJECTS)
def test_it_is_told_posted_pooled_and_exported_without_a_small_group(project, monkeypatch, kind):
    simulate, config, key, told = PROJECTS[kind]
    frame = simulate()
    frame.loc[[5, 700, 1400, 2100], "sex"] = "nonbinary"
    project.write(DATA + config, loans_csv=frame, model_py=LIMIT_MODEL)
    assert set(project.backfill("2023-01", "2023-02").values()) == {"succeeded"}
    project.write(DATA + config + '[schedule]\nwebhook_env = "HOOK"\n')
    with receiving() as (address, calls):
        monkeypatch.setenv("HOOK", address)
        project.run(period="2023-03")
    posted = {call["period"]: call for call in calls}
    assert [item["key"] for item in posted["2023-01"]["new"]] == [key]
    assert [item["key"] for item in posted["2023-03"]["ongoing"]] == [key]
    store = auditloop.open_store(project.store)
    standing = store.standing().set_index("key")
    assert standing.loc[key, "status"] == "warn"
    assert list(standing.query("status == 'warn'").index) == [key]
    assert len(store.monitor().query("key == @key")) == 3
    assert told in Path(store.runs[-1].report).read_text(encoding="utf-8")
    exported = project.folder / "exported"
    assert cli("export", project.store / "loans", "--out", exported).exit_code == 0
    files = list(exported.rglob("fairness_*.csv"))
    assert files
    for file in files:
        assert "nonbinary" not in file.read_text(encoding="utf-8")
