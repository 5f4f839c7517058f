"""The runner that makes each stage a Prefect task, whose state says what the manifest says.

A failed stage is a Failed task. Prefect leaves what depends on it NotReady, and never starts it.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

from prefect import Task, flow, get_run_logger, task
from prefect.artifacts import create_table_artifact
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture
from prefect.states import Completed, State

from auditloop.flows import dag
from auditloop.flows.dag import Stage
from auditloop.flows.runner import run_jobs
from auditloop.tasks.job import Job
from auditloop.tasks.outcome import JobOutcome, StageResult
from auditloop.tasks.payload import MAX_LISTED, listed
from auditloop.tasks.sharing import shareable


class StageFailedError(Exception):
    """Ends a task as Failed, and carries its record to the store stage."""

    def __init__(self, result: StageResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return str(self.result.record.error)


class RunFailedError(Exception):
    """Ends a flow as Failed, and still hands over what became of each period."""

    def __init__(self, outcomes: list[JobOutcome]) -> None:
        super().__init__(outcomes)
        self.outcomes = outcomes

    def __str__(self) -> str:
        errors = []
        for outcome in self.outcomes:
            errors += [f"{outcome.period}: {error}" for error in outcome.errors]
        return " | ".join(errors)


class OnPrefect:
    """For use inside a flow. Stages run side by side, on the flow's task runner."""

    def audit(self, job: Job, wait_for_turn: Callable[[], Any]) -> StageResult:
        stages = dag.stages_of(job.config)
        futures: dict[str, PrefectFuture] = {}
        for stage in stages.values():
            before: dict[str, PrefectFuture | StageResult] = {name: futures[name] for name in stage.after}
            for name in stage.may_take:
                before[name] = _however_it_ended(futures[name])
            stage_task = _as_task(_perform, stage.name, job)
            futures[stage.name] = stage_task.submit(stage.name, job, before)
        results = _await(stages, futures)
        wait_for_turn()
        store_task = _as_task(_store, dag.STORE.name, job)
        return _ending(store_task.submit(job, results))

    def call(self, stage: Stage, job: Job, *arguments: Any) -> StageResult:
        def work() -> StageResult:
            return _raise_if_failed(dag.attempt(stage, job, *arguments))

        stage_task = _as_task(work, stage.name, job)
        return _ending(stage_task(return_state=True))

    def show(self, job: Job, outcome: JobOutcome) -> None:
        title = f"findings-{outcome.name}-{outcome.period}".lower()
        key = re.sub(r"[^a-z0-9]+", "-", title).strip("-")
        blank = dict.fromkeys(["audit", "check", "subject", "key"], "")
        try:
            outcome = shareable(outcome)
            errors = [{"status": "error", **blank, "message": error} for error in outcome.errors]
            summary = f"{len(outcome.attention)} finding(s) need attention in period {outcome.period}."
            min_cell = job.config.settings.report.min_cell
            findings = [listed(finding, min_cell) for finding in outcome.attention[:MAX_LISTED]]
            create_table_artifact(errors + findings, key, summary)
        except Exception as error:  # the run is stored, and the webhook must still hear of it
            get_run_logger().warning("The findings could not be shown as an artifact: %s", error)


def run_in_this_flow(jobs: Sequence[Job], at_once: int = 1) -> list[JobOutcome]:
    outcomes = run_jobs(OnPrefect(), jobs, at_once)
    with_rows = [outcome for outcome in outcomes if outcome.status != "empty"]
    if not with_rows or any(outcome.errors for outcome in with_rows):
        raise RunFailedError(outcomes)
    return outcomes


def run_as_flow(name: str, jobs: Sequence[Job], at_once: int = 1, task_runner: Any = None) -> list[JobOutcome]:
    """Parameters go to Prefect's server. So they only say what the flow is of, and the jobs stay in this process."""

    @flow(name=name, persist_result=False, task_runner=task_runner)
    def audit_periods(config: str, first: str, last: str, out: str) -> list[JobOutcome]:
        return run_in_this_flow(jobs, at_once)

    oldest = jobs[0]
    newest = jobs[-1]
    try:
        return audit_periods(str(oldest.config.path), oldest.label, newest.label, oldest.out)
    except RunFailedError as error:
        return error.outcomes


def _as_task(work: Any, name: str, job: Job) -> Task:
    return task(
        name=name,
        task_run_name=f"{name} {job.label}",
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(dag.RETRY_DELAYS),
        retry_delay_seconds=list(dag.RETRY_DELAYS),
        retry_condition_fn=_worth_retrying,
    )(work)


def _worth_retrying(task: Task, task_run: Any, state: State) -> bool:
    return isinstance(state.data, StageFailedError) and dag.worth_retrying(state.data.result)


def _perform(name: str, job: Job, before: dict[str, StageResult]) -> StageResult | State:
    stage = dag.stages_of(job.config)[name]
    result = _raise_if_failed(dag.perform(stage, job, before))
    if result.succeeded:
        return result
    return Completed(name="Skipped", message="The period is up to date.", data=result)


def _however_it_ended(future: PrefectFuture) -> PrefectFuture | StageResult:
    """Given the future of a task that did not complete, Prefect would never start the next."""
    future.wait()
    return future if future.state.is_completed() else dag.lost(RuntimeError("it did not complete"))


def _await(
    stages: dict[str, Stage], futures: dict[str, PrefectFuture]
) -> dict[str, PrefectFuture | StageResult | None]:
    """For the store task: each completed task's future, each failed one's record, and None for one never started.

    Asking a future on Dask how it ended fetches its result. So the rows stay on the cluster, the last stages are
    asked first: if one has started, those before it have completed.
    """
    results: dict[str, PrefectFuture | StageResult | None] = {}
    for name, stage in reversed(stages.items()):
        future = futures[name]
        if name not in results:
            future.wait()
            if future.state.name == "NotReady":
                results[name] = None
                continue
            results[name] = future if future.state.is_completed() else _ending(future)
        if results[name] is future or _ran(results[name]):
            results |= {before: futures[before] for before in stage.after}
    return results


def _ran(failed: Any) -> bool:
    """Whether a failed task did its stage, and was not lost before it could."""
    return failed.error is not None or failed.record.seconds > 0


def _store(job: Job, results: dict[str, StageResult | None]) -> StageResult:
    ends: dict[str, StageResult] = {}
    for name, stage in dag.stages_of(job.config).items():
        ends[name] = results[name] or _never_started(stage, ends)
    return _raise_if_failed(dag.attempt(dag.STORE, job, ends))


def _never_started(stage: Stage, before: dict[str, StageResult]) -> StageResult:
    return dag.not_run(stage, before) or dag.lost(RuntimeError("its task never started"))


def _raise_if_failed(result: StageResult) -> StageResult:
    if result.record.status != "failed":
        return result
    if result.record.traceback:
        get_run_logger().error("%s", result.record.traceback)
    raise StageFailedError(result)


def _ending(task_run: PrefectFuture | State) -> StageResult:
    try:
        return _as_ended(task_run.result(raise_on_failure=False))
    except Exception as error:  # the task itself was lost, with its worker for instance
        return dag.lost(error)


def _as_ended(result: Any) -> StageResult:
    if isinstance(result, StageFailedError):
        return result.result
    return dag.lost(result) if isinstance(result, BaseException) else result
