"""Drift: real changes are found and named, and fresh rows raise nothing."""

import json
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from benchmarks.drift import SETTINGS, alarms, with_expected_cases
from tallybayes import NaiveBayes, NaiveBayesCV, Numeric, Text, drift, load, merge
from tallybayes.errors import InputError
from tallybayes.evaluation.drift import stability
from tests.support import run

START = np.datetime64("2024-01-01")


def customers(n_rows, seed, first_day=0):
    """Columns of the sorts that trip a test: skewed, rare, many-valued, blank and constant."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "tenure": random.integers(72, size=n_rows),
            "spend": random.lognormal(3, 1.5, n_rows),
            "income": random.lognormal(3, 1.5, n_rows),
            "plan": pd.Categorical.from_codes(
                random.choice(3, n_rows, p=[0.7, 0.29, 0.01]), [*"abc"]
            ),
            "town": random.zipf(1.3, n_rows) % 10**6,
            "shop": random.integers(300, size=n_rows),
            "age": np.where(random.random(n_rows) < 0.02, np.nan, random.normal(40, 9, n_rows)),
            "fee": 0.1,
            "joined": START + first_day + random.integers(365, size=n_rows),
        }
    )
    return X, random.random(n_rows) < np.where(X["tenure"] < 12, 0.7, 0.15)


KINDS = {"income": "gaussian", "town": "categorical", "shop": "categorical"}


@pytest.fixture(scope="module")
def model():
    return NaiveBayes(kinds=KINDS).fit(*customers(5000, 0))


@pytest.fixture(scope="module")
def fresh():
    return customers(2000, 1)[0]


def texts(n_rows, seed, first_word=0):
    """Texts of very unequal length, each of which keeps repeating a few words of its own."""
    random = np.random.default_rng(seed)
    rows = []
    for length in random.lognormal(2.5, 1, n_rows).astype(int) + 1:
        words = random.zipf(1.2, length) + first_word
        rows.append(" ".join(f"w{word}" for word in random.choice(words, 2 * length)))
    return rows


@pytest.mark.parametrize("training_rows", [100, 5000])
def test_fresh_samples_of_50_rows_seldom_raise_an_alarm(training_rows):
    model = NaiveBayes(kinds=KINDS).fit(*customers(training_rows, 0))
    X, _ = customers(50 * 60, 1)
    assert sum(bool(drift(model, X[i:][:50]).drifted) for i in range(0, len(X), 50)) <= 3


def test_many_fresh_rows_raise_nothing_even_from_a_small_training_set(model):
    X, _ = customers(200_000, 1)
    X["age"] += 0.5  # Real at this size, but an eighteenth of a deviation.
    for each in (model, NaiveBayes(kinds=KINDS).fit(*customers(100, 0))):
        assert drift(each, X).drifted == []


def test_the_training_rows_have_not_moved(model):
    result = drift(model, customers(5000, 0)[0].drop(columns="income").assign(income=None))
    for each in result.columns:
        if each.column != "income":
            assert (each.psi, each.effect) == pytest.approx((0, 0), abs=1e-9)


@pytest.mark.parametrize("n_rows", [50, 2000])
@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("tenure", lambda x: x / 12),
        ("spend", lambda x: x * 100),
        ("income", lambda x: x * 1000),
        ("plan", lambda x: x.astype(str) + "2"),
        ("shop", lambda x: x % 10),
        ("age", lambda x: x.mask(x.index % 5 < 2)),
        ("income", lambda x: x.mask(x.index % 5 < 2)),
        ("fee", lambda x: x * 2),
        ("joined", lambda x: x - pd.Timedelta(days=20_000)),
    ],
)
def test_a_changed_column_is_found_alone(model, fresh, n_rows, column, change):
    X = fresh[:n_rows]
    result = drift(model, X.assign(**{column: change(X[column])}))
    assert result.drifted == [column]
    assert result[column].moves


@pytest.mark.parametrize("kind", ["numeric", "gaussian"])
def test_dates_that_move_on_are_not_drift(kind):
    model = NaiveBayes(kinds={**KINDS, "joined": kind}).fit(*customers(2000, 0))
    assert drift(model, customers(2000, 1, first_day=400)[0]).drifted == []


def test_the_figures_by_hand():
    X = [["u"]] * 500 + [["v"]] * 400 + [[None]] * 100
    model = NaiveBayes(m=0).fit(X, ["a"] * 500 + ["b"] * 500)
    [found] = drift(model, [["u"]] * 100 + [["v"]] * 600 + [[None]] * 300).columns
    psi = 0.4 * np.log(5) + 0.2 * np.log(1.5) + 0.2 * np.log(3)
    assert (found.psi, found.missing, found.training_missing) == pytest.approx((psi, 0.3, 0.1))
    assert [(move.value, move.training, move.new) for move in found.moves] == [
        ("u", 0.5, 0.1),
        ("(missing)", 0.1, 0.3),
        ("v", 0.4, 0.6),
    ]
    # P(a) is 1, 0 and ½ for the three. It falls by 1 in 20% of rows, and by ½ in 20% more.
    assert found.effect == pytest.approx(0.3)
    assert drift(model, [["u"], ["v"], ["w"], ["w"]])[0].unseen == 0.5


@pytest.mark.parametrize("degrees", [1, 4, 30, 200])
def test_the_chi_square_tail_is_within_a_factor_of_two(degrees):
    for p in (0.5, 0.01, 1e-4):
        assert 0.5 < stability.chi_square_tail(stats.chi2.isf(p, degrees), degrees) / p < 2


def test_columns_are_ordered_by_effect_and_not_by_the_size_of_their_change(fresh):
    model = NaiveBayesCV(kinds=KINDS).fit(*customers(3000, 0))
    result = drift(model, fresh.assign(tenure=fresh["tenure"] // 2, age=fresh["age"] + 1000))
    assert result.drifted[0] == result.columns[0].column == "tenure"
    # Leavers' share rises by 0.55 in the sixth of rows that now fall below 12 months.
    assert result["tenure"].effect == pytest.approx(0.55 / 6, abs=0.03)


def test_a_column_that_acts_only_through_a_pair_has_an_effect():
    X = np.random.default_rng(0).integers(2, size=(2000, 3))
    model = NaiveBayes(kinds="categorical", pairs=[(1, 2)]).fit(X, X[:, 1] != X[:, 2])
    X[:, 2] = X[:, 1] | X[:, 2]
    result = drift(model, X)
    assert result.drifted == [2]
    assert result[2].effect == pytest.approx(0.25, abs=0.03)  # A quarter of the labels flip.


def test_a_column_of_weight_zero_is_compared_if_it_is_there(fresh):
    model = NaiveBayes(kinds=KINDS, column_weights={"age": 0}).fit(*customers(1000, 0))
    older = drift(model, fresh.assign(age=fresh["age"] + 20))
    assert (older.drifted, older["age"].effect) == (["age"], 0)
    assert len(drift(model, fresh.drop(columns="age")).columns) == 8


@pytest.fixture(scope="module")
def with_views():
    kinds = {"joined": Numeric(weekday=1, time_of_day=1, time_of_year=1), "shop": Numeric(codes=1)}
    X, y = visits(3000, 0, n_days=365)
    return NaiveBayes(kinds=kinds).fit(X, y)


def visits(n_rows, seed, n_days, first_day=0):
    """Times in office hours, and shops whose numbers are even."""
    random = np.random.default_rng(seed)
    days = START + first_day + random.integers(n_days, size=n_rows)
    minutes = random.integers(9 * 60, 17 * 60, n_rows).astype("timedelta64[m]")
    X = pd.DataFrame({"joined": days + minutes, "shop": 2 * random.integers(50, size=n_rows)})
    return X, random.integers(2, size=n_rows)


@pytest.mark.parametrize("n_rows", [50, 20_000])
@pytest.mark.parametrize("n_days", [1, 3, 10, 24, 30, 500])
def test_a_later_period_of_any_length_is_not_drift_in_a_view(with_views, n_rows, n_days):
    assert drift(with_views, visits(n_rows, 1, n_days, first_day=400)[0]).drifted == []


def test_the_weekdays_of_a_few_scattered_dates_are_not_drift(with_views):
    X, _ = visits(1000, 1, n_days=1)
    X["joined"] += pd.to_timedelta(np.tile([366, 373, 425, 456], 250), "D")
    assert drift(with_views, X).drifted == []


def test_training_on_a_few_days_says_nothing_about_weekdays():
    model = NaiveBayes(kinds={"joined": Numeric(weekday=1)}).fit(*visits(1000, 0, n_days=3))
    assert drift(model, visits(1000, 1, n_days=60)[0]).drifted == []


@pytest.mark.parametrize(
    ("column", "change", "moved"),
    [
        ("joined", lambda x: x + pd.to_timedelta(6 - x.dt.day_of_week, "D"), "Sunday"),
        ("joined", lambda x: x.dt.normalize(), "00:00–00:29"),
        ("shop", lambda x: x + 1, "(unseen values)"),
    ],
)
def test_a_change_that_only_a_view_sees(with_views, column, change, moved):
    X, _ = visits(500, 1, n_days=30, first_day=400)
    result = drift(with_views, X.assign(**{column: change(X[column])}))
    assert result.drifted == [column]
    assert (result[column].moves[0].value, result[column].moves[0].new) == (moved, 1)


def test_a_stream_gives_the_same_result(model, fresh):
    X = fresh.assign(tenure=fresh["tenure"] / 12)
    streamed = drift(model, (X[start:][:300] for start in range(0, len(X), 300)))
    assert str(streamed) == str(drift(model, X))


@pytest.mark.parametrize(
    "options",
    [{}, {"counts": "log", "ngrams": 2, "min_count": 2}, {"characters": (3,), "drop_top": 3}],
)
def test_text(options):
    model = NaiveBayes(kinds=Text(**options)).fit(texts(1500, 0), np.arange(1500) % 2)
    new = texts(2000, 1)
    assert sum(bool(drift(model, new[i:][:50]).drifted) for i in range(0, 2000, 50)) <= 2
    assert drift(model, new).drifted == []

    other_words = drift(model, texts(50, 2, first_word=10**7))["text"]
    assert other_words.drifted
    assert "(unseen words)" in [move.value for move in other_words.moves]
    assert other_words.unseen > 0.95
    footer = drift(model, [f"{text} w7 w8 w9 w10 w11 w12" for text in new[:200]])["text"]
    assert footer.drifted
    assert {f"w{i}" for i in range(7, 13)} & {move.value for move in footer.moves}
    for kept in (0, 500):
        blank = drift(model, new[:kept] + [""] * (1000 - kept))["text"]
        assert (blank.drifted, blank.missing) == (True, 1 - kept / 1000)


def test_one_huge_training_text_does_not_make_every_sample_drift():
    model = NaiveBayes().fit([*texts(1000, 0), "ax " * 2000], np.arange(1001) % 2)
    assert drift(model, texts(1000, 1)).drifted == []


def test_a_sparse_matrix():
    random, rates = np.random.default_rng(0), np.linspace(0.05, 1, 30)
    old, same, other = (
        sparse.csr_matrix(random.poisson(each, (500, 30))) for each in (rates, rates, rates[::-1])
    )
    model = NaiveBayes().fit(old, np.arange(500) % 2)
    assert (drift(model, same).drifted, drift(model, other).drifted) == ([], ["words"])


def test_a_column_that_had_no_values_in_training():
    kinds = {"a": "numeric", "b": "gaussian", "c": "categorical", "d": "text"}
    empty = pd.DataFrame(None, index=range(200), columns=[*kinds])
    model = NaiveBayes(kinds=kinds).fit(empty, np.arange(200) % 2)
    assert drift(model, empty).drifted == []
    assert sorted(drift(model, empty.assign(a=1, b=2, c="x")).drifted) == ["a", "b", "c"]


def test_mistakes_are_named(model, fresh):
    with pytest.raises(InputError, match="no rows to compare"):
        drift(model, fresh[:0])
    with pytest.raises(InputError, match="not a fitted"):
        drift(NaiveBayes(), fresh)
    with pytest.raises(InputError, match="no column 'tenure'"):
        drift(model, fresh.drop(columns="tenure"))


def test_users_text_stays_text():
    model = NaiveBayes().fit([{"<b>": "<i>\x1b"}, {"<b>": "x"}] * 100, [0, 1] * 100)
    result = drift(model, [{"<b>": "x"}] * 100)
    page = ElementTree.fromstring(result._repr_html_())
    assert not {"b", "i"} & {element.tag for element in page.iter()}
    for shown in ("".join(page.itertext()), str(result)):
        assert r"<i>\x1b: 50.0% → 0.0%" in shown
    [row] = result.to_arrow().to_pylist()
    assert (row["column"], row["drifted"], row["moves"][0]["value"]) == ("<b>", True, "<i>\x1b")


def test_the_commands(model, fresh, tmp_path):
    saved, same, changed = (tmp_path / name for name in ("m.tally", "same.csv", "changed.csv"))
    model.save(saved)
    fresh.to_csv(same, index=False)
    X = fresh.assign(tenure=fresh["tenure"] / 12, age=fresh["age"].mask(fresh.index % 10 < 3))
    X.to_csv(changed, index=False)

    assert run("drift", saved, same, "--fail").stdout.startswith("No drift in 9 columns")
    assert run("drift", saved, changed, "--fail", status=3).stdout == f"{drift(model, X)}\n"
    found = json.loads(run("drift", saved, changed, "--json").stdout)
    assert (found["rows"], found["drifted"]) == (2000, ["tenure", "age"])

    assert "tallybayes drift" not in run("predict", saved, same).stderr
    notes = run("predict", saved, changed).stderr
    assert "'tenure' has drifted since training" in notes
    assert "'age' has drifted since training ((missing): " in notes


def test_predict_tells_of_blanks_once(tmp_path):
    X, y = customers(500, 0)
    NaiveBayesCV().fit(X[["tenure", "spend"]], y).save(tmp_path / "m.tally")
    X.assign(tenure=X["tenure"].mask(X.index % 2 == 0)).to_csv(tmp_path / "new.csv", index=False)
    assert run("predict", "m.tally", "new.csv", cwd=tmp_path).stderr.count("'tenure'") == 1


@pytest.mark.parametrize("name", SETTINGS)
def test_simulated_alarms_in_both_directions(name):
    setting = SETTINGS[name]
    n = with_expected_cases(setting)
    # At rates of 5% and 90%, twenty runs pass these bounds 98 and 96 times in 100.
    assert alarms(setting, n, runs=20) <= 0.15
    assert alarms(setting, n, runs=20, factor=2) >= 0.8
    assert alarms(setting, n, runs=20, factor=0.5) >= 0.8


def test_half_of_many_codes_replaced():
    random = np.random.default_rng(0)
    old, fresh = random.integers(1000, size=(2, 5000))
    model = NaiveBayes(kinds="categorical").fit({"code": old}, random.random(5000) < 0.05)
    assert drift(model, {"code": fresh}).drifted == []
    assert drift(model, {"code": fresh + 1000 * (fresh % 2)}).drifted == ["code"]


def test_a_small_change_is_large_only_if_it_moves_the_predictions():
    def flags(n):
        return np.arange(5000) < n

    y = flags(40) | (np.arange(5000) >= 4940)
    model = NaiveBayes(m=0).fit({"flag": flags(50), "idle": flags(2550) ^ flags(2500)}, y)
    result = drift(model, {"flag": flags(300), "idle": flags(2550) ^ flags(2500)})
    assert result.drifted == ["flag"]
    assert result["flag"].psi < 0.2

    model = NaiveBayes(m=0).fit({"flag": flags(50)}, y)
    result = drift(model, {"flag": flags(300)})
    now = 0.06 * 40 / 50 + 0.94 * 60 / 4950
    assert (result.shares[1].training, result.shares[1].new) == pytest.approx((0.02, now))
    assert ["True", "2.0%", "5.9%"] in [line.split() for line in str(result).splitlines()]

    model = NaiveBayes().fit({"flag": flags(50)}, np.arange(5000) % 50 == 0)
    assert drift(model, {"flag": flags(300)}).drifted == []


def test_columns_that_each_move_the_predictions_a_little_add_up():
    def rows(rate):
        random = np.random.default_rng(0)
        y = random.random(50_000) < rate
        return random.normal(size=(len(y), 4)) + y[:, None] * [1, 1, 1, 0], y

    assert sorted(drift(NaiveBayes().fit(*rows(0.1)), rows(0.2)[0]).drifted) == [0, 1, 2]


@pytest.mark.parametrize(
    "weigh",
    [
        lambda X, y: np.where(y, 10, 0.1),
        lambda X, y: np.where(X["plan"] == "b", 20, 1),
        lambda X, y: np.full(len(y), 1000),
        lambda X, y: np.full(len(y), 1 / len(y)),
    ],
)
def test_weights_neither_raise_drift_nor_hide_it(fresh, weigh, tmp_path):
    X, y = customers(2000, 0)
    weights = weigh(X, y)
    halves = [NaiveBayes(kinds=KINDS).fit(X[i::2], y[i::2], weights[i::2]) for i in (0, 1)]
    merge(*halves).partial_fit(X[:99], y[:99]).unlearn(X[:99], y[:99]).save(tmp_path / "m")
    model = load(tmp_path / "m")
    assert drift(model, X).drifted == drift(model, fresh).drifted == []
    assert drift(model, fresh.assign(tenure=fresh["tenure"] // 2)).drifted == ["tenure"]


def test_weights_that_count_rows_are_compared_with_single_rows():
    table, y, counts = {"plan": [*"aabb"]}, [0, 1, 0, 1], [900, 50, 10, 40]
    model = NaiveBayes().fit(table, y, counts)
    assert drift(model, {"plan": np.repeat(table["plan"], counts)}).drifted == []
    assert drift(model, {"plan": ["b"] * 1000}).drifted == ["plan"]


def test_repeated_rows_neither_raise_drift_nor_hide_it(fresh):
    X, y = customers(200, 0)
    rows = np.repeat(np.arange(200), 50)
    model = NaiveBayes(kinds=KINDS).fit(X.iloc[rows], y[rows])
    assert drift(model, X).drifted == drift(model, fresh).drifted == []
    assert drift(model, fresh.assign(tenure=fresh["tenure"] // 3)).drifted == ["tenure"]


def test_a_tuned_model_counts_a_customers_orders_as_one_customer():
    def orders(seed):
        random = np.random.default_rng(seed)
        X = pd.DataFrame(random.normal(size=(200, 6))).add_prefix("x")
        y, rows = X.sum(axis=1) + random.normal(size=200) > 3, np.repeat(np.arange(200), 10)
        return X.iloc[rows].assign(amount=random.normal(size=2000)), y.iloc[rows]

    model = NaiveBayesCV().fit(*orders(0))
    assert sum(bool(drift(model, orders(seed)[0]).drifted) for seed in range(1, 21)) <= 2
    X, _ = orders(1)
    assert drift(model, X.assign(amount=X["amount"] + 0.6)).drifted == ["amount"]


@pytest.mark.parametrize("period", ["{}-0{}", "{}Q{}", "0{1}/{0}"])
def test_periods_move_on_but_other_values_do_not(period):
    old, later = ([period.format(year, i % 4 + 1) for i in range(400)] for year in (2023, 2024))
    model = NaiveBayes(kinds="categorical").fit({"month": old}, np.arange(400) % 4 == 3)
    assert drift(model, {"month": later}).drifted == []
    assert drift(model, {"month": later[:200] + ["n/a"] * 200}).drifted == ["month"]
