"""The same rows give the same model, however they are held, cut up or shared among threads."""

import contextlib
import datetime as dt
import sqlite3
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
from scipy import sparse
from sklearn.naive_bayes import MultinomialNB

from tallybayes import NaiveBayes
from tallybayes.data import frames

WORDS = ["cheap", "pills", "team", "offer", "lunch", "notes", "call", "déjà"]


def make_records(n):
    rng = np.random.default_rng(0)
    rows = [
        {
            "colour": str(rng.choice(["red", "green", "a rather long name"])),
            "count": int(rng.integers(5)),
            "size": float(rng.normal()),
            "flag": bool(rng.integers(2)),
            "day": dt.datetime(2024, 1, 1) + dt.timedelta(hours=int(rng.integers(999))),
            "wait": dt.timedelta(seconds=int(rng.integers(99))),
            "note": " ".join(rng.choice(WORDS, 7)),
        }
        for _ in range(n)
    ]
    rows = [{k: None if rng.random() < 0.1 else v for k, v in row.items()} for row in rows]
    return rows, rng.choice(["A", "B", "C"], n).tolist()


RECORDS, LABELS = make_records(300)
FORMS = {
    "pandas": pd.DataFrame,
    "pandas objects": lambda rows: pd.DataFrame(rows, dtype=object),
    "pandas nullable": lambda rows: pd.DataFrame(rows).convert_dtypes(),
    "pandas on Arrow": lambda rows: pd.DataFrame(rows).convert_dtypes(dtype_backend="pyarrow"),
    "pandas categories": lambda rows: pd.DataFrame(rows).astype({"colour": "category"}),
    "polars": pl.DataFrame,
    "polars lazy": pl.LazyFrame,
    "polars categories": lambda rows: pl.DataFrame(rows).cast({"colour": pl.Categorical}),
    "arrow table": pa.Table.from_pylist,
    "arrow slice": lambda rows: pa.Table.from_pylist(rows[:3] + rows)[3:],
    "arrow chunks": lambda rows: pa.Table.from_batches(pa.Table.from_pylist(rows).to_batches(7)),
    "arrow reader": lambda rows: pa.Table.from_pylist(rows).to_reader(7),
    "duckdb": lambda rows: duckdb.from_arrow(pa.Table.from_pylist(rows)),
    "duckdb cursor": lambda rows: (
        duckdb.connect().register("t", pa.Table.from_pylist(rows)).execute("FROM t")
    ),
    "arrow dataset": lambda rows: pyarrow.dataset.dataset(pa.Table.from_pylist(rows)),
    "arrow scanner": lambda rows: pyarrow.dataset.dataset(pa.Table.from_pylist(rows)).scanner(),
    "dict of lists": lambda rows: {name: [row[name] for row in rows] for name in rows[0]},
    "frames": lambda rows: (pd.DataFrame(rows[i : i + 64]) for i in range(0, len(rows), 64)),
    "stream of dicts": iter,
}


@pytest.fixture(scope="module")
def reference():
    return NaiveBayes().fit(RECORDS, LABELS)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_model_and_answers(reference, form):
    model = NaiveBayes().fit(form(RECORDS), LABELS)
    assert model.kinds_ == {
        **dict.fromkeys(["count", "size", "day", "wait"], "numeric"),
        **{"colour": "categorical", "flag": "categorical", "note": "text"},
    }
    assert model._model.tally == reference._model.tally
    expected = reference.predict_proba(RECORDS)
    np.testing.assert_allclose(reference.predict_proba(form(RECORDS)), expected, rtol=1e-12)


@pytest.mark.parametrize("form", [pa.Table.from_pylist, FORMS["arrow reader"], FORMS["frames"]])
def test_labels_and_weights_may_be_named_columns(form):
    rows = [row | {"class": c, "n": 2} for row, c in zip(RECORDS, LABELS, strict=True)]
    model = NaiveBayes().fit(form(rows), "class", sample_weight="n")
    assert model._model.tally == NaiveBayes().fit(RECORDS * 2, LABELS * 2)._model.tally


