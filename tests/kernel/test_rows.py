"""The kernel's shortcut for one dict agrees with the path that batches take."""

import math
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallybayes import NaiveBayes, Numeric, Pair

missing = [None, math.nan]
numbers = st.sampled_from([0, 1, -1, 2.5, np.float64(3), np.float32(4), True, 10**30, *missing])
values = st.sampled_from(["a", "b", "", "\ud800", "a long key of a value", 7, 7.0, 2**70, *missing])
cells = {
    "value": values,
    "flag": st.sampled_from([True, False, np.True_, None]),
    "number": numbers,
    # A million deviations out, the order of adding shows in the fourth decimal.
    "gaussian": numbers.filter(lambda x: x != 10**30),
    "text": st.sampled_from(["cheap pills", "team", "", None]),
}
KINDS = dict(zip(cells, ["categorical", "categorical", "numeric", "gaussian", "text"], strict=True))
labelled = st.lists(st.tuples(st.fixed_dictionaries(cells), st.sampled_from("ABC")), min_size=1)
parameters = st.fixed_dictionaries(
    {
        "m": st.sampled_from([None, 0, 2.5]),
        "p": st.sampled_from(["uniform", "pooled", "classes"]),
        "missing": st.sampled_from(["ignore", "value"]),
        "priors": st.sampled_from(["rows", "uniform"]),
        "column_weights": st.sampled_from([None, {"value": 0.5}, {"value": 0}]),
    }
)


def fit(rows, **parameters):
    return NaiveBayes(**parameters).fit(*map(list, zip(*rows, strict=True)))


def assert_row_equals_batch(model, row, reference):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        (expected,) = reference.predict_proba([row])
        assert list(model.predict_proba_one(row).values()) == pytest.approx(expected, abs=1e-9)


@given(labelled, st.fixed_dictionaries({}, optional=cells), parameters, st.booleans())
def test_scoring(rows, row, parameters, paired):
    pairs = [("value", "flag")] if paired else []
    model = fit(rows, kinds=KINDS, pairs=pairs, **parameters)
    assert_row_equals_batch(model, row, model)


