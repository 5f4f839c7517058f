"""What may be shown of the runs in a store."""

from collections.abc import Iterable
from functools import lru_cache, partial

from auditloop.store.disclosure.cells import Suppression
from auditloop.store.disclosure.run import Disclosure
from auditloop.store.manifest import HASH_KEY
from auditloop.store.reader import Run, find_runs, read_table


def disclosure_of(run: Run, min_cell: int | None = None) -> Disclosure:
    """`min_cell` is in place of the run's own."""
    disclosure = _new_disclosure(run, min_cell)
    if disclosure.hides:
        disclosure.suppression = _suppression(run, disclosure.min_cell)
    return disclosure


def runs_beside(run: Run) -> list[Run]:
    """Those of the same audit in its store."""
    home, period, _ = run.location.rsplit("/", 2)
    if period != run.period:  # its folder was copied out of the store
        return []
    return [other for other in find_runs(home) if other.name == run.name]


def _new_disclosure(run: Run, min_cell: int | None) -> Disclosure:
    read = partial(read_table, run)
    return Disclosure(run.record, read, min_cell)


def suppression_by_period(runs: Iterable[Run], min_cell: int) -> dict[str, Suppression]:
    return {run.period: _suppression(run, min_cell) for run in runs}


def _suppression(run: Run, min_cell: int) -> Suppression:
    return _cached_suppression(run.location, run.manifest[HASH_KEY], min_cell)


@lru_cache(maxsize=1000)
def _cached_suppression(location: str, manifest_sha256: str, min_cell: int) -> Suppression:
    """A run never changes, and a backfill asks for each again with every later period."""
    (run,) = find_runs(location)
    return _new_disclosure(run, min_cell).suppression
