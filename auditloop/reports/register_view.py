"""The register on the history page: each item's timeline, and the changes of limit, config, model and rows."""

from collections.abc import Mapping
from dataclasses import dataclass

from auditloop.core.periods import ALL
from auditloop.core.wording.names import capital
from auditloop.monitor.change_text import bound_in_words, change_in_words, subject_of_change, value_in_words
from auditloop.reports.kit.view import Source
from auditloop.reports.standing_text import StandingText
from auditloop.store.folders import day_of
from auditloop.store.log.events import Decision, ItemClosed, ItemHeld, ItemOpened, OfAPeriod
from auditloop.store.register.changes import DatedChange, rewritings
from auditloop.store.register.handling_text import STATES, handling_in_words
from auditloop.store.register.items import Item, Step
from auditloop.store.register.register import Register
from auditloop.store.register.table import handling_of

MAX_LISTED = 300  # items, and changes
_ENDINGS = {
    "within_limit": "Closed by evidence: it was shown to be back within the limit that it had crossed.",
    "explained": "Closed by evidence: it has an innocent reason.",
    "cause_ended": "Closed by evidence: the harm behind it was shown to have ended.",
    "no_longer_found": "Closed by evidence: it was no longer found.",
    "corrected": "Closed: audited again under the same limit and settings, its periods no longer show it.",
    "withdrawn": "Closed: rows that it rested on were withdrawn from the source.",
}
_CORRECTED_ROWS = "Closed: its rows were changed, and under the same limit and settings the new ones do not show it."
_DECISIONS = {"open": "Taken up", "fixing": "Taken up for fixing", "accepted": "Accepted", "closed": "Closed"}


@dataclass(frozen=True)
class ReportLink:
    """Its `href` is None if the run is gone."""

    period: str
    href: str | None

    @property
    def label(self) -> str:
        return "Report of all rows" if self.period == ALL else f"Report of {self.period}"


@dataclass(frozen=True)
class StepView:
    kind: str
    day: str
    says: str
    note: str | None = None
    report: ReportLink | None = None


@dataclass(frozen=True)
class ItemView:
    item: Item
    text: StandingText
    state: str
    handling: str
    steps: list[StepView]


@dataclass(frozen=True)
class ChangeView:
    day: str
    subject: str
    old: str
    new: str
    report: ReportLink


class RegisterView:
    """
    Args:
        register: As it may be shared.
        source: For the reader's names.
        hrefs: By its id, the report of each run that is there.

    Attributes:
        by_key: The latest item of each key of the periods.
        changes: The latest first.
    """

    def __init__(self, register: Register, source: Source, hrefs: Mapping[str, str]) -> None:
        self._register = register
        self._source = source
        self._hrefs = hrefs
        self.items = [self._item(item) for item in register.items[:MAX_LISTED]]
        self.n_unlisted = len(register.items[MAX_LISTED:])
        self.by_key = {view.item.key: view for view in self.items if view.item.is_latest and view.item.timeline != ALL}
        self.open_of_all_rows = [view for view in self.items if view.item.timeline == ALL and view.item.is_open]
        self.changes = []
        for dated in register.changes()[::-1][:MAX_LISTED]:
            change = dated.change
            view = ChangeView(
                day=str(dated.day),
                subject=capital(subject_of_change(change.model_dump())),
                old=value_in_words(change.what, change.old),
                new=value_in_words(change.what, change.new),
                report=self._link(dated.run),
            )
            self.changes.append(view)
        self.n_earlier_changes = len(register.changes()[MAX_LISTED:])

    def _item(self, item: Item) -> ItemView:
        return ItemView(
            item=item,
            text=StandingText.of(item.standing, self._source),
            state=STATES[item.state],
            handling=handling_in_words(handling_of(item)),
            steps=self._steps(item),
        )

    def _steps(self, item: Item) -> list[StepView]:
        """With the changes of its rows among them."""
        rewritten = rewritings(item, self._register.changes())
        untold = list(rewritten)
        views: list[StepView] = []
        for step in item.steps:
            seen = max(step.event.run.id, step.event.snapshot.seen)
            while views and untold and untold[0].run.id <= seen:
                views.append(self._rewriting(untold.pop(0)))
            views.append(self._step(step, item, has_other_rows=bool(rewritten)))
        return views + list(map(self._rewriting, untold))

    def _rewriting(self, dated: DatedChange) -> StepView:
        says = capital(change_in_words(dated.as_row()))
        return StepView("rows", str(dated.day), f"{says}.", report=self._link(dated.run))

    def _step(self, step: Step, item: Item, has_other_rows: bool) -> StepView:
        event = step.event
        day = str(day_of(event.run.id))
        if isinstance(event, Decision):
            assert step.entry
            says = f"{_DECISIONS[event.state]} by {event.by}"
            if any(isinstance(earlier.event, ItemClosed) for earlier in item.steps[: item.steps.index(step)]):
                says = f"Noted afterwards by {event.by}"
            if event.due:
                says += f", until {event.due}" if event.state == "accepted" else f", due {event.due}"
            return StepView(event.kind, step.entry.time[:10], f"{says}.", event.note)

        shown = self._register.shown(event)
        brief = StandingText.of(shown, self._source).brief if shown else ""
        if isinstance(event, ItemOpened):
            limit = event.snapshot.limit
            is_worth_stating = limit is not None and limit.bound != 0 and not event.snapshot.standing["n_peers"]
            says = "Found past its limit."
            if limit and is_worth_stating and event.snapshot.standing["limit"] == limit.bound:
                says = f"Found past its limit, which was {bound_in_words(limit.model_dump())}."
        elif isinstance(event, ItemHeld):
            says = "Kept open: the current runs no longer show it, but no evidence has closed it."
            day = step.entry.time[:10] if step.entry else ""
        elif isinstance(event, ItemClosed):
            says = _CORRECTED_ROWS if event.ending == "corrected" and has_other_rows else _ENDINGS[event.ending]
            if shown is None or not shown["closed"]:  # its figure is that of the breach
                brief = ""
        else:
            says = "Surely worse than when it was accepted, which ends the acceptance."
        if brief:
            says += f" The figure was {brief}."
        is_withdrawal = isinstance(event, ItemClosed) and event.ending == "withdrawn"
        return StepView(event.kind, day, says, report=None if is_withdrawal else self._link(event.run))

    def _link(self, run: OfAPeriod) -> ReportLink:
        return ReportLink(run.period, self._hrefs.get(run.id))
