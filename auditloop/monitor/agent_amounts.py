"""The money at stake with an agent since the onset of its breach.

Over the periods t since then, flagged or not, with n its cases in that period alone,

    excess cases = Σ n (observed rate - expected rate)
    amount       = excess cases * uplift

No period is left out or cut off at 0 for what it shows, so the sum has no selection bias. The margin of the excess has
sampling error, the variation between agents, which does not shrink with time, and any bias of a crude expected rate.

The uplift is the mean over the periods in which the agent had most flags, this one among them. A run prices an agent's
flags together, so there a claim counts once.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from auditloop.monitor.agent_batches import OutcomeBatch
from auditloop.monitor.agent_series import batches_of_series
from auditloop.monitor.agent_verdicts import between_agent_margin, funnels_of
from auditloop.monitor.correlation import correlation_bound
from auditloop.monitor.ledger import Breach
from auditloop.monitor.methods.pooling import Panel, RunningTotals
from auditloop.monitor.periods import MonitoredRun
from auditloop.monitor.series import WatchedSeries
from auditloop.reports.kit.view import Row
from auditloop.stats.estimate import ALPHA, Estimate, Z
from auditloop.stats.mover import mover_product


def add_amounts(runs: Sequence[MonitoredRun], breaches: Sequence[tuple[Row, Breach]]) -> None:
    """Fill in the `amount` columns of these rows of the monitor's table, each with its key's breach as of then.

    `runs` are in order. The amount runs on through a change of settings, since the money was paid all the same.
    """
    by_key = defaultdict(list)
    outcomes = set()
    for row, breach in breaches:
        if row["n_peers"] and breach.ending != "explained":
            by_key[row["key"]].append((row, breach))
            outcomes.add(row["detail"])
    if not by_key:
        return
    labels = [run.label for run in runs]
    for batch, series in batches_of_series(runs, outcomes):
        if batch.rows["uplift"].isna().all():
            continue
        accounts = _Accounts.of(batch, series, runs)
        latest = series.latest
        for index, about in enumerate(series.abouts):
            for row, breach in by_key.get(about.key(latest.audit, latest.watch.check), ()):
                start = labels.index(breach.onset)
                row.update(accounts.columns(index, start, _end(row, breach, labels), labels))


def _end(row: Row, breach: Breach, labels: list[str]) -> int:
    """The period after the harm's last. That of a closed breach is its change point, if it has one."""
    if not breach.closed:
        return labels.index(row["period"]) + 1
    closed = labels.index(breach.closed)
    if row["since"] and labels.index(breach.onset) < labels.index(row["since"]) < closed:
        return labels.index(row["since"])
    return closed


@dataclass(frozen=True)
class _Accounts:
    """By series and period.

    Args:
        cases: The agent's, in that period alone; NaN where its run did not store them.
        reports: Observed in those.
        excess: Observed less expected.
        variance: Of that, were it as precise as the rate of all its run's rows.
        max_bias: Of that.
        between_agents: The margin of one case, by the peers' pools up to that period.
        uplift: Of one excess report.
        n_flags: The agent's, if this is one of them; otherwise 0.
        n_periods: By period, how many its run's rows are of.
        totals: Of the series.
    """

    cases: np.ndarray
    reports: np.ndarray
    excess: np.ndarray
    variance: np.ndarray
    max_bias: np.ndarray
    between_agents: np.ndarray
    uplift: Estimate
    n_flags: np.ndarray
    n_periods: np.ndarray
    totals: RunningTotals

    @classmethod
    def of(cls, batch: OutcomeBatch, series: WatchedSeries, runs: Sequence[MonitoredRun]) -> "_Accounts":
        panel = series.panel
        cases = batch.column("cases")
        cases = np.where(np.isnan(cases), batch.by_series(batch.roster.cases), cases)
        cases = np.where(panel.weight > 0, cases, 0)
        observed = np.nan_to_num(batch.column("cases_rate"))
        expected = batch.column("cases_expected")
        if panel.scale == "count":
            expected = np.where(np.isnan(expected), panel.reference.value, expected)
        is_flagged = ~np.isnan(batch.column("withheld"))
        totals = RunningTotals(panel, correlation_bound(runs))
        return cls(
            cases=cases,
            reports=cases * observed,
            excess=cases * np.nan_to_num(observed - expected),
            variance=cases**2 * _variance_of_excess(panel),
            max_bias=cases * (panel.focal.max_bias + panel.reference.max_bias),
            between_agents=_between_agents(series, totals),
            uplift=Estimate(*map(batch.column, ["uplift", "uplift_low", "uplift_high"])),
            n_flags=is_flagged * batch.by_series(batch.roster.n_flags),
            n_periods=np.array([run.lookback + 1 for run in runs]),
            totals=totals,
        )

    def columns(self, series: int, start: int, end: int, labels: Sequence[str]) -> Row:
        """Of the periods from `start` up to `end`, or of the last of them whose cases are known. It may be empty."""
        periods = np.arange(start, end)
        unknown = periods[np.isnan(self.cases[series, periods])]
        periods = periods[periods > unknown.max(initial=-1)]
        periods = periods[self.cases[series, periods] > 0]
        uplift = self._uplift(series, periods)
        if uplift is None:
            return {}
        amount = mover_product(self._excess_cases(series, periods), uplift)
        value, low, high = np.maximum(amount, 0).tolist()
        return {
            "amount": value,
            "amount_low": low,
            "amount_high": high,
            "amount_from": labels[periods[0]],
            "amount_to": labels[periods[-1]],
        }

    def _excess_cases(self, series: int, periods: np.ndarray) -> Estimate:
        cells = series, periods
        excess = self.excess[cells].sum()
        inflation = self.totals.variance_inflation(periods[0], periods[-1] + 1)
        variance = self.variance[cells] @ np.maximum(self.n_periods[periods], inflation)
        between_agents = self.cases[cells].sum() * self.between_agents[series, periods[-1]]
        margin = np.hypot(Z * np.sqrt(variance), between_agents)
        return Estimate(
            value=excess,
            low=excess - margin - self.max_bias[cells].sum(),
            high=min(excess + margin, self.reports[cells].sum()),
        )

    def _uplift(self, series: int, periods: np.ndarray) -> Estimate | None:
        """The ends are averaged too, since the periods share the doubt about what a report replaced."""
        is_priced = ~np.isnan(self.uplift.low[series, periods])
        periods = periods[is_priced & (self.reports[series, periods] > 0)]
        if not len(periods):
            return None
        n_flags = self.n_flags[series, periods]
        cells = series, periods[n_flags == n_flags.max()]
        weights = self.reports[cells]
        return Estimate(*[np.average(end[cells], weights=weights) for end in self.uplift])


def _variance_of_excess(panel: Panel) -> np.ndarray:
    focal = panel.focal
    reference = panel.reference
    if panel.scale != "count":
        return focal.variance
    p = np.maximum(focal.value, reference.value)
    q = reference.value
    return focal.variance * p * (1 - p) + reference.variance * q * (1 - q)


def _between_agents(series: WatchedSeries, totals: RunningTotals) -> np.ndarray:
    assert series.peers
    has_row = series.panel.weight > 0
    alpha = np.full(has_row.shape[1], ALPHA / 2)
    pooled = totals.pool(np.zeros(has_row.shape, dtype=int), totals.ends)
    margin = np.zeros(has_row.shape)
    funnels = funnels_of(series.peers, has_row, alpha)
    margin[has_row] = between_agent_margin(funnels, series.peers, pooled, has_row, series.panel.scale)
    return margin
