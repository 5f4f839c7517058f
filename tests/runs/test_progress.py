"""Progress in a terminal, and its absence anywhere else."""

import os
import re
import subprocess
import sys
from contextlib import suppress

import pandas as pd
import pytest
from support import FAIRNESS, GAMING, cli, loans

from auditloop.core import progress
from auditloop.data.engine import partitions
from auditloop.data.engine.partitions import Rows

pty = pytest.importorskip("pty")

# The lines are redrawn five times a second. Here they are drawn at each change, so that a quick run shows them all.
EVERY_CHANGE = """
from functools import partialmethod
from rich.progress import Progress
from auditloop.cli import app

Progress.update = partialmethod(Progress.update, refresh=True)
app()
"""


def on_a_terminal(*arguments, **environment):
    """What stderr, which is a terminal, was sent, without its escape codes; and stdout, which is none."""
    ours, theirs = pty.openpty()
    command = [sys.executable, "-c", EVERY_CHANGE, *map(str, arguments)]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"} | environment
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=environment, text=True) as child:
        os.close(theirs)
        sent = b""
        with suppress(OSError):  # as Linux says that the other end has closed
            while chunk := os.read(ours, 65536):
                sent += chunk
        os.close(ours)
        printed = child.stdout.read()
    screen = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", sent.decode())
    assert child.returncode == 0, screen
    return screen, printed


def backfill_on_a_terminal(project, *arguments, **environment):
    project.write(FAIRNESS, loans_csv=loans(months=2, per_month=600))
    periods = ["--from", "2023-01", "--to", "2023-02", "--parallel", "2"]
    screen, printed = on_a_terminal("backfill", project.config, *periods, *arguments, **environment)
    assert re.search(r"2023-02 ingest .* 1,200 rows read", screen)
    assert re.search(r"periods .* 1 of 2 done", screen)
    assert "2023-01 fairness" in screen
    assert " ..." not in screen
    assert "\x1b" not in printed and "2023-02: succeeded" in printed


def test_a_backfill_shows_its_rows_and_periods(project):
    backfill_on_a_terminal(project, "--no-prefect")


def test_a_stage_shows_its_steps_under_prefect(project, server):
    project.write(FAIRNESS + GAMING + 'estimators = ["doubly_robust"]\nby_period = false\n', loans_csv=loans())
    screen, _ = on_a_terminal("run", project.config, PREFECT_API_URL=server)
    assert re.search(r"gaming .* 2 of 5 steps, 1 of 2 covariates", screen)


def test_a_log_gets_one_line_a_stage(project, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")  # as CI services set it
    project.write(FAIRNESS, loans_csv=loans())
    done = cli("backfill", project.config, "--from", "2023-01", "--to", "2023-02", "--no-prefect", "--parallel", "1")
    stages = ["02 ingest", "02 validate", "02 checking fairness", "01 ingest", "01 validate", "01 fairness", "01 store"]
    stages += ["02 fairness", "02 store", "02 history"]
    assert done.stderr.splitlines() == [f"2023-{stage} ..." for stage in stages]


@pytest.fixture
def told(monkeypatch):
    """The counts of each call to a listener."""
    calls = []

    def listen(running):
        calls.append([(count.done, count.total, count.unit) for count in running.counts])

    monkeypatch.setattr(progress, "listeners", [listen])
    return calls


def test_partitions_are_counted(told, monkeypatch):
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 10)
    rows = Rows.of(pd.DataFrame({"x": range(30)})).regrouped(["x"], None, 0)
    with progress.watching("", "stage"):
        assert rows.add_up(len) == 30
    assert all([(done, 3, "partitions")] in told for done in range(4))


def test_a_loop_that_is_left_early_does_not_stay_in_the_one_around_it(told):
    with progress.watching("", "stage"):
        for _ in progress.counted("ab", "rounds"):
            with suppress(KeyError):
                for _ in progress.counted("abc", "fits"):
                    raise KeyError
    assert [(1, 2, "rounds"), (0, 3, "fits")] in told
    assert told[-1] == [(2, 2, "rounds")]
