"""When a config runs by itself, and the checks before it does."""

from contextlib import suppress

import pandas as pd

from auditloop.config import Config
from auditloop.core.errors import InputError, NoRowsError
from auditloop.core.libraries import turn_off_prefect_telemetry
from auditloop.core.periods import Period
from auditloop.flows.due import last_complete
from auditloop.flows.preflight import check_before_start, check_outlets
from auditloop.tasks.job import Job
from auditloop.tasks.model import ending_model_processes

DEFAULT_CRON = {
    "day": "0 6 * * *",
    "week": "0 6 * * 1",
    "month": "0 6 1 * *",
    "quarter": "0 6 1 1,4,7,10 *",
    "year": "0 6 1 1 *",
}
RECENT = 3  # periods that are tried before a schedule starts


def timetable(config: Config, cron: str | None) -> tuple[str, str]:
    """The cron expression and its zone. `cron` is the command line's, which comes first."""
    if config.data is None or config.data.time is None:
        raise InputError(f"{config.path.name}: a schedule audits one period at a time, so it needs data.time.")
    schedule = config.settings.schedule
    expression = cron or schedule.cron or DEFAULT_CRON[config.data.period]
    key = "--cron" if cron else "schedule.cron"
    zone = schedule.timezone or config.data.timezone
    return known_cron(expression, key), zone


def known_cron(expression: str, key: str) -> str:
    """Judged by Prefect, which is what runs it."""
    turn_off_prefect_telemetry()
    from prefect.schedules import Cron

    try:
        # Other tools put seconds first and Prefect puts them last, so that their monthly run is its every second.
        if len(expression.split()) > 5:
            raise ValueError("it must have five fields, and none for seconds")
        Cron(expression)
    except ValueError as error:
        raise InputError(f'{key}: {expression!r} is no cron expression ({error}). Write it like "0 6 1 * *".') from None
    return expression


@ending_model_processes()
def check_before_scheduling(config: Config, store: str) -> None:
    """The checks of `run`, on the newest periods that have rows. It is no mistake if none has any yet."""
    assert config.data
    check_outlets(config, store)
    last = last_complete(Job(config, None, store))
    try:
        _check_up_to(config, store, last)
    except NoRowsError as error:
        if isinstance(error.latest, pd.Timestamp):
            with suppress(NoRowsError):
                _check_up_to(config, store, Period.containing(error.latest, config.data.period))


def _check_up_to(config: Config, store: str, last: Period) -> None:
    first = last + (1 - RECENT)
    jobs = [Job(config, period, store) for period in first.through(last)]
    check_before_start(jobs)
