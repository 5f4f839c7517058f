from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from support import FULL

from auditloop import InputError, Limit, Roles, audit
from auditloop.audits import About
from auditloop.audits.feedback import FeedbackConfig, audit_feedback
from auditloop.audits.feedback.inputs.log import LogReader
from auditloop.audits.feedback.inputs.money import AmountColumn
from auditloop.audits.feedback.methods.money_observed import money_by_period
from auditloop.audits.feedback.methods.money_totals import expected_total
from auditloop.cli.holdout import holdout, request_of
from auditloop.data.engine.partitions import Rows
from auditloop.data.engine.sums import added
from auditloop.monitor.watched_amounts import add_watched_amounts
from auditloop.stats.estimate import Estimate
from auditloop.stats.sampling import Sampling

COLUMNS = {"protected": ["sex"], "label": "fraud", "decision": "action", "time": "month", "person": False}
FAVOURABLE = {"label": 0, "decision": "allow"}
ROLES = Roles(**COLUMNS, favourable=FAVOURABLE)
HOLDOUT = {"released": "released", "propensity": "chance"}


def fraud_log(seed, n=30_000):
    """Skewed amounts, far larger for fraud. The last month is immature, and its fraud is reported first."""
    rng = np.random.default_rng(seed)
    truth = rng.random(n) < 0.03
    risk = rng.normal(2.2 * truth)
    log = pd.DataFrame({"month": rng.integers(0, 3, n), "sex": rng.choice(["F", "M"], n), "risk": risk, "truth": truth})
    log["amount"] = rng.lognormal(4 + truth, 1.5)
    log["action"] = np.select([risk > 1.6, risk > 1.3], ["block", "Manual_Review"], "allow")
    log["chance"] = np.select([risk > 2.5, risk > 1.6], [0.05, 0.15], np.nan)
    log["released"] = rng.random(n) < log["chance"]
    is_pending = (log["month"] == 2) & (rng.random(n) < np.where(truth, 0.3, 0.6))
    log["kept"] = (log["action"] == "block") & ~log["released"]
    log["fraud"] = np.where(log["kept"] | is_pending, np.nan, truth)
    return log


def true_money(log):
    lost = log["truth"] & ((log["action"] == "allow") | log["released"])
    return {"lost": log["amount"] @ lost, "good_declined": log["amount"] @ (log["kept"] & ~log["truth"])}


def config_of(**settings):
    defaults = {"mode": "observed", "taxonomy": False, "amount": "amount", "features": ["risk"]}
    return FeedbackConfig(**defaults | settings)


def observe(log, roles=ROLES, **settings):
    return audit_feedback(log, config_of(**settings), roles=roles, currency="$")


def covers(row, name, truth):
    return row[f"{name}_low"] * (1 - 1e-9) <= truth <= row[f"{name}_high"] * (1 + 1e-9)


@pytest.mark.slow
def test_the_money_of_a_simulated_log_is_inside_its_intervals():
    results = []
    for seed in range(200 if FULL else 20):
        log = fraud_log(seed)
        for row in observe(log, **HOLDOUT)["feedback_money"].to_dict("records"):
            scope = row["scope"] + str(row["last_period"])
            of_scope = log[log["month"].between(int(row["first_period"]), int(row["last_period"]))]
            for name, truth in true_money(of_scope).items():
                width = (row[f"{name}_high"] - row[f"{name}_low"]) / (of_scope["amount"] @ of_scope["kept"])
                results.append((scope, name, covers(row, name, truth), width, row[name] / truth))
    table = pd.DataFrame(results, columns=["scope", "figure", "covers", "width", "ratio"])
    summary = table.groupby(["scope", "figure"]).agg({"covers": "mean", "width": "median", "ratio": "mean"})
    print(summary)  # the figures in docs/benchmarks.md
    assert (summary["covers"] >= 0.9).all()
    assert summary.loc["findings1", "width"].max() < 0.5  # of the bounds without a holdout
    assert summary.loc["findings1", "ratio"].to_numpy() == pytest.approx(1, abs=0.05)


