"""Which of the log's entries a pack holds without their bodies."""

from auditloop.store.log.entry import Entry
from auditloop.store.log.events import Begun, Reviewed, RunStored, Withdrawn
from auditloop.store.register.items import logged_steps
from auditloop.store.register.register import Register

OF_RUNS = (Begun.kind, RunStored.kind, Withdrawn.kind)  # the kinds by which `verify` knows that no run is missing
_OF_NO_GROUP = (*OF_RUNS, Reviewed.kind)


def disclosed_entries(shared: Register) -> list[Entry]:
    """The whole log. An entry keeps its body only if that is known to be fit to show, so not one of an unknown kind."""
    of_items = {step.entry.number for step in logged_steps(shared.log) if step.entry}
    fit = of_items - shared.withheld_entries()
    entries = []
    for entry in shared.log.entries:
        is_fit = entry.kind in _OF_NO_GROUP or entry.number in fit
        entries.append(entry if is_fit else entry.without_body())
    return entries
