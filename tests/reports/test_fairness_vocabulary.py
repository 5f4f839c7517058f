"""The fairness pages speak of applicants only where there may be some."""

import re

import numpy as np
import pandas as pd
import pytest

from auditloop.core.wording.figures import ratio_limit

CONFIG = """name = "stops"
[data]
path = "stops.csv"
protected = ["race"]
decision = "{decision}"
favourable = 0
time = "date"
period = "month"
[fairness]
"""
OF_APPLICANTS = {"denial rate", "business need", "applicants", "selection rate"}
OF_HIRING = OF_APPLICANTS | {"local law 144"}


@pytest.mark.usefixtures("chart_specs")
@pytest.mark.parametrize(
    ("decision", "expected"), [("searched", set()), ("denied", OF_APPLICANTS), ("not_hired", OF_HIRING)]
)
def test_a_search_is_no_denial(project, decision, expected):
    row = np.arange(2000)
    frame = pd.DataFrame({"race": np.where(row % 2, "black", "white"), "date": "2023-01-05"})
    frame.loc[1000:, "date"] = "2023-02-05"
    frame[decision] = np.isin(row % 20, [0, 1, 3, 5, 7]).astype(int)
    project.write(CONFIG.format(decision=decision), stops_csv=frame).backfill("2023-01", "2023-02")
    pages = " ".join(path.read_text().lower() for path in project.store.rglob("*.html"))
    assert set(re.findall("|".join(OF_HIRING), pages)) == expected


def test_a_ratios_limit_has_two_decimals_or_all_of_its_own():
    assert [ratio_limit(limit) for limit in (0.8, 1.25, 0.825)] == ["0.80", "1.25", "0.825"]
