"""Starting the flows: check first, then bring up Prefect."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import prefect
from joblib import cpu_count
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from auditloop.config import Config, known_cron, load_config
from auditloop.core import progress
from auditloop.core.errors import InputError, UnreachableError, import_extra, listing
from auditloop.core.locations import filesystem, is_url
from auditloop.flows import audits
from auditloop.flows.dag import RunFailedError
from auditloop.flows.server import prefect_server, quiet
from auditloop.models.loading import model_file
from auditloop.reports.store import Run, find_runs
from auditloop.tasks import stages, steps
from auditloop.tasks.job import Job, Outcome, one_job, store_of

Location = str | os.PathLike[str]
DEFAULT_CRON = {
    "day": "0 6 * * *",
    "week": "0 6 * * 1",
    "month": "0 6 1 * *",
    "quarter": "0 6 1 1,4,7,10 *",
    "year": "0 6 1 1 *",
}


def run(config: Location, *, period: str | int | None = None, out: Location | None = None) -> Run:
    """Audit one period, or all rows, and return the stored run.

    Bad config or input raises InputError. A stage that fails later does not raise: see the run's `exit_code`.
    """
    (outcome,) = run_audits([prepare(config, period, out)])
    if outcome.location is None:
        raise RuntimeError("; ".join(outcome.errors))
    return find_runs(outcome.location)[0]


def prepare(config: Location, period: str | int | None, out: Location | None) -> Job:
    job = one_job(load_config(os.fspath(config)), period, None if out is None else os.fspath(out))
    _require_outlets(job.config, job.out)
    with progress.watching(job.label, "checking"):
        try:
            stages.preflight(job)
        except UnreachableError:
            job.done.clear()  # the flow tries again, and records the failure if it stays
    return job


def run_audits(jobs: Sequence[Job]) -> list[Outcome]:
    outcomes = []
    with prefect_server(), quiet():
        for job in jobs:
            token = audits.prepared.set(job)
            try:
                outcomes += _outcomes(audits.audit, str(job.config.path), job.label, job.out)
            finally:
                audits.prepared.reset(token)
                job.done.clear()
    return outcomes


def run_backfill(
    config: Location, first: str, last: str, out: str | None, force: bool, dask: str | None, at_once: int | None
) -> list[Outcome]:
    settings = load_config(os.fspath(config))
    periods, store = audits.periods_between(settings, first, last), store_of(settings, out)
    _require_outlets(settings, store)
    for period in periods[-1:]:
        if source := Job(settings, period, store).model_source:
            model_file(source, settings.folder)
    flow, slots = audits.backfill, min(cpu_count(), 4)
    if dask:
        runner = import_extra("prefect_dask", "dask", "--dask").DaskTaskRunner(address=dask)
        flow, slots = flow.with_options(task_runner=runner), _threads_of(dask) + 1
    with prefect_server(), quiet():
        return _outcomes(flow, str(settings.path), first, last, store, force, at_once or slots)


def serve(
    configs: Sequence[Location], cron: str | None, out: str | None, port: int, say: Callable[[str], None]
) -> None:
    """Run until interrupted."""
    settings = [load_config(os.fspath(path)) for path in configs]
    if len({each.name for each in settings}) < len(settings):
        raise InputError(
            f"Each config needs a name of its own, and these have {listing(each.name for each in settings)}."
        )
    try:
        cron = cron and known_cron(cron)
    except ValueError as error:
        raise InputError(f"--cron: {error}") from None
    plans = []
    for config in settings:
        if config.data is None or config.data.time is None:
            raise InputError(f"{config.path.name}: serve audits one period at a time, so it needs data.time.")
        _require_outlets(config, store_of(config, out))
        expression = cron or config.schedule.cron or DEFAULT_CRON[config.data.period]
        plans.append((config, Cron(expression, timezone=config.schedule.timezone or config.data.timezone)))
    with prefect_server(scheduling=True, port=port) as address:
        if address:
            say(f"Prefect's UI is at {address}")
        deployments: list[Any] = []
        for config, schedule in plans:
            parameters = {"config": str(config.path), "out": store_of(config, out)}
            deployments.append(
                audits.scheduled.to_deployment(
                    config.name, schedule=schedule, parameters=parameters, entrypoint_type=EntrypointType.MODULE_PATH
                )
            )
            say(f"{config.name}: on '{schedule.cron}' ({schedule.timezone}), into {parameters['out']}")
        # One at a time, so that slots which were missed together do not audit the same periods side by side.
        prefect.serve(*deployments, pause_on_shutdown=False, print_starting_message=False, limit=1)


def _outcomes(flow: Callable[..., list[Outcome]], *arguments: Any) -> list[Outcome]:
    try:
        return flow(*arguments)
    except RunFailedError as error:
        return error.outcomes


def _require_outlets(config: Config, store: str) -> None:
    fs, path = filesystem(store)
    while not is_url(store) and not fs.exists(path):
        path = path.rpartition("/")[0] or "/"
    if not is_url(store) and not (fs.isdir(path) and os.access(path, os.W_OK)):
        raise InputError(f"Cannot store results in {store}: {path} is not a folder that can be written to.")
    if config.schedule.webhook_env:
        steps.webhook_url(config.schedule.webhook_env)


def _threads_of(address: str) -> int:
    from distributed import Client

    try:
        with Client(address, timeout=10, set_as_default=False) as client:
            return max(1, sum(client.nthreads().values()))
    except (OSError, ValueError) as error:
        raise UnreachableError(f"No Dask scheduler answers at {address}: {error}") from None
