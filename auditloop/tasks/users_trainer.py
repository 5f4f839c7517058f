"""Opening the training function that an audit's config names."""

import hashlib
import inspect
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from auditloop.core.usercode import source_file
from auditloop.models.config import TrainerSource
from auditloop.models.sources import find_interpreter
from auditloop.models.training_function import Trainer, TrainingFunction
from auditloop.models.worker.trainer import trainer_in_worker
from auditloop.tasks.job import Job


@contextmanager
def users_trainer(name: str, job: Job) -> Iterator[Trainer | None]:
    """That of the audit `name`: in a process of its own, unless it was given as a function."""
    source = job.config.needs[name].trainer
    if not isinstance(source, TrainerSource):
        yield TrainingFunction(source) if source else None
        return
    model = job.config.model
    if model:
        left_open = {"interpreter", "timeout"} - source.model_fields_set
        source = source.model_copy(update={key: getattr(model, key) for key in left_open})
    key = f"{name}.trainer"
    folder = job.config.folder
    interpreter = find_interpreter(source.interpreter, folder, key)
    with trainer_in_worker(source.python, folder, key, interpreter, source.timeout) as trainer:
        yield trainer


def trainer_hashes(job: Job) -> dict[str, str]:
    """By config key, of the trainer's file or, for a function given in Python, of its source if that is known."""
    hashes = {}
    for name, needs in job.config.needs.items():
        key = f"{name}.trainer"
        if isinstance(needs.trainer, TrainerSource):
            file = source_file(needs.trainer.python, job.config.folder, key)
            hashes[key] = hashlib.sha256(file.read_bytes()).hexdigest()
        elif needs.trainer:
            with suppress(OSError, TypeError):
                text = inspect.getsource(needs.trainer)
                hashes[key] = hashlib.sha256(text.encode()).hexdigest()
    return hashes
