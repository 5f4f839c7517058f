"""Labels are judged as of the extract's date, and those too young to be final are unknown."""

import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from support import FAIRNESS, finding

import auditloop
from auditloop import Roles
from auditloop.audits.fairness import audit_fairness
from auditloop.config import load_config
from auditloop.flows.due import due
from auditloop.flows.launch import run_audits
from auditloop.stats.label_maturity import lynden_bell

pytestmark = pytest.mark.quick

LABELLED = FAIRNESS + 'label = "repaid"\n'
DATED = LABELLED + 'label_time = "heard"\n'
DATA = {"protected": ["sex"], "decision": "approved", "favourable": 1, "time": "applied", "label": "repaid"}


def book(taken="2024-06-30", womens_delay=60, first="2024-01-01"):
    """Simulated loans. In both sexes 30% default and 10% of the rest are refused. A loan is repaid until news comes."""
    rng, n = np.random.default_rng(0), 48_000
    applied = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 182, n), "D")
    sex, defaults = rng.choice(["female", "male"], n), rng.random(n) < 0.3
    heard = applied + pd.to_timedelta(np.where(sex == "female", womens_delay, 1), "D")
    is_known = defaults & (heard <= taken)
    approved = rng.random(n) > np.where(defaults, 0.8, 0.1)
    frame = pd.DataFrame({"sex": sex, "applied": applied, "approved": 1 * approved, "repaid": 1 - is_known})
    return frame.assign(heard=heard.where(is_known))[applied >= first]


def wrongly_refused(result):
    return result.table("fairness_errors")["wrongly_refused"].dropna().tolist()


def warns(findings):
    return findings.query("status in ('warn', 'fail')")["check"].tolist()


@pytest.mark.parametrize("first", ["2024-01-01", "2024-06-01"])
@pytest.mark.parametrize("stated", ["", 'label_maturity = "60d"'])
def test_a_month_whose_news_has_not_come_has_no_error_rates(project, first, stated):
    run = project.write(DATED + stated, loans_csv=book(first=first)).run(period="2024-06")
    assert (run.exit_code, wrongly_refused(run), warns(run.table("findings"))) == (0, [], [])
    assert run.manifest["as_of"].startswith("2024-06-30")


@pytest.mark.parametrize("period", ["2024-02", None])
@pytest.mark.parametrize("stated", [{}, {"label_maturity": "10d"}])
def test_older_rows_get_the_true_rates(period, stated):
    config = {"data": DATA | {"label_time": "heard"} | stated, "fairness": {}}
    result = auditloop.audit(book(), config, period=period)
    assert wrongly_refused(result) == pytest.approx([0.1, 0.1], abs=0.015)
    assert not warns(result.findings)


def test_a_direct_call_treats_immature_labels_as_unknown_too():
    result = audit_fairness(book(), roles=Roles(**DATA, label_time="heard"))
    assert result["fairness_errors"]["wrongly_refused"].tolist() == pytest.approx([0.1, 0.1], abs=0.015)
    note = finding(result, "young_labels")
    assert (note.kind, note.status) == ("data.immature_labels", "ok")
    params = json.loads(note.params)
    assert (params["label_time"], params["as_of"]) == ("heard", "2024-06-30")
    maturity = pd.Timestamp(params["as_of"]) - pd.Timestamp(params["last_mature"])
    assert maturity.days == pytest.approx(60, abs=1)


def test_maturity_is_counted_to_the_extracts_date_and_not_to_today(project):
    frame = book().drop(columns="heard")
    may = frame["applied"][frame["applied"].dt.month == 5]
    stale = project.write(LABELLED + 'label_maturity = "45d"', loans_csv=frame).read("2024-05")
    assert stale.frame["repaid"].isna().tolist() == (may > "2024-05-16").tolist()
    stated = project.write(LABELLED + 'label_maturity = "45d"\nas_of = 2024-07-10').read("2024-05")
    assert stated.frame["repaid"].isna().tolist() == (may > "2024-05-26").tolist()


def test_delays_that_the_extract_cuts_short_leave_no_label(project):
    delays = np.random.default_rng(1).integers(1, 120, 48_000)
    frame = book(womens_delay=delays, first="2024-05-15")
    assert project.write(DATED, loans_csv=frame).read().frame["repaid"].isna().all()


def test_the_estimate_of_truncated_delays_is_the_true_distribution():
    rng = np.random.default_rng(0)
    delay, age = rng.integers(0, 50, 40_000), rng.integers(0, 60, 40_000)
    seen = delay <= age
    assert lynden_bell(delay[seen], age[seen]) == pytest.approx(np.arange(1, 51) / 50, abs=0.02)


def test_a_schedule_comes_back_to_a_month_once_its_news_is_in(project):
    def slot(moment):
        jobs = due(load_config(project.config), str(project.store), moment.replace(tzinfo=UTC))
        run_audits(jobs, prefect=False)
        return next(run for run in auditloop.open_store(project.store).current if run.period == "2024-06")

    project.write(DATED, loans_csv=book())
    assert not wrongly_refused(slot(datetime(2024, 7, 1, 6)))
    project.write(loans_csv=book(taken="2024-11-30"))
    assert wrongly_refused(slot(datetime(2024, 12, 1, 6))) == pytest.approx([0.1, 0.1], abs=0.015)
