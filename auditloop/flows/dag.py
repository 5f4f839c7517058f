"""The DAG of one period, and what every runner does with one of its stages.

ingest -> validate -+-> each audit that needs no model ---+-> store
                    +-> model -> each audit that needs it -+
"""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from auditloop.config import Config
from auditloop.core import progress
from auditloop.core.errors import InputError, ModelFailedError, UnreachableError, as_full_disk
from auditloop.store.manifest import StageRecord
from auditloop.tasks import stages
from auditloop.tasks.inputs import load_inputs
from auditloop.tasks.job import Job
from auditloop.tasks.model import choose_model
from auditloop.tasks.notify import notify
from auditloop.tasks.outcome import StageResult, UpToDate, unforeseen
from auditloop.tasks.publish import draw_history, publish

RETRY_DELAYS = [1.0, 5.0, 20.0]  # seconds, for a stage that could not reach a server


@dataclass(frozen=True)
class Stage:
    name: str
    work: Callable[..., Any]  # called with the job, then the results of the stages that it takes
    takes: tuple[str, ...] = ()
    waits_for: tuple[str, ...] = ()
    may_take: tuple[str, ...] = ()  # last among its arguments, and None for one that did not succeed

    @property
    def after(self) -> tuple[str, ...]:
        return (*self.takes, *self.waits_for)


INGEST = Stage("ingest", load_inputs)
VALIDATE = Stage("validate", stages.validate, ("ingest",))
# These follow the DAG however it ended, and the runner gives them their arguments.
STORE = Stage("store", publish)
NOTIFY = Stage("notify", notify)
HISTORY = Stage("history", draw_history)


def stages_of(config: Config) -> dict[str, Stage]:
    """By name, each after those that it depends on."""

    def audit(name: str, *takes: str) -> Stage:
        work = partial(stages.run_audit, name)
        return Stage(name, work, takes=("ingest", *takes), waits_for=("validate",))

    needs_model = []
    uses_any_model = []
    dag = [INGEST, VALIDATE]
    for name, needs in config.needs.items():
        if needs.model:
            needs_model.append(name)
        elif needs.model_if_any and config.model:
            uses_any_model.append(name)
        else:
            dag.append(audit(name))
    if config.model or needs_model:
        takes = ["ingest"]
        if config.trainer:
            takes.append(config.trainer.name)
        dag.append(Stage("model", choose_model, tuple(takes), waits_for=("validate",)))
    for name in needs_model:
        dag.append(audit(name, "model"))
    for name in uses_any_model:
        dag.append(replace(audit(name), may_take=("model",)))
    return {stage.name: stage for stage in dag}


def attempt(stage: Stage, job: Job, *arguments: Any) -> StageResult:
    """Do a stage once."""
    with progress.watching(job.label, stage.name):
        return result_of(stage.work, job, *arguments)


def result_of(work: Callable[..., Any], *arguments: Any) -> StageResult:
    """This is the one place where what is raised becomes a failed stage."""
    start = time.perf_counter()
    try:
        value = work(*arguments)
        result = StageResult(StageRecord(status="succeeded"), value)
    except UpToDate as stop:
        record = StageRecord(status="skipped", error="up to date")
        result = StageResult(record, error=stop.with_traceback(None))
    except Exception as error:
        result = failure(error)
    seconds = time.perf_counter() - start
    result.record.seconds = round(seconds, 3)
    return result


def failure(error: Exception) -> StageResult:
    """Its record quotes no cell."""
    if full_disk := as_full_disk(error):
        record = StageRecord(status="failed", error=str(full_disk))
        return StageResult(record, error=full_disk)
    if isinstance(error, InputError):
        record = StageRecord(status="failed", error=error.without_cells)
        return StageResult(record, error=error, detail=error.cells)
    if isinstance(error, UnreachableError | ModelFailedError):
        record = StageRecord(status="failed", error=str(error))
        return StageResult(record, error=error)
    return lost(error)


def perform(stage: Stage, job: Job, before: Mapping[str, StageResult]) -> StageResult:
    """A stage of the DAG, given how those before it ended. What the checks before the start did is not done again."""
    if stage.name in job.checked:
        return job.checked[stage.name]
    if skipped := not_run(stage, before):
        return skipped
    arguments = [before[name].value for name in stage.takes + stage.may_take]
    return attempt(stage, job, *arguments)


def not_run(stage: Stage, before: Mapping[str, StageResult]) -> StageResult | None:
    """The record of a stage that cannot run; None if it can."""
    for name in stage.after:
        if not before[name].succeeded:
            return StageResult(StageRecord(status="skipped", error=f"the {name} stage did not succeed"))
    return None


def lost(error: BaseException) -> StageResult:
    """A failure that nobody foresaw."""
    return StageResult(unforeseen(error), detail=f"{type(error).__name__}: {error}")


def worth_retrying(result: StageResult) -> bool:
    return isinstance(result.error, UnreachableError)
