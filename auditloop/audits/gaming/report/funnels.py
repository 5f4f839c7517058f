"""A funnel plot for each peer group, with the limit that decides a flag.

Each agent is drawn on the test on which it comes closest to its own limit. Its precision is the median agent's limit
over its own, so one curve passes through every agent's limit, and an agent is above it exactly if it stands out.
"""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from auditloop.audits.gaming.report.ranking_charts import FUNNEL_POINTS, MAX_LABELS, point, rate_format
from auditloop.audits.gaming.report.wording import GamingWording
from auditloop.reports.kit import charts
from auditloop.reports.kit.charts import Axis
from auditloop.reports.kit.view import Row

MAX_FUNNELS = 24
MAX_POINTS = 150  # of one plot, on each side of the limit
NEAR = 0.9  # of its limit; the curve has a vertex at such an agent, so that it passes on the right side
NOT_FLAGGED, FLAGGED, WITHHELD, CHEAPER = SERIES = (
    "not flagged",
    "flagged",
    "flagged, may be honest",
    "cleared: it pays less",
)
_TESTS = {"excess": "excess_limit", "own_excess": "own_limit"}


class _Tested(NamedTuple):
    row: Row
    excess: float
    limit: float

    @property
    def of_limit(self) -> float:
        return self.excess / self.limit


@dataclass(frozen=True)
class Funnel:
    points: list[Row]
    limit: list[Row]  # the vertices of the curve, from left to right


def funnel_plots(wording: GamingWording, summaries: list[Row]) -> Row:
    """Those with flags come first. Every peer group has one before any has a second."""
    with_limits = _with_limits(wording)
    n_before: Counter[str | None] = Counter()
    turns = []
    for summary in sorted(summaries, key=lambda summary: -summary["n_flagged"]):
        group = summary["peer_group"]
        if (summary["outcome"], group) in with_limits:
            turns.append((n_before[group], summary))
            n_before[group] += 1
    turns.sort(key=lambda turn: turn[0])
    chosen = [summary for _, summary in turns[:MAX_FUNNELS]]
    chosen.sort(key=lambda summary: -summary["n_flagged"])
    drawn = [_chart(wording, summary) for summary in chosen]
    return {"charts": list(filter(None, drawn)), "more": len(turns[MAX_FUNNELS:])}


def _with_limits(wording: GamingWording) -> set[tuple[str, str | None]]:
    """The outcomes and peer groups."""
    if not wording.has_flag_limits:
        return set()
    agents = wording.source.read("gaming_agents")
    has_limit = pc.or_(agents["excess_limit"].is_valid(), agents["own_limit"].is_valid())
    pairs = agents.select(["outcome", "peer_group"]).filter(has_limit)
    distinct_pairs = pairs.group_by(pairs.column_names).aggregate([])
    return {(pair["outcome"], pair["peer_group"]) for pair in distinct_pairs.to_pylist()}


def _chart(wording: GamingWording, summary: Row) -> charts.Chart | None:
    funnel = funnel_of(wording, summary)
    if funnel is None:
        return None
    title = wording.quoted_outcome(summary["outcome"])
    if summary["peer_group"]:
        title += f", within {wording.peers(summary['peer_group'])}"
    precisions = [drawn["x"] for drawn in funnel.points + funnel.limit]
    like_its_peers = [point("peers", min(precisions), 0), point("peers", max(precisions), 0)]
    return charts.scatter(
        title,
        funnel.points,
        Axis("Precision of its rate (the median agent's is 1)", zero=False),
        Axis("Excess over its peers", rate_format(summary["binary"])),
        funnel.limit + like_its_peers,
    )


def funnel_of(wording: GamingWording, summary: Row) -> Funnel | None:
    """Without the agents whose figures are hidden or rounded."""
    source = wording.source
    rows = source.rows("gaming_agents", outcome=[summary["outcome"]], peer_group=[summary["peer_group"]])
    tested = list(filter(None, map(_on_closest_test, source.counted(rows))))
    if not tested:
        return None
    median_limit = float(np.median([agent.limit for agent in tested]))
    tested.sort(key=lambda agent: -agent.of_limit)
    past = [agent for agent in tested if agent.of_limit >= 1]
    drawn = past[:MAX_POINTS] + _thinned(tested[len(past) :])
    points = []
    for position, agent in enumerate(drawn):
        label = None
        if position < min(len(past), MAX_LABELS):
            label = wording.listed(agent.row["agent"])
        points.append(point(_series(agent), median_limit / agent.limit, agent.excess) | {"label": label})
    points.sort(key=lambda drawn: SERIES.index(drawn["series"]))
    return Funnel(points, _limit_curve(drawn, median_limit))


def _on_closest_test(row: Row) -> _Tested | None:
    tests = [_Tested(row, row[excess], row[limit]) for excess, limit in _TESTS.items() if row[limit]]
    return max(tests, key=lambda test: test.of_limit, default=None)


def _thinned(closest_first: list[_Tested]) -> list[_Tested]:
    stride = 1 + len(closest_first) // MAX_POINTS
    return closest_first[::stride]


def _series(agent: _Tested) -> str:
    row = agent.row
    if row["flagged"]:
        return WITHHELD if row["withheld"] else FLAGGED
    if row["cheaper"] and agent.of_limit >= 1:
        return CHEAPER
    return NOT_FLAGGED


def _limit_curve(drawn: list[_Tested], median_limit: float) -> list[Row]:
    """It stops above the highest agent, since the limit of a very small one would flatten the plot."""
    limits = [agent.limit for agent in drawn]
    highest = max(2 * median_limit, *(agent.excess for agent in drawn))
    widest = 1.1 * min(max(limits), highest)
    evenly = np.geomspace(min(limits) / 1.1, widest, FUNNEL_POINTS)
    near = [agent.limit for agent in drawn if NEAR < agent.of_limit < 1 / NEAR]
    vertices = sorted([*evenly.tolist(), *near], reverse=True)
    return [point("limit", median_limit / limit, limit) for limit in vertices]
