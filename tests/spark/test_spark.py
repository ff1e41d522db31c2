"""Fitting and scoring on a Spark cluster of two executor processes, and Spark's SQL dialect.

They share one file because they share one cluster, which is slow to start.
"""

import datetime as dt
import ipaddress
import subprocess
import sys
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark import TaskContext
from pyspark.errors import PythonException
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from tallybayes import NaiveBayes, NaiveBayesCV, TallybayesWarning, Text, load
from tallybayes.errors import InputError
from tallybayes.spark import fit, predict, tree
from tests.encoder.toy import tickets, write_encoder
from tests.export.agreement import AWKWARD, Agreement, each_its_own_share, mixed
from tests.export.engines import Engine
from tests.kinds.test_vector import draw
from tests.spark import cluster
from tests.spark.manual import examples
from tests.support import WEATHER, program

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")

# Jobs this short end before the optimising compiler has paid for itself.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@pytest.fixture(scope="module")
def spark():
    program("java")
    settings = {
        "spark.driver.extraJavaOptions": QUICK_JVM,
        "spark.executor.extraJavaOptions": QUICK_JVM,
        "spark.locality.wait": "0",
        # The driver itself would score a local relation, and so leave the executors untested.
        "spark.sql.execution.arrow.localRelationThreshold": "100k",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "5000",
        "spark.sql.session.timeZone": "America/New_York",
    }
    with cluster.session("local-cluster[2,1,1024]", settings) as session:
        yield session


def schema_of(table):
    return from_arrow_schema(table.schema, prefer_timestamp_ntz=True)


def spread(spark, table, n_partitions=2, partitions=None):
    """The table as a DataFrame whose row i is in partition partitions[i]."""
    partitions = np.arange(len(table)) % n_partitions if partitions is None else partitions
    pieces = [table.filter(np.equal(partitions, i)).to_batches() for i in range(n_partitions)]
    positions = schema_of(table.rename_columns([f"c{i}" for i in range(table.num_columns)]))

    def emit(batches):
        for batch in batches:
            for i in batch["id"].to_pylist():
                yield from (piece.rename_columns(positions.names) for piece in pieces[i])

    source = spark.range(n_partitions, numPartitions=n_partitions)
    return source.mapInArrow(emit, positions).toDF(*table.column_names)


def labelled(n):
    table, y = mixed(n, 0)
    rng = np.random.default_rng(1)
    notes = [" ".join(f"w{word}" for word in rng.integers(c * 20, 200, 6)) for c in y]
    zoned = table["zoned"].cast(pa.timestamp("us", "America/New_York"))  # The session's zone.
    table = table.drop_columns("zoned").append_column("zoned", zoned)
    return table.append_column("note", [notes]).append_column("y", [y])


def assert_same(found, expected):
    assert found._model.tally == expected._model.tally
    assert found._model.settings == expected._model.settings


def test_executors_are_separate_processes_and_everything_listens_on_loopback(spark):
    spark.range(2, numPartitions=2).mapInArrow(lambda batches: batches, "id long").collect()
    started = [p for p in cluster.processes(spark) if p.status() != "zombie"]
    assert any("CoarseGrainedExecutorBackend" in " ".join(p.cmdline()) for p in started)
    hosts = [c.laddr.ip for p in started for c in p.net_connections() if c.status == "LISTEN"]
    assert hosts
    assert all(ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback for host in hosts)
    assert spark.sparkContext.uiWebUrl is None


def test_the_manuals_example(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"spark": spark}
    exec(examples("py")[0].replace('"weather.csv"', repr(str(WEATHER))), names)
    day = {"outlook": "sunny", "temp": "cool", "humidity": "high", "windy": True}
    assert load("weather.tally").predict_proba_one(day)["no"] == pytest.approx(3025 / 4201)
    assert names["scored"].columns[-3:] == ["prediction", "p_no", "p_yes"]


