"""A question has one key, and a group one spelling, in every period."""

import pandas as pd
import pytest
from support import FAIRNESS, GAMING, loans

import auditloop
from auditloop.audits import About

FRAME = loans(per_month=600)
FRAME["waived"] |= FRAME["branch"] == "A"
MONTH = FRAME["applied"].dt.month
DRIFTING = FRAME.assign(
    sex=FRAME["sex"].mask(MONTH == 1, FRAME["sex"].str.title()).mask(MONTH == 2, FRAME["sex"].str.upper()),
    branch=FRAME["branch"].mask(MONTH == 2, FRAME["branch"].str.lower()),
)


def assert_one_spelling(project):
    store = auditloop.open_store(project.store)
    assert (store.table("fairness_groups")["group"].nunique(), store.table("gaming_agents")["agent"].nunique()) == (
        2,
        6,
    )
    findings = store.table("findings").dropna(subset="group")
    assert findings.groupby(["key", "attribute", "group"]).size().droplevel([1, 2]).to_dict() == {
        "fairness.impact_ratio|sex|female": 3,
        "gaming.excess|branch|a|waived": 3,
    }


@pytest.mark.parametrize("file", ["loans.csv", "loans.parquet"])
def test_in_a_backfill(project, file):
    project.write((FAIRNESS + GAMING).replace("loans.csv", file), **{file.replace(".", "_"): DRIFTING})
    project.backfill("2023-01", "2023-03")
    assert_one_spelling(project)


def test_when_each_month_replaces_the_file(project):
    for month, rows in DRIFTING.groupby(MONTH):
        project.write(FAIRNESS + GAMING, loans_csv=rows).run(period=f"2023-0{month}")
    assert_one_spelling(project)
    renamed = project.write(FAIRNESS + 'spellings = { sex = ["FeMale"] }').run(period="2023-03")
    assert not renamed.partial  # though a breach of the gaming audit is still open
    assert renamed.table("fairness_groups")["group"].tolist() == ["FeMale", "Male"]


def test_the_affected_are_counted_from_the_rows(project):
    findings = project.write(FAIRNESS + GAMING, loans_csv=FRAME).run().table("findings").set_index("check")
    refused_women = pd.Series((FRAME["sex"] == "female") & (FRAME["approved"] == 0)).sum()
    assert findings["affected"].to_dict() == {"impact_ratio": refused_women, "excess": (FRAME["branch"] == "A").sum()}


def test_a_separator_in_a_name_cannot_make_two_questions_one():
    assert About("", "a|b", "c").key("x", "y") != About("", "a", "b|c").key("x", "y")
    assert About("", "a", None, "b").key("x", "y") != About("", "a", "b").key("x", "y")
