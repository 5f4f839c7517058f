"""An item of the register, and how the log's events make it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from auditloop.monitor.findings import worded
from auditloop.reports.kit.view import Row
from auditloop.store.log.chain import Log
from auditloop.store.log.entry import Entry
from auditloop.store.log.events import (
    Decision,
    ItemClosed,
    ItemHeld,
    ItemOpened,
    ItemWorsened,
    OfAnItem,
    OfAPeriod,
    Snapshot,
    State,
)

KINDS = (ItemOpened, ItemHeld, ItemWorsened, ItemClosed, Decision)


@dataclass(frozen=True)
class Step:
    """Of an item's timeline. It has no entry if it follows from the runs, and no command has entered it yet."""

    event: OfAnItem
    entry: Entry | None = None


@dataclass
class Item:
    """
    Args:
        name: The audit's.
        steps: Its timeline, from its breach on. Their snapshots are whole, small groups included.
        snapshot: The breach as it last stood.
        today: The day by which its due date is judged.
        held_by: What keeps it open, though the current runs do not show its breach.
        standing: Its key's. Once the key has a later item, or no standing, it is the last that this item had.
        follows_a_decision: Whether a person closed its key's item before it.
        is_latest: Whether it is the one that speaks for its key.
    """

    name: str
    steps: list[Step]
    snapshot: Snapshot
    today: date
    held_by: tuple[str, ...] = ()
    standing: Row = field(default_factory=dict)
    follows_a_decision: bool = False
    is_latest: bool = True

    @property
    def opening(self) -> OfAnItem:
        return self.steps[0].event

    @property
    def id(self) -> str:
        return self.opening.item

    @property
    def key(self) -> str:
        return self.opening.key

    @property
    def timeline(self) -> str:
        """The length of its periods, or `all`."""
        return self.opening.timeline

    @property
    def opened(self) -> str:
        """The period that found it."""
        return self.opening.run.period

    @property
    def status(self) -> str:
        return self.standing["status"]

    @property
    def onset(self) -> str | None:
        return self.standing["onset"]

    @property
    def amount(self) -> float | None:
        return self.standing["amount"]

    @property
    def amount_as_of(self) -> str | None:
        """The last period of an amount that is the log's, and is not kept up to date."""
        if self.amount is None or not self.standing.get("is_amount_dated"):
            return None
        return self.standing["amount_to"]

    @property
    def message(self) -> str:
        return worded(self.standing)["message"]

    @property
    def decisions(self) -> list[Decision]:
        return [step.event for step in self.steps if isinstance(step.event, Decision)]

    @property
    def decision(self) -> Decision | None:
        """The latest."""
        return next(reversed(self.decisions), None)

    @property
    def closure(self) -> ItemClosed | Decision | None:
        """What closed it."""
        for step in self.steps:
            if isinstance(step.event, ItemClosed):
                return step.event
        decision = self.decision
        return decision if decision and decision.state == "closed" else None

    @property
    def is_open(self) -> bool:
        """Also while it is being fixed, or is accepted."""
        return self.closure is None

    @property
    def closed(self) -> OfAPeriod | None:
        return self.closure.run if self.closure else None

    @property
    def ending(self) -> str | None:
        closure = self.closure
        if isinstance(closure, ItemClosed):
            return closure.ending
        return "decision" if closure else None

    @property
    def owner(self) -> str | None:
        """Who made the latest decision."""
        return self.decision.by if self.decision else None

    @property
    def due(self) -> date | None:
        """An acceptance that ended early leaves none."""
        if self.decision is None or self.has_worsened:
            return None
        return self.decision.due

    @property
    def note(self) -> str | None:
        """The latest that was given."""
        notes = [decision.note for decision in self.decisions if decision.note]
        return next(reversed(notes), None)

    @property
    def is_overdue(self) -> bool:
        return self.is_open and self.due is not None and self.due < self.today

    @property
    def has_worsened(self) -> bool:
        """Since the latest decision."""
        events = [step.event for step in self.steps if isinstance(step.event, Decision | ItemWorsened)]
        return bool(events) and isinstance(events[-1], ItemWorsened)

    @property
    def lapse(self) -> Literal["worse", "due"] | None:
        """Why it is no longer accepted."""
        if not (self.is_open and self.decision and self.decision.state == "accepted"):
            return None
        if self.has_worsened:
            return "worse"
        return "due" if self.is_overdue else None

    @property
    def state(self) -> State:
        if not self.is_open:
            return "closed"
        if self.decision is None or self.lapse:
            return "open"
        return self.decision.state

    @property
    def needs_attention(self) -> bool:
        """Whether it alerts and, if its status is `fail`, fails a run."""
        return self.state in ("open", "fixing")

    @property
    def renewal(self) -> str | None:
        """Tells apart the times at which a breach is news again, though the monitor has had it open all along."""
        if self.lapse:
            return f"{self.id}-{len(self.decisions)}"
        return self.id if self.follows_a_decision and not self.decisions else None


class Items:
    """Those of one audit, as its events so far make them.

    Attributes:
        by_id: Oldest first.
    """

    def __init__(self, name: str, today: date, steps: Iterable[Step] = ()) -> None:
        self.name = name
        self.today = today
        self.by_id: dict[str, Item] = {}
        self._by_key: dict[tuple[str, str], list[Item]] = {}
        for step in steps:
            self.take(step)

    def take(self, step: Step) -> Item:
        """If the log has lost an item's first entry, the next one opens it."""
        event = step.event
        item = self.by_id.get(event.item)
        if item is None:
            of_key = self._by_key.setdefault((event.timeline, event.key), [])
            item = Item(self.name, [], event.snapshot, self.today)
            item.follows_a_decision = bool(of_key) and of_key[-1].ending == "decision"
            of_key.append(item)
            self.by_id[event.item] = item
        item.steps.append(step)
        item.snapshot = event.snapshot
        return item

    def of_key(self, timeline: str, key: str) -> list[Item]:
        return list(self._by_key.get((timeline, key), []))

    def keys(self, timeline: str) -> list[str]:
        return [key for of_timeline, key in self._by_key if of_timeline == timeline]


def logged_steps(log: Log) -> list[Step]:
    """Oldest first."""
    kinds: dict[str, type[OfAnItem]] = {kind.kind: kind for kind in KINDS}
    steps = []
    for entry in log.entries:
        if entry.kind in kinds and entry.body is not None:
            steps.append(Step(kinds[entry.kind].model_validate(entry.body), entry))
    return steps
