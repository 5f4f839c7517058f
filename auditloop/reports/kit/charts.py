"""Vega-Lite charts as inline SVG. Series differ in shape and dash as well as colour, so they read in grey too."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from auditloop.reports.kit.layers import (
    LABEL,
    Axis,
    Chart,
    FallbackTable,
    Layer,
    Spec,
    by_series,
    draw,
    layer,
    reference_lines,
    with_fitted,
)
from auditloop.reports.kit.theme import DASHES, INK, MULTILINE_LABELS, MUTED, colour_of
from auditloop.reports.kit.view import Row, distinct, having

__all__ = ["Axis", "Chart", "curves", "intervals", "scatter"]

_DEFAULTS = {"series": "", "low": None, "high": None}  # of a point
_HIGH = {"field": "high"}


def intervals(
    title: str, points: Sequence[Row], axis: Axis, lines: Mapping[str, float] | None = None, order: Sequence[str] = ()
) -> Chart | None:
    """One row a `label`: a mark at `value`, and a line from `low` to `high`. `order` is that of the `series`."""
    points = _with_defaults(_known(points, "value"))
    if not points:
        return None
    fallback = FallbackTable(points, {"value": axis})
    points = with_fitted(points, "label")
    points = with_fitted(points, "series")
    labels = distinct(points, "label")
    is_multiline = any("\n" in label for label in labels)
    y = _label_axis(labels, is_multiline)
    bars = layer(
        _known(points, "low"),
        {"type": "rule", "strokeWidth": 2, "color": MUTED},
        x=axis.encode("low"),
        x2=_HIGH,
        y=y,
    )
    marks = layer(
        points,
        {"type": "point", "filled": True, "size": 70, "opacity": 1},
        x=axis.encode("value"),
        y=y,
        **_interval_style(points, labels, order),
    )
    layers = [*reference_lines(lines, axis, "x"), bars, marks]
    row_height = 32 if is_multiline else 21
    return draw(title, layers, fallback, height=row_height * len(labels), width=220)


def _label_axis(labels: list[str], is_multiline: bool) -> Spec:
    return {
        "field": "label",
        "type": "nominal",
        "title": None,
        "scale": {"domain": list(map(str, labels))},
        "axis": {
            **MULTILINE_LABELS,
            "ticks": False,
            "grid": True,
            "labelOffset": -5 if is_multiline else 0,
        },
    }


def _interval_style(points: Sequence[Row], labels: list[str], order: Sequence[str]) -> Spec:
    """Shape tells the series apart. So does colour, unless the labels are groups, which have their own."""
    if order:
        points = sorted(points, key=lambda point: order.index(point["series"]))
    style = by_series(points, "color", "shape")
    group_colours = {getattr(label, "colour", None) for label in labels}
    if group_colours != {None}:
        scale = {
            "domain": list(map(str, labels)),
            "range": list(map(colour_of, labels)),
        }
        style["color"] = {
            "field": "label",
            "type": "nominal",
            "scale": scale,
            "legend": None,
        }
    return style


def curves(
    title: str,
    points: Sequence[Row],
    x: Axis,
    y: Axis,
    lines: Mapping[str, float] | None = None,
    *,
    steps: bool = False,
    marks: Sequence[Row] | None = None,
    bands: Sequence[Row] = (),
    events: Sequence[Row] = (),
) -> Chart | None:
    """A line through `x` and `y` for each `series`, broken where `y` is missing, in a band from `low` to `high`.

    Every point is marked, or only `marks` if given. `bands` shade the x from `low` to `high`, under a `label`.
    `events` rule a line at `x`, under a `label`.
    """
    points = _with_defaults(points)
    has_intervals = bool(_known(points, "low"))
    if not has_intervals and not _known(points, "y"):
        return None
    fallback = FallbackTable(points, {"x": x, "y": y})
    if marks is None:
        points = marks = with_fitted(points, "series")
    else:
        n_points = len(points)
        both = with_fitted([*points, *marks], "series")
        points = both[:n_points]
        marks = both[n_points:]
    path = {
        "interpolate": "step-after" if steps else "linear",
        "invalid": "break-paths-filter-domains",
    }

    layers = reference_lines(lines, y, "y")
    layers += _bands(bands, x)
    layers += _events(events, x)
    if has_intervals:
        layers += _ribbons(points, x, y, path)
    line = {"type": "line", "strokeWidth": 2, **path}
    layers += _lines(points, _known(marks, "y"), line, _position(x, y))
    return draw(title, layers, fallback)


def _ribbons(points: Sequence[Row], x: Axis, y: Axis, path: Spec) -> list[Layer]:
    """A ribbon between two gaps would have no width, so that one point gets a bar."""
    encoding = {
        "x": x.encode("x"),
        "y": y.encode("low"),
        "y2": _HIGH,
        **by_series(points, "color"),
    }
    area = {"type": "area", "opacity": 0.14, **path}
    layers = [layer(points, area, **encoding)]
    isolated = _isolated(points)
    if isolated:
        bar = {"type": "rule", "strokeWidth": 8, "opacity": 0.14}
        layers.append(layer(isolated, bar, **encoding))
    return layers


def _isolated(points: Sequence[Row]) -> list[Row]:
    """Those with an interval whose neighbours in their series have none."""
    isolated = []
    for name in distinct(points, "series"):
        of_series = having(points, series=name)
        for is_gap, stretch in groupby(of_series, key=lambda point: point["low"] is None):
            first, *others = stretch
            if not is_gap and not others:
                isolated.append(first)
    return isolated


def _bands(bands: Sequence[Row], x: Axis) -> list[Layer]:
    layers = []
    start = x.encode("low")
    for index, band in enumerate(bands):
        shade = {
            "type": "rect",
            "color": MUTED,
            "opacity": 0.15 + 0.15 * index,
        }
        caption = {
            "type": "text",
            "y": 8 + 13 * index,
            "align": "left",
            "fontSize": 10,
        }
        layers.append(layer([band], shade, x=start, x2=_HIGH))
        layers.append(layer([band], caption, x=start, text=LABEL))
    return layers


def _events(events: Sequence[Row], x: Axis) -> list[Layer]:
    """Of those with one label, the last has the caption."""
    layers = []
    position = x.encode("x")
    for index, label in enumerate(distinct(events, "label")):
        labelled = having(events, label=label)
        rule = {
            "type": "rule",
            "color": MUTED,
            "strokeDash": _dash(2 * index),
        }
        caption = {
            "type": "text",
            "y": -7 - 12 * index,
            "color": MUTED,
            "fontSize": 10,
        }
        layers.append(layer(labelled, rule, x=position))
        layers.append(layer(labelled[-1:], caption, x=position, text=LABEL))
    return layers


def _lines(points: Sequence[Row], marks: Sequence[Row], line: Spec, position: Spec) -> list[Layer]:
    if not marks:
        style = by_series(points, "color", "strokeDash")
        return [layer(points, line, **position, **style)]
    line_encoding = position | by_series(points, "color")
    mark_encoding = position | by_series(points, "color", "shape")
    line_layers = []
    mark_layers = []
    for index, name in enumerate(distinct(points, "series")):
        # The legend shows the marks. Were the dashes a scale, it would dash their outlines too.
        dashed = line | {"strokeDash": _dash(index)}
        on_line = having(points, series=name)
        line_layers.append(layer(on_line, dashed, **line_encoding))
        # Hollow, and each larger than the last, so that marks in one place are all seen.
        hollow = {
            "type": "point",
            "filled": False,
            "size": 18 + 26 * index,
            "strokeWidth": 1.5,
            "opacity": 1,
        }
        marked = having(marks, series=name)
        mark_layers.append(layer(marked, hollow, **mark_encoding))
    return line_layers + mark_layers


def scatter(
    title: str, points: Sequence[Row], x: Axis, y: Axis, guides: Sequence[Row] = (), arrows: Sequence[Row] = ()
) -> Chart | None:
    """Points, named if they have a `label`, with grey `guides` by `series` and `arrows` from `x`, `y` to `x2`, `y2`."""
    points = _known(_known(points, "x"), "y")
    if not points:
        return None
    fallback = FallbackTable(points, {"x": x, "y": y})
    points = with_fitted(points, "label", n_lines=1)
    points = with_fitted(points, "series")
    position = _position(x, y)
    guide_lines = layer(
        guides,
        {"type": "line", "color": MUTED, "strokeDash": [3, 3], "strokeWidth": 1},
        **position,
        detail={"field": "series"},
    )
    marks = layer(
        points,
        {"type": "point", "filled": True, "size": 50, "opacity": 0.75},
        **position,
        **by_series(points, "color", "shape"),
    )
    captions = layer(
        [point for point in points if point.get("label")],
        {"type": "text", "align": "left", "dx": 7, "fontSize": 10},
        **position,
        text=LABEL,
    )
    layers = [guide_lines, marks, captions]
    if arrows:
        layers += _arrows(arrows, position)
    return draw(title, layers, fallback, height=240, width=300)


def _arrows(arrows: Sequence[Row], position: Spec) -> list[Layer]:
    shafts = layer(
        arrows,
        {"type": "rule", "color": INK},
        **position,
        x2={"field": "x2"},
        y2={"field": "y2"},
    )
    down = []
    up = []
    for arrow in arrows:
        tip = {"x": arrow["x2"], "y": arrow["y2"]}
        if tip["y"] < arrow["y"]:
            down.append(tip)
        else:
            up.append(tip)
    head = {
        "type": "point",
        "filled": True,
        "color": INK,
        "size": 45,
        "opacity": 1,
    }
    return [
        shafts,
        layer(down, head | {"shape": "triangle-down"}, **position),
        layer(up, head | {"shape": "triangle-up"}, **position),
    ]


def _position(x: Axis, y: Axis) -> Spec:
    return {"x": x.encode("x"), "y": y.encode("y")}


def _dash(index: int) -> list[int]:
    return DASHES[index % len(DASHES)]


def _known(points: Sequence[Row], field: str) -> list[Row]:
    return [point for point in points if point[field] is not None]


def _with_defaults(points: Sequence[Row]) -> list[Row]:
    return [_DEFAULTS | point for point in points]
