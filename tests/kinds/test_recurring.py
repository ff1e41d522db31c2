"""The term for rows that recur, and dates after the last one learnt."""

import datetime as dt

import numpy as np
import pytest

from tallybayes import NaiveBayes, Numeric, Recurring, TallybayesWarning, load, merge

ROWS = {"payee": ["gym", "gym", "gym", "cafe"], "price": [9.5, 9.5, 3.0, 3.0]}
Y = ["a", "a", "b", "b"]


def only_recurring(rows=ROWS, **options):
    silent = dict.fromkeys(rows, 0)
    return NaiveBayes(column_weights=silent, recurring=Recurring(list(rows), **options))


def first_probability(model, **row):
    one, (many,) = model.predict_proba_one(row), model.predict_proba([row])
    assert one["a"] == pytest.approx(many[0])
    return many[0]


def test_a_known_combination_gets_the_m_estimate_of_its_class():
    model = only_recurring(m=2).fit(ROWS, Y)
    assert first_probability(model, payee="gym", price=9.5) == pytest.approx((2 + 1) / (2 + 2))
    assert first_probability(model, payee="gym", price=3) == pytest.approx((0 + 1) / (1 + 2))


@pytest.mark.parametrize(("payee", "price"), [("cafe", 9.5), ("zoo", 9.5), ("gym", None)])
def test_any_other_gets_the_prior(payee, price):
    assert first_probability(only_recurring().fit(ROWS, Y), payee=payee, price=price) == 0.5


def test_the_order_of_values_among_the_columns_matters():
    rows = {"source": ["x", "y"], "target": ["y", "x"]}
    model = only_recurring(rows).fit(rows, ["a", "b"])
    assert first_probability(model, source="x", target="y") == pytest.approx(1.5 / 2)


def test_a_text_recurs_only_whole():
    rows = {"line": ["Rent ref 1041", "Water bill 7"]}
    model = only_recurring(rows).set_params(kinds="text").fit(rows, ["a", "b"])
    assert first_probability(model, line="Rent ref 1041") == pytest.approx(1.5 / 2)
    assert first_probability(model, line="Rent due") == 0.5


def test_it_is_explained_and_shown():
    model = only_recurring().fit(ROWS, Y)
    assert "as in 2 rows learnt" in str(model.explain({"payee": "gym", "price": 9.5}))
    assert "payee × price: recurring" in str(model.tables())
    (reason,) = model.predict_table(ROWS, reasons=1)["reason_1"].to_pylist()[:1]
    assert reason.startswith("'payee', 'price' as in rows learnt")
    parts = model.contributions(ROWS)
    assert parts.baseline + parts["payee", "price"] == pytest.approx(
        model.predict_joint_log_proba(ROWS)
    )


def test_values_that_were_learnt_only_apart_cannot_be_unlearnt_together():
    rows = {"payee": ["gym", "cafe"], "price": [9.5, 3.0]}
    model = only_recurring().fit(rows, ["a", "a"])
    with pytest.raises(ValueError, match="these values together"):
        model.unlearn({"payee": ["gym"], "price": [3.0]}, ["a"])


def test_mistakes_are_refused():
    with pytest.raises(ValueError, match="'price' is ignored"):
        NaiveBayes(kinds={"price": "ignore"}, recurring=["price"]).fit(ROWS, Y)
    with pytest.raises(ValueError, match="list of names"):
        NaiveBayes(recurring="payee").fit(ROWS, Y)
    with pytest.raises(ValueError, match="recurring rows by different columns"):
        merge(only_recurring().fit(ROWS, Y), NaiveBayes().fit(ROWS, Y))


def day(n):
    return dt.date(2024, 1, 1) + dt.timedelta(n)


DAYS = {"day": [day(n) for n in range(20)], "shop": ["x", "y"] * 10}
ENDING = ["a"] * 15 + ["b"] * 5


def test_a_later_date_adds_nothing_until_it_is_learnt(tmp_path):
    model = NaiveBayes(
        kinds={"day": Numeric(beyond="unseen")}, column_weights={"shop": 0}, pairs=[("day", "shop")]
    )
    model.fit(DAYS, ENDING).save(tmp_path / "model")
    assert first_probability(model, day=day(19), shop="y") < 0.5
    for each in (model, load(tmp_path / "model")):
        assert first_probability(each, day=day(20), shop="y") == pytest.approx(15 / 20)
    assert "beyond all" in str(model.explain({"day": day(20), "shop": "y"}))
    model.partial_fit({"day": [day(20)], "shop": ["y"]}, ["b"])
    assert first_probability(model, day=day(20), shop="y") < 0.5


def test_a_running_number_adds_nothing_beyond_either_end():
    model = NaiveBayes(
        kinds={"n": Numeric(beyond="both_unseen")},
        column_weights={"shop": 0},
        pairs=[("n", "shop")],
    )
    model.fit({"n": list(range(20)), "shop": DAYS["shop"]}, ENDING)
    assert (
        first_probability(model, n=19, shop="y") < 15 / 20 < first_probability(model, n=0, shop="x")
    )
    for n in (-0.5, 19.5):
        assert first_probability(model, n=n, shop="y") == pytest.approx(15 / 20)


def test_a_later_date_still_has_its_weekday():
    mondays = ["a" if n % 7 == 0 else "b" for n in range(70)]
    model = NaiveBayes(kinds=Numeric(weekday=True, beyond="unseen"))
    model.fit({"day": [day(n) for n in range(70)]}, mondays)
    assert model.predict({"day": [day(700), day(701)]}).tolist() == ["a", "b"]


def test_the_plain_model_scores_a_later_date_by_the_last_bin_and_says_so():
    model = NaiveBayes().fit(DAYS, ENDING)
    last = model.predict_proba({"day": [day(19)], "shop": ["y"]})
    with pytest.warns(TallybayesWarning, match="after the last one learnt"):
        assert np.array_equal(model.predict_proba({"day": [day(90)], "shop": ["y"]}), last)
