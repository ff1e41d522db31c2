"""What reads a term's shape: a table with any number of axes, and an error for what it cannot."""

import sqlite3
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
from scipy.special import softmax

from tallybayes import NaiveBayes, drift, plot, report
from tallybayes.errors import InputError
from tallybayes.model.scorer import Scorer
from tallybayes.terms import Intervals, Lookup

X = {"a": list("xyxy"), "b": list("pqrp"), "n": [1.0, 2.0, 3.0, 4.0]}
Y = list("ABBA")
NEW = {"a": ["x", "y", None, "new"], "b": ["r", "p", "q", "q"], "n": [1.0, 9.0, 9.0, None]}
INDICES = [1, 2, 0, 3], [3, 1, 2, 2], [1, 2, 2, 0]  # Of those rows on each axis.


def describe_as(monkeypatch, columns, shape):
    describe = Scorer.describe

    def replaced(scorer, key):
        own = describe(scorer, key)
        return shape if own.columns == columns else own

    monkeypatch.setattr(Scorer, "describe", replaced)


@pytest.fixture
def three_axes(monkeypatch):
    """A model whose pair is described as a table of three columns, and its probabilities."""
    kinds = {"a": "categorical", "b": "categorical", "n": "numeric"}
    plain = NaiveBayes(kinds=kinds).fit(X, Y)
    model = NaiveBayes(kinds=kinds, pairs=[("a", "b")]).fit(X, Y)
    a, b = (plain._model.scorer.describe_column(name).axes[0] for name in "ab")
    assert (a.labels(), b.labels()) == (["x", "y"], ["p", "q", "r"])
    logs = np.random.default_rng(0).normal(size=(4, 5, 4, 2))
    axes = a, b, Intervals("n", "number", np.array([2.5]))
    describe_as(monkeypatch, ("a", "b"), Lookup(axes, logs, np.ones_like(logs), False))
    with pytest.warns(UserWarning, match="never seen"):
        return model, softmax(plain.predict_joint_log_proba(NEW) + logs[INDICES], axis=1)


def test_sql_scores_a_table_of_three_axes(three_axes):
    model, expected = three_axes
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE new (a, b, n)")
    database.executemany("INSERT INTO new VALUES (?, ?, ?)", zip(*NEW.values(), strict=True))
    rows = database.execute(model.to_sql("new", "sqlite")).fetchall()
    database.close()
    np.testing.assert_allclose([row[1:] for row in rows], expected)


def test_onnx_scores_a_table_of_three_axes(three_axes, tmp_path):
    model, expected = three_axes
    model.to_onnx(tmp_path / "model.onnx")
    inputs = {name: np.array([[x or ""] for x in NEW[name]], object) for name in "ab"}
    inputs["n"] = np.array(NEW["n"], float)[:, None]
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    np.testing.assert_allclose(session.run(["probabilities"], inputs)[0], expected)


@pytest.mark.parametrize(
    "use",
    [
        lambda model, path: model.to_sql("rows"),
        lambda model, path: model.to_onnx(path),
        lambda model, path: model.feature_importances_,
        lambda model, path: drift(model, X),
        lambda model, path: plot.nomogram(model),
        lambda model, path: report.write(model, path),
    ],
    ids=["sql", "onnx", "importance", "drift", "nomogram", "report"],
)
def test_an_unknown_shape_is_refused_by_its_column(use, monkeypatch, tmp_path):
    model = NaiveBayes().fit(X, Y)
    describe_as(monkeypatch, ("b",), SimpleNamespace(columns=("b",)))
    with pytest.raises(InputError, match="The term of 'b' cannot be"):
        use(model, tmp_path / "out")
