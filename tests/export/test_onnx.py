"""Exported ONNX files, run by onnxruntime."""

import datetime as dt
import json
import math
import sys
import warnings

import numpy as np
import onnx
import pyarrow as pa
import pyarrow.csv
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tallybayes import NaiveBayes, NaiveBayesCV, Numeric, Pair, TallybayesWarning
from tallybayes.errors import InputError
from tests.export.agreement import (
    AWKWARD,
    TOLERANCE,
    each_its_own_share,
    in_sydney,
    mixed,
    with_recurring_rows_and_later_dates,
    with_views,
)
from tests.export.runtime import feed, session_of
from tests.support import WEATHER, run, shared_data


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    path = tmp_path_factory.mktemp("onnx") / "model.onnx"

    def exported(model):
        model.to_onnx(path)
        onnx.checker.check_model(path, full_check=True)
        return session_of(path)

    return exported


def check(session, model, table):
    """Demand what Python gives, row by row."""
    labels, probabilities = session.run(["label", "probabilities"], feed(session, table))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TallybayesWarning)
        expected, predictions = model.predict_proba(table), model.predict(table)
    np.testing.assert_allclose(probabilities, expected, rtol=0, atol=TOLERANCE, strict=True)
    assert labels.tolist() == predictions.tolist()


def input_types(session):
    return {each.name: each.type for each in session.get_inputs()}


def test_weather_table_gives_the_textbook_fraction(export):
    session = export(NaiveBayes(m=0).fit(pyarrow.csv.read_csv(WEATHER), "play"))
    day = {"outlook": [["sunny"]], "temp": [["cool"]], "humidity": [["high"]], "windy": [[1.0]]}
    label, probabilities, classes = session.run(None, day)
    assert label.tolist() == ["no"]
    assert classes.tolist() == ["no", "yes"]
    np.testing.assert_allclose(probabilities, [[486 / 611, 125 / 611]])
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == ["no", "yes"]
    assert json.loads(metadata["inputs"])["windy"] == "boolean"
    assert all(each.shape == ["rows", 1] for each in session.get_inputs())


@pytest.mark.parametrize("name", ["churn_telco", "flights", "hotel_children", "nass_injury"])
def test_practical_tables(export, name):
    options = pyarrow.csv.ConvertOptions(strings_can_be_null=True)
    table = pyarrow.csv.read_csv(shared_data(f"practical/{name}.csv.gz"), convert_options=options)
    for estimator in (NaiveBayes(), NaiveBayesCV()):
        model = estimator.fit(table[:1500], table.column_names[-1])
        check(export(model), model, table)


@pytest.mark.parametrize("missing", ["ignore", "value"])
@pytest.mark.parametrize("m", [0, None])
def test_every_kind_with_missing_and_unseen_values(export, missing, m):
    kinds = {"height": "gaussian", "zoned": "gaussian", "price": Numeric(5, "width")}
    model = NaiveBayes(
        m=m,
        kinds=kinds | {"count": "categorical"},
        missing=missing,
        column_weights={"shop": 0.4, "height": 1.7},
        class_bias={1: 0.3},
        pairs=[("shop", "price"), Pair("member", "count", weight=0.6), ("day", "wait")],
    ).fit(*mixed(300, 0))
    session = export(model)
    assert [name for name, type_ in input_types(session).items() if "string" in type_] == [
        "colour",
        "shop",
    ]
    table, _ = mixed(400, 5)
    check(session, model, table)
    check(session, model, table[:1])
    assert session.run(None, feed(session, table[:0]))[1].shape == (0, 3)


def test_recurring_rows_and_later_dates(export):
    model, table = with_recurring_rows_and_later_dates()
    check(export(model), model, table)


def test_views_soft_pairs_and_monotone_columns(export):
    model, table = with_views()
    session = export(model)
    assert input_types(session) == dict.fromkeys(table.column_names, "tensor(double)")
    check(session, model, table)


