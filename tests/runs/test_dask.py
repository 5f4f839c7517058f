from contextlib import ExitStack

import pytest
from distributed import Client, LocalCluster
from support import FAIRNESS, FULL, SCORECARD, assert_same_tables, free_port, listens, loans, process, wait_until

import auditloop
from auditloop.core.errors import UnreachableError
from auditloop.flows import dask_cluster
from auditloop.store.reader import find_runs

CONFIG = FAIRNESS + 'id = "id"\n[model]\npython = "card.py:model"\n[recourse]\ntop = 1\n'
MONTHS, RANGE = (24, ("2023-01", "2024-12")) if FULL else (8, ("2023-01", "2023-08"))


def test_a_cluster_that_loses_a_worker_gives_the_local_tables(server, project):
    frame = loans(months=MONTHS)
    project.write(CONFIG, loans_csv=frame, card_py=SCORECARD)
    local, log, port = project.folder / "local", project.folder / "dask.log", free_port()
    address, on_loopback = f"tcp://127.0.0.1:{port}", ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0")
    with ExitStack() as running:

        def start(*arguments):
            return running.enter_context(process(*arguments, log=log, PREFECT_API_URL=server))

        start("dask", "scheduler", "--port", port, "--no-dashboard", *on_loopback)
        wait_until(lambda: listens(port))
        options = ("--nthreads", 1, "--no-nanny", "--no-dashboard", "--memory-limit", 0)
        workers = [start("dask", "worker", address, *options, *on_loopback) for _ in range(2)]
        assert set(project.backfill(*RANGE, "--out", local).values()) == {"succeeded"}
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)

        backfill = start(
            "auditloop", "backfill", project.config, "--from", RANGE[0], "--to", RANGE[1], "--dask", address
        )
        wait_until(lambda: backfill.poll() is not None or len(find_runs(str(project.store))) >= MONTHS // 4, 400)
        assert backfill.poll() is None, log.read_text()
        workers[0].kill()
        assert backfill.wait(600) == 0, log.read_text()
        assert len(auditloop.open_store(project.store).current) == MONTHS
        assert_same_tables(local, project.store)

        project.write(loans_csv=frame.assign(id=frame["id"].mask(frame.index == 1001, frame["id"][1000])))
        statuses = project.backfill(*RANGE, "--dask", address, prefect=True)
        assert {period: status for period, status in statuses.items() if status != "up_to_date"} == {
            "2023-06": "partial"
        }
        stages = find_runs(str(project.store / "loans" / "2023-06"))[-1].manifest["stages"]
        assert (stages["validate"]["status"], stages["recourse"]["status"]) == ("failed", "skipped")


def test_a_cluster_with_no_workers_is_named(monkeypatch, capsys):
    monkeypatch.setattr(dask_cluster, "WORKER_SECONDS", 0.2)
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        pytest.raises(UnreachableError, match=r"has no workers\. Start one with: dask worker"),
        dask_cluster.on_cluster(cluster.scheduler_address),
    ):
        pass
    assert "Waiting up to" in capsys.readouterr().err
