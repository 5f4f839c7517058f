"""What the monitor says when a run is stored: it goes into that run's manifest, report and webhook call."""

from collections.abc import Sequence

from auditloop.core.findings import CROSSED
from auditloop.reports.kit.view import Row
from auditloop.reports.manifest import MonitorRecord
from auditloop.reports.monitor.breaches import news
from auditloop.reports.monitor.periods import Audited
from auditloop.reports.monitor.table import monitor_table
from auditloop.reports.monitor.words import as_finding, trail, worth_telling

MAX_LISTED = 100  # of each list
MAX_QUIET = 5  # keys that are listed though they never were past a limit, nor changed
MAX_CHARTED = 3
_TOLD = ("key", "audit", "check", "subject", "status", "message", "n", "began")


def review(runs: Sequence[Audited]) -> MonitorRecord:
    """Of the last of `runs`, which are in order and whose periods are of one length."""
    rows = monitor_table(runs).to_pylist()
    by_period: dict[str, list[Row]] = {}
    for row in rows:
        by_period.setdefault(row["period"], []).append(row)
    told = news(runs, by_period)
    latest = by_period.get(runs[-1].label, []) if len(by_period) > 1 else []  # one period is its own finding
    return MonitorRecord(
        n_periods=len(by_period),
        n_keys=len(latest),
        findings=findings_of(latest, rows),
        counts={name: len(each) for name, each in told.items()},
        news={name: [{key: row[key] for key in _TOLD} for row in each[:MAX_LISTED]] for name, each in told.items()},
    )


def findings_of(latest: Sequence[Row], rows: Sequence[Row], n_charted: int = MAX_CHARTED) -> list[Row]:
    """Those of the `latest` rows that a reader should see, the first few with their `trail` among all `rows`."""
    loud = {row["key"] for row in rows if row["status"] in CROSSED or row["changed"]}
    ordered = sorted(worth_telling(latest), key=lambda row: row["key"] not in loud)
    n_loud = sum(row["key"] in loud for row in ordered)
    findings = [as_finding(row) for row in ordered[: min(max(n_loud, MAX_QUIET), MAX_LISTED)]]
    for finding in findings[: min(max(n_loud, n_charted // 2), n_charted)]:
        finding["trail"] = trail([row for row in rows if row["key"] == finding["key"]])
    return findings
