"""Which side of a log has labels, and what follows from that. The data is simulated."""

import numpy as np
import pandas as pd
import pytest
from support import cli

import auditloop
from auditloop import InputError, Roles
from auditloop.audits.feedback import FeedbackConfig, audit_feedback
from auditloop.core.trades import infer_trade
from auditloop.data.config import TO_CHOOSE
from auditloop.datasets.simulate import stops

DATA = {"protected": ["sex"], "label": "repaid", "decision": "approved", "favourable": 1, "time": "month"}
QUICK = {"features": ["score"], "initial_periods": 1, "policies": ["drop"], "taxonomy": False, "evasion": False}


def loan_book(n=4000):
    """With every outcome."""
    rng = np.random.default_rng(0)
    repaid = (rng.random(n) < 0.8).astype(float)
    score = rng.normal(2 * repaid)
    columns = {"month": np.arange(n) * 4 // n, "sex": rng.choice(["f", "m"], n), "repaid": repaid, "score": score}
    return pd.DataFrame(columns).assign(approved=(score > 1.4).astype(int))


def hidden(book, rows, filled=np.nan):
    return book.assign(repaid=book["repaid"].mask(rows & (book["approved"] == 0), filled))


def audited(frame, **settings):
    return audit_feedback(frame, FeedbackConfig(**QUICK, **settings), roles=Roles(**DATA))


def fpr_row(result):
    return result["feedback_pooled_bounds"].query("attribute.isna() and metric == 'fpr'").iloc[0]


def test_a_bureaus_outcomes_narrow_the_bounds_and_give_no_estimate():
    book = loan_book()
    log = hidden(book, book["score"] < 0.5)
    declined = log[log["approved"] == 0]
    n_good = (declined["repaid"] == 1).sum()
    n_unknown = declined["repaid"].isna().sum()
    n_approved_good = log.query("approved == 1")["repaid"].sum()
    row = fpr_row(audited(log))
    assert row["low"] == pytest.approx(n_good / (n_good + n_approved_good))
    assert row["high"] == pytest.approx((n_good + n_unknown) / (n_good + n_unknown + n_approved_good))
    assert pd.isna(row["estimate"])
    assert fpr_row(audited(log.assign(checked=False), label_verified="checked"))["low"] == 0


def test_periods_whose_labels_were_filled_in_count_as_unlabelled():
    book = loan_book()
    filled, empty = (audited(hidden(book, book["month"] < 2, value), mode="observed") for value in (0, np.nan))
    pd.testing.assert_frame_equal(filled["feedback_bounds"], empty["feedback_bounds"])


@pytest.mark.parametrize("filled", [np.nan, 0, 1])
def test_with_no_mode_a_log_that_lacks_true_labels_is_observed(filled):
    result = audited(hidden(loan_book(), True, filled))
    assert fpr_row(result)["low"] == 0
    assert result["feedback_rounds"].empty


@pytest.mark.parametrize(("first_hidden", "mode"), [(3, "observed"), (4, "replay")])
def test_a_period_gets_the_mode_of_the_whole_log(tmp_path, first_hidden, mode):
    book = loan_book()
    log = hidden(book, book["month"] >= first_hidden)
    result = auditloop.audit(log, {"data": DATA, "feedback": QUICK}, period=2)
    assert result.table("feedback_rounds").empty == (mode == "observed")
    assert result.save(tmp_path).record.config["feedback"]["mode"] == mode


def test_an_audit_that_waits_for_the_replays_model_is_told_why_there_is_none():
    config = {"data": DATA, "feedback": QUICK, "fairness": {"basis": "model"}}
    with pytest.warns(RuntimeWarning, match=r"trains none. Add \[model\]"):
        auditloop.audit(hidden(loan_book(), True), config)


def test_a_replay_that_is_asked_for_is_still_refused():
    with pytest.raises(InputError, match="A replay needs true labels"):
        audited(hidden(loan_book(), True), mode="replay")


@pytest.mark.parametrize(
    ("frame", "favourable", "check"),
    [(hidden(loan_book(), True).drop(columns="month"), "1", "fpr_figure"), (stops(3000), "0", "hit_rate")],
    ids=["loans", "stops"],
)
def test_init_proposes_a_feedback_table_that_works(tmp_path, monkeypatch, frame, favourable, check):
    monkeypatch.chdir(tmp_path)
    frame.to_csv("log.csv", index=False)
    assert cli("init", "log.csv").exit_code == 0
    config = tmp_path / "audit.toml"
    config.write_text(config.read_text().replace(f'"{TO_CHOOSE}"', favourable))
    assert check in set(auditloop.audit(None, config).findings["check"])


@pytest.mark.parametrize(
    ("label", "decision", "favourable", "trade"),
    [
        ("default_12m", "approved", 0, "lending"),
        ("status", "decision", "Repaid", "lending"),
        ("isFraud", "declined", 0, "fraud"),
        ("fraud_found", "loan_approved", 0, "fraud"),
        ("found", "search_conducted", 0, "inspection"),
        ("passed", "admitted", 1, "neutral"),
    ],
)
def test_the_trade_is_read_from_names_and_values(label, decision, favourable, trade):
    assert infer_trade(Roles(label=label, decision=decision, favourable=favourable)) == trade
