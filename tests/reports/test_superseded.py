"""What the log and the pages say of runs that were superseded, and of items and records that they cannot show."""

import io
import zipfile

import pandas as pd
import pytest
from support import FAIRNESS, GAMING, SCORECARD, cli, loans, months

from auditloop.store.log.chain import Log
from auditloop.store.log.events import RunStored

LABELLED = FAIRNESS + 'label = "repaid"\n'


def packed(project):
    out = project.folder / "pack.zip"
    assert cli("export", project.store, "--out", out).exit_code == 0
    assert cli("verify", out).exit_code == 0
    with zipfile.ZipFile(out) as zipped:
        return {name: zipped.read(name).decode("utf-8-sig") for name in zipped.namelist()}


def changes(files):
    return pd.read_csv(io.StringIO(files["loans/tables/changes.csv"]))[["what", "key"]].to_numpy().tolist()


def last_run(project):
    """Its causes, and how its rows differ."""
    _, run = Log(str(project.store / "loans")).events(RunStored)[-1]
    return run.causes, [change.new["differ_by"] for change in run.changes if change.what == "rows"]


def test_rows_rewritten_after_an_item_closed_are_shown_with_its_breach(project):
    project.write(FAIRNESS, loans_csv=months([0.5, 1], rows=3000)).backfill("2023-01", "2023-02")
    project.write(loans_csv=months([1, 1], rows=3000)).backfill("2023-01", "2023-02")
    files = packed(project)
    assert changes(files) == [["rows", "2023-01"]]
    (item,) = [part for part in files["index.html"].split("<li ") if part.startswith('data-key="fairness.impact_ratio')]
    item = item.split("</li>")[0]
    assert 'data-state="closed"' in item and "the figure was 0.50 (" in item
    assert "the rows of 2023-01 were changed: it now has as many rows, with other values" in item
    assert "Superseded</strong>: the rows changed" in files["index.html"]
    history = files["loans/index.html"]
    assert "superseded: the rows changed" in history
    assert history.index('data-step="closure"') < history.index('data-step="rows"')


def test_a_correction_that_closes_an_item_says_that_the_rows_changed(project):
    project.write(FAIRNESS, loans_csv=months([0.5], rows=3000)).run(period="2023-01")
    project.write(loans_csv=months([1], rows=2800)).run(period="2023-01")
    history = (project.store / "loans" / "index.html").read_text()
    assert history.index("it now has fewer rows") < history.index("Closed: its rows were changed")


def test_each_superseded_run_has_its_cause(project):
    rows = loans(months=2)
    late = rows.assign(repaid=rows["repaid"].where(rows.index % 5 > 0))
    flipped = rows.assign(repaid=1 - rows["repaid"])
    lookback = LABELLED + "lookback = 1\n"
    limited = lookback + '[limits]\n"fairness.impact_ratio" = { min = 0.5 }\n'
    project.write(LABELLED, loans_csv=late).run(period="2023-02")
    for config, table, expected in [
        (LABELLED, rows, (["labels"], [])),
        (LABELLED, flipped, (["labels"], ["labels"])),
        (lookback, flipped, (["config"], [])),
        (limited, flipped, (["limit"], [])),
        (limited, flipped[5:], (["inputs"], [])),
        (limited, flipped[5:], (["again"], [])),
    ]:
        project.write(config, loans_csv=table).run(period="2023-02")
        assert last_run(project) == expected


def test_a_backfilled_swap_of_the_model_is_one_change(project):
    config = FAIRNESS + '[model]\npython = "old.py:model"\n'
    project.write(config, loans_csv=loans(months=2), old_py=SCORECARD).backfill("2023-01", "2023-02")
    project.write(config.replace("old.py", "new.py"), new_py=SCORECARD + "version = 2\n").backfill("2023-01", "2023-02")
    files = packed(project)
    assert changes(files) == [["model", "model"]]
    assert last_run(project) == (["config", "model"], [])
    assert "same throughout" not in files["loans/index.html"]
    assert 'The model was <a href="#changes">changed</a>' in files["loans/index.html"]


@pytest.fixture
def tiny(project):
    """Beside a clean audit, one whose only breach is of 40 people a month."""
    rows = months([0, 0], rows=2000)
    rows = rows[(rows["sex"] == "male") | (rows.index % 25 == 0)].assign(
        approved=lambda rows: 1 * (rows["sex"] == "male")
    )
    project.write(FAIRNESS + "[report]\nmin_cell = 100\n", loans_csv=rows).backfill("2023-01", "2023-02")
    project.write(FAIRNESS.replace('"loans"', '"clean"'), loans_csv=months([1])).run(period="2023-01")
    return project


def test_a_hidden_item_is_mentioned_in_its_audits_row(tiny):
    for page in (packed(tiny)["index.html"], (tiny.store / "index.html").read_text()):
        rows = page.split("</table>")[0].split("<tr")[2:]
        assert sorted("too few people to show" in row for row in rows) == [False, True]
        assert "female" not in page and "None in the last" not in page
    assert cli("findings", tiny.store).stdout.startswith("Open items: none that can be shown")

    entry = tiny.store / "clean" / "log" / "000000001.json"
    entry.write_text(entry.read_text().replace("2023-01", "2023-02"))
    assert cli("findings", tiny.store).stdout.startswith("Alarm: clean: Entry 1 of the log has been changed")


def test_a_link_to_the_cases_leads_to_why_they_are_left_out(project):
    rows = loans(months=1, per_month=1200)
    rows.loc[rows["branch"] == "A", "waived"] = 1
    project.write(FAIRNESS + 'id = "id"\n' + GAMING, loans_csv=rows).run(period="2023-01")
    files = packed(project)
    (report,) = [path for path in files if path.endswith("/report.html")]
    assert 'href="review.csv"' in files[report]
    (line,) = files[report.replace("report.html", "review.csv")].splitlines()
    assert "left out of the evidence pack" in line
    assert "The sheets of cases to review are left out" in files["index.html"]
