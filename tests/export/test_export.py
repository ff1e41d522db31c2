"""Writing queries: refusals, the dialects that no test can run, and the command."""

import datetime as dt
import os
import sys

import numpy as np
import pyarrow as pa
import pytest
import sqlglot
from sqlglot import exp

from tallybayes import NaiveBayes, Numeric, TallybayesWarning
from tallybayes.errors import InputError
from tallybayes.export.sql.dialects import DIALECTS
from tests.export.agreement import AWKWARD, POLICIES, mixed
from tests.export.engines import DuckDB, SQLite
from tests.support import ROOT, run


@pytest.fixture
def model():
    return NaiveBayes().fit({"x": ["雪", "雪", "rain"]}, ["A", "A", "B"])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_is_one_select_with_names_and_values_intact(dialect):
    table, y = mixed(90, 0)
    values = [value for value in AWKWARD if "\\" not in value]
    for name in AWKWARD:
        table = table.append_column(name, pa.array((values * 90)[:90]))
    table = table.append_column("clock", pa.array(["9:30", "14:35"] * 45))
    kinds = dict.fromkeys(AWKWARD, "categorical") | {"height": "gaussian"}
    kinds |= {"moment": Numeric(weekday=True), "count": Numeric(codes=True)}
    model = NaiveBayes(m=0, kinds=kinds, pairs=[("shop", "day")]).fit(table, y)
    sql = model.to_sql("shop.it's", dialect, **POLICIES["together"])
    (query,) = sqlglot.parse(sql, dialect)
    assert query.named_selects == ["prediction", "p_0", "p_1", "p_2"]
    assert {column.name for column in query.find_all(exp.Column)} >= set(table.column_names)
    assert {literal.this for literal in query.find_all(exp.Literal)} >= set(values)
    assert ("shop", "it's") in {(each.db, each.name) for each in query.find_all(exp.Table)}


@pytest.mark.parametrize("dialect", ["bigquery", "redshift", "snowflake", "trino"])
def test_a_warehouses_query_gives_pythons_answers_once_translated_for_duckdb(dialect):
    table, y = mixed(100, 0)
    table = table.drop_columns(["wait", "zoned"])
    kinds = {"moment": Numeric(weekday=True), "count": Numeric(codes=True), "height": "gaussian"}
    model = NaiveBayes(kinds=kinds, pairs=[("shop", "member")]).fit(table, y)
    engine = DuckDB()
    engine.run("SET TimeZone = 'UTC'")
    engine.store("shoppers", table.append_column("id", [range(100)]))
    query = model.to_sql("shoppers", dialect, keep="id", **POLICIES["together"])
    rows = sorted(engine.run(sqlglot.transpile(query, dialect, "duckdb")[0])[1])
    assert [row[1] for row in rows] == model.decide(table, **POLICIES["together"]).tolist()
    np.testing.assert_allclose([row[2:] for row in rows], model.predict_proba(table))


@pytest.mark.parametrize(
    ("dialect", "classes", "expected"),
    [
        ("bigquery", ["<=50K", "rec.autos", "rec_autos"], ["<=50K", "rec_autos_2", "rec_autos"]),
        ("mysql", ["Yes", "no ", "x" * 70, "yes"], ["Yes", "no", "x" * 62, "yes_2"]),
        ("postgres", ["A", "a", "雪" * 30, "雪" * 31], ["A", "a", "雪" * 20, "雪" * 19 + "_2"]),
        ("redshift", ["a\tb", "É", "é"], ["a_b", "É", "é"]),
        ("snowflake", ["x" * 300, "y"], ["x" * 253, "y"]),
        ("trino", ["A", "a"], ["A", "a_2"]),
    ],
    ids=["bigquery", "mysql", "postgres", "redshift", "snowflake", "trino"],
)
def test_names_are_made_legal_and_distinct(dialect, classes, expected):
    model = NaiveBayes(kinds="categorical").fit({"x": classes}, classes)
    with pytest.warns(TallybayesWarning, match="legal and distinct"):
        query = model.to_sql("rows", dialect)
    names = sqlglot.parse_one(query, dialect).named_selects
    assert names == ["prediction", *(f"p_{name}" for name in expected)]


@pytest.mark.parametrize(
    ("keep", "kept"), [(None, []), ((), []), ("id", ["id"]), (np.array(["id", "x"]), ["id", "x"])]
)
def test_kept_columns_come_first(model, keep, kept):
    query = sqlglot.parse_one(model.to_sql("rows", keep=keep), "duckdb")
    assert query.named_selects == [*kept, "prediction", "p_A", "p_B"]


