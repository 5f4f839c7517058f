"""Which of the log's entries a pack holds without their bodies."""

from collections.abc import Sequence

from auditloop.store.log.entry import Entry
from auditloop.store.log.events import Begun, Reviewed, RunStored, Withdrawn
from auditloop.store.register.items import logged_steps
from auditloop.store.register.register import Register

OF_RUNS = (Begun.kind, RunStored.kind, Withdrawn.kind)  # the kinds by which `verify` knows that no run is missing
_OF_NO_GROUP = (*OF_RUNS, Reviewed.kind)


def disclosed_entries(shared: Register, unshown: Sequence[tuple[str, str]]) -> list[Entry]:
    """The whole log. An entry keeps its body only if that is known to be fit to show, as one of an unknown kind is not.

    Args:
        shared: The audit's register, as far as it may be shown.
        unshown: The ids of each run whose figures are withheld, and of the run that took its place.
    """
    withheld = shared.withheld_entries()
    fit = set()
    for step in logged_steps(shared.log):
        seen = step.event.snapshot.seen
        rests_on_unshown = any(first <= seen < replaced for first, replaced in unshown)
        if step.entry and step.entry.number not in withheld and not rests_on_unshown:
            fit.add(step.entry.number)
    entries = []
    for entry in shared.log.entries:
        is_fit = entry.kind in _OF_NO_GROUP or entry.number in fit
        entries.append(entry if is_fit else entry.without_body())
    return entries
