"""The `track` and `findings` commands."""

import shlex
from posixpath import basename
from typing import Any

from auditloop.cli.terminal import one_line
from auditloop.core.errors import InputError, listing
from auditloop.core.locations import filesystem, is_url
from auditloop.core.periods import ALL
from auditloop.core.values import show_money
from auditloop.store.folders import audit_homes
from auditloop.store.reader import unmended
from auditloop.store.register import entering
from auditloop.store.register.handling_text import handling_in_words
from auditloop.store.register.items import Item
from auditloop.store.register.register import need_of, read_register
from auditloop.store.register.table import handling_of, item_row
from auditloop.tasks.publish import draw_pages

Summary = dict[str, Any]


def track(folder: str, key: str, state: str, by: str, due: str | None, note: str | None) -> tuple[Summary, list[str]]:
    homes = _homes(folder)
    if len(homes) > 1:
        raise InputError(f"{folder} holds the audits {listing(list(map(basename, homes)))}. Name the folder of one.")
    (home,) = homes
    items = entering.track(home, key, state, by, due, note)
    page = draw_pages(home)
    lines = [one_line(f"{item.name} {item.key}: {handling_in_words(handling_of(item))}") for item in items]
    if page:
        lines.append(f"History: {page}")
    return {"items": list(map(item_row, items)), "history": page}, lines


def findings(folder: str, min_cell: int | None) -> tuple[Summary, list[str]]:
    items = []
    alarms = []
    hidden = []
    for home in _homes(folder):
        register = read_register(home).shared(min_cell)
        items += register.open_items
        alarms += [f"{register.name}: {alarm}" for alarm in register.alarms()]
        for damage in unmended(register.damaged, register.runs):
            alarms.append(f"{register.name}: The run of {damage.period} is damaged: a file is missing or changed.")
        if register.n_hidden:
            hidden.append(register.name)
    items.sort(key=need_of)

    lines = [one_line(f"Alarm: {alarm}") for alarm in alarms]
    if alarms:
        lines += ["The record is broken, so an item or a decision may be missing below. Run auditloop verify.", ""]
    lines.append(_tally(items, hides_some=bool(hidden)))
    for item in items:
        lines += ["", *_lines_of(item)]
    if items:
        lines += ["", "To record a decision: auditloop track OUT/NAME KEY --state S --by WHO"]
    if hidden:
        lines.append(f"Items on too few people to show are left out, in {listing(hidden)}. --min-cell 0 lists them.")
    return {"items": list(map(item_row, items)), "hidden_in": hidden, "alarms": alarms}, lines


def _homes(folder: str) -> list[str]:
    fs, root = filesystem(folder)
    homes = audit_homes(fs, root)
    if not homes:
        raise InputError(f"{folder} holds no audit.")
    return [fs.unstrip_protocol(home) if is_url(folder) else home for home in homes]


def _tally(items: list[Item], hides_some: bool) -> str:
    tally = f"Open items: {len(items) or 'none'}"
    if hides_some:
        tally += " that can be shown"
    counts = {
        "accepted": sum(item.state == "accepted" for item in items),
        "overdue": sum(item.is_overdue for item in items),
    }
    parts = [f"{count} {kind}" for kind, count in counts.items() if count]
    return f"{tally} ({', '.join(parts)})" if parts else tally


def _lines_of(item: Item) -> list[str]:
    heading = f"{item.name}: {item.status}, {item.state}"
    if item.onset not in (None, ALL):
        heading += f", since {item.onset}"
    if item.amount:
        heading += f", about {show_money(item.amount, item.standing['currency'])} at stake"
        if item.amount_as_of:
            heading += f" as of {item.amount_as_of}"
    details = [f"Key: {shlex.quote(item.key)}", item.message, handling_in_words(handling_of(item))]
    if item.note:
        details.append(f"Note: {item.note}")
    return [one_line(heading), *(f"  {one_line(detail)}" for detail in details if detail)]
