"""Auditing many periods with either runner, and the runner that works in this process."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from auditloop.core import progress
from auditloop.core.errors import InputError, UnreachableError
from auditloop.flows import dag
from auditloop.flows.dag import Stage
from auditloop.tasks.job import Job
from auditloop.tasks.outcome import JobOutcome, StageResult
from auditloop.tasks.present import as_registered
from auditloop.tasks.publish import precedes_stored_period


class Runner(Protocol):
    def audit(self, job: Job, wait_for_turn: Callable[[], Any]) -> StageResult:
        """Run the DAG and then, in its turn, the store stage. Say how that ended."""

    def call(self, stage: Stage, job: Job, *arguments: Any) -> StageResult:
        """Run a stage that follows the DAG."""

    def show(self, job: Job, outcome: JobOutcome) -> None:
        """Put the findings wherever the runner shows its work."""


class InProcess:
    """One stage after another, so that a model given as an object is never called by two audits at once."""

    def stages(self, job: Job) -> dict[str, StageResult]:
        results: dict[str, StageResult] = {}
        for stage in dag.stages_of(job.config).values():
            work = partial(dag.perform, stage, job, results)
            results[stage.name] = with_retries(work)
        return results

    def audit(self, job: Job, wait_for_turn: Callable[[], Any]) -> StageResult:
        stages = self.stages(job)
        wait_for_turn()
        return self.call(dag.STORE, job, stages)

    def call(self, stage: Stage, job: Job, *arguments: Any) -> StageResult:
        return with_retries(partial(dag.attempt, stage, job, *arguments))

    def show(self, job: Job, outcome: JobOutcome) -> None:
        """The command prints them at its end."""


def with_retries(work: Callable[[], StageResult]) -> StageResult:
    result = work()
    for delay in dag.RETRY_DELAYS:
        if not dag.worth_retrying(result):
            break
        time.sleep(delay)
        result = work()
    return result


def run_jobs(runner: Runner, jobs: Sequence[Job], at_once: int = 1) -> list[JobOutcome]:
    """Only `at_once` periods are in memory at a time. The history is drawn once, at the end."""
    newest = jobs[-1]
    _try_to_notify(newest)  # of what a killed command left, before a later period can close it
    if len(jobs) == 1:
        outcomes = _audit_each(runner, jobs, at_once)
    else:
        with progress.watching("", "periods", is_announced=False):
            outcomes = _audit_each(runner, jobs, at_once)
    has_history = any(outcome.location or outcome.status == "withdrawn" for outcome in outcomes)
    last = _notify(runner, newest, outcomes.pop())
    if has_history:
        last = _draw_history(runner, newest, last)
    if last.history:
        return [as_registered(outcome, last.history) for outcome in (*outcomes, last)]
    return [*outcomes, last]


def _audit_each(runner: Runner, jobs: Sequence[Job], at_once: int) -> list[JobOutcome]:
    outcomes = []
    posted: list[list[str]] = []
    audited = _in_order(runner, jobs, at_once)
    for job, outcome in progress.counted(audited, "done", len(jobs)):
        # An empty period is news only if it is the newest, which is expected to have rows.
        is_failure = outcome.status == "failed" or (outcome.status == "empty" and job is jobs[-1])
        if is_failure or outcome.status in ("succeeded", "partial"):
            runner.show(job, outcome)
        if is_failure and outcome.errors not in posted:
            posted.append(outcome.errors)
            outcome = _notify(runner, job, outcome, failure=outcome)
        outcomes.append(outcome)
    return outcomes


def _draw_history(runner: Runner, job: Job, outcome: JobOutcome) -> JobOutcome:
    """The outcome, with the history or with what went wrong."""
    history = runner.call(dag.HISTORY, job)
    if history.succeeded:
        return replace(outcome, damaged=history.value.damaged, history=history.value)
    message = f"index.html: {history.record.error}"
    failure = JobOutcome(outcome.name, outcome.period, "failed", 1, errors=[message])
    return _notify(runner, job, outcome.with_error(message, history.detail), failure)


def _notify(runner: Runner, job: Job, outcome: JobOutcome, failure: JobOutcome | None = None) -> JobOutcome:
    """Make the calls that are owed, or that of a failure. Gives the outcome, with the error if they were not made."""
    if not job.config.settings.schedule.webhook_env:
        return outcome
    call = runner.call(dag.NOTIFY, job, failure)
    if call.succeeded:
        return outcome
    message = f"webhook: {call.record.error}"
    if failure is None and not isinstance(call.error, UnreachableError | InputError):  # it was not the receiver
        runner.call(dag.NOTIFY, job, JobOutcome(outcome.name, outcome.period, "failed", 1, errors=[message]))
    if message in outcome.errors:
        return outcome
    return outcome.with_error(message, call.detail)


def _try_to_notify(job: Job) -> None:
    """Once. What stays owed is tried again, and reported, at the command's end."""
    if job.config.settings.schedule.webhook_env:
        dag.result_of(dag.NOTIFY.work, job)


def _in_order(runner: Runner, jobs: Sequence[Job], at_once: int) -> Iterator[tuple[Job, JobOutcome]]:
    """Periods are audited side by side and stored in order, so that the monitor has the earlier ones for each."""
    if at_once == 1:
        for job in jobs:
            yield job, _audit(runner, job, job is jobs[-1])
        return
    pool = ThreadPoolExecutor(at_once)
    try:
        running: list[Future] = []
        for job in jobs:
            previous = running[-1:]
            future = pool.submit(copy_context().run, _audit, runner, job, job is jobs[-1], previous)
            running.append(future)
        for job, future in zip(jobs, running, strict=True):
            yield job, future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _audit(runner: Runner, job: Job, is_last: bool, before: Sequence[Future] = ()) -> JobOutcome:
    """The webhook hears of a period before the next is stored.

    An old period's call waits, since the standing may swing while only some of the old ones have been audited again.
    """
    stored = runner.audit(job, partial(wait, before))
    job.checked.clear()
    if not stored.succeeded:
        failed = JobOutcome(job.config.name, job.label, "failed", 1)
        return failed.with_error(f"the run could not be stored: {stored.record.error}", stored.detail)
    is_news = stored.value.status in ("succeeded", "partial") and not is_last
    if is_news and job.config.settings.schedule.webhook_env and not precedes_stored_period(job):
        _try_to_notify(job)
    return stored.value
