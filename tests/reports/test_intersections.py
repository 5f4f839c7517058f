"""The first screen leads with the simplest attribute that accounts for a gap."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import FAIRNESS

import auditloop

CONFIG = FAIRNESS.replace('["sex"]', '["sex", "race"]')


def month(number, black_women, black_men, n=1000):
    """With exact rates of approval. White applicants have 0.6."""
    rates = {("female", "black"): black_women, ("male", "black"): black_men}
    frames = []
    for sex in ("female", "male"):
        for race in ("black", "white"):
            approved = np.arange(n) < n * rates.get((sex, race), 0.6)
            cells = {"applied": f"2023-0{number}-01", "sex": sex, "race": race, "approved": approved.astype(int)}
            frames.append(pd.DataFrame(cells))
    return pd.concat(frames)


def leads(run):
    return re.findall(r'<li class="warn" data-key="fairness.impact_ratio\|([^"]*)"', Path(run.report).read_text())


@pytest.mark.parametrize(
    ("black_women", "black_men", "expected"),
    [(0.33, 0.38, ["race|black"]), (0.2, 0.6, ["sex &amp; race|female &amp; black"])],
)
def test_an_intersection_leads_only_if_it_is_worse_off_than_its_parts(project, black_women, black_men, expected):
    run = project.write(CONFIG, loans_csv=month(1, black_women, black_men)).run()
    assert leads(run) == expected


def test_the_open_breaches_of_intersections_are_told_under_that_of_race(project):
    frame = pd.concat([month(1, 0.42, 0.42, n=3000), month(2, 0.38, 0.46, n=400)])
    project.write(CONFIG, loans_csv=frame).backfill("2023-01", "2023-02")
    february = auditloop.open_store(project.store).current[-1]
    statuses = february.table("findings").set_index("group")["status"]
    assert statuses[["female & black", "male & black"]].tolist() == ["warn", "undetermined"]
    assert leads(february) == ["race|black"]
