"""CPU time beside the peers, on one thread, from the user's own objects to the answer."""

import itertools
import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from benchmarks.data import locate
from benchmarks.timing import best_times, chosen, duration, report, speedup
from benchmarks.workloads import mixed_frame, newsgroups
from tallybayes import NaiveBayes, NaiveBayesCV, Text


def compare(work, ours, peer, X, y, X_test, repeat=3):
    """Time fitting, then probabilities from a model that has not been asked before."""

    def steps(model):
        return lambda: model.fit(X, y), lambda: model.predict_proba(X_test)

    fit, proba, peer_fit, peer_proba = best_times(*steps(ours), *steps(peer), repeat=repeat)
    speedup(f"{work}: fit", fit, peer_fit)
    speedup(f"{work}: probabilities", proba, peer_proba)
    return fit, proba


def text():
    (X, y), (X_test, y_test) = newsgroups("train"), newsgroups("test")
    ours, peer = NaiveBayes(), make_pipeline(CountVectorizer(), MultinomialNB())
    fit, proba = compare("20 Newsgroups", ours, peer, X, y, X_test, repeat=7)
    print(f"  accuracy {ours.score(X_test, y_test):.1%} against {peer.score(X_test, y_test):.1%}")
    ours = NaiveBayes(kinds=Text(ngrams=2))
    peer = make_pipeline(CountVectorizer(ngram_range=(1, 2)), MultinomialNB())
    compare("20 Newsgroups, bigrams", ours, peer, X, y, X_test)

    scan, split = best_times(lambda: [p.count("\0") for p in X], lambda: [p.split() for p in X])
    report("20 Newsgroups: fit, over a bare scan by str.count", fit / scan, duration(scan))
    report("20 Newsgroups: fit, over str.split alone", fit / split, duration(split))

    tuned = NaiveBayesCV()
    times = best_times(lambda: tuned.fit(X, y), lambda: tuned.predict_proba(X_test), repeat=1)
    accuracy = tuned.score(X_test, y_test)
    print(f"  NaiveBayesCV: {' and '.join(map(duration, times))}, accuracy {accuracy:.1%}")
    classes = sorted(set(y))
    with tempfile.TemporaryDirectory() as folder:
        train, test = Path(folder, "train"), Path(folder, "test")
        for name, peer in {"Vowpal Wabbit": vowpal_wabbit, "fastText": fast_text}.items():
            train_step, test_step = peer(train, test, X, list(map(classes.index, y)), X_test)
            peer_fit, peer_proba = best_times(train_step, test_step, repeat=1)
            speedup(f"20 Newsgroups against {name}: fit", fit, peer_fit)
            speedup(f"20 Newsgroups against {name}: predict", proba, peer_proba)
            print(f"  its accuracy: {np.mean(np.array(classes)[test_step()] == y_test):.1%}")


def all_posts():
    (X, y), (X_test, y_test) = newsgroups("train"), newsgroups("test")
    X, y = X + X_test, y + y_test
    peer = make_pipeline(CountVectorizer(), MultinomialNB())
    compare(f"All {len(X):,} posts", NaiveBayes(), peer, X, y, X)


def prepared(posts):
    """Lower-case words between spaces. The peers that need this are not charged for it."""
    return [" ".join(re.findall(r"\w+", post.lower())) for post in posts]


def write_shuffled(path, lines):
    # Both peers learn by gradient descent, which fails on rows sorted by class.
    order = np.random.default_rng(0).permutation(len(lines))
    path.write_text("".join(f"{lines[i]}\n" for i in order), encoding="utf-8")


def vowpal_wabbit(train, test, X, y, X_test):
    """One pass of one-against-all, its fastest setting, read by its own parser from a file."""
    from vowpalwabbit import Workspace

    write_shuffled(train, [f"{c + 1} | {post}" for c, post in zip(y, prepared(X), strict=True)])
    test.write_text("".join(f"| {post}\n" for post in prepared(X_test)), encoding="utf-8")
    model, answers = train.with_suffix(".vw"), test.with_suffix(".out")

    def run(*flags):
        Workspace(arg_list=["--quiet", *map(str, flags)]).finish()

    def predict():
        run("-t", "-i", model, "-d", test, "-p", answers)
        return np.loadtxt(answers, int) - 1

    flags = "--oaa", max(y) + 1, "-b", 22, "--loss_function", "logistic"
    return lambda: run(*flags, "-d", train, "-f", model), predict


