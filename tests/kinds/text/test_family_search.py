"""What tuning makes of text."""

import json
import lzma

import numpy as np
import pytest
from sklearn.multiclass import OneVsRestClassifier

from tallybayes import NaiveBayes, NaiveBayesCV
from tests.support import shared_data


def filler(rng, n_words):
    return " ".join(f"w{i}" for i in rng.zipf(1.3, n_words))


def reviews(marks, n, seed, n_words=5):
    rng, y = np.random.default_rng(seed), np.arange(n) % len(marks)
    return [f"{filler(rng, n_words)} {marks[c]}" for c in y], y


def log_loss(model, X, y):
    return -model.predict_log_proba(X)[np.arange(len(y)), np.searchsorted(model.classes_, y)].mean()


@pytest.mark.parametrize(
    ("learnt", "asked"),
    [
        (["😀", "😡"], ["😀", "😡"]),
        (["ilaç fişi", "sıcak çay"], ["İLAÇ FİŞİ", "SICAK ÇAY"]),
        (["dog bites man", "man bites dog"], ["dog bites man", "man bites dog"]),
        (["cancellation", "activation"], ["cancelling", "activate"]),
    ],
    ids=["emoji", "capitals", "order", "endings"],
)
def test_what_plain_words_miss(learnt, asked):
    model = NaiveBayesCV().fit(*reviews(learnt, 120, 0))
    assert model.score(*reviews(asked, 200, 1)) >= 0.9


def test_the_chosen_settings_give_the_same_model():
    X, y = reviews(["cancel it", "activate it", "it"], 90, 0)
    tuned = NaiveBayesCV().fit(X, y)
    again = NaiveBayes(**tuned.best_params_).fit(X, y)
    assert again.predict_proba(X).tolist() == tuned.predict_proba(X).tolist()


def test_long_texts_are_not_cut_into_characters():
    kind = NaiveBayesCV().fit(*reviews(["yes", "no"], 40, 0, n_words=200)).kinds_["text"]
    assert kind.characters == ()


def test_single_characters_of_long_chinese_texts_are_counted():
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    # Each class has 300 characters of its own, among 3,000. Pairs of them hardly recur.
    codes = 0x4E00 + rng.integers(3000, size=(80, 500))
    codes[:, ::10] = 0x4E00 + 300 * y[:, None] + rng.integers(300, size=(80, 50))
    texts = ["".join(map(chr, row)) for row in codes]
    assert NaiveBayesCV().fit(texts[:40], y[:40]).score(texts[40:], y[40:]) > 0.9


def test_a_large_family_that_adds_nothing_is_dropped():
    X, y = reviews(["yes", "no"], 1500, 0, n_words=40)
    y[::5] = 1 - y[::5]
    assert not NaiveBayesCV().fit(X, y).kinds_["text"].bigrams


def test_copies_of_every_row_change_nothing():
    X, y = reviews(["yes", "no", "", ""], 200, 0)
    once, copied = NaiveBayesCV().fit(X, y % 2), NaiveBayesCV().fit(X * 8, np.tile(y % 2, 8))
    new, _ = reviews(["yes", "no", ""], 30, 1)
    np.testing.assert_allclose(copied.predict_proba(new), once.predict_proba(new), atol=0.02)


def test_few_rows_of_noise_give_no_confidence():
    losses = []
    for seed in range(8):
        model = NaiveBayesCV().fit(*reviews(["", ""], 40, seed, n_words=12))
        losses.append(log_loss(model, *reviews(["", ""], 200, 99, n_words=12)))
    assert np.mean(losses) < np.log(2) + 0.06


def test_tags_are_learnt_one_against_the_rest():
    def tickets(n, seed):
        rng = np.random.default_rng(seed)
        tags = rng.random((n, 3)) < 0.3
        topics = np.array(["card", "refund", "login"])
        return [f"{filler(rng, 4)} {' '.join(topics[row])}" for row in tags], tags

    assert OneVsRestClassifier(NaiveBayesCV()).fit(*tickets(150, 0)).score(*tickets(100, 1)) > 0.95


def test_surnames_are_text():
    with lzma.open(shared_data("short-text/surnames.jsonl.xz"), "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    train, test = (
        ({"name": [row["text"] for row in part]}, [row["label"] for row in part])
        for part in ([row for row in rows if row["split"] == split] for split in ("train", "test"))
    )
    # A linear SVM on words and character n-grams is 80.9% right.
    assert NaiveBayesCV().fit(*train).score(*test) > 0.809


def test_a_matrix_of_multinomial_counts_keeps_them_raw():
    rng = np.random.default_rng(0)
    y, rates = rng.integers(2, size=1200), np.array([[0.9, 0.07, 0.03], [0.85, 0.1, 0.05]])
    X = rng.multinomial(rng.integers(5, 400, size=1200), rates[y])
    best = np.mean((X[600:] @ np.log(rates).T).argmax(axis=1) == y[600:])
    assert NaiveBayesCV(kinds="text").fit(X[:600], y[:600]).score(X[600:], y[600:]) > best - 0.02
