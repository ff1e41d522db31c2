"""Numeric(edges=): the user's own bins."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from tallybayes import NaiveBayes, NaiveBayesCV, Numeric, load, merge


def fit(x, y, edges, **options):
    return NaiveBayes(kinds={"x": Numeric(edges=edges, **options)}).fit(pd.DataFrame({"x": x}), y)


def counts(model):
    return [list(row.values()) for row in model.tables()["x"].counts.values()]


def test_a_bin_includes_its_lower_edge():
    model = fit([24, 25, 39, 40, 41, None], list("aabbba"), [25, 40])
    assert counts(model) == [[1, 0], [1, 1], [0, 2]]
    # The priors are equal. The middle bin has (1 + 1)/(2 + 3) against (1 + 1)/(3 + 3).
    assert model.predict_proba_one({"x": 25})["a"] == pytest.approx(6 / 11)


def test_counts_are_exact_where_an_edge_cuts_a_cell_of_the_grid(tmp_path):
    random = np.random.default_rng(0)
    x, y, edges = random.normal(30, 9, 20_000), random.integers(2, size=20_000), [25.01, 30.003]
    bins = np.digitize(x, edges)

    def expected(rows):
        return pd.crosstab(bins[rows], y[rows]).to_numpy().tolist()

    first, rest = slice(500), slice(500, None)
    model = merge(fit(x[first], y[first], edges), fit(x[rest], y[rest], edges))
    model.save(tmp_path / "model.tally")
    assert counts(load(tmp_path / "model.tally")) == expected(slice(None))
    assert counts(model.unlearn(pd.DataFrame({"x": x[rest]}), y[rest])) == expected(first)


def test_a_row_learnt_alone_reaches_its_bin():
    model = fit([1, 30], ["a", "b"], [25])
    model.predict_proba_one({"x": 1})
    model.learn_one({"x": 25}, "a")
    assert counts(model) == [[1, 0], [1, 1]]


def test_edges_may_be_dates_or_end_in_infinities():
    days = [dt.date(2023, 12, 31), dt.date(2024, 1, 1)]
    assert counts(fit(days, ["a", "b"], ["2024-01-01"])) == [[1, 0], [0, 1]]
    assert Numeric(edges=np.array([-np.inf, 25, np.inf])) == Numeric(edges=[25])


def test_tuning_keeps_the_edges():
    x = np.arange(200) % 50
    kind = Numeric(edges=[10, 25], monotone="increasing")
    assert NaiveBayesCV(kinds={"x": kind}).fit({"x": x}, x > 20).best_params_["kinds"]["x"] == kind


def test_models_with_other_edges_do_not_merge():
    with pytest.raises(ValueError, match="count differently"):
        merge(fit([1, 2], ["a", "b"], [25]), fit([1, 2], ["a", "b"], [26]))


@pytest.mark.parametrize("edges", [[40, 25], [25, 25], [None], [np.nan], ["old"], 25])
def test_bad_edges_are_refused(edges):
    with pytest.raises(ValueError, match="dates that rise"):
        Numeric(edges=edges)


def test_edges_clash_with_bins():
    with pytest.raises(ValueError, match="cannot also have 'bins'"):
        Numeric(bins=3, edges=[1])
