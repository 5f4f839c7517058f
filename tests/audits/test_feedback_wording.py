"""What the feedback audit tells a lender. The data is simulated."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from support import finding

import auditloop
from auditloop import Roles
from auditloop.audits.feedback import FeedbackConfig, audit_feedback
from auditloop.audits.feedback.plugin import Feedback
from auditloop.audits.feedback.report.policy_advice import describe_policy
from auditloop.audits.feedback.report.terms import POLICY_NAMES
from auditloop.core.findings import Limit
from auditloop.reports.kit.view import Source

DATA = {"protected": ["sex"], "label": "repaid", "favourable": 1, "time": "month", "person": False}
LOGGED = DATA | {"decision": "approved"}
REPLAY = {"features": ["score"], "initial_periods": 1, "taxonomy": False, "evasion": False}


def applications(months=4, per_month=1500):
    """With every outcome. Of those who would repay, 20% are denied."""
    rng = np.random.default_rng(0)
    n = months * per_month
    frame = pd.DataFrame({"month": np.arange(n) // per_month, "sex": rng.choice(["female", "male"], n)})
    frame["repaid"] = (rng.random(n) < 0.8).astype(int)
    frame["score"] = rng.normal(2 * frame["repaid"] + 0.5 * (frame["sex"] == "male"))
    return frame.assign(approved=(frame["score"] > 1.4).astype(int))


def headline_of(check, frame, data, limit=None, **settings):
    """The audit's result, and its item of the first screen on one check."""
    config = FeedbackConfig(**settings)
    limits = {f"feedback.{check}": limit} if limit else {}
    result = audit_feedback(frame, config, roles=Roles(**data), limits=limits)
    stored = {"data": data, "feedback": config.model_dump(), "report": {"min_cell": 11}}
    source = Source(stored, result.tables.__getitem__, result.tables)
    (headline,) = [item for item in Feedback.headlines(source) if item.findings[0]["check"] == check]
    return result, headline


def fpr_headline(frame, data, limit, **settings):
    return headline_of("fpr_true", frame, data, Limit(max=limit), **settings)


@pytest.mark.parametrize(
    ("data", "feedback"),
    [(LOGGED, {"mode": "observed"}), (DATA, REPLAY | {"evasion": True})],
    ids=["observed", "replay"],
)
def test_a_lenders_page_names_its_own_columns_and_no_fraud_or_blocks(data, feedback):
    page = auditloop.audit(applications(), {"data": data, "feedback": feedback}).to_html()
    page = re.sub(r'(?s)<style.*?</style>|<section id="appendix">.*', "", page)
    text = html.unescape(re.sub(r"<[^>]*>", "", page))
    assert not re.findall(r"(?i)fraud|block|legitimate|assume_unfavourable|\bFPR\b", text)
    assert "repaid if the column “repaid” has “1”" in text
    assert ("approved if the column “approved” has “1”" in text) == (data is LOGGED)


def test_the_policy_that_counts_declines_as_good_says_so():
    assert POLICY_NAMES["worst_case"] == "Count declines as good"
    stated = FeedbackConfig(precision=(0.4, 1)).model_dump()
    assert "as if 60% of them were good" in describe_policy("worst_case", stated)


def test_the_next_step_does_not_ask_for_policies_that_were_replayed():
    result, headline = fpr_headline(applications(), DATA, 0.0001, policies=["drop", "explore", "worst_case"], **REPLAY)
    assert finding(result, "recommendation").kind == "feedback.no_policy_holds_limit"
    assert "explore" not in headline.next_step


def test_an_undetermined_recommendation_is_advised_with_its_doubt():
    frame = applications(per_month=300)
    settings = REPLAY | {"policies": ["oracle", "explore"], "explore_rate": 0.9}
    explore = audit_feedback(frame, FeedbackConfig(**settings), roles=Roles(**DATA))["feedback_policies"].iloc[1]
    result, headline = fpr_headline(frame, DATA, explore["fpr_true"] + 0.001, **settings)
    recommendation = finding(result, "recommendation")
    assert (recommendation.kind, recommendation.status) == ("feedback.recommended_policy", "undetermined")
    assert "too few cases" in headline.next_step
    assert "“Know the truth”" in headline.says


def test_an_undetermined_rate_is_told_as_an_estimate_and_needs_no_holdout_if_every_outcome_is_known():
    frame = applications().assign(checked=True)
    result, headline = fpr_headline(frame, LOGGED, 0.2, mode="observed", label_verified="checked", taxonomy=False)
    assert finding(result, "fpr_true").status == "undetermined"
    assert "an estimated" in headline.says
    assert "holdout" not in headline.next_step


def test_an_undetermined_ratio_does_not_take_the_badge_of_a_bias_test():
    frame = applications(months=1, per_month=3000).assign(checked=True)
    settings = {"mode": "observed", "label_verified": "checked", "features": ["score"]}
    result, headline = headline_of("fpr_ratio", frame, LOGGED, Limit(min=0.5), **settings)
    assert finding(result, "base_bias").status == "warn"
    assert finding(result, "fpr_ratio").status == headline.status == "undetermined"
