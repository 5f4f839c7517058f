"""A year that is only in a file's name, and a join to the year before."""

import numpy as np
import pandas as pd
import pytest
from support import ROOT

from auditloop import Roles
from auditloop.audits.gaming import GamingConfig, audit_gaming
from auditloop.data.engine import scan

CONFIG = """
name = "members"
[data]
path = "members_{year}.*"
join = [{ path = "members_{year}.*", on = ["id", "year"], previous = "year" }]
id = "id"
time = "year"
period = "year"
[gaming]
agent = "plan"
outcome = "ill"
covariates = ["previous_ill", "previous_cost"]
"""
CONDITIONS = ["DIABETES", "CHF", "CHRNKIDN", "COPD", "ISCHMCHT", "DEPRESSN"]


@pytest.fixture
def years(project):
    """Ten people join each year, and ten leave. A cost says whose it is, and of which year."""
    files = {}
    for step, ending in enumerate(["csv", "parquet", "csv"]):
        people = np.arange(100) + 10 * step
        year = 2021 + step
        members = {"id": people, "plan": people % 5, "ill": people % 2, "cost": 1000 * year + people}
        files[f"members_{year}_{ending}"] = pd.DataFrame(members)
    return project.write(CONFIG, **files)


@pytest.mark.parametrize("memory_cells", [0, scan.MEMORY_CELLS])
def test_each_row_gets_its_own_year_before_and_every_row_is_counted(years, monkeypatch, memory_cells):
    monkeypatch.setattr(scan, "MEMORY_CELLS", memory_cells)
    ingested = years.read().ingested
    rows = ingested.frame.astype({"id": int})
    is_new = rows["id"] >= 100 + 10 * (rows["year"] - 2022)
    expected = (1000 * (rows["year"] - 1) + rows["id"]).mask(is_new)
    np.testing.assert_array_equal(rows["previous_cost"], expected)
    assert (ingested.read, len(rows), *ingested.dropped.values(), *ingested.unmatched.values()) == (300, 200, 100, 20)


def test_a_later_year_changes_nothing_of_a_period(years):
    before = years.read("2022").frame
    (years.folder / "members_2023.csv").unlink()
    pd.testing.assert_frame_equal(years.read("2022").frame, before)


def test_a_placeholder_may_name_a_folder(years):
    for file in years.folder.glob("members_*"):
        folder = years.folder / f"y{file.stem[-4:]}"
        folder.mkdir()
        file.rename(folder / f"all{file.suffix}")
    years.write(CONFIG.replace("members_{year}.*", "y{year}"))
    assert years.read().frame["year"].value_counts().to_dict() == {2022: 100, 2023: 100}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('previous = "year"', 'previous = "month"', "previous must name one of the columns in on"),
        ('"year"], previous = "year"', '"cost"], previous = "cost"', "must hold years, or periods"),
        ("previous_cost", "previous_cots", "Did you mean 'previous_cost'"),
    ],
)
def test_a_mistake_is_named(years, old, new, message):
    years.write(CONFIG.replace(old, new))
    assert message in years.refusal() + years.refusal("check")


def test_a_date_of_birth_in_text_adjusts_as_age_does():
    """Agent 0 only has older patients."""
    rng = np.random.default_rng(0)
    agent = rng.integers(0, 10, 4000)
    age = rng.normal(65 + 10 * (agent == 0), 8)
    born = pd.Timestamp("2024-01-01") - pd.to_timedelta((365 * age).round(), "D")
    ill = rng.random(len(age)) < (age - 45) / 60
    frame = pd.DataFrame({"agent": agent, "born": born.strftime("%Y-%m-%d"), "ill": ill})

    def flagged(covariates):
        result = audit_gaming(frame, GamingConfig(agent="agent", outcome="ill", covariates=covariates))
        return result["gaming_agents"].query("flagged")["agent"].tolist()

    assert (flagged([]), flagged(["born"])) == (["0"], [])


def prepared_in_pandas(files):
    """This year's conditions, with age and last year's conditions and spending."""
    rows = pd.concat([frame.assign(year=int(name.split("_")[2])) for name, frame in files.items()])
    flags = {name: rows[f"SP_{name}"] == 1 for name in CONDITIONS}
    now = rows[["DESYNPUF_ID", "SP_STATE_CODE", "year"]].assign(
        age=rows["year"] - rows["BENE_BIRTH_DT"] // 10_000, female=rows["BENE_SEX_IDENT_CD"] - 1, **flags
    )
    spent = rows[["MEDREIMB_IP", "MEDREIMB_OP", "MEDREIMB_CAR"]].sum(axis=1).clip(lower=0)
    history = {f"had_{name}": flag for name, flag in flags.items()} | {"spent": np.log1p(spent)}
    before = rows[["DESYNPUF_ID"]].assign(year=rows["year"] + 1, **history)
    return now.merge(before, on=["DESYNPUF_ID", "year"]), ["age", "female", *history]


@pytest.mark.slow
def test_the_desynpuf_example_finds_what_a_preparation_in_pandas_does(project, public_data):
    """Upcoding is planted in the last year of three large states."""
    text = {"SP_STATE_CODE": str, "DESYNPUF_ID": str}
    files = {path.name: pd.read_csv(path, dtype=text) for path in sorted((public_data / "desynpuf").glob("*.gz"))}
    large = sorted(pd.concat(files.values())["SP_STATE_CODE"].value_counts().index[:3])
    rng = np.random.default_rng(0)
    (project.folder / "data").mkdir()
    for name, frame in files.items():
        is_upcoded = frame["SP_STATE_CODE"].isin(large) & (rng.random(len(frame)) < 0.25) & ("_2010_" in name)
        frame.loc[is_upcoded, "SP_DIABETES"] = 1
        frame.to_csv(project.folder / "data" / name.removesuffix(".gz"), index=False)
    config = (ROOT / "examples" / "desynpuf" / "audit.toml").read_text()
    run = project.write(config + "sensitivity = false\nby_period = false\n").run()
    agents = run.table("gaming_agents")
    assert sorted(agents.query("flagged")[["outcome", "agent"]].to_numpy().tolist()) == [
        ["SP_DIABETES", state] for state in large
    ]

    prepared, covariates = prepared_in_pandas(files)
    settings = {"agent": "SP_STATE_CODE", "outcome": "DIABETES", "sensitivity": False, "by_period": False}
    roles = Roles(person="DESYNPUF_ID", time="year", period="year")
    expected = audit_gaming(prepared, GamingConfig(covariates=covariates, **settings), roles=roles)["gaming_agents"]
    expected = expected.set_index("agent").sort_index()
    found = agents.query("outcome == 'SP_DIABETES'").set_index("agent").sort_index()
    exact = ["n", "observed_rate", "flagged"]
    pd.testing.assert_frame_equal(found[exact], expected[exact])
    for rate in ("adjusted_rate", "expected_rate"):
        in_errors = (found[rate] - expected[rate]).abs() / expected["standard_error"]
        assert in_errors.max() < 1 and in_errors.mean() < 0.4  # the folds differ too
