"""DuckDB gives cells back as they were, counts and shuffles them as brute force does, and leaves none behind."""

import gc
import os
import stat
import subprocess
import sys
from collections import Counter
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from auditloop.core.text import TEXT
from auditloop.data.engine import database, draws, grouping, partitions, shuffle
from auditloop.data.engine.partitions import Rows
from auditloop.data.engine.places import InDatabase, Place
from auditloop.data.engine.queries import ShuffleKey
from auditloop.data.parsing.alphabet import Alphabet
from auditloop.tasks.census import _largest_in_each_cell

TIMES = pd.to_datetime(["2024-03-31 00:30:00.000001", None, "1900-01-01 00:00:00.000000", "1900-01-01 00:00:00.000000"])
COLUMNS = {
    "text": pd.Series(["a", None, "", "\0é'); --"], dtype=TEXT),
    "no text": pd.Series([None] * 4, dtype=TEXT),
    "whole": pd.Series([2**63 - 1, -(2**63), 0, 0]),
    "unsigned": pd.Series([2**64 - 1, 1, 0, 0], dtype="uint64"),
    "small": pd.Series([1, -1, 0, 0], dtype="int8"),
    "real": pd.Series([0.1, np.nan, np.inf, 5e-324]),
    "single": pd.Series([0.1, np.nan, 2, 2], dtype="float32"),
    "half": pd.Series([0.5, 1, 2, 2], dtype="float16"),
    "flags": pd.Series([True, False, True, True]),
    "nullable": pd.Series([2**60 + 1, None, 0, 0], dtype="Int64"),
    "nullable flags": pd.Series([True, None, False, False], dtype="boolean"),
    "arrow": pd.Series([2**60 + 1, None, 0, 0], dtype=pd.ArrowDtype(pa.int64())),
    "times": pd.Series(TIMES),
    "seconds": pd.Series(TIMES).astype("datetime64[s]"),
    "zoned": pd.Series(TIMES).dt.tz_localize("Europe/Paris"),
    "durations": pd.Series(pd.to_timedelta([1, None, 3, 3], "D")),
    "categories": pd.Series(pd.Categorical(["b", None, "a", "a"], ["z", "b", "a"], ordered=True)),
    "codes": pd.Series(pd.Categorical([7, None, 3, 3])),
    "no categories": pd.Series([np.nan] * 4, dtype="category"),
    "bands": pd.cut(pd.Series([1, np.nan, 7, 7]), [0, 5, 10]),
    "mixed": pd.Series([1, None, "1", Decimal("0.10")], dtype=object),
}


def held_in(place, frame, n_parts):
    pieces = np.array_split(np.arange(len(frame)), n_parts)
    return Rows(place, [place.hold(frame.iloc[rows]) for rows in pieces], frame.head(0), len(frame))


@pytest.fixture(scope="module")
def place():
    return InDatabase()


@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
def test_a_column_comes_back_as_it_was_and_is_counted(place, column):
    frame = pd.DataFrame({'a "name"; --': column})
    rows = held_in(place, frame, 2)
    pd.testing.assert_frame_equal(rows.whole(), frame, check_exact=True)
    if column.dtype != "float16":  # which pandas cannot index by
        assert rows.counts(frame.columns[0]).to_dict() == Counter(column.dropna())


def held_as(place, columns):
    """A partition for each column. Its rows are numbered in `row`."""
    frame = pd.concat(columns, ignore_index=True).to_frame("x").assign(row=lambda frame: frame.index)
    ends = np.cumsum([len(column) for column in columns])
    parts = [place.hold(frame.iloc[end - len(column) : end]) for column, end in zip(columns, ends, strict=True)]
    return frame, Rows(place, parts, frame.head(0), len(frame))


def assert_unchanged_by_storage(frame, rows):
    shuffled = rows.shuffled(ShuffleKey.values(["row"]), frame, 3).select(frame)
    twice = shuffled.shuffled(ShuffleKey.values(["x"]), frame, 2).select(frame)
    in_memory = next(Rows.of(frame).hashes(frame))
    for stored in (rows, shuffled, twice):
        whole = stored.whole()
        pd.testing.assert_frame_equal(whole.sort_index(), frame, check_exact=True)
        assert stored.counts("x").to_dict() == Counter(frame["x"].dropna())
        assert np.array_equal(np.concatenate(list(stored.hashes(frame))), in_memory[whole.index])
    assert sum(twice.each(lambda part: part["x"].nunique())) == frame["x"].nunique()


FEW_TEXTS = [
    ["b", "", None, "\0", "a\0b", "a", "a\0c", "B", " ", "NULL", "é'); --", "\uffff", "😀", "b"],
    ["z", "b", None, ""],
    [""],
    [f"code {number}" for number in range(300)],  # more than one byte can tell apart
]


