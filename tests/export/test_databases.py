"""Exported queries, run on SQLite, DuckDB, PostgreSQL and MySQL. Spark's are in tests/spark."""

import contextlib
import datetime as dt
import re
import sqlite3
import warnings

import duckdb
import numpy as np
import psycopg
import pyarrow as pa
import pymysql
import pytest

from tallybayes import NaiveBayes, Numeric, TallybayesWarning, load
from tests.export.agreement import VALUES, Agreement, each_its_own_share, mixed
from tests.export.engines import DuckDB, SQLite, mysql_server, postgres_server
from tests.released.recordings import RELEASED


@pytest.fixture(scope="module")
def sqlite():
    with contextlib.closing((engine := SQLite()).connection):
        yield engine


@pytest.fixture(scope="module")
def duck():
    return DuckDB()


@pytest.fixture(scope="module")
def postgres():
    with postgres_server() as engine:
        yield engine


@pytest.fixture(scope="module")
def mysql():
    with mysql_server() as engine:
        yield engine


@pytest.fixture(params=["sqlite", "duck", "postgres", "mysql"])
def engine(request):
    return request.getfixturevalue(request.param)


class TestAgreement(Agreement):
    pass


def test_more_columns_than_one_select_can_join(engine):
    rng = np.random.default_rng(0)
    table = pa.table({f"x{i}": rng.normal(size=40) for i in range(130)})
    model = NaiveBayes(
        pairs=[("x0", "x129")], column_weights=dict.fromkeys(table.column_names, 0.1)
    )
    engine.check(model.fit(table[:30], rng.integers(2, size=30)), table)


def test_more_classes_than_a_function_takes_arguments(engine):
    table = pa.table({"x": [f"v{i % 7}" for i in range(260)]})
    engine.check(NaiveBayes().fit(table, np.arange(260) % 130), table[:9])


@pytest.mark.parametrize("labels", [[20, -10], [True, False], [2.0, 1.0], ["1", "01"], [5, 5]])
def test_predictions_keep_the_labels_type(engine, labels):
    table = pa.table({"x": ["a", "b"]})
    _, rows = engine.score(NaiveBayes().fit(table, labels), table)
    assert [row[0] for row in rows] == labels
    has_booleans = engine.dialect not in ("sqlite", "mysql")
    if has_booleans or labels[0] is not True:
        assert type(rows[0][0]) is type(labels[0])


@pytest.mark.parametrize("first", [dt.date(2024, 1, 31), dt.datetime(2024, 1, 31, 9, 30, 0, 5)])
def test_dates_as_labels(engine, first):
    table, labels = pa.table({"x": ["a", "b"]}), [first, first + dt.timedelta(1)]
    _, rows = engine.score(NaiveBayes().fit(table, labels), table)
    expected = [label.isoformat() for label in labels] if engine.dialect == "sqlite" else labels
    assert [row[0] for row in rows] == expected


def test_a_model_that_uses_no_column_gives_the_prior_and_a_tie_goes_to_the_first(engine):
    table = pa.table({"x": ["a", "b"], "constant": [1.0, 1.0]})
    for kinds in ("ignore", {"constant": "gaussian"}):
        model = NaiveBayes(kinds=kinds, column_weights={"x": 0}).fit(table, ["B", "A"])
        assert engine.score(model, table)[1] == [("A", 0.5, 0.5)] * 2


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ({"threshold": {"B": 0.5}}, "B"),
        ({"threshold": {"B": 0.51}}, "A"),
        ({"threshold": {"A": 0.6, "B": 0.6}}, None),
        ({"min_probability": 0.5}, "A"),
        ({"min_probability": 0.51}, None),
        ({"costs": [[0, 0], [0, 0]]}, "A"),
        ({"costs": {"B": {"A": 1.001}}}, "B"),
    ],
)
def test_decisions_at_even_odds(engine, policy, expected):
    model = NaiveBayes().fit({"x": ["a", "b"]}, ["A", "B"])
    assert engine.score(model, pa.table({"x": ["c"]}), **policy)[1] == [(expected, 0.5, 0.5)]


def test_an_absent_column_is_an_error_not_a_constant(engine):
    model = NaiveBayes().fit({"colour": ["red", "blue"]}, ["A", "B"])
    with pytest.raises((sqlite3.Error, duckdb.Error, psycopg.Error, pymysql.Error), match="colour"):
        engine.score(model, pa.table({"color": ["red"]}))


def test_a_kept_column_gives_way_to_the_results(engine):
    table = pa.table({"prediction": ["a", "b"], "id": [1, 2]})
    model = NaiveBayes(kinds={"id": "ignore"}).fit(table, ["A", "B"])
    names, rows = engine.score(model, table, keep=["id", "prediction"])
    assert names == ["id", "input_prediction", "prediction", "p_A", "p_B"]
    assert [row[:3] for row in rows] == [(1, "a", "A"), (2, "b", "B")]


