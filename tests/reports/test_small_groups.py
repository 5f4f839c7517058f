"""No figure of a small group leaves the store, and none follows from those that do."""

import base64
import json
import re
import stat
from itertools import product
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.optimize import linprog
from support import FAIRNESS, FULL, GAMING, ROOT, SCORECARD, cli, loans

import auditloop
from auditloop.audits.fairness import audit_fairness
from auditloop.reports.kit import charts
from auditloop.store.disclosure.run import Disclosure
from auditloop.store.disclosure.standings import StandingDisclosure
from auditloop.store.manifest import Manifest

MARKER = "Zebedee Quill 555-0199"
HOOKED = '\n[schedule]\nwebhook_env = "HOOK"\n'
ROLES = auditloop.Roles(protected=["sex", "race"], decision="approved", favourable=1)


@pytest.fixture
def calls(monkeypatch):
    """The bodies that the webhook gets. Nothing leaves this process."""
    bodies = []

    def answer(request):
        bodies.append(json.loads(request.content))
        return httpx.Response(200)

    monkeypatch.setenv("HOOK", "https://hooks.example/secret-token")
    with httpx.Client(transport=httpx.MockTransport(answer)) as client:
        monkeypatch.setattr(httpx, "post", client.post)
        yield bodies


@pytest.fixture(autouse=True)
def charts_as_their_data(monkeypatch):
    """What a chart is given is what it could show, and drawing it is slow."""

    def as_data(title, points, *_, **__):
        return charts.Chart(title, json.dumps(points, default=str))

    for kind in ("intervals", "curves", "scatter"):
        monkeypatch.setattr(charts, kind, as_data)


def everything_in(page):
    """Its text, and that of the CSV files in its links."""
    html = Path(page).read_text()
    files = [base64.b64decode(data).decode() for data in re.findall(r"base64,([\w+/=]+)", html)]
    return re.sub(r"<style.*?</style>|base64,[\w+/=]+", "", html, flags=re.S) + "\n".join(files)


def exported(project, name, *options):
    done = cli("export", project.store, "--out", project.folder / name, *options)
    assert done.exit_code == 0, done.output
    return {path.stem: pd.read_csv(path) for path in (project.folder / name).iterdir()}


def applicants(counts):
    """From (sex, race, approved, refused)."""
    rows = [(sex, race, decision) for sex, race, good, bad in counts for decision in [1] * good + [0] * bad]
    return pd.DataFrame(rows, columns=["sex", "race", "approved"]).assign(applied="2023-01-05")


def disclosure_of(tables, stage):
    manifest = Manifest(
        name="audit",
        period="all",
        run_id="",
        created="",
        as_of="",
        seed=0,
        exit_code=0,
        stages={stage: {"status": "succeeded"}},
        findings={},
        config={"report": {"min_cell": 11}},
        versions={},
        outputs={f"{name}.parquet": "" for name in tables},
    )
    return Disclosure(manifest, tables.__getitem__)


def most_rows(target, shown, truth):
    """The largest that a sum of cells can be, for a reader who knows the sums that are `shown`."""
    equations = np.array(shown, dtype=float).reshape(-1, len(truth))
    solved = linprog(-target.astype(float), A_eq=equations, b_eq=equations @ truth, bounds=(0, None))
    return np.inf if solved.status == 3 else -solved.fun


@pytest.mark.parametrize("seed", range(200 if FULL else 15))
def test_a_reader_who_solves_all_shown_sums_cannot_tell_that_a_small_cell_is_small(seed):
    random = np.random.default_rng(seed)
    cells = pd.DataFrame(product(["F", "M", "X", None], ["A", "B", "C", "D", None]), columns=["sex", "race"])
    sizes = random.choice([0, 1, 3, 9, 30, 400], len(cells), p=[0.3, 0.05, 0.05, 0.05, 0.25, 0.3])
    sizes[[0, 1, 5]] = 300, 200, 250
    sizes[2] = random.integers(1, 11)
    cells = cells.assign(n=sizes).query("n > 0")  # the reader even knows which cells are empty
    frame = cells.loc[cells.index.repeat(cells["n"])].reset_index(drop=True)
    frame["approved"] = random.integers(0, 2, len(frame))
    disclosure = disclosure_of(audit_fairness(frame, roles=ROLES).tables, "fairness")

    groups = {"sex": cells["sex"], "race": cells["race"], "sex & race": cells["sex"] + " & " + cells["race"]}

    def members(row):
        names = groups[row["attribute"]]
        return (names.isna() if row["group"] is None else names == row["group"]).to_numpy(dtype=bool)

    shown = [members(row) for row in disclosure.table("fairness_groups").to_pylist() if row["n"] is not None]
    if not disclosure.withholds_totals:
        shown.append(np.ones(len(cells)))
    truth = cells["n"].to_numpy()
    stored = [members(row) for row in disclosure.stored("fairness_groups").to_pylist()]
    small = [cell for cell in [*stored, *np.eye(len(cells), dtype=bool)] if truth[cell].sum() < 11]
    assert small
    for cell in small:
        assert most_rows(cell, shown, truth) >= 11 - 1e-6
    assert min(most_rows(cell, stored, truth) for cell in small) < 11  # with nothing hidden, the reader succeeds