def test_one_row_in_any_form(reference):
    expected = reference.predict_proba(RECORDS)[0]
    frame = pd.DataFrame(RECORDS)
    for row in (RECORDS[0], list(RECORDS[0].values()), frame.iloc[0], frame[:1]):
        assert list(reference.predict_proba_one(row).values()) == pytest.approx(expected)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16])
def test_an_array_is_the_same_by_rows_or_by_columns(dtype):
    rng = np.random.default_rng(0)
    X, y = rng.normal(0, 30, (12_000, 35)).astype(dtype), rng.integers(3, size=12_000)
    by_rows, by_columns = NaiveBayes(n_jobs=2).fit(X, y), NaiveBayes().fit(np.asfortranarray(X), y)
    assert by_rows._model.tally == by_columns._model.tally
    assert (by_rows.predict_proba(X) == by_columns.predict_proba(np.asfortranarray(X))).all()


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, np.array])
def test_a_matrix_is_word_counts_over_its_full_width(form):
    rng = np.random.default_rng(0)
    X, y = rng.poisson(0.3, (50, 40)) * (np.arange(40) < 30), rng.integers(3, size=50)
    model = NaiveBayes(kinds="text" if form is np.array else None)
    ours = model.fit(form(X), y).predict_proba(form(X[:, ::-1]))
    assert ours == pytest.approx(MultinomialNB().fit(X, y).predict_proba(X[:, ::-1]), abs=1e-12)


@pytest.mark.parametrize("form", [tuple, np.array, pd.Series, pl.Series, pa.array, iter])
def test_texts_in_any_sequence(D, form):
    model = NaiveBayes().fit(form(D[0]), D[1])
    assert model.predict_proba(form(["cheap"]))[0, 1] == pytest.approx(16 / 19)


@pytest.mark.parametrize(
    "cells",
    [
        pd.cut([1, 9, np.nan], 2),
        pd.arrays.IntervalArray.from_tuples([(0, 1), (1, 2), None]),
        pd.PeriodIndex(["2020-01", "2020-02", None], freq="M"),
        pd.Categorical(pd.PeriodIndex(["2020-01", "2020-02", None], freq="M")),
    ],
)
def test_intervals_and_periods_match_their_own_cells(cells):
    X = pd.DataFrame({"x": cells})
    model = NaiveBayes().fit(X, list("ABB"))
    # A's prior of 1/3 meets 2/3 against 1/3 for its own value.
    for rows in (X, X.to_dict("records")):
        assert model.predict_proba(rows)[:, 0] == pytest.approx([1 / 2, 1 / 5, 1 / 3])


def test_bands_from_pandas_may_be_the_labels(T):
    bands = pd.cut(pd.Series([1, 1, 1, 9, 9]), [0, 5, 10])
    assert NaiveBayes().fit(T[0], bands).classes_.tolist() == ["(0, 5]", "(5, 10]"]


def test_large_integers_stay_apart_beside_a_float_column():
    X = pd.DataFrame({"code": [2**53, 2**53 + 1], "x": [0.5, 0.5]})
    model = NaiveBayes(kinds={"code": "categorical"}).fit(X, ["A", "B"])
    assert model.predict_proba(X)[:, 0] == pytest.approx([2 / 3, 1 / 3])


@pytest.mark.parametrize("n_jobs", [2, 3, -1])
def test_threads_change_nothing(reference, n_jobs):
    model = NaiveBayes(n_jobs=n_jobs).fit(RECORDS, LABELS)
    assert model._model.tally == reference._model.tally
    np.testing.assert_allclose(
        model.predict_proba(RECORDS), reference.predict_proba(RECORDS), 1e-12
    )


