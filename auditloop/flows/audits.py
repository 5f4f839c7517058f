"""The flow that `serve` and `deploy` register.

Deployments on users' servers name it by this module's path and call it with these parameters, so neither may change.
Parameters go to Prefect's server: they are paths and periods, never rows or secrets.
"""

import sys
from typing import Any

from prefect import flow
from prefect.runtime import flow_run

from auditloop.config import load_config
from auditloop.core.errors import UnreachableError
from auditloop.flows.due import due
from auditloop.flows.failures import report_failure, reporting_failure
from auditloop.flows.on_prefect import RunFailedError, run_in_this_flow
from auditloop.tasks.job import Job, one_job, store_of
from auditloop.tasks.model import ending_model_processes
from auditloop.tasks.outcome import JobOutcome
from auditloop.tasks.spellings import stored_spellings


def _report_crash(flow: Any, flow_run: Any, state: Any) -> None:
    """The process that started the run calls this, so it works after a kill for lack of memory too."""
    parameters = flow_run.parameters
    error = UnreachableError("The scheduled run crashed or was killed. The next one audits what it left.")
    report_failure(parameters["config"], parameters.get("out"), parameters.get("period"), error)


@flow(name="auditloop-scheduled", persist_result=False, on_crashed=[_report_crash])
def scheduled(config: str, out: str | None = None, period: str | None = None) -> list[JobOutcome]:
    """Audit the periods that are due at the run's scheduled time or, if one is given, that period."""
    with reporting_failure([config], out, period), ending_model_processes():
        jobs = _jobs(config, out, period)
        if not jobs:
            return []
        try:
            return run_in_this_flow(jobs)
        except RunFailedError as error:
            failed = error  # the webhook has had its periods' own calls
    # Printed and not logged, since they may quote cells, and logs go to the server.
    for outcome in failed.outcomes:
        for detail in outcome.details:
            print(f"{outcome.period}: {detail}", file=sys.stderr)
    raise failed


def _jobs(config: str, out: str | None, period: str | None) -> list[Job]:
    settings = load_config(config)
    store = store_of(settings, out)
    if period is None:
        return due(settings, store, flow_run.get_scheduled_start_time())
    job = one_job(settings, period, store)
    job.spellings = stored_spellings(job.home)
    return [job]
