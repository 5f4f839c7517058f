"""Whatever happens to a backfill, the store stays true and the next one finishes the job."""

import errno
import json
import time

import duckdb
import httpx
import numpy as np
import psutil
import pytest
from support import FAIRNESS, FULL, assert_same_tables, cli, is_gone, loans, process, snapshot, wait_until

from auditloop.flows.server import prefect_server
from auditloop.store import writer
from auditloop.store.reader import find_runs
from auditloop.store.verify import verify

RANGE = ("2023-01", "2023-08")
KILLS = 20 if FULL else 2


@pytest.fixture
def begun(project):
    """A store with one earlier run, beside one in which nothing went wrong."""
    project.write(FAIRNESS, loans_csv=loans(months=8)).backfill(*RANGE, "--out", project.folder / "untroubled")
    project.run(period="2023-01")
    return project


def backfill(project, *arguments, **environment):
    command = ("auditloop", "backfill", project.config, "--from", RANGE[0], "--to", RANGE[1], *arguments)
    return process(*command, log=project.folder / "log", **environment)


def assert_recovers(project, earlier):
    assert earlier.items() <= snapshot(project.store).items()
    assert not verify(str(project.store)).problems
    assert set(project.backfill(*RANGE).values()) <= {"succeeded", "up_to_date"}
    assert_same_tables(project.folder / "untroubled", project.store)


@pytest.mark.slow
def test_sigkill_at_seeded_moments_leaves_no_false_run_and_no_server(begun, tmp_path):
    for seed in range(KILLS):
        rng, earlier = np.random.default_rng(seed), snapshot(begun.store)
        earlier = {path: data for path, data in earlier.items() if (path.parent / "manifest.json").exists()}
        folders = len(list(begun.store.glob("loans/*/*"))) + rng.integers(1, 5)
        with backfill(begun, "--force", PREFECT_HOME=tmp_path / "home") as running:
            wait_until(lambda running=running: psutil.Process(running.pid).children())
            if seed % 4:  # while a run is being written; otherwise, while the server starts
                wait_until(lambda folders=folders: len(list(begun.store.glob("loans/*/*"))) >= folders, every=0.005)
            time.sleep(rng.exponential(0.1) if seed % 4 else rng.uniform(0, 8))
            children = psutil.Process(running.pid).children(recursive=True)
            assert running.poll() is None
            running.kill()
        wait_until(lambda children=children: all(map(is_gone, children)), 30)
        assert earlier.items() <= snapshot(begun.store).items()
        assert not verify(str(begun.store)).problems
    assert_recovers(begun, earlier)


@pytest.mark.slow
def test_two_first_backfills_at_once_share_a_store_and_a_history(begun, tmp_path, monkeypatch):
    earlier, home = snapshot(begun.store), tmp_path / "home"
    with backfill(begun, PREFECT_HOME=home) as one, backfill(begun, PREFECT_HOME=home) as two:
        assert (one.wait(400), two.wait(400)) == (0, 0), (begun.folder / "log").read_text()
    assert_recovers(begun, earlier)

    from prefect.settings import PREFECT_API_URL, temporary_settings

    monkeypatch.setenv("PREFECT_HOME", str(home))
    with temporary_settings({PREFECT_API_URL: ""}), prefect_server() as address:
        kept = httpx.post(f"{address}/api/flow_runs/filter").json()
    assert [run["state_type"] for run in kept] == ["COMPLETED"] * 2


def test_a_disk_that_fills_at_any_write_leaves_no_false_run(begun, monkeypatch):
    earlier, write = snapshot(begun.store), writer._write
    writes = len(find_runs(str(begun.store))[0].manifest["outputs"]) + 3  # its announcement, marker and manifest
    for room in range(writes):
        done = []

        def until_full(fs, path, data, private=False, *, done=done, room=room):
            done.append(path)
            write(fs, path, data if len(done) <= room else data[: len(data) // 2], private)
            if len(done) > room:
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch:
            patch.setattr(writer, "_write", until_full)
            failed = cli("run", begun.config, "--period", "2023-02", "--no-prefect")
        assert (failed.exit_code, "No space left" in failed.stderr) == (1, True), failed.stderr
        after = snapshot(begun.store)
        assert earlier.items() <= after.items()
        assert all(json.loads(after[path])["kind"] == "begun" for path in after.keys() - earlier.keys())
    assert_recovers(begun, earlier)


@pytest.mark.parametrize("step", ["data.engine.scan.Scan.add", "data.quality.gate.validate", "flows.launch.one_job"])
@pytest.mark.parametrize(
    "error",
    [OSError(errno.ENOSPC, "No space left on device"), duckdb.IOException("Could not write: No space left on device")],
)
def test_a_full_disk_at_any_step_is_one_line(project, monkeypatch, step, error):
    def write(*arguments, **options):
        raise error

    project.write(FAIRNESS, loans_csv=loans())
    monkeypatch.setattr(f"auditloop.{step}", write)
    failed = cli("run", project.config, "--no-prefect")
    (message,) = [line for line in failed.stderr.splitlines() if "No space left" in line]
    assert failed.exit_code == 1 and message.startswith("Error: ") and "Traceback" not in failed.stderr
