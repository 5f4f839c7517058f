"""The table of docs/benchmarks.md, on few seeds: false alarms and coverage are held to their nominal rates.

Each count is judged by an exact one-sided binomial test. A cell has too few trials to show anything but a gross fault,
so trials are also pooled: by finding, by kind of data, and over the whole table. The pools are approximate, since the
findings of one study share their data. Without AUDITLOOP_TEST_FULL, the false alarms that fail are 4 of a cell's 6,
6 of a finding's 30, 18 of a kind's 150, and 58 of all 750.
"""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from honesty.population import KINDS
from honesty.studies import STUDIES
from honesty.table import simulate
from scipy.stats import binom
from support import FULL

pytestmark = pytest.mark.xdist_group("honesty")  # so that the pooled test finds every study's trials in the cache

NOMINAL_RATE = 0.05  # of false alarms, and of intervals that miss the truth
MIN_POWER = 0.5  # on plain data
# Of a cell's trials. On harder data an audit may give no estimate, as when labels agree so closely with decisions that
# they look filled in. On plain data it never may.
MAX_ABSTENTIONS = 0.25
# Trials for each kind of data. Those with harm add to coverage, and on plain data give the power.
N_NULL = 40 if FULL else 6
N_HARMED = 40 if FULL else 1
N_HARMED_PLAIN = 40 if FULL else 4
# Significance levels, which are lower where there are more tests.
CELL_LEVEL = 0.0001
FINDING_LEVEL = 0.005
POOL_LEVEL = 0.001

WITHOUT_ALARM = {"A group's AUC", "A group's KS", "TPR from a holdout"}
WITHOUT_INTERVAL = {
    "A less discriminatory model",
    "Bias: base",
    "Bias: class conditional",
    "Bias: noisy labels",
    "Bias: dynamic",
    "Recourse gap in a subgroup",
    "Monitor: a fall from 1 to 0.6",
    "Monitor: gap in AUC, 0.15",
    "Monitor: drift, PSI 0.3",
}
SLOW = {"alternatives", "gaming", "recourse"}


@cache
def trials_of(study):
    cells = []
    for kind in KINDS:
        n_harmed = N_HARMED_PLAIN if kind == "plain" else N_HARMED
        cells.append(simulate(study, kind, False, N_NULL))
        cells.append(simulate(study, kind, True, n_harmed))
    return pd.concat(cells, ignore_index=True)


def alarms(trials, harm):
    has_alarm = ~trials["finding"].isin(WITHOUT_ALARM)
    return trials.loc[has_alarm & (trials["harm"] == harm), "alarm"]


def misses(trials):
    """NaN where an interval is due and absent, unless its cell is allowed that many abstentions."""
    due = trials[~trials["finding"].isin(WITHOUT_INTERVAL)]
    is_absent = due["coverage"].isna()
    absent_share = is_absent.groupby([due["finding"], due["kind"]]).transform("mean")
    is_excused = is_absent & (due["kind"] != "plain") & (absent_share <= MAX_ABSTENTIONS)
    return 1 - due.loc[~is_excused, "coverage"]


def assert_nominal(trials, level, name):
    counted = {"false alarms": alarms(trials, harm=False), "missed intervals": misses(trials)}
    for what, events in counted.items():
        assert events.notna().all(), f"{name}: NaN among the {what}"
        most = binom.isf(level, len(events), NOMINAL_RATE)
        assert events.empty or events.sum() <= most, f"{name}: {events.sum():g} {what} in {len(events)} trials"


def assert_each_finding_is_sound(trials):
    for finding, of_finding in trials.groupby("finding"):
        assert_nominal(of_finding, FINDING_LEVEL, finding)
        for kind, cell in of_finding.groupby("kind"):
            assert_nominal(cell, CELL_LEVEL, f"{finding}, {kind}")
        if finding not in WITHOUT_ALARM:
            power = alarms(of_finding.query("kind == 'plain'"), harm=True).mean(skipna=False)
            assert power >= MIN_POWER, f"{finding}: a power of {power:g}"


def study_cases():
    for study in STUDIES:
        marks = [pytest.mark.slow] if FULL or study.__name__ in SLOW else []
        yield pytest.param(study, id=study.__name__, marks=marks)


@pytest.mark.parametrize("study", list(study_cases()))
def test_false_alarms_are_rare_intervals_cover_and_planted_harm_is_found(study):
    trials = trials_of(study)
    assert not trials.empty
    assert_each_finding_is_sound(trials)


@pytest.mark.slow
def test_pooled_over_all_findings_false_alarms_and_coverage_are_nominal():
    trials = pd.concat(map(trials_of, STUDIES), ignore_index=True)
    assert set(trials["finding"]) > WITHOUT_ALARM | WITHOUT_INTERVAL
    assert_nominal(trials, POOL_LEVEL, "all")
    for kind, of_kind in trials.groupby("kind"):
        assert_nominal(of_kind, POOL_LEVEL, kind)


@pytest.mark.parametrize(
    ("column", "where", "every", "value", "complaint"),
    [
        ("alarm", "not harm", 5, 1, "Made up: .* false alarms in"),
        ("alarm", "not harm and kind == 'small'", 1.5, 1, "false alarms in"),
        ("coverage", "not harm", 4, 0, "missed intervals in"),
        ("alarm", "harm", 1, 0, "a power of 0"),
        ("alarm", "not harm", 1000, np.nan, "NaN among the false alarms"),
        ("coverage", "kind == 'plain'", 1000, np.nan, "NaN among the missed intervals"),
        ("coverage", "kind == 'small'", 3, np.nan, "NaN among the missed intervals"),
        ("alarm", "harm", 1000, np.nan, "a power of nan"),
    ],
)
def test_these_checks_fail_on_a_faulty_finding(column, where, every, value, complaint):
    null = pd.DataFrame({"kind": np.repeat(KINDS, N_NULL), "harm": False, "alarm": 0.0})
    harmed = pd.DataFrame({"kind": ["plain"] * N_HARMED_PLAIN, "harm": True, "alarm": 1.0})
    trials = pd.concat([null, harmed], ignore_index=True).assign(finding="Made up", coverage=1.0)
    assert_each_finding_is_sound(trials)
    rows = trials.query(where).index
    faulty = rows[np.arange(0, len(rows), every).astype(int)]
    trials.loc[faulty, column] = value
    with pytest.raises(AssertionError, match=complaint):
        assert_each_finding_is_sound(trials)
