"""Cells and sentences that must read right on their own."""

import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import FAIRNESS

from auditloop.audits.feedback.report.experiment_parts import taxonomy_grids
from auditloop.reports.kit import Source


def test_relative_odds_name_their_group():
    test = {"attribute": "race", "period": "2025-09", "condition": "base", "measure": "log_odds_ratio"}
    tests = [
        test | {"group": "Black", "effect": -0.1, "q_value": 0.5, "detected": False},
        test | {"group": "White", "effect": math.log(1.87), "q_value": 0.01, "detected": True},
    ]
    source = Source({"report": {}}, lambda name: pa.Table.from_pylist(tests), ["feedback_taxonomy"])
    ((_, grid),) = taxonomy_grids(source)
    assert "White: relative odds 1.87" in repr(grid.rows)


@pytest.mark.usefixtures("chart_specs")
def test_where_no_cutoff_fails_the_page_says_so(project):
    row = np.arange(1000)
    frame = pd.DataFrame({"sex": row % 2, "points": row // 2, "approved": row // 500, "applied": "2023-01-05"})
    project.write(FAIRNESS + 'score = { column = "points", favourable = "high" }', loans_csv=frame).run()
    (page,) = project.store.rglob("report.html")
    assert "cutoffs that were tried puts a group" in page.read_text()
