"""What the charts are built of: axes, Vega-Lite layers, and the table that stands in for a chart that fails.

Data always travels under fixed field names, so that a user's text is never part of a Vega expression.
"""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from auditloop.core.wording.figures import number, percent, text
from auditloop.core.wording.names import coloured
from auditloop.reports.kit.labels import N_LINES, fitted
from auditloop.reports.kit.svg import RENDERER
from auditloop.reports.kit.theme import DASHES, MUTED, SHAPES, VEGA_CONFIG, colour_of
from auditloop.reports.kit.view import MAX_ROWS, Row, distinct

WIDTH = 260
HEIGHT = 190
LABEL = {"field": "label"}

Spec = dict[str, Any]  # a part of a Vega-Lite specification


@dataclass(frozen=True)
class Layer:
    points: list[Row]
    mark: Spec
    encoding: Spec


@dataclass(frozen=True)
class Chart:
    title: str
    svg: Markup


@dataclass(frozen=True)
class Axis:
    title: str
    format: str = ",~r"
    zero: bool = True
    domain: Sequence[Any] | None = None
    ordinal: bool = False
    reverse: bool = False

    def show(self, value: Any) -> str:
        """A value on this axis, as text."""
        if self.ordinal or self.format == "d":
            return text(value)
        if self.format.endswith(("%", "p")):
            return percent(value)
        return number(value)

    def encode(self, field: str) -> Spec:
        """The channel that puts a field on this axis."""
        domain = list(self.domain or ())
        if self.ordinal:
            return {
                "field": field,
                "type": "ordinal",
                "title": self.title,
                "scale": {"domain": domain},
                "axis": {"labelAngle": 0, "labelOverlap": "parity", "labelSeparation": 8},
            }
        scale: Spec = {"zero": self.zero, "reverse": self.reverse}
        if domain:
            scale.update(domain=domain, nice=False)
        axis = {
            "format": self.format,
            "tickCount": 4,
            "labelOverlap": True,
            "labelSeparation": 6,
            "labelFlush": False,
        }
        if self.format == "d":
            axis["tickMinStep"] = 1
        return {
            "field": field,
            "type": "quantitative",
            "title": self.title,
            "scale": scale,
            "axis": axis,
        }


def layer(points: Sequence[Row], mark: Spec, **encoding: Any) -> Layer:
    values = [_with_plain_text(point) for point in points]
    return Layer(values, mark, encoding)


def _with_plain_text(point: Row) -> Row:
    plain = dict(point)
    for key, value in point.items():
        if isinstance(value, str):
            plain[key] = str(value)
    return plain


def with_fitted(points: Sequence[Row], key: str, n_lines: int = N_LINES) -> list[Row]:
    """With the names under `key` made to fit. They keep their colours."""
    named = [point for point in points if point.get(key)]
    labels = fitted(distinct(named, key), n_lines)
    relabelled = []
    for point in points:
        name = point.get(key)
        if name:
            colour = getattr(name, "colour", None)
            label = coloured(labels[name], colour)
            point = point | {key: label}
        relabelled.append(point)
    return relabelled


def by_series(points: Sequence[Row], *channels: str) -> Spec:
    """The encodings that tell the series apart on these channels: `color`, `shape` or `strokeDash`."""
    names = distinct(points, "series")
    colours = []
    for position, name in enumerate(names):
        colours.append(colour_of(name, position))
    ranges = {
        "color": colours,
        "shape": SHAPES,
        "strokeDash": DASHES,
    }
    domain = list(map(str, names))
    encodings = {}
    for channel in channels:
        encoding: Spec = {
            "field": "series",
            "type": "nominal",
            "scale": {"domain": domain, "range": ranges[channel]},
        }
        if len(names) < 2:
            encoding["legend"] = None
        encodings[channel] = encoding
    return encodings


def reference_lines(lines: Mapping[str, float] | None, axis: Axis, channel: str) -> list[Layer]:
    """A dashed rule at each value on the `x` or `y` axis, with its label."""
    if not lines:
        return []
    points = []
    for label, value in lines.items():
        points.append({"at": value, "label": label})
    rule: Spec = {"type": "rule", "color": MUTED, "strokeDash": [3, 3]}
    caption: Spec = {"type": "text", "color": MUTED, "fontSize": 10}
    if channel == "x":
        caption.update(y=-6)
    else:
        caption.update(x=WIDTH + 7, align="left")
    position = {channel: axis.encode("at")}
    return [
        layer(points, rule, **position),
        layer(points, caption, **position, text=LABEL),
    ]


@dataclass(frozen=True)
class FallbackTable:
    """The figures of a chart, for when it cannot be drawn. `axes` are by field."""

    points: Sequence[Row]
    axes: Mapping[str, Axis]

    def html(self) -> Markup:
        step = math.ceil(len(self.points) / MAX_ROWS) or 1
        which = "its figures"
        if step > 1:
            which = f"one in {step} of its points"
        titles = [axis.title for axis in self.axes.values()]
        html = Markup('<p class="quiet">This chart could not be drawn. Here are {}.</p><table>').format(which)
        html += _table_row("th", ["", *titles])
        for point in self.points[::step]:
            html += _table_row("td", self._cells(point))
        return html + Markup("</table>")

    def _cells(self, point: Row) -> list[str]:
        names = []
        for key in ("label", "series"):
            if point.get(key):
                names.append(text(point[key]))
        cells = [", ".join(names)]
        for field, axis in self.axes.items():
            cells.append(axis.show(point[field]))
        return cells


def _table_row(tag: str, cells: list[str]) -> Markup:
    html = Markup("<tr>")
    for cell in cells:
        html += Markup("<{0}>{1}</{0}>").format(tag, cell)
    return html + Markup("</tr>")


def draw(title: str, layers: list[Layer], fallback: FallbackTable, height: int = HEIGHT, width: int = WIDTH) -> Chart:
    datasets = {}
    specs = []
    for position, drawn in enumerate(layers):
        name = f"layer-{position}"
        datasets[name] = drawn.points
        specs.append({"data": {"name": name}, "mark": drawn.mark, "encoding": drawn.encoding})
    spec = {
        "layer": specs,
        "datasets": datasets,
        "width": width,
        "height": height,
        "config": VEGA_CONFIG,
    }
    try:
        picture = Markup(RENDERER.to_svg(spec))
    except Exception:  # no chart is worth a page
        logging.getLogger(__name__).info("A chart could not be drawn.", exc_info=True)
        picture = fallback.html()
    return Chart(title, picture)
