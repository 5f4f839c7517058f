"""What the section shows of levels: each peer group's funnel, the ranked agents, and a suspect's mix of levels.

Their words are in section.html.
"""

import math
from collections.abc import Callable
from functools import partial

from auditloop.audits.gaming.inputs.families import LEVELS
from auditloop.audits.gaming.report import phrases
from auditloop.audits.gaming.report.phrases import whole_percent
from auditloop.audits.gaming.report.ranking_charts import point
from auditloop.audits.gaming.report.wording import GamingWording
from auditloop.core.wording.figures import NOTHING, count, span, text
from auditloop.reports.kit import charts
from auditloop.reports.kit.charts import Axis
from auditloop.reports.kit.view import Grid, IntervalCell, Row, distinct, having, plain, ranged

MAX_FUNNELS = 60
MAX_POINTS = 3_000  # in all funnels, of agents that are not flagged
MIN_POINTS = 60  # of one
MAX_LIMIT_POINTS = 80
MAX_LABELS = 5
MAX_RANKED = 25
MAX_UNTESTED = 15
MAX_FAMILIES = 8
MAX_MIXES = 2
GridColumns = dict[str, Callable[[Row], IntervalCell | str]]


def level_part(wording: GamingWording) -> Row | None:
    if "levels" not in wording.settings:
        return None
    source = wording.source
    agents = source.rows("gaming_levels")
    tested = [row for row in agents if row["rank"] is not None]
    by_group: dict[str | None, list[Row]] = {}
    for row in source.shown(tested):
        by_group.setdefault(row["peer_group"], []).append(row)
    groups = list(by_group)[:MAX_FUNNELS]
    n_points = max(MIN_POINTS, MAX_POINTS // max(1, len(groups)))
    return {
        "n_agents": len(agents),
        "n_tested": len(tested),
        "in_money": any(row["in_money"] for row in agents),
        "suppressed_below": source.config.get("data", {}).get("suppressed_below"),
        "funnels": [_funnel(wording, by_group[group], n_points) for group in groups],
        "more_funnels": len(by_group) - len(groups),
        "agents": _ranked_agents(wording, tested),
        "untested": _untested_agents(wording, having(agents, rank=None)),
    }


def _funnel(wording: GamingWording, agents: list[Row], n_points: int) -> charts.Chart | None:
    """`agents` are by rank. The line joins their own limits."""
    flagged = having(agents, flagged=True)
    unflagged = having(agents, flagged=False)
    stride = 1 + len(unflagged) // n_points
    points = []
    for row in unflagged[::stride]:
        points.append(point("not flagged", row["funnel_size"], row["funnel_excess"]))
    for position, row in enumerate(flagged):
        label = wording.listed(row["agent"]) if position < MAX_LABELS else None
        series = "may be innocent" if row["withheld"] else "flagged"
        points.append(point(series, row["funnel_size"], row["funnel_excess"]) | {"label": label})
    highest = max([row["funnel_limit"] for row in unflagged], default=math.inf)
    # A flagged agent's own limit is lower, as it is not in its peers' spread. It is drawn only where it matters.
    on_line = unflagged + [row for row in flagged if row["funnel_excess"] < highest]
    on_line.sort(key=lambda row: row["funnel_size"])
    stride = 1 + len(on_line) // MAX_LIMIT_POINTS
    guides = []
    for row in on_line[::stride] + on_line[-1:]:
        guides.append(point("limit", row["funnel_size"], row["funnel_limit"]))
        guides.append(point("expected", row["funnel_size"], 0))
    peers = wording.peers(agents[0]["peer_group"])
    return charts.scatter(
        f"Funnel plot: {peers}" if peers else "Funnel plot",
        points,
        Axis("Effective number of cases", ",~r", zero=False),
        Axis("Billed above expected", "+.1~%"),
        guides,
    )


def signed_percent(share: float | None) -> str:
    if share is None:
        return NOTHING
    return f"{share:+.1%}".replace("-", "\N{MINUS SIGN}")


def money_cell(wording: GamingWording, row: Row) -> IntervalCell | str:
    if row["excess_payment"] is None or not row.get("flagged", True):
        return NOTHING
    return IntervalCell(*wording.money(row))


def _ranked_agents(wording: GamingWording, tested: list[Row]) -> Grid:
    def name(row: Row) -> str:
        listed = wording.listed(row["agent"])
        return f"{listed} (flagged)" if row["flagged"] else listed

    columns: GridColumns = {
        wording.heading: name,
        "Peers": lambda row: text(wording.peers(row["peer_group"])),
        "Rank": plain("rank", count),
        "Cases": plain("n", count),
        "Billed above expected, in all of them": ranged("excess", signed_percent, "ci"),
        "Rose in": plain("onset"),
        "Since then": lambda row: signed_percent(row["excess_since"] if row["onset"] else None),
        "Money at stake": partial(money_cell, wording),
    }
    return wording.source.grid(tested, columns, most=MAX_RANKED)


def _untested_agents(wording: GamingWording, untested: list[Row]) -> Grid:
    columns: GridColumns = {
        wording.heading: plain("agent", wording.listed),
        "Note": plain("reason"),
    }
    return wording.source.grid(untested, columns, most=MAX_UNTESTED)


def level_dossier(wording: GamingWording, flag: Row, is_charted: bool) -> Row:
    """`flag` is the agent's row of gaming_levels."""
    source = wording.source
    families = source.shown(source.rows("gaming_level_families", agent=[flag["agent"]]))
    mix = source.rows("gaming_level_mix", agent=[flag["agent"]], family=distinct(families[:MAX_FAMILIES], "family"))
    drawn = []
    if is_charted:
        drawn = [_mix_chart(having(mix, family=row["family"])) for row in families[:MAX_MIXES]]
        drawn.append(_trend(wording, flag))
    columns: GridColumns = {
        "Family": plain("family"),
        "Levels, cheapest first": partial(_by_level, mix, "code"),
        "Cases": plain("n", count),
        "It billed": partial(_by_level, mix, "observed_share"),
        "Expected": partial(_by_level, mix, "expected_share"),
        "Above expected": plain("excess", signed_percent),
        "Money at stake": lambda row: _amount(wording, row["excess_payment"]),
    }
    grid = source.grid(families[:MAX_FAMILIES], columns, labels=2)
    return flag | {
        "shift": phrases.level_shift(flag["onset"], flag["excess_since"], flag["raised_share"], flag["in_money"]),
        "families": grid,
        "more_families": len(families[MAX_FAMILIES:]),
        "charts": drawn,
    }


def _amount(wording: GamingWording, amount: float | None) -> str:
    if amount is None:
        return NOTHING
    if amount < 0:
        return "\N{MINUS SIGN}" + wording.amount(-amount)
    return wording.amount(amount)


def _by_level(mix: list[Row], column: str, family: Row) -> str:
    show = text if column == "code" else whole_percent
    cells = [show(row[column]) for row in having(mix, family=family["family"]) if row[column] is not None]
    return " · ".join(cells) or NOTHING


def _mix_chart(mix: list[Row]) -> charts.Chart | None:
    if not mix:
        return None
    points = []
    for series, column in {"expected": "expected_share", "it billed": "observed_share"}.items():
        points += [point(series, row["code"], row[column]) for row in mix]
    return charts.curves(
        f"Its mix of levels: {mix[0]['family']}",
        points,
        Axis("Level, cheapest first", domain=distinct(mix, "code"), ordinal=True),
        Axis("Share of its cases", ".0%"),
    )


def _trend(wording: GamingWording, flag: Row) -> charts.Chart | None:
    source = wording.source
    rows = source.shown(source.rows("gaming_trends", agent=[flag["agent"]], outcome=[LEVELS]))
    if len(rows) < 2:
        return None
    points = []
    for series, column in {"expected": "expected_rate", "it billed": "observed_rate"}.items():
        points += [point(series, row["period"], row[column]) for row in rows]
    return charts.curves(
        "Over time",
        points,
        Axis("Period", domain=distinct(rows, "period"), ordinal=True),
        Axis("Mean standard price" if flag["in_money"] else "Mean level", ",~r", zero=False),
    )


def excess_interval(flag: Row) -> str:
    return span(flag["ci_low"], flag["ci_high"], signed_percent)
