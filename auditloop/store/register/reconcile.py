"""Bringing the items up to a state of the store. Doing it twice adds nothing."""

from auditloop.core.periods import ALL
from auditloop.monitor.ledger import Episode
from auditloop.monitor.messages import RECORD
from auditloop.monitor.standing import standing_row
from auditloop.store.log.entry import canonical_hash
from auditloop.store.log.events import (
    Decision,
    ItemClosed,
    ItemHeld,
    ItemOpened,
    ItemWorsened,
    OfAnItem,
    OfAPeriod,
    Snapshot,
)
from auditloop.store.register import closing
from auditloop.store.register.holding import with_current_figures
from auditloop.store.register.items import Item, Items, Step
from auditloop.store.register.snapshots import snapshot_of
from auditloop.store.register.timelines import StoreState, order_of
from auditloop.store.register.worsening import first_worse


class Reconciler:
    """
    Attributes:
        events: Those that it has added to the items, in order.
        shown: The ids of the items whose breach the monitor has open in this state.
    """

    def __init__(self, items: Items, state: StoreState) -> None:
        self.items = items
        self.state = state
        self.events: list[OfAnItem] = []
        self.shown: set[str] = set()

    def reconcile(self) -> None:
        episodes = self.state.ledger.episodes
        for key in dict.fromkeys([*self.items.keys(self.state.timeline), *episodes]):
            for episode in episodes.get(key, []):
                self._take_episode(key, episode)
            item = self._open_item(key)
            if item is None:
                continue
            if item.id not in self.shown:
                self._close_or_hold(item)
            if item.is_open:
                self._look_for_worsening(item)

    def _take_episode(self, key: str, episode: Episode) -> None:
        item = self._open_item(key)
        closed = None if episode.closed is None else self.state.current[episode.closed].place
        if item is None or (closed and order_of(closed) <= order_of(item.opening.run)):
            opening = self._unentered_opening(key, episode, closed)
            if opening is None:
                return
            is_earlier = item is not None
            item = self._open(key, opening, snapshot_of(episode, self.state))
            if is_earlier:  # found late, and over before the open one began
                self._close(item, episode)
                return

        if closed is None:
            item.snapshot = snapshot_of(episode, self.state, item.snapshot)
            item.held_by = ()
            self.shown.add(item.id)
            return
        if order_of(closed) <= order_of(item.snapshot.crossed) and self._has_later_episode(key, episode, item):
            return
        if closing.obstacles(item, self.state, until=closed):
            if order_of(self.state.current[episode.crossed].place) > order_of(item.snapshot.crossed):
                item.snapshot = snapshot_of(episode, self.state, item.snapshot)
            return
        self._close(item, episode)

    def _close(self, item: Item, episode: Episode) -> None:
        """As the monitor has."""
        assert episode.closing and episode.closing.breach and episode.closed is not None
        snapshot = snapshot_of(episode, self.state, item.snapshot)
        run = self.state.current[episode.closed]
        snapshot.standing = standing_row(episode.closing, run.monitored)
        self._add(ItemClosed, item, run.place, snapshot, ending=episode.closing.breach.ending)

    def _has_later_episode(self, key: str, episode: Episode, item: Item) -> bool:
        """Within the item's periods. A correction may split a breach in two, which stay one item."""
        for other in self.state.ledger.episodes[key]:
            opened = self.state.current[other.opened].place
            if other.opened > episode.opened and order_of(opened) <= order_of(item.snapshot.crossed):
                return True
        return False

    def _unentered_opening(self, key: str, episode: Episode, closed: OfAPeriod | None) -> OfAPeriod | None:
        """The run with which it opens an item; None if the closed items account for it."""
        runs = self.state.current[episode.opened : episode.crossed + 1]
        opening = runs[0].place
        for item in self.items.of_key(self.state.timeline, key):
            if item.closed is None or (closed and order_of(closed) <= order_of(item.opening.run)):
                continue
            if order_of(item.closed) < order_of(opening):
                continue
            if isinstance(item.closure, Decision):
                later = [run for run in runs if order_of(run.place) > order_of(item.closed)]
                crossing = [run for run in later if closing.crosses_again(key, run, self.state)]
                if not crossing:
                    return None
                opening = crossing[0].place
            elif closed and (item.ending not in ("corrected", "withdrawn") or opening.id <= item.closed.id):
                return None
        return opening

    def _close_or_hold(self, item: Item) -> None:
        """The monitor has no open breach for it."""
        held_by = closing.obstacles(item, self.state)
        if not held_by and item.timeline != ALL:
            if withdrawal := closing.withdrawal_of(item, self.state):
                self._add(ItemClosed, item, withdrawal, ending="withdrawn")
            else:
                self._add(ItemClosed, item, closing.correction_of(item, self.state), ending="corrected")
        elif evidence := closing.later_evidence(item, self.state):
            run, ending = evidence
            self._add(ItemClosed, item, run, ending=ending)
        else:
            item.held_by = held_by or self._unlike_latest(item)
            held_at = [step.event.run for step in item.steps if isinstance(step.event, ItemHeld)]
            if item.snapshot.crossed not in held_at:
                self._add(ItemHeld, item, item.snapshot.crossed)
            item.snapshot = with_current_figures(item.snapshot, self.state)

    def _unlike_latest(self, item: Item) -> tuple[str, ...]:
        """For a run of all rows that is too old for the monitor."""
        if not self.state.current:
            return (RECORD,)
        return tuple(closing.unlike_settings(item.snapshot, self.state.current[-1]))

    def _look_for_worsening(self, item: Item) -> None:
        decision = item.decision
        if decision is None or decision.state != "accepted" or item.has_worsened:
            return
        if run := first_worse(decision, self.state):
            self._add(ItemWorsened, item, run)

    def _open_item(self, key: str) -> Item | None:
        items = self.items.of_key(self.state.timeline, key)
        return next((item for item in reversed(items) if item.is_open), None)

    def _open(self, key: str, run: OfAPeriod, snapshot: Snapshot) -> Item:
        timeline = self.state.timeline
        n_earlier = len(self.items.of_key(timeline, key))
        item_id = canonical_hash([timeline, key, run.period, n_earlier])[:12]
        return self._take(ItemOpened(item=item_id, key=key, timeline=timeline, run=run, snapshot=snapshot))

    def _add(
        self, kind: type[OfAnItem], item: Item, run: OfAPeriod, snapshot: Snapshot | None = None, **fields: object
    ) -> None:
        snapshot = snapshot or item.snapshot
        self._take(kind(item=item.id, key=item.key, timeline=item.timeline, run=run, snapshot=snapshot, **fields))

    def _take(self, event: OfAnItem) -> Item:
        self.events.append(event)
        return self.items.take(Step(event))
