"""What must hold on every database. The SQL tests and the Spark tests both inherit these."""

import datetime as dt
import functools
import math
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from tallybayes import NaiveBayes, NaiveBayesCV, Numeric, Pair, Recurring
from tests.support import WEATHER, shared_data

TOLERANCE = 1e-9  # What the manual promises of each probability.
AWKWARD = [
    "it's",
    'say "hi"',
    "back\\slash",
    "ends\\",
    "\\'; DROP TABLE rows0; --",
    "`tick`",
    "/* not */ a comment",
    "100%s {x} :name ? $1",
    "雪 Ωμέγα 🙂",
]
VALUES = [*AWKWARD, "", " ", "a", "A", "a ", "NULL", "two\r\nlines\t\x1b[2J", "${spark.app.name}"]
POLICIES = {
    "floor": {"min_probability": 0.8},
    "threshold": {"threshold": {1: 0.2}},
    "thresholds for all": {"threshold": {0: 0.9, 1: 0.2, 2: 0.7}},
    "costs": {"costs": {0: {1: 9, 2: 0}, 2: {2: -3}}},
    "together": {"threshold": {0: 0.1, 1: 0.1}, "costs": {0: {1: 5}}, "min_probability": 0.3},
}


@functools.cache
def adult():
    options = pyarrow.csv.ConvertOptions(strings_can_be_null=True)
    return pyarrow.csv.read_csv(shared_data("tables/adult.csv.gz"), convert_options=options)


@functools.cache
def adult_model(tuned):
    estimator = NaiveBayesCV(max_samples=5000) if tuned else NaiveBayes()
    return estimator.fit(adult()[:32561], adult().column_names[-1])


def mixed(n, seed):
    """Every kind of column, each related to the class and with missing values; and the classes."""
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=n)
    ticks = (rng.normal(y, 1.5) * 1e13 + 1e14).astype(np.int64)
    columns = {
        "colour": np.array(["red", "green", "blue", f"pink{seed}"])[y + rng.integers(2, size=n)],
        "shop": np.char.add("s", (y * 9 + rng.integers(40 + seed, size=n)).astype(str)),
        "member": rng.random(n) < (y + 1) / 4,
        "count": rng.poisson(y + 2),
        "price": np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(y)),
        "height": np.where(rng.random(n) < 0.1, np.nan, rng.normal(y)),
        "day": ticks.astype("M8[us]").astype("M8[D]"),
        "moment": ticks.astype("M8[us]"),
        "zoned": ticks.astype("M8[us]"),
        "wait": (ticks // 10**4).astype("m8[us]"),
    }
    arrays = {name: pa.array(x, mask=rng.random(n) < 0.1 * y) for name, x in columns.items()}
    arrays["zoned"] = arrays["zoned"].cast(pa.timestamp("us", "Asia/Kolkata"))
    return pa.table(arrays), y


def with_views():
    """A model with every view, a soft pair and a monotone column; and rows to score."""
    rng = np.random.default_rng(0)
    # Half hours from 1950 to 2030, so that each is on an edge of the time of day.
    ticks = rng.integers(-350_000, 1_050_000, 400) * 1_800_000_000
    table = pa.table(
        {
            "when": pa.array((ticks - np.arange(400) % 2).astype("M8[us]"), mask=ticks % 11 == 0),
            "code": pa.array(rng.integers(-5, 40, 400), mask=rng.random(400) < 0.1),
            "grade": rng.choice([-math.inf, -0.0, 0.1, 7, 1e17, math.inf, math.nan], 400),
            "risk": rng.normal(size=400),
        }
    )
    kinds = {
        "when": Numeric(weekday=0.8, time_of_day=True, time_of_year=0.5, day_of_month=0.7),
        "code": Numeric(codes=True),
        "grade": Numeric(codes=0.7),
        "risk": Numeric(monotone="increasing"),
    }
    model = NaiveBayes(kinds=kinds, missing="value", pairs=[Pair("code", "risk", smoothing=0.1)])
    model.fit(table[:150], rng.integers(2, size=150))
    widened = table[:20].set_column(2, "grade", [[float(np.float32(0.1))] * 20])
    return model, pa.concat_tables([table, widened])


