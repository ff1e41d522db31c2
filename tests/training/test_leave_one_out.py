"""The formulas for leaving a row out, against models that really never saw that row."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from tallybayes import NaiveBayes, Numeric, Pair, Text
from tallybayes.data.examples import FrameExamples
from tallybayes.data.labels import indices_in, labels_of
from tallybayes.kinds.base import Key
from tallybayes.kinds.leave_one_out import HeldOut
from tallybayes.model import as_model
from tallybayes.notes import Notes
from tallybayes.training.competitors import Competitors
from tallybayes.training.held_out import HeldOutTerms
from tallybayes.training.weights import Penalty, fit_weights

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")

N = 24
Y = np.array(["a", "b", "c", "a"] * (N // 4))
WEIGHTS = {"whole": np.ones(N), "uneven": np.resize([1, 3, 0.25, 1, 2.5], N)}
CLOSE = {"abs": 1e-4}  # The terms are kept in single precision.


def held_out(X, weights, **settings):
    model = as_model(NaiveBayes(**settings).fit(X, Y, weights))
    (batch,) = FrameExamples(X, Y, weights, Notes()).batches(model.layout, model.settings.scored)
    labels, codes = labels_of(batch)
    classes = indices_in(model.classes, labels)[codes]
    return model, HeldOut(batch, classes, np.arange(N), model.tally.class_counts)


def by_formula(X, weights, **settings):
    """Each row's evidence for each class, less that for its own."""
    model, held = held_out(X, weights, **settings)
    left_out = HeldOutTerms(model.tally, model.settings, held)
    terms = [left_out.margins(Key.of(name), model.settings) for name in model.settings.scored]
    terms += [left_out.pair_margins(pair, model.settings) for pair in model.settings.pairs]
    return sum(term.dense() for term in terms)


def by_refitting(X, weights, **settings):
    margins = []
    for row in range(N):
        rest = weights - np.minimum(weights, 1) * (np.arange(N) == row)
        model = NaiveBayes(priors="uniform", **settings).fit(X, Y, rest)
        (scores,) = model.predict_joint_log_proba(X[row : row + 1])
        margins.append(scores - scores[model.classes_ == Y[row]])
    return np.array(margins)


def check(X, weights, **settings):
    expected = by_refitting(X, weights, **settings)
    assert np.abs(expected).max() > 0.1
    assert by_formula(X, weights, **settings) == pytest.approx(expected, **CLOSE)


def recurring(values, seed):
    """A column in which every value is met several times."""
    return np.random.default_rng(seed).permutation(np.resize(np.array(values, object), N)).tolist()


def texts():
    rng = np.random.default_rng(0)
    words = [rng.zipf(1.5, rng.integers(0, 9)) for _ in range(N)]
    return [" ".join(f"w{word}" for word in row) for row in words]


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize(
    ("m", "p", "missing"),
    [
        (None, "uniform", "ignore"),
        (0.3, "pooled", "value"),
        (3, "uniform", "value"),
        (2, "classes", "ignore"),
        (2, "classes", "value"),
    ],
)
def test_categories(weights, m, p, missing):
    X = pd.DataFrame({"u": ["only here", *recurring(["x", "y", "z", None], 0)[1:]]})
    check(X, WEIGHTS[weights], m=m, p=p, missing=missing)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("missing", ["ignore", "value"])
def test_numbers_whose_bins_do_not_move(weights, missing):
    X = pd.DataFrame({"x": recurring([1.0, 2.5, 4.0, 8.0, np.nan], 1)})
    check(X, WEIGHTS[weights], kinds=Numeric(smoothing=0), m=1, p="pooled", missing=missing)


