"""The families of tokens, their weights, and the crediting of tokens to words."""

import math
from collections import Counter

import numpy as np
import pytest

from tallybayes import NaiveBayes, Text, load
from tallybayes.data.vocabulary import keys_of
from tallybayes.kinds.text import token_counts, token_terms
from tallybayes.model import as_model, file
from tests.support import run

WEIGHTS = [(0.3, 1.0, 0.1, 0.2), (0.7, 0.2, 0.4, 0.0), (0.1, 0.5, 0.0, 0.3)]
WEIGHTED = Text(alpha=0.1, bigrams=True, characters=3, token_weights=WEIGHTS)


def tokens(text, **options):
    model = NaiveBayes(kinds=Text(**options)).fit([text], ["a"])
    return keys_of(as_model(model).tally.of("text").vocabulary)


def corpus(n, seed=0):
    rng = np.random.default_rng(seed)
    words = np.array(["card", "cards", "lost", "top", "up", "my", "pin", "new", "a"])
    texts = [" ".join(rng.choice(words, rng.integers(1, 7))) for _ in range(n)]
    return texts, rng.choice(["x", "y", "z"], n).tolist()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"symbols": True}, ["whi", "w,", "wyo", "w😀"]),
        ({"bigrams": True}, ["whi", "wyo", "b hi", "bhi yo", "byo "]),
        ({"openings": True}, ["whi", "wyo", "ohi", "ohi yo"]),
        ({"characters": 4}, ["whi", "wyo", "4 hi ", "4hi y", "4i yo", "4 yo "]),
    ],
    ids=["symbols", "bigrams", "openings", "characters"],
)
def test_the_tokens_of_each_family(options, expected):
    assert tokens("Hi,  yo😀", **options) == expected


@pytest.mark.parametrize(
    ("small", "capitals"),
    [
        ("ilaç fişi ılık", "İLAÇ FİŞİ ILIK"),
        ("καφές ευρώ προϊόν", "ΚΑΦΕΣ ΕΥΡΩ ΠΡΟΪΟΝ"),
        ("straße ёлка", "STRASSE ЁЛКА"),
    ],
    ids=["Turkish", "Greek", "others"],
)
def test_words_match_their_capitals(small, capitals):
    assert tokens(capitals, symbols=True) == tokens(small, symbols=True)


def families_of(text):
    words, padded = text.split(), f" {text} "
    bigrams = zip(["", *words], [*words, ""], strict=True)
    trigrams = (padded[i : i + 3] for i in range(len(padded) - 2))
    return [Counter(words), Counter(bigrams), Counter(trigrams)]


def reference_score(texts, labels, new, label):
    """The score of WEIGHTED, straight from the formulas in the manual."""
    classes, score = sorted(set(labels)), math.log(labels.count(label) / len(labels))
    for family, (a, b, c, e) in enumerate(WEIGHTS):
        bags = [families_of(text)[family] for text in texts]
        n = {k: Counter() for k in classes}
        for bag, k in zip(bags, labels, strict=True):
            n[k] += bag
        vocabulary, everything = set().union(*bags), sum(n[k].total() for k in classes)
        for token, times in families_of(new)[family].items():
            if token not in vocabulary:
                continue
            u = sum(token in bag for bag in bags) ** -0.5
            rates = [n[k][token] / n[k].total() for k in classes]
            shares = [rate / sum(rates) for rate in rates if rate]
            entropy = -sum(p * math.log(p) for p in shares) / math.log(len(classes))
            total = sum(n[k][token] for k in classes)
            expected = {k: total * n[k].total() / everything for k in classes}
            chi_square = sum((n[k][token] - expected[k]) ** 2 / expected[k] for k in classes)
            weight = (
                a * u + (1 - u) * (b * (1 - entropy) + c * entropy) + e * math.log1p(chi_square)
            )
            estimate = (n[label][token] + 0.1) / (n[label].total() + 0.1 * len(vocabulary))
            score += times * weight * math.log(estimate)
    return score


def test_scores_follow_the_formulas():
    (texts, labels), new = corpus(30), ["lost my cardigan", "top top up"]
    expected = [[reference_score(texts, labels, text, k) for k in "xyz"] for text in new]
    model = NaiveBayes(kinds=WEIGHTED).fit(texts, labels)
    np.testing.assert_allclose(model.predict_joint_log_proba(new), expected)


