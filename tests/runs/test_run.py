import hashlib
import json
import threading
from pathlib import Path

import httpx
import pandas as pd
import pytest
from support import FAIRNESS, GAMING, ROOT, SCORECARD, assert_same_tables, cli, loans, wait_until

import auditloop
from auditloop.audits.fairness.plugin import Fairness
from auditloop.audits.gaming.plugin import Gaming
from auditloop.datasets.simulate import fraud_log

pytestmark = pytest.mark.usefixtures("server")


def test_the_manifest_records_the_run_and_prefect_has_its_tasks(server, project):
    project.write(FAIRNESS + '[model]\npython = "card.py:model"\n[recourse]\n', loans_csv=loans(), card_py=SCORECARD)
    done = cli("run", project.config, "--period", "2023-02", "--json")
    (summary,) = json.loads(done.stdout)["runs"]
    folder = Path(summary["location"])
    manifest = json.loads((folder / "manifest.json").read_text())
    assert (done.exit_code, folder.parent, manifest["format_version"]) == (0, project.store / "loans" / "2023-02", 4)
    assert list(manifest["stages"]) == ["ingest", "validate", "model", "fairness", "recourse", "report"]
    assert (manifest["rows"]["read"], manifest["rows"]["dropped"]) == (600, {"outside the period": 400})
    for recorded, file in (
        (manifest["inputs"]["loans.csv"], project.folder / "loans.csv"),
        (manifest["hashes"]["model"], project.folder / "card.py"),
        (manifest["outputs"]["report.html"], folder / "report.html"),
    ):
        assert recorded == hashlib.sha256(file.read_bytes()).hexdigest()
    name = {"task_runs": {"name": {"any_": ["recourse 2023-02"]}, "state": {"type": {"any_": ["COMPLETED"]}}}}
    wait_until(lambda: httpx.post(f"{server}/task_runs/filter", json=name).json(), 60)


def test_the_same_inputs_and_seed_give_the_same_tables_with_either_runner(project):
    config = FAIRNESS + 'label = "repaid"\nid = "id"\n[model]\ntrain = "lightgbm"\n[recourse]\n[feedback]\ntrials = 2\n'
    project.write(config + 'policies = ["explore"]\n' + GAMING, loans_csv=loans(months=6))
    for out in ("one", "two"):
        assert project.run(out=project.folder / out, prefect=out == "one").exit_code == 0
    assert_same_tables(project.folder / "one", project.folder / "two")


def test_audits_run_side_by_side_and_one_failure_spares_the_other(project, monkeypatch):
    both, fairness = threading.Barrier(2, timeout=60), Fairness.run
    monkeypatch.setattr(Fairness, "run", lambda *arguments: (both.wait(), fairness(*arguments))[1])
    monkeypatch.setattr(Gaming, "run", lambda *_: both.wait() / 0)
    done = cli("run", project.write(FAIRNESS + GAMING, loans_csv=loans()).config)
    (run,) = auditloop.open_store(project.store).current
    assert (done.exit_code, run.partial, len(run.table("fairness_groups"))) == (1, True, 2)
    assert "Gaming failed: An unforeseen ZeroDivisionError" in Path(run.report).read_text()
    assert "Traceback" not in done.output


@pytest.mark.parametrize(
    ("rows", "limit", "code", "status"),
    [
        (500, '{ min = 0.8, severity = "fail" }', 3, "fail"),
        (500, "{ min = 0.8 }", 0, "warn"),
        (500, '{ min = 0.2, severity = "fail" }', 0, "ok"),
        (4, '{ min = 0.8, severity = "fail" }', 0, "undetermined"),
        (4, '{ min = 0.8, undetermined = "fail" }', 3, "undetermined"),
    ],
)
def test_limits_set_the_exit_code_after_the_report_is_stored(project, rows, limit, code, status):
    project.write(f'{FAIRNESS}[limits]\n"fairness.impact_ratio" = {limit}', loans_csv=loans(per_month=rows))
    assert cli("run", project.config, "--no-prefect").exit_code == code
    (run,) = auditloop.open_store(project.store).current
    assert run.table("findings")["status"].tolist() == [status]
    assert Path(run.report).exists()


def test_a_failed_gate_stops_the_audits_and_names_column_rule_and_count(project):
    frame = loans()
    frame.loc[:6, "debt"], frame.loc[1, "id"] = -1, frame["id"][0]
    rule = 'expectations = [{ type = "expect_column_values_to_be_between", column = "debt", min_value = 0 }]'
    message = project.write(f'{FAIRNESS}id = "id"\n{rule}', loans_csv=frame).refusal("run")
    assert "column 'debt' fails the rule \"values to be between (min_value = 0)\" (7 of 600 rows break it)" in message
    assert "column 'id' fails the rule \"is unique within a period\" (2 of 600" in message
    (run,) = auditloop.open_store(project.store).current
    assert run.manifest["stages"]["fairness"]["status"] == "skipped"
    assert run.table("validation").query("not success")["n_broken"].tolist() == [2, 7]
    assert "The data checks failed" in Path(run.report).read_text()


def test_the_demo_shows_what_was_planted(demo):
    reports = [Path(line.strip()) for line in demo.stdout.splitlines() if line.endswith("report.html")]
    adult, fraud, claims = (auditloop.open_store(report.parent).current[0] for report in reports)
    assert {"fairness", "alternatives", "recourse", "strategic"} == set(adult.table("findings")["audit"])

    rounds = fraud.table("feedback_rounds").query("policy == 'assume_unfavourable' and attribute.isna()")
    assert rounds["fpr_perceived"].to_numpy() == pytest.approx(0.05, abs=0.001)
    assert (rounds["fpr_true"].diff().dropna() > 0.02).all()

    flags = claims.table("gaming_agents").query("flagged").set_index("agent")
    planted = {"H003": "heart failure", "H007": "severe diabetes", "H021": "genetic panel", "H012": "heart failure"}
    assert flags["outcome"].to_dict() == planted
    assert (flags["onset"].dropna().to_dict(), flags["niche"]["H007"]) == ({"H003": "2023-06"}, "age is under 70")
    suspects = claims.table("gaming_suspects")
    assert (suspects["agent"].iloc[-1], suspects["explained"].tolist()) == ("H012", [False, False, False, True])
    assert set(pd.read_csv(Path(claims.location, "review.csv"))["agent"]) == set(planted)


def test_the_baf_example_fits_a_file_of_that_shape(project):
    project.write((ROOT / "examples/baf/audit.toml").read_text(), Base_csv=fraud_log(8000).iloc[:, :-2])
    assert "4 rounds on 29 features" in cli("check", project.config).stdout


def test_a_run_of_many_periods_as_one_suggests_a_backfill(project):
    project.write(FAIRNESS, loans_csv=loans(months=4))
    assert "--from 2023-01 --to 2023-04" in cli("run", project.config, "--no-prefect").stdout
    assert "backfill" not in cli("run", project.config, "--period", "2023-02", "--no-prefect").stdout
    project.write(loans_csv=loans(months=1))
    assert "backfill" not in cli("run", project.config, "--no-prefect").stdout
