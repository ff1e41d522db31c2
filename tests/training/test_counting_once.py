"""A tuned model goes on from tuning's counts of a text, and is the model that counting gives."""

import numpy as np
import pytest

from tallybayes import NaiveBayes, NaiveBayesCV
from tallybayes.kinds.text.token_counts import TextCounts
from tallybayes.training import pipeline

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")


def posts(n=120):
    """Long texts that need their bigrams. Some are quoted in a reply, and some are repeated."""
    rng, y = np.random.default_rng(0), np.arange(n) % 2
    marks = ["dog bites man " * 5, "man bites dog " * 5]
    texts = [marks[c] + " ".join(f"w{i}" for i in rng.integers(3000, size=100)) for c in y]
    texts = [f"{['yes', 'no'][c]} {text}" for c, text in zip(y, texts, strict=True)]
    texts += [f"{text} thanks again" for text in texts[:30]] + texts[20:40]
    return texts, np.concatenate([y, y[:30], y[20:40]])


@pytest.fixture
def n_counted(monkeypatch):
    """The number of rows in each batch that is counted as text."""
    sizes, count = [], TextCounts.count

    def watched(self, batch, classes):
        sizes.append(len(batch))
        count(self, batch, classes)

    monkeypatch.setattr(TextCounts, "count", watched)
    return sizes


def assert_counts_are_plain(tuned, X, y, weights=None):
    ours = tuned._model.tally
    plain = NaiveBayes(**tuned.best_params_).fit(X, y, weights)._model.tally
    assert ours == plain
    assert ours.unweighted == plain.unweighted
    np.testing.assert_array_equal(ours.of("text").observed, plain.of("text").observed)


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_only_the_rows_of_groups_are_counted_again(n_counted, n_jobs):
    X, y = posts()
    tuned = NaiveBayesCV(n_jobs=n_jobs).fit(X, y)
    # One row of each of 120 groups; both rows of the 30 with a reply; and 120 for familiarity.
    assert sum(n_counted) == 120 + 2 * 30 + 120
    assert_counts_are_plain(tuned, X, y)


@pytest.mark.parametrize("weights", [[1, 2], [0.5, 0.25], [0, 1, 1]])
def test_rows_with_weights_are_counted_without_them_too(weights):
    X, y = posts()
    weights = np.resize(weights, len(y))
    assert_counts_are_plain(NaiveBayesCV().fit(X, y, weights), X, y, weights)


def test_rows_beyond_the_sample_are_counted():
    X, y = posts()
    assert_counts_are_plain(NaiveBayesCV(max_samples=100).fit(X, y), X, y)


def test_one_time_in_two_spellings_is_two_texts():
    X, y = posts()
    X, y = [*X, "9:00", "09:00"], [*y, 0, 0]
    assert_counts_are_plain(NaiveBayesCV().fit(X, y), X, y)


def test_rows_that_have_changed_since_tuning_are_counted_afresh(monkeypatch):
    X, y = posts()
    tune = pipeline.tune

    def tune_on_one_more(plan, grouped, *rest):
        plan, counted = tune(plan, grouped, *rest)
        counted.count(grouped.sample.batch.take(slice(1)), {})
        return plan, counted

    monkeypatch.setattr(pipeline, "tune", tune_on_one_more)
    assert_counts_are_plain(NaiveBayesCV().fit(X, y), X, y)
