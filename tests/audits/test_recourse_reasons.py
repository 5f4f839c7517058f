"""Each refusal's principal reasons, against closed forms and brute force."""

import json
import math
import runpy
import stat
import tomllib
from pathlib import Path

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import REFERENCE, Rule, only_in_full

import auditloop
from auditloop import Model, Roles
from auditloop.audits.recourse import RecourseConfig, audit_recourse
from auditloop.audits.recourse.methods.burden import min_cost
from auditloop.audits.recourse.methods.reasons import explain
from auditloop.data.engine import partitions
from auditloop.models.decider import Decider
from auditloop.store.export import export
from auditloop.store.export_tables import Request
from auditloop.store.span import Span
from auditloop.tasks.notify import Webhook

ROLES = Roles(protected=["sex"], favourable=1)
FEATURES = ["age", "debt", "income", "job", "sex", "years"]
PER_UNIT = {"age": 0.0213, "debt": -0.1071, "income": 0.0437, "years": 0.1193}
BY_VALUE = {"job": {"clerk": 0, "nurse": 0.613, "pilot": 1.471}, "sex": {"f": 0, "m": 0.0517}}
RULES = {"fixed": ["age"], "features": {"years": {"bins": False, "direction": "up", "max_step": 3}}}


def applicants(n=500, seed=0):
    rng = np.random.default_rng(seed)
    columns = {
        "age": rng.uniform(18, 80, n),
        "debt": rng.integers(30, size=n),
        "income": rng.integers(10, 100, size=n),
        "job": rng.choice(["clerk", "nurse", "pilot"], n, p=[0.45, 0.4, 0.15]),
        "sex": rng.choice(["f", "m"], n),
        "years": rng.integers(12, size=n),
    }
    return pd.DataFrame(columns)


class Card:
    """A linear scorecard, which accepts from 0 points."""

    features = FEATURES

    def __init__(self, per_unit=PER_UNIT, by_value=BY_VALUE, intercept=-3.5, link=np.positive):
        self.per_unit, self.by_value, self.intercept, self.link = per_unit, by_value, intercept, link

    def parts(self, rows):
        parts = {name: rows[name] * slope for name, slope in self.per_unit.items()}
        parts |= {name: rows[name].astype(object).map(table) for name, table in self.by_value.items()}
        return pd.DataFrame(parts)[FEATURES]

    def total(self, rows):
        return self.parts(rows).to_numpy(float).sum(axis=1) + self.intercept

    def predict(self, rows):
        return self.link(self.total(rows))


def reasons_of(frame, model, roles=ROLES, **settings):
    config = RecourseConfig(max_length=2, workers=1, **settings)
    return audit_recourse(frame, config, roles=roles, model=model)["recourse_reasons"]


def just_accepted(score, is_accepted):
    size = np.clip(math.ceil(is_accepted.sum() / 10), 20, 500)
    return pd.Series(score)[is_accepted].nsmallest(size).index


def ranked(lost):
    """Of one person: the first four, and sex wherever it stands."""
    costly = lost[lost > 1e-9].round(9).sort_values(ascending=False, kind="stable")
    return [(rank, name) for rank, name in enumerate(costly.index, 1) if rank <= 4 or name == "sex"]


def enough_alone(card, own, name, short, accepted):
    if name == "job":
        gain = pd.Series(card.by_value["job"]) - card.by_value["job"][own["job"]]
        by_frequency = accepted["job"].value_counts().index
        return next((job for job in by_frequency if gain[job] >= short), None)
    if name in ("age", "sex"):
        return None
    slope = card.per_unit[name]
    move = int(np.sign(slope)) * math.ceil(short / abs(slope))
    target = own[name] + move
    is_in_range = target <= accepted[name].max() if move > 0 else target >= accepted[name].min()
    is_allowed = is_in_range and (name != "years" or 0 < move <= 3)
    return str(target) if is_allowed else None


