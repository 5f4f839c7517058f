"""The settings that a config leaves for an audit to read from the data."""

from functools import partial
from typing import Any

from auditloop.audits import Audit
from auditloop.core.errors import InputError
from auditloop.data.config import DataConfig
from auditloop.tasks.extract import LabelTiming, once, read_times
from auditloop.tasks.job import Job
from auditloop.tasks.period_inputs import PeriodInputs


def settle(job: Job, data: DataConfig, timing: LabelTiming, inputs: PeriodInputs) -> dict[str, dict[str, Any]]:
    """By audit. They are read from the whole source, so that all periods of a backfill get the same."""
    immature_from = timing.taken - data.maturity if data.label_maturity else None
    roles = job.config.roles.interpreted(None, immature_from)
    read_outcomes = partial(read_times, job, data, None, [data.label, data.decision])
    settled = {}
    for name, audit in job.config.audits.items():
        if not audit.open_settings:
            continue
        try:
            settled[name] = once(job, f"settings of {name}", partial(audit.settle, roles, read_outcomes))
        except InputError:  # a bad cell in another period must not stop this one
            settled[name] = audit.settle(inputs.roles, lambda: inputs.rows)
    return settled


def settled_audit(name: str, job: Job, inputs: PeriodInputs) -> Audit:
    audit = job.config.audits[name]
    if name not in inputs.settled:
        return audit
    config = audit.config.model_copy(update=inputs.settled[name])
    return type(audit)(config)