def fast_text(train, test, X, y, X_test):
    """The rate and epochs that its tutorial arrives at."""
    import fasttext

    write_shuffled(train, [f"__label__{c} {post}" for c, post in zip(y, prepared(X), strict=True)])
    posts, models = prepared(X_test), []

    def fit():
        # On one thread it can stop with "Encountered NaN". CPU time adds up all ten.
        models.append(fasttext.train_supervised(str(train), lr=1.0, epoch=25, thread=10, verbose=0))

    def predict():
        return [int(best.removeprefix("__label__")) for (best,) in models[0].predict(posts)[0]]

    return fit, predict


class MixedNB:
    """What scikit-learn needs for a table of strings and floats with missing values."""

    def fit(self, X, y):
        self.floats = list(X.select_dtypes("number"))
        self.strings = [name for name in X if name not in self.floats]
        # Imputing the codes is quicker than imputing the strings.
        self.categorical = make_pipeline(
            OrdinalEncoder(), SimpleImputer(strategy="constant"), CategoricalNB()
        ).fit(X[self.strings], y)
        self.gaussian = make_pipeline(SimpleImputer(), GaussianNB()).fit(X[self.floats], y)

    def predict_proba(self, X):
        scores = -self.categorical[-1].class_log_prior_
        for steps, names in ((self.categorical, self.strings), (self.gaussian, self.floats)):
            scores = scores + steps[-1].predict_joint_log_proba(steps[:-1].transform(X[names]))
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


def frame():
    X, y = mixed_frame(2_000_000)
    compare("2M × 20 pandas frame", NaiveBayes(), MixedNB(), X, y, X)


def object_frames():
    X, y = mixed_frame(2_000_000)
    strings = list(X.select_dtypes(exclude="number"))
    for name, via in {"an object for each value": "category", "for each cell": "str"}.items():
        rows = X.astype(dict.fromkeys(strings, via)).astype(dict.fromkeys(strings, object))
        compare(f"The same, {name}", NaiveBayes(), MixedNB(), rows, y, rows, repeat=2)


def gaussian():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 5, 2_000_000)
    X = rng.normal(size=(len(y), 20)) + 0.2 * y[:, None]
    compare("2M × 20 Gaussian array", NaiveBayes(kinds="gaussian"), GaussianNB(), X, y, X, repeat=7)


def one_row():
    from river import naive_bayes

    X, y = mixed_frame(5000, n_strings=20, n_floats=0, missing=0)
    rows, labels = X.to_dict("records"), y.tolist()
    # river has no categorical classifier. Its quickest stand-in is given the rows one-hot already.
    hot = [{f"{name}={value}": 1 for name, value in row.items()} for row in rows]
    ours, peer = NaiveBayes().fit(rows, labels), naive_bayes.MultinomialNB()
    for row, label in zip(hot, labels, strict=True):
        peer.learn_one(row, label)
    times = best_times(
        lambda: [*map(ours.predict_proba_one, rows)], lambda: [*map(peer.predict_proba_one, hot)]
    )
    speedup("One row of 20 strings, against river", *(t / len(rows) for t in times))

    X, y = mixed_frame(5000, n_strings=0, n_floats=20, missing=0)
    rows = X.to_dict("records")
    ours, peer = NaiveBayes().fit(rows, labels), naive_bayes.GaussianNB()
    for row, label in zip(rows, y.tolist(), strict=True):
        peer.learn_one(row, label)
    times = best_times(
        lambda: [*map(ours.predict_proba_one, rows)], lambda: [*map(peer.predict_proba_one, rows)]
    )
    speedup("One row of 20 floats, against river", *(t / len(rows) for t in times))


def tuned_row():
    from river import naive_bayes

    table = pd.read_csv(locate("tables/adult.csv.gz"))
    X, labels, n = table.iloc[:, :-1], table.iloc[:, -1].tolist(), 32561
    ours, peer = NaiveBayesCV().fit(X[:n], labels[:n]), naive_bayes.GaussianNB()
    # river is given only the 6 numeric columns of the 14.
    rows, numbers = X.to_dict("records"), X.select_dtypes("number").to_dict("records")
    for row, label in zip(numbers[:n], labels[:n], strict=True):
        peer.learn_one(row, label)

    def stream(model, rows, learn):
        later = iter(zip(rows[n:], labels[n:], strict=True))

        def work():
            for row, label in itertools.islice(later, 500):
                model.predict_proba_one(row)
                if learn:
                    model.learn_one(row, label)

        return work

    for work, learn in {"one row": False, "predict then learn": True}.items():
        times = best_times(stream(ours, rows, learn), stream(peer, numbers, learn))
        detail = " against ".join(duration(t / 500) for t in times)
        report(f"Tuned on adult, {work}, over river's time", times[0] / times[1], detail)


def main():
    for part in chosen(text, all_posts, frame, object_frames, gaussian, one_row, tuned_row):
        part()


if __name__ == "__main__":
    main()
