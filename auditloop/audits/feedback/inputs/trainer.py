"""The user's training function, and whether it can follow the policies."""

from pathlib import Path

from auditloop.audits.feedback.config import FeedbackConfig
from auditloop.core.errors import InputError
from auditloop.core.roles import Roles
from auditloop.core.usercode import load_object
from auditloop.models.config import TrainerSource
from auditloop.models.training_function import SIGNATURE, Trainer, TrainingFunction


def trainer_in_process(config: FeedbackConfig) -> Trainer | None:
    """For a call from Python. A file is found from the working directory."""
    source = config.trainer_source
    if isinstance(source, TrainerSource):
        if source.interpreter:
            raise InputError("feedback.trainer.interpreter needs a process of its own: use auditloop.audit or run.")
        return TrainingFunction(load_object(source.python, Path.cwd(), "feedback.trainer"))
    return TrainingFunction(source) if source else None


def require_weights_if_needed(trainer: Trainer | None, config: FeedbackConfig, roles: Roles) -> None:
    if trainer is None or trainer.takes_weights:
        return
    lacking = f"and the trainer takes no weights. Write it as {SIGNATURE}"
    if roles.weight:
        raise InputError(f"The rows are weighted by data.weight, {lacking}.")
    if "explore" in config.policies and config.explore_rate < 1:
        raise InputError(
            f'The policy "explore" weights the cases that it lets through, {lacking}, '
            'or list feedback.policies without "explore".'
        )
