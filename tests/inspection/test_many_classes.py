"""A model of 18 classes can be read in a terminal and in a notebook."""

import re

import numpy as np
import pytest

from tallybayes import NaiveBayes, NaiveBayesCV
from tests.support import run

CLASSES = [f"spending on {letter * 6}" for letter in "abcdefghijklmnopqr"]


@pytest.fixture(scope="module", params=[NaiveBayes, NaiveBayesCV])
def model(request):
    random = np.random.default_rng(0)
    k = np.arange(540) % 18
    rows = {
        "account": [f"account {i % 5}" for i in k],
        "amount": random.normal(10 * k, 8).round(2),
        "balance": random.normal(100 * k, 80),
        "note": [f"card payment to shop{i} on day {random.integers(300)}" for i in k],
    }
    return request.param(kinds={"balance": "gaussian"}).fit(rows, np.take(CLASSES, k))


def test_show_fits_a_terminal(model, tmp_path):
    model.save(tmp_path / "bank.tally")
    lines = run("show", tmp_path / "bank.tally").stdout.splitlines()
    assert max(map(len, lines)) <= 100
    assert len(lines) < 250
    assert all(any(line.startswith(name) for line in lines) for name in CLASSES)


def test_a_notebook_needs_no_sideways_scrolling(model):
    rows = re.findall("<tr>(.*?)</tr>", model.tables()._repr_html_())
    assert max(len(re.findall("<t[hd] ", row)) for row in rows) <= 5


def shop_model():
    """The shop has 4, 3, 2, 1 and 1 rows of the first five classes. Each class has one more."""
    in_shop = np.repeat(CLASSES[:5], [4, 3, 2, 1, 1]).tolist()
    return NaiveBayes(m=0).fit({"place": ["shop"] * 11 + ["web"] * 18}, in_shop + CLASSES)


def test_a_value_lists_its_commonest_classes_and_counts_the_rest():
    table = shop_model().tables()["place"]
    assert table.cells()[:5] == [
        ["", "class", "count", "P(·|class)"],
        ["shop", CLASSES[0], "4", f"{4 / 5:.4f}"],
        ["", CLASSES[1], "3", f"{3 / 4:.4f}"],
        ["", CLASSES[2], "2", f"{2 / 3:.4f}"],
        ["", "2 more classes", "2", ""],
    ]
    assert "commonest classes" in table.footnote
    assert list(table.counts["shop"]) == CLASSES


def test_with_no_limit_every_class_is_listed():
    cells = shop_model().tables(None)["place"].cells()
    assert [row[1] for row in cells[1:]] == CLASSES * 2


def test_a_few_classes_stay_side_by_side():
    model = NaiveBayes().fit({"place": ["shop", "web", "web", "web"]}, list("abcd"))
    assert model.tables()["place"].cells()[1][:5] == ["shop", "1", "0", "0", "0"]
