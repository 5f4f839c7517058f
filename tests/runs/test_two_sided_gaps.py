"""A gap in AUC or calibration is one breach, about the worse-off group, whichever has the higher selection rate."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markup import text_of
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from support import FAIRNESS
from years.receiver import receiving

import auditloop
from auditloop import Roles
from auditloop.audits.fairness import FairnessConfig, audit_fairness
from auditloop.config import load_config
from auditloop.flows.due import due
from auditloop.flows.launch import run_audits
from auditloop.reports.monitor_cards import _notes
from auditloop.tasks.chat_text import breach_lines

SCORED = FAIRNESS + 'label = "repaid"\nscore = { column = "score", favourable = "high" }\n'
GAPS = ["auc_gap", "calibration"]


def month_of(month, n=3000):
    """Simulated. The score is the men's probability. It says less of women, who repay more often than it predicts."""
    rng = np.random.default_rng(month)
    sex = rng.choice(["female", "male"], n)
    merit = rng.normal(0, 1, n)
    score = expit(1.4 * merit)
    rate = np.where(sex == "female", expit(0.7 + 0.6 * merit), score)
    is_favoured = sex == ("female" if month % 2 else "male")
    columns = {
        "applied": f"2023-{month:02}-15",
        "sex": sex,
        "score": score,
        "approved": (merit > -0.5 - 0.15 * is_favoured).astype(int),
        "repaid": (rng.random(n) < rate).astype(int),
    }
    return pd.DataFrame(columns)


def findings_of(frame, check):
    score = {"column": "score", "favourable": "high"}
    roles = Roles(protected=["race"], score=score, label="repaid", favourable=1)
    findings = audit_fairness(frame, FairnessConfig(), roles=roles)["findings"]
    return findings[findings["check"] == check].set_index("group")


def test_each_gap_is_one_breach_while_the_reference_of_the_impact_ratio_flips(project, monkeypatch):
    frame = pd.concat(map(month_of, (1, 2, 3)))
    project.write(SCORED + '[schedule]\nwebhook_env = "HOOK"\n', loans_csv=frame)
    with receiving() as (address, calls):
        monkeypatch.setenv("HOOK", address)
        for month in (2, 3, 4):
            now = datetime(2023, month, 1, tzinfo=UTC)
            run_audits(due(load_config(project.config), str(project.store), now), prefect=False)
    store = auditloop.open_store(project.store)
    references = {run.table("fairness_groups")["reference_group"].iloc[0] for run in store.current}
    assert references == {"female", "male"}

    keys = ["fairness.auc_gap|sex|female", "fairness.calibration|sex|female"]
    standing = store.standing().set_index("key")
    breaches = standing[standing["check"].isin(GAPS) & standing["opened"].notna()]
    assert sorted(breaches.index) == keys
    assert sorted(breach["key"] for call in calls for breach in call["new"] if breach["check"] in GAPS) == keys
    auc = {sex: roc_auc_score(rows["repaid"], rows["score"]) for sex, rows in frame.groupby("sex")}
    assert breaches["value"][keys[0]] == pytest.approx(auc["male"] - auc["female"], abs=0.003)
    assert "has the lower AUC" in breaches["message"][keys[0]]
    merit = np.random.default_rng(0).normal(0, 1, 10**5)
    underrated_by = np.mean(expit(0.7 + 0.6 * merit) - expit(1.4 * merit))
    assert breaches["low"][keys[1]] < underrated_by < breaches["high"][keys[1]]


def test_a_breach_on_pooled_evidence_has_its_title_in_the_webhook_and_the_history(project, monkeypatch):
    months = [month_of(1 + month % 2, n=500).assign(applied=f"2023-{month:02}-15") for month in (1, 2, 3, 4)]
    for position, frame in enumerate(months):
        frame["score"] **= 0.5**position  # a drift that leaves each AUC as it is
    limits = '[limits]\n"fairness.auc_gap" = { max = 0.071 }\n'  # no month is past it alone
    project.write(SCORED + limits + '[schedule]\nwebhook_env = "HOOK"\n', loans_csv=pd.concat(months))
    with receiving() as (address, calls):
        monkeypatch.setenv("HOOK", address)
        for month in (2, 5):
            now = datetime(2023, month, 1, tzinfo=UTC)
            run_audits(due(load_config(project.config), str(project.store), now), prefect=False)
    (call,) = [call for call in calls for breach in call["new"] if breach["check"] == "auc_gap"]
    assert [breach["audit"] for breach in call["new"] if breach["check"] == "auc_gap"] == ["monitor"]
    assert "- Gap in the score's AUC: sex = female" in call["text"]
    pages = " ".join(text_of(page.read_text()) for page in Path(project.store).rglob("*.html"))
    assert "Everyone: PSI of the score" in pages and "pSI" not in pages


def test_a_title_made_from_the_name_of_a_check_keeps_its_acronym():
    breach = {"audit": "uninstalled", "check": "auc_gap", "subject": None, "onset": None, "amount": None}
    assert breach_lines([breach], {}) == ["- AUC gap."]


def test_a_gap_between_large_groups_is_found_though_a_tiny_one_has_the_highest_auc():
    frame = month_of(1, n=4000).rename(columns={"sex": "race"})
    tiny = frame.head(100).assign(race="tiny")
    tiny["repaid"] = (tiny["score"].rank() + np.random.default_rng(0).normal(0, 30, 100) > 50).astype(int)
    frame = pd.concat([frame, tiny], ignore_index=True)
    auc = {race: roc_auc_score(rows["repaid"], rows["score"]) for race, rows in frame.groupby("race")}
    assert max(auc, key=auc.get) == "tiny"
    gaps = findings_of(frame, "auc_gap")
    assert gaps["value"].to_dict() == pytest.approx({race: auc["tiny"] - auc[race] for race in ("female", "male")})
    assert gaps["status"].to_dict() == {"female": "warn", "male": "undetermined"}


@pytest.mark.parametrize(
    ("shift", "group", "sentence"),
    [(0.15, "b", "The score underrates this group."), (-0.15, "a", "the score overrates “b”.")],
)
def test_the_group_that_is_said_to_be_misjudged_is_the_miscalibrated_one(shift, group, sentence):
    rng = np.random.default_rng(0)
    race = rng.choice(["a", "b"], 4000)
    score = rng.uniform(0.2, 0.8, 4000)
    repaid = rng.random(4000) < score + shift * (race == "b")
    gaps = findings_of(pd.DataFrame({"race": race, "score": score, "repaid": repaid.astype(int)}), "calibration")
    assert gaps["status"].to_dict() == {group: "warn"}
    assert sentence in gaps["message"][group]


def test_the_history_says_why_a_status_is_not_that_of_the_interval_beside_it():
    steps = [("ok", "undetermined"), ("undetermined", "undetermined"), ("undetermined", "ok"), ("ok", "ok")]
    trail = [{"period": period, "standing": ours, "status": pooled} for period, (ours, pooled) in enumerate(steps)]
    assert _notes(trail) == {
        0: "OK by this period alone",
        2: "in doubt by this period alone",
    }
