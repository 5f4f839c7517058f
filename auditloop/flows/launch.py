"""`run` and `backfill`: check first, then start a runner. Prefect is imported only if it is that runner."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from auditloop.config import Config, load_config
from auditloop.core.cores import cpu_count
from auditloop.core.errors import InputError, NoRowsError, import_extra
from auditloop.core.libraries import turn_off_prefect_telemetry
from auditloop.core.periods import ALL, Period
from auditloop.data.engine.on_dask import OnDask
from auditloop.flows.dask_cluster import on_cluster
from auditloop.flows.failures import reporting_failure
from auditloop.flows.preflight import check_before_start, check_outlets
from auditloop.flows.runner import InProcess, run_jobs
from auditloop.store.reader import Run, find_runs
from auditloop.tasks.corrections import is_stored
from auditloop.tasks.job import Job, Location, one_job, share_reading, store_of
from auditloop.tasks.model import ending_model_processes
from auditloop.tasks.outcome import JobOutcome
from auditloop.tasks.spellings import merged, stored_spellings

MAX_PERIODS = 10_000


def run(config: Location, *, period: str | int | None = None, out: Location | None = None, prefect: bool = True) -> Run:
    """Audit one period, or all rows, and store the run, as `auditloop run` does.

    Args:
        config: The path of an audit.toml.
        period: One period, such as `"2024-03"`; by default all rows.
        out: The result store; by default the config's `out`.
        prefect: False does the same work in this process, with no Prefect.

    Returns:
        The stored run. A failed gate or audit does not raise: see its `exit_code`.

    Raises:
        InputError: The config, the data or the model cannot be audited.

    Example:
        >>> run("audit.toml", period="2023-03", prefect=False).exit_code
        0
    """
    if not isinstance(config, str) and not hasattr(config, "__fspath__"):
        raise TypeError("run takes the path of an audit.toml. For a DataFrame, call auditloop.audit(frame, config).")
    (outcome,) = run_configs([config], period, out, prefect)
    if outcome.status == "withdrawn":
        raise NoRowsError(f"Period {outcome.period} has no rows any more, so its runs are withdrawn.")
    if outcome.status == "empty":
        raise NoRowsError(" ".join([*outcome.errors, *outcome.details]))
    if outcome.location is None:
        raise RuntimeError("; ".join([*outcome.errors, *outcome.details]))
    for detail in outcome.details:
        warnings.warn(f"The run is incomplete: {detail}", RuntimeWarning, stacklevel=2)
    return find_runs(outcome.location)[0]


def prepare(config: Location, period: str | int | None, out: Location | None, cluster: OnDask | None = None) -> Job:
    """One period's job, checked."""
    job = one_job(load_config(config), period, out)
    job.cluster = cluster
    check_outlets(job.config, job.out)
    job.spellings = stored_spellings(job.home)
    try:
        return check_before_start([job])
    except NoRowsError:
        if is_stored(job):
            return job  # its run may have to be withdrawn
        raise


@ending_model_processes()
def run_configs(
    configs: Sequence[Location],
    period: str | int | None,
    out: Location | None,
    prefect: bool = True,
    dask: str | None = None,
) -> list[JobOutcome]:
    """All are checked before any is run. With `dask`, the stages stay here and their partitions go to the cluster."""
    with reporting_failure(configs, out, ALL if period is None else period), on_cluster(dask) as client:
        cluster = OnDask(client) if client else None
        jobs = [prepare(config, period, out, cluster) for config in configs]
        return run_audits(jobs, prefect)


def run_audits(jobs: Sequence[Job], prefect: bool = True) -> list[JobOutcome]:
    """Each job as a run of its own."""
    outcomes = []
    if not prefect:
        for job in jobs:
            outcomes += run_jobs(InProcess(), [job])
        return outcomes
    from auditloop.flows.server import prefect_server, quiet

    with prefect_server(meanwhile=partial(_warm_up, jobs)), quiet():
        from auditloop.flows.on_prefect import run_as_flow

        for job in jobs:
            outcomes += run_as_flow("auditloop-audit", [job])
    return outcomes


