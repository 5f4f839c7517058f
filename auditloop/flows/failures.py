"""Telling the webhook of a failure that stops a command before, or outside, the stages of any period."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from auditloop.config import load_config
from auditloop.core.errors import InputError
from auditloop.flows import dag
from auditloop.flows.runner import with_retries
from auditloop.tasks.job import Location, store_of
from auditloop.tasks.notify import Webhook, notify_of_failure
from auditloop.tasks.outcome import JobOutcome


@contextmanager
def reporting_failure(configs: Sequence[Location], out: Location | None, period: object = None) -> Iterator[None]:
    """What is raised within is posted for each of the configs, and raised again."""
    try:
        yield
    except Exception as error:
        for config in configs:
            report_failure(config, out, period, error)
        raise


def report_failure(config: Location, out: Location | None, period: object, error: Exception) -> None:
    """With only those of the error's words that quote no cell."""
    webhook = _webhook_of(config, out)
    if webhook is None:
        return
    label = "" if period is None else str(period)
    exit_code = 2 if isinstance(error, InputError) else 1
    message = str(dag.failure(error).record.error)
    outcome = JobOutcome(webhook.name, label, "failed", exit_code, errors=[message])
    call = with_retries(lambda: dag.result_of(notify_of_failure, webhook, outcome))
    if not call.succeeded and call.record.error != message:
        print(f"Warning: the failure could not be posted: {call.record.error}", file=sys.stderr)


def _webhook_of(path: Location, out: Location | None) -> Webhook | None:
    try:
        config = load_config(path)
        return Webhook.of(config, store_of(config, out))
    except Exception:  # which is the failure to tell of
        return _webhook_of_broken_config(Path(path))


def _webhook_of_broken_config(path: Path) -> Webhook | None:
    """It may not even be TOML, so the two keys are looked for in its text."""
    if path.is_dir():
        path = path / "audit.toml"
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return None
    variable = re.search(r"""(?m)^[^#\n]*\bwebhook_env\s*=\s*["'](\w+)["']""", text)
    if variable is None:
        return None
    name = re.search(r"""(?m)^name\s*=\s*["']([\w. -]+)["']""", text)
    return Webhook(name[1] if name else "audit", variable[1], home=None)
