"""data.join gives what one table, joined beforehand by pandas, gives."""

import hashlib
import re
import sqlite3
import tomllib
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from support import assert_same_tables, cli

import auditloop
from auditloop.config import load_config
from auditloop.core.errors import InputError
from auditloop.data.config import DataConfig
from auditloop.data.engine import scan
from auditloop.data.engine.on_dask import OnDask
from auditloop.data.ingest import ingest
from auditloop.data.selection import Columns
from auditloop.tasks.inputs import load_inputs
from auditloop.tasks.job import one_job
from auditloop.tasks.notify import Webhook

PLAIN = """
name = "claims"
[fairness]
controls = ["income"]
[data]
path = "claims.csv"
protected = ["sex"]
decision = "approved"
favourable = 1
time = "filed"
"""
JOINED = PLAIN + 'join = [{ path = "members.csv", on = ["member_id"] }]\n'
LAST_MEMBER = 280  # the twenty after that have claims, and no row


def tables():
    """Claims of three months, members, and the two as one table."""
    rng = np.random.default_rng(0)
    members = pd.DataFrame(
        {
            "member_id": np.arange(1, LAST_MEMBER + 1),
            "sex": rng.choice(["female", "male"], LAST_MEMBER),
            "income": rng.normal(50, 10, LAST_MEMBER).round(2),
        }
    )
    claims = pd.DataFrame(
        {
            "claim": np.arange(900),
            "filed": pd.date_range("2023-01-01", periods=3, freq="MS").repeat(300),
            "member_id": rng.integers(1, 301, 900),
            "approved": rng.integers(0, 2, 900),
        }
    )
    return claims, members, claims.merge(members, how="left")


def n_unmatched(claims, month=None):
    if month:
        claims = claims[claims["filed"].dt.month == month]
    return int((claims["member_id"] > LAST_MEMBER).sum())


def assert_joined(inputs, plain):
    frame = inputs.rows.whole()
    assert frame["sex"].fillna("").tolist() == plain["sex"].fillna("").tolist()
    np.testing.assert_array_equal(frame["income"], plain["income"])


def matched(project, own_keys, other_keys, **data):
    """For each of the source's keys, the position of the other table's row that it gets."""
    other = pd.DataFrame({"key": other_keys, "position": range(len(other_keys))})
    project.write(other_parquet=other)
    config = DataConfig(join=[{"path": "other.parquet", "on": ["key"]}], **data)
    columns = Columns({"position": "a test"}, only_named=True)
    frame = ingest(config, project.folder, columns, given=pd.DataFrame({"key": own_keys})).frame
    return [None if pd.isna(position) else position for position in frame["position"]]


def test_a_backfill_gives_the_tables_of_the_plain_rows_and_follows_the_joined_file(project):
    claims, members, plain = tables()
    project.write(PLAIN, claims_csv=plain).backfill("2023-01", "2023-02", "--out", project.folder / "plain")
    project.write(JOINED, claims_csv=claims, members_csv=members).backfill("2023-01", "2023-02")
    assert_same_tables(project.folder / "plain", project.store)

    run = auditloop.open_store(project.store).current[-1]
    assert run.manifest["rows"]["unmatched"] == {"members.csv": n_unmatched(claims, 2)}
    content = (project.folder / "members.csv").read_bytes()
    assert run.manifest["inputs"]["members.csv"] == hashlib.sha256(content).hexdigest()
    assert "clustered" in " ".join(run.manifest["notes"])
    (report,) = project.store.glob("claims/2023-02/*/report.html")
    assert f"no match in members.csv for {n_unmatched(claims, 2)} of them" in report.read_text()

    january, february = claims["member_id"][:300], claims["member_id"][300:600]
    only_in_february = min(set(february) - set(january))
    members.loc[members["member_id"] == only_in_february, "income"] += 1
    project.write(members_csv=members)
    assert project.backfill("2023-01", "2023-02") == {"2023-01": "up_to_date", "2023-02": "succeeded"}