def test_one_person_costs_the_totals_and_no_large_group(project):
    frame = applicants([("F", "A", 131, 266), ("M", "A", 289, 157), ("Other", "A", 0, 1)])
    run = project.write(FAIRNESS, loans_csv=frame).run()
    tables = exported(project, "shared")
    groups = tables["fairness_groups"].set_index("group")
    assert groups[["n", "n_favourable"]].T.to_dict("list") == {"F": [397, 131], "M": [446, 289]}
    assert tables["findings"].query("group == 'F'")["status"].tolist() == ["warn"]
    for shown in (everything_in(run.report), "\n".join(table.to_csv() for table in tables.values())):
        assert not re.search(r"Other|(?<![\w.])(844|424)\b", shown)  # its name, everyone, and all the refused
    assert run.table("fairness_groups")["n"].tolist() == [397, 446, 1]
    assert exported(project, "filing", "--min-cell", "0")["fairness_groups"]["n"].tolist() == [397, 446, 1]
    project.write(FAIRNESS + "[report]\nmin_cell = 0").run()
    assert exported(project, "chosen")["fairness_groups"]["n"].tolist() == [397, 446, 1]


def test_no_share_of_everyone_gives_back_a_withheld_total(project):
    """1,009 and 997 are prime, so a share at full precision has no other denominator."""
    frame = loans(months=1, per_month=1009).assign(score=lambda rows: rows["income"] - rows["debt"])
    frame.loc[:3, "sex"] = "other"
    frame["approved"] = frame["approved"].mask(frame.index % 80 == 79).mask(frame.index % 100 == 50, 0)
    config = FAIRNESS + 'label = "repaid"\nscore = { column = "score", favourable = "high" }\n'
    config += '[model]\npython = "scorecard.py:model"\n[recourse]\n[feedback]\nmode = "observed"\n'
    run = project.write(config, loans_csv=frame, scorecard_py=SCORECARD).run()
    tables = exported(project, "shared")
    assert {"model_proof", "fairness_cutoffs", "recourse_groups", "feedback_bounds"} <= set(tables)
    assert not re.search(r"(?<![\w.])(1,?009|997)\b", everything_in(run.report))
    for name, table in tables.items():
        assert not re.search(r"(?<![\w.])(1,?009|997)\b", table.to_csv(index=False)), name
        for column, total in product(table.select_dtypes("float"), [1009, 997]):
            shares = table[column][table[column].between(0, 1, inclusive="neither")]
            counts = shares[shares > 1e-4] * total
            assert not np.isclose(counts, counts.round(), rtol=0, atol=1e-8).any(), (name, column)


def test_the_months_cannot_be_subtracted_from_all_rows_or_from_the_file(project):
    frame = loans(months=2, per_month=503)
    frame.loc[:3, "sex"] = "other"
    january = project.write(FAIRNESS, loans_csv=frame).run(period="2023-01")
    assert not re.search(r"(?<![\w.])503\b", everything_in(january.report))  # its rows, and those outside it
    project.run(period="2023-02")
    project.run()
    assert set(exported(project, "shared")["fairness_groups"]["run_period"]) == {"2023-01", "2023-02"}
    assert "all" in set(exported(project, "filing", "--min-cell", "0")["fairness_groups"]["run_period"])


