"""What the monitor says when a run is stored: it goes into that run's manifest, report and webhook call."""

from collections.abc import Iterable, Sequence

from auditloop.core.findings import CROSSED, is_tipped, severity_rank
from auditloop.core.groups import JOIN
from auditloop.core.periods import chronological
from auditloop.monitor.findings import without_infinity, worded
from auditloop.monitor.ledger import Ledger
from auditloop.monitor.periods import MonitoredRun
from auditloop.monitor.standing import Assessment, assess, standing_row
from auditloop.reports.kit.headlines import estimate_is_past_limit, harm_of
from auditloop.reports.kit.view import Row
from auditloop.store.manifest import MonitorRecord

MAX_LISTED = 100  # of each list
MAX_QUIET = 5  # keys that are listed though they never were past a limit, nor changed
MAX_CHARTED = 3
MAX_TRAIL = 36  # periods
_TRAIL_COLUMNS = (
    "period",
    "value",
    "low",
    "high",
    "period_value",
    "limit",
    "status",
    "standing",
    "segment",
    "segment_cause",
)


def review(runs: Sequence[MonitoredRun], assessment: Assessment | None = None) -> MonitorRecord:
    """Of the last of `runs`, which are in order. They are all of periods of one length, or all of all rows.

    `assessment` is theirs, if the caller has it.
    """
    last_run = runs[-1]
    monitored = []
    if last_run.period:
        assessment = assessment or assess(runs)
        monitored = assessment.monitor.to_pylist()
        ((ledger, _),) = assessment.ledgers
    else:
        ledger = Ledger()
        for run in runs:
            ledger.advance(run, [])
    standings = {key: standing_row(standing, last_run) for key, standing in ledger.standings.items()}

    counts = {}
    news = {}
    for kind, keys in vars(ledger.news).items():
        breaches = by_priority(standings[key] for key in keys)
        counts[kind] = len(breaches)
        news[kind] = [worded(breach) for breach in breaches[:MAX_LISTED]]
    record = MonitorRecord(n_periods=len(runs), counts=counts, news=news)
    if last_run.period is None or len(runs) == 1:  # one run is its own answer
        return record

    record.n_keys = len(standings)
    listed = worth_showing(standings.values())
    record.findings = [worded(standing) for standing in with_trails(listed, monitored)]
    for finding in last_run.findings:
        status = _status_of(finding, last_run, standings)
        if status != finding["status"]:
            record.statuses[finding["key"]] = status
    return record


def _status_of(finding: Row, run: MonitoredRun, standings: dict[str, Row]) -> str:
    """A total of other findings has no standing. It holds as long as all of those do."""
    parts = run.parts_of(finding)
    if parts is None:
        return standings[finding["key"]]["status"]
    all_hold = all(standings[part["key"]]["status"] in CROSSED for part in parts)
    return finding["status"] if all_hold else "undetermined"


def worth_showing(standings: Iterable[Row]) -> list[Row]:
    """Open breaches first; then those that closed, are explained, changed or tipped; then the groups nearest a limit.

    An agent that never stood out is left out: to show the highest would cast suspicion on it.
    """
    eventful = []
    quiet = []
    for standing in by_priority(standings):
        if standing["opened"] or standing["changed"] or standing["reason_kind"] or is_tipped(standing):
            eventful.append(standing)
        elif not standing["n_peers"] and not standing["finding"]:
            quiet.append(standing)
    n_quiet = max(0, MAX_QUIET - len(eventful))
    return eventful[:MAX_LISTED] + quiet[:n_quiet]


def with_trails(
    standings: Sequence[Row], monitored: Iterable[Row], max_charted: int = MAX_CHARTED, max_trail: int = MAX_TRAIL
) -> list[Row]:
    """The first few that are pooled get a `trail`: what a chart needs of their key's last `monitored` rows."""
    by_key: dict[str, list[Row]] = {standing["key"]: [] for standing in standings}
    for row in monitored:
        if row["key"] in by_key:
            by_key[row["key"]].append(row)
    n_charted = 0
    trailed = []
    for standing in standings:
        rows = by_key[standing["key"]]
        if rows and n_charted < max_charted and not standing["reason_kind"]:
            standing = dict(standing, trail=[_step(row, standing) for row in rows[-max_trail:]])
            n_charted += 1
        trailed.append(standing)
    return trailed


def by_priority(standings: Iterable[Row]) -> list[Row]:
    return sorted(standings, key=_priority)


def _step(row: Row, standing: Row) -> Row:
    """No period passes while the register holds the key's item open."""
    step = without_infinity({name: row[name] for name in _TRAIL_COLUMNS})
    is_held = standing["held_by"] and standing["status"] in CROSSED and row["standing"] not in CROSSED
    if is_held and chronological(row["period"]) >= chronological(standing["opened"]):
        step.update(standing=standing["status"], is_held=True)
    return step


def _priority(standing: Row) -> tuple:
    """Open breaches come first, by money and then by harm. The rest go by how near they are to their limits."""
    is_past = estimate_is_past_limit(standing)
    if is_past:
        rank = -harm_of(standing)
    else:
        limit = standing["limit"] or 0
        distance = abs((standing["value"] or 0) - limit)
        rank = distance / (limit or 1)
    return (
        standing["status"] not in CROSSED,
        standing["opened"] is None,
        standing["opened"] is None and not standing["changed"],
        severity_rank(standing),
        JOIN in (standing["attribute"] or ""),  # an intersection mostly repeats what its parts say
        -(standing["amount"] or 0),
        not is_past,
        rank,
    )