@pytest.mark.parametrize(
    ("own", "other", "expected"),
    [
        ([101, 7, 8], ["007", "101"], [1, 0, None]),
        (["101.0", " 7 ", "0101", "1e+05", "7,000"], [7, 101, 100000], [1, 0, 1, 2, None]),
        ([101.0, np.nan, 0.0], ["101", "", "000"], [0, None, 2]),
        (["ab-1\0", "AB  2", "Cafe\u0301"], ["Ab 2", "AB-1", "CAF\xc9"], [1, 0, 2]),
        (["", None, "NULL", "NA", "1"], ["", None, "NULL", "NA", "", "1"], [None, None, None, None, 5]),
        (["NA", "DE", "NULL"], ["DE", "NA", "NULL"], [1, 0, None]),
        ([2**60 + 1, 2**60 + 3], [str(2**60 + 2), str(2**60 + 1)], [1, None]),
        (["a01Xb", "a01xB", "a01XB"], ["a01xB", "a01Xb"], [1, 0, None]),
        (["420", "0420", "42"], ["042", "0420", "420"], [2, 1, None]),
        (["250", "250.0", "250.00"], ["250.0", "250", "250.1"], [1, 0, None]),
        (pd.to_datetime(["2023-01-31", "2023-02-01"]), ["2023-02-01"], [None, 0]),
        (pd.Categorical(["b", None, "a"]), [b"a ", b"b"], [1, None, 0]),
        (["x'); DROP TABLE lookup; --", "y"], ["x'); DROP TABLE lookup; --"], [0, None]),
    ],
)
def test_keys_match_however_each_file_writes_them(project, own, other, expected):
    assert matched(project, own, other) == expected


def test_missing_codes_never_match_and_data_text_keeps_keys_apart(project):
    assert matched(project, [-1.0, 5.0], ["-1", "5", "-1"], missing=[-1]) == [None, 1]
    assert matched(project, ["7", "007", "07"], ["007", "7"], text=["key"]) == [1, 0, None]
    with pytest.raises(InputError, match=r"multiply rows.*name it in data\.text"):
        matched(project, ["7"], ["007", "7"])


@pytest.mark.parametrize(
    ("own", "other", "expected"),
    [
        ([7, 120, 8, None], ["120", "007"], [1, 0, None, None]),
        (["007", "120", "008", "07"], [120, 7], [1, 0, None, None]),
        (["420", "0420", "42"], ["0420", "042", "250"], [None, 0, None]),  # codes of several lengths
    ],
)
def test_a_key_in_data_text_matches_a_table_that_has_lost_its_zeros(project, own, other, expected):
    assert matched(project, own, other, text=["key"]) == expected


@pytest.mark.parametrize("more", ["", 'id = "id"\ntext = ["member_id"]\n'])
def test_a_key_may_have_another_name_in_the_joined_table(project, more):
    claims, members, plain = tables()
    config = JOINED.replace('["member_id"]', '{ member_id = "id" }') + more
    claims = claims.rename(columns={"claim": "id"})
    project.write(config, claims_csv=claims, members_csv=members.rename(columns={"member_id": "ID"}))
    assert_joined(project.read(), plain)
    assert project.run().manifest["rows"]["unmatched"] == {"members.csv": n_unmatched(claims)}


@pytest.mark.parametrize("rounded", [[1.2345678901234567e18], ["1.23457E+18"]])
def test_keys_that_have_lost_digits_are_refused(project, rounded):
    with pytest.raises(InputError, match="lost their last digits"):
        matched(project, rounded, rounded)


def test_a_join_that_would_multiply_rows_is_refused_and_copies_are_harmless(project):
    claims, members, plain = tables()
    (project.folder / "members").mkdir()
    members.to_csv(project.folder / "members" / "a.csv", index=False, float_format="%.3f")
    members.assign(unused=1).to_parquet(project.folder / "members" / "b.parquet")
    inputs = project.write(JOINED.replace("members.csv", "members"), claims_csv=claims).read()
    assert_joined(inputs, plain)
    assert set(inputs.ingested.inputs) == {"claims.csv", "members: a.csv", "members: b.parquet"}

    moved = members.iloc[[122, 122, 199]].assign(income=[1, 2, 3])
    project.write(JOINED, members_csv=pd.concat([members, moved]))
    with pytest.raises(InputError) as refusal:
        project.read()
    stored = refusal.value.without_cells
    assert "members.csv" in stored and "2 value(s) of the key 'member_id'" in stored and "differ in 'income'" in stored
    assert "123" not in stored and "'123', '200'" in refusal.value.cells


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (lambda ids: "M-" + ids.astype(str), "different forms"),
        (lambda ids: ids + 5000, "different people"),
        (lambda ids: None, "empty in every row of that table"),
    ],
)
def test_a_join_in_which_nothing_matches_is_refused_with_its_likely_cause(project, keys, cause):
    claims, members, _ = tables()
    project.write(JOINED, claims_csv=claims, members_csv=members.assign(member_id=keys(members["member_id"])))
    message = project.refusal("check", "--period", "2023-02")
    assert "no row has a match on 'member_id'" in message and cause in message


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_joined_labels_are_as_of_a_day_and_unknown_where_unmatched(project, ending):
    """No outcome of March is in yet, which is no reason to refuse that month."""
    _, _, claims = tables()
    outcomes = claims.loc[:499, ["claim"]].assign(sound=np.arange(500) % 3 > 0, closed=claims["filed"])
    outcomes.loc[400:, "closed"] = pd.Timestamp("2023-06-01")
    config = PLAIN.replace("claims.csv", f"claims.{ending}")
    config += 'label = "sound"\nlabel_time = "closed"\nas_of = 2023-04-30\n'
    config += 'join = [{ path = "outcomes.csv", on = ["claim"] }]'
    project.write(config, outcomes_csv=outcomes, **{f"claims_{ending}": claims})

    february = project.read("2023-02")
    verdicts = february.roles.is_favourable(february.frame, "label")
    np.testing.assert_array_equal(verdicts, [*outcomes["sound"][300:400], *[np.nan] * 200])
    assert february.ingested.unmatched == {"outcomes.csv": 100}
    assert february.ingested.labels_unknown == {"arrived later": 100}
    march = project.read("2023-03")
    assert march.frame["sound"].isna().all() and march.ingested.unmatched == {"outcomes.csv": 300}


