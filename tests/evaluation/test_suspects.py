"""Wrong labels: the ranking is that of really leaving each row out."""

import json
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from benchmarks.verdicts import WORLDS
from tallybayes import NaiveBayes, NaiveBayesCV, suspects
from tallybayes.errors import InputError
from tests.support import run


def flipped_rows(n_rows):
    """A number, a category and a text that each hint at the class, with 5% of labels wrong."""
    random = np.random.default_rng(0)
    truth = random.integers(3, size=n_rows)
    words = 5 * truth[:, None] + random.integers(7, size=(n_rows, 4))
    X = pd.DataFrame(
        {
            "size": random.normal(2 * truth),
            "colour": np.array([*"pqrs"])[truth + random.integers(2, size=n_rows)],
            "note": [" ".join(f"w{word}" for word in row) for row in words],
        }
    )
    wrong = random.choice(n_rows, n_rows // 20, replace=False)
    truth[wrong] = (truth[wrong] + 1) % 3
    return X, np.array([*"abc"])[truth], wrong


KINDS = {"size": "gaussian", "note": "text"}


@pytest.mark.parametrize("options", [{}, {"priors": "uniform", "column_weights": {"note": 0.5}}])
def test_the_probabilities_are_those_of_refitting_without_each_row(options):
    X, y, _ = flipped_rows(60)
    found = suspects(NaiveBayes(kinds=KINDS, **options).fit(X, y), X, y)
    assert sorted(found.rows) == list(range(60))
    assert (np.diff(found.lifts) >= 0).all()
    for row in found.to_arrow().to_pylist():
        others = X.index != row["row"]
        without = NaiveBayes(kinds=KINDS, **options).fit(X[others], y[others])
        expected = without.predict_proba_one(X.iloc[row["row"]].to_dict())
        assert (row["label"], row["predicted"]) == (y[row["row"]], max(expected, key=expected.get))
        # Leave-one-out terms are held in single precision.
        assert row["probability"] == pytest.approx(expected[row["label"]], rel=1e-3)
        assert row["predicted_probability"] == pytest.approx(max(expected.values()), rel=1e-3)


@pytest.mark.parametrize("estimator", [NaiveBayes, NaiveBayesCV])
def test_flipped_labels_come_first(estimator):
    X, y, wrong = flipped_rows(1000)
    found = suspects(estimator(kinds={"note": "text"}).fit(X, y), X, y)
    assert np.isin(found.rows[: len(wrong)], wrong).mean() > 0.9
    assert found.n_disputed == (found.labels != found.predicted).sum()


def test_a_stream_with_a_limit_gives_the_head_of_the_ranking():
    X, y, _ = flipped_rows(500)
    model = NaiveBayes(kinds=KINDS).fit(X, y)
    whole = suspects(model, X, y)
    head = suspects(model, (X[start:][:70] for start in range(0, 500, 70)), y, limit=25)
    assert head.rows.tolist() == whole.rows[:25].tolist()
    assert str(head) == str(whole)


def test_rows_of_no_weight_keep_their_positions():
    X, y, weights = [["u"]] * 4 + [["v"]] * 3, [*"aaabbbb"], [0, 2, 2, 1, 1, 1, 1]
    found = suspects(NaiveBayes().fit(X, y, weights), X, y, weights)
    assert (found.rows[0], found.n_rows) == (3, 6)


def test_a_label_that_one_row_has_is_most_suspect():
    X, y = [["u"], ["u"], ["v"], ["v"], ["u"]], ["yes", "yes", "no", "no", "yse"]
    found = suspects(NaiveBayes().fit(X, y), X, y)
    assert (found.rows[0], found.probabilities[0], found.predicted[0]) == (4, 0, "yes")
    assert "cannot be checked: 'yse'" in str(found)
    assert suspects(NaiveBayes().fit(X[:1], y[:1]), X[:1], y[:1]).probabilities.tolist() == [1]


def test_a_sparse_matrix():
    X, y = sparse.csr_matrix([[3, 0]] * 4 + [[0, 3]] * 4), [0, 0, 1, 0, 1, 1, 1, 1]
    found = suspects(NaiveBayes().fit(X, y), X, y)
    assert (found.rows[0], found.predicted[0]) == (2, 0)


def test_mistakes_are_named():
    X, y, _ = flipped_rows(100)
    model = NaiveBayes(kinds=KINDS).fit(X[:50], y[:50])
    for rows, labels in ((X[50:], y[50:]), (X[:50], ["z"] * 50)):
        with pytest.raises(InputError, match="has not learnt all these rows"):
            suspects(model, rows, labels)
    with pytest.raises(InputError, match="no labelled rows"):
        suspects(model, X[:0], y[:0])
    with pytest.raises(InputError, match="limit is 0"):
        suspects(model, X[:50], y[:50], limit=0)


def test_users_text_stays_text():
    X, y = [["<i>\x1b"], ["x"]] * 3, ["<b>", "no"] * 3
    found = suspects(NaiveBayes().fit(X, y), X, y)
    page = ElementTree.fromstring(found._repr_html_())
    assert not {"b", "i"} & {element.tag for element in page.iter()}
    for shown in ("".join(page.itertext()), str(found)):
        assert r"<i>\x1b" in shown


def test_the_command(tmp_path):
    X, y, wrong = flipped_rows(200)
    labels = np.where(X.index == 0, None, np.searchsorted([*"abc"], y))
    X.assign(label=labels).to_csv(path := tmp_path / "rows.csv", index=False)
    run("train", path, "-t", "label", "--kind", "note=text", "-o", model := tmp_path / "m.tally")

    found = json.loads(run("suspects", model, path, "--json").stdout)
    assert (found["n_rows"], sorted(found["rows"])) == (199, list(range(1, 200)))
    assert set(found["rows"][:5]) <= set(wrong)
    assert found["labels"] == labels[found["rows"]].tolist()
    *_, first, _ = run("suspects", model, path, "--limit", "2").stdout.splitlines()
    assert first.startswith(f"{found['rows'][0] + 1} ")
    assert X["note"][found["rows"][0]] in first


def test_a_row_with_a_survey_weight_is_left_out_whole():
    X, y, _ = flipped_rows(60)
    X, weights = X[["colour", "note"]], np.random.default_rng(0).integers(50, 150, 60)
    kinds = {"note": "text"}
    found = suspects(NaiveBayes(kinds=kinds).fit(X, y, weights), X, y, weights, limit=5)
    for row, label, probability in zip(found.rows, found.labels, found.probabilities, strict=True):
        others = X.index != row
        without = NaiveBayes(kinds=kinds).fit(X[others], y[others], weights[others])
        expected = without.predict_proba_one(X.iloc[row])[label]
        assert probability == pytest.approx(expected, rel=1e-4)  # Terms are in single precision.


def test_a_count_in_a_frequency_table_loses_one_row():
    X, y, counts = [["u"], ["u"], ["v"], ["v"]], [*"abab"], [30, 10, 10, 30]
    found = suspects(NaiveBayes(m=0).fit(X, y, counts), X, y, counts)
    assert found.probabilities == pytest.approx([9 / 39, 9 / 39, 29 / 39, 29 / 39])
    # P(u | b) is 9/39 without the row, and P(u | a) is 30/40. Six imagined rows join b's 39.
    lift = 9 / 39 / ((9 / 39 + 30 / 40) / 2)
    assert found.lifts[0] == pytest.approx((39 * lift + 6) / 45)


@pytest.mark.parametrize("estimator", [NaiveBayes, NaiveBayesCV])
@pytest.mark.parametrize("rare", [[f"once {i}" for i in range(25)], ["rare"] * 25], ids=["1", "4%"])
@pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")
def test_wrong_labels_come_before_right_ones_of_rare_classes(estimator, rare):
    random = np.random.default_rng(0)
    truth = np.arange(625) % 2
    X = pd.DataFrame({"x": random.normal(4 * truth), "z": random.normal(4 * truth)})
    y = np.array(["ab"[c] for c in truth[:600]] + rare)
    y[:5] = list("babab")
    found = suspects(estimator().fit(X, y), X, y)
    assert sorted(found.rows[:5]) == [0, 1, 2, 3, 4]
    assert 5 <= found.n_suspect <= 10


@pytest.mark.parametrize("seed", range(6))
def test_no_right_label_of_a_small_class_comes_before_a_plainly_wrong_one(seed):
    truth = np.arange(625) % 2
    X = np.random.default_rng(seed).normal(4 * truth, size=(2, 625)).T
    y = np.array([*"babab", *("ab"[c] for c in truth[5:600]), *["rare"] * 25])
    found = suspects(NaiveBayesCV().fit(X, y), X, y)
    # The true log odds of b. A row that falls between the classes is not plainly either.
    plain = np.flatnonzero(abs(4 * X[:5].sum(axis=1) - 16) > 5)
    assert set(plain) <= set(found.rows[:5])
    assert "rare" not in found.labels[: found.n_suspect]


@pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")
def test_the_table_is_rounded_and_sets_apart_the_rows_that_stand_out():
    X = pd.DataFrame({"x": np.repeat([1 / 3, 1234567.891], 100), "code": "1.23456789x"})
    y = ["b", *"a" * 99, *"b" * 100]
    text = str(suspects(NaiveBayes(kinds={"code": "categorical"}).fit(X, y), X, y))
    first, rest = text.split("do not stand out")
    assert "P(label)" in first
    assert "P(predicted)" in first
    assert first.count("0.333333, 1.23456789x") == 1
    assert rest.count("1.23456789x") == 19


def test_after_decay_the_error_says_how_to_go_on():
    X, y, _ = flipped_rows(100)
    model = NaiveBayes(kinds=KINDS).fit(X, y).decay(0.5)
    with pytest.raises(InputError, match="After decay"):
        suspects(model, X, y)
    assert suspects(model, X, y, 0.5).n_rows == 100


@pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")
def test_simulated_suspects_are_right_in_both_directions():
    world = WORLDS["a class of 20%"]
    assert world.wrongly_suspect(1000, 1) <= 0.05
    assert min(world.wrong_labels_found(1.05)) >= 0.8