@ending_model_processes()
def run_backfill(
    config: Location,
    first: str,
    last: str,
    *,
    out: str | None,
    force: bool,
    dask: str | None,
    at_once: int | None,
    prefect: bool,
) -> list[JobOutcome]:
    with reporting_failure([config], out):
        if dask and not prefect:
            raise InputError("--dask runs Prefect's tasks on the cluster, so it cannot go with --no-prefect.")
        settings = load_config(config)
        store = store_of(settings, out)
        periods = _periods(settings, first, last)
        jobs = [Job(settings, period, store, skip_if_current=not force) for period in periods]
        jobs[0].withdraw_if_empty = force and len(jobs) == 1
        return _backfill(jobs, dask, at_once, prefect)


def _backfill(jobs: Sequence[Job], dask: str | None, at_once: int | None, prefect: bool) -> list[JobOutcome]:
    if dask:
        for job in jobs:
            job.is_on_workers = True
    else:
        share_reading(jobs)
    check_outlets(jobs[0].config, jobs[0].out)
    _check_and_share_spellings(jobs)
    task_runner = None
    slots = min(cpu_count(), 4)
    if not prefect:
        return run_jobs(InProcess(), jobs, at_once or slots)
    from auditloop.flows.server import prefect_server, quiet

    with on_cluster(dask) as client:
        if dask:
            task_runner, slots = _on_dask(dask, client)
            for job in jobs:
                job.checked.clear()  # workers read their own rows
        warm_up = partial(_warm_up, jobs[:1])
        with prefect_server(meanwhile=warm_up), quiet(), _reaching_prefect(client):
            from auditloop.flows.on_prefect import run_as_flow

            return run_as_flow("auditloop-backfill", jobs, at_once or slots, task_runner)


def _warm_up(jobs: Sequence[Job]) -> None:
    audits = {}
    for job in jobs:
        audits.update(job.config.audits)
    for audit in audits.values():
        audit.warm_up()


def _periods(config: Config, first: str, last: str) -> list[Period]:
    start = config.period(first)
    end = config.period(last)
    n_later = end.ordinal - start.ordinal
    if start.unit != end.unit or not 0 <= n_later < MAX_PERIODS:
        raise InputError(
            f"--from {first} --to {last} must run forwards, over at most {MAX_PERIODS:,} periods of one kind."
        )
    return start.through(end)


def _check_and_share_spellings(jobs: Sequence[Job]) -> None:
    """The period that was checked names its groups for all, since they run side by side."""
    spellings = stored_spellings(jobs[0].home)
    for job in jobs:
        job.spellings = spellings
    try:
        ingest = check_before_start(jobs).checked.get("ingest")
    except NoRowsError:
        return  # each period says so for itself
    if ingest and ingest.succeeded:
        spellings = merged([spellings, ingest.value.spellings])
        for job in jobs:
            job.spellings = spellings


def _on_dask(address: str, client: Any) -> tuple[Any, int]:
    """A task runner, and how many periods keep the cluster busy."""
    turn_off_prefect_telemetry()
    prefect_dask = import_extra("prefect_dask", "dask", "--dask")
    task_runner = prefect_dask.DaskTaskRunner(address=address)
    n_threads = sum(client.nthreads().values())
    return task_runner, max(1, n_threads) + 1


@contextmanager
def _reaching_prefect(client: Any) -> Iterator[None]:
    """Lets the cluster's workers, if there are any, reach a server on loopback from behind a proxy."""
    if client is None:
        yield
        return
    from auditloop.flows.server import configured_server
    from auditloop.flows.worker_proxies import workers_bypassing_proxy

    with workers_bypassing_proxy(client, str(configured_server())):
        yield
