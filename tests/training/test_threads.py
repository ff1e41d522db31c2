"""Tuning gives one model on any number of threads."""

import subprocess
import sys
import threading

import numpy as np
import pytest

from tallybayes import NaiveBayesCV
from tallybayes.training.competitors import Shard

BLAS = np.show_config("dicts")["Build Dependencies"]["blas"]["name"]


@pytest.mark.parametrize(("n_rows", "n_classes"), [(16_000, 2), (12_000, 7)])
def test_threads_change_no_result_on_a_table(n_rows, n_classes, monkeypatch):
    monkeypatch.setattr("tallybayes.training.competitors._SHARD_COMPETITORS", 4_000)
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, n_classes, (2, n_rows))
    y = np.where(rng.random(n_rows) < 0.7, (a + b) % n_classes, rng.integers(0, n_classes, n_rows))
    code = rng.permutation(40)[y + rng.integers(0, 30, n_rows)]
    X = {"a": a.astype(str), "b": b.astype(str), "x": rng.normal(y, 3), "code": code}
    alone = NaiveBayesCV().fit(X, y)

    design, helped = Shard.design, threading.Event()

    def watched(*arguments):
        if threading.current_thread() is threading.main_thread():
            helped.wait(1)  # On a busy machine it could otherwise take every shard itself.
        else:
            helped.set()
        return design(*arguments)

    monkeypatch.setattr(Shard, "design", watched)
    shared = NaiveBayesCV(n_jobs=3).fit(X, y)
    assert helped.is_set()
    assert alone._fitted.settings.pairs
    assert np.array_equal(shared.predict_proba(X), alone.predict_proba(X))


def test_threads_change_no_result_on_text():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 12, 6_000)
    words = rng.integers(0, 400, (len(y), 12)) + 20 * y[:, None]
    texts = [" ".join(f"word{word}" for word in row) for row in words]
    alone, shared = (NaiveBayesCV(n_jobs=n_jobs).fit(texts, y) for n_jobs in (1, 3))
    assert np.array_equal(shared.predict_proba(texts), alone.predict_proba(texts))


@pytest.mark.parametrize("values", [range(5), ["9:30", "10:00", "10:30", "11:00", "11:30"]])
def test_threads_change_no_result_when_a_column_mixes_quantities_and_words(values):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 3_000)
    code = np.array(values, object)[rng.integers(0, 4, len(y)) + y]
    code[3] = "unknown"
    X = {"code": code, "other": (rng.integers(0, 3, len(y)) + y).astype(str)}
    alone, shared = (NaiveBayesCV(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert shared._fitted.tuning["rows"] == len(set(zip(*X.values(), y, strict=True)))
    assert np.array_equal(shared.predict_proba(X), alone.predict_proba(X))


# In a process of its own, since a limit that another test has set would take precedence.
OVERLAPPING_FITS = """
from concurrent.futures import ThreadPoolExecutor
import numpy  # It loads the BLAS.
from tallybayes.threads import ONE_BLAS_THREAD
from threadpoolctl import threadpool_info, threadpool_limits

def show():
    print(*[each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"])

first, second = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
show()
first.submit(ONE_BLAS_THREAD.__enter__).result()
second.submit(ONE_BLAS_THREAD.__enter__).result()
first.submit(ONE_BLAS_THREAD.__exit__).result()
show()
second.submit(ONE_BLAS_THREAD.__exit__).result()
show()
with threadpool_limits(1):
    show()
"""


@pytest.mark.skipif("openblas" not in BLAS, reason="NumPy has another BLAS")
def test_openblas_has_one_thread_until_the_last_of_overlapping_fits_ends():
    shown = subprocess.check_output([sys.executable, "-c", OVERLAPPING_FITS], text=True)
    before, during, after, by_the_users_limit = shown.splitlines()
    assert (during, after, by_the_users_limit) == ("1", before, "1")
