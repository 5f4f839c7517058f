"""The audit of docs/contributing.md, installed as a package of its own."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from support import FAIRNESS, ROOT, cli, loans, wait_until

import auditloop

CONFIG = FAIRNESS + '[waiting]\ndays = "days"\n[limits]\n"waiting.days" = { max = 25, severity = "fail" }'
FRAME = loans().assign(days=lambda rows: rows["debt"] + 20 * (rows["sex"] == "female"))


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A way to run the commands with it on the path."""
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    (source / "waiting").mkdir()
    for name, text in re.findall(
        r"^```\w+\n\{?# (\S+).*?\n(.*?)^```", (ROOT / "docs/contributing.md").read_text(), re.S | re.M
    ):
        (source / name).write_text(text)
    options = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, source], check=True, capture_output=True)

    def command(*arguments, **environment):
        environment |= {"PYTHONPATH": str(site)}
        line = [sys.executable, "-m", "auditloop", *map(str, arguments)]
        return subprocess.run(line, env=os.environ | environment, capture_output=True, text=True, check=False)

    return command


@pytest.mark.xdist_group("server")  # with the next test, so that the plugin is installed once
@pytest.mark.slow
def test_it_is_in_the_schema_and_in_check(installed, project):
    schema = json.loads(installed("schema").stdout)
    assert "WaitingConfig" in str(schema["properties"]["waiting"])
    assert schema["$defs"]["WaitingConfig"]["required"] == ["days"]
    project.write(CONFIG, loans_csv=FRAME)
    assert "waiting: the mean of days by group" in installed("check", project.config).stdout
    assert "unknown key 'waiting'" in project.refusal()  # where it is not installed
    refused = installed("check", project.write(loans_csv=loans()).config)
    assert "waiting.days in loans.csv names the column 'days'" in refused.stderr


def test_it_is_in_the_dag_the_store_and_the_report(installed, server, project):
    done = installed("run", project.write(CONFIG, loans_csv=FRAME).config, PREFECT_API_URL=server)
    assert (done.returncode, "Flow run" in done.stderr) == (3, False), done.stderr
    (run,) = auditloop.open_store(project.store).current
    assert run.table("waiting_groups")["days"].tolist() == pytest.approx(FRAME.groupby("sex")["days"].mean().tolist())
    statuses = run.table("findings").set_index("key")["status"]
    assert (statuses["waiting.days|sex|female"], statuses["waiting.days|sex|male"]) == ("fail", "ok")
    page, wait = Path(run.report).read_text(), f">{FRAME['days'][FRAME['sex'] == 'female'].mean():.3g}</td>"
    assert "<h2>Time to an answer</h2>" in page
    assert wait in page
    task = {"task_runs": {"name": {"any_": ["waiting all"]}, "state": {"type": {"any_": ["COMPLETED"]}}}}
    wait_until(lambda: httpx.post(f"{server}/task_runs/filter", json=task).json(), 60)

    # Where it is not installed, its figures are still drawn.
    assert cli("report", run.location, "--out", project.folder / "again.html").exit_code == 0
    assert wait in (project.folder / "again.html").read_text()
