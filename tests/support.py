"""What the tests share: small projects on disk, and ways to run the commands."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from inspect import isfunction
from pathlib import Path
from textwrap import dedent

import numpy as np
import pandas as pd
import psutil
import pytest
from typer.testing import CliRunner

import auditloop
from auditloop.cli import app
from auditloop.config import load_config
from auditloop.flows.preflight import check_job
from auditloop.tasks.inputs import load_inputs
from auditloop.tasks.job import one_job
from auditloop.tasks.model import ending_model_processes

ROOT = Path(__file__).parent.parent
REFERENCE = ROOT / "tests" / "reference" / "recourse-adult"
FULL = bool(os.environ.get("AUDITLOOP_TEST_FULL"))  # the slowest simulations, at sizes that CI has no time for

FAIRNESS = """
name = "loans"
[fairness]
[data]
path = "loans.csv"
protected = ["sex"]
decision = "approved"
favourable = 1
time = "applied"
"""
GAMING = '[gaming]\nagent = "branch"\noutcome = "waived"\ncovariates = ["income", "debt"]\n'
SCORECARD = """
class Scorecard:
    features = ["income", "debt"]

    def predict(self, rows):
        return (rows["income"] - rows["debt"] >= 30).astype(int)

model = Scorecard()
"""


def only_in_full(case):
    """A test, or one of its cases, that CI has no time for."""
    mark = pytest.mark.skipif(not FULL, reason="it is among the full forms, which AUDITLOOP_TEST_FULL=1 runs")
    return mark(case) if isfunction(case) else pytest.param(case, marks=mark)


def require(condition, why):
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(why)


def loans(months=3, per_month=200, seed=0):
    """Simulated applications from 2023 on, approved as SCORECARD does. Women have less income."""
    rng, n = np.random.default_rng(seed), months * per_month
    sex = rng.choice(["female", "male"], n)
    starts = pd.date_range("2023-01-01", periods=months, freq="MS").repeat(per_month)
    frame = pd.DataFrame(
        {
            "id": [f"{number:06}" for number in range(n)],
            "applied": starts + pd.to_timedelta(rng.integers(0, 28, n), "D"),
            "sex": sex,
            "income": (rng.normal(45, 12, n) + 12 * (sex == "male")).round(2),
            "debt": rng.integers(0, 40, n),
            "branch": rng.choice(list("ABCDEF"), n),
            "waived": rng.integers(0, 2, n),
        }
    )
    margin = frame["income"] - frame["debt"] - 30
    return frame.assign(approved=(margin >= 0).astype(int), repaid=(margin + rng.normal(0, 10, n) > 0).astype(int))


def months(ratios, rows=300):
    """Each month has exactly its ratio, on a rate of 0.4."""
    frames = []
    for month, ratio in zip(pd.date_range("2023-01-01", periods=len(ratios), freq="MS"), ratios, strict=True):
        place = (np.arange(rows // 2) + 0.5) / (rows // 2)
        approved = np.concatenate([place < 0.4 * ratio, place < 0.4]).astype(int)
        frames.append(
            pd.DataFrame({"applied": month, "sex": np.repeat(["female", "male"], rows // 2), "approved": approved})
        )
    return pd.concat(frames, ignore_index=True)


class Rule:
    """A black box made of a function."""

    def __init__(self, decide, features):
        self.decide, self.features = decide, features

    def predict(self, rows):
        return np.asarray(self.decide(rows)).astype(int)


class Project:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.config, self.store = folder, folder / "audit.toml", folder / "results"

    def write(self, config=None, **files):
        """A keyword such as `loans_csv` writes loans.csv, from a frame, text or bytes."""
        if config is not None:
            files["audit_toml"] = config
        for key, content in files.items():
            path = self.folder / ".".join(key.rsplit("_", 1))
            if isinstance(content, pd.DataFrame):
                content.to_parquet(path) if path.suffix == ".parquet" else content.to_csv(path, index=False)
            else:
                path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return self

    @ending_model_processes()
    def read(self, period=None):
        return load_inputs(one_job(load_config(self.config), period, None))

    def run(self, **options):
        return auditloop.run(self.config, **{"prefect": False} | options)

    def refusal(self, command="check", *arguments):
        """The one message with which the command ends in exit code 2."""
        done = cli(command, self.config, *arguments)
        assert done.exit_code == 2, done.output
        (message,) = [line for line in done.stderr.splitlines() if line.startswith("Error: ")]
        return message

    def backfill(self, first, last, *arguments, prefect=False):
        """Each period's status."""
        arguments += () if prefect else ("--no-prefect",)
        done = cli("backfill", self.config, "--from", first, "--to", last, "--json", *arguments)
        return {run["period"]: run["status"] for run in json.loads(done.stdout)["runs"]}


def cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@contextmanager
def process(*arguments, log, **environment):
    """`python -m ...`, which is killed with all its descendants on the way out."""
    with Path(log).open("ab") as output:
        started = subprocess.Popen(
            [sys.executable, "-m", *map(str, arguments)],
            stdout=output,
            stderr=output,
            env=os.environ | {key: str(value) for key, value in environment.items()},
        )
    try:
        yield started
    finally:
        if started.poll() is None:
            for each in [*psutil.Process(started.pid).children(recursive=True), started]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        started.wait()


def wait_until(condition, seconds=240, every=0.1):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(every)
    return result


def is_gone(child):
    try:
        return not child.is_running() or child.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def snapshot(folder):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    derived = ("index.html", "monitor.parquet", "portfolio.json", ".portfolio")
    return {path: path.read_bytes() for path in files if path.name not in derived}


def assert_same_tables(first, second):
    """Of two stores' current runs."""
    one, other = (auditloop.open_store(each).current for each in (first, second))
    assert [(run.period, run.tables, run.partial) for run in one] == [(run.period, run.tables, False) for run in other]
    for mine, theirs in zip(one, other, strict=True):
        for name in mine.tables:
            pd.testing.assert_frame_equal(mine.table(name), theirs.table(name), check_exact=True)


def finding(result, check):
    """The only finding of a check."""
    (row,) = result["findings"].query("check == @check").itertuples()
    return row


@ending_model_processes()
def decisions(project):
    """The audited rows, and what the audited model decides for them."""
    job = one_job(load_config(project.config), None, None)
    check_job(job)
    with job.checked["model"].value.bound(job, job.checked["ingest"].value) as (frame, model):
        return frame, model.decide(frame)