def with_recurring_rows_and_later_dates():
    """A model that has learnt the earlier of some rows; and all of them, with strangers."""
    table, y = mixed(300, 0)
    table = table.select(["shop", "price", "day", "member"])
    earlier = ~(table["day"].to_numpy() > np.datetime64("1973-09-01"))
    earlier &= ~(np.abs(np.log(table["price"].to_numpy())) > 1.2)
    model = NaiveBayes(
        kinds={
            "day": Numeric(weekday=True, beyond="unseen"),
            "price": Numeric(beyond="both_unseen"),
        },
        pairs=[("member", "day"), ("price", "shop")],
        recurring=Recurring(["shop", "price", "day"], weight=1.5),
    )
    model.fit(table.filter(earlier), y[earlier])
    return model, pa.concat_tables([table, mixed(50, 5)[0].select(table.column_names)])


def in_sydney(written=False):
    """A model of two years of dates in Sydney, learnt from timestamps or from text; and those."""
    rng = np.random.default_rng(0)
    # Sydney's clocks went back at 16:00 UTC on 6 April 2024.
    seconds = [*rng.integers(1.67e9, 1.735e9, 300).tolist(), 1712419199, 1712419200]
    zoned = pa.array(seconds, pa.timestamp("s", "Australia/Sydney"))
    text = pa.array([moment.isoformat() for moment in zoned.to_pylist()])
    model = NaiveBayes(kinds=Numeric(weekday=True, time_of_day=True, day_of_month=True))
    model.fit(pa.table({"at": text if written else zoned}), rng.integers(2, size=len(text)))
    return model, pa.table({"at": zoned}), pa.table({"at": text})


def each_its_own_share(values):
    """A model that gives each of these categories a different probability."""
    weights = [*range(1, len(values) + 1), *[1] * len(values), 1]
    labels = ["A"] * len(values) + ["B"] * (len(values) + 1)
    model = NaiveBayes(kinds="categorical", missing="value")
    return model.fit({"x": [*values, *values, None]}, labels, weights)


