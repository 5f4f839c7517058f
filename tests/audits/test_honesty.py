"""The table of docs/benchmarks.md, on few seeds: no more false alarms, and no less coverage, than those allow."""

import numpy as np
import pytest
from honesty import monitoring
from honesty.draws import KINDS
from honesty.table import STUDIES, measure
from scipy.stats import binom
from support import FULL

SEEDS = 40 if FULL else 4


@pytest.mark.parametrize("study", STUDIES, ids=lambda study: study.__name__)
def test_false_alarms_are_rare_intervals_hold_and_planted_harm_is_found(study):
    for finding, own in measure([study], KINDS, SEEDS).groupby("finding"):
        n = len(KINDS) * SEEDS
        assert not own["false"].mean() * n > binom.isf(0.002, n, 0.05), finding
        assert not (1 - own["covered"].mean()) * 2 * n > binom.isf(0.002, 2 * n, 0.07), finding
        assert not own["power"].iloc[0] < 0.5, finding


def test_the_monitor_warns_of_a_ratio_of_two_thirds_within_a_year():
    assert np.mean([monitoring.steady("plain", seed, True).popitem()[1].alarm for seed in range(60)]) >= 0.8


def test_the_monitor_seldom_warns_at_the_limit_in_three_years():
    assert np.mean([monitoring.steady("plain", seed, False).popitem()[1].alarm for seed in range(60)]) <= 0.05


def test_a_fall_is_found_within_six_months_and_dated():
    falls = monitoring.dating(range(30))
    assert falls["found"].median() <= falls["warned"].median() <= 24
    assert ((falls["dated"] - 19).abs() <= 1).mean() >= 0.7


def test_pooling_finds_a_small_excess_and_does_not_make_ordinary_agents_stand_out():
    def warned(spread, excess):
        return [set(monitoring.agents(seed, spread, excess).query("status == 'warn'")["group"]) for seed in range(20)]

    assert sum(map(bool, warned(0.03, 0))) <= 2
    assert warned(0, 0.06).count({"0"}) >= 18
