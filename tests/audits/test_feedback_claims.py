"""What a real log's findings claim: the cause, the limit, who bears a gap, and since when. The data is simulated."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import finding

import auditloop
from auditloop import Limit, Roles
from auditloop.audits.feedback import FeedbackConfig, audit_feedback
from auditloop.datasets.simulate import loan_book

LENDER = {"protected": ["race"], "label": "repaid", "decision": "approved", "favourable": 1, "person": False}
FRAUD = {"protected": ["age"], "label": "fraud", "decision": "action", "time": "month", "person": False}
FRAUD |= {"favourable": {"label": 0, "decision": "allow"}}
HOLDOUT = {"mode": "observed", "released": "released", "propensity": "chance"}
MONTHLY = """
name = "log"
[feedback]
mode = "observed"
taxonomy = false
released = "released"
propensity = "chance"
[report]
min_cell = {min_cell}
[data]
path = "log.csv"
protected = ["age"]
label = "fraud"
decision = "action"
favourable = {{ label = 0, decision = "allow" }}
time = "month"
"""


def loans(release=0.0, shift=0.0, n=16_000):
    """The group B meets a far stricter standard. Its income is like A's, but for `shift`."""
    rng = np.random.default_rng(0)
    in_b = rng.random(n) < 0.5
    income = rng.normal(size=n)
    repaid = rng.random(n) < expit(1 + income)
    approved = income + rng.normal(0, 0.3, n) > 1.5 * in_b - 1
    released = ~approved & (rng.random(n) < release)
    log = {"race": np.where(in_b, "B", "A"), "income": income + shift * in_b, "approved": approved.astype(int)}
    return pd.DataFrame(log).assign(
        repaid=np.where(approved | released, repaid, np.nan), released=released, chance=release
    )


def payments(blocks=(0.03, 0.03), old_blocks=1, old_reviews=1, per_month=3000):
    """`blocks` are the months' false positive rates. Half of the blocked are let through."""
    rng = np.random.default_rng(0)
    month = np.repeat(np.arange(len(blocks)), per_month)
    n = len(month)
    is_old = rng.random(n) < 0.4
    fraud = rng.random(n) < 0.03
    blocked = rng.random(n) < np.where(fraud, 0.6, np.array(blocks)[month] * np.where(is_old, old_blocks, 1))
    reviewed = rng.random(n) < 0.08 * np.where(is_old, old_reviews, 1)
    released = blocked & (rng.random(n) < 0.5)
    log = pd.DataFrame({"month": month, "age": np.where(is_old, "older", "younger"), "amount": 100})
    log["action"] = np.select([blocked, reviewed], ["block", "review"], "allow")
    return log.assign(fraud=np.where(blocked & ~released, np.nan, fraud), released=released, chance=0.5)


def of_loans(log, limits=None, **settings):
    config = FeedbackConfig(**{"mode": "observed", "features": ["income"]} | settings)
    return audit_feedback(log, config, roles=Roles(**LENDER), limits=limits)


def of_payments(log, **settings):
    return audit_feedback(log, FeedbackConfig(**HOLDOUT, taxonomy=False, **settings), roles=Roles(**FRAUD))


def text_of(page):
    return re.sub(r"<[^>]*>", "", page)


def history_of(project, log, min_cell=11):
    project.write(MONTHLY.format(min_cell=min_cell), log_csv=log)
    project.backfill(0, int(log["month"].max()))
    return text_of((project.store / "log" / "index.html").read_text())


@pytest.mark.parametrize("settings", [{}, HOLDOUT], ids=["selective", "holdout"])
def test_a_stricter_standard_is_no_difference_between_the_groups(settings):
    result = of_loans(loans(0.3 if settings else 0), **settings)
    assert finding(result, "base_bias").status != "warn"
    biased = finding(result, "class_conditional_bias")
    assert biased.status == ("ok" if settings else "undetermined")
    assert ("the decision chose" in biased.message) == (not settings)


def test_a_holdout_shows_a_true_difference_within_a_label():
    assert finding(of_loans(loans(0.3, shift=1), **HOLDOUT), "class_conditional_bias").status == "warn"


def test_a_lenders_fpr_is_a_figure_until_a_limit_is_stated():
    log = loans(0.3).assign(amount=100)
    settings = HOLDOUT | {"taxonomy": False, "amount": "amount"}
    result = of_loans(log, **settings)
    assert "fpr_true" not in set(result["findings"]["check"])
    assert finding(result, "fpr_figure").low > 0.2
    assert result["feedback_money"]["beyond_limit_high"].isna().all()
    for stated in (
        of_loans(log, target_fpr=0.05, **settings),
        of_loans(log, {"feedback.fpr_true": Limit(max=0.1)}, **settings),
    ):
        assert finding(stated, "fpr_true").status == "warn"
        assert "default" not in finding(stated, "fpr_true").message


def test_a_breach_is_dated_and_priced_from_its_onset():
    log = payments((0.02, 0.02, 0.16, 0.16))
    breach = finding(of_payments(log, amount="amount"), "fpr_true")
    assert "That limit is the default" in breach.message
    assert breach.onset == "2"
    good_business = 100 * 0.97 * 6000
    assert breach.amount == pytest.approx((0.16 / 2 - 0.06) * good_business, rel=0.35)  # half are let through


def test_the_first_screen_names_both_groups_under_bounds():
    feedback = {"mode": "observed", "confounding": 2, "taxonomy": False}
    page = auditloop.audit(
        loan_book(10_000, stricter=1.0).log, {"data": LENDER | {"protected": ["group"]}, "feedback": feedback}
    ).to_html()
    first_screen, _ = text_of(page).split("A decision often hides", 1)
    assert re.search(
        r"B: between .*% of their applicants who would repay are declined, against .*% for (group )?A", first_screen
    )


@pytest.mark.parametrize(("old_reviews", "status"), [(1, "ok"), (2, "warn")])
def test_the_ratio_of_review_rates(old_reviews, status):
    ratio = finding(of_payments(payments(old_reviews=old_reviews, per_month=10_000)), "review_ratio")
    assert ratio.status == status
    assert ratio.low < 1 / old_reviews <= ratio.high


def test_the_history_names_the_groups_and_the_mature_periods(project):
    log = payments((0.05, 0.05, 0.05), old_blocks=3, old_reviews=2)
    log.loc[(log["month"] == 2) & (log.index % 2 == 0), "fraud"] = np.nan
    history = history_of(project, log)
    assert "Over the 2 periods from 0 to 1, the lowest ratio of good cases" in history
    assert "from 0 to 2, the" not in history
    assert history.count("% for older, against about") >= 2
    assert "That limit is the default" in history
    last = pd.read_parquet(project.store / "log" / "monitor.parquet").query("check == 'review_ratio'").iloc[-1]
    assert (last["reference_least"], last["compared_most"]) == pytest.approx((0.16, 0.08), abs=0.02)


@pytest.mark.parametrize("rate", [0.0, 1.0], ids=["lowest", "highest"])
def test_a_small_group_behind_a_pooled_ratio_is_not_named(project, rate):
    log = payments(old_reviews=3)
    is_rare = log.index % 50 == 0
    log.loc[is_rare, ["age", "action", "fraud", "released"]] = ["centenarian", "review" if rate else "allow", 0, False]
    assert "centenarian" not in history_of(project, log, min_cell=200)
    for page in project.store.rglob("report.html"):
        assert "centenarian" not in page.read_text()
