"""Labels that are not in yet, and holdouts that keep their promise."""

import json

import numpy as np
import pandas as pd
import pytest
from support import cli, finding, only_in_full

import auditloop
from auditloop import Roles
from auditloop.audits.feedback import FeedbackConfig, audit_feedback

DATA = {"decision": "blocked", "label": "fraud", "favourable": 0}
SAMPLED = {"mode": "observed", "released": "released", "propensity": "chance", "taxonomy": False}
CONFIG = """
[feedback]
mode = "observed"
released = "released"
propensity = "chance"
taxonomy = false
[data]
path = "log.csv"
decision = "blocked"
label = "fraud"
favourable = 0
person = false
score = { column = "risk", favourable = "low" }
"""


def payments(seed, chance=lambda risk: 0.0 * risk, n=40_000, cut=1.5):
    """A blocked row is labelled fraud unless it was let through. At the usual cut, the true FPR is 6.7%."""
    rng = np.random.default_rng(seed)
    truth = rng.random(n) < 0.05
    risk = rng.normal(2 * truth)
    log = pd.DataFrame(
        {"risk": risk, "blocked": risk > cut, "chance": chance(risk), "amount": rng.lognormal(4 + risk / 2)}
    )
    log["released"] = log["blocked"] & (rng.random(n) < log["chance"])
    return log.assign(fraud=truth | log["blocked"] & ~log["released"], truth=truth)


def fpr(log):
    return finding(audit_feedback(log, FeedbackConfig(**SAMPLED), roles=Roles(**DATA, person=False)), "fpr_true")


def sequels(row):
    """By kind, the parameters of what follows a finding's statement."""
    return {sequel["kind"]: sequel["params"] for sequel in json.loads(row.params)["then"]}


def plan(project, *options):
    done = cli("holdout", project.config, "--json", *options)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def following(planned):
    edges, chances = [band["from"] for band in planned["bands"][1:]], [band["chance"] for band in planned["bands"]]
    return lambda risk: np.array(chances)[np.searchsorted(edges, risk, side="right")]


@pytest.mark.parametrize("so_far", [0, 0.1])
@pytest.mark.parametrize("options", [("--width", 0.012), only_in_full(("--rows", 300)), only_in_full(())])
def test_a_plan_that_is_followed_gives_its_width(project, so_far, options):
    project.write(CONFIG, log_csv=payments(0, lambda risk: so_far + 0 * risk))
    planned = plan(project, *options)
    logs = [payments(seed, following(planned)) for seed in range(1, 31)]
    widths = np.array([row.high - row.low for row in map(fpr, logs)])
    assert (widths <= planned["width"]).mean() >= 0.9
    assert np.median(widths) > 0.6 * planned["width"]
    assert np.mean([log["released"].sum() for log in logs]) == pytest.approx(planned["let_through"], rel=0.08)
    assert planned["width"] <= 0.012 or "--width" not in options
    assert planned["let_through"] <= 300 or "--rows" not in options


def test_a_budget_is_kept_and_dear_bands_are_spared(project):
    project.write(CONFIG, log_csv=payments(0, lambda risk: 0.3 + 0 * risk))
    planned = plan(project, "--budget", 40_000, "--cost", "amount")
    let_in = [payments(seed, following(planned)).query("released and truth") for seed in range(1, 21)]
    assert 36_000 < planned["cost"] <= 40_000
    assert np.mean([log["amount"].sum() for log in let_in]) == pytest.approx(planned["cost"], rel=0.2)
    assert np.mean(list(map(len, let_in))) == pytest.approx(planned["fraud"], rel=0.2)
    assert planned["bands"][-1]["chance"] < planned["bands"][0]["chance"] / 2


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (("--width", 0.0001), "with every label known"),
        (("--rows", 3), "smallest holdout"),
        (("--budget", 100), "needs --cost"),
        (("--width", 2), "between 0 and 1"),
        (("--cost", "amonut"), "Did you mean 'amount'"),
    ],
)
def test_what_cannot_be_planned_is_refused(project, options, said):
    assert said in project.write(CONFIG, log_csv=payments(0, n=20_000)).refusal("holdout", *options)


def test_the_findings_own_advice_holds_and_is_not_given_again():
    advice = sequels(fpr(payments(0)))["feedback.holdout_would_settle"]
    chance = advice["n_released"] / advice["n_declined"]
    followed = [fpr(payments(seed, lambda risk: chance + 0 * risk)) for seed in range(1, 21)]
    assert chance < 0.25
    assert sum((row.high - row.low) / 2 <= advice["margin"] for row in followed) >= 18
    assert not any("feedback.holdout_would_settle" in sequels(row) for row in followed)


def test_the_hit_rate_by_group_needs_no_time_column():
    log = payments(0, n=5000).assign(group=lambda log: np.where(log["amount"] > 100, "a", "b"), seen=True)
    config = {
        "data": DATA | {"label": "truth", "protected": ["group"]},
        "feedback": {"mode": "observed", "label_verified": "seen"},
    }
    result = auditloop.audit(log.drop(columns="fraud"), config)
    rates = result.table("feedback_hit_rates").dropna(subset="group").set_index("group")
    assert rates["hit_rate"].to_dict() == pytest.approx(log[log["blocked"]].groupby("group")["truth"].mean().to_dict())
    assert "How often a decline was right" in result.to_html()


def dated(days):
    """Up to today, with a true FPR of 9.7%."""
    log, rng = payments(0, lambda risk: 0.5 + 0 * risk, n=120_000, cut=1.3), np.random.default_rng(1)
    today = pd.Timestamp.now().normalize()
    log["paid"] = today - pd.to_timedelta(rng.integers(1, days, len(log)), "D")
    return log.assign(charged_back=log["paid"] + pd.to_timedelta(rng.integers(20, 80, len(log)), "D")), today


def test_the_newest_period_whose_labels_are_in_is_judged():
    log, today = dated(300)
    result = auditloop.audit(log, {"data": DATA | {"time": "paid", "label_maturity": "90d"}, "feedback": SAMPLED})
    (row,) = result.findings.query("check == 'fpr_true'").itertuples()
    (judged,) = set(result.table("feedback_bounds").query("judged")["period"])
    assert (row.kind, row.status) == ("feedback.observed_fpr", "warn")
    assert json.loads(row.params)["span"][1] == judged
    assert "feedback.later_periods_immature" in sequels(row)
    assert 88 <= (today - pd.Period(judged).end_time).days <= 122


def test_a_label_that_is_good_until_a_chargeback_comes_is_not_trusted_while_young():
    log, today = dated(300)
    known = log["truth"] & (log["charged_back"] < today) & (~log["blocked"] | log["released"])
    log = log.assign(fraud=known, charged_back=log["charged_back"].where(known))
    data = DATA | {"time": "paid", "label_time": "charged_back"}
    findings = auditloop.audit(log, {"data": data, "feedback": SAMPLED}).findings.set_index("check")
    assert findings.loc["fpr_true", "low"] < 0.0968 < findings.loc["fpr_true", "high"]
