"""A record counts once, in however many files it was delivered, and different records that look alike all count."""

import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
from support import FULL, loans

from auditloop import InputError
from auditloop.core.periods import Period
from auditloop.data.config import DataConfig
from auditloop.data.engine import scan
from auditloop.data.ingest import ingest
from auditloop.data.selection import Columns, Window

pytestmark = pytest.mark.quick

FRAME = loans(per_month=100).sort_values("applied", ignore_index=True)
FRAME["ratio"] = FRAME["debt"] / FRAME["income"]
MONTH = FRAME["applied"].dt.month


def save(frame, path):
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".parquet":
        frame.to_parquet(path)
    elif path.suffix == ".xlsx":
        frame.to_excel(path, index=False)
    else:
        frame.to_csv(path, index=False)


def read(folder, files, window=None, **keys):
    """As a fairness audit does: of all the columns, only the group and the decision, which many rows share."""
    for name, frame in files.items():
        save(frame, folder / name)
    named = ["sex", "approved", *(keys[role] for role in ("time", "id") if role in keys)]
    columns = Columns(dict.fromkeys(named, "[data]"), only_named=True, in_partitions=True, origins=True)
    found = ingest(DataConfig(path=".", protected=["sex"], person=False, **keys), folder, columns, window)
    assert found.read == len(found.rows) + sum(found.dropped.values())
    return found


def assert_counts(found, truth):
    pairs = ["sex", "approved"]
    assert found.frame.value_counts(pairs).to_dict() == truth.value_counts(pairs).to_dict()


DELIVERIES = {
    "retried": {"a.csv": FRAME, "a (1).csv": FRAME, "b.csv": FRAME},
    "compressed": {"a.csv": FRAME, "a.csv.gz": FRAME, "a.csv.zip": FRAME},
    "in other formats": {"a.csv": FRAME, "a.parquet": FRAME, "a.xlsx": FRAME},
    "in another order": {"a.csv": FRAME, "b.csv": FRAME.sample(frac=1, random_state=0).iloc[:, ::-1]},
    "cut short the first time": {"a.csv": FRAME[:130], "b.csv": FRAME},
    "a sample beside the whole": {"a.csv": FRAME, "b.csv": FRAME.sample(50, random_state=0)},
    "by month and whole": {"1.csv": FRAME[MONTH == 1], "2.csv": FRAME[MONTH == 2], "all.csv": FRAME},
    "one month of three": {f"{name}.csv": FRAME[int(name[0]) == MONTH] for name in ("1", "2", "2_retry", "3")},
}


@pytest.mark.parametrize("in_memory", [True, False])
@pytest.mark.parametrize("delivery", DELIVERIES)
def test_rows_that_were_delivered_twice_count_once(tmp_path, monkeypatch, delivery, in_memory):
    if not in_memory:
        monkeypatch.setattr(scan, "MEMORY_CELLS", 10)
    found = read(tmp_path, DELIVERIES[delivery])
    assert_counts(found, FRAME)
    assert sum(map(len, found.origins.lines)) == len(FRAME)


def test_a_copy_inside_one_archive_counts_once(tmp_path):
    with zipfile.ZipFile(tmp_path / "rows.zip", "w") as archive:
        for name in ("a.csv", "b.csv"):
            archive.writestr(name, FRAME.to_csv(index=False))
    assert_counts(read(tmp_path, {}), FRAME)


def test_a_copy_counts_once_before_prepare(tmp_path):
    (tmp_path / "prep.py").write_text("def tidy(rows): return rows")
    assert_counts(read(tmp_path, DELIVERIES["compressed"], prepare="prep.py:tidy"), FRAME)


def test_prepare_must_settle_a_partial_overlap(tmp_path):
    code = "def keep(rows): return rows.assign(tags=[[1]] * len(rows))\n"
    (tmp_path / "prep.py").write_text(code + "def drop(rows): return rows.drop_duplicates('id')")
    with pytest.raises(InputError, match="share 80 rows"):
        read(tmp_path, {"early.csv": FRAME[:200], "late.csv": FRAME[120:]}, prepare="prep.py:keep")
    assert_counts(read(tmp_path, {}, prepare="prep.py:drop"), FRAME)


