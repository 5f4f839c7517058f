"""The ingest stage: read everything that a period's audits need."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from auditloop.audits.base import SideTable
from auditloop.core.errors import InputError, ModelFailedError, NoRowsError
from auditloop.core.roles import Roles
from auditloop.data.config import DataConfig
from auditloop.data.engine.partitions import Rows
from auditloop.data.ingest import Ingested, digest, ingest
from auditloop.data.quality.interpretation import maturity_note, person_note
from auditloop.data.quality.people import sketch, sketch_sums
from auditloop.data.selection import Columns, Window
from auditloop.stats.label_maturity import IMMATURE
from auditloop.tasks.census import agent_columns
from auditloop.tasks.columns import columns_needed
from auditloop.tasks.corrections import checksum_of
from auditloop.tasks.extract import LabelTiming, finding_person, label_timing, repeated_person
from auditloop.tasks.fingerprint import fingerprint, hash_model, hash_preparation, stop_if_up_to_date
from auditloop.tasks.job import Job
from auditloop.tasks.open_settings import settle
from auditloop.tasks.period_inputs import PeriodInputs
from auditloop.tasks.score_baseline import add_score_baseline
from auditloop.tasks.spellings import spellings_for
from auditloop.tasks.users_model import users_model
from auditloop.tasks.users_trainer import trainer_hashes


def load_inputs(job: Job) -> PeriodInputs:
    data = job.config.data
    if data is None:
        inputs = PeriodInputs(job.config.roles)
    else:
        inputs = read_source(job)
        hash_model(job, inputs)
        inputs.hashes |= trainer_hashes(job)
    unmatched = inputs.ingested.unmatched if inputs.ingested else None
    inputs.fingerprint = fingerprint(job, inputs.hashes, unmatched, inputs.settled)
    if job.skip_if_current:
        stop_if_up_to_date(job, inputs)
    if job.period and data:
        inputs.checksum = checksum_of(job, inputs)
    return inputs


def read_source(job: Job) -> PeriodInputs:
    data = job.config.data
    assert data
    columns, model_failure = _columns_to_read(job)
    person = repeated_person(job, data, columns)
    if person:
        columns = _with_person(columns, person)
    timing = label_timing(job, data)
    data = timing.applied_to(data)
    as_of = timing.as_of(job)

    ingested, in_period = _read_rows(job, data, finding_person(job, data, columns), as_of)
    if ingested.person:
        person = ingested.person
        columns = _with_person(columns, person)
    if person not in ingested.rows.head:  # only an earlier period's files have it
        person = None
    _add_notes(job, data, ingested, person, timing)

    ingested.rows.tabulate_ahead(_categorical_roles(data))
    spellings = spellings_for(job, ingested)
    immature_from = None
    if data.label_maturity:
        immature_from = as_of - data.maturity
    roles = job.config.roles.spelling(spellings)
    inputs = PeriodInputs(
        roles=roles.interpreted(person, immature_from),
        ingested=ingested,
        in_period=in_period,
        names=list(columns.names),
        spellings=spellings,
        as_of=as_of,
        model_failure=model_failure,
    )
    inputs.settled = settle(job, data, timing, inputs)
    inputs.people = _sketch_of_people(job, inputs)
    inputs.hashes["rows"] = digest(ingested.rows)
    _add_baseline(job, data, columns, timing, inputs)
    add_score_baseline(job, data, columns, timing, inputs)
    _add_side_tables(job, data, inputs)
    hash_preparation(job, inputs)
    return inputs


def _columns_to_read(job: Job) -> tuple[Columns, str | None]:
    """With the model's failure, if it hangs or crashes. That fails its own stage: other audits can do without it."""
    model_failure = None
    try:
        with users_model(job) as model:
            columns = columns_needed(job.config, model)
    except ModelFailedError as error:
        model_failure = str(error)
        columns = columns_needed(job.config, None)
        columns = replace(columns, lenient=True)
    if job.is_on_workers:
        columns = replace(columns, in_partitions=False)
    return columns, model_failure


def _with_person(columns: Columns, person: str) -> Columns:
    """It is read too, and as text unless something else uses it."""
    may_be_feature = columns.for_model is None or person in columns.for_model
    names = list(columns.names)
    if not may_be_feature and person not in columns.required:
        names.append(person)
    optional = [*columns.optional, person]
    return replace(columns, optional=optional, names=names)


def _add_notes(job: Job, data: DataConfig, ingested: Ingested, person: str | None, timing: LabelTiming) -> None:
    notes = ingested.notes
    if person:
        notes.append(person_note(person))
    has_immature_labels = ingested.labels_unknown.get(IMMATURE)
    if timing.maturity_days is not None and has_immature_labels:
        notes.append(maturity_note(data, timing.maturity_days, timing.taken))
    if job.cluster and ingested.rows.place is not job.cluster:
        notes.append("This config needs its rows in one process, so the Dask cluster was not used.")


def _categorical_roles(data: DataConfig) -> list[str]:
    groups = [name for name in data.protected if name not in data.bins]
    return groups + [name for name in (data.decision, data.label) if name]


