"""How large a review sample is, whom it is of, and how it is extended."""

import gaming_money as worlds
import gaming_review
import numpy as np
import pandas as pd
import pytest
from gaming_suspects import cases, draw_stratified, extrapolated
from scipy.stats import hypergeom
from support import FULL

from auditloop.audits.gaming.inputs.verdicts import read_verdicts
from auditloop.audits.gaming.methods.money.lower_bound import StratifiedSample
from auditloop.audits.gaming.methods.money.overpayment import overpayments
from auditloop.core.wording.templates import params_of


@pytest.mark.parametrize("world", gaming_review.WORLDS if FULL else [gaming_review.small_step])
def test_a_sample_reaches_the_precision_that_it_was_sized_for(world):
    found = gaming_review.summary(world, 0.5, 2000, n_seeds=400 if FULL else 30)
    assert 0.19 < found["expected"] <= 0.2
    assert found["reached"] == pytest.approx(0.2, abs=0.03)
    assert found["holds"] >= 0.9 and found["holds once extended"] >= 0.9


@pytest.mark.parametrize("size, n", [(25, 20), (40, 20), (80, 72), (150, 60), (400, 50), (5000, 20)])
def test_the_bound_on_a_count_has_its_coverage_by_the_hypergeometric_law(size, n):
    found = np.arange(n + 1)
    bounds = []
    for share in found / n:
        moments = size, n, share, share * (1 - share) * n / (n - 1), size
        bounds.append(StratifiedSample(*np.array(moments)[:, None]).lower_bound())
    truth = np.arange(0, size + 1, 1 + size // 200)[:, None]
    coverage = (hypergeom.pmf(found, size, truth, n) * (np.array(bounds) <= truth)).sum(axis=1)
    assert coverage.min() >= 0.9


def test_a_small_step_of_the_payment_is_bounded_as_closely_as_a_count():
    sample = draw_stratified(np.full(1000, 9000.0), 40, np.random.default_rng(0))
    is_false = np.resize([1, 0], 40)
    step, whole = (extrapolated(sample, amount * is_false) for amount in (300, 9000))
    assert step.lower_bound / step.estimate == pytest.approx(whole.lower_bound / whole.estimate)
    assert 0.75 < step.lower_bound / step.estimate < 0.8


def test_a_larger_sample_contains_the_smaller():
    paid = np.random.default_rng(0).lognormal(5, 2, 400)
    sizes = [20, 21, 57, 300, 400]
    samples = [set(draw_stratified(paid, n, np.random.default_rng(1)).index) for n in sizes]
    assert list(map(len, samples)) == sizes
    assert all(map(set.issubset, samples, samples[1:]))


@pytest.fixture(scope="module")
def claims():
    """Agent 0 has the higher rate of false reports, and agent 1, which is larger, has more money in them."""
    rng = np.random.default_rng(0)
    frame, probability = cases(rng, 10, 1500)
    is_true = rng.random(len(frame)) < probability
    is_false = ~is_true & (rng.random(len(frame)) < frame["agent"].map({0: 0.6, 1: 0.25}))
    frame = frame.assign(reported=is_true | is_false, overpaid=3000 * is_false)
    frame = frame[(frame["agent"] == 1) | (frame.index % 4 == 0)].reset_index(drop=True)
    frame["paid"] = 9000 + 3000 * frame["reported"]
    return frame, worlds.audit(frame)


def test_the_file_has_only_the_suspects_in_their_order_unless_the_top_are_asked_for(claims):
    frame, result = claims
    samples = result["gaming_samples"]
    assert result["gaming_suspects"]["agent"].tolist() == samples["agent"].tolist() == ["1", "0"]
    assert result["gaming_review"]["agent"].tolist() == samples["agent"].repeat(samples["n_drawn"]).tolist()
    assert result["gaming_review"].columns[-1] == "overpaid"
    assert samples["n_drawn"][0] > samples["n_drawn"][1] and samples["precision"].between(0.18, 0.2).all()
    with_top = worlds.audit(frame, review=3)["gaming_samples"]
    assert with_top["sample"][:2].tolist() == samples["sample"].tolist()
    assert with_top["n_drawn"][2:].tolist() == [20]


def test_a_weak_bound_is_lifted_by_the_cases_that_the_next_run_adds(claims):
    frame, _ = claims

    def filled_in(sheet):
        return sheet.assign(overpaid=frame["overpaid"][sheet["row"]].to_numpy())

    first = filled_in(worlds.audit(frame, cases=20)["gaming_review"].query("agent == '1'"))
    result = worlds.audit(frame, verdicts=first)
    (weak,) = result["gaming_overpayment"].itertuples()
    (finding,) = result["findings"].query("check == 'overpayment'").to_dict("records")
    assert weak.precision == pytest.approx(1 - weak.lower_bound / weak.estimate) and weak.precision > 0.2
    assert [told["kind"] for told in params_of(finding)["then"][1:]] == ["gaming.more_cases", "gaming.more_cases_drawn"]

    larger = result["gaming_review"].query("agent == '1'")
    added = larger.query("not has_verdict")
    assert len(added) == weak.n_more and set(larger["row"]) - set(added["row"]) == set(first["row"])
    waiting = worlds.audit(frame, verdicts=pd.concat([first, larger]))["gaming_overpayment"]
    assert waiting.query("in_total")["lower_bound"].tolist() == [weak.lower_bound]

    (both,) = overpayments(read_verdicts(pd.concat([first, filled_in(added)])))
    (at_once,) = overpayments(read_verdicts(filled_in(larger)))
    assert both.is_complete and both.lower_bound == at_once.lower_bound
    assert both.precision < weak.precision
    done = worlds.audit(frame, verdicts=filled_in(larger), precision=0.5)
    assert set(done["gaming_review"]["agent"]) == {"0"}
