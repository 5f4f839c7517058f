"""The monitor's table. A period's rows rest on that period and those before it, so later runs never change them."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from auditloop.core.result import Table
from auditloop.core.watch import Watch
from auditloop.monitor import agent_columns
from auditloop.monitor.agent_messages import REASONS
from auditloop.monitor.agent_series import agent_series
from auditloop.monitor.agent_verdicts import agent_rows
from auditloop.monitor.correlation import correlation_bound
from auditloop.monitor.group_series import group_series
from auditloop.monitor.group_verdicts import group_rows
from auditloop.monitor.multiplicity import Multiplicity
from auditloop.monitor.periods import MonitoredRun
from auditloop.monitor.segments import with_segments
from auditloop.monitor.series import WatchedSeries

MAX_AGENT_ROWS = 5000  # of a check in one period; past that, only the agents and codes that have stood out get a row
SIDE_RATES = ("compared_least", "compared_most", "reference_least", "reference_most")
MONITOR = Table(
    "monitor",
    "finding key and period",
    key="text: that of the finding on the same question",
    audit="text: the audit",
    check="text: what is checked",
    subject="text: the group or agent that it is about",
    attribute="text: the column whose groups or agents are compared",
    group="text: the group or agent",
    period="text: the period up to which the evidence is pooled",
    measure="text: what the figure is",
    as_percent="bool: whether it is shown as a percentage",
    value="float: the estimate, pooled over all periods so far or those since the change; null where missing labels "
    "or case mix leave it unidentified",
    low="float: the low end of its confidence sequence, which holds at 95% in all periods at once",
    high="float: its high end",
    limit="float: the limit; for an agent, raised by the between-agent variation",
    status="text: `ok`, `warn`, `fail` or `undetermined`, on the pooled rows",
    changed="bool: whether a change point has been detected",
    since="text: the first period after the latest change point; null with none",
    before="float: the estimate before that change",
    period_value="float: the estimate from this period alone",
    reference_group="text: the group that it is compared with",
    pooled_from="text: the first period that `value` rests on",
    n_periods="int: how many it rests on",
    n="int: their rows, in the smaller of the groups compared",
    detail="text: that of the finding on the same question, such as an outcome",
    limit_side="text: whether the limit is a `min` or a `max`",
    unit="text: of the estimate, as in `findings`",
    onset="text: if there is a harm, the likeliest first period of it",
    segment="text: the first period since the model or the settings last changed; null if they never did",
    segment_cause="text: the keys of the settings that changed then, separated by spaces",
    unknown_rows="text: if rows of unknown group could take the figure past its limit, whether they fare `worse` or "
    "`better` than the rest",
    figures_from="text: the first period whose rows `value` is of; before `pooled_from` if labels take time",
    figures_to="text: the last; before `period` if later labels are not mature",
    compared_group="text: for a ratio about all of an attribute's groups, the one set against `reference_group`",
    compared_least="float: that group's pooled rate or, where labels are missing, its lower bound",
    compared_most="float: the same rate, or its upper bound",
    reference_least="float: the same of `reference_group`",
    reference_most="float: its rate, or its upper bound",
    if_crossed="text: what the audit adds to a warning",
    standing="text: the key's status as of this period, as in the table `standing`",
    **agent_columns.COLUMNS,
)


def monitor_table(runs: Sequence[MonitoredRun]) -> pa.Table:
    """Of one audit's current runs. `assess` adds the column `standing`."""
    tables: list[pd.DataFrame] = []
    for in_order in timelines(runs):
        tables.extend(_rows(with_segments(in_order)))
    return MONITOR.stack(tables)


def timelines(runs: Sequence[MonitoredRun]) -> list[list[MonitoredRun]]:
    """The runs of periods, in order. Periods of different lengths are watched apart."""
    by_unit: dict[str, list[MonitoredRun]] = {}
    for run in runs:
        if run.period:
            by_unit.setdefault(str(run.period.unit), []).append(run)
    return [sorted(by_unit[unit], key=_ordinal) for unit in sorted(by_unit)]


def _ordinal(run: MonitoredRun) -> int:
    assert run.period
    return run.period.ordinal


def _rows(runs: list[MonitoredRun]) -> Iterator[pd.DataFrame]:
    all_series = [*group_series(runs), *agent_series(runs)]
    correlation = correlation_bound(runs)
    multiplicity = Multiplicity(all_series, len(runs))
    labels = np.array([run.label for run in runs], dtype=object)
    for series in all_series:
        levels = multiplicity.levels(series)
        if series.peers:
            lists_all = multiplicity.n_comparisons(series) <= MAX_AGENT_ROWS
            rows = agent_rows(series, correlation, levels, lists_all)
            rows = rows.assign(reason=rows["reason_kind"].map(REASONS))
        else:
            rows = group_rows(series, correlation, levels)
        yield _labelled(rows, series, labels)


def _unit(watch: Watch, as_percent: pd.Series) -> np.ndarray | str:
    if watch.unit:
        return watch.unit
    if watch.form == "ratio":
        return "ratio"
    is_excess = watch.excesses is not None and not watch.excesses.is_share
    return np.where(as_percent, "points" if is_excess else "share", "number")


def _labelled(rows: pd.DataFrame, series: WatchedSeries, labels: np.ndarray) -> pd.DataFrame:
    """In order of period, with periods by name, and with the columns that all the rows share."""
    latest = series.latest
    rows = rows.drop(columns=["recent_low", "recent_high"])
    rows = rows.sort_values("period", kind="stable")
    watches = pd.Series([watched.watch if watched else None for watched in series.watched], dtype=object)
    of_rows = pd.Series([(watch and watch.period) or label for watch, label in zip(watches, labels, strict=True)])
    rows = rows.assign(
        figures_from=rows["pooled_from"].map(of_rows),
        figures_to=rows["period"].map(of_rows),
        if_crossed=rows["period"].map(watches.map(lambda watch: watch and watch.if_crossed)),
    )
    for column in ("period", "pooled_from", "onset"):
        rows[column] = rows[column].map(pd.Series(labels))
    return rows.assign(
        since=rows["pooled_from"].where(rows["changed"]),
        unit=_unit(latest.watch, rows["as_percent"]),
        segment=latest.segment.first_period,
        segment_cause=" ".join(latest.segment.causes) or None,
        audit=latest.audit,
        check=latest.watch.check,
        measure=latest.watch.measure,
        limit_side=latest.limit.side,
    )