numbers = st.none() | st.floats() | st.sampled_from([0.0, 1.0, math.inf, -math.inf])
rows = st.lists(
    st.fixed_dictionaries({"x": numbers, "code": numbers, "word": st.sampled_from([*"abc", None])}),
    max_size=12,
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(rows, rows, st.sampled_from([0, 1]), st.sampled_from(["ignore", "value"]))
def test_generated_tables(export, train, test, m, missing):
    train = [{"x": 1.0, "code": 1.0, "word": "a"}, *train]
    model = NaiveBayes(
        m=m,
        missing=missing,
        kinds={"x": "numeric", "code": "categorical", "word": "categorical"},
        pairs=[("x", "code"), ("word", "x")],
    ).fit(pa.Table.from_pylist(train), np.arange(len(train)) % 3)
    check(export(model), model, pa.Table.from_pylist(train + test))


@pytest.mark.parametrize("n", [2, 3, 4, 5, 62])
def test_a_number_on_an_edge_goes_to_the_bin_above(export, n):
    rng = np.random.default_rng(0)
    x = np.sort(rng.normal(size=n) * 10.0 ** rng.integers(-30, 30, n))
    model = NaiveBayes(kinds=Numeric(100, "quantile")).fit({"x": x}, np.arange(n) % 2)
    edges = x[:-1] / 2 + x[1:] / 2
    cells = [*edges, *np.nextafter(edges, -np.inf), np.inf, -np.inf, np.nan]
    check(export(model), model, pa.table({"x": cells}))


def test_extreme_scores_neither_overflow_nor_underflow(export):
    train = {"x": [-1, 1, 4, 8, 0, 0], "tiny": [1e-90, 2e-90, 5e-90, 9e-90, 0, 0]}
    model = NaiveBayes(kinds="gaussian", column_weights={"tiny": 1e100}).fit(train, list("AABBCC"))
    far = [0, 5e-324, 1e-200, 3, 37, 39, 1000, 1e17, 1e200, 1.7e308, math.inf, -math.inf, None]
    check(export(model), model, pa.table({"x": far * 2, "tiny": [None] * len(far) + far}))


def test_rows_that_are_impossible_in_every_class_take_the_prior(export):
    train = {"colour": ["red", "red", "blue", "green", "red"], "size": list("SLSLM")}
    model = NaiveBayes(m=0, priors={"A": 0.6, "B": 0.4, "C": 0}).fit(train, list("AAABC"))
    session = export(model)
    table = pa.table({"colour": ["green", "red", "green", None], "size": list("SSLM")})
    expected = [(0.6, 0.4, 0), (1, 0, 0), (0, 1, 0), (0.6, 0.4, 0)]
    np.testing.assert_allclose(session.run(None, feed(session, table))[1], expected, atol=1e-15)


@pytest.mark.parametrize(
    ("values", "others", "expected"),
    [
        ([7, -3, 0, 1.2, 0.1 + 0.2, math.inf], [-0.0, 0.3, 8, -math.inf], "double"),
        ([1.0, math.nextafter(1, 2)], [math.nextafter(1, 0), 2], "double"),
        ([0.1, 1e-5, 0.25], np.float32([0.1, 1e-5, 0.3]).tolist(), "double"),
        ([True, False], [], "double"),
        ([dt.datetime(2024, 1, 31), dt.datetime(2024, 2, 1, 9, 30, 0, 25)], [], "double"),
        (["7", "007"], ["07"], "string"),
        (["True", "False"], ["true", "0", "yes"], "string"),
        ([*AWKWARD, " ", "a", "A", "a ", "a\0b"], ["b"], "string"),
    ],
    ids=["numbers", "neighbours", "float32", "booleans", "dates", "padded", "words", "awkward"],
)
def test_categories_take_the_type_of_their_values(export, values, others, expected):
    model = each_its_own_share(values)
    session = export(model)
    assert input_types(session) == {"x": f"tensor({expected})"}
    check(session, model, pa.table({"x": [*values, *others, None]}))


def test_codes_too_long_for_a_double_are_strings(export):
    model = each_its_own_share([10**17, 10**17 + 1])
    check(export(model), model, pa.table({"x": [str(10**17), str(10**17 + 1)]}))


def test_an_empty_string_that_was_learnt_stays_a_value(export):
    model = each_its_own_share(["", "a"])
    with pytest.warns(TallybayesWarning, match="empty string as a value of 'x'"):
        session = export(model)
    check(session, model, pa.table({"x": ["", "a"]}))

    only_paired = NaiveBayes(column_weights={"x": 0}, pairs=[("x", "z")])
    only_paired.fit({"x": ["", "a", "", "a"], "z": list("uvvu")}, list("AABB"))
    with pytest.warns(TallybayesWarning, match="empty string as a value of 'x'"):
        export(only_paired)


@pytest.mark.parametrize("labels", [[20, -10], [True, False], [2.0, 1.0], ["雪", "01"], [5, 5]])
def test_labels_keep_their_type(export, labels):
    session = export(NaiveBayes().fit({"x": ["a", "b"]}, labels))
    found = session.run(["label"], {"x": [["a"], ["b"]]})[0].tolist()
    assert found == labels
    assert type(found[0]) is type(labels[0])
    classes = session.get_modelmeta().custom_metadata_map["classes"]
    assert json.loads(classes) == sorted(set(labels))


def test_dates_as_labels_are_iso_text(export):
    days = [dt.date(2024, 1, 31), dt.date(2024, 2, 1)]
    session = export(NaiveBayes().fit({"x": ["a", "b"]}, days))
    assert session.run(["label"], {"x": [["b"]]})[0].tolist() == ["2024-02-01"]


def test_any_column_name_will_do_but_those_of_the_outputs(export):
    names = ["label", "input_label", "", "t0", "t1", *AWKWARD]
    model = NaiveBayes().fit(dict.fromkeys(names, ("a", "b")), ["A", "B"])
    with pytest.warns(TallybayesWarning, match="cannot be named"):
        session = export(model)
    assert list(input_types(session)) == ["input_input_label", "input_label", "input_", *names[3:]]
    assert session.run(["label"], {name: [["b"]] for name in input_types(session)})[0] == ["B"]


def test_the_columns_of_an_array_are_named_by_number(export):
    session = export(NaiveBayes(kinds="gaussian").fit(np.array([[1], [3], [5], [7]]), list("AABB")))
    # The means are 2 and 6 and the variances 1, so the log odds at 3 are (9 − 1) / 2.
    (probabilities,) = session.run(["probabilities"], {"0": [[3.0]]})
    assert probabilities[0, 0] == pytest.approx(1 / (1 + math.exp(-4)))


def test_a_model_whose_terms_are_all_zero_gives_each_row_the_prior(export):
    model = NaiveBayes(kinds="gaussian").fit({"x": [5, 5, 5]}, list("AAB"))
    (probabilities,) = export(model).run(["probabilities"], {"x": [[5.0], [6.0]]})
    np.testing.assert_allclose(probabilities, [[2 / 3, 1 / 3]] * 2, strict=True)


def test_a_column_of_weight_zero_is_no_input(export):
    train = {"note": ["so good", "so bad"], "x": ["a", "b"], "t": [dt.time(9), dt.time(17)]}
    model = NaiveBayes(kinds={"note": "text"}, column_weights={"x": 0, "note": 0})
    session = export(model.fit(train, ["A", "B"]))
    assert input_types(session) == {"t": "tensor(double)"}
    check(session, model, pa.table(train))

    model.set_params(column_weights=dict.fromkeys(train, 0))
    check(export(model.fit(train, ["A", "B"])), model, pa.table(train))


def test_refusals_leave_the_old_file(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_text("old", "utf-8")
    rows = {"review": ["so good", "bad"]}
    with pytest.raises(InputError, match=r"text column 'review' cannot be scored in ONNX"):
        NaiveBayes(kinds="text").fit(rows, [1, 0]).to_onnx(path)
    with pytest.raises(InputError, match="uses no column"):
        NaiveBayes(kinds="ignore").fit(rows, [1, 0]).to_onnx(path)
    for X, y in ({"caf\udce9": ["a", "b"]}, ["A", "B"]), ({"x": ["a", "b"]}, ["A", "caf\udce9"]):
        with pytest.raises(InputError, match=r"'caf.+' is not valid Unicode"):
            NaiveBayes().fit(X, y).to_onnx(path)
    assert path.read_text("utf-8") == "old"


def test_without_onnx_the_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "tallybayes.export.onnx", raising=False)
    with pytest.raises(ImportError, match=r"\.\[onnx\]"):
        NaiveBayes().fit({"x": ["a", "b"]}, [0, 1]).to_onnx(tmp_path / "model.onnx")


def test_the_command_writes_the_same_file_and_lists_its_inputs(tmp_path):
    model = NaiveBayes().fit(*mixed(50, 0))
    model.save(saved := tmp_path / "model.tally")
    model.to_onnx(tmp_path / "expected.onnx")
    lines = run("onnx", saved, "-o", tmp_path / "model.onnx").stdout.splitlines()
    assert (tmp_path / "model.onnx").read_bytes() == (tmp_path / "expected.onnx").read_bytes()
    assert "day     double: seconds from 1970 in UTC, NaN for missing" in lines
    assert "replace an input" in run("onnx", saved, "-o", saved, status=1).stderr


@pytest.mark.parametrize("written", [False, True])
def test_dates_in_utc_are_read_on_the_clock_of_training(export, written):
    model, zoned, _ = in_sydney(written)
    check(export(model), model, zoned)


def test_dates_of_several_places_are_taken_in_local_time(export):
    rows = {"at": ["2024-03-01T09:00+11:00", "2024-03-01T21:00-05:00", "2024-03-01T15:00+01:00"]}
    model = NaiveBayes(kinds=Numeric(time_of_day=True)).fit(rows, ["day", "night", "day"])
    with pytest.warns(TallybayesWarning, match="several time zones"):
        session = export(model)
    assert json.loads(session.get_modelmeta().custom_metadata_map["inputs"]) == {"at": "local date"}
    check(session, model, pa.table({"at": [dt.datetime(2024, 3, 1, 21)]}))
