"""What opens a breach, what dates it, and what closes it. Each month has exactly its ratio, on a rate of 0.4."""

import pytest

from auditloop import Limit
from auditloop.audits import About, Findings, Reading, RunSettings, Watch
from auditloop.core.periods import Period
from auditloop.monitor.periods import MonitoredRun, WatchWithLimit
from auditloop.monitor.review import review
from auditloop.monitor.standing import assess, standing_table
from auditloop.stats.mover import mover_ratio_interval
from auditloop.stats.proportions import wilson_estimate

KEY = "fairness.impact_ratio|sex|female"
DATA = {"decision": "approved", "favourable": 1, "score": {"column": "score", "favourable": "high"}}
BAD, GOOD = 0.55, 1.0


def month(ratio, rows=4000, least=0.8, severity="warn", model=None, fairness=None, **data):
    limits = {"fairness.impact_ratio": {"min": least, "severity": severity}}
    config = {"data": DATA | data, "fairness": fairness or {}, "limits": limits}
    return ratio, rows // 2, Limit(min=least, severity=severity), RunSettings(config, {}, model and (model, None))


def runs_of(*months):
    runs = []
    for number, (ratio, n, limit, settings) in enumerate(months, 1):
        findings = Findings("fairness", {"impact_ratio": limit})
        readings = [Reading(About.one_group("sex", "male"), 0.4, n, n, is_reference=True)]
        if ratio is not None:
            women = About.one_group("sex", "female")
            interval = mover_ratio_interval(wilson_estimate(0.4 * ratio * n, n), wilson_estimate(0.4 * n, n))
            findings.judge("impact_ratio", women, "A ratio.", ratio, *map(float, interval), unit="ratio", n=n)
            readings.append(Reading(women, 0.4 * ratio, n, n))
        watched = [WatchWithLimit("fairness", Watch("impact_ratio", "impact ratio", "ratio", readings), limit)]
        rows = [finding.as_row() for finding in findings]
        runs.append(MonitoredRun(str(number), Period(number, None), 0, None, {"fairness"}, rows, watched, settings))
    return runs


def standing(*months):
    (row,) = standing_table(assess(runs_of(*months)).standings()).to_pylist()
    return row


def news(*months):
    runs = runs_of(*months)
    told = []
    for end in range(1, len(runs) + 1):
        counts = review(runs[:end]).counts
        told.append("".join(kind for kind, count in counts.items() if count))
    return told


def of(row, *columns):
    return tuple(row[column] for column in columns)


def test_a_harm_is_new_once_goes_on_and_clears_after_its_fix():
    year = [month(GOOD)] * 3 + [month(BAD)] * 3 + [month(GOOD)] * 2
    assert news(*year) == ["", "", "", "new", "ongoing", "ongoing", "cleared", ""]
    assert of(standing(*year[:6]), "status", "onset", "onset_kind", "first_period") == ("warn", "4", "change", "4")
    fixed = standing(*year)
    assert of(fixed, "status", "onset", "closed", "ending") == ("ok", "4", "7", "within_limit")
    assert of(fixed, "breach_value", "value") == pytest.approx((BAD, GOOD))


def test_a_harm_that_only_the_pool_shows_is_dated_to_the_first_period():
    row = standing(*[month(0.65, rows=300)] * 10)
    assert of(row, "status", "onset", "onset_kind") == ("warn", "1", "first_period")
    assert int(row["opened"]) > 2


def test_a_harm_that_gets_worse_keeps_its_onset():
    row = standing(*[month(0.65)] * 4, *[month(0.3)] * 3)
    assert of(row, "onset", "first_period") == ("1", "5")


def test_a_second_breach_has_its_own_onset():
    row = standing(month(BAD), month(GOOD), month(GOOD), month(BAD))
    assert of(row, "status", "opened", "onset") == ("warn", "4", "4")


def test_a_good_past_does_not_clear_a_breach_and_later_good_months_do():
    past = [month(GOOD, rows=300)] * 30
    bad = [month(0.5, rows=300), month(0.75, rows=300)]
    assert news(*past[:20], *bad)[-2:] == ["new", "ongoing"]
    assert standing(*past, *bad, *past[:12])["status"] == "ok"


