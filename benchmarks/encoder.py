"""Text with a pretrained encoder, beside tokens alone and logistic regression on its embeddings.

Name some of every, few, described, unfamiliar and speed to run only those. Encoding the six sets
takes five CPU minutes, and is done once in a run.
"""

import time
import warnings
from functools import cache

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV

from benchmarks.text import SHORT, scores, show, splits, tuned
from benchmarks.timing import chosen, duration, one_thread, report
from tallybayes import NaiveBayesCV, TallybayesWarning
from tallybayes.encoder import EXAMPLE
from tallybayes.encoder.cache import ENCODED
from tallybayes.encoder.network import open_encoder

ENGLISH = SHORT[:5]
SEEDS = range(3)


def ours(train, **arguments):
    return NaiveBayesCV(encoder=EXAMPLE).fit(train[["text"]], train.label, **arguments)


@cache
def ours_on_all(name):
    return ours(splits(name)[0])


def embeddings(rows):
    return open_encoder(EXAMPLE).vectors(rows.text.str.strip().tolist())


def peer_scores(train, test):
    """Logistic regression, with its penalty chosen by the log-loss of three folds."""
    grid = {"C": [1, 10, 100]}
    peer = GridSearchCV(LogisticRegression(max_iter=300), grid, scoring="neg_log_loss", cv=3)
    probabilities = peer.fit(embeddings(train), train.label).predict_proba(embeddings(test))
    right = peer.classes_[probabilities.argmax(axis=1)] == test.label
    loss = log_loss(test.label, probabilities, labels=peer.classes_)
    return 100 * right.mean(), loss, 100 * probabilities.max(axis=1).mean()


def drawn(name, n_labels, seed):
    return splits(name)[0].groupby("label").sample(n_labels, random_state=seed)


def compare(work, results):
    ways = ("tokens alone", "logistic regression", "with the encoder")
    for way, result in zip(ways, results, strict=True):
        show(f"{work}, {way}", *result)


def every():
    results = {}
    for name in SHORT:
        train, test = splits(name)
        results[name] = tuned(name)[1], peer_scores(train, test), scores(ours_on_all(name), test)
        compare(name, results[name])
    compare("Mean of the English five", np.mean([results[name] for name in ENGLISH], axis=0))


def few():
    results = []
    for name in ENGLISH:
        test = splits(name)[1]
        for train in (drawn(name, 5, seed) for seed in SEEDS):
            tokens = NaiveBayesCV().fit(train[["text"]], train.label)
            results.append(
                [scores(tokens, test), peer_scores(train, test), scores(ours(train), test)]
            )
        compare(f"{name}, 5 labels a class", np.mean(results[-len(SEEDS) :], axis=0))
    compare("Mean of the five, 5 labels a class", np.mean(results, axis=0))


def described():
    train, test = splits("banking77")
    names = {label: label.replace("_", " ") for label in sorted(set(train.label))}
    show(
        "banking77, from its classes' names alone",
        *scores(ours(train[:0], descriptions=names), test),
    )
    for work, descriptions in (("1 label a class", None), ("1 label and its name", names)):
        models = [ours(drawn("banking77", 1, seed), descriptions=descriptions) for seed in SEEDS]
        show(f"banking77, {work}", *np.mean([scores(model, test) for model in models], axis=0))
    rowless, some = list(names)[::7], drawn("banking77", 30, 0)
    model = ours(some[~some.label.isin(rowless)], descriptions=names)
    show(
        "11 classes with only a name, beside 66 with 30 rows",
        *scores(model, test[test.label.isin(rowless)]),
    )


def unfamiliar():
    own, questions = splits("banking77")[1], splits("trec")[0][:1000]
    for way, model in (("words", tuned("banking77")[0]), ("encoder", ours_on_all("banking77"))):
        for work, rows in (("banking77's test rows", own), ("TREC's questions", questions)):
            flagged = np.mean(model.familiarity(rows[["text"]]) < 0.05)
            report(f"{work} below a familiarity of 0.05, by {way}", 100 * flagged, unit="%")


def speed():
    """Each text is encoded once, so the rest of the work can be timed apart, after it."""
    open_encoder(EXAMPLE).vectors(["Loading the encoder is not timed."])
    for name in ("banking77", "surnames"):
        # A mark makes each text new to the cache.
        train, test = (rows.assign(text=rows.text + " ;") for rows in splits(name))
        start = time.process_time()
        embeddings(train), embeddings(test)
        alone = time.process_time() - start
        scores(ours(train), test)
        whole = time.process_time() - start
        detail = f"{duration(whole)} against {duration(alone)}"
        report(f"Fit and predict {name}, over encoding alone", whole / alone, detail)


def main():
    one_thread()
    warnings.simplefilter("ignore", TallybayesWarning)
    with ENCODED.keeping_all():
        for part in chosen(every, few, described, unfamiliar, speed):
            part()


if __name__ == "__main__":
    main()
