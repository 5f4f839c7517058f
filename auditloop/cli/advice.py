"""What the terminal suggests doing after a run."""

import shlex

from auditloop.core.periods import ALL, Period
from auditloop.store.reader import find_runs
from auditloop.tasks.outcome import JobOutcome

MIN_PERIODS = 3


def backfill_advice(outcome: JobOutcome, config: str, out: str | None) -> list[str]:
    """A run of all rows cannot say since when, and dilutes a harm that began late."""
    if outcome.period != ALL or outcome.status != "succeeded" or outcome.location is None:
        return []
    (run,) = find_runs(outcome.location)
    rows = run.record.rows
    if rows is None or not rows.periods:
        return []
    unit = run.record.config["data"]["period"]
    first, last = [Period.parse(label, unit) for label in rows.periods]
    n_periods = last.ordinal - first.ordinal + 1
    if n_periods < MIN_PERIODS:
        return []
    command = ["auditloop", "backfill", config, "--from", str(first), "--to", str(last)]
    if out:
        command += ["--out", out]
    return [
        f"These rows span {n_periods:,} periods, and were audited as one. To see what changed, and since when:",
        f"  {shlex.join(command)}",
    ]
