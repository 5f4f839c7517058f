"""The funnel plots as they are drawn, against the flags."""

import gaming_money as worlds
import numpy as np
import pandas as pd
import pytest
from support import FULL

from auditloop.audits.gaming.report import funnels
from auditloop.audits.gaming.report.wording import GamingWording
from auditloop.reports.kit.view import Source

SEEDS = range(10 if FULL else 1)


def claims(seed, n_groups=2):
    """Agents of very different sizes, of which one in seven reports from a little to much more than their peers."""
    rng = np.random.default_rng(seed)
    n_agents = 24 * n_groups
    agent = np.repeat(np.arange(n_agents), np.geomspace(25, 700, n_agents).astype(int))
    frame = pd.DataFrame({"agent": agent, "kind": agent % n_groups, "age": rng.integers(65, 95, len(agent))})
    frame["risk"] = rng.normal(rng.normal(0, 0.3, n_agents)[agent])
    raised = rng.uniform(0.1, 0.6, n_agents) * (np.arange(n_agents) % 7 == 3)
    frame["reported"] = rng.random(len(frame)) < 0.15 + 0.03 * frame["risk"] + raised[agent]
    return frame, rng


def wording_of(result, min_cell=11):
    config = {"gaming": {"agent": "agent", "peers": "kind"}, "report": {"min_cell": min_cell}}
    return GamingWording(Source(config, result.tables.__getitem__, result.tables))


def sides(result):
    """By series, how many marks are above the curve and how many are not."""
    wording = wording_of(result)
    marks = []
    for summary in wording.source.rows("gaming_summary"):
        funnel = funnels.funnel_of(wording, summary)
        if funnel:
            curve = pd.DataFrame(funnel.limit)
            points = pd.DataFrame(funnel.points)
            marks.append(points.assign(above=points["y"] >= np.interp(points["x"], curve["x"], curve["y"])))
    return pd.concat(marks).value_counts(["series", "above"]).to_dict()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "kind, min_excess", [("yes or no", None), ("yes or no", 0.3), ("amount", None), ("codes", None)]
)
def test_the_flagged_agents_and_no_others_are_above_the_curve(seed, kind, min_excess):
    frame, rng = claims(seed)
    if kind == "amount":
        frame["reported"] = rng.gamma(4, 1 + frame["reported"])
    elif kind == "codes":
        frame["code"] = np.where(frame.pop("reported"), "A", rng.choice(list("BCDEF"), len(frame)))
    result = worlds.audit(frame, seed, peers="kind", min_excess=min_excess, cases=0)
    agents = result["gaming_agents"]
    found = sides(result)
    assert set(found) == {(funnels.FLAGGED, True), (funnels.NOT_FLAGGED, False)}
    assert found[funnels.FLAGGED, True] == agents["flagged"].sum()
    on_own_cases = agents["flagged_on"].isin(["own cases", "both"])
    assert (agents["own_excess"] >= agents["own_limit"]).tolist() == on_own_cases.tolist()


def test_cleared_and_withheld_agents_are_marked_and_small_ones_are_not_drawn():
    rng = np.random.default_rng(0)
    cheaper = worlds.visits(rng, lambda level, draw: np.where((draw < 0.5) & (level > 2), level - 3, level))
    assert set(sides(worlds.audit(cheaper))) == {(funnels.CHEAPER, True), (funnels.NOT_FLAGGED, False)}

    frame, _ = claims(0, n_groups=1)
    frame["reported"] = rng.random(len(frame)) < 0.15 + 0.6 * frame["agent"].between(15, 19)
    crowd = worlds.audit(frame)
    assert sides(crowd)[funnels.WITHHELD, True] == 5
    wording = wording_of(crowd, min_cell=100)
    (summary,) = wording.source.rows("gaming_summary")
    assert len(funnels.funnel_of(wording, summary).points) == (frame["agent"].value_counts() >= 100).sum()


def test_every_peer_group_has_a_plot_before_any_has_two(monkeypatch):
    frame, rng = claims(0)
    frame["reported_too"] = frame["reported"] & (frame["kind"] == 0) | (rng.random(len(frame)) < 0.1)
    wording = wording_of(worlds.audit(frame, peers="kind", cases=0))
    monkeypatch.setattr(funnels, "MAX_FUNNELS", 2)
    plots = funnels.funnel_plots(wording, wording.source.rows("gaming_summary"))
    assert sorted(chart.title[-1] for chart in plots["charts"]) == ["0", "1"]
    assert plots["more"] == 2
