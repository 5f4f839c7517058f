"""All that can be said of one comparison alone. Flags wait for the others, since false discoveries are pooled."""

from dataclasses import dataclass, field, replace
from typing import Any, get_args

import numpy as np
import pandas as pd

from auditloop.audits.gaming import checks, profiles, tables
from auditloop.audits.gaming.cases import Cases
from auditloop.audits.gaming.claims import Comparison
from auditloop.audits.gaming.code_rates import rates_by_code
from auditloop.audits.gaming.config import Causal
from auditloop.audits.gaming.doubly_robust import Rates, estimate_rates
from auditloop.audits.gaming.estimators import ESTIMATORS
from auditloop.audits.gaming.expectation import Expectation
from auditloop.audits.gaming.onset import Series, Split, scan
from auditloop.audits.gaming.own_cases import MIN_AGENTS, OwnCases, compare_own_cases
from auditloop.audits.gaming.profiles import Columns
from auditloop.audits.gaming.ranking import Standing, ranks, standing
from auditloop.audits.gaming.study import Frozen, Study, set_up
from auditloop.audits.gaming.tallies import Tallies
from auditloop.core.result import Table
from auditloop.core.stats import effective_size


@dataclass
class Compared:
    comparison: Comparison
    agents: pd.DataFrame = field(default_factory=pd.DataFrame)  # every agent for the first outcome, then the next
    summaries: list[dict[str, Any]] = field(default_factory=list)  # by outcome
    standings: list[Standing] = field(default_factory=list)  # by outcome, if any agents are ranked
    own: OwnCases | None = None
    splits: list[Split] = field(default_factory=list)  # by outcome, if there are periods to scan
    scores: dict[str, np.ndarray] = field(default_factory=dict)  # by estimator, for each row of `agents`
    tables: dict[Table, pd.DataFrame] = field(default_factory=dict)

    def place(self, outcome: int, agent: np.ndarray | int) -> Any:
        """In `agents`."""
        return outcome * len(self.comparison.agents) + agent


def compare(comparison: Comparison, seed: int, frozen: Frozen | None) -> Compared:
    config, cases = comparison.claims.config, comparison.cases()
    compared = Compared(comparison)
    tallies = Tallies.of(cases, comparison.reports, cases.weight)
    columns = profiles.observed(comparison, cases, tallies)
    study = set_up(cases, config, seed, frozen) if comparison.has_peers else None
    columns |= profiles.diagnostics(comparison, cases, study)
    summary: dict[str, Any] = {
        "peer_group": comparison.peer_group,
        "binary": cases.binary,
        "n_rows": len(cases),
        "n_ranked": 0,
    }
    summary |= {"n_skipped": comparison.n_read - len(cases), "n_agents": cases.n_agents}
    compared.summaries = [summary | {"outcome": outcome} for outcome in comparison.outcomes]
    if study is not None:
        expectation = Expectation.fit(comparison, cases, seed)
        for summary in compared.summaries:
            summary |= {"population": study.population, "population_n": effective_size(study.target)}
        if study.ranked.any():
            columns |= _rank(compared, study, expectation, columns["observed_rate"])
        if len(tested := np.flatnonzero(cases.patients >= config.min_rows)) >= MIN_AGENTS:
            compared.own = compare_own_cases(expectation, tallies, tested)
            columns |= profiles.on_own_cases(compared.own, columns, cases.binary)
            _scan_periods(compared, compared.own)
    shape = cases.n_agents, len(comparison.outcomes)
    compared.agents = pd.DataFrame({name: np.broadcast_to(each, shape).T.ravel() for name, each in columns.items()})
    return compared


def _rank(compared: Compared, study: Study, expectation: Expectation, observed: np.ndarray) -> Columns:
    comparison, config = compared.comparison, compared.comparison.claims.config
    studied = comparison.among(study.cases)
    every = list(rates_by_code(study, studied.reports, expectation)) if config.codes else [estimate_rates(study)]
    by_outcome = []
    for outcome, rates in enumerate(every):
        stands = standing(rates, config)
        compared.standings.append(stands)
        by_outcome.append(profiles.ranked(rates, stands, observed[:, outcome], study, config))
        summary = {"n_ranked": len(rates.agents), "median_rate": stands.median, "spread": stands.spread}
        summary |= {"min_excess": stands.least, "case_sd": np.sqrt(np.median(stands.error**2 * rates.effective_n))}
        compared.summaries[outcome] |= summary
    for estimator in config.estimators:
        if estimator == "payout":
            compared.scores[estimator] = np.where(study.ranked[:, None], observed, np.nan).T.ravel()
        elif estimator != "doubly_robust":
            studies = (_with_outcome(study, studied, outcome) for outcome in range(len(every)))
            compared.scores[estimator] = np.ravel(
                [np.where(study.ranked, ESTIMATORS[estimator](each), np.nan) for each in studies]
            )
    if not config.codes:
        _check_ranking(compared, study, every[0])
    columns = {name: np.full(observed.shape, np.nan) for name in by_outcome[0]}
    for name, column in columns.items():
        column[study.ranked] = np.column_stack([each[name] for each in by_outcome])
    return columns


def _with_outcome(study: Study, studied: Comparison, outcome: int) -> Study:
    cases: Cases = replace(study.cases, outcome=studied.column(outcome))
    return replace(study, cases=cases)


def _check_ranking(compared: Compared, study: Study, rates: Rates) -> None:
    """What takes a whole ranking again and again, and so is not done for each of many codes."""
    comparison = compared.comparison
    config, periods, names = comparison.claims.config, comparison.claims.periods, comparison.names
    found = {tables.PAIRS: profiles.pairs(names, rates, comparison.binary)}
    if config.sensitivity:
        found[tables.SENSITIVITY] = pd.DataFrame(checks.sensitivity(study, rates, names, config))
    if config.by_period and periods is not None:
        found[tables.PERIODS] = pd.DataFrame(checks.across_periods(study, periods, names, config))
    compared.tables = {table: rows.assign(outcome=comparison.outcomes[0]) for table, rows in found.items() if len(rows)}


def _scan_periods(compared: Compared, own: OwnCases) -> None:
    comparison = compared.comparison
    if len(comparison.claims.steps[1]) > 1:
        outcomes = range(len(comparison.outcomes))
        compared.splits = [scan(Series.of(comparison, own, outcome), own, outcome) for outcome in outcomes]


def ranking(compared: Compared, estimator: str) -> pd.DataFrame:
    """Rows of gaming_ranking, in the order of `compared.agents`."""
    agents = compared.agents
    table = agents[["outcome", "peer_group", "agent", "n", "observed_rate", "flagged", "reason"]]
    table = table.assign(estimator=estimator)
    if not compared.standings:
        return table.assign(rank=np.nan)
    if estimator == "doubly_robust":
        return table.join(agents[["adjusted_rate", "ci_low", "ci_high", "rank"]]).assign(score=agents["shrunk_rate"])
    score = compared.scores[estimator]
    rank = ranks(np.nan_to_num(score, nan=-np.inf).reshape(len(compared.summaries), -1)).ravel()
    table = table.assign(score=score, rank=np.where(np.isnan(score), np.nan, rank))
    if estimator in get_args(Causal):
        adjusted = score.clip(0, 1 if compared.comparison.binary else None)
        return table.assign(adjusted_rate=adjusted, reason=table["reason"].fillna("only doubly_robust has intervals"))
    return table.assign(flagged=False, reason=table["reason"].fillna("a baseline adjusts nothing"))
