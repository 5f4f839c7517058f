"""Which rows the feedback audit's figures are of, and which logs can be replayed."""

import numpy as np
import pandas as pd
import pytest
from support import cli, finding

import auditloop
from auditloop import InputError, Roles
from auditloop.audits.feedback import FeedbackConfig, audit_feedback

DATA = {"protected": ["sex"], "label": "fraud", "decision": "blocked", "favourable": 0, "time": "month"}
VERIFIED = {"mode": "observed", "label_verified": "blocked", "taxonomy": False}
REPLAY = FeedbackConfig(features=["risk"], policies=["drop"], taxonomy=False, evasion=False)


def log(months=6, per_month=1500):
    """With every true label. Until the last month, women are blocked at a lower risk than men."""
    rng = np.random.default_rng(0)
    n = months * per_month
    frame = pd.DataFrame({"month": np.arange(n) // per_month, "sex": rng.choice(["F", "M"], n)})
    frame["fraud"] = (rng.random(n) < 0.1).astype(float)
    frame["risk"] = rng.normal(1.5 * frame["fraud"])
    is_harsh = (frame["sex"] == "F") & (frame["month"] < months - 1)
    return frame.assign(blocked=(frame["risk"] > np.where(is_harsh, 1.0, 1.7)).astype(int))


def observe(frame, period=None, **data):
    feedback = VERIFIED | {"label_verified": "checked"}
    config = {"data": DATA | data, "feedback": feedback}
    return auditloop.audit(frame.assign(checked=frame["blocked"]), config, period=period)


@pytest.mark.parametrize(("period", "lookback", "first", "last"), [(None, 0, 0, 5), (5, 2, 3, 5), (3, 0, 3, 3)])
def test_findings_and_page_are_of_all_the_runs_rows(period, lookback, first, last):
    result = observe(log(), period, lookback=lookback)
    rows = log().query("@first <= month <= @last")
    legitimate = rows.query("fraud == 0")
    fpr = legitimate.groupby("sex")["blocked"].mean()
    hit_rates = rows.query("blocked == 1").groupby("sex")["fraud"].mean()
    findings = result.findings.set_index("check")
    assert findings.loc["fpr_true", "value"] == pytest.approx(legitimate["blocked"].mean())
    assert findings.loc["fpr_ratio", "value"] == pytest.approx(fpr["M"] / fpr["F"])
    assert findings.loc["fpr_ratio", "status"] == "warn"
    pooled = result.table("feedback_pooled_hit_rates").dropna(subset="group").set_index("group")
    assert pooled["hit_rate"].to_dict() == pytest.approx(hit_rates.to_dict())
    assert set(pooled["first_period"]) == {str(first)}
    page = result.to_html()
    assert all(f"{rate:.1%}" in page for rate in (*hit_rates, *fpr))


def test_the_same_people_in_every_period_add_no_certainty():
    month = log(months=1).assign(who=range(1500))
    year = pd.concat([month.assign(month=number) for number in range(6)])
    roles = Roles(**DATA, person="who")
    once, pooled = (
        finding(audit_feedback(rows, FeedbackConfig(**VERIFIED), roles=roles), "fpr_true") for rows in (month, year)
    )
    assert pooled.high - pooled.low == pytest.approx(once.high - once.low, rel=0.05)


def test_labels_missing_at_random_leave_out_no_period():
    frame = log(months=12, per_month=200)
    frame["fraud"] = frame["fraud"].mask(np.random.default_rng(3).random(len(frame)) < 0.3)
    assert observe(frame).table("feedback_pooled_coverage")["n"].iloc[0] == len(frame)


def test_with_a_look_back_the_monitor_counts_each_period_once(project):
    config = """
    name = "log"
    feedback = { mode = "observed", label_verified = "checked", taxonomy = false }
    [data]
    path = "log.csv"
    protected = ["sex"]
    label = "fraud"
    decision = "blocked"
    favourable = 0
    time = "month"
    lookback = 2
    """
    frame = log().query("month < 3")
    project.write(config, log_csv=frame.assign(checked=frame["blocked"]))
    assert set(project.backfill(0, 2).values()) == {"succeeded"}
    monitor = pd.read_parquet(project.store / "log" / "monitor.parquet").query("check == 'fpr_true'")
    assert monitor["n"].max() == len(frame)


def test_cases_that_were_not_searched_have_no_label():
    frame = log()
    zeros, empty = (
        observe(frame.assign(fraud=frame["fraud"].where(frame["blocked"] == 1, value))) for value in (0, np.nan)
    )
    for table in ("feedback_pooled_bounds", "feedback_pooled_hit_rates"):
        pd.testing.assert_frame_equal(zeros.table(table), empty.table(table))
    tpr = zeros.table("feedback_pooled_bounds").query("attribute.isna() and metric == 'tpr'").iloc[0]
    assert tpr["low"] < frame.query("fraud == 1")["blocked"].mean() < tpr["high"]


@pytest.mark.parametrize(
    ("side", "value", "share", "decision"),
    [
        (1, np.nan, 0.9, "blocked"),
        (1, np.nan, 0.2, "blocked"),
        (1, np.nan, 0.9, None),
        (1, 0, 1, "blocked"),
        (1, 1, 0.99, "blocked"),
        (0, 0, 1, "blocked"),
        (0, np.nan, 1, "blocked"),
    ],
)
def test_a_log_with_selective_labels_is_not_replayed(side, value, share, decision):
    frame = log()
    is_hidden = (frame["blocked"] == side) & (np.random.default_rng(1).random(len(frame)) < share)
    frame["fraud"] = frame["fraud"].mask(is_hidden, value)
    with pytest.raises(InputError, match='mode = "observed"'):
        audit_feedback(
            frame, REPLAY.model_copy(update={"mode": "replay"}), roles=Roles(**DATA | {"decision": decision})
        )
    if decision:
        assert audit_feedback(frame, REPLAY, roles=Roles(**DATA))["feedback_rounds"].empty


@pytest.mark.parametrize("decision", ["blocked", None])
def test_labels_that_are_missing_whatever_the_decision_are_no_bar_to_a_replay(decision):
    frame = log()
    is_hidden = np.random.default_rng(1).random(len(frame)) < np.where(frame["month"] == 5, 0.6, 0.1)
    frame["fraud"] = frame["fraud"].mask(is_hidden)
    result = audit_feedback(frame, REPLAY, roles=Roles(**DATA | {"decision": decision}))
    assert result["feedback_rounds"]["fpr_true"].notna().all()


def test_periods_that_are_too_early_for_a_replay_are_no_failure(project):
    config = """
    name = "log"
    fairness = {}
    recourse = {}
    alternatives = { max_candidates = 3 }
    feedback = { features = ["risk"], policies = ["drop"], initial_periods = 1, taxonomy = false, evasion = false }
    data = { path = "log.csv", protected = ["sex"], label = "fraud", favourable = 0, time = "month" }
    """
    project.write(config, log_csv=log(months=3, per_month=600).drop(columns="blocked"))
    first = cli("run", project.config, "--period", 0, "--no-prefect")
    assert first.exit_code == 0, first.output
    assert cli("backfill", project.config, "--from", 0, "--to", 2, "--no-prefect").exit_code == 0
    runs = auditloop.open_store(project.store).current
    assert [run.partial for run in runs] == [False] * 3
    assert [run.table("fairness_groups").empty for run in runs] == [True, True, False]
    assert set(runs[1].table("findings")["status"]) == {"undetermined"}
    assert "feedback.too_early_for_replay" in set(runs[1].table("findings")["kind"])
