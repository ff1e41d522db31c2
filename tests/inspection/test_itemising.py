import html
import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from scipy import sparse
from sklearn.base import clone

from tallybayes import NaiveBayes, Numeric, Pair, TallybayesWarning, Text, UnseenValueWarning
from tallybayes.inspection.odds import factor
from tallybayes.inspection.reasons import reasons
from tallybayes.model import as_model
from tests.samples import HOSTILE, hostile

TEXTS, LABELS = ["cheap pills", "cheap cheap offer", "team offer"], ["spam", "spam", "ham"]


def reasons_for(model, X, k):
    chosen = model.predict_proba(X).argmax(axis=1)
    return [list(row) for row in zip(*reasons(as_model(model), X, chosen, k), strict=True)]


def test_contributions_add_up_to_the_scores(mixed):
    model, X, _ = mixed
    parts = model.contributions(X)
    assert parts.columns == [*X.columns, *(model.pairs or ())]
    assert not parts["id"].any()
    total = parts.baseline + np.asarray(parts).sum(axis=1)
    assert total == approx(model.predict_joint_log_proba(X), abs=1e-11)
    assert model.contributions(X[:0]).values.shape == (0, len(parts.columns), 3)


def test_contributions_are_the_textbook_fractions(weather):
    model = NaiveBayes(m=0).fit(*weather)
    with pytest.warns(UnseenValueWarning):
        parts = model.contributions([["overcast", "cool", None, "gale"]])
    expected = [[0, 4 / 9], [1 / 5, 3 / 9], [1, 1], [1, 1]]
    assert np.exp(parts.values[0]) == approx(np.array(expected))
    assert np.exp(parts.baseline) == approx([5 / 14, 9 / 14])


def test_importance_is_the_mean_move_in_probability():
    X = [["red", "S"], ["red", "L"], ["blue", "S"], ["blue", "L"], ["green", "L"]]
    model = NaiveBayes(m=0).fit(X, list("AAABB"))
    colour = (2 * abs(1 - 0.6) + 2 * abs(0.5 - 0.6) + abs(0 - 0.6)) / 5
    size = (2 * abs(1 - 0.6) + 3 * abs(1 / 3 - 0.6)) / 5
    assert model.feature_importances_ == approx(np.array([colour, size]) / (colour + size))


def test_importance_agrees_with_scoring_the_training_rows(mixed):
    model, X, y = mixed
    model = clone(model).set_params(pairs=None).fit(X, y)
    parts, moves = model.contributions(X), {}
    before = np.exp(parts.baseline) / np.exp(parts.baseline).sum()
    for column in parts.columns:
        after = np.exp(parts.baseline + parts[column])
        moves[column] = np.abs(after / after.sum(axis=1, keepdims=True) - before).sum(axis=1).mean()
    found = dict(zip(X.columns, model.feature_importances_, strict=True))
    assert sum(found.values()) == approx(1)
    # A tally has only the curves of a Gaussian column, and only the average of a class's texts.
    scale = moves["plan"] / found["plan"]
    assert moves["note"] / 2 < found.pop("note") * scale < moves["note"] * 1.1
    assert found.pop("height") * scale == approx(moves["height"], rel=0.1)
    for name, share in found.items():
        assert share * scale == approx(moves[name], abs=1e-12)


@pytest.mark.parametrize("kind", ["numeric", "gaussian", "categorical"])
def test_signal_outranks_noise_and_constants_get_nothing(kind):
    random = np.random.default_rng(1)
    y = random.integers(2, size=2000)
    X = np.round([random.normal(shift * y) for shift in (0, 2, 0.7)] + [0 * y]).T
    importances = NaiveBayes(kinds=kind).fit(X, y).feature_importances_
    assert np.argsort(-importances).tolist() == [1, 2, 0, 3]
    assert importances[3] == 0
    assert not NaiveBayes(kinds=kind).fit(X, 0 * y).feature_importances_.any()


