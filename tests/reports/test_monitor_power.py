"""The monitor's false alarms, power and dates, on simulated months."""

import numpy as np
from honesty.studies import monitor


def warning_rate(harm):
    warned = []
    for seed in range(60):
        trial = monitor.steady_ratio("plain", seed, harm)["Monitor: impact ratio, 0.65"]
        warned.append(trial.alarm)
    return np.mean(warned)


def test_the_monitor_warns_of_a_ratio_of_two_thirds_within_a_year():
    assert warning_rate(harm=True) >= 0.8


def test_the_monitor_seldom_warns_at_the_limit_in_three_years():
    assert warning_rate(harm=False) <= 0.05


def test_a_fall_is_detected_within_six_months_and_dated():
    falls = monitor.detection_months(range(30))
    assert falls["detected"].median() <= falls["warned"].median() <= 24
    onset_error = (falls["onset"] - monitor.MONTH_OF_FALL).abs()
    assert (onset_error <= 1).mean() >= 0.7


def agents_warned_of(between_agent_sd, excess):
    """In each of 20 simulations."""
    warned = []
    for seed in range(20):
        rows = monitor.monitor_agents(seed, between_agent_sd, excess)
        warned.append(set(rows.query("status == 'warn'")["group"]))
    return warned


def test_pooling_does_not_make_ordinary_agents_stand_out():
    assert agents_warned_of(between_agent_sd=0.03, excess=0).count(set()) >= 18


def test_pooling_finds_a_small_excess():
    assert agents_warned_of(between_agent_sd=0, excess=0.06).count({"0"}) >= 18
