"""The score over time: one baseline however the periods are run, and one answer wherever a finding is told."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markup import items_of, text_of
from scipy.special import expit
from support import FAIRNESS, cli, only_in_full
from years.reading import read_history
from years.receiver import receiving

import auditloop
from auditloop.config import load_config
from auditloop.data.engine import partitions, scan
from auditloop.flows.due import due
from auditloop.flows.launch import run_audits

FIXED = FAIRNESS.replace("[fairness]", '[fairness]\nreference = { sex = "male" }')
LOGGED = FIXED + 'label = "repaid"\nscore = { column = "score", favourable = "high" }\n'
DRIFT = "fairness.score_drift"
AUC_GAP = "fairness.auc_gap|sex|female"
MODEL = """
import numpy as np

class Scorecard:
    features = ["merit"]
    classes_ = [0, 1]

    def predict_proba(self, rows):
        good = 1 / (1 + np.exp(-{slope} * (rows["merit"].to_numpy() + 1)))
        return np.column_stack([1 - good, good])

    def predict(self, rows):
        return (rows["merit"] > -1).astype(int)

model = Scorecard()
"""


def applications(shifts, n=600, signal_in_women=1.0):
    """Simulated: a month for each shift of the score, from 2023-01. Only the approved have labels."""
    frames = []
    for month, shift in enumerate(shifts, start=1):
        rng = np.random.default_rng(month)
        sex = rng.choice(["female", "male"], n)
        merit = rng.normal(shift, 1, n).round(3)
        signal = np.where(sex == "female", signal_in_women, 1)
        repaid = rng.random(n) < expit(2 * signal * (merit - shift))
        columns = {
            "applied": f"2023-{month:02}-15",
            "sex": sex,
            "merit": merit,
            "score": 500 + 50 * merit,
            "approved": (merit > -1).astype(int),
            "repaid": np.where(merit > -1, repaid, np.nan),
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def current(project):
    return {run.period: run for run in auditloop.open_store(project.store).current}


def everyone(project, period):
    return current(project)[period].table("fairness_scores").iloc[0]


def standing(project):
    return auditloop.open_store(project.store).standing().set_index("key")


def serve(project, month):
    run_audits(
        due(load_config(project.config), str(project.store), datetime(2023, month, 1, tzinfo=UTC)), prefect=False
    )


def test_one_run_a_backfill_and_a_schedule_with_a_late_first_month_have_one_baseline(project):
    frame = applications([0, 0.3, 0.6], n=300)
    project.write(LOGGED, loans_csv=frame).run(period="2023-03")
    alone = current(project)["2023-03"].table("fairness_scores")
    assert set(alone["baseline"]) == {"2023-01"} and alone["psi"].notna().all()

    project.write(loans_csv=frame.iloc[250:]).backfill("2023-01", "2023-03")
    assert everyone(project, "2023-03")["baseline"] == "2023-02"  # January's 50 rows are too few
    project.write(loans_csv=frame)
    serve(project, 5)
    assert everyone(project, "2023-02")["baseline"] == "2023-01"
    pd.testing.assert_frame_equal(current(project)["2023-03"].table("fairness_scores"), alone)


def test_both_findings_reach_the_first_screen_the_export_and_the_webhook(project, monkeypatch):
    project.write(LOGGED + '[schedule]\nwebhook_env = "HOOK"\n', loans_csv=applications([0, 0.8], 1500, 0.2))
    with receiving() as (address, calls):
        monkeypatch.setenv("HOOK", address)
        serve(project, 2)
        serve(project, 3)
    told = standing(project).loc[[DRIFT, AUC_GAP]]
    assert told["status"].tolist() == ["warn", "warn"]
    sent = {breach["key"]: breach["status"] for call in calls for breach in call["new"]}
    assert [sent[DRIFT], sent[AUC_GAP]] == ["warn", "warn"]
    assert cli("export", project.store, "--out", project.folder / "out").exit_code == 0
    exported = pd.read_csv(project.folder / "out" / "standing.csv").set_index("key")
    assert exported.loc[told.index, "message"].tolist() == told["message"].tolist()
    assert pd.read_csv(project.folder / "out" / "fairness_scores.csv")["psi"].notna().sum() == 3

    report = current(project)["2023-02"].report
    first_screen = text_of(" ".join(items_of(report)))
    assert f"a PSI of {told['value'][DRIFT]:.3f}" in first_screen
    assert f"the gap in AUC for female against male is {told['value'][AUC_GAP]:.3g}" in first_screen
    assert "only the accepted cases" in first_screen
    assert "These figures are only of the accepted cases" in text_of(Path(report).read_text())

    breaches = read_history(project.store / "loans/index.html").breaches
    of_drift = [key for key in breaches if key.startswith(DRIFT)]
    assert (of_drift[0], len(of_drift)) == (DRIFT, 3)
    assert {breaches[key].position for key in of_drift} == {1 - breaches[AUC_GAP].position}  # one item each


@only_in_full
def test_a_gap_in_auc_is_pooled_and_still_said_to_be_of_the_accepted(project):
    project.write(LOGGED, loans_csv=applications([0] * 5, 300, 0.3)).backfill("2023-01", "2023-05")
    told = standing(project)
    assert "periods from 2023-01 to 2023-05" in told["message"][AUC_GAP]
    assert told["status"][AUC_GAP] == "warn" and "only the accepted cases" in told["message"][AUC_GAP]
    assert "warn" not in set(told.query("check == 'score_drift'")["status"])


@only_in_full
def test_a_new_model_on_the_same_population_is_no_drift(project):
    config = FAIRNESS + 'exclude = ["score", "repaid"]\n[model]\npython = "card.py:model"\n'
    project.write(config, loans_csv=applications([0, 0], 1500), card_py=MODEL.format(slope=1)).run(period="2023-02")
    before = everyone(project, "2023-02")["psi"]
    project.write(card_py=MODEL.format(slope=4)).run(period="2023-02")
    assert everyone(project, "2023-02")["psi"] == pytest.approx(before)
    assert standing(project)["status"][DRIFT] == "ok"


@only_in_full
def test_a_logged_score_gets_a_new_baseline_with_each_live_model(project):
    frame = applications([0, 0, 0], 1500)
    slope = np.where(frame["applied"] < "2023-02", 1, 4)
    frame["score"] = expit(slope * (frame["merit"] + 1))
    live = '[{ since = "2023-01", python = "old.py:model" }, { since = "2023-02", python = "new.py:model" }]'
    models = {"old_py": MODEL.format(slope=1), "new_py": MODEL.format(slope=4)}
    project.write(f"{LOGGED}[model]\nlive = {live}\n", loans_csv=frame, **models).backfill("2023-02", "2023-03")
    assert everyone(project, "2023-03")["baseline"] == "2023-02"
    assert standing(project)["status"][DRIFT] == "ok"


@only_in_full
def test_a_named_baseline_is_used_and_one_that_has_left_the_source_is_told(project):
    frame = applications([0, 1, 1], 1000)
    project.write('baseline = "2023-02"\n' + LOGGED, loans_csv=frame).run(period="2023-03")
    assert standing(project)["status"][DRIFT] == "ok"
    project.write(loans_csv=frame.iloc[2000:]).run(period="2023-03")
    assert standing(project)["status"][DRIFT] == "undetermined"
    assert "has no scores in the source" in everyone(project, "2023-03")["psi_reason"]


def test_a_run_without_a_score_reads_no_baseline(project):
    project.write(FAIRNESS, loans_csv=applications([0, 0], 200))
    assert project.read("2023-02").score_baseline is None
    project.write(LOGGED)
    assert list(project.read("2023-02").score_baseline.rows) == ["applied", "sex", "score"]


@only_in_full
@pytest.mark.parametrize("form", ["partitions", "counts"])
def test_partitions_and_a_table_of_counts_give_what_the_plain_rows_give(project, monkeypatch, form):
    frame = applications([0, 0.5], 1500).drop(columns="merit").round({"score": -1})
    expected = project.write(LOGGED, loans_csv=frame).run(period="2023-02").table("fairness_scores")
    if form == "counts":
        counted = frame.value_counts(dropna=False).rename("people").reset_index()
        project.write(LOGGED + 'count = "people"\n', loans_csv=counted)
    else:
        monkeypatch.setattr(scan, "MEMORY_CELLS", 1000)
        monkeypatch.setattr(partitions, "PARTITION_ROWS", 400)
        project.write(loans_csv=frame.sample(frac=1, random_state=0))
        assert not project.read("2023-02").rows.is_in_memory
    columns = ["group", "n", "auc", "ci_low", "ks", "psi", "psi_corrected_high"]
    pd.testing.assert_frame_equal(project.run(period="2023-02").table("fairness_scores")[columns], expected[columns])


@only_in_full
def test_a_small_group_is_kept_out_of_the_exported_scores_and_cannot_be_had_by_subtraction(project):
    frame = applications([0, 0])
    frame.loc[frame.index[-5:], ["sex", "approved", "repaid"]] = ["nonbinary", 0, np.nan]
    project.write(LOGGED, loans_csv=frame).run(period="2023-02")
    assert cli("export", project.store, "--out", project.folder / "out").exit_code == 0
    exported = pd.read_csv(project.folder / "out" / "fairness_scores.csv")
    assert exported["group"].dropna().tolist() == ["female", "male"]
    assert exported["n_scored"].isna().any()
