"""The monitor on simulated months. The readings are made as the audits make them, without storing runs."""

import numpy as np
import pandas as pd

from auditloop import Limit
from auditloop.audits import About, Reading, Watch
from auditloop.audits.fairness import audit_fairness
from auditloop.core.periods import Period
from auditloop.data.quality.people import sketch, sketch_sums
from auditloop.monitor.periods import MonitoredRun, WatchWithLimit
from auditloop.monitor.table import monitor_table
from auditloop.stats.sampling import Sampling
from honesty.population import Population
from honesty.trial import Trial, findings_of

ROWS_A_MONTH = 300
MONTH_OF_FALL = 19
GROUPS = ("a", "b")
N_AGENTS = 20
CASES_AN_AGENT = 150  # in a month


def steady_ratio(kind, seed, harm):
    """Any warning in 36 months at the limit, or by month 12 at 0.65. The interval must hold in every month."""
    ratio = 0.65 if harm else 0.8
    n_months = 12 if harm else 36
    population, frame = _months(kind, seed, [ratio] * n_months)
    months = _monitored(population, frame)
    has_warning = months["status"] == "warn"
    is_miss = (months["low"] > ratio) | (months["high"] < ratio)
    has_interval = months["low"].notna().any()
    trial = Trial(
        alarm=has_warning.any(),
        coverage=not is_miss.any() if has_interval else None,
    )
    return {
        "Monitor: impact ratio, 0.65": trial,
        "One test of the same 12 months": _single_test(population, frame, ratio),
    }


def _single_test(population, frame, ratio):
    """The fairness audit of the first year's rows at once, which is as much power as the monitor could have."""
    first_year = frame[frame["month"] <= 12].drop(columns="month")
    result = audit_fairness(first_year, roles=population.roles(decision="accepted", favourable=1))
    findings = findings_of(result, "impact_ratio").query("group == 'b'")
    return Trial.of({"findings": findings}, "impact_ratio", ratio)


def falling_ratio(kind, seed, harm):
    """Any change point in 36 steady months, or within six of a fall from 1 to 0.6."""
    ratios = _fall(months_after=6) if harm else [0.8] * 36
    months = _monitor_impact_ratio(kind, seed, ratios)
    trial = Trial(alarm=months["changed"].any())
    return {"Monitor: a fall from 1 to 0.6": trial}


def detection_months(seeds):
    """For the fall: the month in which it is detected, the onset then given, and the month of the first warning."""
    falls = []
    for seed in seeds:
        months = _monitor_impact_ratio("plain", seed, _fall(months_after=18))
        changed = months[months["changed"]]
        warned = months[months["status"] == "warn"]
        fall = {
            "detected": np.inf,
            "onset": np.inf,
            "warned": min(warned["period"], default=np.inf),
        }
        if len(changed):
            first = changed.iloc[0]
            fall["detected"] = first["period"]
            fall["onset"] = float(first["since"])
        falls.append(fall)
    return pd.DataFrame(falls)


def monitor_agents(seed, between_agent_sd, excess, n_months=24):
    """The monitor's rows for agents whose true rates vary around 0.2, of whom agent 0 also has an `excess`."""
    rng = np.random.default_rng(seed)
    true_rates = 0.2 + rng.normal(0, between_agent_sd, N_AGENTS)
    true_rates[0] += excess
    runs = []
    for month in range(1, n_months + 1):
        rates = rng.binomial(CASES_AN_AGENT, true_rates) / CASES_AN_AGENT
        watch = Watch(
            "excess",
            "",
            "outlier",
            _excess_readings(rates),
            as_percent=True,
            least=0.02,
            matters=0.13,
        )
        runs.append(_run(month, watch, Limit(max=0)))
    return _monitor(runs)


def _excess_readings(rates):
    """Each agent's rate less the median, whose own variance is pi / (2 k) of an agent's."""
    excesses = rates - np.median(rates)
    case_variance = np.maximum(rates * (1 - rates), 0.16)
    inflation = 1 + np.pi / (2 * N_AGENTS)
    standard_errors = np.sqrt(case_variance / CASES_AN_AGENT * inflation)
    readings = []
    for agent, excess in enumerate(excesses):
        about = About.one_group("agent", str(agent))
        reading = Reading(about, excess, CASES_AN_AGENT, error=standard_errors[agent])
        readings.append(reading)
    return readings


def _fall(months_after):
    before = [1] * (MONTH_OF_FALL - 1)
    return before + [0.6] * months_after


def _monitor_impact_ratio(kind, seed, ratios):
    return _monitored(*_months(kind, seed, ratios))


def _months(kind, seed, ratios):
    """From month 1. Where the data is clustered, people stay for several months."""
    n_months = len(ratios)
    population = Population(kind, ROWS_A_MONTH * n_months, seed)
    month = np.arange(population.n) * n_months // population.n
    if population.is_clustered:
        delay = population.rng.integers(3, size=population.n)
        month = (month + delay) % n_months
    base_rate = 0.1 if population.is_skewed else 0.4
    row_ratios = np.array(ratios)[month]
    accepted = population.bernoulli(base_rate * population.factor_for_b(row_ratios))
    return population, population.frame(thinned=accepted, accepted=accepted, month=month + 1)


def _monitored(population, frame):
    """Group b's rows of the monitor."""
    runs = []
    for number, rows in frame.groupby("month"):
        runs.append(_impact_ratio_run(number, rows, population.is_clustered))
    table = _monitor(runs)
    return table[table["group"] == "b"]


def _impact_ratio_run(month, rows, is_clustered):
    weight = rows["weight"].to_numpy()
    person = None
    people_sketch = None
    if is_clustered:
        person = rows["who"].to_numpy()
        people_sketch = sketch(sketch_sums(rows["who"], weight))
    in_b = rows["group"].to_numpy() == "b"
    accepted = rows["accepted"].to_numpy()
    tally = Sampling(weight, person).tally(in_b, len(GROUPS), accepted)
    highest = np.nanargmax(tally.rate)
    readings = []
    for code in np.flatnonzero(tally.n):
        reading = Reading(
            About.one_group("group", GROUPS[code]),
            tally.rate[code],
            tally.n[code],
            tally.size[code],
            is_reference=code == highest,
        )
        readings.append(reading)
    watch = Watch("impact_ratio", "", "ratio", readings)
    return _run(month, watch, Limit(min=0.8), people_sketch)


def _run(month, watch, limit, people_sketch=None):
    watched = WatchWithLimit("audit", watch, limit)
    period = Period(month, None)
    return MonitoredRun(str(month), period, 0, people_sketch, set(), [], [watched])


def _monitor(runs):
    table = monitor_table(runs).to_pandas()
    return table.astype({"period": int})
