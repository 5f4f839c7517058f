"""The log loses no entry to many writers or to a kill, on a folder and on S3."""

import json
import time

import numpy as np
import psutil
import pytest
from support import FAIRNESS, FULL, ROOT, is_gone, loans, process, wait_until

from auditloop.store.log import runs as logging_runs
from auditloop.store.log.chain import Log
from auditloop.store.log.events import Begun, RunStored
from auditloop.store.reader import find_runs
from auditloop.store.verify import verify
from auditloop.store.writer import RunWriter

KILLS = 25 if FULL else 1


@pytest.fixture(params=["folder", "s3"])
def home(request, project):
    if request.param == "folder":
        return str(project.folder / "shared" / "loans")
    request.getfixturevalue("bucket")
    return "s3://audits/results/loans"


def writers(project, home, n_writers, n_runs):
    manifest = project.folder / "manifest.json"
    if not manifest.exists():
        run = project.write(FAIRNESS, loans_csv=loans()).run(period="2023-01")
        manifest.write_text(json.dumps(run.manifest))
    arguments = ("log_writers", manifest, home, n_writers, n_runs)
    return process(*arguments, log=project.folder / "said", PYTHONPATH=f"{ROOT / 'tests' / 'runs'}:{ROOT}")


def acknowledged(project):
    lines = (project.folder / "said").read_text().splitlines()
    return [line.removeprefix("stored ") for line in lines if line.startswith("stored ")]


def logged(home):
    return [run.id for _, run in Log(home).events(RunStored)]


@pytest.mark.slow
def test_twenty_writers_at_once_lose_no_entry(project, home):
    n_runs = 3 if FULL else 1
    with writers(project, home, 20, n_runs) as running:
        assert running.wait() == 0, (project.folder / "said").read_text()
    assert len(acknowledged(project)) == 20 * n_runs
    assert sorted(logged(home)) == sorted(acknowledged(project))
    assert list(Log(home).files) == list(range(1, 40 * n_runs + 1))
    assert verify(home).problems == []


@pytest.mark.slow
def test_a_kill_loses_no_entry(project, home):
    for seed in range(KILLS):
        with writers(project, home, 4, 1000) as running:
            n_before = len(acknowledged(project))
            wait_until(lambda n_before=n_before: len(acknowledged(project)) > n_before, every=0.01)
            time.sleep(np.random.default_rng(seed).uniform(0, 0.2))
            children = psutil.Process(running.pid).children()
        wait_until(lambda children=children: all(map(is_gone, children)))
        assert set(acknowledged(project)) <= set(logged(home))
        assert verify(home).problems == []
    logging_runs.catch_up(Log(home))
    assert sorted(logged(home)) == sorted(run.run_id for run in find_runs(home))


def test_the_next_command_enters_a_run_whose_own_was_killed(project, monkeypatch):
    project.write(FAIRNESS, loans_csv=loans())
    finish = RunWriter.finish

    def finish_and_die(writer, manifest):
        finish(writer, manifest)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RunWriter, "finish", finish_and_die)
        project.run(period="2023-01")
    home = str(project.store / "loans")
    assert [entry.kind for entry in Log(home).entries] == [Begun.kind]
    assert verify(home).problems == []

    project.run(period="2023-02")
    assert [(run.period, run.found) for _, run in Log(home).events(RunStored)] == [
        ("2023-01", False),
        ("2023-02", False),
    ]
    assert verify(home).problems == []