def test_trino_reads_times_in_utc_and_gets_labels_that_it_accepts():
    times = [dt.datetime(2024, 1, 31, 9, 30, 0, 5), dt.datetime(2024, 2, 1, 9, 30)]
    query = NaiveBayes().fit({"x": times}, times).to_sql("rows", "trino")
    assert """WITH_TIMEZONE(CAST(t."x" AS TIMESTAMP(6)), 'UTC')""" in query
    assert "CAST('2024-01-31 09:30:00.000005' AS TIMESTAMP(6))" in query


@pytest.mark.parametrize("dialect", ["bigquery", "redshift", "snowflake"])
def test_values_that_differ_only_in_case_are_compared_exactly(dialect):
    model = NaiveBayes().fit({"x": ["a", "A", "A"], "y": ["a", "b", "b"]}, [0, 1, 1])
    query = model.to_sql("rows", dialect)
    assert query.count("COLLATE(") == 1
    assert sqlglot.parse_one(query, dialect).named_selects[0] == "prediction"


def test_long_lookups_keep_within_the_warehouses_limits():
    values = [f"value {i}" for i in range(17_000)]
    model = NaiveBayes(kinds="categorical").fit({"x": values * 2}, [0] * 17_001 + [1] * 16_999)
    lists = model.to_sql("rows", "snowflake").split("VALUES")[1:]
    assert [each.count("('value ") for each in lists] == [16_384, 616]
    with pytest.warns(TallybayesWarning, match="trino takes at most 1,000,000"):
        model.to_sql("rows", "trino")


def test_the_command_decides(model, tmp_path):
    model.save(path := tmp_path / "model.tally")
    flags = ["--threshold", "B", "0.1", "--cost", "B", "A", "5", "--min-probability", "0.15"]
    printed = run("sql", path, "--table", "days", *flags).stdout
    policy = {"threshold": {"B": 0.1}, "costs": {"B": {"A": 5}}, "min_probability": 0.15}
    assert printed == model.to_sql("days", **policy) + "\n"
    assert (
        "no class 'C'" in run("sql", path, "--table", "t", "--threshold", "C", 1, status=1).stderr
    )


def test_the_manual_and_the_help_name_every_dialect():
    texts = (
        (ROOT / "docs" / "deploying.md").read_text("utf-8"),
        run("sql", "--help").stdout,
        NaiveBayes.to_sql.__doc__,
    )
    assert all(dialect in text for dialect in DIALECTS for text in texts)


def test_a_text_column_is_refused_by_name():
    model = NaiveBayes(kinds={"review": "text"}).fit({"review": ["so good", "bad"]}, [1, 0])
    with pytest.raises(InputError, match=r"text column 'review'.*split words"):
        model.to_sql("reviews", "duckdb")


@pytest.mark.parametrize("table", ["", "a..b", ".a", "a.", None])
def test_a_malformed_table_name_is_refused(model, table):
    with pytest.raises(InputError, match="not the name of a table"):
        model.to_sql(table, "duckdb")


@pytest.mark.parametrize(
    ("dialect", "name"), [("sqlite", "a\0"), ("spark", "${x}"), ("duckdb", "")]
)
def test_a_name_that_quotes_cannot_protect_is_refused(dialect, name):
    with pytest.raises(InputError, match="cannot be a name"):
        NaiveBayes().fit({name: ["a", "b"]}, [0, 1]).to_sql("rows", dialect)


def test_columns_that_differ_only_in_case_are_refused_where_they_would_be_one():
    model = NaiveBayes().fit({"x": ["a", "b"], "X": ["c", "d"]}, [0, 1])
    assert '"X"' in model.to_sql("rows", "PostgreSQL")
    with pytest.raises(InputError, match="'x' and 'X' are one name"):
        model.to_sql("rows", "sqlite")


def test_without_sqlglot_the_extra_is_named(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "sqlglot", None)
    with pytest.raises(ImportError, match=r"\.\[sql\]"):
        model.to_sql("rows", "duckdb")


def test_the_command_writes_utf8_whatever_the_locale(model, tmp_path):
    model.save(path := tmp_path / "model.tally")
    command = ["sql", path, "--table", "days", "--dialect", "sqlite", "--keep", "x"]
    printed = run(*command, text=False, env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout
    run(*command, "-o", tmp_path / "score.sql")
    assert (tmp_path / "score.sql").read_bytes() == printed

    engine = SQLite()
    engine.store("days", pa.table({"x": ["雪"]}))
    # 2/3 · 3/4 against 1/3 · 1/3.
    expected = ("雪", "A", pytest.approx(9 / 11), pytest.approx(2 / 11))
    assert engine.run(printed.decode())[1] == [expected]


def test_the_command_explains_mistakes(model, tmp_path):
    model.save(path := tmp_path / "model.tally")
    result = run("sql", path, "--table", "days", "--dialect", "postgress", status=1)
    assert "'postgress'. Choose from 'duckdb', 'postgres'" in result.stderr
    assert not result.stdout
    assert "replace an input" in run("sql", path, "--table", "days", "-o", path, status=1).stderr
