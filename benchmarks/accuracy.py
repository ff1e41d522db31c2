"""Accuracy and log-loss on real data with default settings, and what tuning costs beside peers.

Name some of small, tables, text, forest, logistic and khiops to run only those.
Accuracy is a mean over random splits, two thirds to one. Timings use the first split.
"""

import json
import lzma
import os
import subprocess
import tempfile
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from benchmarks.data import locate, locate_all
from benchmarks.environments import programs_of
from benchmarks.timing import best_times, chosen, one_thread, report, speedup
from tallybayes import NaiveBayes, NaiveBayesCV, TallybayesWarning, read_table

KHIOPS = "khiops==11.0.1.1"
TABLE_SPLITS, SMALL_SPLITS = range(3), range(20)


def split_rows(n, split):
    order = np.random.default_rng(split).permutation(n)
    return order[: 2 * n // 3], order[2 * n // 3 :]


def split_table(table, split):
    """Training X and y, then test X and y, of a table whose last column is the class."""
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    train, test = split_rows(len(table), split)
    return X.iloc[train], y.iloc[train], X.iloc[test], y.iloc[test]


@cache
def frame(path):
    return read_table(path).to_pandas()


def table_task(path, split):
    return split_table(frame(path), split)


@cache
def text_task(name):
    with lzma.open(locate(f"text/{name}.jsonl.xz"), "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    task = []
    for split in ("train", "test"):
        kept = [row for row in rows if row["split"] == split]
        task += [[row["text"] for row in kept], [row["label"] for row in kept]]
    return task


def scores(model, task):
    """Fit and predict. Gives percent accuracy, log-loss, and log-loss within known classes."""
    X, y, test, truth = task
    probabilities = model.fit(X, y).predict_proba(test)
    right = np.asarray(truth, object)[:, None] == model.classes_
    hits = right[np.arange(len(right)), probabilities.argmax(axis=1)]
    losses = -np.log(np.maximum((probabilities * right).sum(axis=1), 1e-15))
    return 100 * hits.mean(), losses.mean(), losses[right.any(axis=1)].mean()


def mean_scores(model, paths, splits):
    return np.mean([scores(model, table_task(path, i)) for path in paths for i in splits], axis=0)


def show(work, result):
    report(f"{work}: accuracy", result[0], unit="%")
    report(f"{work}: log-loss", result[1], unit="")
    # A row whose class no training row has costs any classifier −ln 1e-15 = 34.5.
    if not np.isclose(result[1], result[2]):
        report("  over test rows whose class occurs in training", result[2], unit="")


def small():
    paths = locate_all("uci")
    measured = partial(mean_scores, paths=paths, splits=SMALL_SPLITS)
    show(f"{len(paths)} small sets, tuned", measured(NaiveBayesCV()))
    show(f"{len(paths)} small sets, pairs=0", measured(NaiveBayesCV(pairs=0)))


def tables():
    measured = partial(mean_scores, paths=locate_all("tables"), splits=TABLE_SPLITS)
    show("Four tables, plain", measured(NaiveBayes()))
    show("Four tables, tuned", measured(NaiveBayesCV()))
    show("Four tables, pairs=0", measured(NaiveBayesCV(pairs=0)))


def text():
    news, sms = text_task("20newsgroups-bydate"), text_task("sms-spam")
    show("20 Newsgroups, tuned", scores(NaiveBayesCV(), news))
    show("SMS, tuned", scores(NaiveBayesCV(), sms))


def compare(models, tasks, repeat):
    """Each model's best time to fit and predict all the tasks, and its mean accuracy."""
    accuracies = {}

    def run(model):
        accuracies[model] = np.mean([scores(model, task)[0] for task in tasks])

    times = best_times(*(partial(run, model) for model in models), repeat=repeat)
    return times, list(accuracies.values())


def show_peer(ours, theirs):
    both = f"{ours:.2f}% against {theirs:.2f}%"
    report("  points of accuracy ahead of it", ours - theirs, both, unit="")


def forest():
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
        remainder="passthrough",
        sparse_threshold=0,  # Trees grow several times faster on dense input.
    )
    peer = make_pipeline(encoder, RandomForestClassifier(random_state=0))
    tasks = [table_task(path, 0) for path in locate_all("tables")]
    times, accuracies = compare([NaiveBayesCV(), NaiveBayesCV(pairs=0), peer], tasks, repeat=2)
    for i, name in enumerate(["tuned", "pairs=0"]):
        speedup(f"Four tables, {name}, against a random forest", times[i], times[-1])
        show_peer(accuracies[i], accuracies[-1])


def logistic():
    models = [NaiveBayesCV(), make_pipeline(TfidfVectorizer(), LogisticRegression())]
    times, accuracies = compare(models, [text_task("20newsgroups-bydate")], repeat=1)
    speedup("20 Newsgroups, tuned, against tf-idf logistic regression", *times)
    show_peer(*accuracies)


def _khiops_run(path, split):
    programs = programs_of("khiops", KHIOPS)
    # With more than one process, those that wait spin, and their CPU time would count.
    settings = {"KHIOPS_PROC_NUMBER": "1", "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    with tempfile.TemporaryDirectory() as folder:
        rows, (train, test) = Path(folder, "split.npz"), split_rows(len(frame(path)), split)
        np.savez(rows, train=train, test=test)
        worker = Path(__file__).with_name("khiops_worker.py")
        command = [programs / "python", "-W", "ignore", worker, path, rows]
        return [*map(float, subprocess.check_output(command, env=os.environ | settings).split())]


def khiops():
    paths = locate_all("tables")
    accuracies, seconds = np.transpose([_khiops_run(path, 0) for path in paths])
    tasks = [table_task(path, 0) for path in paths]
    (ours,), (accuracy,) = compare([NaiveBayesCV()], tasks, repeat=1)
    speedup("Four tables, tuned, against Khiops", ours, sum(seconds))
    show_peer(accuracy, np.mean(accuracies))


def main():
    one_thread()
    warnings.simplefilter("ignore", TallybayesWarning)
    for part in chosen(small, tables, text, forest, logistic, khiops):
        part()


if __name__ == "__main__":
    main()
