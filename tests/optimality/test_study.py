"""The study's own parts. The study itself is too slow to be a test."""

import numpy as np
import pytest

from benchmarks.study import pebls, tables
from benchmarks.study.sets import DataSet


def test_value_differences():
    # Value 0 is all class 0, value 1 is 1:3, and value 2 is unseen, so it gets the classes' 1:1.
    differences = pebls.value_differences(np.repeat([0, 1], [2, 4]), np.repeat([0, 1], 3), 3)
    assert differences.tolist() == [[0, 1.5, 1], [1.5, 0, 0.5], [1, 0.5, 0]]


def test_pebls_learns_from_categories_numbers_and_gaps(tmp_path):
    header = ["@relation r", "@attribute a {'x, y',z}", "@attribute b numeric"]
    rows = ["'x, y',0,no", "'x, y',9,yes", "z,0,yes", "z,?,no"] * 15
    (tmp_path / "r.arff").write_text(
        "\n".join([*header, "@attribute c {no,yes}", "@data", *rows]), "utf-8"
    )
    assert list(pebls.pebls(DataSet(tmp_path / "r.arff"), [0, 1])) == [20, 20]


def test_the_sign_test_leaves_ties_out():
    assert tables.sign_test([1, 2, 3, 4, 0, -1]) == (4, 1, 1, pytest.approx(2 * (1 + 5) / 32))


def test_a_peer_with_fewer_splits_is_met_on_those_alone():
    result = tables.Result("r", 150, 50, {"Plain": [40, 42, 0], "CN2": [39, 41]}, audit=None)
    assert result.lead("Plain", "CN2") == 2