class TestFit:
    def test_spellings_are_joined_as_on_one_machine(self, spark):
        plans = ["BASIC", "uk", "Pro"] + ["Basic", "UK", "Pro"] * 20
        labels = ["LEFT", "LEFT", "stayed "] + ["Left", "Left", "Stayed"] * 20
        table = pa.table({"plan": plans, "y": labels})
        with pytest.warns(TallybayesWarning, match="read as one"):
            found = fit(NaiveBayes(), spread(spark, table, 2, [0] * 3 + [1] * 60), "y")
        clean = {"plan": ["Basic", "UK", "Pro"] * 21, "y": ["Left", "Left", "Stayed"] * 21}
        assert_same(found, NaiveBayes().fit(clean, "y"))
        textbook = NaiveBayes(kinds="categorical")
        assert_same(fit(textbook, spread(spark, table), "y"), textbook.fit(table, "y"))

    def test_spellings_that_the_draw_misses_are_joined_too(self, spark, monkeypatch):
        monkeypatch.setattr("tallybayes.spark.source.HEAD_ROWS", 2)
        plans = [f"plan{letter}" for letter in "abcdefgh"]
        table = pa.table({"plan": plans * 5 + [p.upper() for p in plans] * 5, "y": ["u"] * 80})
        with warnings.catch_warnings(action="ignore", category=TallybayesWarning):
            found = fit(NaiveBayes(), spread(spark, table, 2, [0] * 40 + [1] * 40), "y")
        assert found._model.tally.of("plan").counts.tolist() == [[10]] * 8

    def test_labels_that_combine_tags_get_the_note_that_they_get_on_one_machine(self, spark):
        tags = [f"{a};{b}" for a in "abcde" for b in "abcde" if a < b]
        table = pa.table({"x": ["u", "v"] * 10, "y": tags * 2})
        with pytest.warns(TallybayesWarning, match="combinations of 5 tags"):
            fit(NaiveBayes(), spread(spark, table), "y")

    @pytest.mark.parametrize("layout", ["one", "even", "skewed", "by class"])
    def test_the_tally_is_one_machines_at_any_partitioning(self, spark, layout):
        table = labelled(3000)  # More numbers than a grid has cells, so it coarsens.
        n_partitions, partitions = {
            "one": (1, None),
            "even": (3, None),
            "skewed": (5, np.array([1] * 2998 + [3, 4])),
            "by class": (4, table["y"].to_numpy() + 1),
        }[layout]
        estimator = NaiveBayes(pairs=[("shop", "price")], missing="value")
        if layout != "skewed":  # Inferring takes most of the time, so it is done just once.
            estimator = NaiveBayes(**estimator.fit(table, "y")._model.settings.parameters())
        model = fit(estimator, spread(spark, table, n_partitions, partitions), "y")
        assert not hasattr(estimator, "classes_")
        assert_same(model, estimator.fit(table, "y"))
        assert model.kind_reasons_ == estimator.kind_reasons_

    def test_vectors_and_an_encoder_give_one_machine_s_model(self, spark, tmp_path):
        texts, y = tickets(90)
        table = pa.table({"text": texts, "v": draw(90)[0].tolist(), "y": y})
        estimator, frame = NaiveBayesCV(encoder=write_encoder(tmp_path)), spread(spark, table)
        model = fit(estimator, frame, "y")
        expected = estimator.fit(table, "y").predict_proba(table)[:, 0]
        found = predict(model, frame).toArrow()["p_b"].to_pylist()
        assert sorted(found) == pytest.approx(sorted(expected))

    def test_the_result_is_an_ordinary_estimator(self, spark, tmp_path):
        table = pa.table({"x": [1.0, 3, 5, 7], "y": list("AABB")})
        fit(NaiveBayes(kinds="gaussian"), spread(spark, table), "y").save(tmp_path / "g.tally")
        model = load(tmp_path / "g.tally")
        # The means are 2 and 6 and the variances 1, so the log odds at 3 are (9 − 1) / 2.
        assert model.predict_proba_one({"x": 3})["A"] == pytest.approx(1 / (1 + np.exp(-4)))
        assert model.partial_fit(table, "y").class_count_.tolist() == [4, 4]

    def test_weights_decimals_words_long_texts_and_awkward_names(self, spark):
        columns = {
            "a.b": [Decimal("0.10"), Decimal("1234.56"), None, Decimal("7")],
            "`A`.B": [["x", "y"], None, [], ["z"]],
            "雪": pa.nulls(4, pa.string()),
            "long": ["the same opening " * 20 + ending for ending in "abcd"],
            "w.": [2, 1, 3, 0],
            "y y": ["A", "B", "A", None],
        }
        table = pa.table(columns)
        model = fit(NaiveBayes(), spread(spark, table), "y y", "w.")
        assert_same(model, NaiveBayes().fit(table, "y y", "w."))
        assert model.class_count_.tolist() == [5, 1]
        assert model.kinds_["long"] == "text"

    def test_kinds_come_from_all_partitions_of_a_table_larger_than_the_sample(self, spark):
        frame = spark.range(200_000, numPartitions=3).selectExpr(
            "id",
            "CONCAT('u', id) AS user",
            "IF(id % 1000 = 0, NULL, id) AS line",
            "PMOD(HASH(id), 350000) AS cents",  # As dense as row numbers, but they repeat.
            "IF(id = 199999, 'only here', NULL) AS rare",
            "CAST('NaN' AS DOUBLE) AS blank",
            "IF(id < 70000, 'n/a', CONCAT('note about item ', id)) AS note",
            "id % 3 AS y",
        )
        with pytest.warns(TallybayesWarning) as notes:
            model = fit(NaiveBayes(), frame, "y")
        ours = [str(note.message) for note in notes if note.category is TallybayesWarning]
        assert sorted(text.split(":")[0] for text in ours) == [
            "Column 'id' is ignored",
            "Column 'line' is ignored",
            "Column 'user' is ignored",
        ]
        assert "just number the rows" in model.kind_reasons_["line"]
        kinds = [model.kinds_[name] for name in ("id", "user", "cents", "rare", "note")]
        assert kinds == ["ignore", "ignore", "numeric", "categorical", "text"]
        assert "no value" in model.kind_reasons_["blank"]
        assert_same(model, NaiveBayes(kinds=model.kinds_).fit(frame.toArrow(), "y"))

    @pytest.mark.parametrize("counting", [{}, {"pairs": 0, "kinds": {"note": Text()}}])
    def test_tuning_on_a_sample_chooses_what_one_machine_does(self, spark, counting):
        table = labelled(900)
        estimator = NaiveBayesCV(max_samples=400, **counting)
        model = fit(estimator, spread(spark, table, 4, table["y"].to_numpy()), "y")
        assert type(model) is NaiveBayesCV
        assert model.best_params_["column_weights"]
        assert_same(model, estimator.fit(table, "y"))

    def test_named_groups_and_recurring_rows_are_as_on_one_machine(self, spark):
        rng = np.random.default_rng(0)
        rows = np.repeat(np.arange(100), 4)
        columns = {"customer": rows, "income": rng.random(100)[rows], "x": rng.random(400)}
        table = pa.table(columns | {"y": (rng.random(100) < 0.5)[rows]})
        model = fit(NaiveBayesCV(), spread(spark, table, 3), "y", groups="customer")
        assert model.best_params_["recurring"].columns == ("income",)
        assert_same(model, NaiveBayesCV().fit(table, "y", groups="customer"))

    def test_groups_identifiers_and_leaks_are_found_as_on_one_machine(self, spark):
        rng = np.random.default_rng(0)
        y = rng.random(300) < 0.4
        columns = {
            "x": rng.normal(y),
            "z": rng.normal(y),
            "closed": np.where(y, "yes", None),
            "y": y,
        }
        table = pa.table(columns).take(np.tile(np.arange(300), 2))
        table = table.append_column("account", pa.array(rng.permutation(1800)[:600]))
        with pytest.warns(
            TallybayesWarning, match="'account' is ignored|read from 'closed'"
        ) as notes:
            model = fit(NaiveBayesCV(), spread(spark, table, 3), "y")
        assert any("read from 'closed'" in str(note.message) for note in notes)
        assert "600 rows make 300 groups" in str(model.tables())
        assert_same(model, NaiveBayesCV().fit(table, "y"))

    def test_views_times_of_day_and_short_strings_are_tuned_and_scored_as_on_one_machine(
        self, spark
    ):
        rng = np.random.default_rng(0)
        days = rng.integers(700, size=900)
        shops, hours, payees = rng.integers(24, size=(3, 900))
        columns = {
            "day": days.astype("M8[D]"),
            "shop": shops * 7919 % 1000,
            "clock": [f"{hour}:30" for hour in hours],
            "reference": [f"PAY/{7919 * i}/SHOP{payee % 4}" for i, payee in enumerate(payees)],
            "y": (days % 7 < 2) | (shops % 5 == 0) | (hours > 20) | (payees % 4 == 0),
        }
        table = pa.table(columns)
        frame = spread(spark, table)
        model, expected = fit(NaiveBayesCV(), frame, "y"), NaiveBayesCV().fit(table, "y")
        assert model.kinds_["day"].weekday
        assert isinstance(model.kinds_["reference"], Text)
        assert_same(model, expected)
        scored = predict(model, frame).toArrow()
        np.testing.assert_array_equal(scored["p_true"], expected.predict_proba(scored)[:, 1])

    def test_a_task_that_fails_half_way_is_counted_once(self, spark, tmp_path):
        def fail_once(batches):
            for turn, batch in enumerate(batches):
                task = TaskContext.get()
                if (task.partitionId(), task.attemptNumber(), turn) == (1, 0, 7):
                    (tmp_path / "failed").touch()
                    raise OSError("The disk is on fire.")
                yield batch

        frame = spark.range(80_000, numPartitions=2).selectExpr("id % 5 AS x", "id % 2 AS y")
        model = fit(NaiveBayes(kinds="categorical"), frame.mapInArrow(fail_once, frame.schema), "y")
        assert (tmp_path / "failed").exists()
        assert model.class_count_.tolist() == [40_000, 40_000]
        assert_same(model, NaiveBayes(kinds="categorical").fit(frame.toArrow(), "y"))

    def test_tallies_merge_as_a_tree_and_only_the_root_reaches_the_driver(self, spark, monkeypatch):
        monkeypatch.setattr(tree, "FAN_IN", 3)
        frame = spark.range(70_000, numPartitions=7).selectExpr(
            "MD5(STRING(id % 10000)) AS x", "id % 2 AS y"
        )
        before = len(cluster.stages(spark))
        # Otherwise Spark would give tallies as small as these to a single task.
        spark.conf.set("spark.sql.adaptive.coalescePartitions.minPartitionSize", "1k")
        spark.conf.set("spark.sql.adaptive.advisoryPartitionSizeInBytes", "1k")
        try:
            model = fit(NaiveBayes(kinds="categorical"), frame, "y")
        finally:
            spark.conf.unset("spark.sql.adaptive.coalescePartitions.minPartitionSize")
            spark.conf.unset("spark.sql.adaptive.advisoryPartitionSizeInBytes")
        *others, last = cluster.stages(spark)[before:]
        assert [stage.numTasks() for stage in (*others, last)] == [7, 3, 1]
        # Every tally holds the same 10,000 values, of 16 bytes each at the least.
        assert 160_000 < last.resultSize() < 320_000
        assert sum(stage.resultSize() for stage in others) < 160_000
        assert model.class_count_.tolist() == [35_000, 35_000]

    def test_nothing_is_cached_since_serverless_compute_refuses_to(self, spark, monkeypatch):
        frame = spark.range(40, numPartitions=2).selectExpr("id % 5 AS x", "id % 2 AS y")
        for name in ("cache", "persist", "unpersist", "checkpoint", "localCheckpoint"):
            monkeypatch.setattr(type(frame), name, None)
        assert fit(NaiveBayesCV(), frame, "y").class_count_.tolist() == [20, 20]

    @pytest.mark.parametrize("n", [10, 100_000])
    def test_a_mistake_on_an_executor_is_raised_plainly_with_its_row(self, spark, n):
        frame = spark.range(n, numPartitions=2).selectExpr(
            "id / 7 AS x", f"IF(id < {n // 2 + 3}, id % 2, NULL) AS y"
        )
        with pytest.raises(InputError, match=r"^In partition 1: Row 3 has no label"):
            fit(NaiveBayes(), frame, "y")

    @pytest.mark.parametrize("estimator", [NaiveBayes(), NaiveBayesCV(kinds="numeric")])
    def test_no_rows(self, spark, estimator):
        with pytest.raises(InputError, match="no rows"):
            fit(estimator, spark.range(0).selectExpr("id AS x", "id AS y"), "y")

    def test_mistakes_in_the_call_are_refused_before_any_job(self, spark):
        frame = spark.range(3).selectExpr("id AS x", "id AS label")
        vectors = frame.withColumn("features", array_to_vector(F.array("x")))
        stream = spark.readStream.format("rate").load()
        before = len(cluster.stages(spark))
        for arguments, message in [
            ((NaiveBayes(), frame, "Label"), "no column 'Label'. The nearest it has: 'label'"),
            ((NaiveBayes(), frame, frame.label), "Give the name of a column"),
            ((NaiveBayes(), frame, "label", "w"), "no column 'w'"),
            ((NaiveBayes(), frame.select("label"), "label"), "only column"),
            ((NaiveBayes(), frame.select("x", "x", "label"), "label"), "More than one column"),
            ((NaiveBayes(m=-1), frame, "label"), "m is -1"),
            ((NaiveBayes(), vectors, "label"), "'features' holds the type vector"),
            ((NaiveBayes(), stream, "value"), "foreachBatch"),
            ((NaiveBayes(), pd.DataFrame({"x": [1]}), "x"), "not a Spark DataFrame"),
            ((NaiveBayes, frame, "label"), r"Pass NaiveBayes\(\)"),
        ]:
            with pytest.raises(InputError, match=message):
                fit(*arguments)
        assert len(cluster.stages(spark)) == before