def closed_form(card, frame, weight=None):
    total = card.total(frame)
    parts = card.parts(frame)
    reference = just_accepted(total, total >= 0)
    mean = np.average(parts.loc[reference], axis=0, weights=None if weight is None else weight[reference])
    accepted = frame[total >= 0]
    rows = []
    for row in np.flatnonzero(total < 0):
        lost = mean - parts.loc[row]
        for rank, name in ranked(lost):
            needed = enough_alone(card, frame.loc[row], name, -total[row], accepted)
            rows.append((row, rank, name, needed or "", lost[name]))
    return pd.DataFrame(rows, columns=["row", "rank", "feature", "needed", "points"])


def assert_equals(found, expected):
    found = found.assign(needed=found["needed"].where(found["enough"] == "alone", ""))
    found = found.sort_values(["row", "rank"])
    exact = ["row", "rank", "feature", "needed"]
    assert found[exact].to_numpy().tolist() == expected[exact].to_numpy().tolist()
    assert found["points"].to_numpy() == pytest.approx(expected["points"].to_numpy(), abs=1e-6)


def after_changes(frame, found):
    """Each row that offers a way to be accepted, as it was and once that is taken."""
    offers = found[found["enough"].isin(["alone", "together", "other changes"])]
    own = frame.iloc[offers["row"]].reset_index(drop=True)
    changed = own.to_dict("records")
    for cells, offer in zip(changed, offers.itertuples(), strict=True):
        if offer.enough != "alone":
            cells |= json.loads(offer.action)
        if offer.enough != "other changes":
            cells[offer.feature] = type(cells[offer.feature])(offer.needed)
    return own, pd.DataFrame(changed)


def fitted_pipeline(frame):
    """A logistic regression of default, and the scorecard that its coefficients amount to."""
    defaulted = np.random.default_rng(1).random(len(frame)) > expit(2 * Card().total(frame))
    encode = make_column_transformer((StandardScaler(), list(PER_UNIT)), (OneHotEncoder(), list(BY_VALUE)))
    pipeline = make_pipeline(encode, LogisticRegression()).fit(frame, defaulted.astype(int))
    scaler, weights = encode.transformers_[0][1], -pipeline[-1].coef_[0]
    slopes = weights[:4] / scaler.scale_
    by_value = {
        "job": dict(zip(BY_VALUE["job"], weights[4:7], strict=True)),
        "sex": dict(zip(BY_VALUE["sex"], weights[7:], strict=True)),
    }
    intercept = -pipeline[-1].intercept_[0] - slopes @ scaler.mean_
    return pipeline, Card(dict(zip(PER_UNIT, slopes, strict=True)), by_value, intercept)


@pytest.mark.parametrize("form", ["points", "logistic link", "pipeline", "weighted"])
def test_a_linear_scorecard_gives_its_closed_form(form):
    frame, card, roles, weight = applicants(), Card(), ROLES, None
    model = Model(card, threshold=0)
    if form == "logistic link":
        model = Model(Card(link=expit), threshold=0.5)
    elif form == "pipeline":
        model, card = fitted_pipeline(frame)
        roles = Roles(protected=["sex"], favourable=0)
    elif form == "weighted":
        weight = frame["weight"] = 1 + 4 * (frame["debt"] > 15)
        roles = Roles(protected=["sex"], favourable=1, weight="weight")
    found = reasons_of(frame, model, roles, **RULES)
    assert_equals(found, closed_form(card, frame, weight))
    assert set(found["enough"]) == {"alone", "together", "other changes"}
    own, changed = after_changes(frame, found)
    assert (card.total(changed) >= 0).all()
    assert changed[["age", "sex"]].equals(own[["age", "sex"]])
    assert (changed["years"] - own["years"]).between(0, 3).all()
    kinds = found.groupby("feature")["kind"].agg(set)
    assert (kinds["age"], kinds["sex"], kinds["debt"]) == ({"fixed"}, {"protected"}, {"changeable"})
    assert set(found.query("rank > 4")["feature"]) <= {"sex"}
    assert form == "pipeline" or (found["rank"] > 4).any()


def test_a_fraction_is_enough_as_written_and_no_more_than_is_needed():
    frame, card = applicants(), Card()
    found = reasons_of(frame, Model(card, threshold=0)).query("feature == 'age' and enough == 'alone'")
    own = frame.iloc[found["row"]]
    exact = own["age"] - card.total(own) / PER_UNIT["age"]
    excess = found["needed"].map(float).to_numpy() - exact
    assert len(excess) > 30
    assert excess.between(0, np.ptp(frame["age"]) / 2**18).all()


