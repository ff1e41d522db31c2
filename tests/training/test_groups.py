"""The default model on rows that come in groups. Each mishap stands beside its mirror image."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from tallybayes import NaiveBayes, NaiveBayesCV, TallybayesWarning, load
from tallybayes.data.examples import FrameExamples
from tallybayes.notes import Notes
from tallybayes.training import LocalSource, PlainParameters
from tallybayes.training.groups import find_groups
from tests.support import run
from tests.training.tables import log_loss, mixed, reviews

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")


def groups_of(X, y, weights=None):
    source = LocalSource(FrameExamples(X, y, weights, Notes()))
    return find_groups(source.sample(PlainParameters().plan(source), 50_000, 0))


def customers(n, seed):
    """Age and score say a little of the label. The rest say nothing, but tell customers apart."""
    rng = np.random.default_rng(seed)
    age, score = rng.integers(18, 80, n), rng.normal(600, 80, n).round()
    X = pd.DataFrame(
        {
            "age": age,
            "income": rng.lognormal(10.5, 0.5, n).round(),
            "score": score,
            "city": rng.choice([f"c{i}" for i in range(30)], n),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
        }
    )
    return X, rng.logistic(size=n) < (age - 49) / 35 + (score - 600) / 130


def orders(X, y, times, seed=0):
    rows = np.repeat(np.arange(len(X)), times)
    amounts = np.random.default_rng(seed).lognormal(3, 1, len(rows)).round(2)
    return X.iloc[rows].assign(amount=amounts).reset_index(drop=True), y[rows]


@pytest.fixture(scope="module")
def strangers():
    return orders(*customers(3000, 1), 1)


@pytest.fixture(scope="module")
def careful(strangers):
    """The loss of a model that was given one row for each customer."""
    return log_loss(NaiveBayesCV().fit(*orders(*customers(300, 0), 1)), *strangers)


def test_ten_orders_each_predict_new_customers_as_one_each_would(strangers, careful, tmp_path):
    X, y = orders(*customers(300, 0), 10)
    with pytest.warns(TallybayesWarning, match="'age', 'income'.*3,000 rows make 300 groups"):
        model = NaiveBayesCV().fit(X, y)
    assert log_loss(model, *strangers) < careful + 0.015
    assert model.score(*orders(*customers(300, 0), 1, seed=5)) > 0.99
    assert model.class_count_.sum() == 3000
    assert "300 groups" in str(model.tables())

    model.save(tmp_path / "model")
    for same in (NaiveBayes(**model.best_params_).fit(X, y), load(tmp_path / "model")):
        assert np.array_equal(same.predict_proba(X), model.predict_proba(X))
    assert NaiveBayesCV().fit(X[::-1], y[::-1]).best_params_ == model.best_params_
    assert log_loss(model.retune(X, y), *strangers) < careful + 0.015


def test_a_sample_of_the_orders_still_shows_the_customers(strangers, careful):
    model = NaiveBayesCV(max_samples=1000).fit(*orders(*customers(600, 0), 10))
    assert log_loss(model, *strangers) < careful + 0.015


def test_customers_whose_labels_only_tend_to_agree(strangers):
    X, y = orders(*customers(300, 0), 10)
    flips = np.random.default_rng(2).random(6000) < 0.15
    model = NaiveBayesCV().fit(X, y ^ flips[:3000])
    assert "300 groups" in str(model.tables())
    assert log_loss(model, strangers[0], strangers[1] ^ flips[3000:]) < np.log(2)
    # The best that can be done for a known customer is the entropy of 15%, which is 0.42.
    assert log_loss(model, X, y ^ flips[3000:]) < 0.5


def test_a_customer_number_alone_shows_the_groups():
    def visits(first, n, times):
        rng = np.random.default_rng(first)
        y = np.repeat(rng.random(n) < 0.5, times)
        numbers = np.repeat(first + np.arange(n), times)
        return pd.DataFrame({"customer": numbers, "x": rng.normal(y)}), y

    model, later = NaiveBayesCV().fit(*visits(0, 200, 8)), visits(200, 3000, 1)
    alone = NaiveBayesCV(kinds={"customer": "ignore"}).fit(*visits(0, 200, 8))
    assert log_loss(model, *later) < log_loss(alone, *later) + 0.015
    assert model.score(*visits(0, 200, 1)) > 0.99


def test_a_subject_number_shows_groups_whose_labels_only_lean():
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(200), 10)
    y = rng.random(2000) < np.where(rng.random(200) < 0.5, 0.85, 0.15)[subject]
    X = pd.DataFrame({"nr": rng.choice(10_000, 200, replace=False)[subject], "x": rng.normal(y)})
    assert groups_of(X, y).n_groups == 200


def test_a_column_that_is_mostly_zero_makes_no_groups():
    rng = np.random.default_rng(0)
    y = rng.random(400) < 0.2
    value = np.where(y | (rng.random(400) < 0.05), rng.lognormal(size=400), 0)
    assert groups_of(pd.DataFrame({"value": value, "x": rng.random(400)}), y).groups is None


def test_a_rare_amount_that_gives_the_label_makes_no_groups_in_a_large_table():
    rng = np.random.default_rng(0)
    code = np.where(rng.random(60_000) < 0.08, rng.integers(1, 200, 60_000), 0)
    y = np.where(code, (rng.random(200) < 0.5)[code], rng.random(60_000) < 0.5)
    X = pd.DataFrame({"gain": 97 * code, "x": rng.random(60_000)})
    assert groups_of(X, y).groups is None


def test_guests_who_share_a_customer_number_are_no_group():
    rng = np.random.default_rng(0)
    customer = np.append(np.repeat(np.arange(1, 101), 6), np.zeros(400, int))
    y = np.append(np.repeat(rng.random(100) < 0.5, 6), rng.random(400) < 0.5)
    assert groups_of(pd.DataFrame({"id": customer, "x": rng.random(1000)}), y).n_groups == 500


def test_a_few_large_groups_are_remembered_however_many_rows_they_have():
    rng = np.random.default_rng(0)
    payee, category = rng.integers(150, size=5000), rng.integers(4, size=150)
    X = pd.DataFrame({"payee": payee.astype(str), "x": rng.random(5000)})
    with patch("tallybayes.training.groups._MOST_REMEMBERED", 500):
        assert NaiveBayesCV(max_samples=1000).fit(X, category[payee]).best_params_["recurring"]


def test_a_note_says_when_the_groups_are_too_many_to_remember(strangers, careful):
    limit = patch("tallybayes.training.groups._MOST_REMEMBERED", 200)
    with limit, pytest.warns(TallybayesWarning, match="too many to remember"):
        model = NaiveBayesCV().fit(*orders(*customers(300, 0), 10))
    assert model.best_params_["recurring"] is None
    assert log_loss(model, *strangers) < careful + 0.015


def test_a_vector_that_recurs_scores_alike_as_a_list_and_as_an_array():
    rng = np.random.default_rng(0)
    vectors, which = rng.normal(size=(100, 8)), rng.integers(100, size=800)
    X, y = pd.DataFrame({"v": list(vectors[which])}), (rng.random(100) < 0.5)[which]
    model = NaiveBayesCV().fit(X, y)
    as_lists = model.predict_proba({"v": vectors[which].tolist()})
    assert np.allclose(as_lists, model.predict_proba(X))
    with pytest.raises(ValueError, match="'v' holds vectors, so it cannot be in recurring"):
        NaiveBayes(recurring=["v"]).fit(X, y)


def test_a_customer_number_shows_a_few_groups_of_which_most_share_a_label():
    customer = np.repeat(np.arange(15), 4)
    X = pd.DataFrame({"customer": [f"K{n}" for n in customer], "x": np.sin(np.arange(60))})
    assert groups_of(X, customer < 2).n_groups == 15
    assert groups_of(X, np.arange(60) % 8 == 0).groups is None


def test_a_few_ties_within_one_class_make_no_groups():
    rng = np.random.default_rng(0)
    works = rng.random(600) < 0.5
    wage = np.where(works, rng.normal(size=600).round(2), rng.normal(size=600))
    assert groups_of(pd.DataFrame({"wage": wage, "x": rng.random(600)}), works).groups is None


def patients(n, times, seed):
    """Readings that differ a little at each visit, and of which only the first tells anything."""
    rng = np.random.default_rng(seed)
    y, usual = rng.random(n) < 0.5, rng.normal(size=(n, 6))
    usual[:, 0] += y
    readings = np.repeat(usual, times, axis=0) + rng.normal(0, 0.002, (n * times, 6))
    X = pd.DataFrame(readings, columns=list("abcdef"))
    return X.assign(patient=np.repeat(np.arange(n), times)).assign(y=np.repeat(y, times))


@pytest.mark.parametrize("how", ["values", "column", "command"])
def test_named_groups_are_left_out_together(how, tmp_path):
    rows, later = patients(100, 10, 0), patients(3000, 1, 1).drop(columns="patient")
    if how == "command":
        rows.to_csv(tmp_path / "rows.csv", index=False)
        run("train", tmp_path / "rows.csv", "-t", "y", "--group", "patient", "-o", tmp_path / "m")
        model = load(tmp_path / "m")
    elif how == "column":
        model = NaiveBayesCV().fit(rows, "y", groups="patient")
    else:
        model = NaiveBayesCV().fit(rows.drop(columns="patient"), "y", groups=rows.patient.tolist())
    assert model.kinds_.get("patient", "ignore") == "ignore"
    assert "1,000 rows make 100 groups" in str(model.tables())
    one_each = NaiveBayesCV().fit(rows[::10].drop(columns="patient"), "y")
    assert log_loss(model, later, later.y) < log_loss(one_each, later, later.y) + 0.02


@pytest.mark.parametrize("how", ["values", "column", "command"])
def test_retuning_leaves_named_groups_out_together_too(how, tmp_path):
    rows, later = patients(100, 10, 0), patients(3000, 1, 1).drop(columns="patient")
    if how == "values":
        unnamed, groups = rows.drop(columns="patient"), rows.patient.tolist()
        model = NaiveBayesCV().fit(unnamed, "y", groups=groups)
        with pytest.raises(ValueError, match="tuned with groups that you gave"):
            model.retune(unnamed, "y")
    else:
        model = NaiveBayesCV().fit(rows, "y", groups="patient")
    before = log_loss(model, later, later.y)
    if how == "command":
        rows.to_csv(tmp_path / "rows.csv", index=False)
        run("train", tmp_path / "rows.csv", "-t", "y", "--group", "patient", "-o", tmp_path / "m")
        run("learn", tmp_path / "m", tmp_path / "rows.csv", "--retune")
        model = load(tmp_path / "m")
    elif how == "column":
        model.retune(rows, "y").retune(rows, "y")
    else:
        model.retune(unnamed, "y", groups=groups)
    assert "1,000 rows make 100 groups" in str(model.tables())
    assert log_loss(model, later, later.y) < before + 0.01


def test_a_few_large_groups_still_tune_on_all_their_rows():
    def sites(rates, seed):
        rng = np.random.default_rng(seed)
        site = np.repeat(np.arange(len(rates)), 400)
        y = rng.random(len(site)) < np.array(rates)[site]
        x = rng.normal(2 * y)
        return (
            pd.DataFrame({"x": x, "again": x + 1e-3, "altitude": 100.0 * site + 7 * seed}),
            y,
            site,
        )

    X, y, site = sites([0.1, 0.8, 0.3, 0.7, 0.2, 0.9], 0)
    model, (later, truth, _) = NaiveBayesCV().fit(X, y, groups=site), sites([0.5] * 6, 1)
    assert log_loss(model, later, truth) < 0.39  # From x alone, the best possible is 0.356.


@pytest.mark.parametrize(
    ("groups", "message"),
    [("nobody", "no column 'nobody'"), ("y", "is the target"), ([1, 2], "groups has 2")],
)
def test_groups_that_make_no_sense_are_refused(groups, message):
    with pytest.raises(ValueError, match=message):
        NaiveBayesCV().fit(patients(5, 2, 0), "y", groups=groups)


@pytest.mark.parametrize("columns", [["payee"], ["payee", "price"], ["payee", "price", "day"]])
@pytest.mark.parametrize("weighted", [False, True])
def test_recurring_payments_are_recognised(columns, weighted):
    rng = np.random.default_rng(0)
    prices, categories = rng.integers(5, 200, 120), rng.integers(6, size=120)
    payees = rng.integers(120, size=1700)
    X = pd.DataFrame({"payee": [f"P{i}" for i in payees], "price": prices[payees]})
    X = X.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(1700) // 3, "D"))[
        columns
    ]
    weights = rng.lognormal(4, 0.4, 1200) if weighted else None
    model = NaiveBayesCV().fit(X[:1200], categories[payees[:1200]], weights)
    assert "120 groups" in str(model.tables()) or weighted
    assert model.score(X[1200:], categories[payees[1200:]]) >= 0.99
    assert log_loss(model, X[1200:], categories[payees[1200:]]) < 0.1


def test_a_recurring_product_leaves_room_for_each_rows_own_signal():
    rng = np.random.default_rng(0)
    product = rng.integers(100, size=8000)
    usual = np.where(rng.random(100) < 0.5, 0.9, 0.1)[product]
    y = rng.random(8000) < usual
    x = rng.normal(1.5 * y)
    X = pd.DataFrame(
        {"product": [f"p{i}" for i in product], "price": rng.random(100)[product], "x": x}
    )
    odds = (usual / (1 - usual) * np.exp(1.5 * x - 1.5**2 / 2))[4000:]
    best = np.log1p(np.where(y[4000:], 1 / odds, odds)).mean()
    assert log_loss(NaiveBayesCV().fit(X[:4000], y[:4000]), X[4000:], y[4000:]) < 1.1 * best


def test_replies_that_quote_a_text_add_nothing():
    (texts, y), later = reviews(400, 0), reviews(2000, 1)
    replies = [f"RE: {text} #{10_000 + 7 * i}" for i, text in enumerate(texts)]
    with pytest.warns(TallybayesWarning, match="nearly agree"):
        model = NaiveBayesCV().fit(texts + replies, np.tile(y, 2))
    assert log_loss(model, *later) < log_loss(NaiveBayesCV().fit(texts, y), *later) + 0.02


@pytest.mark.parametrize("n_payees", [12, 150])
def test_bank_lines_of_one_payee_are_learnt_though_none_is_like_another_payees(n_payees):
    rng = np.random.default_rng(0)
    names = [" ".join(f"w{word}" for word in rng.integers(10**5, size=7)) for _ in range(n_payees)]
    payees, months = rng.integers(n_payees, size=1200), rng.choice(["jan", "feb", "mar"], 1200)
    lines = [f"CARD {names[i]} {month}" for i, month in zip(payees, months, strict=True)]
    y = rng.integers(4, size=n_payees)[payees]
    assert NaiveBayesCV().fit(lines[:900], y[:900]).score(lines[900:], y[900:]) > 0.97


def test_a_table_stacked_twice_under_a_column_that_says_which():
    (X, y), (later, truth) = mixed(300), mixed(3000, seed=1)
    stacked = pd.concat([X.assign(export="jan"), X.assign(export="feb")])
    model = NaiveBayesCV().fit(stacked, np.tile(y, 2))
    once = log_loss(NaiveBayesCV().fit(X, y), later, truth)
    assert log_loss(model, later.assign(export="feb"), truth) < 1.1 * once


def answers(n, seed=0):
    """Four questions of three answers each, which tend to agree."""
    rng = np.random.default_rng(seed)
    mood = rng.integers(0, 3, n)
    cells = np.where(rng.random((n, 4)) < 0.5, mood[:, None], rng.integers(0, 3, (n, 4)))
    return pd.DataFrame(cells, columns=list("abcd")).astype(str), mood + rng.integers(0, 2, n) > 1


@pytest.mark.parametrize("columns", [["age", "size", "colour"], ["note"]], ids="+".join)
def test_varied_rows_are_groups_however_they_came_to_repeat(columns):
    X, y = mixed(400)
    X = X[columns]
    assert not groups_of(X, y).recur
    rows = np.random.default_rng(0).integers(0, 400, 400)
    assert groups_of(X.iloc[rows], y[rows]).recur
    assert groups_of(X, y, np.where(y == "top", 6, 1)).groups
    assert groups_of(X, y, np.linspace(300, 2000, 400)).groups
    assert groups_of(X, y, np.full(400, 1 / 400)).groups


def test_few_combinations_and_their_aggregated_counts_repeat_by_chance():
    X, y = answers(3000)
    counts = X.assign(y=y).value_counts().reset_index()
    for rows in (
        (X, y),
        (pd.get_dummies(X), y),
        (counts, "y", "count"),
        (X.assign(n=range(3000)), y),
    ):
        assert groups_of(*rows).groups is None
    by_counts, by_rows = NaiveBayesCV().fit(counts, "y", "count"), NaiveBayesCV().fit(X, y)
    assert by_counts.best_params_ == by_rows.best_params_


def test_a_rounded_measurement_that_gives_the_label_makes_no_groups():
    rng = np.random.default_rng(0)
    cm = rng.normal(170, 10, 1000).round()
    X = pd.DataFrame({"cm": cm, "inches": cm / 2.54, "band": cm // 5, "noise": rng.random(1000)})
    assert groups_of(X, cm + rng.normal(0, 2, 1000) > 172).groups is None


def test_a_few_categories_that_give_the_label_make_no_groups():
    rng = np.random.default_rng(0)
    shop = rng.integers(20, size=3000)
    X = pd.DataFrame(
        {"shop": shop.astype(str), "floor": rng.random(20)[shop], "x": rng.random(3000)}
    )
    assert groups_of(X, shop % 3).groups is None


def test_rows_that_differ_only_in_an_identifier_are_one_group():
    X, y = mixed(200)
    X, y = pd.concat([X, X]).drop(columns="note"), np.tile(y, 2)
    assert groups_of(X.assign(row=range(400)), y).n_groups == len(X.drop_duplicates())


def test_a_weight_of_three_tunes_as_the_row_three_times_does():
    X, y = mixed(300)
    weights = 1 + np.arange(300) % 3
    rows = np.repeat(np.arange(300), weights)
    weighted = NaiveBayesCV().fit(X, y, weights)
    assert weighted.best_params_ == NaiveBayesCV().fit(X.iloc[rows], y[rows]).best_params_


@pytest.mark.parametrize("weight", [5, 1000, 0.001])
def test_weighting_every_row_alike_makes_the_model_no_surer(weight):
    (X, y), later = mixed(300), mixed(3000, seed=1)
    weighted = NaiveBayesCV().fit(X, y, np.full(300, weight))
    assert log_loss(weighted, *later) < 1.05 * log_loss(NaiveBayesCV().fit(X, y), *later)
