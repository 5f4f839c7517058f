"""Whether the source has changed a period since its run: late or corrected rows, or a load that was taken back.

A source that keeps only its recent rows loses the oldest first. That is no correction, and the stored runs stay.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from auditloop.core.errors import NoRowsError
from auditloop.core.periods import Period
from auditloop.data.engine.partitions import Rows
from auditloop.data.engine.queries import hash_version
from auditloop.data.selection import Window
from auditloop.monitor.periods import period_of
from auditloop.store.manifest import PeriodChecksum
from auditloop.store.reader import Run, current, find_runs
from auditloop.tasks.extract import read_times
from auditloop.tasks.job import Job
from auditloop.tasks.period_inputs import PeriodInputs


def checksum_of(job: Job, inputs: PeriodInputs, columns: Sequence[str] | None = None) -> PeriodChecksum:
    """Of the period's own rows, without any lookback or history. By default it takes all columns but the labels'."""
    data = job.config.data
    assert data and data.time and job.period
    labels = [name for name in (data.label, data.label_time) if name]
    if columns is None:
        detected_person = None if data.person else inputs.roles.person
        columns = [name for name in inputs.rows.head if name not in (*labels, detected_person)]
    rows = inputs.rows
    times = rows.select([data.time])
    masks, first_times = zip(*times.each(partial(_in_period, job.period)), strict=True)
    cells = _sum_of_hashes(rows, columns, masks)
    return PeriodChecksum(
        n_rows=sum(mask.sum() for mask in masks),
        first_time=str(pd.Series(first_times).dropna().min()),
        columns=list(columns),
        cells=cells,
        labels=_sum_of_hashes(rows, [*columns, *labels], masks) if labels else cells,
        n_labels=_count_known(rows, data.label, masks) if data.label else None,
        hash_version=hash_version(),
    )


def _in_period(period: Period, frame: pd.DataFrame) -> tuple[np.ndarray, Any]:
    """Which rows are the period's, and the first of their times."""
    times = frame.iloc[:, 0]
    is_inside = Window(period, period).holds(times)
    return is_inside, times[is_inside].min()


def _count_known(rows: Rows, column: str, masks: Sequence[np.ndarray]) -> int:
    known = rows.select([column]).each(_is_known)
    return sum(int(is_known[mask].sum()) for is_known, mask in zip(known, masks, strict=True))


def _is_known(frame: pd.DataFrame) -> np.ndarray:
    return frame.iloc[:, 0].notna().to_numpy()


def _sum_of_hashes(rows: Rows, columns: Sequence[str], masks: Sequence[np.ndarray]) -> str:
    """It does not depend on the order of the rows."""
    total = 0
    for hashes, mask in zip(rows.hashes(columns), masks, strict=True):
        total += int(hashes[mask].sum())
    return f"{total % 2**64:016x}"


def is_corrected(job: Job, inputs: PeriodInputs, run: Run, has_earlier_rows: bool) -> bool:
    """Whether the period's rows are others than its run read. A change of config alone is no correction.

    Labels that are still maturing change every day. They get their own run, once all are mature.
    """
    record = run.record
    stored = record.checksum
    if stored is None:
        return _has_other_count(job, inputs, run, has_earlier_rows)
    has_its_columns = set(stored.columns).issubset(inputs.rows.head)
    present = checksum_of(job, inputs, stored.columns if has_its_columns else None)
    has_lost_its_oldest = present.n_rows < stored.n_rows and present.first_time != stored.first_time
    if has_lost_its_oldest and not has_earlier_rows:
        return False
    is_prepared_alike = record.hashes.get("prepare") == inputs.hashes.get("prepare")
    is_hashed_alike = present.hash_version == stored.hash_version
    if not (has_its_columns and is_prepared_alike and is_hashed_alike):
        return _has_other_files(inputs, run) and present.n_rows != stored.n_rows
    if present.cells != stored.cells:
        return True
    return _has_comparable_labels(job, run) and present.labels != stored.labels


def _has_other_count(job: Job, inputs: PeriodInputs, run: Run, has_earlier_rows: bool) -> bool:
    """For a run with no checksum."""
    assert job.config.data and run.record.rows
    if run.record.config["data"].get("lookback", 0) != job.config.data.lookback:
        return False
    n_more = inputs.n_in_period - run.record.rows.in_period
    return n_more > 0 or (n_more < 0 and has_earlier_rows)


def _has_other_files(inputs: PeriodInputs, run: Run) -> bool:
    assert inputs.ingested
    return set(inputs.ingested.inputs.values()) != set(run.record.inputs.values())


def _has_comparable_labels(job: Job, run: Run) -> bool:
    mature_at = job.labels_mature_at
    if mature_at and job.local_now < mature_at:
        return False
    stored = run.record.config["data"]
    present = job.config.as_json()["data"]
    return all(stored.get(key) == present.get(key) for key in ("label", "label_time", "label_maturity"))


def is_stored(job: Job) -> bool:
    """Whether its period has a run that is not withdrawn."""
    return job.period is not None and bool(current(find_runs(f"{job.home}/{job.label}")))


def is_taken_back(job: Job) -> bool:
    """Of a stored period that has no rows now: whether the source still has those of an earlier one that is stored."""
    data = job.config.data
    assert data and job.period
    earlier: list[Period] = []
    for run in find_runs(job.home):
        period = period_of(run.record)
        if period and period.unit == job.period.unit and period < job.period:
            earlier.append(period)
    if not earlier:
        return False
    try:
        read_times(job, data, Window(min(earlier), max(earlier)))
    except NoRowsError:
        return False
    return True
