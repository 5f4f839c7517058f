"""What the register keeps of a breach."""

from typing import Any

from pydantic_core import to_jsonable_python

from auditloop.core.definition import Definition
from auditloop.monitor.ledger import Episode, is_looser
from auditloop.monitor.periods import MonitoredRun
from auditloop.monitor.standing import standing_row
from auditloop.reports.kit.view import Row
from auditloop.store.log.events import Snapshot
from auditloop.store.register.timelines import StoreState, order_of

_OF_THE_EXTRACT = ("path", "as_of")  # the keys of `data` that corrected rows may come with


def snapshot_of(episode: Episode, state: StoreState, earlier: Snapshot | None = None) -> Snapshot:
    """Of its last open standing. It keeps the stricter limit and the definitions of an `earlier` one."""
    breach = episode.last_open.breach
    assert breach
    last_open = -1 if episode.closed is None else episode.closed - 1
    crossed = state.current[episode.crossed]
    audit, _, _ = breach.crossing.question
    snapshot = Snapshot(
        seen=state.seen,
        standing=standing_row(episode.last_open, state.current[last_open].monitored),
        crossed=crossed.place,
        limit=breach.limit,
        definitions=[as_stored(definition) for definition in breach.definitions],
        settings=settings_of(crossed.monitored, audit),
    )
    if earlier:
        if is_looser(snapshot.limit, earlier.limit):
            snapshot.limit = earlier.limit
        snapshot.definitions += [known for known in earlier.definitions if known not in snapshot.definitions]
        if order_of(earlier.crossed) > order_of(snapshot.crossed):
            snapshot.settings = earlier.settings
    return snapshot


def question_of(standing: Row) -> tuple[str, str, str | None]:
    """Its audit, check and attribute."""
    own = standing["finding"] or standing
    return standing["watched_audit"], own["check"], own["attribute"]


def settings_of(run: MonitoredRun, audit: str) -> dict[str, Any]:
    """All that could make one of the audit's findings go away, but for the rows, the model and the limits."""
    data = run.settings.get("data") or {}
    return {
        "data": {key: value for key, value in data.items() if key not in _OF_THE_EXTRACT},
        audit: run.settings.get(audit),
        "seed": run.settings.get("seed"),
    }


def as_stored(definition: Definition) -> Definition:
    """As it comes back from the log's JSON."""
    ordered = {}
    for key, value in definition.items():
        ordered[key] = sorted(value, key=str) if isinstance(value, set | frozenset) else value
    return to_jsonable_python(ordered)