def test_with_no_holdout_good_business_is_only_bounded_and_rows_without_money_are_counted():
    log = fraud_log(0).query("month == 0 and not released")
    log.loc[log.index[:3], "amount"] = [np.nan, -20, 999_999_999]
    result = observe(log)
    row = result["feedback_money"].iloc[0]
    usable = log.iloc[3:]
    assert pd.isna(row["good_declined"]) and row["good_declined_low"] == 0
    assert row["good_declined_high"] == pytest.approx(usable["amount"] @ usable["kept"])
    assert row["n_without_amount"] == 3
    assert "between $0 and $" in result["findings"].query("check == 'money'")["message"].item()


def test_the_sums_of_partitions_give_the_same_money():
    log = fraud_log(1).query("month == 0")
    reader = LogReader.of(Rows.of(log), config_of(**HOLDOUT), ROLES)
    amount = AmountColumn.of(Rows.of(log), "amount")
    whole, first, rest = (money_by_period(Rows.of(part), reader, amount) for part in (log, log[:900], log[900:]))
    assert added(first, rest)["0"].good_declined == pytest.approx(whole["0"].good_declined)


def test_the_interval_of_a_total_holds_for_skewed_amounts():
    rng = np.random.default_rng(0)
    expected = 300 * 0.3 * np.exp(1.5**2 / 2)
    n_covered = 0
    for _ in range(400):
        amounts = rng.lognormal(0, 1.5, rng.poisson(300))
        missed = amounts * (rng.random(len(amounts)) < 0.3)
        _, low, high = expected_total(Sampling.plain(len(amounts)), missed, amounts)
        n_covered += low <= expected <= high
    assert n_covered >= 0.94 * 400


def test_a_breach_has_money_at_stake_only_once_that_is_shown_to_be_above_zero():
    """A run's report leaves out such an amount, and the history, the export and the webhook must agree with it."""
    by_month = {"2023-10": Estimate(5, 0, 80), "2023-11": Estimate(110, 50, 130)}
    runs = []
    for month, at_stake in by_month.items():
        watch = SimpleNamespace(at_stake=at_stake, period=month, check="fpr_true")
        watch.readings = [SimpleNamespace(about=About("everyone"))]
        runs.append(SimpleNamespace(label=month, watched=[SimpleNamespace(audit="feedback", watch=watch)]))
    rows = [{"key": "feedback.fpr_true", "period": month} for month in by_month]
    add_watched_amounts(runs, [(row, SimpleNamespace(onset="2023-10", closed=None)) for row in rows])
    assert [row.get("amount") for row in rows] == [None, 115]
    assert (rows[1]["amount_low"], rows[1]["amount_from"]) == (50, "2023-10")


def test_a_replay_recommends_by_money():
    rng = np.random.default_rng(0)
    n = 21_000
    truth = rng.random(n) < 0.05
    log = pd.DataFrame({"month": rng.integers(0, 7, n), "sex": rng.choice(["F", "M"], n), "fraud": truth.astype(int)})
    log["risk"] = rng.normal(2.0 * truth)
    roles = Roles(protected=["sex"], label="fraud", favourable=0, time="month", person=False)
    settings = {"mode": "replay", "policies": ["worst_case", "explore"], "explore_rate": 0.2, "evasion": False}

    def policies(amount, margin):
        config = config_of(**settings, margin=margin)
        limits = {"feedback.fpr_true": Limit(max=0.5)}
        return audit_feedback(log.assign(amount=amount), config, roles=roles, limits=limits)["feedback_policies"]

    flat = policies(10.0, None)
    n_bad = (truth & (log["month"] >= 5)).sum()
    assert flat["lost"].to_numpy() == pytest.approx(10 * n_bad * (1 - flat["tpr_net"]))
    assert flat["net_price"].isna().all()
    assert flat["recommended"].idxmax() == flat["lost"].idxmin()
    dear_customers = policies(np.where(truth, 10, 1000.0), 0.5)
    assert dear_customers["recommended"].idxmax() == dear_customers["good_declined"].idxmin() != flat["lost"].idxmin()