def test_tables_in_schemas_and_tables_named_like_our_steps(engine):
    table = pa.table({"x": ["a", "b"]})
    model = NaiveBayes().fit(table, ["A", "B"])
    schema = "public" if engine.dialect == "postgres" else "main"
    for stored, name in [("nb_inputs1",) * 2, ("t", f"{schema}.t"), ("v1.2", f'{schema}."v1.2"')]:
        engine.store(stored, table)
        view = f"SELECT prediction FROM ({model.to_sql(name, engine.dialect)}) AS scored"
        assert engine.run(view)[1] == [("A",), ("B",)]


def test_a_case_blind_collation_does_not_merge_values(engine):
    blind = "utf8mb4_general_ci" if engine.dialect == "mysql" else "NOCASE"
    if engine.dialect == "postgres":
        blind = "blind"
        options = "provider = icu, locale = 'und-u-ks-level2', deterministic = false"
        engine.connection.execute(f"CREATE COLLATION blind ({options})")
    engine.run(f"CREATE TABLE letters (x TEXT COLLATE {blind})")
    engine.run("INSERT INTO letters VALUES ('a'), ('A')")
    model = each_its_own_share([*"abcdefghijklmABCDEFGHIJKLM"])
    _, rows = engine.run(model.to_sql("letters", engine.dialect))
    np.testing.assert_allclose([row[1:] for row in rows], model.predict_proba({"x": ["a", "A"]}))


def test_values_that_a_database_cannot_hold_do_no_harm(engine):
    model = each_its_own_share(["a", "a\0b", "\ud800", "\n" * 1500])
    cells = ["a", "ab", "\n" * 1500]
    if engine.dialect != "postgres":
        cells.append("a\0b")
    engine.check(model, pa.table({"x": cells}))


def test_times_of_day_are_read_from_a_time_column(engine):
    times = [dt.time(0), dt.time(0, 0, 0, 2), dt.time(9, 5), dt.time(12, 1), dt.time(23, 59, 59)]
    table = pa.table({"t": [*times, None]})
    for kind in (Numeric(9, "quantile"), "gaussian"):
        engine.check(NaiveBayes(kinds=kind).fit(table, list("ABABAB")), table)


def test_results_can_be_stored_whatever_the_classes_are_called(engine):
    classes = sorted(["Yes", "yes", "yes_2", "yes ", "x" * 70, "x" * 71, "雪" * 30, "🙂", "İ", "i"])
    table = pa.table({"x": classes})
    model = NaiveBayes(kinds="categorical").fit(table, classes)
    engine.store("named", table)
    with pytest.warns(TallybayesWarning, match="legal and distinct"):
        query = model.to_sql("named", engine.dialect, keep="x")
    names, _ = engine.run(query)
    assert {"p_Yes", "p_yes_2", "p_i"} <= set(names)
    engine.run(f"CREATE TABLE named_scores AS {query}")
    names, _ = engine.run("SELECT * FROM named_scores")
    for label, name in zip(classes, names[2:], strict=True):
        likeliest = f"SELECT x FROM named_scores ORDER BY {engine.quote(name)} DESC LIMIT 1"
        assert engine.run(likeliest)[1] == [(label,)]


def test_a_view_and_a_stored_table_hold_what_the_query_gives(engine):
    table, y = mixed(100, 0)
    model = NaiveBayes(pairs=[("shop", "price")]).fit(table, y)
    engine.store("mixed", table.append_column("id", [range(100)]))
    query = model.to_sql("mixed", engine.dialect, keep="id")
    for kind in ("VIEW", "TABLE"):
        engine.run(f"CREATE {kind} scores_{kind} AS {query}")
        _, rows = engine.run(f"SELECT * FROM scores_{kind} ORDER BY id")
        np.testing.assert_allclose([row[2:] for row in rows], model.predict_proba(table))


def test_mysql_reads_booleans_and_durations_as_they_are_commonly_stored(mysql):
    waits = [dt.timedelta(seconds=s) for s in (90, 130, 130.5, 200)]
    table = pa.table({"flag": [True, False, True, False], "wait": waits})
    model = NaiveBayes(kinds={"wait": Numeric(9, "quantile")}).fit(table, list("ABAB"))
    mysql.check(model, table, pa.table({"flag": [1, 0, 1, 0], "wait": [90, 130, 130.5, 200]}))


@pytest.mark.parametrize(
    "setting", ["sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES'", "NAMES latin1", "NAMES utf8mb3"]
)
@pytest.mark.parametrize("copies", [1, 2], ids=["case", "lookup"])
def test_mysql_reads_values_alike_in_any_session(mysql, setting, copies):
    mysql.run("DROP TABLE IF EXISTS sessions")
    mysql.store("sessions", pa.table({"x": VALUES}))
    model = each_its_own_share([value + "!" * i for value in VALUES for i in range(copies)])
    mysql.run(f"SET {setting}")
    try:
        _, rows = mysql.run(model.to_sql("sessions", "mysql"))
    finally:
        mysql.run("SET sql_mode = DEFAULT, NAMES utf8mb4")
    np.testing.assert_allclose([row[1:] for row in rows], model.predict_proba({"x": VALUES}))


