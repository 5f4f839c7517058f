import pandas as pd
import pytest
from markup import text_of
from support import FAIRNESS, SCORECARD, cli, loans, snapshot

import auditloop
from auditloop.tasks import fingerprint

FRAME = loans(months=4)
PREPARE = "def tidy(rows):\n    return rows\n"


def audited(project, *arguments, last="2023-04"):
    statuses = project.backfill("2023-01", last, *arguments)
    assert set(statuses.values()) <= {"succeeded", "up_to_date"}
    return [int(period[-2:]) for period, status in statuses.items() if status == "succeeded"]


def test_late_rows_have_their_period_audited_again_and_the_older_run_stays(project):
    assert audited(project.write(FAIRNESS, loans_csv=FRAME)) == [1, 2, 3, 4]
    before = snapshot(project.store)
    assert audited(project) == []
    assert audited(project.write(loans_csv=pd.concat([FRAME, FRAME[200:210]]))) == [2]
    assert before.items() < snapshot(project.store).items()
    totals = auditloop.open_store(project.store).table("fairness_groups").groupby("run_period")["n"].sum()
    assert totals.tolist() == [200, 210, 200, 200]
    assert audited(project, "--force", last="2023-01") == [1]


def test_feedback_depends_on_all_earlier_rows(project):
    project.write(FAIRNESS + 'label = "repaid"\n[feedback]\nmode = "observed"\ntaxonomy = false', loans_csv=FRAME)
    assert audited(project) == [1, 2, 3, 4]
    assert audited(project.write(loans_csv=FRAME.drop(index=250))) == [2, 3, 4]


def test_config_code_model_predictions_and_version_each_count_as_a_change(project, monkeypatch):
    config = FAIRNESS + 'prepare = "prep.py:tidy"\n[model]\npython = "card.py:model"\n'
    card = SCORECARD.replace("30", "int(open(__file__[:-2] + 'txt').read())")
    assert audited(project.write(config, loans_csv=FRAME, prep_py=PREPARE, card_py=card, card_txt="30"), last="2023-01")
    changes = [
        {"audit_toml": "seed = 1" + config},
        {"prep_py": PREPARE + "#"},
        {"card_py": card + "#"},
        {"card_txt": "31"},
    ]
    for change in changes:
        assert audited(project.write(**change), last="2023-01"), change
    assert not audited(
        project.write("seed = 1\n# a comment" + config + '[schedule]\ncron = "0 0 * * *"'), last="2023-01"
    )
    monkeypatch.setattr(fingerprint, "__version__", "99")
    assert audited(project, last="2023-01")


@pytest.mark.parametrize("prefect", [True, False])
def test_an_empty_or_failed_period_does_not_stop_the_rest_and_is_tried_again(server, project, prefect):
    broken = FRAME.assign(id=FRAME["id"].mask(FRAME.index == 401, FRAME["id"][400])).drop(index=range(200, 400))
    project.write(FAIRNESS + 'id = "id"', loans_csv=broken)
    assert list(project.backfill("2023-01", "2023-04", prefect=prefect).values()) == [
        "succeeded",
        "empty",
        "partial",
        "succeeded",
    ]
    assert list(project.backfill("2023-01", "2023-04", prefect=prefect).values()) == [
        "up_to_date",
        "empty",
        "partial",
        "up_to_date",
    ]
    history = (project.store / "loans" / "index.html").read_text()
    assert "No run exists for 2023-02" in history
    assert "The data of 2023-03 could not be audited" in history


def test_a_failed_rerun_does_not_displace_a_good_run(project):
    good = project.write(FAIRNESS + 'id = "id"', loans_csv=FRAME).run()
    assert project.write(loans_csv=FRAME.assign(id="same")).run().partial
    assert auditloop.open_store(project.store).current == [good]


def test_the_history_says_when_a_breach_began_and_ended(project):
    fair = FRAME.assign(approved=1 - (FRAME["applied"].dt.month.isin([2, 3]) & (FRAME["sex"] == "female")))
    audited(project.write(FAIRNESS, loans_csv=fair))
    words = text_of((project.store / "loans" / "index.html").read_text())
    assert "began in 2023-02, closed in 2023-04" in words


def test_a_range_must_run_forwards(project):
    project.write(FAIRNESS, loans_csv=FRAME)
    assert "must run forwards" in project.refusal("backfill", "--from", "2023-04", "--to", "2023-01")
    assert cli("backfill", project.config, "--from", "2031-01", "--to", "2031-02", "--no-prefect").exit_code == 2


def test_a_mistake_that_only_some_periods_have_does_not_refuse_the_backfill(project):
    one_group = FRAME.assign(sex=FRAME["sex"].where(FRAME["applied"].dt.month == 2, "male"))
    assert project.write(FAIRNESS, loans_csv=one_group[:600]).backfill("2023-01", "2023-04")["2023-02"] == "succeeded"