class TestPredict:
    def test_every_row_gets_pythons_probabilities(self, spark):
        table = labelled(400)
        model = NaiveBayes(kinds={"height": "gaussian"}).fit(table[:60], "y")
        with pytest.warns(TallybayesWarning, match="never seen"):
            expected = model.predict_proba(table)
        table = table.select(table.column_names[::-1])
        scored = predict(model, spread(spark, table, 3, np.arange(400) // 300 * 2))
        model.partial_fit(table, "y")  # The DataFrame is lazy, but keeps the model as it was.
        found = scored.toArrow()
        assert found.column_names == [*table.column_names, "prediction", "p_0", "p_1", "p_2"]
        assert found["note"] == table["note"]
        np.testing.assert_array_equal(np.transpose(found.columns[-3:]), expected)
        assert found["prediction"].to_pylist() == expected.argmax(axis=1).tolist()

    def test_other_columns_pass_through_unchanged(self, spark):
        frame = spark.range(1, numPartitions=1).selectExpr(
            "'cheap' AS text",
            "MAP('k', ARRAY(1, NULL)) AS `a.map`",
            "NAMED_STRUCT('d', 1.50, 't', TIMESTAMP '2024-01-31 09:30') AS struct",
            "9007199254740993 AS prediction",
        )
        frame = frame.withColumn("vector", array_to_vector(F.array("prediction")))
        frame = frame.withMetadata("text", {"comment": "raw"})
        texts = ["cheap pills", "cheap cheap offer", "team offer"]
        scored = predict(NaiveBayes().fit(texts, ["spam", "spam", "ham"]), frame)
        assert scored.columns[3:] == ["input_prediction", "vector", "prediction", "p_ham", "p_spam"]
        assert scored.schema[:3] == frame.schema[:3]
        expected = (*frame.first(), "spam", pytest.approx(3 / 19), pytest.approx(16 / 19))
        assert tuple(scored.first()) == expected

    def test_predictions_keep_the_labels_type(self, spark):
        frame, day = spark.sql("SELECT 'a' AS x"), dt.datetime(2024, 1, 31, 9, 30)
        for labels, type_name in [
            ([True, False], "boolean"),
            ([2**60 + 1, 0], "bigint"),
            ([2.0, 1.0], "double"),
            (AWKWARD[4:6], "string"),
            ([day.date(), dt.date(2020, 1, 1)], "date"),
            ([day, dt.date(2020, 1, 1)], "timestamp_ntz"),
            ([day.replace(tzinfo=dt.UTC), day.replace(2020, tzinfo=dt.UTC)], "timestamp"),
        ]:
            scored = predict(NaiveBayes().fit({"x": ["a", "b"]}, labels), frame)
            assert scored.dtypes[1] == ("prediction", type_name)
            assert scored.toArrow()["prediction"].to_pylist() == labels[:1]

    def test_only_columns_of_some_weight_are_needed_and_names_stay_distinct(self, spark):
        model = NaiveBayes(column_weights={"z": 0})
        model.fit({"x": ["a", "b"], "z": [1, 2]}, ["Aa", "aa"])
        with pytest.warns(TallybayesWarning, match="'p_aa' is 'p_aa_2'"):
            scored = predict(model, spark.sql("SELECT 'a' AS x"))
        row = scored.select("p_Aa", "p_aa_2").first()
        assert tuple(row) == pytest.approx((2 / 3, 1 / 3))

    def test_a_stream_is_scored(self, spark, tmp_path):
        (tmp_path / "in").mkdir()
        (tmp_path / "in" / "rows.txt").write_text("a\nb\n")
        model = NaiveBayes().fit({"value": ["a", "b"]}, ["A", "B"])
        scored = predict(model, spark.readStream.text(str(tmp_path / "in")))
        writer = scored.writeStream.format("memory").queryName("scored").trigger(availableNow=True)
        writer.option("checkpointLocation", str(tmp_path / "state")).start().awaitTermination()
        assert [row.prediction for row in spark.table("scored").collect()] == ["A", "B"]

    def test_mistakes(self, spark):
        model = NaiveBayes().fit({"size": [1, 2]}, ["A", "B"])
        with pytest.raises(InputError, match=r"no column 'size'\. The nearest it has: 'Size'"):
            predict(model, spark.sql("SELECT 1 AS Size"))
        with pytest.raises(InputError, match="not a fitted"):
            predict(NaiveBayes(), spark.sql("SELECT 1 AS size"))
        frame = spark.range(6000, numPartitions=1).selectExpr("IF(id = 5500, 'big', '1') AS size")
        with pytest.raises(PythonException, match=r"In partition 0: .* row 5500 has 'big'"):
            predict(model, frame).collect()


def test_executors_need_no_scikit_learn_and_the_extra_is_named():
    script = (
        "import sys, tallybayes\n"
        "sys.modules['pyspark'] = None\n"
        "try: tallybayes.spark\n"
        "except ImportError as error: print(error)\n"
        "del sys.modules['pyspark']\n"
        "tallybayes.spark.fit\n"
        "print('sklearn' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.endswith('".[spark]"\nFalse\n')


class SparkSQL(Engine):
    dialect = "spark"

    def __init__(self, spark):
        self.spark = spark

    def store(self, name, table):
        frame = self.spark.createDataFrame(table, schema_of(table))
        frame.createTempView(f"`{name.replace('`', '``')}`")

    def run(self, query):
        table = self.spark.sql(query).toArrow()
        return table.column_names, list(zip(*(c.to_pylist() for c in table), strict=True))


@pytest.fixture(scope="module")
def engine(spark):
    return SparkSQL(spark)


class TestSQL(Agreement):
    def test_a_case_blind_collation_does_not_merge_values(self, engine):
        letters = "SELECT x COLLATE UTF8_LCASE AS x FROM VALUES ('a'), ('A') AS v (x)"
        engine.spark.sql(letters).createTempView("letters")
        model = each_its_own_share(["a", "A"])
        _, rows = engine.run(model.to_sql("letters", "spark"))
        expected = model.predict_proba({"x": ["a", "A"]})
        np.testing.assert_allclose([row[1:] for row in rows], expected)
