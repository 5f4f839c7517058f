"""What the configs of one command have to do with each other: their folders in the store, and one Prefect server."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from auditloop.config import load_config
from auditloop.core.errors import InputError, listing
from auditloop.core.locations import is_url
from auditloop.flows.failures import reporting_failure
from auditloop.tasks.job import store_of


@dataclass(frozen=True)
class GivenConfig:
    """
    Args:
        path: As the user gave it.
        name: Of its audit; None if it cannot be read.
        home: The audit's folder in its store; likewise.
    """

    path: str
    name: str | None = None
    home: str | None = None

    @classmethod
    def at(cls, path: str, out: str | None) -> "GivenConfig":
        try:
            config = load_config(path)
            store = store_of(config, out)
        except Exception:  # its own turn reports that
            return cls(path)
        if not is_url(store):
            store = os.path.realpath(store)
        return cls(path, config.name, f"{store.rstrip('/')}/{config.name}")


def require_own_folder(config: GivenConfig, given: Sequence[GivenConfig], out: str | None) -> None:
    """Two audits in one folder would supersede each other's runs, so neither is run."""
    paths = [other.path for other in given if other.home == config.home]
    if config.home and len(paths) > 1:
        with reporting_failure([config.path], out):
            raise InputError(
                f"The configs {listing(paths)} have the name {config.name!r} and one store. Give each its own `name`."
            )


@contextmanager
def sharing_prefect(given: Sequence[GivenConfig], out: str | None) -> Iterator[None]:
    """Within this, each audit finds a server running, and starts none."""
    from auditloop.flows.server import prefect_server

    with ExitStack() as stack:
        with reporting_failure([config.path for config in given], out):
            stack.enter_context(prefect_server())
        yield
