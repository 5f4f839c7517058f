"""The list of suspects, a short dossier on each, and what reviews found. Their words are in section.html."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from auditloop.audits.gaming.findings.about import about_agent
from auditloop.audits.gaming.report.levels import level_dossier
from auditloop.audits.gaming.report.phrases import periods, whole_percent
from auditloop.audits.gaming.report.ranking_charts import point, rate_format
from auditloop.audits.gaming.report.wording import GamingWording, counted_reviews, flagged_rows, is_on_levels
from auditloop.core.wording.figures import NOTHING, count, number, percent, ratio, span, text
from auditloop.reports.kit import charts
from auditloop.reports.kit.charts import Axis
from auditloop.reports.kit.view import Grid, IntervalCell, Row, Source, distinct, having, plain, ranged

MAX_DOSSIERS = 100
MAX_CHARTED = 12
MAX_FLAGS = 8  # in one dossier
MAX_PEERS = 400  # in a chart
GridColumns = dict[str, Callable[[Row], IntervalCell | str]]


def suspect_grid(wording: GamingWording, suspects: list[Row]) -> Grid:
    columns: GridColumns = {
        wording.heading: plain("agent", wording.listed),
        "Peers": partial(_peer_group, wording),
        "Stands out on": partial(_flagged_outcomes, wording),
        "Since": plain("onset"),
        "Money at stake": partial(_money, wording),
        "Note": _note,
    }
    return wording.source.grid(suspects, columns, most=MAX_DOSSIERS)


def _peer_group(wording: GamingWording, suspect: Row) -> str:
    return text(wording.peers(suspect["peer_group"]))


def _flagged_outcomes(wording: GamingWording, suspect: Row) -> str:
    outcome = wording.outcome(suspect["outcome"])
    n_more = suspect["n_flags"] - 1
    if n_more:
        return f"{outcome} and {n_more} more"
    return outcome


def _money(wording: GamingWording, row: Row) -> IntervalCell | str:
    if row["excess_payment"] is None:
        return NOTHING
    amount, interval = wording.money(row)
    return IntervalCell(amount, interval)


def _note(suspect: Row) -> str:
    return "its cases probably do differ" if suspect["explained"] else NOTHING


def _sampled_periods(review: Row) -> str:
    if review["drawn_from"] is None:
        return NOTHING
    return periods(review["drawn_from"], review["drawn_to"])


def overpayment_grid(wording: GamingWording) -> Grid:
    def amount(value: float | None, down: bool = False) -> str:
        return NOTHING if value is None else wording.amount(value, down)

    columns = {
        wording.heading: plain("agent", wording.listed),
        "On": plain("outcome", wording.outcome),
        "Period": _sampled_periods,
        "Cases": plain("n", count),
        "Reviewed": _reviewed,
        "Found overpaid": plain("n_overpaid", count),
        "Estimated overpayment": plain("estimate", amount),
        "At least (90% confidence)": plain("lower_bound", partial(amount, down=True)),
        "More cases for a close bound": lambda review: count(review.get("n_more")),
        "Note": plain("reason"),
    }
    source = wording.source
    return source.grid(source.rows("gaming_overpayment"), columns, labels=2)


def _reviewed(review: Row) -> str:
    return f"{review['n_reviewed']:,} of {review['n_drawn']:,}"


def build_dossiers(wording: GamingWording, suspects: list[Row], is_binary: Mapping[str, bool]) -> list[Row]:
    source = wording.source
    agents = distinct(suspects, "agent")
    flags = flagged_rows(source, agents)
    flags.sort(key=_most_at_stake_first)
    shares = {}
    for share in source.rows("gaming_misreporting", agent=agents):
        shares[share["agent"], share["outcome"]] = share
    for flag in flags:
        flag["misreported"] = shares.get((flag["agent"], flag["outcome"]))
        about = about_agent(source.config["gaming"]["agent"], flag["agent"], flag["outcome"])
        standing = source.standings.get(about.key("gaming", "excess"), {})
        flag["since"] = standing.get("onset") or flag["onset"]
        flag["clean_review"] = flag["clean_review"] or standing.get("reason_kind") == "clean_review"
        flag["reason_over_time"] = standing.get("reason")
    reviews = counted_reviews(source)
    dossiers = []
    for position, suspect in enumerate(suspects):
        agent = suspect["agent"]
        of_agent = having(flags, agent=agent)
        is_charted = position < MAX_CHARTED
        content = {
            "lead": of_agent[0],
            "confirmed": having(reviews, agent=agent, confirmed=True),
            "levels": None,
            "outcomes": None,
        }
        for flag in filter(is_on_levels, of_agent):
            content["levels"] = level_dossier(wording, flag, is_charted)
        on_outcomes = [flag for flag in of_agent if not is_on_levels(flag)]
        if on_outcomes:
            content["outcomes"] = _Dossier(wording, on_outcomes, is_binary).content(is_charted)
        dossiers.append(suspect | content)
    return dossiers


def _most_at_stake_first(flag: Row) -> tuple:
    """As the review file has them."""
    money = flag["excess_payment"]
    return flag["explained"], money is None, -(money or 0), flag["rank"] or np.inf, flag["q_value"]


@dataclass(frozen=True)
class _Dossier:
    wording: GamingWording
    flags: list[Row]  # of one agent, on outcomes or codes
    is_binary: Mapping[str, bool]  # by outcome

    @property
    def source(self) -> Source:
        return self.wording.source

    @property
    def lead(self) -> Row:
        return self.flags[0]

    def content(self, is_charted: bool) -> Row:
        lead = self.lead
        everyone = self._peer_group()
        peers = [row for row in everyone if row["agent"] != lead["agent"]]
        drawn = []
        if is_charted:
            itself = having(everyone, agent=lead["agent"])
            drawn = [self._trend(), _among_peers(peers, itself)]
        return {
            "lead": lead,
            "grid": self._grid(),
            "charts": drawn,
            "times": ratio(_observed_over_expected(lead)) if lead["expected_rate"] else None,
            "n_peers": len(peers),
            "peers": _interquartile_range(peers),
            "niches": self._niches(),
        }

    def _peer_group(self) -> list[Row]:
        """On the leading outcome, those that have an expected rate."""
        lead = self.lead
        outcome = lead["outcome"]
        peer_group = lead["peer_group"]
        rows = self.source.rows("gaming_agents", outcome=[outcome], peer_group=[peer_group])
        rows = self.source.shown(rows)
        return [row for row in rows if row["expected_rate"]]

    def _niches(self) -> list[Row]:
        niches = []
        for flag in self.flags[:MAX_FLAGS]:
            condition = self.wording.niche(flag)
            if condition:
                niches.append(flag | {"condition": condition})
        return niches

    def _grid(self) -> Grid:
        columns: GridColumns = {
            "Stands out on": plain("outcome", self.wording.outcome),
            "It reports": partial(self._rate, "observed"),
            "Expected": partial(self._rate, "expected"),
            "Since": plain("since"),
            "Excess": ranged("excess_cases", _excess_count),
            "Money at stake": partial(_money, self.wording),
            "False reports (estimated)": _misreported,
        }
        return self.source.grid(self.flags, columns, most=MAX_FLAGS)

    def _rate(self, name: str, flag: Row) -> IntervalCell | str:
        show = percent if self.is_binary[flag["outcome"]] else number
        return ranged(f"{name}_rate", show, name)(flag)

    def _trend(self) -> charts.Chart | None:
        agent = self.lead["agent"]
        outcome = self.lead["outcome"]
        rows = self.source.rows("gaming_trends", agent=[agent], outcome=[outcome])
        rows = self.source.shown(rows)
        if len(rows) < 2:
            return None
        columns = {"expected": "expected_rate", "it reports": "observed_rate"}
        points = []
        for series, column in columns.items():
            for row in rows:
                points.append(point(series, row["period"], row[column]))
        return charts.curves(
            "Over time",
            points,
            Axis("Period", domain=distinct(rows, "period"), ordinal=True),
            Axis("Rate", rate_format(self.is_binary[outcome])),
        )


def _observed_over_expected(row: Row) -> float:
    return row["observed_rate"] / row["expected_rate"]


def _interquartile_range(peers: list[Row]) -> str | None:
    if not peers:
        return None
    ratios = list(map(_observed_over_expected, peers))
    low, high = np.quantile(ratios, [0.25, 0.75])
    return span(low, high, ratio)


def _excess_count(cases: float | None) -> str:
    if cases is None:
        return NOTHING
    return count(max(0, cases))


def _misreported(flag: Row) -> IntervalCell | str:
    share = flag["misreported"]
    if share is None or share["share"] is None:
        return NOTHING
    return ranged("share", whole_percent, "ci")(share)


def _among_peers(peers: list[Row], itself: list[Row]) -> charts.Chart | None:
    stride = 1 + len(peers) // MAX_PEERS
    by_series = {"its peers": peers[::stride], "it": itself}
    points = []
    for series, rows in by_series.items():
        for row in rows:
            points.append(point(series, row["n"], _observed_over_expected(row)))
    sizes = distinct(points, "x") or [0]
    as_expected = [point(0, min(sizes), 1), point(0, max(sizes), 1)]
    return charts.scatter(
        "Among its peers",
        points,
        Axis("Cases", zero=False),
        Axis("Reported over expected"),
        as_expected,
    )
