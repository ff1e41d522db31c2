"""Folds by copies, by group and by time, and the interval beside accuracy."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.model_selection import LeaveOneGroupOut, TimeSeriesSplit, cross_val_predict

from tallybayes import NaiveBayes, NaiveBayesCV, TallybayesWarning, evaluate
from tallybayes.data.folds import GroupFolds, Periods
from tallybayes.evaluation.interval import SampleSize, wilson_interval
from tests.training.tables import mixed

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")


def customers(n=60, visits=8):
    """Each customer's label is a coin toss, which a street gives away once it has been seen."""
    rng = np.random.default_rng(0)
    ids = rng.permutation(np.repeat(np.arange(n), visits))
    X = pd.DataFrame({"customer": ids + 10**17, "street": [f"s{i}" for i in ids]})
    X["spent"] = rng.normal(size=len(X))
    return X, rng.choice(["stays", "leaves"], n)[ids]


@pytest.mark.parametrize("estimator", [NaiveBayes, NaiveBayesCV])
def test_groups_stop_a_customer_being_recognised(estimator):
    X, y = customers()
    model = estimator(kinds={"customer": "categorical"})
    result = evaluate(model, X, y, groups="customer")
    assert result.accuracy < 0.65 < 0.9 < result.familiar.accuracy
    assert (result.split, model.kinds) == ("groups", {"customer": "categorical"})


@pytest.mark.parametrize("form", ["name", "series", "list", "stream", "fitted"])
def test_as_many_folds_as_groups_leaves_one_group_out_and_never_learns_the_column(form):
    X, y = mixed(120)
    groups = np.arange(120) % 3 + 3 * (y == y[0])  # As a feature, this would give a class away.
    expected = cross_val_predict(
        NaiveBayes(), X, y, groups=groups, cv=LeaveOneGroupOut(), method="predict_proba"
    )
    table = X.assign(shop=groups)
    arguments = {
        "name": (NaiveBayes(), table, y, "shop"),
        "series": (NaiveBayes(), table, y, table["shop"]),
        "list": (NaiveBayes(), X, y, [f"shop {g}" for g in groups]),
        "stream": (NaiveBayes(), pa.Table.from_pandas(table).to_reader(33), y, "shop"),
        "fitted": (NaiveBayes(kinds={"shop": "ignore"}).fit(table, y), table, y, "shop"),
    }[form]
    result = evaluate(*arguments[:3], groups=arguments[3], folds=6)
    assert result.log_loss == pytest.approx(metrics.log_loss(y, expected))


@pytest.mark.parametrize(("n_groups", "tolerance"), [(100, 0.05), (30_000, 0.1)])
def test_group_folds_are_even_in_each_class_however_the_rows_come(n_groups, tolerance):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(n_groups, dtype=np.uint64), rng.integers(1, 9, n_groups))
    classes = (groups % 4 == 0).astype(np.intp)
    whole, pieces = GroupFolds(5), GroupFolds(5)
    whole.count(groups, classes)
    for rows in np.array_split(rng.permutation(len(groups)), 7):
        pieces.count(groups[rows], classes[rows])
    folds = whole.folds_of(groups)
    assert (folds == pieces.folds_of(groups)).all()
    for c in (0, 1):
        sizes = np.bincount(folds[classes == c], minlength=5)
        assert sizes == pytest.approx(np.full(5, sizes.mean()), rel=tolerance)


@pytest.mark.parametrize("identified", [False, True])
def test_copies_of_a_row_stay_in_one_fold(identified):
    # Nothing but a copy can tell a row's label, which is a coin toss.
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.repeat(np.arange(100), 4))
    X = pd.DataFrame(rng.integers(0, 40, (100, 6))).astype(str).add_prefix("c").iloc[rows]
    y = rng.choice(["a", "b"], 100)[rows]
    if identified:
        X = X.assign(id=[f"id{i}" for i in range(400)])
    result = evaluate(NaiveBayes(), X, y)
    low, high = result.accuracy_interval
    assert result.split == ("groups" if identified else "copies")
    assert low < 0.5 < high
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(0.25 / 100), rel=0.1)
    assert evaluate(NaiveBayes(), X, y, folds=400).folds == 100


def test_rows_that_are_equal_by_chance_are_dealt_singly():
    X, y = mixed(600)
    assert evaluate(NaiveBayes(), X[["colour", "left", "right"]], y).split == "rows"


