"""Prefect deployments: served from this process, or left to the workers of the user's own work pool."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from auditloop.config import Config, load_config
from auditloop.core.errors import InputError, listing, suggest
from auditloop.core.libraries import PREFECT_TELEMETRY_OFF
from auditloop.flows.failures import reporting_failure
from auditloop.flows.schedule import check_before_scheduling, timetable
from auditloop.flows.server import configured_server, prefect_server
from auditloop.tasks.job import Location, store_of


@dataclass(frozen=True)
class Deployed:
    name: str
    id: str
    pool: str
    cron: str
    timezone: str


def serve(paths: Sequence[Location], cron: str | None, out: str | None, port: int, say: Callable[[str], None]) -> None:
    """Run until interrupted."""
    configs = []
    timetables = []
    for path in paths:
        with reporting_failure([path], out):
            configs.append(load_config(path))
            timetables.append(timetable(configs[-1], cron))
    names = [config.name for config in configs]
    with reporting_failure(paths, out):
        if len(set(names)) < len(names):
            raise InputError(f"Each config needs a name of its own, and these have {listing(names)}.")
    for config in configs:
        with reporting_failure([config.path], out):
            check_before_scheduling(config, store_of(config, out))
    with reporting_failure(paths, out), prefect_server(scheduling=True, port=port) as address:
        import prefect

        if address:
            say(f"Prefect's UI is at {address}")
        deployments = []
        for config, (expression, zone) in zip(configs, timetables, strict=True):
            parameters = {"config": str(config.path), "out": store_of(config, out)}
            deployments.append(_deployment(config, expression, zone, parameters=parameters))
            say(f"{config.name}: on '{expression}' ({zone}), into {parameters['out']}")
        # One at a time, so that slots which were missed together do not audit the same periods side by side.
        prefect.serve(*deployments, pause_on_shutdown=False, print_starting_message=False, limit=1)


def deploy(
    path: Location,
    pool: str,
    *,
    cron: str | None,
    out: str | None,
    worker_config: str | None,
    job_variables: Mapping[str, Any],
) -> Deployed:
    """Create or update the config's deployment. With `worker_config`, the data is the workers' and is not checked."""
    config = load_config(path)
    expression, zone = timetable(config, cron)
    if not configured_server():
        raise InputError("deploy needs your own Prefect server or workspace: set PREFECT_API_URL, or use serve.")
    if worker_config is None:
        check_before_scheduling(config, store_of(config, out))
    # A store that is not given is the config's own, wherever the worker finds that.
    parameters = {"config": worker_config or str(config.path), "out": out and store_of(config, out)}
    with prefect_server():
        variables = _job_variables(pool, job_variables)
        deployment = _deployment(
            config,
            expression,
            zone,
            concurrency_limit=1,
            parameters=parameters,
            work_pool_name=pool,
            job_variables=variables,
        )
        identifier = deployment.apply(work_pool_name=pool)
    return Deployed(deployment.full_name, str(identifier), pool, expression, zone)


def _deployment(config: Config, expression: str, zone: str, **options: Any) -> Any:
    from prefect.schedules import Cron
    from prefect.types.entrypoint import EntrypointType

    from auditloop.flows.audits import scheduled

    schedule = Cron(expression, timezone=zone)
    return scheduled.to_deployment(
        config.name, schedule=schedule, entrypoint_type=EntrypointType.MODULE_PATH, **options
    )


def _job_variables(pool: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """`given`, once the pool is known to exist and to take them, and with telemetry off in the job."""
    from prefect.client.orchestration import get_client
    from prefect.exceptions import ObjectNotFound

    with get_client(sync_client=True) as client:
        try:
            template = client.read_work_pool(pool).base_job_template
        except ObjectNotFound:
            pools = [work_pool.name for work_pool in client.read_work_pools()]
            hint = suggest(pool, pools) if pools else f"Create it with: prefect work-pool create {pool}"
            raise InputError(f"--pool: the Prefect server has no work pool {pool!r}. {hint}") from None
    known = template.get("variables", {}).get("properties", {})
    for name in given:
        if name not in known:
            raise InputError(f"--job-variable: the pool {pool!r} has no variable {name!r}. {suggest(name, known)}")
    if "env" not in known:
        return dict(given)
    environment = given.get("env", {})
    if not isinstance(environment, dict):
        raise InputError("""--job-variable: write env like 'env={"NAME": "value"}'.""")
    return {**given, "env": PREFECT_TELEMETRY_OFF | environment}