@pytest.mark.parametrize(("max_cells", "verdict"), [(10**4, "nothing"), (0, "none found")])
def test_only_those_whom_no_allowed_change_helps_are_told_so(max_cells, verdict, monkeypatch):
    monkeypatch.setattr(min_cost, "MAX_CELLS", max_cells)
    frame, card = applicants(), Card()
    found = reasons_of(frame, Model(card, threshold=0), **RULES | {"fixed": ["age", "debt", "income"]})
    at_best = frame.assign(job="pilot", years=np.minimum(frame["years"] + 3, 11))
    hopeless = found[found["enough"] == verdict]
    assert set(hopeless["row"]) == set(np.flatnonzero(card.total(at_best) < 0)) != set()
    assert hopeless[["needed", "action"]].isna().all(axis=None)
    assert hopeless["feature"].notna().all()


def test_lightgbm_gives_what_brute_force_finds():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.integers(12, size=(400, 3)), columns=["a", "b", "c"]).assign(d=rng.uniform(0, 9, 400))
    is_good = 2 * np.sin(x["a"]) + x["b"] * x["c"] / 25 + x["d"] / 3 + rng.normal(0, 0.5, 400) > 2.8
    model = lgb.LGBMClassifier(n_estimators=30, num_leaves=8, min_child_samples=5, verbose=-1).fit(x, is_good)
    rules = {"fixed": ["d"], "features": {"b": {"direction": "up"}}}
    found = reasons_of(x.assign(sex=np.resize(["f", "m"], 400)), model, **rules)

    def margin(rows):
        return model.booster_.predict(np.reshape(rows, (-1, 4)), raw_score=True).reshape(np.shape(rows)[:-1])

    cells = x.to_numpy(float)
    score = margin(cells)
    others = cells[just_accepted(score, score > 0)]
    one = np.eye(4, dtype=bool)[:, None]
    expected = []
    for row in np.flatnonzero(score <= 0):
        own = cells[row]
        gain = margin(np.where(one, others, own)) - score[row]
        loss = margin(others) - margin(np.where(one, own, others))
        lost = pd.Series((gain + loss).mean(axis=1) / 2, x.columns)
        for rank, name in ranked(lost):
            column = x.columns.get_loc(name)
            options = np.arange(x[name][score > 0].min(), x[name][score > 0].max() + 1)
            options = options[margin(np.where(one[column], options[:, None], own)) > 0]
            allowed = [to for to in options[::-1] if name != "d" and (name != "b" or to > own[column])]
            needed = min(allowed, key=lambda to: abs(to - own[column]), default="")
            expected.append((row, rank, name, str(needed), lost[name]))
    assert_equals(found, pd.DataFrame(expected, columns=["row", "rank", "feature", "needed", "points"]))
    assert model.predict(after_changes(x, found)[1]).all()
    grid = np.indices((12, 12, 12)).reshape(3, -1).T
    for row, enough in found.query("rank == 1 and enough != 'alone'")[["row", "enough"]].head(40).to_numpy():
        allowed = grid[grid[:, 1] >= cells[row, 1]]
        has_action = (margin(np.column_stack([allowed, np.full(len(allowed), cells[row, 3])])) > 0).any()
        assert has_action == (enough != "nothing")


def test_a_yes_or_no_names_each_rule_that_was_failed_and_no_other():
    frame = applicants()
    frame["income"] = frame["income"].mask(frame.index % 25 == 0)
    failed = pd.DataFrame({"debt": frame["debt"] > 20, "income": ~(frame["income"] >= 40)})
    rule = Rule(lambda rows: (rows["debt"] <= 20) & (rows["income"] >= 40), FEATURES)
    found = reasons_of(frame, rule)
    named = found[["row", "feature"]].itertuples(index=False, name=None)
    assert set(named) == set(failed.stack().loc[lambda fails: fails].index)
    is_blank = frame["income"].isna().to_numpy()[found["row"]]
    blanks = found[is_blank & (found["feature"] == "income")]
    assert blanks[["value", "needed"]].isna().all(axis=None)
    assert set(blanks["kind"]) == {"fixed"}
    found = found[~is_blank]
    assert found["needed"].tolist() == found["feature"].map({"debt": "20", "income": "40"}).tolist()
    assert found["enough"].tolist() == np.where(failed.all(axis=1)[found["row"]], "together", "alone").tolist()


