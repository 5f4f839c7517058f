"""A table gives the same tables in any number and order of partitions: in memory, in DuckDB, and on Dask."""

import gc
import json
import os
import pickle
import shutil
import threading
from contextlib import ExitStack, contextmanager

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from distributed import Client
from support import FAIRNESS, cli, free_port, listens, loans, process, wait_until

import auditloop
from auditloop import Model, Roles
from auditloop.audits.fairness.inputs.favourable import by_score
from auditloop.audits.recourse.methods import evaluate
from auditloop.config import load_config
from auditloop.core.findings import Findings
from auditloop.data.engine import on_dask, partitions, scan
from auditloop.data.engine.draws import DRAW
from auditloop.data.engine.partitions import Rows
from auditloop.data.engine.places import InDatabase
from auditloop.data.sources import csv_files, delta, files, parquet, sql
from auditloop.models.decider import Decider
from auditloop.models.sources import opened
from auditloop.models.worker.client import end_idle_workers
from auditloop.stats.quantiles import weighted_median
from auditloop.tasks.model import ending_model_processes

CONFIG = """
[data]
path = "lake"
protected = ["sex", "age"]
bins = { age = [40] }
decision = "approved"
label = "repaid"
favourable = 1
id = "id"
person = "customer"
weight = "weight"
time = "applied"
expectations = [
    { type = "expect_column_values_to_be_between", column = "debt", max_value = 37, mostly = 0.9 },
    { type = "expect_column_values_to_be_between", column = "debt", max_value = 30, mostly = 0.9, severity = "info" },
    { type = "expect_column_mean_to_be_between", column = "income", min_value = 0 },
    { type = "expect_column_values_to_be_unique", column = "customer", severity = "info" },
]
[fairness]
[gaming]
agent = "branch"
outcome = "waived"
covariates = ["income", "debt"]
paid = "fee"
downstream = ["late"]
"""


def table():
    frame, rng = loans(months=3, per_month=3000), np.random.default_rng(0)
    frame["waived"] = (rng.random(9000) < np.where(frame["branch"] == "A", 0.5, 0.2)).astype(int)
    frame["late"] = rng.random(9000) < 0.1 + 0.5 * frame["waived"]
    frame["age"] = np.where(frame.index == 8000, 8888, rng.integers(20, 70, 9000))
    frame["debt"] = frame["debt"].mask(frame.index == 10)  # so it is whole numbers in all partitions but one
    frame["sex"] = frame["sex"].mask(frame.index > 8500, frame["sex"].str.upper())
    customer = [f"{'cC'[row > 6000]}{number}" for row, number in enumerate(rng.integers(4000, size=9000))]
    return frame.assign(customer=customer, weight=rng.integers(1, 4, 9000), fee=rng.lognormal(3, 1, 9000).round(2))


def write(project, name, frame, n_files, kind="parquet"):
    (project.folder / name).mkdir()
    for number, rows in enumerate(np.array_split(np.arange(len(frame)), n_files)):
        part, path = frame.iloc[rows], project.folder / name / f"{number * 7 % n_files}.{kind}"
        if kind == "parquet":
            part.to_parquet(path, row_group_size=2500, index=False)
        elif kind == "csv":
            part.assign(note="two\nlines").to_csv(path, index=False)
        else:
            part.to_json(path, orient="records", lines=True, date_format="iso")
    return project.write(CONFIG.replace("lake", name))


def assert_alike(first, second, ordered=True):
    assert first.exit_code == second.exit_code == 0
    assert set(first.tables) == set(second.tables)
    for name in first.tables:
        one, other = (
            run.table(name).drop(columns=[] if ordered else "row", errors="ignore") for run in (first, second)
        )
        pd.testing.assert_frame_equal(one, other, rtol=1e-9, atol=1e-12, obj=name)
    assert first.manifest["people"] == second.manifest["people"]


