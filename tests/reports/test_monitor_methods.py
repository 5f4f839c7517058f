"""The monitor's statistics, against closed forms and simulations."""

import numpy as np
import pytest
from statsmodels.stats.contingency_tables import StratifiedTable

from auditloop.monitor.methods.alpha_spending import critical_value, spent_share
from auditloop.monitor.methods.change_point import segment
from auditloop.monitor.methods.confidence_sequence import confidence_sequence
from auditloop.monitor.methods.levels import Levels
from auditloop.monitor.methods.onset import HarmLimit, estimate_onset
from auditloop.monitor.methods.pooling import Observations, Panel, RunningTotals, mantel_haenszel_weight

N_PERIODS = 36
ALPHA = np.full(N_PERIODS, 0.05)


def totals_of(means):
    """Of independent periods whose means have a variance of 1."""
    ones = np.ones(means.shape)
    focal = Observations(value=means, variance=ones, max_bias=0 * ones, n=ones)
    return RunningTotals(Panel(focal, Observations.zero(ones), ones, "mean"), np.eye(N_PERIODS))


def noise():
    return np.random.default_rng(0).normal(size=(2000, N_PERIODS))


def test_a_pooled_ratio_is_mantel_and_haenszels():
    rng = np.random.default_rng(0)
    n = rng.integers(20, 400, (2, 1, 6))
    selected = rng.binomial(n, rng.uniform(0.2, 0.7, n.shape))
    focal, reference = map(Observations, selected / n, 1 / n, 0 * n, n)
    panel = Panel(focal, reference, mantel_haenszel_weight(*n), "proportion", is_ratio=True)
    pooled = RunningTotals(panel, np.eye(6)).point_estimate(np.zeros((1, 6), dtype=int))
    strata = np.stack([selected[:, 0], (n - selected)[:, 0]], axis=1)
    assert pooled[0, -1] == pytest.approx(StratifiedTable(strata).riskratio_pooled)


def test_a_random_walk_crosses_the_critical_values_as_often_as_alpha_is_spent():
    looks = np.arange(1, N_PERIODS + 1)
    alpha = 1 / 16
    z = critical_value(looks[None], looks[None], np.full(N_PERIODS, alpha))
    walks = np.random.default_rng(0).normal(size=(100_000, N_PERIODS)).cumsum(axis=1) / np.sqrt(looks)
    has_crossed = np.maximum.accumulate(walks > z, axis=1)
    assert has_crossed.mean(axis=0) == pytest.approx(alpha * spent_share(looks), abs=0.002)


def test_the_confidence_sequence_covers_in_all_periods_at_once():
    means = noise()
    ends = confidence_sequence(totals_of(means), np.zeros(means.shape, dtype=int), Levels(ALPHA, ALPHA, "max"))
    always_covers = ((ends.low < 0) & (ends.high > 0)).all(axis=1)
    assert 0.95 <= always_covers.mean() < 0.975


@pytest.mark.parametrize("shift", [0, 3])
def test_a_change_is_found_and_dated_and_none_is_made_up(shift):
    means = noise()[:500] + shift * (np.arange(N_PERIODS) >= 18)
    segments = segment(totals_of(means), ALPHA, [True] * N_PERIODS, lambda change, period: True)
    dates = segments.start[:, -1]
    if shift:
        assert (np.abs(dates - 18) <= 1).mean() > 0.9
    else:
        assert 0 < (dates > 0).mean() <= 0.05


def binomial_side(rng, rates, n):
    """300 series."""
    n = np.full((300, len(rates)), n)
    return Observations(rng.binomial(n, rates) / n, 1 / n, 0.0 * n, n)


def onsets(panel, limit):
    n_periods = panel.weight.shape[1]
    totals = RunningTotals(panel, np.eye(n_periods))
    segments = segment(totals, np.full(n_periods, 0.002), [True] * n_periods, lambda change, period: True)
    return estimate_onset(totals, segments, limit, np.zeros(panel.weight.shape, dtype=bool))


def ratio_onsets(ratios):
    rng = np.random.default_rng(0)
    focal = binomial_side(rng, 0.4 * np.array(ratios), 250)
    reference = binomial_side(rng, [0.4] * len(ratios), 250)
    panel = Panel(focal, reference, focal.n / 2, "proportion", is_ratio=True)
    return onsets(panel, HarmLimit(np.full(len(ratios), 0.8), "min"))


@pytest.mark.parametrize(
    ("ratios", "truth"),
    [
        pytest.param([0.65] * 12, 0, id="steady"),
        pytest.param([1] * 6 + [0.65] * 6, 6, id="mid-year"),
        pytest.param([1] * 2 + [0.65] * 10, 2, id="early"),
        pytest.param([0.65] * 6 + [0.3] * 6, 0, id="steady, then worse"),
        pytest.param([0.55] * 6 + [1] * 6, 0, id="steady, then fixed"),
        pytest.param([1] * 3 + [0.55] * 5 + [1] * 4, 3, id="begun, then fixed"),
        pytest.param([0.55] * 4 + [1] * 4 + [0.55] * 4, 8, id="fixed, then begun again"),
    ],
)
def test_the_onset_of_a_groups_harm_is_found_within_a_period(ratios, truth):
    error = np.abs(ratio_onsets(ratios)[:, -1] - truth)
    assert (error <= min(truth, 1)).mean() >= 0.85


@pytest.mark.parametrize("truth", [0, 5])
@pytest.mark.parametrize(("expected", "before", "after"), [(0.1, 0.1, 2), (1, 1, 5), (200, 230, 300)])
def test_the_onset_of_an_agents_excess_is_found_for_rare_codes_and_after_an_ordinary_excess(
    expected, before, after, truth
):
    rng = np.random.default_rng(0)
    reports = np.where(np.arange(12) < truth, before, after)
    focal = binomial_side(rng, reports / 2000, 2000)
    peers = binomial_side(rng, [expected / 2000] * 12, 40_000)
    found = onsets(Panel(focal, peers, focal.n, "count"), HarmLimit(np.zeros(12), "max", ordinary_share=0.5))
    error = np.abs(found[:, -1] - truth)
    assert (error <= min(truth, 1)).mean() >= 0.8


def test_an_onset_rests_on_no_later_period():
    def onsets_of(means):
        totals = totals_of(means)
        segments = segment(totals, ALPHA, [True] * N_PERIODS, lambda change, period: True)
        return estimate_onset(totals, segments, HarmLimit(np.zeros(N_PERIODS), "max"), means > 2)

    means = noise()[:100] + 2 * (np.arange(N_PERIODS) >= 6)
    found = onsets_of(means)
    means[:, 12:] *= -3
    assert (found[:, :12] == onsets_of(means)[:, :12]).all()
    assert (found <= np.arange(N_PERIODS)).all()
