"""A real PostgreSQL, and an S3-compatible server on loopback."""

import json
import os
import secrets

import httpx
import pandas as pd
import pytest
import sqlalchemy as sa
from support import FAIRNESS, GAMING, cli, free_port, loans, require, snapshot

import auditloop
from auditloop.flows import dag

FRAME = loans()
SQL = FAIRNESS.replace('path = "loans.csv"\n', "") + 'id = "id"\nsql = {{ url_env = "LOANS_DB", query = "{}" }}'


@pytest.fixture
def table(monkeypatch):
    url = os.environ.get("AUDITLOOP_TEST_POSTGRES")
    require(url, "AUDITLOOP_TEST_POSTGRES holds no URL")
    monkeypatch.setenv("LOANS_DB", url)
    name, engine = f"loans_{secrets.token_hex(4)}", sa.create_engine(url, poolclass=sa.NullPool)
    FRAME.to_sql(name, engine, index=False)
    yield name
    with engine.begin() as connection:
        connection.execute(sa.text(f"DROP TABLE {name}"))


def told_to_prefect(server):
    return "".join(
        httpx.post(f"{server}/{kind}/filter").text for kind in ("flow_runs", "task_runs", "logs", "artifacts")
    )


@pytest.mark.slow
@pytest.mark.parametrize("where", ["", " WHERE applied >= :start AND applied < :end AND sex LIKE '%e';"])
def test_a_query_gives_the_files_result_and_fetches_one_period(server, project, table, where):
    from_file = project.write(FAIRNESS, loans_csv=FRAME).run(period="2023-02")
    run = project.write(SQL.format(f"SELECT * FROM {table}{where}")).run(period="2023-02", prefect=True)
    pd.testing.assert_frame_equal(run.table("fairness_groups"), from_file.table("fairness_groups"))
    assert run.manifest["rows"]["read"] == 200
    assert set(project.read("2023-02").frame) == {"id", "applied", "sex", "approved"}
    assert len(project.read().frame) == 600
    password = sa.make_url(os.environ["LOANS_DB"]).password or "no password"
    assert password not in told_to_prefect(server)
    assert not any(password.encode() in content for content in snapshot(project.store).values())


@pytest.mark.slow
def test_the_order_of_a_querys_rows_changes_nothing(project, table):
    reads = [project.write(SQL.format(f"SELECT * FROM {table} ORDER BY {by}")).read() for by in ("id", "income")]
    assert reads[0].hashes == reads[1].hashes


@pytest.mark.slow
def test_a_wrong_query_is_bad_input_and_cannot_write(project, table):
    assert "does not exist" in project.write(SQL.format("SELECT * FROM nowhere")).refusal()
    assert "query failed" in project.write(SQL.format(f"DELETE FROM {table} RETURNING *")).refusal()
    assert len(project.write(SQL.format(f"SELECT * FROM {table}")).read().frame) == 600


@pytest.mark.slow
@pytest.mark.parametrize("runner", [(), ("--no-prefect",)])
def test_a_database_that_is_down_is_retried_and_its_password_kept(server, project, monkeypatch, runner):
    monkeypatch.setenv("LOANS_DB", f"postgresql+psycopg://me:hunter2secret@127.0.0.1:{free_port()}/db")
    monkeypatch.setattr(dag, "RETRY_DELAYS", [0, 0, 0])
    attempts, connect = [], sa.create_engine
    monkeypatch.setattr(sa, "create_engine", lambda *a, **k: attempts.append(1) or connect(*a, **k))
    done = cli("run", project.write(SQL.format("SELECT 1")).config, *runner)
    assert (done.exit_code, len(attempts)) == (1, 5)
    assert "Cannot reach the database of LOANS_DB" in done.stderr
    assert "hunter2secret" not in done.output + told_to_prefect(server) + str(snapshot(project.store))


def execute(*statements):
    with sa.create_engine(os.environ["LOANS_DB"], poolclass=sa.NullPool).begin() as connection:
        for statement in statements:
            connection.execute(sa.text(statement))


@pytest.mark.slow
def test_long_ids_with_a_gap_come_from_the_database_digit_for_digit(project, table):
    branch = "CASE WHEN id > '000000' THEN 1234567890123456700 + debt % 6 END AS branch"
    project.write(
        SQL.format(f"SELECT id, applied, sex, approved, waived, income, debt, {branch} FROM {table}") + "\n" + GAMING
    )
    assert sorted(project.read().frame["branch"].dropna().unique()) == [f"123456789012345670{n}" for n in range(6)]