@pytest.fixture
def small_partitions(monkeypatch):
    for module in (partitions, parquet):
        monkeypatch.setattr(module, "PARTITION_ROWS", 1100)
    for module in ("data.engine.partitions", "audits.gaming.inputs.table", "audits.gaming.inputs.validation"):
        monkeypatch.setattr(f"auditloop.{module}.SAMPLE_ROWS", 5000)
    monkeypatch.setattr(csv_files, "BLOCK_CHARACTERS", 50_000)
    monkeypatch.setattr(csv_files, "TOP_CHARACTERS", 20_000)


@pytest.mark.parametrize(("kind", "n_files"), [("parquet", 1), ("parquet", 5), ("csv", 1), ("jsonl", 3)])
@pytest.mark.slow
def test_a_table_on_disk_gives_what_it_gives_in_memory(project, small_partitions, monkeypatch, kind, n_files):
    whole = write(project, "whole", table(), 1).run()
    monkeypatch.setattr(scan, "MEMORY_CELLS", 1000)
    write(project, "parts", table().sample(frac=1, random_state=0), n_files, kind)
    rows = project.read().rows
    assert isinstance(rows.place, InDatabase) and len(rows.parts) > 3
    run = project.run()
    assert_alike(whole, run, ordered=False)
    assert run.table("gaming_suspects")["agent"].tolist() == ["A"]
    assert "seeded sample of" in run.table("findings").query("check == 'sample'")["message"].item()
    assert run.table("validation")["success"].tolist()[-4:] == [True, False, True, False]


def write_unordered(project, monkeypatch, kind, frame):
    """A source that gives its rows in the order in which they were put there."""
    shutil.rmtree(folder := project.folder / "lake", ignore_errors=True)
    if kind == "delta":
        import deltalake

        for rows in np.array_split(np.arange(len(frame)), 7):
            part = pa.Table.from_pandas(frame.iloc[rows], preserve_index=False)
            deltalake.write_deltalake(folder, part, mode="append")
        return project.write(CONFIG)
    folder.mkdir()
    monkeypatch.setenv("LOANS_DB", url := f"sqlite:///{folder}/loans.db")
    frame.to_sql("loans", url, index=False)
    return project.write(
        CONFIG.replace('path = "lake"', 'sql = { url_env = "LOANS_DB", query = "SELECT * FROM loans" }')
    )


@pytest.mark.parametrize("kind", ["sql", "delta"])
@pytest.mark.slow
def test_a_large_source_with_no_order_goes_by_partition_too(project, small_partitions, monkeypatch, kind):
    frame = table().assign(id=pd.array(2**60 + np.arange(9000), "Int64"))  # which floats could not tell apart
    frame["fee"] = frame["fee"].mask(frame.index < 1500)  # so a whole chunk has none, in one order only
    whole = write_unordered(project, monkeypatch, kind, frame).run()
    monkeypatch.setattr(scan, "MEMORY_CELLS", 20_000)
    monkeypatch.setattr(sql, "CHUNK", 700)
    monkeypatch.setattr(delta, "PARTITION_ROWS", 1400)
    loaded = project.read()
    assert isinstance(loaded.rows.place, InDatabase) and max(loaded.rows.each(len)) < 1200
    parted = write_unordered(project, monkeypatch, kind, frame.sample(frac=1, random_state=0)).run()
    assert_alike(whole, parted, ordered=False)
    assert parted.manifest["hashes"]["rows"] == loaded.hashes["rows"]


def test_a_table_on_disk_leaves_none_of_its_text_in_memory(project, small_partitions, monkeypatch):
    monkeypatch.setattr(scan, "MEMORY_CELLS", 1000)
    frame = table().assign(id=lambda rows: rows["id"].str.zfill(1000))
    write(project, "parts", frame, 9)
    gc.collect()
    before, loaded = pa.total_allocated_bytes(), project.read()
    gc.collect()
    assert len(loaded.rows) == 9000 and pa.total_allocated_bytes() - before < 1000 * 9000 / 4