class Agreement:
    def test_weather_table_gives_the_textbook_fraction(self, engine):
        model = NaiveBayes(m=0).fit(pyarrow.csv.read_csv(WEATHER), "play")
        day = {"outlook": ["sunny"], "temp": ["cool"], "humidity": ["high"], "windy": [True]}
        names, rows = engine.score(model, pa.table(day))
        assert names == ["prediction", "p_no", "p_yes"]
        assert rows == [("no", pytest.approx(486 / 611), pytest.approx(125 / 611))]

    def test_dates_are_read_on_the_clock_of_training(self, engine):
        model, zoned, text = in_sydney(written=True)
        local = [moment.replace(tzinfo=None) for moment in zoned["at"].to_pylist()]
        in_utc = zoned.cast(pa.schema({"at": pa.timestamp("us", "UTC")}))
        written_in_utc = [f"{moment:%FT%T}Z" for moment in in_utc["at"].to_pylist()]
        for stored in (in_utc, text, pa.table({"at": local}), pa.table({"at": written_in_utc})):
            engine.check(model, zoned, stored)

    def test_dates_held_as_text(self, engine):
        model, _, _ = in_sydney()
        forms = [
            "2024-03-02",
            "2024-03-02 07:31",
            "2024-03-02 07:31:05.25",
            "2024-03-03T09:00-05:00",
        ]
        engine.check(model, pa.table({"at": [*forms, "2024-03-02 23:59:59+05:30", "", None]}))

    @pytest.mark.parametrize("tuned", [False, True])
    def test_adult(self, engine, tuned):
        engine.check(adult_model(tuned), adult())

    @pytest.mark.parametrize("missing", ["ignore", "value"])
    def test_every_kind_with_missing_and_unseen_values(self, engine, missing):
        model = NaiveBayes(
            kinds={"height": "gaussian", "zoned": "gaussian", "count": Numeric(5, "width")},
            missing=missing,
            column_weights={"shop": 0.4, "height": 1.7},
            class_bias={1: 0.3},
            pairs=[("shop", "price"), Pair("member", "colour", weight=0.6), ("day", "wait")],
        )
        engine.check(model.fit(*mixed(300, 0)), mixed(200, 5)[0])

    def test_views_soft_pairs_and_monotone_columns(self, engine):
        engine.check(*with_views())

    def test_recurring_rows_and_later_dates(self, engine):
        engine.check(*with_recurring_rows_and_later_dates())

    @pytest.mark.parametrize("policy", POLICIES.values(), ids=POLICIES)
    def test_decisions_are_those_of_decide(self, engine, policy):
        table, y = mixed(300, 0)
        table = table.select(["colour", "member", "count"])
        model = NaiveBayes().fit(table, y)
        expected = model.decide(table, **policy).tolist()
        assert expected != model.predict(table).tolist()
        assert [row[0] for row in engine.score(model, table, **policy)[1]] == expected

    def test_extreme_scores_neither_overflow_nor_underflow(self, engine):
        train = {"x": [-1, 1, 4, 8, 0, 0], "tiny": [1e-90, 2e-90, 5e-90, 9e-90, 0, 0]}
        model = NaiveBayes(kinds="gaussian", column_weights={"tiny": 1e100})
        far = [0, 5e-324, 1e-200, 3, 37, 39, 1000, 1e17, 1e200, 1.7e308, math.inf, -math.inf, None]
        table = pa.table({"x": far * 2, "tiny": [None] * len(far) + far})
        engine.check(model.fit(train, list("AABBCC")), table)

    def test_zero_counts_and_zero_priors(self, engine):
        train = {"colour": ["red", "red", "blue", "green", "red"], "size": list("SLSLM")}
        model = NaiveBayes(m=0, priors={"A": 0.6, "B": 0.4, "C": 0}).fit(train, list("AAABC"))
        table = pa.table({"colour": ["green", "red", "green", None], "size": list("SSLM")})
        _, rows = engine.score(model, table)
        # The first and last rows are impossible in every class, and take the prior.
        expected = [(0.6, 0.4, 0), (1, 0, 0), (0, 1, 0), (0.6, 0.4, 0)]
        np.testing.assert_allclose([row[1:] for row in rows], expected, rtol=1e-12)

    def test_a_number_on_an_edge_goes_to_the_bin_above(self, engine):
        rng = np.random.default_rng(0)
        x = np.append(rng.normal(size=60) * 10.0 ** rng.integers(-30, 30, 60), [-np.inf, np.inf])
        x.sort()
        model = NaiveBayes(kinds=Numeric(100, "quantile")).fit({"x": x}, np.arange(62) % 2)
        edges = x[:-1] / 2 + x[1:] / 2
        engine.check(model, pa.table({"x": [*edges, *np.nextafter(edges, -np.inf)]}))

    def test_times_are_read_to_the_microsecond(self, engine):
        # New York, the sessions' zone, had no 02:30 on this day.
        start = dt.datetime(2024, 3, 10, 2, 29, 59, 999_990)
        times = [start + dt.timedelta(microseconds=4 * i) for i in range(6)]
        table = pa.table({"t": [dt.datetime(1901, 1, 1, 0, 0, 0, 5), *times]})
        engine.check(NaiveBayes(kinds=Numeric(9, "quantile")).fit(table, list("ABABABA")), table)

    def test_zoned_times_are_instants_even_in_the_hour_that_a_session_repeats(self, engine):
        # On this day New York had 01:30 twice: at 05:30 and at 06:30 UTC.
        start = dt.datetime(2024, 11, 3, 4, 30, 0, 5, dt.UTC)
        table = pa.table({"t": [start + dt.timedelta(hours=i) for i in range(4)]})
        engine.check(NaiveBayes(kinds=Numeric(9, "quantile")).fit(table, list("ABAB")), table)

    def test_durations_are_read_to_the_microsecond(self, engine):
        seconds = [-100_000.5, -1.25, -1, -0.000_002, 0, 0.000_002, 0.4, 0.6, 1, 100_000.5]
        table = pa.table({"wait": [dt.timedelta(seconds=s) for s in seconds]})
        engine.check(NaiveBayes(kinds=Numeric(20, "quantile")).fit(table, list("AB" * 5)), table)

    def test_times_of_day_are_read_from_text(self, engine):
        clocks = ["12:05 AM", "0:30", "01:00:00.25", "01:00:00.5", " 9:15am", "12:00", "12:30 p.m."]
        table = pa.table({"t": [*clocks, "2:35:10 P.M.", "14:36", "23:59:59", None]})
        model = NaiveBayes(kinds=Numeric(20, "quantile"), missing="value")
        engine.check(model.fit(table, np.arange(11) % 3), table)

    def test_a_column_of_weight_zero_is_not_needed(self, engine):
        train = {"x": ["a", "b"], "y": [1, 2], "note": ["so good", "so bad"]}
        model = NaiveBayes(kinds={"note": "text"}, column_weights={"y": 0, "note": 0})
        _, rows = engine.score(model.fit(train, ["A", "B"]), pa.table({"x": ["a"]}))
        assert rows == [("A", pytest.approx(2 / 3), pytest.approx(1 / 3))]

    def test_categories_match_by_value_in_any_type(self, engine):
        numbers = [7, -3, 0, 1.2, 1e-5, 0.1 + 0.2, 12345678.5, 2**53, 2**53 + 1, 1e300]
        dates = [dt.date(2024, 1, 31), dt.datetime(2024, 2, 1, 9, 30, 0, 250_000)]
        cases = [
            (numbers, [7.0, -0.0, 1.2, 1e-5, 0.3, 0.1 + 0.2, 12345678.5, 2.0**53, 1e300, math.nan]),
            (numbers, [7, -3, 8, 2**53, 2**53 + 1, None]),
            (numbers, ["7", "7.0", "007", "1.2", "seven", "NaN"]),
            (numbers, [Decimal("7.00"), Decimal("1.20"), Decimal("1.21")]),
            (numbers, np.float32([1.2, 1e-5, 1.3]).tolist()),
            ([i / 8 for i in range(99)], [0.125, 12.0, 0.1, math.inf]),
            ([True, False], [True, False, None]),
            ([True, False], ["True", "false", "1", "yes"]),
            ([0, 1], [True, False]),
            (dates, [dt.date(2024, 1, 31), dt.date(2024, 2, 1)]),
            (dates, [dt.datetime(2024, 1, 31), dates[1], dt.datetime(2024, 2, 1)]),
        ]
        if engine.dialect != "sqlite":  # It has no single precision.
            cases.append((numbers, np.array([1.2, 7, 1.3], np.float32)))
        for values, cells in cases:
            engine.check(each_its_own_share(values), pa.table({"x": cells}))

    def test_awkward_values_stay_data(self, engine):
        many = [*VALUES, *(f"{value}!" for value in VALUES)]
        for values in (VALUES, many):  # A CASE, and then a lookup.
            engine.check(each_its_own_share(values), pa.table({"x": [*many, "\\", "'", None]}))

    @pytest.mark.filterwarnings("ignore:To keep the columns' names legal")
    def test_awkward_names_and_classes_stay_data(self, engine):
        table = pa.table(dict.fromkeys([*AWKWARD, "a.b", "select"], AWKWARD))
        model = NaiveBayes(kinds="categorical").fit(table, AWKWARD)
        name = AWKWARD[4] + '"`雪'
        engine.store(name, table)
        names, rows = engine.run(model.to_sql(name, engine.dialect, keep=[AWKWARD[1], "a.b"]))
        expected = [AWKWARD[1], "a.b", "prediction", *(f"p_{c}" for c in sorted(AWKWARD))]
        if engine.dialect == "mysql":  # Its names end at U+FFFF.
            expected[-1] = "p_雪 Ωμέγα _"
        assert names == expected
        assert [row[:3] for row in rows] == [(value,) * 3 for value in AWKWARD]

    def test_many_values_become_a_lookup_and_rows_keep_their_order(self, engine):
        rng = np.random.default_rng(0)
        codes = np.char.add("v", rng.integers(6000, size=13_000).astype(str))
        model = NaiveBayes(kinds="categorical")
        model.fit({"x": codes[:10_000]}, rng.integers(2, size=10_000))
        assert model.to_sql("rows", engine.dialect).count("WHEN") < 10
        engine.check(model, pa.table({"x": codes[10_000:]}))
