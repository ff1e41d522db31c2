"""The vector kind: its formula, its laws, its inference, and its place in everything else."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx  # noqa: PT013
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss

from tallybayes import NaiveBayes, NaiveBayesCV, Vector, drift, merge, optimality, read_table
from tallybayes.cli import app
from tallybayes.kinds.vector.discriminant import Discriminant
from tallybayes.kinds.vector.moments import Moments

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def draw(n, seed=0, width=5):
    """Three classes of correlated vectors, which are the same for any seed."""
    fixed, random = np.random.default_rng(99), np.random.default_rng(seed)
    mixing, means = fixed.normal(size=(width, width)), fixed.normal(size=(3, width))
    y = np.arange(n) % 3
    return random.normal(size=(n, width)) @ mixing + means[y], y


def fit(vectors, y, weights=None, **parameters):
    return NaiveBayes(**parameters).fit({"v": list(vectors)}, y, weights)


def assert_same(a, b, probes):
    assert a.classes_.tolist() == b.classes_.tolist()
    # Sums in another order round differently.
    assert a.predict_proba({"v": probes}) == approx(b.predict_proba({"v": probes}), abs=1e-7)


def test_the_term_by_hand():
    # The centre is (4, 0), so the means 2 and 6 shrink to 8/3 and 16/3. The scatter is diag(4, 0)
    # and s² = 20/8, so with m = 2 the first variance is (4 + 5)/(4 + 2) = 3/2.
    model = fit([[1.0, 0], [3, 0], [5, 0], [7, 0]], list("AABB"))
    log_odds = ((3 - 16 / 3) ** 2 - (3 - 8 / 3) ** 2) / 2 / (3 / 2)
    assert model.predict_proba_one({"v": [3, 0]})["A"] == approx(1 / (1 + np.exp(-log_odds)))
    assert model.predict_proba_one({"v": None})["A"] == 0.5


def test_without_shrinkage_it_is_linear_discriminant_analysis():
    X, y = draw(90)
    model = fit(X, y, kinds=Vector(m=1e-9, unit=1e-9))
    peer = LinearDiscriminantAnalysis(solver="lsqr").fit(X, y)
    assert model.predict_proba({"v": X}) == approx(peer.predict_proba(X), abs=1e-6)


def test_leaving_a_row_out_equals_a_refit_about_the_same_centre():
    X, y = draw(10)
    y, weights, m = np.append(y[:-1], 3).astype(np.int32), np.linspace(0.5, 3, 10), 2.0
    whole, amounts = Moments.of(X, y, weights, 4), np.minimum(weights, [1] * 9 + [9])
    found = Discriminant(whole, m, 1.0).left_out_distances(X, y, amounts)
    for i, x in enumerate(X):
        rest = Moments.of(X, y, weights - amounts * (np.arange(10) == i), 4)
        means = (rest.counts[:, None] * rest.means + whole.centre) / (rest.counts[:, None] + 1)
        covariance = (rest.scatter + m * whole.variance * np.eye(5)) / (weights.sum() + m)
        assert found[i] == approx([d @ np.linalg.solve(covariance, d) for d in x - means])


@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize("cut", [1, 2, 11])
def test_the_laws(cut, offset):
    X, y = draw(12)
    X += offset
    cells = [None if i == 4 else x for i, x in enumerate(X)]
    a, b = (cells[:cut], y[:cut]), (cells[cut:], y[cut:])
    whole = fit(cells, y)
    assert_same(merge(fit(*b), fit(*a)), whole, X)
    assert_same(fit(*a).partial_fit({"v": b[0]}, b[1]), whole, X)
    assert_same(fit(*b).learn_one({"v": X[0]}, 0), fit([*b[0], X[0]], [*b[1], 0]), X)
    assert_same(fit(cells, y).unlearn({"v": b[0]}, b[1]), fit(*a), X)
    times = np.arange(12) % 4
    assert_same(fit(X, y, times), fit(X.repeat(times, axis=0), y.repeat(times)), X)
    assert_same(fit(X, y).decay(0.25), fit(X, y, np.full(12, 0.25)), X)
    copy = pickle.loads(pickle.dumps(whole))
    assert copy.predict_proba({"v": X}).tolist() == whole.predict_proba({"v": X}).tolist()


def test_vectors_that_were_not_learnt_cannot_be_unlearnt():
    X, y = draw(12)
    model = fit(X, y)
    with pytest.raises(ValueError, match="has not learnt such vectors"):
        model.unlearn({"v": X[:1] + 50}, y[:1])
    assert_same(model, fit(X, y), X)
    with pytest.raises(ValueError, match="lose all precision"):
        model.partial_fit({"v": X[:1] * 1e9}, y[:1]).unlearn({"v": X[:1] * 1e9}, y[:1])


def test_constant_vectors_say_nothing():
    assert fit([[0.1, 0.7]] * 5, list("AAABB")).predict_proba_one({"v": [9, 1]})["A"] == approx(0.6)


@pytest.mark.parametrize(
    "frame",
    [
        lambda X: pd.DataFrame({"v": list(X)}),
        lambda X: pd.DataFrame({"v": X.tolist()}),
        lambda X: [{"v": tuple(x)} for x in X],
        lambda X: pl.DataFrame({"v": X}),
        lambda X: pl.DataFrame({"v": X.tolist()}),
        lambda X: pa.table({"v": pa.array([None, *X.tolist()], pa.list_(pa.float32(), 5))[1:]}),
        lambda X: {"v": X},
    ],
)
def test_every_storage_gives_the_same_tuned_model(frame):
    X, y = draw(60)
    X = X.astype(np.float32)
    model = NaiveBayesCV().fit(frame(X), y)
    assert isinstance(model.kinds_["v"], Vector)
    assert_same(model, NaiveBayesCV().fit({"v": X.tolist()}, y), X)


def test_short_or_ragged_lists_of_whole_numbers_stay_categories():
    X = {"version": [(1, 2), (1, 3)] * 2, "ids": [[1], [2, 3]] * 2, "int8": [[*range(16)]] * 4}
    kinds = NaiveBayes().fit(X, list("abab")).kinds_
    assert kinds == {"version": "categorical", "ids": "categorical", "int8": "vector"}


@pytest.mark.parametrize("estimator", [NaiveBayes, NaiveBayesCV])
@pytest.mark.parametrize("row", [0, 7])
@pytest.mark.parametrize(
    ("cell", "problem"),
    [
        ([1.0, 2.0], "2 numbers, where others have 5"),
        ([], "0 numbers"),
        ([1, 2, np.nan, 4, 5], "nan among"),
        ([1, 2, None, 4, 5], "nan among"),
        ([1, 2, -np.inf, 4, 5], "-inf among"),
        ("soon", "'soon'"),
    ],
)
def test_a_bad_vector_is_named_by_its_row(estimator, row, cell, problem):
    X, y = draw(30)
    cells = [cell if i == row else x for i, x in enumerate(X)]
    for call in (estimator().fit, fit(X, y).partial_fit, lambda X_, _: fit(X, y).predict(X_)):
        with pytest.raises(ValueError, match=f"'v' holds vectors, but row {row} has {problem}"):
            call({"v": cells}, y)


def test_rows_of_another_length_are_refused_whole():
    model, (X, y) = fit(*draw(9)), draw(9, width=4)
    with pytest.raises(ValueError, match="5 numbers"):
        model.partial_fit({"v": X}, y)
    assert model.class_count_.sum() == 9


def test_it_is_tuned_beside_other_columns():
    def table(n, seed):
        X, y = draw(n, seed, width=40)
        random = np.random.default_rng(seed)
        hint = np.where(random.random(n) < 0.5, y, random.integers(3, size=n)).astype(str)
        return {"v": X[:, :8], "noise": random.normal(size=(n, 60)), "hint": hint}, y

    (X, y), (new, truth) = table(600, 0), table(3000, 1)
    model = NaiveBayesCV().fit(X, y)
    loss = log_loss(truth, model.predict_proba(new))
    for name in ("v", "hint"):
        assert loss < log_loss(truth, NaiveBayesCV().fit({name: X[name]}, y).predict_proba(new))
    assert model.feature_importances_[1] < 0.1 < model.feature_importances_[0]
    same = NaiveBayes(**model.best_params_).fit(X, y)
    assert same.predict_proba(new) == approx(model.predict_proba(new))


def test_explanations_add_up_and_exports_say_that_they_cannot_hold_it(tmp_path):
    X, y = draw(30)
    model = fit(X, y)
    explanation = model.explain({"v": X[0]})
    (term,) = explanation.terms
    assert term.log_factors[1] + np.log(1 / 3) == approx(explanation.log_scores[1])
    assert model.predict_table({"v": X}, reasons=1)["reason_1"][0].as_py().startswith("v as a")
    assert "vectors of 5 numbers" in str(model.tables())
    with pytest.raises(ValueError, match="'v' is a vector"):
        fit(X, y % 2).scorecard()
    for export in (lambda: model.to_sql("t"), lambda: model.to_onnx(tmp_path / "m.onnx")):
        with pytest.raises(ValueError, match="'v' cannot be scored in"):
            export()


def test_the_audit_s_other_learners_read_it():
    X, y = draw(90)
    found = optimality.audit({"v": X}, y)
    assert "not measured for the vectors in 'v'" in str(found)


def test_drift_is_found_in_another_scale_or_mix_but_not_in_new_rows():
    model, (X, y) = NaiveBayesCV().fit({"v": draw(300)[0]}, draw(300)[1]), draw(300, 1)
    assert [drift(model, {"v": draw(200, seed)[0]}).drifted for seed in range(1, 9)] == [[]] * 8
    for new in (X + 2, X * 3, X * 0, X[y == 0], [*X[:150], *[None] * 150]):
        assert drift(model, {"v": new}).drifted == ["v"]


@pytest.mark.parametrize("name", ["v.csv", "arrays.csv", "v.jsonl", "v.parquet"])
def test_files_give_the_model_that_frames_do(name, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    X, y = draw(30, width=12)
    cells = [None, *X.round(4)[1:]]
    lists = [None, *X.round(4)[1:].tolist()]
    frame = pd.DataFrame({"v": cells if name == "arrays.csv" else lists, "y": y})
    if name.endswith("csv"):
        frame.to_csv(name, index=False)
    elif name.endswith("jsonl"):
        frame.to_json(name, orient="records", lines=True)
    else:
        frame.to_parquet(name)
    assert read_table(name)["v"].to_pylist() == lists
    assert app.run(["train", name, "-t", "y", "--plain", "-o", "m.tally"]) == 0
    capfd.readouterr()
    assert app.run(["predict", "m.tally", name, "--json"]) == 0
    found = [row["p_0"] for row in json.loads(capfd.readouterr().out)]
    assert found == approx(fit(cells, y).predict_proba({"v": cells})[:, 0])


def test_a_file_s_shortened_vector_is_named_by_its_line(tmp_path):
    (path := tmp_path / "v.csv").write_text("v,y\n[0.1 0.2 0.3],a\n[0.1 ... 0.3],b\n")
    with pytest.raises(ValueError, match=r"line 3 has '\.\.\.'"):
        read_table(path)
    path.write_text('band,y\n"[0.5, 1.5]",a\n"[1.5, 2.5]",b\n')
    assert read_table(path)["band"].type == pa.string()