def test_unmatched_rows_of_the_history_are_not_the_periods(project):
    claims, members, _ = tables()
    config = JOINED + 'label = "sound"\n[feedback]\nmode = "observed"'
    inputs = project.write(config, claims_csv=claims.assign(sound=1), members_csv=members).read("2023-03")
    assert len(inputs.rows) == 900
    assert inputs.ingested.unmatched == {"members.csv": n_unmatched(claims, 3)}


def test_a_column_that_both_tables_have(project):
    claims, members, plain = tables()
    project.write(JOINED, claims_csv=plain.assign(note="a"), members_csv=members.assign(note="b"))
    assert_joined(project.read(), plain)

    project.write(claims_csv=claims.assign(Income=1.5))
    assert "claims.csv has the column 'income' too" in project.refusal()
    project.write(JOINED.replace("] }", '], columns = ["sex"] }'))
    assert set(project.read().frame["income"]) == {1.5}
    project.write(JOINED.replace("] }", '], columns = ["sex", "income"] }'))
    assert_joined(project.read(), plain)


@pytest.mark.parametrize("own_time", [False, True])
def test_the_time_may_come_from_the_joined_table(project, own_time):
    _, _, plain = tables()
    claims = plain.assign(filed=pd.Timestamp("2020-01-01")) if own_time else plain.drop(columns="filed")
    config = PLAIN.replace("claims.csv", "claims.parquet")
    config += 'join = [{ path = "dates.csv", on = ["claim"], columns = ["filed"] }]'
    project.write(config, claims_parquet=claims, dates_csv=plain[["claim", "filed"]])
    assert_joined(project.read("2023-02"), plain[300:600])


def test_each_table_is_read_by_its_own_format(project):
    claims, members, plain = tables()
    shouting = members.rename(columns=str.upper).to_csv(index=False, sep=";", decimal=",")
    config = JOINED.replace("claims.csv", "claims.parquet")
    project.write(config, claims_parquet=claims, members_csv=f"Members, 2023\n\n{shouting}")
    assert_joined(project.read(), plain)

    with pd.ExcelWriter(project.folder / "book.xlsx") as book:
        claims.to_excel(book, sheet_name="Claims", index=False)
        members.to_excel(book, sheet_name="Members", index=False)
    config = PLAIN.replace("claims.csv", "book.xlsx") + 'sheet = "Claims"\n'
    project.write(config + 'join = [{ path = "book.xlsx", on = ["member_id"], sheet = "Members" }]')
    assert_joined(project.read(), plain)


def test_several_keys_and_a_key_that_an_earlier_join_brings(project):
    claims, members, _ = tables()
    claims["year"] = 2022 + claims["claim"] % 2
    members = members.drop(columns="income").merge(pd.DataFrame({"year": [2022, 2023]}), how="cross")
    members['zip "code"'] = [f"{number % 37:05}" for number in range(len(members))]
    areas = pd.DataFrame({'zip "code"': range(37), "income": np.arange(37) + 0.5})
    joins = """join = [
        { path = "members.csv", on = ["member_id", "year"] }, { path = "areas.csv", on = ['zip "code"'] }]"""
    inputs = project.write(PLAIN + joins, claims_csv=claims, members_csv=members, areas_csv=areas).read()
    plain = claims.merge(members, how="left")
    assert_joined(inputs, plain.assign(income=plain['zip "code"'].astype(float) + 0.5))
    assert set(inputs.frame) == {"filed", "approved", "sex", "income", "member_id"}


