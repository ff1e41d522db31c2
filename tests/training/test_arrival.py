"""The default model on rows that arrive over time, on very few, and on columns that mislead."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest

from tallybayes import NaiveBayesCV, TallybayesWarning
from tests.training.tables import log_loss, reviews

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")


def days(numbers):
    return pd.Timestamp("2020-01-01") + pd.to_timedelta(numbers, "D")


def test_later_lines_do_not_take_the_last_days_label():
    rng = np.random.default_rng(0)
    shops = rng.choice(["grocer", "fuel", "rent", "cafe"], 350)
    X = pd.DataFrame({"day": days(np.sort(rng.integers(0, 500, 350))), "shop": shops})
    y = shops.astype(object)
    y[230:250], X.loc[230:249, "day"] = (
        "conference",
        X.day[229] + pd.to_timedelta(np.arange(20) // 5, "D"),
    )
    model = NaiveBayesCV().fit(X[:250], y[:250])
    later = X[250:][X.day[250:] > X.day[249]]
    assert model.score(later, later.shop) == 1
    assert (model.predict(X[240:250]) == "conference").all()


def ledger(n, step):
    """Lines whose shop gives the label, but for a conference at the end of the first `n`."""
    rng = np.random.default_rng(2)
    shops = rng.choice(["grocer", "fuel", "rent", "cafe"], 2 * n)
    X = pd.DataFrame({"shop": shops, "balance": rng.normal(step, 50, 2 * n).cumsum().round(2)})
    y = shops.astype(object)
    y[n - n // 13 : n] = "conference"
    return X.assign(day=days(np.arange(2 * n) // 2)), y


@pytest.mark.parametrize("n", [80, 1500])
@pytest.mark.parametrize("step", [200, -200])
@pytest.mark.parametrize("order", ["oldest first", "newest first", "shuffled, with dates"])
def test_a_running_number_does_not_carry_the_last_days_label_forward(n, step, order):
    X, y = ledger(n, step)
    rows = np.arange(n)[:: -1 if order == "newest first" else 1]
    if "dates" in order:
        np.random.default_rng(0).shuffle(rows)
    else:
        X = X.drop(columns="day")
    assert NaiveBayesCV().fit(X.iloc[rows], y[rows]).score(X[n:], y[n:]) == 1


def test_a_balance_that_wanders_with_the_date_is_ignored_unless_it_has_a_kind():
    X, y = ledger(1500, 0)
    with pytest.warns(TallybayesWarning, match="'balance' is ignored: it drifts with 'day'"):
        assert NaiveBayesCV().fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) == 1
    assert NaiveBayesCV(kinds={"balance": "numeric"}).fit(X, y).kinds_["balance"] != "ignore"


def test_a_stray_word_among_later_numbers_is_named():
    X = pd.DataFrame({"reading": [*np.arange(12_000) / 7, "broken"]})
    with pytest.raises(ValueError, match=r"(?s)'reading'.*12,?000.*'broken'"):
        NaiveBayesCV().fit(X, np.arange(12_001) % 2)


def test_a_balance_that_really_predicts_is_kept():
    rng = np.random.default_rng(0)
    balance = 500 * np.sin(np.arange(2000) / 40) + rng.normal(0, 5, 2000)
    X, y = pd.DataFrame({"day": days(np.arange(2000)), "balance": balance}), balance < -100
    assert NaiveBayesCV().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.97


def test_a_sensor_is_kept_where_each_class_was_recorded_in_turn():
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(8), 200)
    level = rng.permutation(8)[y] + 0.3 * np.sin(np.arange(1600) / 25)
    X = pd.DataFrame({"day": days(np.arange(1600)), "level": level})
    assert NaiveBayesCV().fit(X, y).score(X.assign(day=days(2000)), y) > 0.95


@pytest.mark.parametrize("order", [None, "income", "y"])
def test_a_number_that_really_predicts_does_so_beyond_its_range(order):
    rng = np.random.default_rng(0)
    income = rng.uniform(20_000, 80_000, 600)
    rows = pd.DataFrame({"income": income, "y": rng.logistic(size=600) < (income - 50_000) / 8000})
    model = NaiveBayesCV().fit(rows.sort_values(order) if order else rows, "y")
    poor, rich = model.predict_proba(pd.DataFrame({"income": [5000, 200_000]}))[:, 1]
    assert max(poor, 1 - rich) < 0.15  # At the ends of the range, the truth is 0.02 and 0.98.


@pytest.mark.parametrize("seed", range(4))
def test_a_machine_that_began_to_wear_out_late_stays_worn(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"wear": rng.uniform(0, 2, 600).cumsum()})
    y = rng.logistic(size=600) < (X.wear - 400) / 25  # From 500 on, 98% of parts are faulty.
    assert NaiveBayesCV().fit(X[:500], y[:500]).predict_proba(X[500:])[:, 1].min() > 0.7


def test_the_user_is_told_of_a_running_number_only_if_it_seemed_to_predict():
    X, y = ledger(1500, 200)
    with pytest.warns(TallybayesWarning, match="'balance' runs with 'day'.*give it a kind"):
        NaiveBayesCV().fit(X[:1500], y[:1500])
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*'balance'")
        NaiveBayesCV().fit(X[1500:], y[1500:])


def test_a_file_sorted_by_a_number_of_which_only_the_largest_tell():
    rng = np.random.default_rng(0)
    amount = np.sort(rng.lognormal(3, 1, 2000))
    X, y = pd.DataFrame({"amount": amount}), np.arange(2000) >= 1900
    assert NaiveBayesCV().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.99


def test_a_season_is_found_beside_the_dates_own_bins():
    rng = np.random.default_rng(0)
    day = np.sort(rng.integers(0, 6 * 365, 12_000))
    y = rng.logistic(size=len(day)) < 2 * np.sin(2 * np.pi * day / 365.25)
    X, past = pd.DataFrame({"day": days(day)}), day < 5 * 365
    months = pd.DataFrame({"month": X.day.dt.month.astype(str)})
    by_month = log_loss(NaiveBayesCV().fit(months[past], y[past]), months[~past], y[~past])
    assert log_loss(NaiveBayesCV().fit(X[past], y[past]), X[~past], y[~past]) < by_month + 0.005


@pytest.mark.parametrize("first_day", [200, 358], ids=["summer", "over New Year"])
def test_a_fortnight_that_came_once_is_no_season(first_day):
    rng = np.random.default_rng(0)
    day, shops = np.sort(rng.integers(0, 800, 4000)), rng.choice(["grocer", "fuel", "rent"], 4000)
    y = np.where((first_day < day) & (day < first_day + 14), "holiday", shops)
    X, past = pd.DataFrame({"day": days(day), "shop": shops}), day < 480
    assert NaiveBayesCV().fit(X[past], y[past]).score(X[~past], y[~past]) == 1


def test_days_with_luck_of_their_own_are_not_taken_for_a_cycle():
    rng = np.random.default_rng(0)
    day = rng.integers(0, 900, 12_000)
    x = rng.normal(size=len(day))
    y = rng.logistic(size=len(day)) < x + rng.normal(0, 1.5, 900)[day]
    X, past = pd.DataFrame({"day": days(day), "x": x}), day < 450
    undated = NaiveBayesCV(kinds={"day": "ignore"}).fit(X[past], y[past])
    dated = NaiveBayesCV().fit(X[past], y[past])
    assert log_loss(dated, X[~past], y[~past]) < 1.01 * log_loss(undated, X[~past], y[~past])
    assert log_loss(dated, X[past], y[past]) < 0.95 * log_loss(undated, X[past], y[past])


def test_a_date_of_birth_still_tells_what_an_age_would():
    rng = np.random.default_rng(0)
    age = rng.uniform(18, 80, 4000)
    y = rng.logistic(size=4000) < (age - 50) / 10
    by_age, by_date = pd.DataFrame({"age": age}), pd.DataFrame({"born": days(-365 * age // 1)})
    first, second = (
        log_loss(NaiveBayesCV().fit(X[:2000], y[:2000]), X[2000:], y[2000:])
        for X in (by_age, by_date)
    )
    assert second < 1.02 * first


@pytest.mark.parametrize("times", [1, 4])
def test_ten_rows_of_noise_give_nearly_the_class_shares(times):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2010, 20)).round(2), np.arange(2010) % 2
    model = NaiveBayesCV().fit(np.repeat(X[:10], times, axis=0), np.repeat(y[:10], times))
    assert log_loss(model, X[10:], y[10:]) < 1.06 * np.log(2)


def test_ten_texts_give_nearly_the_class_shares_or_better():
    texts, y = reviews(200, 0)
    rows = np.concatenate([np.flatnonzero(y)[:5], np.flatnonzero(~y)[:5]])
    model = NaiveBayesCV().fit([texts[i] for i in rows], y[rows])
    assert log_loss(model, *reviews(2000, 1)) < 1.03 * np.log(2)


def test_a_dozen_rows_still_teach_a_plain_rule():
    X = pd.DataFrame({"sky": ["sun", "rain"] * 6, "size": range(12)})
    assert NaiveBayesCV().fit(X, X.sky).score(X, X.sky) == 1


def test_codes_with_a_decimal_point_are_learnt_as_codes():
    rng = np.random.default_rng(0)
    codes, labels = (rng.choice(9000, 150, replace=False) + 1000) / 10, rng.integers(5, size=150)
    rows = rng.integers(150, size=2500)
    X = pd.DataFrame({"diagnosis": codes[rows], "age": rng.integers(20, 90, 2500)})
    assert (
        NaiveBayesCV().fit(X[:1500], labels[rows[:1500]]).score(X[1500:], labels[rows[1500:]])
        > 0.98
    )


@pytest.mark.parametrize("n", [120, 1000])
def test_names_and_telephone_numbers_are_ignored_but_a_telling_note_is_not(n):
    rng = np.random.default_rng(0)
    parts = rng.choice([c + v for c in "bdgklmnrst" for v in "aeiou"], (n, 5))
    y = rng.random(n) < 0.5
    X = pd.DataFrame(
        {
            "name": [f"{a}{b} {c}{d}{e}".title() for a, b, c, d, e in parts],
            "phone": [f"+44 7700 {number}" for number in rng.integers(100_000, 999_999, n)],
            "note": [
                f"{p[0]} is {'late' if late else 'fine'} {p[1]}"
                for p, late in zip(parts, y, strict=True)
            ],
        }
    )
    kinds = NaiveBayesCV().fit(X, y).kinds_
    assert (kinds["name"], kinds["phone"], kinds["note"].name) == ("ignore", "ignore", "text")


def test_a_note_that_is_filled_only_in_later_rows_is_text():
    texts, y = reviews(14_000, 0)
    X = pd.DataFrame(
        {"note": ["none"] * 11_000 + texts[11_000:], "x": np.arange(14_000) * 0.37 % 1}
    )
    assert NaiveBayesCV().fit(X, y).kinds_["note"].name == "text"


def test_a_price_as_the_target_gets_a_note_and_takes_little_memory():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1500, 16)), rng.integers(1500, size=1500)
    tracemalloc.start()
    with pytest.warns(TallybayesWarning, match="looks like a quantity"):
        NaiveBayesCV().fit(X, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 16 * 1024 * len(set(y)) * 8  # Less than one tally of bins would take.