def test_a_review_is_no_block_and_its_labels_count():
    log = fraud_log(2).query("month == 0")
    result = observe(log, **HOLDOUT, margin=0.1)
    band = log[log["action"] == "Manual_Review"]
    by_sex = result["feedback_review_band"].dropna(subset="group").set_index("group")
    assert by_sex["n_reviewed"].to_dict() == band["sex"].value_counts().to_dict()
    assert by_sex["found_bad"].to_dict() == pytest.approx(band.groupby("sex")["truth"].mean().to_dict())
    money = result["feedback_money"].iloc[0]
    assert money["review_stopped"] == pytest.approx(band["amount"] @ band["truth"])
    released = log[log["released"]]
    assert money["holdout_price"] == pytest.approx(released["amount"] @ np.where(released["truth"], 1, -0.1))
    as_allowed = observe(log.replace({"action": {"Manual_Review": "allow"}}), **HOLDOUT)
    pd.testing.assert_frame_equal(result["feedback_bounds"], as_allowed["feedback_bounds"])


def test_the_labels_of_reviews_do_not_vouch_for_filled_labels_of_blocks():
    log = fraud_log(2).query("month < 2 and not released").fillna({"fraud": 1})
    row = observe(log, mode=None)["feedback_pooled_coverage"].iloc[0]
    assert row["n_ignored"] == row["n_blocked"] == log["kept"].sum()


def test_an_unusual_third_decision_is_asked_about_and_tiers_answers():
    log = fraud_log(2).query("month == 0").replace({"action": {"Manual_Review": "amber"}})
    with pytest.raises(InputError, match=r"data\.tiers"):
        observe(log)
    tiered = Roles(**COLUMNS, favourable=FAVOURABLE, tiers=["allow", "amber", "block"])
    assert observe(log, tiered)["feedback_review_band"]["n_reviewed"][0] == (log["action"] == "amber").sum()
    with pytest.raises(ValidationError, match="best first"):
        Roles(**COLUMNS, favourable=FAVOURABLE, tiers=["block", "amber", "allow"])
    only_reviews = log.replace({"action": {"amber": "review", "block": "review"}})
    assert observe(only_reviews)["feedback_review_band"].empty


@pytest.mark.parametrize("mode", ["observed", "replay"])
def test_the_report_tells_the_money(tmp_path, mode):
    log = fraud_log(4, 14_000)
    feedback = {"mode": mode, "amount": "amount", "features": ["risk"], "taxonomy": False, "evasion": False}
    if mode == "observed":
        feedback |= HOLDOUT | {"target_fpr": 0.02}
    else:
        log = log.assign(fraud=log["truth"].astype(int), month=np.arange(len(log)) % 7)
        log = log.replace({"action": {"Manual_Review": "allow"}})
        feedback |= {"margin": 0.05, "policies": ["assume_unfavourable", "worst_case"]}
    config = {"data": COLUMNS | {"favourable": FAVOURABLE}, "feedback": feedback, "report": {"currency": "$"}}
    page = audit(log, config).to_html(tmp_path / "report.html")
    first_screen, _, section = page.partition("A decision often hides the outcome")
    assert ("is beyond the limit" if mode == "observed" else "The loss goes from $") in first_screen
    assert "Good business blocked" in section


def test_a_holdout_is_priced_by_the_amount(tmp_path):
    fraud_log(3).assign(amount=100).drop(columns=["truth", "kept"]).to_csv(tmp_path / "log.csv", index=False)
    (tmp_path / "audit.toml").write_text(
        '[data]\npath = "log.csv"\nprotected = ["sex"]\nlabel = "fraud"\ndecision = "action"\ntime = "month"\n'
        'favourable = { label = 0, decision = "allow" }\n'
        '[feedback]\nmode = "observed"\nreleased = "released"\npropensity = "chance"\namount = "amount"\nmargin = 0.1\n'
    )
    advice = holdout(str(tmp_path), None, request_of(None, None, 3000, None))
    plan = advice.summary
    assert plan["cost"] == pytest.approx(100 * plan["fraud"], abs=10)
    assert plan["net_price"] == pytest.approx(plan["cost"] - 10 * (plan["let_through"] - plan["fraud"]), abs=10)
    assert "net price of about" in " ".join(advice.lines)