@pytest.mark.parametrize("max_unsorted", [0, 100])
@pytest.mark.parametrize("no_enum", [[], [None] * 3, list(map(str, range(600)))], ids=["none", "missing", "ids"])
def test_text_of_few_values_comes_back_from_an_enum(place, monkeypatch, max_unsorted, no_enum):
    monkeypatch.setattr(shuffle, "MAX_UNSORTED", max_unsorted)
    frame, rows = held_as(place, [pd.Series(cells, dtype=TEXT) for cells in [*FEW_TEXTS, no_enum] if cells])
    for part, cells in zip(rows.parts, FEW_TEXTS, strict=False):
        assert part.columns["x"].texts == set(cells) - {None}
    shuffled = rows.shuffled(ShuffleKey.values(["row"]), ["x"], 3)
    assert (shuffled.parts[0].columns["x"].texts is None) == bool(no_enum)
    assert_unchanged_by_storage(frame, rows)

    distinct = pd.Index(["b", "absent", "", "a\0b", "😀", "code 299", "599"], dtype=TEXT)
    position_of = {text: position for position, text in enumerate(distinct)}
    for stored in (rows, shuffled):
        for part in stored.for_lookup(["x"]).each(lambda part: part):
            expected = [position_of.get(text, -1) for text in frame["x"][part.index]]
            assert grouping._positions(distinct, part["x"]).tolist() == expected


@pytest.mark.parametrize(
    "by_partition",
    [
        [[127, -128], [128], [-129], [2**15], [-(2**15) - 1], [2**31], [-(2**31) - 1], [2**63 - 1, -(2**63)]],
        [[1, 0], [-300, 1]],
        [[1.0, np.nan, -np.inf], [0.5] * 3000 + [0.1], [2.0**24 + 1], [1e300], [5e-324], [np.nan]],
        [[1.0, np.nan], [0.25, 1.0]],
    ],
    ids=["whole", "small", "real", "single"],
)
def test_numbers_come_back_from_the_narrowest_type_that_holds_them(place, by_partition):
    frame, rows = held_as(place, list(map(pd.Series, by_partition)))
    assert rows.parts[0].columns["x"].narrow.itemsize < 8
    assert_unchanged_by_storage(frame, rows)


@pytest.mark.parametrize("kind", [Place, InDatabase])
@pytest.mark.parametrize("positions", [[], [0], [99, 0, 33, 34, 33]])
def test_cells_are_found_by_position_in_any_partition(kind, positions):
    ids = pd.Series([f"id {number}" for number in range(100)], dtype=TEXT)
    frame = pd.DataFrame({"id": ids.mask(ids == "id 34"), "x": np.arange(100)})
    rows = held_in(kind(), frame, 3)
    for stored in (rows, rows.shuffled(ShuffleKey.values(["x"]), frame, 4)):
        found = stored.cells_at(np.array(positions, dtype=int), "id")
        pd.testing.assert_series_equal(found.sort_index(), frame["id"].take(sorted(set(positions))))


@pytest.mark.parametrize("n_values", [5, 2**63])
def test_rows_with_equal_hashes_keep_their_order(n_values):
    keys = np.random.default_rng(0).integers(n_values, size=5000, dtype=np.uint64)
    assert draws.stable_order(keys).tolist() == sorted(range(5000), key=keys.__getitem__)


@pytest.mark.parametrize("n_values", [3, 6000])
def test_counts_that_were_taken_ahead_are_those_of_each_column(place, n_values):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.integers(n_values, size=30_000), "b": rng.choice([0.5, 2, np.nan], 30_000)})
    rows = held_in(place, frame, 3)
    rows.tabulate_ahead(frame)
    for name, column in frame.items():
        assert list(rows.counts(name).items()) == list(Counter(column.dropna()).items())


def test_a_partition_that_is_only_numbered_afresh_is_not_stored_again(place):
    frame = pd.DataFrame({"x": [5.0, np.nan, 7.0]}, index=[3, 9, 20])
    numbered = pd.RangeIndex(100, 103)
    held = place.hold(frame)
    works = [lambda cells: (cells[0].set_axis(numbered), None), lambda cells: (cells[0].set_axis(numbered) + 1, None)]
    (same, changed), _ = place.keep_and_tell(works, [[held], [held]])
    assert same.table is held.table and changed.table is not held.table
    pd.testing.assert_frame_equal(place.fetch(changed), frame.set_axis(numbered) + 1)
    shuffled = Rows(place, [same], frame.head(0), 3).shuffled(ShuffleKey.values(["x"]), ["x"])
    pd.testing.assert_frame_equal(shuffled.whole(["x"]).sort_index(), frame.set_axis(numbered))


def test_what_is_no_frame_comes_back_too(place):
    numbers = np.arange(100_000)
    assert np.array_equal(place.fetch(place.hold({"numbers": numbers}))["numbers"], numbers)


def test_rows_have_the_same_hashes_wherever_they_are_kept(place):
    frame = pd.DataFrame(COLUMNS).drop(columns=["mixed", "half"])
    here, there = (np.concatenate(list(rows.hashes(frame))) for rows in (Rows.of(frame), held_in(place, frame, 3)))
    assert here.tolist() == there.tolist() and len(set(here)) == 4


