"""The one place where a key's status, onset and amount are read: by reports, history, export, terminal and webhook."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from auditloop.core.result import Table
from auditloop.monitor import agent_columns
from auditloop.monitor.agent_amounts import add_amounts
from auditloop.monitor.findings import span_of, without_infinity, worded
from auditloop.monitor.ledger import Ledger, Standing
from auditloop.monitor.periods import MonitoredRun
from auditloop.monitor.table import MONITOR, monitor_table, timelines
from auditloop.monitor.watched_amounts import add_watched_amounts
from auditloop.reports.kit.view import Row

BREACH_COLUMNS = ("opened", "onset", "onset_kind", "closed", "ending", "held_by", "improved", "breach_value")
STANDING = Table(
    "standing",
    "finding key that the latest period speaks of, or that was ever past its limit",
    key="text: that of its findings",
    audit="text: the audit",
    check="text: what is checked",
    subject="text: the group or agent that it is about",
    attribute="text: the column whose groups or agents are compared",
    group="text: the group or agent",
    detail="text: that of its findings, such as an outcome",
    as_of="text: the latest period that is stored",
    status="text: `warn` or `fail` while a breach is open, and otherwise `ok` or `undetermined`",
    state="text: that of its latest item in the register; null if it has none",
    onset="text: the period in which its latest breach began",
    onset_kind="text: how that is known: a significant `change`, an `estimate`, the first period of a `new_model` "
    "or of `new_settings`, the `first_period` audited, a later one with its `first_figure`, or for a figure that is "
    "not pooled, `first_found`",
    opened="text: the period in which that breach was first found",
    closed="text: the period that closed it; null while it is open",
    ending="text: `within_limit`, `explained`, `cause_ended` or `no_longer_found`",
    held_by="text: the settings whose change keeps later periods from closing it, separated by spaces; "
    "`record` if a run is deleted, damaged or not in the log",
    improved="text: the period of a change for the better since its figures, if that has not closed it",
    breach_value="float: the estimate that last crossed the limit",
    value="float: the estimate that the status rests on",
    low="float: the low end of its 95% confidence interval",
    high="float: its high end",
    unit="text: of those and the limit",
    limit="float: the limit",
    first_period="text: the first period that they pool; null if they are the finding of one run",
    last_period="text: the last, or that run's period",
    **agent_columns.RUNNING_TOTALS,
    **agent_columns.REASON,
    message="text: all that, in words",
)
_OF_A_FINDING = ("key", "check", "subject", "attribute", "group", "detail", "value", "low", "high", "unit", "n")


@dataclass(frozen=True)
class Assessment:
    """Of one audit's runs.

    Args:
        monitor: The monitor's table.
        ledgers: For each length of period, the ledger after its last run, and that run.
    """

    monitor: pa.Table
    ledgers: list[tuple[Ledger, MonitoredRun]]

    def standings(self) -> list[Row]:
        """As `standing_row` gives them."""
        rows = []
        for ledger, last_run in self.ledgers:
            for standing in ledger.standings.values():
                rows.append(standing_row(standing, last_run))
        return rows


def assess(runs: Sequence[MonitoredRun]) -> Assessment:
    """`runs` are the current ones, in any order. One of all rows is left out."""
    table = monitor_table(runs)
    rows = table.to_pylist()
    by_period: dict[str, list[Row]] = {}
    for row in rows:
        by_period.setdefault(row["period"], []).append(row)

    ledgers = []
    for timeline in timelines(runs):
        ledger = Ledger()
        breaches = []
        for run in timeline:
            of_period = by_period.get(run.label, [])
            ledger.advance(run, of_period)
            for row in of_period:
                standing = ledger.standings[row["key"]]
                row["standing"] = standing.status
                if standing.breach:
                    breaches.append((row, standing.breach))
        add_amounts(timeline, breaches)
        add_watched_amounts(timeline, breaches)
        ledgers.append((ledger, timeline[-1]))
    for name in ("standing", *agent_columns.AMOUNTS):
        column = table.schema.field(name)
        cells = pa.array([row[name] for row in rows], column.type)
        table = table.set_column(table.schema.get_field_index(name), column, cells)
    return Assessment(table, ledgers)


def standing_row(standing: Standing, as_of: MonitoredRun) -> Row:
    """A standing as plain data, which `worded` makes a finding of.

    It has the columns of the monitor's table, and the `BREACH_COLUMNS`. If its evidence is pooled, that row's own
    status is `pooled_status`. If not, that run's `finding` is in it whole. It `is_rejudged` if its `limit` and
    verdict are those of the limit that it crossed, and not of its run's looser one.
    """
    evidence = standing.evidence
    if evidence.is_pooled:
        row = dict(evidence.row, finding=None, pooled_status=evidence.status)
    else:
        finding = without_infinity(evidence.row)
        row = dict.fromkeys(MONITOR.columns)
        row.update({name: finding[name] for name in (*_OF_A_FINDING, "limit", "limit_side")})
        row.update(finding=without_infinity(evidence.as_run or finding), pooled_status=None, period=evidence.period)
    if evidence.as_run:
        row.update(is_rejudged=True, pooled_status=evidence.status)
    if standing.pooled:
        for name in (*agent_columns.RUNNING_TOTALS, *agent_columns.PEERS, "measure"):
            row[name] = standing.pooled[name]

    breach = standing.breach
    for name in BREACH_COLUMNS:
        row[name] = getattr(breach, name) if breach else None
    if breach and breach.last_past.row["unit"] != row["unit"]:  # one run gives an amount in standard deviations
        row["breach_value"] = None
    row.update(
        audit="monitor",
        watched_audit=evidence.row["audit"],
        status=standing.status,
        standing=standing.status,
        state=None,
        held_by=" ".join(row["held_by"] or ()) or None,
        as_of=as_of.label,
        currency=as_of.settings.get("report.currency"),
    )
    return without_infinity(row)


def standing_table(standings: Iterable[Row]) -> pa.Table:
    rows = []
    for standing in standings:
        row = worded(standing)
        first_period, last_period = span_of(row)
        row.update(
            audit=row["watched_audit"],
            first_period=first_period,
            last_period=last_period,
        )
        rows.append({name: row[name] for name in STANDING.columns})
    return STANDING.build(rows)