@given(
    labelled, parameters, st.sampled_from([("value", "flag"), ("value", "number"), tuple(cells)])
)
def test_learning_row_by_row(rows, parameters, names):
    rows = [({name: row[name] for name in names}, label) for row, label in rows]
    parameters |= {"kinds": {name: KINDS[name] for name in names}}
    model = fit(rows[:1], **parameters)
    for n, (row, label) in enumerate(rows[1:], 1):
        assert_row_equals_batch(model, row, fit(rows[:n], **parameters))
        model.learn_one(row, label)
    whole = fit(rows, **parameters)
    assert model._model.tally.of("value").content() == whole._model.tally.of("value").content()
    assert_row_equals_batch(model, rows[0][0], whole)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"m": 3, "p": "pooled", "column_weights": {"skewed": 0.5}},
        {"kinds": Numeric(bins=7, smoothing=0.2)},
        {"kinds": Numeric(strategy="probit", gaussian=0.4), "column_weights": {"few": 0.5}},
    ],
    ids=["plain", "pooled", "options", "normal"],
)
def test_a_long_stream_of_numbers_scores_as_a_batch_does(parameters):
    """The stream is long enough for the grid to coarsen and the bins to multiply."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, 2100)
    columns = {
        "normal": np.where(rng.random(2100) < 0.98, rng.normal(y), np.nan),
        "skewed": rng.lognormal(y, 3) * rng.choice([0, 0, 0, 1, 1, 1, np.inf, -np.inf], 2100),
        "few": rng.integers(0, 2 + y),
    }
    rows, y = pd.DataFrame(columns).to_dict("records"), y.tolist()
    labelled = list(zip(rows, y, strict=True))
    model = fit(labelled[:2], **parameters)
    for n, (row, label) in enumerate(labelled[2:], 2):
        model.predict_proba_one(row)
        if n < 10 or n % 150 == 0 or 1999 <= n <= 2002:
            assert_row_equals_batch(model, row, fit(labelled[:n], **parameters))
        model.learn_one(row, label)
    assert model._model.tally == fit(labelled, **parameters)._model.tally


@pytest.mark.parametrize("n_classes", [2, 9])
@pytest.mark.parametrize("smoothing", [None, 0, 1e-4, 1e-3, 0.01, 0.3, 1])
def test_soft_bins_of_any_width_are_redrawn_to_within_rounding(smoothing, n_classes):
    rng = np.random.default_rng(0)
    y = rng.integers(0, n_classes, 3000)
    x = np.where(rng.random(len(y)) < 0.3, 0, rng.normal(y))  # One heavy bin leaves wide gaps.
    labelled = [({"x": value}, label) for value, label in zip(x.tolist(), y.tolist(), strict=True)]
    kinds = Numeric(smoothing=smoothing)
    model = fit(labelled[:-50], kinds=kinds)
    for row, label in labelled[-50:]:
        model.predict_proba_one(row)
        model.learn_one(row, label)
    rows = [row for row, _ in labelled[:100]]
    one_by_one = [list(model.predict_proba_one(row).values()) for row in rows]
    np.testing.assert_allclose(
        one_by_one, fit(labelled, kinds=kinds).predict_proba(rows), rtol=1e-13
    )


@pytest.mark.parametrize("missing", ["ignore", "value"])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_a_stream_with_the_settings_of_a_tuned_model_scores_as_a_batch_does(missing, n_classes):
    rng = np.random.default_rng(0)
    y = np.arange(150) % n_classes
    frame = pd.DataFrame(
        {
            "x": np.where(rng.random(150) < 0.9, rng.normal(y), np.nan),
            "z": rng.poisson(y + np.arange(150) / 30),
            "code": [
                None if rng.random() < 0.1 else f"c{rng.integers(3 + i // 30)}" for i in range(150)
            ],
            "unused": rng.random(150) < 0.5,
        }
    )
    parameters = {
        "m": 2,
        "p": "classes",
        "missing": missing,
        "kinds": {"x": Numeric(strategy="probit", smoothing=0.03, gaussian=0.3), "z": "numeric"},
        "column_weights": {"x": 0.7, "unused": 0},
        "pairs": [
            Pair("x", "z", (-1, 0, 1, 2, 9), (1, 3, 5, 8), weight=0.6, smoothing=0.12),
            Pair("code", "x", None, (0, 0.5, 1, 3), smoothing=0.02, alpha=2),
            Pair("z", "unused", (4,), None, smoothing=0.1),
        ],
    }
    labelled = list(zip(frame.to_dict("records"), y.tolist(), strict=True))
    model = fit(labelled[:40], **parameters)
    for n, (row, label) in enumerate(labelled[40:], 40):
        assert_row_equals_batch(
            model, row, fit(labelled[:n], **parameters) if n % 50 == 0 else model
        )
        model.learn_one(row, label)
    assert model._model.tally == fit(labelled, **parameters)._model.tally


def test_a_number_above_all_those_learnt_is_skipped_in_one_row_too():
    rows = [({"x": float(i), "c": "ab"[i % 2]}, "AB"[i > 6]) for i in range(12)]
    model = fit(rows, kinds={"x": Numeric(beyond="unseen")}, pairs=[("x", "c")])
    assert_row_equals_batch(model, {"x": 99.0, "c": "a"}, model)


def test_a_row_with_a_bad_number_is_not_half_learnt():
    rows = [({"a": 1.5, "b": 2.5}, "A"), ({"a": 2.5, "b": 3.5}, "B")]
    model = fit(rows)
    model.predict_proba_one(rows[0][0])
    with pytest.raises(ValueError, match="many"):
        model.learn_one({"a": 1.5, "b": "many"}, "A")
    assert model._model.tally == fit(rows)._model.tally