def test_the_hashes_behind_a_seeded_sample_are_those_of_pandas():
    frame = pd.concat([pd.DataFrame(COLUMNS)] * 1000, ignore_index=True)
    frame["id"] = frame.index.astype(TEXT)
    frame["some ids"] = frame["id"].mask(frame.index == 3000)
    for cells in (frame, frame[["id", "text", "nullable"]], *(column for _, column in frame.items())):
        assert np.array_equal(draws.hashes(cells), pd.util.hash_pandas_object(cells, index=False))


@pytest.mark.parametrize(("kind", "max_unsorted"), [(Place, 0), (InDatabase, 0), (InDatabase, 100)])
def test_a_shuffle_keeps_every_row_and_each_person_whole(monkeypatch, kind, max_unsorted):
    monkeypatch.setattr(shuffle, "MAX_UNSORTED", max_unsorted)
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 1000)
    rng = np.random.default_rng(0)
    people = pd.Series([f"{rng.choice(['c', 'C'])}{number}" for number in rng.integers(900, size=5000)], dtype=TEXT)
    frame = pd.DataFrame({"person": people.mask(rng.random(5000) < 0.3), "x": rng.normal(size=5000)})
    rows, key = held_in(kind(), frame, 9).by_person(["person", "x"], "person")
    parts = list(rows.each(lambda part: part))
    assert all(part.index.is_monotonic_increasing for part in parts)
    assert len(parts) == 5 and max(map(len, parts)) < 1200
    pd.testing.assert_frame_equal(pd.concat(parts)[["person", "x"]].sort_index(), frame)
    n_people = frame["person"].str.lower().nunique() + frame["person"].isna().sum()
    assert sum(part[key].nunique() for part in parts) == n_people


@pytest.mark.parametrize("seed", range(5))
def test_the_census_finds_the_people_with_most_rows_in_each_cell(seed):
    rng = np.random.default_rng(seed)
    cell, person = rng.geometric(0.4, 300), rng.geometric(0.05, 300)
    sizes = Counter(zip(cell, person, strict=True))
    expected = []
    for each in np.unique(cell):
        expected += [(each, n) for n in sorted(n for (where, _), n in sizes.items() if where == each)[-4:]]
    assert list(zip(*_largest_in_each_cell(cell, person, 4), strict=True)) == expected


def test_an_alphabet_is_that_of_the_slice_and_of_every_chunk():
    text = pd.concat([pd.Series(["a b", "C1"], dtype=TEXT), pd.Series([None, "2.5", "é"], dtype=TEXT)])
    inner, whole = Alphabet(text[1:4]), Alphabet(text)
    assert inner.has_any(".") and not (inner.has_space or inner.has_special or inner.has_both_cases)
    assert whole.has_special and not whole.has_any(",") and not Alphabet(text[:0]).has_special


def test_duckdb_can_fetch_no_extension_and_open_no_file(tmp_path):
    (tmp_path / "a.csv").write_text("a\n1\n")
    for connection in (database.connect(), (own := database.Database()).cursor()):
        settings = dict(connection.sql("SELECT name, value FROM duckdb_settings()").fetchall())
        assert settings["autoinstall_known_extensions"] == settings["autoload_known_extensions"] == "false"
        with pytest.raises(duckdb.PermissionException):
            connection.read_csv(str(tmp_path / "a.csv"))
    del own


SPILL = """
import os, sys
from auditloop.data.engine import database
database.MEMORY_LIMIT = "30MB"
rows = database.Database()
table = rows.create("SELECT hash(range) FROM range(8000000)")
print("spilled", flush=True)
sys.stdin.read()
"""


def test_spill_is_private_and_is_removed_even_after_a_kill(tmp_path, monkeypatch):
    monkeypatch.setattr(database.tempfile, "tempdir", str(tmp_path))
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", SPILL], env=environment, **pipes) as other:
        assert other.stdout.readline().strip() == b"spilled"
        (folder,) = tmp_path.glob("auditloop-spill-*")
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        database.remove_abandoned_spill()
        assert sum(file.stat().st_size for file in folder.glob("rows/*")) > 10**7
        other.kill()
    own = database.Database()
    assert not folder.exists() and len(list(tmp_path.glob("auditloop-spill-*"))) == 1
    del own
    gc.collect()
    assert not list(tmp_path.glob("auditloop-spill-*"))


def test_partitions_that_have_spilled_come_back_whole_and_in_order(monkeypatch):
    monkeypatch.setattr(database, "MEMORY_LIMIT", "40MB")
    frame = pd.DataFrame(np.random.default_rng(0).random((1_200_000, 5)), columns=list("abcde"))
    rows = held_in(place := InDatabase(), frame, 24)
    assert place._database.has_spilled
    pd.testing.assert_frame_equal(rows.whole(), frame, check_exact=True)
    assert np.array_equal(np.concatenate(list(rows.hashes(frame))), next(Rows.of(frame).hashes(frame)))


def test_a_table_is_dropped_once_nothing_refers_to_it():
    rows = database.Database()
    rows.create("SELECT 1")
    kept = rows.create("SELECT 2")
    assert rows.cursor().sql("SELECT table_name FROM duckdb_tables()").fetchall() == [(kept.name,)]
