"""What a webhook or a Prefect artifact may say of a job."""

from dataclasses import replace

from auditloop.store.disclosure.standings import disclosed_manifest
from auditloop.store.disclosure.stored import disclosure_of, runs_beside
from auditloop.store.reader import find_runs
from auditloop.tasks.attention import attention_of
from auditloop.tasks.outcome import JobOutcome


def shareable(outcome: JobOutcome) -> JobOutcome:
    """With its findings as the run's page has them. Those on too few people are neither listed nor counted."""
    outcome = replace(outcome, details=[], news={}, n_news={}, failing_keys=[])
    if outcome.location is None:
        return outcome
    (run,) = find_runs(outcome.location)
    disclosure = disclosure_of(run)
    if not disclosure.hides:
        return outcome
    findings = disclosure.table("findings").to_pylist()
    monitor = disclosed_manifest(disclosure, runs_beside(run)).monitor
    return replace(
        outcome,
        errors=[disclosure.without_totals(error) for error in outcome.errors],
        attention=attention_of(findings, monitor),
    )
