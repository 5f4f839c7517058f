"""Naming what was done to a log, or to the runs that it records. Each function gives one sentence for each problem."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import PurePosixPath

from auditloop.store import manifest as manifests
from auditloop.store.folders import withdrawals_under
from auditloop.store.log.chain import Log
from auditloop.store.log.entry import Entry
from auditloop.store.log.events import Begun, OfAPeriod, RunStored, Withdrawn
from auditloop.store.log.runs import has_begun
from auditloop.store.reader import Run

Files = Mapping[int, Entry | None]  # as `Log.files`
Place = tuple[str, str]  # the period and the id of a run or a withdrawal


@dataclass(frozen=True)
class Trust:
    """What an examiner knows from elsewhere than the store.

    Args:
        public_keys: Those of the signing keys, in hexadecimal.
        signed_from: The number of the first entry that must be signed by one of them.
        hashes: Each was once the last of a log, as a report or a webhook call gives it.
    """

    public_keys: frozenset[str] = frozenset()
    signed_from: int = 1
    hashes: tuple[str, ...] = ()


def chain_problems(files: Files, may_withhold: bool = False) -> Iterator[str]:
    """Only in an evidence pack `may_withhold` an entry its body."""
    last_number = 0
    for number, entry in files.items():
        if number > last_number + 1:
            yield f"The log has lost {_entries(last_number + 1, number - 1)}: deleted, or moved."
        last_number = number
        if entry is None or (entry.body is None and not may_withhold):
            yield f"Entry {number} of the log has been changed since it was written."
            continue
        if entry.number != number:
            yield f"The log has been reordered: entry {entry.number} is in the place of entry {number}."
            continue
        before = files.get(number - 1)
        if before and before.number == number - 1 and entry.previous != before.sha256:
            yield f"Entry {number - 1} or {number} of the log has been replaced: the later lacks the earlier's hash."
        if entry.signature and not entry.signature.is_of(entry.sha256):
            yield f"Entry {number} of the log has been replaced: its signature is not its own."


def signature_problems(files: Files, trust: Trust) -> Iterator[str]:
    """With no public key, only that a log stays signed once it is."""
    entries = {number: entry for number, entry in files.items() if entry}
    signed = [number for number, entry in entries.items() if entry.signature]
    first_signed = min(signed, default=None)
    if trust.public_keys and first_signed is None:
        yield "No entry of the log is signed."
        return
    must_sign_from = trust.signed_from if trust.public_keys else first_signed
    if must_sign_from is None:
        return
    if trust.public_keys and must_sign_from > max(signed):
        yield f"No entry of the log is signed from entry {must_sign_from} on."
    checked = [number for number in entries if number >= must_sign_from]
    for signer, stretch in groupby(checked, key=lambda number: _signer(entries[number])):
        numbers = list(stretch)
        which = _entries(numbers[0], numbers[-1])
        if signer is None and numbers[-1] + 1 == first_signed:
            day = entries[numbers[-1] + 1].time[:10]
            yield (
                f"There is no signature on {which} of the log. "
                f"If signing is known to have begun only on {day}, give --signed-from {first_signed}."
            )
        elif signer is None:
            yield f"There is no signature on {which} of the log."
        elif trust.public_keys and signer not in trust.public_keys:
            yield f"Another key than the one given has signed {which} of the log."


def _signer(entry: Entry) -> str | None:
    return entry.signature.public_key if entry.signature else None


def _entries(first: int, last: int) -> str:
    return f"entry {first}" if first == last else f"entries {first} to {last}"


class Comparison:
    """An audit's runs against its log. Make it before the runs are read, since commands may be adding to both.

    Args:
        log: Just read.
        within: A period, or a period and a run's id, if only that is compared.
    """

    def __init__(self, log: Log, within: tuple[str, ...] = ()) -> None:
        self.log = log
        self.within = within
        self.expected_runs = self._places(RunStored)
        self.expected_withdrawals = self._places(Withdrawn)

    def problems(self, runs: Sequence[Run], damaged_ids: Collection[str] = ()) -> list[str]:
        """A run that is damaged is not also called deleted."""
        withdrawals = []
        if self.log.files:
            withdrawals = [place for place in withdrawals_under(self.log.home) if self._is_within(place)]
        self.log.refresh()
        return [*self._of_runs(runs), *self._deleted(runs, damaged_ids), *self._of_withdrawals(withdrawals)]

    def _of_runs(self, runs: Sequence[Run]) -> Iterator[str]:
        logged = {stored.id: stored for _, stored in self.log.events(RunStored)}
        announced = self._places(Begun)
        hashes = {entry.sha256 for entry in self.log.entries}
        must_be_announced = has_begun(self.log)
        for run in runs:
            place = (run.period, run.run_id)
            name = _run_name(place)
            stored = logged.get(run.run_id)
            if _place_of(run) != place:
                yield f"The {name} has been moved or copied to {'/'.join(_place_of(run))}."
            elif stored and stored.manifest_sha256 != run.manifest[manifests.HASH_KEY]:
                yield f"The {name} has been replaced: it is not the one that the log records."
            elif run.record.log_hash and run.record.log_hash not in hashes:
                yield f"The {name} is not in the log: that was cut or rewritten, or the run is another store's."
            elif must_be_announced and not stored and place not in announced:
                yield f"The {name} is not in the log: it was put into the store from outside."

    def _deleted(self, runs: Sequence[Run], damaged_ids: Collection[str]) -> Iterator[str]:
        present = set(map(_place_of, runs))
        present.update((run.period, run.run_id) for run in runs)
        for period, run_id in self.expected_runs:
            if (period, run_id) not in present and run_id not in damaged_ids:
                yield f"The {_run_name((period, run_id))} has been deleted."

    def _of_withdrawals(self, present: Sequence[Place]) -> Iterator[str]:
        known = self._places(Withdrawn) + self._places(Begun)
        for period, withdrawal in present:
            if has_begun(self.log) and (period, withdrawal) not in known:
                yield f"The withdrawal {withdrawal} of {period} is not in the log: it was put there from outside."
        for period, withdrawal in self.expected_withdrawals:
            if (period, withdrawal) not in present:
                yield f"The withdrawal {withdrawal} of {period} has been deleted."

    def _places(self, kind: type[OfAPeriod]) -> list[Place]:
        places = [(event.period, event.id) for _, event in self.log.events(kind)]
        return list(filter(self._is_within, places))

    def _is_within(self, place: Place) -> bool:
        return place[: len(self.within)] == self.within


def _place_of(run: Run) -> Place:
    """Where it lies, whatever its manifest says."""
    folder = PurePosixPath(run.location)
    return folder.parent.name, folder.name


def _run_name(place: Place) -> str:
    period, run_id = place
    return f"run {run_id} of {period}"
