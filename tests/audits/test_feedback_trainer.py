import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from auditloop import InputError, Roles
from auditloop.audits.feedback import FeedbackConfig, audit_feedback
from auditloop.audits.feedback.plugin import Feedback
from auditloop.audits.recourse import RecourseConfig
from auditloop.config import load_config
from auditloop.core.definition import RunSettings
from auditloop.core.errors import ModelFailedError
from auditloop.stats.seeds import generator
from auditloop.tasks.inputs import load_inputs
from auditloop.tasks.job import one_job
from auditloop.tasks.stages import run_audit

ROLES = Roles(protected=["sex"], label="repaid", favourable=1, time="month", person=False)
FEATURES = ["debt", "shop"]
CONFIG = """
[data]
path = "log.csv"
protected = ["sex"]
label = "repaid"
favourable = 1
time = "month"

[feedback]
taxonomy = false
policies = ["drop"]
trainer = {{ python = "train.py:fit", timeout = {timeout} }}
"""
BOOSTER = """
import lightgbm

def fit(X, y):
    X["shop"] = X["shop"].astype("category")
    return lightgbm.train({"objective": "binary", "verbosity": -1, "num_leaves": 4}, lightgbm.Dataset(X, y), 20)
"""


@pytest.fixture(scope="module")
def log():
    rng = np.random.default_rng(0)
    n = 7_000
    rows = pd.DataFrame({"month": rng.integers(0, 7, n), "sex": rng.choice(["F", "M"], n), "debt": rng.normal(size=n)})
    rows["shop"] = np.where(rows["month"] == 6, "added", rng.choice(["north", "south"], n))
    risk = 1.5 * rows["debt"] + (rows["shop"] == "south") - 3
    rows["repaid"] = (rng.logistic(size=n) > risk).astype(int)
    return rows


def fit(X, y, sample_weight=None):
    steps = (StandardScaler(), ["debt"]), (OneHotEncoder(handle_unknown="ignore"), ["shop"])
    pipeline = make_pipeline(make_column_transformer(*steps), LogisticRegression())
    return pipeline.fit(X, y, logisticregression__sample_weight=sample_weight)


def replay(log, trainer, **settings):
    config = FeedbackConfig(**{"taxonomy": False, "evasion": False, "trainer": trainer} | settings)
    return audit_feedback(log, config, roles=ROLES, recourse=RecourseConfig(min_support=0.2, max_length=1))


def by_hand(log, policy):
    known = log.assign(bad=1.0 - log["repaid"], weight=1.0)
    for number, month in enumerate(range(4, 7)):
        past = known[known["month"] < month - 1].dropna()
        model = fit(past[FEATURES], past["bad"], past["weight"])
        good = known[(known["month"] == month - 1) & (known["bad"] == 0)]
        scores = model.predict_proba(good[FEATURES])[:, 1]
        threshold = min(cut for cut in scores if np.average(scores > cut, weights=good["weight"]) <= 0.05)
        now = log[log["month"] == month]
        declined = model.predict_proba(now[FEATURES])[:, 1] > threshold
        yield declined.sum(), declined[now["repaid"] == 1].mean(), declined[now["repaid"] == 0].mean()
        if policy == "explore":
            released = declined & (generator(0, "explore", number).random(len(now)) < 0.2)
            known.loc[now.index[released], "weight"] = 5
            declined &= ~released
        if policy != "oracle":
            known.loc[now.index[declined], "bad"] = 1 if policy == "assume_unfavourable" else np.nan


def test_a_replay_with_a_pipeline_equals_a_plain_loop(log):
    policies = ["assume_unfavourable", "oracle", "drop", "explore"]
    result = replay(log, fit, policies=policies, explore_rate=0.2)
    rounds = result["feedback_rounds"][lambda rows: rows["attribute"].isna()]
    for policy in policies:
        replayed = rounds.loc[rounds["policy"] == policy, ["n_blocked", "fpr_true", "tpr_true"]]
        np.testing.assert_allclose(replayed.to_numpy(float), list(by_hand(log, policy)))
    assert not result.models


