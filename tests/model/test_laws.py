"""The five laws, for every kind of column."""

import datetime as dt
import pickle
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from tallybayes import NaiveBayes, Numeric, Pair, Text, load, merge
from tallybayes.model import file

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# The alphabets are small, so shards often share some classes and values but not others.
numbers = st.sampled_from([0.0, -0.0, 1, 2.5, -7, 1e9, np.inf, None])
words = st.sampled_from(["cheap", "pills", "team", "42", "免费领"])
texts = st.none() | st.lists(words, max_size=4).map(" ".join)
VIEWS = Text(
    counts="log",
    digits=True,
    symbols=True,
    bigrams=True,
    openings=True,
    characters=(1, 3),
    token_weights=[(0.3, 1, 0.1, 0.2)] * 5,
)
COLUMNS = {
    "value": ("categorical", st.sampled_from(["sunny", "rainy", "", 7, None])),
    "soft": ("numeric", numbers),
    "width": (Numeric(3, "width"), numbers),
    "quantile": (Numeric(3, "quantile"), numbers),
    "edges": (Numeric(edges=[0, 2.5]), numbers),
    "date": (
        Numeric(beyond="unseen"),
        st.none() | st.dates(dt.date(2024, 1, 1), dt.date(2024, 1, 4)),
    ),
    "reading": (Numeric(beyond="both_unseen"), numbers),
    "bell": ("gaussian", st.sampled_from([0.1, 1, 2.5, -7, 100, None])),
    "text": ("text", texts),
    "pruned": (Text(ngrams=2, min_count=2, drop_top=1, digits=True), texts),
    "log": (Text(counts="log", complement=True), texts),
    "binary": (Text(counts="binary"), texts),
    "positional": (Text(positional=True), texts),
    "views": (VIEWS, texts),
    "weighted": (Text(min_count=2, token_weights=[(0.3, 1, 0.1, 0.2)]), texts),
    "split": ("text", st.none() | st.lists(words, max_size=3)),
}
row = st.fixed_dictionaries({name: cells for name, (_, cells) in COLUMNS.items()})
example = st.tuples(row, st.sampled_from("abc"))
rows = st.lists(example, min_size=1, max_size=6)
missing = st.sampled_from(["ignore", "value"])


def unzipped(rows):
    return [row for row, _ in rows], [label for _, label in rows]


def fit(rows, weights=None, **parameters):
    kinds = {name: kind for name, (kind, _) in COLUMNS.items()}
    pairs = [Pair("value", "soft", None, (0.5, 2.0))]
    recurring = ["value", "date", "text"]
    model = NaiveBayes(kinds=kinds, pairs=pairs, recurring=recurring, **parameters)
    return model.fit(*unzipped(rows), weights)


def assert_equal(a, b, probes):
    """Equal tallies, but for rounding in Gaussian moments; and so equal predictions."""
    ours, theirs = a._model.tally, b._model.tally
    assert ours.classes == theirs.classes
    assert ours.class_counts.tolist() == theirs.class_counts.tolist()
    for name, part in ours.parts.items():
        if name.columns == ("bell",) and name.is_own:
            np.testing.assert_allclose(part.moments, theirs.parts[name].moments, 0, 1e-9 * 100**2)
        else:
            assert part.content() == theirs.parts[name].content(), name
    assert_same_predictions(a, b, probes)


def assert_same_predictions(a, b, probes):
    X = unzipped(probes)[0]
    np.testing.assert_allclose(a.predict_proba(X), b.predict_proba(X), rtol=0, atol=1e-6)


@settings(max_examples=40)
@given(rows, rows, missing, st.randoms(use_true_random=False), st.integers(1, 3))
def test_learning_in_parts_equals_fitting_on_all_rows(a, b, missing, random, n_jobs):
    whole = fit(a + b, missing=missing)
    first, second = fit(a, missing=missing), fit(b, missing=missing)
    assert_equal(merge(first, second), whole, a + b)
    assert_equal(merge(second, first), whole, a + b)
    assert_equal(first.partial_fit(*unzipped(b)), whole, a + b)
    shuffled = random.sample(a + b, len(a + b))
    assert_equal(fit(shuffled, missing=missing, n_jobs=n_jobs), whole, a + b)


