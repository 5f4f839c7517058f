"""The calls that bring a receiver from what it was last told to the store's present standing.

They follow from the store and the journal alone. So any command can make those that a killed one could not.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from auditloop.core.findings import CROSSED, audit_of
from auditloop.core.periods import chronological
from auditloop.monitor.findings import worded
from auditloop.reports.appendix import unmatched_rows
from auditloop.reports.kit.view import Row
from auditloop.store.disclosure.stored import disclosure_of
from auditloop.store.journal import Call, Entry, Journal, OpenBreaches
from auditloop.store.reader import Run, read_table, readable, told_without_a_journal
from auditloop.store.register.items import Item
from auditloop.store.register.register import read_register
from auditloop.store.register.timelines import Timeline, by_timeline
from auditloop.tasks.attention import as_item
from auditloop.tasks.outcome import JobOutcome
from auditloop.tasks.payload import call_of, listed, stable_id
from auditloop.tasks.present import Present
from auditloop.tasks.publish import outcome_of
from auditloop.tasks.sharing import shareable

_REMEMBERED = ("id", "key", "audit", "check", "subject", "onset", "began")  # of an open breach
_HANDLING = ("state", "owner", "due", "note", "lapse", "held_by", "amount_as_of")
_GONE = {
    "withdrawn": "It has left the record, since rows that it rested on were withdrawn from the source.",
    "corrected": "It has left the record, since the periods that it rested on no longer show it.",
}


@dataclass
class Event:
    """A stored run or a withdrawal that the journal does not account for yet.

    Args:
        id: That of the run, or of the withdrawal.
        outcome: What may be shared of it.
        is_reported: Whether it is told of even if it opens and clears nothing.
        unmatched: By joined table, how many of its rows have no match, if any.
        failing_keys: Those for which its run fails unless they are excused, a small group's too.
        new: The breaches that its call tells as new.
        cleared: Those that it tells as cleared.
    """

    id: str
    outcome: JobOutcome
    is_reported: bool
    unmatched: dict[str, str] = field(default_factory=dict)
    failing_keys: list[str] = field(default_factory=list)
    new: list[Row] = field(default_factory=list)
    cleared: list[Row] = field(default_factory=list)


def next_entry(home: str, journal: Journal, min_cell: int) -> Entry | None:
    """None if nothing has been stored, withdrawn or decided since the last, and no acceptance has lapsed."""
    register = read_register(home)
    shared = register.shared(min_cell)
    runs = register.runs
    lacking = {damage.period for damage in register.damaged} - {run.period for run in readable(runs)}
    told = told_without_a_journal(home, runs)
    accounted_for = journal.events | {run.run_id for run in told}
    entry = Entry()
    for timeline, of_timeline in by_timeline(runs).items():
        present = Present.of(register, timeline)
        shown = Present.of(shared, timeline)
        events = _events(of_timeline, accounted_for, present)
        if not events and not any(item.decisions for item in shown.items.values()):
            continue
        known = journal.open_breaches.get(timeline)
        if known is None:
            known = _known_from(Timeline(timeline, by_timeline(told).get(timeline, []), register.log), min_cell)
        events = events or _of_decisions(shown, known)
        if not events:
            continue
        news = Reconciliation(events, present, shown, known, min_cell)
        news.assign_new()
        news.assign_cleared(lacking)
        entry.events += [event.id for event in events]
        entry.open_breaches[timeline] = news.open_breaches
        entry.calls += news.calls()
    return entry if entry.events else None


class Reconciliation:
    """Of one timeline: the breaches that the receiver knows of, against the items that are open.

    `shown` is what may be told of `present`.
    """

    def __init__(
        self, events: list[Event], present: Present, shown: Present, known: OpenBreaches, min_cell: int
    ) -> None:
        self.events = events
        self.present = present
        self.known = known
        self.min_cell = min_cell
        self.items = {key: shown.row(key) for key in shown.items}
        self.open_breaches = dict(known)

    def assign_new(self) -> None:
        """A breach of too few people is not told, until it has enough. An accepted one is never new."""
        for key in self.present.open_keys:
            if key not in self.items:
                continue
            item = self.present.items[key]
            known = self.known.get(key)
            event = self._event_of(item.opened) or self.events[-1]
            if _is_news(item, known):
                told = self._item(key, stable_id(event.id, key))
                event.new.append(told)
            else:
                told = self._item(key, known["id"] if known else stable_id(event.id, key))
            self.open_breaches[key] = _remembered(told) | {"renewal": item.renewal}

    def assign_cleared(self, lacking: set[str]) -> None:
        """`lacking` are the periods that cannot be read. Losing the evidence for a breach does not clear it."""
        withdrawals = [event for event in self.events if event.outcome.status == "withdrawn"]
        for key, breach in self.known.items():
            item = self.present.items.get(key)
            if item and item.is_open:
                continue
            if item and item.closed and item.ending and item.ending not in _GONE:
                event = self._event_of(item.closed.period) or self.events[-1]
                told = _without_figures(breach, item.ending, "It is no longer open.")
                if key in self.items:
                    told = self._item(key, breach["id"])
            elif any(chronological(period) >= chronological(breach["onset"]) for period in lacking):
                continue
            else:
                event = (withdrawals or self.events)[-1]
                ending = (item and item.ending) or ("withdrawn" if withdrawals else "corrected")
                told = _without_figures(breach, ending, _GONE[ending])
            event.cleared.append(told)
            del self.open_breaches[key]

    def calls(self) -> list[Call]:
        latest = self.present.latest
        as_of = latest.period if latest else None
        config = latest.record.config if latest else {}
        open_items = [key for key in self.present.open_keys if key in self.items]
        told = set(open_items) - {item["key"] for event in self.events for item in event.new}
        audits = {key: audit_of(item.standing) for key, item in self.present.items.items()}
        calls = []
        for event in self.events:
            if not (event.is_reported or event.new or event.cleared):
                continue
            ongoing = [self._item(key, self.open_breaches[key]["id"]) for key in open_items if key in told]
            news = {"new": event.new, "ongoing": ongoing, "cleared": event.cleared}
            findings = self._findings(event.outcome, as_of)
            is_hidden = self._small_group_fails(event)
            call_id = stable_id(event.id)
            call = call_of(call_id, event.outcome, findings, news, as_of, event.unmatched, config, audits, is_hidden)
            calls.append(call)
            told.update(item["key"] for item in event.new)
        return calls

    def _small_group_fails(self, event: Event) -> bool:
        """Whether its run fails for a breach that its call may not name."""
        if event.outcome.exit_code != 3:
            return False
        named = {*self.items, *(finding["key"] for finding in event.outcome.attention)}
        excused = self.present.excused
        for key, item in self.present.items.items():
            if key in named or key in excused or chronological(item.opened) > chronological(event.outcome.period):
                continue
            if key in event.failing_keys or (item.is_open and item.status == "fail"):
                return True
        return False

    def _findings(self, outcome: JobOutcome, as_of: str | None) -> list[Row]:
        """The limits that a run crossed, each with its present standing. The latest run keeps its own sentence."""
        findings = []
        for finding in _crossed(outcome):
            standing = finding
            row = self.items.get(finding["key"])
            if row and row["ending"] not in _GONE:
                standing = row
            if outcome.period == as_of:
                standing = finding | {name: standing[name] for name in ("status", "onset", "amount")}
            findings.append(listed(standing, self.min_cell) | {"state": row["state"] if row else None})
        return findings

    def _item(self, key: str, breach_id: str) -> Row:
        return _breach_item(self.items[key], breach_id, self.min_cell)

    def _event_of(self, period: str) -> Event | None:
        for event in self.events:
            if event.outcome.period == period and event.outcome.location:
                return event
        return None


def _is_news(item: Item, known: Row | None) -> bool:
    """Of an open one. `known` is what the receiver has been told of its key."""
    if not item.needs_attention:
        return False
    return known is None or item.renewal not in (None, known.get("renewal"))


def _of_decisions(shown: Present, known: OpenBreaches) -> list[Event]:
    """With no new run, an event for the items that people closed or opened again, and for lapsed acceptances."""
    causes = []
    for key, item in shown.items.items():
        is_news = _is_news(item, known.get(key)) if item.is_open else key in known
        if item.decisions and is_news:
            causes.append([item.id, len(item.decisions), item.state])
    if not causes or shown.latest is None:
        return []
    outcome = shareable(outcome_of(shown.latest, "up_to_date"))
    if outcome.exit_code in (0, 3):
        outcome = replace(outcome, exit_code=3 if shown.failing_since else 0)
    return [Event(stable_id(sorted(causes)), outcome, is_reported=False)]


def _events(runs: Sequence[Run], accounted_for: set[str], present: Present) -> list[Event]:
    """In order of period. A run that was made with no webhook is told of only for what it opens or clears."""
    events = {}
    excused = present.excused
    for run in runs:
        if run.withdrawal and run.withdrawal not in accounted_for:
            outcome = JobOutcome(run.name, run.period, "withdrawn", 0)
            events[run.withdrawal] = Event(run.withdrawal, outcome, is_reported=True)
        if run.run_id in accounted_for or run.withdrawal or not run.has_its_tables:
            continue
        whole = outcome_of(run)
        outcome = shareable(whole)
        had_webhook = "webhook_env" in run.record.config.get("schedule", {})
        is_news = bool(outcome.exit_code) or any(finding["key"] not in excused for finding in _crossed(outcome))
        events[run.run_id] = Event(run.run_id, outcome, had_webhook and is_news, _unmatched(run), whole.failing_keys)
    return list(events.values())


def _unmatched(run: Run) -> dict[str, str]:
    shown = unmatched_rows(run.record, disclosure_of(run))
    return {table: shown[table] for table in run.record.unmatched_tables}


def _known_from(told: Timeline, min_cell: int) -> OpenBreaches:
    """The open breaches of runs that made their own calls, but for those that only today's monitor finds in them."""
    crossed: set[str] = set()
    for run in readable(told.runs):
        findings = read_table(run, "findings").to_pylist()
        if run.record.monitor:
            findings += run.record.monitor.findings
        crossed.update(finding["key"] for finding in findings if finding["status"] in CROSSED)
    known = {}
    for standing in told.state().standings():
        key = standing["key"]
        if key not in crossed or standing["status"] not in CROSSED:
            continue
        if shown := told.disclosed(standing, min_cell):
            breach_id = stable_id(told.runs[0].run_id, key)
            known[key] = _remembered(_breach_item(as_item(worded(shown)), breach_id, min_cell))
    return known


def _crossed(outcome: JobOutcome) -> list[Row]:
    return [finding for finding in outcome.attention if finding["status"] in CROSSED]


def _breach_item(item: Row, breach_id: str, min_cell: int) -> Row:
    handling = {name: item.get(name) for name in _HANDLING}
    return listed(item, min_cell) | {"id": breach_id, "began": item["opened"], "ending": item["ending"], **handling}


def _remembered(item: Row) -> Row:
    return {name: item[name] for name in _REMEMBERED}


def _without_figures(breach: Row, ending: str, message: str) -> Row:
    """A cleared breach, from what the receiver was told of it. With no evidence left, it is not `ok`."""
    told = _remembered(breach) | dict.fromkeys(_HANDLING) | {"state": "closed"}
    return told | {"status": "undetermined", "amount": None, "ending": ending, "message": message}
