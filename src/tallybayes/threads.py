"""Sharing work among threads, the same way on every run."""

import functools
import numbers
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from tallybayes.display import quoted
from tallybayes.errors import InputError

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 256


def thread_count(n_jobs: Any) -> int:
    """Read `n_jobs` as scikit-learn does: None is one, -1 is every core, -2 all but one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, numbers.Integral) or not n_jobs:
        raise InputError(
            f"The number of jobs is {quoted(n_jobs)}.", "Give a number of threads, or -1 for all."
        )
    if int(n_jobs) > 0:
        return min(int(n_jobs), _MOST_THREADS)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, (cores or 1) + 1 + int(n_jobs))


def in_threads(
    work: Callable[[int, Item], Result], items: Iterable[Item], jobs: int
) -> Iterator[Result]:
    """Deal items out in turn to `jobs` threads, and yield work(thread, item) in order.

    A thread does one item at a time, so it may keep state of its own.
    """
    if jobs == 1:
        yield from (work(0, item) for item in items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    threads = [ThreadPoolExecutor(1) for _ in range(jobs)]
    pending: deque[Future[Result]] = deque()
    try:
        for turn, item in enumerate(items):
            pending.append(threads[turn % jobs].submit(work, turn % jobs, item))
            if len(pending) >= 2 * jobs:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for thread in threads:
            thread.shutdown(cancel_futures=True)


def map_in_threads(
    work: Callable[[Item], Result], items: Sequence[Item], jobs: int
) -> list[Result]:
    """Give work(item) for each item, in order. Whichever thread is free takes the next."""
    if jobs == 1 or len(items) <= 1:
        return [work(item) for item in items]
    waiting = deque(enumerate(items))
    results: dict[int, Result] = {}
    errors: dict[int, Exception] = {}

    def take_items() -> None:
        while not errors:
            try:
                index, item = waiting.popleft()
            except IndexError:
                return
            try:
                results[index] = work(item)
            except Exception as error:
                errors[index] = error

    pool = _pool(os.getpid(), jobs - 1)
    helpers = [pool.submit(take_items) for _ in range(min(jobs, len(items)) - 1)]
    try:
        take_items()
    finally:
        waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    if errors:
        raise errors[min(errors)]
    return [results[index] for index in range(len(items))]


@functools.cache
def _pool(process: int, n_threads: int) -> "ThreadPoolExecutor":
    """Threads that wait for work. A forked process inherits none, so it gets its own."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(n_threads)


class _SharedLimit:
    """Holds BLAS to one thread from when the first fit enters until the last leaves.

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
                self._limit = self._owner.submit(_blas_libraries().limit, limits=1).result()
            self._n_fits += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._n_fits -= 1
            if not self._n_fits:
                with self._owner:
                    self._owner.submit(self._limit.restore_original_limits).result()


# Tuning's products are too small for BLAS's threads to help, and those threads spin while they
# wait, on the cores that `n_jobs` means to use.
ONE_BLAS_THREAD = _SharedLimit()


@functools.cache
def _blas_libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
