"""Bounds on error rates under confounding, against the outcomes that a simulated log hides."""

import json

import feedback_sensitivity as worlds
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import FULL, finding

import auditloop
from auditloop import Roles
from auditloop.audits.feedback import FeedbackConfig, audit_feedback
from auditloop.data.engine import partitions
from auditloop.datasets.simulate import loan_book

DATA = {"protected": ["group"], "decision": "approved", "label": "repaid", "favourable": 1}
FEEDBACK = {"mode": "observed", "taxonomy": False}


def observe(log, confounding=2, data=(), **feedback):
    config = FeedbackConfig(**FEEDBACK, confounding=confounding, **feedback)
    return audit_feedback(log, config, roles=Roles(**DATA, **dict(data)))


def bounds(result, metric="fpr", confounding=2):
    rates = result["feedback_sensitivity_rates"].dropna(subset="group").set_index("group")
    return rates[(rates["metric"] == metric) & (rates["confounding"] == confounding)]


def assert_covered(result, log, is_good):
    for metric, in_class in {"fpr": is_good, "tpr": ~is_good}.items():
        truth = (log["approved"] == 0)[in_class].groupby(log["group"]).mean()
        ends = bounds(result, metric)
        assert truth.between(ends["low"], ends["high"]).all()


def width(result):
    ends = bounds(result)
    return (ends["high"] - ends["low"]).max()


@pytest.fixture(scope="module")
def book():
    return loan_book(10_000, stricter=1.0)


@pytest.fixture(scope="module")
def result(book):
    return observe(book.log)


def test_a_stricter_standard_is_found_under_the_stated_assumption(book, result):
    assert 1.5 < book.confounding <= 2
    assert_covered(result, book.log, book.would_repay)
    assert width(result) < 0.15
    ratio = finding(result, "fpr_ratio")
    assert ratio.status == "warn"
    assert "1 to 2 times as risky" in ratio.message
    assert list(result["feedback_sensitivity"]) == ["attribute", "group", "confounding", "low", "high"]


def test_the_default_assumes_nothing_and_says_how_far_the_gap_stands(book):
    run = auditloop.audit(book.log, {"data": DATA, "feedback": FEEDBACK})
    ratio = run.findings.set_index("check").loc["fpr_ratio"]
    assert (ratio["status"], ratio["low"], ratio["high"]) == ("undetermined", 0, 1)
    gap = next(sequel["params"] for sequel in json.loads(ratio["params"])["then"] if "highest" in sequel["params"])
    assert gap["highest"] == "B"
    assert finding(observe(book.log, gap["confounding"]), "fpr_ratio").status == "warn"
    first_screen, _ = run.to_html().split("What the records can tell", 1)
    assert first_screen.count("stands unless") >= 2


def test_a_small_group_is_hidden_and_the_assumption_is_not(book):
    log = book.log.assign(group=book.log["group"].mask(book.log.index < 7, "Seven"))
    page = auditloop.audit(log, {"data": DATA, "feedback": FEEDBACK | {"confounding": 2, "target_fpr": 0.05}}).to_html()
    assert "Seven" not in page
    first_screen, _ = page.split("A decision often hides", 1)
    assert first_screen.count("1 to 2 times as risky") == 2


def test_the_bounds_equal_the_closed_form_of_two_cells():
    cells = [
        (0, 1, 1, 3600),
        (0, 1, 0, 400),
        (0, 0, np.nan, 1000),
        (1, 1, 1, 1400),
        (1, 1, 0, 600),
        (1, 0, np.nan, 3000),
    ]
    log = pd.DataFrame(cells, columns=["x", "approved", "repaid", "n"])
    log = log.loc[log.index.repeat(log.pop("n"))].assign(group="A")
    row = observe(log, 3)["feedback_sensitivity_readings"].iloc[0]
    fewest = 1000 / (1 + 3 / 9) + 3000 / (1 + 3 * 3 / 7)
    most = 1000 * 0.9 + 3000 * 0.7
    assert [row["low"], row["high"]] == pytest.approx([fewest / (fewest + 5000), most / (most + 5000)], abs=0.002)


