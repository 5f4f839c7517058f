"""Each mistake ends in exit code 2 and one message that names the cause."""

import subprocess
import sys

import pytest
from support import FAIRNESS, SCORECARD, cli, loans, snapshot

from auditloop.flows import deployments, server

WITH_MODEL = FAIRNESS + '[model]\npython = "card.py:model"\n'
FRAME = loans()


def card(body):
    return SCORECARD.replace('(rows["income"] - rows["debt"] >= 30).astype(int)', body)


MISTAKES = {
    "a missing file": ({"audit_toml": FAIRNESS.replace("loans.csv", "lost.csv")}, "lost.csv matches no data file"),
    "a missing column": ({"audit_toml": FAIRNESS.replace('"sex"', '"sexe"')}, "'sexe', which the data lacks. Did you"),
    "an unknown key": ({"audit_toml": FAIRNESS + "protectd = []"}, "unknown key 'protectd'. Did you mean 'protected'?"),
    "a wrong type": ({"audit_toml": FAIRNESS + "lookback = -1"}, "data.lookback"),
    "broken TOML": ({"audit_toml": FAIRNESS + "["}, "not valid TOML"),
    "no audit": ({"audit_toml": FAIRNESS.replace("[fairness]", "")}, "no audit is on"),
    "an unknown limit": (
        {"audit_toml": FAIRNESS + '[limits]\n"fairness.impact" = { min = 1 }'},
        "fairness.impact_ratio",
    ),
    "recourse without a model": ({"audit_toml": FAIRNESS + "[recourse]"}, "needs a model"),
    "an empty table": ({"loans_csv": FRAME[:0]}, "has no rows"),
    "a favourable value that never occurs": (
        {"audit_toml": FAIRNESS.replace("favourable = 1", 'favourable = "granted"')},
        "'granted', which the decision column 'approved' never has",
    ),
    "a label that is never favourable": (
        {"audit_toml": FAIRNESS + 'label = "repaid"', "loans_csv": FRAME.assign(repaid=0)},
        "which the label 'repaid' never has",
    ),
    "one group": ({"loans_csv": FRAME.assign(sex="male")}, "only the group 'male'"),
    "a model that raises": ({"audit_toml": WITH_MODEL, "card_py": card("1 / 0")}, "raised ZeroDivisionError"),
    "a model of the wrong shape": ({"audit_toml": WITH_MODEL, "card_py": card("[1, 0]")}, "returned shape (2,)"),
    "a model that gives scores": ({"audit_toml": WITH_MODEL, "card_py": card("rows['income']")}, "model.threshold"),
    "a model file that is absent": ({"audit_toml": WITH_MODEL}, "card.py, which does not exist"),
    "a prepare step that returns nothing": (
        {"audit_toml": FAIRNESS + 'prepare = "prep.py:tidy"', "prep_py": "def tidy(rows): pass"},
        "must return a DataFrame",
    ),
    "an unknown expectation": ({"audit_toml": FAIRNESS + 'expectations = [{ type = "expect_luck" }]'}, "is unknown"),
    "a password in a URL": ({"audit_toml": FAIRNESS.replace("loans.csv", "s3://me:pw@b/k")}, "in the environment"),
    "a store that is a file": ({"audit_toml": 'out = "loans.csv"' + FAIRNESS}, "Cannot store results"),
}


COMMANDS = {"run": (), "backfill": ("--from", "2022-11", "--to", "2023-05"), "serve": ()}
# A period may have no rows yet, or none with a favourable label.
ONLY_OF_ALL_ROWS = {"an empty table", "a label that is never favourable"}


@pytest.mark.parametrize(
    ("mistake", "command"),
    [(name, command) for name in MISTAKES for command in COMMANDS if command == "run" or name not in ONLY_OF_ALL_ROWS],
)
def test_a_mistake_is_named_before_prefect_starts(project, monkeypatch, mistake, command):
    for module in (server, deployments):
        monkeypatch.setattr(module, "prefect_server", lambda **_: pytest.fail("Prefect was started"))
    files, message = MISTAKES[mistake]
    project.write(FAIRNESS, loans_csv=FRAME).write(**files)
    before = snapshot(project.folder)
    assert message in project.refusal(command, *COMMANDS[command])
    assert snapshot(project.folder) == before


@pytest.mark.parametrize(("period", "message"), [("2023-13", "Write it like 2024-03"), ("2030-01", "has no rows")])
def test_a_wrong_period_is_named(project, period, message):
    assert message in project.write(FAIRNESS, loans_csv=FRAME).refusal("run", "--period", period)


def test_a_mistake_with_json_is_still_json(project):
    assert cli("check", project.config, "--json").stdout.startswith('{"exit_code": 2, "error": "Cannot read the config')


@pytest.mark.slow
def test_check_estimates_the_work_without_importing_prefect(project):
    rule = '[[data.expectations]]\ntype = "expect_column_to_exist"\ncolumn = "debt"\n'
    project.write(f"{WITH_MODEL}{rule}[recourse]", loans_csv=FRAME, card_py=SCORECARD)
    command = [sys.executable, "-X", "importtime", "-m", "auditloop", "check", project.config]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "subgroup-action pairs" in done.stdout
    assert " great_expectations\n" in done.stderr
    assert " prefect\n" not in done.stderr