@pytest.mark.parametrize("gaussian", [0, 0.5])
def test_soft_bins_differ_only_as_far_as_one_row_moves_the_ranks(gaussian):
    X = pd.DataFrame({"x": [float("abc".index(c) * 2 + i // 4 % 3) for i, c in enumerate(Y)]})
    settings = {"kinds": Numeric(smoothing=0.15, gaussian=gaussian), "m": 3, "p": "pooled"}
    expected = by_refitting(X, WEIGHTS["whole"], **settings)
    seen = NaiveBayes(priors="uniform", **settings).fit(X, Y).predict_joint_log_proba(X)
    seen -= seen[np.arange(N), np.searchsorted(["a", "b", "c"], Y), None]
    error = np.abs(by_formula(X, WEIGHTS["whole"], **settings) - expected).mean()
    assert error < 0.05 * np.abs(expected).mean()
    assert error < np.abs(seen - expected).mean()


@pytest.mark.parametrize("weights", WEIGHTS)
def test_gaussian_columns(weights):
    x = np.random.default_rng(2).normal(1000, 3, N)
    X = pd.DataFrame({"x": np.where(np.arange(N) % 11 == 0, np.nan, x)})
    check(X, WEIGHTS[weights], kinds="gaussian", missing="value")


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("missing", ["ignore", "value"])
def test_pairs(weights, missing):
    X = pd.DataFrame({"u": recurring(["x", "y", None], 3), "x": recurring([1.0, 2.0, 3.0], 4)})
    pairs, kinds = [Pair("u", "x", None, (1.5,))], {"x": Numeric(smoothing=0)}
    check(X, WEIGHTS[weights], kinds=kinds, pairs=pairs, missing=missing)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize(
    "kind",
    [
        Text(),
        Text(alpha=0.1, counts="binary", digits=True),
        Text(alpha=0.03, counts="log", ngrams=2),
        Text(symbols=True, bigrams=True, characters=2),
        Text(token_weights=[(0.3, 1, 0.1, 0.2)], unit=2),
        Text(counts="log", openings=True, characters=3, token_weights=np.eye(4)[1:].tolist()),
    ],
    ids=["plain", "binary", "ngrams", "views", "token weights", "weighted views"],
)
def test_text(weights, kind):
    check(texts(), WEIGHTS[weights], kinds=kind)


def test_a_sparse_matrix_keeps_its_whole_vocabulary():
    X = scipy.sparse.csr_array(np.random.default_rng(5).poisson(0.1, (N, 40)))
    check(X, WEIGHTS["uneven"])
    check(X, WEIGHTS["uneven"], kinds=Text(token_weights=[(0.3, 1, 0.1, 0.2)]))


def test_options_without_a_formula_leave_out_a_tenth_at_a_time():
    X, kind = np.array(texts(), object), Text(min_count=2)
    folds = np.argsort(np.argsort(Y, kind="stable")) % 10
    margins = by_formula(list(X), WEIGHTS["whole"], kinds=kind)
    for fold in range(10):
        out = folds == fold
        model = NaiveBayes(priors="uniform", kinds=kind).fit(list(X[~out]), Y[~out])
        scores = model.predict_joint_log_proba(list(X[out]))
        scores -= scores[Y[out, None] == model.classes_][:, None]
        assert margins[out] == pytest.approx(scores, **CLOSE)


@pytest.mark.parametrize("n_shards", [1, 4])
def test_the_weights_are_those_that_a_general_optimiser_finds(n_shards, monkeypatch):
    from scipy.optimize import minimize
    from scipy.special import logsumexp

    monkeypatch.setattr("tallybayes.training.competitors._SHARD_COMPETITORS", 2 * N // n_shards)
    X = pd.DataFrame({seed: recurring(["x", "y", "z"], seed) for seed in range(4)})
    X[4] = np.where(np.arange(N) % 5, Y, "a")
    model, held = held_out(X, WEIGHTS["uneven"])
    left_out = HeldOutTerms(model.tally, model.settings, held)
    terms = [left_out.margins(Key.of(name), model.settings) for name in X]
    centres, penalties = np.array([0.2] * 5 + [0.0] * 3), np.full(8, 0.5)

    def objective(w):
        scores = np.tensordot(w[:5], [t.dense() for t in terms], 1) + w[5:] + held.log_priors
        losses = logsumexp(scores, axis=1) - scores[np.arange(N), held.classes]
        return held.weights @ losses + penalties @ (w - centres) ** 2 / 2

    best = minimize(objective, centres, bounds=[(0, None)] * 5 + [(None, None)] * 3)
    competitors = Competitors(held, scores_of=None)  # They are too few to be sampled.
    assert len(competitors.shards) == n_shards
    design = competitors.design(terms, biased=range(3))
    ours = fit_weights(competitors, design, Penalty(centres, penalties), centres, n_signed=3)
    assert (best.x[:5] == 0).any()
    assert ours.weights == pytest.approx(best.x, abs=0.02)
    assert objective(ours.weights) == pytest.approx(best.fun, rel=1e-4)