@pytest.mark.slow
def test_json_and_array_columns_are_refused_only_if_they_are_needed(project, table):
    execute(f"ALTER TABLE {table} ADD extra jsonb DEFAULT '{{\"a\": [1]}}', ADD tags int[] DEFAULT ARRAY[1, 2]")
    config = SQL.format(f"SELECT * FROM {table}") + '\nlabel = "repaid"\n[model]\ntrain = "logistic"\n'
    run = project.write(config).run()
    assert (run.exit_code, sum("lists or records" in note for note in run.manifest["notes"])) == (0, 2)
    assert "'tags' holds lists or records" in project.write(config + 'features = ["debt", "tags"]').refusal()


@pytest.mark.slow
def test_a_bound_may_be_cast(project, table):
    project.write(SQL.format(f"SELECT * FROM {table} WHERE applied >= :start::date AND applied < :end::timestamp"))
    assert len(project.read("2023-02").frame) == 200


@pytest.mark.parametrize("where", ["", " WHERE applied >= :start AND applied < :end"])
def test_text_times_with_a_zone_put_every_row_in_one_period(project, monkeypatch, where):
    monkeypatch.setenv("LOANS_DB", f"sqlite:///{project.folder / 'loans.db'}")
    times = ["2023-01-31T23:30:00-05:00", "2023-02-01T00:30:00+02:00", "2023-01-15T12:00:00Z", "2023-02-15T12:00:00Z"]
    FRAME[:4].assign(applied=times).to_sql("loans", os.environ["LOANS_DB"], index=False)
    project.write(SQL.format(f"SELECT * FROM loans{where}"))
    assert [sorted(project.read(period).frame["id"].str[-1]) for period in ("2023-01", "2023-02")] == [
        ["1", "2"],
        ["0", "3"],
    ]


@pytest.mark.slow
@pytest.mark.parametrize("path", ["in", "in/", "in/*", "in/**", "in/*/*.parquet"])
def test_folder_markers_are_ignored(project, bucket, path):
    for key, body in {"in/": b"", "in/a/": b"", "in/empty/": b"", "in/a/rows.parquet": FRAME.to_parquet()}.items():
        bucket.call_s3("put_object", Bucket="audits", Key=key, Body=body)
    assert len(project.write(FAIRNESS.replace("loans.csv", f"s3://audits/{path}")).read().frame) == 600


@pytest.mark.slow
def test_a_role_that_may_not_delete_can_store_runs(project, bucket):
    call = type(bucket)._call_s3

    async def without_deleting(self, method, *arguments, **options):
        if method.startswith("delete_object"):  # the mock server has no roles, so its answer is put in here
            raise PermissionError("Access Denied")
        return await call(self, method, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(bucket), "_call_s3", without_deleting)
        project.write('out = "s3://audits/out"' + FAIRNESS, loans_csv=FRAME)
        assert [cli("run", project.config, "--no-prefect").exit_code for _ in range(2)] == [0, 0]
    assert len(auditloop.open_store("s3://audits/out").runs) == 2
    assert json.loads(cli("verify", "s3://audits/out", "--json").stdout)["problems"] == []


@pytest.mark.slow
def test_s3_serves_as_source_and_store(server, project, bucket):
    for month, rows in FRAME.groupby(FRAME["applied"].dt.month):
        bucket.pipe(f"audits/in/{month}.parquet", rows.to_parquet())
    project.write('out = "s3://audits/out"' + FAIRNESS.replace("loans.csv", "s3://audits/in/*.parquet"))
    assert set(project.backfill("2023-01", "2023-03", prefect=True).values()) == {"succeeded"}
    assert set(project.backfill("2023-01", "2023-03").values()) == {"up_to_date"}

    store = auditloop.open_store("s3://audits/out")
    assert store.table("fairness_groups")["n_favourable"].sum() == FRAME["approved"].sum()
    assert cli("verify", "s3://audits/out").exit_code == 0
    assert cli("report", store.current[0].location, "--out", project.folder / "again.html").exit_code == 0
    stored = bucket.cat(bucket.find("audits/out"))
    assert "audits/out/loans/index.html" in stored
    assert "hunter2secret" not in str(stored) + told_to_prefect(server)
    bucket.pipe(store.current[0].report, b"changed")
    assert "report.html has changed" in cli("verify", "s3://audits/out").stderr
