"""`run` and `backfill` on several configs."""

import json

import pytest
from support import FAIRNESS, Project, cli, months

import auditloop

FAILING = '[limits]\n"fairness.impact_ratio" = { min = 0.8, severity = "fail" }\n'
PREPARED = 'prepare = "steps.py:prepare"\n'


@pytest.fixture
def config(tmp_path):
    def write(name, ratio=1, more="", folder=None, **files):
        project = Project(tmp_path / (folder or name))
        text = FAIRNESS.replace('"loans"', f'"{name}"') + more
        return project.write(text, loans_csv=months([ratio] * 2), **files).config

    return write


def names_in(store):
    return sorted({run.name for run in auditloop.open_store(store).runs})


def test_a_broken_config_stops_no_other_and_the_exit_code_is_the_gravest(config, tmp_path):
    configs = [config("typo", more="[fairnes]\n"), config("cards", 0.3, FAILING), config("cars")]
    done = cli("run", *configs, "--out", tmp_path / "out", "--no-prefect", "--json")
    summary = json.loads(done.stdout)
    assert done.exit_code == summary["exit_code"] == 2
    assert [(audit["config"], audit["name"], audit["exit_code"]) for audit in summary["audits"]] == [
        (str(configs[0]), None, 2),
        (str(configs[1]), "cards", 3),
        (str(configs[2]), "cars", 0),
    ]
    assert "unknown key 'fairnes'" in summary["audits"][0]["error"]
    assert [run["name"] for run in summary["runs"]] == names_in(tmp_path / "out") == ["cards", "cars"]
    assert {line.partition(": ")[0] for line in done.stderr.splitlines()} == {str(configs[0]), "cards", "cars"}


def test_each_line_of_a_backfill_names_its_audit(config, tmp_path):
    quits = config("quits", more=PREPARED, steps_py="import sys\nsys.exit(0)")
    configs = [quits, config("cards", 0.3, FAILING), config("cars")]
    done = cli("backfill", *configs, "--from", "2023-01", "--to", "2023-02", "--out", tmp_path / "out", "--no-prefect")
    of_audits, ending = done.stdout.split("\n\n")
    assert done.exit_code == 1
    assert {line.split()[0].rstrip(":") for line in of_audits.splitlines()} == {"quits", "cards", "cars"}
    assert "cards: Open breaches as of 2023-02: 1" in of_audits
    assert "cars: Open breaches as of 2023-02: none" in of_audits
    assert "3 audits: 1 done; 1 failed (quits); 1 crossed a limit set to fail (cards)." in ending
    assert len(auditloop.open_store(tmp_path / "out").current) == 4


def test_two_configs_of_one_name_are_refused_only_in_one_store(config, tmp_path):
    twins = [config("cards", folder="east"), config("cards", folder="west")]
    done = cli("run", *twins, config("cars"), "--out", tmp_path / "out", "--no-prefect")
    assert done.exit_code == 2
    assert done.stderr.count("have the name 'cards' and one store") == 2
    assert names_in(tmp_path / "out") == ["cars"]

    done = cli("run", *twins, "--no-prefect")
    assert done.exit_code == 0
    assert f"{twins[1]}: cards all: succeeded" in done.stdout


def test_each_config_gets_its_own_modules(config, tmp_path):
    steps = "from helpers import KEPT\ndef prepare(rows):\n    return rows.iloc[::KEPT]\n"
    configs = [config(f"every{n}", more=PREPARED, steps_py=steps, helpers_py=f"KEPT = {n}") for n in (1, 2)]
    assert cli("run", *configs, "--out", tmp_path / "out", "--no-prefect").exit_code == 0
    assert [run.record.rows.used for run in auditloop.open_store(tmp_path / "out").runs] == [600, 300]


def test_on_prefect(config, tmp_path, server):
    done = cli("run", config("cards"), config("cars"), "--out", tmp_path / "out")
    assert done.exit_code == 0
    assert names_in(tmp_path / "out") == ["cards", "cars"]