def test_postgres_reads_backslashes_alike_under_its_old_rules(postgres):
    with postgres.connection.transaction(force_rollback=True):
        postgres.connection.execute("SET LOCAL standard_conforming_strings = off")
        postgres.check(each_its_own_share(VALUES), pa.table({"x": VALUES}))


def test_postgres_gives_an_infinite_date_no_weekday(postgres):
    model = NaiveBayes(kinds=Numeric(weekday=True))
    days = [dt.date(2024, 1, day) for day in range(1, 15)]
    model.set_params(column_weights={"x": 0}).fit({"x": days}, [d.weekday() == 6 for d in days])
    postgres.run("CREATE TABLE endless AS SELECT CAST('infinity' AS DATE) AS x")
    (row,) = postgres.run(model.to_sql("endless", "postgres"))[1]
    assert row == (False, pytest.approx(12 / 14), pytest.approx(2 / 14))


def test_redshifts_query_runs_on_postgres_without_casting_a_boolean(postgres):
    """Redshift descends from PostgreSQL, which can stand in for it but for a type's name."""
    words = ["a", "a ", "a ~", "a~", " ", "", *(f"v{i}" for i in range(30))]
    rng = np.random.default_rng(0)
    truths = [True, False, None] * 12
    table = pa.table({"word": words, "flag": truths, "bit": [0, 1, 1, None] * 9})
    model = NaiveBayes(kinds="categorical", missing="value").fit(table, rng.integers(2, size=36))
    query = model.to_sql("redshift", "redshift", keep="word").replace("VARCHAR(MAX)", "TEXT")
    assert query.count("AS TEXT") == 4  # All of them read "word".
    keys = re.findall(r"SELECT '([^']*)',", query)
    assert len({key.rstrip() for key in keys}) == len(words)
    postgres.store("redshift", table)
    found = {row[0]: row[2:] for row in postgres.run(query)[1]}
    np.testing.assert_allclose([found[word] for word in words], model.predict_proba(table))


def test_sqlite_reads_numbers_and_dates_as_they_are_commonly_stored(sqlite):
    days = [dt.datetime(2024, 1, day) for day in (1, 2, 3, 4)]
    model = NaiveBayes(kinds="gaussian").fit({"x": [1, 3, 5, 7], "day": days}, list("AABB"))
    table = pa.table({"x": [3, 4.5, None], "day": [days[1], days[2], None]})
    texts = {"x": ["3", "4.5", ""], "day": ["2024-01-02", "2024-01-03T00:00+05:30", ""]}
    sqlite.check(model, table, pa.table(texts))
    sqlite.check(model, table, table.set_column(1, "day", [[1704153600, 1704240000, None]]))


def test_sqlite_indexes_its_lookups(sqlite):
    table = pa.table({"code": [f"v{i}" for i in range(90)], "x": np.arange(90) / 2})
    sqlite.store("coded", table)
    query = NaiveBayes().fit(table, np.arange(90) % 2).to_sql("coded", "sqlite")
    plan = [row[3] for row in sqlite.run(f"EXPLAIN QUERY PLAN {query}")[1]]
    assert sum(step.startswith("SEARCH") for step in plan) == 2


def test_a_query_too_wide_for_its_database_gets_a_note(sqlite):
    def model(n_classes):
        return NaiveBayes().fit({"x": ["a"] * n_classes}, np.arange(n_classes).astype(str))

    with pytest.warns(TallybayesWarning, match="2,001 columns.* at most 2,000"):
        query = model(2000).to_sql("wide", "sqlite")
    sqlite.store("wide", pa.table({"x": ["a"]}))
    with pytest.raises(sqlite3.OperationalError, match="too many columns"):
        sqlite.run(query)
    with warnings.catch_warnings(action="error"):
        model(1999).to_sql("wide", "sqlite")


def test_days_stored_as_numbers(engine):
    days = pa.table({"day": [dt.date(2024, 1, 31), dt.date(2024, 2, 3), dt.date(2023, 12, 1)]})
    model = NaiveBayes(kinds=Numeric(weekday=True)).fit(days, ["a", "b", "c"])
    engine.check(model, days, pa.table({"day": [20240131, 20240203, 20231201]}))


def test_a_released_model_still_reads_dates_in_utc(engine):
    model = load(RELEASED / "format_2" / "models" / "time-of-day.tally")
    at = pa.array(range(1_615_000_000, 1_615_090_000, 3000), pa.timestamp("s", "Asia/Tokyo"))
    engine.check(model, pa.table(dict.fromkeys(model.feature_names_in_, at)))
