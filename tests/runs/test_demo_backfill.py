"""A backfill of each demo project that has periods."""

import pytest
from markup import text_of
from support import Project, only_in_full

import auditloop
from auditloop.cli.demo import write_projects
from auditloop.core.values import show_money


@pytest.mark.slow
def test_the_claims_history_names_the_three_that_game_and_explains_the_honest_outlier(demo, demo_pages):
    home = demo_pages["claims"].parents[2]
    assert str(home / "index.html") in demo.stdout
    standing = auditloop.open_store(home).standing().query("check == 'excess'")
    warned = standing.query("status == 'warn'").set_index("group")
    assert warned["onset"].to_dict() == {"H003": "2023-06", "H007": "2023-01", "H021": "2023-01"}
    assert (warned["amount"] > 0).all()
    explained = standing.query("reason_kind == 'unrecorded_case_mix'")
    assert explained["group"].tolist() == ["H012"]
    words = text_of((home / "index.html").read_text())
    assert all(plan in words for plan in ("H003", "H007", "H021", "H012"))
    portfolio = home.parent / "index.html"
    assert f"Portfolio: {portfolio}" in demo.stdout
    assert f"About {show_money(warned['amount'].sum(), 'USD')} is at stake from 2023-01" in portfolio.read_text()


@only_in_full  # test_feedback_scope.py has a small log of the same kind
@pytest.mark.slow
def test_every_month_of_the_fraud_log_succeeds(tmp_path):
    write_projects(tmp_path)
    assert list(Project(tmp_path / "fraud").backfill("0", "7").values()) == ["succeeded"] * 8