def test_extracts_whose_dates_overlap_give_each_row_once_in_every_period(tmp_path):
    files = {"early.csv": FRAME[:200], "late.parquet": FRAME[MONTH >= 2]}
    assert_counts(read(tmp_path, files, time="applied"), FRAME)
    february = Period.parse("2023-02", "month")
    assert_counts(read(tmp_path, {}, Window(february, february), time="applied"), FRAME[MONTH == 2])


def test_a_partial_overlap_needs_an_id(tmp_path):
    files = {"early.csv": FRAME[:200], "late.csv": FRAME[120:]}
    with pytest.raises(InputError, match="share 80 rows"):
        read(tmp_path, files)
    assert_counts(read(tmp_path, {}, id="id"), FRAME)


def test_a_corrected_file_beside_its_original_is_refused(tmp_path):
    corrected = FRAME.assign(approved=FRAME["approved"].mask(FRAME.index % 100 == 50, 1 - FRAME["approved"]))
    with pytest.raises(InputError, match="corrections"):
        read(tmp_path, {"a.csv": FRAME, "a_v2.csv": corrected}, time="applied")


def test_snapshots_that_differ_in_their_stamp_alone_are_refused_unless_it_is_the_period(tmp_path):
    with pytest.raises(InputError, match="but for the column 'loaded'"):
        read(tmp_path, {"loaded=1/a.parquet": FRAME, "loaded=2/a.parquet": FRAME})
    assert len(read(tmp_path, {}, time="loaded").rows) == 2 * len(FRAME)


def test_a_keyed_table_keeps_the_rows_of_all_its_versions(tmp_path):
    save(FRAME[:200], tmp_path / "first.csv")
    save(FRAME[120:], tmp_path / "second.csv")
    assert len(ingest(DataConfig(path="."), tmp_path, Columns(may_repeat=True, lenient=True)).rows) == 380


def test_rows_that_differ_only_in_a_column_that_no_audit_reads_all_count(tmp_path):
    assert len(read(tmp_path, {"a.csv": FRAME, "b.csv": FRAME.assign(id="b" + FRAME["id"])}).rows) == 2 * len(FRAME)


@pytest.mark.parametrize("seed", range(20 if FULL else 1))
@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("n_incomes", [1, 60, 5000])
def test_different_records_that_look_alike_all_count(tmp_path, n_incomes, is_sorted, seed):
    rng, files = np.random.default_rng(seed), {}
    for number, size in enumerate([1, 1, 1, 1, 1, 3, 40, 200, 200, 200, 1000]):
        frame = pd.DataFrame({"sex": rng.choice(["F", "M"], size), "approved": rng.integers(0, 2, size)})
        frame["income"] = rng.integers(0, n_incomes, size)
        files[f"{number}.csv"] = frame.sort_values(list(frame)) if is_sorted else frame
        save(files[f"{number}.csv"], tmp_path / f"{number}.csv")
    assert_counts(ingest(DataConfig(path="."), tmp_path), pd.concat(files.values()))


@pytest.mark.parametrize("name", ["b.txt", "b.csv.bak", "b.json", "b.orc", "000000_0"])
def test_a_file_that_may_hold_rows_is_never_passed_over(tmp_path, name):
    save(FRAME[100:], tmp_path / name)
    if name == "b.json":
        FRAME[100:].to_json(tmp_path / name, orient="records", date_format="iso")
    if name == "000000_0":
        FRAME[100:].to_parquet(tmp_path / name)
    with pytest.raises(InputError, match=name):
        read(tmp_path, {"a.csv": FRAME[:100]})


def test_an_archive_beside_the_tables_is_read_and_their_description_is_not(tmp_path):
    (tmp_path / "README.txt").write_text("Columns:\nsex, as stated\napproved, 1 or 0\n")
    (tmp_path / "schema.json").write_text('{"sex": "text", "approved": "integer"}')
    shutil.make_archive(tmp_path / "docs", "zip", tmp_path, "README.txt")
    assert_counts(read(tmp_path, {"a.csv": FRAME[:100], "b.csv.zip": FRAME[100:]}), FRAME)
