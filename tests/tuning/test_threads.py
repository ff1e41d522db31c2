"""Tuning gives one model on any number of threads."""

import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from tallybayes import NaiveBayesCV
from tallybayes.tuning import blas
from tallybayes.tuning.competitors import Shard


@pytest.mark.parametrize(("n_rows", "n_classes"), [(16_000, 2), (12_000, 7)])
def test_threads_change_no_result_on_a_table(n_rows, n_classes, monkeypatch):
    monkeypatch.setattr("tallybayes.tuning.competitors._SHARD_COMPETITORS", 4_000)
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, n_classes, (2, n_rows))
    y = np.where(rng.random(n_rows) < 0.7, (a + b) % n_classes, rng.integers(0, n_classes, n_rows))
    code = rng.permutation(40)[y + rng.integers(0, 30, n_rows)]
    X = {"a": a.astype(str), "b": b.astype(str), "x": rng.normal(y, 3), "code": code}
    alone = NaiveBayesCV().fit(X, y)

    design, threads = Shard.design, set()

    def watched(*arguments):
        threads.add(threading.current_thread())
        return design(*arguments)

    monkeypatch.setattr(Shard, "design", watched)
    shared = NaiveBayesCV(n_jobs=3).fit(X, y)
    assert len(threads) > 1
    assert alone._fitted.settings.pairs
    assert np.array_equal(shared.predict_proba(X), alone.predict_proba(X))


def test_threads_change_no_result_on_text():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 12, 6_000)
    words = rng.integers(0, 400, (len(y), 12)) + 20 * y[:, None]
    texts = [" ".join(f"word{word}" for word in row) for row in words]
    alone, shared = (NaiveBayesCV(n_jobs=n_jobs).fit(texts, y) for n_jobs in (1, 3))
    assert np.array_equal(shared.predict_proba(texts), alone.predict_proba(texts))


def blas_threads():
    return {library["num_threads"] for library in blas._libraries().info()}


@pytest.mark.skipif(not blas_threads(), reason="this BLAS has no setting for threads")
def test_blas_has_one_thread_until_the_last_of_overlapping_fits_ends():
    first, second = blas.one_blas_thread(), blas.one_blas_thread()
    with threadpool_limits(2):
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert blas_threads() == {1}
        assert blas_threads() == {2}
