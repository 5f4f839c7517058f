"""A key has one status and onset in the report, the history, the export and the terminal."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from markup import inside, items_of, text_of
from support import FAIRNESS, cli, months

import auditloop

KEY = "fairness.impact_ratio|sex|female"
pytestmark = pytest.mark.usefixtures("chart_specs")


def on_the_history(project):
    (header,) = inside((project.store / "loans" / "index.html").read_text(), "header")
    items = re.findall(r'(?s)<li [^>]*data-key="([^"]*)" data-status="(\w+)" data-onset="([^"]*)">(.*?)</li>', header)
    return {key: (status, onset, markup) for key, status, onset, markup in items}


def badges(report):
    return set(re.findall(r'class="badge (\w+)"', "".join(inside(Path(report).read_text(), "section")[1:-1])))


def test_a_month_too_small_to_show_an_open_breach_shows_it_all_the_same(project):
    frame = months([0.99, 0.99, 0.5, 0.5, 0.7], rows=3000)
    is_may = frame["applied"] == "2023-05-01"
    frame = frame[~is_may | (frame.index % 75 == 0)]
    project.write(FAIRNESS + '[limits]\n"fairness.impact_ratio" = { min = 0.8, severity = "fail" }', loans_csv=frame)
    done = cli("backfill", project.config, "--from", "2023-01", "--to", "2023-05", "--no-prefect", "--json")
    store = auditloop.open_store(project.store)
    may = store.current[-1]
    assert may.table("findings").set_index("key").loc[KEY, "status"] == "undetermined"

    standing = store.standing().set_index("key").loc[KEY]
    assert (standing["status"], standing["onset"], may.exit_code) == ("fail", "2023-03", 3)
    status, onset, markup = on_the_history(project)[KEY]
    assert (status, onset) == ("fail", "2023-03")
    assert f'href="2023-03/{store.current[2].run_id}/report.html"' in markup
    (item,) = items_of(may.report)
    figure = f"{standing['value']:.2f}"
    assert "began in 2023-03" in item and figure in item and figure in markup
    assert badges(may.report) == {"fail"}
    (listed,) = [row for row in json.loads(done.stdout)["runs"][-1]["attention"] if row["key"] == KEY]
    assert (listed["status"], listed["onset"], listed["value"]) == ("fail", "2023-03", standing["value"])
    assert cli("export", project.store, "--out", project.folder / "out").exit_code == 0
    exported = pd.read_csv(project.folder / "out" / "standing.csv").set_index("key").loc[KEY]
    assert exported[["status", "onset", "message"]].tolist() == standing[["status", "onset", "message"]].tolist()


def test_a_change_of_basis_is_marked_and_clears_nothing_even_if_the_past_is_audited_again(project, chart_specs):
    frame = months([0.5] * 4, rows=2000)
    frame["score"] = frame.index % 100
    with_score = FAIRNESS + 'score = { column = "score", favourable = "high" }\n'
    project.write(with_score, loans_csv=frame).backfill("2023-01", "2023-02")
    project.write(with_score.replace("[fairness]", '[fairness]\nbasis = "score"')).backfill("2023-03", "2023-04")
    status, onset, markup = on_the_history(project)[KEY]
    assert (status, onset) == ("warn", "2023-01") and "fairness.basis" in text_of(markup)
    *_, of_the_ratio = [spec for spec in chart_specs if '"2023-01"' in json.dumps(spec["datasets"])]  # drift has none
    assert {"x": "2023-03", "label": "new settings"} in [
        {name: point.get(name) for name in ("x", "label")}
        for points in of_the_ratio["datasets"].values()
        for point in points
    ]
    april = auditloop.open_store(project.store).current[-1]
    assert april.record.monitor.counts["cleared"] == 0
    assert any("fairness.basis" in item for item in items_of(april.report))

    project.backfill("2023-01", "2023-04")
    status, onset, markup = on_the_history(project)[KEY]
    assert (status, onset) == ("warn", "2023-01") and "fairness.basis was changed from" in text_of(markup)


def test_the_history_marks_the_reports_that_a_corrected_month_has_overtaken(project):
    project.write(FAIRNESS, loans_csv=months([0.99, 0.5, 0.99], rows=2000)).backfill("2023-01", "2023-03")
    project.write(FAIRNESS, loans_csv=months([0.99, 0.99, 0.99], rows=2000)).backfill("2023-02", "2023-02")
    history = (project.store / "loans" / "index.html").read_text()
    rows = re.findall(r'(?s)<tr><td class="name" data-label="Period"><a [^>]*>([\d-]+)</a>(.*?)</tr>', history)
    assert [period for period, cells in rows if "before the run of 2023-02" in cells] == ["2023-03"]
    assert KEY not in on_the_history(project)
