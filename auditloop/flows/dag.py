"""The DAG of one period, and running many of them."""

from collections.abc import Sequence
from dataclasses import replace

from prefect.futures import PrefectFuture, as_completed

from auditloop.core import progress
from auditloop.tasks import steps
from auditloop.tasks.job import Job, Outcome
from auditloop.tasks.registry import audits_with_model


class RunFailedError(Exception):
    """Ends a flow as Failed in Prefect, and still hands over what became of each period."""

    def __init__(self, outcomes: list[Outcome]) -> None:
        super().__init__(outcomes)
        self.outcomes = outcomes

    def __str__(self) -> str:
        return " | ".join(f"{each.period}: {error}" for each in self.outcomes for error in each.errors)


def submit(job: Job) -> PrefectFuture:
    config = job.config
    rows = steps.ingest.submit(job)
    gate = steps.validate.submit(job, rows)
    with_model = audits_with_model(config)
    stages = {name: steps.run_audit.submit(name, job, rows, gate) for name in config.audits if name not in with_model}
    if config.model or with_model:
        replay = stages["feedback"] if config.model_from_feedback else None
        stages["model"] = model = steps.choose_model.submit(job, rows, gate, replay)
        stages |= {name: steps.run_audit.submit(name, job, rows, gate, model) for name in with_model}
    return steps.store.submit(
        job, [rows, gate, *(stages[name] for name in ("model", *config.audits) if name in stages)]
    )


def run_jobs(jobs: Sequence[Job], at_once: int = 1) -> list[Outcome]:
    """Only `at_once` periods are in memory at a time."""
    outcomes: dict[str, Outcome] = {}
    waiting, running = list(reversed(jobs)), dict[PrefectFuture, Job]()
    while waiting or running:
        while waiting and len(running) < at_once:
            job = waiting.pop()
            running[submit(job)] = job
        future = next(as_completed(list(running)))
        job = running.pop(future)
        outcomes[job.label] = _announce(job, _outcome(job, future), expected=job is jobs[-1])
        progress.tell("", "periods", len(outcomes) / len(jobs))
    ordered = [outcomes[job.label] for job in jobs]
    if any(each.location for each in ordered) and not (history := steps.draw_history(jobs[-1])).ok:
        ordered[-1] = _with_error(ordered[-1], f"index.html: {history.message}")
    if any(each.errors and each.status != "empty" for each in ordered) or all(
        each.status == "empty" for each in ordered
    ):
        raise RunFailedError(ordered)
    return ordered


def _outcome(job: Job, future: PrefectFuture) -> Outcome:
    try:
        stage = future.result()
    except Exception as error:  # the task itself was lost, with its worker for instance
        message = f"{type(error).__name__}: {error}"
    else:
        if stage.ok:
            return stage.value
        message = f"the run could not be stored: {stage.message}"
    return Outcome(job.config.name, job.label, "failed", 1, None, [message], [])


def _announce(job: Job, outcome: Outcome, expected: bool) -> Outcome:
    """An empty period is news only if it is the newest, which is `expected` to have rows."""
    if outcome.status == "up_to_date" or (outcome.status == "empty" and not expected):
        return outcome
    steps.show_findings(job, outcome)
    crossed = any(row["status"] != "undetermined" for row in outcome.attention)
    if job.config.schedule.webhook_env and (outcome.exit_code or crossed):
        state = steps.notify(job, outcome, return_state=True)
        if not state.is_completed():
            return _with_error(outcome, f"webhook: {state.result(raise_on_failure=False)}")
    return outcome


def _with_error(outcome: Outcome, message: str) -> Outcome:
    return replace(outcome, exit_code=outcome.exit_code or 1, errors=[*outcome.errors, message])
