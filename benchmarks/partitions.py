"""Fairness and gaming on one period that is larger than the memory they may use.

python benchmarks/partitions.py [csv|delta|sqlite] [MILLIONS...]  # by default 2 and 10 million rows, in Parquet files
python benchmarks/partitions.py dask                              # beside one process, on workers with little memory

The rows are simulated. A run at 10 million holds up to 4 GB in TMPDIR.
"""

import os
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from measure import command_cost
from scipy.special import expit

import auditloop

CONFIG = """
[data]
path = "rows"
protected = ["sex", "race"]
decision = "approved"
favourable = 1
id = "id"
person = "customer"
time = "day"
[fairness]
[gaming]
agent = "branch"
outcome = "waived"
covariates = ["income", "debt", "age", "tenure", "product"]
paid = "fee"
"""
QUERY = 'sql = { url_env = "ROWS_DB", query = "SELECT * FROM decisions" }'
FILE_ROWS, GAMER = 1_000_000, "B007"
TASKS_BEFORE_KILL = 3_000
WORKER_MB = 1_300


def rows(number, n_people):
    """One file. Of 200 branches, one waives the fee for a further tenth of its customers."""
    rng, n = np.random.default_rng(number), FILE_ROWS
    person = rng.integers(n_people, size=n)
    branch = person % 200
    income, debt = rng.normal(branch / 400, 1), rng.normal(size=n)
    columns = {
        "id": pd.Series(number * n + np.arange(n)).astype("str").str.zfill(10),
        "customer": "C" + pd.Series(person).astype("str"),
        "day": pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(31, size=n), "D"),
        "branch": np.array([f"B{each:03}" for each in range(200)])[branch],
        "sex": np.array(["female", "male"])[person // 200 % 2],
        "race": np.array(["asian", "black", "white"])[person // 400 % 3],
        "product": np.array(["card", "car", "home"])[rng.integers(3, size=n)],
        "income": income.round(3),
        "debt": debt.round(3),
        "age": rng.integers(18, 90, n),
        "tenure": rng.exponential(5, n).round(1),
        "fee": rng.lognormal(3, 1, n).round(2),
        "approved": (rng.random(n) < expit(income - debt)).astype(int),
        "waived": (rng.random(n) < expit(-1.5 + 0.5 * income) + 0.1 * (branch == 7)).astype(int),
    }
    return pd.DataFrame(columns)


def write(folder, millions, kind):
    Path(folder, "rows").mkdir()
    Path(folder, "audit.toml").write_text(CONFIG.replace('path = "rows"', QUERY) if kind == "sqlite" else CONFIG)
    os.environ["ROWS_DB"] = f"sqlite:///{folder}/rows.db"
    size = 0
    for number in range(millions):
        frame = rows(number, millions * FILE_ROWS // 3)
        size += frame.memory_usage(deep=True).sum()
        if kind == "csv":
            frame.to_csv(Path(folder, "rows", "all.csv"), mode="a", header=not number, index=False)
        elif kind == "delta":
            import deltalake

            deltalake.write_deltalake(Path(folder, "rows"), frame, mode="append")
        elif kind == "sqlite":
            frame.to_sql("decisions", os.environ["ROWS_DB"], if_exists="append", index=False, chunksize=50_000)
        else:
            frame.to_parquet(Path(folder, "rows", f"{number}.parquet"), row_group_size=250_000)
    return size // 2**20


def run(folder, out, *options):
    command = [sys.executable, "-m", "auditloop", "run", folder, "--period", "2024-03", "--out", Path(folder, out)]
    seconds, megabytes = command_cost([*command, *options])
    stored = auditloop.open_store(Path(folder, out)).current[0]
    assert stored.table("gaming_suspects")["agent"].tolist() == [GAMER]
    print({name: stage["seconds"] for name, stage in stored.manifest["stages"].items()})
    return seconds, megabytes, stored


def scale(kind, sizes):
    for millions in sizes:
        with tempfile.TemporaryDirectory() as folder:
            size = write(folder, millions, kind)
            seconds, megabytes, _ = run(folder, "results")
        print(f"{millions} million rows, {size:,} MB in pandas: {seconds:.0f} s, peak {megabytes:,} MB", flush=True)


def rearrange(folder):
    """The same rows in twice the files and smaller row groups, shuffled, and with the last file first."""
    for path in list(Path(folder, "rows").iterdir()):
        frame = pd.read_parquet(path).sample(frac=1, random_state=0)
        path.unlink()
        for half in (0, 1):
            name = f"part-{999 - int(path.stem)}-{half}.parquet"
            frame[half::2].to_parquet(path.with_name(name), row_group_size=170_000, index=False)


def watch(cluster, done):
    """Kill a worker once the audits are under way. Gives the most megabytes that each worker's process held."""
    peaks, is_killed = {}, False
    while not done.wait(0.05):
        for pid in filter(None, (nanny.pid for nanny in cluster.workers.values())):
            with suppress(psutil.Error):
                peaks[pid] = max(peaks.get(pid, 0), psutil.Process(pid).memory_info().rss // 2**20)
        if not is_killed and cluster.scheduler.n_tasks > TASKS_BEFORE_KILL:
            psutil.Process(cluster.workers[0].pid).kill()
            is_killed = True
    return list(peaks.values())


def on_dask():
    from distributed import LocalCluster

    with tempfile.TemporaryDirectory() as folder:
        size = write(folder, 10, "parquet")
        local_seconds, megabytes, local = run(folder, "local")
        print(f"One process, {size:,} MB in pandas: {local_seconds:.0f} s, peak {megabytes:,} MB", flush=True)
        rearrange(folder)
        limit, done = WORKER_MB, threading.Event()
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "local_directory": folder}
        with LocalCluster(n_workers=2, memory_limit=f"{limit}MiB", **options) as cluster, ThreadPoolExecutor() as pool:
            watched = pool.submit(watch, cluster, done)
            try:
                seconds, megabytes, spread = run(folder, "spread", "--dask", cluster.scheduler_address)
            finally:
                done.set()
            peaks = watched.result()
            print(f"A worker was killed after {TASKS_BEFORE_KILL:,} of {cluster.scheduler.n_tasks:,} tasks.")
        print(f"Two workers of {limit:,} MB: {seconds:.0f} s, peaks {peaks} MB, {megabytes:,} MB outside them")
        assert len(peaks) == 3, "one worker was to be killed and replaced, and none to run out of memory"
        assert_equal(local, spread)
    print(f"All {len(local.tables)} tables are equal.")


def assert_equal(first, second):
    """Whole numbers exactly, and others to 1e-9. A row's position in the input is all that may differ."""
    assert set(first.tables) == set(second.tables)
    for name in first.tables:
        one, other = (each.table(name).drop(columns="row", errors="ignore") for each in (first, second))
        pd.testing.assert_frame_equal(one, other, rtol=1e-9, atol=1e-12, obj=name)
        pd.testing.assert_frame_equal(one.select_dtypes("integer"), other.select_dtypes("integer"), check_exact=True)


if __name__ == "__main__":
    numbers = [int(each) for each in sys.argv[1:] if each.isdigit()]
    if "dask" in sys.argv:
        on_dask()
    else:
        kind = next((each for each in sys.argv if each in ("csv", "delta", "sqlite")), "parquet")
        scale(kind, numbers or [2, 10])
