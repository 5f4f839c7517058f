"""Rows of unknown group that fare unlike the rest keep a figure from being `ok`, where they could tip it."""

import numpy as np
import pandas as pd
import pytest
from markup import text_of
from support import FAIRNESS, cli

import auditloop
from auditloop import Roles
from auditloop.audits.fairness import audit_fairness
from auditloop.tasks.notify import Webhook

KEY = "fairness.impact_ratio|sex|female"
WOMEN = {"female": "undetermined"}
EITHER = {"female": "undetermined", "male": "undetermined"}  # nothing says whose those rows are
REASON = "leaves out rows of unknown group"


def table(*cells, month=1):
    """Each cell is a group, its rows and its exact rate of approval."""
    frames = []
    for group, n, rate in cells:
        approved = (np.arange(n) < round(n * rate)).astype(int)
        frames.append(pd.DataFrame({"applied": pd.Timestamp(2023, month, 1), "sex": group, "approved": approved}))
    return pd.concat(frames, ignore_index=True)


def judged(frame, check="impact_ratio", **more):
    roles = Roles(protected=["sex"], decision="approved", favourable=1, **more)
    findings = audit_fairness(frame, roles=roles)["findings"]
    return findings.query("check == @check").set_index("group")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        # Truly 0.42 against 0.6, but 800 of the women's refusals have lost their group.
        ([("female", 2200, 0.573), ("male", 3000, 0.6), (None, 800, 0)], EITHER),
        ([("female", 2200, 0.573), ("male", 3000, 0.6), ("Not provided", 800, 0)], EITHER),
        # So many have that women seem to fare best.
        ([("female", 2000, 0.63), ("male", 9000, 0.6), (None, 1000, 0)], {"female": "undetermined", "male": "ok"}),
        # Men's approvals have.
        ([("female", 3000, 0.42), ("male", 2100, 0.43), (None, 900, 1)], EITHER),
        # Many ordinary unknown rows do not dilute those that are not.
        ([("female", 1500, 0.58), ("male", 9000, 0.6), (None, 500, 0), ("unknown", 4000, 0.6)], WOMEN),
        ([("female", 3000, 0.57), ("male", 3000, 0.6), (None, 2000, 0.58)], {"female": "ok"}),
        ([("female", 3000, 0.57), ("male", 3000, 0.6), (None, 60, 0)], {"female": "ok"}),
        ([("female", 3000, 0.3), ("male", 9000, 0.6), (None, 800, 0)], {"female": "warn"}),
    ],
)
def test_an_impact_ratio_is_ok_only_if_the_unknown_rows_could_not_tip_it(cells, expected):
    findings = judged(table(*cells))
    assert findings["status"].to_dict() == expected
    assert findings["message"].str.contains(REASON).tolist() == (findings["status"] == "undetermined").tolist()


def test_a_mortgage_register_keeps_its_verdicts():
    frame = table(("a", 60000, 0.82), ("b", 7000, 0.82), ("c", 3000, 0.65), ("Not Available", 13000, 0.76))
    assert judged(frame)["status"].to_dict() == {"b": "ok", "c": "undetermined"}
    assert judged(frame, "refusal_ratio")["status"].to_dict() == {"b": "ok", "c": "warn"}


def test_unknown_rows_count_by_their_weight():
    frame = table(("female", 2200, 0.573), ("male", 3000, 0.6), (None, 80, 0))
    frame["weight"] = np.where(frame["sex"].isna(), 10, 1)
    assert judged(frame)["status"].to_dict() == {"female": "ok"}
    assert judged(frame, weight="weight")["status"].to_dict() == EITHER


@pytest.mark.parametrize("check", ["refusal_ratio", "wrongly_refused"])
def test_denial_rates_and_error_rates_are_held_to_the_same_rule(check):
    frame = table(("female", 6000, 0.795), ("male", 20000, 0.8), (None, 1200, 0))
    frame["repaid"] = frame.index % 2
    assert judged(frame.dropna(), check, label="repaid")["status"].to_dict() == {"female": "ok"}
    assert judged(frame, check, label="repaid").loc["female", "status"] == "undetermined"


def standing_everywhere(project, months):
    frame = pd.concat(table(*cells, month=month) for month, cells in enumerate(months, 1))
    project.write(FAIRNESS, loans_csv=frame).backfill("2023-01", f"2023-{len(months):02}")
    store = auditloop.open_store(project.store)
    standing = store.standing().set_index("key").loc[KEY]
    assert cli("export", project.store, "--out", project.folder / "out").exit_code == 0
    exported = pd.read_csv(project.folder / "out" / "standing.csv").set_index("key").loc[KEY]
    assert exported[["status", "message"]].tolist() == standing[["status", "message"]].tolist()
    return store.current[-1], standing


FAIR = [("female", 3000, 0.59), ("male", 3000, 0.6)]
MASKED = [("female", 2200, 0.573), ("male", 3000, 0.6), (None, 800, 0)]
# Its own interval stays within the limit. The month before has more such rows.
MILD = [("female", 3000, 0.59), ("male", 3000, 0.6), (None, 100, 0)]
HEAVY = [("female", 1800, 0.59), ("male", 3000, 0.6), (None, 1500, 0)]


@pytest.mark.parametrize(
    ("months", "own_status"),
    [([MASKED] * 3, "undetermined"), ([FAIR, FAIR, MASKED], "undetermined"), ([HEAVY, MILD], "ok")],
)
def test_the_report_the_history_and_the_export_say_why(project, months, own_status):
    latest, standing = standing_everywhere(project, months)
    assert latest.table("findings").set_index("key").loc[KEY, "status"] == own_status
    assert standing["status"] == "undetermined" and REASON in standing["message"]
    for page in (project.store / "loans" / "index.html", project.folder / latest.report):
        first_screen, _, _ = page.read_text().partition("</header>")
        assert REASON in text_of(first_screen)


def test_losing_the_group_of_refusals_does_not_close_a_breach(project):
    harmed = [("female", 3000, 0.42), ("male", 3000, 0.6)]
    latest, standing = standing_everywhere(project, [harmed, MASKED, MASKED])
    assert standing["status"] == "warn"
    assert latest.record.monitor.counts == {"new": 0, "ongoing": 1, "cleared": 0}


def test_the_webhook_is_called_if_an_undetermined_ratio_fails_the_run(project, monkeypatch):
    calls = []
    monkeypatch.setenv("HOOK", "http://127.0.0.1/never-called")
    monkeypatch.setattr(Webhook, "send", lambda _, call: calls.append(call))
    strict = '[limits]\n"fairness.impact_ratio" = { min = 0.8, undetermined = "fail" }\n'
    strict += '[schedule]\nwebhook_env = "HOOK"'
    frame = pd.concat([table(*FAIR), table(*MASKED, month=2)])
    project.write(FAIRNESS + strict, loans_csv=frame).backfill("2023-01", "2023-02")
    assert [(call["period"], call["exit_code"], call["n_new"]) for call in calls] == [("2023-02", 3, 0)]
    assert "Undetermined, which is not a pass: 2." in calls[0]["text"]