@pytest.mark.slow
def test_observed_feedback_adds_up_beside_an_audit_of_one_period(project, small_partitions, monkeypatch):
    frame, rng = table(), np.random.default_rng(1)
    frame["chance"] = np.where(frame["sex"].str.lower() == "male", rng.uniform(0.02, 0.5, 9000), 0.2)
    frame["let"] = (frame["approved"] == 0) & (rng.random(9000) < frame["chance"])
    config = CONFIG.partition("[gaming]")[0] + '[feedback]\nmode = "observed"\nreleased = "let"\npropensity = "chance"'
    config += '\nfeatures = ["income", "debt"]'
    whole = write(project, "lake", frame, 1).write(config).run(period="2023-02")
    monkeypatch.setattr(scan, "MEMORY_CELLS", 1000)
    write(project, "parts", frame.sample(frac=1, random_state=0), 4).write(config.replace("lake", "parts"))
    assert len(project.read(period="2023-02").rows.parts) > 3
    run = project.run(period="2023-02")
    assert_alike(whole, run)
    assert run.table("feedback_coverage").query("attribute.isna()")["n"].tolist() == [3000, 3000]
    assert run.table("feedback_bounds")["estimate"].notna().all()
    assert run.table("fairness_groups").query("attribute == 'sex'")["n"].sum() == 3000


SCORECARD = """
class Card:
    def predict(self, rows):
        return (rows["income"] / 10 - rows["debt"] / 8 + 2 * (rows["sex"] == "male") + (rows["branch"] == "B") > 4) * 1
model = Card()
"""


@pytest.mark.parametrize("max_rows", ["", "max_rows = 700"])
def test_recourse_counts_add_up_to_those_of_one_partition(project, monkeypatch, max_rows):
    frame = loans(months=3, per_month=3000)
    frame = frame.assign(income=frame["income"] // 10 * 10, debt=frame["debt"] // 10 * 10)
    frame.loc[8999, "branch"] = "a level that one row has"
    config = f"""
    [data]
    path = "lake"
    protected = ["sex"]
    favourable = 1
    [model]
    python = "card.py:model"
    features = ["income", "debt", "sex", "branch"]
    [fairness]
    [recourse]
    min_support = 0.03
    bins = 20
    features = {{ income = {{ weight = 0.01 }}, debt = {{ weight = 0.02 }} }}
    {max_rows}
    """
    whole = write(project, "lake", frame, 6).write(config, card_py=SCORECARD).run()
    for module in (partitions, parquet):
        monkeypatch.setattr(module, "PARTITION_ROWS", 2500)
    monkeypatch.setattr(scan, "MEMORY_CELLS", 1000)
    parted = project.run()
    assert "rest on a sample" in parted.table("findings").query("check == 'sample'")["message"].item()
    exact = ["fairness_groups", "recourse_subgroups"]
    for name in exact + ([] if max_rows else ["recourse_actions", "recourse_curves", "recourse_scores"]):
        pd.testing.assert_frame_equal(whole.table(name), parted.table(name), rtol=1e-9, obj=name)
    assert len(whole.table("recourse_subgroups")) > 20 and len(parted.table("recourse_stories"))
    assert parted.table("recourse_burden")["n"].tolist() == whole.table("recourse_burden")["n"].tolist()


def test_the_digest_and_the_lines_do_not_depend_on_where_rows_are_kept(project, small_partitions, monkeypatch):
    write(project, "lake", table(), 1, "csv").write(CONFIG.replace('id = "id"', "") + "review = 2")
    whole = project.run(period="2023-02")
    monkeypatch.setattr(scan, "MEMORY_CELLS", 1000)
    parted = project.run(period="2023-02")
    assert whole.manifest["fingerprint"] == parted.manifest["fingerprint"]
    review = parted.table("gaming_review")
    lines = (project.folder / "lake" / "0.csv").read_text().splitlines()
    assert all(
        f",{paid}," in lines[int(source[6:]) - 1] for source, paid in zip(review["source"], review["paid"], strict=True)
    )


def test_an_id_that_repeats_in_another_partition_stops_the_gate(project, small_partitions, monkeypatch):
    monkeypatch.setattr(scan, "MEMORY_CELLS", 1000)
    write(project, "lake", pd.concat([table(), table().head(1)]), 3)
    assert '"is unique within a period, but for reversals" (2 of 9,001' in project.refusal()


def in_parts(frame, count):
    place = InDatabase()
    held = [place.hold(frame.iloc[rows]) for rows in np.array_split(np.arange(len(frame)), count)]
    return Rows(place, held, frame.head(0), len(frame))


@pytest.mark.parametrize("seed", range(5))
def test_the_median_of_partitions_is_exact(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"s": rng.normal(1000 * seed, 1, 2000).round(2 + 2 * seed), "w": rng.integers(seed % 2, 3, 2000)}
    )
    roles = Roles(weight="w", score={"column": "s", "favourable": "high"})
    expected = frame["s"] > weighted_median(frame["s"].to_numpy(), frame["w"].to_numpy())
    assert (by_score(in_parts(frame, 7), roles, Findings("data", {})).of(frame) == expected).all()


