"""The grids of one ranking: an outcome, in a peer group."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from auditloop.audits.gaming.report.phrases import whole_percent
from auditloop.audits.gaming.report.ranking_charts import MAX_CHARTED, ranking_charts
from auditloop.audits.gaming.report.wording import GamingWording
from auditloop.core.wording.figures import NOTHING, chance, count, number, percent, ratio, text, words, yes_no
from auditloop.reports.kit.view import Grid, Row, Source, distinct, having, plain, ranged
from auditloop.stats.estimate import ALPHA

MAX_UNRANKED = 15
MAX_COVARIATES = 40
TOP_BY_PERIOD = 10  # agents whose rank in each period is shown, besides those that changed
POPULATIONS = {
    "overlap": "the kinds of case that all agents see",
    "stable": "all cases, with less weight on those that large agents rarely see",
    "all": "all cases",
    "baseline": "the cases of the baseline period",
}
METHODS = {
    "s_learner": "one model of all agents (S-learner)",
    "t_learner": "a model for each agent (T-learner)",
    "r_learner": "residuals (R-learner)",
    "dr_learner": "EconML's doubly robust (DR-learner)",
    "s_ipw": "one weighted model (S+IPW)",
    "payout": "the raw rate",
    "knn": "anomaly score (nearest neighbours)",
    "isolation_forest": "anomaly score (isolation forest)",
}


@dataclass(frozen=True)
class RankingPart:
    wording: GamingWording
    summary: Row

    @property
    def source(self) -> Source:
        return self.wording.source

    @property
    def top(self) -> int:
        return self.wording.top

    @cached_property
    def agents(self) -> list[Row]:
        return self._of_peer_group("gaming_agents")

    @cached_property
    def ranked(self) -> list[Row]:
        return [row for row in self.agents if row["rank"] is not None]

    def content(self) -> Row:
        summary = self.summary
        shown = self.source.shown(self.ranked)
        return summary | {
            "population": POPULATIONS.get(summary["population"]),
            "median": self._rate(summary["median_rate"]),
            "charts": ranking_charts(self.wording, summary, shown),
            "review": self._review(),
            "agents": self._ranked_agents(),
            "unranked": self._unranked_agents(),
            "agreement": self._agreement(),
            "sensitivity": self._sensitivity(),
            "periods": self._periods(),
            "attributes": self._attributes(),
        }

    def _of_outcome(self, table: str) -> list[Row]:
        return self.source.rows(table, outcome=[self.summary["outcome"]])

    def _of_peer_group(self, table: str) -> list[Row]:
        rows = self._of_outcome(table)
        return having(rows, peer_group=self.summary["peer_group"])

    def _of_agents(self, table: str) -> list[Row]:
        """Its rows on the agents of this peer group."""
        names = set(distinct(self.agents, "agent"))
        rows = self._of_outcome(table)
        return [row for row in rows if row["agent"] in names]

    def _rate(self, rate: float | None) -> str:
        return percent(rate) if self.summary["binary"] else number(rate)

    def _name(self, row: Row) -> str:
        name = self.wording.listed(row["agent"])
        return f"{name} (flagged)" if row["flagged"] else name

    def _review(self) -> Grid:
        estimator = self.wording.settings["estimators"][0]
        by_name = {row["agent"]: row for row in self.agents}
        rows = []
        rankings = self._of_agents("gaming_ranking")
        for ranking in having(rankings, estimator=estimator):
            place = ranking["rank"]
            if place is not None:
                agent = by_name[ranking["agent"]]
                rows.append(agent | {"place": place})
        columns = {
            self.wording.heading: self._name,
            "Place": plain("place", count),
            f"Probability of being in the top {self.top}": plain("p_top", whole_percent),
            "Excess cases": plain("excess_cases", count),
            "Hidden factor that would clear the flag": plain("e_value_flag", _times),
        }
        return self.source.grid(rows[: self.top], columns)

    def _ranked_agents(self) -> Grid:
        columns = {
            self.wording.heading: self._name,
            "Rank": ranged("rank", count),
            "Cases": plain("n", count),
            "Observed": ranged("observed_rate", self._rate, "observed"),
            "Expected": ranged("expected_rate", self._rate, "expected"),
            "Adjusted": ranged("adjusted_rate", self._rate, "ci"),
            "Effective cases": plain("effective_n", count),
            "Overlap": plain("overlap", percent),
            "Imbalance": _imbalance,
        }
        return self.source.grid(self.ranked, columns, most=MAX_CHARTED)

    def _unranked_agents(self) -> Grid:
        columns = {
            self.wording.heading: plain("agent", self.wording.listed),
            "Cases": plain("n", count),
            "Note": plain("reason"),
        }
        return self.source.grid(having(self.agents, rank=None), columns, most=MAX_UNRANKED)

    def _agreement(self) -> Grid:
        rows = self._of_peer_group("gaming_agreement")
        columns = {
            "Other method": plain("estimator", _method),
            "Agreement of the order (\N{MINUS SIGN}1 to 1)": plain("tau", ratio),
            f"Same top {self.top}": plain("top_shared", whole_percent),
        }
        return self.source.grid(rows, columns)

    def _sensitivity(self) -> Grid:
        rows = self._of_agents("gaming_sensitivity")
        body = []
        for covariate in distinct(rows, "dropped")[:MAX_COVARIATES]:
            without = having(rows, dropped=covariate)
            rank = np.array([row["rank"] for row in without])
            rank_without = np.array([row["rank_without"] for row in without])
            was_top = rank <= self.top
            stays_top = was_top & (rank_without <= self.top)
            moves = np.abs(rank - rank_without)
            cells = [
                f"Without {self.source.names.column(covariate)}",
                f"{stays_top.sum()} of {was_top.sum()}",
                f"{moves.mean():.1f}",
                count(moves.max()),
            ]
            body.append(cells)
        headers = ["Ranking", f"Still in the top {self.top}", "Mean move in rank", "Largest move"]
        return Grid(headers, body)

    def _periods(self) -> Grid:
        rows = self.source.shown(self._of_agents("gaming_periods"))
        periods = distinct(rows, "period")
        headers = [self.wording.heading, *periods]
        if not rows:
            return Grid(headers, [])
        cells = {}
        for row in rows:
            star = "*" if row["changed"] else ""
            key = row["agent"], row["period"]
            cells[key] = count(row["rank"]) + star
        changed = set(distinct(having(rows, changed=True), "agent"))
        body = []
        for position, agent in enumerate(distinct(self.ranked, "agent")):
            if position < TOP_BY_PERIOD or agent in changed:
                ranks = [cells.get((agent, period), NOTHING) for period in periods]
                name = self.wording.listed(agent)
                body.append([name, *ranks])
        body = body[:MAX_CHARTED]
        n_more = len(self.ranked) - len(body)
        return Grid(headers, body, n_more)

    def _attributes(self) -> Grid:
        columns = {
            "Attribute": self._attribute,
            "Agents": plain("n_agents", count),
            "Correlation with a high rank": plain("rho", ratio),
            "q-value": plain("q_value", chance),
            "Significant": plain("q_value", _is_significant),
            "Note": plain("reason"),
        }
        return self.source.grid(self._of_outcome("gaming_attributes"), columns)

    def _attribute(self, row: Row) -> str:
        name = self.source.names.column(row["attribute"])
        if row["level"] is None:
            return name
        return f"{name} is {text(row['level'])}"


def _times(factor: float | None) -> str:
    if factor is None:
        return NOTHING
    return f"{ratio(factor)}\N{MULTIPLICATION SIGN}"


def _imbalance(row: Row) -> str:
    before = ratio(row["imbalance_before"])
    after = ratio(row["imbalance_after"])
    return f"{before} \N{RIGHTWARDS ARROW} {after}"


def _method(estimator: str) -> str:
    return METHODS.get(estimator) or words(estimator)


def _is_significant(q_value: float | None) -> str:
    if q_value is None:
        return NOTHING
    return yes_no(q_value <= ALPHA)
