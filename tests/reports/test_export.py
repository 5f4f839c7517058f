"""`auditloop export`, as a spreadsheet then reads it."""

import shutil
import subprocess

import pandas as pd
import pytest
from support import FAIRNESS, GAMING, cli, loans, require, snapshot

AWKWARD = {"A": "=1+1", "B": "007", "C": "1/2", "D": 'Zürich; "Süd"', "E": "@home", "F": "12345678901234567890"}
pytestmark = pytest.mark.usefixtures("chart_specs")

INTERNAL = {"census", "fairness_readings"}


@pytest.fixture
def run(project):
    frame = loans(per_month=600)
    frame["waived"] |= frame["branch"] == "A"
    frame["branch"] = frame["branch"].map(AWKWARD)
    return project.write(FAIRNESS + 'id = "id"\n' + GAMING + "sensitivity = false", loans_csv=frame).run()


@pytest.mark.slow
def test_libreoffice_finds_the_workbooks_figures_and_text_intact(run, project, tmp_path):
    require(shutil.which("soffice"), "LibreOffice is not installed")
    assert cli("export", project.store, "--out", tmp_path / "audit.xlsx", "--ids").exit_code == 0
    profile, saved = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", tmp_path / "saved"
    command = ["soffice", profile, "--headless", "--convert-to", "ods", "--outdir", saved, tmp_path / "audit.xlsx"]
    subprocess.run(command, check=True, capture_output=True, timeout=240)
    sheets = pd.read_excel(saved / "audit.ods", sheet_name=None, engine="calamine", dtype=object)
    assert next(iter(sheets)) == "findings" and "about" in sheets
    assert set(sheets["gaming_agents"]["agent"]) == set(AWKWARD.values())
    for name in ("findings", "fairness_groups", "gaming_agents", "gaming_review"):
        stored = run.table(name)
        assert list(sheets[name]) == list(stored)
        for column in stored:
            known = stored[column].notna() & (stored[column] != "")
            assert sheets[name][column][~known].isna().all()
            written = stored[column][known].tolist()
            expected = pytest.approx(written, rel=1e-13) if stored[column].dtype == float else written
            assert sheets[name][column][known].tolist() == expected, column


def test_csv_files_hold_every_table_and_no_formula(run, project, tmp_path):
    assert cli("export", project.store, "--out", tmp_path / "tables", "--ids").exit_code == 0
    with_rows = {name for name in run.tables if len(run.table(name))}
    assert "fairness_drivers" in set(run.tables) - with_rows
    assert {path.stem for path in (tmp_path / "tables").iterdir()} == (with_rows - INTERNAL) | {"register"}
    agents = pd.read_csv(tmp_path / "tables" / "gaming_agents.csv", dtype={"agent": str})
    assert not agents["agent"].str.match("[=@+]").any()
    assert agents["observed_rate"].tolist() == pytest.approx(run.table("gaming_agents")["observed_rate"].tolist())


def test_an_earlier_exports_rows_do_not_outlive_their_table(project, tmp_path):
    project.write(FAIRNESS, loans_csv=loans()).run()
    earlier = tmp_path / "tables" / "fairness_drivers.csv"
    earlier.parent.mkdir()
    earlier.write_text("feature\nincome\n")
    assert cli("export", project.store, "--out", earlier.parent).exit_code == 0
    assert pd.read_csv(earlier).empty


def test_several_periods_are_exported_together_with_the_monitor(project, tmp_path):
    project.write(FAIRNESS, loans_csv=loans()).backfill("2023-01", "2023-03")
    assert cli("export", project.store / "loans", "--out", tmp_path / "all.xlsx").exit_code == 0
    sheets = pd.read_excel(tmp_path / "all.xlsx", sheet_name=None, engine="calamine")
    assert sheets["fairness_groups"].groupby("run_period")["n"].sum().to_dict() == {
        f"2023-0{n}": 200 for n in (1, 2, 3)
    }
    assert set(sheets["monitor"]["period"]) == {"2023-01", "2023-02", "2023-03"}


def test_an_export_that_would_mislead_or_touch_a_run_is_refused(project, tmp_path):
    project.write(FAIRNESS, loans_csv=loans()).backfill("2023-01", "2023-02")
    (folder,), before = project.store.glob("loans/2023-02/*"), snapshot(project.store)
    assert cli("export", project.store, "--out", folder / "audit.xlsx").exit_code == 2
    assert "ends in .xlsx" in cli("export", project.store, "--out", tmp_path / "audit.csv").stderr
    assert snapshot(project.store) == before
    (folder / "fairness_groups.parquet").unlink()
    done = cli("export", project.store, "--out", tmp_path / "audit.xlsx")
    assert (done.exit_code, "2023-02" in done.stderr, (tmp_path / "audit.xlsx").exists()) == (2, True, False)
