"""Connecting to the user's Dask cluster, and saying so when it has no workers."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from auditloop.core.errors import UnreachableError, import_extra
from auditloop.core.progress import say

WORKER_SECONDS = 300.0  # for which a command waits for its first worker
LOOK_SECONDS = 5.0


@contextmanager
def on_cluster(address: str | None) -> Iterator[Any]:
    """A client of a cluster that has a worker; None with no address."""
    if not address:
        yield None
        return
    distributed = import_extra("distributed", "dask", "--dask")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UnreachableError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        _wait_for_a_worker(client, address)
        is_done = threading.Event()
        threading.Thread(target=_watch_workers, args=(client, address, is_done), daemon=True).start()
        try:
            yield client
        finally:
            is_done.set()


def _wait_for_a_worker(client: Any, address: str) -> None:
    if client.nthreads():
        return
    say(f"The Dask cluster at {address} has no workers. Waiting up to {WORKER_SECONDS:.0f} seconds for one.")
    task = client.submit(int, pure=False)  # an adaptive cluster starts a worker only once it has work
    try:
        task.result(timeout=WORKER_SECONDS)
    except TimeoutError:
        raise UnreachableError(
            f"The Dask cluster at {address} has no workers. Start one with: dask worker {address}"
        ) from None


def _watch_workers(client: Any, address: str, is_done: threading.Event) -> None:
    had_workers = True
    with suppress(Exception):  # a scheduler that is lost fails the work itself
        while not is_done.wait(LOOK_SECONDS):
            has_workers = bool(client.nthreads())
            if had_workers and not has_workers:
                say(f"The Dask cluster at {address} has no workers left. The work goes on when one joins.")
            had_workers = has_workers
