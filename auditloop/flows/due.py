"""Which periods a scheduled run audits."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

import pandas as pd

from auditloop.config import Config
from auditloop.core.errors import InputError, NoRowsError
from auditloop.core.periods import ALL, Period
from auditloop.core.score_baseline import PERIOD_HASH, period_hash
from auditloop.flows import dag
from auditloop.stats.label_maturity import IMMATURE
from auditloop.store.folders import awaited_periods
from auditloop.store.reader import Run, current, inspect_runs, unmended
from auditloop.tasks.corrections import is_corrected
from auditloop.tasks.inputs import read_source
from auditloop.tasks.job import Job, share_reading
from auditloop.tasks.spellings import stored_spellings


def due(config: Config, store: str, slot: datetime) -> list[Job]:
    """The last complete period before `slot`, and each since the first in the store whose run is wanting.

    Those are the ones missed, late, failed, damaged, corrected or taken back, and those whose labels have matured.
    """
    probe = Job(config, None, store, now=slot)
    last = last_complete(probe)
    runs, damaged = inspect_runs(probe.home)
    stored = _stored_periods(config, runs, last)
    wanted = _periods(config, [damage.period for damage in unmended(damaged, runs)], last)
    for period, run in stored.items():
        if run.partial or _awaits_labels(run, Job(config, period, store, now=slot)):
            wanted.add(period)
    if last not in stored or not _knew_more_labels(stored[last], probe):  # a late slot must not replace its run
        wanted.add(last)

    labels = [run.period for run in _of_this_length(config, runs)] + awaited_periods(probe.home)
    first = min(_periods(config, labels, last), default=last)
    to_read = _jobs(probe, [period for period in first.through(last) if period != last])
    changed = _changed_in_source(to_read, stored)
    wanted |= changed | _readers_of(config, changed, stored)
    return _jobs(probe, wanted)


def last_complete(job: Job) -> Period:
    assert job.config.data
    present = Period.containing(job.local_now, job.config.data.period)
    return present + -1


def _jobs(probe: Job, periods: Iterable[Period]) -> list[Job]:
    spellings = stored_spellings(probe.home)
    jobs = []
    for period in sorted(periods):
        job = Job(probe.config, period, probe.out, now=probe.now, skip_if_current=True)
        job.spellings = spellings
        job.is_scheduled = True
        jobs.append(job)
    share_reading(jobs)
    return jobs


def _changed_in_source(jobs: list[Job], stored: dict[Period, Run]) -> set[Period]:
    """Each period is read again, oldest first. Of those that fail alike, one is run so that the failure is told."""
    changed = set()
    errors = set()
    has_earlier_rows = False
    for job in jobs:
        assert job.period
        run = stored.get(job.period)
        reading = dag.result_of(read_source, job)
        if isinstance(reading.error, NoRowsError):
            is_due = run is not None and has_earlier_rows
        elif not reading.succeeded:
            is_due = reading.record.error not in errors and (run is None or _has_same_config(run, job))
            if is_due:
                errors.add(reading.record.error)
        elif run is None:
            is_due = True
        else:
            is_settled = run.partial or _knew_more_labels(run, job)
            is_due = not is_settled and is_corrected(job, reading.value, run, has_earlier_rows)
        has_earlier_rows |= reading.succeeded and run is not None
        if is_due:
            changed.add(job.period)
    return changed


def _readers_of(config: Config, changed: set[Period], stored: dict[Period, Run]) -> set[Period]:
    """The stored periods that have a changed one in their lookback or their history, or as their score's baseline."""
    assert config.data
    needs_history = any(needs.history for needs in config.needs.values())
    readers = set()
    for earlier in changed:
        for period, run in stored.items():
            n_later = period.ordinal - earlier.ordinal
            if n_later <= 0:
                continue
            if needs_history or n_later <= config.data.lookback or _may_be_score_baseline(earlier, period, run):
                readers.add(period)
    return readers


def _may_be_score_baseline(earlier: Period, period: Period, run: Run) -> bool:
    """It was the run's baseline, or it comes before that and so may now take its place."""
    since_then = {period_hash(candidate) for candidate in earlier.through(period)}
    return run.record.hashes.get(PERIOD_HASH) in since_then


def _has_same_config(run: Run, job: Job) -> bool:
    """Under another, old rows may fail only for lack of a column that was not needed then."""
    present = job.config.as_json()
    for name, audit in job.config.audits.items():
        stored = run.record.config.get(name) or {}
        present[name] |= {key: stored[key] for key in audit.open_settings if key in stored}
    sections = ["data", "model", *job.config.audits]
    return all(run.record.config.get(section) == present.get(section) for section in sections)


def _periods(config: Config, labels: Iterable[str], last: Period) -> set[Period]:
    """Without those after `last`, a run of all rows, and periods of another length."""
    periods = set()
    for label in labels:
        with suppress(InputError):
            period = config.period(label)
            if period.unit and period <= last:
                periods.add(period)
    return periods


def _of_this_length(config: Config, runs: list[Run]) -> list[Run]:
    assert config.data
    of_periods = [run for run in runs if run.period != ALL]
    return [run for run in of_periods if run.record.config["data"].get("period") == config.data.period]


def _stored_periods(config: Config, runs: list[Run], last: Period) -> dict[Period, Run]:
    """The current run of each period up to `last`."""
    stored = {}
    for run in current(_of_this_length(config, runs)):
        for period in _periods(config, [run.period], last):
            stored[period] = run
    return stored


def _knew_more_labels(run: Run, job: Job) -> bool:
    return pd.Timestamp(run.record.as_of) > job.local_now


def _awaits_labels(run: Run, job: Job) -> bool:
    """Whether the period's labels should be mature by now, and were not when the run read them."""
    mature_at = job.labels_mature_at
    if mature_at is None or job.local_now < mature_at:
        return False
    counts = run.record.rows
    if counts and counts.labels_unknown.get(IMMATURE):
        return True
    assert job.config.data
    if not job.config.data.label_maturity:
        return False
    return pd.Timestamp(run.record.as_of) < mature_at
