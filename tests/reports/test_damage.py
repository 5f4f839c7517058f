"""A damaged run is named, costs nothing else, and is audited again."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest
from support import FAIRNESS, GAMING, Project, cli, loans

import auditloop
from auditloop.config import load_config
from auditloop.flows.due import due
from auditloop.flows.launch import run_audits

pytestmark = pytest.mark.usefixtures("chart_specs")
FILES = [
    "manifest.json",
    "findings.parquet",
    "fairness_groups.parquet",
    "gaming_pairs.parquet",
    "report.html",
    "review.csv",
]
HARMS = {
    "cut": lambda path: path.write_bytes(path.read_bytes()[:100]),
    "deleted": Path.unlink,
    "flipped": lambda path: path.write_bytes((data := path.read_bytes())[:60] + bytes([data[60] ^ 1]) + data[61:]),
}


def backfill(project, last):
    return cli("backfill", project.config, "--from", "2023-01", "--to", last, "--no-prefect")


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("stored"))
    quick = 'review = 5\nsensitivity = false\nestimators = ["doubly_robust"]\n'
    project.write(FAIRNESS + GAMING + quick, loans_csv=loans(months=6))
    assert backfill(project, "2023-02").exit_code == 0
    return project.folder


@pytest.fixture
def february(project, stored):
    shutil.copytree(stored, project.folder, dirs_exist_ok=True)
    return next((project.store / "loans" / "2023-02").iterdir())


@pytest.mark.parametrize(
    ("name", "harm"),
    [(name, harm) for place, name in enumerate(FILES) for harm in list(HARMS)[: 3 if place < 2 else 1 + place % 2]],
)
def test_a_damaged_run_costs_nothing_else_and_a_backfill_mends_it(project, february, name, harm):
    HARMS[harm](february / name)
    as_damaged, history = (
        {each.name: each.read_bytes() for each in february.iterdir()},
        project.store / "loans" / "index.html",
    )
    march = cli("run", project.config, "--period", "2023-03", "--no-prefect")
    assert march.exit_code == 0
    assert f"{february} is damaged: '{name}'" in march.output
    assert february.name in history.read_text() and "2023-03/" in history.read_text()
    with pytest.warns(UserWarning, match="is damaged"):
        store = auditloop.open_store(project.store)
    is_readable = name.endswith((".html", ".csv"))
    assert ("2023-02" in set(store.monitor()["period"])) == is_readable
    assert any("2023-02" in note for note in store.current[-1].manifest["notes"]) != is_readable

    mending = backfill(project, "2023-03")
    assert mending.exit_code == 0 and "is damaged" not in mending.output + history.read_text()
    assert [line.split(",")[0] for line in mending.stdout.splitlines() if line.startswith("loans")] == [
        "loans 2023-01: up to date",
        "loans 2023-02: succeeded",
        "loans 2023-03: up to date",
    ]
    assert auditloop.open_store(project.store).monitor()["period"].nunique() == 3
    assert {each.name: each.read_bytes() for each in february.iterdir()} == as_damaged
    verified = cli("verify", project.store)
    assert verified.exit_code == 1 and f"{february}/{name}" in verified.output


def test_no_reader_is_silently_given_less(project, february):
    (february / "fairness_groups.parquet").unlink()
    with pytest.warns(UserWarning, match="is damaged"):
        store = auditloop.open_store(project.store)
    assert store.table("findings")["run_period"].nunique() == 2
    with pytest.warns(UserWarning, match="2023-02 is left out"):
        assert store.table("fairness_groups")["run_period"].nunique() == 1


def test_what_is_derived_is_drawn_again(project, february):
    for name in ("index.html", "monitor.parquet"):
        HARMS["cut"](project.store / "loans" / name)
    assert backfill(project, "2023-02").exit_code == 0
    assert "2023-02/" in (project.store / "loans" / "index.html").read_text()
    assert (project.store / "loans" / "monitor.parquet").read_bytes().endswith(b"PAR1")


def audited_at(project, day):
    jobs = due(load_config(project.config), str(project.store), datetime.fromisoformat(day).replace(tzinfo=UTC))
    return [outcome.period for outcome in run_audits(jobs, prefect=False) if outcome.status == "succeeded"]


def test_a_schedule_audits_a_damaged_period_and_one_with_late_rows_again(project, february):
    HARMS["cut"](february / "manifest.json")
    assert audited_at(project, "2023-05-01") == ["2023-02", "2023-03", "2023-04"]
    frame = loans(months=6)
    project.write(project.config.read_text() + "cases = 30", loans_csv=frame.iloc[[0, 450, *range(len(frame))]])
    assert audited_at(project, "2023-06-01") == ["2023-01", "2023-03", "2023-05"]