def test_rows_that_are_just_alike_get_draws_of_their_own(small_partitions):
    drawn = in_parts(pd.DataFrame({"a": np.arange(20_000) % 2}), 6).regrouped(["a"], None, 0).whole()
    assert drawn[DRAW].is_unique and sorted(drawn.index) == list(range(20_000))
    assert (drawn[DRAW] < 0.3).groupby(drawn["a"]).mean().tolist() == pytest.approx([0.3, 0.3], abs=0.015)


@pytest.mark.parametrize("prepare", ["", 'prepare = "p.py:same"\n'])
def test_a_backfill_reads_a_text_file_once(project, monkeypatch, prepare):
    config = CONFIG.partition("[gaming]")[0].replace('"lake"', '"loans.csv"\n' + prepare)
    project.write(config, loans_csv=table(), p_py="def same(rows):\n    return rows")
    alone, reads, read = project.run(period="2023-02", out=project.folder / "alone"), [], files._read
    monkeypatch.setattr(files, "_read", lambda *arguments: reads.append(1) or read(*arguments))
    assert cli("backfill", project.config, "--from", "2023-01", "--to", "2023-03", "--no-prefect").exit_code == 0
    assert len(reads) == 1
    shared = auditloop.open_store(project.store).current[1]
    assert_alike(alone, shared)
    assert all(alone.manifest[key] == shared.manifest[key] for key in ("rows", "inputs", "fingerprint"))


@contextmanager
def cluster(project, n_workers=2, memory=0):
    """Its client, and the processes of its workers."""
    log, port = project.folder / "dask.log", free_port()
    address, on_loopback = f"tcp://127.0.0.1:{port}", ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0")
    options = ("--nthreads", 1, "--no-nanny", "--no-dashboard", "--memory-limit", memory, *on_loopback)
    with ExitStack() as running:

        def start(*arguments):
            return running.enter_context(process("dask", *arguments, log=log))

        start("scheduler", "--port", port, "--no-dashboard", *on_loopback)
        wait_until(lambda: listens(port))
        workers = [start("worker", address, *options) for _ in range(n_workers)]
        client = running.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(n_workers, timeout=120)
        yield client, workers


def run_on(client, project):
    done = cli("run", project.config, "--dask", client.scheduler.address, "--no-prefect", "--json")
    assert done.exit_code == 0, done.output
    return auditloop.open_store(json.loads(done.stdout)["runs"][0]["location"]).runs[0]


def run_and_lose_a_worker(client, workers, project, after_tasks):
    def kill_midway():
        wait_until(lambda: client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > after_tasks)
        workers[0].kill()

    killer = threading.Thread(target=kill_midway, daemon=True)
    killer.start()
    run = run_on(client, project)
    assert workers[0].poll() == -9
    return run


@pytest.mark.slow
def test_workers_read_their_own_partitions_and_one_may_be_lost(project, monkeypatch):
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 2500)
    local = write(project, "whole", table(), 1).run()
    write(project, "lake", table().sample(frac=1, random_state=1), 6)
    monkeypatch.setattr(files, "_read", None)  # no row is read here
    with cluster(project) as (client, workers):
        assert_alike(local, run_and_lose_a_worker(client, workers, project, 150), ordered=False)


WITH_MODEL = """
[data]
path = "lake"
protected = ["sex"]
favourable = 1
id = "id"
[model]
file = "model.txt"
[fairness]
[recourse]
min_support = 0.05
max_rows = 900
people = true
"""


