"""tests/stores holds a store of each released format. Those files are never rewritten."""

import hashlib
import json
import shutil
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from markup import file_names
from support import FAIRNESS, ROOT, cli, loans, snapshot

import auditloop
from auditloop.audits import registry
from auditloop.core.findings import Finding
from auditloop.monitor.findings import finding_of
from auditloop.store import manifest
from auditloop.store.migrations import format1
from auditloop.store.reader import Run, read_table

FORMAT_1 = ROOT / "tests" / "stores" / "format-1"
FORMAT_2 = FORMAT_1.with_name("format-2")
FORMAT_3 = FORMAT_1.with_name("format-3")
FORMAT_4 = FORMAT_1.with_name("format-4")
of_each_format = pytest.mark.parametrize("folder", [FORMAT_1, FORMAT_2, FORMAT_3, FORMAT_4], ids=["1", "2", "3", "4"])
of_earlier_formats = pytest.mark.parametrize("folder", [FORMAT_1, FORMAT_2], ids=["1", "2"])
pytestmark = pytest.mark.usefixtures("chart_specs")
FORMAT_1_CHECKS = "impact_ratio small_groups fpr_true fpr_ratio tpr_lost base_bias gap excess unranked subsidy_harm"
CONTRACT = {
    "findings": "audit check subject status value limit message",
    "fairness_groups": "attribute group n n_favourable rate ci_low ci_high impact_ratio",
    "recourse_actions": "attribute subgroup action cost group n n_flipped",
    "recourse_scores": "attribute subgroup definition viewpoint parameter score rank bias_against q_value",
    "feedback_rounds": "policy thresholding round attribute group fpr_perceived fpr_true tpr_true",
    "feedback_bounds": "period attribute group metric low high estimate",
    "gaming_ranking": "estimator agent n observed_rate adjusted_rate ci_low ci_high rank flagged",
    "strategic_equilibria": "regime threshold subsidy learner_cost welfare_advantaged welfare_disadvantaged",
}


@pytest.fixture
def run(tmp_path):
    return Path(auditloop.open_store(shutil.copytree(FORMAT_1, tmp_path / "store")).current[-1].location)


@of_each_format
@pytest.mark.quick
def test_a_store_of_each_format_opens_whole(folder):
    store = auditloop.open_store(folder)
    assert [run.period for run in store.current] == ["2023-05", "2023-06"]
    for name in store.current[0].tables:
        raw = pd.concat([pd.read_parquet(file) for file in sorted(folder.rglob(f"{name}.parquet"))], ignore_index=True)
        pd.testing.assert_frame_equal(store.table(name)[list(raw)], raw)
    assert cli("verify", folder).exit_code == 0


@pytest.mark.quick
def test_a_format_1_store_has_the_promised_columns():
    store = auditloop.open_store(FORMAT_1)
    for name, columns in CONTRACT.items():
        assert set(columns.split()) <= set(store.table(name))


@of_earlier_formats
def test_a_migrated_run_has_every_table_and_column_of_today(folder):
    run = auditloop.open_store(folder).current[-1]
    declared = [table for audit in registry.in_order(list(run.record.stages)) for table in audit.tables]
    for table in declared:
        migrated = read_table(run, table.name)
        assert migrated.select(list(table.columns)).schema == table.schema
        assert table.name in run.tables or len(migrated) == 0
    assert {table.name for table in declared} - set(run.tables)
    assert run.table("gaming_agents")["peer_group"].isna().all()
    findings = run.table("findings")
    assert set(findings["kind"]) == {"common.plain_text"}
    assert [json.loads(params)["text"] for params in findings["params"]] == findings["message"].tolist()
    assert set(findings.query("check == 'impact_ratio'")["unit"]) == {"ratio"}
    with pytest.raises(auditloop.InputError, match="has no table 'alternatives_groups'"):
        run.table("alternatives_groups")


