"""What the monitor says, and how the history shows it."""

import math
import re
from urllib.parse import unquote

import pytest
from markup import inside, items_of, text_of
from support import FAIRNESS, months

import auditloop
from auditloop.monitor.findings import finding_of, without_infinity
from auditloop.monitor.standing import BREACH_COLUMNS
from auditloop.monitor.table import MONITOR
from auditloop.reports.kit import charts

ROW = dict.fromkeys([*MONITOR.columns, *BREACH_COLUMNS, "finding", "currency"]) | {
    "period": "2024-09",
    "as_of": "2024-09",
    "unit": "ratio",
    "pooled_status": "undetermined",
    "key": "waiting.ratio|desk|north",
    "audit": "waiting",
    "check": "ratio",
    "subject": "north",
    "attribute": "desk",
    "group": "north",
    "measure": "ratio",
    "value": 0.7,
    "low": 0.55,
    "high": 0.85,
    "limit": 0.8,
    "limit_side": "min",
    "status": "undetermined",
    "pooled_from": "2024-07",
    "n_periods": 3,
}
AGENT = {"n_peers": 9, "limit_side": "max"}


@pytest.mark.parametrize(
    ("columns", "kind"),
    [
        ({}, "not_settled"),
        ({"pooled_status": "warn"}, "past_limit"),
        ({"pooled_status": "ok"}, "harm_ruled_out"),
        (AGENT, "may_stand_out"),
        (AGENT | {"pooled_status": "fail"}, "stands_out"),
        (AGENT | {"limit": None}, "too_few_peers"),
        (AGENT | {"reason_kind": "few_people"}, "not_a_warning"),
    ],
)
def test_each_verdict_is_a_kind_with_a_sentence(columns, kind):
    finding = finding_of(ROW | columns)
    verdict = finding.says.sequels[0]
    assert verdict.kind == f"monitor.{kind}"
    assert "0.70 (95% confidence interval: 0.55 to 0.85)" in finding.message


@pytest.mark.parametrize(
    ("columns", "direction", "words"),
    [
        ({"before": 0.83}, "worse", "It got worse in 2024-07"),
        ({"before": 0.5}, "better", "It improved in 2024-07"),
        ({"before": 0.83, "limit_side": "max"}, "better", "It improved in 2024-07"),
        ({"before": 0.9, "value": None}, "worse", "It got worse in 2024-07"),
        ({"before": 0.83, "value": None}, None, "It changed in 2024-07"),
        ({}, None, "It changed in 2024-07."),
    ],
)
def test_a_change_says_whether_it_is_for_better_or_worse(columns, direction, words):
    finding = finding_of(ROW | {"changed": True, "since": "2024-07"} | columns)
    assert finding.says.sequels[-1].params["direction"] == direction
    assert words in finding.message


def test_a_limit_of_zero_is_not_called_a_limit():
    gap = {"value": 0.03, "low": -0.01, "high": 0.07, "limit": 0.0, "limit_side": "max", "unit": "share"}
    message = finding_of(ROW | gap).message
    assert "cannot yet tell whether the true figure is above zero" in message and "limit" not in message


def test_an_interval_with_no_upper_end_is_a_bound():
    finding = finding_of(without_infinity(ROW | {"high": math.inf}))
    assert finding.high is None and "at least 0.55" in finding.message


def test_an_interval_between_two_gaps_is_still_drawn(chart_specs):
    lows = [1, 1, None, 2, None]
    points = [{"x": x, "y": low, "low": low, "high": low and 3} for x, low in enumerate(lows)]
    charts.curves("Ratio", points, charts.Axis("Period"), charts.Axis(""))
    (spec,) = chart_specs
    (bars,) = [layer for layer in spec["layer"] if layer["mark"]["type"] == "rule"]
    assert [point["x"] for point in spec["datasets"][bars["data"]["name"]]] == [3]


def test_the_history_links_each_month_and_draws_nothing_across_a_missing_one(project, chart_specs):
    frame = months([0.95] * 4 + [0.5] * 4, rows=2000)
    project.write(FAIRNESS, loans_csv=frame[frame["applied"] != "2023-03-01"]).backfill("2023-01", "2023-08")
    runs = auditloop.open_store(project.store).current
    assert "It got worse in 2023-05" in items_of(runs[-1].report)[0]

    home = project.store / "loans"
    table = inside((home / "index.html").read_text(), "tbody")[0]
    periods = [text_of(inside(row, "td")[0]) for row in inside(table, "tr")]
    assert periods == [f"2023-0{month}" for month in range(8, 0, -1)]
    links = [str(home / unquote(href)) for href in re.findall(r'href="([^"]+)"', table)]
    assert links == [run.report for run in reversed(runs)]

    points = [point for values in chart_specs[-1]["datasets"].values() for point in values if "series" in point]
    gaps = [point for point in points if point["y"] is None]
    assert {(point["x"], point["low"]) for point in gaps} == {("2023-03", None)}
    assert len({point["series"] for point in gaps}) == 2