def test_rows_with_no_group_are_dealt_singly():
    X, y = mixed(60)
    with pytest.warns(TallybayesWarning, match="missing in 58 rows"):
        result = evaluate(NaiveBayes(), X, y, groups=["a", "a", *[None] * 58])
    assert result.rows == 60


@pytest.mark.parametrize("form", ["numbers", "dates", "strings", "column"])
def test_time_equals_scikit_learns_series_split_in_any_row_order(form):
    X, y = mixed(203)
    y, tested, probabilities = np.asarray(y), [], []
    for past, following in TimeSeriesSplit(3).split(X):
        tested += following.tolist()
        model = NaiveBayes().fit(X.iloc[past], y[past])
        probabilities += model.predict_proba(X.iloc[following]).tolist()
    order = np.random.default_rng(0).permutation(len(y))
    days = pd.date_range("2024-01-01", periods=len(y))[order]
    X, model = X.iloc[order], NaiveBayes()
    time = {"numbers": order, "dates": days, "strings": list(days.astype(str)), "column": "day"}
    if form == "column":
        X, model = X.assign(day=days), NaiveBayes(kinds={"day": "ignore"})
    result = evaluate(model, X, y[order], time=time[form], folds=3)
    assert (result.rows, result.folds, result.split) == (150, 3, "time")
    assert result.log_loss == pytest.approx(metrics.log_loss(y[tested], probabilities))


def test_a_month_is_never_parted_and_undated_rows_are_left_out():
    # The rule flips each month, so only a model that has seen the month can be right.
    X = [["u"], ["v"]] * 21
    y = ["a", "b"] * 10 + ["b", "a"] * 11
    months = ["2023-12"] * 20 + ["2024-01"] * 20 + [None] * 2
    with pytest.warns(TallybayesWarning) as notes:
        result = evaluate(NaiveBayes(), X, y, time=months)
    assert (result.rows, result.folds, result.accuracy) == (20, 1, 0)
    assert "gives 1 fold, not 5" in str(notes[0].message)
    assert "Left out 2 rows" in str(notes[1].message)


def test_periods_stay_even_when_times_are_too_many_to_keep(monkeypatch):
    monkeypatch.setattr("tallybayes.data.folds._MOST_TIMES", 1000)
    times, periods = np.random.default_rng(0).exponential(size=30_000), Periods()
    for piece in np.split(times, 30):
        periods.count(piece)
    sizes = np.bincount(np.searchsorted(periods.starts(5), times, side="right"))
    assert sizes == pytest.approx(np.full(6, 5000), rel=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": "colur"}, "no column 'colur'.*'colour'"),
        ({"groups": [1, 2]}, "40 rows, but groups has 2"),
        ({"groups": 7}, "one value for each row"),
        ({"groups": [1] * 40}, "1 group, so there is no other"),
        ({"groups": {row: row % 8 for row in range(40)}}, "one value for each row"),
        ({"time": ["2024-13", "2024-01"] * 20}, "has the time '2024-13' in"),
        ({"groups": "y"}, "'y' is the target"),
        ({"time": "colour"}, "has the time .* in 'colour'"),
        ({"time": [3] * 40}, "fewer than two different times"),
    ],
)
def test_mistakes_are_named(options, message):
    X, y = mixed(40)
    with pytest.raises(ValueError, match=message):
        evaluate(NaiveBayes(), X.assign(y=y), "y", **options)


@pytest.mark.parametrize("right", [0, 37, 50])
def test_the_interval_is_wilsons_and_whole_weights_count_rows(right):
    model = NaiveBayes().fit([["u"], ["v"]], ["a", "b"])
    result = evaluate(model, [["u"], ["u"]], ["a", "b"], [right, 50 - right])
    expected = stats.binomtest(right, 50).proportion_ci(method="wilson")
    assert result.accuracy_interval == pytest.approx(expected)


@pytest.mark.parametrize("time", [None, np.arange(300)])
def test_a_survey_weight_does_not_narrow_the_interval(time):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(600, 3)), random.integers(2, size=600)
    model = NaiveBayes().fit(X[300:], y[300:])
    once, weighted = (evaluate(model, X[:300], y[:300], w, time=time) for w in (None, 1000))
    # A variance that is measured among the rows takes Student's quantile, which is a little wider.
    widths = [np.ptp(each.accuracy_interval) for each in (once, weighted)]
    assert widths[1] == pytest.approx(widths[0], rel=0.03)


def test_the_scale_of_fractional_weights_leaves_the_interval_alone():
    (X, y), (test, truth) = mixed(100), mixed(200, 1)
    model = NaiveBayes().fit(X, y)
    even = evaluate(model, test, truth).accuracy_interval
    assert evaluate(model, test, truth, 1 / 200).accuracy_interval == pytest.approx(even)