def test_flags_of_which_no_one_turns_the_decision_are_still_the_reasons():
    flags = np.resize([0, 0, 1], 120)
    frame = applicants(120).assign(a=flags, b=flags, c=flags)
    found = reasons_of(frame, Rule(lambda rows: rows["a"] + rows["b"] + rows["c"] < 2, ["a", "b", "c", "debt"]))
    assert set(found["row"]) == set(np.flatnonzero(flags))
    assert set(found["feature"]) <= {"a", "b", "c"}


def test_a_rule_that_the_score_does_not_show_is_the_reason():
    class WithKnockOut(Card):
        def predict_proba(self, rows):
            return expit(np.outer(self.total(rows), [-1, 1]))

        def predict(self, rows):
            return ((self.total(rows) >= 0) & (rows["years"] < 11)).astype(int)

    frame, model = applicants(), WithKnockOut()
    first = reasons_of(frame, model).query("rank == 1").set_index("row")
    knocked_out = first.loc[np.flatnonzero((model.total(frame) >= 0.2) & (frame["years"] == 11))]
    assert set(knocked_out["feature"] + " " + knocked_out["needed"]) == {"years 10"}


@only_in_full
def test_no_refused_person_of_adult_lacks_a_reason_and_the_model_is_asked_little_more():
    frame = pd.read_csv(REFERENCE / "adult_test.csv")
    card = runpy.run_path(str(REFERENCE / "scorecard.py"))["model"]
    config = RecourseConfig(**tomllib.loads((REFERENCE / "audit.toml").read_text())["recourse"])
    asked = []
    model = Rule(lambda rows: asked.append(len(rows)) or card.predict(rows), [*frame.drop(columns="income")])
    audit_recourse(frame, config, roles=ROLES, model=model, reasons=False)
    without = sum(asked)
    asked.clear()
    found = audit_recourse(frame, config, roles=ROLES, model=model)["recourse_reasons"]
    assert sum(asked) < 1.6 * without
    assert found.query("rank == 1")["row"].tolist() == np.flatnonzero(card.predict(frame) == 0).tolist()
    assert card.predict(after_changes(frame, found)[1]).all()


def test_every_refusal_of_a_person_has_its_own_reasons_in_any_partition(monkeypatch):
    frame, card = applicants(1200), Card()
    frame["person"] = frame.index // 3
    roles = Roles(protected=["sex"], favourable=1, person="person")
    expected = closed_form(card, frame)
    assert_equals(reasons_of(frame, Model(card, threshold=0), roles, **RULES), expected)
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 450)
    parted = reasons_of(frame, Model(card, threshold=0), roles, **RULES)
    assert_equals(parted, expected)
    assert (card.total(after_changes(frame, parted)[1]) >= 0).all()

    monkeypatch.setattr(explain, "MAX_EXPLAINED", 100)
    limited = audit_recourse(frame, RecourseConfig(max_length=1), roles=roles, model=Model(card, threshold=0))
    n = limited["recourse_refusals"].set_index("status")["n"]
    assert 100 <= n["model only"] == limited["recourse_reasons"]["row"].nunique()
    assert 0 < n["past limit"] == expected["row"].nunique() - n["model only"]


def test_a_model_that_accepts_nobody_has_no_reasons_to_give():
    frame = applicants(60)
    found = reasons_of(frame, Decider(Rule(lambda rows: rows["debt"] < 0, FEATURES), frame, ROLES))
    assert found["status"].tolist() == ["nobody accepted"] * 60


def logged():
    """Fifteen decisions are overridden each way, and fifteen that the model refuses were never made."""
    frame = applicants(900)
    accepts = Card().total(frame) >= 0
    decision = np.where(accepts, "yes", "no").astype(object)
    status = np.where(accepts, None, "refused")
    accepted, refused = np.flatnonzero(accepts), np.flatnonzero(~accepts)
    for rows, value, name in (
        (accepted[:15], "no", "overridden to refuse"),
        (refused[:15], "yes", "overridden to accept"),
        (refused[15:30], None, "model only"),
    ):
        decision[rows], status[rows] = value, name
    frame = frame.assign(decision=decision, id=[f"person-{row}" for row in frame.index])
    return frame, pd.Series(status, frame["id"]).dropna()


