"""What the portfolio knows of one audit. It holds only what may be shared, and nothing that depends on the date."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from posixpath import basename

from pydantic import BaseModel

from auditloop.core.findings import CROSSED
from auditloop.core.locations import filesystem
from auditloop.core.periods import ALL, chronological
from auditloop.core.values import show_money
from auditloop.core.wording.names import uncapital
from auditloop.monitor.periods import period_of
from auditloop.reports.history import source_of, why_not_audited
from auditloop.reports.kit.view import Row, Source, having
from auditloop.reports.messages import check_of
from auditloop.reports.portfolio import money
from auditloop.reports.portfolio.money import Money
from auditloop.reports.portfolio.next_run import NextRun, next_run
from auditloop.reports.standing_text import StandingText
from auditloop.reports.templating import title_of
from auditloop.store.inventory import HISTORY
from auditloop.store.log.events import State
from auditloop.store.log.runs import unentered
from auditloop.store.reader import Run, current, newest, readable, unmended
from auditloop.store.register.items import Item
from auditloop.store.register.register import Register, read_register
from auditloop.store.register.timelines import by_timeline

TREND_PERIODS = 12


class OpenItem(BaseModel):
    """As in the register, before its due date."""

    key: str
    title: str
    figure: str  # in words, which tells apart those with one title
    timeline: str
    opened: str
    status: str
    state: State
    has_worsened: bool
    owner: str | None
    due: date | None
    note: str | None
    money: str | None  # if it is in one of the audit's sums


class Runs(BaseModel):
    """
    Args:
        last_made: When the newest was.
        last_period: The latest that has one, of the length of period that was run last; or `all`.
        expected: The next, if there is a schedule or a routine.
        failed: The periods whose data could not be audited.
        incomplete: The others in whose current run a stage failed.
        failed_again: Those whose complete run was followed by one that is not.
        missing: Those with no run, between the first and the last.
        damaged: Those with a missing or changed file.
        unfinished: Those of which a run was begun and never stored, each with when.
    """

    last_made: datetime | None = None
    last_period: str | None = None
    expected: NextRun | None = None
    failed: list[str] = []
    incomplete: list[str] = []
    failed_again: list[str] = []
    missing: list[str] = []
    damaged: list[str] = []
    unfinished: dict[str, datetime] = {}


class AuditSummary(BaseModel):
    """
    Args:
        version: Of auditloop, and of the audit's files.
        name: Of its folder.
        title: As on its pages.
        page: Within its folder, its history or, if it has none, its newest report.
        unreadable: Why nothing else is known.
        has_log: False if only an earlier release has written to it.
        log_problems: A sentence on each.
        runs: What has been run.
        items: Those that are not closed, the worst first.
        hidden_under: Its `min_cell`, if that hides an item that is not closed.
        n_closed_by_decision: The breaches that a person has closed, while the evidence has not.
        n_ok: The questions that are settled as within their limits.
        n_undetermined: Those that are not settled, as its history counts them.
        has_undetermined_agents: Whether an excess of any agent is neither shown nor ruled out.
        money: Of the items, by kind.
        trend: For each of its last periods, how many items were then not closed.
    """

    version: str = ""
    name: str
    title: str
    page: str | None = None
    unreadable: str | None = None
    has_log: bool = True
    log_problems: list[str] = []
    runs: Runs = Runs()
    items: list[OpenItem] = []
    hidden_under: int | None = None
    n_closed_by_decision: int = 0
    n_ok: int = 0
    n_undetermined: int = 0
    has_undetermined_agents: bool = False
    money: list[Money] = []
    trend: dict[str, int] = {}


def summarise(home: str, min_cell: int | None = None) -> AuditSummary:
    """It writes nothing. `min_cell` is in place of the audit's own."""
    register = read_register(home, today=date.min).shared(min_cell)
    timelines = _timelines(register)
    main_runs = by_timeline(register.runs).get(timelines[0], []) if timelines else []
    source = _source(register)
    sums = []
    for kind, priced in money.by_kind(register.open_items, timelines).items():
        sums.append(money.total(_kind_in_words(kind, priced[0].standing, source), priced))
    counted = {item for total in sums for item in total.items}
    standings = register.standings or register.standings_of(ALL)
    undetermined = having(standings, status="undetermined")
    return AuditSummary(
        name=basename(home),
        title=source.title if source else basename(home),
        page=_page(home, register.runs),
        has_log=bool(register.log.files),
        log_problems=register.alarms(),
        runs=_runs(register, main_runs),
        items=[_open_item(item, source, item.id in counted) for item in register.open_items],
        hidden_under=register.min_cell if register.n_hidden else None,
        n_closed_by_decision=sum(row["status"] in CROSSED and row.get("state") == "closed" for row in standings),
        n_ok=len(having(standings, status="ok")),
        n_undetermined=sum(not standing["n_peers"] for standing in undetermined),
        has_undetermined_agents=any(standing["n_peers"] for standing in undetermined),
        money=sums,
        trend=_trend(register.items, timelines, main_runs),
    )