@of_earlier_formats
def test_what_an_earlier_format_left_implicit_is_worked_out(folder):
    run = auditloop.open_store(folder).current[-1]
    groups = run.table("fairness_groups")
    assert groups["effective_n"].tolist() == pytest.approx(groups["n"].tolist())
    agents = run.table("gaming_agents")
    assert agents["observed_effective_n"].tolist() == pytest.approx(agents["n"].tolist())
    burden = run.table("recourse_burden")
    assert burden["effective_n"].tolist() == burden["n_with_recourse"].tolist()
    assert burden["reach"].tolist() == (burden["n_with_recourse"] / burden["n"]).tolist()
    assert run.record.min_cell == 11


@pytest.mark.parametrize("folder", [FORMAT_2, FORMAT_3], ids=["2", "3"])
def test_a_columns_type_is_worked_out_from_its_summary(folder):
    reading = auditloop.open_store(folder).current[-1].table("reading")
    types = reading.dropna(subset="column_type").set_index("column")["column_type"]
    assert types[["id", "income", "branch"]].tolist() == ["names", "numbers", "names"]


def test_an_observed_feedback_run_with_no_pooled_tables_gets_those_of_its_last_period(project, tmp_path):
    """No fixture is of observed mode, so a run is stripped of what early ones lacked."""
    config = (
        FAIRNESS.replace("[fairness]", "")
        + 'label = "repaid"\n[feedback]\nmode = "observed"\ntarget_fpr = 0.05\ntaxonomy = false'
    )
    today = project.write(config, loans_csv=loans(per_month=600)).run(period="2023-03")
    folder = Path(shutil.copytree(today.location, tmp_path / "old"))
    pooled = ["feedback_pooled_bounds", "feedback_pooled_coverage"]
    outputs = dict(today.manifest["outputs"])
    for name in [*pooled, "feedback_pooled_hit_rates", "feedback_hit_rates"]:
        del outputs[f"{name}.parquet"]
    bounds = folder / "feedback_bounds.parquet"
    pq.write_table(pq.read_table(bounds).drop_columns(["judged", "class_n"]), bounds)
    outputs[bounds.name] = hashlib.sha256(bounds.read_bytes()).hexdigest()
    stripped = {"format_version": 2, "outputs": outputs, "monitor": None}
    (folder / "manifest.json").write_bytes(manifest.encode(today.manifest | stripped))

    (old,) = auditloop.open_store(folder).current
    for name in pooled:
        expected = today.table(name).drop(columns="class_n", errors="ignore")
        assert len(expected) > 1
        pd.testing.assert_frame_equal(old.table(name)[list(expected)], expected)
    assert "feedback.fpr_true" in set(auditloop.open_store(folder).monitor()["key"])
    assert cli("report", folder, "--out", tmp_path / "old.html").exit_code == 0


def test_what_the_monitor_said_in_format_2_is_a_finding_of_today():
    pooled = {"key": "gaming.excess|branch|a|waived", "audit": "monitor", "check": "excess", "message": "As it was."}
    pooled |= {"subject": "waived: A", "attribute": "branch", "group": "A", "status": "undetermined", "limit": 0.05}
    pooled |= {"value": 0.3, "low": 0.2, "high": 0.4, "as_percent": True, "changed": True, "before": 0.0}
    pooled |= {"reason": "the code costs less than what it would replace"}
    stored = auditloop.open_store(FORMAT_2).current[-1]
    monitor = {"n_periods": 2, "n_keys": 1, "findings": [pooled], "counts": {}, "news": {}}
    (migrated,) = Run(stored.location, stored.manifest | {"monitor": monitor}).record.monitor.findings
    assert (migrated["watched_audit"], migrated["detail"], migrated["message"]) == ("gaming", "waived", "As it was.")
    verdict, change = finding_of(migrated).says.sequels
    assert (verdict.params["reason_kind"], change.params["direction"]) == ("cheaper_code", "worse")


def test_no_released_column_has_left_the_code():
    from generate import TABLES

    today = {table.name: set(table.columns) for tables in TABLES.values() for table in tables}
    run = auditloop.open_store(FORMAT_1).current[0]
    assert [(name, column) for name in run.tables for column in run.table(name) if column not in today[name]] == []