@given(rows, rows, missing)
def test_unlearning_equals_never_having_learnt(a, b, missing):
    model = fit(a + b, missing=missing).unlearn(*unzipped(b))
    assert_equal(model, fit(a, missing=missing), a + b)


@given(rows, rows, st.data())
def test_unlearning_fractional_weights_leaves_no_crumbs(a, b, data):
    n = len(a + b)
    weights = data.draw(st.lists(st.sampled_from([0.1, 0.3, 1.7]), min_size=n, max_size=n))
    model = fit(a + b, weights).unlearn(*unzipped(b), weights[len(a) :])
    expected = fit(a, weights[: len(a)])
    assert model.classes_.tolist() == expected.classes_.tolist()
    for name in ("value", "soft", "text", "log", "views"):
        assert model.tables()[name].n_values == expected.tables()[name].n_values
    assert_same_predictions(model, expected, a + b)


@given(example, st.lists(st.tuples(example, st.integers(0, 3)), max_size=6), missing)
def test_a_weight_equals_that_many_rows(first, weighted, missing):
    rows, weights = zip((first, 1), *weighted, strict=True)
    repeated = [row for row, weight in zip(rows, weights, strict=True) for _ in range(weight)]
    assert_equal(fit(rows, weights, missing=missing), fit(repeated, missing=missing), rows)


@given(rows, rows)
def test_predicting_changes_nothing_and_saving_loses_nothing(a, b):
    model, X = fit(a), unzipped(b)[0]
    saved = file.dumps(model._model)
    before = model.predict_proba(X)
    model.predict_proba_one(X[0]), model.explain(X[0]), model.tables()
    assert file.dumps(model._model) == saved
    assert model.predict_proba(X).tolist() == before.tolist()
    assert pickle.loads(pickle.dumps(model)).predict_proba(X).tolist() == before.tolist()


@given(rows, rows, st.sampled_from(["label", "number", "overdraft"]))
def test_a_failed_call_leaves_the_model_as_it_was(a, b, fault):
    model, (X, y) = fit(a), unzipped(a + b)
    saved = file.dumps(model._model)
    if fault == "label":
        y[-1] = None
    elif fault == "number":
        X[-1] = X[-1] | {"bell": "tall"}
    # As a stream, so that the fault is met after other rows have been counted.
    for call in [model.unlearn] + [model.partial_fit, model.fit] * (fault != "overdraft"):
        with pytest.raises(ValueError, match=r"no label|'tall'|Cannot unlearn"):
            call(([row] for row in X), y)
        assert file.dumps(model._model) == saved


class Life(RuleBasedStateMachine):
    """Whatever is done to a model, it equals one fitted on the rows that it should hold."""

    def __init__(self):
        super().__init__()
        self.rows = [(dict.fromkeys(COLUMNS), "a")]
        self.model = fit(self.rows)

    @rule(rows=rows)
    def learn(self, rows):
        self.model.partial_fit(*unzipped(rows))
        self.rows += rows

    @rule(example=example)
    def predict_then_learn_one(self, example):
        self.model.predict_proba_one(example[0])
        self.model.learn_one(*example)
        self.rows.append(example)

    @precondition(lambda self: len(self.rows) > 1)
    @rule(random=st.randoms(use_true_random=False))
    def unlearn(self, random):
        random.shuffle(self.rows)
        kept = random.randrange(1, len(self.rows))
        self.model.unlearn(*unzipped(self.rows[kept:]))
        del self.rows[kept:]

    @rule(rows=rows, swap=st.booleans())
    def merge(self, rows, swap):
        self.model = merge(*[self.model, fit(rows)][:: -1 if swap else 1])
        self.rows += rows

    @rule()
    def save_and_load(self):
        with tempfile.TemporaryDirectory() as folder:
            self.model.save(Path(folder, "model.tally"))
            self.model = load(Path(folder, "model.tally"))

    @invariant()
    def equals_a_refit(self):
        assert_equal(self.model, fit(self.rows), self.rows)


TestLife = Life.TestCase
TestLife.settings = settings(max_examples=20, stateful_step_count=12)