def test_cutting_batches_into_pieces_changes_nothing(monkeypatch):
    texts, labels = corpus(40)
    whole = NaiveBayes(kinds=WEIGHTED).fit(texts, labels)
    expected = whole.predict_proba(texts)
    monkeypatch.setattr(token_counts, "_TOKENS_AT_ONCE", 50)
    monkeypatch.setattr(token_terms, "_TOKENS_AT_ONCE", 50)
    pieces = NaiveBayes(kinds=WEIGHTED).fit(texts, labels)
    assert as_model(pieces).tally == as_model(whole).tally
    assert pieces.predict_proba(texts).tolist() == expected.tolist()


@pytest.mark.parametrize(
    "kind",
    [
        Text(min_count=2),
        Text(min_count=3, counts="binary", characters=3, token_weights=WEIGHTS[:2]),
    ],
    ids=["words", "families"],
)
def test_learning_text_by_text_in_a_large_vocabulary(kind):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{i}" for i in rng.integers(20_000, size=3)) for _ in range(9020)]
    labels = rng.integers(3, size=len(texts)).tolist()
    model = NaiveBayes(kinds=kind).fit(texts[:9000], labels[:9000])
    for text, label in zip(texts[9000:], labels[9000:], strict=True):
        model.predict_proba_one(text)
        model.learn_one(text, label)
    found = [list(model.predict_proba_one(text).values()) for text in texts[-2:]]
    whole = NaiveBayes(kinds=kind).fit(texts, labels)
    np.testing.assert_allclose(found, whole.predict_proba(texts)[-2:], rtol=1e-12)
    assert as_model(model).tally == as_model(whole).tally


@pytest.mark.parametrize("options", [{}, {"counts": "log"}, {"min_count": 4, "complement": True}])
def test_an_explanation_is_words_that_add_up_to_the_score(options):
    kind = Text(
        symbols=True, digits=True, bigrams=True, openings=True, characters=(1, 3), **options
    )
    model = NaiveBayes(kinds=kind, priors="uniform").fit(*corpus(30))
    text = "My cardigan: top-up my 12 cards ω"
    explanation = model.explain(text)
    shown = [term.value for term in explanation.terms]
    assert shown == ["my", "cardigan", "top", "up", "cards"]
    assert [each.value for each in explanation.skipped] == [":", "-", "12", "ω"]
    summed = [
        sum(term.log_factors[k] for term in explanation.terms) + math.log(1 / 3) for k in "xyz"
    ]
    assert summed == pytest.approx(model.predict_joint_log_proba([text])[0])


def test_a_bigram_is_shared_between_its_words():
    kind = Text(bigrams=True, token_weights=[(0, 0, 0, 0), (1, 1, 1, 0)])
    model = NaiveBayes(kinds=kind).fit(["so not good at all", "good not"], ["a", "b"])
    # Only "not good" is known. Class a has 6 of the 9 bigrams, and class b has 3.
    half = {"a": math.log(2 / 15) / 2, "b": math.log(1 / 12) / 2}
    credited = {term.value: term.log_factors for term in model.explain("x not good y").terms}
    assert credited == {"not": pytest.approx(half), "good": pytest.approx(half)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"characters": True}, "lengths from 1 to 9"),
        ({"characters": (3, 10)}, "lengths from 1 to 9"),
        ({"bigrams": True, "ngrams": 2}, "do not go with"),
        ({"bigrams": True, "token_weights": [(1, 1, 1, 0)]}, "for 2 families"),
        ({"token_weights": [(1, 1, -1, 0)]}, "token_weights"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        Text(**options)


def test_a_file_whose_tokens_belong_to_no_family_is_damaged():
    model = as_model(NaiveBayes(kinds=Text(bigrams=True)).fit(["ab"], ["a"]))
    model.plan = model.plan.deciding({"text": Text(openings=True)}, {})
    with pytest.raises(ValueError, match="is damaged"):
        file.loads(file.dumps(model))


def test_the_command_line_takes_a_kind_as_it_is_printed(tmp_path):
    (tmp_path / "a.csv").write_text("note,label\ntop up,x\nlost card,y\n", "utf-8")
    flags = ["-t", "label", "--plain", "--kind", f"note={WEIGHTED!r}", "-o", "m"]
    run("train", "a.csv", *flags, cwd=tmp_path)
    assert load(tmp_path / "m").kinds_ == {"note": WEIGHTED}
