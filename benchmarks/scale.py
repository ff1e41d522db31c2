"""Large vocabularies, many classes, learning row by row, and threads."""

import gc
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from benchmarks.timing import best_times, chosen, duration, one_thread, report, speedup
from benchmarks.workloads import mixed_frame, newsgroups
from tallybayes import NaiveBayes, NaiveBayesCV


def many_values():
    def one_row_calls(n_values):
        rng = np.random.default_rng(0)
        values = [f"value_{i}" for i in range(n_values)]
        X = {"key": values * (1_000_000 // n_values)}
        model = NaiveBayes(kinds="categorical").fit(X, rng.integers(0, 5, 1_000_000))
        rows = [{"key": values[i]} for i in rng.integers(0, n_values, 2000)]
        return (
            lambda: [model.predict_proba_one(row) for row in rows],
            lambda: [model.predict_proba([row]) for row in rows],
        )

    calls = zip(one_row_calls(1_000_000), one_row_calls(10), strict=True)
    for name, pair in zip(("predict_proba_one", "predict_proba"), calls, strict=True):
        large, small = (seconds / 2000 for seconds in best_times(*pair))
        detail = f"{duration(large)} against {duration(small)}"
        report(f"One row, 1M values over 10: {name}", large / small, detail)


def allocated_megabytes():
    """What glibc's malloc has handed out, which takes in NumPy's arrays and the kernel's tables."""
    import ctypes

    class Statistics(ctypes.Structure):
        _fields_ = [("sizes", ctypes.c_size_t * 10)]

    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = Statistics
    sizes = mallinfo().sizes
    return (sizes[4] + sizes[7]) / 1e6  # Mapped blocks, and those in use on the heap.


def many_classes():
    """20,000 texts of 100 words, which follow Zipf's law; and each word at least once."""
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, 200_001)
    ids = rng.choice(200_000, (20_000, 100), p=shares / shares.sum())
    ids[:, :10] = rng.permutation(200_000).reshape(-1, 10)
    X, y = [" ".join(f"w{i}" for i in text) for text in ids.tolist()], np.arange(20_000) % 1000
    before = allocated_megabytes()
    model = NaiveBayes().fit(X, y)
    model.predict_proba(X[:1000])
    used = allocated_megabytes() - before
    report("1,000 classes × 200,000 words, ready to predict", used, unit=" MB")


def online(make, rows, labels):
    model = make()
    model.learn_one(rows[0], labels[0])
    for row, label in zip(rows[1:], labels[1:], strict=True):
        model.predict_proba_one(row)
        model.learn_one(row, label)


def row_by_row():
    from river.naive_bayes import MultinomialNB

    X, y = mixed_frame(20_000, n_strings=20, n_floats=0, missing=0)
    rows, labels = X.to_dict("records"), y.tolist()
    hot = [{f"{name}={value}": 1 for name, value in row.items()} for row in rows]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        ours = partial(online, NaiveBayes, rows, labels)
        times = best_times(ours, partial(online, MultinomialNB, hot, labels), repeat=3)
    speedup("Predict then learn, from nothing, against river", *(t / len(rows) for t in times))


def numbers_row_by_row():
    from river.naive_bayes import GaussianNB

    X, y = mixed_frame(10_000, n_strings=0, n_floats=10, missing=0)
    rows = X.to_dict("records")
    for n_classes in (5, 2):
        labels = (y % n_classes).tolist()
        works = (partial(online, make, rows, labels) for make in (NaiveBayes, GaussianNB))
        ours, peer = (seconds / len(rows) for seconds in best_times(*works))
        work = f"Predict then learn, 10 numbers in {n_classes} classes, over river's time"
        report(work, ours / peer, f"{duration(ours)} against {duration(peer)}")


def threads():
    X, y = newsgroups("train")
    for name, data in {"text": (X * 8, y * 8), "table": mixed_frame(2_000_000)}.items():
        wall_times = partial(best_times, clock=time.perf_counter, repeat=11)
        models = [NaiveBayes(n_jobs=n_jobs) for n_jobs in (2, 1)]
        fits = (partial(model.fit, *data) for model in models)
        speedup(f"Two threads, {name}: fit", *wall_times(*fits))
        asks = (partial(model.predict_proba, data[0]) for model in models)
        speedup(f"Two threads, {name}: predict", *wall_times(*asks))


def tuning_threads():
    _tuning_threads("table", *mixed_frame(200_000))
    _tuning_threads("20 Newsgroups", *newsgroups("train"))


def _tuning_threads(name, X, y):
    def fit(n_jobs):
        NaiveBayesCV(n_jobs=n_jobs).fit(X, y)

    def two_fits_at_once():
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(fit, (1, 1)))

    works = partial(fit, 1), partial(fit, 2), two_fits_at_once
    alone, shared, both = best_times(*works, repeat=11, clock=time.perf_counter)
    speedup(f"Two threads, {name}: tuned fit", shared, alone)
    speedup("The most to expect: two separate fits at once, against in turn", both, 2 * alone)


def main():
    one_thread()
    parts = many_classes, many_values, row_by_row, numbers_row_by_row, threads, tuning_threads
    for part in chosen(*parts):
        part()


if __name__ == "__main__":
    main()
