"""A run's findings as the terminal, the webhook and Prefect list them: each key once, with its standing."""

from collections.abc import Sequence

from auditloop.core.findings import audit_of, is_tipped, severity_rank
from auditloop.core.periods import ALL
from auditloop.reports.kit.view import Row
from auditloop.store.manifest import MonitorRecord

_COLUMNS = ("audit", "check", "subject", "status", "value", "low", "high", "limit", "message", "n", "key")
_OF_A_STANDING = ("onset", "opened", "ending", "amount", "withheld")


def attention_of(findings: Sequence[Row], monitor: MonitorRecord | None) -> list[Row]:
    """Those that are not `ok`, worst first. A key that had a breach, or is explained or tipped, gets its standing."""
    standings = {}
    statuses = {}
    if monitor:
        statuses = monitor.statuses
        for standing in monitor.findings:
            if standing["opened"] or standing["reason_kind"] or is_tipped(standing):
                standings[standing["key"]] = standing
    items = [as_item(standing) for standing in standings.values()]
    for finding in findings:
        if finding["key"] not in standings:
            status = statuses.get(finding["key"], finding["status"])
            items.append(as_item(dict(finding, status=status)))
    attention = [item for item in items if item["status"] != "ok"]
    return sorted(attention, key=severity_rank)


def news_of(monitor: MonitorRecord | None) -> dict[str, list[Row]]:
    """The first breaches that are new, ongoing and cleared."""
    if monitor is None:
        return {}
    news = {}
    for kind, standings in monitor.news.items():
        news[kind] = [as_item(standing) for standing in standings]
    return news


def as_item(finding: Row) -> Row:
    """Of a run's finding or a standing. Its `audit` is `monitor` only if its figure is pooled."""
    item = {column: finding[column] for column in _COLUMNS}
    for column in _OF_A_STANDING:
        item[column] = finding.get(column)
    if finding.get("finding"):
        item["audit"] = audit_of(finding)
    if finding.get("as_of") == ALL:  # nothing is pooled, so the run's own finding dates and prices the breach
        own = finding["finding"]
        item.update(onset=own.get("onset") or ALL, amount=own.get("amount"))
    return item
