"""data.count gives what a file with a line for each case gives."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from support import cli

import auditloop
from auditloop.core.errors import InputError
from auditloop.data.engine import partitions, scan
from auditloop.data.totals import is_total

PLAIN = """
name = "stays"
[fairness]
[data]
path = "stays.csv"
protected = ["sex"]
decision = "approved"
favourable = 1
time = "month"
"""
COUNTED = PLAIN + 'count = "discharges"\n'
GAMING = '[gaming]\nagent = "hospital"\noutcome = "severe"\ncovariates = ["age"]\npayment = 900\nsensitivity = false\n'


def stays():
    """Hospital A reports twice as many severe cases. Some rows have no case."""
    levels = {
        "month": ["2023-01-01", "2023-02-01"],
        "hospital": list("ABCDEFGH"),
        "sex": ["female", "male"],
        "age": ["young", "old"],
        "severe": [0, 1],
        "approved": [0, 1],
    }
    table = pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)
    share = np.where(table["hospital"] == "A", 0.5, 0.1) + 0.1 * (table["age"] == "old")
    share = np.where(table["severe"], share, 1 - share)
    return table.assign(discharges=np.random.default_rng(0).poisson(20 * share))


def expanded(table):
    lines = []
    for line in table.to_dict("records"):
        lines += [line] * line.pop("discharges")
    return pd.DataFrame(lines)


def assert_cases(inputs, table):
    frame = inputs.rows.whole()
    cases = expanded(table)
    assert "discharges" not in frame
    assert frame[["sex", "approved"]].to_numpy().tolist() == cases[["sex", "approved"]].to_numpy().tolist()
    account = inputs.ingested
    assert account.read - sum(account.dropped.values()) + account.added == len(cases)


def assert_same_but_for_the_sample(counted, plain):
    assert counted.tables == plain.tables and not counted.partial
    for name in plain.tables:
        table = counted.table(name)
        if name == "findings":
            is_about_the_sample = table["kind"] == "gaming.no_cases_to_draw"
            assert table["status"][is_about_the_sample].tolist() == ["ok"]
            table = table[~is_about_the_sample].reset_index(drop=True).astype(plain.table(name).dtypes)
        pd.testing.assert_frame_equal(table, plain.table(name), check_exact=True, obj=name)


def test_one_run_gives_the_tables_of_the_cases(project):
    table = stays()
    plain = project.write(PLAIN + GAMING + "cases = 0", stays_csv=expanded(table)).run(out=project.folder / "plain")
    counted = project.write(COUNTED + GAMING, stays_csv=table).run()
    assert_same_but_for_the_sample(counted, plain)
    assert counted.table("gaming_agents").query("flagged")["agent"].tolist() == ["A"]

    n_cases = table["discharges"].sum()
    n_empty = (table["discharges"] == 0).sum()
    rows = counted.manifest["rows"]
    assert (rows["read"], rows["dropped"], rows["used"]) == (256, {"a count of 0": n_empty}, n_cases)
    assert rows["added"] == n_cases - (256 - n_empty)
    (report,) = project.store.glob("stays/all/*/report.html")
    page = report.read_text()
    assert f"covers {n_cases:,} cases counted in stays.csv" in page
    assert "No cases were drawn for review" in page and "Pull " not in page and "Added by prepare" not in page
    assert f"{n_cases:,} cases, from the counts of 256 rows" in cli("check", project.config).stdout


def test_a_backfill_gives_their_tables_and_history(project):
    table = stays()
    project.write(PLAIN + GAMING + "cases = 0", stays_csv=expanded(table))
    project.backfill("2023-01", "2023-02", "--out", project.folder / "plain")
    project.write(COUNTED + GAMING, stays_csv=table).backfill("2023-01", "2023-02")
    stores = (project.store, project.folder / "plain")
    runs = [auditloop.open_store(store).current for store in stores]
    assert len(runs[0]) == 2
    for counted, plain in zip(*runs, strict=True):
        assert_same_but_for_the_sample(counted, plain)
    histories = [pd.read_parquet(store / "stays" / "monitor.parquet") for store in stores]
    assert len(histories[0])
    pd.testing.assert_frame_equal(*(history.drop(columns="run_id", errors="ignore") for history in histories))


def test_cases_are_made_a_part_at_a_time(project, monkeypatch):
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 1000)
    monkeypatch.setattr(scan, "MEMORY_CELLS", 5000)
    table = stays()
    table.loc[5, "discharges"] = 2500
    inputs = project.write(COUNTED, stays_csv=table).read()
    assert not inputs.rows.is_in_memory and max(inputs.rows.each(len)) == 1000
    assert_cases(inputs, table)


def test_a_file_that_was_delivered_twice_counts_once_and_months_that_differ_in_counts_do_not(project):
    table = stays().drop(columns="month")
    first, second = table[:128], table[128:]
    config = COUNTED.replace("stays.csv", "stays_*").replace('time = "month"\n', "")
    project.write(config, stays_1_csv=first, stays_2_csv=second, stays_3_parquet=second)
    assert_cases(project.read(), table)


def test_label_maturity_and_unknown_labels_go_by_cases(project):
    rng = np.random.default_rng(0)
    decided = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 365, 1500), "D")
    repaid = rng.integers(0, 2, 1500)
    delay = np.where(repaid, 0, rng.integers(1, 90, 1500))
    table = pd.DataFrame({"month": decided, "sex": rng.choice(["f", "m"], 1500), "approved": 1, "repaid": repaid})
    table = table.assign(known=decided + pd.to_timedelta(delay, "D"), discharges=np.where(delay < 30, 9, 1))
    labels = 'label = "repaid"\nlabel_time = "known"\nas_of = 2023-12-31'
    plain = project.write(PLAIN + labels, stays_csv=expanded(table)).read()
    counted = project.write(COUNTED + labels, stays_csv=table).read()
    pd.testing.assert_frame_equal(counted.frame, plain.frame)
    assert counted.ingested.labels_unknown == plain.ingested.labels_unknown != {}


def test_a_member_with_one_row_of_many_cases_is_one_cluster(project):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"member_id": range(200), "month": "2023-01-01", "sex": rng.choice(["f", "m"], 200)})
    table = table.assign(approved=rng.integers(0, 2, 200), discharges=rng.integers(1, 30, 200))
    plain = auditloop.audit(expanded(table), tomllib.loads(PLAIN + 'person = "member_id"'))
    counted = auditloop.audit(table, tomllib.loads(COUNTED))
    pd.testing.assert_frame_equal(counted.table("fairness_groups"), plain.table("fairness_groups"))

    config = COUNTED.replace("discharges", "patient")
    table = table.drop(columns="member_id").rename(columns={"discharges": "patient"})
    assert project.write(config, stays_csv=table).read().roles.person is False


def test_a_join_counts_unmatched_cases(project):
    table = stays()
    config = COUNTED.replace('["sex"]', '["sex", "area"]') + 'join = [{ path = "areas.csv", on = ["hospital"] }]'
    areas = pd.DataFrame({"hospital": list("ABCDEFG"), "area": list("nnnssss")})
    inputs = project.write(config, stays_csv=table, areas_csv=areas).read("2023-02")
    february = table[128:]
    assert_cases(inputs, february)
    assert inputs.ingested.unmatched == {"areas.csv": february.query("hospital == 'H'")["discharges"].sum()}


def with_count(cell):
    table = stays().astype({"discharges": object})
    table.loc[200, "discharges"] = cell
    return table


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *[(cell, "empty, suppressed or no number in 1 row") for cell in ("*", "<11", "1-10", "", "NA", "True")],
        *[(cell, "negative or no whole number in 1 row") for cell in (-1, 2.5, "inf")],
        *[(cell, "more than the limit of 100,000,000 cases") for cell in (99_999_999, 1e30)],
    ],
)
def test_a_count_is_never_guessed_and_stops_only_its_own_period(project, cell, expected):
    project.write(COUNTED, stays_csv=with_count(cell))
    with pytest.raises(InputError, match=expected) as refusal:
        project.read()
    assert "<11" not in refusal.value.without_cells
    assert_cases(project.read("2023-01"), stays()[:128])


def test_counts_are_read_as_other_numbers_are(project):
    inputs = project.write(COUNTED + 'decimal = "."', stays_csv=with_count("1,234")).read()
    assert_cases(inputs, with_count(1234))
    assert "suppressed" in project.write(COUNTED + "missing = [9999]", stays_csv=with_count(9999)).refusal()


def test_prepare_gets_the_rows_of_the_file_and_may_mend_the_counts(project):
    code = """
    def mend(rows):
        assert len(rows) == 256
        return rows.assign(discharges=rows["discharges"].replace("<11", "5").astype(int))
    """
    project.write(COUNTED + 'prepare = "p.py:mend"', stays_csv=with_count("<11"), p_py=code)
    assert_cases(project.read("2023-02"), with_count(5)[128:])


def test_subtotals_and_a_table_of_no_cases_are_refused(project):
    table = stays()
    totals = table.groupby(["month", "approved"], as_index=False)["discharges"].sum().assign(sex="All")
    assert "would count twice" in project.write(COUNTED, stays_csv=pd.concat([table, totals])).refusal()
    assert "has no rows (dropped: 256 a count of 0)" in project.write(stays_csv=table.assign(discharges=0)).refusal()


STRATEGIC = """[strategic]
advantaged = { groups = ["male"], cost = [{ scale = 5 }] }
disadvantaged = { groups = ["female"], cost = [{ scale = 10 }] }
"""
MODEL = '[model]\npython = "card.py:model"\n'


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ('id = "hospital"', "Leave id out"),
        ('weight = "discharges"', "data.weight names 'discharges', which is data.count"),
        ('person = "discharges"', "data.person names 'discharges'"),
        (GAMING.replace('"age"', '"discharges"'), "gaming.covariates names 'discharges'"),
        (GAMING + 'verdicts = "review.csv"', "[gaming] needs single rows"),
        (MODEL + "[recourse]", "[recourse] needs single rows"),
        (f'label = "severe"\n{MODEL}[alternatives]', "[alternatives] needs single rows"),
        (MODEL + STRATEGIC, "[strategic] needs single rows"),
        ('label = "severe"\n[feedback]\nmode = "observed"', "[feedback] needs single rows"),
        ('label = "severe"\n[model]\ntrain = "lightgbm"', "model.train needs single rows"),
    ],
)
def test_what_has_no_meaning_for_counts_is_refused(project, more, expected):
    assert expected in project.write(COUNTED + more, stays_csv=stays()).refusal()


def test_the_money_of_all_of_a_rows_cases_is_not_taken_for_each_ones(project):
    table = stays()
    price = 7000 + 4000 * table["severe"]
    config = COUNTED + GAMING.replace("payment = 900", 'paid = "paid"')
    project.write(config, stays_csv=table.assign(paid=price * table["discharges"]))
    assert "the column 'paid' grows with 'discharges'" in project.refusal()
    run = project.write(stays_csv=table.assign(paid=price)).run()
    assert run.table("gaming_suspects")["agent"].tolist() == ["A"]


def test_init_asks_about_a_count_only_where_each_combination_has_one_row(project):
    table = stays()
    cases = expanded(table).assign(claims=lambda rows: rows.index % 7)
    for name, rows, is_counted in [("counts", table, True), ("cases", cases, False)]:
        rows.to_csv(file := project.folder / f"{name}.csv", index=False)
        assert cli("init", file, "--out", out := project.folder / f"{name}.toml").exit_code == 0
        assert (tomllib.loads(out.read_text())["data"].get("count") == "CHOOSE") == is_counted
        assert ('"discharges". If a row is one case' in out.read_text().replace("\n# ", " ")) == is_counted


@pytest.mark.parametrize(("noise", "is_code_read"), [(0, False), (0.2, True), (0.1, False)])
def test_a_common_code_that_is_dear_is_no_total(noise, is_code_read):
    rng = np.random.default_rng(0)
    agent, code = np.divmod(np.arange(200), 5)
    counts = 1 + rng.poisson(10 * rng.lognormal(0, 0.5, 40)[agent] * 2**code)
    price = 100 * 2**code * rng.lognormal(0, noise, 200)
    categories = [agent, code] if is_code_read else [agent]
    assert not is_total(price, counts, categories)
    assert is_total(price * counts, counts, categories)


def test_a_total_is_found_though_the_common_codes_are_the_cheap_ones():
    rng = np.random.default_rng(0)
    agent, code = np.divmod(np.arange(200), 5)
    counts = 1 + rng.poisson(10 * rng.lognormal(0, 0.5, 40)[agent] * 2**code)
    price = np.array([900, 200, 700, 90, 110])[code] * rng.lognormal(0, 0.2, 200)
    assert not is_total(price, counts, [agent, code])
    assert is_total(price * counts, counts, [agent, code])
