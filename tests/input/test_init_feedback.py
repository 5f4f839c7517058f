"""`auditloop init` on simulated logs whose decisions hide outcomes."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from support import cli


@pytest.fixture
def payments():
    random = np.random.default_rng(0)
    n = 2000
    created = pd.Timestamp("2025-01-01") + pd.to_timedelta(random.integers(0, 300, n), "D")
    is_blocked = random.random(n) < 0.2
    is_released = is_blocked & (random.random(n) < 0.1)
    is_fraud = pd.Series(random.random(n) < 0.1).astype("Int64").where(~is_blocked | is_released)
    return pd.DataFrame(
        {
            "chargeback_date": pd.Series(created + pd.Timedelta(days=20)).where(is_fraud.fillna(0) == 1),
            "created_at": created,
            "sex": random.choice(["f", "m"], n),
            "amount": random.lognormal(4, 1, n).round(2),
            "decision": np.where(is_blocked, "block", "approve"),
            "holdout": is_released.astype(int),
            "holdout_prob": np.where(is_blocked, 0.1, np.nan),
            "is_fraud": is_fraud,
        }
    )


def proposed(project, frame):
    project.write(log_csv=frame)
    done = cli("init", project.folder / "log.csv", "--out", project.config)
    assert done.exit_code == 0, done.output
    return tomllib.loads(project.config.read_text())


def test_a_holdout_its_money_and_the_labels_arrival_are_taken(project, payments):
    config = proposed(project, payments)
    taken = [config["feedback"][key] for key in ("released", "propensity", "amount")]
    assert taken == ["holdout", "holdout_prob", "amount"]
    assert (config["data"]["time"], config["data"]["label_time"]) == ("created_at", "chargeback_date")
    assert "exclude" not in config["data"]


def test_a_test_split_a_propensity_score_and_a_second_amount_are_left_to_choose(project, payments):
    frame = payments.drop(columns="holdout_prob")
    frame = frame.assign(holdout=frame.index % 5 == 0, propensity=frame.index % 7 / 7, fee_amount=frame.index % 9)
    feedback = proposed(project, frame)["feedback"]
    assert {feedback[key] for key in ("released", "propensity", "amount")} == {"CHOOSE"}


@pytest.mark.parametrize("has_decision", [True, False])
def test_a_label_is_known_by_its_values(project, payments, has_decision):
    frame = payments[["created_at", "sex"]].assign(loan_amount=payments["amount"])
    frame["loan_status"] = payments["is_fraud"].map({0: "Fully Paid", 1: "Charged Off"})
    if has_decision:
        frame["decision"] = payments["decision"]
    config = proposed(project, frame)
    assert (config["data"]["label"], "decision" in config["data"]) == ("loan_status", has_decision)
    assert config["feedback"]["amount"] == "CHOOSE"