def test_a_pair_counts_for_what_it_adds():
    bits = [[a, b, c] for a in "01" for b in "01" for c in "01"] * 50
    xor = NaiveBayes(pairs=[(0, 1)]).fit(bits, [a != b for a, b, _ in bits])
    assert xor.feature_importances_ == approx([0.5, 0.5, 0])
    # Two copies of one column, whose pair only undoes the double counting.
    X, y = [[a, a, c] for a, _, c in bits], [row.count("1") > 1 for row in bits]
    assert NaiveBayes(pairs=[(0, 1)]).fit(X, y).feature_importances_ == approx([1 / 3] * 3)


def test_a_pair_gets_nothing_for_what_finer_bins_or_a_view_tell_already():
    # The label is whether x is odd. The pair's two bins of x give it too, but only with z.
    x = np.tile([0, 1, 2, 3], 100)
    X, y = {"x": x, "z": (x == 1) | (x == 2)}, x % 2
    model = NaiveBayes(m=0, kinds={"x": Numeric(4, "width")}, pairs=[Pair("x", "z", (1.5,))])
    with pytest.warns(TallybayesWarning, match="label can be read"):
        assert model.fit(X, y).feature_importances_ == approx([1, 0])
    # Three equally good columns that act as codes. The pair only undoes double counting.
    bits = np.array([[a, b, c] for a in (0, 1) for b in (0, 1) for c in (0, 1)] * 50)
    X, y = bits[:, [0, 0, 2]], bits.sum(axis=1) > 1
    weights = dict.fromkeys(range(3), 0)
    model = NaiveBayes(kinds=Numeric(codes=1), column_weights=weights, pairs=[(0, 1)])
    assert model.fit(X, y).feature_importances_ == approx([1 / 3] * 3)


def test_a_sparse_matrix_has_an_importance_for_each_word():
    X = sparse.csr_array([[5, 0, 2, 0], [0, 5, 2, 0]])
    assert NaiveBayes().fit(X, [0, 1]).feature_importances_ == approx([0.5, 0.5, 0, 0])


def test_reasons_name_words_and_put_those_against_last():
    model = NaiveBayes(kinds=Text()).fit(pd.DataFrame({"body": TEXTS}), LABELS)
    # Spam against ham: cheap (4/9) / (1/6), pills (2/9) / (1/6), team (1/9) / (2/6).
    X = pd.DataFrame({"body": ["team cheap zebra pills cheap", None]})
    cheap, pills = "body has cheap (×7.1 for spam)", "body has pills (×1.3 for spam)"
    team = "body has team (×3.0 for ham)"
    assert reasons_for(model, X, 4) == [[cheap, pills, team, None], [None] * 4]
    assert reasons_for(model, X[1:], 1) == [[None]]


def test_reasons_are_the_explanations_strongest_terms(mixed):
    model, X, _ = mixed
    for row, given in zip(X[:40].to_dict("records"), reasons_for(model, X[:40], 3), strict=True):
        explanation = model.explain(row)
        best, competitor, _ = sorted(model.classes_, key=lambda c: -explanation.log_scores[c])
        terms = [t for t in explanation.terms if t.column is not None]
        strengths = sorted(
            (t.log_factors[best] - t.log_factors[competitor] for t in terms), reverse=True
        )
        for reason, strength in zip(given, strengths, strict=False):
            if strength > 0.005:
                assert reason.endswith(f"({factor(strength)} for {best} over {competitor})")


def test_a_zero_count_rules_a_class_out(weather):
    model = NaiveBayes(m=0).fit(*weather)
    day = [["overcast", None, None, None]]
    assert reasons_for(model, day, 1) == [["outlook = overcast (rules out no)"]]
    assert math.isclose(model.feature_importances_.sum(), 1)


def test_notebooks_get_tables_in_which_markup_is_text(weather):
    worked = NaiveBayes(m=0).fit(*weather).explain(["sunny", "cool", "high", "true"])._repr_html_()
    assert ">3/5</td>" in worked
    assert f">{486 / 611:.4f}</td>" in worked
    model, rows, _ = hostile()
    for shown in (model.explain(rows[0]), model.tables(), model.tables()[HOSTILE[0]]):
        page = shown._repr_html_()
        assert html.escape(HOSTILE[0]) in page
        assert "<img" not in page
        assert "<!--" not in page
        assert "mathjax_ignore" in page
