"""Why each superseded run was, in words."""

from auditloop.store.log.events import Cause
from auditloop.store.register.changes import causes_of
from auditloop.store.register.register import Register

_CAUSES: dict[Cause, str] = {
    "rows": "the rows changed",
    "labels": "labels came in or changed",
    "source": "the source changed, and the rows cannot be compared",
    "limit": "a limit changed",
    "config": "the config changed",
    "model": "the model changed",
    "version": "auditloop's version changed",
    "incomplete": "it was incomplete",
    "inputs": "another input changed, such as an earlier period's rows",
    "again": "run again, with nothing changed",
}


def why_superseded(register: Register) -> dict[str, str]:
    """By run id. It is empty where the log does not say."""
    by_run = causes_of(register.runs, register.log)
    return {run_id: "; ".join(_CAUSES[cause] for cause in causes) for run_id, causes in by_run.items()}