def test_the_interval_covers_the_truth_when_a_groups_rows_are_alike():
    rng = np.random.default_rng(0)
    groups, covered = np.repeat(np.arange(30, dtype=np.uint64), 20), []
    for _ in range(300):
        correct = rng.random(len(groups)) < rng.beta(0.7, 0.3, 30)[groups]
        size = SampleSize()
        size.add(correct, np.ones(len(groups)), groups)
        intervals = [wilson_interval(correct.mean(), n) for n in (size.effective(), len(groups))]
        covered.append([low <= 0.7 <= high for low, high in intervals])
    by_group, by_row = np.mean(covered, axis=0)
    assert by_group == pytest.approx(0.95, abs=0.04)  # Three standard errors of 300 trials.
    assert by_row < 0.6


def test_few_groups_give_fewer_folds():
    X, y = mixed(60)
    with pytest.warns(TallybayesWarning, match="3 folds, not 5"):
        assert evaluate(NaiveBayes(), X, y, groups=np.arange(60) % 3).folds == 3


@pytest.mark.parametrize(
    "periods",
    [
        ["2023Q3", "2023Q4", "2024Q1"],
        ["Q4 2023", "q1-2024", "2Q24"],
        ["Nov 2023", "December 2023", "Jan-24"],
        ["11/2023", "12/2023", "1/2024"],
        ["2023-W9", "2023-W10", "2024W01"],
        ["2023 H2", "H1 2024", "2024H2"],
        ["FY99", "FY2000", "FY 2001"],
        ["2023M9", "2023M10", "2023/11"],
    ],
)
def test_periods_are_put_in_order_as_people_write_them(periods):
    X, y = mixed(60)
    position = np.repeat([2, 0, 1], [10, 20, 30])
    result = evaluate(NaiveBayes(), X, y, time=np.array(periods)[position])
    assert [each.rows for each in result.fold_scores] == [30, 10]


def test_rows_seen_before_are_scored_beside_new_groups():
    X, y = customers()
    strangers = X[:40].assign(customer=np.arange(40), street="elsewhere")
    result = evaluate(NaiveBayes(), pd.concat([X, strangers]), [*y, *y[:40]], groups="customer")
    assert (result.rows, result.familiar.rows) == (520, 480)
    assert result.accuracy < 0.65 < 0.95 < result.familiar.accuracy
    assert "480 rows whose group was seen before" in str(result)
    assert evaluate(NaiveBayes(), X, y, groups=np.arange(len(y))).familiar is None
    assert evaluate(NaiveBayes(), *mixed(200)).familiar is None


def test_groups_and_time_test_on_new_groups_after_the_training():
    X, y = customers()
    month = np.arange(len(y)) * 3 // len(y)
    result = evaluate(NaiveBayes(), X, y, groups="customer", time=month, folds=2)
    assert (result.split, result.folds, result.rows) == ("groups and time", 2, 320)
    assert result.accuracy < 0.65 < 0.9 < result.familiar.accuracy
    # A rule that holds for every customer, but is reversed in the second half.
    late, coin = month > 0, np.random.default_rng(1).random(len(y)) < 0.5
    X = pd.DataFrame({"customer": X["customer"], "coin": coin})
    assert evaluate(NaiveBayes(), X, coin ^ late, groups="customer", time=1 * late).accuracy == 0


@pytest.mark.parametrize("form", ["in order", "shuffled", "months"])
def test_a_date_that_runs_through_the_rows_is_tested_on_later_ones(form):
    random = np.random.default_rng(0)
    days = pd.date_range("2021-01-01", periods=1000)
    born = pd.Timestamp("1950") + pd.to_timedelta(random.integers(20_000, size=1000), "D")
    X = pd.DataFrame({"born": born, "day": days, "coin": random.random(1000) < 0.5})
    X["y"] = X["coin"] ^ (np.arange(1000) >= 790)
    if form == "months":
        X["day"] = days.strftime("%Y-%m")
    result = evaluate(
        NaiveBayes(), X.sample(frac=1, random_state=0) if form == "shuffled" else X, "y"
    )
    assert (result.ordered_by, result.later.rows) == ("day", pytest.approx(200, abs=15))
    assert result.later.accuracy < 0.3 < 0.7 < result.accuracy
    assert "The date 'day' runs through the rows" in str(result)
    assert evaluate(NaiveBayes(), X.drop(columns="day"), "y").later is None
