"""What one period's rows cannot show of their source: who repeats, when it was taken, and how long labels take."""

import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import pandas as pd

from auditloop.core.errors import InputError, NoRowsError
from auditloop.core.periods import Period
from auditloop.core.roles import Roles
from auditloop.data.config import DataConfig
from auditloop.data.engine.partitions import Rows
from auditloop.data.ingest import first_rows, ingest
from auditloop.data.quality.interpretation import end_of_day, find_person, inferred_maturity, newest_date
from auditloop.data.quality.people import PROBE_ROWS
from auditloop.data.selection import Columns, Window
from auditloop.tasks.job import Job

PROBED_PERIODS = 3  # so that people who come once a period show
Fact = TypeVar("Fact")


@dataclass(frozen=True)
class LabelTiming:
    """`taken` is the extract's date. `maturity_days` is set if the labels take longer than the config says."""

    taken: pd.Timestamp
    maturity_days: int | None = None

    def as_of(self, job: Job) -> pd.Timestamp:
        """A stated maturity fixes the day on which a period's labels are read, so that a rerun sees the same."""
        if self.maturity_days is None:
            return min(self.taken, job.labels_mature_at or self.taken)
        return self.taken

    def applied_to(self, data: DataConfig) -> DataConfig:
        if self.maturity_days is None:
            return data
        return data.model_copy(update={"label_maturity": f"{self.maturity_days}d"})


def repeated_person(job: Job, data: DataConfig, columns: Columns) -> str | None:
    """The column that repeats people, where `data.person` does not say. With `data.prepare`, see `finding_person`."""
    if data.person is not None or data.prepare:
        return None
    try:
        return once(job, "person", partial(_probe_for_person, job, data, columns))
    except InputError:
        return None  # reading the period itself raises it, if it is this period's


def finding_person(job: Job, data: DataConfig, columns: Columns) -> Columns:
    """What `prepare` returns is looked at as it is ingested, so that the source is read and prepared once."""
    if data.person is not None or not data.prepare:
        return columns
    return replace(columns, find_person=partial(_person_in, job.config.roles, data.count, _in_use(data, columns)))


def label_timing(job: Job, data: DataConfig) -> LabelTiming:
    taken = job.local_now
    if data.as_of:
        taken = min(taken, end_of_day(pd.Timestamp(data.as_of)))
    if not (data.label_time or data.label_maturity):
        return LabelTiming(taken)
    if data.as_of and not data.label_time:
        return LabelTiming(taken)
    with suppress(InputError):
        window = _window_of_dates(job, data)
        return once(job, "labels", partial(_timing, job, data, taken, window))
    # A bad cell in another period must not stop this one.
    with suppress(InputError):
        return _timing(job, data, taken, _window_back(job, data.lookback))
    return LabelTiming(taken)


def once(job: Job, name: str, find: Callable[[], Fact]) -> Fact:
    if name not in job.extract:
        job.extract[name] = find()
    return job.extract[name]


def _window_back(job: Job, n_earlier: int) -> Window | None:
    """The job's period, and so many before it."""
    if job.period is None:
        return None
    return Window(job.period + -n_earlier, job.period)


def _probe_for_person(job: Job, data: DataConfig, columns: Columns) -> str | None:
    n_earlier = max(data.lookback, PROBED_PERIODS - 1)
    window = _window_back(job, n_earlier)
    every_column = replace(columns, is_probe=True)
    read = partial(first_rows, data, job.config.folder, every_column, window, job.frame, PROBE_ROWS)
    probe = partial(_read_and_find, read, job.config.roles, data.count, _in_use(data, columns))
    cluster = job.cluster
    reads_files = data.path and job.frame is None
    if cluster and columns.in_partitions and reads_files:
        (answer,) = cluster.keep([operator.call], [cluster.hold(probe)])
        return cluster.fetch(answer)
    return probe()


def _read_and_find(read: Callable[[], pd.DataFrame], roles: Roles, count: str | None, in_use: set[str]) -> str | None:
    frame = read()
    if frame.empty:
        raise NoRowsError("The period has no rows.")
    return _person_in(roles, count, in_use, frame)


def _person_in(roles: Roles, count: str | None, in_use: set[str], frame: pd.DataFrame) -> str | None:
    """In a table of counts, a person who has one row may still have many cases."""
    is_whole = len(frame) < PROBE_ROWS and not count
    frame = frame.drop(columns=count or [], errors="ignore")
    return find_person(frame.tail(PROBE_ROWS), roles, in_use, is_whole)


def _in_use(data: DataConfig, columns: Columns) -> set[str]:
    """The columns that a model or an audit gives a part of its own."""
    in_use = set(data.time_from)
    in_use.update(columns.for_model or ())
    for name, config_key in columns.required.items():
        if not config_key.startswith(("[data]", "data.")):
            in_use.add(name)
    return in_use


def _window_of_dates(job: Job, data: DataConfig) -> Window | None:
    """Delays show in the old rows. The extract's date alone shows in those from the command's first period on."""
    first = job.first_period
    if data.label_time or first is None or first.unit is None:
        return None
    present = Period.containing(job.local_now, data.period)
    return Window(first, max(first, present))


def _timing(job: Job, data: DataConfig, latest: pd.Timestamp, window: Window | None) -> LabelTiming:
    rows = _dates_and_labels(job, data, window)
    taken = latest
    if not data.as_of:
        newest = newest_date(rows, data, latest)
        taken = min(latest, newest or latest)
    stated = data.maturity.days if data.label_maturity else None
    return LabelTiming(taken, inferred_maturity(rows, data, taken, stated))


def read_times(job: Job, data: DataConfig, window: Window | None, others: Sequence[str | None] = ()) -> Rows:
    """The time column, and no more than these others."""
    names = [*data.time_from, data.time, data.count, *others]
    required = {name: "[data]" for name in names if name}
    numbers = list(data.bins)
    if data.count and not data.prepare:
        numbers.append(data.count)
    columns = Columns(required, only_named=True, numbers=numbers, lenient=True, in_partitions=True)
    narrow = data.model_copy(update={"categorical": []})
    return ingest(narrow, job.config.folder, columns, window, given=job.frame, cluster=job.cluster).rows


def _dates_and_labels(job: Job, data: DataConfig, window: Window | None) -> Rows:
    labels = [data.label, data.label_time, *data.protected] if data.label_time else []
    rows = read_times(job, data, window, labels)
    column = data.label_time
    if column and len(rows.counts(column)):
        is_dates = rows.head[column].dtype.kind == "M"
        if not is_dates:
            raise InputError(f"data.label_time needs dates, and {column!r} holds something else.")
    return rows
