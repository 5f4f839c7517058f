"""The chart and grids of each story in the recourse section."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any

import pyarrow.compute as pc

from auditloop.audits.recourse.report.stories import RecourseStory, gap_interval, top_stories
from auditloop.core.wording.figures import NOTHING, count, number, percent, span, words
from auditloop.core.wording.names import capital
from auditloop.reports.kit import charts
from auditloop.reports.kit.charts import Axis
from auditloop.reports.kit.view import Grid, IntervalCell, Row, Source, having, plain

MAX_POINTS = 60  # of a curve
SHOWN_ACTIONS = 3  # for each group
RANKED_STORIES = 5
Columns = dict[str, Callable[[Row], Any]]


@dataclass(frozen=True)
class StoryCard:
    story: RecourseStory
    status: str
    interval: str  # of its gap
    n_folded: int  # the redundant subgroups that it stands for
    sizes: list[str]
    chart: charts.Chart | None
    actions: Grid


def story_cards(source: Source, attribute: str, most: int) -> list[StoryCard]:
    """Of the stories whose findings may be shown."""
    statuses = {}
    limits = {}
    for finding in source.rows("findings"):
        statuses[finding["key"]] = source.status_of(finding)
        limits[finding["key"]] = finding["limit"]
    stories = []
    for story in top_stories(source, attribute, most):
        if story.key in statuses:
            stories.append(story)
    curves = _rows_of(source, "recourse_curves", attribute, stories)
    is_of_attribute = pc.field("attribute") == attribute
    significant = source.read("recourse_stories").filter(is_of_attribute)
    n_folded = Counter(significant["folded_into"].to_pylist())
    cards = []
    for story in stories:
        subgroup = story.row["subgroup"]
        card = StoryCard(
            story=story,
            status=statuses[story.key],
            interval=gap_interval(story.row["ci_low"], story.row["ci_high"], limits[story.key]),
            n_folded=n_folded[subgroup],
            sizes=_sizes(story),
            chart=_ecd_chart(story, having(curves, subgroup=subgroup)),
            actions=_actions_grid(source, story),
        )
        cards.append(card)
    return cards


def _rows_of(source: Source, table: str, attribute: str, stories: list[RecourseStory]) -> list[Row]:
    return source.rows(
        table,
        attribute=[attribute],
        subgroup=[story.row["subgroup"] for story in stories],
    )


def ranks_grid(source: Source, attribute: str, cards: list[StoryCard]) -> Grid:
    """One row a definition, and one column for each of the first stories."""
    stories = [card.story for card in cards[:RANKED_STORIES]]
    scores = _rows_of(source, "recourse_scores", attribute, stories)
    false_discovery_rate = source.config["recourse"]["false_discovery_rate"]
    columns: Columns = {"Definition": plain("definition")}
    rows: dict[str, Row] = {}
    for story in stories:
        subgroup = story.row["subgroup"]
        header = f"Story {story.row['rank']}"
        columns[header] = plain(header)
        for score in having(scores, subgroup=subgroup):
            definition = _definition(score)
            row = rows.setdefault(definition, {"definition": definition})
            row[header] = _rank(score, false_discovery_rate)
    return source.grid(list(rows.values()), columns)


def _definition(score: Row) -> str:
    name = words(score["definition"])
    viewpoint = score["viewpoint"]
    parameter = score["parameter"]
    if parameter is None:
        return f"{name} ({viewpoint})"
    return f"{name} ({viewpoint}, {number(parameter)})"


def _rank(score: Row, false_discovery_rate: float) -> str:
    if score["rank"] is None:
        return NOTHING
    rank = count(score["rank"])
    if score["q_value"] <= false_discovery_rate:
        rank += "*"
    return rank


def _sizes(story: RecourseStory) -> list[str]:
    sizes = []
    for size in story.compared_sizes:
        n_members = size["n_members"]
        n_scored = size["n"]
        coverage = percent(size["coverage"])
        who = story.who(size["group"])
        text = f"{coverage} of refused people among {who} ({count(n_members)} people"
        if n_scored < n_members:
            text += f", of whom {count(n_scored)} were tested"
        sizes.append(f"{text})")
    return sizes


def _ecd_chart(story: RecourseStory, curves: list[Row]) -> charts.Chart | None:
    """Each group's effectiveness-cost distribution, marked at the story's cost."""
    points = []
    for group in reversed(story.groups):
        curve = having(curves, group=group)
        for cost, share in _ecd_line(story, curve):
            point = {
                "x": cost,
                "y": share,
                "series": story.who(group),
            }
            points.append(point)
    return charts.curves(
        "Who gets accepted, as larger changes are allowed",
        points,
        Axis("Largest change allowed, in its assumed cost"),
        Axis("Share who get accepted", ".0%", domain=[0, 1]),
        steps=True,
        marks=having(points, x=story.row["cost"]),
    )


def _ecd_line(story: RecourseStory, curve: list[Row]) -> Iterator[tuple[float, float]]:
    """Thinned to about MAX_POINTS, from the origin to a little past the last cost."""
    is_macro = story.row["viewpoint"] == "macro"
    column = "n_best_action" if is_macro else "n_with_recourse"
    marked_cost = story.row["cost"]
    n_points = len(curve)
    stride = math.ceil(n_points / MAX_POINTS)
    cost = 0.0
    share = 0.0
    yield cost, share
    for position, point in enumerate(curve, 1):
        cost = point["cost"]
        share = point[column] / point["n"]
        is_needed = cost == marked_cost or position == n_points
        if is_needed or position % stride == 0:
            yield cost, share
    yield cost * 1.1, share


def _actions_grid(source: Source, story: RecourseStory) -> Grid:
    """The actions that do most for either group, cheapest first."""

    def change(action: str) -> str:
        return capital(story.change(action))

    columns: Columns = {
        "Change": plain("action", change),
        "Cost": plain("cost", number),
    }
    actions = []
    for group in story.groups:
        header = f"Works for {story.who(group)}"
        columns[header] = partial(_effectiveness, story, group)
        actions += story.best_actions(group, SHOWN_ACTIONS)
    worse, _ = story.groups
    rows = []
    for action in dict.fromkeys(actions):
        rows.append(story.result_of(action, worse))
    rows.sort(key=itemgetter("cost"))
    return source.grid(rows, columns)


def _effectiveness(story: RecourseStory, group: str, row: Row) -> IntervalCell:
    result = story.result_of(row["action"], group)
    n_flipped = count(result["n_flipped"])
    n = count(result["n"])
    share = percent(result["effectiveness"])
    return IntervalCell(
        value=f"{n_flipped} of {n}: {share}",
        interval=span(result["ci_low"], result["ci_high"]),
    )
