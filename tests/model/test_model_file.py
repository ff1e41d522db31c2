"""Saving and loading, damaged files, and files from every released format."""

import datetime as dt
import hashlib
import math
import os
import struct
import zlib
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallybayes import NaiveBayes, NaiveBayesCV, Numeric, Pair, Text, load
from tallybayes.model import file
from tallybayes.model.remarks import Remarks
from tests.data.test_inputs import LABELS, RECORDS

# These files were written once, in format 1. They must never be written again.
FORMAT_1 = Path(__file__).parent.parent / "released" / "format_1" / "small"
ROWS = {
    "colour": ["red", "red", "blue", "blue", "green"],
    "size": ["S", "L", "S", "L", "L"],
    "age": [1, 2, 9, 8, 9],
    "height": [1, 3, None, 5, 7],
    "joined": [dt.date(2024, 1, day) for day in (1, 1, 1, 1, 31)],
    "note": ["cheap pills", "cheap cheap offer", None, "team offer", ""],
    "id": [1, 2, 3, 4, 5],
}
PARAMETERS = {
    "kinds": {
        "age": Numeric(2, "width"),
        "height": "gaussian",
        "joined": Numeric(smoothing=0),
        "note": Text(alpha=0.5),
        "id": "ignore",
    },
    "column_weights": {"size": 2},
    "class_bias": {"B": math.log(3)},
    "pairs": [Pair("colour", "age", None, (5,), weight=0)],
}


def test_a_model_in_format_1_predicts_what_arithmetic_says():
    row = {"colour": "red", "size": "S", "age": 3, "height": 3, "note": "CHEAP"}
    row["joined"] = dt.date(2024, 1, 2)
    # The prior and bias; then colour, size (squared), age, height, the date and the word.
    a = 3 / 5 * 3 / 6 * (3 / 5) ** 2 * 3 / 5 * NormalDist(2, 1).pdf(3) * 4 / 5 * 3.5 / 7
    b = 2 / 5 * 3 * 1 / 5 * (1 / 4) ** 2 * 1 / 4 * NormalDist(6, 1).pdf(3) * 2 / 4 * 0.5 / 4
    model = load(FORMAT_1 / "plain.tally")
    assert np.exp(model.predict_joint_log_proba([row]))[0] == pytest.approx([a, b], rel=1e-12)


def test_a_model_in_format_1_holds_its_rows_exactly():
    model, refit = load(FORMAT_1 / "plain.tally"), NaiveBayes(**PARAMETERS).fit(ROWS, list("AAABB"))
    assert model._model.tally == refit._model.tally
    assert model._model.settings == refit._model.settings
    assert not len(model.unlearn(ROWS, list("AAABB")).classes_)


def test_a_tuned_model_in_format_1_keeps_its_settings():
    """It learnt whether two columns agree, from each of their four combinations 25 times."""
    rows = [{"a": a, "b": b} for a in "xy" for b in "xy"] * 25
    labels = [row["a"] == row["b"] for row in rows]
    model = load(FORMAT_1 / "tuned.tally")
    assert isinstance(model, NaiveBayesCV)
    assert model.predict(rows).tolist() == labels
    assert model._model.tally == NaiveBayes(**model.best_params_).fit(rows, labels)._model.tally


@pytest.mark.parametrize(
    "labels", [["a", "b"], [20, 10], [True, False], [1.0, 2.0], [dt.date(2024, 1, 1), dt.date.max]]
)
def test_labels_and_bits_come_back(tmp_path, labels):
    model = NaiveBayes(priors=dict.fromkeys(labels, 0.5)).fit(RECORDS, labels * 150)
    model.save(tmp_path / "model.tally")
    loaded = load(tmp_path / "model.tally")
    assert repr(loaded.classes_.tolist()) == repr(sorted(labels))
    assert (loaded.predict_proba(RECORDS) == model.predict_proba(RECORDS)).all()
    assert (loaded.kinds_, loaded.kind_reasons_) == (model.kinds_, model.kind_reasons_)


SAVED = file.dumps(NaiveBayes(pairs=[("colour", "size")]).fit(RECORDS[:9], LABELS[:9])._model)
PAYLOAD = zlib.decompress(SAVED[28:-32])


def sealed(payload, version=1):
    """A file with a right checksum, whatever it holds."""
    packed = zlib.compress(payload)
    body = SAVED[:8] + struct.pack("<IQQ", version, len(packed), len(payload)) + packed
    return body + hashlib.sha256(body).digest()


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "is empty"),
        (b"a,b\n1,2\n", "not a tallybayes model"),
        (SAVED[:20], "truncated"),
        (SAVED[:-1], "truncated"),
        (SAVED + b"\0", "checksum"),
        (SAVED[:99] + bytes([SAVED[99] ^ 1]) + SAVED[100:], "checksum"),
        (sealed(PAYLOAD, version=4), "format 4, newer.*Upgrade"),
        (sealed(PAYLOAD.replace(b'"tokeniser",1', b'"tokeniser",9')), "tokeniser"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_reason(tmp_path, data, reason):
    (tmp_path / "bad.tally").write_bytes(data)
    with pytest.raises(ValueError, match=rf"bad\.tally.*{reason}"):
        load(tmp_path / "bad.tally")


@pytest.mark.filterwarnings("ignore")
@given(st.integers(0, len(PAYLOAD) - 1), st.sampled_from(b'09"[-\0\xff'))
def test_an_edited_file_with_a_right_checksum_is_refused_or_harmless(place, byte):
    try:
        model = file.loads(sealed(PAYLOAD[:place] + bytes([byte]) + PAYLOAD[place + 1 :]))
        probabilities = model.score(RECORDS[:9], Remarks())
    except ValueError as error:
        assert error.fix  # noqa: PT017
    else:
        assert probabilities.sum(axis=1) == pytest.approx(1)


def test_a_failed_save_leaves_the_old_file_and_no_other(tmp_path, T, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "model.tally").write_bytes(SAVED)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"Cannot write .*model\.tally: No space"):
        NaiveBayes().fit(*T).save(tmp_path / "model.tally")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [SAVED]
