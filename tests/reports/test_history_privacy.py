"""The history shows no small group, and no hidden period by differencing."""

import re

import pandas as pd
from support import FAIRNESS, cli


def applications(month, sex, n, n_approved):
    return pd.DataFrame(
        {"applied": f"2023-0{month}-10", "sex": sex, "approved": [1] * n_approved + [0] * (n - n_approved)}
    )


def test_the_history_is_the_same_whatever_a_hidden_period_holds(project, chart_specs):
    """Women are 7 in February. Whether 3 or 4 of them were approved moves the pooled ratio by about 0.02."""
    pages = {}
    for n_approved in (3, 4):
        rows = [applications(month, "male", 400, 320) for month in (1, 2, 3)]
        rows += [applications(1, "female", 40, 8), applications(2, "female", 7, n_approved)]
        rows += [applications(3, "female", 40, 8), applications(3, "nonbinary", 5, 0)]
        out = project.folder / f"store-{n_approved}"
        project.write(FAIRNESS, loans_csv=pd.concat(rows)).backfill("2023-01", "2023-03", "--out", out)
        for min_cell in (11, 0):
            page = project.folder / "history.html"
            chart_specs.clear()
            assert cli("report", out, "--out", page, "--min-cell", min_cell).exit_code == 0
            over_time = page.read_text().partition("<h2>Periods</h2>")[0]
            without_links = re.sub(r'href="[^"]*report.html"', "", over_time)
            assert chart_specs or min_cell
            pages[n_approved, min_cell] = without_links + repr(chart_specs)
    assert pages[3, 11] == pages[4, 11]
    assert pages[3, 0] != pages[4, 0]
    assert ("nonbinary" in pages[3, 11].lower(), "nonbinary" in pages[3, 0].lower()) == (False, True)
    assert "female" in pages[3, 11].lower()