@pytest.mark.parametrize("shape", ["plain", "uneven"])
def test_nothing_is_learned_beyond_a_hard_cutoff(shape):
    book = loan_book(10_000, shape=shape, cutoff=True)
    result = observe(book.log)
    assert_covered(result, book.log, book.would_repay)
    assert 0.3 < finding(result, "overlap").value < 0.6


def test_a_rule_alone_leaves_the_worst_case(book):
    approved = book.log["credit_score"] > np.where(book.log["group"] == "B", 690, 660)
    log = book.log.assign(approved=approved.astype(int), repaid=np.where(approved, book.would_repay, np.nan))
    result = observe(log)
    assert finding(result, "overlap").value > 0.97
    assert finding(result, "fpr_ratio").status == "undetermined"
    assert_covered(result, log, book.would_repay)


def test_columns_filled_in_after_the_decision_are_left_out(book):
    log = book.log.assign(apr=book.log["debt_ratio"].where(book.log["approved"] == 1))
    log["days_late"] = 90 * (log["repaid"] == 0)
    result = observe(log)
    assert_covered(result, log, book.would_repay)
    assert width(result) < 0.15
    assert "recorded after the decision" in finding(result, "overlap").message


def test_known_outcomes_of_the_declined_narrow_the_bounds(book, result):
    is_known = (book.log["approved"] == 1) | (np.arange(len(book.log)) % 5 < 3)
    with_bureau = observe(book.log.assign(repaid=np.where(is_known, book.would_repay, np.nan)))
    assert_covered(with_bureau, book.log, book.would_repay)
    assert width(with_bureau) < 0.8 * width(result)


def test_the_unsearched_are_safer_than_searched_cases_like_them():
    rng = np.random.default_rng(0)
    x, signal = rng.normal(size=(2, 10_000))
    is_searched = rng.random(10_000) < expit(x + signal - 0.5)
    is_clear = rng.random(10_000) > expit(x + 0.6 * signal - 1)
    log = pd.DataFrame({"x": x, "group": rng.choice(["A", "B"], 10_000), "approved": 1 - is_searched})
    result = observe(log.assign(repaid=np.where(is_searched, is_clear, np.nan)))
    assert_covered(result, log, is_clear)
    assert width(result) < 0.15


def test_copies_of_a_person_add_no_certainty(book, result):
    thrice = pd.concat([book.log.assign(who=book.log.index, copy=number) for number in range(3)])
    copied = observe(thrice, data={"person": "who"}, features=["credit_score", "debt_ratio", "income"])
    assert width(copied) == pytest.approx(width(result), rel=0.2)


def test_weights_undo_a_thinned_sample(book):
    is_thinned = book.log["repaid"] == 1
    log = book.log.assign(weight=np.where(is_thinned, 4, 1))[~is_thinned | (book.log.index % 4 == 0)]
    assert_covered(observe(log, data={"weight": "weight"}), book.log, book.would_repay)


def test_a_log_without_features_says_that_the_assumption_is_unused(book):
    result = observe(book.log[["group", "approved", "repaid"]])
    assert "No finding uses" in finding(result, "overlap").message
    assert finding(result, "fpr_ratio").status == "undetermined"


def test_partitions_and_a_fit_on_a_sample_give_the_same_bounds(book, result, monkeypatch):
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 2500)
    monkeypatch.setattr("auditloop.audits.feedback.methods.sensitivity_model.FITTED_ROWS", 5000)
    ends = ["low", "high"]
    assert bounds(observe(book.log))[ends].to_numpy() == pytest.approx(bounds(result)[ends].to_numpy(), abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("world", worlds.WORLDS if FULL else ["one-standard", "stricter", "cutoff"])
def test_loan_books_of_30000(world):
    n_seeds = 20 if FULL else 1
    measured = worlds.measure(world, n_seeds)
    assert measured["covered"] >= 0.95 * n_seeds
    if "cutoff" not in world:
        assert measured["width"] < 0.15
    if "stricter" in world:
        assert measured["found"] >= 0.9 * n_seeds
    else:
        assert measured["found"] <= 0.05 * n_seeds
