"""People who have several rows are found under any name, and nothing else is taken for them."""

import json

import numpy as np
import pandas as pd
import pytest
from support import FAIRNESS, GAMING, finding, loans

import auditloop
from auditloop import Roles
from auditloop.audits.fairness import audit_fairness
from auditloop.data.adult import load_adult
from auditloop.data.quality.people import person_column

pytestmark = pytest.mark.quick

# 9 of 20 women and 13 of 20 men are approved, which could well be chance.
PEOPLE = pd.DataFrame(
    {
        "sex": np.repeat(["female", "male"], 20),
        "approved": np.concatenate([np.arange(20) < 9, np.arange(20) < 13]).astype(int),
        "applied": "2023-01-05",
    }
)
ROLES = Roles(protected=["sex"], decision="approved", favourable=1)


def visits(name, ids):
    return pd.concat([PEOPLE.assign(**{name: ids})] * 100, ignore_index=True)


def ratio_interval(findings):
    return findings.query("check == 'impact_ratio'")[["low", "high"]].iloc[0].tolist()


@pytest.fixture(scope="module")
def interval_without_copies():
    return ratio_interval(audit_fairness(PEOPLE, roles=ROLES)["findings"])


@pytest.mark.parametrize("file", ["loans_csv", "loans_parquet"])
@pytest.mark.parametrize(
    ("name", "ids"),
    [("customer_id", np.arange(40)), ("loyalty", [f"c{n}" for n in range(40)]), ("Kundennr", np.arange(40) * 7919)],
)
def test_copies_add_no_certainty_though_no_key_names_their_column(project, interval_without_copies, file, name, ids):
    config = FAIRNESS.replace("loans.csv", file.replace("_", "."))
    project.write(config, **{file: visits(name, ids)})
    run = auditloop.audit(None, project.config, period="2023-01")
    low, high = ratio_interval(run.table("findings"))
    once_low, once_high = interval_without_copies
    assert low <= once_low < once_high <= high
    # Korn and Graubard's size for 20 people: a variance from 19 degrees of freedom, and Student's quantile.
    widening = np.sqrt(20 / 19) * 2.093 / 1.96
    assert (high - low) / (once_high - once_low) == pytest.approx(widening, abs=0.02)
    assert set(run.table("findings")["status"]) == {"undetermined"}
    assert run.table("reading").query("role == 'person'")["column"].tolist() == [name]


def test_a_direct_call_finds_them_too_unless_it_is_told_that_there_are_none():
    frame = visits("loyalty", np.arange(40))
    result = audit_fairness(frame, roles=ROLES)
    assert finding(result, "impact_ratio").status == "undetermined"
    note = finding(result, "repeated_people")
    assert (note.kind, note.status, json.loads(note.params)) == ("data.repeated_people", "ok", {"column": "loyalty"})
    none = ROLES.model_copy(update={"person": False})
    assert finding(audit_fairness(frame, roles=none), "impact_ratio").status == "warn"


def test_people_who_come_once_a_month_do_not_add_up_to_a_finding(project):
    months = pd.date_range("2023-01-01", periods=12, freq="MS")
    people = pd.concat([PEOPLE] * 2, ignore_index=True).assign(loyalty=np.arange(80))
    project.write(FAIRNESS, loans_csv=pd.concat([people.assign(applied=month) for month in months]))
    project.backfill("2023-01", "2023-12")
    assert set(auditloop.open_store(project.store).monitor()["status"]) == {"undetermined"}


def test_the_id_of_a_branch_or_an_agent_is_no_persons(project):
    frame = loans().assign(store_id=np.arange(600) % 50, account=np.arange(600) % 30)
    loaded = project.write(FAIRNESS + GAMING.replace("branch", "account"), loans_csv=frame).read()
    roles = {row["role"] for row in loaded.reading}
    assert "decision" in roles
    assert "person" not in roles


def test_what_follows_from_a_group_or_is_shared_by_chance_is_no_person():
    rng = np.random.default_rng(0)
    age, name = rng.integers(18, 80, 5000), rng.integers(0, 200, 5000)
    frame = pd.DataFrame({"age": age, "age_band": age // 20, "first_name": name, "zip": rng.integers(0, 900, 5000)})
    frame["sex"] = name % 2
    for protected in (["sex"], ["age_band"], ["sex", "age_band"]):
        assert person_column(frame, [column for column in frame if column not in protected], protected) is None


def test_no_column_of_adult_is_a_person():
    frame = load_adult()
    assert person_column(frame, [column for column in frame if column != "sex"], ["sex"]) is None


def test_members_show_by_their_age_where_nothing_is_protected():
    rng = np.random.default_rng(0)
    member = rng.integers(0, 500, 3000)
    frame = pd.DataFrame({"hic": member, "age": 65 + member % 30 + (rng.random(3000) < 0.1)})
    frame["doctor"] = rng.integers(0, 60, 3000)
    assert person_column(frame, list(frame), []) == "hic"


def test_a_kind_of_account_is_not_taken_for_the_customer():
    frame = visits("customer_id", np.arange(40))
    frame["account"] = np.random.default_rng(0).integers(0, 12, len(frame))
    assert person_column(frame, ["account", "customer_id"], ["sex"]) == "customer_id"
    assert person_column(frame, ["account"], ["sex"]) is None


@pytest.mark.parametrize("period", [None, "2023-02"])
def test_people_who_repeat_are_found_in_what_prepare_returns(project, period):
    once = loans(months=2).rename(columns={"id": "customer"})
    repeat = "def thrice(rows):\n    return rows.loc[rows.index.repeat(3)].assign(offer=lambda rows: range(len(rows)))"
    project.write(FAIRNESS + 'prepare = "prep.py:thrice"', loans_csv=once, prep_py=repeat)
    assert project.read(period).roles.person == "customer"