def test_a_person_is_found_in_the_joined_table_though_an_unused_column_repeats_its_keys(project):
    claims, members, _ = tables()
    members["customer_id"] = members["member_id"] // 2
    members = pd.concat([members.assign(loaded="May"), members.assign(loaded="June")])
    inputs = project.write(JOINED, claims_csv=claims, members_csv=members).read()
    assert inputs.roles.person == "customer_id"
    assert set(inputs.frame) == {"filed", "approved", "sex", "income", "customer_id"}


def test_a_file_that_was_delivered_twice_counts_once(project):
    claims, members, plain = tables()
    config = JOINED.replace("claims.csv", "claims.*")
    inputs = project.write(config, claims_csv=claims, claims_parquet=claims, members_csv=members).read()
    assert_joined(inputs, plain)
    assert inputs.ingested.unmatched == {"members.csv": n_unmatched(claims)}


def test_prepare_gets_the_joined_rows(project):
    claims, members, plain = tables()
    code = "def tidy(rows):\n    return rows.assign(income=2 * rows['pay'] + 0 * rows['member_id'])"
    members = members.rename(columns={"income": "pay"})
    project.write(JOINED + 'prepare = "p.py:tidy"', claims_csv=claims, members_csv=members, p_py=code)
    inputs = project.read("2023-02")
    assert_joined(inputs, plain[300:600].assign(income=2 * plain["income"]))
    assert inputs.ingested.unmatched == {"members.csv": n_unmatched(claims, 2)}


def test_a_query_is_joined(project, monkeypatch):
    claims, members, plain = tables()
    with closing(sqlite3.connect(project.folder / "claims.db")) as database:
        claims.to_sql("claims", database, index=False)
    monkeypatch.setenv("CLAIMS", f"sqlite:///{project.folder}/claims.db")
    source = 'id = "claim"\nsql = { url_env = "CLAIMS", query = "SELECT * FROM claims" }'
    inputs = project.write(JOINED.replace('path = "claims.csv"', source), members_csv=members).read("2023-02")
    assert_joined(inputs, plain.loc[inputs.frame["claim"].astype(int)])
    assert inputs.ingested.unmatched == {"members.csv": n_unmatched(claims, 2)}


def test_a_frame_is_joined_by_its_index_too(project, monkeypatch):
    claims, members, plain = tables()
    monkeypatch.chdir(project.write(members_csv=members).folder)
    joined = auditloop.audit(claims.set_index("member_id"), tomllib.loads(JOINED))
    expected = auditloop.audit(plain, tomllib.loads(PLAIN))
    pd.testing.assert_frame_equal(joined.table("fairness_groups"), expected.table("fairness_groups"))


def test_rows_on_disk_and_on_dask_are_joined(project, monkeypatch):
    claims, members, plain = tables()
    claims.to_parquet(project.folder / "a.parquet", row_group_size=200)
    project.write(JOINED.replace("claims.csv", "*.parquet"), members_csv=members)
    claims[:0].to_parquet(project.folder / "empty.parquet")
    monkeypatch.setattr("auditloop.data.sources.parquet.PARTITION_ROWS", 200)
    monkeypatch.setattr(scan, "MEMORY_CELLS", 0)
    options = {
        "n_workers": 1,
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        for place in (None, OnDask(client)):
            job = one_job(load_config(project.config), "2023-02", None)
            job.cluster = place
            inputs = load_inputs(job)
            assert not inputs.rows.is_in_memory and "was not used" not in " ".join(inputs.ingested.notes)
            assert_joined(inputs, plain[300:600])
            assert inputs.ingested.unmatched == {"members.csv": n_unmatched(claims, 2)}


def test_check_counts_the_unmatched_and_a_page_does_not_give_away_a_few(project):
    claims, members, _ = tables()
    claims = claims[claims["member_id"] <= LAST_MEMBER + 1]
    project.write(JOINED, claims_csv=claims, members_csv=members)
    assert 0 < n_unmatched(claims) < 11
    assert f"{n_unmatched(claims)} of {len(claims)} rows have no match" in cli("check", project.config).stdout
    project.run()
    (report,) = project.store.glob("claims/all/*/report.html")
    assert "no match in members.csv for fewer than 11 of them" in report.read_text()


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('["member_id"]', '["member"]', "members.csv lacks the key 'member'"),
        ('["member_id"]', '["sex"]', "multiply rows"),
        ('["member_id"]', '["income"]', "claims.csv lacks the key 'income'"),
        ('["member_id"]', "[]", "data.join.0.on"),
        ('["sex"]', '["sexx"]', "Did you mean 'sex'?"),
        ("] }", '], columns = ["sexx"] }', "Did you mean 'sex'?"),
        ("members.csv", "nobody.csv", "data.join (nobody.csv): "),
        ("members.csv", "ftp://me:hunter2@127.0.0.1/members.csv", "may not hold a password"),
    ],
)
def test_mistakes_are_named(project, old, new, expected):
    claims, members, _ = tables()
    members = members.drop_duplicates("income")
    message = project.write(JOINED.replace(old, new), claims_csv=claims, members_csv=members).refusal()
    assert expected in message and "hunter2" not in message


