"""The first page of an evidence pack, for an examiner who has only a browser."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from posixpath import basename
from typing import TYPE_CHECKING

from auditloop import __version__
from auditloop.core.periods import ALL, chronological
from auditloop.monitor.change_text import change_in_words
from auditloop.monitor.periods import period_of
from auditloop.reports.history import MAX_LISTED
from auditloop.reports.kit.view import Row, Source
from auditloop.reports.standing_text import brief_of
from auditloop.reports.superseded_text import why_superseded
from auditloop.reports.templating import environment
from auditloop.store.export_tables import Request
from auditloop.store.folders import RUN_ID, day_of
from auditloop.store.log.chain import events_of
from auditloop.store.log.events import RunStored
from auditloop.store.pack.contents import entry_path
from auditloop.store.pack.reports import FULLER_REPORT, REPORT, RunReport
from auditloop.store.reader import newest, read_table, readable
from auditloop.store.register.changes import MAX_TOLD, rewritings
from auditloop.store.register.items import Item
from auditloop.store.register.timelines import by_timeline
from auditloop.store.span import Span

if TYPE_CHECKING:
    from auditloop.store.pack.gathering import Gathered


@dataclass(frozen=True)
class RunLine:
    """A row of the table of reports. A run that the store has lost has no `report`, and a gap no `run_id` either."""

    period: str
    run_id: str = ""
    report: RunReport | None = None
    link: str | None = None
    fuller_link: str | None = None
    config: str | None = None

    @property
    def label(self) -> str:
        return "All rows" if self.period == ALL else self.period

    @property
    def day(self) -> date | None:
        return day_of(self.run_id) if RUN_ID.fullmatch(self.run_id) else None


@dataclass(frozen=True)
class AuditView:
    """
    Args:
        audit: What the pack holds of it.
        title: That of its config.
        as_of: The period that its standings are as of; None if it has none.
        lines: Its runs, by period.
        history: The path of that page; None if it has no run that can be read.
        tables: By name, the path of each.
        n_found: The number of its runs that were in the store before its log began.
        n_withheld: The number of its log's entries that are here without their bodies.
        first_entry: The path of the first.
        pasts: By an item's id, what its present standing does not say.
        why_superseded: By run id.
    """

    audit: "Gathered"
    title: str
    as_of: str | None
    lines: list[RunLine]
    history: str | None
    tables: dict[str, str]
    n_found: int
    n_withheld: int
    first_entry: str | None
    pasts: dict[str, str]
    why_superseded: dict[str, str]

    @property
    def has_sheets(self) -> bool:
        """Whether its runs stored any of cases."""
        return any(name.endswith(".csv") for name in self._outputs())

    @property
    def has_models(self) -> bool:
        """Likewise."""
        return any(not name.endswith((".csv", ".html", ".parquet")) for name in self._outputs())

    def _outputs(self) -> list[str]:
        return [name for report in self.audit.reports for name in report.run.record.outputs]

    def rows(self, table: str) -> list[Row]:
        return self.audit.exported.tables[table].to_pylist()


def render_first_page(audits: Sequence["Gathered"], request: Request, made: date, is_signed: bool) -> str:
    template = environment().get_template("pack.html")
    return template.render(
        views=[_view(audit, request) for audit in audits],
        request=request,
        made=made,
        is_signed=is_signed,
        version=__version__,
        in_words=change_in_words,
    )


def _view(audit: "Gathered", request: Request) -> AuditView:
    logged = [stored for _, stored in events_of(audit.entries, RunStored)]
    periods = [run.period for run in readable(audit.runs) if run.period != ALL]
    history = f"{audit.name}/index.html"
    tables = [path for path in audit.files if path.startswith(f"{audit.name}/tables/")]
    return AuditView(
        audit=audit,
        title=_title(audit),
        as_of=max(periods, key=chronological, default=None),
        lines=_lines(audit, logged, request.span),
        history=history if history in audit.files else None,
        tables={basename(path).removesuffix(".csv"): path for path in tables},
        n_found=sum(stored.found for stored in logged),
        n_withheld=sum(entry.body is None for entry in audit.entries),
        first_entry=entry_path(audit.name, audit.entries[0].number) if audit.entries else None,
        pasts={item.id: _past(item, audit) for item in audit.register.items},
        why_superseded=why_superseded(audit.register),
    )


def _past(item: Item, audit: "Gathered") -> str:
    """The figure of its breach if it is closed, and the changes of the rows that showed it."""
    sentences = []
    breach = None if item.is_open else audit.register.shown(item.opening)
    if breach and (figure := brief_of(breach)):
        sentences.append(f"When it was found past its limit, the figure was {figure}.")
    for dated in rewritings(item, audit.register.changes())[-MAX_TOLD:]:
        sentences.append(f"On {dated.day}, {change_in_words(dated.as_row())}.")
    return " ".join(sentences)


def _title(audit: "Gathered") -> str:
    if not audit.runs:
        return audit.name
    run = newest(audit.runs)
    return Source(run.record.config, lambda name: read_table(run, name), ()).title


def _lines(audit: "Gathered", logged: list[RunStored], span: Span) -> list[RunLine]:
    lines = {stored.id: RunLine(stored.period, stored.id) for stored in logged if span.holds(stored.period)}
    for report in audit.reports:
        run = report.run
        folder = f"{audit.name}/{run.period}/{run.run_id}"
        lines[run.run_id] = RunLine(
            period=run.period,
            run_id=run.run_id,
            report=report,
            link=None if report.form == "withheld" else f"{folder}/{REPORT}",
            fuller_link=f"{folder}/{FULLER_REPORT}" if report.has_fuller else None,
            config=audit.configs[run.run_id],
        )
    with_a_run = {line.period for line in lines.values()}
    gaps = [RunLine(period) for period in _due_periods(audit) if span.holds(period) and period not in with_a_run]
    return sorted([*lines.values(), *gaps], key=lambda line: (chronological(line.period), line.run_id))


def _due_periods(audit: "Gathered") -> list[str]:
    """Of each length, all those from the first that is stored to the last."""
    labels: list[str] = []
    for runs in by_timeline(audit.runs).values():
        if periods := [period for run in runs if (period := period_of(run.record))]:
            labels += map(str, min(periods).through(max(periods))[:MAX_LISTED])
    return labels