@pytest.mark.slow
def test_workers_ask_the_model_and_count_recourse(project, monkeypatch):
    """The model has categories, so it answers rightly only where it has been bound to the table's columns."""
    frame = loans(months=3, per_month=3000)
    features = frame[["income", "debt", "sex", "branch"]].astype({"sex": "category", "branch": "category"})
    accepted = frame["approved"] | (frame["branch"] == "B") & (frame["sex"] == "male")
    booster = lightgbm.train({"objective": "binary", "verbosity": -1}, lightgbm.Dataset(features, accepted), 20)
    for module in (partitions, parquet):
        monkeypatch.setattr(module, "PARTITION_ROWS", 2500)
    monkeypatch.setattr(partitions, "SAMPLE_ROWS", 5000)  # and yet one process holds, and proves the model on, all
    local = write(project, "lake", frame, 5).write(WITH_MODEL, model_txt=booster.model_to_string()).run()
    monkeypatch.setattr(files, "_read", None)  # no row is read here,
    monkeypatch.setattr(evaluate, "choose_engine", None)  # and no action tried
    with cluster(project) as (client, workers):
        spread = run_and_lose_a_worker(client, workers, project, 200)
    assert_alike(local, spread)
    assert local.manifest["fingerprint"] == spread.manifest["fingerprint"]
    assert len(spread.table("recourse_stories")) and len(spread.table("recourse_people")) > 1000
    assert set(spread.table("recourse_reasons").query("rank == 1")["id"]) == set(spread.table("recourse_people")["id"])


def test_a_worker_with_another_copy_of_the_model_is_refused(project):
    project.write(FAIRNESS + '[model]\npython = "card.py:model"', loans_csv=loans(), card_py=SCORECARD)
    config, rows = load_config(project.config), loans()
    with ending_model_processes(), opened(config.model, project.folder, "job") as model:
        model = Decider(Model(model.estimator, features=["income", "debt", "sex", "branch"]), rows, config.roles)
        assert (pickle.loads(pickle.dumps(model)).decide(rows) == model.decide(rows)).all()
        sent = pickle.dumps(model)
        end_idle_workers()
        project.write(card_py=SCORECARD.replace("> 4", "> 5"))
        with pytest.raises(auditloop.InputError, match=r"card\.py is not the model that it is here"):
            pickle.loads(sent).decide(rows)


@pytest.mark.slow
def test_workers_with_too_little_memory_end_the_run_with_a_message(project, monkeypatch):
    write(project, "lake", table(), 6)
    monkeypatch.setattr(on_dask, "LOOK_SECONDS", 0.2)
    with cluster(project, n_workers=1, memory="150MB") as (client, _):
        message = project.refusal("run", "--dask", client.scheduler.address, "--no-prefect")
    assert "their memory is full. Give each worker at least" in message


@pytest.mark.slow
def test_a_partition_that_kills_its_workers_ends_the_run_with_a_message(project, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
    with cluster(project, n_workers=1) as (client, _):
        place = on_dask.OnDask(client)
        with pytest.raises(auditloop.InputError, match="died on the same partition"):
            list(place.results(os._exit, [place.hold(1)]))


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_periods_pairs_name_the_lines_of_their_rows(project, small_partitions, monkeypatch, on_disk):
    frame = loans(months=2, per_month=6000).drop(columns="id").sample(frac=1, random_state=0)
    frame["why"] = np.where(frame["approved"], None, "debts")
    if on_disk:
        monkeypatch.setattr(scan, "MEMORY_CELLS", 1000)
    config = FAIRNESS.replace("[fairness]", '[fairness]\ncontrols = ["income"]\nreasons = ["why"]')
    pairs = project.write(config, loans_csv=frame).run(period="2023-02").table("fairness_pairs")
    assert (len(pairs), set(pairs["refused_reasons"])) == (200, {"debts"})
    for side in ("refused", "accepted"):
        lines = pairs[f"{side}_line"].str.removeprefix("loans.csv:").astype(int)
        incomes = [float(json.loads(shown)["income"]) for shown in pairs[f"{side}_values"]]
        assert frame["income"].iloc[lines - 2].tolist() == incomes
