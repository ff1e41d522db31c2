"""Probabilities against the documented formula, and verdicts on little and on Chinese mail."""

import functools
import math
from collections import Counter

import pytest

from tallybayes.errors import InputError, TallybayesWarning
from tallybayes.mail import MailFilter, evaluate, tokens
from tests.mail.made_up import HAM, SPAM, STRANGE, chinese, digest, english, many

pytestmark = pytest.mark.filterwarnings("ignore:Only .* ham")


@functools.cache
def count_tokens(*messages):
    return Counter(token for message in messages for token in tokens(message))


def reference(spam, ham, message):
    in_spam, in_ham = count_tokens(*spam), count_tokens(*ham)
    S, H = len(spam), len(ham)
    N = 2 * S * H / (S + H)
    sums, weights, sizes, spam_only = [0, 0], [0, 0], [0, 0], [0, 0]
    for token in tokens(message):
        s, h = in_spam[token] * N / S, in_ham[token] * N / H
        f = (s + 0.025) / (s + h + 0.05)
        w = (2 * f - 1) ** 6
        sums[":" in token] += w * (math.log(f / (1 - f)) + 2 * (H - S) / (H + S))
        weights[":" in token] += w
        sizes[":" in token] += 1
        spam_only[":" in token] += s > 0 and h == 0
    score = (sums[0] / (weights[0] + 4) + sums[1] / (weights[1] + 4)) / (1 + min(1, *weights))
    share = (spam_only[0] / (sizes[0] + 4) + 2 * spam_only[1] / (sizes[1] + 4)) / 3
    bonus = 6 * max(0, (S - H) / (S + H)) * min(max(10 * (share - 0.35 - 0.3 / H**2), 0), 1)
    return 1 / (1 + math.exp(-score * min(0.45 * math.log(1 + N), 2.8) - bonus))


@pytest.mark.parametrize(("n_spam", "n_ham"), [(1, 1), (3, 50), (50, 3), (600, 700)])
def test_probabilities_follow_the_documented_formula(empty, n_spam, n_ham):
    spam, ham = many("spam", range(n_spam)), many("ham", range(n_ham))
    empty.learn(spam, "spam")
    empty.learn(ham, "ham")
    messages = [SPAM, HAM, STRANGE, SPAM + HAM, b"\ncheap pills agenda"]
    # Ever more unknown words take the share of spam-only tokens down through its whole range.
    messages += [b"To:" + b"".join(b" x%d" % i for i in range(n)) + b"\n" + SPAM for n in range(50)]
    for message, found in zip(messages, empty.classify(messages), strict=True):
        assert found.probability == pytest.approx(reference(spam, ham, message), rel=1e-9)
        _, probability, reasons = empty.explain(message)
        assert probability == found.probability
        log_odds = sum(reason.log_odds for reason in reasons)
        assert 1 / (1 + math.exp(-log_odds)) == pytest.approx(probability, rel=1e-9)


def test_with_only_spam_learnt_everything_is_unsure(empty):
    empty.learn(SPAM, "spam")
    with pytest.warns(TallybayesWarning, match="No ham has been learnt"):
        assert list(empty.classify(SPAM)) == [("-", "unsure", 0.5)]


@pytest.mark.parametrize(("n_spam", "n_ham"), [(1, 1), (200, 1), (1, 200)])
def test_one_example_is_not_enough_to_call_anything_spam(empty, n_spam, n_ham):
    empty.learn(many("spam", range(n_spam)), "spam")
    empty.learn(many("ham", range(n_ham)), "ham")
    verdicts = [found.verdict for found in empty.classify([SPAM, HAM, STRANGE])]
    assert "spam" not in verdicts[1:]
    assert verdicts[0] != "spam" or n_spam > 1


@pytest.mark.parametrize(
    ("n_ham", "spam_cutoff", "verdict"),
    [
        (3, None, "unsure"),
        (19, None, "unsure"),
        (20, None, "spam"),
        (9, 0.6, "unsure"),
        (10, 0.6, "spam"),
    ],
)
def test_nothing_is_spam_until_there_is_enough_ham(empty, n_ham, spam_cutoff, verdict):
    empty.learn(many("spam", range(300)), "spam")
    empty.learn(many("ham", range(n_ham)), "ham")
    notes = []
    empty.spam_cutoff, empty.show_note = spam_cutoff, notes.append
    [found] = empty.classify(SPAM)
    assert found.probability > 0.99
    assert found.verdict == empty.explain(SPAM).verdict == verdict
    assert [f"Only {n_ham} ham" in note.text for note in notes] == [True] * (verdict == "unsure")


def test_with_hardly_any_ham_only_more_of_the_same_scores_as_spam(empty):
    empty.learn(many("spam", range(300)), "spam")
    empty.learn(many("ham", range(3)), "ham")
    # Every known token of this one is spam's, but most of its tokens are new.
    news = b" ".join(b"new%d" % i for i in range(60))
    stranger = b"Subject: %s\n%s%s" % (news, SPAM, news)
    assert [found.probability > 0.99 for found in empty.classify([SPAM, stranger])] == [True, False]


def test_chinese_is_filtered_across_encodings_and_disguises(empty):
    for label in "spam", "ham":
        empty.learn(many(label, range(60), chinese), label)
    for label in "spam", "ham":
        for form in (
            {},
            {"codec": "utf-8", "declared": "utf-8"},
            {"declared": None},
            {"between": "*"},
        ):
            messages = [chinese(label, number, **form) for number in range(100, 120)]
            assert {found.verdict for found in empty.classify(messages)} == {label}, form


def test_cut_offs_decide_the_verdict(trained):
    for spam_cutoff, ham_cutoff, verdict in (
        (0.5, 0.1, "spam"),
        (0.9, 0.5, "ham"),
        (0.9, 0.1, "unsure"),
    ):
        with MailFilter(spam_cutoff=spam_cutoff, ham_cutoff=ham_cutoff) as mail:
            assert list(mail.classify(STRANGE)) == [("-", verdict, 0.5)]
    with pytest.raises(InputError, match="must not be the higher"):
        MailFilter(spam_cutoff=0.05)


@pytest.mark.filterwarnings("ignore:The textbook")
def test_evaluation_equals_learning_the_other_folds():
    misfiled = english("spam", "misfiled")
    spam, ham = many("spam", range(60)), [*many("ham", range(60)), misfiled]
    with pytest.warns(TallybayesWarning, match="1 message given as both"):
        result = evaluate([*spam, *spam, STRANGE], [*ham, STRANGE], folds=2)
    assert result.messages == {"spam": 60, "ham": 61}
    spam, ham = (sorted(some, key=digest) for some in (spam, ham))
    other = 1 - ham.index(misfiled) % 2
    expected = reference(spam[other::2], ham[other::2], misfiled)
    assert result.mistakes == [
        {"source": "-", "verdict": "spam", "probability": pytest.approx(expected)}
    ]
    assert (result.filter.ham_called_spam, result.filter.spam_called_ham) == (1, 0)
    assert result.suggested == result.filter  # This is too little mail to leave the defaults.


def test_evaluation_shows_the_textbook_classifier():
    # The hundred commonest words are dropped, so give it a hundred to drop.
    common = b" ".join(b"w%d" % i for i in range(100)) + b"\n"
    spam, ham = ([m + common * 9 for m in many(label, range(20))] for label in ("spam", "ham"))
    result = evaluate(spam, ham)
    assert (result.textbook.auc, result.textbook.ham_called_spam) == (1, 0)
    assert "textbook" in str(result)
