"""A hash of all that a run's tables depend on, by which a stored run is known to be up to date."""

import hashlib
import json
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

from auditloop import __version__
from auditloop.core.errors import InputError, ModelFailedError
from auditloop.core.usercode import source_file
from auditloop.models.decider import Decider
from auditloop.models.sources import model_sha256
from auditloop.store.reader import current, inspect_runs, unmended
from auditloop.tasks.job import Job
from auditloop.tasks.outcome import UpToDate
from auditloop.tasks.period_inputs import PeriodInputs
from auditloop.tasks.users_model import amount_end, users_model


def hash_preparation(job: Job, inputs: PeriodInputs) -> None:
    config = job.config
    if config.data and config.data.prepare:
        file = source_file(config.data.prepare, config.folder, "data.prepare")
        inputs.hashes["prepare"] = _sha256(file.read_bytes())


def hash_model(job: Job, inputs: PeriodInputs) -> None:
    """Add the hashes of the model's file and of its predictions."""
    source = job.model_source
    if source is None:
        return
    if job.model is None:
        inputs.hashes["model"] = model_sha256(source, job.config.folder)
    if inputs.model_failure:
        return
    try:
        inputs.hashes |= _hash_predictions(job, inputs)
    except ModelFailedError as error:
        inputs.model_failure = str(error)


def _hash_predictions(job: Job, inputs: PeriodInputs) -> dict[str, str]:
    """A Python model may read other files, and its predictions show when those change."""
    with users_model(job) as model, suppress(InputError):  # the model stage reports it, after the gate
        decider = Decider(model, inputs.for_model, inputs.roles, amount_end=amount_end(job))
        predict = partial(_predictions_as_bytes, decider)
        by_partition = inputs.period_rows.each(predict)
        decisions, scores = zip(*by_partition, strict=True)
        predictions = b"".join(decisions + scores)  # the same however the rows are partitioned
        return {"predictions": _sha256(predictions)}
    return {}


def _predictions_as_bytes(model: Decider, frame: pd.DataFrame) -> tuple[bytes, bytes]:
    if not model.has_decisions:
        return b"", model.amounts(frame).astype(np.float32).tobytes()
    decisions, scores = model.decide_and_score(frame)
    if scores is None:
        return decisions.tobytes(), b""
    scores = scores.astype(np.float32)
    return decisions.tobytes(), scores.tobytes()


def fingerprint(
    job: Job, hashes: dict[str, str], unmatched: dict[str, int] | None = None, settled: dict[str, dict] | None = None
) -> str:
    """The rows do not show whether empty cells came from a joined table, or from having no match in it."""
    settings = job.config.as_json()
    for name, keys in (settled or {}).items():
        settings[name] |= keys
    del settings["out"]
    del settings["schedule"]
    source = job.model_source
    if source:  # of several live models, only this period's counts
        settings["model"] = source.model_dump(mode="json", exclude={"timeout"})
    everything = [__version__, job.label, settings, hashes, unmatched]
    text = json.dumps(everything, sort_keys=True)
    return _sha256(text.encode())


def stop_if_up_to_date(job: Job, inputs: PeriodInputs) -> None:
    """Raise UpToDate if the store has a whole run of the same inputs."""
    runs, damaged = inspect_runs(f"{job.home}/{job.label}", thorough=True)
    if unmended(damaged, runs):
        return
    for run in current(runs):
        if not run.partial and run.record.fingerprint == inputs.fingerprint:
            raise UpToDate(run)


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
