"""The chart and grid of the alternatives section. Its words are in section.html."""

import json
from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any

from auditloop.audits.alternatives.methods.selection import CHAMPION
from auditloop.audits.alternatives.report.messages import by_attributes
from auditloop.audits.alternatives.report.stored import StoredAlternative, searched_attributes
from auditloop.core.wording.figures import NOTHING, percent, ratio, text
from auditloop.core.wording.names import Names, capital, joined
from auditloop.reports.kit import charts
from auditloop.reports.kit.view import MAX_ROWS, Grid, Row, Source, having, linked, plain, ranged

MAX_OTHER_ATTRIBUTES = 3
_METHODS = {
    "refit": "retrained",
    "without": "without",
    "reweighed": "rows reweighted",
    "penalised": "penalised",
}
# The chart's series in the order of drawing, each with the label of its point.
_SERIES = {
    "candidate": None,
    "audited model": "audited",
    "recommended": "recommended",
}


def build(source: Source) -> Row:
    searches = source.rows("alternatives_search")
    if not searches:
        return {"search": None}
    models = source.rows("alternatives_frontier")
    recommended = having(models, recommended=True)
    max_auc_loss = source.config["alternatives"]["max_auc_loss"]
    alternative = StoredAlternative.of(source, recommended[0]) if recommended else None
    return {
        "search": searches[0],
        "recommended": alternative,
        "max_rows": MAX_ROWS,
        "chart": _chart(models, max_auc_loss),
        "models": _grid(source, models, searched_attributes(searches[0])),
    }


def _grid(source: Source, models: list[Row], searched: list[str]) -> Grid:
    champion, *candidates = models
    stored = [model for model in candidates if model["file"] and model["impact_ratio"] is not None]
    stored.sort(key=itemgetter("impact_ratio"))
    columns: dict[str, Callable[[Row], Any]] = {
        "Model": partial(describe_model, source.names),
        capital(by_attributes(searched, source.names)): ranged("impact_ratio", ratio, "ratio"),
        "AUC": plain("auc", "{:.3f}".format),
        "Change in AUC": ranged("auc_change", _signed),
        "Correct decisions": plain("accuracy", percent),
    }
    other_attributes = list(json.loads(champion["other_ratios"]))
    for attribute in other_attributes[:MAX_OTHER_ATTRIBUTES]:
        header = _ratio_header(source, attribute)
        columns[header] = partial(_other_ratio, attribute)
    groups = source.rows("alternatives_groups", worse_off=[True])
    columns["Worse off"] = partial(_worse_off, source, groups)
    columns["Card"] = partial(_card, source)
    return source.grid([champion, *stored], columns)


def _card(source: Source, model: Row) -> str:
    if not model["card"] or source.folder is None:
        return NOTHING
    return linked("card", source.folder + model["card"])


def _ratio_header(source: Source, attribute: str) -> str:
    return f"Impact ratio by {source.names.column(attribute)}"


def describe_model(names: Names, model: Row) -> str:
    if model["method"] == CHAMPION:
        return "The audited model"
    detail = model["detail"]
    if model["dropped_features"]:
        features = json.loads(model["dropped_features"])
        detail = joined(map(names.column, features))
    if model.get("trained_for"):
        detail += f", for {names.column(model['trained_for'])} alone"
    name = capital(model["candidate"])
    if model["recommended"]:
        name += " (recommended)"
    method = _METHODS[model["method"]]
    return f"{name}: {method} {text(detail)}"


def _signed(change: float) -> str:
    return f"{change:+z.3f}" if change else NOTHING


def _other_ratio(attribute: str, model: Row) -> str:
    ratios = json.loads(model["other_ratios"])
    return ratio(ratios.get(attribute))


def _worse_off(source: Source, worse_off: list[Row], model: Row) -> str:
    """In the reader's names, unless the groups' own rows are withheld."""
    groups = having(worse_off, candidate=model["candidate"])
    named = joined(map(source.who, groups))
    return text(named or model["worse_off"])


def _chart(models: list[Row], max_auc_loss: float) -> charts.Chart | None:
    points = []
    for series, label in _SERIES.items():
        for model in models:
            if _series_of(model) == series:
                point = {
                    "x": model["impact_ratio"],
                    "y": model["auc"],
                    "series": series,
                    "label": label,
                }
                points.append(point)
    ratios = [point["x"] for point in points if point["x"] is not None]
    least_auc = models[0]["auc"] - max_auc_loss
    floor = [
        {"x": min(ratios), "y": least_auc, "series": 0},
        {"x": max(ratios), "y": least_auc, "series": 0},
    ]
    return charts.scatter(
        "Accuracy against impact ratio; the dashed line is the lowest AUC allowed",
        points,
        charts.Axis("Impact ratio (1 is equal)", zero=False),
        charts.Axis("AUC", zero=False),
        floor,
    )


def _series_of(model: Row) -> str:
    if model["method"] == CHAMPION:
        return "audited model"
    return "recommended" if model["recommended"] else "candidate"
