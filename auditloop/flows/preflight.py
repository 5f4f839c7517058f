"""The checks that every command makes before it starts: all the mistakes that take no audit to find."""

import os
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from auditloop.config import Config
from auditloop.core.errors import GateError, InputError, ModelFailedError, NoRowsError, UnreachableError
from auditloop.core.locations import filesystem, is_url
from auditloop.flows import dag
from auditloop.store.log.chain import Log
from auditloop.store.log.signing import signing_key
from auditloop.tasks import stages
from auditloop.tasks.job import Job
from auditloop.tasks.notify import webhook_url
from auditloop.tasks.outcome import StageResult, UpToDate
from auditloop.tasks.period_inputs import PeriodInputs

SAME_MISTAKE = 3  # periods in which it shows, before it is taken to be the config's and not theirs


def check_outlets(config: Config, store: str) -> None:
    """That the store can be written to, a signed log has its key, and the webhook has an address."""
    check_store(store)
    signing_key()
    if not is_url(store):  # a server that does not answer is for the run to try again
        Log(f"{store}/{config.name}").require_key()
    if variable := config.settings.schedule.webhook_env:
        webhook_url(variable)


def check_store(store: str) -> None:
    fs, path = filesystem(store)
    if is_url(store):
        return
    while not fs.exists(path):
        path = path.rpartition("/")[0] or "/"
    if not (fs.isdir(path) and os.access(path, os.W_OK)):
        raise InputError(f"Cannot store results in {store}: {path} is not a folder that can be written to.")


def check_job(job: Job) -> dict[str, str]:
    """Raise the first mistake, or describe each stage's work. The stages that this takes are kept on the job."""
    config = job.config
    inputs = _do("ingest", job)
    rules = _do("validate", job)
    work = {}
    if inputs.ingested:
        stages.check_roles(job, inputs)
        passed = sum(rule["success"] for rule in rules)
        cases = (
            " cases, from the counts" if config.data and config.data.count and not config.data.suppressed_below else ""
        )
        work["data"] = f"{inputs.n_in_period:,}{cases} of {inputs.ingested.read:,} rows; {passed} checks passed"
    model = None
    if config.model:
        with suppress(ModelFailedError):  # it is on the job, and no reason to keep the other audits from running
            model = _do("model", job)
            work["model"] = model.description
    for name, needs in config.needs.items():
        if needs.model and config.model and model is None:
            continue
        stage = dag.Stage(f"checking {name}", partial(stages.check_audit, name))
        checked = dag.attempt(stage, job, inputs, model)
        if isinstance(checked.error, ModelFailedError):
            job.checked[name] = checked
        else:
            work[name] = _value(checked)
    return work


def check_data(job: Job) -> PeriodInputs:
    """The rows, once they have passed the gate."""
    inputs = _do("ingest", job)
    _do("validate", job)
    return inputs


def _do(name: str, job: Job) -> Any:
    stage = dag.stages_of(job.config)[name]
    result = dag.perform(stage, job, job.checked)
    if not dag.worth_retrying(result):
        job.checked[name] = result
    return _value(result)


def _value(result: StageResult) -> Any:
    if result.error:
        raise result.error
    if not result.succeeded:
        raise RuntimeError(f"{result.detail}\n{result.record.traceback}")
    return result.value


def check_before_start(jobs: Sequence[Job]) -> Job:
    """Check the periods until one can be audited, and give that one. If none can, raise the mistake.

    A fault of one period must not stop the others, so it is left for that period's run to record. So is a failed
    gate, whose report is stored, and a server that does not answer, which the run tries again.
    """
    mistakes: list[InputError] = []
    empty_periods: list[InputError] = []
    times_seen = Counter[str]()
    for job in _spread_out(jobs):
        try:
            check_job(job)
        except (GateError, UnreachableError, UpToDate):
            return job
        except NoRowsError as error:
            empty_periods.append(error)
        except InputError as error:
            mistakes.append(error)
            times_seen[str(error)] += 1
        else:
            return job
        job.checked.clear()
        if SAME_MISTAKE in times_seen.values():
            break
    raise (mistakes or empty_periods)[0]


def _spread_out(jobs: Sequence[Job]) -> Iterator[Job]:
    """The newest, the oldest, and then always the middle of what is left between two."""
    yield jobs[-1]
    if len(jobs) > 1:
        yield jobs[0]
    gaps = deque([(0, len(jobs) - 1)])
    while gaps:
        first, last = gaps.popleft()
        if last - first > 1:
            middle = (first + last) // 2
            yield jobs[middle]
            gaps += [(first, middle), (middle, last)]
