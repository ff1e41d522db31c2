"""Holding NumPy's matrix routines to one thread while tuning.

Tuning's products are too small for BLAS's threads to help, and those threads spin while they wait,
on the cores that `n_jobs` means to use.
"""

import functools
import threading
from typing import Any


class _SharedLimit:
    """A context that sets the limit when the first fit enters, and lifts it when the last leaves.

    OpenBLAS has one limit for the whole process, and threadpoolctl lets only the thread that set
    it change it back. Fits may end in any order, so a thread of its own does both.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._n_fits = 0

    def __enter__(self) -> None:
        from concurrent.futures import ThreadPoolExecutor

        with self._lock:
            if not self._n_fits:
                self._owner = ThreadPoolExecutor(1)
                self._limit = self._owner.submit(_libraries().limit, limits=1).result()
            self._n_fits += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._n_fits -= 1
            if not self._n_fits:
                with self._owner:
                    self._owner.submit(self._limit.restore_original_limits).result()


ONE_BLAS_THREAD = _SharedLimit()


@functools.cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
