"""Accuracy and log-loss on real data with default settings, and what tuning costs beside peers.

Name some of small, tables, text, forest, logistic and khiops to run only those.
Accuracy is a mean over the splits in the data's READMEs. The races use the first split.
"""

import json
import lzma
import os
import subprocess
import sys
import tempfile
import warnings
from functools import cache, partial
from pathlib import Path

from benchmarks.timing import DATA, best_times, one_thread, report, speedup

one_thread()

import numpy as np  # noqa: E402
from sklearn.compose import make_column_selector, make_column_transformer  # noqa: E402
from sklearn.ensemble import RandomForestClassifier  # noqa: E402
from sklearn.feature_extraction.text import TfidfVectorizer  # noqa: E402
from sklearn.linear_model import LogisticRegression  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.preprocessing import OneHotEncoder  # noqa: E402

from tallybayes import NaiveBayes, NaiveBayesCV, TallybayesWarning, read_table  # noqa: E402

KHIOPS = "khiops==11.0.1.1"
_KHIOPS_HOME = Path(__file__).parents[1] / ".venv-khiops"
TABLES = sorted((DATA / "tables").glob("*.csv.gz"))
TABLE_SPLITS, SMALL_SPLITS = range(3), range(20)


def split_rows(n, split):
    order = np.random.default_rng(split).permutation(n)
    return order[: 2 * n // 3], order[2 * n // 3 :]


@cache
def frame(path):
    return read_table(path).to_pandas()


def table_task(path, split):
    """Training X and y, then test X and y."""
    parts = (frame(path).iloc[rows] for rows in split_rows(len(frame(path)), split))
    return [side for part in parts for side in (part.iloc[:, :-1], part.iloc[:, -1])]


@cache
def text_task(name):
    with lzma.open(DATA / "text" / f"{name}.jsonl.xz", "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    return [
        [row[key] for row in rows if row["split"] == split]
        for split in ("train", "test")
        for key in ("text", "label")
    ]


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


def show(work, result, least_accuracy, most_loss=None):
    report(f"{work}: accuracy", result[0], at_least=least_accuracy, unit="%")
    report(f"{work}: log-loss", result[1], at_most=most_loss, unit="")
    # A row whose class no training row has costs any classifier −ln 1e-15 = 34.5.
    if not np.isclose(result[1], result[2]):
        report("  over test rows whose class occurs in training", result[2], unit="")


def small():
    paths = sorted((DATA / "uci").glob("*.arff"))
    measured = partial(mean_scores, paths=paths, splits=SMALL_SPLITS)
    show(f"{len(paths)} small sets, tuned", measured(NaiveBayesCV()), 82.0, 0.48)
    show(f"{len(paths)} small sets, pairs=0", measured(NaiveBayesCV(pairs=0)), 81.5, 0.48)


def tables():
    measured = partial(mean_scores, paths=TABLES, splits=TABLE_SPLITS)
    show("Four tables, plain", measured(NaiveBayes()), 85.0)
    show("Four tables, tuned", measured(NaiveBayesCV()), 92.5, 0.18)
    show("Four tables, pairs=0", measured(NaiveBayesCV(pairs=0)), 88.1, 0.34)


def text():
    news, sms = text_task("20newsgroups-bydate"), text_task("sms-spam")
    show("20 Newsgroups, tuned", scores(NaiveBayesCV(), news), 85.5, 0.67)
    show("SMS, tuned", scores(NaiveBayesCV(), sms), 98.6, 0.07)


def race(models, tasks, repeat):
    """Each model's best time to fit and predict all the tasks, and its mean accuracy."""
    accuracies = {}

    def run(place):
        accuracies[place] = np.mean([scores(models[place], task)[0] for task in tasks])

    times = best_times(*(partial(run, place) for place in range(len(models))), repeat=repeat)
    return times, list(accuracies.values())


def show_peer(ours, theirs, at_least=None):
    both = f"{ours:.2f}% against {theirs:.2f}%"
    report("  points of accuracy ahead of it", ours - theirs, both, at_least=at_least, unit="")


def forest():
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
        remainder="passthrough",
        sparse_threshold=0,  # Trees grow several times faster on dense input.
    )
    peer = make_pipeline(encoder, RandomForestClassifier(random_state=0))
    tasks = [table_task(path, 0) for path in TABLES]
    times, accuracies = race([NaiveBayesCV(), NaiveBayesCV(pairs=0), peer], tasks, repeat=2)
    for place, (name, target) in enumerate([("tuned", 1), ("pairs=0", 5)]):
        speedup(f"Four tables, {name}, against a random forest", times[place], times[2], target)
        show_peer(accuracies[place], accuracies[2])


def logistic():
    models = [NaiveBayesCV(), make_pipeline(TfidfVectorizer(), LogisticRegression())]
    times, accuracies = race(models, [text_task("20newsgroups-bydate")], repeat=1)
    speedup("20 Newsgroups, tuned, against tf-idf logistic regression", *times, at_least=2)
    show_peer(*accuracies)


def _khiops_run(path, split):
    """Khiops pins its dependencies, so it gets an environment of its own."""
    programs, stamp = _KHIOPS_HOME / "bin", _KHIOPS_HOME / KHIOPS
    if not stamp.exists():
        subprocess.run([sys.executable, "-m", "venv", _KHIOPS_HOME], check=True)
        subprocess.run([programs / "python", "-m", "pip", "install", "--quiet", KHIOPS], check=True)
        stamp.touch()
    # With more than one process, those that wait spin, and their CPU time would count.
    settings = {"KHIOPS_PROC_NUMBER": "1", "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    with tempfile.TemporaryDirectory() as folder:
        rows, (train, test) = Path(folder, "split.npz"), split_rows(len(frame(path)), split)
        np.savez(rows, train=train, test=test)
        worker = Path(__file__).with_name("khiops_worker.py")
        command = [programs / "python", "-W", "ignore", worker, path, rows]
        return [*map(float, subprocess.check_output(command, env=os.environ | settings).split())]


def khiops():
    accuracies, seconds = zip(*(_khiops_run(path, 0) for path in TABLES), strict=True)
    (ours,), (accuracy,) = race([NaiveBayesCV()], [table_task(p, 0) for p in TABLES], repeat=1)
    speedup("Four tables, tuned, against Khiops", ours, sum(seconds), at_least=4)
    show_peer(accuracy, np.mean(accuracies), at_least=0)


def main(names=()):
    parts = {part.__name__: part for part in (small, tables, text, forest, logistic, khiops)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TallybayesWarning)
        for name in names or parts:
            parts[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
