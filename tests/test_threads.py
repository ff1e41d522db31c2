"""Sharing work among threads."""

import multiprocessing
import threading

import pytest

from tallybayes.threads import map_in_threads


def meet_in_threads(jobs):
    """Run as many items as `jobs`, none of which can end until all have started."""
    barrier = threading.Barrier(jobs, timeout=30)
    return sorted(map_in_threads(lambda _: barrier.wait(), range(jobs), jobs))


def test_items_run_at_the_same_time():
    assert meet_in_threads(3) == [0, 1, 2]


def test_results_are_in_the_order_of_the_items():
    last_ended = threading.Event()

    def double(item):
        if item == 0:
            assert last_ended.wait(30)
        if item == 4:
            last_ended.set()
        return 2 * item

    assert map_in_threads(double, range(5), 2) == [0, 2, 4, 6, 8]


def test_the_error_is_that_of_the_first_item_to_have_one():
    both_started = threading.Barrier(2, timeout=30)

    def fail(item):
        both_started.wait()
        raise KeyError(item)

    with pytest.raises(KeyError, match="first"):
        map_in_threads(fail, ["first", "second"], 2)


def test_work_may_itself_be_shared():
    def row(i):
        return map_in_threads(lambda j: i * j, range(3), 2)

    assert map_in_threads(row, range(3), 2) == [[0, 0, 0], [0, 1, 2], [0, 2, 4]]


def test_many_calls_leave_no_more_threads_than_one_does():
    before = threading.active_count()
    for _ in range(2_000):
        map_in_threads(abs, [1, 2], 2)
    assert threading.active_count() <= before + 1


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_process_has_threads_of_its_own():
    meet_in_threads(2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(meet_in_threads, (2,)) == [0, 1]