def test_a_table_that_has_gone_stale_fails_its_periods_alone(project):
    claims, members, _ = tables()
    is_new_member = (claims["filed"] == "2023-03-01") & (claims.index % 10 > 0)
    claims["member_id"] += 1000 * is_new_member
    project.write(JOINED, claims_csv=claims, members_csv=members)
    assert project.run(period="2023-02").exit_code == 0
    assert "most rows have no match, and so no 'sex'" in project.refusal("run", "--period", "2023-03", "--no-prefect")
    project.backfill("2023-02", "2023-03")
    history = (project.store / "claims" / "index.html").read_text()
    assert "1 of the 2 periods" in history and "The data of 2023-03 could not be audited" in history
    assert "most rows have no match" in history
    assert "incomplete for 2023-03" in cli("export", project.store, "--out", project.folder / "out").stderr


@pytest.mark.parametrize(("lost", "how_often"), [(0, "less"), (1, "more")])
def test_a_table_that_lacks_those_of_one_decision_gives_no_all_clear(project, lost, how_often):
    claims, members, joined = tables()
    is_lost = (joined["sex"] == "female") & (claims["approved"] == lost) & (claims.index % 2 == 0)
    claims["member_id"] += 1000 * is_lost
    project.write(JOINED, claims_csv=claims, members_csv=members)
    assert f"get the favourable decision far {how_often} often" in project.refusal()
    filled = "def fill(rows):\n    return rows.fillna({'sex': 'unknown'})"
    groups = project.write(JOINED + 'prepare = "p.py:fill"', p_py=filled).run().table("fairness_groups")
    assert groups["n"].sum() == len(claims)


@pytest.mark.parametrize(("rows_each", "is_refused"), [(40, False), (1, True)])
def test_a_few_missing_people_with_many_rows_are_no_evidence_of_a_stale_table(project, rows_each, is_refused):
    """A third are refused, each on all their rows. Of 30 people, 3 refused may well be missing; of 1,200, not 120."""
    member = np.arange(1200) // rows_each
    claims = pd.DataFrame({"filed": "2023-01-01", "member_id": member, "approved": (member % 3 > 0).astype(int)})
    members = pd.DataFrame({"member_id": np.unique(member)}).assign(sex=lambda rows: rows.index % 2, income=1)
    members = members[~(members["member_id"] % 30).isin([0, 3, 6])]
    project.write(JOINED.replace('controls = ["income"]', ""), claims_csv=claims, members_csv=members)
    assert ("far less often" in cli("check", project.config).stderr) == is_refused
    assert cli("check", project.config).exit_code == (2 if is_refused else 0)


def test_the_history_and_the_webhook_count_the_unmatched(project, monkeypatch):
    claims, members, joined = tables()
    claims["approved"] *= (joined["sex"] != "female") | (claims.index % 3 == 0)
    claims = claims[(claims["member_id"] <= LAST_MEMBER) | (claims["filed"] == "2023-02-01")]
    calls = []
    monkeypatch.setenv("HOOK", "http://127.0.0.1/never-called")
    monkeypatch.setattr(Webhook, "send", lambda _, call: calls.append(call))
    project.write(JOINED + '[schedule]\nwebhook_env = "HOOK"', claims_csv=claims, members_csv=members)
    project.backfill("2023-01", "2023-02")
    n = n_unmatched(claims, 2)
    assert [call["unmatched"] for call in calls] == [{}, {"members.csv": str(n)}]
    assert f"no match in members.csv: {n}." in calls[1]["text"]
    history = (project.store / "claims" / "index.html").read_text()
    assert "no match in members.csv in 2023-02" in history
    assert re.findall(r'no match in members.csv">(\d+)<', history) == [str(n), "0"]
