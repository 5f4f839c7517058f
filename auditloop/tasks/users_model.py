"""Opening the model that the user brought."""

from collections.abc import Iterator
from contextlib import contextmanager

from auditloop.models.config import ModelSource
from auditloop.models.decider import End, Model
from auditloop.models.sources import opened
from auditloop.tasks.job import Job


@contextmanager
def users_model(job: Job) -> Iterator[Model | None]:
    """The one for this period: in a process of its own, unless it was given as an object."""
    source = job.model_source
    if source is None:
        yield None
    elif job.model is None:
        with opened(source, job.config.folder, job.id) as model:
            yield model
    else:
        yield _given_model(job, source)


def amount_end(job: Job) -> End | None:
    """The favourable end of the model's answer, if an audit takes that as an amount."""
    for needs in job.config.needs.values():
        if needs.model_amount:
            return needs.model_amount
    return None


def _given_model(job: Job, source: ModelSource) -> Model:
    """The config fills in what the object leaves open."""
    given = job.model
    if not isinstance(given, Model):
        given = Model(given)
    threshold = given.threshold
    if threshold is None:
        threshold = source.threshold
    features = given.features or source.features
    return Model(given.estimator, threshold, features)