def test_a_large_group_that_shields_a_small_one_keeps_its_finding(project, calls):
    counts = [
        ("F", "A", 617, 1620),
        ("M", "A", 1411, 932),
        ("F", "B", 231, 712),
        ("M", "B", 643, 414),
        ("X", "B", 0, 2),
    ]
    config = FAIRNESS.replace('["sex"]', '["sex", "race"]') + HOOKED
    run = project.write(config, loans_csv=applicants(counts)).run()
    tables = exported(project, "shared")
    stored = run.table("findings").query("status == 'warn'").set_index("key")
    shown = tables["findings"].set_index("key").loc[stored.index]
    assert (shown["status"] == "warn").all()
    assert shown["value"].tolist() == pytest.approx(stored["value"].tolist(), abs=0.006)
    assert (shown["low"] <= stored["low"] + 1e-9).all() and (shown["high"] >= stored["high"] - 1e-9).all()
    assert {row["key"] for row in calls[0]["findings"]} == set(stored.index)

    shielding = tables["fairness_groups"].query("n.isna()")
    assert 0 < len(shielding) <= 2
    everything = everything_in(run.report) + json.dumps(calls) + tables["findings"].to_csv()
    for row in run.table("fairness_groups").merge(shielding[["attribute", "group"]]).itertuples():
        for count in (row.n, row.n_favourable, row.n - row.n_favourable):
            assert not re.search(rf"(?<![\w.])({count}|{count:,})\b", everything)


def test_a_small_reference_group_is_not_named_and_gives_no_ratio(project):
    frame = applicants([("F", "A", 30, 70), ("M", "A", 50, 50), ("Other", "A", 7, 1)])
    run = project.write(FAIRNESS, loans_csv=frame).run()
    assert set(run.table("fairness_groups")["reference_group"]) == {"Other"}
    tables = exported(project, "shared")
    assert tables["fairness_groups"]["rate"].tolist() == [0.3, 0.5]
    assert tables["fairness_groups"][["impact_ratio", "reference_group", "p_value"]].isna().all(axis=None)
    assert tables["findings"].query("group == 'F'")[["status", "value"]].fillna(-1).values.tolist() == [["warn", -1]]
    assert not re.search(r"Other|87\.5", everything_in(run.report))


def test_it_is_people_who_are_counted_and_not_rows(project, calls):
    frame = loans(per_month=400).assign(member=lambda rows: rows["id"])
    frame.loc[frame.index % 10 == 0, ["sex", "member", "approved"]] = MARKER, "one", 0
    frame.loc[frame.index % 10 == 1, ["branch", "member", "waived"]] = "Quill's own", "other", 1
    run = project.write(FAIRNESS + 'person = "member"\n' + GAMING + HOOKED, loans_csv=frame).run()
    assert run.table("fairness_groups").set_index("group")["n"][MARKER] == 120
    tables = exported(project, "shared")
    everything = [everything_in(run.report), json.dumps(calls), *(table.to_csv() for table in tables.values())]
    assert "Quill" not in "".join([*everything, json.dumps(run.manifest["spellings"])])
    assert set(tables["gaming_agents"]["agent"]) == set("ABCDEF")


def test_a_month_in_which_a_group_is_small_does_not_follow_from_the_running_figures(project):
    months = [(60, 140), (1, 2), (70, 130)]
    frames = [
        applicants([("F", "A", *counts), ("M", "A", 120, 80)]).assign(applied=f"2023-0{month}-05")
        for month, counts in enumerate(months, 1)
    ]
    project.write(FAIRNESS, loans_csv=pd.concat(frames)).backfill("2023-01", "2023-03")
    stored = auditloop.open_store(project.store).monitor().query("group == 'F'")
    shown = exported(project, "shared")["monitor"].query("group == 'F'")
    assert stored["period_value"].tolist() == pytest.approx([0.5, 1 / 3 / 0.6, 0.35 / 0.6])
    assert shown["period_value"].isna().tolist() == [False, True, False]
    assert shown["n"].isna().tolist() == [False, True, True]
    assert shown["value"].tolist()[1:] == stored["value"].round(2).tolist()[1:]
    assert shown["status"].tolist() == stored["status"].tolist()
    last = auditloop.open_store(project.store).current[-1]
    for page in (last.report, project.store / "loans" / "index.html"):
        assert not re.search(r"0\.555|>0\.56<", everything_in(page))