def test_later_periods_leave_no_trace_in_what_the_trainer_gets(log):
    def calls(rows):
        seen = []

        def recording(X, y, weights):
            seen.append(X.assign(y=y, weights=weights))
            return fit(X, y)

        config = FeedbackConfig(trainer=recording, policies=["drop"], taxonomy=False, evasion=False)
        audit_feedback(rows, config, roles=ROLES.model_copy(update={"weight": "w"}))
        return seen

    whole = log.astype({"shop": "category"}).assign(w=log["month"] + 1.0)
    shorter = whole[whole["month"] < 6].astype({"shop": str}).astype({"shop": "category"})
    for with_later, without in zip(calls(whole)[:2], calls(shorter.reset_index(drop=True)), strict=True):
        pd.testing.assert_frame_equal(with_later, without)


def test_evasion_and_recourse_get_each_rounds_own_model(log):
    shared = fit(log[FEATURES], log["repaid"])
    settings = {"policies": ["assume_unfavourable"], "thresholds": ["per_group"], "evasion": True, "recourse": True}
    result = replay(log, lambda X, y: shared.fit(X, y), **settings)
    assert result["feedback_evasion"]["feature"][0] == "debt"
    groups = result["feedback_rounds"].dropna(subset="group")
    assert list(result["feedback_recourse"]["n_affected"]) == list(groups["n_blocked"])


class Decides:
    def predict(self, rows):
        return rows["debt"] > 1


@pytest.mark.parametrize(
    ("trainer", "policy", "message"),
    [
        (lambda X, y, **options: fit(X, y), "explore", "takes no weights"),
        (lambda X: None, "drop", "must be callable as"),
        (lambda X, y: None, "drop", "returned nothing"),
        (lambda X, y: fit(X, 1 - y), "drop", "scores good cases higher"),
        (lambda X, y: Decides(), "drop", "only 0 or 1"),
        (lambda X, y: X["absent"], "drop", "raised KeyError"),
    ],
)
def test_a_trainer_that_cannot_serve_is_refused(log, trainer, policy, message):
    with pytest.raises(InputError, match=message):
        replay(log, trainer, policies=[policy])


def job_with(folder, log, code, timeout=60):
    log.to_csv(folder / "log.csv", index=False)
    (folder / "train.py").write_text(code)
    (folder / "audit.toml").write_text(CONFIG.format(timeout=timeout))
    job = one_job(load_config(folder), None, None)
    return job, load_inputs(job)


def test_its_process_gives_what_a_direct_call_does_and_its_file_is_fingerprinted(tmp_path, log):
    job, inputs = job_with(tmp_path, log, BOOSTER)
    result = run_audit("feedback", job, inputs)
    direct = replay(log, f"{tmp_path}/train.py:fit", policies=["drop"])
    pd.testing.assert_frame_equal(result["feedback_rounds"], direct["feedback_rounds"])
    _, changed = job_with(tmp_path, log, BOOSTER.replace("20", "30"))
    assert changed.fingerprint != inputs.fingerprint
    settings = job.config.as_json()
    before, after = (
        Feedback.definition(RunSettings(settings, of.hashes), "fpr_true", None) for of in (inputs, changed)
    )
    assert before != after


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("time.sleep(60)", "trainer did not answer within 0.5 seconds.*feedback.trainer.timeout"),
        ("os._exit(7)", "trainer's process exited with code 7"),
        ("1 / 0", "raised ZeroDivisionError in line 3"),
    ],
)
def test_a_hang_or_a_crash_is_named(tmp_path, log, body, message):
    job, inputs = job_with(
        tmp_path, log, f"import os, time\ndef fit(X, y):\n    {body}\n", 0.5 if "sleep" in body else 60
    )
    with pytest.raises((ModelFailedError, InputError), match=message):
        run_audit("feedback", job, inputs)
