"""The monitor's findings as a page shows them: a card with a chart and a table, or a line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from auditloop.core.errors import InputError
from auditloop.core.findings import CROSSED, severity_rank
from auditloop.core.periods import Period
from auditloop.core.wording.figures import NOTHING, in_unit, span
from auditloop.core.wording.names import capital, coloured
from auditloop.monitor.findings import direction_of_change
from auditloop.monitor.messages import CHANGES
from auditloop.monitor.review import MAX_TRAIL
from auditloop.reports.kit import charts
from auditloop.reports.kit.view import Badge, Grid, Row, Source, is_small, linked
from auditloop.reports.messages import check_of
from auditloop.reports.standing_text import StandingText

MAX_SHOWN = 25
MAX_GAP = 12  # missing periods in a row that are each shown; of a longer gap, only the first is
MIN_ALONE = 30  # rows a period. A smaller group's single periods are noise, and could show individuals.
_MISSING = dict.fromkeys(["value", "low", "high", "period_value", "limit", "standing", "segment"])


@dataclass(frozen=True)
class MonitorCard:
    status: str
    title: str
    message: str
    chart: charts.Chart | None
    grid: Grid


@dataclass(frozen=True)
class MonitorView:
    status: str  # the gravest
    cards: list[MonitorCard]
    findings: list[Row]  # those with no card
    more: int


def monitor_view(standings: Sequence[Row], source: Source, links: Mapping[str, str] | None = None) -> MonitorView:
    """
    Args:
        standings: Those with a `trail` get a card.
        source: For the reader's names.
        links: By period, where its report is.
    """
    cards = []
    listed = []
    for standing in standings[:MAX_SHOWN]:
        text = StandingText.of(standing, source)
        if standing.get("trail") and not is_small(standing, source.min_cell):
            cards.append(_card(text, source, links or {}))
        else:
            listed.append(dict(standing, message=text.message))
    return MonitorView(
        status=min(standings, key=severity_rank)["status"] if standings else "ok",
        cards=cards,
        findings=listed,
        more=len(standings[MAX_SHOWN:]),
    )


def _card(text: StandingText, source: Source, links: Mapping[str, str]) -> MonitorCard:
    finding = text.standing
    least_a_period = max(MIN_ALONE, source.min_cell)
    shows_alone = (finding["n"] or 0) >= least_a_period * (finding["n_periods"] or 1)
    trail = _with_gaps(finding["trail"], source)
    if not shows_alone:
        trail = [dict(step, period_value=None) for step in trail]
    return MonitorCard(
        status=finding["status"],
        title=text.title,
        message=text.message,
        chart=_chart(finding, trail[-MAX_TRAIL:], source),
        grid=_grid(finding, trail, source, links),
    )


def _with_gaps(trail: Sequence[Row], source: Source) -> list[Row]:
    """With an empty step for each period that it lacks, so that no line is drawn across one."""
    steps: list[Row] = []
    for step in trail:
        if steps:
            previous = steps[-1]["period"]
            for period in _periods_between(previous, step["period"], source):
                steps.append(dict(_MISSING, period=period))
        steps.append(step)
    return steps


def _periods_between(earlier: str, later: str, source: Source) -> list[str]:
    unit = source.config["data"]["period"]
    try:
        first = Period.parse(earlier, unit)
        last = Period.parse(later, unit)
    except InputError:  # they were audited under another data.period
        return []
    n_missing = last.ordinal - first.ordinal - 1
    if n_missing > MAX_GAP:
        n_missing = 1
    steps = range(1, n_missing + 1)
    return [str(first + step) for step in steps]


def _grid(finding: Row, trail: list[Row], source: Source, links: Mapping[str, str]) -> Grid:
    """Every period, the latest first."""
    show = in_unit(finding["unit"], finding["limit"])

    def period(step: Row) -> str:
        label = step["period"]
        if label in links:
            return linked(label, links[label])
        return label

    def verdict(step: Row) -> str:
        if step["standing"] is None:
            return NOTHING
        return Badge(step["standing"])

    notes = _notes(trail)
    columns = {
        "Period": period,
        "Alone": lambda step: show(step["period_value"]),
        "So far": lambda step: show(step["value"]),
        "Confidence interval": lambda step: span(step["low"], step["high"], show),
        "Status": verdict,
        "Note": lambda step: notes.get(step["period"], NOTHING),
    }
    latest_first = trail[::-1]
    return source.grid(latest_first, columns, most=len(trail))


def _notes(trail: list[Row]) -> dict[str, str]:
    """By period, what its status rests on, where the pooled interval beside it does not give that status."""
    notes = {}
    was_open = False
    for step in trail:
        if step["standing"] is None:
            continue
        is_open = step["standing"] in CROSSED
        pooled_status = step.get("status", step["standing"])
        if step.get("is_held"):
            notes[step["period"]] = "held open"
        elif is_open and pooled_status not in CROSSED:
            notes[step["period"]] = "still open" if was_open else "found in this period alone"
        elif step["standing"] == "ok" and pooled_status == "undetermined":
            notes[step["period"]] = "OK by this period alone"
        elif step["standing"] == "undetermined" and pooled_status == "ok":
            notes[step["period"]] = "in doubt by this period alone"
        was_open = is_open
    return notes


def _chart(finding: Row, trail: list[Row], source: Source) -> charts.Chart | None:
    if not trail:
        return None
    colour = None
    if finding["group"]:
        group = source.names.group(finding["attribute"], finding["group"])
        colour = group.colour
    points = _pooled_points(trail, coloured("evidence so far", colour))
    if trail[-1]["period_value"] is not None:
        series = coloured("each period alone", colour)
        for step in trail:
            points.append(_point(step, "period_value", series))

    lines = {}
    if finding["n_peers"]:
        lines["its peers"] = 0.0
    elif finding["limit"] is not None:
        lines["limit"] = finding["limit"]
    periods = [step["period"] for step in trail]
    y_format = ".3~p" if finding["unit"] in ("share", "points") else ",~r"
    return charts.curves(
        capital(finding["measure"] or check_of(finding, source.config).title),
        points,
        charts.Axis("Period", domain=periods, ordinal=True),
        charts.Axis("", y_format, zero=False),
        lines,
        events=_events(finding, trail),
    )


def _point(step: Row, figure: str, series: str) -> Row:
    return {
        "x": step["period"],
        "y": step[figure],
        "series": series,
    }


def _pooled_points(trail: list[Row], series: str) -> list[Row]:
    floor, ceiling = _vertical_range(trail)

    def clipped(end: float | None, if_open: float) -> float:
        if end is None:
            return if_open
        return min(max(end, floor), ceiling)

    points = []
    for step in trail:
        point = _point(step, "value", series)
        if step["standing"] is not None:
            point["low"] = clipped(step["low"], floor)
            point["high"] = clipped(step["high"], ceiling)
        points.append(point)
    return points


def _vertical_range(trail: list[Row]) -> tuple[float, float]:
    """Around the figures and the last interval. The first intervals are wide, and would flatten the rest."""
    last = trail[-1]
    figures = [last["low"], last["high"]]
    for step in trail:
        figures += [step["value"], step["period_value"], step["limit"]]
    known = [figure for figure in figures if figure is not None]
    least = min(known, default=0)
    most = max(known, default=0)
    padding = (most - least) / 3
    floor = least - padding
    if least >= 0:
        floor = max(0, floor)
    return floor, most + padding


def _events(finding: Row, trail: list[Row]) -> list[Row]:
    """Where a new segment begins, where the figure changed, and where the breach began."""
    labels = {}
    if finding["onset_kind"] in ("change", "estimate"):
        labels[finding["onset"]] = "began"
    if finding["changed"]:
        labels[finding["since"]] = CHANGES[direction_of_change(finding)]
    for step in trail:
        if step["segment"] == step["period"]:
            labels[step["period"]] = "new model" if step["segment_cause"] == "model" else "new settings"
    periods = {step["period"] for step in trail}
    return [{"x": period, "label": label} for period, label in labels.items() if period in periods]