def test_a_withheld_finding_of_the_monitor_keeps_no_figure_in_its_parameters(project):
    """Women are 3 in February, so the pooled figures are rounded from then on, and so is the figure before a change."""
    months = [(1201, 799), (1, 2), (1203, 797), (401, 1599), (403, 1597)]
    frames = [
        applicants([("F", "A", *counts), ("M", "A", 1300, 700)]).assign(applied=f"2023-0{month}-05")
        for month, counts in enumerate(months, 1)
    ]
    project.write(FAIRNESS, loans_csv=pd.concat(frames)).backfill("2023-01", "2023-05")
    store = auditloop.open_store(project.store)
    (stored,) = [row for row in store.current[-1].record.monitor.findings if row["group"] == "F"]
    (shown,) = StandingDisclosure(store.runs, min_cell=11).disclosed([stored])
    sequels = [sequel for row in (stored, shown) for sequel in json.loads(row["params"])["then"]]
    befores = [sequel["params"]["before"] for sequel in sequels if sequel["kind"] == "monitor.changed"]
    assert befores == [stored["before"], round(stored["before"], 3)]
    assert befores[0] != befores[1]


def test_a_plug_ins_table_is_safe_without_a_declaration():
    rows = {"group": ["a", "b", "c", "d"], "n": [2, 15, 40, 500], "days": [9.0, 3.0, 4.0, 5.0]}
    tables = {"findings": auditloop.AuditResult.of([], {}).tables["findings"], "waiting_groups": pa.table(rows)}
    tables["waiting_cases"] = pa.table({"case_id": ["x1"], "days": [9.0]})
    disclosure = disclosure_of(tables, "waiting")
    assert disclosure.table("waiting_groups")["group"].to_pylist() == ["c", "d"]
    assert disclosure.table("waiting_cases").to_pylist() == [{"case_id": None, "days": None}]


def test_ids_leave_the_store_only_when_asked_for_and_are_their_owners(project):
    frame = loans(per_month=300).assign(id=lambda rows: "case-" + rows["id"])
    frame["waived"] |= frame["branch"] == "A"
    config = FAIRNESS.replace("[fairness]", '[fairness]\ncontrols = ["debt"]') + 'id = "id"\n' + GAMING
    run = project.write(config, loans_csv=frame).run()
    done = cli("export", project.store, "--out", project.folder / "shared")
    assert "fairness_pairs, gaming_review" in done.stderr
    assert not any("case-" in path.read_text() for path in (project.folder / "shared").iterdir())
    assert exported(project, "own", "--ids")["gaming_review"]["id"].str.startswith("case-").all()
    assert cli("export", project.store, "--out", project.folder / "own").exit_code == 2
    assert cli("export", project.store, "--out", project.folder / "own.xlsx", "--ids").exit_code == 0

    def is_private(path):
        return stat.S_IMODE(path.stat().st_mode) == 0o600

    private = {path.name for path in Path(run.location).iterdir() if is_private(path)}
    assert private == {"fairness_pairs.parquet", "gaming_review.parquet", "review.csv"}
    assert all(map(is_private, [project.folder / "own.xlsx", *(project.folder / "own").iterdir()]))


@pytest.mark.parametrize("stored", ["format-1", "format-2"])
def test_a_release_whose_default_was_zero_did_not_choose_it(stored, tmp_path):
    store = ROOT / "tests" / "stores" / stored
    run = auditloop.open_store(store).current[-1]
    assert run.manifest["config"]["report"]["min_cell"] == 0
    assert Disclosure(run.record, lambda name: pa.table({})).min_cell == 11
    assert cli("export", store, "--out", tmp_path / "shared").exit_code == 0
    assert cli("export", run.location, "--out", tmp_path / "filing", "--min-cell", "0", "--ids").exit_code == 0
    for name in run.tables:
        path = tmp_path / "filing" / f"{name}.csv"
        assert (len(pd.read_csv(path)) if path.exists() else 0) == len(run.table(name))