def _timelines(register: Register) -> list[str]:
    """The length of period that was run last comes first, and all rows last."""
    latest_first = sorted(register.states, key=lambda name: register.states[name].seen, reverse=True)
    return sorted(latest_first, key=lambda name: (not register.states[name].current, name == ALL))


def _source(register: Register) -> Source | None:
    """The history's; None if every run is lost."""
    if not register.runs:
        return None
    usable = readable(register.runs)
    return source_of(newest(usable or register.runs), usable, register.min_cell)


def _page(home: str, runs: Sequence[Run]) -> str | None:
    fs, path = filesystem(f"{home}/{HISTORY}")
    if fs.exists(path):
        return HISTORY
    reported = [run for run in current(runs) if "report.html" in run.record.outputs]
    if not reported:
        return None
    run = newest(reported)
    return f"{run.period}/{run.run_id}/report.html"


def _kind_in_words(kind: money.Kind, standing: Row, source: Source | None) -> str:
    check = check_of(standing, source.config if source else {})
    words = f"{title_of(kind.audit)}: {uncapital(check.title)}"
    if kind.attribute:
        words += f", by {source.names.column(kind.attribute) if source else kind.attribute}"
    return words


def _open_item(item: Item, source: Source | None, is_counted: bool) -> OpenItem:
    standing = item.standing
    if source:
        text = StandingText.of(standing, source)
        title = text.title
        figure = text.figure
    else:
        title = f"{standing['subject']}: {uncapital(check_of(standing, {}).title)}"
        figure = ""
    amount = money.amount_of(item)
    return OpenItem(
        key=item.key,
        title=title,
        figure=figure,
        timeline=item.timeline,
        opened=item.opened,
        status=item.status,
        state=item.state,
        has_worsened=item.lapse == "worse",
        owner=item.owner,
        due=item.due,
        note=item.note,
        money=show_money(amount, standing["currency"]) if amount and is_counted else None,
    )


def _runs(register: Register, main_runs: Sequence[Run]) -> Runs:
    runs = register.runs
    damaged = dict.fromkeys(damage.period for damage in unmended(register.damaged, runs))
    summary = Runs(damaged=list(damaged), unfinished=_unfinished(register))
    if not runs:
        return summary
    last_made = newest(runs)
    summary.last_made = _made(last_made)
    newest_of_period = {run.period: run for run in runs}
    for run in current(runs):
        if why_not_audited(run):
            summary.failed.append(run.period)
        elif run.partial:
            summary.incomplete.append(run.period)
        elif newest_of_period[run.period].partial:
            summary.failed_again.append(run.period)
    if standing_runs := current(main_runs):
        summary.last_period = standing_runs[-1].period
    periods = list(filter(None, (period_of(run.record) for run in main_runs)))
    if periods:
        spanned = map(str, min(periods).through(max(periods)))
        summary.missing = [period for period in spanned if period not in newest_of_period and period not in damaged]
    summary.expected = _expected(last_made, main_runs)
    return summary


def _expected(last_made: Run, main_runs: Sequence[Run]) -> NextRun | None:
    """By the schedule of the config as it was last run."""
    audited = []
    for run in main_runs:
        period = period_of(run.record)
        if period and period.unit and not run.withdrawal:
            audited.append((_made(run), period))
    config = last_made.record.config
    schedule = config.get("schedule") or {}
    zone = (config.get("data") or {}).get("timezone") or "UTC"
    return next_run(audited, _made(last_made), schedule.get("cron"), zone, schedule.get("timezone") or zone)


def _made(run: Run) -> datetime:
    return datetime.fromisoformat(run.record.created).astimezone(UTC)


def _unfinished(register: Register) -> dict[str, datetime]:
    newest_ids = {run.period: run.withdrawal or run.run_id for run in register.runs}
    unfinished = {}
    for begun in unentered(register.log):
        if begun.id > newest_ids.get(begun.period, ""):
            unfinished[begun.period] = datetime.fromisoformat(f"{begun.id[:15]}Z")
    return unfinished


def _trend(items: Sequence[Item], timelines: Sequence[str], main_runs: Sequence[Run]) -> dict[str, int]:
    periods = [run.period for run in readable(main_runs) if run.period != ALL and not why_not_audited(run)]
    of_timeline = [item for item in items if item.timeline == timelines[0]]
    return {period: sum(_was_open(item, period) for item in of_timeline) for period in periods[-TREND_PERIODS:]}


def _was_open(item: Item, period: str) -> bool:
    if chronological(period) < chronological(item.opened):
        return False
    return item.closed is None or chronological(period) < chronological(item.closed.period)
