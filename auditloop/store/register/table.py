"""The register as a table."""

from collections.abc import Iterable

import pyarrow as pa

from auditloop.core.result import Table
from auditloop.reports.kit.view import Row
from auditloop.store.register.items import Item

REGISTER = Table(
    "register",
    "item: a breach, from the period that found it until evidence or a person closed it",
    name="text: the audit's",
    key="text: that of its findings",
    subject="text: the group or agent that it is about",
    opened="text: the period that found it, or `all`",
    status="text: as in `standing`; for an item that a later one has followed, its last",
    state="text: `open`, `fixing`, `accepted` or `closed`; `open` again once an acceptance has lapsed",
    owner="text: who made the latest decision",
    due="text: its due date, as YYYY-MM-DD",
    note="text: the latest note",
    overdue="bool: whether it is not closed, and its due date has passed",
    lapse="text: why it is no longer accepted: `due` or `worse`",
    onset="text: as in `standing`",
    amount="float: the money at stake, as in `standing`",
    closed="text: the period that closed it or, if a person did, the latest at the time",
    ending="text: as in `standing`, or `corrected`, `withdrawn` or `decision`",
    item="text: its id in the log",
    message="text: its standing, in words",
)


def register_table(items: Iterable[Item]) -> pa.Table:
    return REGISTER.build([item_row(item) for item in items])


def item_row(item: Item) -> Row:
    return {
        "name": item.name,
        "key": item.key,
        "subject": item.standing["subject"],
        "opened": item.opened,
        "status": item.status,
        **handling_of(item),
        "onset": item.onset,
        "amount": item.amount,
        "closed": item.closed.period if item.closed else None,
        "item": item.id,
        "message": item.message,
    }


def handling_of(item: Item) -> Row:
    """What is being done about it."""
    return {
        "state": item.state,
        "owner": item.owner,
        "due": str(item.due) if item.due else None,
        "note": item.note,
        "overdue": item.is_overdue,
        "lapse": item.lapse,
        "ending": item.ending,
    }
