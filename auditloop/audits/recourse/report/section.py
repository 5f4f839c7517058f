"""The charts and grids of the recourse section. Its words are in section.html."""

import json
from functools import partial

from auditloop.audits.recourse.report.equivalent_change import equivalent_change
from auditloop.audits.recourse.report.stories import confidence_level
from auditloop.audits.recourse.report.story_cards import Columns, ranks_grid, story_cards
from auditloop.core.wording.figures import NOTHING, count, number, yes_no
from auditloop.reports.kit import charts
from auditloop.reports.kit.charts import Axis
from auditloop.reports.kit.view import MAX_PARTS, Grid, IntervalCell, Row, Source, distinct, having, plain, ranged

MAX_STORIES = 24  # in all
MAX_GROUPS = 25
MAX_FEATURES = 50  # in a list
_REFUSALS = {
    "refused": ("Refused by the model and in the log", "Yes"),
    "model only": ("Refused by the model, with no logged decision of its own", "Yes, of the model's answer"),
    "overridden to refuse": ("Refused in the log, though the model accepts", "No: the model was not the reason"),
    "overridden to accept": ("Accepted in the log, though the model refuses", "No: they were not refused"),
    "nobody accepted": ("Refused by a model that accepts nobody", "No: there is nobody to compare with"),
    "past limit": ("Past the limit of a million refusals", "No: set recourse.people = true to include them"),
}
_CHARGED = {"flat": "for any change", "steps": "per step", "distance": "per unit"}


def build(source: Source) -> Row:
    groups = source.rows("recourse_groups")
    attributes = distinct(groups, "attribute")
    shown = attributes[:MAX_PARTS]
    max_stories = min(
        source.config["recourse"]["top"],
        MAX_STORIES // max(1, len(shown)),
    )
    parts = []
    for attribute in shown:
        attribute_groups = having(groups, attribute=attribute)
        parts.append(_part(source, attribute, attribute_groups, max_stories))
    return {
        "parts": parts,
        "more_parts": len(attributes) - len(shown),
        "told": _story_keys(source),
        "confidence": confidence_level(source),
        "reasons": _reasons(source),
        **_features(source),
    }


def _story_keys(source: Source) -> list[str]:
    """Of the findings that the section tells as stories, so that the page does not list them too."""
    gaps = source.rows(
        "findings",
        audit=["recourse"],
        check=["gap"],
    )
    keys = []
    for finding in gaps:
        if finding["group"]:
            keys.append(finding["key"])
    return keys


def _reasons(source: Source) -> Row | None:
    """From the counts alone, since the reasons are private. None where there are no counts that may be shown."""
    if not source.has("recourse_refusals"):
        return None
    rows = []
    protected = set()
    for counted in source.rows("recourse_refusals"):
        who, has_reasons = _REFUSALS[counted["status"]]
        rows.append(counted | {"who": who, "has_reasons": has_reasons})
        protected.update(json.loads(counted["protected"]))
    if not rows:
        return None
    columns: Columns = {
        "Who": plain("who", str),
        "Cases": plain("n", count),
        "Reasons given": plain("has_reasons", str),
    }
    return {
        "counts": source.grid(rows, columns),
        "protected": list(map(source.names.column, sorted(protected))),
        "ranked_by": distinct(rows, "ranked_by"),
    }


def _features(source: Source) -> Row:
    movable = []
    fixed = []
    special = []
    for feature in source.rows("recourse_features"):
        name = source.names.column(feature["feature"])
        if feature["fixed"]:
            fixed.append(name)
        else:
            movable.append(feature)
        codes = feature["special"]
        if codes:
            special.append(f"{name} ({codes})")
    columns: Columns = {
        "Feature": plain("feature", source.names.column),
        "Charged": plain("cost", _CHARGED.__getitem__),
        "Cost": plain("weight", "{:.3g}".format),
        "Can only go": plain("direction"),
        "Largest step": plain("max_step", number),
    }
    return {
        "features": source.grid(movable, columns, labels=2),
        "fixed": fixed[:MAX_FEATURES],
        "special": special[:MAX_FEATURES],
    }


def _part(source: Source, attribute: str, groups: list[Row], max_stories: int) -> Row:
    cards = story_cards(source, attribute, max_stories)
    searches = source.rows("recourse_search", attribute=[attribute])
    return {
        "attribute": attribute,
        "search": searches[0] if searches else None,
        "groups": _groups_grid(source, groups),
        "burden": _burden(source, attribute),
        "cards": cards,
        "ranks": ranks_grid(source, attribute, cards),
    }


def _count_if_any(n: int | None) -> str:
    return count(n or None)


def _groups_grid(source: Source, groups: list[Row]) -> Grid:
    """The figures are of the refused, so it is their number that has to be large enough to show."""
    rows = []
    for group in groups:
        row = group.copy()
        row["people"] = group["n"]
        row["n"] = group["n_affected"] or group["n"]
        rows.append(row)
    columns: Columns = {
        "Group": source.group,
        "People": plain("people", count),
        "Refused": plain("n_affected", count),
        "Repeat refusals, set aside": plain("n_repeats", _count_if_any),
        "Compared": plain("compared", yes_no),
        "In some subgroup": plain("n_tried", count),
        "Note": plain("reason"),
    }
    return source.grid(rows, columns)


def _burden(source: Source, attribute: str) -> Row | None:
    """The cost is a figure of those with recourse, so it is their number that has to be large enough to show."""
    rows = []
    for burden in source.rows("recourse_burden", attribute=[attribute]):
        row = burden.copy()
        row["refused"] = burden["n"]
        row["n"] = burden["n_with_recourse"] or burden["n"]
        rows.append(row)
    if not rows:
        return None
    columns: Columns = {
        "Group": source.group,
        "Refused": plain("refused", count),
        "Have recourse": plain("n_with_recourse", count),
        "Mean cost": _mean_cost,
        "Equivalent to": plain("mean_cost", partial(_equivalent, source)),
    }
    return {
        "chart": _burden_chart(source, rows),
        "groups": source.grid(rows, columns),
        "bases": distinct(rows, "basis"),
        "is_sample": any(map(_rests_on_a_sample, rows)),
    }


def _rests_on_a_sample(row: Row) -> bool:
    if row["basis"] != "proof" or row.get("withheld_counts"):
        return False
    n_checked = row["n_checked"] or 0
    n_refused = row["refused"] or 0
    return n_checked < n_refused


def _burden_chart(source: Source, rows: list[Row]) -> charts.Chart | None:
    points = []
    for row in source.shown(rows)[:MAX_GROUPS]:
        if row["mean_cost"] is None:
            continue
        point = {
            "label": source.group(row),
            "value": row["mean_cost"],
            "low": row["ci_low"],
            "high": row["ci_high"],
        }
        points.append(point)
    return charts.intervals("Mean cost of recourse, with its 95% confidence interval", points, Axis("Mean cost"))


def _mean_cost(row: Row) -> IntervalCell | str:
    lower = row["mean_cost_low"]
    upper = row["mean_cost_high"]
    if row["mean_cost"] is None and lower is not None:
        return f"between {number(lower)} and {number(upper)}"
    return ranged("mean_cost", number, "ci")(row)


def _equivalent(source: Source, cost: float | None) -> str:
    return NOTHING if cost is None else equivalent_change(source, cost)