@pytest.mark.parametrize("draw", ["normal", "lognormal", "timestamps"])
def test_a_grid_that_must_coarsen_still_merges_exactly(draw):
    rng = np.random.default_rng(0)
    x = (
        rng.uniform(1.7e9, 1.7e9 + 1e5, 9000)
        if draw == "timestamps"
        else getattr(rng, draw)(0, 5, 9000)
    )
    X, y = np.sort(x)[:, None], rng.integers(0, 3, len(x))
    whole = NaiveBayes().fit(X, y)
    cuts = [10, 500, 4000]
    shards = map(NaiveBayes.fit, iter(NaiveBayes, None), np.split(X, cuts), np.split(y, cuts))
    assert merge(*shards)._model.tally == whole._model.tally
    assert NaiveBayes().fit(X[::-1], y[::-1])._model.tally == whole._model.tally
    assert 512 <= len(whole._model.tally.of(0).cells) <= 1024


def test_unlearning_everything_leaves_a_model_that_can_learn_again(T):
    model = NaiveBayes().fit(*T).unlearn(*T)
    with pytest.raises(ValueError, match="holds no rows"):
        model.predict(T[0])
    assert model.partial_fit(*T)._model.tally == NaiveBayes().fit(*T)._model.tally


def test_unlearning_that_would_lose_all_precision_is_refused():
    model = NaiveBayes(kinds="gaussian").fit([[1.0], [2.0], [1e18]], list("AAA"))
    with pytest.raises(ValueError, match="lose all precision"):
        model.unlearn([[1e18]], ["A"])


@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize("outlier", 10.0 ** np.arange(2, 16))
def test_unlearning_an_outlier_is_refused_or_leaves_the_curves(offset, outlier):
    X, y = np.array([[1.0], [2], [5], [7]]) + offset, list("AABB")
    model = NaiveBayes(kinds="gaussian").fit(X, y).partial_fit([[offset + outlier]], ["A"])
    try:
        model.unlearn([[offset + outlier]], ["A"])
    except ValueError:
        assert outlier > 1e5
    else:
        assert model.tables()[0].statistics["std"] == pytest.approx({"A": 0.5, "B": 1}, rel=0.01)


def test_a_gaussian_column_left_constant_says_nothing():
    model = NaiveBayes(kinds="gaussian").fit([[0.1], [2.5], [100], [0.1]], list("AAAB"))
    model.unlearn([[2.5], [100]], list("AA")).partial_fit([[0.1]], ["A"])
    assert model.predict_proba([[0.1], [7]])[:, 0] == pytest.approx([2 / 3, 2 / 3])


def test_an_overdraft_names_the_value(T):
    with pytest.raises(ValueError, match=r"column 'colour', class 'B' has not learnt 'red'"):
        NaiveBayes().fit(*T).unlearn([{"colour": "red", "size": "L"}], ["B"])


def test_merging_leaves_its_inputs_alone(T):
    a, b = NaiveBayes().fit(*T), NaiveBayes().fit(*T)
    merge(a, b).partial_fit([{"colour": "pink", "size": "S"}], ["A"])
    assert a._model.tally == b._model.tally == NaiveBayes().fit(*T)._model.tally


def test_models_that_count_differently_do_not_merge(D):
    with pytest.raises(ValueError, match=r"Text\(ngrams=2\) against 'text'.*same kinds"):
        merge(NaiveBayes().fit(*D), NaiveBayes(kinds=Text(ngrams=2)).fit(*D))


def test_merging_takes_scoring_settings_from_the_first(T):
    with pytest.warns(UserWarning, match=r"settings of model 2 differ \(m\)"):
        merged = merge(NaiveBayes(m=1).fit(*T), NaiveBayes(m=5).fit(*T))
    doubled = NaiveBayes(m=1).fit(*T, sample_weight=[2] * 5)
    assert merged.predict_proba(T[0]) == pytest.approx(doubled.predict_proba(T[0]))


def test_a_column_is_decided_when_its_first_value_comes():
    early, late = pd.DataFrame({"a": ["x", "y"], "b": None}), pd.DataFrame({"a": "x", "b": [1, 2]})
    whole = NaiveBayes().fit(pd.concat([early, late]), list("ABAB"))
    first, second = (NaiveBayes().fit(X, list("AB")) for X in (early, late))
    for model in (merge(first, second), first.partial_fit(late, list("AB"))):
        assert model.kinds_ == {"a": "categorical", "b": "numeric"}
        assert model._model.tally == whole._model.tally
