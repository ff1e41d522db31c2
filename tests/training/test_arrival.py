"""The default model on rows that arrive over time, on very few, and on columns that mislead."""

import tracemalloc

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


def test_a_season_is_found_beside_the_dates_own_bins():
    rng = np.random.default_rng(0)
    day = np.sort(rng.integers(0, 6 * 365, 12_000))
    y = rng.logistic(size=len(day)) < 2 * np.sin(2 * np.pi * day / 365.25)
    X, past = pd.DataFrame({"day": days(day)}), day < 5 * 365
    months = pd.DataFrame({"month": X.day.dt.month.astype(str)})
    by_month = log_loss(NaiveBayesCV().fit(months[past], y[past]), months[~past], y[~past])
    assert log_loss(NaiveBayesCV().fit(X[past], y[past]), X[~past], y[~past]) < by_month + 0.005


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
