"""`auditloop.audit`."""

import html
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient
from support import FAIRNESS, GAMING, ROOT, SCORECARD, Rule, cli, loans, only_in_full

import auditloop
from auditloop import InputError, Limit, Roles
from auditloop.audits.fairness import audit_fairness
from auditloop.audits.gaming import GamingConfig, audit_gaming
from auditloop.audits.gaming.plugin import Gaming

DEMO_FILES = [(0, "adult/adult.csv"), (1, "fraud/applications.parquet"), (2, "claims/claims.csv")]
FRAME = loans()
DATA = {"protected": ["sex"], "decision": "approved", "favourable": 1, "time": "applied"}
CONFIG = {"name": "loans", "data": DATA, "fairness": {}}
BRANCHES = {"agent": "branch", "outcome": "waived", "covariates": ["income", "debt"]}


@pytest.fixture(autouse=True)
def in_an_empty_folder(project, monkeypatch):
    monkeypatch.chdir(project.folder)


def assert_same(result, run):
    assert sorted(result.tables) == sorted(run.tables)
    for name in run.tables:
        # A case's source is a line of its file, or its place in the frame.
        ours, theirs = (each.table(name).drop(columns=["source"] * (name == "gaming_review")) for each in (result, run))
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


@pytest.mark.parametrize("period", [None, "2023-02"])
def test_a_frame_a_dict_and_an_object_give_the_tables_of_their_files(project, period):
    config = CONFIG | {"recourse": {}, "gaming": BRANCHES}
    frame = FRAME.set_axis(FRAME.index[::-1])
    card = Rule(lambda rows: rows["income"] - rows["debt"] >= 30, ["income", "debt"])
    result = auditloop.audit(frame, config, card, period)
    assert not list(project.folder.iterdir())
    pd.testing.assert_frame_equal(frame.reset_index(drop=True), loans())
    project.write(
        FAIRNESS + '[model]\npython = "card.py:model"\n[recourse]\n' + GAMING, loans_csv=FRAME, card_py=SCORECARD
    )
    assert_same(result, project.run(period=period))


@only_in_full
@pytest.mark.parametrize(("place", "file"), DEMO_FILES)
def test_the_demos_projects_give_the_same_tables_as_on_prefect(demo, place, file):
    report = [Path(line.strip()) for line in demo.stdout.splitlines() if line.endswith("report.html")][place]
    path = report.parents[4] / file
    frame = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path, dtype={"patient": str})
    assert_same(auditloop.audit(frame, path.with_name("audit.toml")), auditloop.open_store(report.parent).current[0])


def test_a_project_with_no_data_needs_no_frame(project):
    shutil.copy(ROOT / "examples/subsidy/audit.toml", project.config)
    assert_same(auditloop.audit(None, project.config), project.run())


def test_a_saved_result_is_an_ordinary_run(project):
    result = auditloop.audit(FRAME, CONFIG, period="2023-01")
    run = result.save()
    assert auditloop.open_store("results").current == [run]
    assert_same(result, run)
    assert cli("verify", "results").exit_code == 0
    assert run.run_id in (project.store / "loans" / "index.html").read_text()
    assert "200 rows of a data frame" in Path(run.report).read_text()


def test_the_view_in_jupyter_is_the_report_and_users_text_stays_text():
    result = auditloop.audit(FRAME.assign(sex=FRAME["sex"].replace("female", '"><script>')), CONFIG)
    view = result._repr_html_()
    assert view.count("<") == 2  # the frame's two tags
    assert html.escape(result.findings["message"][0]).replace("&quot;", "&#34;") in html.unescape(view)
    assert result.to_html("page.html") == Path("page.html").read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"limits": {"fairness.impact": {"min": 0.9}}}, "Did you mean 'fairness.impact_ratio'"),
        ({"limits": {"fairness.impact_ratio": Limit(max=0.9)}}, "takes a min"),
        ({"fairnes": {}}, "Did you mean 'fairness'"),
        ({"fairness": {"min_share": 2}}, "fairness.min_share"),
        ({"data": DATA | {"protected": ["sexe"]}}, "Did you mean 'sex'"),
        ({"data": DATA | {"id": "branch"}}, "is unique within a period"),
        ({"recourse": {}}, "needs a model"),
    ],
)
def test_it_checks_what_the_commands_check(change, message):
    with pytest.raises(InputError, match=message):
        auditloop.audit(FRAME, CONFIG | change)


def test_the_audits_own_functions_ignore_no_limit_and_no_weight():
    with pytest.raises(InputError, match=r"Did you mean 'fairness\.impact_ratio'"):
        audit_fairness(FRAME, roles=Roles(**DATA), limits={"impact_ratio": Limit(min=0.9)})
    shared = {"recourse.gap": Limit(max=0.1), "fairness.impact_ratio": Limit(min=0.1)}
    assert audit_fairness(FRAME, roles=Roles(**DATA), limits=shared)["findings"]["status"].tolist() == ["ok"]
    direct = audit_gaming(FRAME, GamingConfig(**BRANCHES), roles=Roles(weight="income"))["findings"]
    whole = auditloop.audit(FRAME, {"data": {"weight": "income"}, "gaming": BRANCHES}).findings
    plain = audit_gaming(FRAME, GamingConfig(**BRANCHES))["findings"]
    assert direct["message"].tolist() == whole["message"].tolist() != plain["message"].tolist()


def test_an_audit_that_fails_midway_is_a_warning_and_the_rest_is_there(monkeypatch):
    monkeypatch.setattr(Gaming, "run", lambda *_: 1 / 0)
    with pytest.warns(RuntimeWarning, match="gaming: ZeroDivisionError"):
        result = auditloop.audit(FRAME, CONFIG | {"gaming": BRANCHES})
    assert (result.exit_code, len(result.table("fairness_groups"))) == (1, 2)


def test_run_points_a_frame_to_audit():
    with pytest.raises(TypeError, match=r"auditloop\.audit\(frame"):
        auditloop.run(FRAME)


@pytest.mark.slow
def test_neither_it_nor_no_prefect_imports_prefect(project):
    project.write(FAIRNESS, loans_csv=FRAME)
    program = """
import sys, pandas, auditloop
from auditloop.cli import app

auditloop.audit(pandas.read_csv("loans.csv"), "audit.toml").save()
for command in ("run audit.toml", "backfill audit.toml --from 2023-01 --to 2023-03"):
    assert app([*command.split(), "--no-prefect"], standalone_mode=False) == 0
assert "pandas" in sys.modules and not {"prefect", "great_expectations"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert len(auditloop.open_store("results").runs) == 5


@pytest.mark.slow
def test_the_example_notebook_runs_and_shows_its_report(project):
    notebook = nbformat.read(ROOT / "examples" / "notebook.ipynb", as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": project.folder}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("Group fairness" in output.get("data", {}).get("text/html", "") for output in outputs)
    assert not [output for output in outputs if output.get("name") == "stderr"]
    assert "fairness_groups" in auditloop.open_store("results").current[0].tables