def test_a_good_past_does_not_vouch_for_a_month_that_looks_bad():
    assert standing(*[month(GOOD)] * 6, month(0.7, rows=100))["status"] == "undetermined"
    assert standing(*[month(GOOD)] * 6, month(GOOD, rows=100))["status"] == "ok"


@pytest.mark.parametrize("later", [month(GOOD, rows=20), month(None)], ids=["too small", "absent"])
def test_a_month_that_cannot_tell_clears_nothing(later):
    assert news(month(BAD), later) == ["new", "ongoing"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"fairness": {"basis": "score"}}, "fairness.basis"),
        ({"favourable": 0}, "data.favourable"),
        ({"decision": "booked"}, "data.decision"),
        ({"bins": {"sex": [1]}}, "data.bins"),
        ({"fairness": {"reference": {"sex": "male"}}}, "fairness.reference"),
    ],
)
def test_another_measurement_starts_a_segment_and_clears_nothing(change, cause):
    year = [month(BAD)] * 2 + [month(GOOD, **change)] * 2
    assert news(*year) == ["new", "ongoing", "ongoing", "ongoing"]
    assert of(standing(*year), "status", "held_by", "last_period") == ("warn", cause, "2")
    last = assess(runs_of(*year)).monitor.to_pylist()[-1]
    assert of(last, "segment", "segment_cause", "n_periods", "value", "changed") == ("3", cause, 2, GOOD, False)
    assert news(*year, month(GOOD))[-1] == "cleared"


@pytest.mark.parametrize(
    "change",
    [
        {"fairness": {"basis": "decision", "controls": ["income"], "min_share": 0.1}},
        {"favourable": {"decision": ["1"], "label": 0}},
        {"bins": {"age": [40]}, "path": "elsewhere.csv"},
        {"model": "first named now"},
    ],
)
def test_a_setting_that_leaves_the_measurement_alone_leaves_the_pool_whole(change):
    last = assess(runs_of(month(BAD), month(BAD, **change))).monitor.to_pylist()[-1]
    assert of(last, "segment", "n_periods") == (None, 2)


def test_a_good_score_does_not_dilute_the_decisions_that_follow():
    row = standing(*[month(0.95, fairness={"basis": "score"})] * 7, *[month(0.7)] * 2)
    assert of(row, "status", "onset", "onset_kind", "first_period") == ("warn", "8", "new_settings", "8")
    assert row["value"] == pytest.approx(0.7)


def test_a_new_model_starts_a_segment_and_its_evidence_counts():
    old = [month(BAD, model="a")] * 3
    assert news(*old, month(GOOD, model="b"))[-1] == "cleared"
    assert news(*old, month(GOOD, rows=40, model="b"))[-1] == "ongoing"
    row = standing(*[month(GOOD, model="a")] * 3, *[month(0.65, rows=600, model="b")] * 4)
    assert of(row, "status", "onset", "onset_kind") == ("warn", "4", "new_model")


def test_a_looser_limit_clears_nothing_and_a_fix_under_it_does():
    year = [month(0.65)] * 2 + [month(0.65, least=0.5)] * 2
    assert of(standing(*year), "status", "held_by") == ("warn", "limits")
    assert news(*year, month(GOOD, least=0.5))[-1] == "cleared"


def test_an_open_breach_has_the_severity_that_is_configured_now():
    assert standing(month(BAD, severity="fail"), month(None, severity="warn"))["status"] == "warn"


def test_the_monitors_table_has_the_standing_of_each_period():
    rows = assess(runs_of(month(GOOD), month(BAD), month(GOOD, rows=20))).monitor.to_pylist()
    assert [row["standing"] for row in rows] == ["ok", "warn", "warn"]


def test_a_breach_that_is_held_open_still_tells_of_the_improvement_before():
    year = [month(0.3)] * 4 + [month(0.82)] * 2 + [month(GOOD, fairness={"basis": "score"})]
    row = standing(*year)
    assert of(row, "status", "held_by", "improved") == ("warn", "fairness.basis", "5")
    assert "It improved in 5" in row["message"]