@pytest.mark.parametrize("column", ["approved", "repaid", "sex", "applied", "id", "branch", "waived", "income", "size"])
def test_a_stray_cell_reaches_no_page_manifest_export_or_webhook(project, calls, column):
    frame = loans(months=2, per_month=300).assign(size=1).astype({column: object})
    frame.loc[[7, 407], column] = MARKER  # in each month
    config = FAIRNESS + 'label = "repaid"\nid = "id"\nweight = "size"\n'
    config += GAMING if column in ("branch", "waived", "income") else ""
    project.write(config + HOOKED, loans_csv=frame)
    if column in ("approved", "sex", "size") or FULL:
        cli("backfill", project.config, "--from", "2023-01", "--to", "2023-02", "--no-prefect")
    cli("run", project.config, "--no-prefect")
    cli("export", project.store, "--out", project.folder / "shared")
    shared = [json.dumps(calls), *map(everything_in, project.store.rglob("*.html"))]
    shared += [path.read_text() for path in [*project.store.rglob("manifest.json"), *project.folder.glob("shared/*")]]
    assert not re.search("(?i)zebedee|555-0199", "".join(shared))


@pytest.mark.parametrize("host", ["a.logic.azure.com", "a.powerautomate.com", "a.flow.microsoft.com", "a.example"])
def test_teams_gets_a_card_and_no_log_gets_the_url(project, calls, monkeypatch, caplog, host):
    monkeypatch.setenv("HOOK", f"https://{host}/secret-token")
    caplog.set_level("INFO", "httpx")
    project.write(FAIRNESS + HOOKED, loans_csv=applicants([("F", "A", 30, 170), ("M", "A", 150, 50)])).run()
    assert [("attachments" in body) for body in calls] == [host != "a.example"]
    assert "secret-token" not in caplog.text
    httpx.post("https://hooks.example/another", json={})
    assert "another" in caplog.text


MISSING_TOGETHER = """
name = "log"
[data]
path = "log.csv"
protected = ["race", "ethnicity"]
decision = "approved"
favourable = "yes"
unfavourable = "no"
expectations = [
  {type = "expect_column_values_to_not_be_null", column = "income", severity = "warning"},
  {type = "expect_column_values_to_be_in_set", column = "race", value_set = ["A", "B", "Not Available"], mostly = 0.9},
]
[fairness]
controls = ["income"]
"""


@pytest.mark.parametrize(
    ("attribute", "undecided"), [("race", "at random"), ("race", "with the race"), ("race & ethnicity", "at random")]
)
def test_no_count_of_unknown_values_gives_back_a_hidden_group(project, attribute, undecided):
    sizes = {("A", "N"): 900, ("A", "H"): 400, ("B", "N"): 560, ("C", "N"): 7, ("Not Available",) * 2: 133}
    cells = pd.DataFrame(list(sizes), columns=["race", "ethnicity"])
    frame = cells.loc[cells.index.repeat(list(sizes.values()))].reset_index(drop=True)
    is_unknown = frame["race"] == "Not Available"
    frame["income"] = pd.Series(np.resize(range(20, 90), 2000)).mask(is_unknown)
    frame["approved"] = np.resize(["yes", "no", "yes"], 2000)
    frame.loc[is_unknown if undecided == "with the race" else frame.index % 10 == 0, "approved"] = "withdrawn"
    project.write(f'{MISSING_TOGETHER}attributes = ["{attribute}"]\n', log_csv=frame).run()
    tables = exported(project, "out")

    # What a reader knows who takes each count of missing values to be of the same rows.
    reading = tables["reading"].dropna(subset="n")
    groups = tables["fairness_groups"].dropna(subset="n")
    names = cells["race"] if attribute == "race" else cells["race"] + " & " + cells["ethnicity"]
    unknown_rows = cells["race"] == "Not Available"
    shown = [names == group for group in groups["group"]]
    if "yes" in set(reading["value"]):
        shown.append(np.ones(len(cells)))
    for row in reading.query("role == 'protected'").itertuples():
        shown.append(cells[row.column] == row.value)
    if undecided == "with the race":
        shown.append(unknown_rows)
    assert most_rows(np.array(cells["race"] == "C"), shown, np.array(list(sizes.values()))) >= 11

    assert not tables["validation"]["n_broken"].isin([7, 133]).any()
    (broken,) = tables["findings"].query("check == 'expectation'").to_dict("records")
    assert broken["status"] == "warn"
    assert pd.isna(broken["affected"])
    assert "133" not in broken["message"] + broken["params"]
    assert "income" not in set(reading["column"])
    (page,) = project.store.rglob("report.html")
    assert "missing in some rows" in everything_in(page)
    assert "133 of" not in everything_in(page)
