"""Writing to the register, with any number of writers: what follows from the runs, and what people decide."""

import re
from datetime import date
from functools import partial
from typing import Any, get_args

from auditloop.core.errors import InputError, suggest
from auditloop.store.log.chain import Log
from auditloop.store.log.events import Decision, Event, OfAnItem, State
from auditloop.store.log.runs import catch_up
from auditloop.store.register.items import Item
from auditloop.store.register.register import Register, read_register, utc_today

MAX_NAME = 200  # characters
MAX_NOTE = 4000


class _Writer:
    """The register is read again only when another command has added to the log."""

    def __init__(self, home: str) -> None:
        self.log = Log(home)
        catch_up(self.log)
        self._read()

    def _read(self) -> None:
        self.register = Register(self.log)
        self._n_entered = 0
        self._last_hash = self.log.last_hash

    def enter(self) -> None:
        while self.register.unentered[self._n_entered :]:
            entry = self.log.append(self._next_event)
            if entry:
                self._n_entered += 1
                self._last_hash = entry.sha256

    def _next_event(self, log: Log) -> Event | None:
        if log.last_hash != self._last_hash:
            self._read()
        events = self.register.unentered[self._n_entered :]
        return _with_redactions(events[0], self.register) if events else None


def enter_items(home: str) -> Register:
    """Enter what follows from the runs. Gives the register as it then is."""
    writer = _Writer(home)
    n_entries = writer.log.last_number
    writer.enter()
    return writer.register if writer.log.last_number == n_entries else Register(writer.log)


def _with_redactions(event: Event, register: Register) -> Event:
    """What a page may show of its snapshot is settled now, while the runs behind it are there."""
    if not isinstance(event, OfAnItem) or event.snapshot.min_cell:
        return event
    shared = register.shared()
    shown = shared.shown(event)
    redactions = None
    if shown is not None:
        whole = event.snapshot.standing
        redactions = {name: cell for name, cell in shown.items() if name not in whole or cell != whole[name]}
    snapshot = event.snapshot.model_copy(update={"min_cell": shared.min_cell, "redactions": redactions})
    return event.model_copy(update={"snapshot": snapshot})


def track(home: str, key: str, state: str, by: str, due: str | None = None, note: str | None = None) -> list[Item]:
    """Record a decision on a key's item, in each timeline that has one. Gives those items as they then are."""
    if state not in get_args(State):
        raise InputError(f"--state is open, fixing, accepted or closed, and not {state!r}.")
    by = _checked_text(by, "--by", MAX_NAME)
    if not by:
        raise InputError("--by is blank. Give the name of whoever decided.")
    note = _checked_text(note or "", "--note", MAX_NOTE) or None
    due_date = _due_date(due, state)
    _items_to_decide(read_register(home), key, state, note)  # a refused command writes nothing

    register = enter_items(home)
    decided = [item.id for item in _items_to_decide(register, key, state, note)]
    for item_id in decided:
        register.log.append(partial(_decision, key, item_id, state=state, by=by, due=due_date, note=note))
    return [item for item in Register(register.log).items if item.id in decided]


def _decision(key: str, item_id: str, log: Log, **decided: Any) -> Event:
    """One with no due date keeps that of the decision before, unless that was an acceptance."""
    register = Register(log)
    items = {item.id: item for item in _items_to_decide(register, key, decided["state"], decided["note"])}
    if item_id not in items:
        raise InputError(f"A run has just closed the item of {key}. See: auditloop findings {register.log.home}")
    item = items[item_id]
    was_accepted = item.decision is not None and item.decision.state == "accepted"
    if decided["due"] is None and decided["state"] != "closed" and not was_accepted:
        decided["due"] = item.due
    current = register.states[item.timeline].current
    latest = current[-1].place if current else item.snapshot.crossed
    decision = Decision(item=item.id, key=key, timeline=item.timeline, run=latest, snapshot=item.snapshot, **decided)
    return _with_redactions(decision, register)


def _items_to_decide(register: Register, key: str, state: str, note: str | None) -> list[Item]:
    """The open ones, or else the last. A person's closing can be taken back, and the evidence's only annotated."""
    of_key = [item for item in register.items if item.key == key]
    if not of_key:
        keys = list(dict.fromkeys(item.key for item in register.shared().items))
        hint = suggest(key, keys) if keys else "It has no item that can be listed."
        raise InputError(
            f"The register of {register.name} has no item with the key {key!r}. {hint} "
            f"The keys are listed by: auditloop findings {register.log.home}"
        )
    if still_open := [item for item in of_key if item.is_open]:
        return still_open
    last = max(of_key, key=lambda item: item.opening.snapshot.seen + item.opening.run.id)
    if last.ending != "decision" and not (state == "closed" and note):
        assert last.closed
        raise InputError(
            f"The item of {key} has been closed by the evidence of {last.closed.period}. "
            "To record what was done, give --state closed and a --note."
        )
    return [last]


def _checked_text(text: str, option: str, longest: int) -> str:
    text = text.strip()
    if len(text) > longest:
        raise InputError(f"{option} has {len(text):,} characters, and may have {longest:,}.")
    if not any(character.isprintable() and not character.isspace() for character in text):
        return ""
    return text.encode(errors="replace").decode()


def _due_date(text: str | None, state: str) -> date | None:
    if text is None:
        if state == "accepted":
            raise InputError("An item is accepted only until a date. Give --due YYYY-MM-DD.")
        return None
    if state == "closed":
        raise InputError("A closed item has no due date. Leave out --due, or give --state accepted.")
    if not re.fullmatch(r"\d{4}-\d\d-\d\d", text.strip()):
        raise InputError(f"--due: write {text!r} as YYYY-MM-DD, so that its day and month cannot be mistaken.")
    try:
        due = date.fromisoformat(text.strip())
    except ValueError:
        raise InputError(f"--due: there is no such day as {text}.") from None
    if due < utc_today():
        raise InputError(f"--due: {due} has passed. Today is {utc_today()}, in UTC.")
    return due
