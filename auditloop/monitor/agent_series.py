"""Series of agents. An agent and an outcome are one series, whichever peer group the agent is in at the time."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditloop.core.excesses import Excesses
from auditloop.core.findings import About
from auditloop.core.values import fold
from auditloop.core.watch import Reading, Watch
from auditloop.monitor.agent_batches import OutcomeBatch, PeriodExcesses, outcome_batches
from auditloop.monitor.agent_reviews import has_new_verdicts, reviews_so_far
from auditloop.monitor.code_rates import observed_and_expected
from auditloop.monitor.group_series import name_of
from auditloop.monitor.methods.pooling import Observations, Panel
from auditloop.monitor.periods import MonitoredRun
from auditloop.monitor.series import (
    PeerContext,
    ReviewsByPeriod,
    WatchByPeriod,
    WatchedSeries,
    is_first_of_its_period,
    latest_of,
    so_far,
)
from auditloop.stats.proportions import share

SEVERAL_PEOPLE = 2.5  # effective reports in one period, which one or two people cannot make


@dataclass(frozen=True)
class _AgentQuestion:
    """One check on one column of agents."""

    watched: WatchByPeriod
    tables: list[PeriodExcesses]


def agent_series(runs: Sequence[MonitoredRun]) -> Iterator[WatchedSeries]:
    """Of every watch of outliers."""
    for _, series in batches_of_series(runs):
        yield series


def batches_of_series(
    runs: Sequence[MonitoredRun], outcomes: Collection[str] | None = None
) -> Iterator[tuple[OutcomeBatch, WatchedSeries]]:
    """The same with the rows that they are made of, and perhaps only for some outcomes."""
    for question in _questions(runs):
        attribute = question.tables[-1].excesses.attribute
        reviews = reviews_so_far(runs, latest_of(question.watched).audit, attribute)
        for batch in outcome_batches(question.tables, len(runs), outcomes):
            yield batch, _series(batch, question, runs, _by_series(reviews, batch))


def _by_series(reviews: dict[tuple[str, str], ReviewsByPeriod], batch: OutcomeBatch) -> dict[int, ReviewsByPeriod]:
    if not reviews:
        return {}
    by_series = {}
    names = batch.pairs[["spelling", "outcome"]]
    for index, (agent, outcome) in enumerate(names.itertuples(index=False)):
        if (fold(agent), outcome) in reviews:
            by_series[index] = reviews[fold(agent), outcome]
    return by_series


def _questions(runs: Sequence[MonitoredRun]) -> list[_AgentQuestion]:
    questions = {}
    for period, run in enumerate(runs):
        for index, watched in enumerate(run.watched):
            excesses = _excesses(watched.watch, index)
            if excesses is None or excesses.rows.empty:
                continue
            key = (
                watched.audit,
                watched.watch.check,
                excesses.attribute,
                excesses.are_counts,
                watched.segment,
            )
            if key not in questions:
                questions[key] = _AgentQuestion(
                    watched=[None] * len(runs),
                    tables=[],
                )
            question = questions[key]
            question.watched[period] = watched
            question.tables.append(PeriodExcesses(period, excesses))
    return list(questions.values())


def _excesses(watch: Watch, index: int) -> Excesses | None:
    """A watch's table, made from its readings if it has those. The readings of one watch are each other's peers."""
    if watch.form != "outlier" or not watch.readings:
        return watch.excesses
    abouts = {}
    rows = []
    for reading in watch.readings:
        agent = name_of(reading)
        outcome = reading.about.detail or ""
        abouts[agent, outcome] = reading.about
        row = {
            "agent": agent,
            "outcome": outcome,
            "n": reading.n,
            "value": reading.value,
            "error": _standard_error(reading),
            "as_percent": watch.as_percent,
            "matters": watch.matters,
        }
        rows.append(row)

    def about(agent: str, outcome: str) -> About:
        return abouts[agent, outcome]

    table = pd.DataFrame(rows).reindex(columns=Excesses.COLUMNS)
    attribute = watch.readings[0].about.attribute
    return Excesses(attribute, about, table.assign(watch=index))


def _standard_error(reading: Reading) -> float:
    if not reading.size:
        return reading.error or 0.0
    p = reading.value
    variance = p * (1 - p) / reading.size
    return np.sqrt(variance)


def _series(
    batch: OutcomeBatch, question: _AgentQuestion, runs: Sequence[MonitoredRun], reviews: dict[int, ReviewsByPeriod]
) -> WatchedSeries:
    latest = question.tables[-1].excesses
    is_counted = is_first_of_its_period(question.watched, runs)
    if latest.are_counts:
        panel = observed_and_expected(batch, _is_complete(question), is_counted)
        is_common = batch.reports_so_far().round() >= latest.min_reports
        is_present = (panel.focal.n > 0) & is_common
        has_several_people = _has_several_people(panel.focal, runs)
        as_percent = np.ones_like(is_present)
    else:
        panel = _stored_excesses(batch, is_counted)
        is_present = panel.focal.n > 0
        has_several_people = np.ones_like(is_present)
        is_an_amount = batch.column("as_percent") == 0
        as_percent = ~so_far(is_an_amount)

    # Verdicts may come back when the agent has no more cases.
    is_watched = [watched is not None for watched in question.watched]
    has_been_present = so_far(is_present)
    for index, by_period in reviews.items():
        is_present[index] |= has_been_present[index] & has_new_verdicts(by_period) & is_watched

    abouts = _abouts(batch, question)
    peers = PeerContext(
        comparison=_comparison(batch),
        peer_group=batch.roster.peer_group_names[batch.peer_group],
        as_percent=as_percent,
        matters=batch.column("matters"),
        spread_scale=np.nan_to_num(batch.column("spread_scale"), nan=1.0),
        false_rate=batch.column("false_rate"),
        false_error=batch.column("false_error"),
        cheaper=batch.column("cheaper"),
        withheld=batch.column("withheld"),
        relative_q=batch.column("relative_q"),
        rate=batch.column("rate"),
        is_share=latest.is_share,
        reviews=reviews,
        labels=[run.label for run in runs],
        has_several_people=has_several_people,
    )
    return WatchedSeries(
        watched=question.watched,
        abouts=abouts,
        reference_groups=[None] * len(abouts),
        panel=panel,
        is_present=is_present,
        n_comparisons=has_been_present.sum(axis=0),
        peers=peers,
    )


def _is_complete(question: _AgentQuestion) -> np.ndarray:
    """By period, whether an agent with no row for a code did not report it."""
    n_periods = len(question.watched)
    is_complete = np.zeros(n_periods, dtype=bool)
    for table in question.tables:
        if table.excesses.is_complete:
            is_complete[table.period] = True
    return is_complete


def _abouts(batch: OutcomeBatch, question: _AgentQuestion) -> list[About]:
    abouts = []
    names = batch.pairs[["table", "spelling", "outcome"]]
    for index, agent, outcome in names.itertuples(index=False):
        excesses = question.tables[index].excesses
        abouts.append(excesses.about(agent, outcome))
    return abouts


def _comparison(batch: OutcomeBatch) -> np.ndarray:
    if "watch" in batch.rows:
        return batch.column("watch")
    return batch.outcome_index * batch.roster.n_peer_groups + batch.peer_group


def _has_several_people(observed: Observations, runs: Sequence[MonitoredRun]) -> np.ndarray:
    effective_reports = share(observed.value, observed.variance)
    has_one_row_a_person = [run.people is None for run in runs]
    is_of_several = effective_reports >= SEVERAL_PEOPLE
    return so_far(is_of_several | has_one_row_a_person)


def _stored_excesses(batch: OutcomeBatch, is_counted: np.ndarray) -> Panel:
    n = np.nan_to_num(batch.column("n"))
    standard_error = np.nan_to_num(batch.column("error"))
    zero = Observations.zero(n)
    excess = Observations(
        value=np.nan_to_num(batch.column("value")),
        variance=standard_error**2,
        max_bias=np.nan_to_num(batch.column("max_bias")),
        n=n,
    )
    return Panel(
        focal=excess,
        reference=zero,
        weight=n * is_counted,
        scale="mean",
    )
