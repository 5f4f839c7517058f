"""The register, and the log's changes and decisions, as tables to export."""

import json
from typing import Any

import pyarrow as pa

from auditloop.core.result import Table
from auditloop.store.log.events import Decision
from auditloop.store.register.register import Register
from auditloop.store.register.table import REGISTER, register_table

CHANGES = Table(
    "changes",
    "change of a limit, the config, the model or a period's rows, oldest first",
    day="text: when the run that first had it was made, in UTC",
    period="text: that run's",
    run="text: that run's id",
    what="text: `limit`, `config`, `model` or `rows`",
    key="text: the limit, the setting, or the period of the rows",
    old="text: its value before, as JSON; null if it was not set",
    new="text: its value since",
)
DECISIONS = Table(
    "decisions",
    "decision on an item of the register, oldest first",
    entry="int: its number in the log",
    time="text: when it was recorded, in UTC",
    item="text: the item's id, as in `register`",
    key="text: that of its findings",
    period="text: the latest that was stored at the time",
    state="text: `open`, `fixing`, `accepted` or `closed`",
    by="text: who decided",
    due="text: the due date, as YYYY-MM-DD",
    note="text: what they wrote",
)


def record_tables(shared: Register) -> dict[str, pa.Table]:
    """Of the items that it shows."""
    return {
        REGISTER.name: register_table(shared.items),
        DECISIONS.name: _decisions(shared),
        CHANGES.name: _changes(shared),
    }


def _decisions(shared: Register) -> pa.Table:
    shown = {item.id for item in shared.items}
    rows = []
    for entry, decision in shared.log.events(Decision):
        if decision.item in shown:
            row = decision.model_dump(mode="json", include={"item", "key", "state", "by", "due", "note"})
            rows.append(dict(row, entry=entry.number, time=entry.time, period=decision.run.period))
    return DECISIONS.build(rows)


def _changes(shared: Register) -> pa.Table:
    rows = []
    for dated in shared.changes():
        row = dated.as_row()
        row.update(period=dated.run.period, run=dated.run.id, old=_as_json(row["old"]), new=_as_json(row["new"]))
        rows.append(row)
    return CHANGES.build(rows)


def _as_json(value: Any) -> str | None:
    return None if value is None else json.dumps(value, ensure_ascii=False)