@of_each_format
@pytest.mark.quick
@pytest.mark.filterwarnings("ignore:.*'report.html' is missing")
def test_report_draws_again_from_the_tables_alone(folder, tmp_path):
    stored = auditloop.open_store(shutil.copytree(folder, tmp_path / "store")).current[-1]
    run = Path(stored.location)
    (run / "report.html").unlink()
    assert cli("report", run, "--out", tmp_path / "run.html").exit_code == 0
    page = (tmp_path / "run.html").read_text()
    audits = set(stored.record.stages) & set(registry.names())
    assert audits >= {"fairness", "feedback", "recourse", "gaming"}
    assert all(f'<section id="{name}">' in page for name in audits)
    files = file_names(page)
    assert len(set(files)) == len(files) > 10
    assert cli("report", run.parent.parent, "--out", tmp_path / "history.html").exit_code == 0
    assert "from 2023-05 to 2023-06" in (tmp_path / "history.html").read_text()
    assert "never changed" in cli("report", run, "--out", run / "report.html").stderr


@pytest.mark.parametrize("name", ["findings.parquet", "report.html", "manifest.json", "models/drop-global-0.txt"])
@pytest.mark.parametrize("harm", ["changed", "missing"])
def test_verify_names_one_changed_byte_or_missing_file(run, name, harm):
    data = bytearray((run / name).read_bytes())
    data[len(data) // 2] ^= 1
    (run / name).write_bytes(data) if harm == "changed" else (run / name).unlink()
    done = cli("verify", run.parents[2], "--json")
    (problem,) = json.loads(done.stdout)["problems"]
    assert (done.exit_code, str(run / name) in problem, harm in problem) == (1, True, True)


@pytest.mark.quick
def test_a_newer_format_is_refused_by_name(run):
    (run / "manifest.json").write_bytes(
        manifest.encode(
            json.loads((run / "manifest.json").read_text()) | {"format_version": manifest.FORMAT_VERSION + 1}
        )
    )
    with pytest.raises(auditloop.InputError, match="needs a newer auditloop"):
        auditloop.open_store(run)


@pytest.mark.quick
def test_a_format_1_finding_gets_the_key_that_its_question_has_today():
    findings = auditloop.open_store(FORMAT_1).table("findings")
    assert not findings.duplicated(["run_id", "key"]).any()
    assert set(findings["key"].value_counts()[["fairness.impact_ratio|sex|female", "feedback.fpr_ratio|sex"]]) == {2}
    assert findings.query("check == 'impact_ratio'")["affected"].tolist() == [78, 92]


@pytest.mark.slow
def test_derived_keys_are_those_that_the_audits_give(demo):
    reports = [Path(line.strip()) for line in demo.stdout.splitlines() if line.endswith("report.html")]
    for report in reports:
        (run,) = auditloop.open_store(report.parent).current
        stored = read_table(run, "findings")
        stored = stored.filter(pc.field("check").isin(FORMAT_1_CHECKS.split()))
        named = ["key", "attribute", "group"]
        derived = format1.upgrade_table(
            "findings", stored.drop(named), run.manifest["config"], partial(read_table, run)
        )
        assert derived.select(named).equals(stored.select(named))
        assert len(set(stored["key"].to_pylist())) == len(stored) > 2


@pytest.mark.quick
def test_a_new_run_stands_beside_those_of_format_1(project):
    shutil.copytree(FORMAT_1, project.store)
    before = snapshot(project.store)
    project.write(FAIRNESS.replace('"loans"', '"simulated-loans"'), loans_csv=loans(months=7)).run(period="2023-07")
    store = auditloop.open_store(project.store)
    assert [run.manifest["format_version"] for run in store.current] == [1, 1, manifest.FORMAT_VERSION]
    assert (store.table("findings")["key"] == "fairness.impact_ratio|sex|female").sum() == 3
    assert before.items() < snapshot(project.store).items()
    assert cli("verify", project.store).exit_code == 0


def test_a_finding_whose_template_has_changed_keeps_its_stored_sentence():
    row = read_table(auditloop.open_store(FORMAT_4).current[0], "findings").to_pylist()[0]
    templates = [audit.templates for audit in registry.in_order([row["audit"]])]
    assert Finding.of_row(row, *templates).kind == row["kind"]
    changed = Finding.of_row(row | {"params": '{"gone": 1}'}, *templates)
    assert (changed.kind, changed.message) == ("common.plain_text", row["message"])
