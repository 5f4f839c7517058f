"""The three flows. Their parameters go to Prefect's server, so they are paths and periods, never rows or secrets."""

from contextvars import ContextVar
from datetime import datetime

import pandas as pd
from prefect import flow
from prefect.runtime import flow_run

from auditloop.config import Config, load_config
from auditloop.core.errors import InputError
from auditloop.core.periods import ALL, Period
from auditloop.flows.dag import run_jobs
from auditloop.reports.store import current, find_runs
from auditloop.tasks import steps
from auditloop.tasks.job import Job, Outcome, one_job, store_of

MAX_PERIODS = 10_000
# A job whose rows were read and checked before Prefect started, so that they are not read twice.
prepared: ContextVar[Job | None] = ContextVar("prepared", default=None)


def periods_between(config: Config, first: str, last: str) -> list[Period]:
    start, end = config.period(first), config.period(last)
    if start.unit != end.unit or not 0 <= end.ordinal - start.ordinal < MAX_PERIODS:
        raise InputError(
            f"--from {first} --to {last} must run forwards, over at most {MAX_PERIODS:,} periods of one kind."
        )
    return start.through(end)


@flow(name="auditloop-audit", persist_result=False)
def audit(config: str, period: str = ALL, out: str | None = None) -> list[Outcome]:
    return run_jobs([prepared.get() or one_job(load_config(config), period, out)])


@flow(name="auditloop-backfill", persist_result=False)
def backfill(
    config: str, first: str, last: str, out: str | None = None, force: bool = False, at_once: int = 2
) -> list[Outcome]:
    settings = load_config(config)
    store = store_of(settings, out)
    jobs = [
        Job(settings, period, store, skip_if_current=not force) for period in periods_between(settings, first, last)
    ]
    return run_jobs(jobs, at_once)


@flow(name="auditloop-scheduled", persist_result=False)
def scheduled(config: str, out: str | None = None) -> list[Outcome]:
    settings = load_config(config)
    store, slot = store_of(settings, out), flow_run.get_scheduled_start_time()
    try:
        jobs = due(settings, store, slot)
    except Exception as error:
        if settings.schedule.webhook_env:
            failed = Outcome(settings.name, "", "failed", 1, None, [f"the store could not be read: {error}"], [])
            steps.notify(Job(settings, None, store), failed)
        raise
    return run_jobs(jobs) if jobs else []


def due(config: Config, store: str, slot: datetime) -> list[Job]:
    """The last complete period before `slot`; and before it, those missed, those that failed, and those now ripe."""
    assert config.data

    def job(period: Period) -> Job:
        return Job(config, period, store, now=slot, skip_if_current=True)

    probe = Job(config, None, store, now=slot)
    last = Period.containing(probe.local_now, config.data.period) + -1
    wanted, stored = {last}, []
    for run in current(find_runs(probe.home)):
        if run.period == ALL or run.manifest["config"].get("data", {}).get("period") != config.data.period:
            continue
        period = config.period(run.period)
        if period.unit is None or period > last:
            continue
        stored.append(period)
        ripe_at, seen_at = job(period).ripe_at, pd.Timestamp(run.manifest["as_of"])
        if run.partial or (ripe_at is not None and seen_at < ripe_at <= probe.local_now):
            wanted.add(period)
        # A late slot must not replace a run that already knew more labels.
        if period == last and not run.partial and seen_at > job(period).as_of:
            wanted.discard(last)
    if stored:
        wanted.update((max(stored) + 1).through(last))
    return [job(period) for period in sorted(wanted)]
