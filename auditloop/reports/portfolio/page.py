"""The page: each audit's summary as of one moment, the worst first."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import pairwise
from urllib.parse import quote

from auditloop.reports.portfolio.summary import AuditSummary, OpenItem
from auditloop.reports.templating import environment

MARK = '<header id="auditloop-portfolio">'  # by which the page is known to be ours
MAX_ITEMS = 10  # of one audit, that need attention; and as many that are accepted
MAX_STORING = timedelta(hours=1)  # until then, a run that is not stored yet may still be


@dataclass(frozen=True)
class AuditRow:
    """
    Args:
        summary: What it tells.
        now: By which due dates are judged, in UTC.
        link: To the audit's own page.
    """

    summary: AuditSummary
    now: datetime
    link: str | None

    def is_overdue(self, item: OpenItem) -> bool:
        return item.due is not None and item.due < self.now.date()

    @cached_property
    def accepted(self) -> list[OpenItem]:
        return [item for item in self.summary.items if self._is_accepted(item)]

    @cached_property
    def open(self) -> list[OpenItem]:
        """Those that need attention: the overdue first, so that no limit on the list hides one behind the others."""
        items = [item for item in self.summary.items if not self._is_accepted(item)]
        return sorted(items, key=lambda item: (not self.is_overdue(item), item.status != "fail"))

    @cached_property
    def overdue(self) -> list[OpenItem]:
        return list(filter(self.is_overdue, self.open))

    @property
    def owners(self) -> list[str]:
        return list(dict.fromkeys(item.owner for item in self.open + self.accepted if item.owner))

    @property
    def n_unowned(self) -> int:
        return sum(item.owner is None for item in self.open)

    @property
    def is_run_overdue(self) -> bool:
        expected = self.summary.runs.expected
        return expected is not None and self.now >= expected.overdue_from

    @cached_property
    def interrupted(self) -> list[str]:
        """Those periods."""
        return [period for period, begun in self.summary.runs.unfinished.items() if self.now - begun > MAX_STORING]

    @property
    def has_failed_runs(self) -> bool:
        runs = self.summary.runs
        return bool(runs.failed or runs.incomplete or runs.failed_again or self.interrupted)

    @property
    def has_broken_record(self) -> bool:
        summary = self.summary
        return bool(summary.unreadable or summary.log_problems or summary.runs.damaged)

    @cached_property
    def status(self) -> str:
        """A finding's, or `accepted`. It is `ok` only if every question is settled, on a whole record."""
        summary = self.summary
        if self.open:
            return "fail" if any(item.status == "fail" for item in self.open) else "warn"
        if self.accepted:
            return "accepted"
        doubts = (
            summary.n_undetermined,
            summary.has_undetermined_agents,
            summary.hidden_under,
            summary.n_closed_by_decision,
            summary.runs.missing,
            self.has_broken_record,
            self.has_failed_runs,
            self.is_run_overdue,
        )
        return "ok" if summary.n_ok and not any(doubts) else "undetermined"

    @property
    def last_change(self) -> tuple[int, int, str] | None:
        """In the trend: the number of items before and after, and the period."""
        steps = list(pairwise(self.summary.trend.items()))
        for (_, before), (period, after) in reversed(steps):
            if after != before:
                return before, after, period
        return None

    @property
    def gravity(self) -> tuple:
        """To sort by. Money is no part of it, since amounts of different audits may not be alike."""
        return (
            self.has_broken_record,
            self.status == "fail",
            bool(self.overdue),
            self.is_run_overdue or self.has_failed_runs,
            len(self.open),
            bool(self.summary.hidden_under),
            len(self.accepted),
            self.status != "ok",
        )

    def _is_accepted(self, item: OpenItem) -> bool:
        return item.state == "accepted" and not self.is_overdue(item)


def render_portfolio(summaries: Sequence[AuditSummary], now: datetime, store_link: str = "") -> str:
    """`store_link` ends in a slash, and is for a page that does not lie in the store."""
    now = now.astimezone(UTC)
    rows = []
    for summary in sorted(summaries, key=lambda summary: summary.name):
        link = store_link + quote(f"{summary.name}/{summary.page}") if summary.page else None
        rows.append(AuditRow(summary, now, link))
    rows.sort(key=lambda row: row.gravity, reverse=True)
    template = environment().get_template("portfolio.html")
    return template.render(rows=rows, now=now, mark=MARK, max_items=MAX_ITEMS)