def test_many_threads_may_predict_at_once(reference):
    expected = reference.predict_proba(RECORDS)
    # Its tables are not built yet, and its last words are not yet folded in.
    model = NaiveBayes().fit(RECORDS[:-1], LABELS[:-1]).learn_one(RECORDS[-1], LABELS[-1])

    def ask(i):
        one = list(model.predict_proba_one(RECORDS[i]).values())
        return one if i % 2 else model.predict_proba(RECORDS)[i]

    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_allclose(list(pool.map(ask, range(64))), expected[:64], 1e-12)


def test_a_stream_is_not_held():
    def peak(n_frames):
        rng = np.random.default_rng(0)
        frames = (
            pd.DataFrame({"x": rng.normal(size=20_000), "y": rng.integers(2, size=20_000)})
            for _ in range(n_frames)
        )
        tracemalloc.start()
        try:
            assert NaiveBayes().fit(frames, "y").class_count_.sum() == 20_000 * n_frames
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(100) < 1.2 * peak(10)


def test_learning_one_row_does_not_copy_a_large_model():
    values = [f"value{i}" for i in range(200_000)]
    model = NaiveBayes(kinds={"key": "categorical", "note": "text"})
    model.fit({"key": values, "note": values}, [0, 1] * 100_000)
    row = {"key": "value7", "note": "value8 value9"}
    model.learn_one(row, 0)
    tracemalloc.start()
    model.learn_one(row, 1).predict_proba_one(row)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(values)  # Less than a byte for each value.


def test_a_float32_category_matches_its_own_row_as_a_dict():
    X = pd.DataFrame({"x": np.float32([0.1, 0.1, 0.2, 0.2, 0.2])})
    model = NaiveBayes(kinds="categorical").fit(X, list("AAABB"))
    row = X.to_dict("records")[0]
    assert model.predict_proba_one(row)["A"] == pytest.approx(18 / 23)
    assert model.predict_proba([row])[0, 0] == pytest.approx(18 / 23)
    assert model.predict_proba(X.astype(float))[0, 0] == pytest.approx(18 / 23)


@pytest.mark.parametrize(
    "kind",
    [pa.large_list(pa.string_view()), pa.list_view(pa.string()), pa.list_(pa.string(), 2)],
    ids=str,
)
def test_every_layout_of_a_list_of_strings_is_text_already_split(kind):
    words = [["cheap", "pills"], ["cheap", "offer"], ["team", "offer"]]
    model = NaiveBayes().fit(pa.table({"x": pa.array(words, kind)}), ["spam", "spam", "ham"])
    spam, ham = 2 / 3 * 3 / 8, 1 / 3 * 1 / 6
    assert model.predict_proba({"x": [["cheap"]]})[0, 1] == pytest.approx(spam / (spam + ham))


@pytest.mark.parametrize("name", ["polars lazy", "duckdb", "duckdb cursor", "arrow dataset"])
def test_a_source_that_may_be_large_is_read_in_pieces(monkeypatch, name):
    monkeypatch.setattr(frames, "_SCANNED_ROWS", 100)
    monkeypatch.setattr(frames, "_LISTED_ROWS", 100)
    assert [frame.n_rows for frame in frames.frames_of(FORMS[name](RECORDS))] == [100] * 3


@pytest.mark.parametrize("row_factory", [None, sqlite3.Row])
def test_a_cursor_names_its_columns(row_factory):
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = row_factory
        database.execute("CREATE TABLE t (x, y)")
        database.executemany("INSERT INTO t VALUES (?, ?)", zip("uuvvv", "AAABB", strict=True))
        model = NaiveBayes().fit(database.execute("SELECT * FROM t"), "y")
        assert model.predict_proba(database.execute("SELECT 'u' AS x"))[0, 0] == pytest.approx(
            18 / 23
        )
        with pytest.raises(ValueError, match="no rows"):
            NaiveBayes().fit(database.execute("SELECT * FROM t LIMIT 0"), "y")
