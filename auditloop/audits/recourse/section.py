"""The charts and grids of the recourse section. Its words are in section.html."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import pyarrow.compute as pc

from auditloop.audits.recourse.findings import about_story
from auditloop.core.values import quoted
from auditloop.reports.kit import charts
from auditloop.reports.kit.charts import Axis
from auditloop.reports.kit.view import (
    MAX_PARTS,
    NOTHING,
    Row,
    Source,
    chance,
    count,
    distinct,
    group_name,
    having,
    number,
    percent,
    plain,
    ranged,
    text,
    words,
    yes_no,
)

MAX_STORIES = 24  # in all
MAX_POINTS = 60
MAX_GROUPS = 25
SHOWN_ACTIONS = 3
RANKED_STORIES = 5


def build(source: Source) -> Row:
    groups = source.rows("recourse_groups")
    attributes = distinct(groups, "attribute")
    each = min(source.config["recourse"]["top"], MAX_STORIES // len(attributes[:MAX_PARTS]))
    features = source.rows("recourse_features")
    return {
        "parts": [_part(source, name, having(groups, attribute=name), each) for name in attributes[:MAX_PARTS]],
        "more_parts": len(attributes[MAX_PARTS:]),
        "told": [row["key"] for row in source.rows("findings", audit=["recourse"], check=["gap"]) if row["group"]],
        "fixed": [row["feature"] for row in features if row["fixed"]][:50],
        "special": [f"{row['feature']} ({row['special']})" for row in features if row.get("special")][:50],
        "features": source.grid(
            [row for row in features if not row["fixed"]],
            {
                "Feature": plain("feature"),
                "Charged": lambda row: {"flat": "for any change", "steps": "per step", "distance": "per unit"}[
                    row["cost"]
                ],
                "Cost": lambda row: f"{row['weight']:.3g}",
                "Only": plain("direction"),
                "Largest step": plain("max_step", number),
            },
            labels=2,
        ),
    }


def _items(as_json: str, link: str) -> list[str]:
    return [f"{text(name, 60)}{link}{text(value, 60)}" for name, value in json.loads(as_json).items()]


def _part(source: Source, attribute: str, groups: list[Row], most: int) -> Row:
    told = source.rows("recourse_stories", attribute=[attribute], rank=range(1, most + 1))
    told = source.shown(row | {"n": min(row["n"], row["favoured_n"])} for row in told)
    own = partial(source.rows, attribute=[attribute], subgroup=[row["subgroup"] for row in told])
    sizes, actions, curves, scores = (own(f"recourse_{name}") for name in ("subgroups", "actions", "curves", "scores"))
    every = source.read("recourse_stories").filter(pc.field("attribute") == attribute)["folded_into"].to_pylist()
    statuses = {row["key"]: row["status"] for row in source.rows("findings")}
    stories = []
    for row in told:
        details = [having(rows, subgroup=row["subgroup"]) for rows in (sizes, actions, curves)]
        story = _story(source, row, *details)
        story["folded"] = every.count(row["subgroup"])
        story["status"] = statuses[about_story(row).key("recourse", "gap")]
        stories.append(story)
    columns = {"Definition": _definition}
    for story in told[:RANKED_STORIES]:
        by_definition = {_definition(row): row for row in having(scores, subgroup=story["subgroup"])}
        columns[f"Story {story['rank']}"] = partial(
            _place, by_definition, source.config["recourse"]["false_discovery_rate"]
        )
    return {
        "attribute": attribute,
        "search": next(iter(source.rows("recourse_search", attribute=[attribute])), None),
        "stories": stories,
        "burden": _burden(source, attribute),
        "ranks": source.grid(having(scores, subgroup=told[0]["subgroup"]) if told else [], columns),
        "groups": source.grid(
            [row | {"people": row["n"], "n": row["n_affected"] or row["n"]} for row in groups],
            {
                "Group": group_name,
                "People": plain("people", count),
                "Refused": plain("n_affected", count),
                "Their other refusals": lambda row: count(row.get("n_repeats") or None),
                "Compared": plain("compared", yes_no),
                "Tried": plain("n_tried", count),
                "Helped by some action": plain("n_with_recourse", count),
                "Note": plain("reason"),
            },
        ),
    }


def _burden(source: Source, attribute: str) -> Row | None:
    if not source.has("recourse_burden"):
        return None
    rows = source.rows("recourse_burden", attribute=[attribute])
    # The cost is a figure of those who have a way, so it is their number that has to be large enough to show.
    rows = [row | {"refused": row["n"], "n": row["n_with_recourse"] or row["n"]} for row in rows]
    points = [
        {"label": group_name(row), "value": row["mean_cost"], "low": row["ci_low"], "high": row["ci_high"]}
        for row in source.shown(rows)[:MAX_GROUPS]
    ]
    columns = {
        "Group": group_name,
        "Refused": plain("refused", count),
        "With a way": plain("n_with_recourse", count),
        "Mean cost": ranged("mean_cost", number, "ci"),
        "Median cost": plain("median_cost", number),
    }
    chart = charts.intervals("Cost of the cheapest way to be accepted", points, Axis("Mean cost"))
    return {"chart": chart, "groups": source.grid(rows, columns)} if chart else None


def _definition(row: Row) -> str:
    parameter = "" if row["parameter"] is None else f", {number(row['parameter'])}"
    return f"{words(row['definition'])} ({row['viewpoint']}{parameter})"


def _place(by_definition: dict[str, Row], level: float, row: Row) -> str:
    score = by_definition[_definition(row)]
    return NOTHING if score["rank"] is None else count(score["rank"]) + ("*" if score["q_value"] <= level else "")


def _story(source: Source, story: Row, sizes: list[Row], actions: list[Row], curves: list[Row]) -> Row:
    pair = story["bias_against"], story["favoured"]
    helped = "n_best_action" if story["viewpoint"] == "macro" else "n_with_recourse"
    points, best = [], []
    for group in reversed(pair):
        own = having(curves, group=group)
        every = -(-len(own) // MAX_POINTS)
        own = [
            row
            for place, row in enumerate(own, 1)
            if place % every == 0 or row["cost"] == story["cost"] or row is own[-1]
        ]
        line = [
            (0, 0),
            *((row["cost"], row[helped] / row["n"]) for row in own),
            (own[-1]["cost"] * 1.1, own[-1][helped] / own[-1]["n"]),
        ]
        points += [{"x": cost, "y": share, "series": text(group)} for cost, share in line]
        affordable = [row for row in having(actions, group=group) if row["cost"] <= story["cost"] and row["n_flipped"]]
        best += [row["action"] for row in sorted(affordable, key=lambda row: -row["n_flipped"])[:SHOWN_ACTIONS]]
    by_action = {(row["action"], row["group"]): row for row in actions}
    columns: dict[str, Callable[..., Any]] = {
        "Action": lambda row: "; ".join(_items(row["action"], " \N{RIGHTWARDS ARROW} ")),
        "Cost": plain("cost", number),
    }
    for group in pair:
        columns[f"Works for {quoted(text(group))}"] = lambda row, group=group: ranged("effectiveness", ends="ci")(
            by_action[row["action"], group]
        )
    axes = Axis("Most that a person may spend"), Axis("Share who get accepted", ".0%", domain=[0, 1])
    return story | {
        "who": _items(story["subgroup"], " is "),
        "q": chance(story["q_value"]),
        "chart": charts.curves(
            "Effectiveness by cost",
            points,
            *axes,
            steps=True,
            marks=[each for each in points if each["x"] == story["cost"]],
        ),
        "sizes": [
            f"{count(row['n_members'])} people, or {percent(row['coverage'])}, of the refused in "
            + quoted(text(row["group"]))
            + (f" ({count(row['n'])} of them scored)" if row["n"] < row["n_members"] else "")
            for group in pair
            for row in having(sizes, group=group)
        ],
        "actions": source.grid(
            sorted((by_action[action, pair[0]] for action in dict.fromkeys(best)), key=lambda row: row["cost"]), columns
        ),
    }
