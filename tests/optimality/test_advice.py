"""The audit's recommendation, on data where the right one is known, and the figures beneath it."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel
from sklearn.metrics import log_loss, roc_auc_score

from tallybayes import NaiveBayesCV, progress
from tallybayes.optimality import advice, audit


def parity(n_rows):
    """Three bits give the label together, and no pair of them says anything."""
    X = np.random.default_rng(0).integers(2, size=(n_rows, 3))
    return X, X.sum(axis=1) % 2


def test_another_learner_is_named_with_its_gain():
    result = audit(*parity(600))
    assert (result.recommendation, result.best_model) == ("other", "lookup table")
    assert result.advice.startswith("A lookup table does materially better than naive Bayes: its")
    assert result.gains[-1].accuracy == pytest.approx(0.5, abs=0.1)


def test_a_linear_model_wins_where_columns_cancel_each_others_noise():
    random = np.random.default_rng(0)
    y = random.integers(2, size=1000)
    X = random.normal(size=(1000, 6))
    X[:, 0] = X[:, 1:].sum(axis=1) + y + random.normal(0, 0.2, 1000)
    result = audit(X, y)
    assert (result.recommendation, result.best_model) == ("other", "linear model")


def test_a_rare_class_that_nothing_predicts_is_not_called_a_success():
    random = np.random.default_rng(0)
    result = audit(random.integers(3, size=(5000, 3)), random.random(5000) < 0.02)
    assert (result.verdict, result.accuracy > 0.97) == ("optimal", True)
    assert (result.recommendation, result.beats_baseline) == ("more rows", False)
    assert result.advice.startswith("No model beats the baseline")
    assert "optimal" not in str(result)


@pytest.mark.parametrize("seed", [2, 9, 16])
def test_noise_with_few_rows_of_the_rare_class_beats_nothing(seed):
    random = np.random.default_rng(seed)
    assert not audit(random.normal(size=(300, 6)), random.random(300) < 0.05).beats_baseline


def test_few_rows_are_too_few_however_clear_they_look():
    result = audit([["u"], ["v"]] * 18, [0, 1] * 18)
    assert (result.recommendation, result.beats_baseline) == ("more rows", True)


def test_the_advice_does_not_depend_on_which_model_is_audited():
    X, _ = parity(600)
    y = X[:, 0] != X[:, 1]
    results = [audit(X, y, model) for model in (None, NaiveBayesCV(), NaiveBayesCV().fit(X, y))]
    assert [each.audited for each in results] == ["plain", "tuned", "tuned"]
    for each in results:
        assert (each.recommendation, each.models[:3]) == ("tuned", results[0].models[:3])


def test_copies_of_a_row_teach_nothing():
    random = np.random.default_rng(0)
    X, y = pd.DataFrame(random.normal(size=(45, 4))), random.integers(2, size=45)
    once = audit(X, y)
    for repeated in (audit(pd.concat([X] * 20), np.tile(y, 20)), audit(X, y, sample_weight=20)):
        assert (repeated.n_rows, repeated.models) == (45, once.models)
        assert "left out 855 repeats" in repeated.caveats[0]


def test_progress_is_shown():
    steps = []
    with progress.watched(lambda current: steps.extend(step.text for step in current[:1])):
        audit(*parity(100))
    assert "Tuning, fold 5 of 5" in steps


def scores(labels, strength, random):
    odds = np.exp(random.normal(size=(len(labels), 3)) + strength * np.eye(3)[labels])
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    return advice.RowScores(
        "any", probabilities.argmax(axis=1), probabilities, labels
    ), probabilities


def test_the_figures_are_scikit_learns_and_scipys():
    random = np.random.default_rng(0)
    labels = random.integers(3, size=2000)
    (good, p), (poor, _) = scores(labels, 2, random), scores(labels, 1, random)
    assert good.log_loss == pytest.approx(log_loss(labels, p))
    assert good.auc == pytest.approx(roc_auc_score(labels, p, multi_class="ovr"))
    paired = ttest_rel(poor.losses, good.losses).confidence_interval(0.99)
    assert good.gain_over(poor).log_loss_interval == pytest.approx(paired, abs=1e-3)


def test_the_auc_interval_is_as_wide_as_the_spread_between_samples():
    random, gains = np.random.default_rng(0), []
    for _ in range(300):
        labels = random.choice(3, 300, p=[0.6, 0.3, 0.1])
        gains.append(scores(labels, 2, random)[0].gain_over(scores(labels, 1, random)[0]))
    margin = np.mean([np.ptp(gain.auc_interval) / 2 for gain in gains])
    # A deviation measured on 300 samples has a standard error of 4%.
    assert margin == pytest.approx(2.58 * np.std([gain.auc for gain in gains]), rel=0.12)
