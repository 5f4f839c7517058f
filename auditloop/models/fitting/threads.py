"""Using every core by running whole fits side by side, each on one thread.

LightGBM's own threads stall when another audit holds a core. It also keeps its thread count in one global, so two
calls at once that ask for different counts can overrun each other's buffers. One thread each avoids both, and makes
results the same on any number of cores.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from auditloop.core.cores import cpu_count
from auditloop.core.progress import counted
from auditloop.imports import ONE_AT_A_TIME

# With these, the same data and seed give the same trees on any number of threads.
REPRODUCIBLE = {"deterministic": True, "force_col_wise": True, "verbosity": -1}
Item = TypeVar("Item")
Result = TypeVar("Result")
_lock = threading.Lock()
_restore = ExitStack()
_users = 0


@contextmanager
def one_thread_each() -> Iterator[None]:
    """Hold LightGBM and BLAS to one thread a call, until the last user of this has left."""
    # LightGBM's C API has this call, and its Python API does not: see tests/test_libraries.py.
    with ONE_AT_A_TIME:
        from lightgbm.basic import _LIB
        from threadpoolctl import threadpool_limits

    global _users
    with _lock:
        if not _users:
            _LIB.LGBM_SetMaxThreads(1)
            _restore.callback(_LIB.LGBM_SetMaxThreads, -1)
            _restore.enter_context(threadpool_limits(1, "blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _restore.close()


def parallel_map(
    work: Callable[[Item], Result], items: Iterable[Item], workers: int | None = None, unit: str | None = None
) -> list[Result]:
    """With a `unit`, the items that are done count as the stage's progress."""
    items = list(items)
    with one_thread_each(), ThreadPoolExecutor(workers or cpu_count()) as pool:
        results = pool.map(work, items)
        if unit:
            results = counted(results, unit, len(items))
        return list(results)