DATA = {"protected": ["sex"], "decision": "decision", "favourable": {"decision": "yes", "prediction": 1}, "id": "id"}


def test_an_override_gets_no_reason_of_the_models_and_ids_leave_only_when_asked_for(project):
    frame, status = logged()
    result = auditloop.audit(frame, {"data": DATA, "recourse": {"max_length": 1}}, Model(Card(), threshold=0))
    found = result.table("recourse_reasons")
    assert found.groupby("id")["status"].first().to_dict() == status.to_dict()
    assert found["feature"].isna().equals(found["status"].str.startswith("overridden"))

    report = Path(result.save(project.store).report)
    page = report.read_text()
    assert "person-" not in page
    assert f">{(status == 'refused').sum()}<" in page
    assert "auditloop export --ids" in page
    assert "counts sex against some" in page
    assert stat.S_IMODE(report.with_name("recourse_reasons.parquet").stat().st_mode) == 0o600
    assert "recourse_reasons" not in export(str(project.store), project.folder / "shared", Request(Span())).tables
    with_ids = export(str(project.store), project.folder / "own", Request(Span(), ids=True))
    assert with_ids.tables["recourse_reasons"] == len(found)


def test_a_challenger_explains_its_own_refusals_and_none_of_the_logs():
    frame, _ = logged()
    card = Card(intercept=-4)
    found = reasons_of(frame, Model(card, threshold=0, challenger=True), Roles(**DATA))
    assert set(found["status"]) == {"model only"}
    assert set(found["row"]) == set(np.flatnonzero(card.total(frame) < 0))


def test_reasons_change_no_other_table():
    frame, model = applicants(), Model(Card(), threshold=0)
    config = RecourseConfig(max_length=1, workers=1, people=True, **RULES)
    without = audit_recourse(frame, config, roles=ROLES, model=model, reasons=False)
    result = audit_recourse(frame, config, roles=ROLES, model=model)
    changed = {name for name in result.tables if not result[name].equals(without[name])}
    assert changed == {"recourse_reasons", "recourse_refusals", "recourse_protected_reasons"}


HOOKED = """
[data]
path = "loans.csv"
protected = ["sex"]
favourable = 1
id = "id"
time = "applied"
[model]
python = "rule.py:model"
features = ["debt", "sex"]
[recourse]
[schedule]
webhook_env = "HOOK"
"""
HARDER_FOR_WOMEN = """
class Rule:
    def predict(self, rows):
        return (rows["debt"] + 12 * (rows["sex"] == "f") < 15).astype(int)

model = Rule()
"""


def test_each_period_has_its_own_reasons_and_none_reaches_a_page_or_the_webhook(project, monkeypatch):
    calls = []
    monkeypatch.setenv("HOOK", "http://127.0.0.1/never-called")
    monkeypatch.setattr(Webhook, "send", lambda _, call: calls.append(call))
    frame = applicants(800)
    frame = frame.assign(id="person-" + frame.index.astype(str), applied=np.resize(["2023-01-09", "2023-02-09"], 800))
    project.write(HOOKED, loans_csv=frame, rule_py=HARDER_FOR_WOMEN).backfill("2023-01", "2023-02")
    refused = frame[frame["debt"] + 12 * (frame["sex"] == "f") >= 15]
    for run, (_, of_month) in zip(auditloop.open_store(project.store).current, refused.groupby("applied"), strict=True):
        found = run.table("recourse_reasons")
        debts = found.query("feature == 'debt'").set_index("id")["needed"]
        assert debts.to_dict() == of_month.set_index("id")["sex"].map({"f": "2", "m": "14"}).to_dict()
        assert found.query("feature == 'sex'")["needed"].isna().all()
        assert not found["action"].str.contains("sex").any()
    pages = [page.read_text() for page in project.store.rglob("*.html")]
    assert calls and pages
    assert "person-" not in str(calls) + "".join(pages)