def _sketch_of_people(job: Job, inputs: PeriodInputs) -> str | None:
    person = inputs.roles.person
    if not person:
        return None
    columns = [name for name in (person, inputs.roles.weight) if name]
    rows, _ = inputs.period_rows.by_person(_clustered_columns(job, inputs), person)
    add_partition = partial(_sketch_sums, person, job.config.roles)
    with suppress(InputError):  # the gate reports a bad weight
        sums = rows.select(columns).add_up(add_partition)
        return sketch(sums)
    return None


def _clustered_columns(job: Job, inputs: PeriodInputs) -> list[str]:
    """All that is summed by person in any stage, so that one shuffle serves them."""
    roles = inputs.roles
    columns = [*roles.protected, *agent_columns(job), str(roles.person)]
    columns += [column for role, column in roles.role_columns().items() if role != "id"]
    return [name for name in columns if name in inputs.rows.head]


def _sketch_sums(person: str, roles: Roles, frame: pd.DataFrame) -> np.ndarray:
    return sketch_sums(frame[person], roles.weights(frame))


def _ingest(
    job: Job,
    data: DataConfig,
    columns: Columns,
    window: Window | None,
    as_of: pd.Timestamp,
    audited: Window | None = None,
) -> Ingested:
    folder = job.config.folder
    return ingest(
        data, folder, columns, window, as_of, job.frame, shared=job.shared, cluster=job.cluster, audited=audited
    )


def _read_rows(job: Job, data: DataConfig, columns: Columns, as_of: pd.Timestamp) -> tuple[Ingested, np.ndarray]:
    """The rows, and which of them are the period's."""
    period = job.period
    if period is None:
        ingested = _ingest(job, data, columns, None, as_of)
        return ingested, _all_of(ingested.rows)

    with_lookback = Window(period + -data.lookback, period)
    window = with_lookback
    needs_history = any(needs.history for needs in job.config.needs.values())
    if needs_history:
        window = Window(None, period)
    ingested = _ingest(job, data, columns, window, as_of, with_lookback)

    time = str(data.time)
    times = ingested.rows.select([time])
    latest = max(times.each(partial(_latest, time)))
    is_in_period = Window(period, period).holds(pd.Series([latest]))
    if not is_in_period.any():
        raise NoRowsError(f"Period {period} has no rows.", latest)
    if not needs_history:
        return ingested, _all_of(ingested.rows)
    masks = times.each(partial(_is_inside, with_lookback, time))
    return ingested, np.concatenate(list(masks))


def _all_of(rows: Rows) -> np.ndarray:
    return np.broadcast_to(True, len(rows))


def _latest(time: str, frame: pd.DataFrame) -> Any:
    return frame[time].max()


def _is_inside(window: Window, time: str, frame: pd.DataFrame) -> np.ndarray:
    return window.holds(frame[time])


def _add_baseline(job: Job, data: DataConfig, columns: Columns, timing: LabelTiming, inputs: PeriodInputs) -> None:
    config = job.config
    is_needed = any(needs.baseline for needs in config.needs.values())
    if config.settings.baseline is None or not is_needed:
        return
    rows = _read_baseline(job, data, columns, timing)
    inputs.hashes["baseline"] = digest(rows)
    if columns.in_partitions:  # such audits only fit to it, for which a sample does
        inputs.baseline = rows.sample(rows.head, None, config.settings.seed)
    else:
        inputs.baseline = rows.whole()


def _read_baseline(job: Job, data: DataConfig, columns: Columns, timing: LabelTiming) -> Rows:
    config = job.config
    period = config.period(str(config.settings.baseline))
    if job.period and period.ordinal > job.period.ordinal:
        raise InputError(f"The baseline {period} is later than period {job.period}, which may see no later row.")
    baseline_job = Job(config, period, job.out, now=job.now)
    as_of = timing.as_of(baseline_job)
    try:
        return _ingest(job, data, columns, Window(period, period), as_of).rows
    except NoRowsError as error:
        raise error.within("baseline") from None


def _add_side_tables(job: Job, data: DataConfig, inputs: PeriodInputs) -> None:
    for needs in job.config.needs.values():
        for config_key, side in needs.side_tables.items():
            table = _read_side_table(job, data, config_key, side)
            name = config_key.rpartition(".")[2]
            inputs.side_tables[config_key] = table
            inputs.hashes[name] = digest(table)


def _read_side_table(job: Job, data: DataConfig, config_key: str, side: SideTable) -> pd.DataFrame:
    if side.is_sheet:
        source = DataConfig(path=side.path)
    else:
        source = DataConfig(path=side.path, encoding=data.encoding, decimal=data.decimal)
    columns = Columns(
        required={side.key: config_key},
        optional=[*side.names, *side.numbers],
        names=[side.key, *side.names],
        numbers=side.numbers,
        lenient=True,
    )
    try:
        return ingest(source, job.config.folder, columns).frame
    except InputError as error:
        if side.is_sheet and isinstance(error.__cause__, UnicodeError):
            message = f"{config_key}: {side.path} is not UTF-8 text. Save it as CSV UTF-8, or as xlsx."
            raise InputError(message) from None
        if str(error).startswith(config_key):
            raise error from None
        raise error.within(config_key) from None
