"""Holding NumPy's matrix routines to one thread while tuning.

Tuning's products are too small for BLAS's threads to help, and those threads spin while they wait,
on the cores that `n_jobs` means to use.
"""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

# The limit is the whole process's, so it is lifted only when the last fit that holds it ends.
_lock = threading.Lock()
_limits: list[Any] = []


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    with _lock:
        _limits.append(_libraries().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            _limits.pop().restore_original_limits()


@functools.cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
